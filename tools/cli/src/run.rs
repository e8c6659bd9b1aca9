//! `embla run`.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};

use crate::choice::{Choice, GpuOption};
use crate::manifest;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    gpu: GpuOption,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    program: Vec<OsString>,
}

/// Becomes the program, so that its signals and exit status are its own.
pub(crate) fn run(options: &Options) -> Result<()> {
    let manifest = manifest::write_to_cache()?;
    let drivers = env::join_paths([&manifest])
        .with_context(|| format!("the loader cannot be given {}", manifest.display()))?;
    let mut command = Command::new(&options.program[0]);
    command.args(&options.program[1..]);
    // Loaders before 1.3.207 know only the second name.
    command.env("VK_DRIVER_FILES", &drivers).env("VK_ICD_FILENAMES", &drivers);
    for other_choice in
        ["VK_ADD_DRIVER_FILES", "VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE"]
    {
        command.env_remove(other_choice);
    }
    let choice = options.gpu.choose()?;
    choice.announce();
    match choice {
        Choice::Mali(_) => command.env_remove("EMBLA_SIM"),
        Choice::Model { gpu, .. } => command.env("EMBLA_SIM", gpu.name()),
    };
    Err(command.exec()).with_context(|| format!("cannot run {}", options.program[0].display()))
}
