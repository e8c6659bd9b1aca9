//! A map for the shaders of a batch, of which most batches have few and some have thousands.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// So many keys are searched in turn.
const FEW: usize = 8;

/// It keeps the order in which keys first came.
#[derive(Default)]
pub(super) struct SmallMap<K, V> {
    entries: SmallVec<[(K, V); 2]>,
    /// The places of all but the first few.
    places: FxHashMap<K, usize>,
}

impl<K: Copy + Eq + Hash, V: Default> SmallMap<K, V> {
    pub(super) fn entry(&mut self, key: K) -> &mut V {
        let end = self.entries.len();
        let place = match self.entries.iter().take(FEW).position(|(known, _)| *known == key) {
            Some(place) => place,
            None if end < FEW => end,
            None => *self.places.entry(key).or_insert(end),
        };
        if place == end {
            self.entries.push((key, V::default()));
        }
        &mut self.entries[place].1
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (K, &V)> + Clone {
        self.entries.iter().map(|(key, value)| (*key, value))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_key_has_one_entry_however_many_there_are() {
        let mut counts = SmallMap::<u32, u32>::default();
        (0..60).for_each(|n| *counts.entry(n % 20) += 1);
        assert!(counts.iter().eq((0..20).map(|key| (key, &3))));
    }
}
