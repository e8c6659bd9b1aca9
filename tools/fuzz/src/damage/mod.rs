//! Damaged modules, which must compile or be refused: no panic, no internal error, no long wait.

mod words;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use embla_compiler::abi::{GraphicsKey, Options};
use embla_compiler::ir::{Builder, Io, Scalar, Slot, Stage};
use embla_compiler::spirv::{self, Request};
use embla_compiler::{Error, Source, compile_compute, compile_graphics};
use fastrand::Rng;

use self::words::damage;
use crate::trial::Seeds;
use crate::{generate, random};

#[derive(clap::Args)]
pub(crate) struct Damage {
    #[command(flatten)]
    seeds: Seeds,
    /// Count a module that takes longer than this as a failure
    #[arg(long, value_name = "SECONDS")]
    time_limit: Option<u64>,
    /// The modules to damage, instead of random programs
    #[arg(value_name = "FILE.spv")]
    modules: Vec<PathBuf>,
}

pub(crate) fn run(args: &Damage) -> Result<()> {
    let read = |path: &PathBuf| Ok(spirv::words_from_bytes(&fs::read(path)?)?);
    let read = |path| Result::<_>::with_context(read(path), || path.display().to_string());
    let modules: Vec<_> = args.modules.iter().map(read).collect::<Result<_>>()?;
    try_damaged(&args.seeds, &modules, args.time_limit.map_or(Duration::MAX, Duration::from_secs))
}

fn try_damaged(seeds: &Seeds, modules: &[Vec<u32>], time_limit: Duration) -> Result<()> {
    let make = |seed| {
        let mut rng = Rng::with_seed(seed);
        let mut words =
            rng.choice(modules).cloned().unwrap_or_else(|| generate::program(seed, false).spirv);
        for _ in 0..1 + rng.u8(..4) * rng.u8(..2) {
            damage(&mut rng, &mut words);
        }
        words
    };
    seeds.each(make, |seed, words| {
        let start = Instant::now();
        if let Err(error @ Error::Internal(_)) = compile(words, seed) {
            return Err(error.into());
        }
        ensure!(start.elapsed() < time_limit, "it took {:.1?}", start.elapsed());
        Ok(())
    })
}

fn compile(words: &[u32], seed: u64) -> Result<(), Error> {
    let shader = spirv::translate(words, &Request::default())
        .map_err(|error| Error::Spirv(error.to_string()))?;
    let ((options, key), source) = (random::settings(seed), Source::Ir(&shader));
    let graphics = |vertex, fragment, options: &Options| {
        compile_graphics(vertex, fragment, options, &GraphicsKey::default()).map(drop)
    };
    match shader.stage {
        Stage::Compute => compile_compute(source, &options, &key).map(drop),
        Stage::Fragment => {
            let mut b = Builder::new(Stage::Vertex);
            let position = b.float(Scalar::F32.x(4), 1.0);
            b.store_output(Io::builtin(Slot::Position), position);
            graphics(Source::Ir(&b.shader), Some(source), &options)
        }
        _ => graphics(source, None, &options),
    }
}

#[cfg(test)]
mod tests {
    use embla_tests::shader;

    use super::*;

    #[test]
    fn damaged_random_programs_are_survived() {
        try_damaged(&Seeds::from_zero(2000), &[], Duration::MAX).unwrap();
    }

    #[test]
    fn damaged_real_shaders_are_survived() {
        let modules = [
            shader::glsl("vert", include_str!("../../../../tests/corpus/pbr.vert")),
            shader::glsl("frag", include_str!("../../../../tests/corpus/pbr.frag")),
            shader::glsl("comp", include_str!("../../../../tests/corpus/histogram.comp")),
        ];
        try_damaged(&Seeds::from_zero(2000), &modules, Duration::MAX).unwrap();
    }
}
