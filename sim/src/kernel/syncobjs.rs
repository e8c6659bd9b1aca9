//! Sync objects, and the files in which they and their fences leave the model.
//!
//! Both kinds of file are memory files that hold a tag, and how and when a fence ended. Another
//! process cannot run our chains, so a fence is finished before it is written to one, as if the GPU
//! had been quick. Like a signalled sync file, a memory file polls as readable.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;

use embla_winsys::{Errno, FenceInfo, FenceStatus, Time};
use nix::sys::memfd::{MFdFlags, memfd_create};

use super::errno_of;
use super::scheduler::Fence;

type Tag = [u8; 12];
const SYNC_FILE: &Tag = b"embla fence\n";
const SYNC_OBJECT: &Tag = b"embla syncs\n";

pub(super) enum Syncobj {
    Private(Option<Fence>),
    /// Exported or imported, so that others may change it at any time.
    Shared(File),
}

impl Syncobj {
    pub(super) fn import(file: BorrowedFd<'_>) -> Result<Self, Errno> {
        read(file, SYNC_OBJECT)?;
        Ok(Self::Shared(file.try_clone_to_owned().map_err(errno_of)?.into()))
    }

    /// Any fence must have signalled.
    pub(super) fn export(&mut self) -> Result<OwnedFd, Errno> {
        let file = match self {
            Self::Private(fence) => create(SYNC_OBJECT, fence.as_ref())?,
            Self::Shared(file) => return Ok(file.try_clone().map_err(errno_of)?.into()),
        };
        *self = Self::Shared(file);
        self.export()
    }

    pub(super) fn is_shared(&self) -> bool {
        matches!(self, Self::Shared(_))
    }

    pub(super) fn fence(&self) -> Result<Option<Fence>, Errno> {
        match self {
            Self::Private(fence) => Ok(fence.clone()),
            Self::Shared(file) => read(file.as_fd(), SYNC_OBJECT),
        }
    }

    /// A shared object's fence must have signalled.
    pub(super) fn replace(&mut self, new: Option<Fence>) -> Result<(), Errno> {
        match self {
            Self::Private(fence) => *fence = new,
            Self::Shared(file) => write(file, SYNC_OBJECT, new.as_ref())?,
        }
        Ok(())
    }
}

/// The fence must have signalled.
pub(super) fn to_sync_file(fence: &Fence) -> Result<OwnedFd, Errno> {
    create(SYNC_FILE, Some(fence)).map(OwnedFd::from)
}

pub(super) fn from_sync_file(file: BorrowedFd<'_>) -> Result<Fence, Errno> {
    read(file, SYNC_FILE)?.ok_or(Errno::EINVAL)
}

/// How and when the fence in one of the model's sync files ended. Any other file is `EINVAL`.
pub fn sync_file_info(file: BorrowedFd<'_>) -> Result<FenceInfo, Errno> {
    Ok(from_sync_file(file)?.info())
}

fn create(tag: &Tag, fence: Option<&Fence>) -> Result<File, Errno> {
    let file = File::from(memfd_create("sync_file", MFdFlags::MFD_CLOEXEC)?);
    write(&file, tag, fence).map(|()| file)
}

/// The status is one byte, so that no reader sees half of it: none, success, or an error's number.
fn write(file: &File, tag: &Tag, fence: Option<&Fence>) -> Result<(), Errno> {
    let status = match fence.map(Fence::status) {
        None | Some(FenceStatus::Pending) => 0,
        Some(FenceStatus::Succeeded) => u8::MAX,
        Some(FenceStatus::Failed(error)) => error as u8,
    };
    let time = fence.and_then(|fence| fence.info().signalled_at).unwrap_or_default();
    file.write_all_at(&[&tag[..], &time.0.to_le_bytes(), &[status]].concat(), 0).map_err(errno_of)
}

fn read(file: BorrowedFd<'_>, tag: &Tag) -> Result<Option<Fence>, Errno> {
    let mut bytes = [0; size_of::<Tag>() + size_of::<Time>() + 1];
    rustix::io::pread(file, &mut bytes, 0).or(Err(Errno::EINVAL))?;
    let fields = bytes.strip_prefix(tag).and_then(<[u8]>::split_first_chunk);
    let (time, status) = fields.ok_or(Errno::EINVAL)?;
    let status = match status[0] {
        0 => return Ok(None),
        u8::MAX => FenceStatus::Succeeded,
        error => FenceStatus::Failed(Errno::from_raw(error.into())),
    };
    let fence = Fence::pending();
    fence.signal(status, Time(u64::from_le_bytes(*time)));
    Ok(Some(fence))
}
