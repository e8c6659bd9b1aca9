//! `cargo xtask piglit`: a random sample of piglit's tests, on Zink over Embla.

mod profile;

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use regex::RegexSet;
use tempfile::TempDir;

use self::profile::Tests;
use crate::batches::expected::Expected;
use crate::batches::results::{Results, Status, with_status};
use crate::batches::runner::{Event, Pace, Runner, Suite};
use crate::clients::install::{PIGLIT, Root};
use crate::mesa::ZINK_ALONE;
use crate::needs::{self, program};
use crate::pattern::Pattern;
use crate::process::Run;
use crate::workspace::{self, Binaries};
use crate::xvfb::Xvfb;

const EXPECTED: &str = "tests/piglit/expected-failures.txt";
/// The share of the sample that must pass, in percent.
const LEAST_SHARE: usize = 97;
/// How many tests are drawn at a time. A run that is stopped has finished a smaller sample.
const PART: usize = 200;
const BATCH: usize = 25;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// How many of the tests that pass on lavapipe to run
    #[arg(long, default_value_t = 3000)]
    count: usize,
    /// Chooses the sample. The expected failures are those of the default
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Draw only from the tests that this regular expression is found in
    #[arg(long, value_name = "REGEX")]
    filter: Option<Pattern>,
    /// The model to run on [default: the Mali if there is one, else t860]
    #[arg(long)]
    gpu: Option<String>,
    /// Where results go; a run resumes from those already there [default: a folder in
    /// target/piglit for this build and GPU]
    #[arg(long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    #[command(flatten)]
    pace: Pace,
    #[command(flatten)]
    binaries: Binaries,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    needs::install(&[program("bubblewrap", "bwrap"), program("xvfb", "Xvfb")])?;
    let expected = Expected::read(EXPECTED)?;
    let piglit = Piglit::start(options)?;
    let mut order = Vec::from_iter(piglit.tests.keys().cloned());
    order.retain(|name| options.filter.as_ref().is_none_or(|filter| filter.is_found_in(name)));
    fastrand::Rng::with_seed(options.seed).shuffle(&mut order);

    let (mut results, mut drawn) = (Results::new(), 0);
    while results.len() < options.count && drawn < order.len() {
        let size = PART.min(options.count - results.len()).min(order.len() - drawn);
        let reference = piglit.run(Driver::Lavapipe, &order[drawn..][..size])?;
        results.extend(piglit.run(Driver::Embla, &with_status(&reference, Status::Pass))?);
        drawn += size;
        eprintln!("{} of {} pass", with_status(&results, Status::Pass).len(), results.len());
    }
    // Lavapipe ran the test, so what Embla makes it skip is a gap of ours.
    for outcome in results.values_mut().filter(|outcome| outcome.status == Status::Skip) {
        outcome.status = Status::Fail;
    }

    let surprises = expected.surprises(&results);
    surprises.iter().for_each(|line| println!("{line}"));
    let (passed, all) = (with_status(&results, Status::Pass).len(), results.len());
    ensure!(all > 0, "no test was chosen that passes on lavapipe");
    println!("Of {} tests, {drawn} were drawn, and {all} pass on lavapipe", order.len());
    println!("{passed} of those pass on Embla ({:.2}%)", 100.0 * passed as f64 / all as f64);
    println!("Results and logs are in {}", piglit.output.display());
    ensure!(surprises.is_empty(), "{} results disagree with {EXPECTED}", surprises.len());
    let is_fair = options.filter.is_none();
    ensure!(!is_fair || 100 * passed >= LEAST_SHARE * all, "under {LEAST_SHARE}% pass");
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Driver {
    Embla,
    Lavapipe,
}

struct Piglit<'a> {
    options: &'a Options,
    root: Root,
    folder: PathBuf,
    tests: Tests,
    embla: PathBuf,
    output: PathBuf,
    server: Xvfb,
    home: TempDir,
}

impl<'a> Piglit<'a> {
    fn start(options: &'a Options) -> Result<Self> {
        let (root, home) = (PIGLIT.install()?, TempDir::new()?);
        let (folder, embla) = (root.library("piglit"), options.binaries.get(workspace::EMBLA)?);
        let output = match &options.output {
            Some(folder) => path::absolute(folder)?,
            // One build's results must not pass for another's.
            None => {
                let mut hasher = DefaultHasher::new();
                (fs::read(embla.with_file_name(workspace::DRIVER))?, &options.gpu)
                    .hash(&mut hasher);
                workspace::target().join(format!("piglit/{:016x}", hasher.finish()))
            }
        };
        let (tests, server) = (profile::core_tests(&folder)?, Xvfb::start([1024; 2], home.path())?);
        let piglit = Self { options, root, folder, tests, embla, output, server, home };
        piglit.check_renderer(Driver::Lavapipe, "llvmpipe")?;
        piglit.check_renderer(Driver::Embla, "Mali")?;
        Ok(piglit)
    }

