//! A fragment job's framebuffer descriptor, checked and decoded.

use embla_hw::afbc::Mode;
use embla_hw::desc::{
    AfbcTarget, BlockFormat, FragmentJob, Framebuffer, RenderTarget, SamplePattern, TieBreakRule,
    ZsExtension,
};
use embla_hw::format::{DepthTileFormat, StencilFormat, ZsFormat};
use embla_hw::gpu::Arch;

use super::checksums::Checksums;
use super::colour::ColourFormat;
use super::depth_stencil::DepthFormat;
use super::surface::Surface;
use super::tile::TILE_SIZE;
use super::writeback::ColourOutput;
use crate::afbc;
use crate::context::Context;
use crate::descriptor::unmodelled;
use crate::fault::{Fault, Result, known, require};
use crate::generation::Attachments;
use crate::memory::Memory;
use crate::planted::{self, Defect};
use crate::raster::{D3D_16X_GRID, ORDERED_GRID, PIXEL_CENTRE, ROTATED_GRID, Rect, SamplePosition};
use crate::usage;

pub(super) const MAX_SAMPLES: usize = 4;

pub(super) struct Target<'m> {
    pub(super) format: ColourFormat,
    pub(super) srgb: bool,
    pub(super) clear: [u32; 4],
    pub(super) output: Option<ColourOutput<'m>>,
}

pub(super) struct Frame<'m> {
    /// The pixels that the job renders.
    pub(super) area: Rect,
    pub(super) samples: usize,
    pub(super) sample_positions: &'static [SamplePosition],
    /// Where coverage is measured in a pixel that keeps one sample, as for Mesa's smooth lines.
    pub(super) fine_coverage: Option<&'static [SamplePosition]>,
    pub(super) targets: Vec<Target<'m>>,
    pub(super) depth_format: DepthFormat,
    pub(super) depth_clear: f32,
    pub(super) stencil_clear: u8,
    pub(super) depth_output: Option<(ZsFormat, Surface<'m>)>,
    pub(super) stencil_output: Option<Surface<'m>>,
    /// Every attachment's clean tiles are written, whatever its flag says.
    pub(super) writes_all_tiles: bool,
}

fn area(job: &FragmentJob, framebuffer: &Framebuffer) -> Result<Rect> {
    let (bounds, p) = (job.bounds, &framebuffer.parameters);
    unmodelled!(bounds: has_tile_enable_map);
    let (width, height) = (p.extent.width(), p.extent.height());
    let (first, last) = ([bounds.min_x(), bounds.min_y()], [bounds.max_x(), bounds.max_y()]);
    require!(
        first[0] <= last[0]
            && first[1] <= last[1]
            && last[0] * TILE_SIZE < width
            && last[1] * TILE_SIZE < height,
        18,
        "tiles {first:?} to {last:?} do not lie inside a {width}x{height} framebuffer"
    );
    let whole = Rect { x0: 0, y0: 0, x1: width, y1: height };
    let stated = Rect::inclusive(
        [p.bound_min_x, p.bound_min_y].map(u32::from),
        [p.bound_max_x, p.bound_max_y].map(u32::from),
    );
    known!(stated == whole, "bounds other than the whole framebuffer: {stated:?}");
    let tiles =
        Rect::inclusive(first.map(|t| t * TILE_SIZE), last.map(|t| (t + 1) * TILE_SIZE - 1));
    Ok(tiles.intersect(whole))
}

fn compressed_depth<'m>(
    memory: &'m Memory,
    framebuffer: &Framebuffer,
    extension: &ZsExtension,
) -> Result<Surface<'m>> {
    let (format, words) = (extension.writeback.zs_format(), extension.afbc());
    let Some(mode) = Mode::of_depth(format) else {
        return Err(Fault::rule(afbc::RULE, format!("AFBC with the format {format:?}")));
    };
    require!(!words.control.ytr(), afbc::RULE, "YTR with depth");
    let size = words.body_size;
    known!(size == AfbcTarget::DEPTH_BODY_SIZE, "a body size of {size:#x} for depth");
    usage::note("afbc.target", format);
    usage::note_text("afbc.samples", format_args!("depth {:?}", extension.writeback.zs_msaa()));
    Surface::afbc(memory, words, mode, framebuffer.parameters.extent)
}

