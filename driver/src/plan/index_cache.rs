//! What has been found of indices, kept until their bytes are written.

use std::collections::BTreeMap;

use embla_hw::GpuVa;

use super::indices::{IndexRange, NamedVertices};
use crate::resource::{Epoch, GpuRange};

/// Far more draws than a frame has; it only stops the cache from growing for ever.
const CACHED_RANGES: usize = 1 << 16;
/// The same for the words of [`NamedVertices`].
const CACHED_WORDS: usize = 1 << 20;

/// Keys of one size class sort by address, so a write finds those that it reaches without a look at
/// the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct IndexKey {
    /// The indices take less than two to this power of bytes.
    class: u32,
    start: GpuVa,
    end: GpuVa,
    bytes: u8,
    restart: bool,
}

impl IndexKey {
    pub(super) fn new(range: GpuRange, bytes: u8, restart: bool) -> Self {
        let class = u64::BITS - range.size.leading_zeros();
        Self { class, start: range.va, end: range.end(), bytes, restart }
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
    scans: BTreeMap<IndexKey, Scan>,
    /// A bit for each class that may have a key.
    classes: u64,
    named_words: usize,
}

impl IndexCache {
    pub(super) fn get(&self, key: IndexKey, epoch: Epoch) -> Option<&Scan> {
        self.scans.get(&key).filter(|scan| scan.epoch == epoch)
    }

    pub(super) fn insert(&mut self, key: IndexKey, scan: Scan) {
        if self.scans.len() >= CACHED_RANGES || self.named_words >= CACHED_WORDS {
            *self = Self::default();
        }
        self.classes |= 1 << key.class;
        self.named_words += scan.named.iter().flatten().map(|bits| bits.len()).sum::<usize>();
        self.scans.insert(key, scan);
    }

    pub(super) fn forget(&mut self, written: GpuRange) {
        for class in
            (0..u64::BITS - self.classes.leading_zeros()).filter(|n| self.classes >> n & 1 == 1)
        {
            let key = |start| IndexKey { class, start, ..IndexKey::default() };
            let near = key(GpuVa(written.va.0.saturating_sub(1 << class)))..key(written.end());
            self.scans.extract_if(near, |key, _| key.end > written.va).for_each(drop);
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
