//! Builds and starts `embla-fuzz`, which links the compiler, the driver and the model, or the
//! target for libFuzzer.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use clap::Parser;

use crate::needs::{self, Need, program};
use crate::process::Run;
use crate::workspace::{self, Binaries};

const NEEDS: &[Need] = &[
    needs::LOADER,
    needs::LAVAPIPE,
    needs::GLSLANG,
    needs::SPIRV_TOOLS,
    program("valgrind", "valgrind"),
];

const READER: &str = "embla-fuzz-reader";
/// LLVM's coverage counters, which stable Rust offers under these names.
const COVERAGE: &str = "-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cdebug-assertions";
/// Counters and assertions slow the reader, so these are above what `docs/shaders.md` states.
const LIMITS: [&str; 4] =
    ["-timeout=2", "-rss_limit_mb=1024", "-malloc_limit_mb=256", "-max_len=16384"];

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    binaries: Binaries,
    /// `random`, `stages`, `lavapipe`, `draws`, `damage`, `guided`, `cache` or `scaling`; `CHECK --help`
    /// lists its options
    #[arg(value_name = "CHECK", required = true, trailing_var_arg = true)]
    arguments: Vec<OsString>,
}

/// Feeds the SPIR-V reader with what libFuzzer finds to reach new code. It goes on from earlier runs.
#[derive(Parser)]
struct Guided {
    #[arg(long, default_value_t = 30)]
    minutes: u32,
    /// More modules to start from, beside the corpus's
    #[arg(value_name = "FOLDER")]
    modules: Vec<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    needs::install(NEEDS)?;
    if options.arguments[0] == "guided" {
        return guided(&Guided::parse_from(&options.arguments));
    }
    Command::new(options.binaries.get("embla-fuzz")?).args(&options.arguments).run()
}

fn guided(options: &Guided) -> Result<()> {
    needs::install(&[program("g++", "c++")])?;
    let folder = workspace::make_folder(workspace::target().join("guided"))?;
    let modules = workspace::make_folder(folder.join("modules"))?;
    for entry in fs::read_dir(workspace::root().join("tests/corpus"))? {
        let source = entry?.path();
        if source.extension().is_some_and(|it| it == "vert" || it == "frag" || it == "comp") {
            let module = modules.join(source.file_name().unwrap_or_default());
            Command::new("glslangValidator").arg("-V").arg(source).arg("-o").arg(module).read()?;
        }
    }
    // With a target named, build scripts get no counters.
    let host = Command::new("rustc").args(["--print", "host-tuple"]).read()?;
    let mut build = workspace::cargo(&["build", "--release", "-p", READER, "--all-features"]);
    build
        .args(["--target", host.trim()])
        .env("CARGO_TARGET_DIR", &folder)
        .env("RUSTFLAGS", COVERAGE)
        .run()?;

    let mut fuzzer = Command::new(folder.join(host.trim()).join("release").join(READER));
    fuzzer.args(LIMITS).arg(format!("-max_total_time={}", 60 * options.minutes));
    fuzzer.arg(format!("-artifact_prefix={}/", folder.display()));
    fuzzer
        .args(["-len_control=0", "-print_final_stats=1"])
        .arg(modules)
        .args(&options.modules)
        .run()
}
