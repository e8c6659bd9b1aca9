//! The multi-target framebuffer descriptor, with its local storage, tiler context and targets.
//!
//! In memory a [`Framebuffer`] is followed by a [`ZsExtension`], if it has one, and then by its
//! [`RenderTarget`]s. An [`AfbcTarget`] lies over some words of either. YUV and native preloading
//! reuse others; Embla uses neither.

use super::field::{minus_one, narrow, plus_one, widen};
use super::{Descriptor, Packed, Reserved};
use crate::GpuVa;
use crate::declare::{choices, descriptor, word};
use crate::format::{
    DepthTileFormat, StencilFormat, Swizzle, TileFormat, WritebackFormat, ZsFormat,
};

choices! {
    pub enum SamplePattern {
        Single = 0,
        Ordered4x = 1,
        Rotated4x = 2,
        D3d8x = 3,
        D3d16x = 4,
    }

    /// Which edges own the samples that lie exactly on them, by angle.
    pub enum TieBreakRule {
        In0Out180 = 0,
        Out0In180 = 1,
        InMinus180Out0 = 2,
        OutMinus180In0 = 3,
        In90Out270 = 4,
        Out90In270 = 5,
        InMinus90Out90 = 6,
        OutMinus90In90 = 7,
    }

    /// How a target's pixels are ordered in memory.
    pub enum BlockFormat {
        TiledUInterleaved = 0,
        TiledLinear = 1,
        Linear = 2,
        Afbc = 3,
    }

    /// What becomes of a pixel's samples when they are written back.
    pub enum Msaa {
        Single = 0,
        Average = 1,
        /// All samples, in one surface.
        Multiple = 2,
        /// A surface for each sample.
        Layered = 3,
    }

    pub enum Endianness {
        Little = 0,
        Big2 = 1,
        Big4 = 2,
        Big8 = 3,
    }

    pub enum Downsampling {
        Unorm = 0,
        Snorm = 1,
    }
}

