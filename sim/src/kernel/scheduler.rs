//! Fences, and the order in which queued chains run.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};

use embla_winsys::{FenceInfo, FenceStatus, Time};

use crate::job::Slot;

/// Chains that may wait unrun. It bounds the memory of a program that never waits.
const QUEUE_DEPTH: usize = 16;

#[derive(Clone)]
pub(super) struct Fence(Arc<OnceLock<(FenceStatus, Time)>>);

impl Fence {
    pub(super) fn pending() -> Self {
        Self(Arc::default())
    }

    pub(super) fn signalled() -> Self {
        Self(Arc::new((FenceStatus::Succeeded, Time::default()).into()))
    }

    pub(super) fn signal(&self, status: FenceStatus, at: Time) {
        self.0.get_or_init(|| (status, at));
    }

    pub(super) fn status(&self) -> FenceStatus {
        self.0.get().map_or(FenceStatus::Pending, |end| end.0)
    }

    pub(super) fn info(&self) -> FenceInfo {
        FenceInfo { status: self.status(), signalled_at: self.0.get().map(|end| end.1) }
    }

    pub(super) fn is_signalled(&self) -> bool {
        self.0.get().is_some()
    }
}

pub(super) struct Chain {
    pub(super) first_job: u64,
    pub(super) slot: Slot,
    pub(super) lists_buffers: bool,
    pub(super) waits: Vec<Fence>,
    pub(super) fence: Fence,
}

#[derive(Default)]
pub(super) struct Scheduler {
    queued: VecDeque<Chain>,
    /// No poll has come since the last submit.
    is_fresh: bool,
}

impl Scheduler {
    pub(super) fn push(&mut self, chain: Chain) {
        self.queued.push_back(chain);
        self.is_fresh = true;
    }

    /// No GPU is so quick that the first poll after a submit finds it done. The next does, so that
    /// a program which only polls gets on.
    pub(super) fn outlasts_poll(&mut self) -> bool {
        std::mem::take(&mut self.is_fresh)
    }

    pub(super) fn is_full(&self) -> bool {
        self.queued.len() > QUEUE_DEPTH
    }

    /// Each slot keeps its order, but when both could run, the later submit overtakes: that is
    /// the order which shows up a missing wait.
    pub(super) fn next(&mut self) -> Option<Chain> {
        let oldest = self.queued.front()?.slot;
        let other = self.queued.iter().position(|chain| chain.slot != oldest);
        let overtaker = other.filter(|&i| self.queued[i].waits.iter().all(Fence::is_signalled));
        self.queued.remove(overtaker.unwrap_or(0))
    }
}
