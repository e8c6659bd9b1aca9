//! Rectangles of pixels, and of tiles.

use ash::vk;

/// The side of the tiles that fragment jobs are bounded by, cleared in and written back in.
pub(crate) const TILE: u32 = 16;

/// The pixels from `min` up to but not including `max`, in x and y. The default is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rect {
    pub(crate) min: [u32; 2],
    pub(crate) max: [u32; 2],
}

impl Rect {
    pub(crate) fn sized(size: [u32; 2]) -> Self {
        Self { min: [0; 2], max: size }
    }

    pub(crate) fn size(self) -> [u32; 2] {
        [0, 1].map(|axis| self.max[axis].saturating_sub(self.min[axis]))
    }

    pub(crate) fn is_empty(self) -> bool {
        self.min[0] >= self.max[0] || self.min[1] >= self.max[1]
    }

    pub(crate) fn intersection(self, other: Self) -> Self {
        Self {
            min: [0, 1].map(|axis| self.min[axis].max(other.min[axis])),
            max: [0, 1].map(|axis| self.max[axis].min(other.max[axis])),
        }
    }

    /// The smallest rectangle that holds both.
    #[inline]
    pub(crate) fn union(self, other: Self) -> Self {
        if self.is_empty() || other.is_empty() {
            return if self.is_empty() { other } else { self };
        }
        Self {
            min: [0, 1].map(|axis| self.min[axis].min(other.min[axis])),
            max: [0, 1].map(|axis| self.max[axis].max(other.max[axis])),
        }
    }

    /// The parts that lie above, below and beside a rectangle within it, which may be the default.
    pub(crate) fn around(self, inner: Self) -> impl Iterator<Item = Self> {
        let (Self { min: [left, top], max: [right, bottom] }, Self { min, max }) = (self, inner);
        let parts = [
            Self { min: [left, top], max: [right, min[1]] },
            Self { min: [left, max[1].max(top)], max: [right, bottom] },
            Self { min: [left, min[1]], max: [min[0], max[1]] },
            Self { min: [max[0], min[1]], max: [right, max[1]] },
        ];
        parts.into_iter().filter(|part| !part.is_empty())
    }

    /// This rectangle, grown to whole tiles.
    pub(crate) fn whole_tiles(self) -> Self {
        Self {
            min: self.min.map(|min| min - min % TILE),
            max: self.max.map(|max| max.next_multiple_of(TILE)),
        }
    }
}

impl From<vk::Rect2D> for Rect {
    fn from(vk::Rect2D { offset, extent }: vk::Rect2D) -> Self {
        let end = |start: i32, size: u32| size.saturating_add_signed(start);
        Self {
            min: [end(offset.x, 0), end(offset.y, 0)],
            max: [end(offset.x, extent.width), end(offset.y, extent.height)],
        }
    }
}

impl From<Rect> for vk::Rect2D {
    fn from(rect: Rect) -> Self {
        let ([x, y], [width, height]) = (rect.min.map(|min| min as i32), rect.size());
        Self { offset: vk::Offset2D { x, y }, extent: vk::Extent2D { width, height } }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TileRect {
    pub(crate) first: [u32; 2],
    pub(crate) size: [u32; 2],
}

impl TileRect {
    pub(crate) fn covering(pixels: Rect) -> Self {
        let whole = pixels.whole_tiles();
        Self { first: whole.min.map(|min| min / TILE), size: whole.size().map(|side| side / TILE) }
    }

    pub(crate) fn count(self) -> u64 {
        u64::from(self.size[0]) * u64::from(self.size[1])
    }
}
