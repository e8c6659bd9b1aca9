//! Swapchains and presentation.

use std::time::Duration;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{
    self, Fence, Image, Presentation, Queue, Semaphore, Submission, SwapchainDesc,
};

use super::Device;
use super::surface::AnySurface;
use crate::ffi::{Callbacks, In, InOut, Object, Out, OutArray, Owned, Parent};

pub(crate) struct Swapchain {
    pub(super) chain: api::Swapchain,
    images: Vec<Owned<Image>>,
}

/// Vulkan lets a swapchain that may defer its allocations make them at once, as all of ours do.
pub(crate) fn create(
    device: Parent<Device>,
    info: In<vk::SwapchainCreateInfoKHR>,
    callbacks: Callbacks,
    out: Out<vk::SwapchainKHR>,
) -> VkResult<()> {
    let scaling = info.find::<vk::SwapchainPresentScalingCreateInfoEXT>();
    let scaling = scaling.filter(|it| !it.scaling_behavior.is_empty());
    let desc = SwapchainDesc {
        image_count: info.min_image_count,
        format: info.image_format,
        extent: info.image_extent,
        usage: info.image_usage,
        image_flags: match info.flags.contains(vk::SwapchainCreateFlagsKHR::MUTABLE_FORMAT) {
            true => vk::ImageCreateFlags::MUTABLE_FORMAT | vk::ImageCreateFlags::EXTENDED_USAGE,
            false => vk::ImageCreateFlags::empty(),
        },
        present_mode: info.present_mode,
        has_exact_count: info.find::<vk::SwapchainPresentModesCreateInfoEXT>().is_some(),
        alpha: info.composite_alpha,
        gravity: scaling.map(|it| [it.present_gravity_x, it.present_gravity_y]),
    };
    let (surface, old) = (info.surface(), info.old_swapchain());
    let (chain, images) =
        api::Swapchain::new(&device, surface.open()?, &desc, old.map(|it| &it.chain))?;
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

/// The image is free on return.
pub(crate) fn acquire(
    device: &Device,
    swapchain: &Swapchain,
    timeout: u64,
    semaphore: Option<&Semaphore>,
    fence: Option<&Fence>,
    out: Out<u32>,
) -> VkResult<()> {
    let (image, health) = swapchain.chain.acquire(Duration::from_nanos(timeout))?;
    out.set(image);
    let payloads = [semaphore.and_then(|it| it.payload().ok()), fence.map(Fence::payload)];
    payloads.into_iter().flatten().for_each(|payload| payload.signal(device));
    health.result()
}

pub(crate) fn acquire2(
    device: &Device,
    info: In<vk::AcquireNextImageInfoKHR>,
    out: Out<u32>,
) -> VkResult<()> {
    acquire(device, info.swapchain(), info.timeout, info.semaphore(), info.fence(), out)
}

pub(crate) fn release(_: &Device, info: In<vk::ReleaseSwapchainImagesInfoEXT>) -> VkResult<()> {
    info.swapchain().chain.release(&info.p_image_indices());
    Ok(())
}

pub(crate) fn wait_for_present(
    _: &Device,
    swapchain: &Swapchain,
    id: u64,
    timeout: u64,
) -> VkResult<()> {
    swapchain.chain.wait_until_shown(id, Duration::from_nanos(timeout))
}

pub(crate) fn get_group_capabilities(
    _: &Device,
    mut out: InOut<vk::DeviceGroupPresentCapabilitiesKHR>,
) -> VkResult<()> {
    out.present_mask = std::array::from_fn(|device| u32::from(device == 0));
    out.modes = vk::DeviceGroupPresentModeFlagsKHR::LOCAL;
    Ok(())
}

pub(crate) fn get_group_modes(
    _: &Device,
    _: AnySurface,
    out: Out<vk::DeviceGroupPresentModeFlagsKHR>,
) -> VkResult<()> {
    out.set(vk::DeviceGroupPresentModeFlagsKHR::LOCAL);
    Ok(())
}

/// An image is shown after all earlier work on the queue, so only the first waits for semaphores.
pub(crate) fn present(queue: &Queue, info: In<vk::PresentInfoKHR>) -> VkResult<()> {
    let mut submission = Submission::default();
    for semaphore in info.p_wait_semaphores().objects() {
        submission.wait_for(semaphore, 0, vk::PipelineStageFlags2::NONE);
    }
    let mut worst = vk::Result::SUCCESS;
    for (slot, Swapchain { chain, .. }) in info.p_swapchains().objects().enumerate() {
        let outcome =
            chain.present(queue, &presentation(info, slot), std::mem::take(&mut submission));
        let result = outcome.err().unwrap_or(vk::Result::SUCCESS);
        if !info.p_results.is_null() {
            // SAFETY: a `pResults` that is not null has an element for each swapchain.
            unsafe { info.p_results.add(slot).write(result) };
        }
        worst = std::cmp::min_by_key(worst, result, precedence);
    }
    worst.result()
}

/// What the call asks of one of its swapchains.
fn presentation<'a>(info: In<'a, vk::PresentInfoKHR<'a>>, slot: usize) -> Presentation<'a> {
    let ids = info.find::<vk::PresentIdKHR>().map(|it| it.p_present_ids());
    let modes = info.find::<vk::SwapchainPresentModeInfoEXT>().map(|it| it.p_present_modes());
    let regions = info.find::<vk::PresentRegionsKHR>().map(|it| it.p_regions());
    let fences = info.find::<vk::SwapchainPresentFenceInfoEXT>().map(|it| it.p_fences());
    let region = regions.and_then(|regions| regions.each().nth(slot));
    Presentation {
        index: info.p_image_indices()[slot],
        id: ids.and_then(|ids| ids.get(slot).copied()).unwrap_or(0),
        mode: modes.map(|modes| modes[slot]),
        damage: region.map_or(&[], |region| region.p_rectangles().into_ref()),
        // SAFETY: each of `pFences` is a live fence or null.
        fence: fences.and_then(|fences| unsafe { Fence::borrow_optional(fences[slot]) }),
    }
}

/// Of several swapchains' results, the call gives the one that comes first.
fn precedence(result: &vk::Result) -> u8 {
    match *result {
        vk::Result::ERROR_DEVICE_LOST => 0,
        vk::Result::ERROR_OUT_OF_DATE_KHR => 2,
        vk::Result::SUBOPTIMAL_KHR => 3,
        vk::Result::SUCCESS => 4,
        _ => 1,
    }
}
