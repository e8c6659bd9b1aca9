//! How long work takes, and how much of it goes in one chain.
//!
//! The kernel resets the GPU if a chain runs for 500 ms. One number cannot both avoid that and keep
//! chains few, so there are two. The *bound* is the most that the compiler says a shader can execute,
//! in cycles. What is *likely* comes from the times of earlier chains with the same shader, and stands
//! in where a loop has no bound or the bound is absurd, as a mesh's overdraw is.

use std::ops::{Add, Mul};
use std::sync::Arc;
use std::time::Duration;

use embla_compiler::abi::Bundles;

use super::chain_load::ChainLoad;
use super::fragment_load::FragmentLoad;
use super::history::{History, Sample};
use crate::resource::GpuInfo;
use crate::shader::StageId;

/// No chain is planned to take longer, in seconds.
pub(super) const LIMIT: f64 = 0.4;
/// A bound counts bundles, and leaves out waits for memory.
pub(super) const MEMORY_MARGIN: f64 = 4.0;
/// Measured work may grow before it is measured again. This also keeps the desktop responsive: such
/// work takes 160 ms a chain.
pub(super) const MEASURED_MARGIN: f64 = 2.5;
/// The compiler counts 16 trips for a loop with no bound. Until it is measured, we count 4,096.
pub(super) const UNBOUNDED_MARGIN: f64 = 256.0;
/// A bound by which one workgroup or tile takes so many limits is absurd: no cut could honour it.
pub(super) const ABSURD: f64 = 16.0;

/// The clock until it has been measured: lower than any board's, since it decides only whether work is
/// large enough to be worth a measurement.
const ASSUMED_HERTZ: f64 = 50e6;
/// No Midgard runs this fast.
const HIGHEST_HERTZ: f64 = 1.2e9;
/// The clock follows the load and the temperature, so it is measured again after so many submissions.
const CLOCK_LIFE: u64 = 1024;

/// A number of the GPU's clock cycles.
pub(super) type Cycles = f64;

/// The most that one thread keeps a core busy.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct ThreadCost {
    pub(super) cycles: Cycles,
    pub(super) is_bounded: bool,
}

/// A time with its margins, in two parts that add up: what follows the clock, and what was measured.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Estimate {
    cycles: Cycles,
    seconds: f64,
}

impl Estimate {
    pub(super) fn cycles(cycles: Cycles) -> Self {
        Self { cycles, seconds: 0.0 }
    }
}

impl Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { cycles: self.cycles + other.cycles, seconds: self.seconds + other.seconds }
    }
}

impl Mul<f64> for Estimate {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        Self { cycles: self.cycles * factor, seconds: self.seconds * factor }
    }
}

