//! Ways to measure a stretch of this program: callgrind, the driver's log, the model's counters and
//! the clock.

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

/// Marks what the driver logs during `work`, which must wait for all of its `frames`.
pub(crate) fn mark_log<T>(name: &str, frames: usize, work: impl FnOnce() -> T) -> T {
    eprintln!("bench: begin {name}\t{frames}");
    let outcome = work();
    eprintln!("bench: end");
    outcome
}

/// What the model counted, as `NAME=COUNT` for each chain.
pub(crate) struct Counters(String);

impl Counters {
    /// `work` must wait for the GPU.
    pub(crate) fn of(work: impl FnOnce()) -> Result<Self> {
        Self::try_of(|| {
            work();
            Ok(())
        })
    }

    pub(crate) fn try_of(work: impl FnOnce() -> Result<()>) -> Result<Self> {
        let path = env::var_os("EMBLA_SIM_COUNTERS").context("EMBLA_SIM_COUNTERS is not set")?;
        fs::write(&path, "")?;
        work()?;
        Ok(Self(fs::read_to_string(path)?))
    }

    pub(crate) fn chains(&self) -> u64 {
        self.0.lines().count() as u64
    }

    /// The total of one counter over all chains.
    pub(crate) fn sum(&self, name: &str) -> Result<u64> {
        let total = self.counts(name).reduce(|sum, count| sum + count);
        total.with_context(|| format!("the model counted no {name}"))
    }

    pub(crate) fn bundles(&self) -> Result<u64> {
        ["vert_bundles", "frag_bundles", "comp_bundles"].map(|it| self.sum(it)).into_iter().sum()
    }

    /// Those read and written, before any cache. `written_bytes` repeats some of them.
    pub(crate) fn bytes(&self) -> Result<u64> {
        let kinds = ["shader", "attribute", "varying", "texture", "writeback", "checksum"];
        kinds.into_iter().map(|kind| self.sum(&format!("{kind}_bytes"))).sum()
    }

    /// How often the GPU had nothing to do until a driver had waited for it. The first chain is left
    /// out, since it follows our own wait.
    pub(crate) fn drains(&self) -> Result<u64> {
        let mut marks = self.counts("waited");
        marks.next().context("the model marks no drains")?;
        Ok(marks.sum())
    }

    /// The model's time from the start of the first chain to the end of the last.
    pub(crate) fn span(&self) -> Result<Duration> {
        let times = self.counts("start_ns").min().zip(self.counts("end_ns").max());
        let (start, end) = times.context("the model gives no times")?;
        Ok(Duration::from_nanos(end - start))
    }

    fn counts(&self, wanted: &str) -> impl Iterator<Item = u64> {
        let counts = self.0.split_whitespace().filter_map(|count| count.split_once('='));
        let chosen = counts.filter(move |&(name, _)| name == wanted);
        chosen.filter_map(|(_, count)| count.parse().ok())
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
