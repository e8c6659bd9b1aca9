//! The `embla` command.
//!
//! Bad input gets one message on standard error and exit status 1; bad usage gets status 2.

mod choice;
mod compile;
mod dispatch;
mod manifest;
mod module;
mod run;

use std::io;
use std::process::ExitCode;

use clap::Parser;

/// A Vulkan driver for Arm Mali Midgard GPUs.
#[derive(Parser)]
#[command(name = "embla", version)]
enum Command {
    /// Run a Vulkan program on this driver alone
    Run(run::Options),
    /// Compile shaders as a pipeline would, and print the code
    Compile(compile::Options),
    /// Run one compute shader or kernel, without Vulkan
    #[command(after_help = dispatch::EXAMPLE)]
    Dispatch(Box<dispatch::Options>),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(options) => run::run(&options),
        Command::Compile(options) => compile::run(&options),
        Command::Dispatch(options) => dispatch::run(&options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has all that it wants, as with `| head`.
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("embla: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe)
}
