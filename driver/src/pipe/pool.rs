//! The driver's own GPU memory, in blocks whose sizes are powers of two.
//!
//! Small blocks are cut from shared buffers and kept for reuse. A large block is a buffer of its
//! own, kept only while the pool's spare ones stay within a budget.

use std::sync::{Arc, Mutex};

use embla_hw::GpuVa;
use embla_winsys::{Bo, BoFlags, Kernel, Mapping};

use super::shortage::persist;
use super::{Error, Result, lock};

/// No descriptor asks for more alignment, and it is the size of a cache line.
const SMALLEST: u32 = 64;
/// Blocks below this size share buffers of this size.
const SHARED: u32 = 64 << 10;
/// The kernel aligns code to its size, and a shader must not cross a multiple of this.
const LARGEST_CODE: u32 = 16 << 20;

/// Of large blocks: enough that a frame like the last makes no call to the kernel, even if it
/// fills one batch's budget of varyings while the GPU runs another.
const SPARE_BYTES: u64 = 80 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PoolKind {
    Code,
    /// Written by the CPU.
    Data,
    /// Never mapped.
    Scratch,
}

pub(crate) struct Pool {
    kernel: Arc<dyn Kernel>,
    kind: PoolKind,
    spare: Mutex<Spare>,
}

#[derive(Default)]
struct Spare {
    /// Buffers and offsets, by the base-2 logarithm of the size.
    blocks: [Vec<(Arc<Bo>, u32)>; 32],
    large_bytes: u64,
}

impl Pool {
    pub(crate) fn new(kernel: &Arc<dyn Kernel>, kind: PoolKind) -> Arc<Self> {
        Arc::new(Self { kernel: Arc::clone(kernel), kind, spare: Mutex::default() })
    }

    /// At least `size` bytes of unknown contents, aligned to their size or to a page.
    pub(crate) fn alloc(self: &Arc<Self>, size: u64) -> Result<Block> {
        let size = u32::try_from(size)
            .ok()
            .and_then(|size| size.max(SMALLEST).checked_next_power_of_two())
            .filter(|&size| self.kind != PoolKind::Code || size <= LARGEST_CODE)
            .ok_or(Error::OutOfDeviceMemory)?;
        let class = size.ilog2() as usize;
        let mut spare = lock(&self.spare);
        let (bo, offset) = match spare.blocks[class].pop() {
            Some(block) => {
                spare.large_bytes -= if size < SHARED { 0 } else { u64::from(size) };
                block
            }
            None => {
                drop(spare);
                // Spare blocks of other sizes may be what holds the memory.
                let bo = self.new_buffer(size.max(SHARED)).or_else(|_| {
                    self.trim();
                    self.new_buffer(size.max(SHARED))
                });
                let bo = Arc::new(bo?);
                let others = (1..SHARED / size).rev().map(|nth| (Arc::clone(&bo), nth * size));
                lock(&self.spare).blocks[class].extend(others);
                (bo, 0)
            }
        };
        let va = GpuVa(bo.address()) + u64::from(offset);
        Ok(Block { pool: Arc::clone(self), bo, offset, size, va })
    }

    /// A block that starts with `bytes`.
    pub(crate) fn upload(self: &Arc<Self>, bytes: &[u8]) -> Result<Block> {
        let block = self.alloc(bytes.len() as u64)?;
        block.write(0, bytes);
        Ok(block)
    }

    /// Gives the spare large blocks back to the kernel.
    pub(crate) fn trim(&self) {
        let mut spare = lock(&self.spare);
        spare.blocks[SHARED.ilog2() as usize..].fill_with(Vec::new);
        spare.large_bytes = 0;
    }

    fn new_buffer(&self, size: u32) -> Result<Bo> {
        let flags = if self.kind == PoolKind::Code { BoFlags::EXECUTABLE } else { BoFlags::NOEXEC };
        let bo =
            persist(|| Bo::new(&self.kernel, size, flags)).or(Err(Error::OutOfDeviceMemory))?;
        if self.kind != PoolKind::Scratch {
            persist(|| bo.map()).or(Err(Error::OutOfDeviceMemory))?;
        }
        Ok(bo)
    }
}

/// Memory that returns to its pool on drop, by when the GPU must be done with it.
pub(crate) struct Block {
    pool: Arc<Pool>,
    bo: Arc<Bo>,
    offset: u32,
    size: u32,
    va: GpuVa,
}

impl Block {
    pub(crate) fn va(&self) -> GpuVa {
        self.va
    }

    pub(crate) fn size(&self) -> u32 {
        self.size
    }

    pub(crate) fn write(&self, offset: u32, bytes: &[u8]) {
        debug_assert!(offset as usize + bytes.len() <= self.size as usize);
        self.window(offset).write(0, bytes);
    }

    pub(crate) fn read(&self, offset: u32, bytes: &mut [u8]) {
        let Window { mapping, start } = self.window(offset);
        mapping.read(start as usize, bytes);
    }

    #[inline(always)]
    pub(crate) fn window(&self, offset: u32) -> Window<'_> {
        let mapping = self.bo.map().expect("mapped since it was made");
        Window { mapping, start: self.offset + offset }
    }
}

/// The CPU's way to a spot in a block, found once for several writes.
#[derive(Clone, Copy)]
pub(crate) struct Window<'a> {
    mapping: &'a Mapping,
    start: u32,
}

impl Window<'_> {
    #[inline(always)]
    pub(crate) fn at(self, offset: u32) -> Self {
        Self { start: self.start + offset, ..self }
    }

    /// Always inlined, so that a descriptor's known size makes the copy a few moves.
    #[inline(always)]
    pub(crate) fn write(self, offset: usize, bytes: &[u8]) {
        self.mapping.write(self.start as usize + offset, bytes);
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let mut spare = lock(&self.pool.spare);
        if self.size >= SHARED {
            if spare.large_bytes + u64::from(self.size) > SPARE_BYTES {
                return;
            }
            spare.large_bytes += u64::from(self.size);
        }
        spare.blocks[self.size.ilog2() as usize].push((Arc::clone(&self.bo), self.offset));
    }
}
