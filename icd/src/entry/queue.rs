//! Submission.

use ash::{prelude::VkResult, vk};
use embla_driver::api::{CommandBuffer, Fence, Queue, Semaphore, Submission};

use super::stages;
use crate::ffi::{Array, Object, find, slice};

pub(crate) fn submit(
    queue: &Queue,
    count: u32,
    infos: Array<vk::SubmitInfo>,
    fence: Option<&Fence>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    let batches = unsafe { infos.take(count).iter().map(|info| submission(info)) };
    queue.submit(batches.collect::<VkResult<_>>()?, fence)
}

/// # Safety
/// `info` must follow valid usage.
unsafe fn submission(info: &vk::SubmitInfo) -> VkResult<Submission> {
    let mut submission = Submission::default();
    // SAFETY: the caller's promise.
    unsafe {
        let values =
            find::<vk::TimelineSemaphoreSubmitInfo>(info.p_next).copied().unwrap_or_default();
        let with_values = |semaphores, count, values, value_count| {
            let values = slice(values, value_count).iter().copied().chain(std::iter::repeat(0));
            slice(semaphores, count).iter().map(|&handle| Semaphore::borrow(handle)).zip(values)
        };
        let waits = with_values(
            info.p_wait_semaphores,
            info.wait_semaphore_count,
            values.p_wait_semaphore_values,
            values.wait_semaphore_value_count,
        );
        // Programs do leave the masks out, which most drivers never read.
        let masks = slice(info.p_wait_dst_stage_mask, info.wait_semaphore_count).iter().copied();
        let masks = masks.chain(std::iter::repeat(vk::PipelineStageFlags::ALL_COMMANDS));
        for ((semaphore, value), mask) in waits.zip(masks) {
            submission.wait_for(semaphore, value, stages(mask));
        }
        for &handle in slice(info.p_command_buffers, info.command_buffer_count) {
            submission.execute(CommandBuffer::borrow(handle))?;
        }
        for (semaphore, value) in with_values(
            info.p_signal_semaphores,
            info.signal_semaphore_count,
            values.p_signal_semaphore_values,
            values.signal_semaphore_value_count,
        ) {
            submission.signal(semaphore, value);
        }
    }
    Ok(submission)
}

pub(crate) fn wait_idle(queue: &Queue) -> VkResult<()> {
    queue.wait_idle()
}

pub(crate) fn submit2(
    queue: &Queue,
    count: u32,
    infos: Array<vk::SubmitInfo2>,
    fence: Option<&Fence>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    let batches = unsafe { infos.take(count).iter().map(|info| submission2(info)) };
    queue.submit(batches.collect::<VkResult<_>>()?, fence)
}

/// # Safety
/// `info` must follow valid usage.
unsafe fn submission2(info: &vk::SubmitInfo2) -> VkResult<Submission> {
    let mut submission = Submission::default();
    // SAFETY: the caller's promise.
    unsafe {
        for wait in slice(info.p_wait_semaphore_infos, info.wait_semaphore_info_count) {
            submission.wait_for(Semaphore::borrow(wait.semaphore), wait.value, wait.stage_mask);
        }
        for commands in slice(info.p_command_buffer_infos, info.command_buffer_info_count) {
            submission.execute(CommandBuffer::borrow(commands.command_buffer))?;
        }
        for signal in slice(info.p_signal_semaphore_infos, info.signal_semaphore_info_count) {
            submission.signal(Semaphore::borrow(signal.semaphore), signal.value);
        }
    }
    Ok(submission)
}
