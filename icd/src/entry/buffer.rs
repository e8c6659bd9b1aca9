//! Buffers and their views.

use ash::{prelude::VkResult, vk};
use embla_driver::api::{Buffer, DeviceMemory};

use super::{Device, memory};
use crate::ffi::{Array, Callbacks, In, InOut, Object, Out, Parent};

pub(crate) fn create(
    device: Parent<Device>,
    info: In<vk::BufferCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::Buffer>,
) -> VkResult<()> {
    device.create(Buffer::new(info.size)?, callbacks, out)
}

pub(crate) fn get_requirements(_: &Device, buffer: &Buffer, out: Out<vk::MemoryRequirements>) {
    out.set(buffer.requirements());
}

pub(crate) fn bind(
    _: &Device,
    buffer: &Buffer,
    memory: &DeviceMemory,
    offset: u64,
) -> VkResult<()> {
    buffer.bind(memory, offset);
    Ok(())
}

pub(crate) fn get_requirements2(
    _: &Device,
    info: In<vk::BufferMemoryRequirementsInfo2>,
    out: InOut<vk::MemoryRequirements2>,
) {
    // SAFETY: valid usage.
    memory::report(unsafe { Buffer::borrow(info.buffer) }.requirements(), out);
}

pub(crate) fn predict_requirements(
    _: &Device,
    info: In<vk::DeviceBufferMemoryRequirements>,
    out: InOut<vk::MemoryRequirements2>,
) {
    // SAFETY: valid usage.
    let info = unsafe { &*info.p_create_info };
    let buffer = Buffer::new(info.size);
    memory::report(buffer.map_or(memory::IMPOSSIBLE, |buffer| buffer.requirements()), out);
}

pub(crate) fn bind2(
    _: &Device,
    count: u32,
    infos: Array<vk::BindBufferMemoryInfo>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    unsafe {
        for info in infos.take(count) {
            Buffer::borrow(info.buffer).bind(Object::borrow(info.memory), info.memory_offset);
        }
    }
    Ok(())
}

pub(crate) fn get_address(_: &Device, info: In<vk::BufferDeviceAddressInfo>) -> vk::DeviceAddress {
    // SAFETY: valid usage.
    unsafe { Buffer::borrow(info.buffer) }.address()
}

pub(crate) fn create_view(
    device: Parent<Device>,
    info: In<vk::BufferViewCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::BufferView>,
) -> VkResult<()> {
    // SAFETY: the buffer's handle is live.
    let buffer = unsafe { Buffer::borrow(info.buffer) };
    device.create(device.new_buffer_view(buffer, &info)?, callbacks, out)
}
