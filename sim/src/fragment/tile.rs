//! The tile buffer, for one block of pixels.
//!
//! Each attachment has a plane for each sample. A plane is rows of quads, and a quad is its four
//! pixels in the order of their lanes.

use super::colour::ColourFormat;
use crate::raster::BLOCK_SIZE;

/// The unit of a fragment job's bounds.
pub(super) const TILE_SIZE: u32 = 16;

pub(super) const BLOCK_PIXELS: usize = (BLOCK_SIZE * BLOCK_SIZE) as usize;

pub(super) const BLOCK_QUADS: usize = BLOCK_PIXELS / 4;
pub(super) const QUADS_ACROSS: u32 = BLOCK_SIZE / 2;

/// A bit for each of a block's four tiles.
pub(super) type Tiles = u8;

/// The place in its block of the quad that holds a pixel of the framebuffer.
#[inline]
pub(super) fn place_of(x: u32, y: u32) -> u8 {
    (y % BLOCK_SIZE / 2 * QUADS_ACROSS + x % BLOCK_SIZE / 2) as u8
}

/// Which of its block's tiles a quad lies in.
#[inline]
pub(super) fn tile_index(place: u8) -> usize {
    let (column, row) = (u32::from(place) % QUADS_ACROSS, u32::from(place) / QUADS_ACROSS);
    (2 * row / TILE_SIZE * 2 + 2 * column / TILE_SIZE) as usize
}

#[inline]
pub(super) fn tile_of(place: u8) -> Tiles {
    1 << tile_index(place)
}

#[inline]
pub(super) fn quad_index(place: u8, sample: usize) -> usize {
    sample * BLOCK_QUADS + usize::from(place)
}

/// `pixel` is four times a quad's place, plus a corner.
#[inline]
fn sample_index(pixel: usize, sample: usize) -> usize {
    sample * BLOCK_PIXELS + pixel
}

pub(super) struct ColourTile {
    pub(super) format: ColourFormat,
    pub(super) words: Vec<u32>,
    pub(super) dirty: Tiles,
}

impl ColourTile {
    /// One sample as a shader sees it, from word 0 up.
    pub(super) fn raw(&self, pixel: usize, sample: usize) -> impl Iterator<Item = u32> {
        let count = self.format.words();
        let words = &self.words[sample_index(pixel, sample) * count..][..count];
        words.iter().map(|&word| self.format.word_for_shader(word))
    }

    /// Takes one sample from `bits`, which are the `chunk`th 128 of all the pixel's samples.
    #[inline]
    pub(super) fn set_raw(&mut self, pixel: usize, sample: usize, chunk: usize, bits: [u32; 4]) {
        let (bytes, count) = (self.format.bytes(), self.format.words());
        let start = sample * bytes;
        if start / 16 != chunk {
            return;
        }
        let words = &mut self.words[sample_index(pixel, sample) * count..][..count];
        let source = &bits[start % 16 / 4..][..count];
        if let [word] = words {
            let narrow = source[0] >> (start % 4 * 8) & u32::MAX >> (32 - 8 * bytes);
            *word = self.format.word_from_shader(narrow);
        } else {
            words.copy_from_slice(source);
        }
    }
}

pub(super) struct TileBuffer {
    pub(super) colours: Vec<ColourTile>,
    /// As [`DepthFormat::quantise`](super::depth_stencil::DepthFormat::quantise) gives it.
    pub(super) depth: Vec<[f32; 4]>,
    pub(super) stencil: Vec<[u8; 4]>,
    pub(super) depth_stencil_dirty: Tiles,
}
