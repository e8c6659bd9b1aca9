//! Fences and semaphores, and the payloads that they import and export.
//!
//! A shared payload is a kernel sync object that the queue's thread signals when work has ended,
//! and waits for before it starts any. A sync file is the GPU's own fence, where one is pending.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ash::{prelude::VkResult, vk};
use embla_winsys::{Errno, Syncobj};

use super::external::{export_failed, import_failed};
use super::queue::PromisedFile;
use super::{Device, Submission, SyncHandleType, SyncPoint};
use crate::lock;
use crate::resource::Counter;

/// The state of a fence or a binary semaphore.
pub struct Payload(Mutex<State>);

struct State {
    /// A semaphore that is not shared needs none. Its signal is submitted before its wait, to the
    /// only queue, which keeps that order; and an acquired image is free once the call returns.
    permanent: Option<SyncPoint>,
    temporary: Option<SyncPoint>,
    exports_sync_files: bool,
    /// The sync file of the signal that was submitted last, unless the payload is shared.
    promised: Option<PromisedFile>,
}

impl State {
    fn active(&self) -> Option<&SyncPoint> {
        self.temporary.as_ref().or(self.permanent.as_ref())
    }
}

impl Payload {
    fn new(
        device: &Device,
        local: Option<SyncPoint>,
        exports: &[SyncHandleType],
    ) -> VkResult<Self> {
        let mut permanent = local;
        if exports.contains(&SyncHandleType::Opaque) {
            let signalled = permanent.is_some_and(|point| point.is_reached());
            let syncobj =
                Syncobj::new(device.kernel()).and_then(|it| it.set(signalled).map(|()| it));
            let syncobj = syncobj.or(Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY))?;
            permanent = Some(SyncPoint::Shared(Arc::new(syncobj)));
        }
        let exports_sync_files = exports.contains(&SyncHandleType::SyncFile);
        Ok(Self(Mutex::new(State {
            permanent,
            temporary: None,
            exports_sync_files,
            promised: None,
        })))
    }

    /// A sync file of `None` has signalled. The file stays the caller's.
    pub fn import(
        &self,
        device: &Device,
        handle_type: SyncHandleType,
        file: Option<BorrowedFd<'_>>,
        temporary: bool,
    ) -> VkResult<()> {
        let syncobj = match (handle_type, file) {
            (SyncHandleType::Opaque, Some(file)) => Syncobj::import(device.kernel(), file),
            (SyncHandleType::Opaque, None) => Err(Errno::EBADF),
            (SyncHandleType::SyncFile, Some(file)) => {
                Syncobj::from_sync_file(device.kernel(), file)
            }
            (SyncHandleType::SyncFile, None) => Syncobj::new(device.kernel()),
        };
        let point = Some(SyncPoint::Shared(Arc::new(syncobj.map_err(import_failed)?)));
        let mut state = lock(&self.0);
        match temporary {
            true => state.temporary = point,
            false => (state.permanent, state.temporary) = (point, None),
        }
        Ok(())
    }

    /// The caller resets the payload after taking a sync file.
    fn export(&self, device: &Device, handle_type: SyncHandleType) -> VkResult<OwnedFd> {
        let (active, promised) = {
            let state = lock(&self.0);
            (state.active().cloned(), state.promised.clone())
        };
        let file = match (handle_type, &active) {
            (SyncHandleType::Opaque, Some(SyncPoint::Shared(syncobj))) => syncobj.export(),
            (SyncHandleType::Opaque, _) => Err(Errno::EINVAL),
            (_, Some(point @ SyncPoint::Shared(syncobj))) => match syncobj.sync_file() {
                // No fence has arrived yet.
                Err(Errno::EINVAL) => {
                    device.wait(std::slice::from_ref(point), true, Duration::MAX)?;
                    syncobj.sync_file()
                }
                file => file,
            },
            _ => {
                match promised.as_ref().map(|it| it.wait(device.timeline())).transpose()?.flatten()
                {
                    Some(file) => file.try_clone_to_owned().or(Err(Errno::EMFILE)),
                    None => {
                        Syncobj::new(device.kernel()).and_then(|signalled| signalled.sync_file())
                    }
                }
            }
        };
        file.map_err(export_failed)
    }

    pub(super) fn signal_after(&self, submission: &mut Submission) {
        let mut state = lock(&self.0);
        let is_shared = matches!(state.active(), Some(SyncPoint::Shared(_)));
        state.promised =
            (state.exports_sync_files && !is_shared).then(|| submission.export_sync_file());
        submission.reach(state.active().cloned());
    }

    /// Signals from the host.
    pub fn signal(&self, device: &Device) {
        let active = lock(&self.0).active().cloned();
        active.inspect(|point| device.signal(point));
    }

    /// What a wait on a semaphore must wait for, and then clear.
    fn consume(&self) -> Option<SyncPoint> {
        let mut state = lock(&self.0);
        state.promised = None;
        state.temporary.take().or_else(|| state.permanent.clone())
    }
}

