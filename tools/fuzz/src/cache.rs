//! Damaged pipeline caches, from which no entry may come that was not saved.

use std::sync::Arc;

use anyhow::{Result, ensure};
use embla_driver::direct::{
    ComputeDesc, ComputeProgram, Lookup, ShaderCache, ShaderModule, ShaderSource,
};
use embla_hw::Gpu;
use fastrand::Rng;

use crate::generate;
use crate::run::Model;
use crate::trial::Seeds;

const PROGRAMS: u64 = 4;

pub(crate) fn run(seeds: &Seeds) -> Result<()> {
    let (model, cache) = (Model::new(Gpu::T860)?, Arc::<ShaderCache>::default());
    for seed in 0..PROGRAMS {
        let module = ShaderModule::new(generate::program(seed, true).spirv);
        let shader = ShaderSource { module: &module, entry: "main", specialization: &[] };
        let desc = ComputeDesc {
            robustness: Default::default(),
            sets: &[Arc::clone(&model.layout)],
            shader,
            subgroup_size: Default::default(),
        };
        ComputeProgram::new(&model.library, &desc, &mut Lookup::new(Some(&cache), false))?;
    }
    let saved = cache.to_bytes(usize::MAX);
    seeds.each(
        |seed| damage(&mut Rng::with_seed(seed), saved.clone()),
        |_, bytes| {
            cache.merge(&ShaderCache::from_bytes(bytes));
            ensure!(cache.to_bytes(usize::MAX) == saved, "a damaged entry was kept");
            Ok(())
        },
    )
}

fn damage(rng: &mut Rng, mut bytes: Vec<u8>) -> Vec<u8> {
    for _ in 0..rng.u8(1..4) {
        // The keys and lengths of the first entry are worth more than their share.
        let reach = if rng.bool() { bytes.len().min(32) } else { bytes.len() };
        let start = rng.usize(..=reach);
        let span = start..rng.usize(start..=bytes.len().min(start + 16));
        match rng.u8(..6) {
            0 => rng.fill(&mut bytes[span]),
            1 => bytes[span].fill(0xff),
            2 => bytes[span].iter_mut().take(1).for_each(|byte| *byte ^= 1 << rng.u8(..8)),
            3 => _ = bytes.drain(span),
            4 => bytes.extend_from_within(start..),
            _ => bytes.truncate(start),
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_caches_give_only_whole_entries() {
        run(&Seeds::from_zero(500)).unwrap();
    }
}
