//! Occlusion queries and timestamps. The executor works them out, so a pool is only the results.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Device, Result};

const UNAVAILABLE: u64 = u64::MAX;

pub struct QueryPool {
    device: Arc<Device>,
    results: Vec<AtomicU64>,
}

impl QueryPool {
    pub fn new(device: &Arc<Device>, count: u32) -> Arc<Self> {
        let results = (0..count).map(|_| AtomicU64::new(UNAVAILABLE)).collect();
        Arc::new(Self { device: Arc::clone(device), results })
    }

    /// `None` until available, which it becomes when the executor retires the work.
    pub fn result(&self, query: u32) -> Option<u64> {
        Some(self.results[query as usize].load(Ordering::Acquire)).filter(|&n| n != UNAVAILABLE)
    }

    /// Blocks until the query is available; `DeviceLost` if it never will be.
    pub fn wait(&self, query: u32) -> Result<u64> {
        self.device.wait_for(|| self.result(query))
    }

    pub fn reset(&self, queries: Range<u32>) {
        for query in queries {
            self.results[query as usize].store(UNAVAILABLE, Ordering::Release);
        }
    }

    pub(super) fn publish(&self, query: u32, result: u64) {
        self.results[query as usize].store(result, Ordering::Release);
        self.device.notify();
    }
}
