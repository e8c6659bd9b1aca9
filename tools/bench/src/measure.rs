//! Three ways to measure a stretch of this program: callgrind, the model's counters and the clock.

use std::fmt::Display;
use std::hint::black_box;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};

/// Callgrind is told to save and zero its counts whenever this is called.
#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn embla_bench_mark() {
    black_box(());
}

/// Prints `name`, and has callgrind save the counts for `work` alone, as every second part.
pub(crate) fn count_instructions<T>(name: impl Display, work: impl FnOnce() -> T) -> T {
    println!("{name}");
    embla_bench_mark();
    let outcome = work();
    embla_bench_mark();
    outcome
}

/// What the model counted, as `NAME=COUNT` for each chain.
pub(crate) struct Counters(String);

impl Counters {
    /// `work` must wait for the GPU.
    pub(crate) fn of(work: impl FnOnce()) -> Result<Self> {
        let path = env::var_os("EMBLA_SIM_COUNTERS").context("EMBLA_SIM_COUNTERS is not set")?;
        fs::write(&path, "")?;
        work();
        Ok(Self(fs::read_to_string(path)?))
    }

    /// Of all counters whose names end so.
    pub(crate) fn sum(&self, ending: &str) -> u64 {
        let counts = self.0.split_whitespace().filter_map(|count| count.split_once('='));
        let chosen = counts.filter(|(name, _)| name.ends_with(ending));
        chosen.filter_map(|(_, count)| count.parse::<u64>().ok()).sum()
    }
}

/// The processor time, of all threads and children, that `work` takes.
pub(crate) fn time(work: impl FnOnce()) -> Duration {
    let used = |who| {
        // SAFETY: zero is a valid `rusage`, and the call writes nothing else.
        let usage = unsafe {
            let mut usage = std::mem::zeroed();
            libc::getrusage(who, &mut usage);
            usage
        };
        let duration =
            |of: libc::timeval| Duration::new(of.tv_sec as u64, 1000 * of.tv_usec as u32);
        duration(usage.ru_utime) + duration(usage.ru_stime)
    };
    let now = || used(libc::RUSAGE_SELF) + used(libc::RUSAGE_CHILDREN);
    let start = now();
    work();
    now() - start
}

/// The quickest of a few runs, which leaves out what the first one compiles.
pub(crate) fn least_time(mut work: impl FnMut()) -> Duration {
    (0..4).map(|_| time(&mut work)).min().unwrap_or_default()
}
