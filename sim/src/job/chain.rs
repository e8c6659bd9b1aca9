//! Reading a chain's jobs, and putting them in the least convenient order that they allow.

use std::collections::HashMap;

use embla_hw::GpuVa;
use embla_hw::desc::{
    ComputeJob, FragmentJob, JobControl, JobHeader, JobType, TilerJob, WriteValueJob,
};

use crate::context::Context;
use crate::descriptor::{self, unmodelled};
use crate::fault::{Fault, Result, require};
use crate::generation;
use crate::memory::Memory;
use crate::stores::Standing;

/// Where a chain runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    Fragment = 0,
    /// Every other kind of job.
    VertexTiler = 1,
}

impl Slot {
    pub(crate) fn other(self) -> Self {
        if self == Self::Fragment { Self::VertexTiler } else { Self::Fragment }
    }
}

pub(super) enum Payload {
    Null,
    WriteValue(WriteValueJob),
    Compute(ComputeJob),
    Vertex(ComputeJob),
    Tiler(TilerJob),
    Fragment(FragmentJob),
}

pub(super) struct Job {
    pub(super) address: GpuVa,
    /// How many jobs are linked before it.
    pub(super) position: usize,
    pub(super) payload: Payload,
    pub(super) standing: Standing,
    /// The positions of the jobs that it waits for.
    dependencies: [Option<usize>; 2],
}

pub(super) struct Reader<'m> {
    context: Context<'m>,
    slot: Slot,
    next: GpuVa,
    barriers: u32,
    /// By job index.
    positions: HashMap<u16, usize>,
}

impl<'m> Reader<'m> {
    pub(super) fn new(context: Context<'m>, first_job: GpuVa, slot: Slot) -> Self {
        Self { context, slot, next: first_job, barriers: 0, positions: HashMap::new() }
    }

    /// Reads as far ahead as the chain allows, and gives those jobs in the order to run them.
    pub(super) fn prefetch(&mut self) -> Result<Option<Vec<Job>>> {
        let mut jobs = Vec::new();
        while !self.next.is_null() {
            let address = self.next;
            let (job, control) = self.read(address).map_err(|fault| fault.in_job(address.0))?;
            jobs.push(job);
            if control.suppress_prefetch() {
                break;
            }
        }
        Ok((!jobs.is_empty()).then(|| latest_first(jobs)))
    }

    pub(super) fn has_more(&self) -> bool {
        !self.next.is_null()
    }

    fn read(&mut self, address: GpuVa) -> Result<(Job, JobControl)> {
        let memory = self.context.memory;
        let header: JobHeader = descriptor::peek(memory, address, 0)?;
        let control = header.control;
        let status = header.exception_status;
        require!(
            status == 0 && header.first_incomplete_task == 0,
            15,
            "the job has run before (status {status:#x}) and its header was not reset"
        );
        unmodelled!(control: is_64_bit, invalidate_cache, enable_texture_mapper);
        unmodelled!(control: relax_dependency_1, relax_dependency_2);

        let kind = control.job_type();
        let payload = match kind {
            JobType::Null => {
                descriptor::read::<JobHeader>(memory, address).map(|_| Payload::Null)?
            }
            JobType::WriteValue => Payload::WriteValue(descriptor::read(memory, address)?),
            JobType::Compute => Payload::Compute(generation::compute_job(self.context, address)?),
            JobType::Vertex => Payload::Vertex(generation::compute_job(self.context, address)?),
            JobType::Tiler => Payload::Tiler(descriptor::read(memory, address)?),
            JobType::Fragment => {
                Payload::Fragment(generation::fragment_job(self.context, address)?)
            }
            _ => return Err(Fault::unknown(format!("a job of type {kind:?}"))),
        };
        require!(
            kind == JobType::Null || (kind == JobType::Fragment) == (self.slot == Slot::Fragment),
            14,
            "a {kind:?} job was submitted to the {:?} slot",
            self.slot
        );

        let mut dependencies = [None; 2];
        let indices = [control.dependency_1(), control.dependency_2()];
        for (position, index) in dependencies.iter_mut().zip(indices).filter(|(_, i)| *i != 0) {
            *position = self.positions.get(&index).copied();
            require!(position.is_some(), 14, "dependency {index} is no earlier job's index");
        }
        // Unique indices also bound a chain that is linked into a loop.
        let (index, position) = (control.index(), self.positions.len());
        let unique = self.positions.insert(index, position).is_none();
        require!(unique && index != 0, 14, "job index {index} is zero or used twice");

        self.next = header.next;
        self.barriers += u32::from(control.barrier());
        let standing = Standing { barriers: self.barriers, has_dependency: indices != [0; 2] };
        Ok((Job { address, position, payload, standing, dependencies }, control))
    }
}

/// Marks a chain's jobs as done without running them.
pub(super) fn complete(memory: &Memory, mut job: GpuVa) -> Result<()> {
    while !job.is_null() {
        let header: JobHeader = descriptor::peek(memory, job, 0)?;
        require!(header.exception_status == 0, 15, "the job at {job:?} has run before");
        memory.write(job.0, JobHeader::DONE)?;
        job = header.next;
    }
    Ok(())
}

/// Between barriers, runs the last job as soon as its dependencies allow, then the one before it,
/// and so on. Two jobs with no dependency between them therefore swap.
fn latest_first(jobs: Vec<Job>) -> Vec<Job> {
    let first = jobs[0].position;
    let is_barrier = |i: usize| jobs[i].standing.barriers != jobs[i - 1].standing.barriers;
    let mut starts: Vec<_> = (0..jobs.len()).filter(|&i| i == 0 || is_barrier(i)).collect();
    starts.push(jobs.len());
    let mut waiting: Vec<_> = jobs.into_iter().map(Some).collect();
    let mut ordered = Vec::with_capacity(waiting.len());
    for segment in starts.windows(2) {
        let mut stack: Vec<_> = (segment[0]..segment[1]).collect();
        while let Some(&top) = stack.last() {
            let dependencies = waiting[top].iter().flat_map(|job| job.dependencies).flatten();
            let unfinished = dependencies
                .filter_map(|position| position.checked_sub(first))
                .filter(|&i| waiting[i].is_some());
            if let Some(dependency) = unfinished.max() {
                stack.push(dependency);
            } else {
                ordered.extend(waiting[top].take());
                stack.pop();
            }
        }
    }
    ordered
}
