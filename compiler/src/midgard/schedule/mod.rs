//! Scheduling: from instructions in order to bundles.
//!
//! Each block is scheduled on its own, backwards, several times over: under a few policies, and
//! under tighter limits on register pressure until it fits the ceiling asked for. The shortest
//! result that fits is kept. The scheduler also hands out every register that is not a work
//! register, since only it can tell when one is free, so those never spill.

mod arithmetic;
mod draft;
mod graph;
mod list;
mod order;
mod ports;
mod texels;
mod units;
mod writeout;

use embla_hw::gpu::Quirks;

use self::graph::Graph;
use self::list::{Attempt, Job, LoneLoad, Policy, Scratch, is_load_store};
pub(super) use self::order::order_for_pressure;
pub(super) use self::writeout::blend_writeout;
use super::bundle::{Bundle, Scheduled};
use super::liveness::{LiveSet, Liveness};
use super::mir::Program;
use super::view::RegMap;

const POLICIES: [Policy; 4] = [
    Policy { critical_path: true, lone_load: LoneLoad::IfCritical },
    Policy { critical_path: false, lone_load: LoneLoad::IfCritical },
    Policy { critical_path: true, lone_load: LoneLoad::LastResort },
    Policy { critical_path: true, lone_load: LoneLoad::AtOnce },
];

/// The limits to try, relative to the ceiling. A limit counts values that will turn out to need no
/// work register, so it starts above.
const LIMIT_STEPS: [i32; 4] = [8, 0, -4, -8];

/// Keeps every schedule that it has found, so that asking for another ceiling repeats no work.
pub(super) struct Scheduler<'a> {
    program: &'a Program,
    liveness: &'a Liveness,
    quirks: Quirks,
    blocks: Vec<Explored>,
    scratch: Scratch,
}

struct Explored {
    graph: Graph,
    limits: Vec<Option<u32>>,
    /// Each schedule, with the most units that are live in it.
    found: Vec<(Vec<Bundle>, u32)>,
}

impl<'a> Scheduler<'a> {
    pub(super) fn new(program: &'a Program, liveness: &'a Liveness, quirks: Quirks) -> Self {
        let mut history = RegMap::new(program.regs);
        let blocks = program.blocks.iter().map(|block| Explored {
            graph: Graph::new(&block.insts, &mut history),
            limits: Vec::new(),
            found: Vec::new(),
        });
        let blocks = blocks.collect();
        let scratch =
            Scratch { live: LiveSet::new(program.regs), last_read: RegMap::new(program.regs) };
        Self { program, liveness, quirks, blocks, scratch }
    }

    /// The shortest schedule found with at most `ceiling` units live, or where there is none, the
    /// one with the fewest. Also returns the most that are live in it.
    pub(super) fn schedule(&mut self, ceiling: u32) -> (Scheduled, u32) {
        let steps = LIMIT_STEPS.map(|step| Some(ceiling.saturating_add_signed(step)));
        let limits = [None].into_iter().chain(steps).chain([Some(0)]);
        let (mut blocks, mut peak) = (Vec::new(), 0);
        for index in 0..self.blocks.len() {
            for limit in limits.clone() {
                self.explore(index, limit);
                if self.blocks[index].found.iter().any(|found| found.1 <= ceiling) {
                    break;
                }
            }
            let cost = |found: &&(Vec<Bundle>, u32)| (found.1.max(ceiling), found.0.len(), found.1);
            let best = self.blocks[index].found.iter().min_by_key(cost).expect("one was explored");
            blocks.push(best.0.clone());
            peak = peak.max(best.1);
        }
        (Scheduled { blocks }, peak)
    }

    fn explore(&mut self, index: usize, limit: Option<u32>) {
        let Explored { graph, limits, found } = &mut self.blocks[index];
        if limits.contains(&limit) {
            return;
        }
        limits.push(limit);
        let (insts, live_out) = (&self.program.blocks[index].insts, &self.liveness.live_out[index]);
        let job = Job { insts, graph, live_out, quirks: self.quirks };
        let distinct = match insts.iter().filter(|inst| is_load_store(inst)).count() {
            _ if insts.len() <= 3 => 1,
            0 | 1 => 2,
            _ => POLICIES.len(),
        };
        for &policy in &POLICIES[..distinct] {
            let bundles = Attempt::run(job, policy, limit, &mut self.scratch);
            let peak =
                self.scratch.live.peak(live_out, bundles.iter().flat_map(Bundle::insts).rev());
            found.push((bundles, peak));
        }
    }
}
