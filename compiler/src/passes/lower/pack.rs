//! Converts colours to and from the bits of a pixel.
//!
//! Both ways go through *integers*: each channel's bits, alone in the low end of its own lane. Only
//! half floats need not, since a register holds them as a pixel does.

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
                integers = extend_signs(b, format, integers);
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

pub(super) fn extend_signs(b: &mut Builder, format: &ColorFormat, integers: Src) -> Src {
    let unused = per_channel(b, format, |bits| 32 - bits);
    let raised = b.shl(integers, unused);
    b.sshr(raised, unused)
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

/// The words of a pixel. One of less than a word has zeros above it.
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
    b.vec(&words)
}

/// Whether the pixel is a vector of half floats.
pub(super) fn has_halves(format: &ColorFormat) -> bool {
    [1, 2, 4].map(|count| ColorFormat::array(Numeric::Float, 16, count)).contains(format)
}

/// The halves of the pixel at the start of `words`. Channels that it lacks repeat its last.
pub(super) fn unpack_halves(b: &mut Builder, format: &ColorFormat, words: Src) -> Src {
    let last = (format.tile_bits() / 16) as u8 - 1;
    b.bitcast(words, Scalar::F16).pick((0..4).map(|lane| last.min(lane)))
}

/// As [`pack`], from halves.
pub(super) fn pack_halves(b: &mut Builder, format: &ColorFormat, halves: Src) -> Src {
    let halves = match format.tile_bits() / 16 {
        1 => {
            let zero = b.splat(Scalar::F16.x(1), 0);
            b.vec(&[halves.lane(0), zero])
        }
        count => halves.pick(0..count as u8),
    };
    b.bitcast(halves, Scalar::I32)
}

/// 128 bits of samples that all have this pixel.
pub(super) fn repeat(b: &mut Builder, format: &ColorFormat, words: Src) -> Src {
    let repeats = u32::MAX / (u32::MAX >> (32 - format.tile_bits().min(32)));
    let filled = b.alu_imm(Alu::IMul, words, repeats.into());
    filled.pick((0..4).map(|lane| lane % words.lanes()))
}

/// The first 128 bits of these samples, one after another, and the next 128 if they reach so far.
pub(super) fn join(b: &mut Builder, format: &ColorFormat, samples: [Src; 4]) -> (Src, Option<Src>) {
    let bits = format.tile_bits();
    if bits == 64 {
        return (b.vec(&samples[..2]), Some(b.vec(&samples[2..])));
    }
    let (all, shifts) = (b.vec(&samples), b.u32s(&[0, 1, 2, 3].map(|nth| nth * bits % 32)));
    let (placed, per_word) = (b.shl(all, shifts), (32 / bits) as u8);
    let words = (0..4).step_by(per_word.into());
    let words: Srcs =
        words.map(|nth| b.reduce(Alu::Or, placed.pick(nth..nth + per_word))).collect();
    (b.vec(&words).pick((0..4).map(|lane| lane % words.len() as u8)), None)
}
