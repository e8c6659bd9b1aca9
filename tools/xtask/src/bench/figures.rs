//! What is measured, and the target for each measure.

use anyhow::{Context, Result};

/// The folder of the corpus with the programs that the compiler was not tuned on.
pub(super) const LATER: &str = "later/";

#[derive(Debug, PartialEq)]
pub(super) struct Measure {
    pub(super) title: &'static str,
    /// What a line stands for. Neighbours with the same subject share a table.
    pub(super) subject: &'static str,
    /// `None` for a count that stands alone.
    pub(super) peer: Option<&'static str>,
    /// The highest geometric mean of the ratios that meets the target.
    pub(super) mean: Option<f64>,
    /// The same for the later programs, where it differs.
    pub(super) later_mean: Option<f64>,
    /// The highest ratio that any line may have.
    pub(super) each: Option<f64>,
    /// A line that has a highest ratio of its own. It still counts towards the mean.
    pub(super) exception: Option<(&'static str, f64)>,
    /// The most by which any line's count may exceed its peer's.
    pub(super) surplus: Option<u64>,
}

impl Measure {
    /// The highest ratio that this line may have.
    fn limit(&self, line: &Line) -> Option<f64> {
        self.exception.filter(|&(name, _)| name == line.name).map(|(_, limit)| limit).or(self.each)
    }

    pub(super) fn mean_limit(&self, later: bool) -> Option<f64> {
        self.later_mean.filter(|_| later).or(self.mean)
    }

    /// How the line misses its target, if it does.
    pub(super) fn miss(&self, line @ &Line { ours, peer, ratio, .. }: &Line) -> Option<String> {
        let by_ratio = self.limit(line).filter(|&limit| ratio > limit);
        let by_count = self.surplus.filter(|&limit| line.surplus() > limit);
        let by_ratio = by_ratio.map(|limit| format!("{ratio:.3} > {limit}"));
        by_ratio.or(by_count.map(|limit| format!("{ours} > {peer} + {limit}")))
    }

    const fn against(self, peer: &'static str) -> Self {
        Self { peer: Some(peer), ..self }
    }

    const fn at_worst(self, limit: f64) -> Self {
        Self { each: Some(limit), ..self }
    }

