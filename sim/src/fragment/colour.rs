//! Colours as the tile buffer holds them.
//!
//! Sources: Mesa's `pan_clear.c` for the layouts, and `pan_lower_framebuffer.c` for the order in
//! which shaders see their bits.

use embla_hw::format::TileFormat;

use crate::fault::{Fault, Result};
use crate::format::number::{linear_to_srgb, srgb8_to_linear};
use crate::shader::{LANES, Row};

/// Four floats for each lane.
pub(super) type Colours = [[f32; LANES]; 4];

/// One channel of a blendable format: an integer, with a fraction below it for dithering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Field {
    pub(super) shift: u32,
    pub(super) bits: u32,
    pub(super) fraction: u32,
}

impl Field {
    pub(super) fn max(self) -> u32 {
        (1 << self.bits) - 1
    }

    /// The integer and fraction together.
    #[inline]
    pub(super) fn extract(self, word: u32) -> u32 {
        word >> self.shift & ((1 << (self.bits + self.fraction)) - 1)
    }

    pub(super) fn mask(self) -> u32 {
        self.extract(!0) << self.shift
    }

    /// A channel that the format lacks reads as one.
    #[inline]
    pub(super) fn decode(self, word: u32) -> f32 {
        let one = (self.max() << self.fraction) as f32;
        if self.bits == 0 { 1.0 } else { saturate(self.extract(word) as i32 as f32 / one) }
    }

    /// In place within its word. The fraction is kept only when dithering.
    #[inline]
    pub(super) fn encode(self, value: f32, dither: bool) -> u32 {
        /// Adding this leaves the nearest integer in a float's low bits.
        const ROUNDER: f32 = (1 << 23) as f32;
        let kept = if dither { self.fraction } else { 0 };
        let rounded = (saturate(value) * (self.max() << kept) as f32 + ROUNDER).to_bits() & 0xffff;
        rounded << (self.shift + self.fraction - kept)
    }
}

/// Clamps to the range 0 to 1. NaN becomes zero.
#[inline]
pub(super) fn saturate(value: f32) -> f32 {
    let positive = if value > 0.0 { value } else { 0.0 };
    if positive < 1.0 { positive } else { 1.0 }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ColourFormat {
    Blendable([Field; 4]),
    /// This many bytes of whatever a shader wrote.
    Raw(usize),
}

impl ColourFormat {
    pub(super) fn new(format: TileFormat) -> Result<Self> {
        let widths = match format {
            TileFormat::R8G8B8A8 => [(8, 0); 4],
            TileFormat::R10G10B10A2 => [(10, 0), (10, 0), (10, 0), (2, 0)],
            TileFormat::R8G8B8A2 => [(8, 2), (8, 2), (8, 2), (2, 0)],
            TileFormat::R4G4B4A4 => [(4, 4); 4],
            TileFormat::R5G6B5A0 => [(5, 5), (6, 4), (5, 5), (0, 2)],
            TileFormat::R5G5B5A1 => [(5, 5), (5, 5), (5, 5), (1, 1)],
            TileFormat::Raw8 => return Ok(Self::Raw(1)),
            TileFormat::Raw16 => return Ok(Self::Raw(2)),
            TileFormat::Raw32 => return Ok(Self::Raw(4)),
            TileFormat::Raw64 => return Ok(Self::Raw(8)),
            TileFormat::Raw128 => return Ok(Self::Raw(16)),
            other => return Err(Fault::unknown(format!("the tile format {other:?}"))),
        };
        let mut end = 0;
        Ok(Self::Blendable(widths.map(|(bits, fraction)| {
            end += bits + fraction;
            Field { shift: end - bits - fraction, bits, fraction }
        })))
    }

    /// Of one sample.
    pub(super) fn bytes(self) -> usize {
        match self {
            Self::Blendable(_) => 4,
            Self::Raw(bytes) => bytes,
        }
    }

    /// The words in which the model keeps one sample.
    pub(super) fn words(self) -> usize {
        self.bytes().div_ceil(4)
    }

    fn has_ten_bit_fields(self) -> bool {
        matches!(self, Self::Blendable(fields) if fields[1].shift == 10)
    }

    /// Shaders see 10-bit fields as their top eight bits, a byte each, then all their low bits.
    pub(super) fn word_for_shader(self, word: u32) -> u32 {
        if !self.has_ten_bit_fields() {
            return word;
        }
        (0..3).fold(word & 3 << 30, |seen, i| {
            let field = word >> (10 * i);
            seen | (field >> 2 & 0xff) << (8 * i) | (field & 3) << (24 + 2 * i)
        })
    }

    pub(super) fn word_from_shader(self, seen: u32) -> u32 {
        if !self.has_ten_bit_fields() {
            return seen;
        }
        (0..3).fold(seen & 3 << 30, |word, i| {
            word | ((seen >> (8 * i) & 0xff) << 2 | seen >> (24 + 2 * i) & 3) << (10 * i)
        })
    }
}

/// How floats become a blendable format's words and back.
#[derive(Clone, Copy)]
pub(super) struct Conversion {
    pub(super) fields: [Field; 4],
    pub(super) srgb: bool,
    pub(super) dither: bool,
}

impl Conversion {
    pub(super) fn decode(&self, words: &Row) -> Colours {
        let mut colours = [[0.0; LANES]; 4];
        for (channel, (row, field)) in colours.iter_mut().zip(self.fields).enumerate() {
            if self.srgb && channel < 3 {
                *row = words.map(|word| srgb8_to_linear(field.extract(word) as u8));
            } else {
                row.iter_mut().zip(words).for_each(|(value, &word)| *value = field.decode(word));
            }
        }
        colours
    }

    pub(super) fn encode(&self, colours: &Colours) -> Row {
        let mut words = [0; LANES];
        for (channel, (row, field)) in colours.iter().zip(self.fields).enumerate() {
            let lanes = words.iter_mut().zip(row);
            if self.srgb && channel < 3 {
                let curve = |value| linear_to_srgb(saturate(value));
                lanes.for_each(|(word, &value)| *word |= field.encode(curve(value), self.dither));
            } else {
                lanes.for_each(|(word, &value)| *word |= field.encode(value, self.dither));
            }
        }
        words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shader_sees_565_as_a_byte_for_each_channel() {
        let format = ColourFormat::new(TileFormat::R5G6B5A0).unwrap();
        let ColourFormat::Blendable(fields) = format else { panic!("565 is blendable") };
        let conversion = Conversion { fields, srgb: false, dither: false };
        let word = conversion.encode(&[1.0, 1.0 / 63.0, 2.0 / 31.0, 1.0].map(|v| [v; LANES]))[0];
        assert_eq!(word, 31 << 5 | 1 << 14 | 2 << 25);
        assert_eq!(format.word_for_shader(word).to_le_bytes(), [31 << 3, 1 << 2, 2 << 3, 0]);
        assert_eq!(format.word_from_shader(format.word_for_shader(0xdead_beef)), 0xdead_beef);
    }
}
