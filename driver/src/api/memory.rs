//! The application's allocations, and the dma-bufs that it imports and exports.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use ash::{prelude::VkResult, vk};
use embla_winsys::{Bo, is_coherent};

use super::external::{export_failed, import_failed};
use super::freed::{Allocation, Freed};
use super::heap::{ALL_TYPES, UNMAPPED_TYPE};
use super::{Device, MAX_ALLOCATION_BYTES};
use crate::pipe;

pub struct DeviceMemory {
    allocation: Arc<Allocation>,
    freed: Arc<Freed>,
}

impl DeviceMemory {
    pub fn new(device: &Device, size: u64) -> VkResult<Self> {
        if size > MAX_ALLOCATION_BYTES {
            return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
        }
        Self::allocate(device, size, || pipe::Memory::new(&device.pipe, size))
    }

    fn allocate(
        device: &Device,
        size: u64,
        memory: impl Fn() -> pipe::Result<Arc<pipe::Memory>>,
    ) -> VkResult<Self> {
        let attempt =
            || Ok(Allocation { _reservation: device.heap.reserve(size)?, memory: memory()? });
        let allocation: VkResult<_> = attempt().or_else(|_: vk::Result| {
            device.freed.release();
            device.pipe.trim();
            attempt()
        });
        Ok(Self { allocation: Arc::new(allocation?), freed: Arc::clone(&device.freed) })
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
        let bo = device.pipe.sharing.import(dma_buf).map_err(import_failed)?;
        Ok(if is_coherent(&**device.kernel(), dma_buf, &bo) { ALL_TYPES } else { UNMAPPED_TYPE })
    }

    pub(super) fn shared(device: &Device, bo: Arc<Bo>, size: u64) -> VkResult<Self> {
        Self::allocate(device, size, || Ok(pipe::Memory::shared(&device.pipe, bo.clone(), size)))
    }

    pub(super) fn pipe(&self) -> &Arc<pipe::Memory> {
        &self.allocation.memory
    }

    pub fn export(&self, device: &Device) -> VkResult<OwnedFd> {
        self.pipe().allow_shader_writes();
        Ok(device.pipe.sharing.export(&*self.pipe().bo()?).map_err(export_failed)?.0)
    }

    pub fn size(&self) -> u64 {
        self.pipe().size()
    }

    /// The address of the byte at `offset`, until `unmap`. `size` may be `WHOLE_SIZE`.
    pub fn map(&self, offset: u64, size: u64) -> VkResult<*mut u8> {
        let end = offset.saturating_add(size).min(self.size());
        Ok(self.pipe().map(end)?.wrapping_add(offset as usize))
    }

    pub fn unmap(&self) {
        self.pipe().unmap();
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        self.freed.hold(&self.allocation);
    }
}
