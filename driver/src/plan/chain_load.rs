//! The work in a chain of vertex or compute jobs.

use super::history::{History, Sample};
use super::pace::{Cycles, Estimate};
use super::small_map::SmallMap;
use crate::shader::StageId;

/// Flushing the caches at both ends of a chain and taking its interrupt: about 85 µs on a T720, as
/// `manoedinata/mesa-kbase-j4lte` reports.
const CHAIN_CYCLES: Cycles = 60_000.0;
/// Fetching the descriptors of a draw or a dispatch and starting it. A guess.
pub(super) const LAUNCH_CYCLES: Cycles = 1500.0;
/// With fewer threads a core mostly waits, so they take as long as this many.
pub(super) const LEAST_THREADS: f64 = 64.0;

#[derive(Default)]
pub(super) struct ChainLoad {
    pub(super) estimate: Estimate,
    stages: SmallMap<StageId, StageLoad>,
    /// What is no shader's.
    overhead: Cycles,
}

#[derive(Default)]
struct StageLoad {
    bound: Cycles,
    is_unbounded: bool,
}

impl ChainLoad {
    /// Adds work whose shader has a bound of `cycles` on the busiest core.
    pub(super) fn add(&mut self, stage: StageId, is_bounded: bool, cycles: Cycles, rate: Estimate) {
        let load = self.stages.entry(stage);
        load.bound += cycles;
        load.is_unbounded |= !is_bounded;
        self.estimate = self.estimate + rate * cycles;
    }

    pub(super) fn add_overhead(&mut self, cycles: Cycles) {
        self.overhead += cycles;
        self.estimate = self.estimate + Estimate::cycles(cycles);
    }

    pub(super) fn is_bounded(&self) -> bool {
        self.stages.iter().all(|(_, load)| !load.is_unbounded)
    }

    /// Bounded shaders share the time as their bounds do. Any one without a bound may have taken it
    /// all, and then nothing is learnt of the others.
    pub(super) fn record(&self, history: &mut History, seconds: f64) {
        let bounds: Cycles = self.stages.iter().map(|(_, load)| load.bound).sum();
        let is_bounded = self.is_bounded();
        for (stage, &StageLoad { bound, is_unbounded }) in self.stages.iter() {
            let part = match (is_bounded, is_unbounded) {
                (true, _) => bound / (bounds + self.overhead + CHAIN_CYCLES),
                (false, true) => 1.0,
                (false, false) => continue,
            };
            history.record(stage, Sample::alone(bound, seconds * part));
        }
    }
}
