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

    /// Learns from a chain of an estimated `cost` that took `at_least` and `at_most` so long.
    /// Chains that are cheap beside the budget say nothing about it.
    pub(super) fn observe(&mut self, cost: u64, at_least: Duration, at_most: Duration) {
        let (least, most) = (self.first / DEEPEST_CUT, self.first * HIGHEST_RISE);
        let affordable = |time| (cost as f64 * TOO_LONG.div_duration_f64(time)) as u64;
        if at_least > TOO_LONG && cost > least {
            self.budget = self.budget.min(affordable(at_least)).max(least);
        } else if cost >= self.budget / 2 {
            self.budget = (affordable(at_most) / 2).clamp(self.budget, most.min(2 * self.budget));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BRIEF: Duration = Duration::from_millis(1);
    const AGES: Duration = Duration::from_secs(100);

    #[test]
    fn the_budget_falls_at_once_and_recovers_by_steps() {
        let mut pace = Pace::new(4);
        let first = pace.budget();
        pace.observe(first, 4 * TOO_LONG, AGES);
        assert_eq!(pace.budget(), first / 4);
        pace.observe(first / 4, BRIEF, BRIEF);
        assert_eq!(pace.budget(), first / 2);
        pace.observe(first / 2, AGES, AGES);
        assert_eq!(pace.budget(), first / DEEPEST_CUT);
    }

    #[test]
    fn cheap_chains_and_unseen_ends_change_nothing() {
        let mut pace = Pace::new(4);
        let first = pace.budget();
        pace.observe(1000, Duration::ZERO, Duration::ZERO);
        pace.observe(1000, AGES, AGES);
        pace.observe(first, Duration::ZERO, AGES);
        assert_eq!(pace.budget(), first);
    }
}
