//! Sets of GPU addresses.

use std::ops::Range;

use embla_hw::GpuVa;
use smallvec::SmallVec;

use crate::resource::GpuRange;

/// Insertions append, and are sorted in only now and then, since most sets are rarely searched.
#[derive(Clone, Default)]
pub(super) struct RangeSet {
    ranges: SmallVec<[Range<u64>; 3]>,
    /// So many of the ranges are in order and apart.
    sorted: usize,
}

/// Where in a set the last range from each page of addresses went. Any value is safe.
pub(super) struct Hints([u16; 256]);

impl Default for Hints {
    fn default() -> Self {
        Self([0; _])
    }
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
            if self.ranges.len() > 2 * self.sorted + 4 * Self::LEAST_TO_SORT {
                self.sort();
            }
        }
    }

    /// Inserts a range, and perhaps some bytes beside it. Draws read the same few ranges again and
    /// again, or walk through a buffer, so most leave the number of ranges as it is.
    #[inline(always)]
    pub(super) fn cover(&mut self, range: GpuRange, Hints(hints): &mut Hints) {
        const NEAR: u64 = 4096;
        let (start, end) = (range.va.0, range.va.0 + range.size);
        let hint = &mut hints[(((start / NEAR) as u32).wrapping_mul(0x9e37_79b1) >> 24) as usize];
        let nth = usize::from(*hint);
        match self.ranges.get_mut(nth) {
            Some(known) if known.start <= start && end <= known.end => {}
            Some(known)
                if nth >= self.sorted && start < known.end + NEAR && known.start < end + NEAR =>
            {
                *known = known.start.min(start)..known.end.max(end);
            }
            _ => {
                self.insert(range);
                *hint = self.ranges.len().wrapping_sub(1) as u16;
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

    #[inline]
    pub(super) fn intersects(&self, other: &Self) -> bool {
        if self.is_empty() || other.is_empty() {
            return false;
        }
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
    fn a_cover_holds_every_range_in_few() {
        let (mut set, mut hints) = (RangeSet::default(), Hints::default());
        let ring = (0..2000).map(|n| GpuRange { va: GpuVa(256 * n), size: 64 });
        let meshes = (0..2000).map(|n| GpuRange { va: GpuVa((1 + n % 9) << 24), size: 5000 });
        let all = Vec::from_iter(ring.zip(meshes).flat_map(<[_; 2]>::from));
        all.iter().for_each(|&range| set.cover(range, &mut hints));
        assert!(all.iter().all(|range| set.iter().any(|it| it.union(*range) == it)));
        assert!(
            set.ranges.len() < 250 && !set.overlaps(GpuRange { va: GpuVa(1 << 20), size: 1 << 20 })
        );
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
