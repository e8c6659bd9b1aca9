//! The model of the Panfrost kernel driver: one open render node.
//!
//! Source: Linux 6.12, `drivers/gpu/drm/panfrost/` and `drivers/gpu/drm/drm_syncobj.c`.

mod addresses;
mod buffers;
mod dma_buf;
mod handles;
mod params;
mod scheduler;
mod syncobjs;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::num::NonZeroU32;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::str::FromStr;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use embla_hw::gpu::{Gpu, UnknownGpu};
use embla_winsys::{
    BoFlags, BoHandle, Deadline, Errno, FenceInfo, FenceStatus, Kernel, NewBo, Nodes, Param,
    Requirements, Submit, SyncHandle, Time, Version, WaitFlags,
};
use memmap2::MmapRaw;
use nix::sys::memfd::{MFdFlags, memfd_create};

use self::buffers::Buffers;
pub use self::dma_buf::{DmaBuf, Exporter};
use self::handles::Handles;
use self::scheduler::{Chain, Fence, Scheduler};
use self::syncobjs::Syncobj;
pub use self::syncobjs::sync_file_info;
use crate::chip::{Chip, Waivers};
use crate::counters::Counters;
use crate::fault::{Cause, Fault};
use crate::job::{JobManager, Slot};
use crate::planted::{self, Defect, UnknownFault};

/// How often a wait looks at a sync object that another model may signal.
const SHARED_POLL: Duration = Duration::from_millis(1);

/// The one breach that `EMBLA_SIM_WAIVE` can excuse, since Mesa commits it by chance.
const FAR_BLEND_SHADERS: &str = "far-blend-shaders";

