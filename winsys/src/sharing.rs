//! Buffers that cross into or out of an open node, as dma-bufs.

use std::collections::HashMap;
use std::os::fd::BorrowedFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use nix::unistd::{Whence, lseek64};

use crate::{Bo, BoHandle, DmaBuf, Errno, Kernel, NewBo};

/// Counts the users of one node's shared buffers, since each import of a buffer gives the same
/// handle and one close ends it. Make only one for a node.
pub struct Sharing {
    kernel: Arc<dyn Kernel>,
    /// Locked across each import and close, so that neither meets the other half done.
    users: Mutex<HashMap<BoHandle, usize>>,
}

impl Sharing {
    pub fn new(kernel: &Arc<dyn Kernel>) -> Arc<Self> {
        Arc::new(Self { kernel: Arc::clone(kernel), users: Mutex::default() })
    }

    pub fn kernel(&self) -> &Arc<dyn Kernel> {
        &self.kernel
    }

    pub fn export(self: &Arc<Self>, bo: &Bo) -> Result<DmaBuf, Errno> {
        self.count(&mut self.users(), bo);
        self.kernel.export_bo(bo.handle()).map(DmaBuf)
    }

    /// The whole of a dma-buf. Any other kind of file is `EINVAL`.
    pub fn import(self: &Arc<Self>, dma_buf: BorrowedFd<'_>) -> Result<Bo, Errno> {
        let mut users = self.users();
        let handle = self.kernel.import_bo(dma_buf)?;
        let describe = || {
            let size = lseek64(dma_buf, 0, Whence::SeekEnd)?.try_into().or(Err(Errno::EFBIG))?;
            let address = self.kernel.bo_address(handle)?;
            Ok(Bo::adopt(&self.kernel, NewBo { handle, address }, size))
        };
        let bo = describe();
        match &bo {
            Ok(bo) => self.count(&mut users, bo),
            Err(_) if !users.contains_key(&handle) => self.kernel.close_bo(handle)?,
            Err(_) => {}
        }
        bo
    }

    pub(crate) fn release(&self, handle: BoHandle) -> Result<(), Errno> {
        let mut users = self.users();
        match users.remove(&handle) {
            Some(count @ 2..) => _ = users.insert(handle, count - 1),
            _ => self.kernel.close_bo(handle)?,
        }
        Ok(())
    }

    fn count(self: &Arc<Self>, users: &mut HashMap<BoHandle, usize>, bo: &Bo) {
        if bo.sharing.set(Arc::clone(self)).is_ok() {
            *users.entry(bo.handle()).or_default() += 1;
        }
    }

    fn users(&self) -> MutexGuard<'_, HashMap<BoHandle, usize>> {
        self.users.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
