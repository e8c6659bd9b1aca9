//! Sync files, as memory files that hold how a fence ended. Like a signalled sync file, such a
//! file polls as readable.

use std::fs::File;
use std::io::Write;
use std::os::fd::{IntoRawFd, RawFd};

use embla_winsys::{Deadline, Errno, FenceStatus, Kernel, SyncHandle, WaitFlags};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::errno_of;

const MAGIC: &[u8; 12] = b"embla fence\n";

/// Waits for a sync object's fence, as if the GPU had been quick, and makes a file of the outcome.
pub(crate) fn export(kernel: &dyn Kernel, syncobj: SyncHandle) -> Result<RawFd, Errno> {
    kernel.wait_syncobjs(&[syncobj], Deadline::NEVER, WaitFlags::default())?;
    let status: i32 = match kernel.fence_status(syncobj)? {
        FenceStatus::Pending => 0,
        FenceStatus::Succeeded => 1,
        FenceStatus::Failed(error) => -(error as i32),
    };
    let mut file = File::from(memfd_create("sync_file", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(&[&MAGIC[..], &status.to_ne_bytes()].concat()).map_err(errno_of)?;
    Ok(file.into_raw_fd())
}

/// The status that `SYNC_IOC_FILE_INFO` gives, if this is one of our sync files.
pub(crate) fn status(fd: RawFd) -> Option<i32> {
    let mut bytes = [0; MAGIC.len() + size_of::<i32>()];
    // SAFETY: the buffer has that length, and a bad descriptor only makes the call fail.
    unsafe { libc::pread64(fd, bytes.as_mut_ptr().cast(), bytes.len(), 0) };
    Some(i32::from_ne_bytes(bytes.strip_prefix(MAGIC)?.try_into().ok()?))
}
