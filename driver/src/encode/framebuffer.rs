//! Framebuffer descriptors. Source: `pan_emit_fbd` and its helpers in Mesa's `pan_desc.c`.

use std::sync::Arc;

use ash::vk;
use embla_compiler::abi::Numeric;
use embla_hw::desc::{
    AfbcControl, AfbcTarget, BlockFormat, Descriptor as _, Framebuffer, FramebufferExtent,
    FramebufferLayout, FramebufferParameters, FramebufferPointer, FramebufferZs, LocalStorage,
    Msaa, Packed, RenderTarget, SamplePattern, SingleFramebuffer, TargetBuffer, TargetTile,
    TargetWriteback, TieBreakRule, TilerContext, ZsExtension,
};
use embla_hw::format::{
    Channel, DepthTileFormat, StencilFormat, Swizzle, TileFormat, WritebackFormat,
};
use embla_hw::gpu::Arch;
use embla_hw::{GpuVa, crc};

use super::arena::{Arena, Place};
use super::invocation::count_bits;
use crate::resource::format::{FormatInfo, StencilPlace};
use crate::resource::{ImageView, Output, TILE, limits};

pub(super) const MAX_BYTES: usize =
    Framebuffer::SIZE + ZsExtension::SIZE + limits::TILE_SLOTS * RenderTarget::SIZE;

/// Half of the tile buffer, so that one tile is drawn while the last is written.
const TILE_BUDGET: u32 = 4096;
/// Over 256 bytes a pixel, even these take more than that half.
const LEAST_TILE_PIXELS: u32 = 16;

/// What one batch does with one of its outputs.
#[derive(Clone, Copy)]
pub(crate) struct Surface<'a> {
    pub(crate) view: &'a Arc<ImageView>,
    pub(crate) clear: Option<[u32; 4]>,
    /// Where the tiles go: the view itself, one to resolve into, or nowhere.
    pub(crate) write: Option<&'a Arc<ImageView>>,
    pub(crate) layer: u32,
    /// Even tiles in which nothing is drawn are written.
    pub(crate) writes_clean_tiles: bool,
}

/// Those of the first target's tiles, which the batch brings up to date.
#[derive(Clone, Copy)]
pub(crate) struct Checksums {
    pub(crate) va: GpuVa,
    /// They match what the image holds, so a tile that would not change them is not written.
    pub(crate) are_valid: bool,
}

/// What draws point at. Mesa tags it as one target without depth, whatever it has.
pub(super) fn draw_pointer(arch: Arch, place: Place) -> FramebufferPointer {
    FramebufferPointer::new().with_multi_target(arch != Arch::V4).with_pointer(place.va)
}

pub(crate) struct FramebufferDesc<'a> {
    pub(crate) surfaces: [Option<Surface<'a>>; Output::COUNT],
    pub(crate) size: [u32; 2],
    pub(crate) samples: u32,
    pub(crate) checksums: Option<Checksums>,
}

