//! Linking jobs into a chain. Source: Mesa's `pan_jc.h`.

use embla_hw::GpuVa;
use embla_hw::desc::{
    ComputeJob, Descriptor, Invocation, InvocationShifts, JobControl, JobHeader, JobType, TilerJob,
    WriteValueJob,
};

use super::arena::{Arena, Place};
use crate::pipe::Result;

/// The index of the job that readies the polygon list, which is written last and linked first.
const TILER_START: u16 = 1;

pub(super) struct Chain {
    first: GpuVa,
    last: Option<Place>,
    last_index: u16,
    last_tiler: u16,
    /// A guess at the cycles that its jobs take on one core.
    pub(super) cost: u64,
}

impl Chain {
    pub(super) fn new() -> Self {
        Self {
            first: GpuVa::NULL,
            last: None,
            last_index: TILER_START,
            last_tiler: TILER_START,
            cost: 0,
        }
    }

    /// Whether the 16-bit index is about to run out.
    pub(super) fn is_full(&self) -> bool {
        self.last_index > u16::MAX - 16
    }

    pub(super) fn has_tiler_jobs(&self) -> bool {
        self.last_tiler != TILER_START
    }

    /// Compute jobs run one after another, as Mesa's do, so they can share a stack.
    pub(super) fn push_compute(&mut self, arena: &mut Arena, mut job: ComputeJob) -> Result<()> {
        job.header.control = self.control(JobType::Compute).with_barrier(true);
        self.link(arena, &job)
    }

    #[inline]
    pub(super) fn push_vertex(&mut self, arena: &mut Arena, mut job: ComputeJob) -> Result<()> {
        job.header.control = self.control(JobType::Vertex);
        self.link(arena, &job)
    }

    /// It follows the job that was pushed last, which shaded its vertices, and every tiler job.
    #[inline]
    pub(super) fn push_tiler(&mut self, arena: &mut Arena, mut job: TilerJob) -> Result<()> {
        let vertices = self.last_index;
        job.header.control = self
            .control(JobType::Tiler)
            .with_dependency_1(vertices)
            .with_dependency_2(self.last_tiler);
        self.last_tiler = self.last_index;
        self.link(arena, &job)
    }

    /// Zeroes the polygon list's first word ahead of all tiler jobs.
    pub(super) fn start_tiler(&mut self, arena: &mut Arena, polygon_list: GpuVa) -> Result<()> {
        let control = JobControl::new().with_job_type(JobType::WriteValue).with_index(TILER_START);
        let header = JobHeader { control, next: self.first, ..Default::default() };
        self.first =
            arena.emit(&WriteValueJob { header, address: polygon_list, ..Default::default() })?;
        Ok(())
    }

    pub(super) fn first_job(&self) -> Option<GpuVa> {
        self.last.map(|_| self.first)
    }

    #[inline]
    fn control(&mut self, job_type: JobType) -> JobControl {
        self.last_index += 1;
        JobControl::new().with_job_type(job_type).with_index(self.last_index)
    }

    #[inline]
    fn link<J: Descriptor>(&mut self, arena: &mut Arena, job: &J) -> Result<()> {
        let place = arena.alloc(J::SIZE as u32, J::ALIGN as u32)?;
        arena.write(place, 0, job.pack().as_ref());
        match self.last.replace(place) {
            Some(last) => arena.write(last, JobHeader::NEXT_OFFSET, &place.va.0.to_le_bytes()),
            None => self.first = place.va,
        }
        Ok(())
    }
}

/// The bits that a count takes in [`Invocation::sizes`].
pub(super) fn count_bits(count: u32) -> u32 {
    u32::BITS - (count - 1).leading_zeros()
}

/// A compute job's threads. Their [`count_bits`] must sum to 32 at most.
/// Source: `panfrost_pack_work_groups_compute` in Mesa's `pan_encoder.h`.
pub(super) fn compute_invocation(threads: [u32; 3], groups: [u32; 3]) -> Invocation {
    let (mut sizes, mut starts, mut next) = (0, [0; 6], 0);
    for (start, count) in starts.iter_mut().zip(threads.into_iter().chain(groups)) {
        *start = next;
        sizes |= (count - 1).unbounded_shl(next);
        next += count_bits(count);
    }
    let shifts = InvocationShifts::new()
        .with_size_y(starts[1])
        .with_size_z(starts[2])
        .with_workgroups_x(starts[3])
        .with_workgroups_y(starts[4])
        .with_workgroups_z(starts[5])
        .with_thread_group_split(starts[3]);
    Invocation { sizes, shifts }
}

/// A draw's threads: groups of one, with vertices along y and instances along z.
#[inline]
pub(super) fn draw_invocation(vertices: u32, instances: u32) -> Invocation {
    let instance_start = if instances > 1 { count_bits(vertices) } else { 32 };
    Invocation {
        sizes: (vertices - 1) | (instances - 1).unbounded_shl(instance_start),
        shifts: InvocationShifts::new()
            .with_workgroups_z(instance_start)
            .with_thread_group_split(InvocationShifts::MIN_EFFICIENT_SPLIT),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_count_takes_just_the_bits_that_it_needs() {
        let Invocation { sizes, shifts } = compute_invocation([5, 1, 2], [256, 3, 1]);
        assert_eq!(sizes, 4 | 1 << 3 | 255 << 4 | 2 << 12);
        assert_eq!([shifts.size_y(), shifts.size_z(), shifts.workgroups_x()], [3, 3, 4]);
        assert_eq!([shifts.workgroups_y(), shifts.workgroups_z()], [12, 14]);
    }
}
