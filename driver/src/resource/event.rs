//! Events. The GPU can neither store an arbitrary value nor wait, so the queue's threads do both.

use std::sync::{Arc, Mutex};

use super::device::Device;
use super::timeline::Timeline;
use crate::error::Result;
use crate::lock;

#[derive(Clone)]
pub struct Event {
    state: Arc<Mutex<EventState>>,
    timeline: Arc<Timeline>,
}

#[derive(Default)]
struct EventState {
    is_set: bool,
    /// The queue's changes that have been planned and have not retired.
    planned: u32,
    /// The last change was the queue's, and sets it.
    is_promised: bool,
}

impl Event {
    pub(crate) fn new(device: &Device) -> Self {
        Self { state: Arc::default(), timeline: Arc::clone(&device.timeline) }
    }

    pub fn status(&self) -> Result<bool> {
        self.timeline.check().map(|()| lock(&self.state).is_set)
    }

    /// Sets or resets it from the host.
    pub fn set(&self, is_set: bool) {
        let mut state = lock(&self.state);
        (state.is_set, state.is_promised) = (is_set, false);
        drop(state);
        self.timeline.notify();
    }

    pub(crate) fn plan_change(&self, is_set: bool) {
        let mut state = lock(&self.state);
        (state.planned, state.is_promised) = (state.planned + 1, is_set);
    }

    /// The caller notifies the timeline.
    pub(crate) fn retire_change(&self, is_set: bool) {
        let mut state = lock(&self.state);
        (state.planned, state.is_set) = (state.planned - 1, is_set);
    }

    /// Whether work that has been planned sets it, so that later work need only follow that.
    pub(crate) fn is_promised(&self) -> bool {
        lock(&self.state).is_promised
    }

    /// Blocks until it is set, and no planned change can undo that.
    pub(crate) fn wait(&self) -> Result<()> {
        self.timeline.block_until(|| {
            let state = lock(&self.state);
            state.is_set && state.planned == 0
        })
    }
}
