//! The entry points.

use crate::Error;
use crate::abi::{ComputeKey, ComputeProgram, GraphicsKey, GraphicsProgram, Options};
use crate::ir::Shader;

/// One stage's shader.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    Spirv {
        words: &'a [u32],
        entry: &'a str,
        specialization: &'a [SpecConstant],
    },
    /// Made with [`Builder`](crate::ir::Builder), or parsed earlier.
    Ir(&'a Shader),
}

/// The value of one specialization constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpecConstant {
    pub id: u32,
    /// The constant's bytes, little-endian and zero-extended. A boolean is true unless zero.
    pub bits: u64,
}

/// Compiles a compute shader or a kernel.
pub fn compile_compute(
    _source: Source<'_>,
    _options: &Options,
    _key: &ComputeKey,
) -> Result<ComputeProgram, Error> {
    Err(Error::Unsupported("compiling".into()))
}

/// Compiles and links a vertex shader and the fragment shader, if any, that follows it.
pub fn compile_graphics(
    _vertex: Source<'_>,
    _fragment: Option<Source<'_>>,
    _options: &Options,
    _key: &GraphicsKey,
) -> Result<GraphicsProgram, Error> {
    Err(Error::Unsupported("compiling".into()))
}
