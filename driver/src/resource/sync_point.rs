//! The points that fences and semaphores reach.
//!
//! Panfrost's sync objects are binary, and no job can wait for one before its signal is submitted.
//! So a point is a counter on the CPU, which the queue advances as its work ends, unless it is
//! shared with another device.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use ash::{prelude::VkResult, vk};
use embla_winsys::{Deadline, Errno, Syncobj};

use super::device::Device;
use super::timeline::Timeline;
use crate::error::{Error, Result};

/// No wait covers both the kernel's objects and ours, so one for a shared point looks up this
/// often: for a lost device, or for any of several points.
const LOSS_CHECK: Duration = Duration::from_millis(100);
const ANY_CHECK: Duration = Duration::from_millis(1);

/// A value that never goes back.
pub struct Counter {
    value: AtomicU64,
    /// What it will be once the work that has been planned has ended.
    promised: AtomicU64,
}

impl Counter {
    pub(crate) fn new(value: u64) -> Arc<Self> {
        Arc::new(Self { value: value.into(), promised: value.into() })
    }

    pub(crate) fn value(&self) -> u64 {
        self.value.load(Acquire)
    }
}

/// Something to wait for or to signal.
#[derive(Clone)]
pub enum SyncPoint {
    /// A value that a counter has or will have.
    Counter {
        counter: Arc<Counter>,
        value: u64,
    },
    Shared(Arc<Syncobj>),
}

impl SyncPoint {
    pub(crate) fn flag(is_reached: bool) -> Self {
        Self::Counter { counter: Counter::new(is_reached.into()), value: 1 }
    }

    pub(crate) fn is_reached(&self) -> bool {
        match self {
            Self::Counter { counter, value } => counter.value() >= *value,
            Self::Shared(syncobj) => syncobj.wait(Deadline::PAST) == Ok(true),
        }
    }

    /// Says that the work planned so far will reach it, so that later work need not wait for that.
    pub(crate) fn promise(&self) {
        if let Self::Counter { counter, value } = self {
            counter.promised.fetch_max(*value, Release);
        }
    }

    /// The caller notifies the timeline.
    pub(crate) fn reach(&self) -> Result<()> {
        match self {
            Self::Counter { counter, value } => _ = counter.value.fetch_max(*value, Release),
            Self::Shared(syncobj) => {
                syncobj.set(true).map_err(Error::refused("signal a shared fence or semaphore"))?;
            }
        }
        Ok(())
    }

    /// Takes the signal out of a shared point.
    pub(crate) fn clear(&self) -> Result<()> {
        let Self::Shared(syncobj) = self else { return Ok(()) };
        syncobj.set(false).map_err(Error::refused("reset a shared fence or semaphore"))
    }

    /// Blocks the queue until later work may be planned, and takes a shared point's signal.
    pub(crate) fn consume(&self, device: &Device) -> Result<()> {
        match self {
            Self::Counter { counter, value } => {
                let is_promised = || counter.promised.load(Acquire) >= *value;
                device.timeline.block_until(|| is_promised() || self.is_reached())
            }
            Self::Shared(syncobj) => {
                let refused = Error::refused("wait for a shared semaphore");
                let wait = || syncobj.wait(Deadline::after(LOSS_CHECK)).map_err(&refused);
                while !device.persist(wait)? {
                    device.timeline.check()?;
                }
                device.persist(|| self.clear())
            }
        }
    }
}

impl Timeline {
    /// Waits for all of `points`, or for any. Fails as [`Self::wait`] does.
    pub(crate) fn wait_for(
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
        let (health, deadline) = (self.health(), Deadline::after(timeout));
        let slice = if all || points.len() == 1 { LOSS_CHECK } else { ANY_CHECK };
        while health().is_ok() && !ready() {
            let nap = deadline.remaining().min(slice);
            match points.iter().find(|point| !point.is_reached()) {
                _ if nap.is_zero() => return Err(vk::Result::TIMEOUT),
                Some(SyncPoint::Shared(syncobj)) => match syncobj.wait(Deadline::after(nap)) {
                    Ok(_) => {}
                    Err(Errno::ENOMEM) => return Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY),
                    Err(error) => self.lose_device(format_args!(
                        "cannot wait for a shared fence or semaphore: {error}"
                    )),
                },
                Some(point) => _ = self.wait(nap, || point.is_reached()),
                None => {}
            }
        }
        health()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_never_goes_back() {
        let counter = Counter::new(5);
        let point = |value| SyncPoint::Counter { counter: Arc::clone(&counter), value };
        point(3).reach().unwrap();
        point(6).promise();
        assert_eq!((counter.value(), point(6).is_reached()), (5, false));
    }
}
