//! Functions built from the IR's arithmetic, to the precision that Vulkan's specification asks
//! ("Precision and Operation of SPIR-V Instructions"). Operands are of the types that they should be.

use std::f64::consts::{FRAC_PI_2, LN_2, LOG2_E, PI};

use crate::ir::{Alu, Builder, Flags, Rounding, Scalar, Src, Srcs};

pub(super) const F16_MIN_NORMAL: f64 = 1.0 / 16384.0;

const F32_FRACTION_BITS: u64 = 23;
const F32_BIAS: u64 = 127;

pub(super) fn dot(b: &mut Builder, x: Src, y: Src) -> Src {
    if x.lanes() > 1 && b.flags.rounding == Rounding::Even && !b.flags.exact {
        return b.fdot(x, y);
    }
    let products = b.fmul(x, y);
    (1..products.lanes()).fold(products.lane(0), |sum, lane| b.fadd(sum, products.lane(lane)))
}

pub(super) fn cross(b: &mut Builder, x: Src, y: Src) -> Src {
    let (next, last) = ([1, 2, 0], [2, 0, 1]);
    let (plus, minus) = (b.fmul(x.pick(next), y.pick(last)), b.fmul(x.pick(last), y.pick(next)));
    b.fsub(plus, minus)
}

pub(super) fn length(b: &mut Builder, x: Src) -> Src {
    if x.lanes() == 1 {
        return b.fabs(x);
    }
    let square = dot(b, x, x);
    b.alu(Alu::FSqrt, &[square])
}

pub(super) fn normalize(b: &mut Builder, x: Src) -> Src {
    let square = dot(b, x, x);
    let scale = b.alu(Alu::FRsq, &[square]);
    b.fmul(x, scale)
}

pub(super) fn reflect(b: &mut Builder, incident: Src, normal: Src) -> Src {
    let along = dot(b, normal, incident);
    let twice = b.alu_fimm(Alu::FMul, along, 2.0);
    let change = b.fmul(twice, normal);
    b.fsub(incident, change)
}

pub(super) fn refract(b: &mut Builder, incident: Src, normal: Src, eta: Src) -> Src {
    let cosine = dot(b, normal, incident);
    let (sine_squared, eta_squared) = (one_minus_square(b, cosine), b.fmul(eta, eta));
    let bent = b.fmul(eta_squared, sine_squared);
    let k = b.one_minus(bent);
    let (root, along) = (b.alu(Alu::FSqrt, &[k]), b.fmul(eta, cosine));
    let depth = b.fadd(along, root);
    let (kept, change) = (b.fmul(eta, incident), b.fmul(depth, normal));
    let (refracted, zero) = (b.fsub(kept, change), b.float(incident.ty, 0.0));
    let reflects = b.alu_fimm(Alu::FLt, k, 0.0);
    b.select(reflects, zero, refracted)
}

fn subtract_from(b: &mut Builder, constant: f64, x: Src) -> Src {
    let negated = b.fneg(x);
    b.alu_fimm(Alu::FAdd, negated, constant)
}

fn one_minus_square(b: &mut Builder, x: Src) -> Src {
    let square = b.fmul(x, x);
    b.one_minus(square)
}

/// Whether infinities, NaNs and the sign of zero matter in floats like `x`.
fn keeps_specials(b: &Builder, x: Src) -> bool {
    b.flags.keeps_specials || b.shader.modes.float(x.scalar()).preserve_specials
}

fn bits_of(b: &mut Builder, x: Src) -> Src {
    b.bitcast(x, Scalar::int(x.scalar().bits()))
}

/// Whether `x` is below zero, or is a negative zero that matters.
fn is_negative(b: &mut Builder, x: Src) -> Src {
    if !keeps_specials(b, x) {
        return b.alu_fimm(Alu::FLt, x, 0.0);
    }
    let bits = bits_of(b, x);
    b.alu_imm(Alu::SLt, bits, 0)
}

