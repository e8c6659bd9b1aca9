//! Sizes and positions in an image, whose unit is part of their type.
//!
//! Texels are grouped in elements, and elements in tiles. Mixing two units does not compile.

use std::marker::PhantomData;

use ash::vk;

use super::format::FormatInfo;

#[derive(Clone, Copy, Debug)]
pub enum Texels {}

/// Compressed blocks, or the texels of a format that has none.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Elements {}

/// Squares of elements that lie together in memory. A linear image's have one element.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Tiles {}

/// Elements and tiles are flat, so `depth` is the same in every unit.
#[derive(Clone, Copy, Debug)]
pub struct Extent<Unit> {
    pub width: u32,
    pub height: u32,
    pub depth: u32,
    unit: PhantomData<Unit>,
}

impl<Unit> Extent<Unit> {
    pub(crate) fn new(width: u32, height: u32, depth: u32) -> Self {
        Self { width, height, depth, unit: PhantomData }
    }

    pub(crate) fn with_depth(self, depth: u32) -> Self {
        Self { depth, ..self }
    }

    pub fn into_array(self) -> [u32; 3] {
        [self.width, self.height, self.depth]
    }

    fn div_ceil<Larger>(self, [across, down]: [u32; 2]) -> Extent<Larger> {
        Extent::new(self.width.div_ceil(across), self.height.div_ceil(down), self.depth)
    }
}

impl From<vk::Extent3D> for Extent<Texels> {
    fn from(vk::Extent3D { width, height, depth }: vk::Extent3D) -> Self {
        Self::new(width, height, depth)
    }
}

impl Extent<Texels> {
    /// The size of a mip level, if this is level zero's.
    pub(crate) fn minify(self, level: u32) -> Self {
        let [width, height, depth] = self.into_array().map(|side| (side >> level).max(1));
        Self::new(width, height, depth)
    }

    pub(crate) fn to_elements(self, format: &FormatInfo) -> Extent<Elements> {
        self.div_ceil(format.block)
    }
}

impl Extent<Elements> {
    /// The size of a 4:2:0 chroma plane, if this is the luma's.
    pub(crate) fn subsampled(self) -> Self {
        self.div_ceil([2; 2])
    }

    pub(crate) fn to_tiles(self, tile_shift: u32) -> Extent<Tiles> {
        self.div_ceil([1 << tile_shift; 2])
    }
}

/// A position within one layer or slice.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Offset<Unit> {
    pub(crate) x: u32,
    pub(crate) y: u32,
    unit: PhantomData<Unit>,
}

impl<Unit> Offset<Unit> {
    pub(crate) fn new(x: u32, y: u32) -> Self {
        Self { x, y, unit: PhantomData }
    }

    /// The far corner of a box that starts here, and is not empty.
    pub(crate) fn last_of(self, extent: Extent<Unit>) -> Self {
        Self::new(self.x + extent.width - 1, self.y + extent.height - 1)
    }
}

impl From<vk::Offset3D> for Offset<Texels> {
    fn from(offset: vk::Offset3D) -> Self {
        Self::new(offset.x as u32, offset.y as u32)
    }
}

impl Offset<Texels> {
    /// The element that holds this texel.
    pub(crate) fn to_elements(self, format: &FormatInfo) -> Offset<Elements> {
        Offset::new(self.x / format.block[0], self.y / format.block[1])
    }
}

impl Offset<Elements> {
    /// The tile that holds this element.
    pub(crate) fn to_tiles(self, tile_shift: u32) -> Offset<Tiles> {
        Offset::new(self.x >> tile_shift, self.y >> tile_shift)
    }
}
