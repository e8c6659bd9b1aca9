//! Draws and dispatches, and the buffers that draws read.

use ash::vk;
use embla_driver::api::{Buffer, CommandBuffer};
use embla_driver::pipe::Indirect;

use crate::ffi::Array;

pub(crate) fn bind_index_buffer(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    offset: u64,
    ty: vk::IndexType,
) {
    commands.recorder().bind_index_buffer(buffer.slice(offset, vk::WHOLE_SIZE), ty);
}

pub(crate) fn bind_vertex_buffers(
    commands: &mut CommandBuffer,
    first: u32,
    count: u32,
    buffers: Array<vk::Buffer>,
    offsets: Array<u64>,
) {
    // SAFETY: valid usage.
    let (buffers, offsets) = unsafe { (buffers.objects::<Buffer>(count), offsets.take(count)) };
    for (binding, (buffer, &offset)) in (first..).zip(buffers.iter().zip(offsets)) {
        commands.recorder().bind_vertex_buffer(binding, buffer.range(offset, vk::WHOLE_SIZE));
    }
}

pub(crate) fn draw(
    commands: &mut CommandBuffer,
    vertex_count: u32,
    instance_count: u32,
    first_vertex: u32,
    first_instance: u32,
) {
    let draw =
        vk::DrawIndirectCommand { vertex_count, instance_count, first_vertex, first_instance };
    commands.recorder().draw(draw);
}

pub(crate) fn draw_indexed(
    commands: &mut CommandBuffer,
    index_count: u32,
    instance_count: u32,
    first_index: u32,
    vertex_offset: i32,
    first_instance: u32,
) {
    commands.recorder().draw_indexed(vk::DrawIndexedIndirectCommand {
        index_count,
        instance_count,
        first_index,
        vertex_offset,
        first_instance,
    });
}

pub(crate) fn draw_indirect<const INDEXED: bool>(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    offset: u64,
    count: u32,
    stride: u32,
) {
    let buffer = buffer.slice(offset, vk::WHOLE_SIZE);
    commands
        .recorder()
        .draw_indirect(Indirect { buffer, count, stride, count_buffer: None }, INDEXED);
}

pub(crate) fn dispatch(commands: &mut CommandBuffer, x: u32, y: u32, z: u32) {
    commands.recorder().dispatch([0; 3], [x, y, z]);
}

pub(crate) fn dispatch_indirect(commands: &mut CommandBuffer, buffer: &Buffer, offset: u64) {
    commands.recorder().dispatch_indirect(buffer.slice(offset, vk::WHOLE_SIZE));
}