/// `value`, negated where `sign` is below zero.
pub(super) fn negate_below_zero(b: &mut Builder, value: Src, sign: Src) -> Src {
    let (negative, negated) = (is_negative(b, sign), b.fneg(value));
    b.select(negative, negated, value)
}

/// `FMin` or `FMax`. The chip may take the two zeros for equal, so their signs are joined by hand.
pub(super) fn extreme(b: &mut Builder, op: Alu, x: Src, y: Src) -> Src {
    let result = b.alu(op, &[x, y]);
    if !keeps_specials(b, x) {
        return result;
    }
    let bits = [bits_of(b, x), bits_of(b, y)];
    let joined = b.alu(if op == Alu::FMin { Alu::Or } else { Alu::And }, &bits);
    let (are_equal, joined) = (b.alu(Alu::FEq, &[x, y]), b.bitcast(joined, x.scalar()));
    b.select(are_equal, joined, result)
}

/// The fraction and the whole part.
pub(super) fn modf(b: &mut Builder, x: Src) -> [Src; 2] {
    let whole = b.alu(Alu::FTrunc, &[x]);
    let fraction = b.fsub(x, whole);
    if !keeps_specials(b, x) {
        return [fraction, whole];
    }
    let (is_whole, zero) = (b.alu(Alu::FEq, &[x, whole]), b.float(x.ty, 0.0));
    let zero = negate_below_zero(b, zero, x);
    [b.select(is_whole, zero, fraction), whole]
}

pub(super) fn sign(b: &mut Builder, x: Src) -> Src {
    let [minus_one, zero, one] = [-1.0, 0.0, 1.0].map(|value| b.float(x.ty, value));
    let (negative, positive) = (b.flt(x, zero), b.flt(zero, x));
    let rest = b.select(negative, minus_one, zero);
    b.select(positive, one, rest)
}

/// `x - y * round(x / y)`. The quotient of half floats may be too large for one.
pub(super) fn remainder(b: &mut Builder, x: Src, y: Src, round: Alu) -> Src {
    widened(b, &[x, y], |b, wide| {
        let quotient = b.fdiv(wide[0], wide[1]);
        let whole = b.alu(round, &[quotient]);
        let multiple = b.fmul(wide[1], whole);
        b.fsub(wide[0], multiple)
    })
}

pub(super) fn mix(b: &mut Builder, x: Src, y: Src, weight: Src) -> Src {
    if b.flags.exact || keeps_specials(b, x) {
        let rest = b.one_minus(weight);
        let (from_x, from_y) = (b.fmul(x, rest), b.fmul(y, weight));
        return b.fadd(from_x, from_y);
    }
    let span = b.fsub(y, x);
    let part = b.fmul(span, weight);
    b.fadd(x, part)
}

pub(super) fn smooth_step(b: &mut Builder, low: Src, high: Src, x: Src) -> Src {
    let (part, span) = (b.fsub(x, low), b.fsub(high, low));
    let ratio = b.fdiv(part, span);
    let t = b.fsat(ratio);
    let (slope, square) = (polynomial(b, t, &[3.0, -2.0]), b.fmul(t, t));
    b.fmul(square, slope)
}

pub(super) fn exp(b: &mut Builder, x: Src) -> Src {
    let scaled = b.alu_fimm(Alu::FMul, x, LOG2_E);
    b.alu(Alu::FExp2, &[scaled])
}

pub(super) fn log(b: &mut Builder, x: Src) -> Src {
    let binary = b.alu(Alu::FLog2, &[x]);
    b.alu_fimm(Alu::FMul, binary, LN_2)
}

pub(super) fn pow(b: &mut Builder, x: Src, y: Src) -> Src {
    let binary = b.alu(Alu::FLog2, &[x]);
    let scaled = b.fmul(binary, y);
    b.alu(Alu::FExp2, &[scaled])
}

