//! The T720's framebuffer descriptor, which has one colour target and single samples.
//!
//! Source: the v4 `pan_emit_fbd` in Mesa's `pan_desc.c`.

use embla_compiler::abi::Numeric;
use embla_hw::desc::{
    SingleColor, SingleFramebuffer, SingleStencilClear, SingleWritebackFormat, SingleZs,
    TieBreakRule,
};
use embla_hw::format::TileFormat;

use super::framebuffer::{FramebufferDesc, target_format};
use crate::resource::Output;
use crate::resource::format::FormatInfo;

impl FramebufferDesc<'_> {
    pub(crate) fn single_target(&self) -> SingleFramebuffer {
        let [color, depth, stencil] = [Output::Color(0), Output::Depth, Output::Stencil]
            .map(|output| self.surfaces[output.index()]);
        let [depth_clear, stencil_clear] = [depth, stencil]
            .map(|surface| surface.and_then(|it| it.clear).map_or(0, |words| words[0]));
        let mut packed = SingleFramebuffer {
            color: SingleColor::new().with_dither(true).with_clean_pixel_write(true),
            zs: SingleZs::new().with_tie_break_rule(TieBreakRule::InMinus180Out0),
            bound_max: self.size.map(|side| (side - 1) as u16),
            depth_clear: f32::from_bits(depth_clear),
            stencil_clear: SingleStencilClear::new().with_value(stencil_clear as u8),
            ..Default::default()
        };
        if let Some(color) = color {
            let info = color.view.info;
            let (buffer, block_format, _) = self.destination(&color, Output::Color(0));
            let (tile_format, format) = formats(info);
            packed.color_buffer = buffer;
            packed.color_clear = color.clear.map_or([0; 4], |value| info.pack_tile(value));
            packed.color = (packed.color)
                .with_tile_format(tile_format)
                .with_format(format)
                .with_srgb(info.numeric == Numeric::Srgb)
                .with_swizzle(target_format(info).2)
                .with_block_format(block_format)
                .with_write(color.write.is_some());
        }
        if let Some((depth, (_, format))) =
            depth.and_then(|depth| Some((depth, depth.view.info.depth?)))
        {
            let (buffer, block_format, _) = self.destination(&depth, Output::Depth);
            packed.zs_buffer = buffer;
            packed.zs = (packed.zs)
                .with_zs_format(format)
                .with_zs_block_format(block_format)
                .with_zs_write(depth.write.is_some());
        }
        packed
    }
}

fn formats(info: &FormatInfo) -> (TileFormat, SingleWritebackFormat) {
    match (info.blendable, info.bytes) {
        // The two generations number the blendable formats alike.
        (Some((tile, writeback)), _) => {
            (tile, SingleWritebackFormat::from_bits(writeback.into_bits()))
        }
        (None, 2) => (TileFormat::RawValue, SingleWritebackFormat::Raw1x16),
        (None, 4) => (TileFormat::RawValue, SingleWritebackFormat::Raw1x32),
        (None, 8) => (TileFormat::RawValue, SingleWritebackFormat::Raw2x32),
        (None, _) => (TileFormat::RawValue, SingleWritebackFormat::Raw4x32),
    }
}
