//! Machine code, and what running it takes.

use serde::{Deserialize, Serialize};

/// A shader's machine code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Code {
    /// Position-independent bundles, with the padding that the prefetcher reads past the end.
    pub bytes: Vec<u8>,
    /// The first bundle's tag, which goes in the low four bits of the shader's address.
    pub first_tag: u8,
    pub work_registers: u32,
    /// How many of the leading 16-byte vectors of the [`Uniforms`](super::Uniforms) are read from
    /// registers.
    pub uniform_registers: u32,
    /// Bytes of stack for each thread: private arrays and spills.
    pub stack_bytes: u32,
    pub stats: Stats,
}

/// Static figures of a shader, counted as Mesa's shader-db report counts them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stats {
    pub instructions: u32,
    pub bundles: u32,
    /// Size in units of 16 bytes.
    pub quadwords: u32,
    pub registers: u32,
    /// Relative occupancy: 4 up to 4 registers, 2 up to 8, otherwise 1.
    pub threads: u32,
    pub loops: u32,
    pub spills: u32,
    pub fills: u32,
}
