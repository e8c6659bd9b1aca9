//! A draw whose stages the chip lacks: see the compiler's `abi::Front`.
//!
//! Each stage cuts the list that it is given into parts whose output is small, and hands each on
//! before it starts the next. So no amplification takes much memory, or one chain long.

use std::sync::Arc;

use embla_compiler::abi::{FrontValue, Geometry};
use embla_hw::GpuVa;

use super::assembly::{Assembly, pieces};
use super::bound::Bound;
use super::front_job::{FrontJob, address_and, addresses};
use super::indices::Indices;
use super::pass::PassPlanner;
use super::request::Request;
use crate::encode::Arguments;
use crate::error::Result;
use crate::list::Bindings;
use crate::resource::{Block, GpuRange, PoolKind, Statistic};
use crate::shader::{Dirty, Front, FrontStage, corners};

/// About the most that one job writes. A relay may make six times as much of it.
pub(super) const PART_BYTES: u32 = 2 << 20;

/// What a vertex counts for against [`PART_BYTES`], beside its record. It keeps the vertices of a
/// part under 2^16, which the vertex stage's division relies on.
pub(super) const VERTEX_OVERHEAD: u32 = 32;

/// A draw on its way through the stages.
#[derive(Clone)]
pub(super) struct FrontDraw<'a> {
    pub(super) front: &'a Front,
    pub(super) bindings: Bindings<'a>,
}

/// A list of primitives that a stage has made.
#[derive(Clone)]
pub(super) struct Primitives {
    /// It holds all the rest.
    pub(super) memory: Arc<Block>,
    pub(super) records: GpuVa,
    pub(super) stride: u32,
    pub(super) vertices: u32,
    /// Without these, each corner has a record of its own.
    pub(super) indices: Option<GpuVa>,
    pub(super) corners: u32,
    /// The primitives that it has room for.
    pub(super) count: u32,
    /// Present if a geometry shader made it, so that only the GPU knows how full it is.
    pub(super) emitted: Option<Emitted>,
}

#[derive(Clone, Copy)]
pub(super) struct Emitted {
    pub(super) threads: u32,
    pub(super) counts: GpuVa,
    /// The bytes of each stream's indices, of which there are so many.
    pub(super) list_bytes: u32,
    pub(super) streams: u32,
}

impl Primitives {
    /// The [`FrontValue::Input`] of a job that starts at this primitive.
    pub(super) fn input_from(&self, first: u32) -> [u32; 4] {
        let corners = u64::from(first * self.corners);
        addresses(match self.indices {
            Some(indices) => [self.records, indices + 4 * corners],
            None => [self.records + u64::from(self.stride) * corners, GpuVa::NULL],
        })
    }
}

impl<'a> PassPlanner<'a> {
    pub(super) fn draw_through_front(
        &mut self,
        bound: &mut Bound<'_, 'a>,
        front: &'a Front,
        whole: Request,
        indices: Option<Indices>,
    ) -> Result<()> {
        bound.dirty = Dirty::all();
        let state = &bound.bindings.state;
        let (corners, made) = match (&front.tessellation, &front.geometry) {
            (Some((it, [control, _])), _) => (
                bound.variant.patch_size.into(),
                it.output_vertices * control.stride + it.patch_stride,
            ),
            (None, Some((geometry, _))) => (geometry.corners, 0),
            (None, None) => (corners(bound.pipeline().state.topology), 0),
        };
        if front.tessellation.as_ref().is_none_or(|(it, _)| it.levels.is_some()) {
            self.tessellate_waiting()?;
        }
        let assembly = Assembly::new(self.schedule, state, corners, (whole, indices))?;
        if self.count_input(&assembly, whole.instances) == 0 {
            return Ok(());
        }

        let most = (PART_BYTES / (corners * (front.vertex.stride + VERTEX_OVERHEAD) + made)).max(1);
        let draw = &mut FrontDraw { front, bindings: bound.bindings.clone() };
        for instances in pieces(whole.instances, (most / assembly.primitives()).max(1)) {
            let request = Request {
                instances: instances.len() as u32,
                instances_done: instances.start,
                ..whole
            };
            for primitives in pieces(assembly.primitives(), most) {
                // Only a plain list uses the first, and that has no more corners than vertices.
                let (first, count) =
                    (primitives.start.wrapping_mul(corners), primitives.len() as u32 * corners);
                let source = match indices {
                    _ if !assembly.is_plain() => Source::Listed(assembly.list(primitives.clone())),
                    Some(indices) => Source::Indexed(indices.part(first..first + count)),
                    None => Source::Range(whole.first.wrapping_add(first)),
                };
                let part = Request { count, ..request };
                let list = self.shade_vertices(draw, part, source, (primitives.start, corners))?;
                match &front.tessellation {
                    Some(_) => self.control_patches(draw, &list)?,
                    None => self.amplify(draw, list)?,
                }
            }
        }
        Ok(())
    }

    /// The memory for a stage's records. The CPU can read it if it may have to route them.
    fn record_memory<const N: usize>(
        &mut self,
        draw: &FrontDraw,
        sizes: [u32; N],
    ) -> Result<(Block, [GpuVa; N])> {
        let kind = if self.may_read_routes(draw) { PoolKind::Data } else { PoolKind::Scratch };
        self.schedule.front_memory(kind, sizes)
    }

