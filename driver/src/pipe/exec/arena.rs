//! Memory for one batch's jobs, descriptors and varyings, handed out in order.

use std::sync::Arc;

use embla_hw::GpuVa;
use embla_hw::desc::Descriptor;

use crate::pipe::Result;
use crate::pipe::pool::{Block, Pool, Window};

const BLOCK_BYTES: u32 = 128 << 10;
/// A batch that needs many blocks gets ever larger ones, up to this.
const LARGE_BLOCK_BYTES: u32 = 4 << 20;

pub(super) struct Arena {
    pool: Arc<Pool>,
    /// Those of the open batch. Allocation continues in the last.
    blocks: Vec<Block>,
    used: u32,
    /// The size of the last block, if allocation may continue in it.
    end: u32,
    base: GpuVa,
}

/// An allocation, which can be written until its batch is submitted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub(super) va: GpuVa,
    block: u32,
    offset: u32,
}

impl Place {
    #[inline]
    pub(super) fn at(self, offset: u32) -> Self {
        Self { va: self.va + u64::from(offset), offset: self.offset + offset, ..self }
    }
}

impl Arena {
    pub(super) fn new(pool: &Arc<Pool>) -> Self {
        Self { pool: Arc::clone(pool), blocks: Vec::new(), used: 0, end: 0, base: GpuVa::NULL }
    }

    /// `align` is a power of two, at most a page.
    #[inline(always)]
    pub(super) fn alloc(&mut self, size: u32, align: u32) -> Result<Place> {
        let mut offset = (self.used + align - 1) & !(align - 1);
        if u64::from(offset) + u64::from(size) >= u64::from(self.end) {
            self.grow(size)?;
            offset = 0;
        }
        self.used = offset + size;
        Ok(Place { va: self.base + u64::from(offset), block: self.blocks.len() as u32 - 1, offset })
    }

    #[cold]
    fn grow(&mut self, size: u32) -> Result<()> {
        let doublings = self
            .blocks
            .len()
            .saturating_sub(1)
            .min((LARGE_BLOCK_BYTES / BLOCK_BYTES).ilog2() as usize);
        let block = self.pool.alloc(size.max(BLOCK_BYTES << doublings).into())?;
        (self.base, self.end) = (block.va(), block.size());
        self.blocks.push(block);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn window(&mut self, place: Place) -> Window<'_> {
        self.blocks[place.block as usize].window(place.offset)
    }

    #[inline(always)]
    pub(super) fn write(&mut self, place: Place, offset: usize, bytes: &[u8]) {
        self.window(place).write(offset, bytes);
    }

    #[inline]
    pub(super) fn upload(&mut self, bytes: &[u8], align: u32) -> Result<GpuVa> {
        let place = self.alloc(bytes.len() as u32, align)?;
        self.write(place, 0, bytes);
        Ok(place.va)
    }

    #[inline]
    pub(super) fn emit<D: Descriptor>(&mut self, descriptor: &D) -> Result<GpuVa> {
        self.upload(descriptor.pack().as_ref(), D::ALIGN as u32)
    }

    /// The blocks that no later batch will use. An ordinary last block serves the next one too.
    pub(super) fn take_used(&mut self) -> impl Iterator<Item = Block> {
        if self.end > BLOCK_BYTES {
            (self.used, self.end) = (0, 0);
        }
        let keep = usize::from(self.end != 0);
        self.blocks.drain(..self.blocks.len() - keep)
    }

    pub(super) fn blocks(&self) -> &[Block] {
        &self.blocks
    }
}
