//! The real Panfrost form of the `Kernel` trait, talking to the shim.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::{env, fs, thread};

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
        assert_eq!(open().version(), Ok(Version { major: 1, minor: 2 }));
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
        assert_eq!(kernel.fence_status(empty[0]), Err(Errno::EINVAL));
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
        assert_eq!(fence.status(), Ok(FenceStatus::Succeeded));
        job.map().unwrap().write(16, &[0xff; 16]);
        kernel.submit(&Submit { signal: Some(fence.handle()), ..chain(job.address()) }).unwrap();
        assert_eq!(fence.wait(Deadline::NEVER), Ok(true));
        assert_eq!(fence.status(), Ok(FenceStatus::Failed(Errno::EINVAL)));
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
