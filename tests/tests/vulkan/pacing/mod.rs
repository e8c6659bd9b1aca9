//! Work that outlasts the kernel's 500 ms is cut into chains that do not, and other work is not cut.
//!
//! A slow clock makes long work cheap to model.

mod batches;
mod dispatches;
mod passes;
mod times;

use embla_tests::chains::{self, Chain, Setting};
use embla_tests::{Gpu, shader};

const SLOW: (&str, &str) = ("EMBLA_SIM_MHZ", "20");
const BOTH_INTERFACES: [Setting; 2] = [&[SLOW], &[SLOW, ("EMBLA_SIM_INTERFACE", "1.2")]];

/// So many threads of so many turns take over 500 ms on the slow clock.
const THREADS: u32 = 1 << 14;
const TURNS: u32 = 3000;
/// More submissions than the driver lets pass before it learns from the first.
const CHEAP_RUNS: usize = 5;

const PUSHED: &str = "layout(push_constant) uniform Push { uint turns; };";

/// A shader that can call [`churn`]. `count` declares its `turns`.
fn churning(stage: &str, count: &str, main: &str) -> Vec<u32> {
    let source = format!(
        "#version 450
        {count}
        uint churn(uint x) {{
            for (uint n = 0u; n < turns; n++) x = (x ^ x >> 7) * 2654435761u + n;
            return x;
        }}
        {main}"
    );
    shader::glsl(stage, &source)
}

fn churn(x: u32, turns: u32) -> u32 {
    (0..turns).fold(x, |x, n| (x ^ x >> 7).wrapping_mul(2_654_435_761).wrapping_add(n))
}

#[track_caller]
fn assert_churned(words: &[u32], turns: u32) {
    assert!((0..).zip(words).step_by(61).all(|(n, &word)| word == churn(n, turns)));
}

fn on_both_interfaces(body: impl FnOnce(&Gpu)) {
    chains::run_with_each(&BOTH_INTERFACES, || body(&Gpu::embla()));
}

/// Runs work that would lose the device if it were one chain in each slot.
#[track_caller]
fn outlast_a_chain(work: impl FnOnce()) -> Vec<Chain> {
    let chains = chains::during(work);
    let times = chains::by_slot(&chains).map(|slot| chains::total(slot, "busy_ns"));
    assert!(times.iter().any(|&time| time > 500_000_000), "the work is too short: {times:?}");
    chains
}
