//! Device memory.

use std::ffi::c_void;

use ash::{prelude::VkResult, vk};
use embla_driver::api::DeviceMemory;

use super::Device;
use crate::ffi::{Array, Callbacks, In, Out, Parent};

pub(crate) fn allocate(
    device: Parent<Device>,
    info: In<vk::MemoryAllocateInfo>,
    callbacks: Callbacks,
    out: Out<vk::DeviceMemory>,
) -> VkResult<()> {
    device.create(DeviceMemory::new(&device, info.allocation_size)?, callbacks, out)
}

pub(crate) fn map(
    _: &Device,
    memory: &DeviceMemory,
    offset: u64,
    _size: u64,
    _: vk::MemoryMapFlags,
    out: Out<*mut c_void>,
) -> VkResult<()> {
    out.set(memory.map()?.as_ptr().wrapping_add(offset as usize).cast());
    Ok(())
}

pub(crate) fn unmap(_: &Device, memory: &DeviceMemory) {
    memory.unmap();
}

/// Flushes or invalidates, which coherent memory never needs.
pub(crate) fn synchronize_ranges(
    _: &Device,
    _count: u32,
    _: Array<vk::MappedMemoryRange>,
) -> VkResult<()> {
    Ok(())
}

/// The kernel backs all of an allocation at once.
pub(crate) fn get_commitment(_: &Device, memory: &DeviceMemory, out: Out<u64>) {
    out.set(memory.size());
}
