//! The one heap, its memory types, and how much of it is in use.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::{prelude::VkResult, vk};

type Flags = vk::MemoryPropertyFlags;

/// Both types are the same system memory. The first is never mapped, so the driver may remember
/// what it has read there, such as index ranges.
const TYPES: [Flags; 2] = [
    Flags::DEVICE_LOCAL,
    Flags::from_raw(
        Flags::DEVICE_LOCAL.as_raw() | Flags::HOST_VISIBLE.as_raw() | Flags::HOST_COHERENT.as_raw(),
    ),
];

/// Any resource fits either type.
pub(super) const ALL_TYPES: u32 = (1 << TYPES.len()) - 1;
pub(super) const UNMAPPED_TYPE: u32 = 1;

pub(super) fn requirements(size: u64, alignment: u64) -> vk::MemoryRequirements {
    vk::MemoryRequirements { size, alignment, memory_type_bits: ALL_TYPES }
}

/// The share of system memory that a GPU's allocations may take.
pub(super) struct Heap {
    size: u64,
    used: AtomicU64,
}

impl Heap {
    /// Of the GPU's 4 GiB of addresses, the rest is for jobs, varyings and tiler heaps.
    const MAX_SIZE: u64 = 3 << 30;

    pub(super) fn new(system_memory: u64) -> Self {
        Self { size: (system_memory / 4 * 3).min(Self::MAX_SIZE), used: AtomicU64::new(0) }
    }

    pub(super) fn properties(&self) -> vk::PhysicalDeviceMemoryProperties {
        let heap = vk::MemoryHeap { size: self.size, flags: vk::MemoryHeapFlags::DEVICE_LOCAL };
        let types = TYPES.map(|property_flags| vk::MemoryType { property_flags, heap_index: 0 });
        vk::PhysicalDeviceMemoryProperties::default().memory_heaps(&[heap]).memory_types(&types)
    }

    pub(super) fn used(&self) -> u64 {
        self.used.load(Ordering::Relaxed)
    }

    pub(super) fn reserve(self: &Arc<Self>, size: u64) -> VkResult<Reservation> {
        let grow = |used: u64| used.checked_add(size).filter(|&used| used <= self.size);
        match self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow) {
            Ok(_) => Ok(Reservation { heap: self.clone(), size }),
            Err(_) => Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY),
        }
    }
}

pub(super) struct Reservation {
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
        assert_eq!(heap.reserve(73).err(), Some(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));
        drop(first);
        assert!(heap.reserve(3072).is_ok());
    }
}
