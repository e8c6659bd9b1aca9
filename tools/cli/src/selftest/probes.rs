//! The list of probes. Each assumption in `docs/hardware.md` has one, under the same name.

use std::fmt;

use clap::builder::PossibleValuesParser;
use embla_hw::gpu::Arch;
use embla_tests::Gpu;

use super::reading::Reading;
use super::{
    bandwidth, combinations, compute, formats, groups, ladder, passes, samples, textures, tile,
};

type Body = fn(&Gpu) -> Reading;

pub(super) struct Probe {
    pub(super) name: &'static str,
    purpose: &'static str,
    pub(super) kind: Kind,
    /// The generation that it is for, if not both.
    pub(super) arch: Option<Arch>,
    /// Vulkan also allows what the GPU does if this fails.
    pub(super) is_harmless: bool,
    /// The fallbacks of earlier assumptions that it tries in combination with its own.
    pub(super) combines: &'static [&'static str],
    pub(super) run: Body,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// `fallback` is the switch of `EMBLA_DEBUG` under which the driver does without it.
    Assumption { fallback: Option<&'static str> },
    /// A step from one job to a frame, with the driver as it is.
    Rung,
}

const fn rung(name: &'static str, run: Body, purpose: &'static str) -> Probe {
    Probe { name, purpose, kind: Kind::Rung, arch: None, is_harmless: false, combines: &[], run }
}

const fn assumption(name: &'static str, run: Body, purpose: &'static str) -> Probe {
    Probe { kind: Kind::Assumption { fallback: None }, ..rung(name, run, purpose) }
}

impl Probe {
    const fn or(self, switch: &'static str) -> Self {
        Self { kind: Kind::Assumption { fallback: Some(switch) }, ..self }
    }

    const fn without(self, combines: &'static [&'static str]) -> Self {
        Self { combines, ..self }
    }

    const fn on(self, arch: Arch) -> Self {
        Self { arch: Some(arch), ..self }
    }

    const fn harmless(self) -> Self {
        Self { is_harmless: true, ..self }
    }

    pub(super) fn fallback(&self) -> Option<&'static str> {
        match self.kind {
            Kind::Assumption { fallback } => fallback,
            Kind::Rung => None,
        }
    }
}

impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if matches!(self.kind, Kind::Rung) { "rung" } else { "assumption" };
        write!(f, "{kind:<11} {:<20} {}", self.name, self.purpose)
    }
}