word! {
    pub struct LocalStorageSizes(u64) {
        /// Each thread's stack has `16 << stack_shift` bytes ("TLS Size").
        #[bits(5)] pub stack_shift: u32,
        #[bits(27)] pub initial_stack_offset: u32,
        /// Workgroups that a core may hold at once, or `NO_SHARED_MEMORY`.
        #[bits(5, default = 31)] pub shared_instances_log2: u32,
        #[bits(2)] pub shared_size_base: u32,
        #[bits(1)] pub reserved_39: Reserved,
        /// With a base of zero, each workgroup has `1 << (shared_size_scale - 1)` bytes.
        #[bits(5)] pub shared_size_scale: u32,
        #[bits(19)] pub reserved_45: Reserved,
    }

    pub struct FramebufferExtent(u32) {
        #[bits(16, default = 1, from = plus_one, into = minus_one)]
        pub width: u32,
        #[bits(16, default = 1, from = plus_one, into = minus_one)]
        pub height: u32,
    }

    pub struct FramebufferLayout(u32) {
        #[bits(3)] pub sample_count_log2: u32,
        #[bits(3)] pub sample_pattern: SamplePattern,
        #[bits(3)] pub tie_break_rule: TieBreakRule,
        /// Of the pixels in a tile, 16 to 256.
        #[bits(4)] pub tile_size_log2: u32,
        #[bits(3)] pub x_downsampling_scale: u32,
        #[bits(3)] pub y_downsampling_scale: u32,
        #[bits(4, default = 1, from = plus_one, into = minus_one)]
        pub render_target_count: u32,
        #[bits(1)] pub reserved_23: Reserved,
        /// Bytes of tile buffer for all targets, a multiple of 1024.
        #[bits(8, from = widen::<10>, into = narrow::<10>)]
        pub color_allocation: u32,
    }

    pub struct FramebufferZs(u32) {
        pub stencil_clear: u8,
        pub stencil_write: bool,
        pub stencil_preload: bool,
        pub stencil_unload: bool,
        #[bits(5)] pub reserved_11: Reserved,
        #[bits(2)] pub depth_format: DepthTileFormat,
        pub depth_write: bool,
        pub depth_preload: bool,
        pub depth_unload: bool,
        pub has_zs_extension: bool,
        #[bits(8)] pub reserved_22: Reserved,
        /// Skips a tile of the first target whose checksum is the one in memory.
        pub crc_read: bool,
        pub crc_write: bool,
    }

    pub struct TilerHierarchy(u32) {
        /// A bit for each size of bin from 16 pixels up, or a constant of [`TilerContext`].
        pub mask: u16,
        #[bits(16)] pub reserved_16: Reserved,
    }

    pub struct ZsWriteback(u32) {
        #[bits(4)] pub zs_format: ZsFormat,
        #[bits(2)] pub zs_block_format: BlockFormat,
        #[bits(2)] pub zs_msaa: Msaa,
        pub zs_big_endian: bool,
        #[bits(1)] pub reserved_9: Reserved,
        /// Writes tiles that nothing was drawn in, too.
        pub zs_clean_pixel_write: bool,
        #[bits(5)] pub reserved_11: Reserved,
        #[bits(4)] pub stencil_format: StencilFormat,
        #[bits(2)] pub stencil_block_format: BlockFormat,
        #[bits(2)] pub stencil_msaa: Msaa,
        #[bits(4)] pub reserved_24: Reserved,
        #[bits(4)] pub preload_format: Reserved,
    }

    /// A target's place and form in the tile buffer.
    pub struct TargetTile(u32) {
        #[bits(4)] pub reserved_0: Reserved,
        /// In bytes, a multiple of 16.
        #[bits(12, from = widen::<4>, into = narrow::<4>)]
        pub offset: u32,
        #[bits(8)] pub reserved_16: Reserved,
        pub yuv: bool,
        #[bits(1)] pub reserved_25: Reserved,
        #[bits(6)] pub format: TileFormat,
    }

    pub struct TargetWriteback(u32) {
        pub enable: bool,
        #[bits(2)] pub reserved_1: Reserved,
        #[bits(5)] pub format: WritebackFormat,
        #[bits(2)] pub endianness: Endianness,
        #[bits(2)] pub block_format: BlockFormat,
        #[bits(2)] pub msaa: Msaa,
        pub srgb: bool,
        pub dither: bool,
        /// For each channel in memory, the tile buffer's channel that goes there.
        #[bits(12)] pub swizzle: Swizzle,
        #[bits(1)] pub reserved_28: Reserved,
        #[bits(2)] pub downsampling: Downsampling,
        /// Writes tiles that nothing was drawn in, too.
        pub clean_pixel_write: bool,
    }

    pub struct AfbcControl(u32) {
        #[bits(12, default = 9)] pub chunk_size: u32,
        #[bits(4)] pub reserved_12: Reserved,
        /// Each superblock has a slot of its own in the body.
        #[bits(default = true)] pub sparse: bool,
        /// The lossless colour transform, which depth does not have.
        pub ytr: bool,
        #[bits(14)] pub reserved_18: Reserved,
    }
}

impl LocalStorageSizes {
    pub const NO_SHARED_MEMORY: u32 = 31;
}

