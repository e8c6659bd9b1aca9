//! `embla run`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use embla_driver::api::GpuInfo;

use crate::choice::{Choice, GpuOption, objection};
use crate::manifest;
use crate::output::tell;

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
    let error = command(&options.gpu.choose()?, &options.program)?.exec();
    Err(error).with_context(|| format!("cannot run {}", options.program[0].display()))
}

/// `program`, set to use this driver alone on the chosen GPU.
pub(crate) fn command(choice: &Choice, program: &[OsString]) -> Result<Command> {
    let environment = manifest::this_driver_alone()?;
    choice.announce();
    if let Some(objection) = objection(&GpuInfo::query(&*choice.open()?)?) {
        tell(format_args!("the program will see no device: {objection}"));
    }
    let mut command = Command::new(&program[0]);
    command.args(&program[1..]);
    for (name, value) in environment.into_iter().chain([choice.variable()]) {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    Ok(command)
}
