//! The lines that the GPU has read as plain bytes since it last wrote a payload there.
//!
//! Such a read cannot be refused when it happens: a program may have given the memory to a buffer or
//! another image, whose undefined contents it is free to read. It is known for a mistake once the
//! superblock is read as AFBC again, and that read is refused.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::footprint::LINE_BYTES;
use crate::memory::{ADDRESS_LIMIT, PAGE_SIZE};

const REGION_PAGES: u64 = 256;

pub(crate) struct RawReads {
    /// A word for each page, in the regions where a payload has been written.
    regions: Vec<OnceLock<Box<[AtomicU64; REGION_PAGES as usize]>>>,
}

impl RawReads {
    pub(super) fn new() -> Self {
        let regions = ADDRESS_LIMIT / PAGE_SIZE / REGION_PAGES;
        Self { regions: (0..regions).map(|_| OnceLock::new()).collect() }
    }

    #[inline(always)]
    fn lines_of(&self, page: u64) -> Option<&AtomicU64> {
        let region = self.regions.get(usize::try_from(page / REGION_PAGES).ok()?)?.get()?;
        Some(&region[(page % REGION_PAGES) as usize])
    }

    #[inline(always)]
    pub(crate) fn note(&self, addresses: impl IntoIterator<Item = u64>) {
        for address in addresses {
            let line = 1 << (address % PAGE_SIZE / LINE_BYTES);
            let page = self.lines_of(address / PAGE_SIZE);
            if let Some(lines) = page.filter(|lines| lines.load(Relaxed) & line == 0) {
                lines.fetch_or(line, Relaxed);
            }
        }
    }

    /// Starts afresh for a payload that has just been written.
    pub(super) fn watch(&self, slot: Range<u64>) {
        for (page, _) in pages(slot.clone()) {
            let unread = || Box::new(std::array::from_fn(|_| AtomicU64::new(0)));
            self.regions[(page / REGION_PAGES) as usize].get_or_init(unread);
        }
        self.forget(slot);
    }

    pub(crate) fn forget(&self, range: Range<u64>) {
        for (page, mask) in pages(range) {
            if let Some(lines) = self.lines_of(page) {
                lines.fetch_and(!mask, Relaxed);
            }
        }
    }

    pub(super) fn overlap(&self, range: Range<u64>) -> bool {
        let read = |page| self.lines_of(page).map_or(0, |lines| lines.load(Relaxed));
        pages(range).any(|(page, mask)| read(page) & mask != 0)
    }
}

/// The pages of a range that is not empty, each with a bit for its lines that the range touches.
fn pages(Range { start, end }: Range<u64>) -> impl Iterator<Item = (u64, u64)> {
    (start / PAGE_SIZE..end.div_ceil(PAGE_SIZE)).map(move |page| {
        let base = page * PAGE_SIZE;
        let first = start.saturating_sub(base) / LINE_BYTES;
        let last = ((end - base).min(PAGE_SIZE) - 1) / LINE_BYTES;
        (page, u64::MAX << first & u64::MAX >> (63 - last))
    })
}

#[cfg(test)]
mod tests {
    use crate::memory::{Memory, PAGE_SIZE};

    #[test]
    fn a_read_is_kept_by_its_line_until_the_buffer_is_freed() {
        let mut memory = Memory::new();
        let buffer = memory.add_buffer(&[0; 2 * PAGE_SIZE as usize]);
        let slot = buffer + PAGE_SIZE - 64..buffer + PAGE_SIZE + 192;
        let reads = &memory.afbc.raw_reads;
        reads.watch(slot.clone());
        reads.note([slot.start - 1, slot.end]);
        assert!(!reads.overlap(slot.clone()));
        reads.note([slot.end - 1]);
        assert!(reads.overlap(slot.clone()));
        memory.unmap(buffer);
        assert!(!memory.afbc.raw_reads.overlap(slot));
    }
}
