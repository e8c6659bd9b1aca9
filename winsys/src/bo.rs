//! Buffer objects.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::kernel::{BoFlags, BoHandle, Errno, Kernel, NewBo};
use crate::{Mapping, Sharing};

/// GPU memory. Its owner keeps it alive for as long as a job may use it.
pub struct Bo {
    kernel: Arc<dyn Kernel>,
    handle: BoHandle,
    address: u64,
    size: u32,
    /// Set once the buffer is a dma-buf, whose handle others may come to hold too.
    pub(crate) sharing: OnceLock<Arc<Sharing>>,
}

impl Bo {
    /// Allocates `size` zeroed bytes.
    pub fn new(kernel: &Arc<dyn Kernel>, size: u32, flags: BoFlags) -> Result<Self, Errno> {
        Ok(Self::adopt(kernel, kernel.create_bo(size, flags)?, size))
    }

    /// Takes over a handle of this kernel's.
    pub fn adopt(kernel: &Arc<dyn Kernel>, bo: NewBo, size: u32) -> Self {
        let (NewBo { handle, address }, kernel) = (bo, Arc::clone(kernel));
        Self { kernel, handle, address, size, sharing: OnceLock::new() }
    }

    pub fn handle(&self) -> BoHandle {
        self.handle
    }

    /// The GPU's address of the first byte.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    /// A new view of the whole buffer for the CPU.
    pub fn map(&self) -> Result<Mapping, Errno> {
        self.map_first(self.size)
    }

    /// A new view of the first `size` bytes. Linux maps a buffer only from its start
    /// (`drm_gem_mmap`).
    pub fn map_first(&self, size: u32) -> Result<Mapping, Errno> {
        self.kernel.map_bo(self.handle, size).map(Mapping::new)
    }
}

impl Drop for Bo {
    fn drop(&mut self) {
        let closed = match self.sharing.get() {
            Some(sharing) => sharing.release(self.handle),
            None => self.kernel.close_bo(self.handle),
        };
        if let Err(error) = closed {
            log::warn!("cannot close {self:?}: {error}");
        }
    }
}

impl fmt::Debug for Bo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "buffer {} ({:#x} bytes at {:#x})", self.handle.0, self.size, self.address)
    }
}
