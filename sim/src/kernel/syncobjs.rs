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
use super::fence::{Fence, Moment, Origin, Progress};

/// A fence's origin and its moment.
type Words = [u64; 5];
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

/// A sync file with no work behind it, as Linux makes of its stub fence.
pub fn signalled_sync_file() -> Result<OwnedFd, Errno> {
    to_sync_file(&Fence::signalled())
}

pub(super) fn from_sync_file(file: BorrowedFd<'_>) -> Result<Fence, Errno> {
    read(file, SYNC_FILE)?.ok_or(Errno::EINVAL)
}

/// How the fence in one of the model's sync files ended, and when, on the timeline that is held to
/// the host's clock. Any other file is `EINVAL`.
pub fn sync_file_info(file: BorrowedFd<'_>) -> Result<FenceInfo, Errno> {
    let fence = from_sync_file(file)?;
    Ok(FenceInfo { signalled_at: fence.signalled_at().map(|at| at.host), ..fence.info() })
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
    let Origin { model, proves } = fence.map(Fence::origin).unwrap_or_default();
    let at = fence.and_then(Fence::signalled_at).unwrap_or_default();
    let words: Words = [model, proves.0[0], proves.0[1], at.model.0, at.host.0];
    let bytes = [&tag[..], bytemuck::bytes_of(&words), &[status]].concat();
    file.write_all_at(&bytes, 0).map_err(errno_of)
}

fn read(file: BorrowedFd<'_>, tag: &Tag) -> Result<Option<Fence>, Errno> {
    let mut bytes = [0; size_of::<Tag>() + size_of::<Words>() + 1];
    rustix::io::pread(file, &mut bytes, 0).or(Err(Errno::EINVAL))?;
    let fields = bytes.strip_prefix(tag).and_then(<[u8]>::split_last);
    let (&status, words) = fields.ok_or(Errno::EINVAL)?;
    let status = match status {
        0 => return Ok(None),
        u8::MAX => FenceStatus::Succeeded,
        error => FenceStatus::Failed(Errno::from_raw(error.into())),
    };
    let [model, fragments, others, at, on_host]: Words = bytemuck::pod_read_unaligned(words);
    let fence = Fence::pending(Origin { model, proves: Progress([fragments, others]) });
    fence.signal(status, Moment { model: Time(at), host: Time(on_host) });
    Ok(Some(fence))
}