descriptor! {
    /// The stacks and shared memory of a compute job, or of every draw of a framebuffer.
    pub struct LocalStorage(size = 32, align = 64) {
        pub sizes: LocalStorageSizes,
        pub stack: GpuVa,
        pub shared: GpuVa,
        pub reserved: [Reserved; 2],
    }

    pub struct FramebufferParameters(size = 24, align = 4) {
        pub extent: FramebufferExtent,
        /// In pixels, bounds included.
        pub bound_min_x: u16,
        pub bound_min_y: u16,
        pub bound_max_x: u16,
        pub bound_max_y: u16,
        pub layout: FramebufferLayout,
        pub zs: FramebufferZs,
        pub depth_clear: f32,
    }

    pub struct TilerContext(size = 40, align = 8) {
        pub polygon_list_size: u32,
        pub hierarchy: TilerHierarchy,
        pub polygon_list: GpuVa,
        pub polygon_list_body: GpuVa,
        pub heap_start: GpuVa,
        pub heap_end: GpuVa,
    }

    pub struct Framebuffer(size = 128, align = 64) {
        pub local_storage: LocalStorage,
        pub parameters: FramebufferParameters,
        pub tiler: TilerContext,
        /// Mesa leaves all eight zero.
        pub tiler_weights: [Reserved; 8],
    }

    /// Where a target is written.
    pub struct TargetBuffer(size = 16, align = 8) {
        pub base: GpuVa,
        /// Between rows of pixels if linear, between rows of tiles if tiled.
        pub row_stride: u32,
        /// Between the surfaces of layered samples.
        pub surface_stride: u32,
    }

    /// Where a target whose block format is AFBC is written.
    pub struct AfbcTarget(size = 32, align = 8) {
        pub header: GpuVa,
        /// Mesa leaves it zero on v5, where the framebuffer's width gives it.
        pub row_stride: Reserved,
        pub control: AfbcControl,
        pub body: GpuVa,
        /// Mesa gives the body's bytes for colour, and `DEPTH_BODY_SIZE` for depth.
        pub body_size: u32,
        pub reserved: Reserved,
    }

    /// Where depth, stencil and the tiles' checksums are written.
    pub struct ZsExtension(size = 64, align = 64) {
        pub crc_base: GpuVa,
        pub crc_row_stride: u32,
        pub writeback: ZsWriteback,
        pub zs: TargetBuffer,
        pub stencil: TargetBuffer,
        pub preload: [Reserved; 4],
    }

    pub struct RenderTarget(size = 64, align = 64) {
        pub tile: TargetTile,
        pub writeback: TargetWriteback,
        pub preload: [Reserved; 2],
        /// Zero, but for the first half of an [`AfbcTarget`].
        pub afbc_words: TargetBuffer,
        pub buffer: TargetBuffer,
        /// In the tile buffer's format, repeated to fill 128 bits.
        pub clear: [u32; 4],
    }
}

impl AfbcTarget {
    /// What Mesa gives as the size of any depth buffer's body (`pan_desc.c`).
    pub const DEPTH_BODY_SIZE: u32 = 0x1000;

    fn join(halves: [TargetBuffer; 2]) -> Self {
        Self::read(halves.map(|half| half.pack()).as_flattened())
    }

    fn split(&self) -> [TargetBuffer; 2] {
        Packed::read(&self.pack())
    }
}

impl RenderTarget {
    pub fn afbc(&self) -> AfbcTarget {
        AfbcTarget::join([self.afbc_words, self.buffer])
    }

    /// Also sets the block format.
    pub fn set_afbc(&mut self, afbc: &AfbcTarget) {
        self.writeback.set_block_format(BlockFormat::Afbc);
        [self.afbc_words, self.buffer] = afbc.split();
    }
}

impl ZsExtension {
    pub fn afbc(&self) -> AfbcTarget {
        AfbcTarget::join([self.zs, self.stencil])
    }

    /// Also sets depth's block format. It takes the words of a separate stencil buffer.
    pub fn set_afbc(&mut self, afbc: &AfbcTarget) {
        self.writeback.set_zs_block_format(BlockFormat::Afbc);
        [self.zs, self.stencil] = afbc.split();
    }
}

impl TilerContext {
    /// The least header that a polygon list has, in bytes.
    pub const MIN_HEADER_SIZE: u32 = 512;
    /// The mask of a pass without draws on a hierarchical tiler.
    pub const DISABLED: u16 = 0x1000;
    /// The mask of a pass without draws on a flat tiler.
    pub const USER: u16 = 0xfff;
    /// The bits of a mask that name sizes of bin.
    pub const LEVELS: u16 = 0x1ff;
}
