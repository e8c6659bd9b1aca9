//! Textures, their surfaces, and samplers.

use super::field::{minus_one, plus_one};
use super::{CompareFunc, Reserved};
use crate::GpuVa;
use crate::declare::{choices, descriptor, word};
use crate::format::{PixelFormat, Swizzle};

choices! {
    pub enum TextureDimension {
        Cube = 0,
        D1 = 1,
        D2 = 2,
        D3 = 3,
    }

    pub enum TextureLayout {
        Linear = 2,
        /// U-interleaved tiles of 16x16 texels, or of 4x4 compressed blocks.
        Tiled = 1,
        /// A surface's pointer names its headers: see [`afbc`](crate::afbc).
        Afbc = 12,
    }

    /// The form of the records that follow a texture.
    pub enum SurfaceType {
        /// [`Surface`], the only one that Mesa uses.
        Wide64WithStrides = 3,
        Narrow32 = 0,
        Wide64 = 1,
        Narrow32WithRowStride = 2,
    }

    pub enum MipmapMode {
        Nearest = 0,
        PerformanceTrilinear = 2,
        Trilinear = 3,
    }

    pub enum Wrap {
        ClampToEdge = 9,
        Repeat = 8,
        /// OpenGL's `GL_CLAMP`: the coordinate is clamped, and filtering then reaches the border.
        Clamp = 10,
        ClampToBorder = 11,
        MirroredRepeat = 12,
        MirroredClampToEdge = 13,
        MirroredClamp = 14,
        MirroredClampToBorder = 15,
    }

    /// One side of a 2D ASTC block. A surface's pointer holds the width in bits 0 to 2 and the
    /// height in bits 3 to 5. Source: Mesa's `pan_texture.c`.
    pub enum AstcSide {
        Four = 0,
        Five = 1,
        Six = 2,
        Eight = 4,
        Ten = 6,
        Twelve = 7,
    }
}

impl AstcSide {
    pub fn from_texels(texels: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|side| side.texels() == Some(texels))
    }

    pub const fn texels(self) -> Option<u32> {
        match self {
            Self::Invalid => None,
            Self::Twelve => Some(12),
            _ => Some(self as u32 + 4),
        }
    }

    /// The low bits of a surface's pointer.
    pub const fn tag(width: Self, height: Self) -> u64 {
        (height as u64) << 3 | width as u64
    }
}

word! {
    /// The size of the first level, in texels.
    pub struct TextureExtent(u64) {
        #[bits(16, default = 1, from = plus_one, into = minus_one)]
        pub width: u32,
        #[bits(16, default = 1, from = plus_one, into = minus_one)]
        pub height: u32,
        /// The sample count, unless the texture is 3D.
        #[bits(16, default = 1, from = plus_one, into = minus_one)]
        pub depth: u32,
        /// Counts whole cubes.
        #[bits(16, default = 1, from = plus_one, into = minus_one)]
        pub array_size: u32,
    }

    pub struct TextureStorage(u64) {
        #[bits(22, default = PixelFormat::new())] pub format: PixelFormat,
        #[bits(2)] pub dimension: TextureDimension,
        #[bits(4, default = TextureLayout::Linear)] pub layout: TextureLayout,
        #[bits(2, default = SurfaceType::Wide64WithStrides)] pub surface_type: SurfaceType,
        #[bits(26)] pub reserved_30: Reserved,
        #[bits(8, default = 1, from = plus_one, into = minus_one)]
        pub levels: u32,
    }

    pub struct TextureView(u32) {
        /// Applied after the format's own.
        #[bits(12, default = Swizzle::RGBA)] pub swizzle: Swizzle,
        #[bits(20)] pub reserved_12: Reserved,
    }

    /// Levels of detail have eight fractional bits.
    pub struct SamplerFilter(u64) {
        #[bits(default = true)] pub magnify_nearest: bool,
        #[bits(default = true)] pub minify_nearest: bool,
        #[bits(1)] pub reserved_2: Reserved,
        #[bits(2)] pub mipmap_mode: MipmapMode,
        #[bits(default = true)] pub normalized_coordinates: bool,
        pub isotropic_lod: bool,
        #[bits(9)] pub reserved_7: Reserved,
        pub lod_bias: i16,
        pub min_lod: u16,
        pub max_lod: u16,
    }

    pub struct SamplerAddressing(u32) {
        #[bits(4, default = Wrap::ClampToEdge)] pub wrap_s: Wrap,
        #[bits(4, default = Wrap::ClampToEdge)] pub wrap_t: Wrap,
        #[bits(4, default = Wrap::ClampToEdge)] pub wrap_r: Wrap,
        /// Compares the texel with the reference: the reverse of OpenGL's and Vulkan's order.
        #[bits(3)] pub compare: CompareFunc,
        #[bits(default = true)] pub seamless_cube: bool,
        #[bits(16)] pub reserved_16: Reserved,
    }
}

impl SamplerFilter {
    /// One level, in the units of the LOD fields.
    pub const LOD_ONE: u16 = 256;
}

descriptor! {
    /// Followed by a [`Surface`] for each layer, level, face and sample, the last changing fastest.
    pub struct Texture(size = 32, align = 64) {
        pub extent: TextureExtent,
        pub storage: TextureStorage,
        pub view: TextureView,
        pub reserved: [Reserved; 3],
    }

    pub struct Surface(size = 16, align = 8) {
        pub pointer: GpuVa,
        /// Between rows of texels or blocks if linear, between rows of tiles if tiled.
        pub row_stride: i32,
        /// Between the slices of a 3D texture.
        pub surface_stride: i32,
    }

    pub struct Sampler(size = 32, align = 32) {
        pub filter: SamplerFilter,
        pub addressing: SamplerAddressing,
        pub reserved: Reserved,
        /// Floats or integers, as the texture's format has.
        pub border_color: [u32; 4],
    }
}