    pub(super) fn run_stage(
        &mut self,
        draw: &mut FrontDraw,
        stage: &FrontStage,
        threads: u32,
        output: GpuVa,
    ) -> Result<()> {
        let arguments = Arguments { layer: self.layer.number, ..Arguments::default() };
        let job = FrontJob { stage, threads, output, arguments, indices: GpuRange::default() };
        self.schedule.run_front(&mut draw.bindings, job)
    }

    fn shade_vertices(
        &mut self,
        draw: &mut FrontDraw,
        part: Request,
        source: Source,
        (first_primitive, corners): (u32, u32),
    ) -> Result<Primitives> {
        let (stage, vertices) = (&draw.front.vertex, part.count * part.instances);
        let (mut first_vertex, mut list) = (part.base_vertex, None);
        let (indices, bytes) = match source {
            Source::Range(first) => {
                first_vertex = first;
                (GpuRange::default(), 0)
            }
            Source::Indexed(indices) => (indices.gpu_range(), indices.bytes.into()),
            Source::Listed(indices) => {
                let (mut block, [va]) =
                    self.schedule.front_memory(PoolKind::Data, [4 * part.count])?;
                block.write(0, bytemuck::cast_slice(&indices));
                list = Some(Arc::new(block));
                (GpuRange { va, size: 0 }, 4)
            }
        };
        let (first_word, mask) = (indices.va.align_down(4), !u32::MAX.unbounded_shl(8 * bytes));
        let reciprocal = if part.instances == 1 { 0 } else { u32::MAX / part.count };
        let instances = [part.count, reciprocal, first_primitive, (indices.va - first_word) as u32];
        draw.bindings.set_front(FrontValue::Indices, address_and(first_word, [bytes, mask]));
        draw.bindings.set_front(FrontValue::Instances, instances);
        let arguments = Arguments {
            first_vertex,
            base_vertex: part.base_vertex,
            base_instance: part.base_instance,
            first_instance: part.base_instance.wrapping_add(part.instances_done),
            draw_index: part.draw_index,
            layer: self.layer.number,
            ..Arguments::default()
        };

        let (memory, [records]) = self.record_memory(draw, [vertices * stage.stride])?;
        let job = FrontJob { stage, threads: vertices, output: records, arguments, indices };
        self.schedule.run_front(&mut draw.bindings, job)?;
        list.iter().for_each(|list| self.schedule.hold(list));
        let (memory, stride, count) = (Arc::new(memory), stage.stride, vertices / corners);
        Ok(Primitives {
            memory,
            records,
            stride,
            vertices,
            indices: None,
            corners,
            count,
            emitted: None,
        })
    }

    /// Takes a list through the geometry shader, if there is one, and all that follows.
    pub(super) fn amplify(&mut self, draw: &mut FrontDraw<'a>, input: Primitives) -> Result<()> {
        let Some((geometry, stage)) = &draw.front.geometry else {
            return self.deliver(draw, input);
        };
        let Geometry { invocations, vertices, primitives, streams, .. } = *geometry;
        let (corners, stride) = (draw.front.output.corners, stage.stride);
        let thread_bytes = vertices * (stride + VERTEX_OVERHEAD)
            + 4 * streams * primitives * corners
            + VERTEX_OVERHEAD;
        for part in pieces(input.count, (PART_BYTES / (invocations * thread_bytes)).max(1)) {
            let threads = part.len() as u32 * invocations;
            let (vertices, count) = (threads * vertices, threads * primitives);
            let list_bytes = 4 * count * corners;
            let sizes = [vertices * stride, streams * list_bytes, 16 * threads];
            let (memory, [records, lists, counts]) = self.record_memory(draw, sizes)?;
            draw.bindings.set_front(FrontValue::Input, input.input_from(part.start));
            draw.bindings
                .set_front(FrontValue::Lists, address_and(lists, [list_bytes, part.len() as u32]));
            draw.bindings.set_front(FrontValue::Counts, address_and(counts, [0; 2]));
            self.run_stage(draw, stage, threads, records)?;
            self.queries.count(Statistic::GeometryInvocations, threads.into());

            let (memory, indices) = (Arc::new(memory), Some(lists));
            let emitted = Some(Emitted { threads, counts, list_bytes, streams });
            self.deliver(
                draw,
                Primitives { memory, records, stride, vertices, indices, corners, count, emitted },
            )?;
        }
        self.schedule.hold(&input.memory);
        Ok(())
    }

    /// Captures, counts and draws what the last stage has made.
    fn deliver(&mut self, draw: &FrontDraw<'a>, mut list: Primitives) -> Result<()> {
        let stream = draw.bindings.graphics.map_or(0, |it| it.state.rasterized_stream);
        let rasterized = (!draw.bindings.state.discard).then_some(stream);
        self.capture_and_count(draw, &list, rasterized)?;
        self.schedule.hold(&list.memory);

        let (list_bytes, streams) = list.emitted.map_or((0, 1), |it| (it.list_bytes, it.streams));
        let Some(stream) = rasterized.map(u32::from).filter(|&it| it < streams && list.count > 0)
        else {
            return Ok(());
        };
        list.indices = list.indices.map(|lists| lists + u64::from(stream * list_bytes));
        if let Some(span) = self.span_in_layer(draw, &list) {
            self.rasterize(draw, &list, span)?;
        }
        self.defer_draw(draw, list)
    }
}

/// Where the vertex stage finds its vertices.
enum Source<'a> {
    /// They follow each other from this one on.
    Range(u32),
    Indexed(Indices<'a>),
    Listed(Vec<u32>),
}
