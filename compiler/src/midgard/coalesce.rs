//! Removes moves by giving both sides one register, each at its own lanes.
//!
//! This is what packs scalars into vectors and lets a loop update its variables in place. It runs
//! before scheduling, so that the moves never take up a slot. Two registers merge unless a unit of
//! the result would hold two different values at once: the value-based interference of Boissinot
//! et al., "Revisiting Out-of-SSA Translation", kept for each 16-bit unit.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::liveness::Liveness;
use super::mir::{Inst, Program};
use super::view::{Reg, RegMap, Shifts, View, members};

/// A move whose source would lie `offset` units up in its destination.
struct Copy {
    dest: Reg,
    source: Reg,
    offset: i8,
    loop_depth: u32,
}

/// For a unit and the position where a lifetime starts: where it ends, and the value's number.
type Lifetimes = BTreeMap<(i8, u32), (u32, u32)>;

pub(super) fn coalesce(program: &mut Program) {
    let copies = copies(program);
    if copies.is_empty() {
        return;
    }
    let mut shifts = vec![Shifts::ANY; program.regs];
    program.insts().for_each(|inst| inst.restrict(&mut shifts));
    let parents = (0..program.regs as u32).map(|reg| (Reg(reg), 0)).collect();
    let mut groups = Groups { parents, shifts, lifetimes: lifetimes(program, &copies) };
    copies.iter().for_each(|copy| groups.try_merge(copy));

    for block in &mut program.blocks {
        block.insts.retain_mut(|inst| {
            inst.edit_views(|view| groups.rename(view));
            inst.as_copy().is_none_or(|(dest, source)| dest != source)
        });
    }
}

/// The moves that could go, the most costly first.
fn copies(program: &Program) -> Vec<Copy> {
    // A texture result arrives in a register of its own, so its move is real.
    let mut is_texel = vec![false; program.regs];
    for dest in program.insts().filter(|inst| inst.is_texture()).filter_map(|inst| inst.dest) {
        is_texel[dest.reg.index()] = true;
    }
    let mut copies = Vec::new();
    for block in &program.blocks {
        for (dest, source) in block.insts.iter().filter_map(Inst::as_copy) {
            let mut steps = dest.lanes.iter().zip(&*source.lanes).map(|(&d, &s)| d as i8 - s as i8);
            let step = steps.next().unwrap_or(0);
            let mergeable = source.reg.is_virtual() && !is_texel[source.reg.index()];
            if mergeable && steps.all(|other| other == step) {
                let (offset, loop_depth) = (step * dest.width.units() as i8, block.loop_depth);
                copies.push(Copy { dest: dest.reg, source: source.reg, offset, loop_depth });
            }
        }
    }
    // Later moves go first: they fill a loop's variables, and earlier ones build what they move.
    copies.reverse();
    copies.sort_by_key(|copy| Reverse(copy.loop_depth));
    copies
}

/// A number for each unit of each register, shared by units that always hold the same bits.
fn value_numbers(program: &Program) -> Vec<u32> {
    let slot = |reg: Reg, unit: u8| reg.index() * 8 + usize::from(unit);
    let mut writes = vec![0u8; program.regs * 8];
    for dest in program.insts().filter_map(|inst| inst.dest) {
        for slot in members(dest.units()).map(|unit| slot(dest.reg, unit)) {
            writes[slot] = writes[slot].saturating_add(1);
        }
    }
    let mut numbers: Vec<u32> = (0..writes.len() as u32).collect();
    for (dest, source) in program.insts().filter_map(Inst::as_copy) {
        for (&to, &from) in dest.lanes.iter().zip(&*source.lanes) {
            for (to, from) in members(dest.lane_units(to)).zip(members(source.lane_units(from))) {
                let (to, from) = (slot(dest.reg, to), slot(source.reg, from));
                if writes[to] == 1 && writes[from] == 1 {
                    numbers[to] = numbers[from];
                }
            }
        }
    }
    numbers
}

