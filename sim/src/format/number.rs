//! Conversions between floats and the numbers that channels hold, as the Vulkan specification's
//! "Fundamentals" and "Images" chapters define them.

use std::sync::LazyLock;

static SRGB8: LazyLock<[f32; 256]> =
    LazyLock::new(|| std::array::from_fn(|code| srgb_to_linear(code as f32 / 255.0)));

/// The greatest value of `bits` bits, from 1 to 32.
#[inline]
pub(crate) fn ones(bits: u32) -> u32 {
    u32::MAX >> (32 - bits)
}

#[inline]
pub(crate) fn sign_extend(value: u32, bits: u32) -> i32 {
    (value << (32 - bits)) as i32 >> (32 - bits)
}

#[inline]
pub(crate) fn from_unorm(value: u32, bits: u32) -> f32 {
    value as f32 / ones(bits) as f32
}

/// Clamps and rounds to nearest. NaN becomes zero.
#[inline]
pub(crate) fn to_unorm(value: f32, bits: u32) -> u32 {
    (f64::from(value.clamp(0.0, 1.0)) * f64::from(ones(bits)) + 0.5) as u32
}

#[inline]
pub(crate) fn from_snorm(value: u32, bits: u32) -> f32 {
    (sign_extend(value, bits) as f32 / ones(bits - 1) as f32).max(-1.0)
}

#[inline]
pub(crate) fn to_snorm(value: f32, bits: u32) -> u32 {
    let scaled = f64::from(value.clamp(-1.0, 1.0)) * f64::from(ones(bits - 1));
    scaled.round() as i32 as u32 & ones(bits)
}

pub(crate) fn srgb_to_linear(value: f32) -> f32 {
    if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }
}

#[inline]
pub(crate) fn srgb8_to_linear(code: u8) -> f32 {
    SRGB8[usize::from(code)]
}

pub(crate) fn linear_to_srgb(value: f32) -> f32 {
    if value <= 0.0031308 { value * 12.92 } else { 1.055 * value.powf(1.0 / 2.4) - 0.055 }
}

/// A half, or one of 11 or 10 bits: a half without its sign and its lowest bits.
#[inline]
pub(crate) fn from_small_float(value: u32, bits: u32) -> f32 {
    half::f16::from_bits((value << 15u32.saturating_sub(bits)) as u16).to_f32()
}

/// Halves round to nearest. The unsigned forms round toward zero, and negative values become zero.
pub(crate) fn to_small_float(value: f32, bits: u32) -> u32 {
    let nearest = half::f16::from_f32(value);
    if bits == 16 {
        return nearest.to_bits().into();
    }
    if value.is_nan() {
        return ones(bits);
    }
    if value <= 0.0 {
        return 0;
    }
    (u32::from(nearest.to_bits()) - u32::from(nearest.to_f32() > value)) >> (15 - bits)
}

/// Three 9-bit mantissas under a 5-bit exponent.
pub(crate) fn from_shared_exponent(value: u32) -> [f32; 3] {
    let scale = f32::from_bits(((value >> 27) + 127 - 15 - 9) << 23);
    [0, 9, 18].map(|shift| (value >> shift & 511) as f32 * scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalized_numbers_clamp_and_round() {
        assert_eq!([-1.0, f32::NAN, 0.5, 2.0].map(|x| to_unorm(x, 8)), [0, 0, 128, 255]);
        assert_eq!(to_unorm(1.0, 32), u32::MAX);
        assert_eq!([-2.0, 1.0].map(|x| to_snorm(x, 8)), [0x81, 0x7f]);
        assert_eq!([0x80, 0x81, 0x7f].map(|x| from_snorm(x, 8)), [-1.0, -1.0, 1.0]);
    }

    #[test]
    fn srgb_codes_survive_a_round_trip() {
        assert!((srgb8_to_linear(188) - 0.5029).abs() < 1e-4);
        for code in 0..=255 {
            assert_eq!(to_unorm(linear_to_srgb(srgb8_to_linear(code)), 8), code.into());
        }
    }

    #[test]
    fn unsigned_floats_keep_finite_values_finite() {
        let codes = [-1.0, 1.0, 1e9, f32::INFINITY].map(|x| to_small_float(x, 11));
        assert_eq!(codes, [0, 0x3c0, 0x7bf, 0x7c0]);
        assert_eq!(from_small_float(0x7bf, 11), 65024.0);
        assert_eq!(from_shared_exponent(16 << 27 | 128 << 9 | 256), [1.0, 0.5, 0.0]);
    }
}
