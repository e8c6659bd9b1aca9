//! Barriers, and waits for events.
//!
//! The end of a chain makes every write visible, so what counts of a barrier is its stages, its range
//! and its transitions.

use ash::vk;
use embla_driver::api::{CommandBuffer, Dependency};

use super::stages;
use crate::ffi::{Array, Count, In};

pub(crate) fn cmd_pipeline_barrier(
    commands: &mut CommandBuffer,
    src: vk::PipelineStageFlags,
    dst: vk::PipelineStageFlags,
    _: vk::DependencyFlags,
    memory_count: Count<1>,
    _: Array<vk::MemoryBarrier, 1>,
    buffer_count: Count<2>,
    buffers: Array<vk::BufferMemoryBarrier, 2>,
    image_count: Count<3>,
    images: Array<vk::ImageMemoryBarrier, 3>,
) {
    commands.barrier(raise(src, dst, memory_count.get(), buffers.take(buffer_count)));
    transition(commands, images.take(image_count));
}

pub(crate) fn cmd_pipeline_barrier2(commands: &mut CommandBuffer, info: In<vk::DependencyInfo>) {
    commands.barrier(dependency([info]));
    transition2(commands, info);
}

pub(crate) fn cmd_wait_events(
    commands: &mut CommandBuffer,
    count: Count,
    events: Array<vk::Event>,
    src: vk::PipelineStageFlags,
    dst: vk::PipelineStageFlags,
    memory_count: Count<1>,
    _: Array<vk::MemoryBarrier, 1>,
    buffer_count: Count<2>,
    buffers: Array<vk::BufferMemoryBarrier, 2>,
    image_count: Count<3>,
    images: Array<vk::ImageMemoryBarrier, 3>,
) {
    let dependency = raise(src, dst, memory_count.get(), buffers.take(buffer_count));
    commands.wait_events(events.take(count).objects(), dependency);
    transition(commands, images.take(image_count));
}

pub(crate) fn cmd_wait_events2(
    commands: &mut CommandBuffer,
    count: Count,
    events: Array<vk::Event>,
    infos: Array<vk::DependencyInfo>,
) {
    let infos = infos.take(count);
    commands.wait_events(events.take(count).objects(), dependency(infos.each()));
    infos.each().for_each(|info| transition2(commands, info));
}

fn transition(commands: &mut CommandBuffer, barriers: In<[vk::ImageMemoryBarrier]>) {
    for it in barriers.each() {
        commands.transition(it.image(), &it.subresource_range, [it.old_layout, it.new_layout]);
    }
}

fn transition2(commands: &mut CommandBuffer, info: In<vk::DependencyInfo>) {
    for it in info.p_image_memory_barriers().each() {
        commands.transition(it.image(), &it.subresource_range, [it.old_layout, it.new_layout]);
    }
}

/// Vulkan 1.0's barriers share their stages, which order work even if there is no barrier.
fn raise(
    src: vk::PipelineStageFlags,
    dst: vk::PipelineStageFlags,
    memory_barriers: u32,
    buffers: In<[vk::BufferMemoryBarrier]>,
) -> Dependency {
    let (src, dst) = (stages(src), stages(dst));
    if memory_barriers != 0 {
        return Dependency::global(src, dst);
    }
    let mut dependency = Dependency::default();
    dependency.add(src, dst, None);
    for it in buffers.each() {
        dependency.add(src, dst, it.buffer().bound_range(it.offset, it.size));
    }
    dependency
}

fn dependency<'a>(infos: impl IntoIterator<Item = In<'a, vk::DependencyInfo<'a>>>) -> Dependency {
    let mut dependency = Dependency::default();
    for info in infos {
        for it in info.p_memory_barriers().each() {
            dependency.add_global(it.src_stage_mask, it.dst_stage_mask);
        }
        for it in info.p_buffer_memory_barriers().each() {
            let range = it.buffer().bound_range(it.offset, it.size);
            dependency.add(it.src_stage_mask, it.dst_stage_mask, range);
        }
        for it in info.p_image_memory_barriers().each() {
            dependency.add(it.src_stage_mask, it.dst_stage_mask, None);
        }
    }
    dependency
}
