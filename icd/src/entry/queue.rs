//! Submission.

use ash::{prelude::VkResult, vk};
use embla_driver::api::{Fence, Queue, Submission};

use super::stages;
use crate::ffi::{Array, Count, In};

pub(crate) fn submit(
    queue: &Queue,
    count: Count,
    infos: Array<vk::SubmitInfo>,
    fence: Option<&Fence>,
) -> VkResult<()> {
    queue.submit(infos.take(count).each().map(raise).collect::<VkResult<_>>()?, fence)
}

/// Vulkan 1.0 keeps a semaphore's value and stages in arrays of their own.
fn raise(info: In<vk::SubmitInfo>) -> VkResult<Submission> {
    let timeline = info.find::<vk::TimelineSemaphoreSubmitInfo>();
    let wait_values = timeline.map(|it| it.p_wait_semaphore_values()).unwrap_or_default();
    let signal_values = timeline.map(|it| it.p_signal_semaphore_values()).unwrap_or_default();
    let masks = info.p_wait_dst_stage_mask();

    let mut submission = Submission::default();
    for (nth, semaphore) in info.p_wait_semaphores().objects().enumerate() {
        // Programs do leave the masks out, which most drivers never read.
        let mask = masks.get(nth).copied().unwrap_or(vk::PipelineStageFlags::ALL_COMMANDS);
        submission.wait_for(semaphore, wait_values.get(nth).copied().unwrap_or(0), stages(mask));
    }
    info.p_command_buffers().objects().try_for_each(|commands| submission.execute(commands))?;
    for (nth, semaphore) in info.p_signal_semaphores().objects().enumerate() {
        submission.signal(semaphore, signal_values.get(nth).copied().unwrap_or(0));
    }
    Ok(submission)
}

pub(crate) fn wait_idle(queue: &Queue) -> VkResult<()> {
    queue.wait_idle()
}

pub(crate) fn submit2(
    queue: &Queue,
    count: Count,
    infos: Array<vk::SubmitInfo2>,
    fence: Option<&Fence>,
) -> VkResult<()> {
    queue.submit(infos.take(count).each().map(submission).collect::<VkResult<_>>()?, fence)
}

fn submission(info: In<vk::SubmitInfo2>) -> VkResult<Submission> {
    let mut submission = Submission::default();
    for wait in info.p_wait_semaphore_infos().each() {
        submission.wait_for(wait.semaphore(), wait.value, wait.stage_mask);
    }
    for commands in info.p_command_buffer_infos().each() {
        submission.execute(commands.command_buffer())?;
    }
    for signal in info.p_signal_semaphore_infos().each() {
        submission.signal(signal.semaphore(), signal.value);
    }
    Ok(submission)
}
