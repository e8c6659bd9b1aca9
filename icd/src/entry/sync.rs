//! Fences, semaphores and events.

use std::time::Duration;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{CommandBuffer, Event, Fence, Semaphore};

use super::{Device, external, on};
use crate::ffi::{Array, Callbacks, Count, In, Out, Parent};

pub(crate) fn create_fence(
    device: Parent<Device>,
    info: In<vk::FenceCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::Fence>,
) -> VkResult<()> {
    let export = info.find::<vk::ExportFenceCreateInfo>();
    let exports = export.map(|it| external::fence_types(it.handle_types)).unwrap_or_default();
    let signalled = info.flags.contains(vk::FenceCreateFlags::SIGNALED);
    device.create(Fence::new(&device, signalled, &exports)?, callbacks, out)
}

pub(crate) fn reset_fences(_: &Device, count: Count, fences: Array<vk::Fence>) -> VkResult<()> {
    fences.take(count).objects().try_for_each(Fence::reset)
}

pub(crate) fn get_fence_status(device: &Device, fence: &Fence) -> VkResult<()> {
    device.is_reached(&fence.point())?.then_some(()).ok_or(vk::Result::NOT_READY)
}

pub(crate) fn wait_for_fences(
    device: &Device,
    count: Count,
    fences: Array<vk::Fence>,
    all: vk::Bool32,
    timeout: u64,
) -> VkResult<()> {
    let points: Vec<_> = fences.take(count).objects().map(Fence::point).collect();
    device.wait(&points, on(all), Duration::from_nanos(timeout))
}

pub(crate) fn create_semaphore(
    device: Parent<Device>,
    info: In<vk::SemaphoreCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::Semaphore>,
) -> VkResult<()> {
    let kind = info.find::<vk::SemaphoreTypeCreateInfo>();
    let export = info.find::<vk::ExportSemaphoreCreateInfo>();
    let exports = export.map(|it| external::semaphore_types(it.handle_types)).unwrap_or_default();
    let semaphore = match kind {
        Some(ty) if ty.semaphore_type == vk::SemaphoreType::TIMELINE => {
            Semaphore::timeline(ty.initial_value)
        }
        _ => Semaphore::binary(&device, &exports)?,
    };
    device.create(semaphore, callbacks, out)
}

pub(crate) fn get_semaphore_value(
    device: &Device,
    semaphore: &Semaphore,
    out: Out<u64>,
) -> VkResult<()> {
    out.set(semaphore.value());
    device.health()
}

pub(crate) fn wait_semaphores(
    device: &Device,
    info: In<vk::SemaphoreWaitInfo>,
    timeout: u64,
) -> VkResult<()> {
    let pairs = info.p_semaphores().objects::<Semaphore>().zip(info.p_values().into_ref());
    let points: Vec<_> = pairs.filter_map(|(semaphore, &value)| semaphore.point(value)).collect();
    let all = !info.flags.contains(vk::SemaphoreWaitFlags::ANY);
    device.wait(&points, all, Duration::from_nanos(timeout))
}

pub(crate) fn signal_semaphore(device: &Device, info: In<vk::SemaphoreSignalInfo>) -> VkResult<()> {
    if let Some(point) = info.semaphore().point(info.value) {
        device.signal(&point);
    }
    Ok(())
}

pub(crate) fn create_event(
    device: Parent<Device>,
    _: In<vk::EventCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::Event>,
) -> VkResult<()> {
    device.create(device.new_event(), callbacks, out)
}

pub(crate) fn get_event_status(_: &Device, event: &Event) -> VkResult<()> {
    Err(if event.status()? { vk::Result::EVENT_SET } else { vk::Result::EVENT_RESET })
}

pub(crate) fn set_event(_: &Device, event: &Event) -> VkResult<()> {
    event.set(true);
    Ok(())
}

pub(crate) fn reset_event(_: &Device, event: &Event) -> VkResult<()> {
    event.set(false);
    Ok(())
}

pub(crate) fn cmd_set_event(
    commands: &mut CommandBuffer,
    event: &Event,
    _: vk::PipelineStageFlags,
) {
    commands.set_event(event, true);
}

pub(crate) fn cmd_reset_event(
    commands: &mut CommandBuffer,
    event: &Event,
    _: vk::PipelineStageFlags,
) {
    commands.set_event(event, false);
}

pub(crate) fn cmd_set_event2(
    commands: &mut CommandBuffer,
    event: &Event,
    _: In<vk::DependencyInfo>,
) {
    commands.set_event(event, true);
}

pub(crate) fn cmd_reset_event2(
    commands: &mut CommandBuffer,
    event: &Event,
    _: vk::PipelineStageFlags2,
) {
    commands.set_event(event, false);
}
