//! Made-up shaders and draws, which test the compiler and the driver.
//!
//! `cargo xtask fuzz` builds and runs this, and its tests are short runs of the same checks. Every
//! case follows from its seed, so `--first SEED --count 1` repeats a failure.

mod assembler;
mod cache;
mod damage;
mod draws;
mod generate;
mod random;
mod run;
mod scaling;
mod trial;

use std::process::ExitCode;

use clap::Parser;
use embla_tests::Driver;

/// Tests the compiler and the driver with made-up shaders and draws.
#[derive(Parser)]
#[command(bin_name = "cargo xtask fuzz")]
enum Check {
    /// Run random programs in the IR interpreter and, compiled, on the T860, T760 and T820 models
    Random(random::OnModel),
    /// Run random programs of any stage, with textures and images, in the interpreter and through Vulkan
    Stages(trial::Seeds),
    /// Run random integer programs in the IR interpreter and on lavapipe
    Lavapipe(trial::Seeds),
    /// Compile damaged modules
    Damage(damage::Damage),
    /// Read damaged pipeline caches
    Cache(trial::Seeds),
    /// Draw with random pipeline state, and compare with a calculation from the specification
    Draws(draws::Draws),
    /// Measure what ten times the shader costs to compile
    Scaling(scaling::Scaling),
    /// Compile one of the shaders that `scaling` measures, for a profiler to watch
    CompileShape { shape: scaling::Shape, size: u32 },
}

fn main() -> ExitCode {
    let outcome = match Check::parse() {
        Check::Random(args) => random::on_model(&args),
        Check::Stages(seeds) => random::on_driver(Driver::Embla, &seeds, false),
        Check::Lavapipe(seeds) => random::on_driver(Driver::Lavapipe, &seeds, true),
        Check::Damage(args) => damage::run(&args),
        Check::Cache(seeds) => cache::run(&seeds),
        Check::Draws(args) => draws::run(&args),
        Check::Scaling(args) => scaling::run(&args),
        Check::CompileShape { shape, size } => scaling::compile(shape, size),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("embla-fuzz: {error:#}");
            ExitCode::FAILURE
        }
    }
}
