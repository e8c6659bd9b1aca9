//! Surfaces and swapchains that show numbered frames.

use std::time::Duration;

use ash::prelude::VkResult;
use ash::{ext, khr};
use embla_tests::{Access, Commands, Gpu, GraphicsDesc, Image, ImageDesc, Load, shader, vk};

use super::pattern;
use crate::passes::COVER;

const FORMAT: vk::Format = vk::Format::B8G8R8A8_UNORM;

/// A minute. After a failed present the validation layer counts its image as still acquired, and
/// then forbids waiting for ever.
const ACQUIRE_TIMEOUT: u64 = 60_000_000_000;

/// Draws [`pattern`].
const PATTERN: &str = "#version 450
    layout(push_constant) uniform Frame { uint frame; };
    layout(location = 0) out vec4 color;
    void main() { color = vec4(frame, uvec2(gl_FragCoord.yx) & 255u, 0) / 255.0; }";

/// How a frame gets into its image.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    Copy,
    Draw,
    /// A copy to an image of the application's, which is bound to the swapchain's memory.
    Alias,
}

/// What the extensions add to a presentation.
#[derive(Clone, Copy, Default)]
pub(super) struct Extras<'a> {
    pub(super) id: Option<u64>,
    pub(super) mode: Option<vk::PresentModeKHR>,
    pub(super) damage: Option<&'a [vk::RectLayerKHR]>,
    pub(super) fence: Option<vk::Fence>,
}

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
        // The layer knows only the modes that it has seen listed.
        unsafe { functions.get_physical_device_surface_present_modes(gpu.physical, raw) }.unwrap();
        Self { gpu, functions, raw }
    }

    pub(super) fn capabilities(&self) -> VkResult<vk::SurfaceCapabilitiesKHR> {
        unsafe {
            self.functions.get_physical_device_surface_capabilities(self.gpu.physical, self.raw)
        }
    }

    /// Fills `more` for one present mode, and gives the fewest images for it.
    pub(super) fn ask_about(
        &self,
        mode: vk::PresentModeKHR,
        more: &mut impl vk::ExtendsSurfaceCapabilities2KHR,
    ) -> u32 {
        let Gpu { entry, instance, physical, .. } = self.gpu;
        let mut mode = vk::SurfacePresentModeEXT::default().present_mode(mode);
        let info =
            vk::PhysicalDeviceSurfaceInfo2KHR::default().surface(self.raw).push_next(&mut mode);
        let mut out = vk::SurfaceCapabilities2KHR::default().push_next(more);
        let functions = khr::get_surface_capabilities2::Instance::new(entry, instance);
        unsafe { functions.get_physical_device_surface_capabilities2(*physical, &info, &mut out) }
            .unwrap();
        out.surface_capabilities.min_image_count
    }

    /// The modes that a swapchain of this mode can change to, as far as `room` goes, and the fewest
    /// images for it.
    pub(super) fn compatible_modes(
        &self,
        mode: vk::PresentModeKHR,
        room: usize,
    ) -> (Vec<vk::PresentModeKHR>, u32) {
        let mut modes = vec![vk::PresentModeKHR::from_raw(-1); room];
        let mut list = vk::SurfacePresentModeCompatibilityEXT::default().present_modes(&mut modes);
        let images = self.ask_about(mode, &mut list);
        let count = list.present_mode_count as usize;
        (modes[..count].to_vec(), images)
    }

    /// A swapchain that starts in FIFO, and can change to mailbox.
    pub(super) fn changeable(&self, size: vk::Extent2D) -> Swapchain<'_> {
        let modes = [super::FIFO, super::MAILBOX];
        let images = modes.map(|mode| self.compatible_modes(mode, 8).1).into_iter().max().unwrap();
        let mut list = vk::SwapchainPresentModesCreateInfoEXT::default().present_modes(&modes);
        self.create(&self.info(size, modes[0]).min_image_count(images).push_next(&mut list))
            .unwrap()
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
            .image_usage(vk::ImageUsageFlags::TRANSFER_DST | vk::ImageUsageFlags::COLOR_ATTACHMENT)
            .pre_transform(limits.current_transform)
            .composite_alpha(vk::CompositeAlphaFlagsKHR::OPAQUE)
            .present_mode(mode)
    }

    pub(super) fn create(&self, info: &vk::SwapchainCreateInfoKHR<'_>) -> VkResult<Swapchain<'_>> {
        let functions = khr::swapchain::Device::new(&self.gpu.instance, &self.gpu.device);
        let raw = unsafe { functions.create_swapchain(info, None) }?;
        let vk::Extent2D { width, height } = info.image_extent;
        let desc = ImageDesc::plain(info.image_format, width, height).with(info.image_usage);
        Ok(Swapchain { gpu: self.gpu, functions, raw, desc })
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
    desc: ImageDesc,
}

impl Swapchain<'_> {
    /// Presents a frame, and says whether the swapchain still suits its surface.
    pub(super) fn show(&self, frame: u8) -> VkResult<bool> {
        self.show_within(ACQUIRE_TIMEOUT, frame)
    }

    pub(super) fn show_within(&self, timeout: u64, frame: u8) -> VkResult<bool> {
        self.present(timeout, Origin::Copy, frame, Extras::default())
    }

    pub(super) fn show_from(&self, origin: Origin, frame: u8) -> VkResult<bool> {
        self.present(ACQUIRE_TIMEOUT, origin, frame, Extras::default())
    }

    pub(super) fn show_with(&self, frame: u8, extras: Extras<'_>) -> VkResult<bool> {
        self.present(ACQUIRE_TIMEOUT, Origin::Copy, frame, extras)
    }

    /// The frame's number is its id too.
    pub(super) fn show_with_id(&self, frame: u8) {
        assert_eq!(
            self.show_with(frame, Extras { id: Some(frame.into()), ..Default::default() }),
            Ok(true)
        );
    }

    pub(super) fn wait_for_id(&self, id: u8, timeout: Duration) -> VkResult<()> {
        let functions = khr::present_wait::Device::new(&self.gpu.instance, &self.gpu.device);
        unsafe { functions.wait_for_present(self.raw, id.into(), timeout.as_nanos() as u64) }
    }

    pub(super) fn image_count(&self) -> usize {
        unsafe { self.functions.get_swapchain_images(self.raw) }.unwrap().len()
    }

    /// Acquires an image if one is free.
    pub(super) fn take(&self) -> VkResult<u32> {
        let fence = self.gpu.fence();
        let (index, _) = unsafe {
            self.functions.acquire_next_image(self.raw, 0, vk::Semaphore::null(), fence)
        }?;
        self.gpu.wait(fence);
        Ok(index)
    }

    pub(super) fn release(&self, indices: &[u32]) {
        let functions =
            ext::swapchain_maintenance1::Device::new(&self.gpu.instance, &self.gpu.device);
        let info = vk::ReleaseSwapchainImagesInfoEXT::default().swapchain(self.raw);
        unsafe { functions.release_swapchain_images(&info.image_indices(indices)) }.unwrap();
    }

    /// Only AFBC's headers make an image larger than its padded rows.
    pub(super) fn is_compressed(&self) -> bool {
        let [width, height, _] = self.desc.size;
        let needs = unsafe { self.gpu.device.get_image_memory_requirements(self.alias()) };
        needs.size > u64::from(4 * width.next_multiple_of(16) * height.next_multiple_of(16))
    }

    fn alias(&self) -> vk::Image {
        let mut swapchain = vk::ImageSwapchainCreateInfoKHR::default().swapchain(self.raw);
        let ImageDesc { format, samples, usage, .. } = self.desc;
        let info = vk::ImageCreateInfo::default().image_type(vk::ImageType::TYPE_2D);
        let info = info.format(format).extent(self.desc.extent(0)).mip_levels(1).array_layers(1);
        let info = info.samples(samples).usage(usage).push_next(&mut swapchain);
        let created = unsafe { self.gpu.device.create_image(&info, None) };
        self.gpu.own(created, ash::Device::destroy_image)
    }

    fn bound_alias(&self, index: u32) -> vk::Image {
        let (image, swapchain) = (self.alias(), vk::BindImageMemorySwapchainInfoKHR::default());
        let mut swapchain = swapchain.swapchain(self.raw).image_index(index);
        let info = vk::BindImageMemoryInfo::default().image(image).push_next(&mut swapchain);
        unsafe { self.gpu.device.bind_image_memory2(&[info]) }.unwrap();
        image
    }

    fn copy(&self, commands: &Commands<'_>, image: vk::Image, frame: u8) {
        let [width, height, _] = self.desc.size;
        let source = self.gpu.source_buffer(&pattern(vk::Extent2D { width, height }, frame)).raw;
        let (layout, region) = (vk::ImageLayout::GENERAL, [self.desc.copy_region(0)]);
        unsafe {
            self.gpu.device.cmd_copy_buffer_to_image(commands.raw, source, image, layout, &region)
        };
    }

    fn draw(&self, commands: &Commands<'_>, raw: vk::Image, frame: u8) {
        let (gpu, desc) = (self.gpu, self.desc);
        let view = vk::ImageViewCreateInfo::default().image(raw).view_type(desc.view_type);
        let view = gpu.view(&view.format(desc.format).subresource_range(desc.range()));
        let pass = gpu.pass(&[(&Image { raw, view, desc }, Load::Color([0.0; 4]))]);
        let (vertex, fragment) = (shader::glsl("vert", COVER), shader::glsl("frag", PATTERN));
        let state = GraphicsDesc::new(&vertex, &fragment);
        let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[]), state);
        commands.render(&pass, || {
            commands.bind(&pipeline);
            commands.push(&pipeline, &[u32::from(frame)]);
            commands.draw(3);
        });
    }

    fn present(
        &self,
        timeout: u64,
        origin: Origin,
        frame: u8,
        extras: Extras<'_>,
    ) -> VkResult<bool> {
        let (gpu, acquired, filled) = (self.gpu, [self.gpu.semaphore()], [self.gpu.semaphore()]);
        // The layer tracks only images that it has seen listed.
        let images = unsafe { self.functions.get_swapchain_images(self.raw) }?;
        let (index, suboptimal) = unsafe {
            self.functions.acquire_next_image(self.raw, timeout, acquired[0], vk::Fence::null())
        }?;
        let (image, access) = match origin {
            Origin::Copy => (images[index as usize], Access::TRANSFER_WRITE),
            Origin::Draw => (images[index as usize], Access::COLOR_ATTACHMENT),
            Origin::Alias => (self.bound_alias(index), Access::TRANSFER_WRITE),
        };
        let commands = [gpu.record(|commands| {
            commands.discard_to_general(image, self.desc.range(), access);
            match origin {
                Origin::Copy | Origin::Alias => self.copy(commands, image, frame),
                Origin::Draw => self.draw(commands, image, frame),
            }
            let written = (vk::ImageLayout::GENERAL, access);
            let presentable = (vk::ImageLayout::PRESENT_SRC_KHR, Access::NONE);
            commands.change_layout(image, self.desc.range(), written, presentable);
        })];
        let submit =
            vk::SubmitInfo::default().command_buffers(&commands).signal_semaphores(&filled);
        gpu.submit(submit.wait_semaphores(&acquired).wait_dst_stage_mask(&[access.stages]));

        let (swapchains, indices) = ([self.raw], [index]);
        let info = vk::PresentInfoKHR::default().wait_semaphores(&filled);
        let mut info = info.swapchains(&swapchains).image_indices(&indices);
        let Extras { id, mode, damage, fence } = &extras;
        let region = damage.map(|parts| vk::PresentRegionKHR::default().rectangles(parts));
        let mut ids = vk::PresentIdKHR::default().present_ids(id.as_slice());
        let mut modes = vk::SwapchainPresentModeInfoEXT::default().present_modes(mode.as_slice());
        let mut regions = vk::PresentRegionsKHR::default().regions(region.as_slice());
        let mut fences = vk::SwapchainPresentFenceInfoEXT::default().fences(fence.as_slice());
        let links: [(_, &mut dyn vk::ExtendsPresentInfoKHR); 4] = [
            // The layer wants this one at the end of the chain.
            (damage.is_some(), &mut regions),
            (id.is_some(), &mut ids),
            (mode.is_some(), &mut modes),
            (fence.is_some(), &mut fences),
        ];
        for (_, link) in links.into_iter().filter(|link| link.0) {
            info = info.push_next(link);
        }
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
