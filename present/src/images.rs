//! A chain's buffers, and the two ways out of them: as dma-bufs, or by a copy.

use std::fs::File;
use std::io;
use std::sync::Arc;

use embla_winsys::{Bo, BoFlags, DmaBuf, Errno, Sharing};
use memmap2::MmapMut;
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::{Error, Result, Size};

pub(crate) const PIXEL_BYTES: u32 = 4;

/// How a frame lies in its buffer, from the first byte on.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub size: Size,
    /// Bytes from one row to the next.
    pub stride: u32,
}

impl Layout {
    pub fn bytes(self) -> u32 {
        self.stride * self.size.height
    }

    /// Of a row without its padding.
    pub(crate) fn row_bytes(self) -> usize {
        (self.size.width * PIXEL_BYTES) as usize
    }
}

#[derive(Clone)]
pub(crate) struct Images {
    pub(crate) layout: Layout,
    pub(crate) buffers: Vec<Arc<Bo>>,
    sharing: Arc<Sharing>,
}

impl Images {
    /// In the GPU's own memory.
    pub(crate) fn allocate(sharing: &Arc<Sharing>, layout: Layout, count: usize) -> Result<Self> {
        let allocate = |_| Bo::new(sharing.kernel(), layout.bytes(), BoFlags::NOEXEC).map(Arc::new);
        let buffers = (0..count).map(allocate).collect::<Result<_, _>>();
        Ok(Self { layout, buffers: buffers.map_err(Error::OutOfMemory)?, sharing: sharing.clone() })
    }

    /// The images as dma-bufs, or none if the process has no descriptors to spare.
    pub(crate) fn export(&self) -> Option<Vec<DmaBuf>> {
        let files = self.buffers.iter().map(|bo| self.sharing.export(bo)).collect::<Result<_, _>>();
        files.inspect_err(|error| log::warn!("cannot export a swapchain's images: {error}")).ok()
    }

    /// Copies a finished frame, leaving no gaps between rows.
    pub(crate) fn copy(&self, image: usize, to: &mut SharedMemory) -> Result<()> {
        let from = self.buffers[image].map().map_err(Error::OutOfMemory)?;
        for (y, row) in to.pixels.chunks_exact_mut(self.layout.row_bytes()).enumerate() {
            from.read(y * self.layout.stride as usize, row);
        }
        Ok(())
    }
}

/// Room for the copy of one frame, which a server can map too.
pub(crate) struct SharedMemory {
    pub(crate) pixels: MmapMut,
}

impl SharedMemory {
    /// Also gives the file to hand to the server.
    pub(crate) fn new(layout: Layout) -> Result<(Self, File)> {
        let create = || {
            let file = File::from(memfd_create("embla-frame", MFdFlags::MFD_CLOEXEC)?);
            file.set_len(layout.row_bytes() as u64 * u64::from(layout.size.height))?;
            // SAFETY: the file has no name, and the server maps it only to read.
            Ok((Self { pixels: unsafe { MmapMut::map_mut(&file) }? }, file))
        };
        create().map_err(out_of_memory)
    }
}

pub(crate) fn out_of_memory(error: io::Error) -> Error {
    Error::OutOfMemory(error.raw_os_error().map_or(Errno::ENOMEM, Errno::from_raw))
}
