//! `cargo xtask stress`: the tests of `docs/reliability.md`, at their full sizes.

use anyhow::Result;

use crate::needs::{self, Need, program};
use crate::process::Run;
use crate::workspace::cargo;

const NEEDS: &[Need] = &[needs::LOADER, needs::GLSLANG, program("valgrind", "valgrind")];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only the cases whose names contain one of these
    cases: Vec<String>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    needs::install(NEEDS)?;
    let mut tests = cargo(&["test", "--release", "--package", "embla-tests", "--test", "survive"]);
    tests.args(["--", "--include-ignored", "--show-output"]).args(&options.cases);
    tests.env("EMBLA_STRESS", "").run()
}
