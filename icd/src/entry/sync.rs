//! Fences, semaphores and events.

use std::time::Duration;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{CommandBuffer, Event, Fence, Semaphore};

use super::{Device, external, on};
use crate::ffi::{Array, Callbacks, In, Object, Out, Parent, find, slice};

pub(crate) fn create_fence(
    device: Parent<Device>,
    info: In<vk::FenceCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::Fence>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    let export = unsafe { find::<vk::ExportFenceCreateInfo>(info.p_next) };
    let exports = export.map(|it| external::fence_types(it.handle_types)).unwrap_or_default();
    let signalled = info.flags.contains(vk::FenceCreateFlags::SIGNALED);
    device.create(Fence::new(&device, signalled, &exports)?, callbacks, out)
}

pub(crate) fn reset_fences(_: &Device, count: u32, fences: Array<vk::Fence>) -> VkResult<()> {
    // SAFETY: valid usage.
    unsafe { fences.objects(count) }.try_for_each(Fence::reset)
}

pub(crate) fn get_fence_status(device: &Device, fence: &Fence) -> VkResult<()> {
    device.is_reached(&fence.point())?.then_some(()).ok_or(vk::Result::NOT_READY)
}

pub(crate) fn wait_for_fences(
    device: &Device,
    count: u32,
    fences: Array<vk::Fence>,
    all: vk::Bool32,
    timeout: u64,
) -> VkResult<()> {
    // SAFETY: valid usage.
    let points: Vec<_> = unsafe { fences.objects(count) }.map(Fence::point).collect();
    device.wait(&points, on(all), Duration::from_nanos(timeout))
}

pub(crate) fn create_semaphore(
    device: Parent<Device>,
    info: In<vk::SemaphoreCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::Semaphore>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    let (kind, export) = unsafe {
        (
            find::<vk::SemaphoreTypeCreateInfo>(info.p_next),
            find::<vk::ExportSemaphoreCreateInfo>(info.p_next),
        )
    };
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
    // SAFETY: valid usage.
    let points: Vec<_> = unsafe {
        let count = info.semaphore_count;
        let pairs = slice(info.p_semaphores, count).iter().zip(slice(info.p_values, count));
        pairs.filter_map(|(&handle, &value)| Semaphore::borrow(handle).point(value)).collect()
    };
    let all = !info.flags.contains(vk::SemaphoreWaitFlags::ANY);
    device.wait(&points, all, Duration::from_nanos(timeout))
}

pub(crate) fn signal_semaphore(device: &Device, info: In<vk::SemaphoreSignalInfo>) -> VkResult<()> {
    // SAFETY: valid usage.
    if let Some(point) = unsafe { Semaphore::borrow(info.semaphore) }.point(info.value) {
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
