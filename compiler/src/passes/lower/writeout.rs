//! A fragment shader's epilogue: coverage, the merging that the hardware cannot do, and writeout.
//!
//! With four samples, a shader runs once for a pixel wherever its samples can be told apart after
//! it: by the hardware's alpha to coverage, or by a merge that the epilogue repeats.

use super::fragment_inputs::Rate;
use super::merge::{Merge, merges_by_pixel, reads_tile};
use super::outputs::{Name, Outputs};
use super::tables::Tables;
use crate::abi::{self, ColorTarget, GraphicsKey, MAX_COLOR_TARGETS, Numeric, Options};
use crate::ir::lowered::{Chunk, Lowered};
use crate::ir::{Alu, Builder, Op, Scalar, Shader, Slot, Src, Srcs, SystemValue};
use crate::passes::emit::{Emit, append, contains};

/// What the epilogue leaves to the hardware and to blend shaders.
#[derive(Clone, Default)]
pub(crate) struct Epilogue {
    /// For each location that is written, what the blend shader of a raw target must write out.
    pub(crate) targets: [Option<Vec<Chunk>>; MAX_COLOR_TARGETS],
    pub(crate) alpha_to_coverage: bool,
}

struct Writeout {
    slot: u8,
    color: Src,
    second: Option<Src>,
}

/// The location, slot and state of each target that has a channel to write.
fn written_targets(key: &GraphicsKey) -> impl Iterator<Item = (u8, u8, &ColorTarget)> {
    let targets = (0..).zip(key.slots).zip(&key.targets);
    targets.filter_map(|((location, slot), target)| {
        Some((location, slot, target.as_ref().filter(|target| target.write_mask != 0)?))
    })
}

/// How often a fragment shader must run.
pub(crate) fn shading_rate(
    shader: &Shader,
    options: &Options,
    key: &GraphicsKey,
    clips: bool,
) -> Rate {
    let writes_mask =
        contains(shader, |op| matches!(op, Op::StoreOutput(io) if io.slot == Slot::SampleMask));
    let merges_by_sample = written_targets(key).any(|(.., target)| {
        reads_tile(target) && (options.debug.merge_by_sample || !merges_by_pixel(target))
    });
    let covers_by_sample = key.alpha_to_coverage && !hardware_covers(shader, key);
    if key.samples == 1 {
        Rate::Pixel
    } else if key.sample_shading || shader.modes.sample_shading {
        Rate::Sample
    } else if writes_mask || merges_by_sample || clips || covers_by_sample {
        Rate::SampleForOutput
    } else {
        Rate::Pixel
    }
}

/// Whether the hardware can turn location 0's alpha into coverage. It sees only the first colour
/// that goes to render target 0, and Mesa never has it do so after early tests.
fn hardware_covers(shader: &Shader, key: &GraphicsKey) -> bool {
    let shows_alpha = |(location, slot, target): (u8, u8, &ColorTarget)| match location {
        0 if target.raw => slot == 0 && !(reads_tile(target) && target.format.tile_bits() > 32),
        0 => slot == 0,
        _ => slot != 0,
    };
    !key.alpha_to_one && !shader.modes.early_fragment_tests && written_targets(key).all(shows_alpha)
}

