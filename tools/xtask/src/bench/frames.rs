//! Whole frames, beside Mesa's.

use anyhow::Result;

use super::figures::{self, Line, Measure, Series, last_count};
use super::rig::{On, Rig};
use super::{callgrind, reads};
use crate::process::Run;
use crate::workspace;

/// The frame that repeats itself. It is judged apart, since it would make any mean of writes small.
const UNCHANGED: &str = "unchanged";

/// The client's name for each of the model's figures.
const FIGURES: [(&str, &Measure); 7] = [
    ("bundles", &figures::FRAME_BUNDLES),
    ("microseconds", &figures::FRAME_TIME),
    ("written bytes", &figures::FRAME_WRITES),
    ("bytes", &figures::FRAME_BYTES),
    ("submits", &figures::SUBMITS),
    ("first submits", &figures::FIRST_SUBMITS),
    ("drains", &figures::DRAINS),
];

/// The lines of the client's table that start with this figure.
fn lines_of(table: &str, figure: &str) -> Result<Vec<Line>> {
    let lines = table.lines().filter_map(|line| line.strip_prefix(figure)?.strip_prefix('\t'));
    lines.map(Line::parse).collect()
}

pub(super) fn on_the_model(rig: &Rig, names: &[String]) -> Result<Vec<Series>> {
    let pictures = workspace::make_folder(workspace::target().join("bench/frames"))?;
    let (table, mut reads) =
        reads::of_client(rig.client(On::Shim, "frames")?.arg(pictures).args(names))?;
    reads.retain(|line| line.name != UNCHANGED);
    let lines = |figure, still: bool| {
        let mut lines = lines_of(&table, figure)?;
        lines.retain(|line| (line.name == UNCHANGED) == still);
        anyhow::Ok(lines)
    };
    let mut all = Vec::new();
    for (figure, measure) in FIGURES {
        all.push(Series { measure, lines: lines(figure, false)? });
    }
    let tiles = lines("written tiles", true)?.into_iter().zip(lines("tiles", true)?);
    let shares = tiles.map(|(written, all)| Line::new(UNCHANGED, written.ours, all.ours));
    all.extend([
        Series { measure: &figures::STILL_TILES, lines: shares.collect() },
        Series { measure: &figures::STILL_WRITES, lines: lines("written bytes", true)? },
        Series { measure: &figures::FRAME_READS, lines: reads },
    ]);
    Ok(all)
}

pub(super) fn features(rig: &Rig, names: &[String]) -> Result<Vec<Series>> {
    let table = rig.client(On::Shim, "features")?.args(names).read()?;
    let series = |(feature, measure)| Ok(Series { measure, lines: lines_of(&table, feature)? });
    let features = [("robustness", &figures::ROBUSTNESS), ("anisotropy", &figures::ANISOTROPY)];
    features.into_iter().map(series).collect()
}

pub(super) fn uploads(rig: &Rig) -> Result<Vec<Series>> {
    let table = rig.client(On::Shim, "uploads")?.read()?;
    let lines = table.lines().map(Line::parse).collect::<Result<_>>()?;
    Ok(vec![Series { measure: &figures::UPLOAD, lines }])
}

pub(super) fn stages(rig: &Rig) -> Result<Vec<Series>> {
    let table = rig.client(On::Shim, "stages")?.read()?;
    let series = |(figure, measure)| Ok(Series { measure, lines: lines_of(&table, figure)? });
    let all = [
        ("sprites", &figures::SPRITES),
        ("capture", &figures::CAPTURE),
        ("cube", &figures::CUBE),
        ("waits", &figures::STAGE_WAITS),
    ];
    all.into_iter().map(series).collect()
}

pub(super) fn cost(rig: &Rig, names: &[String]) -> Result<Vec<Series>> {
    let count = |on, api: &str| {
        callgrind::of_client(rig, on, &[&["frame-cost".into(), api.into()], names].concat())
    };
    let mut lines = Vec::new();
    for ((label, ours), (_, peer)) in
        count(On::Idle, "vulkan")?.iter().zip(count(On::MesaIdle, "gles")?)
    {
        let (name, frames) = last_count(label)?;
        lines.push(Line::new(name, ours.instructions / frames, peer.instructions / frames));
    }
    Ok(vec![Series { measure: &figures::FRAME_COST, lines }])
}
