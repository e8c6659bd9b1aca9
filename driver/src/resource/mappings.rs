//! The mappings of the application's memories that nobody is using.
//!
//! Mapping a buffer again costs system calls and page faults, so a mapping is kept after the driver
//! has read through it or the application has unmapped it. But a 32-bit process has fewer addresses
//! than the GPU has memory, so they are kept only within a budget.

use std::collections::HashMap;
use std::sync::Mutex;

use embla_winsys::{Bo, BoHandle, Errno, Mapping};

use crate::lock;

/// The bytes that stay mapped between one command list and the next.
const KEPT_BYTES: usize = 64 << 20;
/// Those that stay mapped while a list executes, beside the one that it needs.
const WORKING_BYTES: usize = 512 << 20;
const SMALLEST: u32 = 64 << 10;

#[derive(Default)]
pub(crate) struct Mappings(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    by_buffer: HashMap<BoHandle, Mapping>,
    bytes: usize,
}

impl Mappings {
    /// A mapping of at least the first `size` bytes of a buffer.
    pub(crate) fn take(&self, bo: &Bo, size: u32) -> Result<Mapping, Errno> {
        let mut kept = lock(&self.0);
        if let Some(mapping) = kept.remove(bo.handle()).filter(|it| it.size() >= size as usize) {
            return Ok(mapping);
        }
        kept.shrink(WORKING_BYTES);
        // Powers of two keep a reader that moves through a buffer from mapping it at each step.
        let rounded = size.max(SMALLEST).checked_next_power_of_two().unwrap_or(u32::MAX);
        bo.map_first(rounded.min(bo.size())).or_else(|_| {
            kept.shrink(0);
            bo.map_first(size)
        })
    }

    pub(super) fn keep(&self, bo: &Bo, mapping: Mapping) {
        let mut kept = lock(&self.0);
        kept.remove(bo.handle());
        kept.bytes += mapping.size();
        kept.by_buffer.insert(bo.handle(), mapping);
    }

    /// Call before the buffer's handle is closed, since the kernel gives handles out again.
    pub(crate) fn forget(&self, bo: &Bo) {
        lock(&self.0).remove(bo.handle());
    }

    pub(crate) fn shrink_to_budget(&self) {
        lock(&self.0).shrink(KEPT_BYTES);
    }

    pub(crate) fn clear(&self) {
        lock(&self.0).shrink(0);
    }
}

impl Kept {
    fn remove(&mut self, bo: BoHandle) -> Option<Mapping> {
        self.by_buffer.remove(&bo).inspect(|mapping| self.bytes -= mapping.size())
    }

    /// Drops the largest first, and down to half of `limit`, so that the sorting is rarely repeated.
    fn shrink(&mut self, limit: usize) {
        if self.bytes <= limit {
            return;
        }
        let mut sizes = Vec::from_iter(self.by_buffer.iter().map(|(bo, it)| (it.size(), bo.0)));
        sizes.sort_unstable();
        while let Some((_, handle)) = sizes.pop().filter(|_| self.bytes > limit / 2) {
            self.remove(BoHandle(handle));
        }
    }
}
