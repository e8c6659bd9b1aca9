//! Swapchains: their images, and the point in the queue's work at which each is shown.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use ash::{prelude::VkResult, vk};
use embla_hw::afbc;
use embla_present::{Chain, ChainDesc, Fit, Layout, Size};
use embla_winsys::Deadline;

use super::surface::{failed, pacing};
use super::{Device, DeviceMemory, Image, Queue, Submission, Surface, SyncPoint};
use crate::lock;
use crate::resource::afbc::Afbc;
use crate::resource::limits::IMAGE_SIDE;
use crate::resource::{ImageDesc, ImageLayout, ImageSharing, Modifier, Timeline};

pub struct SwapchainDesc {
    pub image_count: u32,
    pub format: vk::Format,
    pub extent: vk::Extent2D,
    pub usage: vk::ImageUsageFlags,
    pub image_flags: vk::ImageCreateFlags,
    pub present_mode: vk::PresentModeKHR,
    pub alpha: vk::CompositeAlphaFlagsKHR,
}

pub struct Swapchain {
    /// What the swapchain has until it is retired.
    active: RwLock<Option<Active>>,
    layout: ImageLayout,
    memories: Vec<DeviceMemory>,
    timeline: Arc<Timeline>,
}

struct Active {
    chain: Chain,
    _of_surface: Arc<()>,
}

impl Swapchain {
    pub(super) const MAX_IMAGES: u32 = 256;

    /// Also gives the swapchain's images, by index. Retires `old`, even on failure.
    pub fn new(
        device: &Device,
        surface: &Surface,
        desc: &SwapchainDesc,
        old: Option<&Self>,
    ) -> VkResult<(Self, Vec<Image>)> {
        // Kept until the new one exists, which then takes over its hold on the window system.
        let old =
            old.and_then(|it| it.active.write().unwrap_or_else(PoisonError::into_inner).take());
        if old.is_none() && lock(&surface.swapchain).strong_count() > 0 {
            log::error!("the surface has a swapchain, and `oldSwapchain` does not name it");
            return Err(vk::Result::ERROR_NATIVE_WINDOW_IN_USE_KHR);
        }
        let vk::Extent2D { width, height } = desc.extent;
        if [width, height].iter().any(|side| !(1..=IMAGE_SIDE).contains(side)) {
            log::error!(
                "no swapchain can be {width}x{height}: each side must be 1 to {IMAGE_SIDE}"
            );
            return Err(vk::Result::ERROR_INITIALIZATION_FAILED);
        }
        if desc.image_count > Self::MAX_IMAGES {
            log::error!("no swapchain can have more than {} images", Self::MAX_IMAGES);
            return Err(vk::Result::ERROR_INITIALIZATION_FAILED);
        }
        let image_desc = ImageDesc {
            ty: vk::ImageType::TYPE_2D,
            format: desc.format,
            extent: desc.extent.into(),
            levels: 1,
            layers: 1,
            samples: 1,
            tiling: vk::ImageTiling::OPTIMAL,
            usage: desc.usage,
            flags: desc.image_flags,
            sharing: ImageSharing::Presented,
        };
        let linear = ImageLayout::new(&image_desc)?;
        let compress = |ytr| ImageLayout::compressed(&device.inner, &image_desc, ytr);
        let compressed = Vec::from_iter([true, false].into_iter().filter_map(compress));
        let chain_desc = ChainDesc {
            linear: frame_layout(&linear),
            compressed: &Vec::from_iter(compressed.iter().map(frame_layout)),
            min_images: desc.image_count,
            pacing: pacing(desc.present_mode),
            blends_alpha: desc.alpha == vk::CompositeAlphaFlagsKHR::PRE_MULTIPLIED,
        };
        let (chain, agreed, buffers) =
            Chain::new(&surface.target, &device.inner.sharing, &chain_desc).map_err(failed)?;
        let is_agreed = |layout: &ImageLayout| frame_layout(layout).modifier == agreed.modifier;
        let layout = compressed.into_iter().find(is_agreed).unwrap_or(linear);
        let (mut images, mut memories) = (Vec::new(), Vec::new());
        for bo in buffers {
            let (image, memory) = (
                Image::with_layout(layout.clone()),
                DeviceMemory::shared(device, bo, layout.size())?,
            );
            image.bind(&memory, 0);
            images.push(image);
            memories.push(memory);
        }
        let swapchain = Arc::new(());
        *lock(&surface.swapchain) = Arc::downgrade(&swapchain);
        let active = RwLock::new(Some(Active { chain, _of_surface: swapchain }));
        Ok((Self { active, layout, memories, timeline: Arc::clone(device.timeline()) }, images))
    }

