//! The open render nodes: a model for each `open`, known again by its file's inode.

use std::ffi::c_int;
use std::fs::File;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, IntoRawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use embla_sim::{Model, errno_of};
use embla_winsys::Errno;

const DEFAULT_GPU: &str = "t860";

static NODES: Mutex<Vec<Node>> = Mutex::new(Vec::new());

struct Node {
    model: Arc<Model>,
    /// The model's file again, under a description that the program does not share.
    probe: File,
    device_and_inode: (u64, u64),
}

impl Node {
    /// The program's description holds a lock, which the kernel drops with its last descriptor and
    /// mapping: just when it would release a real node.
    fn is_closed(&self) -> bool {
        self.probe.try_lock().is_ok()
    }
}

fn nodes() -> MutexGuard<'static, Vec<Node>> {
    NODES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes a model and gives the program's descriptor for it.
pub(crate) fn open(flags: c_int) -> Result<c_int, Errno> {
    embla_winsys::logging::init();
    let closed: Vec<Node> = nodes().extract_if(.., |node| node.is_closed()).collect();
    drop(closed);

    let gpu = std::env::var_os("EMBLA_SIM").filter(|gpu| !gpu.is_empty());
    let model = Model::new(&gpu.unwrap_or(DEFAULT_GPU.into()).to_string_lossy());
    let model = model.inspect_err(|error| log::error!("{error}")).or(Err(Errno::ENODEV))?;

    let probe = reopen(model.file(), libc::O_CLOEXEC)?;
    let file = reopen(model.file(), flags & libc::O_CLOEXEC)?;
    file.lock().map_err(errno_of)?;
    let metadata = probe.metadata().map_err(errno_of)?;
    let device_and_inode = (metadata.dev(), metadata.ino());
    nodes().push(Node { model: Arc::new(model), probe, device_and_inode });
    Ok(file.into_raw_fd())
}

/// The model behind a file, if that is a node.
pub(crate) fn find(status: &libc::stat64) -> Option<Arc<Model>> {
    // Files with names are the common case, and need no lock.
    if status.st_nlink != 0 {
        return None;
    }
    let nodes = nodes();
    let node = nodes.iter().find(|node| node.device_and_inode == (status.st_dev, status.st_ino));
    node.map(|node| Arc::clone(&node.model))
}

/// Opens a file afresh, where `dup` would share its description and so its lock.
fn reopen(file: BorrowedFd<'_>, flags: c_int) -> Result<File, Errno> {
    let path = format!("/proc/self/fd/{}\0", file.as_raw_fd());
    // SAFETY: the path ends in a NUL, and a descriptor that `open64` returns is ours alone.
    unsafe {
        let fd = Errno::result(libc::open64(path.as_ptr().cast(), libc::O_RDWR | flags))?;
        Ok(File::from_raw_fd(fd))
    }
}
