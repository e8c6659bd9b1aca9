//! Swapchains and presentation.

use std::sync::Arc;
use std::time::Duration;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{self, Fence, Image, Queue, Semaphore, Submission, Surface, SwapchainDesc};

use super::Device;
use crate::ffi::{Callbacks, In, InOut, Object, Out, OutArray, Owned, Parent, slice};

pub(crate) struct Swapchain {
    chain: api::Swapchain,
    images: Vec<Owned<Image>>,
}

pub(crate) fn create(
    device: Parent<Device>,
    info: In<vk::SwapchainCreateInfoKHR>,
    callbacks: Callbacks,
    out: Out<vk::SwapchainKHR>,
) -> VkResult<()> {
    let desc = SwapchainDesc {
        image_count: info.min_image_count,
        format: info.image_format,
        extent: info.image_extent,
        usage: info.image_usage,
        image_flags: vk::ImageCreateFlags::empty(),
    };
    // SAFETY: valid usage.
    let surface = unsafe { Surface::borrow(info.surface) };
    let (chain, images) = api::Swapchain::new(&device, surface, &desc)?;
    let allocator = device.allocator(callbacks);
    let images = images.into_iter().map(|image| allocator.own(image)).collect::<VkResult<_>>()?;
    device.create(Swapchain { chain, images }, callbacks, out)
}

pub(crate) fn get_images(
    _: &Device,
    swapchain: &Swapchain,
    count: InOut<u32>,
    out: OutArray<vk::Image>,
) -> VkResult<()> {
    out.enumerate(count, &swapchain.images.iter().map(Owned::handle).collect::<Vec<_>>())
}

/// The image is free on return, so the semaphore has nothing to wait for.
pub(crate) fn acquire(
    device: &Device,
    swapchain: &Swapchain,
    timeout: u64,
    _: Option<&Semaphore>,
    fence: Option<&Fence>,
    out: Out<u32>,
) -> VkResult<()> {
    out.set(swapchain.chain.acquire(device, Duration::from_nanos(timeout))?);
    if let Some(fence) = fence {
        device.signal(&fence.point());
    }
    swapchain.chain.health()
}

/// An image is shown after all earlier work on the queue, which covers the wait semaphores.
pub(crate) fn present(queue: &Arc<Queue>, info: In<vk::PresentInfoKHR>) -> VkResult<()> {
    let count = info.swapchain_count;
    // SAFETY: valid usage.
    let (handles, indices) =
        unsafe { (slice(info.p_swapchains, count), slice(info.p_image_indices, count)) };
    let mut worst = vk::Result::SUCCESS;
    for (slot, (&handle, &index)) in handles.iter().zip(indices).enumerate() {
        // SAFETY: valid usage.
        let chain = unsafe { &Swapchain::borrow(handle).chain };
        let mut submission = Submission::default();
        chain.present(index, &mut submission);
        let outcome = queue.submit(vec![submission], None).and_then(|()| chain.health());
        let result = outcome.err().unwrap_or(vk::Result::SUCCESS);
        if !info.p_results.is_null() {
            // SAFETY: valid usage gives the array an element for each swapchain.
            unsafe { info.p_results.add(slot).write(result) };
        }
        // Errors are negative, and outrank `SUBOPTIMAL`.
        if worst.as_raw() >= 0 && result != vk::Result::SUCCESS {
            worst = result;
        }
    }
    worst.result()
}
