//! Taking patches through the control stage, the tessellator and the evaluation stage.
//!
//! The tessellator runs on the CPU, since no job can read its size from memory. So unless the
//! levels are constants, it must wait for the control stage. Patches therefore gather until
//! something else comes, and one wait serves them all.

use std::collections::HashMap;
use std::sync::Arc;

use embla_compiler::abi::{DomainPoint, FrontValue, TessellationLevels};
use embla_hw::GpuVa;

use super::bound::Bound;
use super::front::{FrontDraw, PART_BYTES, Primitives, VERTEX_OVERHEAD};
use super::front_job::{address_and, addresses};
use super::pass::PassPlanner;
use super::schedule::BATCH_BYTES;
use super::tessellator::Tessellator;
use crate::error::Result;
use crate::resource::{Block, PoolKind, Statistic};
use crate::shader::Dirty;

/// What the control stage has made.
struct Patches {
    count: u32,
    vertices: Arc<Block>,
    records: Arc<Block>,
}

#[derive(Default)]
pub(super) struct WaitingPatches<'a> {
    draws: Vec<(FrontDraw<'a>, Patches)>,
    bytes: u64,
}

impl WaitingPatches<'_> {
    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.draws.is_empty()
    }
}

impl<'a> PassPlanner<'a> {
    pub(super) fn control_patches(
        &mut self,
        draw: &mut FrontDraw<'a>,
        input: &Primitives,
    ) -> Result<()> {
        let Some((modes, [stage, _])) = &draw.front.tessellation else { return Ok(()) };
        let (count, threads) = (input.count, input.count * modes.output_vertices);
        let (vertices, _) =
            self.schedule.front_memory(PoolKind::Scratch, [threads * stage.stride])?;
        let (records, _) =
            self.schedule.front_memory(PoolKind::Data, [count * modes.patch_stride])?;
        draw.bindings.set_front(FrontValue::Input, input.input_from(0));
        draw.bindings.set_front(FrontValue::Patches, address_and(records.va(), [0; 2]));
        self.run_stage(draw, stage, threads, vertices.va())?;
        self.schedule.hold(&input.memory);
        self.queries.count(Statistic::Patches, count.into());

        let bytes = u64::from(vertices.size() + records.size()) + size_of::<FrontDraw>() as u64;
        let patches = Patches { count, vertices: Arc::new(vertices), records: Arc::new(records) };
        if modes.levels.is_some() {
            return self.tessellate(draw, &patches);
        }
        self.patches.draws.push((draw.clone(), patches));
        self.patches.bytes += bytes;
        if self.patches.bytes > BATCH_BYTES { self.tessellate_waiting() } else { Ok(()) }
    }

    /// Call before anything that must come after the draws so far.
    #[inline(always)]
    pub(super) fn draw_waiting_patches(&mut self, bound: &mut Bound) -> Result<()> {
        if !self.patches.is_empty() {
            bound.dirty = Dirty::all();
        }
        self.tessellate_waiting()
    }

    pub(super) fn tessellate_waiting(&mut self) -> Result<()> {
        if self.patches.is_empty() {
            return Ok(());
        }
        self.schedule.finish_compute()?;
        let mut draws = std::mem::take(&mut self.patches).draws.into_iter();
        draws.try_for_each(|(mut draw, patches)| self.tessellate(&mut draw, &patches))
    }

    fn tessellate(&mut self, draw: &mut FrontDraw<'a>, patches: &Patches) -> Result<()> {
        let Some((modes, [_, stage])) = &draw.front.tessellation else { return Ok(()) };
        let is_lower_left = draw.bindings.graphics.is_some_and(|it| it.state.lower_left_domain);
        let tessellator = Tessellator::new(modes, is_lower_left);
        let (mut patterns, mut points, mut indices) = (HashMap::new(), Vec::new(), Vec::new());
        for patch in 0..patches.count {
            let levels = modes.levels.unwrap_or_else(|| {
                let (mut levels, end) =
                    (TessellationLevels::default(), (patch + 1) * modes.patch_stride);
                patches
                    .records
                    .read(end - size_of_val(&levels) as u32, bytemuck::cast_slice_mut(&mut levels));
                levels
            });
            if let Some(edges) = tessellator.edges(&levels) {
                let pattern = patterns.entry(edges).or_insert_with(|| tessellator.pattern(edges));
                indices.extend(pattern.indices.iter().map(|index| index + points.len() as u32));
                points.extend(
                    pattern
                        .points
                        .iter()
                        .map(|&[u, v, w]| [u.to_bits(), v.to_bits(), w.to_bits(), patch]),
                );
            }
            let bytes =
                points.len() as u32 * (stage.stride + VERTEX_OVERHEAD) + 4 * indices.len() as u32;
            if bytes >= PART_BYTES || patch + 1 == patches.count && !points.is_empty() {
                self.evaluate(draw, patches, (&points, &indices), tessellator.corners())?;
                patterns.clear();
                points.clear();
                indices.clear();
            }
        }
        self.schedule.hold(&patches.vertices);
        self.schedule.hold(&patches.records);
        Ok(())
    }

    fn evaluate(
        &mut self,
        draw: &mut FrontDraw<'a>,
        patches: &Patches,
        (points, indices): (&[DomainPoint], &[u32]),
        corners: u32,
    ) -> Result<()> {
        let Some((_, [_, stage])) = &draw.front.tessellation else { return Ok(()) };
        let (vertices, stride) = (points.len() as u32, stage.stride);
        let sizes = [size_of_val(points) as u32, size_of_val(indices) as u32, vertices * stride];
        let (mut memory, [domain, list, records]) =
            self.schedule.front_memory(PoolKind::Data, sizes)?;
        let mut write = |at: GpuVa, bytes| memory.write((at - domain) as u32, bytes);
        write(domain, bytemuck::cast_slice(points));
        write(list, bytemuck::cast_slice(indices));
        draw.bindings.set_front(FrontValue::Input, addresses([patches.vertices.va(), domain]));
        self.run_stage(draw, stage, vertices, records)?;
        self.queries.count(Statistic::EvaluationInvocations, vertices.into());

        let (memory, count, indices) =
            (Arc::new(memory), indices.len() as u32 / corners, Some(list));
        self.amplify(
            draw,
            Primitives {
                memory,
                records,
                stride,
                vertices,
                indices,
                corners,
                count,
                emitted: None,
            },
        )
    }
}