/// A polynomial, by Horner's rule. It has at least two coefficients, the constant term first.
fn polynomial(b: &mut Builder, x: Src, coefficients: &[f64]) -> Src {
    let (&highest, rest) = coefficients.split_last().expect("a polynomial has terms");
    let highest = b.float(x.ty, highest);
    rest.iter().rfold(highest, |sum, &coefficient| {
        let product = b.fmul(sum, x);
        b.alu_fimm(Alu::FAdd, product, coefficient)
    })
}

/// The angle of a point with no negative coordinate, to a relative error of 5e-6.
fn first_quadrant_angle(b: &mut Builder, y: Src, x: Src) -> Src {
    /// A minimax fit of `atan(t) / t` on 0..1, in powers of `t * t`.
    const FIT: [f64; 6] = [1.0, -0.33308898, 0.19618294, -0.12251457, 0.05876973, -0.01395489];
    let steep = b.flt(x, y);
    let ratio = if keeps_specials(b, x) {
        // A choice passes a NaN on. Two zeros or two infinities have no quotient.
        let (small, large) = (b.select(steep, x, y), b.select(steep, y, x));
        let (are_equal, diagonal) = (b.alu(Alu::FEq, &[x, y]), sign(b, x));
        let ratio = b.fdiv(small, large);
        b.select(are_equal, diagonal, ratio)
    } else {
        let (small, large) = (b.fmin(x, y), b.fmax(x, y));
        b.fdiv(small, large)
    };
    let square = b.fmul(ratio, ratio);
    let factor = polynomial(b, square, &FIT);
    let angle = b.fmul(ratio, factor);
    let complement = subtract_from(b, FRAC_PI_2, angle);
    b.select(steep, complement, angle)
}

/// `angle` mirrored into the left half of the plane where `x` is negative.
fn mirror_below_zero(b: &mut Builder, angle: Src, x: Src) -> Src {
    let (left, supplement) = (is_negative(b, x), subtract_from(b, PI, angle));
    b.select(left, supplement, angle)
}

pub(super) fn atan(b: &mut Builder, x: Src) -> Src {
    let (size, one) = (b.fabs(x), b.float(x.ty, 1.0));
    let angle = first_quadrant_angle(b, size, one);
    negate_below_zero(b, angle, x)
}

pub(super) fn atan2(b: &mut Builder, y: Src, x: Src) -> Src {
    let (height, width) = (b.fabs(y), b.fabs(x));
    let angle = first_quadrant_angle(b, height, width);
    let angle = mirror_below_zero(b, angle, x);
    negate_below_zero(b, angle, y)
}

pub(super) fn asin(b: &mut Builder, x: Src) -> Src {
    let (height, rest) = (b.fabs(x), one_minus_square(b, x));
    let width = b.alu(Alu::FSqrt, &[rest]);
    let angle = first_quadrant_angle(b, height, width);
    negate_below_zero(b, angle, x)
}

pub(super) fn acos(b: &mut Builder, x: Src) -> Src {
    /// Abramowitz and Stegun, 4.4.45: a relative error of 5e-5.
    const FIT: [f64; 4] = [1.5707288, -0.2121144, 0.0742610, -0.0187293];
    let size = b.fabs(x);
    let (factor, rest) = (polynomial(b, size, &FIT), b.one_minus(size));
    let root = b.alu(Alu::FSqrt, &[rest]);
    let angle = b.fmul(root, factor);
    mirror_below_zero(b, angle, x)
}

/// `(exp(x) + sign * exp(-x)) / 2`: `cosh` for 1, and `sinh` for -1.
pub(super) fn hyperbolic(b: &mut Builder, x: Src, sign: f64) -> Src {
    let negated = b.fneg(x);
    let (rising, falling) = (exp(b, x), exp(b, negated));
    let (rising, falling) =
        (b.alu_fimm(Alu::FMul, rising, 0.5), b.alu_fimm(Alu::FMul, falling, 0.5 * sign));
    b.fadd(rising, falling)
}

