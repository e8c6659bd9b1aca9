//! The compiler beside Mesa's: what it makes of the corpus, and at what cost.

use std::collections::HashMap;
use std::process::Command;

use anyhow::{Context, Result};
use regex::Regex;

use super::callgrind;
use super::figures::{self, Line, Series};
use super::rig::{self, On, Rig};
use crate::process::Run;

/// Linked first and not counted, so that Mesa's start-up is over for both kinds of program.
const WARM_UP: [&str; 2] = ["phong", "reduce"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Stats {
    bundles: u64,
    threads: u64,
    loops: u64,
    spills: u64,
}

impl Stats {
    fn parse(fields: [&str; 4]) -> Result<Self> {
        let [bundles, threads, loops, spills] = fields.map(str::parse);
        Ok(Self { bundles: bundles?, threads: threads?, loops: loops?, spills: spills? })
    }
}

pub(super) fn size(rig: &Rig) -> Result<Vec<Series>> {
    let mut link = rig.client(On::MesaIdle, "link")?;
    link.args(&rig.programs).current_dir(rig::corpus()).env("MIDGARD_MESA_DEBUG", "shaderdb");
    let mesa = mesa_stats(&link.read_quietly()?.1)?;

    let mut all = [&figures::SIZE, &figures::THREADS, &figures::SPILLS]
        .map(|measure| Series { measure, lines: Vec::new() });
    for program in &rig.programs {
        let mut embla = Command::new(rig.embla());
        let table = embla.args(["compile", "--stats"]).args(rig.modules(program)?).read()?;
        for row in table.lines().skip(1) {
            let fields: Vec<&str> = row.split('\t').collect();
            let name = format!("{program}.{}", fields[0]);
            let ours = Stats::parse([2, 5, 6, 7].map(|column| fields[column]))?;
            let peer =
                *mesa.get(&name).with_context(|| format!("Mesa did not report on {name}"))?;
            let lines = compare(&name, ours, peer);
            all.iter_mut().zip(lines).for_each(|(series, line)| series.lines.push(line));
        }
    }
    Ok(all.into())
}

/// Size, threads and spills.
fn compare(name: &str, ours: Stats, peer: Stats) -> [Line; 3] {
    let mut size = Line::new(name, ours.bundles, peer.bundles);
    // A loop that Mesa unrolls and we leave rolled is no gain.
    if ours.loops > peer.loops {
        size.ratio = size.ratio.max(1.0);
    }
    let mut threads = Line::new(name, ours.threads, peer.threads);
    threads.ratio = threads.ratio.recip();
    [size, threads, Line::new(name, ours.spills, peer.spills)]
}

/// Reads Mesa's shader-db reports, each of which follows the name of its program.
fn mesa_stats(log: &str) -> Result<HashMap<String, Stats>> {
    let report = Regex::new(concat!(
        "MESA_SHADER_(VERT|FRAG|COMP).* ([0-9]+) bundles",
        ".* ([0-9]+) threads, ([0-9]+) loops, ([0-9]+):[0-9]+ spills",
    ))?;
    let (mut program, mut all) = ("", HashMap::new());
    for line in log.lines() {
        program = line.strip_prefix("program ").unwrap_or(program);
        if let Some((_, [stage, fields @ ..])) = report.captures(line).map(|of| of.extract::<5>()) {
            all.insert(format!("{program}.{}", stage.to_lowercase()), Stats::parse(fields)?);
        }
    }
    Ok(all)
}

pub(super) fn work(rig: &Rig) -> Result<Vec<Series>> {
    let (table, _) = rig.client(On::Shim, "work")?.args(&rig.programs).read_quietly()?;
    let lines = table.lines().map(Line::parse).collect::<Result<_>>()?;
    Ok(vec![Series { measure: &figures::WORK, lines }])
}

pub(super) fn compile_cost(rig: &Rig) -> Result<Vec<Series>> {
    let names = WARM_UP.into_iter().chain(rig.programs.iter().map(String::as_str));
    let paths = names.map(|name| rig::corpus().join(name).display().to_string());
    let arguments: Vec<String> = ["link".into()].into_iter().chain(paths).collect();
    let links = callgrind::of_client(rig, On::MesaIdle, &arguments)?;

    // All that happens before the first file is read.
    let start_up = callgrind::of_compiling(rig, &["absent.spv"])?;
    let mut lines = Vec::new();
    for (program, (_, link)) in rig.programs.iter().zip(&links[WARM_UP.len()..]) {
        let (modules, mut embla) = (rig.modules(program)?, Command::new(rig.embla()));
        // A refusal would count as a quick compile.
        embla.args(["compile", "--stats"]).args(&modules).read()?;
        let ours = callgrind::of_compiling(rig, &modules)? - start_up;
        lines.push(Line::new(program, ours, link.instructions));
    }
    Ok(vec![Series { measure: &figures::COMPILE, lines }])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_left_rolled_is_no_gain_and_fewer_threads_are_worse() {
        let log = "program pbr\nSHADER-DB: MESA_SHADER_FRAGMENT shader: 585 inst, 220 bundles, \
            451 quadwords, 8 registers, 2 threads, 0 loops, 0:0 spills:fills";
        let peer = mesa_stats(log).unwrap()["pbr.frag"];
        let ratios = |ours| compare("", ours, peer).map(|line| line.ratio);
        assert_eq!(ratios(Stats { bundles: 55, threads: 4, ..peer }), [0.25, 0.5, 1.0]);
        assert_eq!(ratios(Stats { bundles: 55, threads: 1, loops: 1, ..peer }), [1.0, 2.0, 1.0]);
    }
}
