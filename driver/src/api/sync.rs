//! Events, the points that fences and semaphores reach, and the one place where threads wait.
//!
//! Panfrost's sync objects are binary, and no job can wait for one before its signal is submitted.
//! So a point is a counter on the CPU, which the queue advances as its work ends, unless it is
//! shared with another device.

use std::fmt::Display;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use ash::{prelude::VkResult, vk};
use embla_winsys::{Deadline, Errno, Syncobj};

use super::Device;
use crate::pipe::shortage::persist;

/// No wait covers both the kernel's objects and ours, so one for a shared point looks up this
/// often: for a lost device, or for any of several points.
const LOSS_CHECK: Duration = Duration::from_millis(100);
const ANY_CHECK: Duration = Duration::from_millis(1);

/// A wait fails when the queue has found no memory this many times during it, so that the
/// application can free some. The first of those requests may be older than the wait.
const SHORTAGES_TO_REPORT: u32 = 2;

/// Wakes a device's waiters whenever one of its counters changes or the device is lost.
#[derive(Default)]
pub(super) struct Monitor {
    lock: Mutex<()>,
    changed: Condvar,
    lost: OnceLock<()>,
    shortages: AtomicU32,
}

impl Monitor {
    /// Call after changing anything that a waiter may be looking at.
    pub(super) fn notify(&self) {
        drop(self.lock.lock());
        self.changed.notify_all();
    }

    /// Fails every present and future wait. Only the first loss is logged, and before any waiter
    /// can hear of it and end the process.
    pub(super) fn lose_device(&self, cause: impl Display) {
        self.lost.get_or_init(|| log::error!("device lost: {cause}"));
        self.notify();
    }

    /// The same, without a word, for a device that is being destroyed.
    pub(super) fn close(&self) {
        self.lost.get_or_init(|| ());
        self.notify();
    }

    /// Nothing could end a wait for a signal that went missing, so that loses the device.
    pub(super) fn signal(&self, points: &[SyncPoint]) {
        if let Err(error) = points.iter().try_for_each(SyncPoint::reach) {
            self.lose_device(format_args!("cannot signal a shared fence or semaphore: {error}"));
        }
        self.notify();
    }

    pub(super) fn note_shortage(&self) {
        self.shortages.fetch_add(1, Ordering::Relaxed);
        self.notify();
    }

    /// For a wait that starts now: says whether it has failed.
    fn watch(&self) -> impl Fn() -> VkResult<()> {
        let before = self.shortages.load(Ordering::Relaxed);
        move || {
            self.check()?;
            match self.shortages.load(Ordering::Relaxed).wrapping_sub(before) {
                ..SHORTAGES_TO_REPORT => Ok(()),
                _ => Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY),
            }
        }
    }

    pub(super) fn check(&self) -> VkResult<()> {
        if self.lost.get().is_some() { Err(vk::Result::ERROR_DEVICE_LOST) } else { Ok(()) }
    }

    /// Blocks until `ready` holds. Gives `TIMEOUT`, `ERROR_DEVICE_LOST` once the device is, or
    /// `ERROR_OUT_OF_DEVICE_MEMORY` while the queue is held up for want of it.
    pub(super) fn wait(&self, timeout: Duration, ready: impl Fn() -> bool) -> VkResult<()> {
        let health = self.watch();
        let guard = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        let pending = |_: &mut ()| health().is_ok() && !ready();
        let outcome = self.changed.wait_timeout_while(guard, timeout, pending);
        let timed_out = outcome.unwrap_or_else(PoisonError::into_inner).1.timed_out();
        health()?;
        if timed_out { Err(vk::Result::TIMEOUT) } else { Ok(()) }
    }

    /// Waits for all of `points`, or for any. Fails as [`Self::wait`] does.
    pub(super) fn wait_for(
        &self,
        points: &[SyncPoint],
        all: bool,
        timeout: Duration,
    ) -> VkResult<()> {
        let ready = || {
            let mut reached = points.iter().map(SyncPoint::is_reached);
            if all { reached.all(|is| is) } else { reached.any(|is| is) }
        };
        if !points.iter().any(|point| matches!(point, SyncPoint::Shared(_))) {
            return self.wait(timeout, ready);
        }
        let (health, deadline) = (self.watch(), Deadline::after(timeout));
        let slice = if all || points.len() == 1 { LOSS_CHECK } else { ANY_CHECK };
        while health().is_ok() && !ready() {
            let nap = deadline.remaining().min(slice);
            match points.iter().find(|point| !point.is_reached()) {
                _ if nap.is_zero() => return Err(vk::Result::TIMEOUT),
                Some(SyncPoint::Shared(syncobj)) => {
                    match persist(|| syncobj.wait(Deadline::after(nap))) {
                        Ok(_) => {}
                        Err(Errno::ENOMEM) => return Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY),
                        Err(error) => self.lose_device(format_args!(
                            "cannot wait for a shared fence or semaphore: {error}"
                        )),
                    }
                }
                Some(point) => _ = self.wait(nap, || point.is_reached()),
                None => {}
            }
        }
        health()
    }
}

