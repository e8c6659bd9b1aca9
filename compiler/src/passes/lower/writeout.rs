//! A fragment shader's epilogue: coverage, the merging that the hardware cannot do, and writeout.

use super::blend::{Colors, blend, logic_op};
use super::fragment_inputs::Rate;
use super::outputs::{Name, Outputs};
use super::pack::{channel_mask, from_integers, pack, to_integers, unpack};
use super::tables::Tables;
use crate::abi::{self, ColorTarget, GraphicsKey, Numeric, Operation};
use crate::ir::lowered::Lowered;
use crate::ir::{Alu, Builder, Op, Scalar, Shader, Slot, Src, Srcs, SystemValue};
use crate::passes::emit::{Emit, append, contains};

/// What the shader itself must do to a target's old colour, if anything.
fn operation(target: &ColorTarget) -> Operation {
    match (target.operation, target.format.numeric) {
        (Operation::FixedFunction, _) if !target.raw => Operation::FixedFunction,
        (Operation::FixedFunction, _) => Operation::Replace,
        (Operation::Logic(_), Numeric::Float | Numeric::Srgb) => Operation::Replace,
        (Operation::Blend(_), Numeric::Uint | Numeric::Sint) => Operation::Replace,
        (operation, _) => operation,
    }
}

/// The channels that the target has and that must keep their old values.
fn kept_channels(target: &ColorTarget) -> u8 {
    let present = target.format.channels.iter().enumerate().filter(|(_, channel)| channel.bits > 0);
    present.fold(0, |mask, (index, _)| mask | 1 << index) & !target.write_mask
}

fn reads_tile(target: &ColorTarget) -> bool {
    match operation(target) {
        Operation::FixedFunction => false,
        Operation::Replace => kept_channels(target) != 0,
        Operation::Blend(_) | Operation::Logic(_) => true,
    }
}

/// How often a fragment shader must run.
pub(crate) fn shading_rate(shader: &Shader, key: &GraphicsKey, clips: bool) -> Rate {
    let writes_mask =
        contains(shader, |op| matches!(op, Op::StoreOutput(io) if io.slot == Slot::SampleMask));
    let merges =
        key.targets.iter().flatten().any(|target| target.write_mask != 0 && reads_tile(target));
    if key.samples == 1 {
        Rate::Pixel
    } else if key.sample_shading || shader.modes.sample_shading {
        Rate::Sample
    } else if writes_mask || merges || clips || key.alpha_to_coverage {
        Rate::SampleForOutput
    } else {
        Rate::Pixel
    }
}

/// Appends the epilogue. Returns a bit for each target that it writes.
pub(crate) fn write_outputs(
    shader: &mut Shader,
    outputs: &Outputs,
    tables: &mut Tables,
    key: &GraphicsKey,
) -> u8 {
    append(shader, |b| {
        let sample = b.system(SystemValue::SampleId);
        apply_coverage(b, outputs, key, sample);

        let mut colors: Vec<(u8, Src)> = Vec::new();
        for (number, target) in (0..).zip(&key.targets) {
            let Some(target) = target.as_ref().filter(|target| target.write_mask != 0) else {
                continue;
            };
            let is_integer = matches!(target.format.numeric, Numeric::Uint | Numeric::Sint);
            let mut output = |second_source| {
                let name = Name { second_source, ..Name::new(Slot::Generic, number) };
                let color =
                    outputs.vector(b, name, if is_integer { Scalar::I32 } else { Scalar::F32 })?;
                let one = (key.alpha_to_one && !is_integer).then(|| b.f32(1.0));
                Some(one.map_or(color, |one| b.vec(&[color.pick(0..3), one])))
            };
            if let Some(first) = output(false) {
                let second = output(true).unwrap_or(first);
                colors.push((number, merge(b, tables, (number, target), [first, second], sample)));
            }
        }
        let written = colors.iter().fold(0, |mask, (number, _)| mask | 1 << number);

        let tests_later = !b.shader.modes.early_fragment_tests;
        let [mut depth, mut stencil] = [Slot::FragDepth, Slot::FragStencil]
            .map(|slot| outputs.scalar(slot, 0).filter(|_| tests_later));
        let mut writeouts: Vec<_> = colors.into_iter().map(Some).collect();
        if writeouts.is_empty() {
            // Only a writeout ends a fragment shader. The driver masks this one.
            writeouts
                .push((depth.is_none() && stencil.is_none()).then(|| (0, b.f32(0.0).splat(4))));
        }
        for color in writeouts {
            let (target, (depth, stencil)) =
                (color.map(|color| color.0), (depth.take(), stencil.take()));
            let srcs: Srcs =
                [color.map(|color| color.1), depth, stencil].into_iter().flatten().collect();
            let (depth, stencil) = (depth.is_some(), stencil.is_some());
            b.effect(Lowered::Writeout { target, depth, stencil }, &srcs);
        }
        written
    })
}

