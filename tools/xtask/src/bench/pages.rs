//! Putting the figures in the documentation.

use anyhow::{Context, Result};

use super::figures::{self, Series};
use super::{chart, tables};
use crate::workspace;

const PAGE: &str = "docs/performance.md";

/// Renews the tables of a row that has a place of its own.
pub(super) fn write_section(name: &str, figures: &[Series]) -> Result<()> {
    replace(PAGE, name, &tables::details(figures))
}

/// Renews what the other rows share.
pub(super) fn write_shared(all: &[Series]) -> Result<()> {
    replace(PAGE, "summary", &tables::summary(all))?;
    replace(PAGE, "details", &tables::details(all))?;
    replace("README.md", "headline", &headline(all).context("a headline figure is missing")?)?;
    workspace::write(&workspace::root().join("docs/performance.svg"), chart::svg(all))
}

fn headline(all: &[Series]) -> Option<String> {
    let series = |measure| all.iter().find(|series| series.measure == measure);
    let [size, work, compile] =
        [&figures::SIZE, &figures::WORK, &figures::COMPILE].map(|of| series(of)?.mean(false));
    let draws = series(&figures::DRAW)?;
    let (cheapest, dearest) = (draws.ratios(false).reduce(f64::min)?, draws.worst(false)?);
    Some(format!(
        "Beside Mesa's Panfrost driver, Embla's shaders have {:.2} times the bundles and execute {:.2} times\n\
         as many. Compiling takes {:.2} times the instructions, and a draw {cheapest:.2} to {dearest:.2} times.\n\
         These are [counts](docs/performance.md): no chip was timed.\n",
        size?, work?, compile?,
    ))
}

/// Replaces what lies between `<!-- bench NAME -->` and `<!-- end -->`.
fn replace(page: &str, name: &str, text: &str) -> Result<()> {
    let path = workspace::root().join(page);
    let (old, start, end) =
        (workspace::read_text(&path)?, format!("<!-- bench {name} -->"), "<!-- end -->");
    let parts =
        old.split_once(&start).and_then(|(before, rest)| Some((before, rest.split_once(end)?.1)));
    let (before, after) = parts.with_context(|| format!("{page} has no {start} with an end"))?;
    workspace::write(&path, format!("{before}{start}\n\n{text}\n{end}{after}"))
}
