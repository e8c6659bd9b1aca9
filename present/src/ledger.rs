//! Who has each of a chain's images.
//!
//! An image goes round: free, acquired by the application, with the GPU, waiting for its turn, and
//! lent to the window system, which gives it back.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use embla_winsys::Deadline;

use crate::{Error, Fit, Pacing, Request, Result, lock};

pub(crate) struct Ledger {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// The longest unused comes first, since the window system's GPU may still be reading the rest.
    free: VecDeque<usize>,
    /// How many are with the GPU.
    unfinished: usize,
    waiting: VecDeque<Request>,
    lent: Vec<usize>,
    /// The highest id of a frame that has been shown, or passed over for good.
    shown: u64,
    /// An error lasts.
    health: Result<Fit>,
    /// Set once the chain takes no more frames: when to give up on those that are waiting.
    closing: Option<Deadline>,
}

/// What a courier should do next.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Errand {
    Show(Request),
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
            shown: 0,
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

    pub(crate) fn mark_shown(&self, id: u64) {
        self.update(|state| state.shown = state.shown.max(id));
    }

    pub(crate) fn is_shown(&self, id: u64) -> bool {
        lock(&self.state).shown >= id
    }

    pub(crate) fn wait_until_shown(&self, id: u64, deadline: Deadline) -> bool {
        let is_over = |it: &State| it.shown >= id || matches!(it.health, Err(_) | Ok(Fit::Refused));
        self.wait(deadline, is_over).shown >= id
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
        state.lent.extend(next.iter().map(|request| request.image));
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
    request: Request,
    has_courier: bool,
    is_finished: bool,
}

impl Frame {
    pub(crate) fn new(ledger: &Arc<Ledger>, request: Request, has_courier: bool) -> Self {
        lock(&ledger.state).unfinished += 1;
        Self { ledger: Arc::clone(ledger), request, has_courier, is_finished: false }
    }

    /// Puts it in line to be shown. Never blocks.
    pub fn finish(mut self) {
        self.is_finished = true;
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        let mut request =
            Request { damage: std::mem::take(&mut self.request.damage), ..self.request };
        self.ledger.update(|state| {
            state.unfinished -= 1;
            if !self.is_finished {
                return state.free.push_back(request.image);
            }
            if !self.has_courier {
                state.shown = state.shown.max(request.id);
                return state.free.push_back(request.image);
            }
            // Each frame keeps the pacing that it was presented with, whatever the next one's.
            if let Some(earlier) = state.waiting.pop_back_if(|it| it.pacing != Pacing::Fifo) {
                state.free.push_back(earlier.image);
                request.replace(earlier);
            }
            state.waiting.push_back(request);
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Pacing::{Fifo, Mailbox};
    use crate::{Damage, Rectangle, Size};

    fn pixel(image: usize) -> Rectangle {
        Rectangle { x: image as u32, y: 0, size: Size { width: 1, height: 1 } }
    }

    fn with_all_presented(pacings: [Pacing; 3]) -> Arc<Ledger> {
        let ledger = Ledger::new(3);
        let images = [(); 3].map(|()| ledger.acquire(Deadline::PAST).unwrap().unwrap());
        for ((image, pacing), id) in images.into_iter().zip(pacings).zip([5, 6, 0]) {
            let damage = Damage::Within(vec![pixel(image)]);
            Frame::new(&ledger, Request { image, pacing, id, damage }, true).finish();
        }
        ledger
    }

    fn next_image(ledger: &Ledger, can_show: bool) -> Option<usize> {
        match ledger.next_errand(can_show, true) {
            Errand::Show(request) => Some(request.image),
            _ => None,
        }
    }

    #[test]
    fn fifo_keeps_every_frame_and_mailbox_the_last() {
        for (pacings, expected) in [
            ([Fifo; 3], [None, Some(0), Some(1), Some(2)]),
            ([Mailbox; 3], [None, Some(2), None, None]),
            ([Fifo, Mailbox, Mailbox], [None, Some(0), Some(2), None]),
            ([Mailbox, Fifo, Fifo], [None, Some(1), Some(2), None]),
        ] {
            let ledger = with_all_presented(pacings);
            assert_eq!([false, true, true, true].map(|it| next_image(&ledger, it)), expected);
        }
    }

    #[test]
    fn a_frame_takes_the_ids_and_the_damage_of_those_that_it_replaces() {
        let damage = Damage::Within([0, 1, 2].map(pixel).into());
        let last = Errand::Show(Request { image: 2, pacing: Mailbox, id: 6, damage });
        assert_eq!(with_all_presented([Mailbox; 3]).next_errand(true, false), last);
    }

    #[test]
    fn only_a_lent_image_comes_back_and_only_once() {
        let ledger = with_all_presented([Fifo; 3]);
        assert_eq!(next_image(&ledger, true), Some(0));
        [1, 0, 0].into_iter().for_each(|image| ledger.release(image));
        assert_eq!([(); 2].map(|()| ledger.acquire(Deadline::PAST).unwrap()), [Some(0), None]);
    }

    #[test]
    fn a_frame_that_the_gpu_never_finishes_holds_nothing_up() {
        let ledger = Ledger::new(1);
        let image = ledger.acquire(Deadline::PAST).unwrap().unwrap();
        let request = Request { image, pacing: Fifo, id: 1, damage: Damage::Whole };
        drop(Frame::new(&ledger, request, true));
        ledger.close(Duration::MAX);
        assert_eq!((ledger.next_errand(true, false), ledger.has_free()), (Errand::Stop, true));
        assert!(!ledger.is_shown(1));
    }
}
