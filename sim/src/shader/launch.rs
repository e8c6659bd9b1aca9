//! What a job gives the core to run, and what it gets back.

use super::{Counts, Mask, Program, Stale};
use crate::memory::Memory;

/// An entry of a job's table of uniform buffers.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct UniformBuffer {
    pub address: u64,
    pub bytes: u32,
}

/// A program and all that a job binds to it. It costs nothing to build, and any host thread may
/// run it, even from within [`Io::writeout`](super::Io::writeout).
#[derive(Clone, Copy)]
pub(crate) struct Launch<'a> {
    pub program: &'a Program,
    pub memory: &'a Memory,
    /// The declared uniform registers, r23 first.
    pub uniforms: &'a [[u32; 4]],
    /// The address that they were read from.
    pub uniforms_at: u64,
    pub uniform_buffers: &'a [UniformBuffer],
    /// The bytes of either that a thread may not read.
    pub stale: &'a Stale,
    /// The size of a thread's stack. The core keeps the contents, since their layout in memory
    /// is not known; the job checks that the memory is there.
    pub stack_bytes: u32,
    /// The size of a workgroup's shared memory, kept likewise.
    pub shared_bytes: u32,
}

/// A batch of fragments. Lanes 4n to 4n + 3 are a quad: (x, y), (x + 1, y), (x, y + 1), (x + 1, y + 1).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Quads {
    /// The lanes with coverage.
    pub covered: Mask,
    /// The state's barrier bit: the other lanes of a quad with coverage run as helpers.
    pub helpers: bool,
    /// The tile buffer is busy, so that each writeout fails once and has to be retried.
    pub contended: bool,
}

/// The end of a batch of fragments.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shaded {
    pub counts: Counts,
    pub discarded: Mask,
}
