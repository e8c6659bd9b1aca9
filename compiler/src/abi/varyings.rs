//! The varyings that a linked vertex and fragment pair agrees on.

use serde::{Deserialize, Serialize};

/// Both stages' varying tables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct VaryingLayout {
    /// Bytes for each vertex in the buffer of [`Varying::General`] records.
    pub stride: u32,
    pub vertex: Vec<Varying>,
    pub fragment: Vec<Varying>,
}

/// A record of a varying table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Varying {
    /// Window x, y, z and 1/w, in the buffer that the tiler reads. Always entry 0 for vertices.
    Position,
    /// One 16-bit float, in the buffer that the tiler reads.
    PointSize,
    /// One of the hardware's special buffers.
    FragCoord,
    /// One of the hardware's special buffers, with its origin at the upper left.
    PointCoord,
    /// One of the hardware's special buffers.
    FrontFacing,
    /// One to four components at a byte offset in the vertex's share of the general buffer.
    General { offset: u32, kind: VaryingType, components: u32 },
}

/// How a varying's components are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum VaryingType {
    F32,
    U32,
    F16,
}

impl VaryingType {
    pub const fn bytes(self) -> u32 {
        match self {
            Self::F16 => 2,
            Self::F32 | Self::U32 => 4,
        }
    }
}
