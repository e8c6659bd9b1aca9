//! Starting batches of vertices, fragments or workgroups, and running them to their end.

use super::{Batch, Shared};
use crate::fault::Result;
use crate::planted::{self, Defect};
use crate::shader::launch::Shaded;
use crate::shader::ops::Register;
use crate::shader::{Counts, Io, LANES, Launch, Mask, Quads, Vec4, first_lanes};

impl Launch<'_> {
    pub(crate) fn run_vertices(&self, io: &mut dyn Io, lanes: Mask) -> Result<Counts> {
        let mut batch = Batch::new(self, lanes);
        batch.run_alone(io)?;
        Ok(batch.counts())
    }

    pub(crate) fn run_fragments(&self, io: &mut dyn Io, quads: Quads) -> Result<Shaded> {
        let mut batch = Batch::of_fragments(self, quads)?;
        batch.run_alone(io)?;
        Ok(Shaded { counts: batch.counts(), discarded: batch.discarded() & quads.covered })
    }

    /// Runs a blend shader on the colours of a fragment shader's writeout.
    pub(crate) fn run_blend(
        &self,
        io: &mut dyn Io,
        lanes: Mask,
        colour: &Vec4,
        second: &Vec4,
    ) -> Result<Counts> {
        let mut batch = Batch::of_blends(self, lanes, colour, second);
        batch.run_alone(io)?;
        Ok(batch.counts())
    }

    /// Runs the workgroups with these ids to their end. Small ones share a batch, so pass many.
    pub(crate) fn run_workgroups(
        &self,
        io: &mut dyn Io,
        size: [u32; 3],
        ids: &[[u32; 3]],
    ) -> Result<Counts> {
        let [width, height, depth] = size;
        let local_ids: Vec<[u32; 3]> = (0..depth)
            .flat_map(|z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
            .collect();
        let shared_bytes = if self.program.behaviour.uses_shared { self.shared_bytes } else { 0 };
        let mut shared = Shared::default();
        let mut counts = Counts::default();
        let mut batches = Vec::new();
        for groups in ids.chunks((LANES / local_ids.len()).max(1)) {
            shared.reset(groups.len(), shared_bytes);
            batches.extend(local_ids.chunks(LANES).map(|locals| self.start(groups, locals, size)));
            for held in batches.chunks_mut(batches_at_a_barrier()) {
                Batch::run_together(held, io, &mut shared)?;
            }
            batches.drain(..).for_each(|batch| counts += batch.counts());
        }
        Ok(counts)
    }

    /// A batch with the threads `locals` of each of `groups`.
    fn start(&self, groups: &[[u32; 3]], locals: &[[u32; 3]], size: [u32; 3]) -> Batch<'_> {
        let threads =
            groups.len() * locals.len() - usize::from(planted::is(Defect::LastThreadLost));
        let mut batch = Batch::new(self, first_lanes(threads));
        let mut local_ids = [[0; LANES]; 3];
        let mut group_ids = [[0; LANES]; 3];
        let mut lane = 0;
        for (index, group) in groups.iter().enumerate() {
            for local in locals {
                batch.set_workgroup(lane, index);
                for axis in 0..3 {
                    local_ids[axis][lane] = local[axis];
                    group_ids[axis][lane] = group[axis];
                }
                lane += 1;
            }
        }
        for (axis, (local, group)) in local_ids.iter().zip(&group_ids).enumerate() {
            let global =
                |lane: usize| group[lane].wrapping_mul(size[axis]).wrapping_add(local[lane]);
            batch.preload(Register::LocalId.word(axis), local);
            batch.preload(Register::GroupId.word(axis), group);
            batch.preload(Register::GlobalId.word(axis), &std::array::from_fn(global));
        }
        batch
    }
}

/// All of a workgroup's, unless a fault is planted.
fn batches_at_a_barrier() -> usize {
    let limits =
        [(Defect::BarriersHold64, 64), (Defect::BarriersHold128, 128), (Defect::FewThreads, 128)];
    let limit = limits.into_iter().find(|&(defect, _)| planted::is(defect));
    limit.map_or(usize::MAX, |(_, threads)| threads / LANES)
}
