//! [`Kernel`] on a real Panfrost render node.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{Ordering, fence};

use drm::Device as _;
use drm::control::{Device as _, RawResourceHandle, syncobj};
use drm::node::DrmNode;
use memmap2::{MmapOptions, MmapRaw};

use crate::kernel::{
    BoFlags, BoHandle, BoInfo, CacheSync, Deadline, Errno, FenceInfo, FenceStatus, Kernel, NewBo,
    Nodes, Param, Submit, SyncHandle, Time, Version, WaitFlags, errno_of,
};
use crate::uapi::{self, Ioctl};

pub const NODE_FOLDER: &str = "/dev/dri";

/// An open render node of the Panfrost kernel driver.
#[derive(Debug)]
pub struct Panfrost {
    node: Node,
    path: PathBuf,
}

impl Panfrost {
    /// Opens every Panfrost render node, in the order of their names. Why a node was passed over
    /// goes to the log.
    pub fn discover() -> Vec<Self> {
        let paths = nodes_in(NODE_FOLDER, "renderD").unwrap_or_else(|error| {
            log::info!("cannot list {NODE_FOLDER}: {error}");
            Vec::new()
        });
        let open = |path: &PathBuf| {
            Self::open(path).inspect_err(|error| log::info!("{}: {error}", path.display())).ok()
        };
        paths.iter().filter_map(open).collect()
    }

