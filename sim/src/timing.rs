//! How long work takes. Every unit cost of the model is here.
//!
//! A chain's jobs run one after another, and each has the GPU to itself, so a chain's time depends
//! neither on the host nor on what the other slot does. `docs/model.md` says what the figures are
//! worth.

use embla_hw::gpu::Gpu;

use crate::chip::Chip;
use crate::counters::Counters;
use crate::shader::Counts;

/// The kernel resets the GPU when a chain has run for this long.
pub(crate) const LIMIT_NS: u64 = 500_000_000;

/// Cache flushes at both ends, the interrupt and the scheduler. Source: about 85 µs, as
/// `manoedinata/mesa-kbase-j4lte` reports of a T720.
pub(crate) const CHAIN_NS: u64 = 85_000;
/// Source: clpeak's 6.6 to 8.7 GB/s on three RK3399s.
const MEMORY_BYTES_PER_NS: u64 = 8;

/// Fetching a job's descriptors and starting it. A guess.
const JOB_CYCLES: u64 = 500;
/// What one core spends on a tile beside shading it. Fitted by `cargo xtask calibrate`.
pub(crate) const TILE_CYCLES: u64 = 720;
/// What a vertex costs beside its shader, whatever the number of cores. A guess.
const VERTEX_CYCLES: u64 = 2;
/// What a primitive costs the one tiler, culled or not. Fitted by `cargo xtask calibrate`.
const PRIMITIVE_CYCLES: u64 = 36;

/// The cycles before a thread can start its next bundle. All three are guesses.
pub(crate) const ARITHMETIC_LATENCY: u64 = 12;
pub(crate) const LOAD_STORE_LATENCY: u64 = 32;
pub(crate) const TEXTURE_LATENCY: u64 = 64;
/// One bilinear sample of RGBA8. Source: Arm's "The Midgard Shader Core".
const TEXTURE_BYTES_PER_CYCLE: u64 = 16;

/// The cycles of a core's busiest pipe. Each retires one bundle or memory access a cycle.
fn pipe_cycles(gpu: Gpu, work: Counts) -> u64 {
    work.arithmetic.div_ceil(gpu.alu_pipes().into()).max(work.accesses).max(work.texture)
}

/// The cycles that one core needs for `work`, with `resident` threads to hide each other's waits.
pub(crate) fn core_cycles(gpu: Gpu, work: Counts, resident: u64) -> u64 {
    let waits = work.arithmetic * ARITHMETIC_LATENCY
        + work.load_store * LOAD_STORE_LATENCY
        + work.texture * TEXTURE_LATENCY;
    pipe_cycles(gpu, work).max(waits.div_ceil(resident))
}

/// Wide texels and trilinear filters keep the texture pipe for longer than a cycle.
pub(crate) fn filter_cycles(filtered_bytes: u64) -> u64 {
    filtered_bytes / TEXTURE_BYTES_PER_CYCLE
}

/// The cycles of the busiest core when `groups` alike workgroups of `size` threads go round the
/// cores, each of which has room for `room` threads.
pub(crate) fn busiest_with_groups(
    chip: Chip,
    job: &Counters,
    groups: u64,
    size: u64,
    room: u64,
) -> u64 {
    let rounds = groups.div_ceil(chip.cores().into());
    let all = core_cycles(chip.gpu, job.bundles(), size * rounds.min(room / size));
    let all = all.max(filter_cycles(job.filtered_bytes));
    (u128::from(all) * u128::from(rounds)).div_ceil(groups.into()) as u64
}

/// The cycles of the busiest core when each tile, of so many cycles of shading, goes to the core
/// that is free first.
pub(crate) fn busiest_with_tiles(
    chip: Chip,
    job: &Counters,
    tiles: impl Iterator<Item = u64>,
) -> u64 {
    let mut cores = vec![0; job.tiles.min(chip.cores().into()) as usize];
    for shading in tiles {
        if let Some(first_free) = cores.iter_mut().min() {
            *first_free += TILE_CYCLES + shading;
        }
    }
    let filtering = job.tiles * TILE_CYCLES + filter_cycles(job.filtered_bytes);
    let at_least = filtering / cores.len().max(1) as u64;
    cores.into_iter().fold(at_least, u64::max)
}

/// A job's time. Without its busiest core, this is a bound that more work can only raise.
pub(crate) fn job_ns(chip: Chip, job: &Counters, busiest_core: u64) -> u64 {
    let ns = |cycles: u64| cycles.saturating_mul(1000).div_ceil(chip.megahertz.into());
    let bundles = job.bundles();
    let evenly = pipe_cycles(chip.gpu, bundles) / u64::from(chip.cores());
    let shading = busiest_core.max(evenly).max(bundles.longest_thread);
    let serial = JOB_CYCLES + job.vertices * VERTEX_CYCLES + job.primitives * PRIMITIVE_CYCLES;
    ns(serial) + ns(shading).max(job.traffic.div_ceil(MEMORY_BYTES_PER_NS))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn arithmetic(bundles: u64) -> Counters {
        let compute_bundles = Counts { arithmetic: bundles, ..Counts::default() };
        Counters { compute_bundles, ..Counters::default() }
    }

    #[test]
    fn workgroups_go_round_the_cores() {
        let chip = Chip::new(Gpu::T860);
        let busiest = |n| busiest_with_groups(chip, &arithmetic(n * 6400), n, 64, 256);
        assert_eq!([1, 4, 5, 8].map(busiest), [3200, 3200, 6400, 6400]);
    }

    #[test]
    fn few_threads_hide_little_latency() {
        let work = Counts { arithmetic: 2560, texture: 2560, ..Counts::default() };
        let waits = 2560 * (ARITHMETIC_LATENCY + TEXTURE_LATENCY);
        let cycles = |resident| core_cycles(Gpu::T860, work, resident);
        assert_eq!([1, 64, 256].map(cycles), [waits, waits / 64, 2560]);
    }

    #[test]
    fn one_core_renders_a_tile() {
        let busiest = |tiles: &[u64]| {
            let job = Counters { tiles: tiles.len() as u64, ..Counters::default() };
            busiest_with_tiles(Chip::new(Gpu::T860), &job, tiles.iter().copied())
        };
        assert_eq!(busiest(&[90_000, 0, 0, 0, 0, 0, 0, 0]), TILE_CYCLES + 90_000);
        assert_eq!(busiest(&[100; 5]), 2 * (TILE_CYCLES + 100));
    }

    #[test]
    fn the_clock_scales_the_cores_but_not_the_memory() {
        let ns = |megahertz, job| job_ns(Chip { megahertz, ..Chip::new(Gpu::T860) }, &job, 0);
        assert_eq!(ns(250, arithmetic(8000)), 4 * ns(1000, arithmetic(8000)));
        let copy = Counters { traffic: 8_000_000, ..arithmetic(8000) };
        assert_eq!(ns(250, copy), 4 * JOB_CYCLES + 1_000_000);
    }
}
