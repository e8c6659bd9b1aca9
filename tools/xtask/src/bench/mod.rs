//! `cargo xtask bench`: Embla beside Mesa's Panfrost driver, and the model beside lavapipe.

mod callgrind;
mod chart;
mod commit;
mod driver;
mod figures;
mod frames;
mod pages;
mod rig;
mod shaders;
mod tables;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::figures::Series;
use self::rig::Rig;
use crate::pattern::Pattern;
use crate::workspace::{self, Binaries};

#[derive(Clone, Copy, ValueEnum)]
enum Row {
    /// Each shader's bundles, threads and spills
    Size,
    /// The bundles that the model executes
    Work,
    /// The instructions that compiling takes
    Compile,
    /// The instructions that a pipeline takes when the cache holds its shaders
    Cache,
    /// The instructions, ioctls and allocations that a draw takes
    Draws,
    /// The bytes that the model reads and writes for a frame
    Traffic,
    /// The model's processor time, beside lavapipe's
    Model,
    /// The submits, drains, bundles, bytes and estimated time of whole frames
    Frames,
    /// The instructions that those frames take
    FrameCost,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// What to measure [default: all]
    rows: Vec<Row>,
    /// Keep only the corpus's programs that this regular expression is found in
    #[arg(long, value_name = "REGEX")]
    filter: Option<Pattern>,
    /// Keep only these kinds of whole frame
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    only: Vec<String>,
    /// Also measure this commit, or the binaries in this folder, and show what has changed since
    #[arg(long, value_name = "COMMIT")]
    against: Option<String>,
    /// Put the figures in docs/performance.md, its chart and the README
    #[arg(long, conflicts_with_all = ["filter", "only"])]
    write_docs: bool,
    #[command(flatten)]
    binaries: Binaries,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let rows = if options.rows.is_empty() { Row::value_variants() } else { &options.rows };
    ensure!(
        !options.write_docs || options.rows.iter().all(|row| row.section().is_some()),
        "only `frames` and `frame-cost` can be written alone: name no row to renew the others"
    );
    let client = options.binaries.get(rig::CLIENT)?;
    let build = options.binaries.get(workspace::DRIVER)?.with_file_name("");
    let earlier = options.against.as_deref().map(commit::binaries).transpose()?;
    let measure = |build: PathBuf| -> Result<Vec<Vec<Series>>> {
        let rig = Rig::new(client.clone(), build, options.filter.as_ref())?;
        rows.iter().map(|row| row.measure(&rig, &options.only)).collect()
    };

    let by_row = measure(build)?;
    let figures = by_row.concat();
    println!("{}\n{}", tables::details(&figures), tables::summary(&figures));
    if let Some(earlier) = earlier {
        println!("{}", tables::changes(&measure(earlier)?.concat(), &figures));
    }
    if options.write_docs {
        let mut shared = Vec::new();
        for (row, figures) in rows.iter().zip(by_row) {
            match row.section() {
                Some(name) => pages::write_section(name, &figures)?,
                None => shared.extend(figures),
            }
        }
        if !shared.is_empty() {
            pages::write_shared(&shared)?;
        }
    }
    let misses: Vec<String> = figures.iter().flat_map(Series::misses).collect();
    ensure!(misses.is_empty(), "targets were missed:\n  {}", misses.join("\n  "));
    Ok(())
}

impl Row {
    /// The place in the page of a row whose tables stand alone.
    fn section(self) -> Option<&'static str> {
        match self {
            Self::Frames => Some("frames"),
            Self::FrameCost => Some("frame-cost"),
            _ => None,
        }
    }

    fn measure(self, rig: &Rig, only: &[String]) -> Result<Vec<Series>> {
        match self {
            Self::Size => shaders::size(rig),
            Self::Work => shaders::work(rig),
            Self::Compile => shaders::compile_cost(rig),
            Self::Cache => driver::cache_hits(rig),
            Self::Draws => driver::draw_cost(rig),
            Self::Traffic => driver::traffic(rig),
            Self::Model => driver::model_time(rig),
            Self::Frames => frames::on_the_model(rig, only),
            Self::FrameCost => frames::cost(rig, only),
        }
    }
}
