//! The times that the driver reports and learns from are the model's, and never the host's.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use std::{env, hint, thread};

use embla_tests::Resource::Storage;
use embla_tests::chains::{self, Setting};
use embla_tests::{Access, Gpu, vk};

use super::dispatches::{Churner, STORED};
use super::passes::Canvas;
use super::{BOTH_INTERFACES, PUSHED, SLOW, TURNS, assert_churned};

#[test]
fn timestamps_lie_as_far_apart_as_the_work_between_them_takes() {
    let [with_jobs, without] = BOTH_INTERFACES;
    chains::run_with_each(&[with_jobs, without, &[SLOW, ("EMBLA_DEBUG", "fencetimes")]], || {
        let gpu = &Gpu::embla();
        let (churner, canvas) =
            (Churner::new(gpu, PUSHED, None), Canvas::churning(gpu, PUSHED, &[]));
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
        let created = unsafe { gpu.device.create_query_pool(&info.query_count(3), None) };
        let pool = gpu.own(created, ash::Device::destroy_query_pool);
        let intervals = |turns: u32| {
            let chains = chains::during(|| {
                gpu.run(|c| unsafe {
                    let last = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
                    c.device.cmd_reset_query_pool(c.raw, pool, 0, 3);
                    c.device.cmd_write_timestamp(c.raw, last, pool, 0);
                    churner.record(c, || c.push(&churner.pipeline, &[turns]));
                    c.device.cmd_write_timestamp(c.raw, last, pool, 1);
                    canvas.record(c, turns, || c.draw(3));
                    c.device.cmd_write_timestamp(c.raw, last, pool, 2);
                });
            });
            let (mut stamps, flags) = ([0_u64; 3], vk::QueryResultFlags::TYPE_64);
            unsafe { gpu.device.get_query_pool_results(pool, 0, &mut stamps, flags) }.unwrap();
            let [fragments, others] =
                chains::by_slot(&chains).map(|slot| chains::total(slot, "busy_ns"));
            let intervals = [stamps[1] - stamps[0], stamps[2] - stamps[1]];
            // The pass's vertices, and the start and end of each chain, may fall on either side.
            for (interval, busy) in intervals.into_iter().zip([others, fragments]) {
                assert!(interval.abs_diff(busy) < 1_000_000, "{interval} ns for {busy} ns");
            }
            intervals
        };
        let [short, long] = [10, 40].map(intervals);
        assert!(long[0] > 2 * short[0] && long[1] > 2 * short[1], "{short:?}, {long:?}");
    });
}

/// No loop has a bound and each frame's is longer, so every cut follows from measurements.
#[test]
fn a_loaded_host_gets_the_chains_of_an_idle_one() {
    const LOADED: &str = "EMBLA_TEST_LOADED";
    let old = ("EMBLA_SIM_INTERFACE", "1.2");
    let settings: [Setting; 4] =
        [&[SLOW], &[SLOW, (LOADED, "")], &[SLOW, old], &[SLOW, old, (LOADED, "")]];
    let mut runs = chains::run_with_each(&settings, || {
        let (gpu, is_loaded) = (&Gpu::embla(), env::var_os(LOADED).is_some());
        let count = gpu.storage_buffer(&[0_u32]);
        let churner = Churner::new(gpu, STORED, Some(Storage(count)));
        let canvas = Canvas::churning(gpu, STORED, &[Storage(count); 2]);
        let frame = [gpu.record(|c| {
            c.barrier(Access::COMPUTE_WRITE, Access::COMPUTE_WRITE);
            c.barrier(Access::COLOR_ATTACHMENT, Access::COLOR_ATTACHMENT);
            churner.record(c, || {});
            canvas.record(c, 0, || c.draw(3));
        })];
        let submit = || {
            let fence = gpu.submit(vk::SubmitInfo::default().command_buffers(&frame));
            thread::sleep(Duration::from_millis(if is_loaded { 30 } else { 0 }));
            fence
        };
        for turns in [TURNS / 8, TURNS / 5] {
            count.write(&[turns]);
            beside_busy_threads(if is_loaded { 2 } else { 0 }, || {
                [(); 3].map(|()| submit()).into_iter().for_each(|fence| gpu.wait(fence));
            });
            assert_churned(&churner.words.read(), turns);
        }
        // After a second without work the driver frees its working memory.
        let cheap = Canvas::churning(gpu, PUSHED, &[]);
        for pause in [0, 0, 0, 1200, 0] {
            thread::sleep(Duration::from_millis(if is_loaded { pause } else { 0 }));
            gpu.run(|c| cheap.record(c, 1, || c.draw(3)));
        }
    });
    for chain in runs.iter_mut().flatten() {
        chain.retain(|name, _| !matches!(&**name, "submitted_ns" | "start_ns" | "end_ns"));
    }
    for [idle, loaded] in runs.as_chunks().0 {
        assert!(idle.len() > 6 * 3, "nothing was cut");
        idle.iter().zip(loaded).for_each(|(idle, loaded)| assert_eq!(idle, loaded));
        assert_eq!(idle.len(), loaded.len());
    }
}

fn beside_busy_threads(count: usize, body: impl FnOnce()) {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let _even_on_a_panic = Stop(&is_done);
        for _ in 0..count {
            scope.spawn(|| {
                while !is_done.load(Relaxed) {
                    hint::spin_loop();
                }
            });
        }
        body();
    });
}
