//! Running a program for a batch of vertices, fragments or workgroups.

use std::ops::AddAssign;

use embla_hw::gpu::Gpu;

use super::ops::Register;
use super::run::{Batch, Shared};
use super::{Io, LANES, Mask, Program, Vec4, first_lanes};
use crate::fault::Result;
use crate::memory::Memory;

/// An entry of a job's table of uniform buffers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct UniformBuffer {
    pub address: u64,
    pub bytes: u32,
}

/// A program and all that a job binds to it. It costs nothing to build, and any host thread may
/// run it, even from within [`Io::writeout`].
#[derive(Clone, Copy)]
pub(crate) struct Launch<'a> {
    pub program: &'a Program,
    pub memory: &'a Memory,
    /// The declared uniform registers, r23 first.
    pub uniforms: &'a [[u32; 4]],
    pub uniform_buffers: &'a [UniformBuffer],
    /// The size of a thread's stack. The core keeps the contents, since their layout in memory
    /// is not known; the job checks that the memory is there.
    pub stack_bytes: u32,
    /// The size of a workgroup's shared memory, kept likewise.
    pub shared_bytes: u32,
}

/// A batch of fragments. Lanes 4n to 4n + 3 are a quad: (x, y), (x + 1, y), (x, y + 1), (x + 1, y + 1).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quads {
    /// The lanes with coverage.
    pub covered: Mask,
    /// The state's barrier bit: the other lanes of a quad with coverage run as helpers.
    pub helpers: bool,
    /// The tile buffer is busy, so that each writeout fails once and has to be retried.
    pub contended: bool,
}

/// The end of a batch of fragments.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shaded {
    pub counts: Counts,
    pub discarded: Mask,
}

/// The bundles that each pipe has executed, summed over threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub arithmetic: u64,
    pub load_store: u64,
    pub texture: u64,
    /// The bytes that loads, stores and atomics asked for, before any cache.
    pub memory_bytes: u64,
}

impl Counts {
    /// The cycles that one core needs if each pipe retires a bundle a cycle and all overlap.
    pub fn cycles(self, gpu: Gpu) -> u64 {
        self.arithmetic.div_ceil(gpu.alu_pipes().into()).max(self.load_store).max(self.texture)
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.arithmetic += other.arithmetic;
        self.load_store += other.load_store;
        self.texture += other.texture;
        self.memory_bytes += other.memory_bytes;
    }
}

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
            Batch::run_together(&mut batches, io, &mut shared)?;
            batches.drain(..).for_each(|batch| counts += batch.counts());
        }
        Ok(counts)
    }

    /// A batch with the threads `locals` of each of `groups`.
    fn start(&self, groups: &[[u32; 3]], locals: &[[u32; 3]], size: [u32; 3]) -> Batch<'_> {
        let mut batch = Batch::new(self, first_lanes(groups.len() * locals.len()));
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