/// Why a model could not be made.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    UnknownGpu(#[from] UnknownGpu),
    #[error(transparent)]
    UnknownFault(#[from] UnknownFault),
    #[error("EMBLA_SIM_MHZ is {0:?}, not a whole number of megahertz above zero")]
    Clock(OsString),
    #[error("EMBLA_SIM_SEED is {0:?}, not a whole number below 2^64")]
    Seed(OsString),
    #[error("EMBLA_SIM_WAIVE is {0:?}, not {FAR_BLEND_SHADERS}")]
    Waiver(OsString),
    #[error("cannot create the model's memory: {0}")]
    Memory(#[from] Errno),
}

/// A modelled Mali behind a modelled kernel.
///
/// Chains run as late as they may: on the thread that first waits for them, or polls them twice. A
/// program that reads results or frees memory without waiting therefore fails every time.
pub struct Model {
    chip: Chip,
    /// The memfd that holds every buffer but the shared ones.
    file: File,
    state: Mutex<State>,
    /// Notified when a sync object gets a fence.
    fence_attached: Condvar,
}

struct State {
    buffers: Buffers,
    syncobjs: Handles<Syncobj>,
    scheduler: Scheduler,
    jobs: JobManager,
    first_fault: Option<Fault>,
    now: Time,
}

impl Model {
    /// Opens a model of the GPU with this name, such as `t860`, as the `EMBLA_SIM_*` variables say.
    pub fn new(name: &str) -> Result<Self, OpenError> {
        Self::of(Chip::new(name.parse()?))
    }

    /// Like [`Self::new`], with the cores of some real chip, for jobs that may predate some rules.
    pub fn for_replay(
        gpu: Gpu,
        core_mask: NonZeroU32,
        waivers: Waivers,
    ) -> Result<Self, OpenError> {
        Self::of(Chip { core_mask: core_mask.get(), waivers, ..Chip::new(gpu) })
    }

    fn of(mut chip: Chip) -> Result<Self, OpenError> {
        planted::check_name()?;
        let clock = number::<NonZeroU32>("EMBLA_SIM_MHZ").map_err(OpenError::Clock)?;
        chip.megahertz = clock.map_or(chip.megahertz, NonZeroU32::get);
        chip.seed = number("EMBLA_SIM_SEED").map_err(OpenError::Seed)?.unwrap_or(chip.seed);
        match variable("EMBLA_SIM_WAIVE") {
            Some(name) if name == FAR_BLEND_SHADERS => chip.waivers.far_blend_shaders = true,
            Some(other) => return Err(OpenError::Waiver(other)),
            None => {}
        }
        let file = File::from(memfd_create(c"embla-sim", MFdFlags::MFD_CLOEXEC)?);
        let state = State {
            buffers: Buffers::new(),
            syncobjs: Handles::default(),
            scheduler: Scheduler::default(),
            jobs: JobManager::new(chip),
            first_fault: None,
            now: Time::default(),
        };
        Ok(Self { chip, file, state: Mutex::new(state), fence_attached: Condvar::new() })
    }

    /// The GPU that this models.
    pub fn gpu(&self) -> Gpu {
        self.chip.gpu
    }

    /// Picks the order of workgroups and tiles from here on, as `EMBLA_SIM_SEED` does.
    pub fn set_seed(&self, seed: u64) {
        self.state().jobs.set_seed(seed);
    }

    /// `CREATE_BO` at the address that a real kernel chose. `ENOSPC` if that is not free.
    pub fn create_bo_at(&self, address: u64, size: u32, flags: BoFlags) -> Result<NewBo, Errno> {
        self.state().buffers.create(&self.file, size, flags, Some(address))
    }

    /// The work of all chains that have run.
    pub fn counters(&self) -> Counters {
        self.state().jobs.counters()
    }

    /// The first refusal since the last call. Each one is also logged as an error.
    pub fn take_fault(&self) -> Option<Fault> {
        self.state().first_fault.take()
    }

    /// The node's file, in which `mmap` finds buffers, unless [`Self::find_mapping`] knows better.
    pub fn file(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }

    /// `MMAP_BO`: a buffer's offset in [`Self::file`].
    pub fn mmap_offset(&self, bo: BoHandle) -> Result<u64, Errno> {
        self.state().buffers.get(bo)?.mmap_offset()
    }

    /// Checks an `mmap` of the node, and gives the dma-buf that has the pages if they are shared.
    ///
    /// As in `drm_gem_mmap`, it must start where a buffer does and may stop short of the end.
    pub fn find_mapping(&self, offset: u64, len: u64) -> Result<Option<Arc<DmaBuf>>, Errno> {
        self.state().buffers.find_mapping(offset, len)
    }

    /// A sync object's fence, once it has signalled.
    fn finished_fence(&self, syncobj: SyncHandle) -> Result<Fence, Errno> {
        let mut state = self.state();
        let fence = state.fence(syncobj)?.ok_or(Errno::EINVAL)?;
        state.finish(&fence, &self.file);
        Ok(fence)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set_fences(&self, syncobjs: &[SyncHandle], fence: Option<Fence>) -> Result<(), Errno> {
        let mut state = self.state();
        state.fences(syncobjs)?;
        for handle in syncobjs {
            state.syncobjs.get_mut(handle.0)?.replace(fence.clone())?;
        }
        self.fence_attached.notify_all();
        Ok(())
    }
}

impl State {
    fn fence(&self, syncobj: SyncHandle) -> Result<Option<Fence>, Errno> {
        self.syncobjs.get(syncobj.0)?.fence()
    }

    fn is_shared(&self, syncobj: SyncHandle) -> bool {
        self.syncobjs.get(syncobj.0).is_ok_and(Syncobj::is_shared)
    }

    fn fences(&self, syncobjs: &[SyncHandle]) -> Result<Vec<Option<Fence>>, Errno> {
        if syncobjs.is_empty() {
            return Err(Errno::EINVAL);
        }
        syncobjs.iter().map(|&handle| self.fence(handle)).collect()
    }

    /// Runs chains until `fence` signals.
    fn finish(&mut self, fence: &Fence, file: &File) {
        while fence.status() == FenceStatus::Pending && self.run_next_chain(file) {}
    }

    fn run_next_chain(&mut self, file: &File) -> bool {
        let Some(chain) = self.scheduler.next() else { return false };
        let run = || {
            if !chain.lists_buffers {
                let message =
                    "the submit lists no buffer, so nothing keeps its address space alive";
                return Err(Fault::rule(22, message).in_job(chain.first_job));
            }
            self.jobs.run_chain(self.buffers.memory(), chain.first_job, chain.slot)
        };
        // A bug of the model's must still signal the fence, or its waiters would hang.
        let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| {
            Err(Fault::unknown("whatever made it panic").in_job(chain.first_job))
        });
        self.now = self.jobs.time();
        let status = match outcome {
            Ok(()) => FenceStatus::Succeeded,
            Err(fault) => {
                log::error!("the model refuses a job: {fault}");
                let timed_out = fault.cause() == Cause::Timeout;
                self.first_fault.get_or_insert(fault);
                FenceStatus::Failed(if timed_out { Errno::ECANCELED } else { Errno::EINVAL })
            }
        };
        chain.fence.signal(status, self.now);
        self.buffers.free_retired(file);
        true
    }
}

impl Kernel for Model {
    fn version(&self) -> Result<Version, Errno> {
        Ok(Version { major: 1, minor: if planted::is(Defect::OldKernel) { 0 } else { 2 } })
    }

    fn nodes(&self) -> Nodes {
        Nodes::default()
    }

    fn now(&self) -> Time {
        self.state().now
    }

    fn param(&self, param: Param) -> Result<u64, Errno> {
        match param {
            Param::MODEL_SEED => Ok(self.state().jobs.seed()),
            _ => params::read(self.chip, param),
        }
    }

    fn create_bo(&self, size: u32, flags: BoFlags) -> Result<NewBo, Errno> {
        self.state().buffers.create(&self.file, size, flags, None)
    }

    fn close_bo(&self, bo: BoHandle) -> Result<(), Errno> {
        self.state().buffers.close(&self.file, bo)
    }

    fn bo_address(&self, bo: BoHandle) -> Result<u64, Errno> {
        Ok(self.state().buffers.get(bo)?.address)
    }

    fn map_bo(&self, bo: BoHandle, size: u32) -> Result<MmapRaw, Errno> {
        self.state().buffers.get(bo)?.map(&self.file, size.into())
    }

    fn is_write_combined(&self, _: BoHandle) -> Result<bool, Errno> {
        Err(Errno::EINVAL)
    }

    fn wait_bo(&self, bo: BoHandle, _deadline: Deadline) -> Result<(), Errno> {
        let mut state = self.state();
        let fence = state.buffers.get(bo)?.last_use.clone();
        state.finish(&fence, &self.file);
        Ok(())
    }

    fn set_purgeable(&self, bo: BoHandle, _purgeable: bool) -> Result<bool, Errno> {
        // The model is never short of memory, so it never purges.
        self.state().buffers.get(bo).map(|_| true)
    }

    fn export_bo(&self, bo: BoHandle) -> Result<OwnedFd, Errno> {
        self.state().buffers.export(&self.file, bo)
    }

    fn import_bo(&self, dma_buf: BorrowedFd<'_>) -> Result<BoHandle, Errno> {
        self.state().buffers.import(&self.file, dma_buf)
    }

    fn submit(&self, submit: &Submit<'_>) -> Result<Time, Errno> {
        let slot = match submit.requirements {
            _ if submit.first_job == 0 => return Err(Errno::EINVAL),
            Requirements::NONE => Slot::VertexTiler,
            Requirements::FRAGMENT => Slot::Fragment,
            _ => return Err(Errno::EINVAL),
        };
        let mut state = self.state();
        if let Some(signal) = submit.signal {
            state.syncobjs.get(signal.0).map_err(|_| Errno::ENODEV)?;
        }
        let mut waits = Vec::new();
        for &wait in submit.waits {
            waits.push(state.fence(wait)?.ok_or(Errno::EINVAL)?);
        }
        for &bo in submit.bos {
            waits.push(state.buffers.get(bo)?.last_use.clone());
        }
        // `drm_gem_lock_reservations` would take the same lock twice.
        if HashSet::<_>::from_iter(submit.bos).len() < submit.bos.len() {
            return Err(Errno::EALREADY);
        }

        let (fence, submitted) = (Fence::pending(), state.now);
        for &bo in submit.bos {
            state.buffers.get_mut(bo)?.last_use = fence.clone();
        }
        let lists_buffers = !submit.bos.is_empty();
        let chain =
            Chain { first_job: submit.first_job, slot, lists_buffers, waits, fence: fence.clone() };
        state.scheduler.push(chain);
        if let Some(signal) = submit.signal {
            if state.is_shared(signal) {
                state.finish(&fence, &self.file);
            }
            state.syncobjs.get_mut(signal.0)?.replace(Some(fence))?;
            self.fence_attached.notify_all();
        }
        while state.scheduler.is_full() && state.run_next_chain(&self.file) {}
        Ok(submitted)
    }

    fn create_syncobj(&self, signalled: bool) -> Result<SyncHandle, Errno> {
        Ok(SyncHandle(
            self.state().syncobjs.insert(Syncobj::Private(signalled.then(Fence::signalled))),
        ))
    }

    fn destroy_syncobj(&self, syncobj: SyncHandle) -> Result<(), Errno> {
        self.state().syncobjs.remove(syncobj.0).map(drop)
    }

    fn wait_syncobjs(
        &self,
        syncobjs: &[SyncHandle],
        deadline: Deadline,
        flags: WaitFlags,
    ) -> Result<usize, Errno> {
        let mut state = self.state();
        let mut fences = state.fences(syncobjs)?;
        if !flags.for_submit && fences.iter().any(Option::is_none) {
            return Err(Errno::EINVAL);
        }
        let signalled = |fence: &Option<Fence>| fence.as_ref().is_some_and(Fence::is_signalled);
        let mut is_poll = deadline.remaining().is_zero();
        loop {
            let enough = !flags.all || fences.iter().all(signalled);
            if let Some(first) = fences.iter().position(signalled).filter(|_| enough) {
                return Ok(first);
            }
            if std::mem::take(&mut is_poll) && state.scheduler.outlasts_poll() {
                return Err(Errno::ETIME);
            }
            if state.run_next_chain(&self.file) {
                continue;
            }
            let remaining = deadline.remaining();
            if remaining.is_zero() {
                return Err(Errno::ETIME);
            }
            let any_shared = syncobjs.iter().any(|&handle| state.is_shared(handle));
            let nap = if any_shared { remaining.min(SHARED_POLL) } else { remaining };
            let woken = self.fence_attached.wait_timeout(state, nap);
            state = woken.unwrap_or_else(PoisonError::into_inner).0;
            for (fence, handle) in fences.iter_mut().zip(syncobjs).filter(|(f, _)| f.is_none()) {
                *fence = state.fence(*handle).ok().flatten();
            }
        }
    }

    fn reset_syncobjs(&self, syncobjs: &[SyncHandle]) -> Result<(), Errno> {
        self.set_fences(syncobjs, None)
    }

    fn signal_syncobjs(&self, syncobjs: &[SyncHandle]) -> Result<(), Errno> {
        self.set_fences(syncobjs, Some(Fence::signalled()))
    }

    fn fence_info(&self, syncobj: SyncHandle) -> Result<FenceInfo, Errno> {
        Ok(self.finished_fence(syncobj)?.info())
    }

    fn export_syncobj(&self, syncobj: SyncHandle) -> Result<OwnedFd, Errno> {
        let mut state = self.state();
        if let Some(fence) = state.fence(syncobj).or(Err(Errno::EINVAL))? {
            state.finish(&fence, &self.file);
        }
        // Whoever waits for it must now start looking by itself.
        self.fence_attached.notify_all();
        state.syncobjs.get_mut(syncobj.0)?.export()
    }

    fn import_syncobj(&self, file: BorrowedFd<'_>) -> Result<SyncHandle, Errno> {
        Ok(SyncHandle(self.state().syncobjs.insert(Syncobj::import(file)?)))
    }

    fn export_sync_file(&self, syncobj: SyncHandle) -> Result<OwnedFd, Errno> {
        syncobjs::to_sync_file(&self.finished_fence(syncobj)?)
    }

    fn import_sync_file(&self, syncobj: SyncHandle, file: BorrowedFd<'_>) -> Result<(), Errno> {
        self.set_fences(&[syncobj], Some(syncobjs::from_sync_file(file)?))
    }
}

fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|text| !text.is_empty())
}

/// A variable's value if it is set, or the text that is no such number.
fn number<T: FromStr>(name: &str) -> Result<Option<T>, OsString> {
    variable(name)
        .map(|text| text.to_str().and_then(|text| text.parse().ok()).ok_or(text))
        .transpose()
}

/// The number behind an error that came from a system call.
pub fn errno_of(error: std::io::Error) -> Errno {
    Errno::try_from(error).unwrap_or(Errno::EIO)
}