/// Discards the sample, or the only one, if the sample mask or alpha leaves it out.
fn apply_coverage(b: &mut Builder, outputs: &Outputs, key: &GraphicsKey, sample: Src) {
    if let Some(mask) = outputs.scalar(Slot::SampleMask, 0) {
        let shifted = b.ushr(mask, sample);
        let bit = b.alu_imm(Alu::And, shifted, 1);
        let uncovered = b.alu_imm(Alu::IEq, bit, 0);
        b.discard_if(uncovered);
    }
    let alpha = outputs.0.get(&Name::new(Slot::Generic, 0)).and_then(|color| color[3]);
    if let Some(alpha) = alpha.filter(|alpha| key.alpha_to_coverage && alpha.scalar().is_float()) {
        let (step, half) = (b.f32(1.0 / key.samples as f32), b.f32(0.5 / key.samples as f32));
        let sample = b.convert(Alu::U2F, sample, Scalar::F32);
        let threshold = b.fmad(sample, step, half);
        let uncovered = b.flt(alpha, threshold);
        b.discard_if(uncovered);
    }
}

/// The 128 bits to write out to one target.
fn merge(
    b: &mut Builder,
    tables: &mut Tables,
    (number, target): (u8, &ColorTarget),
    [src, src1]: [Src; 2],
    sample: Src,
) -> Src {
    let ColorTarget { ref format, raw, .. } = *target;
    if !raw && !reads_tile(target) {
        return src;
    }
    let load = Lowered::TileLoad { target: number, raw };
    let old = match raw {
        true => b.emit(load, Scalar::I32.x(format.tile_bits().div_ceil(32) as u8), &[sample]),
        false => b.emit(load, Scalar::F32.x(4), &[]),
    };
    let dst = if raw { unpack(b, format, old) } else { to_integers(b, format, old) };

    let color = match operation(target) {
        Operation::Blend(equations) => {
            let dst = if raw { from_integers(b, format, dst) } else { old };
            let constant = tables.uniforms.system(b, abi::SystemValue::BlendConstants, Scalar::F32);
            blend(b, format, equations, Colors { src, src1, dst, constant })
        }
        _ => src,
    };
    let mut integers = to_integers(b, format, color);
    let is_logic = matches!(operation(target), Operation::Logic(_));
    if let Operation::Logic(op) = operation(target) {
        let (bits, mask) = (logic_op(b, op, integers, dst), channel_mask(b, format));
        integers = b.and(bits, mask);
    }

    let (new, old) = match raw {
        true => (integers, dst),
        false if is_logic => (from_integers(b, format, integers), old),
        false => (color, old),
    };
    let kept = kept_channels(target);
    let lanes = [0, 1, 2, 3].map(|lane| if kept >> lane & 1 != 0 { old } else { new }.lane(lane));
    let merged = b.vec(&lanes);
    if raw { pack(b, format, merged) } else { merged }
}
