//! The formats of texels, attributes and varyings.

use super::Swizzle;
use crate::declare::{choices, word};

choices! {
    /// How a value is stored. Channels are named from the lowest bit up. The formats with one or
    /// two bits a channel, which Mesa never uses, are left out.
    pub enum Format {
        /// Has no storage: loads give what the swizzle says, and stores are dropped.
        Constant = 95,
        Etc2Rgb8 = 1,
        Etc2R11Unorm = 2,
        Etc2Rgba8 = 3,
        Etc2Rg11Unorm = 4,
        Nxr = 6,
        Bc1Unorm = 7,
        Bc2Unorm = 8,
        Bc3Unorm = 9,
        Bc4Unorm = 10,
        Bc4Snorm = 11,
        Bc5Unorm = 12,
        Bc5Snorm = 13,
        Bc6hUf16 = 14,
        Bc6hSf16 = 15,
        Bc7Unorm = 16,
        Etc2R11Snorm = 17,
        Etc2Rg11Snorm = 18,
        Etc2Rgb8a1 = 19,
        Astc3dLdr = 20,
        Astc3dHdr = 21,
        Astc2dLdr = 22,
        Astc2dHdr = 23,
        Rgb565 = 64,
        Rgb5A1Unorm = 65,
        A1Bgr5Unorm = 66,
        Rgb10A2Unorm = 67,
        A2Bgr10Unorm = 68,
        Rgb10A2Snorm = 69,
        A2Bgr10Snorm = 70,
        Rgb10A2Uint = 71,
        A2Bgr10Uint = 72,
        Rgb10A2Sint = 73,
        A2Bgr10Sint = 74,
        Rgb332Unorm = 75,
        Bgr233Unorm = 76,
        /// Depth in the low 24 bits.
        Z24x8Unorm = 77,
        X8z24 = 78,
        X32S8x24 = 79,
        X24s8X32 = 80,
        R32Fixed = 81,
        Rg32Fixed = 82,
        Rgb32Fixed = 83,
        Rgba32Fixed = 84,
        TilebufferNative = 85,
        R11fG11fB10f = 89,
        B10fG11fR11f = 90,
        R9fG9fB9fE5f = 91,
        E5fB9fG9fR9f = 92,
        Snap2 = 93,
        /// Four floats, with x and y rounded to 1/256: a vertex's position.
        Snap4 = 94,
        R4Snorm = 98,
        R8Snorm = 99,
        R16Snorm = 100,
        R32Snorm = 101,
        R64Snorm = 102,
        Rg4Snorm = 106,
        Rg8Snorm = 107,
        Rg16Snorm = 108,
        Rg32Snorm = 109,
        Rg64Snorm = 110,
        Rgb4Snorm = 114,
        Rgb8Snorm = 115,
        Rgb16Snorm = 116,
        Rgb32Snorm = 117,
        Rgb64Snorm = 118,
        Rgba4Snorm = 122,
        Rgba8Snorm = 123,
        Rgba16Snorm = 124,
        Rgba32Snorm = 125,
        Rgba64Snorm = 126,
        R4Uint = 130,
        R8Uint = 131,
        R16Uint = 132,
        R32Uint = 133,
        R64Uint = 134,
        R64Float = 135,
        Rg4Uint = 138,
        Rg8Uint = 139,
        Rg16Uint = 140,
        Rg32Uint = 141,
        Rg64Uint = 142,
        Rg64Float = 143,
        Rgb4Uint = 146,
        Rgb8Uint = 147,
        Rgb16Uint = 148,
        Rgb32Uint = 149,
        Rgb64Uint = 150,
        Rgb64Float = 151,
        Rgba4Uint = 154,
        Rgba8Uint = 155,
        Rgba16Uint = 156,
        Rgba32Uint = 157,
        Rgba64Uint = 158,
        Rgba64Float = 159,
        R4Unorm = 162,
        R8Unorm = 163,
        R16Unorm = 164,
        R32Unorm = 165,
        R64Unorm = 166,
        R32Float = 167,
        Rg4Unorm = 170,
        Rg8Unorm = 171,
        Rg16Unorm = 172,
        Rg32Unorm = 173,
        Rg64Unorm = 174,
        Rg32Float = 175,
        Rgb4Unorm = 178,
        Rgb8Unorm = 179,
        Rgb16Unorm = 180,
        Rgb32Unorm = 181,
        Rgb64Unorm = 182,
        Rgb32Float = 183,
        Rgba4Unorm = 186,
        Rgba8Unorm = 187,
        Rgba16Unorm = 188,
        Rgba32Unorm = 189,
        Rgba64Unorm = 190,
        Rgba32Float = 191,
        R4Sint = 194,
        R8Sint = 195,
        R16Sint = 196,
        R32Sint = 197,
        R64Sint = 198,
        R16Float = 199,
        Rg4Sint = 202,
        Rg8Sint = 203,
        Rg16Sint = 204,
        Rg32Sint = 205,
        Rg64Sint = 206,
        Rg16Float = 207,
        Rgb4Sint = 210,
        Rgb8Sint = 211,
        Rgb16Sint = 212,
        Rgb32Sint = 213,
        Rgb64Sint = 214,
        Rgb16Float = 215,
        Rgba4Sint = 218,
        Rgba8Sint = 219,
        Rgba16Sint = 220,
        Rgba32Sint = 221,
        Rgba64Sint = 222,
        Rgba16Float = 223,
    }
}

