//! Binary sync objects.

use std::fmt;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use crate::kernel::{Deadline, Errno, FenceInfo, Kernel, SyncHandle, WaitFlags};

/// Holds the fence of the last submit that named it as its signal.
pub struct Syncobj {
    kernel: Arc<dyn Kernel>,
    handle: SyncHandle,
}

impl Syncobj {
    /// Makes one that starts out signalled, so that it can always be waited on.
    pub fn new(kernel: &Arc<dyn Kernel>) -> Result<Self, Errno> {
        Ok(Self { handle: kernel.create_syncobj(true)?, kernel: Arc::clone(kernel) })
    }

    /// The sync object behind a file that [`Self::export`] made, maybe in another process.
    pub fn import(kernel: &Arc<dyn Kernel>, file: BorrowedFd<'_>) -> Result<Self, Errno> {
        Ok(Self { handle: kernel.import_syncobj(file)?, kernel: Arc::clone(kernel) })
    }

    /// Makes one that holds a sync file's fence.
    pub fn from_sync_file(kernel: &Arc<dyn Kernel>, file: BorrowedFd<'_>) -> Result<Self, Errno> {
        let syncobj = Self::new(kernel)?;
        kernel.import_sync_file(syncobj.handle, file).map(|()| syncobj)
    }

    pub fn export(&self) -> Result<OwnedFd, Errno> {
        self.kernel.export_syncobj(self.handle)
    }

    /// The fence that it holds now.
    pub fn sync_file(&self) -> Result<OwnedFd, Errno> {
        self.kernel.export_sync_file(self.handle)
    }

    /// Gives it a signalled fence, or takes its fence away.
    pub fn set(&self, signalled: bool) -> Result<(), Errno> {
        match signalled {
            true => self.kernel.signal_syncobjs(&[self.handle]),
            false => self.kernel.reset_syncobjs(&[self.handle]),
        }
    }

    pub fn handle(&self) -> SyncHandle {
        self.handle
    }

    /// Waits for a fence to arrive and signal, as a failed job's does too. Says if it did in time.
    pub fn wait(&self, deadline: Deadline) -> Result<bool, Errno> {
        let flags = WaitFlags { all: false, for_submit: true };
        match self.kernel.wait_syncobjs(&[self.handle], deadline, flags) {
            Ok(_) => Ok(true),
            Err(Errno::ETIME) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Whether the chain behind the fence has ended, and how and when.
    pub fn info(&self) -> Result<FenceInfo, Errno> {
        self.kernel.fence_info(self.handle)
    }
}

impl Drop for Syncobj {
    fn drop(&mut self) {
        if let Err(error) = self.kernel.destroy_syncobj(self.handle) {
            log::warn!("cannot destroy {self:?}: {error}");
        }
    }
}

impl fmt::Debug for Syncobj {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sync object {}", self.handle.0)
    }
}