    const fn except(self, name: &'static str, limit: f64) -> Self {
        Self { exception: Some((name, limit)), ..self }
    }
}

const fn untargeted(title: &'static str, subject: &'static str) -> Measure {
    Measure {
        title,
        subject,
        peer: Some("Mesa"),
        mean: None,
        later_mean: None,
        each: None,
        exception: None,
        surplus: None,
    }
}

const fn alone(title: &'static str, subject: &'static str) -> Measure {
    Measure { peer: None, ..untargeted(title, subject) }
}

const fn surplus(title: &'static str, subject: &'static str, limit: u64) -> Measure {
    Measure { surplus: Some(limit), ..untargeted(title, subject) }
}

const fn each(title: &'static str, subject: &'static str, limit: f64) -> Measure {
    untargeted(title, subject).at_worst(limit)
}

const fn mean(title: &'static str, subject: &'static str, limit: f64) -> Measure {
    Measure { mean: Some(limit), ..untargeted(title, subject) }
}

pub(super) const SIZE: Measure =
    Measure { later_mean: Some(0.75), ..mean("Bundles", "Shader", 0.68).at_worst(1.0) };
pub(super) const THREADS: Measure = each("Threads", "Shader", 1.0);
pub(super) const SPILLS: Measure = each("Spills", "Shader", 1.0);
pub(super) const WORK: Measure = mean("Bundles executed", "Shader", 0.75);
pub(super) const COMPILE: Measure = mean("Instructions to compile", "Program", 0.4);
pub(super) const CACHE: Measure =
    each("Instructions for a cache hit", "Program", 0.1).against("a miss");
pub(super) const DRAW: Measure = each("Instructions for a draw", "Draw", 0.5);
/// What a frame itself needs, spread over its draws, stays far below this.
pub(super) const CALLS: Measure = each("Allocations and ioctls", "Draw", 0.1).against("the draws");
pub(super) const DRAW_READS: Measure = alone("Write-combined bytes read for 1,000", "Draw");
pub(super) const OBJECT: Measure =
    each("Instructions for an object", "Object", 0.75).against("Mesa with KHR_no_error");
pub(super) const OBJECT_CALLS: Measure =
    Measure { title: "Objects' allocations and ioctls", subject: "Object", ..CALLS };
pub(super) const OBJECT_READS: Measure = Measure { subject: "Object", ..DRAW_READS };
pub(super) const TRAFFIC: Measure = each("Bytes read and written", "Frame", 1.0);
pub(super) const MODEL: Measure =
    each("Microseconds on the model", "Application", 15.0).against("lavapipe");

/// The frame that blends four samples, which Mesa does cheaply and inexactly.
const BLENDS_SAMPLES: &str = "half-blend-4x";
pub(super) const FRAME_BUNDLES: Measure =
    mean("Bundles in a frame", "GPU's work", 0.75).at_worst(1.0).except(BLENDS_SAMPLES, 1.5);
pub(super) const FRAME_TIME: Measure =
    mean("Estimated microseconds", "GPU's work", 0.9).at_worst(1.05).except(BLENDS_SAMPLES, 1.5);
pub(super) const FRAME_WRITES: Measure = mean("Bytes written", "GPU's bytes", 1.0).at_worst(1.05);
pub(super) const FRAME_BYTES: Measure = untargeted("Bytes read and written", "GPU's bytes");
pub(super) const SUBMITS: Measure = surplus("Submits", "Kernel's work", 2);
pub(super) const FIRST_SUBMITS: Measure = surplus("Submits at first", "Kernel's work", 20);
pub(super) const DRAINS: Measure = surplus("Drains", "Kernel's work", 0);
pub(super) const STILL_TILES: Measure =
    each("Unchanged tiles written", "Still frame", 0.05).against("all tiles");
pub(super) const STILL_WRITES: Measure = untargeted("Bytes written", "Still frame");
pub(super) const FRAME_READS: Measure = alone("Write-combined bytes read", "CPU's work");
pub(super) const FRAME_COST: Measure = mean("CPU instructions", "CPU's work", 0.7).at_worst(1.0);
pub(super) const ROBUSTNESS: Measure =
    each("Bundles with robust access", "Features", 1.05).against("without");
pub(super) const ANISOTROPY: Measure =
    each("Bundles with unused anisotropy", "Features", 1.02).against("without");
pub(super) const UPLOAD: Measure =
    each("Bundles for an upload", "Upload", 1.0).against("its bytes").except("R8", 2.0);

pub(super) const SPRITES: Measure =
    each("Vertex work with a geometry shader", "Sprites", 3.0).against("instances");
pub(super) const CAPTURE: Measure =
    each("Vertex work with capture", "Capture", 2.0).against("without");
pub(super) const CUBE: Measure = each("A layered pass", "Cube map", 1.5).against("six passes");
pub(super) const STAGE_WAITS: Measure =
    surplus("Waits for a stage", "Stage", 0).against("those allowed");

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
    fn lines(&self, later: bool) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(move |line| line.name.starts_with(LATER) == later)
    }

    pub(super) fn ratios(&self, later: bool) -> impl Iterator<Item = f64> {
        self.lines(later).map(|line| line.ratio)
    }

    pub(super) fn find(&self, name: &str) -> Option<&Line> {
        self.lines.iter().find(|line| line.name == name)
    }

    pub(super) fn mean(&self, later: bool) -> Option<f64> {
        let count = self.ratios(later).count();
        (count > 0).then(|| (self.ratios(later).map(f64::ln).sum::<f64>() / count as f64).exp())
    }

    /// Leaves out the measure's exception.
    pub(super) fn worst(&self, later: bool) -> Option<f64> {
        let exception = self.measure.exception.map(|(name, _)| name);
        let lines = self.lines(later).filter(|line| Some(&*line.name) != exception);
        lines.map(|line| line.ratio).reduce(f64::max)
    }

    /// Describes each way in which the target is missed.
    pub(super) fn misses(&self) -> Vec<String> {
        let means = [(false, "the mean"), (true, "the later programs' mean")];
        let means = means.into_iter().filter_map(|(later, name)| {
            let (ratio, limit) = (self.mean(later)?, self.measure.mean_limit(later)?);
            (ratio > limit).then(|| (name, format!("{ratio:.3} > {limit}")))
        });
        let lines = self.lines.iter().filter_map(|it| Some((&*it.name, self.measure.miss(it)?)));
        let title = self.measure.title;
        means.chain(lines).map(|(name, miss)| format!("{title}, {name}: {miss}")).collect()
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
            ["Bundles, the later programs' mean: 0.800 > 0.75", "Bundles, b: 1.200 > 1"]
        );
    }

    #[test]
    fn an_exception_has_its_own_limit_and_counts_towards_the_mean() {
        let series = |blended| {
            let lines = vec![Line::new("a", 5, 10), Line::new(BLENDS_SAMPLES, blended, 10)];
            Series { measure: &FRAME_BUNDLES, lines }
        };
        assert_eq!(series(11).misses(), [""; 0]);
        assert_eq!(series(12).worst(false), Some(0.5));
        assert_eq!(
            series(20).misses(),
            [
                "Bundles in a frame, the mean: 1.000 > 0.75",
                "Bundles in a frame, half-blend-4x: 2.000 > 1.5"
            ]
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
