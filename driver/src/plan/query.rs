//! Queries and timestamps, as their commands go by.

use std::ops::Range;
use std::sync::Arc;

use embla_hw::GpuVa;

use super::compute_batch::ComputeBatch;
use super::schedule::Schedule;
use crate::error::Result;
use crate::list::{QueryCommand, Units};
use crate::resource::{
    Allocator as _, Block, Counters, Device, PoolKind, QueryPool, Statistic, Statistics,
};
use crate::submit::{Retire, Stamp};

/// The queries whose jobs may not all be submitted.
#[derive(Default)]
pub(super) struct Queries {
    begun: Vec<Counters>,
    pub(super) position: Position,
    timestamps: Vec<(Arc<QueryPool>, Range<u32>, Units)>,
    /// Each with the word in which fragment shaders count themselves for it, if they do.
    statistics: Vec<(Statistics, Option<GpuVa>)>,
    /// The places of those that have not ended.
    open: Vec<usize>,
}

/// How far the commands have come. Each view of a pass starts again from the same position.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    begun: usize,
    /// The last occlusion query to begin has not ended.
    active: bool,
    timestamps: usize,
    statistics: usize,
    pub(super) fragment_counter: Option<GpuVa>,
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
        let Self { begun, position, timestamps, statistics, open } = self;
        match command {
            QueryCommand::BeginOcclusion(pool, query) => {
                if position.begun == begun.len() {
                    begun.push(Counters::new(device, pool, *query, views)?);
                }
                (position.begun, position.active) = (position.begun + 1, true);
            }
            QueryCommand::EndOcclusion => position.active = false,
            QueryCommand::BeginStatistics(pool, query, stream) => {
                if position.statistics == statistics.len() {
                    statistics.push(begin(
                        device,
                        Statistics::new(pool, *query..query + views, *stream),
                    )?);
                }
                open.push(position.statistics);
                position.statistics += 1;
                position.fragment_counter = open.iter().find_map(|&nth| statistics[nth].1);
            }
            QueryCommand::EndStatistics(pool, query) => {
                open.retain(|&nth| !statistics[nth].0.is(pool, *query));
                position.fragment_counter = open.iter().find_map(|&nth| statistics[nth].1);
            }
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

    /// Whether a query counts anything but samples.
    pub(super) fn is_counting(&self) -> bool {
        !self.open.is_empty()
    }

    pub(super) fn count(&mut self, statistic: Statistic, count: u64) {
        self.open.iter().for_each(|&nth| self.statistics[nth].0.add(statistic, count));
    }

    /// Counts what the GPU will leave in a word.
    pub(super) fn count_word(&mut self, statistic: Statistic, block: &Arc<Block>, offset: u32) {
        self.open.iter().for_each(|&nth| self.statistics[nth].0.add_word(statistic, block, offset));
    }

    /// Call outside passes: a query that ends inside one goes on until the pass has been drawn.
    pub(super) fn publish(&mut self, schedule: &mut Schedule) -> Result<()> {
        let active = self.position.active;
        let statistics = self.open.len();
        self.position =
            Position { begun: active.into(), timestamps: 0, statistics, ..self.position };
        for (nth, query) in std::mem::take(&mut self.statistics).into_iter().enumerate() {
            match self.open.contains(&nth) {
                true => self.statistics.push(query),
                false => schedule.defer(Retire::Statistics(query.0)),
            }
        }
        self.open.iter_mut().zip(0..).for_each(|(place, nth)| *place = nth);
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

fn begin(device: &Device, mut query: Statistics) -> Result<(Statistics, Option<GpuVa>)> {
    if !query.counts(Statistic::FragmentInvocations) {
        return Ok((query, None));
    }
    let counter = Arc::new(device.persist(|| device.pools.data.upload(&[0; 4]))?);
    query.add_word(Statistic::FragmentInvocations, &counter, 0);
    Ok((query, Some(counter.va())))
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
