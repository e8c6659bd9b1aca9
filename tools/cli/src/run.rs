//! `embla run`.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use embla_driver::api::GpuInfo;

use crate::choice::{Choice, GpuOption, objection};
use crate::manifest::{self, Environment};
use crate::opengl;
use crate::output::tell;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    gpu: GpuOption,
    /// Give the program OpenGL and OpenGL ES on this driver, through Mesa's Zink
    #[arg(long)]
    opengl: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    program: Vec<OsString>,
}

/// Becomes the program, so that its signals and exit status are its own.
pub(crate) fn run(options: &Options) -> Result<()> {
    let mut command = command(&options.gpu.choose()?, &options.program)?;
    if options.opengl {
        set(&mut command, opengl::zink_alone());
        tell(format_args!("Zink gives OpenGL {}", opengl::version_for(&command)?));
    }
    let error = command.exec();
    Err(error).with_context(|| format!("cannot run {}", options.program[0].display()))
}

/// `program`, set to use this driver alone on the chosen GPU.
pub(crate) fn command(choice: &Choice, program: &[OsString]) -> Result<Command> {
    let mut environment = manifest::this_driver_alone()?;
    choice.announce();
    if let Some(objection) = objection(&GpuInfo::query(&*choice.open()?)?) {
        tell(format_args!("the program will see no device: {objection}"));
    }
    let mut command = Command::new(&program[0]);
    command.args(&program[1..]);
    environment.push(choice.variable());
    set(&mut command, environment);
    Ok(command)
}

fn set(command: &mut Command, environment: Environment) {
    for (name, value) in environment {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}
