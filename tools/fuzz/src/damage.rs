//! Damaged modules, which must compile or be refused: no panic, no internal error, no long wait.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use embla_compiler::abi::{GraphicsKey, Options};
use embla_compiler::ir::{Builder, Io, Scalar, Slot, Stage};
use embla_compiler::spirv::{self, Request};
use embla_compiler::{Error, Source, compile_compute, compile_graphics};
use fastrand::Rng;

use crate::trial::Seeds;
use crate::{generate, random};

const HEADER_WORDS: usize = 5;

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

/// Mostly keeps the instructions' lengths right, so that the damage gets past the parser.
fn damage(rng: &mut Rng, words: &mut Vec<u32>) {
    let mut insts = Vec::new();
    let mut at = HEADER_WORDS;
    while let Some(len) = words
        .get(at)
        .map(|&first| first as usize >> 16)
        .filter(|&len| len != 0 && at + len <= words.len())
    {
        insts.push(at..at + len);
        at += len;
    }
    let (Some(inst), Some(other)) = (rng.choice(&insts).cloned(), rng.choice(&insts).cloned())
    else {
        return;
    };
    let operand = rng.usize(inst.start + usize::from(inst.len() > 1)..inst.end);
    match rng.u8(..16) {
        0..3 => words[operand] = rng.u32(..=words[3]),
        3..6 => words[operand] = words[operand].wrapping_add_signed(rng.i32(-4..5)),
        6 => {
            words[operand] = [0, 1, 5, 64, 255, 1 << 16, 1 << 20, 1 << 31, u32::MAX][rng.usize(..9)]
        }
        7 => words[operand] = words[rng.usize(other)],
        8 => words.swap(operand, rng.usize(operand..inst.end)),
        9..11 => words[inst.start] = words[inst.start].wrapping_add_signed(rng.i32(-6..7)),
        11 => words[inst.start] = words[inst.start] & !0xffff | rng.u32(..404),
        12 => _ = words.drain(inst),
        13 => _ = words.splice(inst.start..inst.start, words[other].to_vec()),
        14 if inst.len() > 1 => {
            words[inst.start] -= 1 << 16;
            words.remove(operand);
        }
        _ => {
            let word = rng.usize(..words.len());
            words[word] ^= 1 << rng.u8(..32);
        }
    }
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
            shader::glsl("vert", include_str!("../../../tests/corpus/pbr.vert")),
            shader::glsl("frag", include_str!("../../../tests/corpus/pbr.frag")),
            shader::glsl("comp", include_str!("../../../tests/corpus/histogram.comp")),
        ];
        try_damaged(&Seeds::from_zero(2000), &modules, Duration::MAX).unwrap();
    }
}
