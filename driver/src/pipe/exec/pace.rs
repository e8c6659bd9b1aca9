//! How much work goes in one chain. The kernel resets the GPU if a chain takes 500 ms.

use std::time::Duration;

/// The clock that is assumed until chains have been timed.
const SLOWEST_HERTZ: u64 = 100_000_000;
/// What a chain is meant to take at that clock. Costs are guesses, so the margin is wide.
const AIM: Duration = Duration::from_millis(40);
/// A chain that took longer than this makes later ones shorter.
const TOO_LONG: Duration = Duration::from_millis(125);
/// How far the budget may fall. Below that, the cost of splitting would outgrow the work.
const DEEPEST_CUT: u64 = 32;
/// How far it may rise: work whose cost was guessed right still ends in time at the lowest clock.
const HIGHEST_RISE: u64 = 8;

pub(super) struct Pace {
    first: u64,
    budget: u64,
}

impl Pace {
    pub(super) fn new(cores: u32) -> Self {
        let first = SLOWEST_HERTZ / 1000 * AIM.as_millis() as u64 * u64::from(cores);
        Self { first, budget: first }
    }

    /// In cycles, summed over the cores.
    pub(super) fn budget(&self) -> u64 {
        self.budget
    }

    /// Learns from a chain of an estimated `cost` that was seen to take `time`.
    pub(super) fn observe(&mut self, cost: u64, time: Duration) {
        let affordable = (cost as f64 * TOO_LONG.div_duration_f64(time)) as u64;
        let (least, most) = (self.first / DEEPEST_CUT, self.first * HIGHEST_RISE);
        if time <= TOO_LONG {
            self.budget = (affordable / 2).clamp(self.budget, most.min(2 * self.budget));
        } else if cost > least {
            self.budget = self.budget.min(affordable).max(least);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_budget_falls_at_once_and_recovers_by_steps() {
        let mut pace = Pace::new(4);
        let full = pace.budget();
        pace.observe(full, 4 * TOO_LONG);
        assert_eq!(pace.budget(), full / 4);
        pace.observe(full / 4, TOO_LONG / 100);
        assert_eq!(pace.budget(), full / 2);
        pace.observe(1, Duration::from_secs(1));
        assert_eq!(pace.budget(), full / 2, "no budget would have cut so cheap a chain");
        pace.observe(full / 2, Duration::from_secs(100));
        assert_eq!(pace.budget(), full / DEEPEST_CUT);
    }
}
