//! Downloading Debian packages without installing them, and without root.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::process::Run;
use crate::workspace::{self, make_folder};

/// Apt with lists and a cache of its own, so that the system stays as it is.
pub(crate) struct PrivateApt {
    state: TempDir,
    options: Vec<OsString>,
}

impl PrivateApt {
    /// Reads the system's sources, for one more architecture.
    pub(crate) fn with_architecture(architecture: &str) -> Result<Self> {
        let mut apt = Self::new()?;
        let native = Command::new("dpkg").arg("--print-architecture").read()?;
        apt.set("APT::Architectures::", native.trim());
        apt.set("APT::Architectures::", architecture);
        // As in `needs`, a source that does not answer matters only if a package is then missing.
        if let Err(error) = apt.command().arg("update").run() {
            eprintln!("{error:#}");
        }
        Ok(apt)
    }

    /// Reads the source packages of another Debian suite, from the system's mirror.
    pub(crate) fn with_sources_of(suite: &str) -> Result<Self> {
        let targets = ["indextargets", "--no-release-info", "--format", "$(REPO_URI)"];
        let mirrors = Command::new("apt-get").args(targets).read()?;
        let mirror = mirrors.lines().find(|mirror| mirror.ends_with("/debian/"));
        let mirror = mirror.context("none of apt's sources is a mirror of Debian")?;
        let mut apt = Self::new()?;
        let list = apt.state.path().join("sources.list");
        workspace::write(&list, format!("deb-src {mirror} {suite} main\n"))?;
        apt.set("Dir::Etc::SourceList", list);
        apt.set("Dir::Etc::SourceParts", "/dev/null");
        apt.command().arg("update").run()?;
        Ok(apt)
    }

    fn new() -> Result<Self> {
        let mut apt = Self { state: TempDir::new_in(workspace::cache()?)?, options: Vec::new() };
        for folder in ["lists/partial", "archives/partial"] {
            make_folder(apt.state.path().join(folder))?;
        }
        apt.set("Dir::State::Lists", apt.state.path().join("lists"));
        apt.set("Dir::Cache", apt.state.path().to_owned());
        apt.set("Debug::NoLocking", "true");
        // Apt's own user may not enter our cache.
        apt.set("APT::Sandbox::User", "root");
        Ok(apt)
    }

    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        let mut option = OsString::from(format!("--option={name}="));
        option.push(value.into());
        self.options.push(option);
    }

    /// `apt-get`, in the folder that [`Self::unpack_into`] reads.
    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new("apt-get");
        command.current_dir(self.downloads()).args(["--quiet", "--quiet"]).args(&self.options);
        command
    }

    pub(crate) fn downloads(&self) -> PathBuf {
        self.state.path().join("archives")
    }

    /// Unpacks every downloaded package into a new folder, which appears only once it is whole.
    pub(crate) fn unpack_into(&self, folder: &Path) -> Result<()> {
        let unpacked = self.state.path().join("unpacked");
        for entry in fs::read_dir(self.downloads())? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "deb") {
                Command::new("dpkg-deb").arg("--extract").arg(path).arg(&unpacked).run()?;
            }
        }
        fs::rename(unpacked, folder).with_context(|| format!("cannot make {}", folder.display()))
    }
}
