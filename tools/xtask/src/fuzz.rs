//! Builds and starts `embla-fuzz`, which links the compiler, the driver and the model.

use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;

use crate::needs::{self, Need, program};
use crate::process::Run;
use crate::workspace::Binaries;

const NEEDS: &[Need] =
    &[needs::LOADER, needs::LAVAPIPE, needs::SPIRV_TOOLS, program("valgrind", "valgrind")];

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    binaries: Binaries,
    /// `random`, `lavapipe`, `draws`, `damage`, `cache` or `scaling`; `help CHECK` lists its options
    #[arg(value_name = "CHECK", required = true, trailing_var_arg = true)]
    arguments: Vec<OsString>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    needs::install(NEEDS)?;
    Command::new(options.binaries.get("embla-fuzz")?).args(&options.arguments).run()
}
