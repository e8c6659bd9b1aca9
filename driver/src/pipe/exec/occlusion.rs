//! The counters behind an occlusion query.
//!
//! Each core adds to a 64-bit counter of its own, and a single-sampled pass counts four for each
//! pixel. Source: `panfrost_get_query_result` in Mesa's `pan_context.c`.

use std::sync::Arc;

use embla_hw::GpuVa;

use crate::pipe::pool::Block;
use crate::pipe::{Device, QueryPool, Result};

/// One row of counters for single-sampled passes, and one for the others.
pub(super) struct Counters {
    block: Block,
    row_bytes: u32,
    pool: Arc<QueryPool>,
    query: u32,
    /// A multiview pass takes a query for each view, and may put the whole count in the first.
    views: u32,
}

impl Counters {
    pub(super) fn new(
        device: &Device,
        pool: &Arc<QueryPool>,
        query: u32,
        views: u32,
    ) -> Result<Self> {
        let row_bytes = (8 * device.gpu().core_ids).next_multiple_of(64);
        let block = device.data.upload(&vec![0; 2 * row_bytes as usize])?;
        Ok(Self { block, row_bytes, pool: Arc::clone(pool), query, views })
    }

    pub(super) fn row(&self, samples: u32) -> GpuVa {
        self.block.va() + if samples > 1 { self.row_bytes.into() } else { 0 }
    }

    pub(super) fn publish(self) {
        let mut counts = vec![0u64; self.row_bytes as usize / 4];
        self.block.read(0, bytemuck::cast_slice_mut(&mut counts));
        let (single, multiple) = counts.split_at(counts.len() / 2);
        let samples = single.iter().sum::<u64>() / 4 + multiple.iter().sum::<u64>();
        for view in 0..self.views {
            self.pool.publish(self.query + view, if view == 0 { samples } else { 0 });
        }
    }
}

/// The queries that have begun and whose jobs may not all be submitted.
#[derive(Default)]
pub(super) struct Queries {
    begun: Vec<Counters>,
    pub(super) position: Position,
    /// The driver's own draws are running.
    pub(super) muted: bool,
}

/// How far the commands have come. Each view of a pass starts again from the same position.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    begun: usize,
    /// The last one begun has not ended.
    active: bool,
}

impl Queries {
    pub(super) fn begin(&mut self, new: impl FnOnce() -> Result<Counters>) -> Result<()> {
        if self.position.begun == self.begun.len() {
            self.begun.push(new()?);
        }
        self.position = Position { begun: self.position.begun + 1, active: true };
        Ok(())
    }

    pub(super) fn end(&mut self) {
        self.position.active = false;
    }

    #[inline]
    pub(super) fn active(&self) -> Option<&Counters> {
        (self.position.active && !self.muted).then(|| &self.begun[self.position.begun - 1])
    }

    pub(super) fn take_ended(&mut self) -> impl Iterator<Item = Counters> {
        self.position.begun = usize::from(self.position.active);
        self.begun.drain(..self.begun.len() - self.position.begun)
    }
}
