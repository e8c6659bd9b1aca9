//! What has been found of indices, kept until their bytes are written.

use std::collections::BTreeSet;

use embla_hw::GpuVa;
use rustc_hash::FxHashMap;

use super::indices::{IndexRange, NamedVertices};
use crate::resource::{Epoch, GpuRange};

/// Far more draws than a frame has; it only stops the cache from growing for ever.
const CACHED_RANGES: usize = 1 << 16;
/// The same for the words of [`NamedVertices`].
const CACHED_WORDS: usize = 1 << 20;

/// The first byte of some indices and the byte after them, with their size and whether they restart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct IndexKey {
    start: GpuVa,
    end_and_form: u64,
}

impl IndexKey {
    #[inline(always)]
    pub(super) fn new(range: GpuRange, bytes: u8, restart: bool) -> Self {
        let form = u64::from(bytes) << 1 | u64::from(restart);
        Self { start: range.va, end_and_form: (range.va.0 + range.size) << 4 | form }
    }

    fn end(self) -> GpuVa {
        GpuVa(self.end_and_form >> 4)
    }

    /// The indices take less than two to this power of bytes.
    fn class(self) -> u32 {
        u64::BITS - (self.end() - self.start).leading_zeros()
    }
}

pub(super) struct Scan {
    pub(super) epoch: Epoch,
    pub(super) range: IndexRange,
    /// Found only for the shaders that need it.
    pub(super) named: Option<NamedVertices>,
}

#[derive(Default)]
pub(super) struct IndexCache {
    scans: FxHashMap<IndexKey, Scan>,
    /// The keys of one class sort by address, so a write finds those that it reaches without a look
    /// at the others.
    by_class: BTreeSet<(u32, IndexKey)>,
    /// A bit for each class that may have a key.
    classes: u64,
    /// Holds the bytes of every key.
    span: Option<GpuRange>,
    named_words: usize,
}

impl IndexCache {
    #[inline(always)]
    pub(super) fn get(&self, key: IndexKey, epoch: Epoch) -> Option<&Scan> {
        self.scans.get(&key).filter(|scan| scan.epoch == epoch)
    }

    pub(super) fn insert(&mut self, key: IndexKey, scan: Scan) {
        if self.scans.len() >= CACHED_RANGES || self.named_words >= CACHED_WORDS {
            *self = Self::default();
        }
        self.named_words += scan.named.iter().flatten().map(|bits| bits.len()).sum::<usize>();
        if self.scans.insert(key, scan).is_none() {
            let own = GpuRange::between(key.start, key.end());
            self.span = Some(self.span.map_or(own, |span| span.union(own)));
            self.classes |= 1 << key.class();
            self.by_class.insert((key.class(), key));
        }
    }

    pub(super) fn forget(&mut self, written: GpuRange) {
        // Most writes are to images, far from any indices.
        if !self.span.is_some_and(|span| span.overlaps(written)) {
            return;
        }
        for class in
            (0..u64::BITS - self.classes.leading_zeros()).filter(|n| self.classes >> n & 1 == 1)
        {
            let key = |start| (class, IndexKey { start, ..IndexKey::default() });
            let near = key(GpuVa(written.va.0.saturating_sub(1 << class)))..key(written.end());
            for (_, key) in self.by_class.extract_if(near, |(_, key)| key.end() > written.va) {
                self.scans.remove(&key);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_forgets_just_the_indices_that_it_reaches() {
        let range = |start, size| GpuRange { va: GpuVa(start), size };
        let keys =
            [range(0, 1000), range(990, 6), range(1000, 6), range(1006, 600), range(1010, 6)]
                .map(|range| IndexKey::new(range, 2, false));
        let (mut cache, epoch) = (IndexCache::default(), Epoch::new());
        for key in keys {
            cache.insert(key, Scan { epoch, range: Some((0, 2)), named: None });
        }
        cache.forget(range(996, 14));
        assert_eq!(
            keys.map(|key| cache.get(key, epoch).is_some()),
            [false, true, false, false, true]
        );
        assert!(cache.get(keys[1], Epoch::new()).is_none());
    }
}
