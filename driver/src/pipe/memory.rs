//! The application's GPU memory, and ranges of it.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ash::vk;
use embla_compiler::abi::Preload;
use embla_hw::GpuVa;
use embla_winsys::{Bo, BoFlags, Mapping};

use super::indices::IndexCache;
use super::mappings::Mappings;
use super::shortage::persist;
use super::{Device, Error, Result, lock};

/// Mapped bytes past the end of any buffer. The hardware may fill uniform registers from them, and
/// a clamped access to a tiny buffer may touch the first 32.
pub(crate) const SLACK: u64 = Preload::MAX_BYTES as u64;

/// The host gets at least this much of a memory, however little it asks for.
const LEAST_LENT: u64 = 16 << 20;

/// One allocation of GPU memory, zeroed.
///
/// Buffers, images and recorded commands may name it for longer than it [has pages](Self::free).
pub struct Memory {
    va: GpuVa,
    size: u64,
    pages: Mutex<Option<Pages>>,
    mappings: Arc<Mappings>,
    lent_to_host: AtomicBool,
    shaders_write: AtomicBool,
    pub(super) indices: Mutex<IndexCache>,
}

struct Pages {
    /// The mapping that the host has a pointer into.
    lent: Option<Mapping>,
    bo: Arc<Bo>,
}

impl Memory {
    pub fn new(device: &Device, size: u64) -> Result<Arc<Self>> {
        let bo = u32::try_from(size.saturating_add(SLACK))
            .ok()
            .and_then(|padded| Bo::new(&device.kernel, padded, BoFlags::NOEXEC).ok())
            .ok_or(Error::OutOfDeviceMemory)?;
        Ok(Self::of(device, Arc::new(bo), size))
    }

    /// The first `size` bytes of a buffer that other devices may write at any time.
    pub(crate) fn shared(device: &Device, bo: Arc<Bo>, size: u64) -> Arc<Self> {
        let memory = Self::of(device, bo, size);
        memory.allow_shader_writes();
        memory
    }

    fn of(device: &Device, bo: Arc<Bo>, size: u64) -> Arc<Self> {
        Arc::new(Self {
            va: GpuVa(bo.address()),
            size,
            pages: Mutex::new(Some(Pages { lent: None, bo })),
            mappings: Arc::clone(&device.mappings),
            lent_to_host: AtomicBool::new(false),
            shaders_write: AtomicBool::new(false),
            indices: Mutex::default(),
        })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn va(&self) -> GpuVa {
        self.va
    }

    /// Gives the pages and their addresses back. The GPU must be done with them.
    pub(crate) fn free(&self) {
        if let Some(pages) = lock(&self.pages).take() {
            self.mappings.forget(&pages.bo);
        }
        self.changed();
    }

    pub(crate) fn bo(&self) -> Result<Arc<Bo>> {
        lock(&self.pages).as_ref().map(|pages| Arc::clone(&pages.bo)).ok_or(Error::Freed)
    }

    /// Lends the first `size` bytes, coherent, to the host until [`Self::unmap`].
    pub(crate) fn map(&self, size: u64) -> Result<*mut u8> {
        let mut pages = lock(&self.pages);
        let Pages { lent, bo } = pages.as_mut().ok_or(Error::Freed)?;
        // Programs do map a memory twice, though Vulkan forbids it, and go on using both pointers.
        let size = size.max(self.size.min(LEAST_LENT));
        let mapping = match lent {
            Some(mapping) if mapping.size() as u64 >= size => mapping,
            Some(_) => return Err(Error::MapFailed),
            None => lent.insert(self.mappings.take(bo, size as u32).or(Err(Error::MapFailed))?),
        };
        self.lent_to_host.store(true, Relaxed);
        Ok(mapping.as_ptr())
    }

    pub(crate) fn unmap(&self) {
        self.changed();
        self.lent_to_host.store(false, Relaxed);
        if let Some(Pages { lent, bo }) = &mut *lock(&self.pages)
            && let Some(mapping) = lent.take()
        {
            self.mappings.keep(bo, mapping);
            self.mappings.shrink_to_budget();
        }
    }

    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.access(offset + bytes.len() as u64, |mapping| mapping.read(offset as usize, bytes))
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.access(offset + bytes.len() as u64, |mapping| mapping.write(offset as usize, bytes))?;
        self.changed();
        Ok(())
    }

    /// Shows `visit` a mapping of at least the first `size` bytes.
    fn access(&self, size: u64, mut visit: impl FnMut(&mut Mapping)) -> Result<()> {
        let attempt = || {
            let mut pages = lock(&self.pages);
            let Some(Pages { lent, bo }) = &mut *pages else { return Ok(Err(Error::Freed)) };
            match lent.as_mut().filter(|mapping| mapping.size() as u64 >= size) {
                Some(mapping) => visit(mapping),
                None => {
                    let mut mapping = self.mappings.take(bo, size as u32)?;
                    visit(&mut mapping);
                    self.mappings.keep(bo, mapping);
                }
            }
            Ok(Ok(()))
        };
        persist(attempt).or(Err(Error::MapFailed))?
    }

    /// Call when binding a buffer with a storage usage, whose writes no command announces, or
    /// when sharing the memory.
    pub(crate) fn allow_shader_writes(&self) {
        self.shaders_write.store(true, Relaxed);
    }

    pub(super) fn shaders_may_write(&self) -> bool {
        self.shaders_write.load(Relaxed)
    }

    /// Whether it can change without a call to [`Self::changed`].
    pub(super) fn changes_unseen(&self) -> bool {
        self.shaders_may_write() || self.lent_to_host.load(Relaxed)
    }

    pub(super) fn changed(&self) {
        lock(&self.indices).clear();
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.free();
    }
}

/// Bytes of a memory: a bound buffer, or a part of one.
#[derive(Clone)]
pub struct BufferSlice {
    pub memory: Arc<Memory>,
    pub offset: u64,
    pub size: u64,
}

impl BufferSlice {
    pub fn whole(memory: &Arc<Memory>) -> Self {
        Self { memory: Arc::clone(memory), offset: 0, size: memory.size }
    }

    /// A part of this slice, cut short at its end; `size` may be `WHOLE_SIZE`.
    pub fn slice(&self, offset: u64, size: u64) -> Self {
        let GpuRange { va, size } = self.range(offset, size);
        Self { memory: Arc::clone(&self.memory), offset: va - self.memory.va(), size }
    }

    /// The same part, for the GPU alone.
    pub fn range(&self, offset: u64, size: u64) -> GpuRange {
        const _: () = assert!(vk::WHOLE_SIZE == u64::MAX);
        let offset = offset.min(self.size);
        GpuRange { va: self.va() + offset, size: size.min(self.size - offset) }
    }

    pub fn va(&self) -> GpuVa {
        self.memory.va() + self.offset
    }
}

/// Bytes that only the GPU reads or writes. The default is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GpuRange {
    pub va: GpuVa,
    pub size: u64,
}
