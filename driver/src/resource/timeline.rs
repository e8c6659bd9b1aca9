//! The one record of a device's progress and loss, and the one place where threads wait.

use std::fmt::Display;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Condvar, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use ash::{prelude::VkResult, vk};

use crate::error::{Error, Result};
use crate::lock;

/// A wait fails when the queue has found no memory this many times during it, so that the
/// application can free some. The first of those requests may be older than the wait.
const SHORTAGES_TO_REPORT: u32 = 2;

/// The longest time-out that Vulkan can name, for which no clock need be read.
const FOR_EVER: Duration = Duration::from_nanos(u64::MAX);

/// A step of the queue's work: a chain, or something that the CPU does after the chains before it.
/// Steps retire in order. The default is before them all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(u64);

#[derive(Default)]
pub(crate) struct Timeline {
    /// The numbers of the application's submissions.
    accepted: AtomicU64,
    ended: AtomicU64,
    /// The last ticket that has been issued, that somebody wants to see retire, and that has.
    issued: AtomicU64,
    watched: AtomicU64,
    retired: AtomicU64,
    /// Why the device was lost.
    lost: OnceLock<String>,
    shortages: AtomicU32,
    lock: Mutex<()>,
    changed: Condvar,
}

impl Timeline {
    /// Call after changing anything that a waiter may be looking at.
    pub(crate) fn notify(&self) {
        drop(self.lock.lock());
        self.changed.notify_all();
    }

    pub(crate) fn accept_submission(&self) {
        self.accepted.fetch_add(1, Release);
    }

    pub(super) fn accepted(&self) -> u64 {
        self.accepted.load(Acquire)
    }

    pub(crate) fn end_submission(&self) {
        self.ended.fetch_add(1, Release);
    }

    /// Whether the GPU has let go of this many submissions, as it has of all once it is lost.
    pub(super) fn have_ended(&self, submissions: u64) -> bool {
        self.ended.load(Acquire) >= submissions || self.lost.get().is_some()
    }

    pub(crate) fn issue(&self) -> Ticket {
        Ticket(self.issued.fetch_add(1, Release) + 1)
    }

    /// Asks for the steps up to `ticket` to be retired as they end. Until then nothing wakes for them.
    pub(crate) fn watch(&self, ticket: Ticket) {
        if self.watched.fetch_max(ticket.0, Release) < ticket.0 {
            self.notify();
        }
    }

    pub(crate) fn watch_all(&self) {
        self.watch(Ticket(self.issued.load(Acquire)));
    }

    pub(crate) fn is_watched(&self, ticket: Ticket) -> bool {
        self.watched.load(Acquire) >= ticket.0
    }

    pub(crate) fn retire(&self, ticket: Ticket) {
        self.retired.store(ticket.0, Release);
        self.notify();
    }

    pub(crate) fn is_retired(&self, ticket: Ticket) -> bool {
        self.retired.load(Acquire) >= ticket.0
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.is_retired(Ticket(self.issued.load(Acquire)))
    }

    /// Fails every present and future wait. Only the first loss is logged, and before any waiter
    /// can hear of it and end the process.
    pub(crate) fn lose_device(&self, cause: impl Display) {
        self.lost.get_or_init(|| {
            log::error!("device lost: {cause}");
            cause.to_string()
        });
        self.notify();
    }

    /// The same, without a word, for a device that is being destroyed.
    pub(crate) fn close(&self) {
        self.lost.get_or_init(|| "it is being destroyed".into());
        self.notify();
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.lost.get().map_or(Ok(()), |cause| Err(Error::DeviceLost(cause.clone())))
    }

    /// Blocks until a loss that is on its way has been announced.
    pub(crate) fn loss(&self) -> Error {
        Error::DeviceLost(self.lost.wait().clone())
    }

    pub(super) fn note_shortage(&self) {
        self.shortages.fetch_add(1, Relaxed);
        self.notify();
    }

    /// Blocks one of the queue's threads until `ready` holds or the device is lost.
    pub(crate) fn block_until(&self, ready: impl Fn() -> bool) -> Result<()> {
        drop(self.changed.wait_while(lock(&self.lock), |_| self.lost.get().is_none() && !ready()));
        self.check()
    }

    /// For an application's wait that starts now: says whether it has failed.
    pub(crate) fn health(&self) -> impl Fn() -> VkResult<()> {
        let before = self.shortages.load(Relaxed);
        move || {
            self.check()?;
            match self.shortages.load(Relaxed).wrapping_sub(before) {
                ..SHORTAGES_TO_REPORT => Ok(()),
                _ => Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY),
            }
        }
    }

    /// Blocks until `ready` holds. Gives `TIMEOUT`, `ERROR_DEVICE_LOST` once the device is, or
    /// `ERROR_OUT_OF_DEVICE_MEMORY` while the queue is held up for want of it.
    pub(crate) fn wait(&self, timeout: Duration, ready: impl Fn() -> bool) -> VkResult<()> {
        let health = self.health();
        let pending = |_: &mut ()| health().is_ok() && !ready();
        let timed_out = if timeout >= FOR_EVER {
            drop(self.changed.wait_while(lock(&self.lock), pending));
            false
        } else {
            let outcome = self.changed.wait_timeout_while(lock(&self.lock), timeout, pending);
            outcome.unwrap_or_else(PoisonError::into_inner).1.timed_out()
        };
        health()?;
        if timed_out { Err(vk::Result::TIMEOUT) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_ends_with_the_step_or_the_deadline() {
        let timeline = Timeline::default();
        let ticket = timeline.issue();
        let wait = |timeout| timeline.wait(timeout, || timeline.is_retired(ticket));
        assert_eq!(wait(Duration::ZERO), Err(vk::Result::TIMEOUT));
        std::thread::scope(|scope| {
            scope.spawn(|| timeline.retire(ticket));
            assert_eq!(wait(Duration::MAX), Ok(()));
        });
    }

    #[test]
    fn losing_the_device_wakes_waiters() {
        let timeline = Timeline::default();
        std::thread::scope(|scope| {
            scope.spawn(|| timeline.lose_device("a test"));
            assert_eq!(timeline.wait(Duration::MAX, || false), Err(vk::Result::ERROR_DEVICE_LOST));
        });
    }
}
