//! The work that a shader has done.

use std::ops::AddAssign;

use embla_hw::gpu::Gpu;

/// The bundles that each pipe has executed, summed over threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub arithmetic: u64,
    pub load_store: u64,
    pub texture: u64,
    /// The bytes that loads, stores and atomics asked for, before any cache.
    pub memory_bytes: u64,
}

impl Counts {
    /// The cycles that one core needs if each pipe retires a bundle a cycle and all overlap.
    pub(crate) fn cycles(self, gpu: Gpu) -> u64 {
        self.arithmetic.div_ceil(gpu.alu_pipes().into()).max(self.load_store).max(self.texture)
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.arithmetic += other.arithmetic;
        self.load_store += other.load_store;
        self.texture += other.texture;
        self.memory_bytes += other.memory_bytes;
    }
}
