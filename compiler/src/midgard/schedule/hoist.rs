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

/// How many bundles at a block's end may take instructions in.
const MAX_REACH: usize = 8;

/// True if anything moved, so that `liveness` is out of date. Unless the work registers `have_room`,
/// what writes one stays.
pub(super) fn hoist(
    blocks: &mut [Vec<Bundle>],
    program: &Program,
    liveness: &Liveness,
    have_room: bool,
) -> bool {
    if blocks.len() == 1 {
        return false;
    }
    let predecessors = program.predecessors();
    // What each block now expects to have been written for it.
    let mut arriving: Vec<Vec<View>> = vec![Vec::new(); blocks.len()];
    // Loops have the first claim on room, and what they shed may then move on.
    let is_head = |&block: &usize| predecessors[block].iter().any(|&from| from >= block);
    let (heads, others): (Vec<_>, Vec<_>) = (1..blocks.len()).partition(is_head);
    for block in heads.into_iter().rev().chain(others) {
        let is_movable = |bundle: &&Bundle| {
            let fits = have_room || bundle.insts().all(|inst| inst.work_dest().is_none());
            fits && bundle.is_alu() && bundle.goal().is_none()
        };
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
            let is_repeated =
                |issued: &&Issued| from != block || !lasts(&issued.inst, &blocks[block]);
            let moved: Vec<_> = first.issued.iter().filter(is_repeated).collect();
            let own = &blocks[from][usize::from(from == block).min(blocks[from].len())..];
            let tail = (!others.any(is_needed_by)).then(|| absorb(own, &moved))?;
            // On the way into a loop, even a bundle of its own is a gain.
            let enters_loop = program.blocks[from].loop_depth < program.blocks[block].loop_depth
                && !program.blocks[from].insts.last().is_some_and(Inst::ends_block);
            let replaced = tail.map(|tail| (tail.len(), tail));
            replaced.or_else(|| enters_loop.then(|| (0, vec![first.clone()])))
        };
        let merged: Option<Vec<_>> = predecessors[block].iter().map(merge_into).collect();
        if let Some(merged) = merged.filter(|merged| !merged.is_empty()) {
            arriving[block] = dests().collect();
            for (&from, (replaced, tail)) in predecessors[block].iter().zip(merged) {
                let kept = blocks[from].len() - replaced;
                blocks[from].splice(kept.., tail);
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

/// The last few bundles of `block`, with `moved` added where they have room. Instructions that do
/// not depend on each other may go into different ones.
fn absorb(block: &[Bundle], moved: &[&Issued]) -> Option<Vec<Bundle>> {
    if let Some(last) = merge(block.last()?, moved) {
        return Some(vec![last]);
    }
    let are_tied =
        |(at, a): (usize, &&Issued)| moved[..at].iter().any(|b| depends(&a.inst, &b.inst));
    if moved.iter().enumerate().any(are_tied) {
        return None;
    }
    let mut tail = block[block.len().saturating_sub(MAX_REACH)..].to_vec();
    for &issued in moved {
        let places = |tail: &[Bundle]| after_dependences(tail, &issued.inst)..tail.len();
        if !insert(issued, places(&tail).rev(), &mut tail) {
            lift_producer(&mut tail, &issued.inst)?;
            insert(issued, places(&tail).rev(), &mut tail).then_some(())?;
        }
    }
    Some(tail)
}

/// The first of `bundles` that `inst` could end.
fn after_dependences(bundles: &[Bundle], inst: &Inst) -> usize {
    let is_in_the_way =
        |bundle: &Bundle| bundle.touches_tile() || bundle.insts().any(|other| depends(inst, other));
    bundles.iter().rposition(is_in_the_way).unwrap_or(0)
}

/// Adds an instruction to the first of `places` that has room, and says whether one had.
fn insert(
    issued: &Issued,
    mut places: impl Iterator<Item = usize>,
    bundles: &mut [Bundle],
) -> bool {
    let merged = places.find_map(|at| Some((at, merge(&bundles[at], &[issued])?)));
    merged.map(|(at, bundle)| bundles[at] = bundle).is_some()
}

/// Moves what the last bundle computes for `reader` as early as it can go. A loop's counter is
/// scheduled late, where it leaves no room for an address that is made from it.
fn lift_producer(tail: &mut [Bundle], reader: &Inst) -> Option<()> {
    let (last, earlier) = tail.split_last_mut().filter(|(last, _)| !last.touches_tile())?;
    // Nothing in the bundle comes before its first stage, and what reads this comes after.
    let is_first_stage = |issued: &Issued| issued.unit.is_some_and(|unit| !unit.is_second_stage());
    let nth = last.issued.iter().position(|it| is_first_stage(it) && depends(&it.inst, reader))?;
    let mut rest = last.clone();
    let producer = rest.issued.remove(nth);
    let is_tied = |other: &Issued| is_first_stage(other) && depends(&other.inst, &producer.inst);
    let is_plain = producer.inst.dest.is_some_and(|dest| dest.reg.is_virtual())
        && producer.inst.as_alu().is_some_and(|alu| !alu.op.is_select());
    if !is_plain || rest.issued.is_empty() || rest.issued.iter().any(is_tied) {
        return None;
    }
    let rest = merge(&rest, &[])?;
    let places = after_dependences(earlier, &producer.inst)..earlier.len();
    insert(&producer, places, earlier).then(|| *last = rest)
}

/// Whether either instruction writes what the other reads or writes.
fn depends(a: &Inst, b: &Inst) -> bool {
    let writes_into = |writer: &Inst, other: &Inst| {
        let Some(dest) = writer.dest else { return false };
        let mut touches = other.dest.is_some_and(|view| view.overlaps(dest));
        other.reads(|view| touches |= view.overlaps(dest));
        touches
            || dest.reg == Reg::CONDITION && other.as_alu().is_some_and(|alu| alu.op.is_select())
    };
    writes_into(a, b) || writes_into(b, a)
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

#[cfg(test)]
mod tests {
    use embla_hw::isa::Unit;

    use super::*;
    use crate::midgard::mir::Source;

    #[test]
    fn a_producer_that_is_alone_in_its_bundle_stays() {
        let copy =
            |to, from| Inst::copy(View::word(Reg(to), 0), Source::plain(View::word(Reg(from), 0)));
        let alone = |inst| Bundle {
            issued: vec![Issued { unit: Some(Unit::VMul), inst }],
            ..Bundle::default()
        };
        let mut tail = [alone(copy(40, 41)), alone(copy(42, 43))];
        assert_eq!(lift_producer(&mut tail, &copy(44, 42)), None);
    }
}
