//! The heap, its memory types, and allocations from it.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::{prelude::VkResult, vk};
use embla_winsys::{Bo, is_coherent};

use super::external::{export_failed, import_failed};
use super::{Device, MAX_ALLOCATION_BYTES};
use crate::pipe;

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
const ALL_TYPES: u32 = (1 << TYPES.len()) - 1;
const UNMAPPED_TYPE: u32 = 1;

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

    fn reserve(self: &Arc<Self>, size: u64) -> VkResult<Reservation> {
        let grow = |used: u64| used.checked_add(size).filter(|&used| used <= self.size);
        match self.used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow) {
            Ok(_) => Ok(Reservation { heap: self.clone(), size }),
            Err(_) => Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY),
        }
    }
}

struct Reservation {
    heap: Arc<Heap>,
    size: u64,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.heap.used.fetch_sub(self.size, Ordering::Relaxed);
    }
}

pub struct DeviceMemory {
    pub(super) memory: Arc<pipe::Memory>,
    reservation: Reservation,
}

impl DeviceMemory {
    pub fn new(device: &Device, size: u64) -> VkResult<Self> {
        if size > MAX_ALLOCATION_BYTES {
            return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
        }
        let reservation = device.heap.reserve(size)?;
        Ok(Self { memory: pipe::Memory::new(&device.pipe, size)?, reservation })
    }

    /// The first `size` bytes of a dma-buf, which stays the caller's.
    pub fn import(device: &Device, size: u64, dma_buf: BorrowedFd<'_>) -> VkResult<Self> {
        let bo = device.pipe.sharing.import(dma_buf).map_err(import_failed)?;
        if size > bo.size().into() {
            log::warn!("cannot import {size} bytes from a dma-buf of {}", bo.size());
            return Err(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE);
        }
        Self::shared(device, Arc::new(bo), size)
    }

    /// The memory types as which a dma-buf can be imported.
    pub fn types_for(device: &Device, dma_buf: BorrowedFd<'_>) -> VkResult<u32> {
        Self::import(device, 0, dma_buf)?;
        Ok(if is_coherent(dma_buf) { ALL_TYPES } else { UNMAPPED_TYPE })
    }

    pub(super) fn shared(device: &Device, bo: Arc<Bo>, size: u64) -> VkResult<Self> {
        Ok(Self { reservation: device.heap.reserve(size)?, memory: pipe::Memory::shared(bo, size) })
    }

    pub fn export(&self, device: &Device) -> VkResult<OwnedFd> {
        self.memory.allow_shader_writes();
        Ok(device.pipe.sharing.export(&self.memory.bo).map_err(export_failed)?.0)
    }

    pub fn size(&self) -> u64 {
        self.reservation.size
    }

    /// The whole allocation, until `unmap`.
    pub fn map(&self) -> VkResult<NonNull<u8>> {
        Ok(self.memory.map()?)
    }

    pub fn unmap(&self) {
        self.memory.unmap();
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
