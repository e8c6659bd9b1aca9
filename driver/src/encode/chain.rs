//! Linking jobs into a chain. Source: Mesa's `pan_jc.h`.

use std::sync::Arc;

use embla_hw::GpuVa;
use embla_hw::desc::{
    ComputeJob, Descriptor, JobControl, JobHeader, JobType, Packed as _, TilerJob, WriteValueJob,
};

use super::arena::{Arena, Place};
use crate::error::Result;
use crate::resource::{Block, GpuRange};

/// The index of the job that is written last and linked first: the one that readies the polygon
/// list, or that starts a stopwatch.
const HEAD: u16 = 1;

const TILER_OFFSET: u32 = (ComputeJob::SIZE as u32).next_multiple_of(TilerJob::ALIGN as u32);
/// A vertex job and a tiler job, side by side.
pub(super) const DRAW_BYTES: u32 = TILER_OFFSET + TilerJob::SIZE as u32;

/// A whole chain, ready for the kernel.
pub(crate) struct Jobs {
    pub(crate) first: GpuVa,
    /// Every job has finished if this one and those after it have.
    pub(crate) tail: GpuVa,
    /// It has a timestamp job.
    pub(crate) reads_clock: bool,
    /// Where its first and last jobs store their timestamps, if they are such jobs.
    pub(crate) stopwatch: Option<GpuVa>,
    /// The blocks that the jobs lie in, and others of their batch.
    pub(crate) memory: Arc<[Block]>,
}

impl Jobs {
    /// Reads what the GPU has left at `va`, if that lies in the chain's memory.
    pub(crate) fn read<const N: usize>(&self, va: GpuVa) -> Option<[u8; N]> {
        let block = self.memory.iter().find(|block| block.maps(GpuRange { va, size: N as u64 }))?;
        let mut bytes = [0; N];
        block.read((va - block.va()) as u32, &mut bytes);
        Some(bytes)
    }

    /// The header of the job at `from`, and of each that follows it.
    pub(crate) fn headers(&self, from: GpuVa) -> impl Iterator<Item = (GpuVa, JobHeader)> {
        let read = |job| Some((job, JobHeader::read(&self.read::<{ JobHeader::SIZE }>(job)?)));
        std::iter::successors(read(from), move |(_, header)| read(header.next))
            .take(u16::MAX.into())
    }
}

pub(super) struct Chain {
    first: GpuVa,
    last: Option<Place>,
    last_index: u16,
    last_tiler: u16,
    /// The number of draws and dispatches.
    launches: u32,
    /// There is a job that the last one may not wait for.
    has_loose_ends: bool,
    reads_clock: bool,
}

impl Chain {
    pub(super) fn new() -> Self {
        Self {
            first: GpuVa::NULL,
            last: None,
            last_index: HEAD,
            last_tiler: HEAD,
            launches: 0,
            has_loose_ends: false,
            reads_clock: false,
        }
    }

    pub(super) fn launches(&self) -> u32 {
        self.launches
    }

    pub(super) fn has_tiler_jobs(&self) -> bool {
        self.last_tiler != HEAD
    }

    /// Compute jobs run one after another, as Mesa's do, so they can share a stack.
    pub(super) fn push_compute(&mut self, arena: &mut Arena, mut job: ComputeJob) -> Result<()> {
        job.header.control = self.next_control(JobType::Compute).with_barrier(true);
        self.push(arena, &job)
    }

    /// Stores the time at `address` once all earlier jobs have ended.
    pub(super) fn push_timestamp(&mut self, arena: &mut Arena, address: GpuVa) -> Result<()> {
        let control = self.next_control(JobType::WriteValue).with_barrier(true);
        let header = JobHeader { control, ..Default::default() };
        self.reads_clock = true;
        self.push(arena, &WriteValueJob::system_timestamp(header, address))
    }

    /// Writes a draw's jobs into the [`DRAW_BYTES`] at `place`. The tiler job follows the vertex
    /// job and every earlier tiler job.
    #[inline(always)]
    pub(super) fn push_draw(
        &mut self,
        arena: &mut Arena,
        place: Place,
        vertex: &mut ComputeJob,
        tiler: Option<&mut TilerJob>,
    ) {
        const VERTEX: JobControl = JobControl::new().with_job_type(JobType::Vertex);
        const TILER: JobControl = JobControl::new().with_job_type(JobType::Tiler);
        let (mut last, mut window, index) = (place, arena.window(place), self.last_index + 1);
        (vertex.header.control, vertex.header.next) = (VERTEX.numbered(index, [0; 2]), GpuVa::NULL);
        self.last_index = index;
        if let Some(tiler) = tiler {
            tiler.header.control = TILER.numbered(index + 1, [index, self.last_tiler]);
            (self.last_index, self.last_tiler) = (index + 1, index + 1);
            last = place.at(TILER_OFFSET);
            vertex.header.next = last.va;
            window.write(TILER_OFFSET as usize, bytemuck::bytes_of(tiler));
        } else {
            self.has_loose_ends = true;
        }
        window.write(0, bytemuck::bytes_of(vertex));
        self.link(arena, place, last);
    }

    /// Zeroes the polygon list's first word ahead of all tiler jobs.
    pub(super) fn start_tiler(&mut self, arena: &mut Arena, polygon_list: GpuVa) -> Result<()> {
        let job =
            WriteValueJob { header: self.head(), address: polygon_list, ..Default::default() };
        self.first = arena.emit(&job)?;
        Ok(())
    }

    /// Puts a timestamp job at each end of a chain of compute jobs, and says where the two are stored.
    pub(super) fn add_stopwatch(&mut self, arena: &mut Arena) -> Result<GpuVa> {
        let stamps = arena.upload(&[0; 16], 64)?;
        self.push_timestamp(arena, stamps + 8)?;
        self.first = arena.emit(&WriteValueJob::system_timestamp(self.head(), stamps))?;
        Ok(stamps)
    }

    /// Gives `None` if it has no job.
    pub(super) fn finish(self, memory: Arc<[Block]>) -> Option<Jobs> {
        let Self { first, last, has_loose_ends, reads_clock, .. } = self;
        let tail = if has_loose_ends { first } else { last?.va };
        Some(Jobs { first, tail, reads_clock, stopwatch: None, memory })
    }

    fn head(&self) -> JobHeader {
        let control = JobControl::new().with_job_type(JobType::WriteValue).with_index(HEAD);
        JobHeader { control, next: self.first, ..Default::default() }
    }

    fn next_control(&mut self, job_type: JobType) -> JobControl {
        self.last_index += 1;
        JobControl::new().with_job_type(job_type).with_index(self.last_index)
    }

    fn push<J: Descriptor>(&mut self, arena: &mut Arena, job: &J) -> Result<()> {
        let place = arena.alloc(J::SIZE as u32, J::ALIGN as u32)?;
        arena.write(place, 0, job.pack().as_ref());
        self.link(arena, place, place);
        Ok(())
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
