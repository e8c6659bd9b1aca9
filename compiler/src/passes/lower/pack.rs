//! Converts colours to and from the bits of a pixel.
//!
//! Both ways go through *integers*: each channel's bits, alone in the low end of its own lane.

use crate::abi::{ColorFormat, Numeric};
use crate::ir::{Alu, Builder, Scalar, Src, Srcs};
use crate::passes::emit::Emit;

/// A constant with a lane for each channel, from its width. An absent channel counts as one bit.
fn per_channel(b: &mut Builder, format: &ColorFormat, lane: impl Fn(u32) -> u32) -> Src {
    b.u32s(&format.channels.map(|channel| lane(channel.bits.max(1).into())))
}

pub(super) fn channel_mask(b: &mut Builder, format: &ColorFormat) -> Src {
    b.u32s(&format.channels.map(|channel| ((1u64 << channel.bits) - 1) as u32))
}

/// For each channel, the integer that stands for one.
fn normalized_one(format: &ColorFormat) -> [f32; 4] {
    let sign = u8::from(format.numeric == Numeric::Snorm);
    format.channels.map(|channel| ((1u64 << channel.bits.saturating_sub(sign).max(1)) - 1) as f32)
}

/// How far each channel's bits are from those of a half float. Smaller floats have no sign.
fn half_shifts(b: &mut Builder, format: &ColorFormat) -> Src {
    per_channel(b, format, |bits| 15u32.saturating_sub(bits))
}

pub(super) fn to_integers(b: &mut Builder, format: &ColorFormat, color: Src) -> Src {
    let bits = match (format.numeric, format.channels[0].bits) {
        (Numeric::Uint | Numeric::Sint, _) | (Numeric::Float, 32) => b.bitcast(color, Scalar::I32),
        (Numeric::Float, bits) => {
            let color = if bits < 16 { b.alu_fimm(Alu::FMax, color, 0.0) } else { color };
            let halves = b.convert(Alu::F2F, color, Scalar::F16);
            let halves = b.bitcast(halves, Scalar::I16);
            let (halves, shifts) =
                (b.convert(Alu::U2U, halves, Scalar::I32), half_shifts(b, format));
            b.ushr(halves, shifts)
        }
        (numeric, _) => {
            let clamped =
                if numeric == Numeric::Snorm { b.fclamp(color, -1.0, 1.0) } else { b.fsat(color) };
            let encoded = if numeric == Numeric::Srgb { encode_srgb(b, clamped) } else { clamped };
            let one = b.f32s(&normalized_one(format));
            let scaled = b.fmul(encoded, one);
            let rounded = b.alu(Alu::FRoundEven, &[scaled]);
            b.convert(Alu::F2S, rounded, Scalar::I32)
        }
    };
    let mask = channel_mask(b, format);
    b.and(bits, mask)
}

/// The floats that a blendable format's `integers` stand for.
pub(super) fn from_integers(b: &mut Builder, format: &ColorFormat, mut integers: Src) -> Src {
    match (format.numeric, format.channels[0].bits) {
        (Numeric::Float, 32) => b.bitcast(integers, Scalar::F32),
        (Numeric::Float, _) => {
            let shifts = half_shifts(b, format);
            let halves = b.shl(integers, shifts);
            let halves = b.convert(Alu::U2U, halves, Scalar::I16);
            let halves = b.bitcast(halves, Scalar::F16);
            b.convert(Alu::F2F, halves, Scalar::F32)
        }
        (numeric, _) => {
            if numeric == Numeric::Snorm {
                let unused = per_channel(b, format, |bits| 32 - bits);
                let raised = b.shl(integers, unused);
                integers = b.sshr(raised, unused);
            }
            let step = b.f32s(&normalized_one(format).map(f32::recip));
            let steps = b.convert(Alu::S2F, integers, Scalar::F32);
            let color = b.fmul(steps, step);
            match numeric {
                Numeric::Snorm => b.alu_fimm(Alu::FMax, color, -1.0),
                Numeric::Srgb => decode_srgb(b, color),
                _ => color,
            }
        }
    }
}

fn power(b: &mut Builder, base: Src, exponent: f64) -> Src {
    let logarithm = b.alu(Alu::FLog2, &[base]);
    let scaled = b.alu_fimm(Alu::FMul, logarithm, exponent);
    b.alu(Alu::FExp2, &[scaled])
}

fn encode_srgb(b: &mut Builder, color: Src) -> Src {
    let linear = color.pick(0..3);
    let (is_dark, dark) =
        (b.alu_fimm(Alu::FLe, linear, 0.0031308), b.alu_fimm(Alu::FMul, linear, 12.92));
    let (curve, scale, offset) = (power(b, linear, 1.0 / 2.4), b.f32(1.055), b.f32(-0.055));
    let bright = b.fmad(curve, scale, offset);
    let encoded = b.select(is_dark, dark, bright);
    b.vec(&[encoded, color.lane(3)])
}

fn decode_srgb(b: &mut Builder, color: Src) -> Src {
    let encoded = color.pick(0..3);
    let is_dark = b.alu_fimm(Alu::FLe, encoded, 0.04045);
    let dark = b.alu_fimm(Alu::FMul, encoded, 1.0 / 12.92);
    let (scale, offset) = (b.f32(1.0 / 1.055), b.f32(0.055 / 1.055));
    let base = b.fmad(encoded, scale, offset);
    let bright = power(b, base, 2.4);
    let linear = b.select(is_dark, dark, bright);
    b.vec(&[linear, color.lane(3)])
}

/// The integers of the pixel at the start of `words`.
pub(super) fn unpack(b: &mut Builder, format: &ColorFormat, words: Src) -> Src {
    let shifts = b.u32s(&format.channels.map(|channel| u32::from(channel.shift % 32)));
    let shifted = b.ushr(words.pick(format.channels.map(|channel| channel.shift / 32)), shifts);
    let mask = channel_mask(b, format);
    b.and(shifted, mask)
}

/// The pixel, repeated to fill 128 bits, since one writeout covers that much of a pixel's samples.
pub(super) fn pack(b: &mut Builder, format: &ColorFormat, integers: Src) -> Src {
    let shifts = b.u32s(&format.channels.map(|channel| u32::from(channel.shift % 32)));
    let placed = b.shl(integers, shifts);
    let words = (0..format.tile_bits().div_ceil(32) as u8).map(|word| {
        let holds = |&lane: &u8| {
            let channel = format.channels[usize::from(lane)];
            channel.bits > 0 && channel.shift / 32 == word
        };
        match placed.pick((0..4).filter(holds)) {
            channels if channels.lanes() == 0 => b.u32(0),
            channels => b.reduce(Alu::Or, channels),
        }
    });
    let words: Srcs = words.collect();
    let words = b.vec(&words);
    let repeats = u32::MAX / (u32::MAX >> (32 - format.tile_bits().min(32)));
    let filled = b.alu_imm(Alu::IMul, words, repeats.into());
    filled.pick((0..4).map(|lane| lane % words.lanes()))
}