/// The rungs come last, so that one that fails can be tried with the fallbacks found to be needed.
#[rustfmt::skip]
pub(super) const PROBES: &[Probe] = &[
    assumption("float-modifiers", compute::modifiers, "Negation and clamping on any float opcode"),
    assumption("wide-integers", compute::wide_integers, "The highest bit, and 64-bit sums"),
    assumption("short-integers", compute::short_integers, "Arithmetic on 16-bit integers"),
    assumption("eight-halves", compute::eight_halves, "Arithmetic on eight half floats at once").or("fourhalves"),
    assumption("byte-lanes", compute::byte_lanes, "Bytes widened where they lie, eight at once").or("shiftbytes"),
    assumption("round-to-zero", compute::round_to_zero, "Sums that are rounded towards zero"),
    assumption("narrow-access", compute::narrow_access, "Loads and stores of 8 and 16 bits"),
    assumption("load-store-pairs", compute::pairs, "Accesses of two kinds in one bundle"),
    assumption("shared-address", compute::shared_address, "Compare-and-swap in shared memory"),
    assumption("large-groups", groups::large_groups, "Workgroups of 256 threads, with a barrier").or("smallgroups"),
    assumption("shared-copies", groups::shared_copies, "Fewer copies of shared memory than workgroups"),
    assumption("message-passing", groups::message_passing, "Plain stores that other cores see in order").or("atomics"),
    assumption("chained-dispatches", compute::chained_dispatches, "Dependent dispatches in one chain").or("splitchains"),
    assumption("single-target", ladder::depth, "The T720's framebuffer descriptor").on(Arch::V4),
    assumption("polygon-list", passes::polygon_list, "Several fragment jobs on one polygon list").or("wholepass"),
    assumption("strided-images", passes::strided_images, "Vertex buffers read as images").or("wholerange"),
    assumption("restart-runs", passes::restart_runs, "Lists from a compute job, with thousands of restarts in a row").or("nogeometry").without(&["wholerange"]),
    assumption("occlusion-counter", passes::occlusion_counter, "Precise occlusion queries"),
    assumption("small-tiles", passes::small_tiles, "Tiles of under 64 pixels").on(Arch::V5),
    assumption("full-tile-buffer", passes::full_tile_buffer, "Tiles that take over half the tile buffer").on(Arch::V5),
    assumption("many-inputs", passes::many_inputs, "Over 16 attributes, and over 16 varyings").or("fewinputs"),
    assumption("tile-resolve", passes::tile_resolve, "Samples averaged on write-back").on(Arch::V5).or("storesamples"),
    assumption("depth-clamp", passes::depth_clamp, "Primitives beyond the near and far planes"),
    assumption("linear-depth", passes::linear_depth, "Depth attachments that are not tiled").on(Arch::V5),
    assumption("blend-return", passes::blend_return, "Blend shaders beyond the first block of code"),
    assumption("sample-shading", samples::shading, "A thread for each sample, with depth and tile reads").on(Arch::V5),
    assumption("sample-discard", samples::discard, "A discard that kills one sample").on(Arch::V5),
    assumption("pixel-merge", tile::pixel_merge, "One thread that reads and blends four samples").on(Arch::V5).or("persample"),
    assumption("tile-inputs", tile::inputs, "Input attachments read from any target in the tile").on(Arch::V5).or("storeinputs"),
    assumption("tile-depth", tile::depth, "Depth and stencil read from the tile").on(Arch::V5).or("storedepth"),
    assumption("lazy-memory", tile::lazy_memory, "Attachments in buffers that the kernel grows").on(Arch::V5).or("nolazy"),
    assumption("centroid", passes::centroid, "Varyings at a covered sample").on(Arch::V5),
    assumption("rectangular-lines", passes::rectangular_lines, "Lines as rectangles, with one sample").harmless(),
    assumption("many-uniforms", combinations::many_uniforms, "Twelve uniform registers, in compute and beside a blend shader").or("fewuniforms"),
    assumption("early-discard", combinations::early_discard, "A discard behind forced early tests"),
    assumption("multisampled-stores", combinations::multisampled_stores, "Stores from a thread for each pixel, with four samples").on(Arch::V5),
    assumption("nested-derivatives", textures::nested_derivatives, "A derivative of a derivative"),
    assumption("indexed-textures", textures::indexed, "Textures and samplers picked at run time"),
    assumption("levels-of-1d", textures::levels_of_1d, "A 1D texture at an explicit level"),
    assumption("formats", formats::formats, "Normalised and packed texels and attributes"),
    assumption("mirror-clamp", textures::mirror_clamp, "Coordinates mirrored once, and then clamped"),
    assumption("filter-precision", textures::filter_precision, "Eight bits between texels and levels").or("coarsefilter"),
    assumption("timestamps", compute::timestamps, "Jobs that store the time, behind a dispatch").or("fencetimes"),
    assumption("afbc", bandwidth::afbc, "Compressed colour and depth").on(Arch::V5).or("noafbc").without(&["storesamples"]),
    assumption("checksums", bandwidth::checksums, "Unchanged tiles that are not written").on(Arch::V5).or("nocrc").without(&["storesamples", "noafbc"]),
    rung("one-job", ladder::one_job, "One workgroup of one compute job"),
    rung("every-core", ladder::every_core, "Many workgroups, in two jobs of which one feeds the other"),
    rung("shared-memory", groups::shared_memory, "Shared memory and barriers"),
    rung("stack", ladder::stack, "Each thread's own memory"),
    rung("half-floats", ladder::half_floats, "Arithmetic that mixes 16 and 32 bits"),
    rung("copy", ladder::copy, "Into a tiled image and back"),
    rung("clear", ladder::clear, "One fragment job"),
    rung("triangle", ladder::triangle, "A vertex, a tiler and a fragment job, with a varying"),
    rung("line", ladder::line, "A line, of either shape"),
    rung("depth", ladder::depth, "The depth test and blending"),
    rung("overdraw", ladder::overdraw, "Many fragments that contend for each pixel"),
    rung("texture", ladder::texture, "A sampled image"),
    rung("cube-gather", textures::cube_gather, "Gathers from a cube, as four samples each"),
    rung("flat-varyings", ladder::flat_varyings, "Floats and integers from the first vertex"),
    rung("stencil", ladder::stencil, "Stencil loaded by a shader, and then tested"),
    rung("multisampling", ladder::multisampling, "Four samples, and a resolve").on(Arch::V5),
    rung("frame", ladder::frame, "The demo's scene"),
];

pub(super) fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(PROBES.iter().map(|probe| probe.name))
}
