//! The search for a schedule and an allocation that suit each other.
//!
//! A core runs four, two or one times the threads for shaders of up to 4, 8 or 16 registers, so
//! only those steps matter. A lower step is worth somewhat longer code, but never a spill. The
//! lowest that could do is tried first, and the next only if registers held the scheduler back.

use super::Target;
use super::allocate::allocate;
use super::bundle::{Allocated, Scheduled};
use super::liveness::Liveness;
use super::mir::Program;
use super::schedule::{Policy, Schedule, Scheduler};
use super::spill::spill;
use super::view::UNITS_PER_REG;

const THREAD_STEPS: [u32; 2] = [4, 8];
/// How many more bundles, in per cent, twice the threads are worth.
const STEP_WORTH: usize = 20;
/// The units to leave free in turn, when vectors would not pack into the gaps.
const SLACKS: [u32; 4] = [0, 4, 8, 12];
/// The same for spilling, each with the policy to schedule by. The spiller makes room for its own
/// order and no other, so the last always fits: it holds the operands of one instruction at a time.
const SPILL_ATTEMPTS: [(u32, Policy); 5] = [
    (8, Policy::InTurn),
    (16, Policy::InTurn),
    (32, Policy::InTurn),
    (16, Policy::Serial),
    (u32::MAX, Policy::Serial),
];

pub(super) struct Fitted {
    pub scheduled: Scheduled,
    pub allocated: Allocated,
    pub stack_bytes: u32,
    /// Whether more registers could make it shorter.
    was_limited: bool,
}

/// A program in an order that needs few registers.
pub(super) struct Ordered {
    pub program: Program,
    pub liveness: Liveness,
}

impl Ordered {
    /// Fits the program into `cap` registers or a lower step, without spilling.
    pub(super) fn fit(&self, target: &Target, cap: u32) -> Option<Fitted> {
        let quirks = target.gpu.quirks();
        let mut scheduler = Scheduler::new(&self.program, &self.liveness, quirks, Policy::ALL);
        let mut best: Option<Fitted> = None;
        let gains_threads = |step: &u32| (target.min_work_registers..cap).contains(step);
        for budget in THREAD_STEPS.into_iter().filter(gains_threads).chain([cap]) {
            if scheduler.least_pressure() > budget * UNITS_PER_REG {
                continue;
            }
            best = match (best, self.fit_budget(&mut scheduler, budget)) {
                (Some(lower), Some(higher))
                    if is_worth_threads(&lower, higher.allocated.bundles()) =>
                {
                    Some(higher)
                }
                (Some(lower), _) => return Some(lower),
                (None, fitted) => fitted,
            };
            if best.as_ref().is_some_and(|best| {
                !best.was_limited || !is_worth_threads(best, scheduler.least_bundles())
            }) {
                break;
            }
        }
        best
    }

    /// Fits the program into `cap` registers, keeping at most `most` units in them by spilling.
    pub(super) fn fit_by_spilling(&self, target: &Target, cap: u32, most: u32) -> Option<Fitted> {
        let skipped = if target.force_last_resort { SPILL_ATTEMPTS.len() - 1 } else { 0 };
        SPILL_ATTEMPTS.into_iter().skip(skipped).find_map(|(slack, policy)| {
            let program = spill(&self.program, &self.liveness, most.saturating_sub(slack));
            let spilled = Self { liveness: Liveness::of(&program), program };
            let (quirks, policies) = (target.gpu.quirks(), [policy]);
            let mut scheduler =
                Scheduler::new(&spilled.program, &spilled.liveness, quirks, &policies);
            match policy {
                Policy::Serial => spilled.allocate(scheduler.schedule(0), cap),
                _ => spilled.fit_budget(&mut scheduler, cap),
            }
        })
    }

    fn fit_budget(&self, scheduler: &mut Scheduler, budget: u32) -> Option<Fitted> {
        let room = budget * UNITS_PER_REG;
        let mut failed_peak = u32::MAX;
        for ceiling in SLACKS.map(|slack| room - slack) {
            if ceiling > failed_peak {
                continue;
            }
            let schedule = scheduler.schedule(ceiling);
            failed_peak = schedule.peak;
            let fitted = (schedule.peak <= room).then(|| self.allocate(schedule, budget))?;
            if fitted.is_some() || failed_peak > ceiling {
                return fitted;
            }
        }
        None
    }

    fn allocate(&self, schedule: Schedule, budget: u32) -> Option<Fitted> {
        let Schedule { code: scheduled, was_limited, .. } = schedule;
        let allocated = allocate(&scheduled, budget)?;
        Some(Fitted { scheduled, allocated, stack_bytes: self.program.stack_bytes, was_limited })
    }
}

/// Whether so few `bundles` would make up for losing the threads of `lower`.
fn is_worth_threads(lower: &Fitted, bundles: usize) -> bool {
    bundles * (100 + STEP_WORTH) < lower.allocated.bundles() * 100
}
