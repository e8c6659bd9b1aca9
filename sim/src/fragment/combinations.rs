//! What a draw does in combination, for the usage record.
//!
//! Each flag of a draw may be proven and their combination not: a discard is common, and so is
//! shading by sample, but only a draw with both shows that a discard kills one sample.

use embla_hw::desc::{Blend, BlendB, BlendC, BlendFunction, BlendMode};

use super::colour::ColourFormat;
use super::draw::{Blender, DrawState, TestTiming, exports_depth};
use super::framebuffer::Frame;
use crate::shader::{TileRead, TileTarget};
use crate::usage::note_text;

/// What a thread of the draw stands for.
fn rate(frame: &Frame<'_>, draw: &DrawState<'_>) -> &'static str {
    match frame.samples {
        1 => "one_sample",
        _ if draw.per_sample => "per_sample",
        _ => "per_pixel",
    }
}

fn kind(format: ColourFormat) -> &'static str {
    match format {
        ColourFormat::Blendable(_) => "blendable",
        ColourFormat::Raw(_) => "raw",
    }
}

pub(super) fn note_draw(frame: &Frame<'_>, draw: &DrawState<'_>, blends: &[Blend]) {
    let Some(shader) = &draw.shader else { return };
    let (does, state, rate) = (shader.behaviour(), &draw.state, rate(frame, draw));
    let features = [
        (true, "shader"),
        (does.discards, "discard"),
        (does.reads_tile, "tile reads"),
        (exports_depth(state), "depth writes"),
        (state.properties.stencil_from_shader(), "stencil writes"),
        (does.writes_memory, "memory writes"),
        (does.needs_helpers, "derivatives"),
        (state.stencil_misc.alpha_to_coverage(), "alpha to coverage"),
        (draw.counts_samples, "a query"),
    ];
    for (_, feature) in features.into_iter().filter(|(used, _)| *used) {
        note_text("fragment.shading", format_args!("{rate} {feature}"));
        if draw.timing == TestTiming::Early {
            note_text("fragment.early_z", format_args!("{feature}"));
        }
    }

    for ((blender, blend), target) in draw.blenders.iter().zip(blends).zip(&frame.targets) {
        let unit = match (blender, blend.mode) {
            (Blender::Disabled, _) => continue,
            (_, BlendMode::Shader(_)) => "shader",
            (_, BlendMode::Fixed { equation, .. }) => {
                note_factors("rgb", equation.rgb());
                note_factors("alpha", equation.alpha());
                "fixed"
            }
        };
        note_text("blend.unit", format_args!("{unit} {rate} {}", kind(target.format)));
    }
}

/// The blender computes `a + b * c`, so `c` scales whichever colours `b` holds.
fn note_factors(channels: &str, function: BlendFunction) {
    let (b, c) = (function.b(), function.c());
    let one_minus = if function.invert_c() { "1-" } else { "" };
    for (role, scaled) in [("source", b != BlendB::Dest), ("destination", b != BlendB::Src)] {
        if scaled && c != BlendC::Zero {
            note_text("blend.factor", format_args!("{channels} {role} {one_minus}{c:?}"));
        }
    }
}

pub(super) fn note_tile_load(
    frame: &Frame<'_>,
    draw: &DrawState<'_>,
    in_blend_shader: bool,
    target: TileTarget,
    read: TileRead<'_>,
) {
    let stage = if in_blend_shader { "Blend" } else { "Fragment" };
    let form = match read {
        TileRead::Converted => "converted",
        TileRead::Raw { by_register: true, .. } => "bits_by_register",
        TileRead::Raw { .. } => "bits_by_immediate",
    };
    let is_later = matches!(target, TileTarget::Colour(1..));
    let target = match target {
        TileTarget::Colour(index) => {
            frame.targets.get(usize::from(index)).map_or("absent", |target| kind(target.format))
        }
        TileTarget::Depth => "depth",
        TileTarget::Stencil => "stencil",
    };
    note_text("tile.load", format_args!("{stage} {form} {} {target}", rate(frame, draw)));
    if is_later {
        note_text("tile.load_beyond_first", format_args!("{stage}"));
    }
}
