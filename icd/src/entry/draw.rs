//! Draws and dispatches, and the buffers that draws read.

use ash::vk;
use embla_driver::api::{Buffer, CommandBuffer, Indirect, State};

use crate::ffi::{Array, Count, In};

pub(crate) fn bind_index_buffer(
    commands: &mut CommandBuffer,
    buffer: Option<&Buffer>,
    offset: u64,
    ty: vk::IndexType,
) {
    commands.bind_index_buffer(buffer, (offset, vk::WHOLE_SIZE), ty);
}

pub(crate) fn bind_index_buffer2(
    commands: &mut CommandBuffer,
    buffer: Option<&Buffer>,
    offset: u64,
    size: u64,
    ty: vk::IndexType,
) {
    commands.bind_index_buffer(buffer, (offset, size), ty);
}

pub(crate) fn bind_vertex_buffers(
    commands: &mut CommandBuffer,
    first: u32,
    count: Count,
    buffers: Array<vk::Buffer>,
    offsets: Array<u64>,
) {
    bind_buffers(commands, first, buffers.take(count), &offsets.take(count), &[]);
}

/// `sizes` and `strides` may be null.
pub(crate) fn bind_vertex_buffers2(
    commands: &mut CommandBuffer,
    first: u32,
    count: Count,
    buffers: Array<vk::Buffer>,
    offsets: Array<u64>,
    sizes: Array<u64>,
    strides: Array<u64>,
) {
    bind_buffers(commands, first, buffers.take(count), &offsets.take(count), &sizes.take(count));
    for (binding, &stride) in (first..).zip(strides.take(count).iter()) {
        commands.set_state(State::VertexStride { binding, stride: stride as u32 });
    }
}

fn bind_buffers(
    commands: &mut CommandBuffer,
    first: u32,
    buffers: In<[vk::Buffer]>,
    offsets: &[u64],
    sizes: &[u64],
) {
    for (binding, (index, buffer)) in (first..).zip(buffers.optional_objects().enumerate()) {
        let size = sizes.get(index).copied().unwrap_or(vk::WHOLE_SIZE);
        commands.bind_vertex_buffer(binding, buffer, offsets[index], size);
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
    commands.draw(draw);
}

pub(crate) fn draw_indexed(
    commands: &mut CommandBuffer,
    index_count: u32,
    instance_count: u32,
    first_index: u32,
    vertex_offset: i32,
    first_instance: u32,
) {
    commands.draw_indexed(vk::DrawIndexedIndirectCommand {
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
    commands.draw_indirect(Indirect { buffer, count, stride, count_buffer: None }, INDEXED);
}

pub(crate) fn draw_indirect_count<const INDEXED: bool>(
    commands: &mut CommandBuffer,
    buffer: &Buffer,
    offset: u64,
    count_buffer: &Buffer,
    count_offset: u64,
    count: u32,
    stride: u32,
) {
    let buffer = buffer.slice(offset, vk::WHOLE_SIZE);
    let count_buffer = Some(count_buffer.slice(count_offset, vk::WHOLE_SIZE));
    commands.draw_indirect(Indirect { buffer, count, stride, count_buffer }, INDEXED);
}

pub(crate) fn dispatch_base(
    commands: &mut CommandBuffer,
    base_x: u32,
    base_y: u32,
    base_z: u32,
    x: u32,
    y: u32,
    z: u32,
) {
    commands.dispatch([base_x, base_y, base_z], [x, y, z]);
}

pub(crate) fn dispatch(commands: &mut CommandBuffer, x: u32, y: u32, z: u32) {
    commands.dispatch([0; 3], [x, y, z]);
}

pub(crate) fn dispatch_indirect(commands: &mut CommandBuffer, buffer: &Buffer, offset: u64) {
    commands.dispatch_indirect(buffer, offset);
}