impl<'m> Frame<'m> {
    pub(super) fn new(
        context: Context<'m>,
        job: &FragmentJob,
        attachments: &Attachments,
    ) -> Result<Self> {
        let (framebuffer, parameters) =
            (&attachments.framebuffer, &attachments.framebuffer.parameters);
        let (layout, zs) = (parameters.layout, parameters.zs);
        unmodelled!(layout: x_downsampling_scale, y_downsampling_scale);
        unmodelled!(zs: stencil_preload, stencil_unload, depth_preload, depth_unload);
        let tie_break = layout.tie_break_rule();
        known!(tie_break == TieBreakRule::InMinus180Out0, "the tie-break rule {tie_break:?}");
        let sample_positions: &[_] = match (layout.sample_count_log2(), layout.sample_pattern()) {
            (0, SamplePattern::Single | SamplePattern::D3d16x) => &[PIXEL_CENTRE],
            (2, SamplePattern::Ordered4x) => &ORDERED_GRID,
            (2, SamplePattern::Rotated4x) => &ROTATED_GRID,
            (log2, pattern) => {
                return Err(Fault::unknown(format!(
                    "{} samples in the pattern {pattern:?}",
                    1 << log2
                )));
            }
        };
        let depth_format = match zs.depth_format() {
            DepthTileFormat::D16 => DepthFormat::Fixed(16),
            DepthTileFormat::D24 => DepthFormat::Fixed(24),
            _ => DepthFormat::Float,
        };

        let mut frame = Self {
            area: area(job, framebuffer)?,
            samples: sample_positions.len(),
            sample_positions,
            fine_coverage: (layout.sample_pattern() == SamplePattern::D3d16x)
                .then_some(&D3D_16X_GRID),
            targets: Vec::new(),
            depth_format,
            depth_clear: depth_format.quantise([parameters.depth_clear; 4])[0],
            stencil_clear: zs.stencil_clear(),
            depth_output: None,
            stencil_output: None,
            writes_all_tiles: false,
        };
        if let Some(extension) = &attachments.zs {
            frame.add_depth_stencil(context, framebuffer, extension)?;
        } else {
            require!(
                !zs.depth_write() && !zs.stencil_write(),
                18,
                "depth or stencil has nowhere to go"
            );
        }
        frame.add_targets(context, framebuffer, &attachments.targets)?;

        let first = frame.targets[0].output.as_mut().map(|output| &mut output.surface);
        let pixel_bytes = first.as_deref().map(Surface::pixel_bytes);
        let checksums = Checksums::new(context.memory, attachments, pixel_bytes)?;
        if let Some(surface) = first {
            surface.checksums = checksums;
        }
        if frame.has_afbc() {
            require!(context.chip.has_afbc(), afbc::RULE, "an AFBC target on a GPU without AFBC");
            let pixels = 1 << layout.tile_size_log2();
            usage::note("afbc.tile_pixels", pixels);
            usage::note("afbc.among_several_targets", frame.targets.len() > 1);
            // `pan_desc.c` says so of later Malis, and nothing says otherwise of these.
            frame.writes_all_tiles = pixels != TILE_SIZE * TILE_SIZE;
        }
        Ok(frame)
    }

    fn has_afbc(&self) -> bool {
        let colours = self.targets.iter().filter_map(|target| target.output.as_ref());
        let depth = self.depth_output.iter().map(|(_, surface)| surface);
        colours.map(|output| &output.surface).chain(depth).any(Surface::is_afbc)
    }

