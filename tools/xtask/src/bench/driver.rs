//! The driver beside Mesa's, and the model beside lavapipe.

use anyhow::Result;

use super::figures::{self, Line, Measure, Series, last_count};
use super::rig::{On, Rig};
use super::{callgrind, reads};
use crate::process::Run;

pub(super) fn cache_hits(rig: &Rig) -> Result<Vec<Series>> {
    let arguments = [&["cache".into()], &rig.programs[..]].concat();
    let costs = callgrind::of_client(rig, On::Idle, &arguments)?;
    let pairs = costs.as_chunks().0.iter();
    let lines =
        pairs.map(|[(name, miss), (_, hit)]| Line::new(name, hit.instructions, miss.instructions));
    Ok(vec![Series { measure: &figures::CACHE, lines: lines.collect() }])
}

pub(super) fn draw_cost(rig: &Rig) -> Result<Vec<Series>> {
    draws(rig, "draws", [&figures::DRAW, &figures::CALLS, &figures::DRAW_READS])
}

pub(super) fn object_cost(rig: &Rig) -> Result<Vec<Series>> {
    rig.client(On::Shim, "compare-objects")?.read_quietly()?;
    draws(rig, "objects", [&figures::OBJECT, &figures::OBJECT_CALLS, &figures::OBJECT_READS])
}

/// The instructions, the costly calls and the reads of each case of a task.
fn draws(rig: &Rig, task: &str, measures: [&'static Measure; 3]) -> Result<Vec<Series>> {
    let count = |on, api| callgrind::of_client(rig, on, &[task, api].map(String::from));
    let (mut costs, mut calls) = (Vec::new(), Vec::new());
    for ((label, ours), (_, peer)) in
        count(On::Idle, "vulkan")?.iter().zip(count(On::MesaIdle, "gles")?)
    {
        let (name, draws) = last_count(label)?;
        costs.push(Line::new(name, ours.instructions / draws, peer.instructions / draws));
        calls.push(Line::new(name, ours.costly_calls, draws));
    }
    // The log has a run of its own, since writing it takes instructions.
    let (_, reads) = reads::of_client(rig.client(On::Idle, task)?.arg("vulkan"))?;
    let all = measures.into_iter().zip([costs, calls, reads]);
    Ok(all.map(|(measure, lines)| Series { measure, lines }).collect())
}

pub(super) fn traffic(rig: &Rig) -> Result<Vec<Series>> {
    let (table, _) = rig.client(On::Shim, "traffic")?.read_quietly()?;
    let lines = table.lines().map(Line::parse).collect::<Result<_>>()?;
    Ok(vec![Series { measure: &figures::TRAFFIC, lines }])
}

pub(super) fn model_time(rig: &Rig) -> Result<Vec<Series>> {
    let times = |on| -> Result<String> {
        let mut cube = rig.command(on, "xvfb-run")?;
        // A server that resets between two runs of vkcube may refuse the second.
        let server = "--server-args=-screen 0 640x640x24 -nolisten tcp -noreset";
        cube.args(["--auto-servernum", server]);
        let (cube, _) = cube.arg(&rig.client).arg("vkcube").read_quietly()?;
        Ok(cube + &rig.client(on, "dispatches")?.args(&rig.programs).read_quietly()?.0)
    };
    let (ours, peer) = (times(On::Model)?, times(On::Lavapipe)?);
    let line = |(ours, peer)| {
        let (name, time) = last_count(ours)?;
        Ok(Line::new(name, time, last_count(peer)?.1))
    };
    let lines = ours.lines().zip(peer.lines()).map(line).collect::<Result<_>>()?;
    Ok(vec![Series { measure: &figures::MODEL, lines }])
}
