//! How much of the system's memory the application's allocations may take, and do.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::error::{Error, Result};

pub(crate) struct Heap {
    size: u64,
    used: AtomicU64,
}

impl Heap {
    /// Of the GPU's 4 GiB of addresses, the rest is for jobs, varyings and tiler heaps.
    const MAX_SIZE: u64 = 3 << 30;

    pub(crate) fn new(system_memory: u64) -> Self {
        Self { size: (system_memory / 4 * 3).min(Self::MAX_SIZE), used: AtomicU64::new(0) }
    }

    /// What lazy memories may waste, since each takes whole granules of addresses.
    pub(crate) fn of_padding() -> Self {
        Self { size: 128 << 20, used: AtomicU64::new(0) }
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    pub(crate) fn reserve(self: &Arc<Self>, size: u64) -> Result<Reservation> {
        let grow = |used: u64| used.checked_add(size).filter(|&used| used <= self.size);
        match self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow) {
            Ok(_) => Ok(Reservation { heap: self.clone(), size }),
            Err(_) => Err(Error::OutOfDeviceMemory),
        }
    }
}

pub(crate) struct Reservation {
    heap: Arc<Heap>,
    size: u64,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.heap.used.fetch_sub(self.size, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_heap_has_room_again_after_a_free() {
        let heap = Arc::new(Heap::new(4096));
        let first = heap.reserve(3000).unwrap();
        assert!(matches!(heap.reserve(73), Err(Error::OutOfDeviceMemory)));
        drop(first);
        assert!(heap.reserve(3072).is_ok());
    }
}
