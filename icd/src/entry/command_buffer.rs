//! Command pools, and the life cycle of command buffers.

use ash::{prelude::VkResult, vk};
use embla_driver::api::CommandBuffer;

use super::Device;
use crate::ffi::{Array, Callbacks, Count, In, Members, Object, Out, OutArray, Parent};

impl Object for CommandBuffer {
    type Handle = vk::CommandBuffer;

    fn poison(&mut self) {
        self.fail(vk::Result::ERROR_UNKNOWN);
    }
}

pub(crate) struct Pool(Members<CommandBuffer>);

pub(crate) fn create_pool(
    device: Parent<Device>,
    _: In<vk::CommandPoolCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::CommandPool>,
) -> VkResult<()> {
    device.create(Pool(Members::new(device.allocator(callbacks))), callbacks, out)
}

pub(crate) fn reset_pool(
    _: &Device,
    pool: &mut Pool,
    _: vk::CommandPoolResetFlags,
) -> VkResult<()> {
    pool.0.iter_mut().for_each(CommandBuffer::reset);
    Ok(())
}

/// A pool keeps no memory of its own.
pub(crate) fn trim_pool(_: &Device, _: &mut Pool, _: vk::CommandPoolTrimFlags) {}

pub(crate) fn allocate(
    device: &Device,
    info: In<vk::CommandBufferAllocateInfo>,
    out: OutArray<vk::CommandBuffer>,
) -> VkResult<()> {
    let buffers =
        (0..info.command_buffer_count).map(|_| Ok(CommandBuffer::new(device, info.level)));
    // SAFETY: the pool is externally synchronized, and `out` has `commandBufferCount` elements.
    unsafe { Pool::borrow_mut(info.command_pool).0.add(buffers, out) }
}

pub(crate) fn free(_: &Device, pool: &mut Pool, count: Count, buffers: Array<vk::CommandBuffer>) {
    pool.0.remove(&buffers.take(count));
}

pub(crate) fn begin(
    commands: &mut CommandBuffer,
    info: In<vk::CommandBufferBeginInfo>,
) -> VkResult<()> {
    commands.begin(info.flags);
    Ok(())
}

pub(crate) fn end(commands: &mut CommandBuffer) -> VkResult<()> {
    commands.end()
}

pub(crate) fn reset(commands: &mut CommandBuffer, _: vk::CommandBufferResetFlags) -> VkResult<()> {
    commands.reset();
    Ok(())
}

pub(crate) fn cmd_execute(
    commands: &mut CommandBuffer,
    count: Count,
    secondaries: Array<vk::CommandBuffer>,
) {
    for secondary in secondaries.take(count).objects() {
        commands.execute(secondary);
    }
}