impl FramebufferDesc<'_> {
    /// Up to the last slot that is used, and at least one.
    pub(crate) fn colors(&self) -> &[Option<Surface<'_>>] {
        let colors = &self.surfaces[..limits::TILE_SLOTS];
        &colors[..colors.iter().rposition(Option::is_some).unwrap_or(0) + 1]
    }

    fn pixel_bytes(&self, color: &Option<Surface>) -> u32 {
        color.map_or(0, |color| color.view.info.tile_bytes() * self.samples)
    }

    fn all_pixel_bytes(&self) -> u32 {
        self.colors().iter().map(|color| self.pixel_bytes(color)).sum()
    }

    /// How many pixels the tile buffer holds at once.
    pub(crate) fn tile_pixels(&self) -> u32 {
        (TILE_BUDGET >> count_bits(self.all_pixel_bytes().max(1)))
            .clamp(LEAST_TILE_PIXELS, TILE * TILE)
    }

    /// Fills [`MAX_BYTES`] at most, and gives the pointer for fragment jobs.
    pub(super) fn write(
        &self,
        arch: Arch,
        (local_storage, tiler): (LocalStorage, TilerContext),
        arena: &mut Arena,
        place: Place,
    ) -> FramebufferPointer {
        if arch == Arch::V4 {
            let packed = SingleFramebuffer { local_storage, tiler, ..self.single_target() };
            arena.write(place, 0, &packed.pack());
            return draw_pointer(arch, place);
        }
        let (colors, all_bytes, tile_pixels) =
            (self.colors(), self.all_pixel_bytes(), self.tile_pixels());
        let (mut zs, depth_clear, mut extension) = self.depth_and_stencil();
        let [width, height] = self.size;
        if let Some(Checksums { va, are_valid }) = self.checksums {
            let extension = extension.get_or_insert_default();
            (extension.crc_base, extension.crc_row_stride) = (va, crc::row_stride(width));
            zs = zs.with_crc_read(are_valid).with_crc_write(true);
        }
        zs.set_has_zs_extension(extension.is_some());
        let pattern =
            if self.samples == 1 { SamplePattern::Single } else { SamplePattern::Rotated4x };
        let parameters = FramebufferParameters {
            extent: FramebufferExtent::new().with_width(width).with_height(height),
            bound_max_x: (width - 1) as u16,
            bound_max_y: (height - 1) as u16,
            layout: FramebufferLayout::new()
                .with_sample_count_log2(self.samples.ilog2())
                .with_sample_pattern(pattern)
                .with_tie_break_rule(TieBreakRule::InMinus180Out0)
                .with_tile_size_log2(tile_pixels.ilog2())
                .with_render_target_count(colors.len() as u32)
                .with_color_allocation((all_bytes * tile_pixels).next_multiple_of(1024)),
            zs,
            depth_clear,
            ..Default::default()
        };

        let mut written = 0;
        let mut append = |bytes: &[u8]| {
            arena.write(place, written, bytes);
            written += bytes.len();
        };
        append(&Framebuffer { local_storage, parameters, tiler, ..Default::default() }.pack());
        extension.inspect(|extension| append(&extension.pack()));
        let mut offset = 0;
        for color in colors {
            append(&self.render_target(*color, offset).pack());
            offset += self.pixel_bytes(color) * tile_pixels;
        }
        FramebufferPointer::new()
            .with_pointer(place.va)
            .with_has_zs_extension(extension.is_some())
            .with_render_target_count(colors.len() as u32)
    }

    fn render_target(&self, color: Option<Surface>, offset: u32) -> RenderTarget {
        let Some(color) = color else {
            let tile = TargetTile::new().with_offset(offset).with_format(TileFormat::R8G8B8A8);
            return RenderTarget { tile, ..Default::default() };
        };
        let info = color.view.info;
        let (tile_format, format, swizzle) = target_format(info);
        let mut target = RenderTarget {
            tile: TargetTile::new().with_offset(offset).with_format(tile_format),
            writeback: TargetWriteback::new()
                .with_format(format)
                .with_swizzle(swizzle)
                .with_srgb(info.numeric == Numeric::Srgb),
            clear: color.clear.map_or([0; 4], |value| info.pack_tile(value)),
            ..Default::default()
        };
        if color.write.is_some() {
            let (buffer, block_format, msaa) = self.destination(&color, Output::Color(0));
            target.buffer = buffer;
            target.writeback = (target.writeback)
                .with_enable(true)
                .with_dither(true)
                .with_block_format(block_format)
                .with_msaa(msaa)
                .with_clean_pixel_write(color.writes_clean_tiles);
            afbc(&color).inspect(|afbc| target.set_afbc(afbc));
        }
        target
    }

    fn depth_and_stencil(&self) -> (FramebufferZs, f32, Option<ZsExtension>) {
        let [depth, stencil] =
            [Output::Depth, Output::Stencil].map(|output| self.surfaces[output.index()]);
        let [depth_clear, stencil_clear] = [depth, stencil].map(|surface| Some(surface?.clear?[0]));
        let writes =
            |surface: Option<Surface>| surface.is_some_and(|surface| surface.write.is_some());
        let mut zs = FramebufferZs::new()
            .with_depth_format(DepthTileFormat::D24)
            .with_stencil_clear(stencil_clear.unwrap_or(0) as u8);
        let clear = f32::from_bits(depth_clear.unwrap_or(0));
        let formats = depth.or(stencil).and_then(|it| Some((it, it.view.info.depth?)));
        let Some((either, (tile_format, format))) = formats else { return (zs, clear, None) };

        zs = zs.with_depth_format(tile_format).with_depth_write(writes(depth));
        let (buffer, block_format, msaa) = self.destination(&either, Output::Depth);
        let mut extension = ZsExtension { zs: buffer, ..Default::default() };
        extension.writeback = (extension.writeback)
            .with_zs_format(format)
            .with_zs_block_format(block_format)
            .with_zs_msaa(msaa)
            .with_zs_clean_pixel_write(
                [depth, stencil].iter().flatten().any(|it| it.writes_clean_tiles),
            );
        match either.view.info.stencil {
            Some(StencilPlace::TopByte) => extension.stencil.base = buffer.base,
            Some(StencilPlace::OwnPlane) => {
                let (buffer, block_format, msaa) = self.destination(&either, Output::Stencil);
                zs.set_stencil_write(writes(stencil));
                extension.stencil = buffer;
                extension.writeback = (extension.writeback)
                    .with_stencil_format(StencilFormat::S8)
                    .with_stencil_block_format(block_format)
                    .with_stencil_msaa(msaa);
            }
            None => {}
        }
        if let Some(AfbcTarget { header, control, body, .. }) = afbc(&either) {
            let body_size = AfbcTarget::DEPTH_BODY_SIZE;
            extension.set_afbc(&AfbcTarget {
                header,
                control,
                body,
                body_size,
                ..Default::default()
            });
        }
        (zs, clear, Some(extension))
    }

    pub(crate) fn destination(
        &self,
        surface: &Surface,
        output: Output,
    ) -> (TargetBuffer, BlockFormat, Msaa) {
        let view = surface.write.unwrap_or(surface.view);
        let (base, level) = view.surface(output.aspect(), surface.layer);
        let (msaa, surface_stride) = match (view.samples(), self.samples) {
            (1, 1) => (Msaa::Single, 0),
            (1, _) => (Msaa::Average, 0),
            _ => (Msaa::Layered, level.sample_stride),
        };
        let block_format =
            if level.is_tiled() { BlockFormat::TiledUInterleaved } else { BlockFormat::Linear };
        (TargetBuffer { base, row_stride: level.row_stride, surface_stride }, block_format, msaa)
    }
}

