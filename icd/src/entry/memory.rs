//! Device memory.

use std::ffi::c_void;

use ash::{prelude::VkResult, vk};
use embla_driver::api::DeviceMemory;

use super::{Device, external};
use crate::ffi::{Array, Callbacks, In, InOut, Out, Parent, find, find_mut};

pub(crate) fn allocate(
    device: Parent<Device>,
    info: In<vk::MemoryAllocateInfo>,
    callbacks: Callbacks,
    out: Out<vk::DeviceMemory>,
) -> VkResult<()> {
    let size = info.allocation_size;
    // SAFETY: valid usage.
    unsafe {
        match find::<vk::ImportMemoryFdInfoKHR>(info.p_next) {
            Some(import) if !import.handle_type.is_empty() => {
                external::import_with(import.fd, |file| {
                    let file = file.ok_or(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE)?;
                    device.create(DeviceMemory::import(&device, size, file)?, callbacks, out)
                })
            }
            _ => device.create(DeviceMemory::new(&device, size)?, callbacks, out),
        }
    }
}

pub(crate) fn map(
    _: &Device,
    memory: &DeviceMemory,
    offset: u64,
    size: u64,
    _: vk::MemoryMapFlags,
    out: Out<*mut c_void>,
) -> VkResult<()> {
    out.set(memory.map(offset, size)?.cast());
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

/// No resource gains by an allocation of its own.
pub(super) fn report(
    requirements: vk::MemoryRequirements,
    mut out: InOut<vk::MemoryRequirements2>,
) {
    out.memory_requirements = requirements;
    // SAFETY: valid usage.
    if let Some(it) = unsafe { find_mut::<vk::MemoryDedicatedRequirements>(out.p_next) } {
        (it.prefers_dedicated_allocation, it.requires_dedicated_allocation) =
            (vk::FALSE, vk::FALSE);
    }
}

/// What a resource that cannot be created requires: more than any heap has.
pub(super) const IMPOSSIBLE: vk::MemoryRequirements =
    vk::MemoryRequirements { size: u64::MAX, alignment: 1, memory_type_bits: 1 };
