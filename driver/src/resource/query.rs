//! Pools of queries. The queue works them out, so a pool is only the results.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use ash::vk;

use crate::error::Result;

#[derive(Clone, Copy)]
pub(crate) enum QueryKind {
    Occlusion,
    Timestamp,
    Pipeline(vk::QueryPipelineStatisticFlags),
    Feedback,
    Generated,
}

impl QueryKind {
    /// The values in one result.
    pub(crate) fn values(self) -> usize {
        match self {
            Self::Occlusion | Self::Timestamp | Self::Generated => 1,
            Self::Pipeline(flags) => flags.as_raw().count_ones() as usize,
            Self::Feedback => 2,
        }
    }
}

pub(crate) struct QueryPool {
    pub(crate) kind: QueryKind,
    /// For each query, whether it is available and then its values.
    words: Vec<AtomicU64>,
}

impl QueryPool {
    pub(crate) fn new(kind: QueryKind, count: u32) -> Result<Arc<Self>> {
        let (mut words, length) = (Vec::new(), (count as usize).saturating_mul(kind.values() + 1));
        words.try_reserve_exact(length)?;
        words.resize_with(length, AtomicU64::default);
        Ok(Arc::new(Self { kind, words }))
    }

    fn words(&self, query: u32) -> (&AtomicU64, &[AtomicU64]) {
        let first = query as usize * (self.kind.values() + 1);
        (&self.words[first], &self.words[first + 1..][..self.kind.values()])
    }

    /// A query becomes so when its work retires.
    pub(crate) fn is_available(&self, query: u32) -> bool {
        self.words(query).0.load(Ordering::Acquire) != 0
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
        let mut all_available = true;
        for (nth, query) in (0..).zip(queries) {
            let mut store = |word: usize, value: u64| {
                store(nth * stride + (word * width) as u64, &value.to_le_bytes()[..width])
            };
            let (is_available, values) = (self.is_available(query), self.words(query).1);
            if is_available || flags.contains(Flags::PARTIAL) {
                for (word, value) in values.iter().enumerate() {
                    store(word, if is_available { value.load(Ordering::Relaxed) } else { 0 })?;
                }
            }
            if flags.contains(Flags::WITH_AVAILABILITY) {
                store(values.len(), is_available.into())?;
            }
            all_available &= is_available;
        }
        Ok(all_available)
    }

    pub(crate) fn reset(&self, queries: Range<u32>) {
        queries.for_each(|query| self.words(query).0.store(0, Ordering::Release));
    }

    /// A multiview pass takes a query for each view, and may put the whole result in the first.
    pub(crate) fn publish(&self, queries: Range<u32>, mut result: &[u64]) {
        for (is_available, values) in queries.map(|query| self.words(query)) {
            let all = std::mem::take(&mut result).iter().chain(std::iter::repeat(&0));
            values.iter().zip(all).for_each(|(word, &value)| word.store(value, Ordering::Relaxed));
            is_available.store(1, Ordering::Release);
        }
    }
}
