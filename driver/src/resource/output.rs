//! The places in the tile buffer.

use ash::vk;

use super::limits;

/// What a pass renders to: a colour by its location, depth or stencil.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Output {
    Color(usize),
    Depth,
    Stencil,
}

impl Output {
    pub(crate) const COUNT: usize = limits::COLOR_TARGETS + 2;

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        [Self::Depth, Self::Stencil].into_iter().chain((0..limits::COLOR_TARGETS).map(Self::Color))
    }

    pub(crate) fn index(self) -> usize {
        match self {
            Self::Color(location) => location,
            Self::Depth => limits::COLOR_TARGETS,
            Self::Stencil => limits::COLOR_TARGETS + 1,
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
