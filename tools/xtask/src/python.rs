//! Python packages, each set in a virtual environment in the cache.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::process::Run;
use crate::{needs, workspace};

/// The environment's folder of programs. `wanted` is what `pip install` takes.
pub(crate) fn environment(name: &str, wanted: &[&str]) -> Result<PathBuf> {
    let folder = workspace::cache()?.join(name);
    let (programs, done) = (folder.join("bin"), folder.join("done"));
    if !done.exists() {
        needs::install(&[needs::file("python3-venv", "/usr/share/doc", "python3-venv")])?;
        eprintln!("Installing with pip, in {}: {}", folder.display(), wanted.join(" "));
        Command::new("python3").args(["-m", "venv"]).arg(&folder).run()?;
        Command::new(programs.join("pip")).args(["install", "--quiet"]).args(wanted).run()?;
        workspace::write(&done, "")?;
    }
    Ok(programs)
}