    fn add_depth_stencil(
        &mut self,
        context: Context<'m>,
        framebuffer: &Framebuffer,
        extension: &ZsExtension,
    ) -> Result<()> {
        let (zs, w) = (framebuffer.parameters.zs, extension.writeback);
        unmodelled!(w: zs_big_endian);
        let clean = w.zs_clean_pixel_write();
        let is_lost =
            w.zs_block_format() == BlockFormat::Linear && planted::is(Defect::LinearDepthLost);
        if zs.depth_write() && !is_lost {
            let (tile_format, bytes) = match w.zs_format() {
                ZsFormat::D16 => (DepthFormat::Fixed(16), 2),
                ZsFormat::D24X8 | ZsFormat::D24S8 => (DepthFormat::Fixed(24), 4),
                ZsFormat::D32 => (DepthFormat::Float, 4),
                other => return Err(Fault::unknown(format!("depth written back as {other:?}"))),
            };
            known!(
                tile_format == self.depth_format,
                "{:?} from {:?}",
                w.zs_format(),
                zs.depth_format()
            );
            let surface = match w.zs_block_format() {
                BlockFormat::Afbc => compressed_depth(context.memory, framebuffer, extension)?,
                plain => Surface::plain(context.memory, &extension.zs, plain, bytes)?,
            };
            self.depth_output =
                Some((w.zs_format(), surface.taking(w.zs_msaa(), self.samples, clean)?));
        }
        if zs.stencil_write() {
            require!(
                w.zs_block_format() != BlockFormat::Afbc,
                afbc::RULE,
                "a separate stencil buffer beside AFBC depth, which takes its words"
            );
            known!(
                w.stencil_format() == StencilFormat::S8,
                "stencil written back as {:?}",
                w.stencil_format()
            );
            let surface =
                Surface::plain(context.memory, &extension.stencil, w.stencil_block_format(), 1)?;
            self.stencil_output = Some(surface.taking(w.stencil_msaa(), self.samples, clean)?);
        }
        Ok(())
    }

    fn add_targets(
        &mut self,
        context: Context<'m>,
        framebuffer: &Framebuffer,
        records: &[RenderTarget],
    ) -> Result<()> {
        let (layout, extent) = (framebuffer.parameters.layout, framebuffer.parameters.extent);
        let (pixels, allocation) = (1 << layout.tile_size_log2(), layout.color_allocation());
        usage::note("framebuffer.tile_pixels", pixels);
        require!((16..=256).contains(&pixels), 18, "a tile of {pixels} pixels");
        let capacity = context.chip.gpu.tile_buffer_bytes();
        require!(allocation <= capacity, 18, "{allocation} bytes of a {capacity}-byte tile buffer");
        if allocation > capacity / 2 && context.chip.gpu.arch() == Arch::V5 {
            usage::note("framebuffer.over_half_the_tile_buffer", true);
        }

        let mut taken: Vec<std::ops::Range<u32>> = Vec::new();
        for (index, record) in records.iter().enumerate() {
            let name = |fault: Fault| fault.field("RenderTarget");
            let (tile, enabled) = (record.tile, record.writeback.enable());
            unmodelled!(tile: yuv);
            let format = ColourFormat::new(tile.format()).map_err(name)?;
            // Mesa gives a target that it does not write a format that need not fit.
            if enabled {
                let bytes = tile.offset()
                    ..tile.offset() + format.bytes() as u32 * self.samples as u32 * pixels;
                let clear =
                    taken.iter().all(|other| other.end <= bytes.start || bytes.end <= other.start);
                require!(
                    clear && bytes.end <= allocation,
                    18,
                    "target {index} takes bytes {bytes:?}, which the {allocation}-byte allocation does not have free"
                );
                taken.push(bytes);
            }
            let is_covered = tile.offset() + capacity / 2 < allocation;
            let is_lost = pixels < 64 && index > 0 && planted::is(Defect::SmallTilesLoseTargets)
                || is_covered && planted::is(Defect::TileBufferWraps);
            let output = (enabled && !is_lost)
                .then(|| ColourOutput::new(context.memory, record, format, self.samples, extent));
            let output = output.transpose().map_err(name)?;
            self.targets.push(Target {
                format,
                srgb: record.writeback.srgb(),
                clear: if planted::is(Defect::ClearReversed) {
                    record.clear.map(u32::swap_bytes)
                } else {
                    record.clear
                },
                output,
            });
        }
        Ok(())
    }
}
