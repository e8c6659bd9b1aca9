//! The real Panfrost form of the `Kernel` trait, talking to the shim.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::{env, fs, ptr, thread};

use embla_winsys::uapi::{self, Ioctl};
use embla_winsys::{
    Bo, BoFlags, BoHandle, BoInfo, Deadline, DmaBuf, Errno, FenceStatus, Kernel, Panfrost, Param,
    Requirements, Submit, SyncHandle, Syncobj, Version, WaitFlags,
};

/// Runs the calling test again in a process that has the shim preloaded, and there runs `body`.
fn under_the_shim(gpu: &str, body: impl FnOnce()) {
    let program = env::current_exe().unwrap();
    let shim = program.with_file_name("libembla_shim.so");
    if env::var_os("LD_PRELOAD").is_some_and(|preloaded| preloaded == shim) {
        return body();
    }
    assert!(shim.is_file(), "{} was not built", shim.display());
    let mut command = Command::new(program);
    command.args(["--exact", thread::current().name().unwrap()]);
    let output = command.env("LD_PRELOAD", shim).env("EMBLA_SIM", gpu).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
}

fn open() -> Arc<dyn Kernel> {
    let [node] = Panfrost::discover().try_into().unwrap();
    Arc::new(node)
}

fn call<T: Ioctl>(file: &impl AsRawFd, mut argument: T) -> Result<T, Errno> {
    // SAFETY: the tests' arguments hold no pointer, or one to a live C string.
    Errno::result(unsafe { libc::ioctl(file.as_raw_fd(), T::REQUEST as _, &mut argument) })?;
    Ok(argument)
}

fn chain(first_job: u64) -> Submit<'static> {
    Submit { first_job, requirements: Requirements::NONE, waits: &[], signal: None, bos: &[] }
}

#[test]
fn the_node_is_a_t860_by_default() {
    under_the_shim("", || {
        assert_eq!(open().version(), Ok(Version { major: 1, minor: 6 }));
        assert_eq!(open().param(Param::PRODUCT_ID), Ok(0x860));
    });
}

#[test]
fn the_variable_picks_the_gpu() {
    under_the_shim("t760", || assert_eq!(open().param(Param::PRODUCT_ID), Ok(0x750)));
}

#[test]
fn an_unknown_gpu_has_no_device() {
    under_the_shim("g52", || {
        let error = Panfrost::open(Path::new("/dev/dri/renderD128")).unwrap_err();
        assert_eq!(error.raw_os_error(), Some(libc::ENODEV));
    });
}

/// The numbers are those of Linux 6.12's `panfrost_drv.c` and `drm_syncobj.c`.
#[test]
fn errors_are_the_kernels() {
    under_the_shim("", || {
        let kernel = open();
        assert_eq!(kernel.param(Param(1000)), Err(Errno::EINVAL));
        assert_eq!(kernel.create_bo(0, BoFlags::NOEXEC).err(), Some(Errno::EINVAL));
        assert_eq!(kernel.bo_address(BoHandle(99)), Err(Errno::ENOENT));
        let heap = Bo::new(&kernel, 1 << 21, BoFlags::HEAP).unwrap();
        assert_eq!(heap.map().err(), Some(Errno::EINVAL));

        let (empty, unknown) = ([kernel.create_syncobj(false).unwrap()], SyncHandle(99));
        let wait = |for_submit| {
            kernel.wait_syncobjs(&empty, Deadline::PAST, WaitFlags { all: true, for_submit })
        };
        assert_eq!([wait(false), wait(true)], [Err(Errno::EINVAL), Err(Errno::ETIME)]);
        assert_eq!(kernel.fence_info(empty[0]).map(|it| it.status), Err(Errno::EINVAL));
        let job = chain(heap.address());
        assert_eq!(kernel.submit(&chain(0)), Err(Errno::EINVAL));
        assert_eq!(kernel.submit(&Submit { waits: &empty, ..job }), Err(Errno::EINVAL));
        assert_eq!(kernel.submit(&Submit { bos: &[BoHandle(99)], ..job }), Err(Errno::ENOENT));
        assert_eq!(kernel.submit(&Submit { signal: Some(unknown), ..job }), Err(Errno::ENODEV));

        kernel.signal_syncobjs(&empty).unwrap();
        assert_eq!(wait(false), Ok(0));
        kernel.reset_syncobjs(&empty).unwrap();
        assert_eq!(wait(false), Err(Errno::EINVAL));
    });
}

