//! Transform feedback and conditional rendering.

use ash::vk;
use embla_driver::api::{Buffer, CapturedDraw, CommandBuffer, FeedbackCounters};

use crate::ffi::{Array, Count, In};

/// `sizes` may be null.
pub(crate) fn bind_buffers(
    commands: &mut CommandBuffer,
    first: u32,
    count: Count,
    buffers: Array<vk::Buffer>,
    offsets: Array<u64>,
    sizes: Array<u64>,
) {
    let (offsets, sizes) = (offsets.take(count), sizes.take(count));
    for (binding, (index, buffer)) in (first..).zip(buffers.take(count).objects().enumerate()) {
        let size = sizes.get(index).copied().unwrap_or(vk::WHOLE_SIZE);
        commands.bind_feedback_buffer(binding, buffer, offsets[index], size);
    }
}

/// Either array may be null, and so may each buffer.
fn counters(first: u32, buffers: In<[vk::Buffer]>, offsets: &[u64]) -> FeedbackCounters {
    let mut all = FeedbackCounters::default();
    let places = all.iter_mut().skip(first as usize);
    for (index, (place, buffer)) in places.zip(buffers.optional_objects::<Buffer>()).enumerate() {
        *place = buffer.map(|buffer| buffer.slice(offsets.get(index).copied().unwrap_or(0), 4));
    }
    all
}

pub(crate) fn begin(
    commands: &mut CommandBuffer,
    first: u32,
    count: Count,
    buffers: Array<vk::Buffer>,
    offsets: Array<u64>,
) {
    commands.begin_feedback(counters(first, buffers.take(count), &offsets.take(count)));
}

pub(crate) fn end(
    commands: &mut CommandBuffer,
    first: u32,
    count: Count,
    buffers: Array<vk::Buffer>,
    offsets: Array<u64>,
) {
    commands.end_feedback(counters(first, buffers.take(count), &offsets.take(count)));
}

pub(crate) fn draw(
    commands: &mut CommandBuffer,
    instances: u32,
    first_instance: u32,
    counter: &Buffer,
    offset: u64,
    skipped: u32,
    stride: u32,
) {
    let counter = counter.slice(offset, 4);
    commands.draw_captured(CapturedDraw { counter, skipped, stride, instances, first_instance });
}

pub(crate) fn begin_condition(
    commands: &mut CommandBuffer,
    info: In<vk::ConditionalRenderingBeginInfoEXT>,
) {
    let is_inverted = info.flags.contains(vk::ConditionalRenderingFlagsEXT::INVERTED);
    commands.begin_condition(info.buffer(), info.offset, is_inverted);
}

pub(crate) fn end_condition(commands: &mut CommandBuffer) {
    commands.end_condition();
}
