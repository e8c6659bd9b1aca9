//! Runs two operations on half floats, or on bytes, as one, on all eight lanes of a unit.
//!
//! The chip applies one swizzle to both halves of a register, or feeds one half to both. So two
//! instructions are twins if each source is the same in both, or is the same lanes of a register's
//! two halves. Two values that fill no more than half a register can be made its halves, by renaming.
//! Bytes must be those of two words that fill half a register.
//! It needs the code as selected, where only moves write a register twice.

use std::collections::VecDeque;

use super::mir::{Alu, Inst, Kind, Program, Source};
use super::view::{Reg, Units, View, Width};

const WORD: i8 = 2;
const HALF: i8 = 4;
/// How many instructions wait for a twin, and how far away it may be.
const MAX_WAITING: usize = 24;
const MAX_DISTANCE: usize = 96;

#[derive(Clone, Copy, Default)]
struct Facts {
    units: Units,
    /// It is a texel, or shares its register already.
    is_settled: bool,
    /// The register whose upper half it has become.
    host: Option<Reg>,
    /// The vector that a move puts it in.
    gathered_in: Option<Reg>,
    /// The position of its latest write, counting from one.
    written_at: usize,
}

struct Registers(Vec<Facts>);

pub(super) fn join_twins(program: &mut Program) {
    if program.insts().filter_map(candidate).nth(1).is_none() {
        return;
    }
    let mut regs = Registers(vec![Facts::default(); program.regs]);
    for (inst, dest) in program.insts().filter_map(|inst| Some((inst, inst.dest?))) {
        let facts = &mut regs.0[dest.reg.index()];
        facts.units |= dest.units();
        facts.is_settled |=
            inst.as_pipe().is_some_and(|pipe| pipe.is_texture() || pipe.has_fixed_lanes());
        if let Some((_, source)) = inst.as_copy() {
            regs.0[source.reg.index()].gathered_in = Some(dest.reg);
        }
    }
    let mut position = 0;
    for block in &mut program.blocks {
        let (start, mut insts) = (position, Vec::with_capacity(block.insts.len()));
        let mut waiting = VecDeque::<usize>::new();
        for inst in block.insts.drain(..) {
            let twin = candidate(&inst).and_then(|own| {
                waiting.iter().enumerate().find_map(|(nth, &at)| {
                    let is_near = insts.len() - at <= MAX_DISTANCE;
                    let earlier = candidate(&insts[at]).filter(|_| is_near)?;
                    Some((nth, at, regs.join(earlier, own, start + at)?))
                })
            });
            let at = twin.as_ref().map_or(insts.len(), |twin| twin.1);
            inst.dest.iter().for_each(|dest| regs.0[dest.reg.index()].written_at = start + at + 1);
            if let Some((nth, _, both)) = twin {
                waiting.remove(nth);
                insts[at] = both;
                continue;
            }
            if candidate(&inst).is_some() {
                waiting.drain(..waiting.len().saturating_sub(MAX_WAITING - 1));
                waiting.push_back(at);
            }
            insts.push(inst);
        }
        position += insts.len();
        block.insts = insts;
    }
    for inst in program.blocks.iter_mut().flat_map(|block| &mut block.insts) {
        inst.edit_views(|view| regs.renamed(view));
    }
}

/// An instruction that fills a vector unit's lower half.
fn candidate(inst: &Inst) -> Option<(View, Alu)> {
    let (dest, alu) = (inst.dest?, *inst.as_alu()?);
    let is_vector = dest.lanes.len() > 1 || alu.op.reduced_lanes().is_some();
    let is_plain = alu.mode == Width::B16 && dest.width == Width::B16;
    let is_float = !alu.op.reads_int() && !alu.op.is_move();
    (is_vector && is_plain && (is_float || alu.reads_bytes())).then_some((dest, alu))
}

impl Registers {
    fn renamed(&self, view: View) -> View {
        self.0[view.reg.index()].host.map_or(view, |host| view.moved(host, HALF))
    }

    fn can_share(&self, low: View, high: View) -> bool {
        let is_free = |reg: Reg| {
            let facts = self.0[reg.index()];
            reg.is_virtual() && !facts.is_settled && facts.units >> HALF == 0
        };
        low.reg != high.reg && low.lanes == high.lanes && is_free(low.reg) && is_free(high.reg)
    }

    /// One instruction for `low` and the later `high`, to stand where `low` does, after `position`.
    fn join(&mut self, low: (View, Alu), high: (View, Alu), position: usize) -> Option<Inst> {
        let ((dest, mut alu), (other_dest, other)) = (low, high);
        // Lanes of one vector could not be written in place.
        let [vector, other_vector] =
            [dest, other_dest].map(|it| self.0[it.reg.index()].gathered_in);
        let is_alike = (alu.op, alu.outmod) == (other.op, other.outmod)
            && (vector.is_none() || vector != other_vector || dest.lanes.len() == 4)
            && self.can_share(dest, other_dest);
        let mut sharers = is_alike.then(|| vec![(dest.reg, other_dest.reg)])?;
        let mut both = |low: Source, high: Source| {
            let (Source::Reg(a, modifier), Source::Reg(b, other)) = (low, high) else {
                return (low == high).then_some(low);
            };
            if modifier != other || self.0[b.reg.index()].written_at > position {
                return None;
            }
            let (a, b) = (self.renamed(a), self.renamed(b));
            let is_new = |reg| sharers.iter().all(|&(low, high)| low != reg && high != reg);
            if a.width == Width::B8 || b.width == Width::B8 {
                let are_pair = a.lanes[0] % 8 < 4 && a.moved(a.reg, WORD) == b;
                return are_pair
                    .then_some(Source::Reg(View { width: Width::TwinBytes, ..a }, modifier));
            } else if a == b {
                return Some(low);
            } else if self.can_share(a, b) && is_new(a.reg) && is_new(b.reg) {
                sharers.push((a.reg, b.reg));
            } else if a.moved(a.reg, HALF) != b {
                return None;
            }
            Some(Source::Reg(View { width: Width::Twin, ..a }, modifier))
        };
        alu.first = both(alu.first, other.first)?;
        if let Some((low, high)) = alu.second.zip(other.second) {
            alu.second = Some(both(low, high)?);
        }
        for (low, high) in sharers {
            (self.0[low.index()].is_settled, self.0[high.index()].is_settled) = (true, true);
            self.0[high.index()].host = Some(low);
        }
        Some(Inst { dest: Some(View { width: Width::Twin, ..dest }), kind: Kind::Alu(alu) })
    }
}
