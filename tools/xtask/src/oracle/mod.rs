//! `cargo xtask oracle`: holds the model to Mesa's Panfrost driver, which works on real chips.

pub(crate) mod calibrate;
mod deqp;
mod glmark2;
mod piglit;
pub(crate) mod proven;
mod report;

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroUsize;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use regex::RegexSet;

use self::report::Report;
use crate::batches::results::{self, Results, Status};
use crate::batches::runner::{Pace, Runner, Suite};
use crate::mesa::{Device, Gpu, Mesa};
use crate::pattern::Pattern;
use crate::workspace::{self, Binaries};

/// The sample that the saved figures and lists are for.
const EVERY: NonZeroUsize = NonZeroUsize::new(10).unwrap();
/// The other GPUs run one in this many of the T860's cases.
const THINNING: usize = 10;
/// Cases beyond the sample that prove something which Embla uses.
const WITNESSES: &str = "tests/oracle/witnesses.txt";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Part {
    Piglit,
    Gles2,
    Gles3,
    Gles31,
    Glmark2,
}

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The suites to run [default: all]
    parts: Vec<Part>,
    /// The folder that holds gles2/deqp-gles2, gles3/deqp-gles3 and gles31/deqp-gles31: `modules`
    /// in a build of Khronos's VK-GL-CTS
    #[arg(long, value_name = "FOLDER")]
    deqp: Option<PathBuf>,
    /// The model to run on. Any but the T860 runs a tenth of the cases, and must pass 98% of them
    #[arg(long, default_value = "t860")]
    gpu: Gpu,
    /// Run one dEQP case in this many
    #[arg(long, value_name = "N", default_value_t = EVERY)]
    every: NonZeroUsize,
    /// Keep only the cases that this regular expression is found in
    #[arg(long, value_name = "REGEX")]
    filter: Option<Pattern>,
    /// Where results go; a run resumes from those already there [default: a folder in
    /// target/oracle for this build of the model]
    #[arg(long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    binaries: Binaries,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let chosen = |part| options.parts.is_empty() || options.parts.contains(&part);
    let mut modules = Vec::new();
    for (part, name) in [(Part::Gles2, "gles2"), (Part::Gles3, "gles3"), (Part::Gles31, "gles31")] {
        if chosen(part) {
            let advice = "the dEQP suites need --deqp; `piglit` and `glmark2` run without it";
            modules.push(deqp::Module::find(options.deqp.as_deref().context(advice)?, name)?);
        }
    }
    let mut oracle = Oracle::new(options)?;
    if chosen(Part::Piglit) {
        let piglit = piglit::Piglit::install()?;
        oracle.beside_llvmpipe(&piglit, piglit.cases())?;
    }
    for module in &modules {
        oracle.deqp(module)?;
    }
    if chosen(Part::Glmark2) {
        let glmark2 = glmark2::Glmark2::install()?;
        oracle.beside_llvmpipe(&glmark2, glmark2.scenes()?)?;
    }
    if options.gpu != Gpu::T860 {
        return oracle.report.finish_by_share(&oracle.output);
    }
    let is_whole = options.parts.is_empty() && options.filter.is_none() && options.every == EVERY;
    oracle.report.finish(&oracle.output, is_whole)
}

trait MesaSuite: Suite {
    /// The program that runs a batch. It may keep files in `scratch`.
    fn command(&self, device: Device<'_>, batch: &[&str], scratch: &Path) -> Result<Command>;
}

struct Oracle<'a> {
    options: &'a Options,
    mesa: Mesa,
    doubted: RegexSet,
    shim: PathBuf,
    output: PathBuf,
    report: Report,
}

impl<'a> Oracle<'a> {
    fn new(options: &'a Options) -> Result<Self> {
        let shim = options.binaries.get(workspace::SHIM)?;
        // The dynamic linker splits LD_PRELOAD at these, and would run Mesa without the model.
        ensure!(!shim.to_string_lossy().contains([' ', ':']), "cannot preload {shim:?}");
        let output = match &options.output {
            Some(folder) => path::absolute(folder)?,
            None => folder_for_build(&shim, options.gpu)?,
        };
        let mesa = Mesa::install()?.on(options.gpu);
        Ok(Self { options, doubted: mesa.doubted()?, mesa, shim, output, report: Report::new()? })
    }

