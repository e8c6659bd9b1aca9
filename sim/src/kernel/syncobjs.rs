//! Sync objects, and the files in which they and their fences leave the model.
//!
//! Both kinds of file are memory files that hold a tag and how a fence ended. Another process
//! cannot run our chains, so a fence is finished before it is written to one, as if the GPU had
//! been quick. Like a signalled sync file, a memory file polls as readable.

use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::FileExt;

use embla_winsys::{Errno, FenceStatus};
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

/// How the fence in one of the model's sync files ended. Any other file is `EINVAL`.
pub fn sync_file_status(file: BorrowedFd<'_>) -> Result<FenceStatus, Errno> {
    Ok(from_sync_file(file)?.status())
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
    file.write_all_at(&[&tag[..], &[status]].concat(), 0).map_err(errno_of)
}

fn read(file: BorrowedFd<'_>, tag: &Tag) -> Result<Option<Fence>, Errno> {
    let mut bytes = [0; size_of::<Tag>() + 1];
    rustix::io::pread(file, &mut bytes, 0).or(Err(Errno::EINVAL))?;
    let status = match bytes.strip_prefix(tag) {
        Some([0]) => return Ok(None),
        Some([u8::MAX]) => FenceStatus::Succeeded,
        Some(&[error]) => FenceStatus::Failed(Errno::from_raw(error.into())),
        _ => return Err(Errno::EINVAL),
    };
    let fence = Fence::pending();
    fence.signal(status);
    Ok(Some(fence))
}
