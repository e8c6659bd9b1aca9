//! The search for a schedule and an allocation that suit each other.
//!
//! A core runs four, two or one times the threads for shaders of up to 4, 8 or 16 registers, so
//! only those steps matter. A lower step is worth somewhat longer code, but never a spill.

use embla_hw::gpu::Quirks;

use super::allocate::allocate;
use super::bundle::{Allocated, Scheduled};
use super::liveness::Liveness;
use super::mir::Program;
use super::schedule::Scheduler;
use super::spill::spill;
use super::view::UNITS_PER_REG;

const THREAD_STEPS: [u32; 2] = [8, 4];
/// How many more bundles, in per cent, twice the threads are worth.
const STEP_WORTH: usize = 25;
/// The units to leave free in turn, when vectors would not pack into the gaps.
const SLACKS: [u32; 4] = [0, 4, 8, 12];
/// The same for spilling, which always succeeds once it leaves everything free.
const SPILL_SLACKS: [u32; 4] = [0, 8, 24, u32::MAX];
/// How many of the units that are live in the given order may turn out to need no work register.
const OPTIMISM: u32 = 16;

pub(super) struct Fitted {
    pub scheduled: Scheduled,
    pub allocated: Allocated,
    pub stack_bytes: u32,
}

/// A program in an order that needs `pressure` units.
pub(super) struct Ordered {
    pub program: Program,
    pub liveness: Liveness,
    pub pressure: u32,
}

impl Ordered {
    /// Fits the program into `cap` registers or a lower step, without spilling.
    pub(super) fn fit(&self, quirks: Quirks, cap: u32) -> Option<Fitted> {
        let is_hopeful = |budget: u32| self.pressure <= budget * UNITS_PER_REG + OPTIMISM;
        let mut scheduler = Scheduler::new(&self.program, &self.liveness, quirks);
        let mut fit = |budget| fit_budget(&self.program, &self.liveness, &mut scheduler, budget);
        let mut best = is_hopeful(cap).then(|| fit(cap))??;
        for step in THREAD_STEPS {
            if step < best.allocated.work_registers {
                let longest = best.allocated.bundles() * (100 + STEP_WORTH) / 100 + 1;
                match is_hopeful(step).then(|| fit(step)).flatten() {
                    Some(fitted) if fitted.allocated.bundles() <= longest => best = fitted,
                    _ => break,
                }
            }
        }
        Some(best)
    }

    /// Fits the program into `cap` registers, keeping at most `most` units in them by spilling.
    pub(super) fn fit_by_spilling(&self, quirks: Quirks, cap: u32, most: u32) -> Option<Fitted> {
        SPILL_SLACKS.into_iter().find_map(|slack| {
            let program = spill(&self.program, &self.liveness, most.saturating_sub(slack));
            let liveness = Liveness::of(&program);
            let mut scheduler = Scheduler::new(&program, &liveness, quirks);
            fit_budget(&program, &liveness, &mut scheduler, cap).or_else(|| {
                let (scheduled, _) = (slack == u32::MAX).then(|| scheduler.schedule(0))?;
                let allocated = allocate(&scheduled, &liveness, program.regs, cap)?;
                Some(Fitted { scheduled, allocated, stack_bytes: program.stack_bytes })
            })
        })
    }
}

fn fit_budget(
    program: &Program,
    liveness: &Liveness,
    scheduler: &mut Scheduler,
    budget: u32,
) -> Option<Fitted> {
    let mut failed_peak = u32::MAX;
    for ceiling in SLACKS.map(|slack| budget * UNITS_PER_REG - slack) {
        if ceiling >= failed_peak {
            continue;
        }
        let (scheduled, peak) = scheduler.schedule(ceiling);
        if peak > budget * UNITS_PER_REG {
            break;
        }
        if let Some(allocated) = allocate(&scheduled, liveness, program.regs, budget) {
            return Some(Fitted { scheduled, allocated, stack_bytes: program.stack_bytes });
        } else if peak > ceiling {
            break;
        }
        failed_peak = peak;
    }
    None
}
