//! The state of one draw, as the fragment job finds it in memory.

use std::sync::Arc;

use embla_hw::GpuVa;
use embla_hw::desc::{
    Blend, BlendMode, CompareFunc, DepthSource, OcclusionMode, RendererState, TilerJob, Viewport,
};

use super::blend::FixedBlend;
use super::colour::ColourFormat;
use super::combinations::note_draw;
use super::depth_stencil::Tests;
use super::framebuffer::Frame;
use crate::context::Context;
use crate::descriptor::{self, require_aligned, unmodelled};
use crate::fault::{Fault, Result, known, require};
use crate::generation;
use crate::memory::LOWEST_ADDRESS;
use crate::planted::{self, Defect};
use crate::raster::{Rect, SamplePosition};
use crate::shader::{Behaviour, CODE_BLOCK, Program, Stage};
use crate::stage::{Shader, declared};

/// A shader pointer that is only the tag which ends a shader.
const NO_SHADER: GpuVa = GpuVa(1);

pub(super) enum Blender {
    Disabled,
    Fixed(FixedBlend),
    Shader(Arc<Program>),
}

/// When a draw's depth and stencil tests run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TestTiming {
    Early,
    Late,
    /// Late, but nothing shows if samples that are bound to fail are never shaded.
    LateWithEarlyKill,
}

pub(super) struct DrawState<'m> {
    pub(super) address: GpuVa,
    pub(super) job: TilerJob,
    pub(super) state: RendererState,
    pub(super) viewport: Viewport,
    pub(super) scissor: Rect,
    pub(super) shader: Option<Shader<'m>>,
    pub(super) blenders: Vec<Blender>,
    pub(super) tests: Tests,
    pub(super) timing: TestTiming,
    /// Coverage and depth are found at each sample, not at the pixel's centre.
    pub(super) multisampled: bool,
    pub(super) per_sample: bool,
    pub(super) fine_coverage: Option<&'static [SamplePosition]>,
    pub(super) sample_mask: u8,
    pub(super) counts_samples: bool,
}

impl<'m> DrawState<'m> {
    pub(super) fn new(context: Context<'m>, frame: &Frame<'_>, address: GpuVa) -> Result<Self> {
        let memory = context.memory;
        let job: TilerJob = descriptor::peek(memory, address, 0)?;
        let (state, blends) =
            generation::fragment_state(context, job.draw.state, frame.targets.len())?;
        let viewport: Viewport = descriptor::read(memory, job.draw.viewport)?;
        refuse_unmodelled(&job, &state, &viewport)?;
        let counts_samples = job.draw.flags.occlusion() != OcclusionMode::Disabled;
        if counts_samples {
            require_aligned(job.draw.occlusion, 8, "Draw.occlusion")?;
        }

        let has_shader = state.shader != NO_SHADER;
        let shader = has_shader
            .then(|| Shader::new(context, Stage::Fragment, &job.draw, &state))
            .transpose()?;
        let does = shader.as_ref().map(Shader::behaviour).unwrap_or_default();
        let tests = Tests::new(frame.depth_format, &state, &viewport);
        check_flags(&job, &state, &tests, does).map_err(|fault| fault.at(job.draw.state.0))?;
        let is_delayed = does.discards && planted::is(Defect::DiscardDelaysTests);
        let timing = if state.properties.force_early_z() && !is_delayed {
            TestTiming::Early
        } else if does.writes_memory
            || exports_depth(&state)
            || tests.has_stencil()
            || !tests.can_fail()
        {
            TestTiming::Late
        } else {
            TestTiming::LateWithEarlyKill
        };

        let misc = state.multisample;
        let scissor = Rect::inclusive(
            [viewport.scissor_min_x, viewport.scissor_min_y].map(u32::from),
            [viewport.scissor_max_x, viewport.scissor_max_y].map(u32::from),
        );
        let shades_pixels = planted::is(Defect::ShadesOncePerPixel)
            || does.discards && planted::is(Defect::DiscardKillsPixel);
        let stores = does.writes_memory && frame.samples > 1;
        let sample_mask = match misc.sample_mask() {
            _ if planted::is(Defect::SampleMaskIgnored) => !0,
            _ if stores && planted::is(Defect::MultisampledStoresLost) => 0,
            mask => mask,
        };
        let draw = Self {
            address,
            counts_samples,
            scissor: scissor.intersect(frame.area),
            blenders: if has_shader {
                blenders(context, frame, &state, &blends)
                    .map_err(|fault| fault.at(job.draw.state.0))?
            } else {
                Vec::new()
            },
            multisampled: frame.samples > 1 && misc.multisample_enable(),
            per_sample: frame.samples > 1
                && misc.multisample_enable()
                && misc.evaluate_per_sample()
                && !shades_pixels,
            fine_coverage: frame.fine_coverage.filter(|_| misc.multisample_enable()),
            sample_mask: sample_mask as u8 & ((1 << frame.samples) - 1),
            job,
            state,
            viewport,
            shader,
            tests,
            timing,
        };
        note_draw(frame, &draw, &blends);
        Ok(draw)
    }
}

