//! A rough schedule in the forward direction, which tells the real one what is pressing.
//!
//! The length of a chain alone hides that many instructions compete for one unit. Here each takes the
//! first free unit in turn, so those that must queue finish later.

use super::graph::Graph;
use super::survey::{Class, Facts};
use super::units::{FIRST_STAGE, SECOND_STAGE, UnitSet, preferred};

/// How many stages before the last a free unit is looked for. It bounds the work.
const MAX_LOOKBACK: usize = 64;
/// The stages that a load, store or texture counts for: its bundle, and one for its operands.
const PIPE_STAGES: u32 = 4;

/// Sets each node's `finish`.
pub(super) fn pack(graph: &Graph, facts: &mut [Facts]) {
    let mut taken: Vec<UnitSet> = Vec::new();
    for node in 0..facts.len() {
        let start = graph.before[node].iter().map(|&other| facts[other].finish).max().unwrap_or(0);
        let facts = &mut facts[node];
        facts.finish = match facts.class {
            Class::Arithmetic if facts.units != 0 => take_unit(&mut taken, facts.units, start) + 1,
            Class::Arithmetic | Class::Fence => start,
            _ => start.next_multiple_of(2) + PIPE_STAGES,
        };
    }
}

/// Takes one of `units` in the first stage from `start` on that has one free, and gives that stage.
fn take_unit(taken: &mut Vec<UnitSet>, units: UnitSet, start: u32) -> u32 {
    let mut stage = taken.len().saturating_sub(MAX_LOOKBACK).max(start as usize);
    loop {
        taken.resize(taken.len().max(stage + 1), 0);
        let free = units & [FIRST_STAGE, SECOND_STAGE][stage % 2] & !taken[stage];
        if let Some(unit) = preferred(free) {
            taken[stage] |= unit;
            return stage as u32;
        }
        stage += 1;
    }
}

#[cfg(test)]
mod tests {
    use embla_hw::isa::Unit;

    use super::super::units::{ANY_UNIT, only};
    use super::*;

    #[test]
    fn instructions_queue_for_their_one_unit_and_others_pass_them() {
        let mut taken = Vec::new();
        let lut = only(Unit::VLut);
        let stages = [lut, lut, lut, ANY_UNIT].map(|units| take_unit(&mut taken, units, 0));
        assert_eq!(stages, [1, 3, 5, 0]);
    }
}
