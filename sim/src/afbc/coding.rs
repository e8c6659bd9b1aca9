//! What a superblock looks like in memory.
//!
//! No source gives the coding of a payload. The model's fills its slot with the pixels, scrambled
//! by a key that depends on how they were written, so that any other way of reading them gives
//! noise. The sizes in the header are estimates, and only they count as traffic.

use std::array::from_fn;

use embla_hw::afbc::{HEADER_BYTES, Mode, SUBBLOCK, SUPERBLOCK};

use crate::fault::Result;
use crate::footprint::LINE_BYTES;
use crate::memory::Span;

pub(super) const PIXELS: usize = (SUPERBLOCK * SUPERBLOCK) as usize;
const SUBBLOCKS: usize = (SUPERBLOCK / SUBBLOCK).pow(2) as usize;
const SUBBLOCK_PIXELS: u32 = SUBBLOCK * SUBBLOCK;

/// A superblock's pixels in their memory format, each at its [`position`].
pub(crate) type Pixels = [u32; PIXELS];

/// By corner of its quad, then quad of its subblock, then subblock: the host's SIMD then sizes all
/// the subblocks at once.
#[inline(always)]
pub(crate) fn position(x: u32, y: u32) -> usize {
    let (corner, quad) = ((y & 1) << 1 | x & 1, y & 2 | x >> 1 & 1);
    (corner << 6 | quad << 4 | y & 12 | x >> 2 & 3) as usize
}

/// Each subblock's bytes, in six bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Sizes(u128);

impl Sizes {
    const BITS: usize = 6;
    const UNCOMPRESSED: u32 = 1;

    /// What goes to or from memory for the superblock: its header, and whole lines of its payload.
    pub(super) fn traffic(self, mode: Mode) -> u32 {
        let size = |nth| match (self.0 >> (nth * Self::BITS)) as u32 % (1 << Self::BITS) {
            Self::UNCOMPRESSED => SUBBLOCK_PIXELS * mode.pixel_bytes(),
            bytes => bytes,
        };
        HEADER_BYTES + (0..SUBBLOCKS).map(size).sum::<u32>().next_multiple_of(LINE_BYTES as u32)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    /// Of the payload, from the surface's first header.
    pub(super) offset: u32,
    pub(super) sizes: Sizes,
}

impl Header {
    pub(super) fn from_bits(bits: u128) -> Self {
        Self { offset: bits as u32, sizes: Sizes(bits >> 32) }
    }

    pub(super) fn into_bits(self) -> u128 {
        self.sizes.0 << 32 | u128::from(self.offset)
    }
}

/// What the writer and the reader of a surface must agree on.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub(super) mode: Mode,
    pub(super) ytr: bool,
    pub(super) columns: u32,
}

pub(super) struct Coding {
    pub(super) form: Form,
    key: Box<Pixels>,
}

impl Coding {
    pub(super) fn new(form: Form) -> Self {
        let salt = form.columns << 4 | (form.mode as u32) << 1 | u32::from(form.ytr);
        let stir = |bits: u32| (bits ^ bits >> 15).wrapping_mul(0x9e37_79b1);
        let mask = u32::MAX >> (32 - 8 * form.mode.pixel_bytes());
        let word = |nth: usize| stir(stir(stir(salt << 8 | nth as u32))).rotate_left(16) & mask;
        Self { form, key: Box::new(from_fn(word)) }
    }

    pub(super) fn write(&self, slot: &Span<'_>, pixels: &Pixels) -> Result<()> {
        let scrambled: [_; PIXELS] = from_fn(|nth| (pixels[nth] ^ self.key[nth]).to_le_bytes());
        let bytes = self.form.mode.pixel_bytes() as usize;
        if bytes == 4 {
            return slot.write_bytes(0, scrambled.as_flattened());
        }
        // Each pixel overwrites the padding of the one before.
        let mut packed = [0; 4 * PIXELS];
        for (nth, pixel) in scrambled.iter().enumerate() {
            packed[nth * bytes..][..4].copy_from_slice(pixel);
        }
        slot.write_bytes(0, &packed[..bytes * PIXELS])
    }

    /// One pixel of the payload that starts at `slot`.
    #[inline(always)]
    pub(super) fn pixel(&self, span: &Span<'_>, slot: usize, position: usize) -> Result<u32> {
        let scrambled = match self.form.mode.pixel_bytes() {
            4 => span.read::<u32>(slot + 4 * position)?,
            2 => span.read::<u16>(slot + 2 * position)?.into(),
            1 => span.read::<u8>(slot + position)?.into(),
            _ => {
                let [low, middle, high] = span.read(slot + 3 * position)?;
                u32::from_le_bytes([low, middle, high, 0])
            }
        };
        Ok(scrambled ^ self.key[position])
    }

    /// The payload at the start of `slot`, if its pixels are words.
    pub(super) fn decode(&self, slot: &[u8]) -> Option<Pixels> {
        let words = slot.as_chunks().0.first_chunk::<PIXELS>()?;
        Some(from_fn(|nth| u32::from_le_bytes(words[nth]) ^ self.key[nth]))
    }

