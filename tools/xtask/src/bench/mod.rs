//! `cargo xtask bench`: Embla beside Mesa's Panfrost driver, and the model beside lavapipe.

mod callgrind;
mod chart;
mod commit;
mod driver;
mod figures;
mod frames;
mod pages;
mod pipelines;
mod reads;
mod rig;
mod shaders;
mod tables;

use std::path::Path;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use self::figures::Series;
use self::rig::Rig;
use crate::pattern::Pattern;
use crate::workspace::{self, Binaries};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Row {
    /// Whole frames: the next five rows
    Frames,
    /// The bundles, estimated time, bytes, submits and drains of whole frames
    FrameWork,
    /// The instructions that those frames take
    FrameCost,
    /// The bundles that robust access and unused anisotropy add to them
    Features,
    /// The bundles that uploading a texture takes
    Uploads,
    /// What geometry shaders, tessellation and transform feedback cost
    Stages,
    /// Each shader's bundles, threads and spills
    Size,
    /// The bundles that the model executes
    Work,
    /// The instructions that compiling takes
    Compile,
    /// The bundles, spills and compile time of the pipelines that the clients make
    Pipelines,
    /// The instructions that a pipeline takes when the cache holds its shaders
    Cache,
    /// The instructions, ioctls, allocations and slow reads that a draw takes
    Draws,
    /// The same for an engine's draws, with meshes and uniform buffers
    Objects,
    /// The bytes that the model reads and writes for a frame
    Traffic,
    /// The model's processor time, beside lavapipe's
    Model,
}

const FRAME_ROWS: [Row; 5] =
    [Row::FrameWork, Row::FrameCost, Row::Features, Row::Uploads, Row::Stages];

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
    /// Put the figures in docs/performance.md, its charts and the README
    #[arg(long, conflicts_with_all = ["filter", "only"])]
    write_docs: bool,
    #[command(flatten)]
    binaries: Binaries,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    // Those have no peer, and so tables of their own.
    let compared = options.chosen_rows().filter(|&row| row != Row::Pipelines);
    let (frames, others): (Vec<_>, Vec<_>) = compared.partition(|row| row.is_of_frames());
    let mut parts = vec![(&pages::FRAMES, frames), (&pages::SHADERS_AND_DRAWS, others)];
    parts.retain(|(_, rows)| !rows.is_empty());
    if options.write_docs {
        ensure!(
            matches!(options.rows[..], [] | [Row::Frames]),
            "only `frames` can be written alone: name no row to renew the others"
        );
        parts.iter().try_for_each(|(part, _)| part.check())?;
    }
    let client = options.binaries.get(rig::CLIENT)?;
    let build = options.binaries.get(workspace::DRIVER)?.with_file_name("");
    let earlier = options.against.as_deref().map(commit::binaries).transpose()?;
    let measure = |build: &Path, rows: &[Row]| {
        let rig = Rig::new(client.clone(), build.into(), options.filter.as_ref())?;
        Row::measure_all(rows, &rig, &options.only)
    };

    let mut misses = Vec::new();
    for (part, rows) in parts {
        let figures = measure(&build, &rows)?;
        println!("{}\n{}", tables::details(&figures), tables::summary(&figures));
        if let Some(earlier) = &earlier {
            println!("{}", tables::changes(&measure(earlier, &rows)?, &figures));
        }
        if options.write_docs {
            part.write(&figures)?;
        }
        misses.extend(figures.iter().flat_map(Series::misses));
    }
    if options.chosen_rows().any(|row| row == Row::Pipelines) {
        println!("{}", pipelines::report(&options.binaries, earlier.as_deref())?);
    }
    ensure!(misses.is_empty(), "targets were missed:\n  {}", misses.join("\n  "));
    Ok(())
}

impl Options {
    /// Each once, in the order of the tables.
    fn chosen_rows(&self) -> impl Iterator<Item = Row> {
        let is_named = |row| self.rows.is_empty() || self.rows.contains(&row);
        let all = Row::value_variants().iter().copied();
        all.filter(move |&row| {
            is_named(row) && !(FRAME_ROWS.contains(&row) && is_named(Row::Frames))
        })
    }
}

impl Row {
    fn is_of_frames(self) -> bool {
        self == Self::Frames || FRAME_ROWS.contains(&self)
    }

    fn measure_all(rows: &[Self], rig: &Rig, only: &[String]) -> Result<Vec<Series>> {
        let by_row = rows.iter().map(|row| row.measure(rig, only));
        Ok(by_row.collect::<Result<Vec<_>>>()?.concat())
    }

    fn measure(self, rig: &Rig, only: &[String]) -> Result<Vec<Series>> {
        match self {
            Self::Frames => Self::measure_all(&FRAME_ROWS, rig, only),
            Self::FrameWork => frames::on_the_model(rig, only),
            Self::FrameCost => frames::cost(rig, only),
            Self::Features => frames::features(rig, only),
            Self::Uploads => frames::uploads(rig),
            Self::Stages => frames::stages(rig),
            Self::Size => shaders::size(rig),
            Self::Work => shaders::work(rig),
            Self::Compile => shaders::compile_cost(rig),
            Self::Pipelines => Ok(Vec::new()),
            Self::Cache => driver::cache_hits(rig),
            Self::Draws => driver::draw_cost(rig),
            Self::Objects => driver::object_cost(rig),
            Self::Traffic => driver::traffic(rig),
            Self::Model => driver::model_time(rig),
        }
    }
}