/// What a chain's time will tell.
pub(super) enum Lesson {
    /// It takes just so many cycles.
    Clock(Cycles),
    Chain(ChainLoad),
    /// It renders this share of a batch's tiles.
    Tiles(Arc<FragmentLoad>, f64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Clock {
    Unmeasured,
    Fresh,
    Old,
}

pub(super) struct Pace {
    pub(super) cores: u32,
    arithmetic_pipes: u32,
    /// The last two measurements. Other work can only slow one down, so the higher counts.
    hertz: Option<[f64; 2]>,
    submissions_since_calibration: u64,
    pub(super) history: History,
}

impl Pace {
    pub(super) fn new(gpu: &GpuInfo) -> Self {
        Self::with(gpu.cores, gpu.model.alu_pipes())
    }

    pub(super) fn with(cores: u32, arithmetic_pipes: u32) -> Self {
        let history = History::default();
        Self { cores, arithmetic_pipes, hertz: None, submissions_since_calibration: 0, history }
    }

    /// The caller measures a clock that is old.
    pub(super) fn begin_submission(&mut self) -> Clock {
        self.history.begin_submission();
        self.submissions_since_calibration += u64::from(self.hertz.is_some());
        if self.submissions_since_calibration < CLOCK_LIFE {
            return self.clock();
        }
        self.submissions_since_calibration = 0;
        Clock::Old
    }

    pub(super) fn clock(&self) -> Clock {
        self.hertz.map_or(Clock::Unmeasured, |_| Clock::Fresh)
    }

    pub(super) fn hertz(&self) -> f64 {
        self.hertz.map_or(ASSUMED_HERTZ, |[older, newer]| older.max(newer))
    }

    /// The pipes can overlap, but are counted as if they took turns. A load/store bundle has two
    /// operations, and a trilinear sample takes two cycles. Source: Arm's "The Midgard Shader Core".
    pub(super) fn thread_cost(&self, bundles: Bundles) -> ThreadCost {
        let Bundles { arithmetic, load_store, texture, is_bounded } = bundles;
        let arithmetic = arithmetic as f64 / f64::from(self.arithmetic_pipes);
        let cycles = arithmetic + 2.0 * (load_store as f64 + texture as f64);
        ThreadCost { cycles: cycles.max(1.0), is_bounded }
    }

    /// What to reckon with for each cycle of a vertex or compute shader's bound, in a job whose bound
    /// is about `cycles`.
    pub(super) fn rate(&self, stage: StageId, is_bounded: bool, cycles: Cycles) -> Estimate {
        self.rate_by(self.history.nearest(stage, cycles), is_bounded)
    }

    /// The highest that [`Self::rate`] can be for a shader that has a bound.
    pub(super) fn highest_rate(&self, stage: StageId) -> Estimate {
        self.rate_by(self.history.slowest(stage), true)
    }

    fn rate_by(&self, sample: Option<&Sample>, is_bounded: bool) -> Estimate {
        let by_bound = Estimate::cycles(if is_bounded { MEMORY_MARGIN } else { UNBOUNDED_MARGIN });
        let Some(sample) = sample else { return by_bound };
        let seconds = MEASURED_MARGIN * sample.seconds / sample.bound;
        let measured = Estimate { cycles: 0.0, seconds };
        // A bound holds for any data, and a measurement only for the data that it met.
        if is_bounded && self.share(by_bound) > self.share(measured) { by_bound } else { measured }
    }

    /// The part of a chain's time that `estimate` takes.
    pub(super) fn share(&self, estimate: Estimate) -> f64 {
        (estimate.cycles / self.hertz() + estimate.seconds) / LIMIT
    }

    pub(super) fn learn(&mut self, lesson: &Lesson, took: Duration) {
        let seconds = took.as_secs_f64();
        match lesson {
            Lesson::Clock(cycles) => {
                let hertz = (cycles / seconds).min(HIGHEST_HERTZ);
                self.hertz = Some([self.hertz.map_or(hertz, |[_, newer]| newer), hertz]);
            }
            Lesson::Chain(load) => load.record(&mut self.history, seconds),
            Lesson::Tiles(load, share) => {
                let hertz = self.hertz();
                load.record(&mut self.history, seconds / share, *share, hertz);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of a chain that a million cycles get at 100 MHz, after they once took `took`.
    fn share(is_bounded: bool, took: Option<Duration>) -> f64 {
        let (mut pace, stage) = (Pace::with(4, 2), StageId::new());
        pace.learn(&Lesson::Clock(1e6), Duration::from_millis(10));
        let mut load = ChainLoad::default();
        load.add(stage, is_bounded, 1e6, Estimate::default());
        if let Some(took) = took {
            pace.learn(&Lesson::Chain(load), took);
        }
        pace.share(pace.rate(stage, is_bounded, 1e6) * 1e6)
    }

    #[test]
    fn cheap_runs_relax_only_what_has_no_bound() {
        let brief = Some(Duration::from_millis(1));
        assert_eq!(share(true, brief), share(true, None));
        assert!(share(false, brief) < 0.01 && share(false, None) > 1.0);
    }

    #[test]
    fn a_run_that_outlasts_its_bound_tightens_it() {
        assert!(share(true, Some(Duration::from_millis(200))) > 1.0);
    }
}
