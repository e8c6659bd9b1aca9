//! Executing command lists: building job chains, submitting them and watching how they end.
//!
//! Mesa shows the GPU's caches to be coherent only from one chain to the next, so every barrier
//! ends a chain.

mod arena;
mod attributes;
mod bindings;
mod bound;
mod chain;
mod dispatch;
mod draw;
mod early_tests;
mod fragments;
mod framebuffer;
mod instancing;
mod occlusion;
mod pace;
mod pass;
mod queue;
mod raster;
mod readback;
mod request;
mod scan;
mod single_target;
mod split;
mod storage;
mod tables;
mod tiler;
mod varyings;
mod vertex_bounds;

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use embla_winsys::Deadline;
pub(crate) use queue::Ticket;

use self::bound::Bound;
use self::dispatch::Dispatches;
use self::occlusion::{Counters, Queries};
use self::pass::Layer;
use self::queue::{Deferred, Queue};
use self::readback::Readback;
use self::request::Request;
use self::tiler::TilerMemory;
use super::list::{Barrier, Command};
use super::state::Dirty;
use super::{CommandList, Device, Error, Indirect, QueryPool, Result};

/// Turns lists into job chains, on one thread at a time.
///
/// Work that it has accepted cannot be taken back, so every failure is [`Error::DeviceLost`], and
/// all later calls repeat it.
pub struct Executor {
    queue: Queue,
    dispatches: Dispatches,
    /// Present inside a pass.
    layer: Option<Layer>,
    /// The draws that start a batch are being made.
    loading: bool,
    tiler_memory: [TilerMemory; 2],
    queries: Queries,
    /// Those of the current pass, which wait for its end.
    timestamps: Vec<Deferred>,
    readback: Readback,
    is_busy: bool,
    lost: Option<Error>,
}

impl Executor {
    pub fn new(device: &Arc<Device>) -> Self {
        Self {
            queue: Queue::new(device),
            dispatches: Dispatches::new(),
            layer: None,
            loading: false,
            tiler_memory: Default::default(),
            queries: Queries::default(),
            timestamps: Vec::new(),
            readback: Readback::default(),
            is_busy: false,
            lost: None,
        }
    }

    /// Builds and submits the list's chains. Blocks only where the list needs earlier results.
    pub(crate) fn execute(&mut self, list: &Arc<CommandList>) -> Result<Ticket> {
        self.guarded(|this| {
            if !std::mem::replace(&mut this.is_busy, true) {
                this.queue.device.set_busy(true);
            }
            this.readback.start_epoch();
            let outcome = this.run_commands(list, &list.commands, &mut Bound::new());
            let outcome = outcome.and_then(|()| this.flush_dispatches());
            this.queue.defer(Deferred::Release { _list: Arc::clone(list) });
            this.queue.device.mappings.shrink_to_budget();
            outcome.map(|()| this.queue.last())
        })
    }

    /// Orders all later work after all earlier work, without blocking: a wait on a semaphore
    /// that this executor's own earlier work signals.
    pub(crate) fn barrier(&mut self) {
        self.order(Barrier::FULL);
    }

    /// Whether everything up to `ticket` ended within `timeout` (`None`: however long it takes).
    ///
    /// It checks the jobs' status, recycles their memory and makes their queries available, so
    /// call it for every ticket, even if nobody waits on a fence.
    pub(crate) fn wait(&mut self, ticket: Ticket, timeout: Option<Duration>) -> Result<bool> {
        self.guarded(|this| {
            this.queue.wait(ticket, timeout.map_or(Deadline::NEVER, Deadline::after))
        })
    }

    /// A sync file that signals when all work so far has ended, or `None` if it has.
    pub(crate) fn sync_file(&mut self) -> Result<Option<OwnedFd>> {
        self.guarded(|this| this.queue.sync_file())
    }

    /// Executes a list and waits for it.
    pub fn run(&mut self, list: &Arc<CommandList>) -> Result<()> {
        let ticket = self.execute(list)?;
        self.wait(ticket, None).map(|_| ())
    }

    /// Gives back the memory that is kept for the next frame, if all work has been waited for.
    pub(crate) fn rest(&mut self) {
        if self.queue.retired() == self.queue.last() {
            self.is_busy = false;
            self.queue.device.set_busy(false);
            (self.dispatches, self.tiler_memory) = (Dispatches::new(), Default::default());
            self.queue.device.trim();
        }
    }

