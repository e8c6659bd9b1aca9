//! The core's arithmetic beyond the host's operators, without branches where it is hot.
//!
//! The precision of the chip's table operations is unknown. These are within a few units in the
//! last place, and denormals are kept.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, PI};

use embla_hw::isa::Rounding;

const SIGN: u32 = 1 << 31;

/// `x as u32`, in a form that vectorises.
#[inline(always)]
pub(super) fn to_unsigned(x: f32) -> u32 {
    let shift = 158u32.wrapping_sub(x.to_bits() >> 23);
    let whole = (x.to_bits() << 8 | SIGN).wrapping_shr(shift);
    let saturated = if x >= 4_294_967_296.0 { u32::MAX } else { whole };
    if x >= 1.0 { saturated } else { 0 }
}

/// `x as i32`, likewise.
#[inline(always)]
pub(super) fn to_signed(x: f32) -> u32 {
    let magnitude = to_unsigned(x.abs());
    if x < 0.0 { magnitude.min(SIGN).wrapping_neg() } else { magnitude.min(SIGN - 1) }
}

/// A NaN becomes `low`.
#[inline(always)]
pub(super) fn clamp(x: f32, low: f32, high: f32) -> f32 {
    let x = if x > low { x } else { low };
    if x < high { x } else { high }
}

/// The coefficients run from the highest power down.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[0];
    let mut power = 1;
    while power < N {
        sum = sum.mul_add(x, coefficients[power]);
        power += 1;
    }
    sum
}

