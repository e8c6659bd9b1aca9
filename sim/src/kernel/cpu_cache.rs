//! The CPU's cache in front of a cached buffer, which a Mali does not see into.
//!
//! It is as unkind as a real one may be. It holds every line at all times, as if each were fetched
//! again at once, and it writes a dirty line back only when told to, and then whole.
//!
//! The model cannot watch the program's stores, so a line is dirty if it differs from a clean copy.
//! That would miss a store of the old value over one that the GPU has since changed. So where a
//! real cache keeps the old value, this one has poison, which no program stores.
//!
//! Source: `panfrost_gem_sync` and `arch/arm64/mm/dma-mapping.c` in Linux 7.2.

use std::fs::File;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use embla_winsys::{CACHE_LINE_BYTES, CacheOp, Errno};
use memmap2::{MmapMut, MmapRaw};
use rustix::fs::{SeekFrom, seek};

use crate::memory::words_of;
use crate::shader::POISON;

const LINE_BYTES: u64 = CACHE_LINE_BYTES as u64;
const LINE_WORDS: usize = CACHE_LINE_BYTES as usize / 4;

type Line<T> = [T; LINE_WORDS];

/// Where some pages begin in a sparse file.
#[derive(Clone, Copy)]
pub(super) struct Backing<'a> {
    pub(super) file: &'a File,
    pub(super) offset: u64,
}

impl Backing<'_> {
    /// The parts of `bytes` that have pages. The rest is zero, and reading it would give it some.
    fn touched(self, bytes: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let (mut from, end) = (self.offset + bytes.start, self.offset + bytes.end);
        std::iter::from_fn(move || {
            let start = seek(self.file, SeekFrom::Data(from)).ok().filter(|&start| start < end)?;
            from = seek(self.file, SeekFrom::Hole(start)).map_or(end, |hole| hole.min(end));
            Some(start - self.offset..from - self.offset)
        })
    }
}

pub(super) struct CpuCache {
    /// What the program maps.
    lines: MmapRaw,
    /// What those hold until the program stores to them.
    clean: MmapMut,
    /// What the GPU sees.
    memory: MmapRaw,
}

impl CpuCache {
    pub(super) fn new(lines: MmapRaw, memory: MmapRaw) -> Result<Self, Errno> {
        Ok(Self { clean: MmapMut::map_anon(lines.len()).or(Err(Errno::ENOMEM))?, lines, memory })
    }

    /// Poisons the words that a device has changed.
    pub(super) fn go_stale(&mut self, memory: Backing<'_>) {
        for bytes in memory.touched(0..self.memory.len() as u64) {
            for (cached, clean, memory) in self.each_line(bytes) {
                for ((cached, clean), memory) in cached.iter().zip(clean).zip(memory) {
                    if memory.load(Relaxed) != *clean && *clean != POISON {
                        // A word that the program has stored to stays as it is.
                        let _ = cached.compare_exchange(*clean, POISON, Relaxed, Relaxed);
                        *clean = POISON;
                    }
                }
            }
        }
    }

    pub(super) fn sync(
        &mut self,
        op: CacheOp,
        bytes: Range<u64>,
        lines: Backing<'_>,
        memory: Backing<'_>,
    ) {
        let bytes = bytes.start / LINE_BYTES * LINE_BYTES..bytes.end.next_multiple_of(LINE_BYTES);
        lines.touched(bytes.clone()).for_each(|bytes| self.write_back(bytes));
        if op == CacheOp::FLUSH_AND_INVALIDATE {
            memory.touched(bytes).for_each(|bytes| self.refill(bytes));
        }
    }

    fn write_back(&mut self, bytes: Range<u64>) {
        for (cached, clean, memory) in self.each_line(bytes) {
            let words = cached.each_ref().map(|word| word.load(Relaxed));
            if words != *clean {
                memory.iter().zip(words).for_each(|(memory, word)| memory.store(word, Relaxed));
                *clean = words;
            }
        }
    }

    fn refill(&mut self, bytes: Range<u64>) {
        for (cached, clean, memory) in self.each_line(bytes) {
            let words = memory.each_ref().map(|word| word.load(Relaxed));
            if words != *clean {
                cached.iter().zip(words).for_each(|(cached, word)| cached.store(word, Relaxed));
                *clean = words;
            }
        }
    }

    /// Each line in the cache, in the clean copy and in memory.
    fn each_line(
        &mut self,
        bytes: Range<u64>,
    ) -> impl Iterator<Item = (&Line<AtomicU32>, &mut Line<u32>, &Line<AtomicU32>)> {
        let words = bytes.start as usize / 4..bytes.end as usize / 4;
        let [cached, memory] =
            [&self.lines, &self.memory].map(|it| words_of(it)[words.clone()].as_chunks().0);
        let clean = bytemuck::cast_slice_mut::<u8, u32>(&mut self.clean)[words].as_chunks_mut().0;
        cached.iter().zip(clean).zip(memory).map(|((a, b), c)| (a, b, c))
    }
}

#[cfg(test)]
mod tests;