/// The lifetimes of the registers that `copies` name. A unit is alive from the position of its
/// write up to, but not at, that of its last read.
fn lifetimes(program: &Program, copies: &[Copy]) -> Vec<Lifetimes> {
    let mut wanted = vec![false; program.regs];
    for copy in copies {
        (wanted[copy.dest.index()], wanted[copy.source.index()]) = (true, true);
    }
    let numbers = value_numbers(program);
    let liveness = Liveness::of(program);
    let mut lifetimes = Vec::from_iter((0..program.regs).map(|_| Lifetimes::new()));
    let is_wanted = |reg: Reg| wanted[reg.index()];
    let mut record = |reg: Reg, unit: u8, start, end| {
        let number = numbers[reg.index() * 8 + usize::from(unit)];
        lifetimes[reg.index()].insert((unit as i8, start), (end, number));
    };
    let mut ends = RegMap::<[Option<u32>; 8]>::new(program.regs);
    let mut entry = 0;
    for (index, block) in program.blocks.iter().enumerate() {
        let exit = entry + 1 + block.insts.len() as u32;
        for &(reg, units) in liveness.live_out[index].iter().filter(|live| is_wanted(live.0)) {
            members(units).for_each(|unit| ends[reg][usize::from(unit)] = Some(exit));
        }
        for (position, inst) in (entry + 1..exit).zip(&block.insts).rev() {
            if let Some(dest) = inst.dest.filter(|dest| is_wanted(dest.reg)) {
                for unit in members(dest.units()) {
                    let end = ends[dest.reg][usize::from(unit)].take();
                    record(dest.reg, unit, position, end.unwrap_or(position + 1));
                }
            }
            inst.work_reads(|view| {
                for unit in members(if is_wanted(view.reg) { view.units() } else { 0 }) {
                    ends[view.reg][usize::from(unit)].get_or_insert(position);
                }
            });
        }
        for &(reg, units) in liveness.live_in[index].iter().filter(|live| is_wanted(live.0)) {
            for unit in members(units) {
                record(reg, unit, entry, ends[reg][usize::from(unit)].unwrap_or(exit));
            }
        }
        ends.clear();
        entry = exit;
    }
    lifetimes
}

/// A union-find forest in which each register lies at an offset within its parent.
struct Groups {
    parents: Vec<(Reg, i8)>,
    shifts: Vec<Shifts>,
    lifetimes: Vec<Lifetimes>,
}

impl Groups {
    fn find(&self, mut reg: Reg) -> (Reg, i8) {
        let mut offset = 0;
        while self.parents[reg.index()].0 != reg {
            offset += self.parents[reg.index()].1;
            reg = self.parents[reg.index()].0;
        }
        (reg, offset)
    }

    fn try_merge(&mut self, copy: &Copy) {
        let ((dest, dest_at), (source, source_at)) = (self.find(copy.dest), self.find(copy.source));
        let offset = dest_at + copy.offset - source_at;
        let size = |reg: Reg| self.lifetimes[reg.index()].len();
        let (small, large, offset) = if size(source) <= size(dest) {
            (source, dest, offset)
        } else {
            (dest, source, -offset)
        };
        let shifts =
            self.shifts[large.index()].and(self.shifts[small.index()].of_container(offset));
        if small == large || shifts.count() == 0 {
            return;
        }
        let clashes = |(&(unit, start), &(end, number)): (&(i8, u32), &(u32, u32))| {
            overlapping(&self.lifetimes[large.index()], unit + offset, start, end)
                .any(|(_, _, other)| other != number)
        };
        if self.lifetimes[small.index()].iter().any(clashes) {
            return;
        }
        for ((unit, start), (end, number)) in std::mem::take(&mut self.lifetimes[small.index()]) {
            let (merged, unit) = (&mut self.lifetimes[large.index()], unit + offset);
            let (mut first, mut last) = (start, end);
            for (start, end, _) in overlapping(merged, unit, start, end).collect::<Vec<_>>() {
                merged.remove(&(unit, start));
                (first, last) = (first.min(start), last.max(end));
            }
            merged.insert((unit, first), (last, number));
        }
        self.shifts[large.index()] = shifts;
        self.parents[small.index()] = (large, offset);
    }

    fn rename(&self, view: View) -> View {
        // A register that no move names has no lifetimes, and stays as it is.
        let (root, offset) = self.find(view.reg);
        if !view.reg.is_virtual() || self.lifetimes[root.index()].is_empty() {
            return view;
        }
        view.moved(root, offset + self.shifts[root.index()].nearest())
    }
}

/// The start, end and value of each lifetime of `unit` that overlaps `start..end`.
fn overlapping(
    lifetimes: &Lifetimes,
    unit: i8,
    start: u32,
    end: u32,
) -> impl Iterator<Item = (u32, u32, u32)> {
    let earlier = lifetimes.range((unit, 0)..(unit, end)).rev();
    earlier.map(|(key, value)| (key.1, value.0, value.1)).take_while(move |other| other.1 > start)
}
