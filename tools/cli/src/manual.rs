//! `embla manual` and `embla completions`, both made from the command line's own definition.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap_complete::Shell;

#[derive(clap::Args)]
pub(crate) struct Manual {
    /// Where to write embla.1, and a page for each command
    folder: PathBuf,
}

#[derive(clap::Args)]
pub(crate) struct Completions {
    shell: Shell,
}

impl Manual {
    pub(crate) fn write(&self, command: clap::Command) -> Result<()> {
        let written = fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(command, &self.folder));
        written.with_context(|| format!("cannot write in {}", self.folder.display()))
    }
}

impl Completions {
    pub(crate) fn print(&self, mut command: clap::Command) -> Result<()> {
        // The generator panics if it cannot write, as to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "embla", &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}