    /// Opens a render node, giving a new GPU address space. Fails on another driver's node.
    pub fn open(path: &Path) -> io::Result<Self> {
        let node = Node(File::options().read(true).write(true).open(path)?);
        let driver = retry(|| node.get_driver())?;
        if driver.name() != "panfrost" {
            let message = format!("its driver is {}, not panfrost", driver.name().display());
            return Err(io::Error::new(io::ErrorKind::Unsupported, message));
        }
        Ok(Self { node, path: path.to_owned() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes an ioctl whose argument holds no pointer.
    fn call<T: Ioctl>(&self, argument: T) -> Result<T, Errno> {
        // SAFETY: the callers' arguments hold no pointer.
        unsafe { ioctl(self.node.as_fd(), argument) }
    }
}

impl Kernel for Panfrost {
    fn version(&self) -> Result<Version, Errno> {
        let (major, minor, _patch) = retry(|| self.node.get_driver())?.version;
        Ok(Version { major: major.cast_unsigned(), minor: minor.cast_unsigned() })
    }

    fn nodes(&self) -> Nodes {
        let Ok(render) = DrmNode::from_file(&self.node) else { return Nodes::default() };
        // The two minors are unrelated where a display controller has taken the first card.
        let folder = format!("/sys/dev/char/{}:{}/device/drm", render.major(), render.minor());
        let card = nodes_in(&folder, "card").unwrap_or_default().pop();
        let primary = card.and_then(|card| DrmNode::from_path(card).ok());
        let numbers = |node: DrmNode| (node.major(), node.minor());
        Nodes { primary: primary.map(numbers), render: Some(numbers(render)) }
    }

    fn now(&self) -> Time {
        Time::monotonic()
    }

    fn param(&self, param: Param) -> Result<u64, Errno> {
        Ok(self.call(uapi::GetParam { param: param.0, ..Default::default() })?.value)
    }

    fn create_bo(&self, size: u32, flags: BoFlags) -> Result<NewBo, Errno> {
        let created = self.call(uapi::CreateBo { size, flags: flags.0, ..Default::default() })?;
        Ok(NewBo { handle: BoHandle(created.handle), address: created.address })
    }

    fn close_bo(&self, bo: BoHandle) -> Result<(), Errno> {
        let handle = drm_handle(bo.0).ok_or(Errno::EINVAL)?;
        retry(|| self.node.close_buffer(handle))
    }

    fn bo_address(&self, bo: BoHandle) -> Result<u64, Errno> {
        Ok(self.call(uapi::GetBoOffset { handle: bo.0, ..Default::default() })?.address)
    }

    fn map_bo(&self, bo: BoHandle, size: u32) -> Result<MmapRaw, Errno> {
        let offset = self.call(uapi::MmapBo { handle: bo.0, ..Default::default() })?.offset;
        MmapOptions::new().offset(offset).len(size as usize).map_raw(&self.node.0).map_err(errno_of)
    }

    fn bo_info(&self, bo: BoHandle) -> Result<BoInfo, Errno> {
        let info = self.call(uapi::QueryBoInfo { handle: bo.0, ..Default::default() })?;
        Ok(match info.extra_flags & uapi::BO_IS_IMPORTED {
            0 => BoInfo::Own(BoFlags(info.create_flags)),
            _ => BoInfo::Imported,
        })
    }

    fn sync_bos(&self, ranges: &[CacheSync]) -> Result<(), Errno> {
        let argument = uapi::SyncBo {
            ranges: ranges.as_ptr().expose_provenance() as u64,
            range_count: ranges.len().try_into().or(Err(Errno::EINVAL))?,
            pad: 0,
        };
        // SAFETY: the pointer is to a live array of that many `drm_panfrost_bo_sync_op`.
        unsafe { ioctl(self.node.as_fd(), argument) }.map(drop)
    }

    fn wait_bo(&self, bo: BoHandle, deadline: Deadline) -> Result<(), Errno> {
        self.call(uapi::WaitBo { handle: bo.0, pad: 0, deadline: deadline.0 }).map(drop)
    }

    fn set_purgeable(&self, bo: BoHandle, purgeable: bool) -> Result<bool, Errno> {
        let advice = uapi::Madvise { handle: bo.0, advice: purgeable.into(), retained: 0 };
        Ok(self.call(advice)?.retained != 0)
    }

    fn export_bo(&self, bo: BoHandle) -> Result<OwnedFd, Errno> {
        let handle = drm_handle(bo.0).ok_or(Errno::ENOENT)?;
        retry(|| self.node.buffer_to_prime_fd(handle, drm::CLOEXEC | drm::RDWR))
    }

    fn import_bo(&self, dma_buf: BorrowedFd<'_>) -> Result<BoHandle, Errno> {
        Ok(BoHandle(retry(|| self.node.prime_fd_to_buffer(dma_buf))?.into()))
    }

    fn submit(&self, submit: &Submit<'_>) -> Result<Time, Errno> {
        let argument = uapi::Submit {
            first_job: submit.first_job,
            waits: submit.waits.as_ptr().expose_provenance() as u64,
            wait_count: submit.waits.len().try_into().or(Err(Errno::EINVAL))?,
            signal: submit.signal.map_or(0, |signal| signal.0),
            bos: submit.bos.as_ptr().expose_provenance() as u64,
            bo_count: submit.bos.len().try_into().or(Err(Errno::EINVAL))?,
            requirements: submit.requirements.0,
        };
        // A kernel thread, maybe on another core, starts the job: our writes must be there first.
        fence(Ordering::SeqCst);
        let handed_over = self.now();
        // SAFETY: both pointers are to live arrays of that many 32-bit handles.
        unsafe { ioctl(self.node.as_fd(), argument) }.map(|_| handed_over)
    }

    fn create_syncobj(&self, signalled: bool) -> Result<SyncHandle, Errno> {
        Ok(SyncHandle(retry(|| self.node.create_syncobj(signalled))?.into()))
    }

    fn destroy_syncobj(&self, syncobj: SyncHandle) -> Result<(), Errno> {
        let handle = drm_handle(syncobj.0).ok_or(Errno::EINVAL)?;
        retry(|| self.node.destroy_syncobj(handle))
    }

    fn wait_syncobjs(
        &self,
        syncobjs: &[SyncHandle],
        deadline: Deadline,
        flags: WaitFlags,
    ) -> Result<usize, Errno> {
        let handles = drm_syncobjs(syncobjs)?;
        let wait = || self.node.syncobj_wait(&handles, deadline.0, flags.all, flags.for_submit);
        Ok(retry(wait)? as usize)
    }

    fn reset_syncobjs(&self, syncobjs: &[SyncHandle]) -> Result<(), Errno> {
        let handles = drm_syncobjs(syncobjs)?;
        retry(|| self.node.syncobj_reset(&handles))
    }

    fn signal_syncobjs(&self, syncobjs: &[SyncHandle]) -> Result<(), Errno> {
        let handles = drm_syncobjs(syncobjs)?;
        retry(|| self.node.syncobj_signal(&handles))
    }

    fn fence_info(&self, syncobj: SyncHandle) -> Result<FenceInfo, Errno> {
        let sync_file = self.export_sync_file(syncobj)?;
        let mut part = uapi::SyncFenceInfo::default();
        let fences = (&raw mut part).expose_provenance() as u64;
        let ask = |fence_count| {
            let argument = uapi::SyncFileInfo { fence_count, fences, ..Default::default() };
            // SAFETY: `fences` points to one live record, and the count is at most one.
            unsafe { ioctl(sync_file.as_fd(), argument) }
        };
        // The kernel refuses to list a merged fence in too little room, but still gives its status.
        let status = match ask(1).or_else(|_| ask(0))?.status {
            0 => FenceStatus::Pending,
            1.. => FenceStatus::Succeeded,
            error => FenceStatus::Failed(Errno::from_raw(-error)),
        };
        let signalled_at = (part.status != 0).then_some(Time(part.timestamp_ns));
        Ok(FenceInfo { status, signalled_at })
    }

    fn export_syncobj(&self, syncobj: SyncHandle) -> Result<OwnedFd, Errno> {
        let handle = drm_handle(syncobj.0).ok_or(Errno::EINVAL)?;
        retry(|| self.node.syncobj_to_fd(handle, false))
    }

    fn import_syncobj(&self, file: BorrowedFd<'_>) -> Result<SyncHandle, Errno> {
        Ok(SyncHandle(retry(|| self.node.fd_to_syncobj(file, false))?.into()))
    }

    fn export_sync_file(&self, syncobj: SyncHandle) -> Result<OwnedFd, Errno> {
        let handle = drm_handle(syncobj.0).ok_or(Errno::ENOENT)?;
        retry(|| self.node.syncobj_to_fd(handle, true))
    }

    /// The `drm` crate's form of this cannot name the sync object.
    fn import_sync_file(&self, syncobj: SyncHandle, file: BorrowedFd<'_>) -> Result<(), Errno> {
        const SYNC_FILE: u32 = 1;
        let (handle, fd) = (syncobj.0, file.as_raw_fd());
        self.call(uapi::SyncobjFdToHandle { handle, flags: SYNC_FILE, fd, pad: 0 }).map(drop)
    }
}

/// Carries the `drm` crate's traits, which would otherwise be part of our interface.
#[derive(Debug)]
struct Node(File);

impl AsFd for Node {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl drm::Device for Node {}
impl drm::control::Device for Node {}

/// The sorted paths of the device files that a folder names with this prefix.
pub fn nodes_in(folder: &str, prefix: &str) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        if name.as_encoded_bytes().starts_with(prefix.as_bytes()) {
            paths.push(Path::new(NODE_FOLDER).join(name));
        }
    }
    paths.sort();
    Ok(paths)
}

fn drm_handle<T: From<RawResourceHandle>>(handle: u32) -> Option<T> {
    RawResourceHandle::new(handle).map(T::from)
}

fn drm_syncobjs(syncobjs: &[SyncHandle]) -> Result<Vec<syncobj::Handle>, Errno> {
    syncobjs.iter().map(|syncobj| drm_handle(syncobj.0).ok_or(Errno::ENOENT)).collect()
}

/// Makes an ioctl and gives back the argument as the kernel left it.
///
/// # Safety
///
/// Any pointer in `argument` must be valid for what that ioctl does with it.
pub(crate) unsafe fn ioctl<T: Ioctl>(file: BorrowedFd<'_>, mut argument: T) -> Result<T, Errno> {
    retry(|| {
        // SAFETY: the request carries the size of `T`, and the caller vouches for its pointers.
        let result = unsafe { libc::ioctl(file.as_raw_fd(), T::REQUEST, &raw mut argument) };
        Ok(Errno::result(result)?)
    })?;
    Ok(argument)
}

/// Repeats a call that a signal cut short, as libdrm's `drmIoctl` does. Deadlines are absolute, so
/// a repeated wait is no longer.
pub fn retry<T>(mut call: impl FnMut() -> io::Result<T>) -> Result<T, Errno> {
    loop {
        match call().map_err(errno_of) {
            Err(Errno::EINTR | Errno::EAGAIN) => {}
            result => return result,
        }
    }
}
