//! Who has each of a chain's images.
//!
//! An image goes round: free, acquired by the application, with the GPU, waiting for its turn, and
//! lent to the window system, which gives it back.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use embla_winsys::Deadline;

use crate::{Error, Fit, Pacing, Result, lock};

pub(crate) struct Ledger {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// The longest unused comes first, since the window system's GPU may still be reading the rest.
    free: VecDeque<usize>,
    /// How many are with the GPU.
    unfinished: usize,
    waiting: VecDeque<usize>,
    lent: Vec<usize>,
    /// An error lasts.
    health: Result<Fit>,
    /// Set once the chain takes no more frames: when to give up on those that are waiting.
    closing: Option<Deadline>,
}

/// What a courier should do next.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Errand {
    Show(usize),
    Listen,
    Stop,
}

impl Ledger {
    pub(crate) fn new(images: usize) -> Arc<Self> {
        let state = State {
            free: (0..images).collect(),
            unfinished: 0,
            waiting: VecDeque::new(),
            lent: Vec::new(),
            health: Ok(Fit::Exact),
            closing: None,
        };
        Arc::new(Self { state: Mutex::new(state), changed: Condvar::new() })
    }

    pub(crate) fn health(&self) -> Result<Fit> {
        lock(&self.state).health.clone()
    }

    pub(crate) fn report(&self, health: Result<Fit>) {
        self.update(|state| {
            if state.health.is_ok() {
                state.health = health;
            }
        });
    }

    pub(crate) fn has_free(&self) -> bool {
        !lock(&self.state).free.is_empty()
    }

    /// Gives no image if none is free in time.
    pub(crate) fn acquire(&self, deadline: Deadline) -> Result<Option<usize>, Error> {
        let mut state = self.wait(deadline, |it| it.health.is_err() || !it.free.is_empty());
        state.health.clone().map(|_| state.free.pop_front())
    }

    pub(crate) fn undo_acquire(&self, image: usize) {
        self.update(|state| state.free.push_front(image));
    }

    pub(crate) fn lend(&self, image: usize) {
        lock(&self.state).lent.push(image);
    }

    pub(crate) fn lent_count(&self) -> usize {
        lock(&self.state).lent.len()
    }

    /// Takes an image back from the window system. One that was never lent stays where it is.
    pub(crate) fn release(&self, image: usize) {
        self.update(|state| state.free.extend(state.lent.extract_if(.., |lent| *lent == image)));
    }

    /// Blocks while there is neither a frame nor an event to wait for.
    pub(crate) fn next_errand(&self, can_show: bool, expects_events: bool) -> Errand {
        let has_work =
            |it: &State| expects_events || it.closing.is_some() || !it.waiting.is_empty();
        let mut state = self.wait(Deadline::NEVER, has_work);
        if state.closing.is_some_and(|end| state.waiting.is_empty() || end.remaining().is_zero()) {
            return Errand::Stop;
        }
        let next = state.waiting.pop_front_if(|_| can_show);
        state.lent.extend(next);
        next.map_or(Errand::Listen, Errand::Show)
    }

    /// Waits for the GPU's frames, and leaves the courier so long to show them.
    pub(crate) fn close(&self, grace: Duration) {
        drop(self.wait(Deadline::NEVER, |state| state.unfinished == 0));
        self.update(|state| state.closing = Some(Deadline::after(grace)));
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }

    fn wait(&self, deadline: Deadline, done: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        let (state, timeout) = (lock(&self.state), deadline.remaining());
        let waited = self.changed.wait_timeout_while(state, timeout, |state| !done(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

/// An image that the GPU is drawing. Dropping it unfinished frees the image unseen.
pub struct Frame {
    ledger: Arc<Ledger>,
    image: usize,
    /// `None` if it goes nowhere.
    pacing: Option<Pacing>,
    is_finished: bool,
}

impl Frame {
    pub(crate) fn new(ledger: &Arc<Ledger>, image: usize, pacing: Option<Pacing>) -> Self {
        lock(&ledger.state).unfinished += 1;
        Self { ledger: Arc::clone(ledger), image, pacing, is_finished: false }
    }

    /// Puts it in line to be shown. Never blocks.
    pub fn finish(mut self) {
        self.is_finished = true;
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        self.ledger.update(|state| {
            state.unfinished -= 1;
            match self.pacing.filter(|_| self.is_finished) {
                None => state.free.push_back(self.image),
                Some(Pacing::Fifo) => state.waiting.push_back(self.image),
                Some(Pacing::Mailbox | Pacing::Immediate) => {
                    state.free.append(&mut state.waiting);
                    state.waiting.push_back(self.image);
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_all_presented(pacing: Pacing) -> Arc<Ledger> {
        let ledger = Ledger::new(3);
        for image in [(); 3].map(|()| ledger.acquire(Deadline::PAST).unwrap().unwrap()) {
            Frame::new(&ledger, image, Some(pacing)).finish();
        }
        ledger
    }

    #[test]
    fn fifo_keeps_every_frame_and_mailbox_the_last() {
        let errands =
            |ledger: Arc<Ledger>| [false, true, true].map(|it| ledger.next_errand(it, true));
        use Errand::{Listen, Show};
        assert_eq!(errands(with_all_presented(Pacing::Fifo)), [Listen, Show(0), Show(1)]);
        assert_eq!(errands(with_all_presented(Pacing::Mailbox)), [Listen, Show(2), Listen]);
    }

    #[test]
    fn only_a_lent_image_comes_back_and_only_once() {
        let ledger = with_all_presented(Pacing::Fifo);
        assert_eq!(ledger.next_errand(true, false), Errand::Show(0));
        [1, 0, 0].into_iter().for_each(|image| ledger.release(image));
        assert_eq!([(); 2].map(|()| ledger.acquire(Deadline::PAST).unwrap()), [Some(0), None]);
    }

    #[test]
    fn a_frame_that_the_gpu_never_finishes_holds_nothing_up() {
        let ledger = Ledger::new(1);
        let image = ledger.acquire(Deadline::PAST).unwrap().unwrap();
        drop(Frame::new(&ledger, image, Some(Pacing::Fifo)));
        ledger.close(Duration::MAX);
        assert_eq!((ledger.next_errand(true, false), ledger.has_free()), (Errand::Stop, true));
    }
}
