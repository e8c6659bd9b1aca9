//! Linking jobs into a chain. Source: Mesa's `pan_jc.h`.

use embla_hw::GpuVa;
use embla_hw::desc::{
    ComputeJob, Descriptor, Invocation, InvocationShifts, JobControl, JobHeader, JobType, Packed,
    TilerJob, WriteValueJob,
};

use super::arena::{Arena, Place};
use crate::pipe::Result;

/// The index of the job that readies the polygon list, which is written last and linked first.
const TILER_START: u16 = 1;

/// The draws or dispatches of one chain. Each has a fixed cost that no estimate covers, so Mesa
/// stops here to stay clear of the kernel's time-out (`prepare_draw`).
const MAX_LAUNCHES: u32 = 10_000;

const TILER_OFFSET: u32 = (ComputeJob::SIZE as u32).next_multiple_of(TilerJob::ALIGN as u32);
/// A vertex job and a tiler job, side by side.
pub(super) const DRAW_BYTES: u32 = TILER_OFFSET + TilerJob::SIZE as u32;

/// A whole chain, as the queue takes it.
#[derive(Clone, Copy)]
pub(super) struct Linked {
    pub(super) first_job: GpuVa,
    /// Every job has finished if this one and those after it have.
    pub(super) witness: GpuVa,
    pub(super) cost: u64,
}

pub(super) struct Chain {
    first: GpuVa,
    last: Option<Place>,
    last_index: u16,
    last_tiler: u16,
    launches: u32,
    /// There is a job that the last one may not wait for.
    has_loose_ends: bool,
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
            launches: 0,
            has_loose_ends: false,
            cost: 0,
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.launches >= MAX_LAUNCHES
    }

    pub(super) fn has_tiler_jobs(&self) -> bool {
        self.last_tiler != TILER_START
    }

    /// Compute jobs run one after another, as Mesa's do, so they can share a stack.
    pub(super) fn push_compute(&mut self, arena: &mut Arena, mut job: ComputeJob) -> Result<()> {
        let control = JobControl::new().with_job_type(JobType::Compute).with_barrier(true);
        job.header.control = self.numbered(control, [0; 2]);
        let place = arena.alloc(ComputeJob::SIZE as u32, ComputeJob::ALIGN as u32)?;
        arena.write(place, 0, &job.pack());
        self.link(arena, place, place);
        Ok(())
    }

    /// Writes a draw's jobs into the [`DRAW_BYTES`] at `place`. The tiler job follows the vertex
    /// job and every earlier tiler job.
    ///
    /// Out of line, the jobs are packed straight into GPU memory.
    #[inline(never)]
    pub(super) fn push_draw(
        &mut self,
        arena: &mut Arena,
        place: Place,
        vertex: &mut ComputeJob,
        tiler: Option<&mut TilerJob>,
    ) {
        const VERTEX: JobControl = JobControl::new().with_job_type(JobType::Vertex);
        const TILER: JobControl = JobControl::new().with_job_type(JobType::Tiler);
        let (mut last, mut window) = (place, arena.window(place));
        (vertex.header.control, vertex.header.next) = (self.numbered(VERTEX, [0; 2]), GpuVa::NULL);
        if let Some(tiler) = tiler {
            tiler.header.control = self.numbered(TILER, [self.last_index, self.last_tiler]);
            self.last_tiler = self.last_index;
            last = place.at(TILER_OFFSET);
            vertex.header.next = last.va;
            window.write(TILER_OFFSET as usize, &tiler.pack());
        } else {
            self.has_loose_ends = true;
        }
        window.write(0, &vertex.pack());
        self.link(arena, place, last);
    }

    /// Zeroes the polygon list's first word ahead of all tiler jobs.
    pub(super) fn start_tiler(&mut self, arena: &mut Arena, polygon_list: GpuVa) -> Result<()> {
        let control = JobControl::new().with_job_type(JobType::WriteValue).with_index(TILER_START);
        let header = JobHeader { control, next: self.first, ..Default::default() };
        self.first =
            arena.emit(&WriteValueJob { header, address: polygon_list, ..Default::default() })?;
        Ok(())
    }

    /// Gives `None` if it has no job.
    pub(super) fn linked(&self) -> Option<Linked> {
        let (first_job, last_job) = (self.first, self.last?.va);
        let witness = if self.has_loose_ends { first_job } else { last_job };
        Some(Linked { first_job, witness, cost: self.cost })
    }

    /// Gives `control` the next index. Setters from another crate would be calls, so each number is
    /// multiplied by its field's lowest bit.
    #[inline(always)]
    fn numbered(&mut self, control: JobControl, dependencies: [u16; 2]) -> JobControl {
        const ZERO: JobControl = JobControl::from_bits(0);
        const INDEX: u64 = ZERO.with_index(1).into_bits();
        const FIRST: u64 = ZERO.with_dependency_1(1).into_bits();
        const SECOND: u64 = ZERO.with_dependency_2(1).into_bits();
        self.last_index += 1;
        let (index, first, second) =
            (u64::from(self.last_index), u64::from(dependencies[0]), u64::from(dependencies[1]));
        JobControl::from_bits(control.into_bits() + index * INDEX + first * FIRST + second * SECOND)
    }

    /// Appends the jobs of one draw or dispatch, which are already linked from `first` to `last`.
    #[inline(always)]
    fn link(&mut self, arena: &mut Arena, first: Place, last: Place) {
        self.launches += 1;
        match self.last.replace(last) {
            Some(end) => arena.write(end, JobHeader::NEXT_OFFSET, &first.va.0.to_le_bytes()),
            None => self.first = first.va,
        }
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
#[inline(always)]
pub(super) fn draw_invocation(vertices: u32, instances: u32) -> Invocation {
    const ONE_INSTANCE: InvocationShifts = InvocationShifts::new()
        .with_workgroups_z(32)
        .with_thread_group_split(InvocationShifts::MIN_EFFICIENT_SPLIT);
    if instances <= 1 {
        return Invocation { sizes: vertices - 1, shifts: ONE_INSTANCE };
    }
    let instance_start = count_bits(vertices);
    Invocation {
        sizes: (vertices - 1) | (instances - 1).unbounded_shl(instance_start),
        shifts: ONE_INSTANCE.with_workgroups_z(instance_start),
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
