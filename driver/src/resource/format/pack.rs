//! Clear colours as bits, for memory and for the tile buffer.

use embla_compiler::abi::{Channel, Numeric};
use embla_hw::format::TileFormat;
use half::f16;

use super::FormatInfo;

impl FormatInfo {
    /// A colour of four floats or integers as it lies in memory, zero-extended.
    pub(crate) fn pack_texel(&self, color: [u32; 4]) -> [u32; 4] {
        let Some(format) = self.color else { return [shared_exponent(color), 0, 0, 0] };
        let mut words = [0; 4];
        for (index, Channel { shift, bits }) in format.channels.into_iter().enumerate() {
            if bits != 0 {
                let value = pack_channel(self.channel_numeric(index), bits, color[index]);
                words[usize::from(shift / 32)] |= value << (shift % 32);
            }
        }
        words
    }

    /// A colour as the tile buffer holds it, repeated to fill 128 bits. Source: Mesa's
    /// `pan_clear.c`.
    pub(crate) fn pack_tile(&self, mut color: [u32; 4]) -> [u32; 4] {
        let Some((tile, _)) = self.blendable else {
            let [first, second, ..] = self.pack_texel(color);
            return match self.bytes {
                1 => [first * 0x0101_0101; 4],
                2 => [first * 0x0001_0001; 4],
                4 => [first; 4],
                8 => [first, second, first, second],
                _ => self.pack_texel(color),
            };
        };
        if self.color.is_some_and(|format| format.channels[3] == Channel::ABSENT) {
            color[3] = 1f32.to_bits();
        }
        // Whole and fractional bits. The fractions serve dithering and stay zero.
        let fields: [(u8, u8); 4] = match tile {
            TileFormat::R10G10B10A2 => [(10, 0), (10, 0), (10, 0), (2, 0)],
            TileFormat::R4G4B4A4 => [(4, 4); 4],
            TileFormat::R5G6B5A0 => [(5, 5), (6, 4), (5, 5), (0, 2)],
            TileFormat::R5G5B5A1 => [(5, 5), (5, 5), (5, 5), (1, 1)],
            _ => [(8, 0); 4],
        };
        let word =
            fields.into_iter().enumerate().rev().fold(0, |word, (index, (whole, fraction))| {
                let value = pack_channel(self.channel_numeric(index), whole, color[index]);
                (word << whole | value) << fraction
            });
        [word; 4]
    }

    fn channel_numeric(&self, channel: usize) -> Numeric {
        if (self.numeric, channel) == (Numeric::Srgb, 3) { Numeric::Unorm } else { self.numeric }
    }
}

fn pack_channel(numeric: Numeric, bits: u8, value: u32) -> u32 {
    let mask = ((1u64 << bits) - 1) as u32;
    let float = f32::from_bits(value);
    let scale = |unit: f32, one: u32| (unit * one as f32).round_ties_even() as i32 as u32;
    mask & match numeric {
        Numeric::Unorm => scale(float.clamp(0.0, 1.0), mask),
        Numeric::Snorm => scale(float.clamp(-1.0, 1.0), mask >> 1),
        Numeric::Srgb => scale(srgb_encode(float.clamp(0.0, 1.0)), mask),
        Numeric::Uint | Numeric::Sint => value,
        Numeric::Float => match bits {
            32 => value,
            16 => f16::from_f32(float).to_bits().into(),
            _ if float.is_nan() => mask,
            // A half without its sign and its lowest bits.
            _ => u32::from(f16::from_f32(float.max(0.0)).to_bits()) >> (15 - bits),
        },
    }
}

fn srgb_encode(linear: f32) -> f32 {
    if linear <= 0.003_130_8 { linear * 12.92 } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}

/// `E5B9G9R9`, by the formula of Vulkan's "RGB to Shared Exponent Conversion".
fn shared_exponent(color: [u32; 4]) -> u32 {
    const MANTISSA: i32 = 9;
    const BIAS: i32 = 15;
    const MAX: f64 = 511.0 / 512.0 * 65536.0;
    let rgb = [0, 1, 2].map(|index| f64::from(f32::from_bits(color[index]).max(0.0)).min(MAX));
    let mantissa = |value: f64, exponent: i32| {
        (value / 2f64.powi(exponent - BIAS - MANTISSA) + 0.5).floor() as u32
    };
    let largest = rgb.into_iter().fold(0.0, f64::max);
    let mut exponent = (largest.log2().floor() as i32).max(-BIAS - 1) + BIAS + 1;
    if mantissa(largest, exponent) == 1 << MANTISSA {
        exponent += 1;
    }
    let [r, g, b] = rgb.map(|value| mantissa(value, exponent));
    r | g << 9 | b << 18 | (exponent as u32) << 27
}

#[cfg(test)]
mod tests {
    use ash::vk::Format;

    use super::*;

    fn texel(format: Format, color: [f32; 4]) -> u32 {
        FormatInfo::of(format).unwrap().pack_texel(color.map(f32::to_bits))[0]
    }

    #[test]
    fn texels_follow_the_specifications_conversions() {
        assert_eq!(texel(Format::B8G8R8A8_UNORM, [1.0, 0.2, -1.0, 2.0]), 0xffff_3300);
        assert_eq!(texel(Format::R8G8B8A8_SRGB, [0.5, 0.0, 1.0, 0.2]), 0x33ff_00bc);
        assert_eq!(texel(Format::R8G8_SNORM, [-1.0, 1.0, 0.0, 0.0]), 0x7f81);
        assert_eq!(texel(Format::R5G6B5_UNORM_PACK16, [1.0, 0.0, 0.0, 1.0]), 0xf800);
        assert_eq!(texel(Format::B10G11R11_UFLOAT_PACK32, [1.0, -1.0, 2.0, 0.0]), 0x8000_03c0);
        assert_eq!(texel(Format::E5B9G9R9_UFLOAT_PACK32, [1.0, 0.5, 0.0, 0.0]), 0x8001_0100);
    }

    /// The expected words are from Mesa's `test-clear.c`.
    #[test]
    fn tile_colours_leave_room_for_fractions() {
        let tile = |format, color: [f32; 4]| {
            FormatInfo::of(format).unwrap().pack_tile(color.map(f32::to_bits))
        };
        assert_eq!(tile(Format::R5G6B5_UNORM_PACK16, [1.0, 0.0, 0.0, 1.0]), [0x3e0; 4]);
        assert_eq!(tile(Format::B4G4R4A4_UNORM_PACK16, [1.0, 0.0, 0.0, 1.0]), [0xf000_00f0; 4]);
        assert_eq!(tile(Format::B8G8R8A8_UNORM, [1.0, 0.0, 0.0, 1.0]), [0xff00_00ff; 4]);
    }
}
