//! Buffers and their views.

use ash::{prelude::VkResult, vk};
use embla_driver::api::{Buffer, DeviceMemory};
use embla_driver::pipe::BufferView;

use super::Device;
use crate::ffi::{Callbacks, In, Object, Out, Parent};

pub(crate) fn create(
    device: Parent<Device>,
    info: In<vk::BufferCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::Buffer>,
) -> VkResult<()> {
    device.create(Buffer::new(info.size, info.usage)?, callbacks, out)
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

pub(crate) fn create_view(
    device: Parent<Device>,
    info: In<vk::BufferViewCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::BufferView>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    let range = unsafe { Buffer::borrow(info.buffer) }.range(info.offset, info.range);
    device.create(BufferView::new(device.pipe(), range, info.format)?, callbacks, out)
}
