//! Device memory.

use std::ffi::c_void;
use std::os::fd::BorrowedFd;

use ash::{prelude::VkResult, vk};
use embla_driver::api::DeviceMemory;

use super::{Device, external};
use crate::ffi::{Array, Callbacks, In, InOut, Out, Parent};

pub(crate) fn allocate(
    device: Parent<Device>,
    info: In<vk::MemoryAllocateInfo>,
    callbacks: Callbacks,
    out: Out<vk::DeviceMemory>,
) -> VkResult<()> {
    let size = info.allocation_size;
    let import = info.find::<vk::ImportMemoryFdInfoKHR>().filter(|it| !it.handle_type.is_empty());
    let Some(import) = import else {
        let memory = DeviceMemory::new(&device, size, info.memory_type_index)?;
        return device.create(memory, callbacks, out);
    };
    let create = |file: Option<BorrowedFd<'_>>| {
        let file = file.ok_or(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE)?;
        device.create(DeviceMemory::import(&device, size, file)?, callbacks, out)
    };
    // SAFETY: with a handle type, `fd` is an open descriptor that the import gives us.
    unsafe { external::import_with(import.fd, create) }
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

pub(crate) fn get_commitment(_: &Device, memory: &DeviceMemory, out: Out<u64>) {
    out.set(memory.commitment());
}

/// No resource gains by an allocation of its own.
pub(super) fn report(
    requirements: vk::MemoryRequirements,
    mut out: InOut<vk::MemoryRequirements2>,
) {
    out.memory_requirements = requirements;
    if let Some(it) = out.find_mut::<vk::MemoryDedicatedRequirements>() {
        (it.prefers_dedicated_allocation, it.requires_dedicated_allocation) =
            (vk::FALSE, vk::FALSE);
    }
}

/// What a resource that cannot be created requires: more than any heap has.
pub(super) const IMPOSSIBLE: vk::MemoryRequirements =
    vk::MemoryRequirements { size: u64::MAX, alignment: 1, memory_type_bits: 1 };
