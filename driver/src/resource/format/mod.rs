//! Vulkan's formats in the hardware's terms.

mod features;
mod pack;
mod table;

use ash::vk;
use embla_compiler::abi::{ColorFormat, Numeric};
use embla_hw::format::{DepthTileFormat, PixelFormat, TileFormat, WritebackFormat, ZsFormat};

use crate::error::{Error, Result};

/// How the hardware stores a format, and what it can do with it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FormatInfo {
    /// The format of a texel or attribute. It covers only the depth of a depth format, and only the
    /// luma of a Y'CbCr one.
    pub(crate) pixel: PixelFormat,
    /// The size of a texel or a compressed block, in the first plane where there are several.
    pub(crate) bytes: u32,
    /// The texels across and down a block.
    pub(crate) block: [u32; 2],
    pub(crate) numeric: Numeric,
    /// Where the channels lie, for a format that can be packed channel by channel.
    pub(crate) color: Option<ColorFormat>,
    /// How the hardware's blender holds and writes the format. Other targets hold raw bits.
    pub(crate) blendable: Option<(TileFormat, WritebackFormat)>,
    pub(crate) depth: Option<(DepthTileFormat, ZsFormat)>,
    pub(crate) stencil: Option<StencilPlace>,
    /// The formats of the planes that follow a Y'CbCr format's luma, at half its width and height.
    pub(crate) chroma: &'static [vk::Format],
    vertex: bool,
    texel_buffer: bool,
    image: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StencilPlace {
    /// The last byte of each depth texel.
    TopByte,
    /// A second plane of bytes, as Mesa keeps it.
    OwnPlane,
}

impl FormatInfo {
    pub(crate) fn of(format: vk::Format) -> Result<&'static Self> {
        table::lookup(format).ok_or_else(|| Error::Unsupported(format!("the format {format:?}")))
    }

    pub(crate) fn is_compressed(&self) -> bool {
        self.block != [1, 1]
    }

    pub(crate) fn is_integer(&self) -> bool {
        matches!(self.numeric, Numeric::Uint | Numeric::Sint)
    }

    /// The bytes that a sample takes in the tile buffer.
    pub(crate) fn tile_bytes(&self) -> u32 {
        if self.blendable.is_some() { 4 } else { self.bytes }
    }
}

/// The aspects that a format has: colour, or depth and stencil.
pub fn format_aspects(format: vk::Format) -> vk::ImageAspectFlags {
    use vk::{Format as F, ImageAspectFlags as Aspect};
    match format {
        F::D16_UNORM | F::X8_D24_UNORM_PACK32 | F::D32_SFLOAT => Aspect::DEPTH,
        F::S8_UINT => Aspect::STENCIL,
        F::D16_UNORM_S8_UINT | F::D24_UNORM_S8_UINT | F::D32_SFLOAT_S8_UINT => {
            Aspect::DEPTH | Aspect::STENCIL
        }
        _ => Aspect::COLOR,
    }
}

/// An integer format that passes texels of `bytes` through a shader untouched.
pub(crate) fn raw_format(bytes: u32) -> vk::Format {
    match bytes {
        1 => vk::Format::R8_UINT,
        2 => vk::Format::R16_UINT,
        4 => vk::Format::R32_UINT,
        8 => vk::Format::R32G32_UINT,
        _ => vk::Format::R32G32B32A32_UINT,
    }
}
