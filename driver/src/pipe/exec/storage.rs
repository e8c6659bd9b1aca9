//! Stacks and shared memory. Sources: Mesa's `pan_scratch.c`, and `pan_emit_tls` in `pan_desc.c`.

use embla_hw::GpuVa;
use embla_hw::desc::{LocalStorage, LocalStorageSizes};

use super::queue::{Deferred, Queue};
use crate::pipe::Result;
use crate::pipe::pool::Block;

/// The alignment of stacks, shared memory and polygon lists, which in Mesa each start a buffer.
pub(super) const PAGE: u32 = 4096;

/// Memory that one job after another uses, and that grows to suit the largest.
#[derive(Default)]
pub(super) struct Reused(Option<Block>);

impl Reused {
    pub(super) fn holds(&self, size: u64) -> bool {
        size == 0 || self.0.as_ref().is_some_and(|block| size <= block.size().into())
    }

    /// Unless it [`holds`](Self::holds) `size` already, every job that uses it must be submitted.
    pub(super) fn reserve(&mut self, queue: &mut Queue, size: u64) -> Result<GpuVa> {
        if !self.holds(size) {
            let block = queue.device.scratch.alloc(size.max(PAGE.into()))?;
            if let Some(old) = self.0.replace(block) {
                queue.defer(Deferred::Free(old));
            }
        }
        Ok(self.0.as_ref().filter(|_| size != 0).map_or(GpuVa::NULL, Block::va))
    }
}

fn stack_shift(thread_bytes: u32) -> u32 {
    thread_bytes.div_ceil(16).next_power_of_two().ilog2()
}

/// The memory for the stacks of every thread of every core.
pub(super) fn stack_size(queue: &Queue, thread_bytes: u32) -> u64 {
    let gpu = queue.device.gpu();
    let threads = u64::from(gpu.stacks_per_core) * u64::from(gpu.core_ids);
    if thread_bytes == 0 { 0 } else { threads * (16 << stack_shift(thread_bytes)) }
}

/// Local storage with stacks and no shared memory.
pub(super) fn with_stacks(
    queue: &mut Queue,
    stacks: &mut Reused,
    thread_bytes: u32,
) -> Result<LocalStorage> {
    Ok(LocalStorage {
        sizes: LocalStorageSizes::new().with_stack_shift(stack_shift(thread_bytes)),
        stack: stacks.reserve(queue, stack_size(queue, thread_bytes))?,
        ..Default::default()
    })
}
