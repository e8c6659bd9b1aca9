//! The thread that retires steps in order.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use embla_winsys::{Deadline, Time};

use super::fault;
use super::retire::{Retire, nanoseconds};
use super::submitter::{Ending, Flight};
use crate::encode::Jobs;
use crate::error::{Error, Result};
use crate::lock;
use crate::resource::{Device, Ticket};

pub(crate) enum Step {
    Chain {
        flight: Arc<Flight>,
        jobs: Jobs,
        /// The chain of the other slot that it waits for.
        after: Option<Arc<Flight>>,
    },
    Retire(Retire),
    /// The planner cannot go on, for this reason.
    Fail(String),
}

pub(super) type Ticketed = (Ticket, Step);

pub(crate) struct Watcher {
    device: Arc<Device>,
    steps: Receiver<Ticketed>,
    is_closed: Arc<Mutex<bool>>,
    /// When the last chain of each slot ended.
    free_since: [Time; 2],
}

impl Watcher {
    pub(crate) fn new(
        device: &Arc<Device>,
        steps: Receiver<Ticketed>,
        is_closed: &Arc<Mutex<bool>>,
    ) -> Self {
        let (device, is_closed) = (Arc::clone(device), Arc::clone(is_closed));
        Self { device, steps, is_closed, free_since: Default::default() }
    }

    pub(crate) fn run(mut self) {
        while let Ok((ticket, mut step)) = self.steps.recv() {
            match catch_unwind(AssertUnwindSafe(|| self.take(ticket, &mut step))) {
                Ok(Ok(())) => {}
                Ok(Err(error)) => return self.fail(step, error.into_cause()),
                Err(_) => return self.fail(step, "the queue's watcher panicked".into()),
            }
            drop(step);
            self.device.timeline.retire(ticket);
        }
    }

    fn take(&mut self, ticket: Ticket, step: &mut Step) -> Result<()> {
        match step {
            Step::Chain { flight, jobs, after } => {
                let timeline = &self.device.timeline;
                timeline.block_until(|| timeline.is_watched(ticket))?;
                self.watch(flight, jobs, after.as_deref())
            }
            Step::Retire(action) => {
                action.perform(&self.device, self.free_since[0].max(self.free_since[1]))
            }
            Step::Fail(cause) => Err(Error::DeviceLost(cause.clone())),
        }
    }

    fn watch(&mut self, flight: &Flight, jobs: &Jobs, after: Option<&Flight>) -> Result<()> {
        let refused = Error::refused("wait for a chain");
        self.device.persist(|| flight.fence.wait(Deadline::NEVER).map_err(&refused))?;
        let info = flight.fence.info();
        fault::check(jobs, info.map(|info| info.status))?;

        // Asking a fence takes a file descriptor, which the process may be out of.
        let at = info.ok().and_then(|info| info.signalled_at);
        let at = at.unwrap_or_else(|| self.device.kernel.now());
        let free_since = std::mem::replace(&mut self.free_since[flight.slot as usize], at);
        let released = after.and_then(|after| after.end.get()).map(|end| end.at);
        let start = flight.submitted_at.max(free_since).max(released.unwrap_or_default());
        let by_fence = Duration::from_nanos(at.0.saturating_sub(start.0));
        // The fence's time also has other programs' chains in it.
        let by_stopwatch = self.stopwatch(jobs).filter(|&took| took <= by_fence);
        flight.end.get_or_init(|| Ending { at, took: by_stopwatch.unwrap_or(by_fence) });
        Ok(())
    }

    fn stopwatch(&self, jobs: &Jobs) -> Option<Duration> {
        let [start, end]: [u64; 2] = bytemuck::cast(jobs.read::<16>(jobs.stopwatch?)?);
        let ticks = end.checked_sub(start).filter(|&ticks| ticks != 0)?;
        Some(Duration::from_nanos(nanoseconds(ticks, self.device.timestamp_hertz()?)))
    }

    /// The application may free its memory as soon as it hears of the loss, so the GPU must have let
    /// go of everything by then.
    fn fail(&self, step: Step, cause: String) {
        *lock(&self.is_closed) = true;
        let later = self.steps.try_iter().map(|(_, step)| step);
        let steps = Vec::from_iter([step].into_iter().chain(later));
        for step in &steps {
            if let Step::Chain { flight, .. } = step {
                // Nothing more can be done about a wait that fails.
                _ = flight.fence.wait(Deadline::NEVER);
            }
        }
        self.device.timeline.lose_device(cause);
        self.device.freed.release();
    }
}
