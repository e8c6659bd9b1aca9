//! A package tried as a board's owner would, with the shim for a Mali.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::cross::System;
use crate::needs::{self, program};
use crate::process::Run;

/// The name that the driver gives a chip, and not its own model.
const DEVICE: &str = "Mali-T860";

pub(super) fn run(system: &System, deb: &Path, shim: &Path) -> Result<()> {
    needs::install(&[needs::LOADER, program("xvfb", "Xvfb")])?;
    let (home, x) = (TempDir::new()?, Xvfb::start()?);
    // Under QEMU the 32-bit loader cannot list a folder on ext4, whose offsets have 64 bits.
    let manifests = TempDir::new_in("/dev/shm")?;
    Command::new("dpkg-deb").arg("--extract").arg(deb).arg(home.path()).run()?;
    let as_owner = |program: &Path, arguments: &[&str]| {
        let plain = system.command(program, Some(shim));
        let mut command = Command::new(plain.get_program());
        command.args(plain.get_args()).args(arguments).current_dir(&home).env_clear();
        command.envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.env("XDG_DATA_HOME", manifests.path());
        // The machine's own drivers and layers stay out of sight.
        command
            .env("HOME", home.path())
            .env("XDG_DATA_DIRS", home.path())
            .env("DISPLAY", &x.display);
        command
    };
    for arguments in [&["doctor"][..], &["selftest"], &["install", "--user"]] {
        as_owner(&home.path().join("usr/bin/embla"), arguments).run()?;
    }
    for (name, arguments) in [("vulkaninfo", &[][..]), ("vkcube", &["--c", "10"])] {
        let (out, errors) = as_owner(&system.program(name), arguments).read_quietly()?;
        let text = out + &errors;
        let is_sound =
            text.contains(DEVICE) && !text.contains("(model)") && !text.contains("embla: ");
        ensure!(is_sound, "{name} did not run cleanly on the {DEVICE}:\n{text}");
        println!("{name} ran on {}", system.names.debian);
    }
    Ok(())
}

struct Xvfb {
    server: Child,
    display: String,
}

impl Xvfb {
    fn start() -> Result<Self> {
        let mut command = Command::new("Xvfb");
        command.args(["-displayfd", "1", "-noreset", "-screen", "0", "640x640x24"]);
        let mut server = command.stdout(Stdio::piped()).spawn().context("cannot start Xvfb")?;
        let number = server.stdout.take().and_then(|out| BufReader::new(out).lines().next());
        let number = number.context("Xvfb did not start")??;
        Ok(Self { server, display: format!(":{number}") })
    }
}

impl Drop for Xvfb {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}
