//! The places in the tile buffer.

use std::ops::{BitOr, BitOrAssign};

use ash::vk;

use super::limits::TILE_SLOTS;

/// What a pass renders to: a colour by its slot, depth or stencil.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Output {
    Color(usize),
    Depth,
    Stencil,
}

impl Output {
    pub(crate) const COUNT: usize = TILE_SLOTS + 2;

    pub(crate) fn index(self) -> usize {
        match self {
            Self::Color(slot) => slot,
            Self::Depth => TILE_SLOTS,
            Self::Stencil => TILE_SLOTS + 1,
        }
    }

    pub(crate) fn aspect(self) -> vk::ImageAspectFlags {
        match self {
            Self::Color(_) => vk::ImageAspectFlags::COLOR,
            Self::Depth => vk::ImageAspectFlags::DEPTH,
            Self::Stencil => vk::ImageAspectFlags::STENCIL,
        }
    }
}

/// A set of outputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Outputs(u16);

impl Outputs {
    pub(crate) const DEPTH_STENCIL: Self = Self(0b11 << TILE_SLOTS);

    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn contains(self, output: Output) -> bool {
        self.intersects(output.into())
    }

    pub(crate) fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(crate) fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Depth and stencil come first, as Mesa preloads them.
    pub(crate) fn iter(mut self) -> impl Iterator<Item = Output> {
        std::iter::from_fn(move || {
            let output = match self.0.rotate_right(TILE_SLOTS as u32).trailing_zeros() {
                0 => Output::Depth,
                1 => Output::Stencil,
                u16::BITS => return None,
                _ => Output::Color(self.0.trailing_zeros() as usize),
            };
            self = self.without(output.into());
            Some(output)
        })
    }
}

impl From<Output> for Outputs {
    fn from(output: Output) -> Self {
        Self(1 << output.index())
    }
}

impl<T: Into<Self>> BitOr<T> for Outputs {
    type Output = Self;

    fn bitor(self, other: T) -> Self {
        Self(self.0 | other.into().0)
    }
}

impl<T: Into<Self>> BitOrAssign<T> for Outputs {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl FromIterator<Output> for Outputs {
    fn from_iter<I: IntoIterator<Item = Output>>(outputs: I) -> Self {
        outputs.into_iter().fold(Self::default(), BitOr::bitor)
    }
}
