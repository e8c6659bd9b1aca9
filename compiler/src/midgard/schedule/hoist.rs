//! Empties a block's first bundle into the spare slots of the bundles that lead to it.
//!
//! A block that loads or samples starts with a bundle of moves to the ports, and the branch before
//! it has units to spare. In a loop, this overlaps the start of an iteration with the end of the one
//! before. The instructions then also run on the branch's other path, so they must write nothing
//! that it needs. A loop of one block does not repeat a move whose port it never overwrites.

use embla_hw::isa::reg;

use super::draft::Draft;
use super::ports::port_reg;
use super::units::{ANY_UNIT, FIRST_STAGE, only};
use crate::midgard::bundle::{Bundle, Issued};
use crate::midgard::liveness::{Liveness, live_units};
use crate::midgard::mir::{Inst, Program};
use crate::midgard::view::{Reg, View};

/// True if anything moved, so that `liveness` is out of date.
pub(super) fn hoist(blocks: &mut [Vec<Bundle>], program: &Program, liveness: &Liveness) -> bool {
    if blocks.len() == 1 {
        return false;
    }
    let predecessors = program.predecessors();
    // What each block now expects to have been written for it.
    let mut arriving: Vec<Vec<View>> = vec![Vec::new(); blocks.len()];
    for block in 1..blocks.len() {
        let is_movable = |bundle: &&Bundle| bundle.is_alu() && bundle.goal().is_none();
        let Some(first) = blocks[block].first().filter(is_movable) else { continue };
        let dests =
            || first.insts().filter_map(|inst| inst.dest).filter(|dest| !is_forwarded(dest.reg));
        let is_needed_by = |other: usize| {
            dests().any(|dest| {
                live_units(&liveness.live_in[other], dest.reg) & dest.units() != 0
                    || arriving[other].iter().any(|view| view.overlaps(dest))
            })
        };
        let merge_into = |&from: &usize| {
            let mut others = program.successors(from).filter(|&other| other != block);
            let last = blocks[from].last().filter(|_| !others.any(is_needed_by))?;
            let is_repeated =
                |issued: &&Issued| from != block || !lasts(&issued.inst, &blocks[block]);
            merge(last, &first.issued.iter().filter(is_repeated).collect::<Vec<_>>())
        };
        let merged: Option<Vec<Bundle>> = predecessors[block].iter().map(merge_into).collect();
        if let Some(merged) = merged.filter(|merged| !merged.is_empty()) {
            arriving[block] = dests().collect();
            for (&from, bundle) in predecessors[block].iter().zip(merged) {
                blocks[from].pop();
                blocks[from].push(bundle);
            }
            blocks[block].remove(0);
        }
    }
    arriving.iter().any(|views| !views.is_empty())
}

fn is_forwarded(reg: Reg) -> bool {
    (reg::PIPELINE..reg::PIPELINE + 2).map(Reg::fixed).any(|pipeline| pipeline == reg)
}

/// Whether `inst` puts a constant or a uniform in a load/store port, where nothing else in `block`
/// overwrites it.
fn lasts(inst: &Inst, block: &[Bundle]) -> bool {
    let (Some(dest), Some(alu)) = (inst.dest, inst.as_alu()) else { return false };
    let is_uniform = |view: View| !view.reg.is_work() && view.reg.0 < reg::FILE_SIZE.into();
    let dests = block.iter().flat_map(Bundle::insts).filter_map(|other| other.dest);
    [0, 1].map(port_reg).contains(&dest.reg)
        && alu.op.is_move()
        && alu.first.view().is_none_or(is_uniform)
        && dests.filter(|other| other.overlaps(dest)).count() == 1
}

/// One bundle that does `earlier` and then `later`, if there is room.
fn merge(earlier: &Bundle, later: &[&Issued]) -> Option<Bundle> {
    let writes = |issued: &Issued, reg| issued.inst.dest.is_some_and(|dest| dest.reg == reg);
    let local = [reg::PIPELINE, reg::PIPELINE + 1, reg::CONDITION].map(Reg::fixed);
    let both_write = local.into_iter().any(|reg| {
        earlier.issued.iter().any(|issued| writes(issued, reg))
            && later.iter().any(|issued| writes(issued, reg))
    });
    if both_write || !earlier.is_alu() || earlier.touches_tile() {
        return None;
    }
    let mut draft = Draft::default();
    let fits = earlier.issued.iter().chain(later.iter().copied()).rev().all(|issued| {
        let allowed = match (issued.inst.dest, issued.unit) {
            (Some(View { reg: Reg::CONDITION, .. }), Some(unit)) => only(unit),
            (Some(dest), _) if is_forwarded(dest.reg) => FIRST_STAGE,
            _ => ANY_UNIT,
        };
        draft.add(&issued.inst, allowed)
    });
    fits.then(|| draft.finish())
}
