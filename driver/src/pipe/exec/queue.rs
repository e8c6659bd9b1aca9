//! Chains in flight: submitting them, watching how they end, and what waits for that.

use std::collections::VecDeque;
use std::ops::Range;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use embla_hw::GpuVa;
use embla_hw::desc::{JobHeader, Packed};
use embla_winsys::{Deadline, Errno, FenceStatus, Requirements, Submit, Syncobj};
use smallvec::SmallVec;

use super::arena::Arena;
use super::chain::Linked;
use super::occlusion::Counters;
use super::pace::Pace;
use crate::pipe::pool::Block;
use crate::pipe::shortage::persist;
use crate::pipe::{CommandList, Device, Error, QueryPool, Result};

/// How far the CPU may run ahead of the GPU.
const CHAINS_IN_FLIGHT: usize = 64;
const BYTES_IN_FLIGHT: u64 = 128 << 20;

/// A point in an executor's work. Later points compare greater, and the default is before all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(u64);

/// What happens once the chains submitted so far have ended.
pub(super) enum Deferred {
    Free(Block),
    Release {
        _list: Arc<CommandList>,
    },
    Reset(Arc<QueryPool>, Range<u32>),
    Publish(Counters),
    /// The GPU's own clock needs a later kernel interface than ours, so the time is the CPU's.
    Timestamp(Arc<QueryPool>, Range<u32>),
}

struct Submitted {
    fence: Syncobj,
    jobs: Linked,
    at: Instant,
    /// When a wait last found it unfinished.
    seen_busy: Option<Instant>,
    then: Vec<Deferred>,
}

pub(super) struct Queue {
    pub(super) device: Arc<Device>,
    /// Jobs and descriptors.
    pub(super) arena: Arena,
    /// Varyings, which the CPU never sees.
    pub(super) scratch: Arena,
    pub(super) pace: Pace,
    /// The chains after `retired`, in order.
    in_flight: VecDeque<Submitted>,
    retired: Ticket,
    retired_at: Instant,
    /// Timestamps count nanoseconds from here.
    created_at: Instant,
    bytes_in_flight: u64,
    last_fragment: Ticket,
    last_other: Ticket,
    /// The fragment job that the next vertex or compute chain must wait for.
    hold: Ticket,
    spare_fences: Vec<Syncobj>,
    /// Counts the batches. What one batch emitted may be freed before the next has run.
    pub(super) batch: u64,
}

impl Queue {
    pub(super) fn new(device: &Arc<Device>) -> Self {
        Self {
            device: Arc::clone(device),
            arena: Arena::new(&device.data),
            scratch: Arena::new(&device.scratch),
            pace: Pace::new(device.gpu().cores),
            in_flight: VecDeque::new(),
            retired: Ticket::default(),
            retired_at: Instant::now(),
            created_at: Instant::now(),
            bytes_in_flight: 0,
            last_fragment: Ticket::default(),
            last_other: Ticket::default(),
            hold: Ticket::default(),
            spare_fences: Vec::new(),
            batch: 1,
        }
    }

    /// The last chain submitted.
    pub(super) fn last(&self) -> Ticket {
        Ticket(self.retired.0 + self.in_flight.len() as u64)
    }

    /// The chain that will be submitted next.
    pub(super) fn next(&self) -> Ticket {
        Ticket(self.last().0 + 1)
    }

    pub(super) fn retired(&self) -> Ticket {
        self.retired
    }

    pub(super) fn last_fragment(&self) -> Ticket {
        self.last_fragment
    }

    /// Makes later vertex and compute chains wait for a fragment job.
    pub(super) fn hold_until(&mut self, fragment: Ticket) {
        self.hold = self.hold.max(fragment);
    }

    /// Submits vertex, tiler or compute jobs.
    pub(super) fn submit(&mut self, jobs: Linked) -> Result<()> {
        let after = std::mem::take(&mut self.hold);
        self.last_other = self.submit_to(Requirements::NONE, jobs, after)?;
        Ok(())
    }

    /// Submits a fragment job, which follows all earlier work.
    pub(super) fn submit_fragment(&mut self, job: GpuVa, cost: u64) -> Result<()> {
        let jobs = Linked { first_job: job, witness: job, cost };
        self.last_fragment = self.submit_to(Requirements::FRAGMENT, jobs, self.last_other)?;
        Ok(())
    }

    fn submit_to(&mut self, slot: Requirements, jobs: Linked, after: Ticket) -> Result<Ticket> {
        while self.in_flight.len() >= CHAINS_IN_FLIGHT || self.bytes_in_flight > BYTES_IN_FLIGHT {
            self.retire_oldest(Deadline::NEVER)?;
        }
        let fence = match self.spare_fences.pop() {
            Some(fence) => fence,
            None => persist(|| Syncobj::new(&self.device.kernel))
                .map_err(refused("make a sync object"))?,
        };
        let pending = after.0.checked_sub(self.retired.0 + 1);
        let waits: SmallVec<[_; 1]> =
            pending.map(|nth| self.in_flight[nth as usize].fence.handle()).into_iter().collect();
        let submit = Submit {
            first_job: jobs.first_job.0,
            requirements: slot,
            waits: &waits,
            signal: Some(fence.handle()),
            bos: &[self.device.anchor(slot)],
        };
        persist(|| self.device.kernel.submit(&submit)).map_err(refused("take a job chain"))?;
        self.in_flight.push_back(Submitted {
            fence,
            jobs,
            at: Instant::now(),
            seen_busy: None,
            then: Vec::new(),
        });
        Ok(self.last())
    }

