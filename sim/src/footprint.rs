//! The distinct cache lines that a job's loads and stores touch, which is their memory traffic.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use crate::lock;
use crate::memory::{ADDRESS_LIMIT, PAGE_SIZE};

/// A page has a line for each bit of a word.
pub(crate) const LINE_BYTES: u64 = PAGE_SIZE / u64::BITS as u64;
const REGION_PAGES: usize = 4096;
const PAGES: usize = (ADDRESS_LIMIT / PAGE_SIZE) as usize;

/// A set of lines, which comes out the same in whatever order host threads add to it.
pub(crate) struct Footprint {
    regions: Vec<OnceLock<Box<[AtomicU64]>>>,
    touched_pages: Mutex<Vec<usize>>,
}

impl Footprint {
    pub(crate) fn new() -> Self {
        let regions = (0..PAGES / REGION_PAGES).map(|_| OnceLock::new()).collect();
        Self { regions, touched_pages: Mutex::default() }
    }

    #[inline]
    fn lines_of(&self, page: usize) -> &AtomicU64 {
        let empty = || (0..REGION_PAGES).map(|_| AtomicU64::new(0)).collect();
        &self.regions[page / REGION_PAGES].get_or_init(empty)[page % REGION_PAGES]
    }

    #[inline]
    pub(crate) fn touch(&self, addresses: impl IntoIterator<Item = u64>) {
        let (mut page, mut lines) = (0, 0);
        for address in addresses {
            if address / PAGE_SIZE != page {
                self.add(page, std::mem::take(&mut lines));
                page = address / PAGE_SIZE;
            }
            lines |= 1 << (address % PAGE_SIZE / LINE_BYTES);
        }
        self.add(page, lines);
    }

    #[inline]
    fn add(&self, page: u64, lines: u64) {
        if lines == 0 {
            return;
        }
        // An address beyond the last page faults anyway.
        let page = page as usize % PAGES;
        let known = self.lines_of(page);
        if lines & !known.load(Relaxed) != 0 && known.fetch_or(lines, Relaxed) == 0 {
            lock(&self.touched_pages).push(page);
        }
    }

    /// Empties the set, and gives its size in bytes.
    pub(crate) fn take(&self) -> u64 {
        let mut pages = lock(&self.touched_pages);
        let lines = pages.drain(..).map(|page| self.lines_of(page).swap(0, Relaxed).count_ones());
        LINE_BYTES * lines.map(u64::from).sum::<u64>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_counts_once_in_a_job() {
        let footprint = Footprint::new();
        footprint.touch([0, 63, 64, 0, ADDRESS_LIMIT - 1]);
        assert_eq!(footprint.take(), 3 * 64);
        footprint.touch([64]);
        assert_eq!(footprint.take(), 64);
    }
}
