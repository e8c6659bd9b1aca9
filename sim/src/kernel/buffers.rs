//! Buffer objects: ranges of the model's memfd, mapped into the GPU's address space.

use std::fs::File;
use std::sync::Arc;

use embla_winsys::{BoFlags, BoHandle, Errno, NewBo};
use memmap2::MmapOptions;
use rustix::fs::{FallocateFlags, fallocate};

use super::addresses::Addresses;
use super::handles::Handles;
use super::scheduler::Fence;
use crate::memory::{Memory, PAGE_SIZE};

/// DRM's fake offsets start here, so a program that keeps one in 32 bits fails.
const FIRST_FILE_OFFSET: u64 = 1 << 32;
const HUGE_PAGE_SIZE: u64 = 2 << 20;

pub(super) struct Buffer {
    pub(super) address: u64,
    /// The fence of the last submit that listed it.
    pub(super) last_use: Fence,
    size: u64,
    file_offset: u64,
    heap: bool,
}

impl Buffer {
    pub(super) fn mmap_offset(&self) -> Result<u64, Errno> {
        if self.heap { Err(Errno::EINVAL) } else { Ok(self.file_offset) }
    }
}

pub(super) struct Buffers {
    memory: Memory,
    addresses: Addresses,
    open: Handles<Buffer>,
    /// Closed, but listed by a chain that has yet to run.
    retired: Vec<Buffer>,
    /// The file is sparse and its offsets are never reused, so every new buffer is zero.
    file_len: u64,
}

impl Buffers {
    pub(super) fn new() -> Self {
        Self {
            memory: Memory::new(),
            addresses: Addresses::new(),
            open: Handles::default(),
            retired: Vec::new(),
            file_len: FIRST_FILE_OFFSET,
        }
    }

    pub(super) fn memory(&self) -> &Memory {
        &self.memory
    }

    pub(super) fn get(&self, bo: BoHandle) -> Result<&Buffer, Errno> {
        self.open.get(bo.0)
    }

    pub(super) fn get_mut(&mut self, bo: BoHandle) -> Result<&mut Buffer, Errno> {
        self.open.get_mut(bo.0)
    }

    pub(super) fn create(
        &mut self,
        file: &File,
        size: u32,
        flags: BoFlags,
    ) -> Result<NewBo, Errno> {
        if size == 0 || ![BoFlags::EXECUTABLE, BoFlags::NOEXEC, BoFlags::HEAP].contains(&flags) {
            return Err(Errno::EINVAL);
        }
        let (executable, heap) = (flags == BoFlags::EXECUTABLE, flags == BoFlags::HEAP);
        let size = u64::from(size).next_multiple_of(if heap { HUGE_PAGE_SIZE } else { PAGE_SIZE });
        let alignment = match size {
            _ if executable => size,
            HUGE_PAGE_SIZE.. => HUGE_PAGE_SIZE,
            _ => PAGE_SIZE,
        };

        let file_offset = self.file_len;
        let len = usize::try_from(size).map_err(|_| Errno::ENOMEM)?;
        let host = file
            .set_len(file_offset + size)
            .and_then(|()| MmapOptions::new().offset(file_offset).len(len).map_raw(file))
            .map_err(|_| Errno::ENOMEM)?;
        let address = self.addresses.take(size, alignment).ok_or(Errno::ENOSPC)?;
        self.file_len += size;
        self.memory.map(address, Arc::new(host), executable);
        let buffer = Buffer { address, last_use: Fence::signalled(), size, file_offset, heap };
        Ok(NewBo { handle: BoHandle(self.open.insert(buffer)), address })
    }

    pub(super) fn close(&mut self, file: &File, bo: BoHandle) -> Result<(), Errno> {
        let buffer = self.open.remove(bo.0)?;
        if buffer.last_use.is_signalled() {
            self.free(file, &buffer);
        } else {
            self.retired.push(buffer);
        }
        Ok(())
    }

    /// Frees the closed buffers whose last chain has run.
    pub(super) fn free_retired(&mut self, file: &File) {
        let idle: Vec<_> = self.retired.extract_if(.., |b| b.last_use.is_signalled()).collect();
        idle.iter().for_each(|buffer| self.free(file, buffer));
    }

    fn free(&mut self, file: &File, buffer: &Buffer) {
        self.memory.unmap(buffer.address);
        self.addresses.release(buffer.address);
        let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        if let Err(error) = fallocate(file, punch, buffer.file_offset, buffer.size) {
            log::warn!("cannot return a buffer's pages to the host: {error}");
        }
    }
}
