//! The queue and its thread, which turns submissions into jobs and signals their ends.
//!
//! The thread runs ahead of the GPU: it builds a submission's jobs while earlier ones are still
//! running, and signals in the order of submission.

use std::collections::VecDeque;
use std::fmt::Display;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use ash::{prelude::VkResult, vk};
use embla_winsys::thread;

use super::command_buffer::Commands;
use super::freed::Freed;
use super::sync::Monitor;
use super::{CommandBuffer, Device, Fence, PhysicalDevice, Semaphore, SyncPoint};
use crate::pipe::shortage::{self, Shortage};
use crate::pipe::{self, Executor, Ticket};

/// How long a new submission may go unnoticed while the thread waits for the GPU. Linux rounds it
/// up to a tick, which is 10 ms at the most.
const GPU_WAIT_SLICE: Duration = Duration::from_millis(2);
/// A queue with no work for this long frees its working memory, and then sleeps for good.
const IDLE_AFTER: Duration = Duration::from_secs(1);
/// The application's waits do not hear of a shortage of memory that passes sooner.
const BRIEF_SHORTAGE: Duration = Duration::from_millis(50);
/// Each submission in flight holds job and varying memory, so the thread runs no further ahead.
const MAX_IN_FLIGHT: usize = 3;

/// One batch of `vkQueueSubmit2`, or a presentation.
#[derive(Default)]
pub struct Submission {
    after_earlier_work: bool,
    waits: Vec<SyncPoint>,
    commands: Vec<Commands>,
    promised: Option<PromisedFile>,
    completion: Completion,
}

/// A sync file for a submission's end, which exists once the thread has submitted its chains.
#[derive(Clone, Default)]
pub(super) struct PromisedFile(Arc<OnceLock<Option<OwnedFd>>>);

impl PromisedFile {
    /// Gives no file if the work has ended.
    pub(super) fn wait(&self, monitor: &Monitor) -> VkResult<Option<BorrowedFd<'_>>> {
        monitor.wait(Duration::MAX, || self.0.get().is_some())?;
        Ok(self.0.wait().as_ref().map(OwnedFd::as_fd))
    }
}

/// What happens once a submission's work, and all before it, has ended.
#[derive(Default)]
struct Completion {
    task: Option<Box<dyn FnOnce() + Send>>,
    signals: Vec<SyncPoint>,
}

impl Submission {
    pub fn wait_for(&mut self, semaphore: &Semaphore, value: u64) {
        self.after_earlier_work = true;
        self.waits.extend(semaphore.consume(value));
    }

    pub fn execute(&mut self, command_buffer: &CommandBuffer) -> VkResult<()> {
        self.commands.push(command_buffer.commands()?.clone());
        Ok(())
    }

    pub fn signal(&mut self, semaphore: &Semaphore, value: u64) {
        match semaphore {
            Semaphore::Binary(payload) => payload.signal_after(self),
            Semaphore::Timeline(_) => self.reach(semaphore.point(value)),
        }
    }

    pub(super) fn reach(&mut self, point: Option<SyncPoint>) {
        self.completion.signals.extend(point);
    }

    pub(super) fn sync_file(&mut self) -> PromisedFile {
        self.promised.get_or_insert_default().clone()
    }

    /// Runs `task` on the queue's thread when the work has ended.
    pub fn then(&mut self, task: impl FnOnce() + Send + 'static) {
        self.completion.task = Some(Box::new(task));
    }
}

pub struct Queue {
    monitor: Arc<Monitor>,
    freed: Arc<Freed>,
    synchronous: bool,
    /// Taken on drop.
    thread: Option<(Sender<Submission>, JoinHandle<()>)>,
}

