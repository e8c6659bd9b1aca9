//! A draw's indices, and finding the vertices that they name.

use std::ops::{Not, Range};
use std::sync::Arc;

use bytemuck::Pod;

use super::schedule::Schedule;
use crate::error::Result;
use crate::list::Units;
use crate::resource::{BufferSlice, GpuRange, Memory};

/// Consecutive indices in a memory.
#[derive(Clone, Copy)]
pub(super) struct Indices<'a> {
    pub(super) memory: &'a Memory,
    pub(super) offset: u64,
    pub(super) count: u32,
    /// The size of one index: 1, 2 or 4.
    pub(super) bytes: u8,
    pub(super) restart: bool,
}

/// The least and greatest of some indices, or `None` if they all restart.
pub(super) type IndexRange = Option<(u32, u32)>;

/// A bit for each vertex of an [`IndexRange`], or `None` if the indices name them all.
pub(super) type NamedVertices = Option<Arc<[u32]>>;

impl<'a> Indices<'a> {
    /// `None` unless they all lie in the buffer.
    #[inline(always)]
    pub(super) fn of(
        buffer: &'a BufferSlice,
        bytes: u8,
        restart: bool,
        first: u32,
        count: u32,
    ) -> Option<Self> {
        let [start, size] = [first, count].map(|it| u64::from(it) * u64::from(bytes));
        let (memory, offset) = (&*buffer.memory, buffer.offset + start);
        (start + size <= buffer.size).then_some(Self { memory, offset, count, bytes, restart })
    }

    pub(super) fn gpu_range(self) -> GpuRange {
        let size = u64::from(self.count) * u64::from(self.bytes);
        GpuRange { va: self.memory.va() + self.offset, size }
    }

    /// Those at these positions.
    pub(super) fn part(self, Range { start, end }: Range<u32>) -> Self {
        let offset = self.offset + u64::from(start) * u64::from(self.bytes);
        Self { offset, count: end - start, ..self }
    }

    /// The index that restarts a primitive, if any does.
    pub(super) fn restart_index(self) -> Option<u32> {
        self.restart.then(|| u32::MAX >> (32 - 8 * self.bytes))
    }

    /// Shows `visit` the indices in order, a piece at a time.
    pub(super) fn read(self, schedule: &mut Schedule, mut visit: impl FnMut(&[u32])) -> Result<()> {
        fn widened<I: Copy + Into<u32>>(piece: &[I]) -> Vec<u32> {
            piece.iter().map(|&index| index.into()).collect()
        }
        match self.bytes {
            1 => self.pieces::<u8>(schedule, |piece| visit(&widened(piece))),
            2 => self.pieces::<u16>(schedule, |piece| visit(&widened(piece))),
            _ => self.pieces(schedule, visit),
        }
    }

    pub(super) fn scan(self, schedule: &mut Schedule) -> Result<IndexRange> {
        let mut bounds = Bounds::EMPTY;
        match self.bytes {
            1 => self.pieces::<u8>(schedule, |piece| bounds.include(piece, self.restart)),
            2 => self.pieces::<u16>(schedule, |piece| bounds.include(piece, self.restart)),
            _ => self.pieces::<u32>(schedule, |piece| bounds.include(piece, self.restart)),
        }?;
        Ok(bounds.range())
    }

    /// Which of `count` vertices from `least` on the indices name.
    pub(super) fn name(
        self,
        schedule: &mut Schedule,
        least: u32,
        count: u32,
    ) -> Result<NamedVertices> {
        let mut bits = vec![0_u32; count.div_ceil(32) as usize];
        self.read(schedule, |piece| {
            // A restart index is beyond the range.
            let vertices = piece.iter().map(|index| index.wrapping_sub(least));
            for vertex in vertices.filter(|&vertex| vertex < count) {
                bits[vertex as usize / 32] |= 1 << (vertex % 32);
            }
        })?;
        let named: u32 = bits.iter().map(|word| word.count_ones()).sum();
        Ok((named < count).then(|| bits.into()))
    }

    /// Wide reads are the only bearable ones from write-combined memory.
    fn pieces<I: Pod>(self, schedule: &mut Schedule, visit: impl FnMut(&[I])) -> Result<()> {
        // The room must be zeroed first, and most draws need little.
        if self.count <= 256 {
            self.pieces_in(&mut [I::zeroed(); 256], schedule, visit)
        } else {
            self.pieces_in(&mut [I::zeroed(); 2048], schedule, visit)
        }
    }

    fn pieces_in<I: Pod>(
        self,
        room: &mut [I],
        schedule: &mut Schedule,
        mut visit: impl FnMut(&[I]),
    ) -> Result<()> {
        let most = room.len();
        for first in (0..self.count as usize).step_by(most) {
            let piece = &mut room[..most.min(self.count as usize - first)];
            let offset = self.offset + (first * size_of::<I>()) as u64;
            schedule.read(self.memory, offset, Units::READBACK, bytemuck::cast_slice_mut(piece))?;
            visit(piece);
        }
        Ok(())
    }
}

struct Bounds {
    least: u32,
    greatest: u32,
}

impl Bounds {
    const EMPTY: Self = Self { least: u32::MAX, greatest: 0 };

    /// Works in the indices' own width, where vector instructions take the most at a time.
    fn include<I: Pod + Ord + Not<Output = I> + Into<u32>>(
        &mut self,
        indices: &[I],
        restart: bool,
    ) {
        let (zero, ones) = (I::zeroed(), !I::zeroed());
        let ignored = if restart { ones } else { zero };
        let (least, greatest) = indices.iter().fold((ones, zero), |(least, greatest), &index| {
            (least.min(index), greatest.max(if index == ignored { zero } else { index }))
        });
        if least <= greatest {
            self.least = self.least.min(least.into());
            self.greatest = self.greatest.max(greatest.into());
        }
    }

    fn range(&self) -> IndexRange {
        (self.least <= self.greatest).then_some((self.least, self.greatest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(indices: &[u16], restart: bool) -> IndexRange {
        let mut bounds = Bounds::EMPTY;
        bounds.include(indices, restart);
        bounds.range()
    }

    #[test]
    fn all_ones_is_a_vertex_unless_it_restarts() {
        assert_eq!(range(&[7, 0xffff, 3], false), Some((3, 0xffff)));
        assert_eq!(range(&[7, 0xffff, 3], true), Some((3, 7)));
        assert_eq!(range(&[0xffff], true), None);
        assert_eq!(range(&[0xffff], false), Some((0xffff, 0xffff)));
    }
}