pub(super) fn tanh(b: &mut Builder, x: Src) -> Src {
    // With the exponent never positive, nothing overflows.
    let size = b.fabs(x);
    let exponent = b.alu_fimm(Alu::FMul, size, -2.0 * LOG2_E);
    let power = b.alu(Alu::FExp2, &[exponent]);
    let (difference, sum) = (b.one_minus(power), b.alu_fimm(Alu::FAdd, power, 1.0));
    let ratio = b.fdiv(difference, sum);
    negate_below_zero(b, ratio, x)
}

/// `log(x + sqrt(x * x + sign))`: `acosh` for -1, and for 1 `asinh` of what is not negative.
pub(super) fn area(b: &mut Builder, x: Src, sign: f64) -> Src {
    let square = b.fmul(x, x);
    let moved = b.alu_fimm(Alu::FAdd, square, sign);
    let root = b.alu(Alu::FSqrt, &[moved]);
    let sum = b.fadd(x, root);
    log(b, sum)
}

pub(super) fn atanh(b: &mut Builder, x: Src) -> Src {
    let (sum, difference) = (b.alu_fimm(Alu::FAdd, x, 1.0), b.one_minus(x));
    let ratio = b.fdiv(sum, difference);
    let binary = b.alu(Alu::FLog2, &[ratio]);
    b.alu_fimm(Alu::FMul, binary, 0.5 * LN_2)
}

/// Makes what follows exact, at full width.
pub(super) fn be_exact(b: &mut Builder) {
    b.flags = Flags { exact: true, relaxed: false, ..b.flags };
}

/// The `f32` `x` times two to the power of the `i32` `exponent`.
pub(super) fn ldexp(b: &mut Builder, x: Src, exponent: Src) -> Src {
    be_exact(b);
    // Taking the largest float to zero needs three powers of two that floats can hold. The largest
    // step comes last, so that no earlier one rounds a result that survives.
    let mut rest = exponent;
    let steps = [(); 3].map(|()| {
        let raised = b.alu_imm(Alu::SMax, rest, -126i64 as u64);
        let step = b.alu_imm(Alu::SMin, raised, 127);
        rest = b.isub(rest, step);
        step
    });
    steps.into_iter().rev().fold(x, |x, exponent| {
        let biased = b.alu_imm(Alu::IAdd, exponent, F32_BIAS);
        let bits = b.alu_imm(Alu::Shl, biased, F32_FRACTION_BITS);
        let power = b.bitcast(bits, Scalar::F32);
        b.fmul(x, power)
    })
}

/// The significand and exponent of an `f32`. A denormal counts as zero.
pub(super) fn frexp(b: &mut Builder, x: Src) -> [Src; 2] {
    be_exact(b);
    let bits = b.bitcast(x, Scalar::I32);
    let high = b.alu_imm(Alu::UShr, bits, F32_FRACTION_BITS);
    let biased = b.alu_imm(Alu::And, high, 0xff);
    let (is_zero, exponent) =
        (b.alu_imm(Alu::IEq, biased, 0), b.alu_imm(Alu::ISub, biased, F32_BIAS - 1));
    let (sign, rest) =
        (b.alu_imm(Alu::And, bits, 0x8000_0000), b.alu_imm(Alu::And, bits, 0x807f_ffff));
    let scaled = b.alu_imm(Alu::Or, rest, 0.5f32.to_bits().into());
    let significand = b.select(is_zero, sign, scaled);
    [b.bitcast(significand, Scalar::F32), b.select(is_zero, biased, exponent)]
}

pub(super) fn quantize_to_f16(b: &mut Builder, x: Src) -> Src {
    be_exact(b);
    let narrow = b.convert(Alu::F2F, x, Scalar::F16);
    let (rounded, size) = (b.convert(Alu::F2F, narrow, x.scalar()), b.fabs(x));
    let (tiny, bits) =
        (b.alu_fimm(Alu::FLt, size, F16_MIN_NORMAL), b.bitcast(x, x.ty.as_int().scalar));
    let sign = b.alu_imm(Alu::And, bits, 1 << (x.scalar().bits() - 1));
    let zero = b.bitcast(sign, x.scalar());
    b.select(tiny, zero, rounded)
}

