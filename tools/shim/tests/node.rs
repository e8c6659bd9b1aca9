//! The real Panfrost form of the `Kernel` trait, talking to the shim.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::{env, fs, ptr, thread};

use embla_winsys::uapi::{self, Ioctl};
use embla_winsys::{
    Bo, BoFlags, BoHandle, Deadline, Errno, FenceStatus, Kernel, Panfrost, Param, Requirements,
    Submit, SyncHandle, Syncobj, Version, WaitFlags,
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

fn chain(first_job: u64) -> Submit<'static> {
    Submit { first_job, requirements: Requirements::NONE, waits: &[], signal: None, bos: &[] }
}

#[test]
fn the_node_is_a_t860_by_default() {
    under_the_shim("", || {
        assert_eq!(open().version(), Ok(Version { major: 1, minor: 3 }));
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
    fn call<T: Ioctl>(node: &File, mut argument: T) -> T {
        // SAFETY: these arguments hold no pointer.
        assert_eq!(unsafe { libc::ioctl(node.as_raw_fd(), T::REQUEST as _, &mut argument) }, 0);
        argument
    }
    under_the_shim("", || {
        let node = File::options().read(true).write(true).open("/dev/dri/renderD128").unwrap();
        let create = uapi::CreateBo { size: 3 * 4096, ..Default::default() };
        let [handle, _] = [0; 2].map(|_| call(&node, create).handle);
        let start = call(&node, uapi::MmapBo { handle, ..Default::default() }).offset;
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