    /// Waits until the GPU has let go of everything, however its chains end.
    pub(crate) fn abandon(&mut self) {
        self.queue.abandon();
    }

    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if let Some(cause) = &self.lost {
            return Err(cause.clone());
        }
        work(self).map_err(|error| {
            let cause = match error {
                Error::DeviceLost(_) => error,
                other => Error::DeviceLost(other.to_string()),
            };
            // The caller may free its memory as soon as it hears of this.
            self.abandon();
            self.lost.insert(cause).clone()
        })
    }

    fn run_commands<'a>(
        &mut self,
        list: &'a CommandList,
        commands: &'a [Command],
        bound: &mut Bound<'a>,
    ) -> Result<()> {
        for command in commands {
            match command {
                Command::Bind(bind) => bound.dirty |= bound.bindings.apply(list, bind),
                Command::Pass(pass) => {
                    self.run_pass(list, pass, bound)?;
                    self.publish_queries();
                }
                Command::Draw(words) => self.draw(bound, Request::direct(*words))?,
                Command::DrawIndexed(words) => self.draw(bound, Request::indexed(*words))?,
                Command::DrawIndirect { records, indexed } => {
                    self.draw_indirect(bound, records, *indexed)?
                }
                Command::Clear(clear) => self.clear(clear, true)?,
                Command::Dispatch { base, groups } => {
                    self.dispatch(&bound.bindings, *base, *groups)?
                }
                Command::DispatchIndirect(buffer) => {
                    let groups = self.readback.words(&mut self.queue, buffer, 0)?;
                    self.dispatch(&bound.bindings, [0; 3], groups)?;
                }
                Command::Call(list) => {
                    self.run_commands(list, &list.commands, &mut Bound::new())?
                }
                Command::Aside(list) => self.run_uncounted(list)?,
                Command::Barrier(barrier) => {
                    self.flush_dispatches()?;
                    self.close_batch(false)?;
                    self.order(*barrier);
                }
                Command::Wrote(memory) => self.readback.note_transfer(&self.queue, memory),
                Command::Host(task) => {
                    self.flush_dispatches()?;
                    self.queue.wait(self.queue.last(), Deadline::NEVER)?;
                    task()?;
                    self.readback.start_epoch();
                }
                Command::ResetQueries(pool, queries) => {
                    self.queue.defer(Deferred::Reset(Arc::clone(pool), queries.clone()));
                }
                Command::BeginQuery(pool, query) => {
                    let views = self.layer.as_ref().map_or(1, |layer| layer.views);
                    self.queries
                        .begin(|| Counters::new(&self.queue.device, pool, *query, views))?;
                    bound.dirty |= Dirty::PRIMITIVE | Dirty::TESTS;
                }
                Command::EndQuery => {
                    self.queries.end();
                    self.publish_queries();
                    bound.dirty |= Dirty::PRIMITIVE | Dirty::TESTS;
                }
                Command::Timestamp(pool, query) => self.write_timestamp(pool, *query)?,
            }
        }
        Ok(())
    }

    /// Runs a list of the driver's own, which no query counts.
    fn run_uncounted(&mut self, list: &CommandList) -> Result<()> {
        let muted = std::mem::replace(&mut self.queries.muted, true);
        self.run_commands(list, &list.commands, &mut Bound::new())?;
        self.queries.muted = muted;
        Ok(())
    }

    fn draw_indirect(
        &mut self,
        bound: &mut Bound,
        records: &Indirect,
        indexed: bool,
    ) -> Result<()> {
        let [limit] = match &records.count_buffer {
            Some(buffer) => self.readback.words(&mut self.queue, buffer, 0)?,
            None => [records.count],
        };
        for draw_index in 0..records.count.min(limit) {
            let offset = u64::from(draw_index) * u64::from(records.stride);
            let request = if indexed {
                Request::indexed(self.readback.words(&mut self.queue, &records.buffer, offset)?)
            } else {
                Request::direct(self.readback.words(&mut self.queue, &records.buffer, offset)?)
            };
            self.draw(bound, Request { draw_index, ..request })?;
        }
        Ok(())
    }

    /// Everything before the barrier has been submitted.
    fn order(&mut self, barrier: Barrier) {
        if barrier.after_fragments {
            self.queue.hold_until(self.queue.last_fragment());
        }
        if barrier.before_reads {
            self.readback.barrier(&self.queue);
        }
    }

    fn write_timestamp(&mut self, pool: &Arc<QueryPool>, query: u32) -> Result<()> {
        let timestamp = |views| Deferred::Timestamp(Arc::clone(pool), query..query + views);
        match &self.layer {
            None => {
                self.flush_dispatches()?;
                self.queue.defer(timestamp(1));
            }
            // Each view runs the commands again, and takes a query of its own.
            Some(layer) if layer.is_first => self.timestamps.push(timestamp(layer.views)),
            Some(_) => {}
        }
        Ok(())
    }

    /// A query that ends inside a pass goes on counting until the pass has been drawn.
    fn publish_queries(&mut self) {
        if self.layer.is_none() {
            self.queries
                .take_ended()
                .for_each(|counters| self.queue.defer(Deferred::Publish(counters)));
            self.timestamps.drain(..).for_each(|timestamp| self.queue.defer(timestamp));
        }
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        self.abandon();
    }
}
