//! A draw's indices, and the range of vertices that they have been found to name.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

/// Far more draws than a frame has; it only stops the cache from growing for ever.
const CACHED_RANGES: usize = 1 << 16;
/// The same for the words of [`NamedVertices`].
const CACHED_WORDS: usize = 1 << 20;

/// Consecutive indices in a memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Indices {
    pub(super) offset: u32,
    pub(super) count: u32,
    /// Of one index: 1, 2 or 4.
    pub(super) bytes: u8,
    pub(super) restart: bool,
}

/// The least and greatest of some indices, or `None` if they all restart.
pub(super) type IndexRange = Option<(u32, u32)>;

/// A bit for each vertex of an [`IndexRange`], or `None` if the indices name them all.
pub(super) type NamedVertices = Option<Arc<[u32]>>;

impl Indices {
    /// Those at these positions.
    pub(super) fn part(self, Range { start, end }: Range<u32>) -> Self {
        Self { offset: self.offset + start * u32::from(self.bytes), count: end - start, ..self }
    }

    /// The index that restarts a primitive, if any does.
    pub(super) fn restart_index(self) -> Option<u32> {
        self.restart.then(|| u32::MAX >> (32 - 8 * self.bytes))
    }
}

/// The ranges found in one memory.
#[derive(Default)]
pub(super) struct IndexCache {
    epoch: Option<u64>,
    ranges: BTreeMap<Indices, IndexRange>,
    named: BTreeMap<Indices, NamedVertices>,
    named_words: usize,
}

impl IndexCache {
    pub(super) fn clear(&mut self) {
        self.ranges.clear();
        self.named.clear();
        self.named_words = 0;
    }

    /// For memory that changes unseen, `epoch` names a stretch of work in which it cannot.
    pub(super) fn get(&mut self, indices: Indices, epoch: Option<u64>) -> Option<IndexRange> {
        if self.epoch != epoch
            || self.ranges.len() >= CACHED_RANGES
            || self.named_words >= CACHED_WORDS
        {
            self.epoch = epoch;
            self.clear();
        }
        self.ranges.get(&indices).copied()
    }

    pub(super) fn insert(&mut self, indices: Indices, range: IndexRange) {
        self.ranges.insert(indices, range);
    }

    /// Holds for the epoch of the last [`Self::get`].
    pub(super) fn named(&self, indices: Indices) -> Option<NamedVertices> {
        self.named.get(&indices).cloned()
    }

    pub(super) fn insert_named(&mut self, indices: Indices, named: NamedVertices) {
        self.named_words += named.as_ref().map_or(0, |bits| bits.len());
        self.named.insert(indices, named);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_epoch_forgets_every_range() {
        let indices = Indices { offset: 0, count: 3, bytes: 2, restart: false };
        let mut cache = IndexCache::default();
        assert_eq!(cache.get(indices, Some(1)), None);
        cache.insert(indices, Some((0, 2)));
        assert_eq!(cache.get(indices, Some(1)), Some(Some((0, 2))));
        assert_eq!(cache.get(indices, Some(2)), None);
    }
}
