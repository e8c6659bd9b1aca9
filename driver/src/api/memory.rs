//! The application's allocations, and the dma-bufs that it imports and exports.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use ash::{prelude::VkResult, vk};
use embla_winsys::{Bo, is_coherent};

use super::external::{export_failed, import_failed};
use super::heap::MemoryType;
use super::{Device, Error, MAX_ALLOCATION_BYTES};
use crate::error::Result;
use crate::resource::{Allocation, Freed, LAZY_GRANULE, Memory, Reservation, is_cached};

pub struct DeviceMemory {
    allocation: Arc<Allocation>,
    freed: Arc<Freed>,
}

impl DeviceMemory {
    pub fn new(device: &Device, size: u64, type_index: u32) -> VkResult<Self> {
        if size > MAX_ALLOCATION_BYTES {
            return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
        }
        let ty = MemoryType::from_index(type_index);
        if ty == MemoryType::Cached && device.inner.gpu().can_map_cached {
            return Self::allocate(device, size, None, || Memory::cached(&device.inner, size));
        }
        let is_lazy = ty == MemoryType::Lazy && !device.inner.fallbacks().eager_memory;
        let waste = size.next_multiple_of(LAZY_GRANULE) - size;
        match is_lazy.then(|| device.padding.reserve(waste).ok()).flatten() {
            None => Self::allocate(device, size, None, || Memory::new(&device.inner, size)),
            padding => Self::allocate(device, size, padding, || Memory::lazy(&device.inner, size)),
        }
    }

    fn allocate(
        device: &Device,
        size: u64,
        _padding: Option<Reservation>,
        memory: impl Fn() -> Result<Arc<Memory>>,
    ) -> VkResult<Self> {
        let attempt = || Ok((device.heap.reserve(size)?, memory()?));
        let outcome: Result<_> = attempt().or_else(|_: Error| {
            device.inner.freed.release();
            device.inner.trim();
            attempt()
        });
        let (_reservation, memory) = outcome?;
        let allocation = Arc::new(Allocation { memory, _reservation, _padding });
        Ok(Self { allocation, freed: Arc::clone(&device.inner.freed) })
    }

    /// The first `size` bytes of a dma-buf, which stays the caller's.
    pub fn import(device: &Device, size: u64, dma_buf: BorrowedFd<'_>) -> VkResult<Self> {
        let bo = device.inner.sharing.import(dma_buf).map_err(import_failed)?;
        if size > bo.size().into() {
            log::warn!("cannot import {size} bytes from a dma-buf of {}", bo.size());
            return Err(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE);
        }
        Self::shared(device, Arc::new(bo), size)
    }

    /// The memory types as which a dma-buf can be imported.
    pub fn types_for(device: &Device, dma_buf: BorrowedFd<'_>) -> VkResult<u32> {
        let bo = device.inner.sharing.import(dma_buf).map_err(import_failed)?;
        Ok(match is_coherent(&**device.kernel(), dma_buf, &bo) {
            true => MemoryType::BACKED,
            false if is_cached(&device.inner, &bo) => {
                MemoryType::Unmapped.bit() | MemoryType::Cached.bit()
            }
            false => MemoryType::Unmapped.bit(),
        })
    }

    pub(super) fn shared(device: &Device, bo: Arc<Bo>, size: u64) -> VkResult<Self> {
        Self::allocate(device, size, None, || Ok(Memory::shared(&device.inner, bo.clone(), size)))
    }

    pub(super) fn memory(&self) -> &Arc<Memory> {
        &self.allocation.memory
    }

    pub fn export(&self, device: &Device) -> VkResult<OwnedFd> {
        self.memory().share();
        Ok(device.inner.sharing.export(&*self.memory().bo()?).map_err(export_failed)?.0)
    }

    pub fn size(&self) -> u64 {
        self.memory().size()
    }

    /// The most bytes that have pages.
    pub fn commitment(&self) -> u64 {
        self.memory().commitment()
    }

    /// The address of the byte at `offset`, until `unmap`. `size` may be `WHOLE_SIZE`.
    pub fn map(&self, offset: u64, size: u64) -> VkResult<*mut u8> {
        let end = offset.saturating_add(size).min(self.size());
        Ok(self.memory().map(end)?.wrapping_add(offset as usize))
    }

    /// Shows the GPU what the host has written. `size` may be `WHOLE_SIZE`, here and in the next.
    pub fn flush(&self, offset: u64, size: u64) -> VkResult<()> {
        Ok(self.memory().flush(offset..offset.saturating_add(size).min(self.size()))?)
    }

    /// Shows the host what the GPU has written.
    pub fn invalidate(&self, offset: u64, size: u64) -> VkResult<()> {
        Ok(self.memory().invalidate(offset..offset.saturating_add(size).min(self.size()))?)
    }

    pub fn unmap(&self) {
        self.memory().unmap();
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        self.freed.hold(&self.allocation);
    }
}
