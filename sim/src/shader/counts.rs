//! The work that a shader has done.

use std::ops::AddAssign;

/// The bundles that each pipe has executed, summed over threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub arithmetic: u64,
    pub load_store: u64,
    pub texture: u64,
    /// The operations in load/store bundles, which hold up to two.
    pub accesses: u64,
    /// The bytes that loads, stores and atomics asked for, before any cache.
    pub memory_bytes: u64,
    /// The cycles from the start to the end of the slowest batch of threads. Not a sum.
    pub longest_thread: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.arithmetic += other.arithmetic;
        self.load_store += other.load_store;
        self.texture += other.texture;
        self.accesses += other.accesses;
        self.memory_bytes += other.memory_bytes;
        self.longest_thread = self.longest_thread.max(other.longest_thread);
    }
}
