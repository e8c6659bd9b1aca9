//! Division as a product with the reciprocal, which overflows if the divisor is a denormal.
//!
//! Half floats are divided at 32 bits, where none is. Wider ones are scaled up first, but only if
//! the shader has tested the divisor against zero. Programs are written for GPUs that flush
//! denormals, so they count on that test and on nothing else.

use crate::ir::{Alu, Builder, Inst, Op, Rewrite, Scalar, Shader, Signature, Src};
use crate::passes::emit::contains;

/// Half floats of this size have a reciprocal with full precision.
const PLAIN_HALVES: std::ops::RangeInclusive<f64> = 1.0 / 16384.0..=16384.0;
/// Makes every denormal a normal number.
const SCALE: f32 = (1 << 24) as f32;

pub(crate) fn expand_float_division(shader: &mut Shader) -> bool {
    if !contains(shader, |op| *op == Op::Alu(Alu::FDiv)) {
        return false;
    }
    let suspects = suspects(shader);
    let is_suspect = |inst: &Inst| inst.srcs.get(1).is_some_and(|y| suspects[y.value.index()]);
    let needs_scaling: Vec<_> = shader.insts.iter().map(is_suspect).collect();
    shader.rewrite(|b, value, inst| {
        let (Some(Alu::FDiv), &[x, y]) = (inst.alu(), &inst.srcs[..]) else { return Rewrite::Keep };
        b.flags = inst.flags;
        let is_plain = |number: f64| PLAIN_HALVES.contains(&number);
        if constants(&b.shader, y).is_some_and(|mut numbers| numbers.all(is_plain)) {
            return Rewrite::Replace(quotient(b, [x, y]));
        }
        b.flags.relaxed = false;
        let operands = match inst.ty.scalar {
            Scalar::F32 if needs_scaling[value.index()] => scaled(b, [x, y]),
            _ => [x, y].map(|src| b.convert(Alu::F2F, src, Scalar::F32)),
        };
        let wide = quotient(b, operands);
        Rewrite::Replace(b.convert(Alu::F2F, wide, inst.ty.scalar))
    })
}

fn quotient(b: &mut Builder, [x, y]: [Src; 2]) -> Src {
    let inverse = b.alu(Alu::FRcp, &[y]);
    b.fmul(x, inverse)
}

/// Both operands, scaled alike where the divisor is a denormal.
fn scaled(b: &mut Builder, [x, y]: [Src; 2]) -> [Src; 2] {
    b.flags.exact = true;
    let size = b.fabs(y);
    let is_denormal = b.alu_fimm(Alu::FLt, size, f32::MIN_POSITIVE.into());
    let (scale, one) = (b.f32(SCALE), b.f32(1.0));
    let factor = b.select(is_denormal, scale, one);
    [x, y].map(|src| b.fmul(src, factor))
}

/// The magnitudes of a float constant's lanes.
fn constants(shader: &Shader, src: Src) -> Option<impl Iterator<Item = f64> + use<>> {
    let lanes = shader.constant(src).filter(|_| src.scalar().is_float())?;
    Some(
        lanes
            .into_iter()
            .take(src.lanes().into())
            .map(move |bits| src.scalar().float_value(bits).abs()),
    )
}

/// Flags the values that may be denormals which the shader takes for safe divisors.
fn suspects(shader: &Shader) -> Vec<bool> {
    let has = |src, wanted: fn(f64) -> bool| {
        constants(shader, src).is_some_and(|mut numbers| numbers.any(wanted))
    };
    let mut suspects = vec![false; shader.insts.len()];
    for inst in &shader.insts {
        if inst.alu().is_some_and(|alu| alu.signature() == Signature::FloatCompare) {
            for [tested, bound] in [[0, 1], [1, 0]].map(|order| order.map(|at| inst.srcs[at])) {
                if has(bound, |number| number < f32::MIN_POSITIVE.into()) {
                    let def = &shader[tested.value];
                    let tested = if def.alu() == Some(Alu::FAbs) { def.srcs[0] } else { tested };
                    suspects[tested.value.index()] = true;
                }
            }
        }
    }
    for (value, inst) in shader.iter() {
        let is_suspect = match inst.op {
            Op::Const(_) => has(shader.src(value), |number| (number as f32).is_subnormal()),
            Op::Alu(Alu::FSqrt | Alu::S2F | Alu::U2F | Alu::F2F) => false,
            Op::Vec | Op::Alu(Alu::FNeg | Alu::FAbs | Alu::FMax | Alu::Select) => {
                suspects[value.index()] || inst.srcs.iter().any(|src| suspects[src.value.index()])
            }
            _ => continue,
        };
        suspects[value.index()] = is_suspect;
    }
    suspects
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::{check, transform};

    #[test]
    fn denormal_divisors_give_their_quotients() {
        let halves = "%h: f16x4 = bitcast %in.xy\n%out: f16x2 = fdiv %h.xy, %h.zw";
        transform(expand_float_division, halves, &[[0x0000_0003, 0x8010_0004, 0, 0]]);
        let tested = "
            %zero: f32x2 = const 0.0, 0.0
            %g: f32x4 = bitcast %in
            %safe: boolx2 = flt %zero, %g.zw
            %quotient: f32x2 = fdiv %g.xy, %g.zw
            %out: f32x2 = select %safe, %quotient, %zero";
        transform(expand_float_division, tested, &[[0, 3, 1, 4], [0x4000_0000, 1, 0x7e80_0000, 0]]);
    }

    #[test]
    fn an_untested_divisor_costs_only_its_reciprocal() {
        let after = "%inverse: f32 = frcp %f.y\n%out: f32 = fmul %f.x, %inverse";
        let before = "%out: f32 = fdiv %f.x, %f.y";
        check(expand_float_division, before, after);
    }
}