/// Appends the epilogue.
pub(crate) fn write_outputs(
    shader: &mut Shader,
    outputs: &Outputs,
    tables: &mut Tables,
    (key, rate): (&GraphicsKey, Rate),
) -> Epilogue {
    append(shader, |b| {
        let sample = b.system(SystemValue::SampleId);
        let by_pixel = key.samples > 1 && rate == Rate::Pixel;
        let alpha = outputs.0.get(&Name::new(Slot::Generic, 0)).and_then(|color| color[3]);
        let alpha = alpha.filter(|alpha| key.alpha_to_coverage && alpha.scalar().is_float());
        apply_coverage(b, outputs, alpha.filter(|_| !by_pixel), key.samples, sample);
        let alpha = alpha.filter(|_| by_pixel);

        let mut epilogue = Epilogue { alpha_to_coverage: alpha.is_some(), ..Epilogue::default() };
        let mut writeouts = Vec::new();
        let constant = tables.uniforms.system(b, abi::SystemValue::BlendConstants, Scalar::F32);
        for (location, slot, target) in written_targets(key) {
            let Some(src) = output(b, outputs, key, (location, target), false) else { continue };
            let src1 = output(b, outputs, key, (location, target), true).unwrap_or(src);
            let merge = Merge { slot, target, src, src1, constant };
            let (mut color, mut second) = match by_pixel && reads_tile(target) {
                true => merge.each_sample(b),
                false => (merge.one_sample(b, sample), None),
            };
            let count = (target.format.tile_bits() * key.samples).div_ceil(128) as usize;
            let mut chunks = vec![Chunk::Colour; count];
            if second.is_some() {
                chunks[1] = Chunk::Second;
            } else if let Some(alpha) = alpha.filter(|_| slot == 0 && target.raw) {
                (color, second) = (alpha.splat(4), Some(color));
                chunks.fill(Chunk::Second);
            }
            epilogue.targets[usize::from(location)] = Some(chunks);
            writeouts.push(Writeout { slot, color, second });
        }

        let tests_later = !b.shader.modes.early_fragment_tests;
        let tested = [Slot::FragDepth, Slot::FragStencil]
            .map(|slot| outputs.scalar(slot, 0).filter(|_| tests_later));
        // The driver masks these. Only a writeout ends a fragment shader.
        if let Some(alpha) = alpha.filter(|_| writeouts.iter().all(|it| it.slot != 0)) {
            writeouts.push(Writeout { slot: 0, color: alpha.splat(4), second: None });
        } else if writeouts.is_empty() && tested == [None; 2] {
            writeouts.push(Writeout { slot: 0, color: b.f32(0.0).splat(4), second: None });
        }
        write_out(b, writeouts, tested);
        epilogue
    })
}

/// The first or second colour that the shader has for a target.
fn output(
    b: &mut Builder,
    outputs: &Outputs,
    key: &GraphicsKey,
    (location, target): (u8, &ColorTarget),
    second_source: bool,
) -> Option<Src> {
    let is_integer = matches!(target.format.numeric, Numeric::Uint | Numeric::Sint);
    let name = Name { second_source, ..Name::new(Slot::Generic, location) };
    let color = outputs.vector(b, name, if is_integer { Scalar::I32 } else { Scalar::F32 })?;
    let one = (key.alpha_to_one && !is_integer).then(|| b.f32(1.0));
    Some(one.map_or(color, |one| b.vec(&[color.pick(0..3), one])))
}

/// Depth and stencil go with the first colour, or alone.
fn write_out(b: &mut Builder, mut writeouts: Vec<Writeout>, mut tested: [Option<Src>; 2]) {
    writeouts.sort_by_key(|writeout| writeout.slot);
    let alone = writeouts.is_empty().then_some(None);
    for writeout in writeouts.iter().map(Some).chain(alone) {
        let [depth, stencil] = std::mem::take(&mut tested);
        let srcs = [writeout.map(|it| it.color), writeout.and_then(|it| it.second), depth, stencil];
        let [_, second, depth, stencil] = srcs.map(|src| src.is_some());
        let op = Lowered::Writeout { target: writeout.map(|it| it.slot), second, depth, stencil };
        b.effect(op, &srcs.into_iter().flatten().collect::<Srcs>());
    }
}

/// Discards the sample, or the only one, if the sample mask or `alpha` leaves it out.
fn apply_coverage(
    b: &mut Builder,
    outputs: &Outputs,
    alpha: Option<Src>,
    samples: u32,
    sample: Src,
) {
    if let Some(mask) = outputs.scalar(Slot::SampleMask, 0) {
        let shifted = b.ushr(mask, sample);
        let bit = b.alu_imm(Alu::And, shifted, 1);
        let uncovered = b.alu_imm(Alu::IEq, bit, 0);
        b.discard_if(uncovered);
    }
    if let Some(alpha) = alpha {
        let (step, half) = (b.f32(1.0 / samples as f32), b.f32(0.5 / samples as f32));
        let sample = b.convert(Alu::U2F, sample, Scalar::F32);
        let threshold = b.fmad(sample, step, half);
        let uncovered = b.flt(alpha, threshold);
        b.discard_if(uncovered);
    }
}
