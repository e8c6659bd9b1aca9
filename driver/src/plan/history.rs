//! The times that each shader's work has taken.
//!
//! One shader often serves jobs of very different sizes, and a small job's time is mostly overhead. So
//! a shader has a sample for each order of magnitude, and an estimate starts from the nearest.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::pace::Cycles;
use crate::shader::StageId;

/// Bounds within this factor share a sample.
pub(super) const SAME_MAGNITUDE: f64 = 4.0;
const SAMPLES_PER_STAGE: usize = 8;
/// What is left of a slow run's time after each submission, if later runs are quicker.
const DECAY: f64 = 0.75;
/// Beyond so many shaders, the half that has gone unused for longest is forgotten.
const STAGES: usize = 1 << 13;

#[derive(Clone, Copy, Debug)]
pub(super) struct Sample {
    /// The shader's part of the batch's bound, and the most that it can have taken of its time.
    pub(super) bound: Cycles,
    pub(super) seconds: f64,
    /// Tells the samples that were taken together, and so overlap. Zero if none do.
    pub(super) batch: u64,
    /// What they took together.
    pub(super) batch_seconds: f64,
    /// The part of the batch that ran, from which `seconds` was scaled up.
    pub(super) share: f64,
}

impl Sample {
    /// A sample that overlaps no other.
    pub(super) fn alone(bound: Cycles, seconds: f64) -> Self {
        Self { bound, seconds, batch: 0, batch_seconds: seconds, share: 1.0 }
    }
}

#[derive(Default)]
pub(super) struct History {
    /// Each sample with the number of the submission in which it was taken, oldest first.
    stages: FxHashMap<StageId, SmallVec<[(Sample, u64); 1]>>,
    submission: u64,
    batches: u64,
}

fn distance(sample: &Sample, bound: Cycles) -> f64 {
    (sample.bound / bound).max(bound / sample.bound)
}

impl History {
    pub(super) fn begin_submission(&mut self) {
        self.submission += 1;
        if self.stages.len() > STAGES {
            let last_use = |samples: &[(Sample, u64)]| samples.last().map_or(0, |it| it.1);
            let mut uses = Vec::from_iter(self.stages.values().map(|samples| last_use(samples)));
            let median = *uses.select_nth_unstable(self.stages.len() / 2).1;
            self.stages.retain(|_, samples| last_use(samples) > median);
        }
    }

    pub(super) fn number_batch(&mut self) -> u64 {
        self.batches += 1;
        self.batches
    }

    pub(super) fn nearest(&self, stage: StageId, bound: Cycles) -> Option<&Sample> {
        let samples = self.stages.get(&stage)?.iter().map(|(sample, _)| sample);
        samples.min_by(|a, b| distance(a, bound).total_cmp(&distance(b, bound)))
    }

    /// The sample that took longest for its bound.
    pub(super) fn slowest(&self, stage: StageId) -> Option<&Sample> {
        let samples = self.stages.get(&stage)?.iter().map(|(sample, _)| sample);
        samples.max_by(|a, b| (a.seconds * b.bound).total_cmp(&(b.seconds * a.bound)))
    }

    pub(super) fn record(&mut self, stage: StageId, mut new: Sample) {
        let samples = self.stages.entry(stage).or_default();
        let alike = samples.iter().position(|(old, _)| distance(old, new.bound) < SAME_MAGNITUDE);
        if let Some((old, then)) = alike.map(|nth| samples.remove(nth)) {
            // What a far larger part of a batch shows outweighs what a sliver did.
            if new.share < SAME_MAGNITUDE * old.share {
                let kept = DECAY.powi((self.submission - then).min(1 << 16) as i32)
                    * (new.bound / old.bound).min(1.0);
                new.seconds = new.seconds.max(old.seconds * kept);
                new.batch_seconds = new.batch_seconds.max(old.batch_seconds * kept);
            }
        } else if samples.len() == SAMPLES_PER_STAGE {
            samples.remove(0);
        }
        samples.push((new, self.submission));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_magnitude_keeps_its_slowest_recent_run() {
        let (mut history, stage) = (History::default(), StageId::new());
        let sample = Sample::alone;
        for run in [sample(1e3, 8.0), sample(1e6, 2.0), sample(1e3, 1.0)] {
            history.record(stage, run);
        }
        let seconds = |history: &History, bound| history.nearest(stage, bound).unwrap().seconds;
        assert_eq!([5e3, 1e5].map(|bound| seconds(&history, bound)), [8.0, 2.0]);
        history.begin_submission();
        history.record(stage, sample(1e3, 1.0));
        assert_eq!(seconds(&history, 1e3), 6.0);
        assert_eq!(history.nearest(stage, 1e3).unwrap().batch_seconds, 6.0);
    }
}
