//! Rasterisation: which samples a primitive covers, and where each lies within it.
//!
//! Vertices arrive in window coordinates with a signed 1/w. Nothing is clipped geometrically.
//! A vertex behind the eye turns its edge inside out, the scissor bounds x and y, and depth is
//! clipped sample by sample, which is what the "near discard" and "far discard" state suggests.

mod coverage;
mod line;
mod setup;
#[cfg(test)]
mod tests;

pub(crate) use coverage::{BLOCK_SIZE, Rows};
pub(crate) use line::LineStyle;
pub(crate) use setup::{Plane, Shape, Vertex};

/// Positions snap to this many steps a pixel. Source: Mesa's `v5.xml`, "Snap 4".
pub(crate) const SUBPIXELS: i64 = 256;

/// A position within a pixel, in subpixels.
pub(crate) type SamplePosition = [i64; 2];

pub(crate) const PIXEL_CENTRE: SamplePosition = [128, 128];
/// The source of these grids is Mesa's `pan_samples.c`.
pub(crate) const ORDERED_GRID: [SamplePosition; 4] = [[64, 64], [192, 64], [64, 192], [192, 192]];
pub(crate) const ROTATED_GRID: [SamplePosition; 4] = [[96, 32], [224, 96], [32, 160], [160, 224]];

#[rustfmt::skip]
pub(crate) const D3D_16X_GRID: [SamplePosition; 16] = [
    [144, 144], [112, 80], [80, 160], [192, 112], [48, 96], [160, 208], [208, 176], [176, 48],
    [96, 224], [128, 16], [64, 32], [32, 192], [0, 128], [240, 64], [224, 240], [16, 0],
];

/// The pixels from `(x0, y0)` up to but not including `(x1, y1)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rect {
    pub(crate) x0: u32,
    pub(crate) y0: u32,
    pub(crate) x1: u32,
    pub(crate) y1: u32,
}

impl Rect {
    /// Descriptors give the last pixel, not the one after it.
    pub(crate) fn inclusive([x0, y0]: [u32; 2], [x1, y1]: [u32; 2]) -> Self {
        Self { x0, y0, x1: x1 + 1, y1: y1 + 1 }
    }

    pub(crate) fn is_empty(self) -> bool {
        self.x0 >= self.x1 || self.y0 >= self.y1
    }

    pub(crate) fn intersect(self, other: Self) -> Self {
        Self {
            x0: self.x0.max(other.x0),
            y0: self.y0.max(other.y0),
            x1: self.x1.min(other.x1),
            y1: self.y1.min(other.y1),
        }
    }
}
