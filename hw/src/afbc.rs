//! Arm Frame Buffer Compression as v5 has it: sparse 16x16 superblocks, with headers in rows.
//!
//! A surface is a header for each superblock, then a body with a slot for each as large as its
//! pixels. A header of zeros is a superblock of zeros. Sources: Mesa's `pan_afbc.c`,
//! `pan_layout.c` and `pan_resource.c`, and Linux's `drm_fourcc.h`.

use crate::format::{Format, WritebackFormat, ZsFormat};

/// The side of a superblock, in pixels.
pub const SUPERBLOCK: u32 = 16;
/// The side of a subblock, which is coded by itself and has its size in the header.
pub const SUBBLOCK: u32 = 4;
/// Of one superblock.
pub const HEADER_BYTES: u32 = 16;
/// Of a surface's first header, and of its body.
pub const ALIGN: u64 = 64;

/// `DRM_FORMAT_MOD_ARM_AFBC(AFBC_FORMAT_MOD_BLOCK_SIZE_16x16 | AFBC_FORMAT_MOD_SPARSE)`.
pub const MODIFIER: u64 = 0x08 << 56 | 1 << 6 | 1;
/// The same with `AFBC_FORMAT_MOD_YTR`, the lossless colour transform.
pub const MODIFIER_YTR: u64 = MODIFIER | 1 << 4;

/// The bit of a texture's surface pointer that says YTR. The surface's row stride is zero.
pub const YTR_TAG: u64 = 1;

/// The channels that the compressor sees. Their order and sRGB are no concern of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    R8,
    R8G8,
    R5G6B5,
    R4G4B4A4,
    R5G5B5A1,
    R8G8B8,
    R8G8B8A8,
    R10G10B10A2,
}

impl Mode {
    pub const ALL: [Self; 8] = [
        Self::R8,
        Self::R8G8,
        Self::R5G6B5,
        Self::R4G4B4A4,
        Self::R5G5B5A1,
        Self::R8G8B8,
        Self::R8G8B8A8,
        Self::R10G10B10A2,
    ];

    /// `None` if a target of this format cannot be compressed.
    pub const fn of_target(format: WritebackFormat) -> Option<Self> {
        Some(match format {
            WritebackFormat::R8 => Self::R8,
            WritebackFormat::R8G8 => Self::R8G8,
            WritebackFormat::R5G6B5 => Self::R5G6B5,
            WritebackFormat::R4G4B4A4 => Self::R4G4B4A4,
            WritebackFormat::R5G5B5A1 => Self::R5G5B5A1,
            WritebackFormat::R8G8B8 => Self::R8G8B8,
            WritebackFormat::R8G8B8A8 => Self::R8G8B8A8,
            WritebackFormat::R10G10B10A2 => Self::R10G10B10A2,
            _ => return None,
        })
    }

    pub const fn of_depth(format: ZsFormat) -> Option<Self> {
        match format {
            ZsFormat::D16 => Some(Self::R8G8),
            ZsFormat::D24X8 | ZsFormat::D24S8 => Some(Self::R8G8B8A8),
            _ => None,
        }
    }

    /// `R16Unorm` stands for 16-bit depth, and `Rgba8Uint` for the stencil of `D24S8`.
    pub const fn of_texture(format: Format) -> Option<Self> {
        Some(match format {
            Format::R8Unorm => Self::R8,
            Format::Rg8Unorm | Format::R16Unorm => Self::R8G8,
            Format::Rgb565 => Self::R5G6B5,
            Format::Rgba4Unorm => Self::R4G4B4A4,
            Format::Rgb5A1Unorm => Self::R5G5B5A1,
            Format::Rgb8Unorm => Self::R8G8B8,
            Format::Rgba8Unorm | Format::Z24x8Unorm | Format::Rgba8Uint => Self::R8G8B8A8,
            Format::Rgb10A2Unorm => Self::R10G10B10A2,
            _ => return None,
        })
    }

    /// The bits of each channel, from the lowest up.
    pub const fn channels(self) -> &'static [u32] {
        match self {
            Self::R8 => &[8],
            Self::R8G8 => &[8, 8],
            Self::R5G6B5 => &[5, 6, 5],
            Self::R4G4B4A4 => &[4, 4, 4, 4],
            Self::R5G5B5A1 => &[5, 5, 5, 1],
            Self::R8G8B8 => &[8, 8, 8],
            Self::R8G8B8A8 => &[8, 8, 8, 8],
            Self::R10G10B10A2 => &[10, 10, 10, 2],
        }
    }

    pub const fn pixel_bytes(self) -> u32 {
        match self {
            Self::R8 => 1,
            Self::R8G8 | Self::R5G6B5 | Self::R4G4B4A4 | Self::R5G5B5A1 => 2,
            Self::R8G8B8 => 3,
            Self::R8G8B8A8 | Self::R10G10B10A2 => 4,
        }
    }

    /// YTR needs three channels of colour. Mesa also keeps it from sRGB images, and depth has none.
    pub const fn allows_ytr(self) -> bool {
        self.channels().len() >= 3
    }

    /// The room that a superblock has in the body.
    pub const fn slot_bytes(self) -> u32 {
        SUPERBLOCK * SUPERBLOCK * self.pixel_bytes()
    }
}

/// One level of one layer. No descriptor of v5 has a stride for its headers: the width of the
/// framebuffer or of the texture's level gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub mode: Mode,
    /// In superblocks.
    pub columns: u32,
    pub rows: u32,
}

impl Layout {
    pub const fn new(mode: Mode, width: u32, height: u32) -> Self {
        Self { mode, columns: width.div_ceil(SUPERBLOCK), rows: height.div_ceil(SUPERBLOCK) }
    }

    pub const fn superblocks(self) -> u64 {
        self.columns as u64 * self.rows as u64
    }

    /// With their padding, so also the offset of the body.
    pub const fn header_bytes(self) -> u64 {
        (self.superblocks() * HEADER_BYTES as u64).next_multiple_of(ALIGN)
    }

    pub const fn body_bytes(self) -> u64 {
        self.superblocks() * self.mode.slot_bytes() as u64
    }

    /// Also the surface stride of a texture's surface.
    pub const fn bytes(self) -> u64 {
        self.header_bytes() + self.body_bytes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_those_of_mesas_example_and_round_up() {
        let sizes = |layout: Layout| (layout.header_bytes(), layout.body_bytes());
        assert_eq!(sizes(Layout::new(Mode::R8G8B8A8, 64, 64)), (256, 16384));
        assert_eq!(sizes(Layout::new(Mode::R5G6B5, 17, 1)), (64, 1024));
        assert_eq!([MODIFIER, MODIFIER_YTR], [0x0800_0000_0000_0041, 0x0800_0000_0000_0051]);
    }
}
