//! Division of 32-bit integers, by multiplying with a reciprocal.

use crate::ir::{Alu, Builder, Op, Scalar, Shader, Src};
use crate::passes::emit::Emit;
use crate::passes::pressure::is_given;

/// How far into a divisor's expression to look for uniforms.
const MAX_DEPTH: u32 = 4;

/// `op` is [`Alu::SDiv`] or [`Alu::SRem`].
pub(super) fn signed(b: &mut Builder, op: Alu, dividend: Src, divisor: Src) -> Src {
    let magnitude = match b.shader.splat_constant(divisor) {
        Some(bits) => b.splat(divisor.ty, (bits as i32).unsigned_abs().into()),
        None => b.alu(Alu::IAbs, &[divisor]),
    };
    let (op, sign) = match op {
        Alu::SDiv => (Alu::UDiv, b.xor(dividend, divisor)),
        _ => (Alu::URem, dividend),
    };
    let dividend = b.alu(Alu::IAbs, &[dividend]);
    let result = unsigned(b, op, dividend, magnitude);
    let sign = b.alu_imm(Alu::SShr, sign, 31);
    let flipped = b.xor(result, sign);
    b.isub(flipped, sign)
}

/// `op` is [`Alu::UDiv`] or [`Alu::URem`].
pub(super) fn unsigned(b: &mut Builder, op: Alu, dividend: Src, divisor: Src) -> Src {
    let constant = b.shader.splat_constant(divisor).filter(|&bits| bits != 0);
    let (quotient, most_short) = match constant {
        Some(bits) if bits.is_power_of_two() && op == Alu::URem => {
            return b.alu_imm(Alu::And, dividend, bits - 1);
        }
        Some(bits) => (by_constant(b, dividend, bits as u32), 0),
        // The driver then finds the best reciprocal, once.
        None if is_uniform(&b.shader, divisor, MAX_DEPTH) => {
            let largest = b.splat(divisor.ty, u32::MAX.into());
            let rough = estimate(b, largest, divisor);
            let inverse = correct(b, Alu::UDiv, [largest, divisor], rough, 2);
            (b.alu(Alu::UMulHigh, &[dividend, inverse]), 1)
        }
        None => (estimate(b, dividend, divisor), 2),
    };
    correct(b, op, [dividend, divisor], quotient, most_short)
}

/// Whether `src` is a few steps from uniforms and constants.
fn is_uniform(shader: &Shader, src: Src, depth: u32) -> bool {
    let def = &shader[src.value];
    let follows = |src: &Src| is_uniform(shader, *src, depth - 1);
    is_given(def)
        || depth > 0 && matches!(def.op, Op::Alu(_) | Op::Vec) && def.srcs.iter().all(follows)
}

/// The quotient or remainder, from a `quotient` that is at most so much short.
fn correct(
    b: &mut Builder,
    op: Alu,
    [dividend, divisor]: [Src; 2],
    mut quotient: Src,
    most_short: u32,
) -> Src {
    let product = b.imul(quotient, divisor);
    let mut remainder = b.isub(dividend, product);
    for _ in 0..most_short {
        let short = b.alu(Alu::ULe, &[divisor, remainder]);
        let (minus_one, less) = (b.u32(u32::MAX), b.isub(remainder, divisor));
        let step = b.zero_unless(short, minus_one);
        // Below the divisor, the difference wraps round to more than the remainder.
        (quotient, remainder) = (b.isub(quotient, step), b.alu(Alu::UMin, &[remainder, less]));
    }
    if op == Alu::UDiv { quotient } else { remainder }
}

/// A quotient that is at most two short: a float reciprocal, kept low, and one Newton step.
/// After Rodeheffer, "Software Integer Division" (2008).
fn estimate(b: &mut Builder, dividend: Src, divisor: Src) -> Src {
    let float = b.convert(Alu::U2F, divisor, Scalar::F32);
    let inverse = b.alu(Alu::FRcp, &[float]);
    // Low by 2^-21, which leaves room for a reciprocal that is three units out in its last place.
    let scaled = b.alu_fimm(Alu::FMul, inverse, 4294965248.0);
    let inverse = b.convert(Alu::F2U, scaled, Scalar::I32);
    let negated = b.ineg(divisor);
    let error = b.imul(inverse, negated);
    let step = b.alu(Alu::UMulHigh, &[inverse, error]);
    let inverse = b.iadd(inverse, step);
    b.alu(Alu::UMulHigh, &[dividend, inverse])
}

/// After Granlund and Montgomery, "Division by Invariant Integers using Multiplication" (1994).
fn by_constant(b: &mut Builder, dividend: Src, divisor: u32) -> Src {
    let (shift, divisor) = (u64::from(divisor.ilog2()), u128::from(divisor));
    if divisor.is_power_of_two() {
        return b.alu_imm(Alu::UShr, dividend, shift);
    }
    let multiplier = (1u128 << (32 + shift)).div_ceil(divisor);
    let high = if multiplier * divisor - (1 << (32 + shift)) <= 1 << shift {
        b.alu_imm(Alu::UMulHigh, dividend, multiplier as u64)
    } else {
        // One more bit is needed. Its product is the dividend, added without overflow.
        let low_bits = (1u128 << (33 + shift)).div_ceil(divisor) as u64;
        let high = b.alu_imm(Alu::UMulHigh, dividend, low_bits);
        let difference = b.isub(dividend, high);
        let half = b.alu_imm(Alu::UShr, difference, 1);
        b.iadd(half, high)
    };
    b.alu_imm(Alu::UShr, high, shift)
}
