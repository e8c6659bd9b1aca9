//! Gives each virtual register a work register, and lanes within it.
//!
//! The sixteen work registers have 128 units of 16 bits, so what is taken at one instruction is one
//! `u128`. A register's lifetime is a list of spans, each with the units live there, and placing it
//! is a few bit operations for each instruction that it spans. Values therefore share a register
//! lane by lane, and a lane is free again as soon as it is dead.

use std::ops::Range;

use super::bundle::{Allocated, Bundle, Scheduled};
use super::liveness::LiveList;
use super::mir::Inst;
use super::view::{Place, Reg, RegMap, Shifts, UNITS_PER_REG, Units, View, members};

/// How often the register that found no room is moved to the front for another try.
const RETRIES: usize = 6;
/// What a blend shader may overwrite: r0 to r3.
const BLEND_SHADER_UNITS: u128 = u32::MAX as u128;

/// Units of a register that are live after each instruction in a range.
pub(super) struct Span {
    pub reg: Reg,
    pub positions: Range<usize>,
    pub units: Units,
}

/// Fits `code` into as few work registers as it can find, or gives up if that is over `budget`.
pub(super) fn allocate(code: &Scheduled, budget: u32) -> Option<Allocated> {
    let regs = code.regs;
    let (mut spans, mut reserved) = lifetimes(code);
    let mut shifts = vec![Shifts::ANY; regs];
    let insts = code.blocks.iter().flatten().flat_map(|bundle| bundle.insts());
    insts.for_each(|inst| inst.restrict(&mut shifts));

    let mut highest_pinned = 0;
    for span in spans.extract_if(.., |span| !span.reg.is_virtual()) {
        take(&mut reserved, &span, Place { reg: span.reg.0 as u8, shift: 0 });
        highest_pinned = highest_pinned.max(span.reg.0);
    }
    spans.sort_unstable_by_key(|span| (span.reg, span.positions.start));
    let mut order: Vec<&[Span]> = spans.chunk_by(|a, b| a.reg == b.reg).collect();
    // Registers with the fewest ways to fit go first, and among equals the earliest, which is
    // optimal for equals in straight code.
    order.sort_by_key(|spans| (shifts[spans[0].reg.index()].count(), spans[0].positions.start));

    let mut places = vec![Place::default(); regs];
    for _ in 0..=RETRIES {
        let mut taken = reserved.clone();
        let unplaced = order.iter().position(|spans| {
            let reg = spans[0].reg.index();
            let Some(place) = find_place(&taken, spans, shifts[reg], budget) else { return true };
            spans.iter().for_each(|span| take(&mut taken, span, place));
            places[reg] = place;
            false
        });
        match unplaced {
            Some(position) => order[..=position].rotate_right(1),
            None => {
                let highest =
                    places.iter().map(|place| u32::from(place.reg)).fold(highest_pinned, u32::max);
                return Some(Allocated {
                    blocks: rename(code, &places),
                    work_registers: highest + 1,
                });
            }
        }
    }
    None
}

/// The allocation of code whose registers the spiller has placed.
pub(super) fn keep_places(code: &Scheduled) -> Allocated {
    let (mut blocks, mut work_registers) = (code.blocks.clone(), 0);
    for issued in blocks.iter_mut().flatten().flat_map(|bundle| &mut bundle.issued) {
        issued.inst.edit_views(|view| {
            let reg = view.reg.storage();
            work_registers = work_registers.max(if view.reg.is_work() { reg.0 + 1 } else { 0 });
            View { reg, ..view }
        });
    }
    Allocated { blocks, work_registers }
}

pub(super) fn take(taken: &mut [u128], span: &Span, place: Place) {
    let units = place.covers(span.units);
    taken[span.positions.clone()].iter_mut().for_each(|taken| *taken |= units);
}