    /// Gives up the memory of a batch whose chains have all been submitted.
    pub(super) fn end_batch(&mut self) {
        let used: SmallVec<[_; 4]> =
            self.arena.take_used().chain(self.scratch.take_used()).collect();
        used.into_iter().for_each(|block| self.defer(Deferred::Free(block)));
        self.batch += 1;
    }

    /// Nothing that is still unsubmitted may need what `action` frees or reads.
    pub(super) fn defer(&mut self, action: Deferred) {
        if let Deferred::Free(block) = &action {
            self.bytes_in_flight += u64::from(block.size());
        }
        match self.in_flight.back_mut() {
            Some(last) => last.then.push(action),
            None => self.perform(action),
        }
    }

    fn perform(&mut self, action: Deferred) {
        match action {
            Deferred::Free(block) => self.bytes_in_flight -= u64::from(block.size()),
            Deferred::Release { .. } => {}
            Deferred::Reset(pool, queries) => pool.reset(queries),
            Deferred::Publish(counters) => counters.publish(),
            Deferred::Timestamp(pool, queries) => {
                let now = self.created_at.elapsed().as_nanos() as u64;
                queries.for_each(|query| pool.publish(query, now));
            }
        }
    }

    /// Whether every submitted chain up to `ticket` ended in time.
    pub(super) fn wait(&mut self, ticket: Ticket, deadline: Deadline) -> Result<bool> {
        while self.retired < ticket.min(self.last()) {
            if !self.retire_oldest(deadline)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A sync file for all chains submitted so far, or `None` once they have ended.
    pub(super) fn sync_file(&mut self) -> Result<Option<OwnedFd>> {
        // Only a fragment job's fence stands for the other slot too.
        if self.last() != self.last_fragment {
            self.wait(self.last_fragment, Deadline::NEVER)?;
        }
        let file = self.in_flight.back().and_then(|last| last.fence.sync_file().ok());
        if file.is_none() {
            self.wait(self.last(), Deadline::NEVER)?;
        }
        Ok(file)
    }

    fn retire_oldest(&mut self, deadline: Deadline) -> Result<bool> {
        let Some(oldest) = self.in_flight.front_mut() else { return Ok(true) };
        let asked = Instant::now();
        let ended = persist(|| oldest.fence.wait(deadline)).map_err(refused("wait for a chain"))?;
        let now = Instant::now();
        // A wait that returned at once says nothing about when the chain ended.
        if !ended || now - asked > Duration::from_millis(1) {
            oldest.seen_busy = Some(now);
        }
        if !ended {
            return Ok(false);
        }
        self.check(&self.in_flight[0])?;

        if let Some(chain) = self.in_flight.pop_front() {
            let started = chain.at.max(self.retired_at);
            let at_least = chain.seen_busy.map_or(Duration::ZERO, |busy| busy - started);
            self.pace.observe(chain.jobs.cost, at_least, now - chain.at);
            self.spare_fences.push(chain.fence);
            chain.then.into_iter().for_each(|action| self.perform(action));
        }
        (self.retired.0, self.retired_at) = (self.retired.0 + 1, now);
        Ok(true)
    }

    /// The kernel signals the fence of a failed chain too. That of Linux 6.1 then shows a time-out
    /// but no fault, and asking it takes a file descriptor, so the jobs' own headers are read as
    /// well. Sources: `drm_sched_job_done` in Linux, and Mesa's `pandecode_abort_on_fault`.
    fn check(&self, chain: &Submitted) -> Result<()> {
        let Linked { first_job, witness, .. } = chain.jobs;
        let what = match chain.fence.info().map(|info| info.status) {
            Ok(FenceStatus::Failed(Errno::ECANCELED)) => "timed out",
            Ok(FenceStatus::Failed(_)) => "faulted",
            _ if self.unfinished_job(witness).is_none() => return Ok(()),
            Ok(_) => "faulted",
            Err(_) => "failed",
        };
        let job = self.unfinished_job(first_job).unwrap_or_default();
        Err(Error::DeviceLost(format!("the chain at {first_job} {what}{job}")))
    }

    /// Describes the job that faulted, from this one on, or else the first that did not finish.
    fn unfinished_job(&self, from: GpuVa) -> Option<String> {
        let deferred = self.in_flight.iter().flat_map(|chain| &chain.then);
        let freed = deferred.filter_map(|action| match action {
            Deferred::Free(block) => Some(block),
            _ => None,
        });
        let blocks = freed.chain(self.arena.blocks());
        let read = |job: GpuVa| {
            let block = blocks.clone().find(|block| job - block.va() < block.size().into())?;
            let mut bytes = [0; JobHeader::SIZE];
            block.read((job - block.va()) as u32, &mut bytes);
            Some((job, JobHeader::read(&bytes)))
        };
        let (job, header) = std::iter::successors(read(from), |(_, header)| read(header.next))
            .take(u16::MAX.into())
            .filter(|(_, header)| header.exception_status != JobHeader::DONE)
            .min_by_key(|(_, header)| header.exception_status == 0)?;
        Some(format!(
            ": {} job {} at {job} has status {:#x} and fault address {}",
            header.control.job_type().name(),
            header.control.index(),
            header.exception_status,
            header.fault_pointer,
        ))
    }

    /// Waits until the GPU has let go of everything, however the chains end.
    pub(super) fn abandon(&mut self) {
        for chain in &self.in_flight {
            // Nothing more can be done about a wait that fails.
            _ = chain.fence.wait(Deadline::NEVER);
        }
    }
}

fn refused(what: &'static str) -> impl Fn(Errno) -> Error {
    move |error| Error::DeviceLost(format!("the kernel did not {what}: {error}"))
}
