//! Building a Debian 13 source package with Meson, into the cache.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::debian::PrivateApt;
use crate::needs::{self, Need, program};
use crate::process::Run;
use crate::{python, workspace};

const SUITE: &str = "trixie";
/// Debian 12's Meson is too old for Mesa, which also needs these modules.
const PYTHON_PACKAGES: [&str; 4] = ["meson", "mako", "pyyaml", "packaging"];
const TOOLS: &[Need] = &[
    program("g++", "g++"),
    program("ninja-build", "ninja"),
    program("pkgconf", "pkg-config"),
    program("dpkg-dev", "dpkg-source"),
];

pub(crate) struct Package {
    pub(crate) name: &'static str,
    pub(crate) needs: &'static [Need],
    pub(crate) options: &'static [&'static str],
    pub(crate) compiler_flags: &'static str,
}

impl Package {
    /// The package's folder in the cache, with `source` and `install` in it. An interrupted build
    /// goes on from where it stopped.
    pub(crate) fn build(&self) -> Result<PathBuf> {
        let folder = workspace::make_folder(workspace::cache()?.join(self.name))?;
        let [source, build, done] = ["source", "build", "done"].map(|name| folder.join(name));
        if done.exists() {
            return Ok(folder);
        }
        needs::install(&[TOOLS, self.needs].concat())?;
        eprintln!("Building Debian 13's {} in {}", self.name, folder.display());
        if !source.exists() {
            self.fetch(&source)?;
        }
        let tools = python::environment("meson", &PYTHON_PACKAGES)?;
        let meson = tools.join("meson");
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path =
            std::env::join_paths([tools].into_iter().chain(std::env::split_paths(&inherited)))?;
        let mut setup = Command::new(&meson);
        setup.arg("setup").args([&build, &source]).arg("--prefix").arg(folder.join("install"));
        setup.args(["--libdir=lib", "--buildtype=plain"]).args(self.options).env("PATH", &path);
        setup.env("CFLAGS", self.compiler_flags).env("CXXFLAGS", self.compiler_flags).read()?;
        Command::new("ninja").arg("-C").arg(&build).arg("install").env("PATH", &path).run()?;
        fs::remove_dir_all(build)?;
        workspace::write(&done, "")?;
        Ok(folder)
    }

    fn fetch(&self, source: &Path) -> Result<()> {
        let apt = PrivateApt::with_sources_of(SUITE)?;
        apt.command().args(["source", self.name]).run()?;
        let is_tree = |path: &PathBuf| path.join("debian").is_dir();
        let unpacked =
            fs::read_dir(apt.downloads())?.flatten().map(|entry| entry.path()).find(is_tree);
        Ok(fs::rename(unpacked.context("apt unpacked no source")?, source)?)
    }
}
