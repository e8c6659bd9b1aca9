//! A package tried as a board's owner would, with the shim for a Mali.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::cross::System;
use crate::needs::{self, program};
use crate::process::Run;
use crate::xvfb::Xvfb;

/// The name that the driver gives a chip, and not its own model.
const DEVICE: &str = "Mali-T860";

pub(super) fn run(system: &System, deb: &Path, shim: &Path) -> Result<()> {
    needs::install(&[needs::LOADER, program("xvfb", "Xvfb")])?;
    let home = TempDir::new()?;
    let x = Xvfb::start([640, 640], home.path())?;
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
