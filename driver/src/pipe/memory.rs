//! The application's GPU memory, and ranges of it.

use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ash::vk;
use embla_compiler::abi::Preload;
use embla_hw::GpuVa;
use embla_winsys::{Bo, BoFlags, Mapping};

use super::indices::IndexCache;
use super::shortage::persist;
use super::{Device, Error, Result, lock};

/// Mapped bytes past the end of any buffer. The hardware may fill uniform registers from them, and
/// a clamped access to a tiny buffer may touch the first 32.
pub(crate) const SLACK: u64 = Preload::MAX_BYTES as u64;

/// One allocation of GPU memory, zeroed.
pub struct Memory {
    pub(crate) bo: Arc<Bo>,
    size: u64,
    lent_to_host: AtomicBool,
    shaders_write: AtomicBool,
    pub(super) indices: Mutex<IndexCache>,
}

impl Memory {
    pub fn new(device: &Arc<Device>, size: u64) -> Result<Arc<Self>> {
        let bo = u32::try_from(size.saturating_add(SLACK))
            .ok()
            .and_then(|padded| Bo::new(&device.kernel, padded, BoFlags::NOEXEC).ok())
            .ok_or(Error::OutOfDeviceMemory)?;
        Ok(Self::of(Arc::new(bo), size))
    }

    /// The first `size` bytes of a buffer that other devices may write at any time.
    pub(crate) fn shared(bo: Arc<Bo>, size: u64) -> Arc<Self> {
        let memory = Self::of(bo, size);
        memory.allow_shader_writes();
        memory
    }

    fn of(bo: Arc<Bo>, size: u64) -> Arc<Self> {
        Arc::new(Self {
            bo,
            size,
            lent_to_host: AtomicBool::new(false),
            shaders_write: AtomicBool::new(false),
            indices: Mutex::default(),
        })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn va(&self) -> GpuVa {
        GpuVa(self.bo.address())
    }

    /// Lends the whole memory, coherent, to the host until [`Self::unmap`].
    pub fn map(&self) -> Result<NonNull<u8>> {
        let pointer = NonNull::new(self.mapping()?.as_ptr()).ok_or(Error::MapFailed)?;
        self.lent_to_host.store(true, Relaxed);
        Ok(pointer)
    }

    pub fn unmap(&self) {
        self.changed();
        self.lent_to_host.store(false, Relaxed);
    }

    pub fn read(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.mapping()?.read(offset as usize, bytes);
        Ok(())
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.mapping()?.write(offset as usize, bytes);
        self.changed();
        Ok(())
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

    pub(crate) fn mapping(&self) -> Result<&Mapping> {
        persist(|| self.bo.map()).or(Err(Error::MapFailed))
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
