//! Sets of GPU addresses.

use std::ops::Range;

use embla_hw::GpuVa;

use crate::resource::GpuRange;

/// Insertions append, and are sorted in only now and then, since most sets are rarely searched.
#[derive(Default)]
pub(super) struct RangeSet {
    ranges: Vec<Range<u64>>,
    /// So many of the ranges are in order and apart.
    sorted: usize,
}

impl RangeSet {
    const LEAST_TO_SORT: usize = 64;

    pub(super) fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = GpuRange> {
        let range = |it: &Range<u64>| GpuRange { va: GpuVa(it.start), size: it.end - it.start };
        self.ranges.iter().map(range)
    }

    pub(super) fn insert(&mut self, range: GpuRange) {
        let range = range.va.0..range.end().0;
        if !range.is_empty() && self.ranges.last() != Some(&range) {
            self.ranges.push(range);
            if self.ranges.len() > 2 * self.sorted + Self::LEAST_TO_SORT {
                self.sort();
            }
        }
    }

    pub(super) fn extend(&mut self, other: &Self) {
        other.iter().for_each(|range| self.insert(range));
        self.tidy();
    }

    /// For a set that is searched as it grows: it leaves few ranges unsorted.
    pub(super) fn tidy(&mut self) {
        if self.ranges.len() > self.sorted + Self::LEAST_TO_SORT {
            self.sort();
        }
    }

    /// Makes later searches quick.
    pub(super) fn sort(&mut self) {
        self.ranges.sort_by_key(|range| range.start);
        self.ranges.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
        self.sorted = self.ranges.len();
    }

    pub(super) fn overlaps(&self, range: GpuRange) -> bool {
        let (start, end) = (range.va.0, range.end().0);
        let (sorted, others) = self.ranges.split_at(self.sorted);
        let nearest = sorted.get(sorted.partition_point(|it| it.end <= start));
        nearest.into_iter().chain(others).any(|it| it.start.max(start) < it.end.min(end))
    }

    pub(super) fn intersects(&self, other: &Self) -> bool {
        let is_smaller = self.ranges.len() < other.ranges.len();
        let (small, large) = if is_smaller { (self, other) } else { (other, self) };
        small.iter().any(|range| large.overlaps(range))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_that_grows_by_extension_stays_quick_to_search() {
        let mut set = RangeSet::default();
        for n in 0..1000 {
            let mut one = RangeSet::default();
            one.insert(GpuRange { va: GpuVa(8 * n), size: 4 });
            set.extend(&one);
            assert!(set.ranges.len() - set.sorted <= RangeSet::LEAST_TO_SORT);
        }
    }

    #[test]
    fn a_set_agrees_with_a_bitmap_however_much_of_it_is_sorted() {
        let range =
            |start: usize, size: usize| GpuRange { va: GpuVa(start as u64), size: size as u64 };
        let (mut set, mut bitmap) = (RangeSet::default(), [false; 2000]);
        for n in 0..300 {
            let (start, size) = (n * 7919 % 1990, n % 7);
            set.insert(range(start, size));
            bitmap[start..][..size].fill(true);
            for (start, size) in (0..1990).step_by(13).map(|start| (start, start % 5)) {
                let expected = bitmap[start..][..size].contains(&true);
                assert_eq!(set.overlaps(range(start, size)), expected, "{n}: {start}, {size}");
            }
        }
    }
}
