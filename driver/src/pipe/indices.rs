//! The least and greatest index of a draw, which say what range of vertices to shade.

use std::collections::BTreeMap;

use embla_hw::GpuVa;

use super::{Memory, Result};

/// Far more draws than a frame has; it only stops the cache from growing for ever.
const CACHED_RANGES: usize = 1 << 16;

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

impl Indices {
    pub(super) fn va(self, memory: &Memory) -> GpuVa {
        memory.va() + u64::from(self.offset)
    }

    /// The index that restarts a primitive, if any does.
    pub(super) fn restart_index(self) -> Option<u32> {
        self.restart.then(|| u32::MAX >> (32 - 8 * self.bytes))
    }

    /// Shows `visit` the indices in order, a piece at a time. Wide reads are the only bearable
    /// ones from write-combined memory.
    pub(super) fn read(self, memory: &Memory, mut visit: impl FnMut(&[u32])) -> Result<()> {
        const PIECE: usize = 512;
        let (mut raw, mut wide) = ([0u16; PIECE], [0u32; PIECE]);
        let bytes = usize::from(self.bytes);
        for first in (0..self.count as usize).step_by(PIECE) {
            let wide = &mut wide[..PIECE.min(self.count as usize - first)];
            let offset = u64::from(self.offset) + (first * bytes) as u64;
            match bytes {
                4 => memory.read(offset, bytemuck::cast_slice_mut(wide))?,
                2 => {
                    memory.read(offset, bytemuck::cast_slice_mut(&mut raw[..wide.len()]))?;
                    wide.iter_mut().zip(&raw).for_each(|(wide, &raw)| *wide = raw.into());
                }
                _ => {
                    let raw: &mut [u8] = bytemuck::cast_slice_mut(&mut raw);
                    memory.read(offset, &mut raw[..wide.len()])?;
                    wide.iter_mut().zip(&*raw).for_each(|(wide, &raw)| *wide = raw.into());
                }
            }
            visit(wide);
        }
        Ok(())
    }

    pub(super) fn scan(self, memory: &Memory) -> Result<IndexRange> {
        let mut bounds = Bounds::EMPTY;
        self.read(memory, |piece| bounds.include(piece, self.restart_index()))?;
        Ok(bounds.range())
    }
}

struct Bounds {
    least: u32,
    greatest: u32,
}

impl Bounds {
    const EMPTY: Self = Self { least: u32::MAX, greatest: 0 };

    fn include(&mut self, indices: &[u32], restart: Option<u32>) {
        for &index in indices {
            let restarts = Some(index) == restart;
            self.least = self.least.min(if restarts { u32::MAX } else { index });
            self.greatest = self.greatest.max(if restarts { 0 } else { index });
        }
    }

    fn range(&self) -> IndexRange {
        (self.least <= self.greatest).then_some((self.least, self.greatest))
    }
}

/// The ranges found in one memory.
#[derive(Default)]
pub(super) struct IndexCache {
    epoch: Option<u64>,
    ranges: BTreeMap<Indices, IndexRange>,
}

impl IndexCache {
    pub(super) fn clear(&mut self) {
        self.ranges.clear();
    }

    /// For memory that changes unseen, `epoch` names a stretch of work in which it cannot.
    pub(super) fn get(&mut self, indices: Indices, epoch: Option<u64>) -> Option<IndexRange> {
        if self.epoch != epoch || self.ranges.len() >= CACHED_RANGES {
            self.epoch = epoch;
            self.clear();
        }
        self.ranges.get(&indices).copied()
    }

    pub(super) fn insert(&mut self, indices: Indices, range: IndexRange) {
        self.ranges.insert(indices, range);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(indices: &[u32], restart: Option<u32>) -> IndexRange {
        let mut bounds = Bounds::EMPTY;
        bounds.include(indices, restart);
        bounds.range()
    }

    #[test]
    fn all_ones_is_a_vertex_unless_it_restarts() {
        assert_eq!(range(&[7, 0xffff, 3], None), Some((3, 0xffff)));
        assert_eq!(range(&[7, 0xffff, 3], Some(0xffff)), Some((3, 7)));
        assert_eq!(range(&[0xffff], Some(0xffff)), None);
        assert_eq!(range(&[u32::MAX], None), Some((u32::MAX, u32::MAX)));
    }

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