impl Queue {
    /// The device's only queue.
    pub fn new(physical: &PhysicalDevice, device: &Device) -> VkResult<Self> {
        let (sender, receiver) = mpsc::channel();
        let (monitor, freed) = (device.monitor.clone(), device.freed.clone());
        let mut worker = Worker {
            executor: Executor::new(&device.pipe),
            monitor: monitor.clone(),
            freed: freed.clone(),
            last: Ticket::default(),
            in_flight: VecDeque::new(),
        };
        let relief = relief(device);
        let body = move || {
            let run = AssertUnwindSafe(|| worker.run(&receiver));
            match shortage::outlast(relief, || catch_unwind(run)) {
                Ok(Ok(())) => {}
                Ok(Err(pipe::Error::DeviceLost(cause))) => worker.lose_device(cause),
                Ok(Err(error)) => worker.lose_device(error),
                Err(_) => worker.lose_device("the queue's thread panicked"),
            }
        };
        let thread = thread::spawn("embla-queue", body);
        let thread = Some((sender, thread.or(Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY))?));
        Ok(Self { monitor, freed, synchronous: physical.debug.synchronous, thread })
    }

    pub fn submit(&self, mut batches: Vec<Submission>, fence: Option<&Fence>) -> VkResult<()> {
        if let Some(fence) = fence {
            if batches.is_empty() {
                batches.push(Submission::default());
            }
            fence.payload().signal_after(batches.last_mut().expect("there is a batch"));
        }
        batches.into_iter().try_for_each(|batch| self.send(batch))?;
        if self.synchronous { self.wait_idle() } else { Ok(()) }
    }

    pub fn wait_idle(&self) -> VkResult<()> {
        let (mut marker, idle) = (Submission::default(), SyncPoint::flag(false));
        marker.completion.signals.push(idle.clone());
        self.send(marker)?;
        self.monitor.wait(Duration::MAX, || idle.is_reached())
    }

    fn send(&self, submission: Submission) -> VkResult<()> {
        self.monitor.check()?;
        let (sender, _) = self.thread.as_ref().expect("the thread lasts as long as the queue");
        self.freed.note_submission();
        sender.send(submission).or(Err(vk::Result::ERROR_DEVICE_LOST))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // Nothing should be pending, but a wait that nobody will end must not keep the thread.
        self.monitor.close();
        if let Some((sender, thread)) = self.thread.take() {
            drop(sender);
            // The thread catches its own panics.
            let _ = thread.join();
        }
    }
}

/// What the thread does when the kernel has no memory for it.
fn relief(device: &Device) -> impl Fn(Shortage) -> bool + use<> {
    let (pipe, monitor, freed) =
        (device.pipe.clone(), device.monitor.clone(), device.freed.clone());
    move |Shortage { lasted, pause }| {
        pipe.trim();
        if !freed.release() {
            if lasted > BRIEF_SHORTAGE {
                monitor.note_shortage();
            }
            _ = monitor.wait(pause, || freed.holds_any());
            freed.release();
        }
        monitor.check().is_ok()
    }
}

struct Worker {
    executor: Executor,
    monitor: Arc<Monitor>,
    freed: Arc<Freed>,
    /// The end of everything executed so far.
    last: Ticket,
    in_flight: VecDeque<(Ticket, Completion)>,
}

impl Worker {
    fn run(&mut self, receiver: &Receiver<Submission>) -> pipe::Result<()> {
        loop {
            let next = if self.in_flight.is_empty() {
                let soon = receiver.recv_timeout(IDLE_AFTER).inspect_err(|_| self.executor.rest());
                let Ok(submission) = soon.or_else(|_| receiver.recv()) else { return Ok(()) };
                Some(submission)
            } else {
                receiver.try_recv().ok()
            };
            match next {
                Some(submission) => self.start(submission)?,
                None => drop(self.retire_oldest(Some(GPU_WAIT_SLICE))?),
            }
            while self.retire_oldest(Some(Duration::ZERO))? {}
        }
    }

    fn start(&mut self, submission: Submission) -> pipe::Result<()> {
        let Submission { after_earlier_work, waits, commands, promised, completion } = submission;
        let is_ready = waits.iter().all(SyncPoint::is_reached);
        // The host may be waiting for an earlier signal before it lets this submission go on.
        let may_block = !is_ready || commands.iter().any(|commands| commands.waits_for_host);
        while self.in_flight.len() >= if may_block { 1 } else { MAX_IN_FLIGHT } {
            self.retire_oldest(None)?;
        }
        let waited = self.monitor.wait_for(&waits, true, Duration::MAX);
        waited.and_then(|()| waits.iter().try_for_each(SyncPoint::clear)).map_err(|error| {
            pipe::Error::DeviceLost(format!("a wait for a semaphore failed with {error:?}"))
        })?;
        if after_earlier_work {
            self.executor.barrier();
        }
        for commands in &commands {
            self.last = self.last.max(self.executor.execute(&commands.list)?);
        }
        if let Some(PromisedFile(slot)) = promised {
            let file = self.executor.sync_file()?;
            slot.get_or_init(|| file);
            self.monitor.notify();
        }
        self.in_flight.push_back((self.last, completion));
        Ok(())
    }

    /// Completes the oldest submission in flight if it ends in time, and says whether it did.
    fn retire_oldest(&mut self, timeout: Option<Duration>) -> pipe::Result<bool> {
        let Some(&(ticket, _)) = self.in_flight.front() else { return Ok(false) };
        if !self.executor.wait(ticket, timeout)? {
            return Ok(false);
        }
        if let Some((_, Completion { task, signals })) = self.in_flight.pop_front() {
            if let Some(task) = task {
                task();
            }
            self.freed.note_end();
            self.monitor.signal(&signals);
        }
        Ok(true)
    }

    fn lose_device(&mut self, cause: impl Display) {
        // The application may free its memory as soon as it hears of this.
        self.executor.abandon();
        self.freed.note_loss();
        self.monitor.lose_device(cause);
    }
}