/// What the bits of a channel mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Numeric {
    Unorm,
    Snorm,
    Uint,
    Sint,
    Float,
}

/// A format whose channels are all alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Regular {
    pub numeric: Numeric,
    pub channels: u32,
    pub bits: u32,
}

/// The size field of a float format, whose class then gives the width.
const FLOAT_SIZE: u16 = 7;

impl Format {
    /// The channels of a regular format, whose code is `class << 5 | (channels - 1) << 3 | size`.
    pub const fn regular(self) -> Option<Regular> {
        let code = self.into_bits();
        let (numeric, bits) = match (code >> 5, code & 7) {
            (4, FLOAT_SIZE) => (Numeric::Float, 64),
            (5, FLOAT_SIZE) => (Numeric::Float, 32),
            (6, FLOAT_SIZE) => (Numeric::Float, 16),
            (3, size) => (Numeric::Snorm, 1 << size),
            (4, size) => (Numeric::Uint, 1 << size),
            (5, size) => (Numeric::Unorm, 1 << size),
            (6, size) => (Numeric::Sint, 1 << size),
            _ => return None,
        };
        Some(Regular { numeric, channels: (code as u32 >> 3 & 3) + 1, bits })
    }

    /// The regular format with these channels, if there is one.
    pub fn from_regular(numeric: Numeric, channels: u32, bits: u32) -> Option<Self> {
        let wanted = Some(Regular { numeric, channels, bits });
        Self::ALL.iter().copied().find(|format| format.regular() == wanted)
    }

    /// A compressed format's bit in the `TEXTURE_FEATURES0` parameter.
    pub const fn feature_bit(self) -> Option<u32> {
        1u32.checked_shl(self.into_bits() as u32)
    }
}

word! {
    /// A format as descriptors hold it, in 22 bits.
    pub struct PixelFormat(u32) {
        #[bits(12, default = Swizzle::RGBA)] pub swizzle: Swizzle,
        #[bits(8, default = Format::Constant)] pub format: Format,
        pub srgb: bool,
        pub big_endian: bool,
        #[bits(10)] pub outside: u32,
    }
}

impl PixelFormat {
    pub const fn of(format: Format, swizzle: Swizzle) -> Self {
        Self::new().with_format(format).with_swizzle(swizzle)
    }
}
