//! Reading a draw's indices, and finding the vertices that they name.

use std::ops::Not;

use bytemuck::Pod;
use embla_hw::GpuVa;

use crate::pipe::indices::{IndexRange, Indices, NamedVertices};
use crate::pipe::{Memory, Result};

impl Indices {
    pub(super) fn va(self, memory: &Memory) -> GpuVa {
        memory.va() + u64::from(self.offset)
    }

    /// Shows `visit` the indices in order, a piece at a time.
    pub(super) fn read(self, memory: &Memory, mut visit: impl FnMut(&[u32])) -> Result<()> {
        fn widened<I: Copy + Into<u32>>(piece: &[I]) -> Vec<u32> {
            piece.iter().map(|&index| index.into()).collect()
        }
        match self.bytes {
            1 => self.pieces::<u8>(memory, |piece| visit(&widened(piece))),
            2 => self.pieces::<u16>(memory, |piece| visit(&widened(piece))),
            _ => self.pieces(memory, visit),
        }
    }

    pub(super) fn scan(self, memory: &Memory) -> Result<IndexRange> {
        let mut bounds = Bounds::EMPTY;
        match self.bytes {
            1 => self.pieces::<u8>(memory, |piece| bounds.include(piece, self.restart)),
            2 => self.pieces::<u16>(memory, |piece| bounds.include(piece, self.restart)),
            _ => self.pieces::<u32>(memory, |piece| bounds.include(piece, self.restart)),
        }?;
        Ok(bounds.range())
    }

    /// Which of `count` vertices from `least` on the indices name.
    pub(super) fn name(self, memory: &Memory, least: u32, count: u32) -> Result<NamedVertices> {
        let mut bits = vec![0_u32; count.div_ceil(32) as usize];
        self.read(memory, |piece| {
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
    fn pieces<I: Pod>(self, memory: &Memory, mut visit: impl FnMut(&[I])) -> Result<()> {
        const PIECE: usize = 1024;
        let mut room = [I::zeroed(); PIECE];
        for first in (0..self.count as usize).step_by(PIECE) {
            let piece = &mut room[..PIECE.min(self.count as usize - first)];
            let offset = u64::from(self.offset) + (first * size_of::<I>()) as u64;
            memory.read(offset, bytemuck::cast_slice_mut(piece))?;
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
