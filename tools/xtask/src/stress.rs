//! `cargo xtask stress`: the tests of `docs/reliability.md`, at their full sizes and under
//! ThreadSanitizer.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::needs::{self, Need, program};
use crate::process::Run;
use crate::workspace::{self, SHIM, cargo};

const NEEDS: &[Need] = &[needs::LOADER, needs::GLSLANG, program("valgrind", "valgrind")];

/// The case that is no test of its own.
const RACES: &str = "races";
/// What it runs.
const THREADED: [&str; 6] = [
    "threads::",
    "faults::",
    "submitted_work_waits_for_memory",
    "present::kms::",
    "present::wayland::",
    "present::x11::",
];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only the tests whose names contain one of these. `races` is those with threads, under
    /// ThreadSanitizer
    cases: Vec<String>,
}

pub(crate) fn run(Options { cases }: &Options) -> Result<()> {
    needs::install(NEEDS)?;
    let (races, names): (Vec<_>, Vec<_>) = cases.iter().partition(|case| *case == RACES);
    if cases.is_empty() || !names.is_empty() {
        at_full_size(&names)?;
    }
    if cases.is_empty() || !races.is_empty() {
        look_for_races()?;
    }
    Ok(())
}

fn at_full_size(names: &[&String]) -> Result<()> {
    let mut tests = cargo(&["test", "--release", "--workspace", "--test", "survive"]);
    tests.args(["--", "--include-ignored", "--show-output"]).args(names);
    tests.env("EMBLA_STRESS", "").run()
}

/// The shim is built as usual and left unwatched, as the kernel would be: the model's one lock would
/// otherwise put all threads in order and hide their races.
fn look_for_races() -> Result<()> {
    needs::install(crate::test::NEEDS)?;
    add_rust_source()?;
    cargo(&["build", "--package", "embla-shim"]).run()?;
    let shim = workspace::target().join("debug").join(SHIM);
    let folder = workspace::make_folder(workspace::target().join(RACES))?;
    let unwatched = folder.join("suppressions");
    workspace::write(&unwatched, format!("called_from_lib:{SHIM}\n"))?;

    let host = Command::new("rustc").args(["--print", "host-tuple"]).read()?;
    let host = host.trim();
    // The standard library's locks must be instrumented too, so it is built afresh.
    let mut tests = cargo(&["test", "-Zbuild-std", "--target", host, "--package", "embla-tests"]);
    tests.env("CARGO_TARGET_DIR", &folder).env("RUSTC_BOOTSTRAP", "1");
    // The driver finds the sanitizer's functions in the test's program.
    tests.env("RUSTFLAGS", "-Zsanitizer=thread -Clink-arg=-Wl,--export-dynamic");
    for package in ["embla-compiler", "embla-hw", "embla-sim"] {
        tests.arg(format!("--config=profile.dev.package.{package}.opt-level=0"));
    }
    let preload = format!("LD_PRELOAD={}", shim.display());
    tests.arg(format!("--config=target.{host}.runner=['env', {preload:?}, 'EMBLA_SIM=']"));
    tests.env("TSAN_OPTIONS", format!("suppressions={unwatched:?}"));
    tests.args(["--test", "survive", "--test", "vulkan", "--"]).args(THREADED).run()
}

fn add_rust_source() -> Result<()> {
    let root = Command::new("rustc").args(["--print", "sysroot"]).read()?;
    if Path::new(root.trim()).join("lib/rustlib/src/rust/library").is_dir() {
        return Ok(());
    }
    eprintln!("Installing with rustup: rust-src");
    let added = Command::new("rustup").args(["component", "add", "rust-src"]).run();
    added.context("the standard library's source is missing: install rust-src")
}
