//! Memory that the application has freed while the queue had work.
//!
//! Vulkan forbids freeing memory that pending work uses, but programs do it, since most kernels keep
//! such memory for them. Panfrost keeps only what a submit lists. So the pages go back once the
//! submissions before the free have ended, or as soon as memory is short.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::heap::Reservation;
use super::sync::Monitor;
use crate::pipe::{self, lock};

/// A memory's pages and its share of the heap, both of which go back when this is dropped.
pub(super) struct Allocation {
    pub(super) memory: Arc<pipe::Memory>,
    pub(super) _reservation: Reservation,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.memory.free();
    }
}

pub(super) struct Freed {
    state: Mutex<State>,
    monitor: Arc<Monitor>,
}

#[derive(Default)]
struct State {
    submitted: u64,
    ended: u64,
    /// Each with the number of submissions that must end first.
    held: VecDeque<(u64, Arc<Allocation>)>,
}

impl Freed {
    pub(super) fn new(monitor: &Arc<Monitor>) -> Arc<Self> {
        Arc::new(Self { state: Mutex::default(), monitor: Arc::clone(monitor) })
    }

    /// Keeps an allocation for as long as the work that is pending now.
    pub(super) fn hold(&self, allocation: &Arc<Allocation>) {
        let mut state = lock(&self.state);
        let submitted = state.submitted;
        if state.ended < submitted {
            state.held.push_back((submitted, Arc::clone(allocation)));
            drop(state);
            // The queue may be waiting for memory.
            self.monitor.notify();
        }
    }

    pub(super) fn note_submission(&self) {
        lock(&self.state).submitted += 1;
    }

    /// The oldest pending submission has ended.
    pub(super) fn note_end(&self) {
        let mut state = lock(&self.state);
        state.ended += 1;
        let ended = state.ended;
        while state.held.pop_front_if(|(needed, _)| *needed <= ended).is_some() {}
    }

    /// The GPU will run nothing more.
    pub(super) fn note_loss(&self) {
        lock(&self.state).ended = u64::MAX;
        self.release();
    }

    pub(super) fn holds_any(&self) -> bool {
        !lock(&self.state).held.is_empty()
    }

    /// Gives everything back at once, and says whether there was anything.
    pub(super) fn release(&self) -> bool {
        !std::mem::take(&mut lock(&self.state).held).is_empty()
    }
}
