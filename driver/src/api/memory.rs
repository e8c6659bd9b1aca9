//! The application's allocations, and the dma-bufs that it imports and exports.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::Arc;

use ash::{prelude::VkResult, vk};
use embla_winsys::{Bo, is_coherent};

use super::external::{export_failed, import_failed};
use super::heap::{ALL_TYPES, Reservation, UNMAPPED_TYPE};
use super::{Device, MAX_ALLOCATION_BYTES};
use crate::pipe;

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