/// The lowest register, and the shift within it, where all of `spans` are free.
pub(super) fn find_place(
    taken: &[u128],
    spans: &[Span],
    shifts: Shifts,
    budget: u32,
) -> Option<Place> {
    // For each of the virtual register's units, the places that it cannot have.
    let mut barred = [0u128; UNITS_PER_REG as usize];
    for span in spans {
        let busy = taken[span.positions.clone()].iter().fold(0, |busy, taken| busy | taken);
        members(span.units).for_each(|unit| barred[usize::from(unit)] |= busy);
    }
    let every_reg = u128::MAX / 0xff;
    let options = shifts.iter().map(|shift| {
        let used = (0i8..).zip(barred).filter(|&(_, barred)| barred != 0);
        let clashes = used.fold(0, |clashes, (unit, barred)| clashes | barred >> (unit + shift));
        ((!clashes & every_reg).trailing_zeros() / UNITS_PER_REG, shift)
    });
    let (reg, shift) = options.min()?;
    (reg < budget).then_some(Place { reg: reg as u8, shift })
}

/// Collects spans on the way from a block's end to its start.
pub(super) struct Walk {
    pub spans: Vec<Span>,
    /// The units of each register that are live, and the position before which that holds.
    open: RegMap<(Units, usize)>,
}

impl Walk {
    pub(super) fn new(regs: usize) -> Self {
        Self { spans: Vec::with_capacity(2 * regs), open: RegMap::new(regs) }
    }

    /// Starts on a block whose positions are below `end`.
    pub(super) fn enter(&mut self, live_out: &LiveList, end: usize) {
        live_out.iter().for_each(|&(reg, units)| self.open[reg] = (units, end));
    }

    /// Passes the instruction at the first of `positions`. A result that nothing reads still needs
    /// a place for them all.
    pub(super) fn step(&mut self, inst: &Inst, positions: Range<usize>) {
        let position = positions.start;
        if let Some(dest) = inst.work_dest() {
            self.record(dest.reg, positions, dest.units() & !self.open[dest.reg].0);
            self.change(dest.reg, position, 0, dest.units());
        }
        inst.work_reads(|view| self.change(view.reg, position, view.units(), 0));
    }

    pub(super) fn leave(&mut self, live_in: &LiveList, entry: usize) {
        live_in.iter().for_each(|&(reg, _)| self.change(reg, entry, 0, Units::MAX));
        self.open.clear();
    }

    fn record(&mut self, reg: Reg, positions: Range<usize>, units: Units) {
        self.spans.extend((units != 0).then_some(Span { reg, positions, units }));
    }

    /// Before `position`, the units `born` of `reg` are live and those `dead` are not.
    fn change(&mut self, reg: Reg, position: usize, born: Units, dead: Units) {
        let (units, end) = self.open[reg];
        if (units | born) & !dead != units {
            self.record(reg, position..end, units);
            self.open[reg] = ((units | born) & !dead, position);
        }
    }
}

/// Every register's spans, and for each position the units that none may take.
fn lifetimes(code: &Scheduled) -> (Vec<Span>, Vec<u128>) {
    let liveness = &code.liveness;
    let mut walk = Walk::new(code.regs);
    let mut reserved = Vec::new();
    for (index, block) in code.blocks.iter().enumerate() {
        let entry = reserved.len();
        // Each bundle has a position for each instruction, and one for what follows them.
        let mut position = entry + 1 + block.iter().map(|b| b.issued.len() + 1).sum::<usize>();
        reserved.resize(position, 0);
        walk.enter(&liveness.live_out[index], position);
        for bundle in block.iter().rev() {
            position -= 1;
            let end = position;
            if bundle.writes_out() {
                reserved[end] = BLEND_SHADER_UNITS;
            }
            for inst in bundle.insts().rev() {
                position -= 1;
                walk.step(inst, position..end);
            }
        }
        walk.leave(&liveness.live_in[index], entry);
    }
    (walk.spans, reserved)
}

fn rename(code: &Scheduled, places: &[Place]) -> Vec<Vec<Bundle>> {
    let place = |view: View| match places[view.reg.index()] {
        Place { reg, shift } if view.reg.is_virtual() => view.moved(Reg::fixed(reg), shift),
        _ => view,
    };
    let mut blocks = code.blocks.clone();
    for issued in blocks.iter_mut().flatten().flat_map(|bundle| &mut bundle.issued) {
        issued.inst.edit_views(place);
    }
    blocks
}
