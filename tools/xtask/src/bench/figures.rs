//! What is measured, and the target for each measure.

use anyhow::{Context, Result};

/// The folder of the corpus with the programs that the compiler was not tuned on.
pub(super) const LATER: &str = "later/";

#[derive(Debug, PartialEq)]
pub(super) struct Measure {
    pub(super) title: &'static str,
    /// What a line stands for. Neighbours with the same subject share a table.
    pub(super) subject: &'static str,
    pub(super) peer: &'static str,
    /// The highest geometric mean of the ratios that meets the target.
    pub(super) mean: Option<f64>,
    /// The highest ratio that any line may have.
    pub(super) each: Option<f64>,
    /// The most by which any line's count may exceed its peer's.
    pub(super) surplus: Option<u64>,
}

const fn untargeted(title: &'static str, subject: &'static str) -> Measure {
    Measure { title, subject, peer: "Mesa", mean: None, each: None, surplus: None }
}

const fn surplus(title: &'static str, subject: &'static str, limit: u64) -> Measure {
    Measure { surplus: Some(limit), ..untargeted(title, subject) }
}

const fn each(title: &'static str, subject: &'static str, limit: f64) -> Measure {
    Measure { each: Some(limit), ..untargeted(title, subject) }
}

const fn mean(title: &'static str, subject: &'static str, limit: f64) -> Measure {
    Measure { mean: Some(limit), ..untargeted(title, subject) }
}

pub(super) const SIZE: Measure = Measure { each: Some(1.1), ..mean("Bundles", "Shader", 0.75) };
pub(super) const THREADS: Measure = each("Threads", "Shader", 1.0);
pub(super) const SPILLS: Measure = each("Spills", "Shader", 1.0);
pub(super) const WORK: Measure = mean("Bundles executed", "Shader", 0.75);
pub(super) const COMPILE: Measure = mean("Instructions to compile", "Program", 0.33);
pub(super) const CACHE: Measure =
    Measure { peer: "a miss", ..each("Instructions for a cache hit", "Program", 0.1) };
pub(super) const DRAW: Measure = each("Instructions for a draw", "Draw", 0.5);
/// What a frame itself needs, spread over its draws, stays far below this.
pub(super) const CALLS: Measure =
    Measure { peer: "the draws", ..each("Allocations and ioctls", "Draw", 0.1) };
pub(super) const TRAFFIC: Measure = each("Bytes read and written", "Frame", 1.0);
pub(super) const MODEL: Measure =
    Measure { peer: "lavapipe", ..each("Microseconds on the model", "Application", 15.0) };

pub(super) const SUBMITS: Measure = surplus("Submits", "Frame", 2);
pub(super) const FIRST_SUBMITS: Measure = surplus("Submits at first", "Frame", 20);
pub(super) const DRAINS: Measure = surplus("Drains", "Frame", 0);
pub(super) const FRAME_BUNDLES: Measure = untargeted("Bundles", "GPU's work");
pub(super) const FRAME_BYTES: Measure = untargeted("Bytes", "GPU's work");
pub(super) const FRAME_TIME: Measure = untargeted("Estimated microseconds", "GPU's work");
pub(super) const FRAME_COST: Measure = untargeted("Instructions", "CPU's work");

#[derive(Clone)]
pub(super) struct Line {
    pub(super) name: String,
    pub(super) ours: u64,
    pub(super) peer: u64,
    /// Lower is better. It is not always the plain quotient.
    pub(super) ratio: f64,
}

impl Line {
    pub(super) fn new(name: &str, ours: u64, peer: u64) -> Self {
        let ratio = if ours == peer { 1.0 } else { ours as f64 / peer as f64 };
        Self { name: name.into(), ours, peer, ratio }
    }

    pub(super) fn surplus(&self) -> u64 {
        self.ours.saturating_sub(self.peer)
    }

    /// From a name and two counts, with tabs between them.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let (rest, peer) = last_count(text)?;
        let (name, ours) = last_count(rest)?;
        Ok(Self::new(name, ours, peer))
    }
}

/// Splits off the count after the last tab.
pub(super) fn last_count(text: &str) -> Result<(&str, u64)> {
    let split = text.rsplit_once('\t').and_then(|(rest, count)| Some((rest, count.parse().ok()?)));
    split.with_context(|| format!("{text:?} does not end in a count"))
}

#[derive(Clone)]
pub(super) struct Series {
    pub(super) measure: &'static Measure,
    pub(super) lines: Vec<Line>,
}

impl Series {
    pub(super) fn ratios(&self, later: bool) -> impl Iterator<Item = f64> {
        let lines = self.lines.iter().filter(move |line| line.name.starts_with(LATER) == later);
        lines.map(|line| line.ratio)
    }

    pub(super) fn mean(&self, later: bool) -> Option<f64> {
        let count = self.ratios(later).count();
        (count > 0).then(|| (self.ratios(later).map(f64::ln).sum::<f64>() / count as f64).exp())
    }

    pub(super) fn worst(&self, later: bool) -> Option<f64> {
        self.ratios(later).reduce(f64::max)
    }

    /// Describes each way in which the target is missed.
    pub(super) fn misses(&self) -> Vec<String> {
        let Measure { title, mean, each, surplus, .. } = *self.measure;
        let means = [(false, "the mean"), (true, "the later programs' mean")];
        let means =
            means.into_iter().filter_map(|(later, name)| Some((name, self.mean(later)?, mean?)));
        let lines = self.lines.iter().filter_map(|line| Some((&*line.name, line.ratio, each?)));
        let over = means.chain(lines).filter(|(_, ratio, limit)| ratio > limit);
        let ratios =
            over.map(|(name, ratio, limit)| format!("{title}, {name}: {ratio:.3} > {limit}"));
        let counts = self.lines.iter().filter_map(|line @ Line { name, ours, peer, .. }| {
            let limit = surplus.filter(|&limit| line.surplus() > limit)?;
            Some(format!("{title}, {name}: {ours} > {peer} + {limit}"))
        });
        ratios.chain(counts).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn later_programs_are_judged_apart_and_each_line_alone() {
        let lines = [("a", 1, 4), ("b", 6, 5), ("later/c", 4, 5)];
        let lines = lines.map(|(name, ours, peer)| Line::new(name, ours, peer)).into();
        assert_eq!(
            Series { measure: &SIZE, lines }.misses(),
            ["Bundles, the later programs' mean: 0.800 > 0.75", "Bundles, b: 1.200 > 1.1"]
        );
    }

    #[test]
    fn a_surplus_is_judged_as_a_count() {
        let lines = [("fewer", 1, 9), ("just", 4, 2), ("over", 23, 20)];
        let lines = lines.map(|(name, ours, peer)| Line::new(name, ours, peer)).into();
        assert_eq!(Series { measure: &SUBMITS, lines }.misses(), ["Submits, over: 23 > 20 + 2"]);
    }

    #[test]
    fn one_spill_where_mesa_has_none_is_a_miss() {
        let lines = vec![Line::new("none", 0, 0), Line::new("one", 1, 0)];
        assert_eq!(Series { measure: &SPILLS, lines }.misses(), ["Spills, one: inf > 1"]);
    }
}
