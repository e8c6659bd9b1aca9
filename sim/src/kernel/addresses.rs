//! The choice of GPU addresses.
//!
//! The kernel packs buffers and reuses addresses at once. The model leaves a page free after each
//! buffer and goes round the whole space before reusing any, so that overruns and stale pointers
//! fault.

use std::collections::BTreeMap;

use crate::memory::{ADDRESS_LIMIT, LOWEST_ADDRESS, PAGE_SIZE};

pub(super) struct Addresses {
    /// The end of each taken range, guard page included, by its start.
    taken: BTreeMap<u64, u64>,
    cursor: u64,
}

impl Addresses {
    pub(super) fn new() -> Self {
        Self { taken: BTreeMap::from([(ADDRESS_LIMIT, ADDRESS_LIMIT)]), cursor: LOWEST_ADDRESS }
    }

    pub(super) fn take(&mut self, size: u64, alignment: u64) -> Option<u64> {
        let size = size + PAGE_SIZE;
        let search = |from| self.first_gap(from, size, alignment);
        let start = search(self.cursor).or_else(|| search(LOWEST_ADDRESS))?;
        self.cursor = start + size;
        self.taken.insert(start, self.cursor);
        Some(start)
    }

    /// Takes the range that another kernel chose, with no guard page.
    pub(super) fn take_at(&mut self, start: u64, size: u64) -> Option<u64> {
        let end = start.checked_add(size).filter(|&end| end <= ADDRESS_LIMIT)?;
        let overlaps = self.taken.range(..end).next_back().is_some_and(|(_, &last)| last > start);
        if overlaps || start < LOWEST_ADDRESS || !start.is_multiple_of(PAGE_SIZE) {
            return None;
        }
        self.cursor = self.cursor.max(end);
        self.taken.insert(start, end);
        Some(start)
    }

    pub(super) fn release(&mut self, start: u64) {
        self.taken.remove(&start);
    }

    /// `from` is never inside a taken range.
    fn first_gap(&self, mut from: u64, size: u64, alignment: u64) -> Option<u64> {
        for (&next_start, &next_end) in self.taken.range(from..) {
            let start = from.next_multiple_of(alignment);
            if start + size <= next_start {
                return Some(start);
            }
            from = next_end;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_come_back_only_when_the_space_runs_out() {
        const GIB: u64 = 1 << 30;
        let mut addresses = Addresses::new();
        let first = addresses.take(GIB, PAGE_SIZE).unwrap();
        addresses.release(first);
        for _ in 0..2 {
            assert!(addresses.take(GIB, PAGE_SIZE).unwrap() > first + GIB);
        }
        assert_eq!(addresses.take(GIB, PAGE_SIZE), Some(first));
        assert_eq!(addresses.take(GIB, PAGE_SIZE), None);
    }
}
