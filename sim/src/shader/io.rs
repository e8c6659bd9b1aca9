//! What a batch of threads asks of the fixed-function units around the core.
//!
//! Every call serves a whole batch. Values are 32 bits wide: the core narrows and widens fp16,
//! applies swizzles, masks and output modifiers, and splits an indirect access into one call for
//! each slot. A unit must fill `out` for the lanes in `lanes` and may leave anything in the rest.

use super::{Mask, Row, Vec4};
use crate::fault::Fault;

/// How a register holds a value that is converted from or to a format in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ValueType {
    Float,
    Unsigned,
    Signed,
    /// The type is that of the descriptor's format.
    Auto,
}

/// Which table of attribute descriptors a slot indexes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Table {
    Attributes,
    Varyings,
}

/// An attribute, varying or image descriptor, and how its values are converted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub table: Table,
    pub index: u32,
    pub ty: ValueType,
    /// Bit n is set if the shader uses component n; a load may skip the others.
    pub components: u8,
}

/// How a varying is interpolated.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interpolation {
    pub flat: bool,
    pub perspective: bool,
    pub centroid: bool,
    /// At the thread's sample, if the shader runs once for each.
    pub per_sample: bool,
}

/// A part of the tile buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TileTarget {
    Colour(u8),
    Depth,
    Stencil,
}

/// The form in which the tile buffer is read.
#[derive(Clone, Copy, Debug)]
pub(crate) enum TileRead<'a> {
    /// Four floats converted from the target's format, at the thread's own sample.
    Converted,
    /// The bits of the sample that each lane names, from word 0 up.
    Raw { sample: &'a Row, by_register: bool },
}

/// What one successful writeout hands to the tile buffer. Helpers never write out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Writeout<'a> {
    /// The colour target, or `None` for depth and stencil alone.
    pub target: Option<u8>,
    /// Which 128 bits of a pixel's samples a blend shader's raw value fills.
    pub chunk: u8,
    /// r0: a fragment shader's colour, or a blend shader's raw bits.
    pub colour: &'a Vec4,
    /// r2: the second colour of dual-source blending, for a blend shader.
    pub second: &'a Vec4,
    /// r1.x, if the bundle wrote it.
    pub depth: Option<&'a Row>,
    /// r1.y, if the bundle wrote it.
    pub stencil: Option<&'a Row>,
}

/// The dimension that a texture instruction states. Arrays are the descriptor's business.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dimension {
    Cube,
    D1,
    D2,
    D3,
}

/// How a texture instruction chooses its level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    /// From the coordinates' differences within each quad, plus the float `lod` as a bias.
    Implicit,
    /// The float `lod`.
    Explicit,
    /// An unfiltered fetch: `lod` and the coordinates are integers.
    Fetch,
}

/// What a texture instruction makes of the texels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Filtering {
    Normal,
    Compare,
    /// One component of four texels, in the hardware's order.
    Gather(u8),
    GatherCompare,
}

/// One texture instruction, for a batch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TextureRequest<'a> {
    pub texture: u32,
    pub sampler: u32,
    pub dimension: Dimension,
    pub level: Level,
    pub filtering: Filtering,
    /// Never `Auto`.
    pub ty: ValueType,
    /// x, y; then z, the reference or the sample; then the layer. A component that the texture
    /// has no use for may hold anything, and a cube's x and y mean nothing.
    pub coords: [&'a Row; 4],
    /// For a cube: the direction, as floats, scaled so that its major axis is 1 or -1.
    pub direction: Option<&'a [Row; 3]>,
    pub lod: &'a Row,
    /// Signed texel offsets; those beyond the dimension may hold anything.
    pub offset: Option<[&'a Row; 3]>,
    /// The lanes that reached this instruction, so that their coordinates count in differences.
    /// It includes those that want a result.
    pub present: Mask,
}

fn absent(what: &str) -> Fault {
    Fault::unknown(format!("{what} in a kind of shader that has none"))
}

/// A shader's textures and storage images, which every stage reaches in the same way.
pub(crate) trait Images {
    fn sample(
        &self,
        request: &TextureRequest<'_>,
        lanes: Mask,
        out: &mut Vec4,
    ) -> Result<(), Fault>;

    /// Coordinates are 16-bit, zero-extended; z is zero when the instruction gives only two.
    fn load(&self, slot: Slot, at: &[Row; 3], lanes: Mask, out: &mut Vec4) -> Result<(), Fault>;

    fn store(&self, slot: Slot, at: &[Row; 3], lanes: Mask, value: &Vec4) -> Result<(), Fault>;

    /// The address of a texel: its low word in `out[0]`, its high word in `out[1]`.
    fn address(&self, slot: Slot, at: &[Row; 3], lanes: Mask, out: &mut Vec4) -> Result<(), Fault>;
}

/// The units that a job puts around its threads. A stage implements those that it has.
pub(crate) trait Io {
    fn images(&self) -> &dyn Images;

    fn load_attribute(&mut self, _slot: Slot, _lanes: Mask, _out: &mut Vec4) -> Result<(), Fault> {
        Err(absent("an attribute load"))
    }

    /// Stores as many components as the descriptor's format has.
    fn store_varying(&mut self, _slot: Slot, _lanes: Mask, _value: &Vec4) -> Result<(), Fault> {
        Err(absent("a varying store"))
    }

    fn load_varying(
        &mut self,
        _slot: Slot,
        _how: Interpolation,
        _lanes: Mask,
        _out: &mut Vec4,
    ) -> Result<(), Fault> {
        Err(absent("a varying load"))
    }

    /// The samples that each thread covers: none in a helper.
    fn coverage(&mut self, _out: &mut Row) -> Result<(), Fault> {
        Err(absent("a read of coverage"))
    }

    fn sample_id(&mut self, _out: &mut Row) -> Result<(), Fault> {
        Err(absent("a read of the sample id"))
    }

    fn load_tile(
        &mut self,
        _target: TileTarget,
        _read: TileRead<'_>,
        _lanes: Mask,
        _out: &mut Vec4,
    ) -> Result<(), Fault> {
        Err(absent("a tile load"))
    }

    /// Runs the late tests and blends. A blend shader runs from here, on a second `Core`.
    fn writeout(&mut self, _writeout: &Writeout<'_>, _lanes: Mask) -> Result<(), Fault> {
        Err(absent("a writeout"))
    }
}
