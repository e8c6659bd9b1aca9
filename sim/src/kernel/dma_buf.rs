//! Dma-bufs, as memory files that are sealed at their size.
//!
//! Like the real thing, one can be mapped, measured with `lseek`, polled and sent to another
//! process. It carries no fences, so it always polls as idle.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::ptr;

use embla_winsys::Errno;
use memmap2::MmapOptions;
use rustix::fs::{
    MemfdFlags, SealFlags, fcntl_add_seals, fcntl_get_seals, fstat, major, memfd_create, minor,
};
use rustix::mm::{MapFlags, ProtFlags, mmap};

use super::errno_of;
use crate::memory::PAGE_SIZE;

const SEALS: SealFlags = SealFlags::SHRINK.union(SealFlags::GROW);

/// The pages of a buffer that devices share.
pub struct DmaBuf {
    file: File,
    size: u64,
    /// The file's device and inode.
    pub(super) identity: (u64, u64),
}

impl DmaBuf {
    /// Makes at least `size` zeroed bytes, as another device's driver would.
    pub fn new(size: u64) -> Result<Self, Errno> {
        let create = || {
            let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
            let file = File::from(memfd_create("dmabuf", flags)?);
            file.set_len(size.next_multiple_of(PAGE_SIZE))?;
            fcntl_add_seals(&file, SEALS)?;
            Ok(file)
        };
        Self::open(create().map_err(errno_of)?.as_fd())
    }

    /// Any other kind of file is `EINVAL`.
    pub(super) fn open(file: BorrowedFd<'_>) -> Result<Self, Errno> {
        let status = fstat(file).or(Err(Errno::EBADF))?;
        let size = status.st_size.cast_unsigned();
        let is_sealed = fcntl_get_seals(file).is_ok_and(|seals| seals.contains(SEALS));
        if !is_sealed || size == 0 || !size.is_multiple_of(PAGE_SIZE) {
            return Err(Errno::EINVAL);
        }
        let file = file.try_clone_to_owned().map_err(errno_of)?.into();
        Ok(Self { file, size, identity: (status.st_dev, status.st_ino) })
    }

    /// Takes the place of `size` bytes at `offset` in another file: their contents, and every
    /// mapping of them in this process. Two files cannot share pages, so an export must move them.
    pub(super) fn replacing(old: &File, offset: u64, size: u64) -> Result<Self, Errno> {
        let new = Self::new(size)?;
        new.copy_from(old, offset)
            .and_then(|()| new.take_mappings(old, offset))
            .map_err(errno_of)?;
        Ok(new)
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    fn copy_from(&self, old: &File, offset: u64) -> io::Result<()> {
        let pages = MmapOptions::new().offset(offset).len(self.size as usize).map_raw(old)?;
        // SAFETY: the mapping has that length, and only the kernel reads through the slice.
        self.file
            .write_all_at(unsafe { std::slice::from_raw_parts(pages.as_ptr(), pages.len()) }, 0)
    }

    fn take_mappings(&self, old: &File, first: u64) -> io::Result<()> {
        let status = fstat(old)?;
        let device = format!("{:02x}:{:02x}", major(status.st_dev), minor(status.st_dev));
        let inode = status.st_ino.to_string();
        let number = |text| u64::from_str_radix(text, 16).map_err(io::Error::other);
        for line in String::from_utf8_lossy(&fs::read("/proc/self/maps")?).lines() {
            let fields = Vec::from_iter(line.split([' ', '-']).filter(|field| !field.is_empty()));
            // A dash among the permissions splits them too, so the rest is found from the device.
            let Some(at) = fields.windows(2).position(|pair| pair == [&*device, &*inode]) else {
                continue;
            };
            let (start, end, offset) =
                (number(fields[0])?, number(fields[1])?, number(fields[at - 1])?);
            // Neighbouring buffers may have been merged into one line.
            let (from, to) = (offset.max(first), (offset + end - start).min(first + self.size));
            if from < to {
                let address = ptr::without_provenance_mut((start + from - offset) as usize);
                let access = ProtFlags::READ | ProtFlags::WRITE;
                let flags = MapFlags::SHARED | MapFlags::FIXED;
                // SAFETY: this replaces a mapping of the buffer with one of equal contents.
                unsafe {
                    mmap(address, (to - from) as usize, access, flags, &self.file, from - first)
                }?;
            }
        }
        Ok(())
    }
}
