//! The four-lane selector that all three pipes use.

use std::fmt;

/// Four two-bit selectors, lane 0 lowest.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Swizzle(u8);

impl Swizzle {
    pub const IDENTITY: Self = Self::new([0, 1, 2, 3]);

    /// Keeps the low two bits of each selector.
    pub const fn new(lanes: [u8; 4]) -> Self {
        Self(lanes[0] & 3 | (lanes[1] & 3) << 2 | (lanes[2] & 3) << 4 | (lanes[3] & 3) << 6)
    }

    pub const fn splat(component: u8) -> Self {
        Self::new([component; 4])
    }

    /// The component that `lane` reads.
    pub const fn get(self, lane: usize) -> usize {
        (self.0 >> (2 * lane) & 3) as usize
    }

    pub const fn from_bits(bits: u8) -> Self {
        Self(bits)
    }

    pub const fn into_bits(self) -> u8 {
        self.0
    }
}

impl fmt::Debug for Swizzle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (0..4).try_for_each(|lane| write!(f, "{}", ['x', 'y', 'z', 'w'][self.get(lane)]))
    }
}
