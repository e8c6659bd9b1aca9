//! Reading indices and indirect arguments, once the GPU has finished writing them.
//!
//! A vertex job shades a range that only the indices reveal, and no job reads its size from
//! memory, so the CPU must look. It waits only for work that can have written the memory.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use embla_hw::GpuVa;
use embla_winsys::Deadline;

use super::queue::{Queue, Ticket};
use super::request::IndexSource;
use crate::pipe::indices::{IndexRange, Indices, NamedVertices};
use crate::pipe::{BufferSlice, Memory, Result, lock};

#[derive(Default)]
pub(super) struct Readback {
    /// Names a stretch of work in which neither the host nor a shader may change what is read.
    epoch: u64,
    /// Shaders' writes up to here are meant to be visible.
    barrier: Ticket,
    /// The last transfer to each memory, by its address.
    transfers: HashMap<GpuVa, Ticket>,
    /// The last range asked for in this epoch, since a mesh is often drawn many times in a row.
    last_range: Option<(GpuVa, Indices, IndexRange)>,
}

impl Readback {
    /// The host may have written since the last read.
    pub(super) fn start_epoch(&mut self) {
        static EPOCHS: AtomicU64 = AtomicU64::new(0);
        self.epoch = EPOCHS.fetch_add(1, Ordering::Relaxed);
        self.last_range = None;
    }

    pub(super) fn barrier(&mut self, queue: &Queue) {
        self.barrier = queue.last();
        self.transfers.retain(|_, ticket| *ticket > queue.retired());
        self.start_epoch();
    }

    /// The open chain, or one before it, writes `memory`.
    pub(super) fn note_transfer(&mut self, queue: &Queue, memory: &Memory) {
        memory.changed();
        self.last_range = None;
        self.transfers.insert(memory.va(), queue.next());
    }

    fn settle(&self, queue: &mut Queue, memory: &Memory) -> Result<()> {
        let shaders = memory.shaders_may_write().then_some(self.barrier);
        let writer = shaders.max(self.transfers.get(&memory.va()).copied());
        queue.wait(writer.unwrap_or_default(), Deadline::NEVER).map(|_| ())
    }

    /// Words that lie past the buffer's end read as zero.
    pub(super) fn words<const N: usize>(
        &self,
        queue: &mut Queue,
        buffer: &BufferSlice,
        offset: u64,
    ) -> Result<[u32; N]> {
        let mut words = [0; N];
        if offset + 4 * N as u64 <= buffer.size {
            self.settle(queue, &buffer.memory)?;
            buffer.memory.read(buffer.offset + offset, bytemuck::cast_slice_mut(&mut words))?;
        }
        Ok(words)
    }

    /// After this, the indices may be read directly.
    #[inline]
    pub(super) fn index_range(
        &mut self,
        queue: &mut Queue,
        memory: &Memory,
        indices: Indices,
    ) -> Result<IndexRange> {
        if let Some((va, last, range)) = self.last_range
            && (va, last) == (memory.va(), indices)
        {
            return Ok(range);
        }
        let range = self.find_range(queue, memory, indices)?;
        self.last_range = Some((memory.va(), indices, range));
        Ok(range)
    }

    /// Call after [`Self::index_range`], with the start and size of the range that it found.
    pub(super) fn named_vertices(
        &self,
        (memory, indices): IndexSource,
        least: u32,
        count: u32,
    ) -> Result<NamedVertices> {
        if let Some(named) = lock(&memory.indices).named(indices) {
            return Ok(named);
        }
        let named = indices.name(memory, least, count)?;
        lock(&memory.indices).insert_named(indices, named.clone());
        Ok(named)
    }

    #[inline(never)]
    fn find_range(
        &self,
        queue: &mut Queue,
        memory: &Memory,
        indices: Indices,
    ) -> Result<IndexRange> {
        let epoch = memory.changes_unseen().then_some(self.epoch);
        if let Some(range) = lock(&memory.indices).get(indices, epoch) {
            return Ok(range);
        }
        self.settle(queue, memory)?;
        let range = indices.scan(memory)?;
        lock(&memory.indices).insert(indices, range);
        Ok(range)
    }
}
