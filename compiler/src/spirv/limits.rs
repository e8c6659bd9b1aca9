//! How much the front end accepts. Nesting of types, control flow and calls has no limit.

use crate::ir::Shader;

/// The size of a module, in words.
pub const MODULE_WORDS: usize = 1 << 24;

/// The bound on ids: SPIR-V's own.
pub const ID_BOUND: u32 = 1 << 22;

/// The vectors in one array of a variable, or the descriptors in one variable.
pub const ELEMENTS: u32 = 1 << 20;

/// Bytes of shared memory, and of a kernel's private memory. The chip may allow fewer.
pub const MEMORY_BYTES: u32 = 1 << 22;

/// The instructions that a module of `words` may grow to, once its calls are inlined and its arrays
/// and structs taken apart. It keeps a small module from costing as much as a huge one.
pub const fn instructions(words: usize) -> usize {
    let most = (1 << 17) + 4 * words;
    if most < Shader::MAX_INSTS { most } else { Shader::MAX_INSTS }
}
