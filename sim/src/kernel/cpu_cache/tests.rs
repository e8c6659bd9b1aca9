//! What a program sees of a cached buffer when it flushes and invalidates, and when it does not.

use std::os::fd::AsFd;

use embla_hw::GpuVa;
use embla_hw::desc::Descriptor;
use embla_winsys::{
    BoFlags, BoHandle, BoInfo, CacheSync, FenceStatus, Kernel, NewBo, Requirements, Submit,
};

use super::*;
use crate::Model;
use crate::job::tests::{Bench, zeroing};
use crate::kernel::{DmaBuf, Exporter};

const SIZE: u32 = 3 * 4096;

struct Cached {
    bench: Bench,
    bo: NewBo,
    cpu: MmapRaw,
}

impl Cached {
    fn new() -> Self {
        let bench = Bench::new("t860");
        let bo = bench.model.create_bo(SIZE, BoFlags::CACHED).unwrap();
        Self { cpu: bench.model.map_bo(bo.handle, SIZE).unwrap(), bench, bo }
    }

    fn store(&self, offset: usize, value: u32) {
        words_of(&self.cpu)[offset / 4].store(value, Relaxed);
    }

    fn load(&self, offset: usize) -> u32 {
        words_of(&self.cpu)[offset / 4].load(Relaxed)
    }

    fn sync(&self, op: CacheOp, offset: u32, size: u32) {
        self.bench.model.sync_bos(&[CacheSync { bo: self.bo.handle, op, offset, size }]).unwrap();
    }

    fn gpu_sees(&self, offset: u64) -> u32 {
        let model = &self.bench.model;
        let memory = model.state().buffers.lend_memory().unwrap();
        let value = memory.read(self.bo.address + offset).unwrap();
        model.state().buffers.take_back(&model.file, memory);
        value
    }

    /// Runs a job that zeroes eight bytes.
    fn gpu_zeroes(&mut self, offset: u64) {
        let job = self.bench.put(zeroing(GpuVa(self.bo.address + offset)).pack());
        let (model, bos) = (&self.bench.model, &[self.bench.arena]);
        let done = model.create_syncobj(false).unwrap();
        let (requirements, signal) = (Requirements::NONE, Some(done));
        model.submit(&Submit { first_job: job.0, requirements, waits: &[], signal, bos }).unwrap();
        assert_eq!(model.fence_info(done).map(|it| it.status), Ok(FenceStatus::Succeeded));
    }

    /// Both sides see `value` in every word.
    fn filled(value: u32) -> Self {
        let cached = Self::new();
        (0..SIZE as usize).step_by(4).for_each(|offset| cached.store(offset, value));
        cached.sync(CacheOp::FLUSH, 0, SIZE);
        cached
    }
}

#[test]
fn the_gpu_sees_only_the_lines_that_were_flushed() {
    let (cached, offsets) = (Cached::new(), [4092, 4096, 4156, 4160]);
    offsets.into_iter().for_each(|offset| cached.store(offset as usize, 7));
    cached.sync(CacheOp::FLUSH, 4100, 0);
    assert_eq!(offsets.map(|offset| cached.gpu_sees(offset)), [0; 4]);
    cached.sync(CacheOp::FLUSH, 4100, 1);
    assert_eq!(offsets.map(|offset| cached.gpu_sees(offset)), [0, 7, 7, 0]);
}

#[test]
fn the_cpu_sees_only_the_lines_that_were_invalidated_after_the_job() {
    let mut cached = Cached::filled(7);
    cached.sync(CacheOp::FLUSH_AND_INVALIDATE, 0, SIZE);
    [56, 64].into_iter().for_each(|offset| cached.gpu_zeroes(offset));
    cached.sync(CacheOp::FLUSH, 0, SIZE);
    assert_eq!([52, 56, 64].map(|offset| cached.load(offset)), [7, POISON, POISON]);
    cached.sync(CacheOp::FLUSH_AND_INVALIDATE, 127, 1);
    assert_eq!([52, 56, 64].map(|offset| cached.load(offset)), [7, POISON, 0]);
    assert_eq!(cached.gpu_sees(56), 0, "a clean line is not written back");
}

#[test]
fn a_dirty_line_overwrites_what_the_gpu_put_in_it() {
    let mut cached = Cached::filled(7);
    cached.store(0, 8);
    cached.store(64, 8);
    [8, 64].into_iter().for_each(|offset| cached.gpu_zeroes(offset));
    cached.sync(CacheOp::FLUSH_AND_INVALIDATE, 0, SIZE);
    assert_eq!([0, 8, 64].map(|offset| cached.gpu_sees(offset)), [8, POISON, 8]);
}

#[test]
fn storing_the_old_value_again_makes_a_line_dirty() {
    let mut cached = Cached::filled(7);
    cached.gpu_zeroes(0);
    [0, 4].into_iter().for_each(|offset| cached.store(offset, 7));
    cached.sync(CacheOp::FLUSH, 0, 64);
    assert_eq!([0, 4].map(|offset| cached.gpu_sees(offset)), [7, 7]);
}

#[test]
fn a_shared_buffer_stays_cached_on_both_sides() {
    let (cached, other) = (Cached::filled(7), Model::new("t860").unwrap());
    let dma_buf = cached.bench.model.export_bo(cached.bo.handle).unwrap();
    let bo = other.import_bo(dma_buf.as_fd()).unwrap();
    assert_eq!(other.bo_info(bo), Ok(BoInfo::Own(BoFlags::CACHED)));
    cached.store(0, 8);
    cached.store(64, 8);
    cached.sync(CacheOp::FLUSH, 0, 64);
    let there = other.map_bo(bo, SIZE).unwrap();
    let load = || [0, 16].map(|word| words_of(&there)[word].load(Relaxed));
    assert_eq!(load(), [POISON; 2]);
    let op = CacheOp::FLUSH_AND_INVALIDATE;
    other.sync_bos(&[CacheSync { bo, op, offset: 0, size: SIZE }]).unwrap();
    assert_eq!(load(), [8, 7]);
}

#[test]
fn syncs_fail_as_the_kernels_do() {
    let model = Model::new("t860").unwrap();
    let plain = model.create_bo(1, BoFlags::NOEXEC).unwrap().handle;
    let display = DmaBuf::new(Exporter::Display, 1).unwrap();
    let foreign = model.import_bo(display.file().as_fd()).unwrap();
    assert_eq!(model.bo_info(plain), Ok(BoInfo::Own(BoFlags::NOEXEC)));
    assert_eq!(model.bo_info(foreign), Ok(BoInfo::Imported));
    for (bo, op, offset, size, expected) in [
        (plain, 0, 0, 4096, Ok(())),
        (plain, 1, 1, 4096, Err(Errno::EINVAL)),
        (plain, 1, 1, u32::MAX, Err(Errno::EINVAL)),
        (plain, 2, 0, 1, Err(Errno::EINVAL)),
        (foreign, 0, 0, 1, Err(Errno::EINVAL)),
        (BoHandle(99), 0, 0, 1, Err(Errno::ENOENT)),
    ] {
        assert_eq!(model.sync_bos(&[CacheSync { bo, op: CacheOp(op), offset, size }]), expected);
    }
}
