//! Decoding and encoding one value of an uncompressed format.

use embla_hw::format::{Channel, Format, Numeric, PixelFormat, Regular};

use super::number::{self, ones, sign_extend};
use crate::fault::{Fault, Result, known};
use crate::memory::Span;
use crate::planted::{self, Defect};

/// Four channels, as the bits of the 32-bit numbers that a [`Class`] names.
pub(crate) type Texel = [u32; 4];

/// What a decoded channel is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Float,
    Unsigned,
    Signed,
}

impl Class {
    pub(crate) fn one(self) -> u32 {
        if self == Self::Float { 1f32.to_bits() } else { 1 }
    }

    /// Applies a swizzle's channels, none of which may be `Invalid`.
    #[inline(always)]
    pub(crate) fn swizzle(self, [r, g, b, a]: Texel, channels: [Channel; 4]) -> Texel {
        let sources = [r, g, b, a, 0, self.one(), 0, 0];
        let pick = |index: usize| sources[channels[index] as usize & 7];
        [pick(0), pick(1), pick(2), pick(3)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Encoding {
    /// Unorm with eight bits a channel, apart for speed.
    Unorm8,
    Srgb8,
    Unorm,
    Snorm,
    Uint,
    Sint,
    Float,
    /// Floats whose first two are stored to the nearest 1/256.
    Snapped,
    /// Signed 16.16.
    Fixed,
    SharedExponent,
}

/// A [`PixelFormat`], ready for use on many values.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Codec {
    encoding: Encoding,
    class: Class,
    /// Of each stored channel from the lowest bit up, then zeros.
    widths: [u8; 4],
    bytes: usize,
    swizzle: [Channel; 4],
    swizzles: bool,
}

fn storage(format: Format) -> Option<(Encoding, [u8; 4])> {
    let alike = |channels, bits| [0, 1, 2, 3].map(|c| if c < channels { bits as u8 } else { 0 });
    if let Some(Regular { numeric, channels, bits }) = format.regular() {
        let encoding = match numeric {
            Numeric::Unorm if bits == 8 => Encoding::Unorm8,
            Numeric::Unorm => Encoding::Unorm,
            Numeric::Snorm if bits == 16 && planted::is(Defect::SnormIsUnorm) => Encoding::Unorm,
            Numeric::Snorm => Encoding::Snorm,
            Numeric::Uint => Encoding::Uint,
            Numeric::Sint => Encoding::Sint,
            Numeric::Float => Encoding::Float,
        };
        let whole_bytes = (channels * bits).is_multiple_of(8);
        return (bits <= 32 && whole_bytes).then(|| (encoding, alike(channels, bits)));
    }
    Some(match format {
        Format::Constant => (Encoding::Float, [0; 4]),
        Format::Snap4 => (Encoding::Snapped, [32; 4]),
        Format::Rgb332Unorm => (Encoding::Unorm, [3, 3, 2, 0]),
        Format::Rgb565 => (Encoding::Unorm, [5, 6, 5, 0]),
        Format::Rgb5A1Unorm => (Encoding::Unorm, [5, 5, 5, 1]),
        Format::Rgb10A2Unorm => (Encoding::Unorm, [10, 10, 10, 2]),
        Format::Rgb10A2Snorm => (Encoding::Snorm, [10, 10, 10, 2]),
        Format::Rgb10A2Uint => (Encoding::Uint, [10, 10, 10, 2]),
        Format::Rgb10A2Sint => (Encoding::Sint, [10, 10, 10, 2]),
        Format::Z24x8Unorm => (Encoding::Unorm, [24, 0, 0, 0]),
        Format::R11fG11fB10f => (Encoding::Float, [11, 11, 10, 0]),
        Format::R9fG9fB9fE5f => (Encoding::SharedExponent, [9, 9, 9, 0]),
        Format::R32Fixed => (Encoding::Fixed, alike(1, 32)),
        Format::Rg32Fixed => (Encoding::Fixed, alike(2, 32)),
        Format::Rgb32Fixed => (Encoding::Fixed, alike(3, 32)),
        Format::Rgba32Fixed => (Encoding::Fixed, alike(4, 32)),
        _ => return None,
    })
}

impl Codec {
    /// Refuses compressed formats, and those that Mesa never uses.
    pub(crate) fn new(format: PixelFormat) -> Result<Self> {
        let stored = format.format();
        let (mut encoding, widths) =
            storage(stored).ok_or_else(|| Fault::unknown(format!("the format {stored:?} here")))?;
        if format.srgb() {
            known!(encoding == Encoding::Unorm8, "sRGB with the format {stored:?}");
            encoding = Encoding::Srgb8;
        }
        known!(!format.big_endian(), "a big-endian format");
        let swizzle = format.swizzle().channels();
        known!(!swizzle.contains(&Channel::Invalid), "the swizzle {:?}", format.swizzle());

        let class = match encoding {
            Encoding::Uint => Class::Unsigned,
            Encoding::Sint => Class::Signed,
            _ => Class::Float,
        };
        let bits: usize = widths.iter().copied().map(usize::from).sum();
        let bytes = if stored == Format::Z24x8Unorm { 4 } else { bits.div_ceil(8) };
        let channels = widths.iter().filter(|&&width| width > 0).count();
        let swizzles = format.swizzle() != embla_hw::format::Swizzle::first(channels as u32);
        Ok(Self { encoding, class, widths, bytes, swizzle, swizzles })
    }

    /// The size of one value in memory.
    #[inline]
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    #[inline]
    pub(crate) fn class(&self) -> Class {
        self.class
    }

    /// Whether floats are confined to the range 0 to 1.
    pub(crate) fn is_unorm(&self) -> bool {
        matches!(self.encoding, Encoding::Unorm8 | Encoding::Srgb8 | Encoding::Unorm)
    }

    /// Whether a value is four bytes of plain unorm, the commonest texel by far.
    pub(crate) fn is_rgba8(&self) -> bool {
        self.encoding == Encoding::Unorm8 && self.bytes == 4
    }

    /// The format's swizzle, unless it changes nothing.
    #[inline]
    pub(crate) fn reordering(&self) -> Option<[Channel; 4]> {
        self.swizzles.then_some(self.swizzle)
    }

    /// Decodes and swizzles the value at the start of `bytes`.
    #[inline]
    pub(crate) fn decode(&self, bytes: &[u8]) -> Texel {
        let mut padded = [0; 16];
        padded[..self.bytes].copy_from_slice(&bytes[..self.bytes]);
        self.decode_bits(u128::from_le_bytes(padded))
    }

    /// [`Self::decode`], straight from GPU memory.
    #[inline(always)]
    pub(crate) fn load(&self, span: &Span<'_>, offset: usize) -> Result<Texel> {
        let bits = match self.bytes {
            1 => span.read::<u8>(offset)?.into(),
            2 => span.read::<u16>(offset)?.into(),
            4 => span.read::<u32>(offset)?.into(),
            8 => span.read::<u64>(offset)?.into(),
            16 => span.read::<u128>(offset)?,
            other => {
                let mut padded = [0; 16];
                span.read_bytes(offset, &mut padded[..other])?;
                u128::from_le_bytes(padded)
            }
        };
        Ok(self.decode_bits(bits))
    }

    #[inline(always)]
    pub(crate) fn decode_bits(&self, bits: u128) -> Texel {
        let stored = if self.encoding == Encoding::Unorm8 {
            let opaque = if self.bytes < 4 { 0xff00_0000 } else { 0 };
            let [r, g, b, a] = (bits as u32 | opaque).to_le_bytes();
            let unit = |byte: u8| (f32::from(byte) / 255.0).to_bits();
            [unit(r), unit(g), unit(b), unit(a)]
        } else {
            self.decode_channels(bits)
        };
        if self.swizzles { self.class.swizzle(stored, self.swizzle) } else { stored }
    }

    fn decode_channels(&self, mut bits: u128) -> Texel {
        let mut texel = [0, 0, 0, self.class.one()];
        if self.encoding == Encoding::SharedExponent {
            texel[..3]
                .copy_from_slice(&number::from_shared_exponent(bits as u32).map(f32::to_bits));
            return texel;
        }
        for (channel, width) in self.stored_channels() {
            let value = bits as u32 & ones(width);
            bits >>= width;
            texel[channel] = match self.encoding {
                Encoding::Srgb8 if channel < 3 => number::srgb8_to_linear(value as u8).to_bits(),
                Encoding::Unorm8 | Encoding::Srgb8 | Encoding::Unorm => {
                    number::from_unorm(value, width).to_bits()
                }
                Encoding::Snorm => number::from_snorm(value, width).to_bits(),
                Encoding::Sint => sign_extend(value, width) as u32,
                Encoding::Float if width < 32 => number::from_small_float(value, width).to_bits(),
                Encoding::Fixed => (value as i32 as f32 / 65536.0).to_bits(),
                Encoding::Uint | Encoding::Float | Encoding::Snapped | Encoding::SharedExponent => {
                    value
                }
            };
        }
        texel
    }

    fn stored_channels(&self) -> impl Iterator<Item = (usize, u32)> {
        self.widths.into_iter().map(u32::from).take_while(|&width| width > 0).enumerate()
    }

    /// Whether [`Self::encode`] means anything: Mesa only ever loads some formats.
    pub(crate) fn can_encode(&self) -> bool {
        !matches!(self.encoding, Encoding::Fixed | Encoding::SharedExponent)
    }

    /// Undoes the swizzle and encodes into the start of `bytes`. Numbers out of range saturate.
    #[inline]
    pub(crate) fn encode(&self, texel: Texel, bytes: &mut [u8]) {
        let mut stored = texel;
        if self.swizzles {
            for (source, value) in self.swizzle.into_iter().zip(texel).rev() {
                if let Some(channel) = stored.get_mut(source as usize) {
                    *channel = value;
                }
            }
        }
        let (mut bits, mut shift) = (0u128, 0);
        for (channel, width) in self.stored_channels() {
            bits |= u128::from(self.encode_channel(stored[channel], channel, width)) << shift;
            shift += width;
        }
        bytes[..self.bytes].copy_from_slice(&bits.to_le_bytes()[..self.bytes]);
    }

    #[inline]
    fn encode_channel(&self, value: u32, channel: usize, width: u32) -> u32 {
        let float = f32::from_bits(value);
        match self.encoding {
            Encoding::Srgb8 if channel < 3 => number::to_unorm(number::linear_to_srgb(float), 8),
            Encoding::Unorm8 | Encoding::Srgb8 | Encoding::Unorm => number::to_unorm(float, width),
            Encoding::Snorm => number::to_snorm(float, width),
            Encoding::Uint | Encoding::Sint => self.saturate(value, width) & ones(width),
            Encoding::Float if width < 32 => number::to_small_float(float, width),
            // Larger floats have no finer bits to lose, and scaling them could overflow.
            Encoding::Snapped if channel < 2 && float.abs() < 32768.0 => {
                ((float * 256.0).round_ties_even() / 256.0).to_bits()
            }
            _ => value & ones(width),
        }
    }

    /// The nearest value that a channel of this width holds.
    fn saturate(&self, value: u32, width: u32) -> u32 {
        let float = f32::from_bits(value);
        match self.encoding {
            Encoding::Uint => value.min(ones(width)),
            Encoding::Sint => {
                let max = ones(width - 1) as i32;
                (value as i32).clamp(!max, max) as u32
            }
            Encoding::Snorm => float.clamp(-1.0, 1.0).to_bits(),
            _ if self.is_unorm() => float.clamp(0.0, 1.0).to_bits(),
            _ if width < 16 => float.max(0.0).to_bits(),
            _ => value,
        }
    }

    /// Brings each channel of a swizzled value into the range of the one that it would be stored in.
    pub(crate) fn clamp(&self, texel: Texel) -> Texel {
        std::array::from_fn(|channel| match self.widths.get(self.swizzle[channel] as usize) {
            Some(&width) if width > 0 => self.saturate(texel[channel], width.into()),
            _ => texel[channel],
        })
    }
}

#[cfg(test)]
mod tests {
    use embla_hw::format::Swizzle;

    use super::*;

    fn codec(format: Format, swizzle: &[u8; 4]) -> Codec {
        Codec::new(PixelFormat::of(format, Swizzle::parse(swizzle))).unwrap()
    }

    fn floats(values: [f32; 4]) -> Texel {
        values.map(f32::to_bits)
    }

    #[test]
    fn channels_count_from_the_lowest_bit() {
        assert_eq!(codec(Format::Rgb565, b"BGR1").decode(&[0x1f, 0]), floats([0.0, 0.0, 1.0, 1.0]));
        assert_eq!(
            codec(Format::Rg8Unorm, b"RG01").decode(&[51, 255]),
            floats([0.2, 1.0, 0.0, 1.0])
        );
        assert_eq!(codec(Format::Rgb10A2Sint, b"RGBA").decode(&[1, 0, 0, 0xc0]), [1, 0, 0, !0]);
        assert_eq!(
            codec(Format::Z24x8Unorm, b"RRRR").decode(&[255, 255, 255, 7]),
            floats([1.0; 4])
        );
        assert_eq!(codec(Format::R16Uint, b"R001").decode(&[2, 1]), [258, 0, 0, 1]);
    }

    #[test]
    fn encoding_undoes_the_swizzle_and_saturates() {
        let mut bytes = [0; 4];
        codec(Format::Rgba8Unorm, b"GBAR").encode(floats([0.2, 0.4, 7.0, 0.0]), &mut bytes);
        assert_eq!(bytes, [0, 51, 102, 255]);
        codec(Format::Rgba8Sint, b"RGBA").encode([1, 300, -300i32 as u32, !0], &mut bytes);
        assert_eq!(bytes, [1, 127, 128, 255]);
    }

    #[test]
    fn positions_snap_in_x_and_y_alone() {
        let (codec, mut bytes) = (codec(Format::Snap4, b"RGBA"), [0; 16]);
        codec.encode(floats([1.001, 2.003, 0.001, 0.001]), &mut bytes);
        assert_eq!(codec.decode(&bytes), floats([1.0, 2.0 + 1.0 / 256.0, 0.001, 0.001]));
    }

    #[test]
    fn formats_that_mesa_never_uses_are_refused() {
        let plain = |format| PixelFormat::of(format, Swizzle::RGBA);
        for format in [plain(Format::R64Float), plain(Format::R16Unorm).with_srgb(true)] {
            assert!(Codec::new(format).is_err());
        }
    }
}
