//! What the T720 has in place of the v5 framebuffer descriptor and blend records.
//!
//! Source: Mesa's `genxml/v4.xml`. Every other descriptor is v5's, except that a fragment job ends
//! after its framebuffer pointer, and that no pointer to a framebuffer has tags.

use super::{
    Blend, BlendEquation, BlendFlags, BlendMode, BlockFormat, Downsampling, LocalStorage, Msaa,
    MultisampleMisc, RendererState, Reserved, StencilMaskMisc, TargetBuffer, TieBreakRule,
    TilerContext,
};
use crate::GpuVa;
use crate::declare::{choices, descriptor, word};
use crate::format::{StencilFormat, Swizzle, TileFormat, ZsFormat};

choices! {
    /// A colour in memory. The raw ones are named by their channels' count and width.
    pub enum SingleWritebackFormat {
        Raw4x32 = 0,
        Raw3x32 = 1,
        Raw2x32 = 2,
        Raw1x32 = 3,
        Raw4x16 = 4,
        Raw3x16 = 5,
        Raw2x16 = 6,
        Raw1x16 = 7,
        R8 = 16,
        R8G8 = 17,
        R8G8B8 = 18,
        R8G8B8A8 = 19,
        R4G4B4A4 = 20,
        R5G6B5 = 21,
        R8G8B8FromR8G8B8A2 = 22,
        R10G10B10A2 = 24,
        A2B10G10R10 = 25,
        R5G5B5A1 = 28,
        A1B5G5R5 = 29,
    }

    pub enum SampleLayout {
        Ordered4x = 0,
        Rotated4x = 1,
        D3d8x = 2,
        D3d16x = 3,
    }
}

word! {
    pub struct SingleColor(u32) {
        /// `RawValue` stands for every raw size.
        #[bits(3)] pub tile_format: TileFormat,
        #[bits(3)] pub sample_count_log2: u32,
        #[bits(12)] pub swizzle: Swizzle,
        #[bits(5)] pub format: SingleWritebackFormat,
        #[bits(2)] pub msaa: Msaa,
        pub srgb: bool,
        #[bits(2)] pub block_format: BlockFormat,
        pub dither: bool,
        pub clean_pixel_write: bool,
        pub preload: bool,
        pub write: bool,
    }

    pub struct SingleZs(u32) {
        #[bits(3)] pub x_downsampling_scale: u32,
        #[bits(3)] pub y_downsampling_scale: u32,
        #[bits(2)] pub downsampling: Downsampling,
        #[bits(2)] pub sample_layout: SampleLayout,
        pub big_endian: bool,
        #[bits(3)] pub tie_break_rule: TieBreakRule,
        pub crc_read: bool,
        pub crc_write: bool,
        #[bits(2)] pub zs_block_format: BlockFormat,
        #[bits(4, default = ZsFormat::D24S8)] pub zs_format: ZsFormat,
        pub zs_preload: bool,
        pub zs_write: bool,
        #[bits(2)] pub stencil_block_format: BlockFormat,
        #[bits(4)] pub stencil_format: StencilFormat,
        #[bits(1)] pub reserved_30: Reserved,
        pub stencil_write: bool,
    }

    pub struct SingleStencilClear(u32) {
        pub value: u8,
        #[bits(24)] pub reserved_8: Reserved,
    }
}

descriptor! {
    /// The single-target framebuffer descriptor. Its tiles are always 16x16.
    pub struct SingleFramebuffer(size = 320, align = 64) {
        pub local_storage: LocalStorage,
        pub color: SingleColor,
        pub zs: SingleZs,
        /// In pixels, bounds included. The maximum also gives the framebuffer's size.
        pub bound_min: [u16; 2],
        pub bound_max: [u16; 2],
        pub reserved_draws: [Reserved; 4],
        pub crc_buffer: TargetBuffer,
        pub color_buffer: TargetBuffer,
        pub zs_buffer: TargetBuffer,
        pub stencil_buffer: TargetBuffer,
        pub color_clear: [u32; 4],
        pub depth_clear: f32,
        pub reserved_depth: [Reserved; 3],
        pub stencil_clear: SingleStencilClear,
        pub reserved_stencil: [Reserved; 7],
        pub tiler: TilerContext,
        pub reserved_tiler: [Reserved; 6],
        /// Mesa leaves all eight zero.
        pub tiler_weights: [Reserved; 8],
        pub reserved_end: [Reserved; 8],
    }
}

