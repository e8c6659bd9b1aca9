//! Rule 24: four chains are never in the two slots at once.
//!
//! Linux hands a chain to its slot, which holds two, as soon as its waits on the other slot have
//! ended; waits on its own slot count for nothing (`sched_entity.c`, `panfrost_job.c`). At the
//! fourth, `panfrost_mmu_as_get` prints a stack trace and taints the kernel. Any chain may be slow
//! on a board, so the model judges by the waits alone and not by its timeline.

use std::collections::VecDeque;

use super::fence::Progress;
use crate::fault::{Result, require};
use crate::job::Slot;

#[derive(Default)]
pub(super) struct Occupancy {
    /// What the program has waited for, on any thread.
    ended: Progress,
    /// For each slot, what the ends of its later chains would prove.
    unfinished: [VecDeque<Progress>; 2],
}

impl Occupancy {
    pub(super) fn observe(&mut self, ended: Progress) {
        self.ended = self.ended.join(ended);
        for slot in [Slot::Fragment, Slot::VertexTiler] {
            self.forget(slot, self.ended[slot]);
        }
    }

    fn forget(&mut self, slot: Slot, up_to: u64) {
        while self.unfinished[slot as usize].pop_front_if(|chain| chain[slot] <= up_to).is_some() {}
    }

    /// Adds a chain, and refuses it if it could join its predecessor and two of the other slot.
    pub(super) fn add(&mut self, slot: Slot, proves: Progress) -> Result<()> {
        let (other, previous) = (slot.other(), proves[slot] - 1);
        // Neither this chain nor a later one of its slot can meet those that it waits for.
        self.forget(other, proves[other]);
        self.unfinished[slot as usize].push_back(proves);

        // The first two that are left wait for the least.
        let second = self.unfinished[other as usize].get(1);
        let Some(second) = second.filter(|_| previous > self.ended[slot]) else { return Ok(()) };
        require!(
            second[slot] >= previous,
            24,
            "chains {previous} and {} of the {slot:?} slot could be in the hardware together with \
             chains {} and {} of the {other:?} slot",
            proves[slot],
            second[other] - 1,
            second[other]
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Tries each pair of neighbours in one slot with each pair in the other.
    fn four_can_meet([fragments, others]: &[Vec<Progress>; 2], ended: Progress) -> bool {
        let is_free = |second: &Progress, slot: Slot, beside: &Progress| {
            let first = second[slot] - 1;
            first > ended[slot] && first > beside[slot]
        };
        fragments.iter().any(|f| {
            others.iter().any(|v| is_free(f, Slot::Fragment, v) && is_free(v, Slot::VertexTiler, f))
        })
    }

    #[test]
    fn the_first_refusal_comes_with_the_first_four_that_can_meet() {
        let mut refusals = 0;
        for mut choices in 0..12_usize.pow(5) {
            let (mut occupancy, mut chains) = (Occupancy::default(), [vec![], vec![]]);
            for _ in 0..5 {
                let slot = [Slot::Fragment, Slot::VertexTiler][choices % 2];
                let (waits_back, is_awaited) = (choices / 2 % 3, choices / 6 % 2 == 1);
                choices /= 12;
                let last: Progress = chains[slot as usize].last().copied().unwrap_or_default();
                let wait = chains[slot.other() as usize].iter().nth_back(waits_back);
                let mut proves = last.join(wait.copied().unwrap_or_default());
                proves[slot] += 1;
                chains[slot as usize].push(proves);
                let is_refused = occupancy.add(slot, proves).is_err();
                assert_eq!(is_refused, four_can_meet(&chains, occupancy.ended), "{chains:?}");
                if is_refused {
                    refusals += 1;
                    break;
                }
                occupancy.observe(if is_awaited { last } else { Progress::default() });
            }
        }
        assert!(refusals > 0);
    }
}
