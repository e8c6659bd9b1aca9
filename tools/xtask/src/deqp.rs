//! Runs a list of dEQP cases with Mesa's `deqp-runner`, in parts that survive an interruption.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, bail};

use crate::process::Run;
use crate::workspace::{self, make_folder, read_text};

const RUNNER_VERSION: &str = "0.24.0";
/// The runner writes its results only at its end, so this is what an interruption can lose.
const PART_CASES: usize = 1000;

/// Each case's status, in the runner's words.
pub(crate) type Results = BTreeMap<String, String>;

/// Whether a status is neither a pass nor "unsupported". A warning is a pass to Khronos.
pub(crate) fn is_failure(status: &str) -> bool {
    !matches!(status, "Pass" | "Warn" | "Skip")
}

/// The `deqp-runner` program, installed in the cache on first use.
pub(crate) fn runner() -> Result<PathBuf> {
    let root = workspace::cache()?.join(format!("deqp-runner-{RUNNER_VERSION}"));
    let program = root.join("bin/deqp-runner");
    if !program.is_file() {
        eprintln!("Installing deqp-runner {RUNNER_VERSION} in {}", root.display());
        let install = ["install", "deqp-runner", "--locked", "--version", RUNNER_VERSION, "--root"];
        workspace::cargo(&install).env_remove("CARGO_TARGET_DIR").arg(&root).run()?;
    }
    Ok(program)
}

/// One run of one dEQP program.
pub(crate) struct Suite<'a> {
    pub(crate) program: &'a Path,
    pub(crate) arguments: &'a [&'a str],
    /// Holds a numbered folder for each part, with its results and the logs of its failures.
    pub(crate) output: &'a Path,
    pub(crate) jobs: usize,
    /// Seconds that one case may take.
    pub(crate) timeout: u32,
    /// Runs again what `output` records as failed.
    pub(crate) retry_failures: bool,
}

impl Suite<'_> {
    /// Runs the cases that `output` has no result for, and gives the results of all of `cases`.
    /// `start` makes the command that starts the runner in the driver's environment.
    pub(crate) fn run(
        &self,
        cases: &[String],
        start: impl Fn(&Path) -> Command,
    ) -> Result<Results> {
        let (mut results, done_parts) = self.earlier_results()?;
        let is_due = |case: &&str| {
            results.get(*case).is_none_or(|status| self.retry_failures && is_failure(status))
        };
        let due: Vec<&str> = cases.iter().map(String::as_str).filter(is_due).collect();
        eprintln!("{} of {} cases to run, into {}", due.len(), cases.len(), self.output.display());

        let (began, mut done, mut failed) = (Instant::now(), 0, 0);
        for (index, part) in due.chunks(PART_CASES).enumerate() {
            let new = self.run_part(start(&runner()?), part, &self.part(done_parts + index))?;
            done += part.len();
            failed += new.values().filter(|status| is_failure(status)).count();
            results.extend(new);
            eprintln!("{done}/{}, {failed} failed, {} s", due.len(), began.elapsed().as_secs());
        }
        let status = |case| results.get(case).map_or("Missing", String::as_str).to_owned();
        Ok(cases.iter().map(|case| (case.clone(), status(case))).collect())
    }

    fn part(&self, index: usize) -> PathBuf {
        self.output.join(format!("part-{index:04}"))
    }

    /// What finished parts found, later ones overruling earlier, and how many there are.
    fn earlier_results(&self) -> Result<(Results, usize)> {
        let (mut results, mut parts) = (Results::new(), 0);
        while self.part(parts).is_dir() {
            results.extend(read_results(&self.part(parts))?);
            parts += 1;
        }
        Ok((results, parts))
    }

    fn run_part(&self, mut runner: Command, cases: &[&str], finished: &Path) -> Result<Results> {
        let folder = self.output.join("running");
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        let folder = make_folder(folder)?;
        let (list, log) = (folder.join("cases.txt"), folder.join("runner.log"));
        workspace::write(&list, cases.join("\n") + "\n")?;
        let log_file = File::create(&log)?;
        runner.arg("run").arg("--deqp").arg(self.program).arg("--caselist").arg(list);
        runner.arg("--output").arg(&folder).arg(format!("--jobs={}", self.jobs));
        runner.arg(format!("--timeout={}", self.timeout)).arg("--").args(self.arguments);
        // The runner also fails when a case does, so its results tell more than its status.
        runner.stdout(log_file.try_clone()?).stderr(log_file).status()?;
        let Ok(results) = read_results(&folder) else {
            bail!("deqp-runner gave no results:\n{}", read_text(&log)?.trim_end());
        };
        fs::rename(folder, finished)?;
        Ok(results)
    }
}

fn read_results(part: &Path) -> Result<Results> {
    let path = part.join("results.csv");
    let parse = |line: &str| {
        let mut fields = line.split(',').map(str::to_owned);
        fields.next().zip(fields.next()).with_context(|| format!("{} is damaged", path.display()))
    };
    read_text(&path)?.lines().map(parse).collect()
}
