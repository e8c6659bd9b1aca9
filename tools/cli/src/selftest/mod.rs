//! `embla selftest`: a GPU tried on each assumption apart, and on ever larger pieces of a frame.
//!
//! The probes are Vulkan programs, so they reach the GPU as any other does: through the loader and
//! the driver's library. Each is held to values from the CPU, and to its own run on the model.

mod bandwidth;
mod combinations;
mod compute;
mod formats;
mod groups;
mod isolate;
mod ladder;
mod passes;
mod probes;
mod reading;
pub(crate) mod report;
mod rig;
mod samples;
mod subpasses;
mod tester;
mod textures;
mod tile;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use self::probes::{PROBES, Probe};
use self::report::{Entry, Fallback, Report, Setting, Verdict};
use self::tester::Tester;
use crate::choice::{Choice, GpuOption};
use crate::output::{say, tell};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only these probes, and write no report unless --output is given
    #[arg(value_name = "PROBE", value_parser = probes::names(), hide_possible_values = true)]
    only: Vec<String>,
    #[command(flatten)]
    gpu: GpuOption,
    /// Where to write the report [default: ~/.local/state/embla/selftest.json]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Go on with the report of a run that was cut short, from after the probe that it stopped in
    #[arg(long, conflicts_with = "only")]
    resume: bool,
    /// Print the probes instead of running them
    #[arg(long, exclusive = true)]
    list: bool,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    if options.list {
        return Ok(PROBES.iter().try_for_each(|probe| writeln!(io::stdout(), "{probe}"))?);
    }
    let choice = options.gpu.choose()?;
    let (tester, setting) = Tester::new(&choice)?;
    let is_model = matches!(choice, Choice::Model { .. });
    let path = match &options.output {
        // A run on the model must not replace a chip's report.
        None if options.only.is_empty() && is_model => {
            Some(report::default_path()?.with_extension("model.json"))
        }
        None if options.only.is_empty() => Some(report::default_path()?),
        chosen => chosen.clone(),
    };
    let mut report = match &path {
        Some(path) => start_report(path, setting, options.resume)?,
        None => Report::new(setting),
    };
    let save = |report: &Report| path.as_ref().map_or(Ok(()), |path| report.save(path));
    choice.announce();
    if !is_model {
        tell(
            "warning: a probe that fails may reset the GPU, and so disturb or freeze the \
             desktop. After a freeze, `embla selftest --resume` goes on.",
        );
    }

    let is_chosen =
        |probe: &&Probe| options.only.is_empty() || options.only.contains(&probe.name.into());
    for probe in PROBES.iter().filter(is_chosen) {
        if !report.probes.iter().any(|entry| entry.name == probe.name) {
            report.probes.push(Entry::new(probe.name, Verdict::Started));
            save(&report)?;
            report.probes.pop();
            report.probes.push(tester.judge(probe, &report.advised_switches)?);
        }
        let Some(entry) = report.probes.iter().find(|it| it.name == probe.name) else { continue };
        say(line(entry));
        // A probe that froze the board cannot try its fallback, which is still the best advice.
        let helps = entry.fallback.as_ref().is_some_and(|it| it.passed)
            || entry.verdict == Verdict::Started;
        let switch = probe.fallback().filter(|_| helps).map(String::from);
        report.advised_switches.extend(switch.filter(|it| !report.advised_switches.contains(it)));
    }
    (report.finished, report.passed) =
        (true, options.only.is_empty() && report.failures().is_empty());
    save(&report)?;
    conclude(&report, path, is_model)
}

fn start_report(path: &Path, setting: Setting, resume: bool) -> Result<Report> {
    let earlier = Report::load(path);
    if resume {
        let earlier = earlier.context("--resume")?;
        ensure!(!earlier.finished, "--resume: the run in {} has finished", path.display());
        ensure!(earlier.setting == setting, "--resume: the GPU, kernel or Embla has changed since");
        return Ok(earlier);
    }
    if earlier.is_ok_and(|earlier| !earlier.finished) {
        let aside = path.with_extension("unfinished.json");
        fs::rename(path, &aside).with_context(|| format!("cannot write {}", aside.display()))?;
        tell(format_args!("the last run was cut short; its report is now {}", aside.display()));
    }
    Ok(Report::new(setting))
}

fn conclude(report: &Report, path: Option<PathBuf>, is_model: bool) -> Result<()> {
    let advised = report.advised_switches.join(",");
    if !advised.is_empty() {
        say(format!("\nThis GPU needs EMBLA_DEBUG={advised}. Set that, and run the test again."));
    }
    if let Some(path) = path {
        say(format!("\nThe report is {}. It holds nothing personal.", path.display()));
    }
    match &report.failures()[..] {
        [] if is_model => say("Passed, on the model: no chip was tested."),
        [] => say("Passed."),
        failures => bail!("the self-test failed: {}", failures.join(", ")),
    }
    Ok(())
}

fn line(entry: &Entry) -> String {
    let verdict = match entry.verdict {
        Verdict::Passed => "ok",
        Verdict::Skipped => "skipped",
        Verdict::Differs => "differs",
        Verdict::Failed => "FAILED",
        Verdict::Started => "STOPPED",
    };
    let fallback = entry.fallback.as_ref().map(|Fallback { switches, passed }| {
        format!("it {} with EMBLA_DEBUG={switches}", if *passed { "passes" } else { "also fails" })
    });
    let model = entry.model.as_ref().map(|what| format!("on the model: {what}"));
    let notes = [entry.detail.clone(), model, fallback].into_iter().flatten();
    notes.fold(format!("{verdict:<8}{}", entry.name), |line, note| {
        format!("{line}\n{:10}{note}", "")
    })
}
