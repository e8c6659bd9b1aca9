//! Memory for one batch's jobs, descriptors and varyings, handed out in order.

use std::sync::Arc;

use embla_hw::GpuVa;
use embla_hw::desc::Descriptor;

use crate::error::Result;
use crate::resource::{Allocator, Block, PoolKind, Window};

/// Most batches are small. Each further block is four times the last, up to the largest.
const FIRST_BLOCK_BYTES: u32 = 16 << 10;
const LARGEST_BLOCK_BYTES: u32 = 4 << 20;

pub(super) struct Arena {
    allocator: Arc<dyn Allocator>,
    kind: PoolKind,
    /// Allocation continues in the last block, which has this address, size and bytes in use.
    blocks: Vec<Block>,
    base: GpuVa,
    size: u32,
    used: u32,
    /// The bytes in use in the other blocks.
    used_before: u64,
}

/// An allocation, which can be written until its batch is submitted.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    pub(super) va: GpuVa,
    block: u32,
    offset: u32,
}

impl Place {
    pub(super) fn at(self, offset: u32) -> Self {
        Self { va: self.va + u64::from(offset), offset: self.offset + offset, ..self }
    }
}

impl Arena {
    pub(super) fn new(allocator: Arc<dyn Allocator>, kind: PoolKind) -> Self {
        let (blocks, base) = (Vec::with_capacity(4), GpuVa::NULL);
        Self { allocator, kind, blocks, base, size: 0, used: 0, used_before: 0 }
    }

    /// `align` is a power of two, at most a page.
    #[inline(always)]
    pub(super) fn alloc(&mut self, size: u32, align: u32) -> Result<Place> {
        let mut offset = (self.used + align - 1) & !(align - 1);
        if u64::from(offset) + u64::from(size) >= u64::from(self.size) {
            self.grow(size)?;
            offset = 0;
        }
        self.used = offset + size;
        Ok(Place { va: self.base + u64::from(offset), block: self.blocks.len() as u32 - 1, offset })
    }

    #[cold]
    fn grow(&mut self, size: u32) -> Result<()> {
        let usual = self.size.saturating_mul(4).clamp(FIRST_BLOCK_BYTES, LARGEST_BLOCK_BYTES);
        let block = self.allocator.alloc(self.kind, size.max(usual).into())?;
        (self.base, self.size) = (block.va(), block.size());
        self.used_before += u64::from(self.used);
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

    pub(super) fn emit<D: Descriptor>(&mut self, descriptor: &D) -> Result<GpuVa> {
        self.upload(descriptor.pack().as_ref(), D::ALIGN as u32)
    }

    /// Adds bytes that lie elsewhere to those in use.
    pub(super) fn count(&mut self, bytes: u32) {
        self.used_before += u64::from(bytes);
    }

    pub(super) fn bytes_used(&self) -> u64 {
        self.used_before + u64::from(self.used)
    }

    pub(super) fn into_blocks(self) -> Vec<Block> {
        self.blocks
    }
}
