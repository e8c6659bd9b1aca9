//! The ioctls that the `drm` crate lacks. Their layouts are the same on 32 and 64 bits.
//!
//! Source: Linux 6.12, `include/uapi/drm/{drm,panfrost_drm}.h` and
//! `include/uapi/linux/{dma-buf,sync_file}.h`; Linux 7.2 for interfaces after 1.3.

use nix::sys::ioctl::ioctl_num_type;
use nix::{request_code_readwrite, request_code_write};

/// The argument of an ioctl, which also names it.
pub trait Ioctl: Copy {
    const REQUEST: ioctl_num_type;
}

macro_rules! ioctls {
    ($($name:ident = $direction:ident($kind:literal, $number:literal) {
        $($field:ident: $type:ty),* $(,)?
    })*) => {$(
        #[derive(Clone, Copy, Debug, Default)]
        #[repr(C)]
        pub struct $name {
            $(pub $field: $type),*
        }

        impl Ioctl for $name {
            const REQUEST: ioctl_num_type = $direction!($kind, $number, size_of::<$name>());
        }
    )*};
}

ioctls! {
    Submit = request_code_write(b'd', 0x40) {
        first_job: u64,
        waits: u64,
        wait_count: u32,
        signal: u32,
        bos: u64,
        bo_count: u32,
        requirements: u32,
    }
    WaitBo = request_code_write(b'd', 0x41) { handle: u32, pad: u32, deadline: i64 }
    CreateBo = request_code_readwrite(b'd', 0x42) {
        size: u32,
        flags: u32,
        handle: u32,
        pad: u32,
        address: u64,
    }
    MmapBo = request_code_readwrite(b'd', 0x43) { handle: u32, flags: u32, offset: u64 }
    GetParam = request_code_readwrite(b'd', 0x44) { param: u32, pad: u32, value: u64 }
    GetBoOffset = request_code_readwrite(b'd', 0x45) { handle: u32, pad: u32, address: u64 }
    Madvise = request_code_readwrite(b'd', 0x48) { handle: u32, advice: u32, retained: u32 }
    SetLabelBo = request_code_readwrite(b'd', 0x49) { handle: u32, pad: u32, label: u64 }
    CreateContext = request_code_readwrite(b'd', 0x4a) { handle: u32, priority: u32 }
    DestroyContext = request_code_readwrite(b'd', 0x4b) { handle: u32, pad: u32 }
    SyncBo = request_code_readwrite(b'd', 0x4c) { ranges: u64, range_count: u32, pad: u32 }
    QueryBoInfo = request_code_readwrite(b'd', 0x4d) {
        handle: u32,
        extra_flags: u32,
        create_flags: u32,
        pad: u32,
    }
    SyncobjFdToHandle = request_code_readwrite(b'd', 0xc2) {
        handle: u32,
        flags: u32,
        fd: i32,
        pad: u32,
    }
    DmaBufSync = request_code_write(b'b', 0) { flags: u64 }
    DmaBufExportSyncFile = request_code_readwrite(b'b', 2) { flags: u32, fd: i32 }
    DmaBufImportSyncFile = request_code_write(b'b', 3) { flags: u32, fd: i32 }
    SyncFileInfo = request_code_readwrite(b'>', 4) {
        name: [u8; 32],
        status: i32,
        flags: u32,
        fence_count: u32,
        pad: u32,
        fences: u64,
    }
}

/// In [`QueryBoInfo::extra_flags`].
pub const BO_IS_IMPORTED: u32 = 1;
/// In the flags of a dma-buf's ioctls.
pub const DMA_BUF_READ: u32 = 1;
pub const DMA_BUF_WRITE: u32 = 2;

/// An element of [`SyncFileInfo::fences`].
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct SyncFenceInfo {
    pub timeline_name: [u8; 32],
    pub driver_name: [u8; 32],
    pub status: i32,
    pub flags: u32,
    pub timestamp_ns: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The right-hand sides are the values of the kernel headers' macros.
    #[test]
    fn requests_match_the_kernel_headers() {
        assert_eq!(Submit::REQUEST as u32, 0x4028_6440);
        assert_eq!(WaitBo::REQUEST as u32, 0x4010_6441);
        assert_eq!(CreateBo::REQUEST as u32, 0xc018_6442);
        assert_eq!(MmapBo::REQUEST as u32, 0xc010_6443);
        assert_eq!(GetParam::REQUEST as u32, 0xc010_6444);
        assert_eq!(GetBoOffset::REQUEST as u32, 0xc010_6445);
        assert_eq!(Madvise::REQUEST as u32, 0xc00c_6448);
        assert_eq!(SetLabelBo::REQUEST as u32, 0xc010_6449);
        assert_eq!(CreateContext::REQUEST as u32, 0xc008_644a);
        assert_eq!(DestroyContext::REQUEST as u32, 0xc008_644b);
        assert_eq!(SyncBo::REQUEST as u32, 0xc010_644c);
        assert_eq!(size_of::<crate::CacheSync>(), 16);
        assert_eq!(QueryBoInfo::REQUEST as u32, 0xc010_644d);
        assert_eq!(SyncobjFdToHandle::REQUEST as u32, 0xc010_64c2);
        assert_eq!(DmaBufSync::REQUEST as u32, 0x4008_6200);
        assert_eq!(DmaBufExportSyncFile::REQUEST as u32, 0xc008_6202);
        assert_eq!(DmaBufImportSyncFile::REQUEST as u32, 0x4008_6203);
        assert_eq!(SyncFileInfo::REQUEST as u32, 0xc038_3e04);
        assert_eq!(size_of::<SyncFenceInfo>(), 80);
    }
}
