//! Khronos's dEQP-GLES programs.

use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::MesaSuite;
use crate::batches::results::Status;
use crate::batches::runner::{Event, Suite};
use crate::mesa::{Device, Mesa};
use crate::process::Run;
use crate::workspace;

const BATCH: usize = 100;
/// The surface that Mesa's CI uses on real boards.
const ARGUMENTS: [&str; 6] = [
    "--deqp-surface-type=pbuffer",
    "--deqp-gl-config-name=rgba8888d24s8ms0",
    "--deqp-surface-width=256",
    "--deqp-surface-height=256",
    "--deqp-log-images=disable",
    "--deqp-log-filename=/dev/null",
];

pub(super) struct Module {
    pub(super) name: &'static str,
    pub(super) program: PathBuf,
}

impl Module {
    pub(super) fn find(modules: &Path, name: &'static str) -> Result<Self> {
        let program = path::absolute(modules.join(name).join(format!("deqp-{name}")))?;
        ensure!(program.is_file(), "there is no dEQP program at {}", program.display());
        Ok(Self { name, program })
    }

    /// The functional cases, in the program's order.
    pub(super) fn cases(&self, mesa: &Mesa) -> Result<Vec<String>> {
        let mut command = self.start();
        Device::NoOp(mesa).select(command.arg("--deqp-runmode=stdout-caselist"));
        let listing = command.read()?;
        let cases = listing.lines().filter_map(|line| line.strip_prefix("TEST: "));
        let functional = cases.filter(|case| case.split('.').nth(1) == Some("functional"));
        Ok(functional.map(str::to_owned).collect())
    }

    fn start(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.current_dir(self.program.with_file_name("")).env("EGL_PLATFORM", "surfaceless");
        command.args(ARGUMENTS);
        command
    }
}

impl MesaSuite for Module {
    fn command(&self, _: Device<'_>, batch: &[&str], scratch: &Path) -> Result<Command> {
        let list = scratch.join("cases.txt");
        workspace::write(&list, batch.join("\n") + "\n")?;
        let mut command = self.start();
        command.arg("--deqp-caselist-file").arg(list);
        Ok(command)
    }
}

impl Suite for Module {
    fn name(&self) -> &str {
        self.name
    }

    fn batches<'a>(&self, cases: &'a [String]) -> Vec<&'a [String]> {
        cases.chunks(BATCH).collect()
    }

    fn event<'a>(&self, line: &'a str) -> Option<Event<'a>> {
        if let Some(case) = line.strip_prefix("Test case '") {
            return Some(Event::Begin(case.strip_suffix("'..")?));
        }
        Some(Event::End(match line.strip_prefix("  ")?.split_once(" (")?.0 {
            "Pass" | "QualityWarning" | "CompatibilityWarning" => Status::Pass,
            "NotSupported" => Status::Skip,
            "Fail" | "InternalError" | "ResourceError" | "Crash" | "Timeout" => Status::Fail,
            _ => return None,
        }))
    }
}
