//! The kernel interface, held to the behaviour that its trait documents.

use embla_hw::GpuVa;
use embla_hw::desc::Descriptor;

use super::*;
use crate::job::tests::{Bench, zeroing};

fn submit(first_job: GpuVa) -> Submit<'static> {
    Submit {
        first_job: first_job.0,
        requirements: Requirements::NONE,
        waits: &[],
        signal: None,
        bos: &[],
    }
}

#[test]
fn an_unknown_gpu_is_named() {
    let error = Model::new("g52").err().unwrap().to_string();
    assert!(error.contains("\"g52\"") && error.contains("t860"), "{error}");
}

#[test]
fn buffers_fail_as_the_kernels_do() {
    let model = Model::new("t860").unwrap();
    for (size, flags) in [(0, 0), (1, 2), (1, 4)] {
        assert_eq!(model.create_bo(size, BoFlags(flags)).err(), Some(Errno::EINVAL));
    }
    assert_eq!(model.create_bo(u32::MAX, BoFlags::NOEXEC).err(), Some(Errno::ENOSPC));
    assert_eq!(model.create_bo(1 << 20, BoFlags::EXECUTABLE).unwrap().address % (1 << 20), 0);
    let heap = model.create_bo(1, BoFlags::HEAP).unwrap().handle;
    assert_eq!(model.mmap_offset(heap), Err(Errno::EINVAL));
    assert_eq!(model.close_bo(heap), Ok(()));
    assert_eq!(model.close_bo(heap), Err(Errno::EINVAL));
    assert_eq!(model.bo_address(heap), Err(Errno::ENOENT));
    assert_eq!(model.param(Param(41)), Err(Errno::EINVAL));
}

#[test]
fn submits_fail_as_the_kernels_do() {
    let model = Model::new("t860").unwrap();
    let (empty, unknown) = ([model.create_syncobj(false).unwrap()], [SyncHandle(9)]);
    let valid = submit(GpuVa(64));
    assert_eq!(model.submit(&submit(GpuVa::NULL)), Err(Errno::EINVAL));
    assert_eq!(
        model.submit(&Submit { requirements: Requirements(2), ..valid }),
        Err(Errno::EINVAL)
    );
    assert_eq!(model.submit(&Submit { waits: &empty, ..valid }), Err(Errno::EINVAL));
    assert_eq!(model.submit(&Submit { waits: &unknown, ..valid }), Err(Errno::ENOENT));
    assert_eq!(model.submit(&Submit { bos: &[BoHandle(9)], ..valid }), Err(Errno::ENOENT));
    assert_eq!(model.submit(&Submit { signal: Some(unknown[0]), ..valid }), Err(Errno::ENODEV));
}

#[test]
fn a_wait_for_submit_outlasts_an_empty_sync_object() {
    let model = Model::new("t860").unwrap();
    let syncobjs = [false, true].map(|signalled| model.create_syncobj(signalled).unwrap());
    let wait = |deadline, all, for_submit| {
        model.wait_syncobjs(&syncobjs, deadline, WaitFlags { all, for_submit })
    };
    assert_eq!(wait(Deadline::PAST, false, false), Err(Errno::EINVAL));
    assert_eq!(wait(Deadline::PAST, false, true), Ok(1));
    assert_eq!(wait(Deadline::PAST, true, true), Err(Errno::ETIME));
    std::thread::scope(|scope| {
        scope.spawn(|| model.signal_syncobjs(&syncobjs[..1]).unwrap());
        assert_eq!(wait(Deadline::NEVER, true, true), Ok(0));
    });
}

#[test]
fn only_a_listed_buffer_outlives_its_handle() {
    for (listed, expected) in
        [(true, FenceStatus::Succeeded), (false, FenceStatus::Failed(Errno::EINVAL))]
    {
        let mut bench = Bench::new("t860");
        let bo = bench.model.create_bo(8, BoFlags::NOEXEC).unwrap();
        let job = bench.put(zeroing(GpuVa(bo.address)).pack());
        let (model, bos) = (&bench.model, &[bo.handle][..usize::from(listed)]);
        let done = model.create_syncobj(false).unwrap();
        model.submit(&Submit { signal: Some(done), bos, ..submit(job) }).unwrap();
        model.close_bo(bo.handle).unwrap();
        // A failed chain's fence signals like any other.
        assert_eq!(model.wait_syncobjs(&[done], Deadline::NEVER, WaitFlags::default()), Ok(0));
        assert_eq!(model.fence_status(done), Ok(expected));
    }
}

#[test]
fn the_other_slot_overtakes_unless_it_waits() {
    for waits_for_first in [false, true] {
        let (mut scheduler, first) = (Scheduler::default(), Fence::pending());
        let waits = Vec::from_iter(waits_for_first.then(|| first.clone()));
        scheduler.push(Chain {
            first_job: 1,
            slot: Slot::Fragment,
            waits: Vec::new(),
            fence: first,
        });
        scheduler.push(Chain {
            first_job: 2,
            slot: Slot::VertexTiler,
            waits,
            fence: Fence::pending(),
        });
        assert_eq!(scheduler.next().unwrap().first_job, if waits_for_first { 1 } else { 2 });
    }
}
