//! The stages that the chip lacks, which run as compute jobs in front of a draw.
//!
//! Each stage reads a list of whole primitives, and leaves a *record* in memory for every vertex
//! that it makes. The draw's own vertex shader is then a *relay*, which hands the last stage's
//! records to the tiler. A job's threads run along x, and those that it does not need do nothing.

use serde::{Deserialize, Serialize};

use super::ComputeProgram;
use crate::ir::{Primitive, Spacing};

/// The streams of a geometry shader, and the buffers of transform feedback.
pub const MAX_STREAMS: usize = 4;

/// What fills the part of a geometry shader's index list that it has no primitive for.
pub const RESTART_INDEX: u32 = u32::MAX;

/// The state that the front stages and their relay depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FrontKey {
    /// The vertices of a patch, or else of a drawn primitive without its adjacent ones.
    pub corners: u32,
    /// A bit for each input location that advances by instance.
    pub per_instance_locations: u32,
    /// Those of them whose divisor is not one.
    pub divided_locations: u32,
    pub provoking_vertex_last: bool,
    pub rasterized_stream: u8,
    pub polygon_mode: PolygonMode,
}

impl Default for FrontKey {
    fn default() -> Self {
        Self {
            corners: 3,
            per_instance_locations: 0,
            divided_locations: 0,
            provoking_vertex_last: false,
            rasterized_stream: 0,
            polygon_mode: PolygonMode::Fill,
        }
    }
}

/// What a triangle is drawn as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum PolygonMode {
    #[default]
    Fill,
    /// The relay makes six vertices of each, to be drawn as a list of lines without indices.
    Line,
    /// The relay makes three, to be drawn as points.
    Point,
}

/// Four words that the driver gives a front stage or a relay. An address takes two, the low first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FrontValue {
    /// The address of the records to read, and that of the 32-bit indices that make primitives of
    /// them, if the stage before has such. An evaluation shader finds its [`DomainPoint`]s there.
    Input,
    /// The address of the records to write, and then the number of threads.
    Output,
    /// For a vertex shader: the address of the word that holds its first index, the bytes of an
    /// index, and a mask of its bits. Without indices there are no bytes. Either way,
    /// [`FirstVertex`](super::SystemValue::FirstVertex) is added.
    Indices,
    /// For a vertex shader: the vertices of an instance, `u32::MAX` divided by that (or zero for
    /// one instance), the first primitive's id, and the bytes that come before the first index.
    Instances,
    /// The address of the patches' records.
    Patches,
    /// The address of a geometry shader's index lists, in which each thread has room for
    /// [`Geometry::primitives`] of each stream in turn. Then the bytes of one stream's list, and
    /// the number of primitives that the job reads.
    Lists,
    /// The address of four words for each thread of a geometry shader: its primitives by stream.
    Counts,
    /// What a relay lets through: a layer, a mask of the bits of it that count, and a bit for each
    /// viewport. Then, unless triangles are filled, [`Self::CULLS_FRONT`] and the like.
    Route,
    /// Floats, for triangles that are not filled: the depth bias's constant in window depth, its
    /// slope, and the least and the most that it may come to.
    Bias,
    /// For a vertex shader that [captures](super::GraphicsKey::captures): the address of two
    /// vectors, and the vertices of an instance. The first vector has each buffer's address for the
    /// first vertex, or zero. The second starts with the number of vertices that fit.
    Capture,
    /// The address of a word that counts a fragment shader's invocations.
    Invocations,
}

impl FrontValue {
    pub const COUNT: usize = Self::Invocations as usize + 1;

    pub const CULLS_FRONT: u32 = 1;
    pub const CULLS_BACK: u32 = 2;
    /// A triangle faces the front if the determinant of its corners' x, y and w is negative.
    pub const FRONT_IS_NEGATIVE: u32 = 4;
    /// The near plane is at -w, and not at zero.
    pub const NEAR_IS_NEGATIVE: u32 = 8;
}

/// The bits of three floats of a tessellation coordinate, and the number of its patch's records.
pub type DomainPoint = [u32; 4];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Front {
    /// It has a thread for each corner of each primitive, so no two primitives share a record.
    pub vertex: FrontStage,
    pub tessellation: Option<(Tessellation, [FrontStage; 2])>,
    pub geometry: Option<(Geometry, FrontStage)>,
    pub output: FrontOutput,
}

impl Front {
    /// Its stages, in order.
    pub fn stages(&self) -> impl Iterator<Item = &FrontStage> {
        let tessellation = self.tessellation.iter().flat_map(|(_, stages)| stages);
        [&self.vertex].into_iter().chain(tessellation).chain(self.geometry.iter().map(|it| &it.1))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FrontStage {
    pub program: ComputeProgram,
    /// The bytes of each record that it writes.
    pub stride: u32,
}

/// The control stage has a thread for each vertex that it makes, and so has the evaluation stage.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tessellation {
    pub domain: Primitive,
    pub spacing: Spacing,
    pub clockwise: bool,
    pub point_mode: bool,
    pub output_vertices: u32,
    /// A patch's record ends in its [`TessellationLevels`].
    pub patch_stride: u32,
    /// The levels of every patch, if the control shader gives constants.
    pub levels: Option<TessellationLevels>,
}

/// Four outer levels, two inner ones, and padding.
pub type TessellationLevels = [f32; 8];

/// The stage has a thread for each invocation of each primitive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Geometry {
    /// The vertices of a primitive that it reads.
    pub corners: u32,
    pub invocations: u32,
    /// The records and the primitives that a thread has room for.
    pub vertices: u32,
    pub primitives: u32,
    /// It emits to no stream from this one on.
    pub streams: u32,
    /// Each invocation draws to the layer of its own number, and nothing is captured. So its room
    /// lies beside that of the same invocation for the other primitives.
    pub is_sorted_by_layer: bool,
}

/// What the last front stage leaves.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FrontOutput {
    /// The vertices of a primitive.
    pub corners: u32,
    pub polygon_mode: PolygonMode,
    /// Where a record has its layer and its viewport, if the shader chooses them.
    pub layer: Option<u32>,
    pub viewport: Option<u32>,
    /// A bit for each viewport that it may choose.
    pub viewports: u32,
    pub copies: Vec<FeedbackCopy>,
}

/// What transform feedback writes to one buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FeedbackBuffer {
    pub stream: u8,
    pub stride: u32,
    /// Where the last output ends in a vertex.
    pub end: u32,
}

pub type FeedbackBuffers = [Option<FeedbackBuffer>; MAX_STREAMS];

/// Words of one 16-byte vector of a record, and where they go in a captured vertex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FeedbackCopy {
    pub from: u32,
    pub buffer: u8,
    pub to: u32,
    pub words: u8,
}