    fn filtered(&self, mut cases: Vec<String>) -> Vec<String> {
        cases.retain(|case| {
            self.options.filter.as_ref().is_none_or(|filter| filter.is_found_in(case))
        });
        let step = if self.options.gpu == Gpu::T860 { 1 } else { THINNING };
        cases.into_iter().step_by(step).collect()
    }

    fn run(&self, suite: &dyn MesaSuite, device: Device<'_>, cases: &[String]) -> Result<Results> {
        // The peers do not change with the model, so their results outlive a run.
        let parent = match device {
            Device::Model { .. } => self.output.clone(),
            _ => {
                workspace::cache()?.join("oracle").join(self.options.gpu.name()).join(device.name())
            }
        };
        let folder = workspace::make_folder(parent.join(suite.name()))?;
        let start = |batch: &[&str], scratch: &Path| {
            let mut command = suite.command(device, batch, scratch)?;
            device.select(&mut command);
            Ok(command)
        };
        let runner = Runner {
            suite,
            start: &start,
            device: device.name(),
            is_peer: !matches!(device, Device::Model { .. }),
            folder: &folder,
            pace: &self.options.pace,
            doubted: &self.doubted,
        };
        runner.run(cases)
    }

    /// Mesa's no-op shim reports all that the GPU has, so what runs there must run on the model.
    fn on_model(&self, suite: &dyn MesaSuite, cases: &[String]) -> Result<Results> {
        let mut results =
            self.run(suite, Device::Model { mesa: &self.mesa, shim: &self.shim }, cases)?;
        let skipped = results::with_status(&results, Status::Skip);
        for (case, outcome) in self.run(suite, Device::NoOp(&self.mesa), &skipped)? {
            if outcome.status != Status::Skip {
                results.insert(case, results::Outcome::failure("skipped, though the GPU runs it"));
            }
        }
        Ok(results)
    }

    /// Judges the cases that llvmpipe passes.
    fn beside_llvmpipe(&mut self, suite: &dyn MesaSuite, cases: Vec<String>) -> Result<()> {
        let cases = self.filtered(cases);
        let reference = self.run(suite, Device::Llvmpipe, &cases)?;
        let passes = |case: &String| reference[case].status == Status::Pass;
        let results = self.on_model(suite, &Vec::from_iter(cases.into_iter().filter(passes)))?;
        self.report.add_suite(suite.name(), &results);
        Ok(())
    }

    /// Judges a sample and the witnesses, and also tries all the cases that fail on a real T860.
    fn deqp(&mut self, module: &deqp::Module) -> Result<()> {
        let all = module.cases(&self.mesa)?;
        let sample = all.iter().step_by(self.options.every.get()).cloned().collect();
        let results = self.on_model(module, &self.filtered(sample))?;
        self.report.add_suite(module.name(), &results);
        if self.options.gpu != Gpu::T860 {
            return Ok(());
        }

        let list = workspace::read_text(&workspace::root().join(WITNESSES))?;
        let prefixes: Vec<&str> = list.lines().filter(|line| line.starts_with("dEQP-")).collect();
        let is_witness = |case: &&String| {
            prefixes.iter().any(|prefix| case.starts_with(prefix)) && !results.contains_key(*case)
        };
        let witnesses = self.filtered(all.iter().filter(is_witness).cloned().collect());
        if !witnesses.is_empty() {
            let results = self.on_model(module, &witnesses)?;
            self.report.add_suite(&format!("{} witnesses", module.name()), &results);
        }

        let on_chip = self.mesa.real_failures()?;
        let failing = all.into_iter().filter(|case| on_chip.contains(case)).collect();
        let results = self.on_model(module, &self.filtered(failing))?;
        self.report.add_real_failures(&results);
        Ok(())
    }
}

/// Keeps one build's results from passing for another's.
fn folder_for_build(shim: &Path, gpu: Gpu) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    fs::read(shim)?.hash(&mut hasher);
    Ok(workspace::target().join(format!("oracle/{}-{:016x}", gpu.name(), hasher.finish())))
}
