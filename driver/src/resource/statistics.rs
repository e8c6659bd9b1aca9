//! The sums behind a query of pipeline statistics, of transform feedback or of primitives.

use std::ops::Range;
use std::sync::Arc;

use super::pool::Block;
use super::query::{QueryKind, QueryPool};

/// Something that queries count. A number names a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Statistic {
    InputVertices,
    InputPrimitives,
    VertexInvocations,
    GeometryInvocations,
    GeometryPrimitives,
    /// The primitives that reach clipping. Nothing tells how many leave it, which Vulkan allows.
    Rasterized,
    FragmentInvocations,
    Patches,
    EvaluationInvocations,
    ComputeInvocations,
    Generated(u8),
    /// The primitives that were generated during transform feedback, and those that it had room for.
    Needed(u8),
    Written(u8),
}

use Statistic::*;

/// In the order of the bits of `VkQueryPipelineStatisticFlags`.
const PIPELINE: [Statistic; 11] = [
    InputVertices,
    InputPrimitives,
    VertexInvocations,
    GeometryInvocations,
    GeometryPrimitives,
    Rasterized,
    Rasterized,
    FragmentInvocations,
    Patches,
    EvaluationInvocations,
    ComputeInvocations,
];

pub(crate) struct Statistics {
    pool: Arc<QueryPool>,
    queries: Range<u32>,
    /// What the CPU has counted.
    sums: Vec<(Statistic, u64)>,
    /// The words in which the GPU counts, by their offsets.
    words: Vec<(Statistic, Arc<Block>, u32)>,
}

impl Statistics {
    pub(crate) fn new(pool: &Arc<QueryPool>, queries: Range<u32>, stream: u8) -> Self {
        let counted = match pool.kind {
            QueryKind::Pipeline(flags) => (0..)
                .zip(PIPELINE)
                .filter(|(bit, _)| flags.as_raw() >> bit & 1 != 0)
                .map(|it| it.1)
                .collect(),
            QueryKind::Feedback => vec![Written(stream), Needed(stream)],
            _ => vec![Generated(stream)],
        };
        let sums = counted.into_iter().map(|statistic| (statistic, 0)).collect();
        Self { pool: Arc::clone(pool), queries, sums, words: Vec::new() }
    }

    pub(crate) fn is(&self, pool: &Arc<QueryPool>, query: u32) -> bool {
        Arc::ptr_eq(&self.pool, pool) && self.queries.start == query
    }

    pub(crate) fn counts(&self, statistic: Statistic) -> bool {
        self.sums.iter().any(|it| it.0 == statistic)
    }

    pub(crate) fn add(&mut self, statistic: Statistic, count: u64) {
        self.sums
            .iter_mut()
            .filter(|it| it.0 == statistic)
            .for_each(|it| it.1 = it.1.wrapping_add(count));
    }

    /// Adds what a word will hold once the query's work has ended.
    pub(crate) fn add_word(&mut self, statistic: Statistic, block: &Arc<Block>, offset: u32) {
        if self.counts(statistic) {
            self.words.push((statistic, Arc::clone(block), offset));
        }
    }

    pub(crate) fn publish(&mut self) {
        for (statistic, block, offset) in std::mem::take(&mut self.words) {
            let mut word = [0; 4];
            block.read(offset, &mut word);
            self.add(statistic, u32::from_le_bytes(word).into());
        }
        self.pool.publish(self.queries.clone(), &Vec::from_iter(self.sums.iter().map(|it| it.1)));
    }
}
