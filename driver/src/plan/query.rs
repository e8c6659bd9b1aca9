//! Occlusion queries and timestamps, as their commands go by.

use std::ops::Range;
use std::sync::Arc;

use super::compute_batch::ComputeBatch;
use super::schedule::Schedule;
use crate::error::Result;
use crate::list::{QueryCommand, Units};
use crate::resource::{Allocator as _, Counters, Device, PoolKind, QueryPool};
use crate::submit::{Retire, Stamp};

/// The queries whose jobs may not all be submitted.
#[derive(Default)]
pub(super) struct Queries {
    begun: Vec<Counters>,
    pub(super) position: Position,
    timestamps: Vec<(Arc<QueryPool>, Range<u32>, Units)>,
}

/// How far the commands have come. Each view of a pass starts again from the same position.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    begun: usize,
    /// The last occlusion query to begin has not ended.
    active: bool,
    timestamps: usize,
}

impl Position {
    /// The same, but with no occlusion query to count what is drawn.
    pub(super) fn uncounted(self) -> Self {
        Self { active: false, ..self }
    }
}

impl Queries {
    /// In a multiview pass a query stands for one in each of the `views`.
    pub(super) fn apply(
        &mut self,
        device: &Device,
        command: &QueryCommand,
        views: u32,
    ) -> Result<()> {
        let Self { begun, position, timestamps } = self;
        match command {
            QueryCommand::BeginOcclusion(pool, query) => {
                if position.begun == begun.len() {
                    begun.push(Counters::new(device, pool, *query, views)?);
                }
                (position.begun, position.active) = (position.begun + 1, true);
            }
            QueryCommand::EndOcclusion => position.active = false,
            QueryCommand::Timestamp(pool, query, after) => {
                if position.timestamps == timestamps.len() {
                    timestamps.push((Arc::clone(pool), *query..query + views, *after));
                }
                position.timestamps += 1;
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn active(&self) -> Option<&Counters> {
        self.position.active.then(|| &self.begun[self.position.begun - 1])
    }

    /// Call outside passes: a query that ends inside one goes on until the pass has been drawn.
    pub(super) fn publish(&mut self, schedule: &mut Schedule) -> Result<()> {
        let active = self.position.active;
        self.position = Position { begun: active.into(), active, timestamps: 0 };
        for counters in self.begun.drain(..self.begun.len() - self.position.begun) {
            schedule.defer(Retire::Occlusion(counters));
        }
        for (pool, queries, after) in self.timestamps.drain(..) {
            let stamp = schedule.timestamp(after)?;
            schedule.defer(Retire::Timestamp(pool, queries, stamp));
        }
        Ok(())
    }
}

impl Schedule {
    fn timestamp(&mut self, after: Units) -> Result<Stamp> {
        let Some(hertz) = self.device.timestamp_hertz() else {
            self.flush_compute()?;
            return Ok(Stamp::NotBefore(self.device.kernel.now()));
        };
        let block = self.device.alloc(PoolKind::Data, 8)?;
        if self.compute.as_ref().is_some_and(ComputeBatch::is_full) {
            self.flush_compute()?;
        }
        let batch = self.compute_batch();
        batch.follows_fragments |= after.contains(Units::FRAGMENT);
        batch.encoder.timestamp(block.va())?;
        Ok(Stamp::Stored(block, hertz))
    }
}
