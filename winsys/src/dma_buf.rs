//! Dma-bufs, and the fences through which their users wait for one another.
//!
//! Source: Linux 6.12, `drivers/dma-buf/{dma-buf,sync_file}.c`.

use std::fs;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::panfrost::ioctl;
use crate::{Bo, BoInfo, Deadline, Errno, Kernel, Param, can_map_cached, uapi};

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
        let (flags, fd) = (uapi::DMA_BUF_WRITE, sync_file.as_raw_fd());
        let argument = uapi::DmaBufImportSyncFile { flags, fd };
        // SAFETY: the argument holds no pointer.
        unsafe { ioctl(self.0.as_fd(), argument) }.map(drop)
    }
}

/// Whether the CPU and the GPU see each other's writes to a dma-buf with nothing done in between.
/// `bo` is its import.
///
/// Its exporter makes the mapping. Those of display controllers bypass the CPU's caches, and those
/// of udmabuf and the dma-heaps do not. Panfrost's do unless their maker asked otherwise.
pub fn is_coherent(kernel: &dyn Kernel, dma_buf: BorrowedFd<'_>, bo: &Bo) -> bool {
    let path = format!("/proc/self/fdinfo/{}", dma_buf.as_raw_fd());
    let Ok(info) = fs::read_to_string(path) else { return false };
    match exporter(&info) {
        // Most DRM drivers go by this name (`drm_gem_prime_export`), as Panfrost once did.
        None | Some("drm") => true,
        // Source: `panfrost_gem_prime_export` in Linux 7.2.
        Some("panfrost") => {
            !can_map_cached(kernel)
                || matches!(kernel.bo_info(bo.handle()), Ok(BoInfo::Own(it)) if !it.is_cached())
                || kernel.param(Param::SELECTED_COHERENCY).is_ok_and(|it| it != Param::NO_COHERENCY)
        }
        Some(_) => false,
    }
}

fn exporter(fdinfo: &str) -> Option<&str> {
    fdinfo.lines().find_map(|line| line.strip_prefix("exp_name:")).map(str::trim)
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
    fn the_exporter_is_not_the_name_that_users_set() {
        let info = "pos:\t0\nsize:\t4096\ncount:\t1\nexp_name:\tudmabuf\nname:\tdrm\n";
        assert_eq!(exporter(info), Some("udmabuf"));
    }
}
