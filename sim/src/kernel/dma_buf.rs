//! Dma-bufs, as memory files that are sealed at their size.
//!
//! Like the real thing, one can be mapped, measured with `lseek`, polled and sent to another
//! process. Every fence that can be added to it has signalled, so it always polls as idle.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::fs::FileExt;
use std::ptr;

use embla_winsys::Errno;
use rustix::fs::{
    MemfdFlags, SealFlags, fcntl_add_seals, fcntl_get_seals, fstat, major, memfd_create, minor,
};
use rustix::mm::{MapFlags, ProtFlags, mmap};

use super::errno_of;
use crate::memory::PAGE_SIZE;

const SEALS: SealFlags = SealFlags::SHRINK.union(SealFlags::GROW);

/// Whose driver made a dma-buf.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exporter {
    Gpu,
    /// The same, of a buffer that the CPU caches.
    GpuCached,
    Display,
}

impl Exporter {
    /// The `exp_name` that Linux shows. DRM's helpers say `drm`, as they did for Panfrost before it
    /// had `panfrost_gem_prime_export`. A driver must know both, so the model shows both.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gpu | Self::GpuCached => "panfrost",
            Self::Display => "drm",
        }
    }

    /// What its memory files are called.
    fn file_name(self) -> String {
        format!("dmabuf:{self:?}")
    }

    /// Who made this process's file, if it is one of the model's dma-bufs.
    pub fn of(fd: RawFd) -> Option<Self> {
        let link = fs::read_link(format!("/proc/self/fd/{fd}")).ok()?;
        let name = link.to_str()?.strip_prefix("/memfd:")?.strip_suffix(" (deleted)")?;
        [Self::Gpu, Self::GpuCached, Self::Display].into_iter().find(|it| it.file_name() == name)
    }
}

/// The pages of a buffer that devices share.
pub struct DmaBuf {
    file: File,
    size: u64,
    /// The file's device and inode.
    pub(super) identity: (u64, u64),
}

impl DmaBuf {
    /// Makes at least `size` zeroed bytes.
    pub fn new(exporter: Exporter, size: u64) -> Result<Self, Errno> {
        let create = || {
            let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
            let file = File::from(memfd_create(exporter.file_name(), flags)?);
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

    /// Takes the place of the bytes at `offset` in another file: their contents, and every mapping
    /// of them in this process. Two files cannot share pages, so an export must move them.
    pub(super) fn replace(&self, old: &File, offset: u64) -> Result<(), Errno> {
        self.copy_from(old, offset).and_then(|()| self.take_mappings(old, offset)).map_err(errno_of)
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    fn copy_from(&self, old: &File, offset: u64) -> io::Result<()> {
        const STEP: u64 = 1 << 20;
        let mut bytes = vec![0; self.size.min(STEP) as usize];
        (0..self.size).step_by(bytes.len()).try_for_each(|start| {
            let part = &mut bytes[..(self.size - start).min(STEP) as usize];
            old.read_exact_at(part, offset + start)?;
            self.file.write_all_at(part, start)
        })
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
