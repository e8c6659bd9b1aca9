//! `VK_KHR_display`: each display has one plane, which fills its screen.

use ash::vk;
use embla_present::kms::{Display, Mode};

use super::surface::extent;

/// The name points into `display`.
pub fn properties(display: &Display) -> vk::DisplayPropertiesKHR<'static> {
    vk::DisplayPropertiesKHR { display_name: display.name().as_ptr(), ..Default::default() }
        .physical_dimensions(extent(display.millimetres()))
        .physical_resolution(extent(display.modes()[0].size()))
        .supported_transforms(vk::SurfaceTransformFlagsKHR::IDENTITY)
}

pub fn parameters(mode: &Mode) -> vk::DisplayModeParametersKHR {
    let (visible_region, refresh_rate) = (extent(mode.size()), mode.millihertz());
    vk::DisplayModeParametersKHR { visible_region, refresh_rate }
}

/// We make up no timings, so this is one of the display's own: the nearest, if its rate is within
/// half a percent, as 59.94 is of 60.
pub fn find_mode(display: &Display, wanted: vk::DisplayModeParametersKHR) -> Option<&Mode> {
    let error = |mode: &&Mode| mode.millihertz().abs_diff(wanted.refresh_rate);
    let sized = display.modes().iter().filter(|mode| extent(mode.size()) == wanted.visible_region);
    sized.min_by_key(error).filter(|mode| error(mode) <= wanted.refresh_rate / 200)
}

pub fn plane_capabilities(mode: &Mode) -> vk::DisplayPlaneCapabilitiesKHR {
    let whole = extent(mode.size());
    vk::DisplayPlaneCapabilitiesKHR::default()
        .supported_alpha(vk::DisplayPlaneAlphaFlagsKHR::OPAQUE)
        .min_src_extent(whole)
        .max_src_extent(whole)
        .min_dst_extent(whole)
        .max_dst_extent(whole)
}
