//! What `/proc/self/fdinfo` says of the model's dma-bufs, which are really memory files.
//!
//! Source: `dma_buf_show_fdinfo` in Linux 6.12.

use std::ffi::{CStr, c_int};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::{FromRawFd, IntoRawFd};

use embla_sim::{Exporter, errno_of};
use embla_winsys::Errno;

/// Who made the dma-buf that `path` tells of, if it tells of one.
pub(crate) fn exporter(path: &CStr) -> Option<Exporter> {
    Exporter::of(path.to_str().ok()?.strip_prefix("/proc/self/fdinfo/")?.parse().ok()?)
}

/// A file with the lines of `info`, and then the exporter's name.
pub(crate) fn extended(mut info: File, exporter: Exporter) -> Result<c_int, Errno> {
    // SAFETY: the name ends in a NUL, and a descriptor that `memfd_create` returns is ours alone.
    let mut file = unsafe {
        File::from_raw_fd(Errno::result(libc::memfd_create(c"fdinfo".as_ptr(), libc::MFD_CLOEXEC))?)
    };
    io::copy(&mut info, &mut file)
        .and_then(|_| writeln!(file, "exp_name:\t{}", exporter.name()))
        .and_then(|()| file.rewind())
        .map_err(errno_of)?;
    Ok(file.into_raw_fd())
}
