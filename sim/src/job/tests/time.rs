//! The timeline, the durations of chains, and timestamps.

use std::os::fd::AsFd;

use embla_hw::isa::reg;
use embla_winsys::{Deadline, Param, SyncHandle, Time, WaitFlags};

use super::shaders::*;
use super::*;
use crate::timing::{CHAIN_NS, TILE_CYCLES};
use crate::{Cause, sync_file_info};

/// A chain that has been submitted.
#[derive(Clone, Copy)]
pub(super) struct Queued {
    pub(super) done: SyncHandle,
    submitted: Time,
}

impl Bench {
    /// Queues a null job that is ordered by nothing but its slot and `waits`.
    pub(super) fn queue(&mut self, requirements: Requirements, waits: &[Queued]) -> Queued {
        let first_job = self.put(header(JobType::Null, 1, 0).pack()).0;
        let done = self.model.create_syncobj(false).unwrap();
        let bos = &[self.model.create_bo(1, BoFlags::NOEXEC).unwrap().handle];
        let waits = &Vec::from_iter(waits.iter().map(|chain| chain.done));
        let submit = Submit { first_job, requirements, waits, signal: Some(done), bos };
        Queued { done, submitted: self.model.submit(&submit).unwrap() }
    }

    /// Waits for a chain, and says when it ended.
    pub(super) fn end_of(&self, chain: Queued) -> u64 {
        self.model.wait_syncobjs(&[chain.done], Deadline::NEVER, WaitFlags::default()).unwrap();
        self.model.fence_info(chain.done).unwrap().signalled_at.unwrap().0
    }

    /// The vertex chain and the fragment chain of a frame.
    fn queue_frame(&mut self) -> [Queued; 2] {
        let vertices = self.queue(Requirements::NONE, &[]);
        [vertices, self.queue(Requirements::FRAGMENT, &[vertices])]
    }
}

fn null_chain_ns() -> u64 {
    let mut bench = Bench::new("t860");
    let chain = bench.queue(Requirements::NONE, &[]);
    bench.end_of(chain)
}

/// Workgroups of 64 threads, each of which runs 100 arithmetic bundles.
fn busy_work(bench: &mut Bench, groups: u32) -> ComputeJob {
    let state = state_of(bench, &[copy(0, reg::CONSTANT, 0xff, 0); 100]);
    with_groups(dispatch(bench, state, 6), groups)
}

#[test]
fn a_frames_vertices_overlap_the_last_frames_fragments() {
    let (mut bench, each) = (Bench::new("t860"), null_chain_ns());
    let chains = [bench.queue_frame(), bench.queue_frame()].concat();
    assert!(chains.iter().all(|chain| chain.submitted == Time(0)));
    let ends = Vec::from_iter(chains.iter().map(|&chain| bench.end_of(chain)));
    assert_eq!(ends, [each, 2 * each, 2 * each, 3 * each]);
    assert_eq!(bench.model.counters().busy_ns, 4 * each);
}

#[test]
fn only_a_wait_moves_the_clock() {
    let (mut bench, each) = (Bench::new("t860"), null_chain_ns());
    let [vertices, fragments] = bench.queue_frame();
    bench.model.export_sync_file(fragments.done).unwrap();
    assert_eq!(bench.model.now(), Time(0));
    bench.end_of(vertices);
    assert_eq!(bench.model.now(), Time(each));
    bench.end_of(fragments);
    bench.end_of(vertices);
    let next = bench.queue(Requirements::NONE, &[]);
    assert_eq!((next.submitted, bench.end_of(next)), (Time(2 * each), 3 * each));
}

#[test]
fn a_sync_file_carries_its_time_only_to_its_own_model() {
    let (mut here, mut there, each) = (Bench::new("t860"), Bench::new("t860"), null_chain_ns());
    let before = Time::monotonic();
    let [_, fragments] = here.queue_frame();
    let file = here.model.export_sync_file(fragments.done).unwrap();
    assert!(sync_file_info(file.as_fd()).unwrap().signalled_at >= Some(Time(before.0 + 2 * each)));
    for (bench, expected) in [(&mut here, 3 * each), (&mut there, each)] {
        let done = bench.model.create_syncobj(false).unwrap();
        bench.model.import_sync_file(done, file.as_fd()).unwrap();
        let chain = bench.queue(Requirements::NONE, &[Queued { done, ..fragments }]);
        assert_eq!(bench.end_of(chain), expected);
    }
}