    /// The sizes that the payload at `slot` turns out to have.
    pub(super) fn measure(&self, span: &Span<'_>, slot: usize) -> Result<Sizes> {
        let mut pixels = [0; PIXELS];
        if self.form.mode.pixel_bytes() == 4 {
            span.read_bytes(slot, bytemuck::bytes_of_mut(&mut pixels))?;
            pixels.iter_mut().zip(&*self.key).for_each(|(pixel, key)| *pixel ^= key);
        } else {
            for (position, pixel) in pixels.iter_mut().enumerate() {
                *pixel = self.pixel(span, slot, position)?;
            }
        }
        Ok(self.estimate(&pixels))
    }

    /// The sizes under a plain lossless code for small blocks: see [`channel_bits`]. With YTR, red
    /// and blue are coded as their differences from green.
    pub(super) fn estimate(&self, pixels: &Pixels) -> Sizes {
        let Form { mode, ytr, .. } = self.form;
        let widths = mode.channels();
        let (mut bits, mut shift) = ([0; SUBBLOCKS], 0);
        for (channel, &width) in widths.iter().enumerate() {
            let mask = (1 << width) - 1;
            let mut values: [i16; PIXELS] = from_fn(|nth| (pixels[nth] >> shift & mask) as i16);
            if ytr && matches!(channel, 0 | 2) {
                let green = widths[0] + widths[1] - width;
                for (value, pixel) in values.iter_mut().zip(pixels) {
                    *value -= (pixel >> green & mask) as i16;
                }
            }
            bits = each(bits, channel_bits(bytemuck::cast_ref(&values), width), |a, b| a + b);
            shift += width;
        }
        let size = |bits: i16| match (bits as u32).div_ceil(8) {
            bytes if bytes >= SUBBLOCK_PIXELS * mode.pixel_bytes() => Sizes::UNCOMPRESSED,
            bytes => bytes.max(Sizes::UNCOMPRESSED + 1),
        };
        Sizes(bits.iter().rev().fold(0, |all, &bits| all << Sizes::BITS | u128::from(size(bits))))
    }
}

/// A number for each subblock.
type Lanes = [i16; SUBBLOCKS];

#[inline(always)]
fn each(a: Lanes, b: Lanes, op: impl Fn(i16, i16) -> i16) -> Lanes {
    from_fn(|lane| op(a[lane], b[lane]))
}

/// The bits of one channel, coded as a tree of minima: a subblock's least value, what each quad's
/// least adds to that, and what each pixel adds to its quad's. Four numbers share a stated length.
fn channel_bits(corners: &[[Lanes; 4]; 4], width: u32) -> Lanes {
    const SUBBLOCK_LENGTH_BITS: i16 = 4;
    const QUAD_LENGTH_BITS: i16 = 2;
    // Unlike a count of leading zeros, a float's exponent runs in SIMD on every host.
    let length = |range: i16| (f32::from(2 * range + 1).to_bits() >> 23) as i16 - 127;
    let node = |[a, b, c, d]: [Lanes; 4]| {
        let least = each(each(a, b, i16::min), each(c, d, i16::min), i16::min);
        let most = each(each(a, b, i16::max), each(c, d, i16::max), i16::max);
        (least, each(most, least, |most, least| 4 * length(most - least)))
    };
    let quads: [_; 4] = from_fn(|quad| node(from_fn(|corner| corners[corner][quad])));
    let (_, root) = node(from_fn(|quad| quads[quad].0));
    let differences = quads.iter().fold(root, |sum, quad| each(sum, quad.1, |a, b| a + b));
    differences.map(|bits| {
        let lengths = if bits == 0 { 0 } else { 4 * QUAD_LENGTH_BITS };
        width as i16 + SUBBLOCK_LENGTH_BITS + lengths + bits
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn traffic(ytr: bool, pixel: impl Fn(u32, u32) -> u32) -> u32 {
        let mut pixels = [0; PIXELS];
        (0..256).for_each(|n| pixels[position(n % 16, n / 16)] = pixel(n % 16, n / 16));
        let mode = Mode::R8G8B8A8;
        Coding::new(Form { mode, ytr, columns: 1 }).estimate(&pixels).traffic(mode)
    }

    #[test]
    fn sizes_follow_the_contents() {
        // A flat channel takes 8 + 4 bits, so a subblock takes 6 bytes.
        assert_eq!(traffic(false, |_, _| 0x1234_5678), 16 + 128);
        // A ramp takes 8 + 4 + 8 + 4 * 2 + 16 * 1: 18 bytes for three, and 10 for one.
        let grey_ramp = |x, _| x * 0x01_0101;
        assert_eq!([false, true].map(|ytr| traffic(ytr, grey_ramp)), [16 + 320, 16 + 192]);
        assert_eq!(traffic(false, |x, y| ((x ^ y) & 1) * u32::MAX), 16 + 1024);
    }
}
