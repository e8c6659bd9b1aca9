//! Running other programs, with errors that name them.

use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};

pub(crate) trait Run {
    /// Runs the program to a successful end.
    fn run(&mut self) -> Result<()>;

    /// The same, giving what it printed to standard output.
    fn read(&mut self) -> Result<String>;

    /// The same, giving standard error too, which is shown only if the program fails.
    fn read_quietly(&mut self) -> Result<(String, String)>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.status().with_context(|| cannot_start(self))?;
        check(self, status)
    }

    fn read(&mut self) -> Result<String> {
        let output = self.stderr(Stdio::inherit()).output().with_context(|| cannot_start(self))?;
        check(self, output.status)?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn read_quietly(&mut self) -> Result<(String, String)> {
        let output = self.output().with_context(|| cannot_start(self))?;
        let [out, errors] = [output.stdout, output.stderr]
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        check(self, output.status).inspect_err(|_| eprint!("{errors}"))?;
        Ok((out, errors))
    }
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}", command.get_program().display())
}

fn check(command: &Command, status: ExitStatus) -> Result<()> {
    ensure!(status.success(), "{command:?} failed with {status}");
    Ok(())
}

/// Looks for a program on `PATH`.
pub(crate) fn find(program: &str) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file())
}
