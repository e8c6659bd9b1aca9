//! Operations on sampled images and storage images.

use super::{AtomicOp, NumClass, Src, Srcs, named_enum};

named_enum! {
    /// An image's dimensionality.
    #[derive(serde::Serialize, serde::Deserialize)]
    Dim {
        D1 = "1d",
        D2 = "2d",
        D3 = "3d",
        Cube = "cube",
        Buffer = "buffer",
        /// An input attachment. Its coordinate is an offset from this fragment.
        Subpass = "subpass",
    }
}

/// The type of an image, as far as a shader knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct ImageShape {
    pub dim: Dim,
    pub arrayed: bool,
    pub multisampled: bool,
    /// The class of its texels, after `SignExtend` and `ZeroExtend`.
    pub class: NumClass,
}

impl ImageShape {
    /// One layer of single samples.
    pub const fn new(dim: Dim, class: NumClass) -> Self {
        Self { dim, arrayed: false, multisampled: false, class }
    }

    /// The lanes of a coordinate without its layer, and so of gradients and offsets.
    pub const fn axes(self) -> u8 {
        match self.dim {
            Dim::D1 | Dim::Buffer => 1,
            Dim::D2 | Dim::Subpass => 2,
            Dim::D3 | Dim::Cube => 3,
        }
    }

    /// The lanes of a size: the extent (two for a cube), then the number of layers or cubes.
    pub const fn size_lanes(self) -> u8 {
        self.axes() - matches!(self.dim, Dim::Cube) as u8 + self.arrayed as u8
    }
}

named_enum! {
    /// What a texture instruction does. Texels have four lanes; a filtered comparison has one.
    TexOp {
        /// Samples the level that derivatives give, plus `bias` if there is one.
        Sample = "sample",
        /// Samples level `lod`.
        SampleLod = "sample_lod",
        /// Samples the level that `ddx` and `ddy` give.
        SampleGrad = "sample_grad",
        /// One texel at integer coordinates, without a sampler. Has `sample` if multisampled, and
        /// otherwise `lod`, unless it reads a buffer or an input attachment.
        Fetch = "fetch",
        /// [`Tex::component`] of four texels, in SPIR-V's order.
        Gather = "gather",
        /// The levels that `OpImageQueryLod` gives. The coordinate has no layer.
        QueryLod = "query_lod",
        /// The size of level `lod`, or of the only level.
        Size = "size",
        Levels = "levels",
        Samples = "samples",
    }
}

impl TexOp {
    pub const fn needs_derivatives(self) -> bool {
        matches!(self, Self::Sample | Self::QueryLod)
    }
}

/// An operation on a sampled image, uniform texel buffer or input attachment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tex {
    pub op: TexOp,
    pub shape: ImageShape,
    /// The component that a gather takes.
    pub component: u8,
    /// The result has one more lane, the residency code: all bits zero if resident.
    pub sparse: bool,
    /// The handles may differ within a quad.
    pub non_uniform: bool,
    /// A bit for each optional source that the instruction has. [`TexSrcs::pack`] sets it.
    pub present: u16,
}

impl Tex {
    pub const fn new(op: TexOp, shape: ImageShape) -> Self {
        Self { op, shape, component: 0, sparse: false, non_uniform: false, present: 0 }
    }

    /// The instruction's sources, by role.
    pub fn srcs(&self, srcs: &[Src]) -> TexSrcs {
        let mut named = TexSrcs::new(srcs[0]);
        let mut rest = srcs[1..].iter().copied();
        for (bit, src) in named.optional().into_iter().enumerate() {
            if self.present >> bit & 1 != 0 {
                *src = rest.next();
            }
        }
        named
    }
}

/// The sources of a texture instruction. Floats are `f32` and integers `i32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TexSrcs {
    pub texture: Src,
    pub sampler: Option<Src>,
    /// The coordinate, with the layer last and not yet rounded. A fetch has integers.
    pub coord: Option<Src>,
    /// An integer for a fetch or a size.
    pub lod: Option<Src>,
    pub bias: Option<Src>,
    pub min_lod: Option<Src>,
    pub ddx: Option<Src>,
    pub ddy: Option<Src>,
    /// The reference of a depth comparison.
    pub compare: Option<Src>,
    /// An offset in texels, constant or not. The front end adds a fetch's offset to its coordinate.
    pub offset: Option<Src>,
    pub sample: Option<Src>,
}

impl TexSrcs {
    /// The names of the optional sources, in the order of [`Tex::present`].
    pub const NAMES: [&str; 10] =
        ["sampler", "coord", "lod", "bias", "min_lod", "ddx", "ddy", "compare", "offset", "sample"];

    pub const fn new(texture: Src) -> Self {
        Self {
            texture,
            sampler: None,
            coord: None,
            lod: None,
            bias: None,
            min_lod: None,
            ddx: None,
            ddy: None,
            compare: None,
            offset: None,
            sample: None,
        }
    }

    fn optional(&mut self) -> [&mut Option<Src>; 10] {
        let Self { sampler, coord, lod, bias, min_lod, ddx, ddy, compare, offset, sample, .. } =
            self;
        [sampler, coord, lod, bias, min_lod, ddx, ddy, compare, offset, sample]
    }

    /// The sources in an instruction's order. Records in `tex` which ones there are.
    pub fn pack(mut self, tex: &mut Tex) -> Srcs {
        let mut srcs = Srcs::from_slice(&[self.texture]);
        tex.present = 0;
        for (bit, src) in self.optional().into_iter().enumerate() {
            tex.present |= u16::from(src.is_some()) << bit;
            srcs.extend(*src);
        }
        srcs
    }
}

/// What a storage image instruction does. `texel` stands for the sources `handle, coord`, and then
/// `sample` if the image is multisampled. A cube's third coordinate is `6 * layer + face`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ImageOp {
    /// `[texel...]`: four lanes.
    Load,
    /// `[texel..., value]`: four lanes.
    Store,
    /// `[texel..., value]`, or `[texel..., value, expected]`. Gives the old value.
    Atomic(AtomicOp),
    /// `[handle]`
    Size,
    /// `[handle]`
    Samples,
}

/// An operation on a storage image or storage texel buffer, whose descriptor gives the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Image {
    pub op: ImageOp,
    pub shape: ImageShape,
    /// The result has a residency code, as in [`Tex::sparse`].
    pub sparse: bool,
    /// Every access happens, in order, as in [`super::Access::volatile`].
    pub volatile: bool,
    /// The shader declares a format of one 32-bit channel, as atomics need.
    pub one_word: bool,
}

impl Image {
    pub const fn new(op: ImageOp, shape: ImageShape) -> Self {
        Self { op, shape, sparse: false, volatile: false, one_word: false }
    }

    /// The lanes of a texel's coordinate.
    pub const fn coord_lanes(&self) -> u8 {
        let layered = self.shape.arrayed && !matches!(self.shape.dim, Dim::Cube);
        self.shape.axes() + layered as u8
    }

    /// The number of sources that name a texel.
    pub const fn texel_srcs(&self) -> usize {
        2 + self.shape.multisampled as usize
    }
}
