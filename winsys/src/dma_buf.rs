//! Dma-bufs, and the fences through which their users wait for one another.
//!
//! Source: Linux 6.12, `drivers/dma-buf/{dma-buf,sync_file}.c`.

use std::fs;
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

/// Whether the CPU and the GPU see each other's writes to a dma-buf with nothing done in between.
///
/// Its exporter makes the mapping. Those of Panfrost and of display controllers bypass the CPU's
/// caches, and those of udmabuf and the dma-heaps do not.
pub fn is_coherent(dma_buf: BorrowedFd<'_>) -> bool {
    let info = fs::read_to_string(format!("/proc/self/fdinfo/{}", dma_buf.as_raw_fd()));
    info.is_ok_and(|info| !names_foreign_exporter(&info))
}

/// Every DRM driver goes by the one name. Source: `drm_gem_prime_export`.
fn names_foreign_exporter(info: &str) -> bool {
    info.lines().filter_map(|line| line.strip_prefix("exp_name:")).any(|name| name.trim() != "drm")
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The form is that of Linux's `dma_buf_show_fdinfo`.
    #[test]
    fn only_drm_buffers_are_known_to_be_uncached() {
        let info =
            |name| format!("pos:\t0\nsize:\t4096\ncount:\t1\nexp_name:\t{name}\nname:\tdrm\n");
        let foreign = ["drm", "udmabuf", "system"].map(|name| names_foreign_exporter(&info(name)));
        assert_eq!(foreign, [false, true, true]);
    }
}
