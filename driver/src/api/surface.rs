//! What a surface can show.

use std::sync::{Mutex, Weak};

use ash::{prelude::VkResult, vk};
use embla_present::{self as present, Gravity, Pacing, Size};

use super::PhysicalDevice;
use crate::resource::limits::IMAGE_SIDE;

pub struct Surface {
    pub(super) target: present::Surface,
    /// A token that lives while the surface has a swapchain that is not retired.
    pub(super) swapchain: Mutex<Weak<()>>,
}

const MODES: [(vk::PresentModeKHR, Pacing); 3] = [
    (vk::PresentModeKHR::IMMEDIATE, Pacing::Immediate),
    (vk::PresentModeKHR::MAILBOX, Pacing::Mailbox),
    (vk::PresentModeKHR::FIFO, Pacing::Fifo),
];

pub(super) fn pacing(mode: vk::PresentModeKHR) -> Pacing {
    MODES.iter().find(|row| row.0 == mode).map_or(Pacing::Fifo, |row| row.1)
}

const GRAVITIES: [(vk::PresentGravityFlagsEXT, Gravity); 3] = [
    (vk::PresentGravityFlagsEXT::MIN, Gravity::Start),
    (vk::PresentGravityFlagsEXT::CENTERED, Gravity::Centre),
    (vk::PresentGravityFlagsEXT::MAX, Gravity::End),
];

/// With none named, a frame goes in the top left corner, as X11 has it.
pub(super) fn gravity(flags: vk::PresentGravityFlagsEXT) -> Gravity {
    GRAVITIES.iter().find(|row| row.0 == flags).map_or(Gravity::Start, |row| row.1)
}

pub(super) fn extent(Size { width, height }: Size) -> vk::Extent2D {
    vk::Extent2D { width, height }
}

/// Closing a window is ordinary, so by default only a display that cannot be had is logged.
pub(super) fn failed(error: present::Error) -> vk::Result {
    use log::Level::{Error, Info, Warn};
    let (code, level) = match error {
        present::Error::OutOfMemory(_) => (vk::Result::ERROR_OUT_OF_DEVICE_MEMORY, Info),
        present::Error::InUse(_) => (vk::Result::ERROR_NATIVE_WINDOW_IN_USE_KHR, Error),
        _ => (vk::Result::ERROR_SURFACE_LOST_KHR, Warn),
    };
    log::log!(level, "{error}");
    code
}

impl Surface {
    pub fn new(target: Result<present::Surface, present::Error>) -> VkResult<Self> {
        Ok(Self { target: target.map_err(failed)?, swapchain: Mutex::default() })
    }

    pub fn is_supported(&self) -> VkResult<bool> {
        match self.target.describe() {
            Err(present::Error::UnsupportedVisual) => Ok(false),
            outcome => outcome.map(|_| true).map_err(failed),
        }
    }

    pub fn present_modes(&self) -> Vec<vk::PresentModeKHR> {
        let offered = MODES.iter().filter(|row| self.target.pacings().contains(&row.1));
        offered.map(|row| row.0).collect()
    }

    /// A swapchain can change between any of them. `first` leads, so that the shortest list has it.
    pub fn modes_compatible_with(&self, first: vk::PresentModeKHR) -> Vec<vk::PresentModeKHR> {
        let mut modes = self.present_modes();
        modes.sort_by_key(|&mode| mode != first);
        modes
    }

    /// Nothing is ever stretched. `limits` are the surface's own.
    pub fn report_scaling(
        &self,
        limits: &vk::SurfaceCapabilitiesKHR,
        it: &mut vk::SurfacePresentScalingCapabilitiesEXT,
    ) {
        let (mut scaling, mut gravity) = Default::default();
        let (mut least, mut most) = (limits.min_image_extent, limits.max_image_extent);
        if self.target.can_place_frames() {
            scaling = vk::PresentScalingFlagsEXT::ONE_TO_ONE;
            gravity = GRAVITIES.iter().fold(gravity, |all, row| all | row.0);
            least = vk::Extent2D { width: 1, height: 1 };
            most = most.width(most.width.max(IMAGE_SIDE)).height(most.height.max(IMAGE_SIDE));
        }
        it.supported_present_scaling = scaling;
        (it.supported_present_gravity_x, it.supported_present_gravity_y) = (gravity, gravity);
        (it.min_scaled_image_extent, it.max_scaled_image_extent) = (least, most);
    }

    pub fn formats(&self) -> Vec<vk::SurfaceFormatKHR> {
        use vk::Format as F;
        let formats: &[F] = match self.target {
            present::Surface::Headless => {
                &[F::B8G8R8A8_UNORM, F::B8G8R8A8_SRGB, F::R8G8B8A8_UNORM, F::R8G8B8A8_SRGB]
            }
            _ => &[F::B8G8R8A8_UNORM, F::B8G8R8A8_SRGB],
        };
        let color_space = vk::ColorSpaceKHR::SRGB_NONLINEAR;
        formats.iter().map(|&format| vk::SurfaceFormatKHR { format, color_space }).collect()
    }

    /// For one present mode, or else for FIFO, which needs the fewest images.
    pub fn capabilities(
        &self,
        device: &PhysicalDevice,
        mode: Option<vk::PresentModeKHR>,
    ) -> VkResult<vk::SurfaceCapabilitiesKHR> {
        use vk::CompositeAlphaFlagsKHR as Alpha;
        let info = self.target.describe().map_err(failed)?;
        let extent_or = |side| extent(info.size.unwrap_or(Size { width: side, height: side }));
        let given = |can, alpha| if can { alpha } else { Alpha::empty() };
        Ok(vk::SurfaceCapabilitiesKHR {
            min_image_count: self.target.min_images(mode.map_or(Pacing::Fifo, pacing)),
            max_image_count: super::Swapchain::MAX_IMAGES,
            // All ones says that the swapchain picks the size.
            current_extent: extent_or(u32::MAX),
            min_image_extent: extent_or(1),
            max_image_extent: extent_or(IMAGE_SIDE),
            max_image_array_layers: 1,
            supported_transforms: vk::SurfaceTransformFlagsKHR::IDENTITY,
            current_transform: vk::SurfaceTransformFlagsKHR::IDENTITY,
            supported_composite_alpha: Alpha::INHERIT
                | given(info.can_ignore_alpha, Alpha::OPAQUE)
                | given(info.can_blend_alpha, Alpha::PRE_MULTIPLIED),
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
