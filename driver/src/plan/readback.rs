//! Reading what the GPU will: indices, indirect arguments and the counts of loops.
//!
//! A vertex job shades a range that only the indices reveal, and no job reads its size from memory,
//! so the CPU must look. It waits only for work that writes those very bytes, and not for a copy.

use embla_hw::GpuVa;
use rustc_hash::FxHashMap;

use super::footprint::Footprint;
use super::index_cache::{IndexCache, IndexKey, Scan};
use super::indices::{IndexRange, Indices, NamedVertices};
use super::plain_copies::{CopySource, PlainCopies};
use super::schedule::Schedule;
use crate::error::Result;
use crate::list::Units;
use crate::resource::{BufferSlice, Epoch, GpuRange, Memory, Ticket};

pub(super) struct ReadCache {
    /// Stands in for the epoch of memory that the host has mapped: it may write that between
    /// submissions, and before it sets an event.
    epoch: Epoch,
    indices: IndexCache,
    words: FxHashMap<GpuVa, Option<u32>>,
    /// What this submission has cost, since the CPU caches none of the GPU's memory.
    bytes_read: usize,
}

impl ReadCache {
    pub(super) fn new() -> Self {
        Self {
            epoch: Epoch::new(),
            indices: IndexCache::default(),
            words: FxHashMap::default(),
            bytes_read: 0,
        }
    }

    pub(super) fn start_epoch(&mut self) {
        self.epoch = Epoch::new();
        self.forget_words();
    }

    pub(super) fn forget(&mut self, work: &Footprint) {
        if work.writes_pointers {
            self.indices = IndexCache::default();
        }
        if work.writes_any() {
            self.forget_words();
        }
        work.writes.iter().for_each(|range| self.indices.forget(range));
    }

    /// Clearing a map takes time for its capacity, so only a small one is kept.
    fn forget_words(&mut self) {
        const KEPT: usize = 64;
        self.words.clear();
        self.words.shrink_to(KEPT);
    }

    pub(super) fn report(&mut self) {
        if let bytes @ 1.. = std::mem::take(&mut self.bytes_read) {
            log::debug!("read {bytes} bytes of write-combined memory");
        }
    }

    #[inline(always)]
    fn key(&self, indices: Indices) -> (IndexKey, Epoch) {
        let key = IndexKey::new(indices.gpu_range(), indices.bytes, indices.restart);
        (key, indices.memory.epoch().unwrap_or(self.epoch))
    }
}

/// The last work that may write some bytes.
struct Writer<'a> {
    /// `None` for the open batch.
    ticket: Option<Ticket>,
    copies: &'a PlainCopies,
}

/// How far a read has come without a wait.
enum Ahead {
    Read,
    /// The bytes are in place.
    Ready,
    /// This must run first: a step, or the open batch.
    Blocked(Option<Ticket>),
}

impl Schedule {
    /// `readers` are the units on whose behalf the CPU reads.
    pub(super) fn read(
        &mut self,
        memory: &Memory,
        offset: u64,
        readers: Units,
        bytes: &mut [u8],
    ) -> Result<()> {
        self.reads.bytes_read += bytes.len();
        match self.read_ahead(memory.va() + offset, readers, bytes) {
            Ahead::Read => return Ok(()),
            Ahead::Ready => {}
            Ahead::Blocked(ticket) => {
                let ticket = ticket.map_or_else(|| self.flush_compute(), Ok)?;
                self.settle(ticket)?;
            }
        }
        self.device.persist(|| memory.read(offset, bytes))
    }

    /// Words that lie past the buffer's end read as zero.
    pub(super) fn read_words<const N: usize>(
        &mut self,
        buffer: &BufferSlice,
        offset: u64,
    ) -> Result<[u32; N]> {
        let mut words = [0; N];
        if offset + 4 * N as u64 <= buffer.size {
            self.read(
                &buffer.memory,
                buffer.offset + offset,
                Units::READBACK,
                bytemuck::cast_slice_mut(&mut words),
            )?;
        }
        Ok(words)
    }

