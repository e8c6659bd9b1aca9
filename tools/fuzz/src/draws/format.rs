//! What one aspect of an attachment stores, read from the name of its Vulkan format.
//!
//! A channel's *code* is its integer, or for floats and depth its value.

use std::array;

use ash::vk::{self, ImageAspectFlags as Aspect};

use super::interval::Interval;

/// Vulkan says that conversions to fixed point should round to nearest. This is the slack, in
/// units of the last place, that Direct3D gives the same rule.
const ROUNDING_SLACK: f64 = 0.1;
const LEAST_DENORMAL: f64 = f32::from_bits(1) as f64;
/// The relative error of one operation on 32-bit floats, whichever way it rounds.
pub(super) const SINGLE: f64 = f32::EPSILON as f64;
/// The floats of 16, 11 and 10 bits share their exponent's range.
const SMALL_FLOATS: Interval = Interval { low: 1.0 / 16384.0, high: 64512.0 };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Numeric {
    Unorm,
    Snorm,
    Srgb,
    Uint,
    Sint,
    Sfloat,
    Ufloat,
    FixedDepth,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Format {
    pub aspect: Aspect,
    pub numeric: Numeric,
    /// Of a texel in a buffer.
    pub bytes: usize,
    /// Zero for a channel that is absent.
    pub bits: [u32; 4],
    shifts: [u32; 4],
}

impl Format {
    /// `None` if the format lacks the aspect, or is of a kind that is not known here.
    pub(super) fn new(format: vk::Format, aspect: Aspect) -> Option<Self> {
        let name = format!("{format:?}");
        let single = |numeric, bits, bytes| {
            Some(Self { aspect, numeric, bytes, bits: [bits, 0, 0, 0], shifts: [0; 4] })
        };
        match aspect {
            Aspect::COLOR => Self::color(&name),
            Aspect::STENCIL if name.ends_with("S8_UINT") => single(Numeric::Uint, 8, 1),
            Aspect::DEPTH if name.contains("D16") => single(Numeric::FixedDepth, 16, 2),
            Aspect::DEPTH if name.contains("D24") => single(Numeric::FixedDepth, 24, 4),
            Aspect::DEPTH if name.contains("D32") => single(Numeric::Sfloat, 32, 4),
            _ => None,
        }
    }

    fn color(name: &str) -> Option<Self> {
        let mut words = name.split('_');
        let layout = words.next()?;
        let numeric = match words.next()? {
            "UNORM" => Numeric::Unorm,
            "SNORM" => Numeric::Snorm,
            "SRGB" => Numeric::Srgb,
            "UINT" => Numeric::Uint,
            "SINT" => Numeric::Sint,
            "SFLOAT" => Numeric::Sfloat,
            "UFLOAT" => Numeric::Ufloat,
            _ => return None,
        };
        let letters = layout.matches(char::is_alphabetic);
        let mut fields: Vec<_> = letters.zip(layout.split(char::is_alphabetic).skip(1)).collect();
        // Packed formats are named from the highest bit down.
        if name.contains("PACK") {
            fields.reverse();
        }
        let (mut bits, mut shifts, mut total) = ([0; 4], [0; 4], 0);
        for (letter, width) in fields {
            let channel = "RGBA".find(letter)?;
            (bits[channel], shifts[channel]) = (width.parse().ok().filter(|&it| it <= 32)?, total);
            total += bits[channel];
        }
        Some(Self { aspect: Aspect::COLOR, numeric, bytes: total as usize / 8, bits, shifts })
    }

    pub(super) fn channels(&self) -> impl Iterator<Item = usize> + use<> {
        0..self.bits.iter().filter(|&&bits| bits != 0).count()
    }

    pub(super) fn is_integer(&self) -> bool {
        matches!(self.numeric, Numeric::Uint | Numeric::Sint)
    }

    pub(super) fn is_float(&self) -> bool {
        matches!(self.numeric, Numeric::Sfloat | Numeric::Ufloat)
    }

    /// Every code of a channel that holds an integer.
    pub(super) fn codes(&self, channel: usize) -> Interval {
        let count = (1u64 << self.bits[channel]) as f64;
        let signed = matches!(self.numeric, Numeric::Snorm | Numeric::Sint);
        let low = if signed { -count / 2.0 } else { 0.0 };
        Interval { low, high: low + count - 1.0 }
    }

    /// What blending clamps its operands to.
    pub(super) fn range(&self) -> Interval {
        match self.numeric {
            Numeric::Unorm | Numeric::Srgb => Interval { low: 0.0, high: 1.0 },
            Numeric::Snorm => Interval { low: -1.0, high: 1.0 },
            _ => Interval::UNDEFINED,
        }
    }

    fn mantissa_bits(&self, channel: usize) -> u32 {
        match self.bits[channel] {
            32 => 23,
            16 => 10,
            bits => bits - 5,
        }
    }

    /// An operand of blending, which may have as little precision as the format's best channel.
    pub(super) fn operand(&self, value: Interval) -> Interval {
        match self.is_float() {
            true => value.rounded(0.5f64.powi(self.mantissa_bits(0) as i32)),
            false => {
                let finest = self.channels().map(|it| self.codes(it).high).fold(0.0, f64::max);
                value.widen(0.5 / finest).clamp(self.range())
            }
        }
    }

    /// The codes that writing `value` may leave. Depth is rounded only by [`Self::accepts`].
    pub(super) fn store(&self, channel: usize, value: Interval) -> Interval {
        match self.numeric {
            Numeric::Uint | Numeric::Sint | Numeric::FixedDepth => value,
            Numeric::Sfloat if self.bits[channel] == 32 => match value.magnitude() {
                // Vulkan lets denormals be flushed.
                tiny if tiny < f32::MIN_POSITIVE.into() => value.widen(tiny.max(LEAST_DENORMAL)),
                _ => value,
            },
            Numeric::Sfloat | Numeric::Ufloat => self.store_small_float(channel, value),
            Numeric::Unorm | Numeric::Snorm | Numeric::Srgb => {
                let scaled = value.map(|it| self.scale(channel, it));
                scaled.widen(ROUNDING_SLACK).map(f64::round)
            }
        }
    }

    /// Vulkan leaves the direction of rounding open, and lets denormals be flushed.
    fn store_small_float(&self, channel: usize, mut value: Interval) -> Interval {
        if value.magnitude() > SMALL_FLOATS.high {
            return Interval::UNDEFINED;
        }
        if self.numeric == Numeric::Ufloat {
            value = value.max(Interval::ZERO);
        }
        let round = |value: f64, direction: fn(f64) -> f64| {
            let exponent = value.abs().max(SMALL_FLOATS.low).to_bits() & f64::INFINITY.to_bits();
            let unit = f64::from_bits(exponent) / f64::from(1 << self.mantissa_bits(channel));
            let rounded = Interval::exactly(direction(value / unit) * unit);
            if value.abs() < SMALL_FLOATS.low { rounded.hull(Interval::ZERO) } else { rounded }
        };
        round(value.low, f64::floor).hull(round(value.high, f64::ceil))
    }

    /// A normalized value as a code that has not been rounded.
    fn scale(&self, channel: usize, value: f64) -> f64 {
        let value = value.clamp(self.range().low, 1.0);
        let curved = match self.numeric == Numeric::Srgb && channel < 3 {
            true if value <= 0.003_130_8 => 12.92 * value,
            true => 1.055 * value.powf(1.0 / 2.4) - 0.055,
            false => value,
        };
        curved * self.codes(channel).high
    }

    /// The values that these codes stand for.
    pub(super) fn load(&self, channel: usize, codes: Interval) -> Interval {
        if self.bits[channel] == 0 {
            return if channel == 3 { Interval::ONE } else { Interval::ZERO };
        }
        if self.range().is_undefined() {
            return codes;
        }
        let most = self.codes(channel).high;
        let values = codes.map(|code| code / most).clamp(self.range());
        match self.numeric == Numeric::Srgb && channel < 3 {
            true => values.map(|it| match it <= 0.040_45 {
                true => it / 12.92,
                false => ((it + 0.055) / 1.055).powf(2.4),
            }),
            false => values,
        }
    }

    /// Whether `found` is among the `expected` codes.
    pub(super) fn accepts(&self, channel: usize, expected: Interval, found: f64) -> bool {
        match self.numeric {
            Numeric::FixedDepth => expected.widen(1.0 / self.codes(0).high).contains(found),
            // Both of the lowest codes mean -1, and a shader cannot tell them apart.
            Numeric::Snorm => {
                let merge = |code: f64| code.max(-self.codes(channel).high);
                expected.map(merge).contains(merge(found))
            }
            _ => expected.contains(found),
        }
    }

    /// The code of the integer or float in a channel's low bits.
    pub(super) fn code_of_bits(&self, channel: usize, raw: u32) -> f64 {
        let spare = 32 - self.bits[channel];
        let raw = raw << spare >> spare;
        match self.numeric {
            Numeric::Sint | Numeric::Snorm => ((raw << spare) as i32 >> spare).into(),
            Numeric::Sfloat if spare == 0 => f32::from_bits(raw).into(),
            Numeric::Sfloat | Numeric::Ufloat => {
                half::f16::from_bits((raw << (10 - self.mantissa_bits(channel))) as u16).to_f64()
            }
            Numeric::FixedDepth => f64::from(raw) / self.codes(0).high,
            _ => raw.into(),
        }
    }

    fn each_channel(&self, code: impl Fn(usize) -> f64) -> [f64; 4] {
        array::from_fn(|channel| if self.bits[channel] == 0 { 0.0 } else { code(channel) })
    }

    /// The codes of a texel in a buffer.
    pub(super) fn decode(&self, texel: &[u8]) -> [f64; 4] {
        let mut bytes = [0; 16];
        bytes[..self.bytes].copy_from_slice(texel);
        let all = u128::from_le_bytes(bytes);
        self.each_channel(|it| self.code_of_bits(it, (all >> self.shifts[it]) as u32))
    }

    /// The codes of a texel that a shader fetched.
    pub(super) fn decode_fetched(&self, words: [u32; 4]) -> [f64; 4] {
        self.each_channel(|channel| {
            let float = f32::from_bits(words[channel]).into();
            match self.numeric {
                Numeric::Uint | Numeric::Sint => self.code_of_bits(channel, words[channel]),
                Numeric::Sfloat | Numeric::Ufloat => float,
                Numeric::FixedDepth => (float * self.codes(0).high).round() / self.codes(0).high,
                _ => self.scale(channel, float).round(),
            }
        })
    }

    /// Texels that differ from their neighbours, as a buffer holds them. Floats are moderate,
    /// depths lie between those of flat primitives, and stencils near those that tests compare with.
    pub(super) fn noise(&self, seed: u64, texels: usize) -> Vec<u8> {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut channel_bits = |channel: usize| match (self.aspect, self.numeric) {
            (Aspect::STENCIL, _) => rng.i8(-2..4).cast_unsigned().into(),
            (Aspect::DEPTH, numeric) => match (f32::from(rng.u8(..16)) + 0.3) / 16.0 {
                depth if numeric == Numeric::Sfloat => depth.to_bits(),
                depth => (f64::from(depth) * self.codes(0).high) as u32,
            },
            (_, Numeric::Sfloat | Numeric::Ufloat) => {
                let sign = if self.numeric == Numeric::Sfloat && rng.bool() { -1.0 } else { 1.0 };
                let value = sign * (rng.f32() * 1.5 + 0.01);
                match self.bits[channel] {
                    32 => value.to_bits(),
                    _ => {
                        let half = u32::from(half::f16::from_f32(value).to_bits());
                        half >> (10 - self.mantissa_bits(channel))
                    }
                }
            }
            _ => rng.u32(..) >> (32 - self.bits[channel]),
        };
        let mut bytes = Vec::with_capacity(texels * self.bytes);
        for _ in 0..texels {
            let fields = self.channels().map(|it| u128::from(channel_bits(it)) << self.shifts[it]);
            bytes.extend(&fields.sum::<u128>().to_le_bytes()[..self.bytes]);
        }
        bytes
    }

    /// The value that clears to `fractions`, which for integers are of the whole range.
    pub(super) fn clear_value(&self, fractions: [f32; 4]) -> [f64; 4] {
        array::from_fn(|channel| match f64::from(fractions[channel]) {
            it if self.aspect == Aspect::STENCIL => (it * 4.0).floor().rem_euclid(256.0),
            it if self.aspect == Aspect::DEPTH => it.clamp(0.0, 1.0),
            it if self.is_integer() => {
                let Interval { low, high } = self.codes(channel);
                (low + it.clamp(0.0, 1.0) * (high - low)).ceil()
            }
            it => it,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn color(format: vk::Format) -> Format {
        Format::new(format, Aspect::COLOR).unwrap()
    }

    #[test]
    fn names_give_layouts() {
        assert_eq!(color(vk::Format::B8G8R8A8_SINT).decode(&[1, 2, 3, 255]), [3.0, 2.0, 1.0, -1.0]);
        let packed = color(vk::Format::A1R5G5B5_UNORM_PACK16);
        assert_eq!(packed.decode(&0b1_00011_00010_00001_u16.to_le_bytes()), [3.0, 2.0, 1.0, 1.0]);
    }

    #[test]
    fn only_a_value_near_a_tie_has_two_codes() {
        let store = |code: f32| color(vk::Format::R8_UNORM).store(0, (code / 255.0).into());
        assert_eq!(store(7.3), Interval::exactly(7.0));
        assert_eq!(store(7.45), Interval { low: 7.0, high: 8.0 });
    }
}
