//! Draws the demo's scene on the loader's first device, and saves it.

use std::path::Path;
use std::process::ExitCode;

use embla_tests::{Config, Driver, Gpu, scene};

fn main() -> ExitCode {
    let Some(path) = std::env::args_os().nth(1) else {
        eprintln!("usage: embla-demo PICTURE.png");
        return ExitCode::FAILURE;
    };
    // The tests draw this scene under the validation layer, which a first-time user may not have.
    let gpu = Gpu::new(Config { driver: Driver::First, validation: false, ..Config::default() });
    if let Err(error) = scene::draw(&gpu, 800, 450).save(Path::new(&path)) {
        eprintln!("embla-demo: cannot write {}: {error}", path.display());
        return ExitCode::FAILURE;
    }
    println!("{} drew {}", gpu.name(), path.display());
    ExitCode::SUCCESS
}
