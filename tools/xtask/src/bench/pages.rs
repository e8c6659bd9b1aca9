//! Putting the figures in the documentation.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::figures::{self, Measure, Series};
use super::{chart, tables};
use crate::workspace;

const PAGE: &str = "docs/performance.md";
const README: &str = "README.md";

/// Figures that are renewed together, in places of their own.
pub(super) struct Part {
    subject: &'static str,
    chart: &'static str,
    /// The pages and names of the headline, the summary and the details.
    places: [(&'static str, &'static str); 3],
    headline: fn(&[Series]) -> Option<String>,
}

pub(super) const FRAMES: Part = Part {
    subject: "Whole frames",
    chart: "docs/frames.svg",
    places: [(README, "frames"), (PAGE, "frames-summary"), (PAGE, "frames")],
    headline: frames_headline,
};

pub(super) const SHADERS_AND_DRAWS: Part = Part {
    subject: "Shaders and draws",
    chart: "docs/performance.svg",
    places: [(README, "headline"), (PAGE, "summary"), (PAGE, "details")],
    headline: shaders_headline,
};

impl Part {
    /// Fails if a page lacks a place, which is best known before the measuring.
    pub(super) fn check(&self) -> Result<()> {
        self.places.iter().try_for_each(|(page, name)| replaced(page, name, "").map(drop))
    }

    pub(super) fn write(&self, all: &[Series]) -> Result<()> {
        let headline = (self.headline)(all).context("a headline figure is missing")?;
        let texts = [headline, tables::summary(all), tables::details(all)];
        for ((page, name), text) in self.places.iter().zip(texts) {
            workspace::write(&path(page), replaced(page, name, &text)?)?;
        }
        workspace::write(&path(self.chart), chart::svg(self.subject, all))
    }
}

fn series<'a>(all: &'a [Series], measure: &Measure) -> Option<&'a Series> {
    all.iter().find(|series| series.measure == measure)
}

fn frames_headline(all: &[Series]) -> Option<String> {
    let measures = [
        ("Instruction bundles that the GPU executes", &figures::FRAME_BUNDLES),
        ("The model's estimate of the GPU's time", &figures::FRAME_TIME),
        ("Instructions that the CPU executes", &figures::FRAME_COST),
        ("Bytes that the GPU writes", &figures::FRAME_WRITES),
    ];
    let row = |(label, measure): (&str, _)| {
        let series = series(all, measure)?;
        // Here the worst is that of all frames, exception or not.
        let (mean, worst) = (series.mean(false)?, series.ratios(false).reduce(f64::max)?);
        Some(format!("| {label} | {mean:.2} | {worst:.2} |\n"))
    };
    let rows: String = measures.into_iter().map(row).collect::<Option<_>>()?;
    let frames = series(all, &figures::FRAME_BUNDLES)?.lines.len();
    Some(format!(
        "Embla and Mesa's Panfrost driver for OpenGL ES draw the same {frames} [whole frames]({PAGE}#whole-frames)\n\
         on the model. No chip was timed.\n\n\
         | Embla's over Mesa's; lower is better | Mean | Worst frame |\n|---|--:|--:|\n{rows}"
    ))
}

fn shaders_headline(all: &[Series]) -> Option<String> {
    let [size, work, compile] = [&figures::SIZE, &figures::WORK, &figures::COMPILE]
        .map(|measure| series(all, measure)?.mean(false));
    let (draws, objects) = (series(all, &figures::DRAW)?, series(all, &figures::OBJECT)?);
    let ratios = || draws.ratios(false).chain(objects.ratios(false));
    let (cheapest, dearest) = (ratios().reduce(f64::min)?, ratios().reduce(f64::max)?);
    Some(format!(
        "Embla's shaders have {:.2} times the bundles of Mesa's, and execute {:.2} times as many. Compiling\n\
         takes {:.2} times the instructions, and a draw {cheapest:.2} to {dearest:.2} times. These are [counts]({PAGE}).\n",
        size?, work?, compile?,
    ))
}

fn path(page: &str) -> PathBuf {
    workspace::root().join(page)
}

/// The page, with `text` between `<!-- bench NAME -->` and `<!-- end -->`.
fn replaced(page: &str, name: &str, text: &str) -> Result<String> {
    let (old, start, end) =
        (workspace::read_text(&path(page))?, format!("<!-- bench {name} -->"), "<!-- end -->");
    let parts =
        old.split_once(&start).and_then(|(before, rest)| Some((before, rest.split_once(end)?.1)));
    let (before, after) = parts.with_context(|| format!("{page} has no {start} with an end"))?;
    Ok(format!("{before}{start}\n\n{text}\n{end}{after}"))
}
