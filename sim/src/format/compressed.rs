//! Block-compressed formats: their footprints, and the texels of a block.

use std::cell::RefCell;

use embla_hw::desc::AstcSide;
use embla_hw::format::{Format, PixelFormat};

use super::{astc, etc, number};
use crate::fault::{Fault, Result, known};

type Color = [f32; 4];

const CACHED_BLOCKS: usize = 128;

/// A decoded block. Its key is its own bits, so it cannot go stale.
#[derive(Clone, Default)]
struct Decoded {
    key: Option<(Compression, u128)>,
    texels: Vec<Color>,
}

thread_local! {
    static CACHE: RefCell<Vec<Decoded>> = RefCell::new(vec![Decoded::default(); CACHED_BLOCKS]);
}

/// A compressed format, with its footprint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Compression {
    format: Format,
    srgb: bool,
    pub width: u32,
    pub height: u32,
    pub bytes: usize,
}

impl Compression {
    /// `tag` is the low six bits of a surface's pointer, where ASTC keeps its footprint.
    pub(crate) fn new(pixel: PixelFormat, tag: u16) -> Result<Self> {
        use Format::*;
        let (format, srgb) = (pixel.format(), pixel.srgb());
        let (bytes, has_srgb) = match format {
            Etc2Rgb8 | Etc2Rgb8a1 | Bc1Unorm => (8, true),
            Etc2R11Unorm | Etc2R11Snorm | Bc4Unorm | Bc4Snorm => (8, false),
            Etc2Rgba8 | Bc2Unorm | Bc3Unorm | Bc7Unorm | Astc2dLdr => (16, true),
            Etc2Rg11Unorm | Etc2Rg11Snorm | Bc5Unorm | Bc5Snorm => (16, false),
            Bc6hUf16 | Bc6hSf16 | Astc2dHdr => (16, false),
            _ => return Err(Fault::unknown(format!("the compressed format {format:?}"))),
        };
        known!(has_srgb || !srgb, "sRGB with the format {format:?}");
        known!(!pixel.big_endian(), "a big-endian format");
        known!(tag == 0 || matches!(format, Astc2dLdr | Astc2dHdr), "a tagged {format:?} surface");
        let side = |bits| {
            let side = AstcSide::from_bits(bits).texels();
            side.ok_or_else(|| Fault::unknown(format!("the ASTC footprint tag {tag:#x}")))
        };
        Ok(Self { format, srgb, width: side(tag & 7)?, height: side(tag >> 3)?, bytes })
    }

    /// The least and greatest values of a channel.
    pub(crate) fn range(&self) -> (f32, f32) {
        use Format::*;
        match self.format {
            Etc2R11Snorm | Etc2Rg11Snorm | Bc4Snorm | Bc5Snorm => (-1.0, 1.0),
            Bc6hUf16 | Bc6hSf16 | Astc2dHdr => (f32::MIN, f32::MAX),
            _ => (0.0, 1.0),
        }
    }

