//! The order in which queued chains run, and their places on the timeline of the two slots.
//!
//! The two are independent. The host runs one chain at a time, as late as it may. On the timeline
//! the host is infinitely fast: the clock moves only when the program waits for a fence, and a
//! chain starts once it is submitted, its waits have ended and its slot is free.

use std::cell::Cell;
use std::collections::VecDeque;

use embla_winsys::Time;

use super::fence::{Fence, Moment, Origin, Progress};
use super::occupancy::Occupancy;
use crate::counters::Place;
use crate::fault::Result;
use crate::job::{Slot, Submission};

/// Chains that may wait unrun. It bounds the memory of a program that never waits.
const QUEUE_DEPTH: usize = 16;

thread_local! {
    /// What this thread's own waits have shown of the last model that it waited for.
    static SEEN_HERE: Cell<Option<Origin>> = const { Cell::new(None) };
}

pub(super) struct Chain {
    pub(super) submission: Submission,
    /// What is wrong with the submit itself, so that the chain fails unrun.
    pub(super) verdict: Result<()>,
    pub(super) fence: Fence,
    /// The slot's previous chain is among them.
    waits: Vec<Fence>,
    submitted: Moment,
    follows_drain: bool,
}

impl Chain {
    /// Its waits must have ended.
    pub(super) fn start(&self) -> Moment {
        self.waits.iter().filter_map(Fence::signalled_at).fold(self.submitted, Moment::latest)
    }

    pub(super) fn place(&self) -> Place {
        let (slot, proves) = (self.submission.slot, self.fence.origin().proves);
        Place {
            slot,
            nth: proves[slot],
            after: proves[slot.other()],
            submitted: self.submitted.model,
            start: self.start().model,
            waited: self.follows_drain,
        }
    }
}

pub(super) struct Scheduler {
    /// Tells this model's fences from those of others, whose times mean nothing here.
    model: u64,
    queued: VecDeque<Chain>,
    /// The fence of each slot's latest chain.
    latest: [Fence; 2],
    occupancy: Occupancy,
    now: Time,
    /// When the program last read the system timestamp.
    last_reading: Option<Moment>,
    /// No poll has come since the last submit.
    is_fresh: bool,
}

impl Scheduler {
    pub(super) fn new(model: u64) -> Self {
        let latest = [Fence::signalled(), Fence::signalled()];
        Self {
            model,
            queued: VecDeque::new(),
            latest,
            occupancy: Occupancy::default(),
            now: Time::default(),
            last_reading: None,
            is_fresh: false,
        }
    }

    pub(super) fn now(&self) -> Time {
        self.now
    }

    /// The time for a reading of the system timestamp. A chip's counter also runs while the GPU is
    /// idle, so it has gone on by at least as much as the host's clock since the last reading.
    pub(super) fn read_counter(&mut self, host: Time) -> Time {
        if let Some(last) = self.last_reading {
            self.now = self.now.max(last.after(host.0 - last.host.0).model);
        }
        self.last_reading = Some(Moment { model: self.now, host });
        self.now
    }

    /// Queues a chain that was handed over when the host's clock read `host`, and gives its fence.
    pub(super) fn push(
        &mut self,
        submission: Submission,
        verdict: Result<()>,
        mut waits: Vec<Fence>,
        host: Time,
    ) -> Fence {
        let slot = submission.slot;
        let follows_drain = self.seen_here() == proof_of(&self.latest);
        waits.push(self.latest[slot as usize].clone());
        waits.retain(|fence| fence.origin().model == self.model);
        let mut proves = proof_of(&waits);
        proves[slot] += 1;
        let verdict = verdict.and(self.occupancy.add(slot, proves));

        let fence = Fence::pending(Origin { model: self.model, proves });
        self.latest[slot as usize] = fence.clone();
        self.queued.push_back(Chain {
            submission,
            verdict,
            fence: fence.clone(),
            waits,
            submitted: Moment { model: self.now, host },
            follows_drain,
        });
        self.is_fresh = true;
        fence
    }

    /// The calling thread has waited for a fence, so the time of its signal has come.
    pub(super) fn observe(&mut self, fence: &Fence) {
        let Origin { model, proves } = fence.origin();
        if let Some(end) = fence.signalled_at().filter(|_| model == self.model) {
            self.now = self.now.max(end.model);
            self.occupancy.observe(proves);
            SEEN_HERE.set(Some(Origin { model, proves: proves.join(self.seen_here()) }));
        }
    }

    fn seen_here(&self) -> Progress {
        SEEN_HERE.get().filter(|seen| seen.model == self.model).unwrap_or_default().proves
    }

    /// No GPU is so quick that the first poll after a submit finds it done. The next does, so that
    /// a program which only polls gets on.
    pub(super) fn outlasts_poll(&mut self) -> bool {
        std::mem::take(&mut self.is_fresh)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queued.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.queued.len() > QUEUE_DEPTH
    }

    /// Each slot keeps its order, but when both could run, the later submit overtakes: that is
    /// the order which shows up a missing wait. No chain may be running.
    pub(super) fn next(&mut self) -> Option<Chain> {
        let slot_of = |chain: &Chain| -> Slot { chain.submission.slot };
        let oldest = slot_of(self.queued.front()?);
        let other = self.queued.iter().position(|chain| slot_of(chain) != oldest);
        let overtaker = other.filter(|&i| self.queued[i].waits.iter().all(Fence::is_signalled));
        self.queued.remove(overtaker.unwrap_or(0))
    }
}

/// The chains that have ended once all these fences have signalled.
fn proof_of(fences: &[Fence]) -> Progress {
    fences.iter().map(|fence| fence.origin().proves).fold(Progress::default(), Progress::join)
}