impl SingleFramebuffer {
    pub const TILER_OFFSET: usize = 192;
}

/// Bits that v5 reserves in [`MultisampleMisc`].
const LOAD_DESTINATION: u32 = 1 << 21;
const BLEND_SHADER: u32 = 1 << 22;
const BLEND_SHADER_DISCARDS: u32 = 1 << 23;
/// Bits that v5 reserves in [`StencilMaskMisc`].
const ALPHA_TO_ONE: u32 = 1 << 19;
const WRITE_ENABLE: u32 = 1 << 20;
const SRGB: u32 = 1 << 24;
const DITHER_DISABLE: u32 = 1 << 25;

impl RendererState {
    /// The v4 form of this state and the one blend record that would follow it on v5.
    pub fn with_v4_blend(mut self, blend: Blend) -> Self {
        let (flags, bit) = (blend.flags, |set: bool, bit: u32| if set { bit } else { 0 });
        let misc = bit(flags.load_destination(), LOAD_DESTINATION)
            | bit(flags.shader(), BLEND_SHADER)
            | bit(flags.shader_contains_discard(), BLEND_SHADER_DISCARDS);
        let masks = bit(flags.alpha_to_one(), ALPHA_TO_ONE)
            | bit(flags.enable(), WRITE_ENABLE)
            | bit(flags.srgb(), SRGB)
            | bit(flags.round_to_fb_precision(), DITHER_DISABLE);
        self.multisample = MultisampleMisc::from_bits(self.multisample.into_bits() | misc);
        self.stencil_misc = StencilMaskMisc::from_bits(self.stencil_misc.into_bits() | masks);
        self.legacy_blend_shader = match blend.mode {
            BlendMode::Shader(code) => code,
            BlendMode::Fixed { equation, constant } => {
                GpuVa(u64::from(constant.to_bits()) << 32 | u64::from(equation.into_bits()))
            }
        };
        self
    }

    /// Undoes [`Self::with_v4_blend`].
    pub fn split_v4_blend(mut self) -> (Self, Blend) {
        let (mut misc, mut masks) = (self.multisample.into_bits(), self.stencil_misc.into_bits());
        let take = |word: &mut u32, bit: u32| std::mem::replace(word, *word & !bit) & bit != 0;
        let flags = BlendFlags::new()
            .with_load_destination(take(&mut misc, LOAD_DESTINATION))
            .with_shader_contains_discard(take(&mut misc, BLEND_SHADER_DISCARDS))
            .with_alpha_to_one(take(&mut masks, ALPHA_TO_ONE))
            .with_enable(take(&mut masks, WRITE_ENABLE))
            .with_srgb(take(&mut masks, SRGB))
            .with_round_to_fb_precision(take(&mut masks, DITHER_DISABLE));
        let blend = if take(&mut misc, BLEND_SHADER) {
            Blend::shader(flags, self.legacy_blend_shader)
        } else {
            let words = std::mem::take(&mut self.legacy_blend_shader).0;
            Blend::fixed(
                flags,
                BlendEquation::from_bits(words as u32),
                f32::from_bits((words >> 32) as u32),
            )
        };
        self.multisample = MultisampleMisc::from_bits(misc);
        self.stencil_misc = StencilMaskMisc::from_bits(masks);
        (self, blend)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Descriptor, Packed};
    use super::*;

    #[test]
    fn words_lie_where_the_xml_puts_them() {
        let tiler = TilerContext { polygon_list_size: 7, ..Default::default() };
        let bytes = SingleFramebuffer { depth_clear: 1.0, tiler, ..Default::default() }.pack();
        assert_eq!(f32::read(&bytes[32 + 28 * 4..]), 1.0);
        assert_eq!(u32::read(&bytes[SingleFramebuffer::TILER_OFFSET..]), 7);

        let blend = Blend::fixed(BlendFlags::new().with_srgb(true), BlendEquation::new(), 0.5);
        let state = RendererState::default().with_v4_blend(blend);
        assert_eq!(u32::read(&state.pack()[9 * 4..]), 1 << 24 | 1 << 20);
        assert_eq!(f32::read(&state.pack()[15 * 4..]), 0.5);
        assert_eq!(state.split_v4_blend(), (RendererState::default(), blend));
    }
}
