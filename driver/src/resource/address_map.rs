//! Finding a memory from a GPU address, which is all that a descriptor keeps of a buffer.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};

use embla_hw::GpuVa;

use super::memory::{BufferSlice, GpuRange, Memory};
use crate::lock;

#[derive(Default)]
pub(crate) struct AddressMap(Mutex<BTreeMap<GpuVa, Weak<Memory>>>);

impl AddressMap {
    pub(crate) fn insert(&self, memory: &Arc<Memory>) {
        lock(&self.0).insert(memory.va(), Arc::downgrade(memory));
    }

    pub(crate) fn remove(&self, va: GpuVa) {
        lock(&self.0).remove(&va);
    }

    /// The application's memory that holds all of `range`, if any does.
    pub(crate) fn find(&self, range: GpuRange) -> Option<BufferSlice> {
        let memory = lock(&self.0).range(..=range.va).next_back()?.1.upgrade()?;
        let slice = BufferSlice { offset: range.va - memory.va(), size: range.size, memory };
        (slice.offset + slice.size <= slice.memory.size()).then_some(slice)
    }
}