    /// Where Zink cannot start, Mesa may draw on the CPU without a word.
    fn check_renderer(&self, driver: Driver, device: &str) -> Result<()> {
        for platform in ["glx", "x11_egl"] {
            let mut glinfo = self.command(driver, "glinfo");
            let (report, _) = glinfo.env("PIGLIT_PLATFORM", platform).read_quietly()?;
            let renderer = report.lines().find_map(|line| line.strip_prefix("GL_RENDERER = zink"));
            ensure!(
                renderer.is_some_and(|name| name.contains(device)),
                "{platform} does not give Zink on {device}:\n{report}"
            );
        }
        Ok(())
    }

    /// One of piglit's programs, on Zink.
    fn command(&self, driver: Driver, program: &str) -> Command {
        let line = self.root.bubblewrap();
        let mut command = Command::new(&line[0]);
        command.args(&line[1..]).current_dir(&self.folder).env_clear().env("PATH", "/usr/bin");
        command.envs(["HOME", "XDG_RUNTIME_DIR"].map(|name| (name, self.home.path())));
        command.env("DISPLAY", &self.server.display).env("PIGLIT_PLATFORM", "mixed_glx_egl");
        command.env("PIGLIT_SOURCE_DIR", &self.folder).env("MESA_SHADER_CACHE_DISABLE", "true");
        // `embla run --opengl` would try OpenGL again before each of thousands of programs.
        command.envs(ZINK_ALONE);
        if driver == Driver::Embla {
            command.arg(&self.embla).arg("run").env("EMBLA_LOG", "error");
            command.args(self.options.gpu.iter().flat_map(|gpu| ["--gpu", gpu])).arg("--");
        } else {
            let manifest = workspace::root().join("tests/clients/lavapipe.json");
            command.env("VK_ICD_FILENAMES", manifest).env("LIBGL_ALWAYS_SOFTWARE", "1");
        }
        command.arg(self.folder.join("bin").join(program));
        command
    }

    fn run(&self, driver: Driver, names: &[String]) -> Result<Results> {
        let (device, folder) = match driver {
            Driver::Embla => ("Embla", self.output.clone()),
            // Its results change only with the packages, so they are kept with them.
            Driver::Lavapipe => ("lavapipe", self.folder.join("lavapipe")),
        };
        let folder = workspace::make_folder(folder)?;
        let start = |batch: &[&str], _: &Path| {
            let first = &self.tests[batch[0]];
            let mut command = self.command(driver, &first.program);
            command.args(batch.iter().flat_map(|&name| &self.tests[name].arguments)).arg("-auto");
            command.args((!first.needs_window).then_some("-fbo"));
            command.args(first.is_script.then_some("-report-subtests"));
            Ok(command)
        };
        let mut names = names.to_vec();
        names.sort();
        let mut results = Results::new();
        for are_scripts in [true, false] {
            let runner = Runner {
                suite: &Kind { tests: &self.tests, are_scripts },
                start: &start,
                device,
                is_peer: driver == Driver::Lavapipe,
                folder: &folder,
                pace: &self.options.pace,
                doubted: &RegexSet::empty(),
            };
            let is_of_kind = |name: &&String| self.tests[*name].is_script == are_scripts;
            results.extend(runner.run(&Vec::from_iter(names.iter().filter(is_of_kind).cloned()))?);
        }
        Ok(results)
    }
}

/// Either the scripts, or the programs, which have a process each and subtests of their own.
struct Kind<'a> {
    tests: &'a Tests,
    are_scripts: bool,
}

impl Suite for Kind<'_> {
    fn name(&self) -> &str {
        if self.are_scripts { "scripts" } else { "programs" }
    }

    fn batches<'a>(&self, cases: &'a [String]) -> Vec<&'a [String]> {
        let alike = cases.chunk_by(|a, b| self.tests[a].program == self.tests[b].program);
        alike.flat_map(|cases| cases.chunks(if self.are_scripts { BATCH } else { 1 })).collect()
    }

    fn output_is_progress(&self) -> bool {
        self.are_scripts
    }

    fn event<'a>(&self, line: &'a str) -> Option<Event<'a>> {
        // Such as `PIGLIT: {"subtest": {"NAME" : "pass"}}` or `PIGLIT: {"result": "skip" }`.
        let (_, report) = line.split_once("PIGLIT: {")?;
        let is_subtest = report.starts_with("\"subtest\"");
        let status = match report.rsplit('"').nth(1)? {
            _ if is_subtest && !self.are_scripts => return None,
            "pass" => Status::Pass,
            "skip" => Status::Skip,
            "fail" | "warn" => Status::Fail,
            _ => return None,
        };
        // A script may fail of what those before it left behind, so it is then run first.
        let goes_on = is_subtest && status != Status::Fail;
        Some(if goes_on { Event::End(status) } else { Event::Stop(status) })
    }
}
