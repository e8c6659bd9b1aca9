//! `cargo xtask demo`: from a fresh checkout to a picture.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::process::Run;
use crate::{needs, workspace};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Where to write the picture [default: target/demo.png]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    needs::install(&[needs::LOADER])?;
    // A development build is ready in half the time, and its model is optimised all the same.
    let packages = ["embla", "embla-icd", "embla-tests"].map(|name| format!("--package={name}"));
    workspace::cargo(&["build"]).args(packages).run()?;
    let build = workspace::target().join("debug");
    let embla = build.join(workspace::EMBLA);
    let picture = options.output.clone().unwrap_or_else(|| workspace::target().join("demo.png"));
    Command::new(&embla).args(["run", "--"]).arg(build.join("embla-demo")).arg(picture).run()?;
    let word = embla.to_string_lossy();
    println!("To run a Vulkan program of your own:\n  {} run -- PROGRAM", shlex::try_quote(&word)?);
    println!("`cargo build --release` makes a faster driver and `embla`, in target/release.");
    Ok(())
}
