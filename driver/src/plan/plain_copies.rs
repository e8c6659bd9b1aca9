//! The copies of a batch that move bytes unchanged. Until one has run, its source holds what its
//! destination will, so the CPU can read that without waiting for the GPU.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use embla_hw::GpuVa;

use super::footprint::Footprint;
use crate::list::Transfer;
use crate::resource::{Block, GpuRange};

/// Each is the last write to its destination, by whose start they are found.
#[derive(Default)]
pub(super) struct PlainCopies(BTreeMap<GpuVa, CopySource>);

#[derive(Clone)]
pub(super) struct CopySource {
    pub(super) range: GpuRange,
    /// The block that holds it, if the application's memory does not.
    pub(super) staged: Option<Weak<Block>>,
}

impl PlainCopies {
    /// Call after [`Self::forget`] has seen its write.
    pub(super) fn insert(&mut self, transfer: &Transfer) {
        if transfer.is_plain {
            let staged = transfer.staged.as_ref().map(Arc::downgrade);
            self.0.insert(transfer.writes.va, CopySource { range: transfer.reads, staged });
        }
    }

    /// Drops the parts of copies that a later job may overwrite.
    pub(super) fn forget(&mut self, job: &Footprint) {
        if job.writes_pointers {
            self.0.clear();
        }
        for written in job.writes.iter() {
            while let Some((&start, source)) = self.0.range(..written.end()).next_back()
                && start + source.range.size > written.va
            {
                let (source, end) = (source.clone(), start + source.range.size);
                self.0.remove(&start);
                for (from, to) in [(start, written.va), (written.end(), end)] {
                    if from < to {
                        let range =
                            GpuRange { va: source.range.va + (from - start), size: to - from };
                        self.0.insert(from, CopySource { range, ..source.clone() });
                    }
                }
            }
        }
    }

    /// Drops the copies whose sources the application can overwrite.
    pub(super) fn forget_unstaged(&mut self) {
        self.0.retain(|_, source| source.staged.is_some());
    }

    /// Where copies start and end inside `range`, from the last to the first.
    pub(super) fn edges_in(&self, range: GpuRange) -> impl Iterator<Item = GpuVa> {
        let copies = self.0.range(..range.end()).rev();
        let edges = copies.flat_map(|(&start, source)| [start + source.range.size, start]);
        edges.take_while(move |&edge| edge > range.va).filter(move |&edge| edge < range.end())
    }

    /// Where the bytes of `range` come from, if one copy brings them all.
    pub(super) fn source_of(&self, range: GpuRange) -> Option<CopySource> {
        let (&start, source) = self.0.range(..=range.va).next_back()?;
        let part = GpuRange { va: source.range.va + (range.va - start), size: range.size };
        (part.end() <= source.range.end()).then(|| CopySource { range: part, ..source.clone() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_source_of_an_update_is_safe_from_pointers() {
        let word = |va| GpuRange { va: GpuVa(va), size: 4 };
        let copy = |va, staged| (GpuVa(va), CopySource { range: word(va + 0x1000), staged });
        let mut copies = PlainCopies([copy(0, None), copy(4, Some(Weak::new()))].into());
        copies.forget_unstaged();
        let source = |va| copies.source_of(word(va)).map(|source| source.range);
        assert_eq!([0, 4].map(source), [None, Some(word(0x1004))]);
    }
}