/// The largest value of a normalised integer of which `lanes` fill a word.
fn norm_scale(lanes: u8, signed: bool) -> f64 {
    f64::from((1u32 << (32 / lanes - u8::from(signed))) - 1)
}

/// For each of `lanes` equal fields of a word, the number of bits below it.
fn field_offsets(b: &mut Builder, lanes: u8) -> Src {
    let offsets: Vec<_> = (0..lanes).map(|lane| u64::from(32 / lanes * lane)).collect();
    b.constant(Scalar::I32, &offsets)
}

pub(super) fn pack_norm(b: &mut Builder, x: Src, signed: bool) -> Src {
    be_exact(b);
    let clamped = if signed {
        let above = b.alu_fimm(Alu::FMax, x, -1.0);
        b.alu_fimm(Alu::FMin, above, 1.0)
    } else {
        b.fsat(x)
    };
    let scaled = b.alu_fimm(Alu::FMul, clamped, norm_scale(x.lanes(), signed));
    let rounded = b.alu(Alu::FRoundEven, &[scaled]);
    let mut fields = b.convert(Alu::F2S, rounded, Scalar::I32);
    if signed {
        fields = b.alu_imm(Alu::And, fields, norm_scale(x.lanes(), false) as u64);
    }
    let offsets = field_offsets(b, x.lanes());
    let mut placed = b.shl(fields, offsets);
    while placed.lanes() > 1 {
        let half = placed.lanes() / 2;
        placed = b.or(placed.pick(0..half), placed.pick(half..2 * half));
    }
    placed
}

pub(super) fn unpack_norm(b: &mut Builder, word: Src, lanes: u8, signed: bool) -> Src {
    be_exact(b);
    // For each of the four scales, this takes the largest field to exactly one.
    let scale = norm_scale(lanes, signed).recip();
    if !signed {
        // Fields stay where they are, and their scales make up for it.
        let places = || (0..lanes).map(|lane| 1_u64 << (32 / lanes * lane));
        let masks: Vec<_> = places().map(|place| place * norm_scale(lanes, false) as u64).collect();
        let scales: Vec<_> =
            places().map(|place| Scalar::F32.float_bits(scale / place as f64)).collect();
        let (masks, scales) = (b.constant(Scalar::I32, &masks), b.constant(Scalar::F32, &scales));
        let fields = b.and(word, masks);
        let floats = b.convert(Alu::U2F, fields, Scalar::F32);
        return b.fmul(floats, scales);
    }
    let above = field_offsets(b, lanes).pick((0..lanes).rev());
    let at_top = b.shl(word, above);
    let fields = b.alu_imm(Alu::SShr, at_top, (32 - 32 / lanes).into());
    let floats = b.convert(Alu::S2F, fields, Scalar::F32);
    let scaled = b.alu_fimm(Alu::FMul, floats, scale);
    b.alu_fimm(Alu::FMax, scaled, -1.0)
}

/// The position of the highest set bit; -1 for zero.
pub(super) fn find_msb(b: &mut Builder, x: Src) -> Src {
    let (top, zeros) = (b.splat(x.ty, (x.scalar().bits() - 1).into()), b.alu(Alu::Clz, &[x]));
    b.isub(top, zeros)
}

/// The position of the lowest set bit; -1 for zero.
pub(super) fn find_lsb(b: &mut Builder, x: Src) -> Src {
    let negated = b.ineg(x);
    let lowest = b.and(x, negated);
    find_msb(b, lowest)
}

/// Runs `function` with 32-bit floats, where 16 bits would not hold its intermediate results.
pub(super) fn widened(
    b: &mut Builder,
    args: &[Src],
    function: impl FnOnce(&mut Builder, &[Src]) -> Src,
) -> Src {
    let wide: Srcs = args.iter().map(|&arg| b.convert(Alu::F2F, arg, Scalar::F32)).collect();
    let result = function(b, &wide);
    b.convert(Alu::F2F, result, args[0].scalar())
}
