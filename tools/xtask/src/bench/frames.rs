//! Whole frames, beside Mesa's.

use anyhow::Result;

use super::callgrind;
use super::figures::{self, Line, Measure, Series, last_count};
use super::rig::{On, Rig};
use crate::process::Run;
use crate::workspace;

/// The client's name for each of the model's figures.
const FIGURES: [(&str, &Measure); 6] = [
    ("submits", &figures::SUBMITS),
    ("first submits", &figures::FIRST_SUBMITS),
    ("drains", &figures::DRAINS),
    ("bundles", &figures::FRAME_BUNDLES),
    ("bytes", &figures::FRAME_BYTES),
    ("microseconds", &figures::FRAME_TIME),
];

pub(super) fn on_the_model(rig: &Rig, names: &[String]) -> Result<Vec<Series>> {
    let pictures = workspace::make_folder(workspace::target().join("bench/frames"))?;
    let table = rig.client(On::Shim, "frames")?.arg(pictures).args(names).read()?;
    let series = |(figure, measure): (&str, _)| {
        let lines = table.lines().filter_map(|line| line.strip_prefix(figure)?.strip_prefix('\t'));
        Ok(Series { measure, lines: lines.map(Line::parse).collect::<Result<_>>()? })
    };
    FIGURES.into_iter().map(series).collect()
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
