//! Which images are compressed. Source: `panfrost_should_afbc` in Mesa's `pan_resource.c`.
//!
//! Only the tile buffer writes AFBC and only textures read it. Mesa converts an image once it is used
//! in any other way, but Vulkan fixes a layout at creation, so the usage must rule that out.

use ash::vk::{self, ImageCreateFlags as Flags, ImageUsageFlags as Usage};
use embla_compiler::abi::Numeric;
use embla_hw::afbc::{Mode, SUPERBLOCK};

use super::device::Device;
use super::format::FormatInfo;
use super::gpu::GpuInfo;
use super::layout::ImageDesc;

/// A smaller texture stays in the caches, and would gain nothing for the pass that uploads it.
const LEAST_TEXTURE_TEXELS: u32 = 64 * 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Afbc {
    pub(crate) mode: Mode,
    /// The lossless colour transform.
    pub(crate) ytr: bool,
}

impl Afbc {
    /// The best that an image can have. `view_formats` is its `VkImageFormatListCreateInfo`.
    pub(super) fn possible(
        device: &Device,
        desc: &ImageDesc,
        view_formats: &[vk::Format],
    ) -> Option<Self> {
        let format = FormatInfo::of(desc.format).ok()?;
        let mode = format.afbc_mode()?;
        let is_cube_array = desc.flags.contains(Flags::CUBE_COMPATIBLE) && desc.layers > 6;
        // One aspect could not be discarded without the other.
        let has_two_layouts = format.stencil.is_some() && device.options.separate_stencil_layouts;
        let is_allowed = device.compresses()
            && device.gpu().may_compress(desc.format, desc.ty, desc.usage)
            && desc.samples == 1
            && (Flags::CUBE_COMPATIBLE | Flags::MUTABLE_FORMAT).contains(desc.flags)
            && !(is_cube_array || has_two_layouts)
            && !(desc.flags.contains(Flags::MUTABLE_FORMAT) && view_formats.is_empty());
        let mut ytr = mode.allows_ytr() && format.depth.is_none();
        for &view in view_formats.iter().chain([&desc.format]) {
            let view = FormatInfo::of(view).ok().filter(|view| view.afbc_mode() == Some(mode))?;
            ytr &= view.numeric != Numeric::Srgb;
        }
        is_allowed.then_some(Self { mode, ytr })
    }

    pub(super) fn pays(self, desc: &ImageDesc) -> bool {
        let vk::Extent3D { width, height, .. } = desc.extent;
        let is_drawn =
            desc.usage.intersects(Usage::COLOR_ATTACHMENT | Usage::DEPTH_STENCIL_ATTACHMENT);
        // An upload takes a thread for each texel, however few its bytes.
        let is_worth_uploading = match self.mode.pixel_bytes() {
            4 => is_drawn || width * height >= LEAST_TEXTURE_TEXELS,
            bytes => is_drawn && (bytes > 1 || !desc.usage.contains(Usage::TRANSFER_DST)),
        };
        width.min(height) > SUPERBLOCK && is_worth_uploading
    }
}

impl GpuInfo {
    /// Whether some image of this kind can be compressed.
    pub(crate) fn may_compress(&self, format: vk::Format, ty: vk::ImageType, usage: Usage) -> bool {
        let allowed = Usage::SAMPLED
            | Usage::COLOR_ATTACHMENT
            | Usage::DEPTH_STENCIL_ATTACHMENT
            | Usage::INPUT_ATTACHMENT
            | Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST;
        let has_mode = FormatInfo::of(format).is_ok_and(|info| info.afbc_mode().is_some());
        self.has_afbc && has_mode && ty == vk::ImageType::TYPE_2D && allowed.contains(usage)
    }
}

impl FormatInfo {
    pub(crate) fn afbc_mode(&self) -> Option<Mode> {
        match (self.blendable, self.depth) {
            (Some((_, writeback)), _) => Mode::of_target(writeback),
            (_, Some((_, writeback))) => Mode::of_depth(writeback),
            _ => None,
        }
    }
}

/// A format in which texels pass from a texture to a compressed target unchanged.
pub(crate) fn exact_format(mode: Mode) -> vk::Format {
    match mode {
        Mode::R8 => vk::Format::R8_UNORM,
        Mode::R8G8 => vk::Format::R8G8_UNORM,
        Mode::R5G6B5 => vk::Format::B5G6R5_UNORM_PACK16,
        Mode::R4G4B4A4 => vk::Format::A4B4G4R4_UNORM_PACK16,
        Mode::R5G5B5A1 => vk::Format::A1R5G5B5_UNORM_PACK16,
        Mode::R8G8B8 => vk::Format::R8G8B8_UNORM,
        Mode::R8G8B8A8 => vk::Format::R8G8B8A8_UNORM,
        Mode::R10G10B10A2 => vk::Format::A2B10G10R10_UNORM_PACK32,
    }
}