#[test]
fn a_faulting_job_signals_its_fence_with_an_error() {
    under_the_shim("", || {
        let kernel = open();
        let (job, fence) =
            (Bo::new(&kernel, 4096, BoFlags::NOEXEC).unwrap(), Syncobj::new(&kernel).unwrap());
        assert_eq!(fence.info().map(|it| it.status), Ok(FenceStatus::Succeeded));
        job.map().unwrap().write(16, &[0xff; 16]);
        let (signal, bos) = (Some(fence.handle()), &[job.handle()]);
        kernel.submit(&Submit { signal, bos, ..chain(job.address()) }).unwrap();
        assert_eq!(fence.wait(Deadline::NEVER), Ok(true));
        assert_eq!(fence.info().map(|it| it.status), Ok(FenceStatus::Failed(Errno::EINVAL)));
    });
}

#[test]
fn each_open_has_its_own_buffers_and_closed_ones_are_freed() {
    under_the_shim("", || {
        let kept = open();
        let buffer = Bo::new(&kept, 4096, BoFlags::NOEXEC).unwrap();
        let descriptors_after_an_open = || {
            assert_eq!(open().bo_address(buffer.handle()), Err(Errno::ENOENT));
            fs::read_dir("/proc/self/fd").unwrap().count()
        };
        let first = descriptors_after_an_open();
        assert_eq!([(); 5].map(|()| descriptors_after_an_open()), [first; 5]);
        assert_eq!(kept.bo_address(buffer.handle()), Ok(buffer.address()));
    });
}

/// The rules are those of `drm_gem_mmap` and `drm_gem_shmem_mmap` in Linux 6.12.
#[test]
fn a_mapping_starts_where_its_buffer_does_and_is_no_longer() {
    under_the_shim("", || {
        let node = File::options().read(true).write(true).open("/dev/dri/renderD128").unwrap();
        let create = uapi::CreateBo { size: 3 * 4096, ..Default::default() };
        let [handle, _] = [0; 2].map(|_| call(&node, create).unwrap().handle);
        let start = call(&node, uapi::MmapBo { handle, ..Default::default() }).unwrap().offset;
        // SAFETY: the mapping is new, and is never used.
        let map = |offset: u64, len, flags| unsafe {
            let (fd, offset) = (node.as_raw_fd(), offset.cast_signed());
            match libc::mmap64(ptr::null_mut(), len, libc::PROT_READ, flags, fd, offset) {
                libc::MAP_FAILED => Err(Errno::last()),
                address => Ok(libc::munmap(address, len)),
            }
        };
        for len in [1, 4096, 3 * 4096] {
            assert_eq!(map(start, len, libc::MAP_SHARED), Ok(0));
        }
        for (offset, len) in [(start, 3 * 4096 + 1), (start + 4096, 4096), (0, 4096)] {
            assert_eq!(map(offset, len, libc::MAP_SHARED), Err(Errno::EINVAL));
        }
        assert_eq!(map(start, 4096, libc::MAP_PRIVATE), Err(Errno::EINVAL));
    });
}

#[test]
fn an_export_keeps_partial_mappings_and_names_its_exporter() {
    under_the_shim("", || {
        let kernel = open();
        let bo = kernel.create_bo(3 << 20, BoFlags::NOEXEC).unwrap().handle;
        let [whole, before] = [3 << 20, 4096].map(|len| kernel.map_bo(bo, len).unwrap());
        // SAFETY: the mapping has 3 MiB, and nothing else uses them.
        unsafe { whole.as_mut_ptr().add((3 << 20) - 1).write_volatile(7) };
        drop(whole);
        let dma_buf = kernel.export_bo(bo).unwrap();
        let after = kernel.map_bo(bo, 3 << 20).unwrap();
        // SAFETY: as above, and the shorter mapping has a page.
        let seen = unsafe {
            before.as_mut_ptr().write_volatile(9);
            [0, (3 << 20) - 1].map(|at| after.as_ptr().add(at).read_volatile())
        };
        assert_eq!(seen, [9, 7]);

        let info = |fd| fs::read_to_string(format!("/proc/self/fdinfo/{fd}")).unwrap();
        let text = info(dma_buf.as_raw_fd());
        assert!(text.starts_with("pos:") && text.ends_with("\nexp_name:\tpanfrost\n"), "{text}");
        assert!(!info(1).contains("exp_name"));
    });
}