#[test]
fn a_dispatch_takes_whole_rounds_of_the_cores() {
    let cycles = |groups| {
        let mut bench = Bench::new("t860");
        let job = busy_work(&mut bench, groups);
        bench.run(&[&job.pack()]).unwrap();
        bench.model.counters().cycles
    };
    // A group keeps both arithmetic pipes of a core busy for 3,200 cycles.
    assert_eq!(cycles(1), cycles(4));
    assert!((cycles(5) - cycles(4)).abs_diff(3200) <= 1);
    assert!((cycles(400) - cycles(4)).abs_diff(99 * 3200) <= 1);
}

#[test]
fn a_pass_pays_for_each_tile() {
    let mut bench = Bench::new("t860");
    let scene = Scene::new(&mut bench);
    scene.tile(&mut bench).unwrap();
    let before = bench.model.counters();
    scene.shade(&mut bench).unwrap();
    let after = bench.model.counters();
    assert_eq!((after.tiles, after.traffic), (9, after.writeback_bytes));
    // The busiest of four cores has three of the nine.
    let ns = after.busy_ns - before.busy_ns - null_chain_ns();
    assert_eq!(ns * 600 / 1000 / TILE_CYCLES, 3);
}

#[test]
fn of_the_lines_that_a_shader_touches_only_stores_count_as_written() {
    let mut bench = Bench::new("t860");
    let words = bench.reserve(128);
    let job = super::stale::copying(&mut bench, words, embla_hw::isa::LdStOp::Ld32);
    bench.run(&[&job.pack()]).unwrap();
    let work = bench.model.counters();
    assert_eq!((work.traffic, work.written_bytes), (128, 64));
}

#[test]
fn a_timestamp_is_the_time_at_its_place_in_the_chain() {
    let mut bench = Bench::new("t860");
    bench.queue(Requirements::NONE, &[]);
    let (stamps, mut work) = ([0; 2].map(|_| bench.reserve(8)), busy_work(&mut bench, 400));
    work.header = header(JobType::Compute, 2, 1);
    let stamp = |nth: u16| {
        let header = header(JobType::WriteValue, 2 * nth + 1, 2 * nth);
        WriteValueJob::system_timestamp(header, stamps[usize::from(nth)]).pack()
    };
    let first = bench.chain(&[&stamp(0), &work.pack(), &stamp(1)]);
    bench.submit(first, Requirements::CYCLE_COUNT).unwrap();

    let hertz = bench.model.param(Param::SYSTEM_TIMESTAMP_FREQUENCY).unwrap();
    let microseconds = |ticks: u64| ticks * 1_000_000 / hertz;
    let [before, after] = stamps.map(|stamp| microseconds(bench.read(stamp)));
    let now = microseconds(bench.model.param(Param::SYSTEM_TIMESTAMP).unwrap());
    assert_eq!(before, (null_chain_ns() + CHAIN_NS) / 1000);
    assert!((after - before).abs_diff(100 * 3200 / 600) <= 3, "{before} {after}");
    assert!((after..=after + 2).contains(&now), "{after} {now}");
}

#[test]
fn rule_23_a_timestamp_needs_the_counters_running() {
    let mut bench = Bench::new("t860");
    let job = WriteValueJob::system_timestamp(header(JobType::WriteValue, 1, 0), bench.reserve(8));
    assert_eq!(bench.run(&[&job.pack()]).unwrap_err().cause(), Cause::Rule(23));
}

/// A pass in two fragment chains, and behind it a copy and the next pass's vertices.
#[test]
fn rule_24_four_chains_are_never_in_the_slots_at_once() {
    let run = |gpu_waits: bool, cpu_waits: bool| {
        let mut bench = Bench::new("t860");
        let [_, first] = bench.queue_frame();
        let second = bench.queue(Requirements::FRAGMENT, &[]);
        bench.queue(Requirements::NONE, &[]);
        if cpu_waits {
            bench.end_of(first);
        }
        let last = bench.queue(Requirements::NONE, &[first][..gpu_waits.into()]);
        bench.end_of(second);
        bench.end_of(last);
        bench.model.take_fault().map(|fault| fault.cause())
    };
    assert_eq!(run(false, false), Some(Cause::Rule(24)));
    assert_eq!([run(true, false), run(false, true)], [None; 2]);
}
