//! What shaders do about accesses outside their descriptors.

/// Each gives all that the one before promises.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bounds {
    #[default]
    Unchecked,
    /// `robustBufferAccess` or `robustImageAccess`.
    Robust,
    /// `robustBufferAccess2` or `robustImageAccess2`.
    Robust2,
}

/// A device's features, or what a pipeline asks for in their place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Robustness {
    /// Texel buffers and vertex inputs too.
    pub buffers: Bounds,
    pub images: Bounds,
}

impl Robustness {
    /// Under this, a null descriptor gives zeros and drops writes.
    pub(crate) const FOR_NULLS: Self = Self { buffers: Bounds::Robust, images: Bounds::Robust };

    /// What satisfies both.
    pub fn with(self, other: Self) -> Self {
        Self { buffers: self.buffers.max(other.buffers), images: self.images.max(other.images) }
    }
}
