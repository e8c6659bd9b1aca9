//! Keeps `RelaxedPrecision` vectors as 16-bit floats.
//!
//! Float instructions widen their sources and narrow their results for free, so a value is narrowed
//! exactly where only they read it. That halves its registers and costs no instruction. A scalar
//! would save too little to be worth its precision.

use crate::ir::lowered::Lowered;
use crate::ir::{Alu, Builder, Inst, Op, Rewrite, Scalar, Shader, Signature, Src, Srcs};

/// Constants of this size keep a half float's full precision.
const HALF_RANGE: std::ops::RangeInclusive<f64> = 6.2e-5..=65504.0;

pub(crate) fn relax_precision(shader: &mut Shader) -> bool {
    let mut narrow: Vec<_> = shader.insts.iter().map(may_narrow).collect();
    for inst in shader.insts.iter().filter(|inst| !widens_sources(inst)) {
        inst.srcs.iter().for_each(|src| narrow[src.value.index()] = false);
    }
    if !narrow.contains(&true) {
        return false;
    }
    shader.rewrite(|b, value, inst| {
        if !narrow[value.index()] {
            return Rewrite::Keep;
        }
        let ty = inst.ty.with_scalar(Scalar::F16);
        let srcs = match inst.op {
            Op::Alu(_) => inst.srcs.iter().map(|&src| as_half(b, src)).collect::<Option<Srcs>>(),
            _ => Some(inst.srcs.clone()),
        };
        let half = match srcs {
            Some(srcs) => b.push(Inst { ty, srcs, ..*inst }),
            None => {
                let full = b.push(inst.clone());
                b.convert(Alu::F2F, full, Scalar::F16)
            }
        };
        Rewrite::Replace(b.convert(Alu::F2F, half, Scalar::F32))
    })
}

fn may_narrow(inst: &Inst) -> bool {
    let can = match inst.op {
        Op::Alu(Alu::FNeg | Alu::FAbs) => false,
        Op::Alu(alu) => alu.signature() == Signature::Float,
        Op::Lowered(Lowered::Varying { flat, .. }) => !flat,
        op => matches!(op, Op::Lowered(Lowered::Sample(_))),
    };
    can && inst.flags.relaxed
        && !inst.flags.exact
        && inst.ty.scalar == Scalar::F32
        && inst.ty.lanes > 1
}

fn widens_sources(inst: &Inst) -> bool {
    use Signature::*;
    inst.alu().is_some_and(|alu| matches!(alu.signature(), Float | FloatCompare | FloatToInt | Dot))
}

/// `src` as half floats, if it was widened from them or is a constant that suits them.
fn as_half(b: &mut Builder, src: Src) -> Option<Src> {
    let inst = &b.shader[src.value];
    if inst.alu() == Some(Alu::F2F) && inst.srcs[0].scalar() == Scalar::F16 {
        return Some(src.through(inst.srcs[0]));
    }
    let lanes = b.shader.constant(src)?.map(|bits| Scalar::F32.float_value(bits));
    let fits = lanes.iter().all(|lane| *lane == 0.0 || HALF_RANGE.contains(&lane.abs()));
    let bits = lanes.map(|lane| Scalar::F16.float_bits(lane));
    fits.then(|| b.constant(Scalar::F16, &bits[..src.lanes().into()]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::{check, check_unchanged};

    #[test]
    fn a_relaxed_vector_is_narrow_until_it_must_be_stored() {
        let before = "
            %a: f32x2 = fmul[relaxed] %f.xy, %f.zw
            %b: f32x2 = fadd[relaxed] %a, %a.yx
            %out: f32x2 = fmax[relaxed] %b, %f.xx";
        let after = "
            %product: f32x2 = fmul[relaxed] %f.xy, %f.zw
            %a: f16x2 = f2f %product
            %sum: f16x2 = fadd[relaxed] %a, %a.yx
            %b: f32x2 = f2f %sum
            %out: f32x2 = fmax[relaxed] %b, %f.xx";
        check(relax_precision, before, after);
        check_unchanged(relax_precision, &before.replace("[relaxed]", ""));
    }
}
