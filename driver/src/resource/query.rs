//! Occlusion queries and timestamps. The queue works them out, so a pool is only the results.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;

use crate::error::Result;

const UNAVAILABLE: u64 = u64::MAX;

pub(crate) struct QueryPool {
    results: Vec<AtomicU64>,
}

impl QueryPool {
    pub(crate) fn new(count: u32) -> Result<Arc<Self>> {
        let mut results = Vec::new();
        results.try_reserve_exact(count as usize)?;
        results.resize_with(count as usize, || AtomicU64::new(UNAVAILABLE));
        Ok(Arc::new(Self { results }))
    }

    /// `None` until available, which it becomes when the work retires.
    pub(crate) fn result(&self, query: u32) -> Option<u64> {
        Some(self.results[query as usize].load(Ordering::Acquire)).filter(|&n| n != UNAVAILABLE)
    }

    /// Gives `store` each word that Vulkan reports of the queries, with its offset, and says whether
    /// all were available. It waits for nothing.
    pub(crate) fn report(
        &self,
        queries: Range<u32>,
        stride: u64,
        flags: vk::QueryResultFlags,
        mut store: impl FnMut(u64, &[u8]) -> Result<()>,
    ) -> Result<bool> {
        use vk::QueryResultFlags as Flags;
        let width = if flags.contains(Flags::TYPE_64) { 8 } else { 4 };
        let mut store = |offset, value: u64| store(offset, &value.to_le_bytes()[..width]);
        let mut all_available = true;
        for (nth, query) in (0..).zip(queries) {
            let result = self.result(query);
            if let Some(value) = result.or(flags.contains(Flags::PARTIAL).then_some(0)) {
                store(nth * stride, value)?;
            }
            if flags.contains(Flags::WITH_AVAILABILITY) {
                store(nth * stride + width as u64, result.is_some().into())?;
            }
            all_available &= result.is_some();
        }
        Ok(all_available)
    }

    pub(crate) fn reset(&self, queries: Range<u32>) {
        for query in queries {
            self.results[query as usize].store(UNAVAILABLE, Ordering::Release);
        }
    }

    pub(crate) fn publish(&self, query: u32, result: u64) {
        self.results[query as usize].store(result, Ordering::Release);
    }
}
