//! Where things are, and how the project is built.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::Run;

pub(crate) const DRIVER: &str = "libvulkan_embla.so";
pub(crate) const SHIM: &str = "libembla_shim.so";
pub(crate) const EMBLA: &str = "embla";

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("xtask is in tools/xtask")
}

pub(crate) fn target() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// The folder for what outlives a checkout.
pub(crate) fn cache() -> Result<PathBuf> {
    let caches = xdg::BaseDirectories::new().cache_home;
    make_folder(caches.context("there is no home folder: set XDG_CACHE_HOME")?.join("embla"))
}

pub(crate) fn make_folder(path: PathBuf) -> Result<PathBuf> {
    fs::create_dir_all(&path).with_context(|| format!("cannot make {}", path.display()))?;
    Ok(path)
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    fs::write(path, contents).with_context(|| format!("cannot write {}", path.display()))
}

/// Cargo, in the checkout, building into [`target`] whatever the user's configuration says.
pub(crate) fn cargo(arguments: &[&str]) -> Command {
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(root()).env("CARGO_TARGET_DIR", target()).args(arguments);
    // `cargo run` sets these for us, and build scripts that watch them would run again.
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

/// Makes a release build, and gives its folder.
fn build_release() -> Result<PathBuf> {
    cargo(&["build", "--release"]).run()?;
    Ok(target().join("release"))
}

/// Which build of Embla a long run uses.
#[derive(Clone, clap::Args)]
pub(crate) struct Binaries {
    /// Use the driver, shim and `embla` in this folder instead of making a release build
    #[arg(long, value_name = "FOLDER")]
    binaries: Option<PathBuf>,
}

impl Binaries {
    /// The absolute path of one of [`DRIVER`], [`SHIM`] and [`EMBLA`].
    pub(crate) fn get(&self, name: &str) -> Result<PathBuf> {
        let path = self.binaries.clone().map_or_else(build_release, Ok)?.join(name);
        ensure!(path.is_file(), "{} does not exist", path.display());
        Ok(std::path::absolute(path)?)
    }
}
