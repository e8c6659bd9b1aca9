//! What this process holds, from Linux and the C library.

use std::fs;
use std::time::{Duration, Instant};

pub(crate) fn descriptors() -> usize {
    fs::read_dir("/proc/self/fd").unwrap().count()
}

pub(crate) fn heap_bytes() -> usize {
    let heap = unsafe { libc::mallinfo2() };
    heap.uordblks + heap.hblkhd
}

/// A size from the process's status page, such as `VmSize`.
pub(crate) fn status_bytes(name: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    line.unwrap().trim().trim_end_matches(" kB").parse::<u64>().unwrap() << 10
}

/// Makes `malloc` fail once the process has taken this much more.
pub(crate) fn limit_heap(bytes: u64) {
    let limit = status_bytes("VmData") + bytes;
    let limit = libc::rlimit { rlim_cur: limit as _, rlim_max: limit as _ };
    assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_DATA, &limit) }, 0);
}

/// The status page of each of the driver's threads.
fn driver_threads() -> impl Iterator<Item = String> {
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    let statuses =
        tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("status")).ok());
    statuses.filter(|status| status.starts_with("Name:\tembla"))
}

pub(crate) fn driver_thread_count() -> usize {
    driver_threads().count()
}

/// The signals that a thread blocks, from its status page.
pub(crate) fn blocked(status: &str) -> u64 {
    let mask = status.lines().find_map(|line| line.strip_prefix("SigBlk:"));
    u64::from_str_radix(mask.unwrap().trim(), 16).unwrap()
}

pub(crate) fn driver_signal_masks() -> Vec<u64> {
    driver_threads().map(|status| blocked(&status)).collect()
}

/// How often the driver's threads have gone to sleep.
pub(crate) fn driver_sleeps() -> u64 {
    let sleeps = |status: String| {
        let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
        count.unwrap().trim().parse::<u64>().unwrap()
    };
    driver_threads().map(sleeps).sum()
}

/// Waits for what another thread will make true.
#[track_caller]
pub(crate) fn eventually(mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never came true");
        std::thread::sleep(Duration::from_millis(10));
    }
}