/// `None` unless the tiles go to a compressed image.
fn afbc(surface: &Surface) -> Option<AfbcTarget> {
    let view = surface.write?;
    let control = AfbcControl::new().with_ytr(view.image.layout().afbc?.ytr);
    let (header, level) = view.surface(vk::ImageAspectFlags::COLOR, surface.layer);
    let (body, body_size) =
        (header + level.header_bytes.into(), level.sample_stride - level.header_bytes);
    Some(AfbcTarget { header, control, body, body_size, ..Default::default() })
}

pub(super) fn target_format(info: &FormatInfo) -> (TileFormat, WritebackFormat, Swizzle) {
    use {TileFormat as Tile, WritebackFormat as Back};
    if let Some((tile, writeback)) = info.blendable {
        // The reverse of the swizzle that sampling applies.
        let mut stored = [Channel::Zero; 4];
        for (source, channel) in
            info.pixel.swizzle().channels().into_iter().zip(Swizzle::RGBA.channels())
        {
            if let Some(slot) = stored.get_mut(source as usize) {
                *slot = channel;
            }
        }
        return (tile, writeback, Swizzle::new(stored));
    }
    let (tile, writeback) = match info.bytes {
        1 => (Tile::Raw8, Back::Raw8),
        2 => (Tile::Raw16, Back::Raw16),
        4 => (Tile::Raw32, Back::Raw32),
        8 => (Tile::Raw64, Back::Raw64),
        _ => (Tile::Raw128, Back::Raw128),
    };
    (tile, writeback, Swizzle::RGBA)
}
