//! Binary sync objects.

use std::fmt;
use std::sync::Arc;

use crate::kernel::{Deadline, Errno, FenceStatus, Kernel, SyncHandle, WaitFlags};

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

    pub fn handle(&self) -> SyncHandle {
        self.handle
    }

    /// Waits for the fence, and says whether it signalled in time. A failed job's fence does too.
    pub fn wait(&self, deadline: Deadline) -> Result<bool, Errno> {
        match self.kernel.wait_syncobjs(&[self.handle], deadline, WaitFlags::default()) {
            Ok(_) => Ok(true),
            Err(Errno::ETIME) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Whether the chain behind the fence has ended, and how.
    pub fn status(&self) -> Result<FenceStatus, Errno> {
        self.kernel.fence_status(self.handle)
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
