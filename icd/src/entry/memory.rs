//! Device memory.

use std::ffi::c_void;
use std::os::fd::BorrowedFd;

use ash::{prelude::VkResult, vk};
use embla_driver::api::DeviceMemory;

use super::{Device, external};
use crate::ffi::{Array, Callbacks, Count, In, InOut, Out, Parent};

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

pub(crate) fn map2(
    _: &Device,
    info: In<vk::MemoryMapInfoKHR>,
    out: Out<*mut c_void>,
) -> VkResult<()> {
    out.set(info.memory().map(info.offset, info.size)?.cast());
    Ok(())
}

pub(crate) fn unmap2(_: &Device, info: In<vk::MemoryUnmapInfoKHR>) -> VkResult<()> {
    info.memory().unmap();
    Ok(())
}

/// Answers a `VkBindMemoryStatus`, since no binding fails.
pub(super) fn report_bound<Info: vk::TaggedStructure>(info: In<Info>) {
    if let Some(status) = info.find::<vk::BindMemoryStatusKHR>() {
        // SAFETY: `VUID-VkBindMemoryStatus-pResult-parameter` makes the pointer writable.
        unsafe { status.p_result.write(vk::Result::SUCCESS) };
    }
}

pub(crate) fn flush(
    _: &Device,
    count: Count,
    ranges: Array<vk::MappedMemoryRange>,
) -> VkResult<()> {
    ranges.take(count).each().try_for_each(|it| it.memory().flush(it.offset, it.size))
}

pub(crate) fn invalidate(
    _: &Device,
    count: Count,
    ranges: Array<vk::MappedMemoryRange>,
) -> VkResult<()> {
    ranges.take(count).each().try_for_each(|it| it.memory().invalidate(it.offset, it.size))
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
