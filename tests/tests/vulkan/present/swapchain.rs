//! Surfaces and swapchains that show numbered frames.

use ash::khr;
use ash::prelude::VkResult;
use embla_tests::{Access, Gpu, ImageDesc, vk};

use super::pattern;

const FORMAT: vk::Format = vk::Format::B8G8R8A8_UNORM;

/// A minute. After a failed present the validation layer counts its image as still acquired, and
/// then forbids waiting for ever.
const ACQUIRE_TIMEOUT: u64 = 60_000_000_000;

pub(super) struct Surface<'a> {
    gpu: &'a Gpu,
    functions: khr::surface::Instance,
    raw: vk::SurfaceKHR,
}

impl<'a> Surface<'a> {
    pub(super) fn new(gpu: &'a Gpu, created: VkResult<vk::SurfaceKHR>) -> Self {
        let (functions, raw) =
            (khr::surface::Instance::new(gpu.entry, &gpu.instance), created.unwrap());
        assert!(
            unsafe { functions.get_physical_device_surface_support(gpu.physical, 0, raw) }.unwrap()
        );
        Self { gpu, functions, raw }
    }

    pub(super) fn capabilities(&self) -> VkResult<vk::SurfaceCapabilitiesKHR> {
        unsafe {
            self.functions.get_physical_device_surface_capabilities(self.gpu.physical, self.raw)
        }
    }

    pub(super) fn info(
        &self,
        size: vk::Extent2D,
        mode: vk::PresentModeKHR,
    ) -> vk::SwapchainCreateInfoKHR<'static> {
        let limits = self.capabilities().unwrap();
        vk::SwapchainCreateInfoKHR::default()
            .surface(self.raw)
            .min_image_count(limits.min_image_count)
            .image_format(FORMAT)
            .image_extent(size)
            .image_array_layers(1)
            .image_usage(vk::ImageUsageFlags::TRANSFER_DST)
            .pre_transform(limits.current_transform)
            .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
            .present_mode(mode)
    }

    pub(super) fn create(&self, info: &vk::SwapchainCreateInfoKHR<'_>) -> VkResult<Swapchain<'_>> {
        let functions = khr::swapchain::Device::new(&self.gpu.instance, &self.gpu.device);
        let raw = unsafe { functions.create_swapchain(info, None) }?;
        Ok(Swapchain { gpu: self.gpu, functions, raw, size: info.image_extent })
    }

    pub(super) fn swapchain(&self, size: vk::Extent2D, mode: vk::PresentModeKHR) -> Swapchain<'_> {
        self.create(&self.info(size, mode)).unwrap()
    }

    /// Makes a swapchain's successor, and then destroys it.
    pub(super) fn replace(&self, old: Swapchain<'_>, size: vk::Extent2D) -> Swapchain<'_> {
        self.create(&self.info(size, super::FIFO).old_swapchain(old.raw)).unwrap()
    }
}

impl Drop for Surface<'_> {
    fn drop(&mut self) {
        unsafe { self.functions.destroy_surface(self.raw, None) };
    }
}

pub(super) struct Swapchain<'a> {
    gpu: &'a Gpu,
    functions: khr::swapchain::Device,
    pub(super) raw: vk::SwapchainKHR,
    size: vk::Extent2D,
}

impl Swapchain<'_> {
    /// Presents a frame, and says whether the swapchain still suits its surface.
    pub(super) fn show(&self, frame: u8) -> VkResult<bool> {
        self.show_within(ACQUIRE_TIMEOUT, frame)
    }

    pub(super) fn show_within(&self, timeout: u64, frame: u8) -> VkResult<bool> {
        let (gpu, acquired, filled) = (self.gpu, [self.gpu.semaphore()], [self.gpu.semaphore()]);
        // The layer tracks only images that it has seen listed.
        let images = unsafe { self.functions.get_swapchain_images(self.raw) }?;
        let (index, suboptimal) = unsafe {
            self.functions.acquire_next_image(self.raw, timeout, acquired[0], vk::Fence::null())
        }?;
        let (image, desc) =
            (images[index as usize], ImageDesc::plain(FORMAT, self.size.width, self.size.height));
        let (source, general) =
            (gpu.source_buffer(&pattern(self.size, frame)).raw, vk::ImageLayout::GENERAL);
        let commands = [gpu.record(|commands| {
            commands.discard_to_general(image, desc.range(), Access::TRANSFER_WRITE);
            let region = [desc.copy_region(0)];
            unsafe {
                gpu.device.cmd_copy_buffer_to_image(commands.raw, source, image, general, &region)
            };
            let presentable = (vk::ImageLayout::PRESENT_SRC_KHR, Access::NONE);
            commands.change_layout(
                image,
                desc.range(),
                (general, Access::TRANSFER_WRITE),
                presentable,
            );
        })];
        let submit =
            vk::SubmitInfo::default().command_buffers(&commands).signal_semaphores(&filled);
        gpu.submit(
            submit
                .wait_semaphores(&acquired)
                .wait_dst_stage_mask(&[vk::PipelineStageFlags::TRANSFER]),
        );

        let (swapchains, indices) = ([self.raw], [index]);
        let info = vk::PresentInfoKHR::default().wait_semaphores(&filled);
        let info = info.swapchains(&swapchains).image_indices(&indices);
        let presented = unsafe { self.functions.queue_present(gpu.queue, &info) };
        unsafe { gpu.device.queue_wait_idle(gpu.queue) }?;
        Ok(!presented? && !suboptimal)
    }

    /// Presents until something is amiss, which only later frames may show.
    pub(super) fn first_trouble(&self) -> VkResult<bool> {
        (1..=u8::MAX).map(|frame| self.show(frame)).find(|it| *it != Ok(true)).unwrap_or(Ok(true))
    }

    /// Presents until that fails.
    pub(super) fn first_error(&self) -> Option<vk::Result> {
        (1..=u8::MAX).find_map(|frame| self.show(frame).err())
    }
}

impl Drop for Swapchain<'_> {
    fn drop(&mut self) {
        unsafe { self.functions.destroy_swapchain(self.raw, None) };
    }
}
