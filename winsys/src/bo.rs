//! Buffer objects and their CPU mappings.

use std::fmt;
use std::sync::{Arc, OnceLock};

use memmap2::MmapRaw;

use crate::Sharing;
use crate::kernel::{BoFlags, BoHandle, Errno, Kernel, NewBo};

/// GPU memory. Its owner keeps it alive for as long as a job may use it.
pub struct Bo {
    kernel: Arc<dyn Kernel>,
    handle: BoHandle,
    address: u64,
    size: u32,
    /// Made on first use, since a 32-bit process has few addresses to spare.
    mapping: OnceLock<Mapping>,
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
        Self { kernel, handle, address, size, mapping: OnceLock::new(), sharing: OnceLock::new() }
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

    /// The CPU's view of the buffer, which lasts as long as the buffer does.
    #[inline]
    pub fn map(&self) -> Result<&Mapping, Errno> {
        self.mapping.get().map_or_else(|| self.map_first(), Ok)
    }

    #[cold]
    fn map_first(&self) -> Result<&Mapping, Errno> {
        let map = self.kernel.map_bo(self.handle, self.size)?;
        Ok(self.mapping.get_or_init(|| Mapping(map)))
    }
}

impl Drop for Bo {
    fn drop(&mut self) {
        self.mapping.take();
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

/// A buffer as the CPU sees it. On most boards it is write-combined, so reads are slow.
///
/// The GPU and the application write here too, so no reference into it is ever made.
#[derive(Debug)]
pub struct Mapping(pub(crate) MmapRaw);

impl Mapping {
    #[inline]
    pub fn as_ptr(&self) -> *mut u8 {
        self.0.as_mut_ptr()
    }

    /// Copies `bytes` in. Panics if they do not fit.
    #[inline]
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        // SAFETY: `span` checks the range, and no reference into the mapping exists.
        unsafe { self.span(offset, bytes.len()).copy_from(bytes.as_ptr(), bytes.len()) }
    }

    /// Fills `bytes` from the mapping. Panics if they reach past its end.
    #[inline]
    pub fn read(&self, offset: usize, bytes: &mut [u8]) {
        // SAFETY: `span` checks the range, and any bits are a valid `u8`.
        unsafe { self.span(offset, bytes.len()).copy_to(bytes.as_mut_ptr(), bytes.len()) }
    }

    #[inline]
    fn span(&self, offset: usize, len: usize) -> *mut u8 {
        let size = self.0.len();
        assert!(offset <= size && len <= size - offset, "an access runs past its mapping");
        self.as_ptr().wrapping_add(offset)
    }
}
