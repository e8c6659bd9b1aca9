//! Waiting for memory, for work that has been accepted and can no longer fail.

use std::time::{Duration, Instant};

use super::device::Device;
use super::pool::{Allocator, Block, PoolKind};
use crate::error::{Error, Result};

/// Linux prints a stack trace for each buffer that finds no pages (`panfrost_mmu_map`), so the
/// pauses between requests double, from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);
/// The application's waits do not hear of a shortage that passes sooner.
const BRIEF: Duration = Duration::from_millis(50);

impl Device {
    /// Repeats a request for as long as it finds no memory and there is hope. Only the queue's
    /// threads call this: the application's hear of a shortage at once.
    pub(crate) fn persist<T>(&self, mut request: impl FnMut() -> Result<T>) -> Result<T> {
        let (mut began, mut pause) = (None, FIRST_PAUSE);
        loop {
            let outcome = request();
            if !matches!(outcome, Err(Error::OutOfDeviceMemory | Error::MapFailed)) {
                return outcome;
            }
            let lasted = began.get_or_insert_with(Instant::now).elapsed();
            if lasted >= PATIENCE {
                return outcome;
            }
            self.relieve(lasted, pause);
            self.timeline.check()?;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    /// Frees what can be freed, or else pauses until the application frees something.
    fn relieve(&self, lasted: Duration, pause: Duration) {
        // Chains that have ended still hold their batches.
        self.timeline.watch_all();
        self.trim();
        if !self.freed.release() {
            if lasted > BRIEF {
                self.timeline.note_shortage();
            }
            _ = self.timeline.wait(pause, || self.freed.holds_any());
            self.freed.release();
        }
    }
}

impl Allocator for Device {
    fn alloc(&self, kind: PoolKind, size: u64) -> Result<Block> {
        self.persist(|| self.pools.alloc(kind, size))
    }
}
