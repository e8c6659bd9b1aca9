//! A chain's buffers, and the two ways out of them: as dma-bufs, or by a copy.

use std::fs::File;
use std::io;
use std::sync::{Arc, OnceLock};

use drm::buffer::DrmModifier;
use embla_winsys::{Bo, BoFlags, DmaBuf, Errno, Mapping, Sharing};

use crate::{Error, Result, Size};

pub(crate) const PIXEL_BYTES: u32 = 4;

/// How a frame lies in its buffer, from the first byte on.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub size: Size,
    /// Bytes from one row to the next. For AFBC, importers take those of a row of whole superblocks
    /// as if it were linear (`panfrost_get_legacy_stride` in Mesa's `pan_layout.c`).
    pub stride: u32,
    pub bytes: u32,
    /// As in `drm_fourcc.h`.
    pub modifier: u64,
}

impl Layout {
    pub(crate) fn is_linear(self) -> bool {
        self.modifier == u64::from(DrmModifier::Linear)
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
    /// Made by the first copy of each image.
    mappings: Arc<[OnceLock<Mapping>]>,
    sharing: Arc<Sharing>,
}

impl Images {
    /// In the GPU's own memory.
    pub(crate) fn allocate(sharing: &Arc<Sharing>, layout: Layout, count: usize) -> Result<Self> {
        let allocate = |_| Bo::new(sharing.kernel(), layout.bytes, BoFlags::NOEXEC).map(Arc::new);
        let buffers = (0..count).map(allocate).collect::<Result<_, _>>();
        Ok(Self::of(sharing, layout, buffers.map_err(Error::OutOfMemory)?))
    }

    pub(crate) fn of(sharing: &Arc<Sharing>, layout: Layout, buffers: Vec<Arc<Bo>>) -> Self {
        let mappings = buffers.iter().map(|_| OnceLock::new()).collect();
        Self { layout, buffers, mappings, sharing: Arc::clone(sharing) }
    }

    /// The images as dma-bufs, or none if the process has no descriptors to spare.
    pub(crate) fn export(&self) -> Option<Vec<DmaBuf>> {
        let files = self.buffers.iter().map(|bo| self.sharing.export(bo)).collect::<Result<_, _>>();
        files.inspect_err(|error| log::warn!("cannot export a swapchain's images: {error}")).ok()
    }

    /// Copies a finished linear frame, leaving no gaps between rows.
    pub(crate) fn copy(&self, image: usize, to: &mut Mapping) -> Result<()> {
        let (from, row) = (self.mapping(image)?, self.layout.row_bytes());
        for y in 0..self.layout.size.height as usize {
            to.copy_from(y * row, from, y * self.layout.stride as usize, row);
        }
        Ok(())
    }

    /// Fills `rows` from a finished linear frame, starting at row `first` and leaving no gaps.
    pub(crate) fn read(&self, image: usize, first: usize, rows: &mut [u8]) -> Result<()> {
        let from = self.mapping(image)?;
        for (y, row) in (first..).zip(rows.chunks_exact_mut(self.layout.row_bytes())) {
            from.read(y * self.layout.stride as usize, row);
        }
        Ok(())
    }

    /// Room for the copy of one frame, and the file by which a server maps it.
    pub(crate) fn shared_memory(&self) -> Result<(Mapping, File)> {
        let size = self.layout.row_bytes() * self.layout.size.height as usize;
        Mapping::shared(size).map_err(Error::OutOfMemory)
    }

    fn mapping(&self, image: usize) -> Result<&Mapping> {
        if let Some(mapping) = self.mappings[image].get() {
            return Ok(mapping);
        }
        let mapping = self.buffers[image].map().map_err(Error::OutOfMemory)?;
        Ok(self.mappings[image].get_or_init(|| mapping))
    }
}

pub(crate) fn out_of_memory(error: io::Error) -> Error {
    Error::OutOfMemory(error.raw_os_error().map_or(Errno::ENOMEM, Errno::from_raw))
}
