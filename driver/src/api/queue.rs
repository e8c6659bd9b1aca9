//! The queue and its thread, which turns submissions into jobs and signals their ends.
//!
//! The thread runs ahead of the GPU: it builds a submission's jobs while earlier ones are still
//! running, and signals in the order of submission.

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use ash::{prelude::VkResult, vk};
use embla_winsys::thread;

use super::command_buffer::Commands;
use super::sync::Monitor;
use super::{CommandBuffer, Device, Fence, PhysicalDevice, Semaphore, SyncPoint};
use crate::pipe::{self, Executor, Ticket, shortage};

/// How long a new submission may go unnoticed while the thread waits for the GPU. Linux rounds it
/// up to a tick, which is 10 ms at the most.
const GPU_WAIT_SLICE: Duration = Duration::from_millis(2);
/// A queue with no work for this long frees its working memory, and then sleeps for good.
const IDLE_AFTER: Duration = Duration::from_secs(1);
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
    synchronous: bool,
    /// Taken on drop.
    thread: Option<(Sender<Submission>, JoinHandle<()>)>,
}

impl Queue {
    /// The device's only queue.
    pub fn new(physical: &PhysicalDevice, device: &Device) -> VkResult<Self> {
        let (Device { pipe: device, monitor, .. }, synchronous) =
            (device, physical.debug.synchronous);
        let (sender, receiver) = mpsc::channel();
        let mut worker = Worker {
            executor: Executor::new(device),
            monitor: monitor.clone(),
            last: Ticket::default(),
            in_flight: VecDeque::new(),
        };
        let (device, waiters) = (device.clone(), monitor.clone());
        let relief = move || {
            device.trim();
            waiters.note_shortage();
            waiters.check().is_ok()
        };
        let body = move || {
            let run = AssertUnwindSafe(|| worker.run(&receiver));
            match shortage::outlast(relief, || catch_unwind(run)) {
                // The application has destroyed the device.
                Ok(Err(_)) if worker.monitor.check().is_err() => return,
                Ok(Ok(())) => return,
                Ok(Err(pipe::Error::DeviceLost(cause))) => log::error!("device lost: {cause}"),
                Ok(Err(error)) => log::error!("device lost: {error}"),
                Err(_) => log::error!("device lost: the queue's thread panicked"),
            }
            worker.monitor.lose_device();
        };
        let thread = thread::spawn("embla-queue", body);
        let thread = thread.or(Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY))?;
        Ok(Self { monitor: monitor.clone(), synchronous, thread: Some((sender, thread)) })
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
        sender.send(submission).or(Err(vk::Result::ERROR_DEVICE_LOST))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // Nothing should be pending, but a wait that nobody will end must not keep the thread.
        self.monitor.lose_device();
        if let Some((sender, thread)) = self.thread.take() {
            drop(sender);
            // The thread catches its own panics.
            let _ = thread.join();
        }
    }
}

struct Worker {
    executor: Executor,
    monitor: Arc<Monitor>,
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
        if self.monitor.wait_for(&waits, true, Duration::MAX).is_err() {
            return Ok(());
        }
        waits.iter().for_each(SyncPoint::clear);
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
            signals.iter().for_each(SyncPoint::reach);
            self.monitor.notify();
        }
        Ok(true)
    }
}
