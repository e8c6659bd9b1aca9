//! Swapchains: linear images that the queue's thread shows once the GPU has finished them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ash::{prelude::VkResult, vk};
use embla_winsys::present::{Fit, Frame, Presenter, Size};

use super::{Device, DeviceMemory, Image, Submission, Surface, surface};
use crate::pipe::{ImageDesc, ImageLayout};

pub struct SwapchainDesc {
    pub image_count: u32,
    pub format: vk::Format,
    pub extent: vk::Extent2D,
    pub usage: vk::ImageUsageFlags,
    pub image_flags: vk::ImageCreateFlags,
}

pub struct Swapchain(Arc<Shared>);

/// The part that the queue's thread uses too.
struct Shared {
    memories: Vec<DeviceMemory>,
    pixels: vk::SubresourceLayout,
    /// Taken with the swapchain, after which the application may close its display.
    presenter: Mutex<Option<Presenter>>,
    status: Mutex<Status>,
}

struct Status {
    /// Neither the application nor the queue has these. The longest unused comes first.
    free_images: VecDeque<u32>,
    /// `SUBOPTIMAL` or an error. It lasts.
    health: VkResult<()>,
}

impl Status {
    fn is_broken(&self) -> bool {
        self.health.is_err_and(|code| code != vk::Result::SUBOPTIMAL_KHR)
    }
}

impl Swapchain {
    pub const TILING: vk::ImageTiling = vk::ImageTiling::LINEAR;

    /// Also gives the swapchain's images, by index.
    pub fn new(
        device: &Device,
        surface: &Surface,
        desc: &SwapchainDesc,
    ) -> VkResult<(Self, Vec<Image>)> {
        let image_desc = ImageDesc {
            ty: vk::ImageType::TYPE_2D,
            format: desc.format,
            extent: desc.extent.into(),
            levels: 1,
            layers: 1,
            samples: 1,
            tiling: Self::TILING,
            usage: desc.usage,
            flags: desc.image_flags,
        };
        let layout = ImageLayout::new(&image_desc)?;
        let (mut images, mut memories) = (Vec::new(), Vec::new());
        for _ in 0..desc.image_count {
            let (image, memory) =
                (Image::new(&image_desc)?, DeviceMemory::new(device, layout.size())?);
            image.bind(&memory, 0);
            images.push(image);
            memories.push(memory);
        }
        let size = Size { width: desc.extent.width, height: desc.extent.height };
        let color = vk::ImageSubresource::default().aspect_mask(vk::ImageAspectFlags::COLOR);
        let shared = Shared {
            memories,
            pixels: layout.subresource(color),
            presenter: Mutex::new(Some(surface.0.presenter(size).map_err(surface::lost)?)),
            status: Mutex::new(Status {
                free_images: (0..desc.image_count).collect(),
                health: Ok(()),
            }),
        };
        Ok((Self(Arc::new(shared)), images))
    }

    /// The memory of an image, for another that the application makes to alias it.
    pub fn memory(&self, index: u32) -> &DeviceMemory {
        &self.0.memories[index as usize]
    }

    /// Gives an image that is ready for use at once. See also `health`.
    pub fn acquire(&self, device: &Device, timeout: Duration) -> VkResult<u32> {
        let outcome = device.monitor.wait(timeout, || {
            let status = self.0.status();
            status.is_broken() || !status.free_images.is_empty()
        });
        match outcome {
            Err(vk::Result::TIMEOUT) if timeout.is_zero() => return Err(vk::Result::NOT_READY),
            outcome => outcome?,
        }
        let mut status = self.0.status();
        if status.is_broken() {
            status.health?;
        }
        status.free_images.pop_front().ok_or(vk::Result::NOT_READY)
    }

    /// What earlier presentations found: `SUBOPTIMAL` after a resize, or a lost surface.
    pub fn health(&self) -> VkResult<()> {
        self.0.status().health
    }

    /// Makes `submission` show an image after all earlier work, and free it.
    pub fn present(&self, index: u32, submission: &mut Submission) {
        let shared = self.0.clone();
        submission.then(move || {
            let outcome = shared.show(index);
            let mut status = shared.status();
            if outcome.is_err() && !status.is_broken() {
                status.health = outcome;
            }
            status.free_images.push_back(index);
        });
    }
}

impl Drop for Swapchain {
    fn drop(&mut self) {
        self.0.presenter().take();
    }
}

impl Shared {
    fn status(&self) -> MutexGuard<'_, Status> {
        self.status.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn presenter(&self) -> MutexGuard<'_, Option<Presenter>> {
        self.presenter.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn show(&self, index: u32) -> VkResult<()> {
        let frame = Frame {
            memory: self.memories[index as usize].memory.mapping()?,
            offset: self.pixels.offset as usize,
            stride: self.pixels.row_pitch as usize,
        };
        let shown = self.presenter().as_mut().map(|presenter| presenter.present(frame));
        match shown.transpose().map_err(surface::lost)? {
            Some(Fit::Resized) => Err(vk::Result::SUBOPTIMAL_KHR),
            _ => Ok(()),
        }
    }
}
