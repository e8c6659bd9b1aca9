//! Fences, semaphores and events, and the one place where threads wait for them.
//!
//! Panfrost's sync objects are binary and cannot be waited for before they are submitted, so all
//! of Vulkan's are counters on the CPU, which the queue advances as its work ends.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use ash::{prelude::VkResult, vk};

use super::Device;

/// Wakes a device's waiters whenever one of its counters changes or the device is lost.
#[derive(Default)]
pub(super) struct Monitor {
    lock: Mutex<()>,
    changed: Condvar,
    lost: AtomicBool,
}

impl Monitor {
    /// Call after changing anything that a waiter may be looking at.
    pub(super) fn notify(&self) {
        drop(self.lock.lock());
        self.changed.notify_all();
    }

    pub(super) fn lose_device(&self) {
        self.lost.store(true, Ordering::Release);
        self.notify();
    }

    pub(super) fn check(&self) -> VkResult<()> {
        if self.lost.load(Ordering::Acquire) { Err(vk::Result::ERROR_DEVICE_LOST) } else { Ok(()) }
    }

    /// Blocks until `ready` holds. Gives `TIMEOUT`, or `ERROR_DEVICE_LOST` once the device is.
    pub(super) fn wait(&self, timeout: Duration, ready: impl Fn() -> bool) -> VkResult<()> {
        let guard = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        let pending = |_: &mut ()| self.check().is_ok() && !ready();
        let outcome = self.changed.wait_timeout_while(guard, timeout, pending);
        let timed_out = outcome.unwrap_or_else(PoisonError::into_inner).1.timed_out();
        self.check()?;
        if timed_out { Err(vk::Result::TIMEOUT) } else { Ok(()) }
    }
}

/// A value that a counter has or will have.
#[derive(Clone)]
pub struct SyncPoint {
    counter: Arc<AtomicU64>,
    value: u64,
}

impl SyncPoint {
    pub(super) fn is_reached(&self) -> bool {
        self.counter.load(Ordering::Acquire) >= self.value
    }

    /// The caller notifies the monitor.
    pub(super) fn reach(&self) {
        self.counter.fetch_max(self.value, Ordering::Release);
    }
}

pub struct Fence(SyncPoint);

impl Fence {
    pub fn new(signaled: bool) -> Self {
        Self(SyncPoint { counter: Arc::new(u64::from(signaled).into()), value: 1 })
    }

    pub fn reset(&self) {
        self.0.counter.store(0, Ordering::Release);
    }

    pub fn point(&self) -> SyncPoint {
        self.0.clone()
    }
}

pub enum Semaphore {
    /// Holds nothing. Its signal is submitted before its wait, to the only queue, which keeps
    /// that order; and an acquired swapchain image is free by the time that the call returns.
    Binary,
    Timeline(Arc<AtomicU64>),
}

impl Semaphore {
    pub fn timeline(initial: u64) -> Self {
        Self::Timeline(Arc::new(initial.into()))
    }

    /// What there is to wait for or to signal, beyond the queue's own order.
    pub fn point(&self, value: u64) -> Option<SyncPoint> {
        match self {
            Self::Binary => None,
            Self::Timeline(counter) => Some(SyncPoint { counter: counter.clone(), value }),
        }
    }

    pub fn value(&self) -> u64 {
        match self {
            Self::Binary => 0,
            Self::Timeline(counter) => counter.load(Ordering::Acquire),
        }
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
        self.monitor.wait(Duration::MAX, || self.is_set.load(Ordering::Acquire))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_ends_with_the_signal_or_the_deadline() {
        let (monitor, point) = (Monitor::default(), Fence::new(false).point());
        assert_eq!(monitor.wait(Duration::ZERO, || point.is_reached()), Err(vk::Result::TIMEOUT));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                point.reach();
                monitor.notify();
            });
            assert_eq!(monitor.wait(Duration::MAX, || point.is_reached()), Ok(()));
        });
    }

    #[test]
    fn losing_the_device_wakes_waiters() {
        let monitor = Monitor::default();
        std::thread::scope(|scope| {
            scope.spawn(|| monitor.lose_device());
            assert_eq!(monitor.wait(Duration::MAX, || false), Err(vk::Result::ERROR_DEVICE_LOST));
        });
    }

    #[test]
    fn a_timeline_never_goes_back() {
        let semaphore = Semaphore::timeline(5);
        semaphore.point(3).unwrap().reach();
        assert_eq!(semaphore.value(), 5);
        assert!(!semaphore.point(6).unwrap().is_reached());
    }
}