    /// A word that a shader will read, if that takes no wait.
    pub(super) fn peek(&mut self, va: GpuVa) -> Option<u32> {
        if let Some(&word) = self.reads.words.get(&va) {
            return word;
        }
        let mut bytes = [0; 4];
        let is_read = match self.read_ahead(va, Units::all(), &mut bytes) {
            Ahead::Read => true,
            Ahead::Ready => self.read_at(va, &mut bytes).is_some(),
            Ahead::Blocked(_) => false,
        };
        self.reads.bytes_read += if is_read { bytes.len() } else { 0 };
        let word = is_read.then(|| u32::from_le_bytes(bytes));
        self.reads.words.insert(va, word);
        word
    }

    /// `None` unless they have been scanned since they last changed.
    #[inline(always)]
    pub(super) fn known_range(&self, indices: Indices) -> Option<IndexRange> {
        let (key, epoch) = self.reads.key(indices);
        self.reads.indices.get(key, epoch).map(|scan| scan.range)
    }

    pub(super) fn index_range(&mut self, indices: Indices) -> Result<IndexRange> {
        if let Some(range) = self.known_range(indices) {
            return Ok(range);
        }
        let ((key, epoch), range) = (self.reads.key(indices), indices.scan(self)?);
        self.reads.indices.insert(key, Scan { epoch, range, named: None });
        Ok(range)
    }

    /// `least` and `greatest` are those of [`Self::index_range`].
    pub(super) fn named_vertices(
        &mut self,
        indices: Indices,
        least: u32,
        greatest: u32,
    ) -> Result<NamedVertices> {
        let (key, epoch) = self.reads.key(indices);
        if let Some(named) = self.reads.indices.get(key, epoch).and_then(|scan| scan.named.clone())
        {
            return Ok(named);
        }
        let named = indices.name(self, least, greatest - least + 1)?;
        let scan = Scan { epoch, range: Some((least, greatest)), named: Some(named.clone()) };
        self.reads.indices.insert(key, scan);
        Ok(named)
    }

    fn writer(&self, range: GpuRange, units: Units) -> Option<Writer<'_>> {
        if let Some(batch) = self.compute.as_ref().filter(|batch| batch.may_write(range, units)) {
            return Some(Writer { ticket: None, copies: &batch.copies });
        }
        let mut steps = self.pending.iter().rev();
        let step = steps.find(|step| step.work.footprint.may_write(range, units))?;
        Some(Writer { ticket: Some(step.ticket), copies: &step.work.copies })
    }

    fn read_ahead(&self, va: GpuVa, readers: Units, bytes: &mut [u8]) -> Ahead {
        let range = GpuRange { va, size: bytes.len() as u64 };
        let Some(Writer { ticket, copies }) = self.writer(range, readers) else {
            return Ahead::Ready;
        };
        if copies.edges_in(range).next().is_some() {
            let read = self.read_parts(va, readers, bytes, copies.edges_in(range));
            return read.map_or(Ahead::Blocked(ticket), |()| Ahead::Read);
        }
        let is_final = |source: &CopySource| self.writer(source.range, Units::all()).is_none();
        let Some(CopySource { range, staged }) = copies.source_of(range).filter(is_final) else {
            return Ahead::Blocked(ticket);
        };
        let read = match staged {
            Some(block) => block.upgrade().map(|it| it.read((range.va - it.va()) as u32, bytes)),
            None => self.read_at(range.va, bytes),
        };
        // Once the copy has retired, the application may have put something else in its source.
        match ticket {
            Some(ticket) if self.device.timeline.is_retired(ticket) => Ahead::Ready,
            _ => read.map_or(Ahead::Blocked(ticket), |()| Ahead::Read),
        }
    }

    /// Reads the bytes between each two `edges` on their own, since they come from different places.
    /// Even one region of a copy has its unaligned ends in jobs of their own.
    fn read_parts(
        &self,
        va: GpuVa,
        readers: Units,
        mut bytes: &mut [u8],
        edges: impl Iterator<Item = GpuVa>,
    ) -> Option<()> {
        for start in edges.chain([va]) {
            let part = bytes.split_off_mut((start - va) as usize..)?;
            match self.read_ahead(start, readers, part) {
                Ahead::Read => {}
                Ahead::Ready => self.read_at(start, part)?,
                Ahead::Blocked(_) => return None,
            }
        }
        Some(())
    }

    fn read_at(&self, va: GpuVa, bytes: &mut [u8]) -> Option<()> {
        let slice = self.device.address_map.find(GpuRange { va, size: bytes.len() as u64 })?;
        slice.memory.read(slice.offset, bytes).ok()
    }
}