#[inline(always)]
pub(super) fn exp2(x: f32) -> f32 {
    /// Adding this leaves a number's nearest integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let limited = clamp(x, -160.0, 130.0);
    let shifted = limited + ROUNDER;
    let whole = shifted.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
    let taylor = [1.0 / 5040.0, 1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let fraction = polynomial((limited - (shifted - ROUNDER)) * LN_2, taylor);
    let power = |exponent: i32| f32::from_bits(((exponent + 127) as u32) << 23);
    let result = fraction * power(whole >> 1) * power(whole - (whole >> 1));
    if x.is_nan() { x } else { result }
}

#[inline(always)]
pub(super) fn log2(x: f32) -> f32 {
    let (normal, bias) = if x < f32::MIN_POSITIVE { (x * 16_777_216.0, -24.0) } else { (x, 0.0) };
    let exponent = normal.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let mantissa = f32::from_bits(normal.to_bits().wrapping_sub((exponent << 23) as u32));
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let atanh = s * polynomial(s * s, [1.0 / 9.0, 1.0 / 7.0, 0.2, 1.0 / 3.0, 1.0]);
    let result = atanh.mul_add(2.0 * LOG2_E, exponent as f32 + bias);
    let positive = if x == f32::INFINITY { x } else { result };
    let other = if x == 0.0 { f32::NEG_INFINITY } else { f32::NAN };
    if x > 0.0 { positive } else { other }
}

/// sin(pi (whole + rest)), for `rest` within a half of zero.
#[inline(always)]
fn sine_of_parts(whole: f32, rest: f32) -> f32 {
    let angle = rest * PI;
    let taylor = [
        1.0 / 6_227_020_800.0,
        -1.0 / 39_916_800.0,
        1.0 / 362_880.0,
        -1.0 / 5040.0,
        1.0 / 120.0,
        -1.0 / 6.0,
    ];
    let square = angle * angle;
    let sine = (angle * square).mul_add(polynomial(square, taylor), angle);
    let sine = if sine.abs() > 1.0 { 1f32.copysign(sine) } else { sine };
    if (whole * 0.5).floor() == whole * 0.5 { sine } else { -sine }
}

#[inline(always)]
pub(super) fn sin_pi(x: f32) -> f32 {
    let whole = x.round_ties_even();
    sine_of_parts(whole, x - whole)
}

#[inline(always)]
pub(super) fn cos_pi(x: f32) -> f32 {
    let whole = x.round_ties_even();
    sine_of_parts(whole, 0.5 - (x - whole).abs())
}

/// A rounding mode and whether the result is an fp16, packed to be a kernel's operand.
pub(super) fn rounding_word(mode: Rounding, half: bool) -> u32 {
    mode as u32 | u32::from(half) << 2
}

fn mode_of(rounding: u32) -> Rounding {
    [Rounding::Even, Rounding::Zero, Rounding::Down, Rounding::Up][rounding as usize & 3]
}

#[inline(never)]
pub(super) fn round_to_whole(x: f64, rounding: u32) -> f64 {
    match mode_of(rounding) {
        Rounding::Even => x.round_ties_even(),
        Rounding::Zero => x.trunc(),
        Rounding::Down => x.floor(),
        Rounding::Up => x.ceil(),
    }
}

/// Rounds to a value of the format in a [`rounding_word`].
#[inline(never)]
pub(super) fn round(x: f64, rounding: u32) -> f32 {
    if !x.is_finite() {
        return x as f32;
    }
    let (fraction_bits, least_exponent, greatest) =
        if rounding & 4 != 0 { (10, -14, 65504.0) } else { (23, -126, f32::MAX) };
    let exponent = (x.to_bits() >> 52 & 0x7ff) as i32 - 1023;
    let step = 2f64.powi(exponent.max(least_exponent) - fraction_bits);
    let rounded = round_to_whole(x / step, rounding) * step;
    if rounded.abs() <= greatest.into() {
        return rounded as f32;
    }
    let overflows = match mode_of(rounding) {
        Rounding::Even => true,
        Rounding::Zero => false,
        Rounding::Down => x < 0.0,
        Rounding::Up => x > 0.0,
    };
    if overflows { f32::INFINITY } else { greatest }.copysign(x as f32)
}

#[inline(never)]
pub(super) fn rounded_sum(a: f32, b: f32, rounding: u32) -> f32 {
    let (a, b) = (f64::from(a), f64::from(b));
    let sum = a + b;
    if sum == 0.0 && mode_of(rounding) == Rounding::Down {
        return -(-a - b) as f32;
    }
    // What the sum lost (Knuth's two-sum) only matters as a direction.
    let lost = (a - (sum - (sum - a))) + (b - (sum - a));
    let odd = match sum.to_bits() & 1 {
        0 if lost > 0.0 => sum.next_up(),
        0 if lost < 0.0 => sum.next_down(),
        _ => sum,
    };
    round(odd, rounding)
}

/// One of the two words that stand for a direction on a cube. The chip's encoding is unknown, and
/// shaders only pass it on. Ours is the other two axes divided by the major one's length, with
/// that axis in the low two bits of the first word and its sign in the low bit of the second.
#[inline(always)]
pub(super) fn cube_word(x: f32, y: f32, z: f32, second: bool) -> u32 {
    let (axis, major, u, v) = if z.abs() >= x.abs() && z.abs() >= y.abs() {
        (2, z, x, y)
    } else if y.abs() >= x.abs() {
        (1, y, x, z)
    } else {
        (0, x, y, z)
    };
    if second {
        (v / major.abs()).to_bits() & !1 | major.to_bits() >> 31
    } else {
        (u / major.abs()).to_bits() & !3 | axis
    }
}

/// One axis of the direction that two [`cube_word`]s stand for.
#[inline(always)]
pub(super) fn cube_axis(first: u32, second: u32, axis: u32) -> u32 {
    let major = (first & 3).min(2);
    let is_first = axis == 0 || axis == 1 && major == 0;
    let minor = if is_first { first & !3 } else { second & !1 };
    if axis == major { 1f32.to_bits() | second << 31 } else { minor }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Floats of every exponent and sign, NaNs among them.
    fn floats() -> impl Iterator<Item = f32> {
        let edges = [0.0, -0.0, 1.0, -1.0, f32::INFINITY, f32::NEG_INFINITY];
        (0..=u32::MAX).step_by(40_503).map(f32::from_bits).chain(edges)
    }

    #[test]
    fn conversions_to_integers_saturate() {
        for x in floats() {
            assert_eq!((to_unsigned(x), to_signed(x) as i32), (x as u32, x as i32), "{x:e}");
        }
    }

    #[test]
    fn table_operations_are_close_to_double_precision() {
        let check = |name: &str, x: f32, ours: f32, exact: f64, floor: f64| {
            let same = ours == exact as f32 || ours.is_nan() && exact.is_nan();
            let error = (f64::from(ours) - exact).abs() / exact.abs().max(floor);
            assert!(same || error < 4e-7, "{name}({x:e}) = {ours:e}, not {exact:e}");
        };
        for x in floats() {
            let angle = f64::from(x) % 2.0 * std::f64::consts::PI;
            check("exp2", x, exp2(x), f64::from(x).exp2(), 1e-37);
            check("log2", x, log2(x), f64::from(x).log2(), 1e-37);
            check("sin_pi", x, sin_pi(x), angle.sin(), 1e-6);
            check("cos_pi", x, cos_pi(x), angle.cos(), 1e-6);
        }
    }

    #[test]
    fn directed_rounding_sees_what_double_precision_loses() {
        let sum = |a, b, mode| rounded_sum(a, b, rounding_word(mode, false));
        assert_eq!(sum(1.0, 1e-30, Rounding::Up), 1f32.next_up());
        assert_eq!(sum(1.0, -1e-30, Rounding::Zero), 1f32.next_down());
        assert_eq!(sum(1.0, 1e-30, Rounding::Down), 1.0);
        assert_eq!(sum(1.0, -1.0, Rounding::Down).to_bits(), SIGN);
        assert_eq!(sum(f32::MAX, f32::MAX, Rounding::Zero), f32::MAX);
        assert_eq!(round(-1e6, rounding_word(Rounding::Up, true)), -65504.0);
        assert_eq!(round(2049.0, rounding_word(Rounding::Up, true)), 2050.0);
    }

    #[test]
    fn a_cube_keeps_its_direction() {
        for direction in [[4.0, 1.0, -2.0], [1.0, -4.0, 2.0], [-2.0, 1.0, 4.0]] {
            let [x, y, z] = direction;
            let (first, second) = (cube_word(x, y, z, false), cube_word(x, y, z, true));
            let found = [0, 1, 2].map(|axis| f32::from_bits(cube_axis(first, second, axis)) * 4.0);
            assert_eq!(found, direction);
        }
    }
}
