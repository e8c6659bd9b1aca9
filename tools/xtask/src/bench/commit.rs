//! A release build of another commit.

use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process::Run;
use crate::workspace;

/// The folder with the binaries of `commit`, which is built unless it names such a folder itself.
pub(super) fn binaries(commit: &str) -> Result<PathBuf> {
    if Path::new(commit).join(workspace::DRIVER).is_file() {
        return Ok(path::absolute(commit)?);
    }
    let git = |arguments: &[&str]| {
        Command::new("git").current_dir(workspace::root()).args(arguments).read()
    };
    let id = git(&["rev-parse", "--verify", "--end-of-options", &format!("{commit}^{{commit}}")]);
    let id = id.with_context(|| format!("{commit} is no commit, and no folder with the driver"))?;
    let tree = workspace::make_folder(workspace::target().join("bench").join(id.trim()))?;
    let archive = tree.with_extension("tar");
    git(&["archive", "--output", &archive.to_string_lossy(), id.trim()])?;
    Command::new("tar").arg("--extract").arg("--file").arg(&archive).current_dir(&tree).run()?;
    std::fs::remove_file(archive)?;
    let mut build = workspace::cargo(&["build", "--release", "-p", "embla", "-p", "embla-icd"]);
    build.current_dir(&tree).env("CARGO_TARGET_DIR", tree.join("target")).run()?;
    Ok(tree.join("target/release"))
}