/// The application hears of a failure, so it loses nothing.
fn clear(point: &SyncPoint) -> VkResult<()> {
    let cleared = point.clear().inspect_err(|error| log::warn!("{}", error.clone().into_cause()));
    cleared.or(Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY))
}

pub struct Fence(Payload);

impl Fence {
    pub fn new(device: &Device, signalled: bool, exports: &[SyncHandleType]) -> VkResult<Self> {
        Payload::new(device, Some(SyncPoint::flag(signalled)), exports).map(Self)
    }

    pub fn payload(&self) -> &Payload {
        &self.0
    }

    pub fn point(&self) -> SyncPoint {
        lock(&self.0.0).active().cloned().expect("a fence always has a payload")
    }

    pub fn reset(&self) -> VkResult<()> {
        let mut state = lock(&self.0.0);
        (state.temporary, state.promised) = (None, None);
        match &state.permanent {
            Some(shared @ SyncPoint::Shared(_)) => clear(shared)?,
            // After an export the old flag's signal may still be pending.
            _ => state.permanent = Some(SyncPoint::flag(false)),
        }
        Ok(())
    }

    pub fn export(&self, device: &Device, handle_type: SyncHandleType) -> VkResult<OwnedFd> {
        let file = self.0.export(device, handle_type)?;
        if handle_type == SyncHandleType::SyncFile {
            self.reset()?;
        }
        Ok(file)
    }
}

pub enum Semaphore {
    Binary(Payload),
    /// A timeline is never shared: Panfrost has no timeline sync objects.
    Timeline(Arc<Counter>),
}

impl Semaphore {
    pub fn binary(device: &Device, exports: &[SyncHandleType]) -> VkResult<Self> {
        Payload::new(device, None, exports).map(Self::Binary)
    }

    pub fn timeline(initial: u64) -> Self {
        Self::Timeline(Counter::new(initial))
    }

    pub fn payload(&self) -> VkResult<&Payload> {
        match self {
            Self::Binary(payload) => Ok(payload),
            Self::Timeline(_) => Err(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE),
        }
    }

    /// A timeline's point.
    pub fn point(&self, value: u64) -> Option<SyncPoint> {
        match self {
            Self::Binary(_) => None,
            Self::Timeline(counter) => Some(SyncPoint::Counter { counter: counter.clone(), value }),
        }
    }

    pub fn value(&self) -> u64 {
        match self {
            Self::Binary(_) => 0,
            Self::Timeline(counter) => counter.value(),
        }
    }

    pub fn export(&self, device: &Device, handle_type: SyncHandleType) -> VkResult<OwnedFd> {
        let file = self.payload()?.export(device, handle_type)?;
        if handle_type == SyncHandleType::SyncFile {
            self.consume(0).iter().try_for_each(clear)?;
        }
        Ok(file)
    }

    /// What a wait has to wait for, beyond the queue's own order.
    pub(super) fn consume(&self, value: u64) -> Option<SyncPoint> {
        match self {
            Self::Binary(payload) => payload.consume(),
            Self::Timeline(_) => self.point(value),
        }
    }
}
