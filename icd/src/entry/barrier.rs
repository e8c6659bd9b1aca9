//! Barriers, and waits for events.
//!
//! Image layouts mean nothing to Midgard and the end of a chain makes every write visible, so what
//! counts of a barrier is its stages and its range.

use ash::vk;
use embla_driver::api::{Buffer, CommandBuffer, Dependency};

use super::stages;
use crate::ffi::{Array, In, Object, slice};

pub(crate) fn cmd_pipeline_barrier(
    commands: &mut CommandBuffer,
    src: vk::PipelineStageFlags,
    dst: vk::PipelineStageFlags,
    _: vk::DependencyFlags,
    memory_count: u32,
    _: Array<vk::MemoryBarrier>,
    buffer_count: u32,
    buffers: Array<vk::BufferMemoryBarrier>,
    _: u32,
    _: Array<vk::ImageMemoryBarrier>,
) {
    // SAFETY: `buffer_count` is the array's length, and each barrier names a live buffer.
    commands.barrier(unsafe { dependency(src, dst, memory_count, buffers.take(buffer_count)) });
}

pub(crate) fn cmd_pipeline_barrier2(commands: &mut CommandBuffer, info: In<vk::DependencyInfo>) {
    // SAFETY: each count is its array's length, and each barrier names a live buffer.
    commands.barrier(unsafe { dependency2(std::slice::from_ref(&info)) });
}

pub(crate) fn cmd_wait_events(
    commands: &mut CommandBuffer,
    count: u32,
    events: Array<vk::Event>,
    src: vk::PipelineStageFlags,
    dst: vk::PipelineStageFlags,
    memory_count: u32,
    _: Array<vk::MemoryBarrier>,
    buffer_count: u32,
    buffers: Array<vk::BufferMemoryBarrier>,
    _: u32,
    _: Array<vk::ImageMemoryBarrier>,
) {
    // SAFETY: each count is its array's length, and the events and buffers are live.
    unsafe {
        let dependency = dependency(src, dst, memory_count, buffers.take(buffer_count));
        commands.wait_events(events.objects(count), dependency);
    }
}

pub(crate) fn cmd_wait_events2(
    commands: &mut CommandBuffer,
    count: u32,
    events: Array<vk::Event>,
    infos: Array<vk::DependencyInfo>,
) {
    // SAFETY: each count is its array's length, and the events and buffers are live.
    unsafe { commands.wait_events(events.objects(count), dependency2(infos.take(count))) };
}

/// # Safety
/// Each barrier must name a live buffer.
unsafe fn dependency(
    src: vk::PipelineStageFlags,
    dst: vk::PipelineStageFlags,
    memory_barriers: u32,
    buffers: &[vk::BufferMemoryBarrier],
) -> Dependency {
    let (src, dst) = (stages(src), stages(dst));
    if memory_barriers != 0 {
        return Dependency::global(src, dst);
    }
    let mut dependency = Dependency::default();
    dependency.add(src, dst, None);
    for it in buffers {
        // SAFETY: the caller has promised a live buffer.
        let buffer = unsafe { Buffer::borrow(it.buffer) };
        dependency.add(src, dst, buffer.bound_range(it.offset, it.size));
    }
    dependency
}

/// # Safety
/// Each count must be its array's length, and each barrier must name a live buffer.
unsafe fn dependency2(infos: &[vk::DependencyInfo]) -> Dependency {
    let mut dependency = Dependency::default();
    for info in infos {
        // SAFETY: the caller has promised the arrays and the buffers.
        unsafe {
            for it in slice(info.p_memory_barriers, info.memory_barrier_count) {
                dependency.add_global(it.src_stage_mask, it.dst_stage_mask);
            }
            for it in slice(info.p_buffer_memory_barriers, info.buffer_memory_barrier_count) {
                let range = Buffer::borrow(it.buffer).bound_range(it.offset, it.size);
                dependency.add(it.src_stage_mask, it.dst_stage_mask, range);
            }
            for it in slice(info.p_image_memory_barriers, info.image_memory_barrier_count) {
                dependency.add(it.src_stage_mask, it.dst_stage_mask, None);
            }
        }
    }
    dependency
}