#[test]
fn a_cached_buffer_reaches_its_dma_buf_by_a_flush() {
    under_the_shim("", || {
        let kernel = open();
        let bo = Bo::new(&kernel, 4096, BoFlags::CACHED).unwrap();
        assert_eq!(kernel.bo_info(bo.handle()), Ok(BoInfo::Own(BoFlags::CACHED)));
        let (mut mapping, memory) =
            (bo.map().unwrap(), File::from(kernel.export_bo(bo.handle()).unwrap()));
        assert!(!embla_winsys::is_coherent(&*kernel, memory.as_fd(), &bo));
        let in_memory = || {
            let mut bytes = [0; 2];
            memory.read_exact_at(&mut bytes, 63).unwrap();
            bytes
        };
        mapping.write(63, &[1, 2]);
        assert_eq!(in_memory(), [0, 0]);
        bo.flush(0..1).unwrap();
        assert_eq!(in_memory(), [1, 0]);

        memory.write_all_at(&[3], 63).unwrap();
        bo.invalidate(0..4096).unwrap();
        let mut bytes = [0; 2];
        bo.map().unwrap().read(63, &mut bytes);
        assert_eq!((bytes, bo.flush(0..4097)), ([3, 2], Err(Errno::EINVAL)));
    });
}

/// The numbers are those of Linux 7.2's `panfrost_drv.c` and `panfrost_job.c`.
#[test]
fn buffers_take_labels_and_contexts_come_and_go() {
    under_the_shim("", || {
        let node = File::options().read(true).write(true).open("/dev/dri/renderD128").unwrap();
        let handle = call(&node, uapi::CreateBo { size: 1, ..Default::default() }).unwrap().handle;
        let label = |length| {
            let text = [vec![b'a'; length], vec![0]].concat();
            let label = text.as_ptr().expose_provenance() as u64;
            call(&node, uapi::SetLabelBo { handle, pad: 0, label }).err()
        };
        assert_eq!([4095, 4096].map(label), [None, Some(Errno::E2BIG)]);

        let create = |priority| call(&node, uapi::CreateContext { handle: 0, priority });
        assert_eq!([2, 3].map(|it| create(it).err()), [Errno::EACCES, Errno::EINVAL].map(Some));
        let destroy = |handle| call(&node, uapi::DestroyContext { handle, pad: 0 }).err();
        let context = create(1).unwrap().handle;
        let refused = Some(Errno::EINVAL);
        assert_eq!([0, context, context].map(destroy), [refused, None, refused]);
    });
}

/// The rules are those of Linux's `dma_buf_import_sync_file` and `dma_buf_export_sync_file`.
#[test]
fn a_dma_buf_takes_and_gives_sync_files() {
    under_the_shim("", || {
        let kernel = open();
        let bo = Bo::new(&kernel, 4096, BoFlags::NOEXEC).unwrap();
        let dma_buf = DmaBuf(kernel.export_bo(bo.handle()).unwrap());
        let sync_file = Syncobj::new(&kernel).unwrap().sync_file().unwrap();
        assert_eq!(dma_buf.add_write_fence(sync_file.as_fd()), Ok(()));
        assert_eq!(dma_buf.add_write_fence(dma_buf.0.as_fd()), Err(Errno::EINVAL));

        let export = |file, flags| call(file, uapi::DmaBufExportSyncFile { flags, fd: -1 });
        assert_eq!([0, 4].map(|flags| export(&dma_buf.0, flags).err()), [Some(Errno::EINVAL); 2]);
        assert_eq!(export(&sync_file, 1).err(), Some(Errno::ENOTTY));
        // SAFETY: the descriptor is new, and ours alone.
        let fences = unsafe { OwnedFd::from_raw_fd(export(&dma_buf.0, 1).unwrap().fd) };
        let syncobj = Syncobj::from_sync_file(&kernel, fences.as_fd()).unwrap();
        assert_eq!(syncobj.info().map(|it| it.status), Ok(FenceStatus::Succeeded));
    });
}

#[test]
fn the_node_may_be_read_and_written() {
    under_the_shim("", || {
        let ask = |path: &std::ffi::CStr, mode| {
            let path = path.as_ptr();
            // SAFETY: the path is a C string.
            unsafe {
                [
                    Errno::result(libc::access(path, mode)),
                    Errno::result(libc::eaccess(path, mode)),
                    Errno::result(libc::euidaccess(path, mode)),
                    Errno::result(libc::faccessat(libc::AT_FDCWD, path, mode, 0)),
                ]
            }
        };
        let node = c"/dev/dri/renderD128";
        assert_eq!(ask(node, libc::R_OK | libc::W_OK), [Ok(0); 4]);
        assert_eq!(ask(node, libc::X_OK), [Err(Errno::EACCES); 4]);
        assert_eq!(ask(c"/dev/dri", libc::R_OK | libc::X_OK), [Ok(0); 4]);
        assert_eq!(ask(c"/dev/dri/nothing", libc::F_OK), [Err(Errno::ENOENT); 4]);
    });
}