pub(super) fn exports_depth(state: &RendererState) -> bool {
    state.properties.depth_source() == DepthSource::Shader
}

fn refuse_unmodelled(job: &TilerJob, state: &RendererState, viewport: &Viewport) -> Result<()> {
    let (flags, misc, masks) = (job.draw.flags, state.multisample, state.stencil_misc);
    unmodelled!(flags: primitive_barrier, clean_fragment_write, instance_primitive_size);
    unmodelled!(misc: late_coverage, fragment_near_discard, fragment_far_discard);
    unmodelled!(masks: alpha_to_coverage_invert, force_seamless_cubes, point_snap);
    let source = state.properties.depth_source();
    known!(
        matches!(source, DepthSource::FixedFunction | DepthSource::Shader),
        "the depth source {source:?}"
    );
    let clip = [-viewport.min_x, -viewport.min_y, viewport.max_x, viewport.max_y];
    known!(clip == [f32::INFINITY; 4], "a viewport that clips in x or y");
    known!(viewport.min_z <= viewport.max_z, "depth from {} to {}", viewport.min_z, viewport.max_z);
    Ok(())
}

/// Rule 20: the hardware schedules its tests by these flags, not by the code.
fn check_flags(
    job: &TilerJob,
    state: &RendererState,
    tests: &Tests,
    does: Behaviour,
) -> Result<()> {
    let properties = state.properties;
    let early = properties.force_early_z();
    require!(early || state.shader != NO_SHADER, 20, "a draw without a shader must force early Z");
    let untested = !tests.can_fail() && job.draw.flags.occlusion() == OcclusionMode::Disabled;
    declared(
        does.discards,
        properties.contains_discard() || (untested && properties.reads_tile_buffer()),
        "discards",
    )?;
    declared(does.reads_tile, properties.reads_tile_buffer(), "reads the tile buffer")?;
    let exports = exports_depth(state) || properties.stencil_from_shader();
    require!(
        does.writes_out || !exports,
        20,
        "depth or stencil is to come from a shader that never writes out"
    );
    let alpha_tested = state.stencil_misc.alpha_test() != CompareFunc::Always;
    require!(
        !(early && alpha_tested),
        20,
        "the alpha test is {:?} under forced early Z; zero in that field means never",
        state.stencil_misc.alpha_test()
    );
    Ok(())
}

/// A blend shader returns through r1.w, and the program counter has 24 bits.
fn check_return(context: Context<'_>, fragment: GpuVa, blend: GpuVa) -> Result<()> {
    require!(
        fragment.0 / CODE_BLOCK == blend.0 / CODE_BLOCK || context.chip.waivers.far_blend_shaders,
        13,
        "the blend shader at {blend} cannot return to its fragment shader at {fragment}, which lies \
         in another 16 MiB block"
    );
    Ok(())
}

fn blenders(
    context: Context<'_>,
    frame: &Frame<'_>,
    state: &RendererState,
    blends: &[Blend],
) -> Result<Vec<Blender>> {
    let name = |fault: Fault| fault.field("Blend");
    let mut last_shader = GpuVa::NULL;
    let mut blenders = Vec::with_capacity(blends.len());
    for (&Blend { flags, mode, .. }, target) in blends.iter().zip(&frame.targets) {
        unmodelled!(flags: shader_contains_discard);
        blenders.push(match (mode, target.format) {
            _ if !flags.enable() => Blender::Disabled,
            (BlendMode::Shader(code), _) => {
                last_shader = code;
                check_return(context, state.shader, code).map_err(name)?;
                let program = Shader::program(context, Stage::Blend, code, state).map_err(name)?;
                let is_skipped =
                    planted::is(Defect::FarBlendSkipped) && code.0 >= LOWEST_ADDRESS + CODE_BLOCK;
                if is_skipped { Blender::Disabled } else { Blender::Shader(program) }
            }
            (BlendMode::Fixed { equation, constant }, ColourFormat::Blendable(fields)) => {
                Blender::Fixed(FixedBlend::new(flags, equation, constant, fields).map_err(name)?)
            }
            (BlendMode::Fixed { .. }, ColourFormat::Raw(_)) => {
                return Err(name(Fault::unknown("a raw target written without a blend shader")));
            }
        });
    }
    require!(
        state.legacy_blend_shader == last_shader,
        13,
        "the renderer state must repeat the last blend shader's address, {last_shader:?}"
    );
    Ok(blenders)
}
