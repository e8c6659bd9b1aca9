//! The application's allocations, and the dma-bufs that it imports and exports.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use ash::{prelude::VkResult, vk};
use embla_winsys::{Bo, is_coherent};

use super::external::{export_failed, import_failed};
use super::heap::{ALL_TYPES, UNMAPPED_TYPE};
use super::{Device, Error, MAX_ALLOCATION_BYTES};
use crate::error::Result;
use crate::resource::{Allocation, Freed, Memory};

pub struct DeviceMemory {
    allocation: Arc<Allocation>,
    freed: Arc<Freed>,
}

impl DeviceMemory {
    pub fn new(device: &Device, size: u64) -> VkResult<Self> {
        if size > MAX_ALLOCATION_BYTES {
            return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
        }
        Self::allocate(device, size, || Memory::new(&device.inner, size))
    }

    fn allocate(
        device: &Device,
        size: u64,
        memory: impl Fn() -> Result<Arc<Memory>>,
    ) -> VkResult<Self> {
        let attempt =
            || Ok(Allocation { _reservation: device.heap.reserve(size)?, memory: memory()? });
        let allocation: Result<_> = attempt().or_else(|_: Error| {
            device.inner.freed.release();
            device.inner.trim();
            attempt()
        });
        Ok(Self { allocation: Arc::new(allocation?), freed: Arc::clone(&device.inner.freed) })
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
        Ok(if is_coherent(&**device.kernel(), dma_buf, &bo) { ALL_TYPES } else { UNMAPPED_TYPE })
    }

    pub(super) fn shared(device: &Device, bo: Arc<Bo>, size: u64) -> VkResult<Self> {
        Self::allocate(device, size, || Ok(Memory::shared(&device.inner, bo.clone(), size)))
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

    /// The address of the byte at `offset`, until `unmap`. `size` may be `WHOLE_SIZE`.
    pub fn map(&self, offset: u64, size: u64) -> VkResult<*mut u8> {
        let end = offset.saturating_add(size).min(self.size());
        Ok(self.memory().map(end)?.wrapping_add(offset as usize))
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