    /// The texel at (`x`, `y`) of the block whose bytes, in little-endian order, are `block`.
    pub(crate) fn texel(&self, block: u128, x: u32, y: u32) -> Color {
        let mixed = (block as u64 ^ (block >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let through = |entry: &mut Decoded| {
            if entry.key != Some((*self, block)) {
                entry.key = Some((*self, block));
                entry.texels.resize((self.width * self.height) as usize, [0.0; 4]);
                self.decode(block, &mut entry.texels);
            }
            entry.texels[(y * self.width + x) as usize]
        };
        let slot = (mixed >> (64 - CACHED_BLOCKS.ilog2())) as usize;
        // A program may finish its GPU work from an exit handler, after the cache is gone.
        let cached = CACHE.try_with(|cache| through(&mut cache.borrow_mut()[slot]));
        cached.unwrap_or_else(|_| through(&mut Decoded::default()))
    }

    fn decode(&self, block: u128, out: &mut [Color]) {
        use Format::*;
        let bytes = block.to_le_bytes();
        let [first, second] = [0, 64].map(|at| etc::Block(((block >> at) as u64).swap_bytes()));
        let signed = self.range().0 < 0.0;
        let bc = |decode: fn(&[u8], &mut [u8], usize)| {
            let mut texels = [[0; 4]; 16];
            decode(&bytes, texels.as_flattened_mut(), 16);
            self.normalize(texels)
        };
        let bc4 = |half: usize| {
            let mut channel = [0.0; 16];
            bcdec_rs::bc4_float(&bytes[8 * half..], &mut channel, 4, signed);
            channel
        };
        let texels = match self.format {
            Etc2Rgb8 => self.normalize(first.color(false)),
            Etc2Rgb8a1 => self.normalize(first.color(true)),
            Etc2Rgba8 => {
                let mut texels = second.color(false);
                texels.iter_mut().zip(first.alpha()).for_each(|(texel, alpha)| texel[3] = alpha);
                self.normalize(texels)
            }
            Etc2R11Unorm | Etc2R11Snorm => red_green(first.eleven_bits(signed), [0.0; 16]),
            Etc2Rg11Unorm | Etc2Rg11Snorm => {
                red_green(first.eleven_bits(signed), second.eleven_bits(signed))
            }
            Bc1Unorm => bc(bcdec_rs::bc1),
            Bc2Unorm => bc(bcdec_rs::bc2),
            Bc3Unorm => bc(bcdec_rs::bc3),
            Bc7Unorm => bc(bcdec_rs::bc7),
            Bc4Unorm | Bc4Snorm => red_green(bc4(0), [0.0; 16]),
            Bc5Unorm | Bc5Snorm => red_green(bc4(0), bc4(1)),
            Bc6hUf16 | Bc6hSf16 => {
                let mut texels = [[0.0; 3]; 16];
                bcdec_rs::bc6h_float(
                    &bytes,
                    texels.as_flattened_mut(),
                    12,
                    self.format == Bc6hSf16,
                );
                texels.map(|[r, g, b]| [r, g, b, 1.0])
            }
            _ => {
                let profile = match self.format {
                    Astc2dHdr => astc::Profile::Hdr,
                    _ if self.srgb => astc::Profile::Srgb,
                    _ => astc::Profile::Ldr,
                };
                return astc::decode(block, self.width, self.height, profile, out);
            }
        };
        out.copy_from_slice(&texels);
    }

    fn normalize(&self, texels: [[u8; 4]; 16]) -> [Color; 16] {
        let linear = |code: u8| number::from_unorm(code.into(), 8);
        let color = |code| if self.srgb { number::srgb8_to_linear(code) } else { linear(code) };
        texels.map(|[r, g, b, a]| [color(r), color(g), color(b), linear(a)])
    }
}

fn red_green(red: [f32; 16], green: [f32; 16]) -> [Color; 16] {
    std::array::from_fn(|index| [red[index], green[index], 0.0, 1.0])
}

#[cfg(test)]
mod tests {
    use embla_hw::format::Swizzle;

    use super::*;

    fn compression(format: Format, tag: u16) -> Result<Compression> {
        Compression::new(PixelFormat::of(format, Swizzle::RGBA), tag)
    }

    #[test]
    fn only_astc_takes_its_footprint_from_the_tag() {
        let astc = compression(Format::Astc2dHdr, 6 << 3 | 7).unwrap();
        assert_eq!((astc.width, astc.height), (12, 10));
        assert!(compression(Format::Astc2dHdr, 3).is_err());
        assert!(compression(Format::Etc2Rgb8, 1).is_err());
    }

    #[test]
    fn the_same_bits_decode_afresh_in_another_format() {
        let texel = |format| compression(format, 0).unwrap().texel(0x00ff, 1, 2);
        assert_eq!(texel(Format::Bc4Unorm), [1.0, 0.0, 0.0, 1.0]);
        assert_eq!(texel(Format::Etc2Rgb8), [1.0, 2.0 / 255.0, 2.0 / 255.0, 1.0]);
    }
}
