//! Memory that the application has freed while the queue had work.
//!
//! Vulkan forbids freeing memory that pending work uses, but programs do it, since most kernels keep
//! such memory for them. Panfrost keeps only what a submit lists. So the pages go back once the
//! submissions before the free have ended, or as soon as memory is short.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use super::heap::Reservation;
use super::memory::Memory;
use super::timeline::Timeline;
use crate::lock;

/// A memory's pages and its share of the heap, both of which go back when this is dropped.
pub(crate) struct Allocation {
    pub(crate) memory: Arc<Memory>,
    pub(crate) _reservation: Reservation,
    /// The addresses that a lazy memory takes beyond its size.
    pub(crate) _padding: Option<Reservation>,
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.memory.free();
    }
}

pub(crate) struct Freed {
    /// Each allocation with the number of submissions that must end first.
    held: Mutex<VecDeque<(u64, Arc<Allocation>)>>,
    timeline: Arc<Timeline>,
}

impl Freed {
    pub(crate) fn new(timeline: &Arc<Timeline>) -> Arc<Self> {
        Arc::new(Self { held: Mutex::default(), timeline: Arc::clone(timeline) })
    }

    /// Keeps an allocation for as long as the work that is pending now.
    pub(crate) fn hold(&self, allocation: &Arc<Allocation>) {
        lock(&self.held).push_back((self.timeline.accepted(), Arc::clone(allocation)));
        self.release_unused();
        // The queue may be waiting for memory.
        self.timeline.notify();
    }

    /// Gives back what no pending submission can use.
    pub(crate) fn release_unused(&self) {
        let mut held = lock(&self.held);
        while held.pop_front_if(|(needed, _)| self.timeline.have_ended(*needed)).is_some() {}
    }

    pub(super) fn holds_any(&self) -> bool {
        !lock(&self.held).is_empty()
    }

    /// Gives everything back at once, and says whether there was anything.
    pub(crate) fn release(&self) -> bool {
        !std::mem::take(&mut *lock(&self.held)).is_empty()
    }
}
