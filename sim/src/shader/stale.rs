//! Uniforms that an earlier job of the chain wrote, and that a cache may therefore hide.

use std::ops::Range;

use crate::fault::{Result, require};

/// Addresses, as rising ranges that do not touch.
#[derive(Default)]
pub(crate) struct Stale(Vec<Range<u64>>);

impl Stale {
    pub(crate) const NONE: &Self = &Self(Vec::new());

    /// Adds a byte above all those that it has.
    pub(crate) fn push(&mut self, address: u64) {
        match self.0.last_mut() {
            Some(last) if last.end == address => last.end += 1,
            _ => self.0.push(address..address + 1),
        }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Refuses a read of any stale byte among those from `address` that have a bit in `bytes`.
    pub(crate) fn check(&self, address: u64, bytes: u16) -> Result<()> {
        for byte in super::lanes_of(bytes.into()).map(|offset| address + offset as u64) {
            let next = self.0.get(self.0.partition_point(|range| range.end <= byte));
            require!(
                !next.is_some_and(|range| range.contains(&byte)),
                21,
                "a job of the same chain wrote the uniform at {byte:#x}, which a cache may hide"
            );
        }
        Ok(())
    }
}
