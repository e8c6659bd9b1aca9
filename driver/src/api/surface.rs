//! What a surface can show.

use ash::{prelude::VkResult, vk};
use embla_winsys::present;

use super::PhysicalDevice;
use crate::pipe::limits::IMAGE_SIDE;

pub struct Surface(pub present::Surface);

pub(super) fn lost(error: present::Error) -> vk::Result {
    log::warn!("the surface is lost: {error}");
    vk::Result::ERROR_SURFACE_LOST_KHR
}

impl Surface {
    /// A frame is copied to the window as soon as it is finished, whatever the mode.
    pub const PRESENT_MODES: [vk::PresentModeKHR; 3] =
        [vk::PresentModeKHR::IMMEDIATE, vk::PresentModeKHR::MAILBOX, vk::PresentModeKHR::FIFO];

    pub fn is_supported(&self) -> VkResult<bool> {
        match self.0.window() {
            Err(present::Error::UnsupportedVisual) => Ok(false),
            outcome => outcome.map(|_| true).map_err(lost),
        }
    }

    pub fn formats(&self) -> Vec<vk::SurfaceFormatKHR> {
        use vk::Format as F;
        let formats: &[F] = match self.0 {
            present::Surface::Headless => {
                &[F::B8G8R8A8_UNORM, F::B8G8R8A8_SRGB, F::R8G8B8A8_UNORM, F::R8G8B8A8_SRGB]
            }
            present::Surface::X11 { .. } => &[F::B8G8R8A8_UNORM, F::B8G8R8A8_SRGB],
        };
        let color_space = vk::ColorSpaceKHR::SRGB_NONLINEAR;
        formats.iter().map(|&format| vk::SurfaceFormatKHR { format, color_space }).collect()
    }

    pub fn capabilities(&self, device: &PhysicalDevice) -> VkResult<vk::SurfaceCapabilitiesKHR> {
        use vk::CompositeAlphaFlagsKHR as Alpha;
        let window = self.0.window().map_err(lost)?;
        let extent_or = |side| match window {
            Some(window) => vk::Extent2D { width: window.size.width, height: window.size.height },
            None => vk::Extent2D { width: side, height: side },
        };
        let has_alpha = window.is_some_and(|window| window.has_alpha);
        Ok(vk::SurfaceCapabilitiesKHR {
            min_image_count: 2,
            max_image_count: 0,
            // All ones says that the swapchain picks the size.
            current_extent: extent_or(u32::MAX),
            min_image_extent: extent_or(1),
            max_image_extent: extent_or(IMAGE_SIDE),
            max_image_array_layers: 1,
            supported_transforms: vk::SurfaceTransformFlagsKHR::IDENTITY,
            current_transform: vk::SurfaceTransformFlagsKHR::IDENTITY,
            supported_composite_alpha: Alpha::INHERIT
                | if has_alpha { Alpha::PRE_MULTIPLIED } else { Alpha::OPAQUE },
            supported_usage_flags: swapchain_usage(device),
        })
    }
}

fn swapchain_usage(device: &PhysicalDevice) -> vk::ImageUsageFlags {
    use vk::ImageUsageFlags as Usage;
    let features = device.format_properties(vk::Format::B8G8R8A8_UNORM).linear_tiling_features;
    let storage = features.contains(vk::FormatFeatureFlags::STORAGE_IMAGE);
    Usage::TRANSFER_SRC
        | Usage::TRANSFER_DST
        | Usage::SAMPLED
        | Usage::COLOR_ATTACHMENT
        | Usage::INPUT_ATTACHMENT
        | if storage { Usage::STORAGE } else { Usage::empty() }
}
