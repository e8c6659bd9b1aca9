//! Swapchains: their images, and the point in the queue's work at which each is shown.

use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use ash::{prelude::VkResult, vk};
use embla_hw::afbc;
use embla_present::{Chain, ChainDesc, Damage, Fit, Layout, Pacing, Rectangle, Request, Size};
use embla_winsys::Deadline;

use super::surface::{failed, gravity, pacing};
use super::{Device, DeviceMemory, Fence, Image, Queue, Submission, Surface, SyncPoint};
use crate::lock;
use crate::resource::afbc::Afbc;
use crate::resource::limits::IMAGE_SIDE;
use crate::resource::{ImageDesc, ImageLayout, ImageSharing, Modifier, Timeline};

/// How soon a wait for a frame notices that its swapchain is retired, or its device lost.
const WAIT_SLICE: Duration = Duration::from_millis(20);

pub struct SwapchainDesc {
    pub image_count: u32,
    pub format: vk::Format,
    pub extent: vk::Extent2D,
    pub usage: vk::ImageUsageFlags,
    pub image_flags: vk::ImageCreateFlags,
    pub present_mode: vk::PresentModeKHR,
    /// The application lists its present modes, and so has asked how many images each needs.
    pub has_exact_count: bool,
    pub alpha: vk::CompositeAlphaFlagsKHR,
    /// For x and y, if frames are to be shown one to one in a surface of any size.
    pub gravity: Option<[vk::PresentGravityFlagsEXT; 2]>,
}

/// One swapchain's part of `vkQueuePresentKHR`.
pub struct Presentation<'a> {
    pub index: u32,
    /// Zero for none.
    pub id: u64,
    /// For this frame and the later ones.
    pub mode: Option<vk::PresentModeKHR>,
    /// Empty for the whole image.
    pub damage: &'a [vk::RectLayerKHR],
    pub fence: Option<&'a Fence>,
}

pub struct Swapchain {
    /// What the swapchain has until it is retired.
    active: RwLock<Option<Active>>,
    pacing: Mutex<Pacing>,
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
        let pacing = pacing(desc.present_mode);
        let is_enough = desc.has_exact_count || pacing == Pacing::Fifo;
        let least = if is_enough { 0 } else { surface.target.min_images(pacing) };
        let chain_desc = ChainDesc {
            linear: frame_layout(&linear),
            compressed: &Vec::from_iter(compressed.iter().map(frame_layout)),
            images: desc.image_count.max(least) as usize,
            gravity: desc.gravity.map(|axes| axes.map(gravity)),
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
        let (pacing, timeline) = (Mutex::new(pacing), Arc::clone(device.timeline()));
        Ok((Self { active, pacing, layout, memories, timeline }, images))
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

    /// Takes back images that were acquired and not presented.
    pub fn release(&self, indices: &[u32]) {
        if let Some(Active { chain, .. }) = &*self.active() {
            indices.iter().for_each(|&index| chain.give_back(index as usize));
        }
    }

    /// Submits `submission`, and shows an image after it and all earlier work. The fence signals
    /// when that work has ended, since a window system holds its own references to what it shows.
    pub fn present(
        &self,
        queue: &Queue,
        presentation: &Presentation<'_>,
        mut submission: Submission,
    ) -> VkResult<()> {
        let (active, fence) = (self.active(), presentation.fence);
        let Some(Active { chain, .. }) = &*active else {
            // The semaphores are waited for all the same.
            return queue
                .submit(vec![submission], fence)
                .and(Err(vk::Result::ERROR_OUT_OF_DATE_KHR));
        };
        match chain.defer(self.request(presentation)) {
            Ok(frame) => {
                submission.show(frame);
                queue.submit(vec![submission], fence)?;
            }
            Err(request) => {
                let (sync_file, end) = (submission.sync_file(), SyncPoint::flag(false));
                submission.reach(Some(end.clone()));
                queue.submit(vec![submission], fence)?;
                let file = outlast_shortage(|| sync_file.wait(&self.timeline))?;
                if file.is_some_and(|file| !chain.add_fence(request.image, file)) {
                    outlast_shortage(|| self.timeline.wait(Duration::MAX, || end.is_reached()))?;
                }
                chain.commit(&request);
            }
        }
        health(chain)?.result()
    }

    fn request(&self, &Presentation { index, id, mode, damage, .. }: &Presentation<'_>) -> Request {
        let mut current = lock(&self.pacing);
        *current = mode.map_or(*current, pacing);
        let image = self.layout.desc().extent;
        let clip = |start: i32, length: u32, side: u32| {
            let ends = [start.into(), i64::from(start) + i64::from(length)];
            let [start, end] = ends.map(|at: i64| at.clamp(0, side.into()) as u32);
            (start, end - start)
        };
        let clipped = damage.iter().map(|vk::RectLayerKHR { offset, extent, .. }| {
            let (x, width) = clip(offset.x, extent.width, image.width);
            let (y, height) = clip(offset.y, extent.height, image.height);
            Rectangle { x, y, size: Size { width, height } }
        });
        Request { image: index as usize, pacing: *current, id, damage: Damage::of(clipped) }
    }

    /// Waits until the frame with this id, or a later one, has been shown. Other threads may use
    /// the swapchain meanwhile, and even retire it.
    pub fn wait_until_shown(&self, id: u64, timeout: Duration) -> VkResult<()> {
        let deadline = Deadline::after(timeout);
        loop {
            let active = self.active();
            let Active { chain, .. } = active.as_ref().ok_or(vk::Result::ERROR_OUT_OF_DATE_KHR)?;
            if chain.wait_until_shown(id, deadline.min(Deadline::after(WAIT_SLICE))) {
                return Ok(());
            }
            self.timeline.check()?;
            // A swapchain that is only suboptimal still shows its frames.
            let _ = health(chain)?;
            if deadline.remaining().is_zero() {
                return Err(vk::Result::TIMEOUT);
            }
        }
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
