//! The ioctls of the model's sync files and dma-bufs, which are really memory files.
//!
//! A fence has signalled by the time that it is in a sync file. Linux passes over such fences when
//! it lists a dma-buf's, so a dma-buf need not keep them.
//!
//! Source: Linux 7.2, `drivers/dma-buf/{dma-buf,sync_file}.c`.

use std::os::fd::{IntoRawFd, RawFd};

use embla_sim::{Exporter, signalled_sync_file, sync_file_info};
use embla_winsys::uapi::{self, DMA_BUF_READ, DMA_BUF_WRITE};
use embla_winsys::{Errno, FenceInfo, FenceStatus};

use crate::ioctl::{Call, Outcome, ensure};

/// Ends the CPU's access to a dma-buf.
const DMA_BUF_END: u64 = 4;

/// Gives `None` for any other call or file.
pub(crate) fn dispatch(fd: RawFd, call: &Call) -> Option<Outcome> {
    if call.is::<uapi::SyncFileInfo>() {
        let fence = call.file(fd).and_then(sync_file_info).ok()?;
        Some(describe(fence, call))
    } else if call.is::<uapi::DmaBufImportSyncFile>() {
        Exporter::of(fd)?;
        Some(call.with(|a: &mut uapi::DmaBufImportSyncFile| {
            check_access(a.flags.into())?;
            call.file(a.fd).and_then(sync_file_info).map(drop).or(Err(Errno::EINVAL))
        }))
    } else if call.is::<uapi::DmaBufExportSyncFile>() {
        Exporter::of(fd)?;
        Some(call.with(|a: &mut uapi::DmaBufExportSyncFile| {
            check_access(a.flags.into())?;
            signalled_sync_file().map(|file| a.fd = file.into_raw_fd())
        }))
    } else if call.is::<uapi::DmaBufSync>() {
        // A mapping of the dma-buf itself has the GPU's pages, with no cache between.
        Exporter::of(fd)?;
        Some(call.with(|a: &mut uapi::DmaBufSync| check_access(a.flags & !DMA_BUF_END)))
    } else {
        None
    }
}

/// It must be reading, writing or both.
fn check_access(flags: u64) -> Outcome {
    ensure((1..=(DMA_BUF_READ | DMA_BUF_WRITE).into()).contains(&flags), Errno::EINVAL)
}

fn describe(fence: FenceInfo, call: &Call) -> Outcome {
    let status = match fence.status {
        FenceStatus::Pending => 0,
        FenceStatus::Succeeded => 1,
        FenceStatus::Failed(error) => -(error as i32),
    };
    call.with(|info: &mut uapi::SyncFileInfo| {
        ensure(info.flags == 0 && info.pad == 0, Errno::EINVAL)?;
        ensure(info.fence_count == 0 || info.fences != 0, Errno::EFAULT)?;
        let timestamp_ns = fence.signalled_at.unwrap_or_default().0;
        let part = uapi::SyncFenceInfo { status, timestamp_ns, ..Default::default() };
        call.fill(info.fences, &mut info.fence_count, &[part]);
        info.status = status;
        Ok(())
    })
}
