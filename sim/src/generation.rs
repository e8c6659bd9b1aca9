//! Reads the descriptors that differ between v4 and v5, and gives both in the form of v5's.
//!
//! Sources: Mesa's `v4.xml`, `v5.xml` and `pan_desc.c`.

use embla_hw::GpuVa;
use embla_hw::desc::*;
use embla_hw::format::{DepthTileFormat, Swizzle, TileFormat, WritebackFormat, ZsFormat};
use embla_hw::gpu::Arch;

use crate::afbc;
use crate::context::Context;
use crate::descriptor::{self, unmodelled};
use crate::fault::{Result, known, require};
use crate::planted::{self, Defect};
use crate::usage;

/// A framebuffer descriptor and the records that follow it.
pub(crate) struct Attachments {
    pub(crate) framebuffer: Framebuffer,
    pub(crate) zs: Option<ZsExtension>,
    pub(crate) targets: Vec<RenderTarget>,
}

const MAX_TARGETS: u32 = 8;

fn is_v4(context: Context<'_>) -> bool {
    context.chip.gpu.arch() == Arch::V4
}

/// A compute or vertex job.
pub(crate) fn compute_job(context: Context<'_>, address: GpuVa) -> Result<ComputeJob> {
    let job: ComputeJob = descriptor::read(context.memory, address)?;
    require!(
        job.padding == 0 || !is_v4(context) || context.chip.waivers.stale_job_padding,
        15,
        "the last eight bytes of the job are not zeroed"
    );
    Ok(job)
}

pub(crate) fn fragment_job(context: Context<'_>, address: GpuVa) -> Result<FragmentJob> {
    let mut job: FragmentJob = descriptor::peek(context.memory, address, 0)?;
    if is_v4(context) {
        job = FragmentJob {
            header: job.header,
            bounds: job.bounds,
            framebuffer: job.framebuffer,
            ..Default::default()
        };
    }
    descriptor::check(job, address)
}

/// The framebuffer that a draw's pointer names.
pub(crate) fn draw_framebuffer(context: Context<'_>, draw: &Draw) -> Result<GpuVa> {
    let pointer = FramebufferPointer::from_bits(draw.thread_storage.0);
    require!(
        pointer.multi_target() != is_v4(context),
        18,
        "a draw's framebuffer pointer has the wrong type tag"
    );
    usage::note(
        "draw.framebuffer_tags",
        (pointer.has_zs_extension(), pointer.render_target_count()),
    );
    Ok(pointer.pointer())
}

/// What the tiler reads of a framebuffer descriptor, and the address of its tiler context.
pub(crate) fn for_tiler(context: Context<'_>, address: GpuVa) -> Result<(Framebuffer, GpuVa)> {
    let (framebuffer, offset) = if is_v4(context) {
        let single: SingleFramebuffer = descriptor::peek(context.memory, address, 0)?;
        (framebuffer_of(&single), SingleFramebuffer::TILER_OFFSET)
    } else {
        (
            descriptor::peek(context.memory, address, 0)?,
            LocalStorage::SIZE + FramebufferParameters::SIZE,
        )
    };
    Ok((framebuffer, GpuVa(address.0 + offset as u64)))
}

/// All that a fragment job's pointer leads to.
pub(crate) fn attachments(
    context: Context<'_>,
    pointer: FramebufferPointer,
) -> Result<Attachments> {
    const TAGS: &str = "the framebuffer pointer's tags do not match the descriptor";
    let (memory, address) = (context.memory, pointer.pointer());
    if is_v4(context) {
        require!(pointer.into_bits() == address.0, 18, "{TAGS}");
        return attachments_of(&descriptor::read(memory, address)?);
    }
    let framebuffer: Framebuffer = descriptor::read(memory, address)?;
    let FramebufferParameters { layout, zs, .. } = framebuffer.parameters;
    let (extended, count) = (zs.has_zs_extension(), layout.render_target_count());
    known!(count <= MAX_TARGETS, "{count} render targets");
    let tags =
        FramebufferPointer::new().with_has_zs_extension(extended).with_render_target_count(count);
    require!(pointer == tags.with_pointer(address), 18, "{TAGS}");

    let extension = GpuVa(address.0 + Framebuffer::SIZE as u64);
    let table = GpuVa(extension.0 + if extended { ZsExtension::SIZE as u64 } else { 0 });
    Ok(Attachments {
        framebuffer,
        zs: extended.then(|| descriptor::read(memory, extension)).transpose()?,
        targets: (0..count)
            .map(|i| descriptor::read_entry(memory, table, i))
            .collect::<Result<_>>()?,
    })
}

/// A fragment shader's renderer state, and a blend record for each of `targets`.
pub(crate) fn fragment_state(
    context: Context<'_>,
    address: GpuVa,
    targets: usize,
) -> Result<(RendererState, Vec<Blend>)> {
    let memory = context.memory;
    if is_v4(context) {
        let (state, blend) =
            descriptor::peek::<RendererState>(memory, address, 0)?.split_v4_blend();
        return Ok((descriptor::check(state, address)?, vec![descriptor::check(blend, address)?]));
    }
    let state = descriptor::read(memory, address)?;
    let table = GpuVa(address.0 + RendererState::SIZE as u64);
    let blends = (0..targets as u32).map(|index| descriptor::read_entry(memory, table, index));
    Ok((state, blends.collect::<Result<_>>()?))
}

