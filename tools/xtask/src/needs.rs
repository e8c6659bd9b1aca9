//! What the commands need of the system, and installing it.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::process::{self, Run};
use crate::workspace;

/// Something that a Debian package provides, and how to see it on any distribution.
#[derive(Clone, Copy)]
pub(crate) struct Need {
    pub(crate) package: &'static str,
    pub(crate) sign: Sign,
}

#[derive(Clone, Copy)]
pub(crate) enum Sign {
    /// A program on `PATH`.
    Program(&'static str),
    /// A library that the dynamic linker finds.
    Library(&'static str),
    /// A file in this folder whose name starts so.
    File { folder: &'static str, prefix: &'static str },
}

pub(crate) const fn program(package: &'static str, name: &'static str) -> Need {
    Need { package, sign: Sign::Program(name) }
}

pub(crate) const fn library(package: &'static str, name: &'static str) -> Need {
    Need { package, sign: Sign::Library(name) }
}

pub(crate) const fn file(
    package: &'static str,
    folder: &'static str,
    prefix: &'static str,
) -> Need {
    Need { package, sign: Sign::File { folder, prefix } }
}

pub(crate) const LOADER: Need = library("libvulkan1", "libvulkan.so.1");
pub(crate) const LAVAPIPE: Need = file("mesa-vulkan-drivers", "/usr/share/vulkan/icd.d", "lvp_icd");
pub(crate) const GLSLANG: Need = program("glslang-tools", "glslangValidator");
pub(crate) const SPIRV_TOOLS: Need = program("spirv-tools", "spirv-val");

impl Sign {
    fn is_present(self) -> bool {
        match self {
            Self::Program(name) => process::find(name).is_some(),
            // SAFETY: these are system libraries that any Vulkan or X11 program loads.
            Self::Library(name) => unsafe { libloading::Library::new(name) }.is_ok(),
            Self::File { folder, prefix } => fs::read_dir(Path::new(folder)).is_ok_and(|entries| {
                entries.flatten().any(|e| e.file_name().to_string_lossy().starts_with(prefix))
            }),
        }
    }

    fn name(self) -> &'static str {
        let (Self::Program(name) | Self::Library(name) | Self::File { prefix: name, .. }) = self;
        name
    }
}

/// Installs whatever is missing. Needs neither root nor apt when nothing is.
pub(crate) fn install(needs: &[Need]) -> Result<()> {
    let missing: Vec<&Need> = needs.iter().filter(|need| !need.sign.is_present()).collect();
    if missing.is_empty() {
        return Ok(());
    }
    if process::find("apt-get").is_none() {
        let line = |need: &&Need| format!("\n  {} (for {})", need.package, need.sign.name());
        let lines: String = missing.iter().map(line).collect();
        bail!("there is no apt here; install your system's form of these Debian packages:{lines}");
    }
    let packages: Vec<&str> = missing.iter().map(|need| need.package).collect();
    let names = packages.join(" ");
    eprintln!("Installing with apt: {names}");
    // One unreachable source fails the update, yet the others may have all that we need.
    if let Err(error) = apt_as_root().arg("update").run() {
        eprintln!("{error:#}");
    }
    let install = ["install", "--yes", "--no-install-recommends"];
    let installed = apt_as_root().args(install).args(packages).run();
    installed.with_context(|| format!("cannot install {names}; install them as root and try again"))
}

/// Adds the rustup component behind a Cargo subcommand, if the toolchain lacks it.
pub(crate) fn rust_component(component: &str, subcommand: &str) -> Result<()> {
    if workspace::cargo(&[subcommand, "--version"]).output()?.status.success() {
        return Ok(());
    }
    eprintln!("Installing with rustup: {component}");
    let added = Command::new("rustup").args(["component", "add", component]).run();
    added.with_context(|| format!("`cargo {subcommand}` is missing: install {component}"))
}

fn apt_as_root() -> Command {
    // SAFETY: `geteuid` takes nothing and cannot fail.
    let is_root = unsafe { libc::geteuid() } == 0;
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet", "--quiet"]);
    command
}
