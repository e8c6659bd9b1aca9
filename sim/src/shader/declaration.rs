//! What a job says of its shader, and what the shader turns out to do.

use embla_hw::gpu::Gpu;

/// What a shader is run for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stage {
    Vertex,
    Fragment,
    Blend,
    Compute,
}

/// What a job says about its shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Declaration {
    pub gpu: Gpu,
    pub stage: Stage,
    /// The first bundle's address, with its tag in the low four bits.
    pub pointer: u64,
    /// For a blend shader, those of the fragment shader that calls it.
    pub work_registers: u8,
    pub uniform_registers: u8,
}

/// What a shader's instructions can do, for a job to hold against its state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Behaviour {
    pub discards: bool,
    pub reads_tile: bool,
    pub writes_out: bool,
    pub writes_depth: bool,
    pub writes_stencil: bool,
    /// Stores or atomics on buffers or images.
    pub writes_memory: bool,
    pub has_atomics: bool,
    pub has_barrier: bool,
    /// Derivatives, or sampling at an implicit level.
    pub needs_helpers: bool,
    pub uses_stack: bool,
    pub uses_shared: bool,
}
