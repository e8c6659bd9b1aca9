//! Dma-bufs, and the fences through which their users wait for one another.
//!
//! Source: Linux 6.12, `drivers/dma-buf/{dma-buf,sync_file}.c`.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::panfrost::ioctl;
use crate::{Deadline, Errno, uapi};

/// A buffer as other devices and processes take it.
#[derive(Debug)]
pub struct DmaBuf(pub OwnedFd);

impl DmaBuf {
    /// Waits for the work of every device that reads or writes it. Says whether that ended in time.
    pub fn wait_idle(&self, deadline: Deadline) -> Result<bool, Errno> {
        wait_for_file(self.0.as_fd(), PollFlags::POLLOUT, deadline)
    }

    /// Makes the buffer's readers wait for a sync file. Before Linux 6.0 this is `ENOTTY`.
    pub fn add_write_fence(&self, sync_file: BorrowedFd<'_>) -> Result<(), Errno> {
        const WRITE: u32 = 2;
        let argument = uapi::DmaBufImportSyncFile { flags: WRITE, fd: sync_file.as_raw_fd() };
        // SAFETY: the argument holds no pointer.
        unsafe { ioctl(self.0.as_fd(), argument) }.map(drop)
    }
}

/// Says whether a file had one of these events, or an error, in time.
pub fn wait_for_file(
    file: BorrowedFd<'_>,
    events: PollFlags,
    deadline: Deadline,
) -> Result<bool, Errno> {
    loop {
        let milliseconds = deadline.remaining().as_nanos().div_ceil(1_000_000);
        let timeout = PollTimeout::try_from(milliseconds).unwrap_or(PollTimeout::NONE);
        match poll(&mut [PollFd::new(file, events)], timeout) {
            Err(Errno::EINTR) => {}
            ready => return Ok(ready? > 0),
        }
    }
}
