//! Quads of pixels, and the batches in which they are shaded.

use super::tile::{BLOCK_QUADS, QUADS_ACROSS, Tiles, tile_of};
use crate::raster::{SUBPIXELS, SamplePosition};
use crate::shader::{LANES, Mask};

pub(super) const BATCH_QUADS: usize = LANES / 4;

/// A bit for each pixel of a quad, in the order of its lanes.
pub(super) type Corners = u8;

/// The corners of the `quad`th quad among a batch's lanes.
#[inline]
pub(super) fn corners_in(lanes: Mask, quad: usize) -> Corners {
    (lanes >> (4 * quad)) as u8 & 0xf
}

/// All ones for each corner in the set, for choosing between two quads of values without a branch.
#[inline]
pub(super) fn corner_words(corners: Corners) -> [u32; 4] {
    [1, 2, 4, 8].map(|bit| if u32::from(corners) & bit != 0 { !0 } else { 0 })
}

/// Four pixels of one primitive.
#[derive(Clone, Copy, Default)]
pub(super) struct Quad {
    pub(super) primitive: u32,
    /// Which of the block's quads it is, row by row.
    pub(super) place: u8,
    /// The sample that its threads stand for, when each has one.
    pub(super) sample: u8,
    /// The covered corners at each sample, four bits each.
    pub(super) coverage: u16,
}

impl Quad {
    #[inline]
    pub(super) fn corners(&self, sample: usize) -> Corners {
        corners_in(self.coverage.into(), sample)
    }

    /// The covered samples of one pixel.
    pub(super) fn samples(&self, corner: usize) -> u32 {
        (0..4)
            .fold(0, |mask, sample| mask | u32::from(self.corners(sample) >> corner & 1) << sample)
    }
}

/// Quads of one draw that are shaded together. No two claim the same pixel, or the same sample if
/// shaded by sample, so the order of their threads cannot show.
pub(super) struct Batch {
    /// The block's top left pixel.
    pub(super) origin: [u32; 2],
    /// Those from `len` on have no coverage.
    pub(super) slots: [Quad; BATCH_QUADS],
    len: usize,
    /// By place in the block.
    claims: [u16; BLOCK_QUADS],
}

impl Batch {
    pub(super) fn new() -> Self {
        Self {
            origin: [0; 2],
            slots: [Quad::default(); BATCH_QUADS],
            len: 0,
            claims: [0; BLOCK_QUADS],
        }
    }

    #[inline]
    pub(super) fn has_room(&self, place: u8, claim: u16) -> bool {
        self.len < BATCH_QUADS && self.claims[usize::from(place)] & claim == 0
    }

    #[inline]
    pub(super) fn push(&mut self, quad: Quad, claim: u16) {
        self.claims[usize::from(quad.place)] |= claim;
        self.slots[self.len] = quad;
        self.len += 1;
    }

    pub(super) fn clear(&mut self) {
        for quad in &mut self.slots {
            self.claims[usize::from(quad.place)] = 0;
            quad.coverage = 0;
        }
        self.len = 0;
    }

    #[inline]
    pub(super) fn quads(&self) -> &[Quad] {
        &self.slots[..self.len]
    }

    /// Each quad that has any of these lanes, with its number and those corners.
    #[inline]
    pub(super) fn among(&self, lanes: Mask) -> impl Iterator<Item = (usize, &Quad, Corners)> {
        let numbered = self.quads().iter().enumerate();
        numbered
            .map(move |(i, quad)| (i, quad, corners_in(lanes, i)))
            .filter(|&(.., corners)| corners != 0)
    }

    /// Window coordinates of a position within a quad's top left pixel.
    #[inline]
    pub(super) fn position(&self, place: u8, within: SamplePosition) -> [f64; 2] {
        let (column, row) = (u32::from(place) % QUADS_ACROSS, u32::from(place) / QUADS_ACROSS);
        let axis = |axis: usize, quads: u32| {
            f64::from(self.origin[axis] + 2 * quads) + within[axis] as f64 / SUBPIXELS as f64
        };
        [axis(0, column), axis(1, row)]
    }

    pub(super) fn tiles(&self, lanes: Mask) -> Tiles {
        self.among(lanes).fold(0, |tiles, (_, quad, _)| tiles | tile_of(quad.place))
    }
}