/// Something to wait for or to signal.
#[derive(Clone)]
pub enum SyncPoint {
    /// A value that a counter has or will have.
    Counter {
        counter: Arc<AtomicU64>,
        value: u64,
    },
    Shared(Arc<Syncobj>),
}

impl SyncPoint {
    pub(super) fn flag(is_reached: bool) -> Self {
        Self::Counter { counter: Arc::new(u64::from(is_reached).into()), value: 1 }
    }

    pub(super) fn is_reached(&self) -> bool {
        match self {
            Self::Counter { counter, value } => counter.load(Ordering::Acquire) >= *value,
            Self::Shared(syncobj) => syncobj.wait(Deadline::PAST) == Ok(true),
        }
    }

    fn reach(&self) -> Result<(), Errno> {
        match self {
            Self::Counter { counter, value } => _ = counter.fetch_max(*value, Ordering::Release),
            Self::Shared(syncobj) => persist(|| syncobj.set(true))?,
        }
        Ok(())
    }

    /// Takes the signal out of a shared point. A counter never goes back.
    pub(super) fn clear(&self) -> VkResult<()> {
        let Self::Shared(syncobj) = self else { return Ok(()) };
        let cleared = persist(|| syncobj.set(false));
        cleared
            .inspect_err(|error| log::warn!("cannot reset {syncobj:?}: {error}"))
            .or(Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY))
    }
}

#[derive(Clone)]
pub struct Event {
    is_set: Arc<AtomicBool>,
    monitor: Arc<Monitor>,
}

impl Event {
    pub fn new(device: &Device) -> Self {
        Self { is_set: Arc::default(), monitor: device.monitor.clone() }
    }

    pub fn status(&self) -> VkResult<bool> {
        self.monitor.check().map(|()| self.is_set.load(Ordering::Acquire))
    }

    pub fn set(&self, is_set: bool) {
        self.is_set.store(is_set, Ordering::Release);
        self.monitor.notify();
    }

    pub(super) fn wait(&self) -> VkResult<()> {
        // The host may be waiting for an earlier query before it sets the event.
        self.monitor.notify();
        self.monitor.wait(Duration::MAX, || self.is_set.load(Ordering::Acquire))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_ends_with_the_signal_or_the_deadline() {
        let (monitor, point) = (Monitor::default(), SyncPoint::flag(false));
        assert_eq!(monitor.wait(Duration::ZERO, || point.is_reached()), Err(vk::Result::TIMEOUT));
        std::thread::scope(|scope| {
            scope.spawn(|| monitor.signal(std::slice::from_ref(&point)));
            assert_eq!(monitor.wait(Duration::MAX, || point.is_reached()), Ok(()));
        });
    }

    #[test]
    fn losing_the_device_wakes_waiters() {
        let monitor = Monitor::default();
        std::thread::scope(|scope| {
            scope.spawn(|| monitor.lose_device("a test"));
            assert_eq!(monitor.wait(Duration::MAX, || false), Err(vk::Result::ERROR_DEVICE_LOST));
        });
    }

    #[test]
    fn a_timeline_never_goes_back() {
        let semaphore = crate::api::Semaphore::timeline(5);
        semaphore.point(3).unwrap().reach().unwrap();
        assert_eq!(semaphore.value(), 5);
        assert!(!semaphore.point(6).unwrap().is_reached());
    }
}