    /// An image for the application to bind to [`Self::memory`]. Vulkan has it describe the
    /// swapchain's own, but that does not tell which layout the surface took.
    pub fn alias(&self) -> Image {
        Image::with_layout(self.layout.clone())
    }

    /// The memory of an image, for another that the application makes to alias it.
    pub fn memory(&self, index: u32) -> &DeviceMemory {
        &self.memories[index as usize]
    }

    /// Gives an image that is ready for use at once, and `SUCCESS` or `SUBOPTIMAL` to go with it.
    pub fn acquire(&self, timeout: Duration) -> VkResult<(u32, vk::Result)> {
        let active = self.active();
        let Active { chain, .. } = active.as_ref().ok_or(vk::Result::ERROR_OUT_OF_DATE_KHR)?;
        self.timeline.check()?;
        let image = chain.acquire(Deadline::after(timeout)).map_err(failed)?;
        self.timeline.check()?;
        let late = if timeout.is_zero() { vk::Result::NOT_READY } else { vk::Result::TIMEOUT };
        Ok((image.ok_or(late)? as u32, health(chain)?))
    }

    /// Submits `submission`, and shows an image after it and all earlier work.
    pub fn present(&self, queue: &Queue, index: u32, mut submission: Submission) -> VkResult<()> {
        let (active, image) = (self.active(), index as usize);
        let Some(Active { chain, .. }) = &*active else {
            // The semaphores are waited for all the same.
            return queue
                .submit(vec![submission], None)
                .and(Err(vk::Result::ERROR_OUT_OF_DATE_KHR));
        };
        if let Some(frame) = chain.defer(image) {
            submission.show(frame);
            queue.submit(vec![submission], None)?;
        } else {
            let (sync_file, end) = (submission.sync_file(), SyncPoint::flag(false));
            submission.reach(Some(end.clone()));
            queue.submit(vec![submission], None)?;
            let file = outlast_shortage(|| sync_file.wait(&self.timeline))?;
            if file.is_some_and(|file| !chain.add_fence(image, file)) {
                outlast_shortage(|| self.timeline.wait(Duration::MAX, || end.is_reached()))?;
            }
            chain.commit(image);
        }
        health(chain)?.result()
    }

    fn active(&self) -> RwLockReadGuard<'_, Option<Active>> {
        self.active.read().unwrap_or_else(PoisonError::into_inner)
    }
}

/// What a window system is told of a layout.
fn frame_layout(layout: &ImageLayout) -> Layout {
    let color = vk::ImageSubresource::default().aspect_mask(vk::ImageAspectFlags::COLOR);
    let vk::Extent3D { width, height, .. } = layout.desc().extent;
    let modifier = match layout.afbc {
        None => Modifier::Linear.code(),
        Some(Afbc { ytr: true, .. }) => afbc::MODIFIER_YTR,
        Some(_) => afbc::MODIFIER,
    };
    let (stride, bytes) = (layout.subresource(color).row_pitch as u32, layout.size() as u32);
    Layout { size: Size { width, height }, stride, bytes, modifier }
}

/// A presentation that has been submitted cannot be taken back, and a shortage that lasts loses the
/// device.
fn outlast_shortage<T>(wait: impl Fn() -> VkResult<T>) -> VkResult<T> {
    loop {
        match wait() {
            Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY) => {}
            outcome => return outcome,
        }
    }
}

fn health(chain: &Chain) -> VkResult<vk::Result> {
    match chain.health().map_err(failed)? {
        Fit::Exact => Ok(vk::Result::SUCCESS),
        Fit::Resized => Ok(vk::Result::SUBOPTIMAL_KHR),
        Fit::Refused => Err(vk::Result::ERROR_OUT_OF_DATE_KHR),
    }
}