fn framebuffer_of(single: &SingleFramebuffer) -> Framebuffer {
    let ([bound_min_x, bound_min_y], [bound_max_x, bound_max_y]) =
        (single.bound_min, single.bound_max);
    let extent = FramebufferExtent::new()
        .with_width(u32::from(bound_max_x) + 1)
        .with_height(u32::from(bound_max_y) + 1);
    let parameters = FramebufferParameters {
        extent,
        bound_min_x,
        bound_min_y,
        bound_max_x,
        bound_max_y,
        depth_clear: single.depth_clear,
        ..Default::default()
    };
    Framebuffer { parameters, tiler: single.tiler, ..Default::default() }
}

/// `single` has been checked, so that none of its fields is `Invalid`.
fn attachments_of(single: &SingleFramebuffer) -> Result<Attachments> {
    let (color, zs) = (single.color, single.zs);
    unmodelled!(color: preload);
    unmodelled!(zs: x_downsampling_scale, y_downsampling_scale, downsampling, big_endian, zs_preload);
    unmodelled!(zs: crc_read, crc_write);
    let layouts = [color.block_format(), zs.zs_block_format()];
    require!(!layouts.contains(&BlockFormat::Afbc), afbc::RULE, "an AFBC target on a v4 GPU");
    let pattern = match zs.sample_layout() {
        _ if color.sample_count_log2() == 0 => SamplePattern::Single,
        SampleLayout::Ordered4x => SamplePattern::Ordered4x,
        SampleLayout::Rotated4x => SamplePattern::Rotated4x,
        SampleLayout::D3d8x => SamplePattern::D3d8x,
        _ => SamplePattern::D3d16x,
    };
    let mut framebuffer = framebuffer_of(single);
    framebuffer.parameters.layout = FramebufferLayout::new()
        .with_sample_count_log2(color.sample_count_log2())
        .with_sample_pattern(pattern)
        .with_tie_break_rule(zs.tie_break_rule())
        .with_tile_size_log2(8)
        .with_color_allocation(embla_hw::Gpu::T720.tile_buffer_bytes());
    framebuffer.parameters.zs = FramebufferZs::new()
        .with_stencil_clear(single.stencil_clear.value())
        .with_stencil_write(zs.stencil_write())
        .with_depth_write(zs.zs_write())
        .with_depth_format(match zs.zs_format() {
            ZsFormat::D16 => DepthTileFormat::D16,
            ZsFormat::D32 => DepthTileFormat::D32,
            _ => DepthTileFormat::D24,
        });

    // One field serves every attachment, and Mesa sets it only for colour.
    let msaa = if pattern != SamplePattern::Single && color.msaa() == Msaa::Single {
        Msaa::Layered
    } else {
        color.msaa()
    };
    let writeback = ZsWriteback::new()
        .with_zs_format(zs.zs_format())
        .with_zs_block_format(zs.zs_block_format())
        .with_zs_msaa(msaa)
        .with_zs_clean_pixel_write(color.clean_pixel_write())
        .with_stencil_format(zs.stencil_format())
        .with_stencil_block_format(zs.stencil_block_format())
        .with_stencil_msaa(msaa);
    let extension = ZsExtension {
        writeback,
        zs: single.zs_buffer,
        stencil: single.stencil_buffer,
        ..Default::default()
    };
    Ok(Attachments { framebuffer, zs: Some(extension), targets: vec![target_of(single)] })
}

fn target_of(single: &SingleFramebuffer) -> RenderTarget {
    use SingleWritebackFormat::*;
    let color = single.color;
    let (raw, format) = match color.format() {
        Raw1x16 => (TileFormat::Raw16, WritebackFormat::Raw16),
        Raw2x16 | Raw1x32 => (TileFormat::Raw32, WritebackFormat::Raw32),
        Raw3x16 => (TileFormat::Raw64, WritebackFormat::Raw48),
        Raw4x16 | Raw2x32 => (TileFormat::Raw64, WritebackFormat::Raw64),
        Raw3x32 => (TileFormat::Raw128, WritebackFormat::Raw96),
        Raw4x32 => (TileFormat::Raw128, WritebackFormat::Raw128),
        // The blendable formats have the same numbers in both generations.
        other => (TileFormat::RawValue, WritebackFormat::from_bits(other.into_bits())),
    };
    let tile_format =
        if color.tile_format() == TileFormat::RawValue { raw } else { color.tile_format() };
    let writeback = TargetWriteback::new()
        .with_enable(color.write())
        .with_format(format)
        .with_block_format(color.block_format())
        .with_msaa(color.msaa())
        .with_srgb(color.srgb())
        .with_swizzle(if planted::is(Defect::SingleTargetSwapped) {
            Swizzle::parse(b"BGRA")
        } else {
            color.swizzle()
        })
        .with_clean_pixel_write(color.clean_pixel_write());
    RenderTarget {
        tile: TargetTile::new().with_format(tile_format),
        writeback,
        buffer: single.color_buffer,
        clear: single.color_clear,
        ..Default::default()
    }
}
