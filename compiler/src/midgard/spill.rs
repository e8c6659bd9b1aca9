//! Keeps register pressure under a limit by moving values to the stack.
//!
//! Belady's rule, block by block: when too much is live, the register whose next read is furthest
//! off goes. It comes back under a new name, only the words that are read, and a plain load is
//! repeated instead of stored. A register that crosses blocks either stays in place throughout or
//! is in memory at every edge; a first sweep finds which must be, and a second writes the code.
//!
//! At a limit of zero nothing stays in a register between instructions, so that any shader then
//! fits.

use embla_hw::isa::{IndexFormat, LdStOp, LdStReg, LdStWord};

use super::liveness::{LiveSet, Liveness};
use super::mir::{
    Block, Inst, Kind, Operand, Order, Pipe, PipeWord, Program, Role, Source, Space, Word,
};
use super::view::{Four, Lanes, Reg, RegMap, Units, View, Width, members};

const SLOT_BYTES: u32 = 16;
/// Stands for the distance to a read in another block.
const FAR: u32 = 1 << 30;
/// How much more an access costs for each loop around it.
const LOOP_WEIGHT: u32 = 8;

/// Returns `program` with at most `limit` units live between instructions, where that can be done.
pub(super) fn spill(program: &Program, liveness: &Liveness, limit: u32) -> Program {
    let mut facts = facts(program, liveness);
    let mut sweep = |is_final| {
        let mut spiller = Spiller {
            out: Program { blocks: Vec::new(), loops: program.loops.clone(), ..*program },
            facts: &mut facts,
            limit,
            is_final,
            states: RegMap::new(program.regs),
            residents: Vec::new(),
            slots: vec![None; program.regs],
            free_slots: Vec::new(),
            code: Vec::new(),
            live: LiveSet::new(program.regs),
        };
        (0..program.blocks.len()).for_each(|index| spiller.block(program, liveness, index));
        spiller.out
    };
    sweep(false);
    sweep(true)
}

#[derive(Clone, Default)]
struct Facts {
    crosses_blocks: bool,
    /// The register crosses blocks, and does so in memory.
    in_memory: bool,
    /// Its accesses, weighted by the loops around them.
    cost: u32,
    writes: u32,
    /// Its only write, if that is a load that needs no operands and always gives the same value.
    reload: Option<Inst>,
}

fn facts(program: &Program, liveness: &Liveness) -> Vec<Facts> {
    let mut facts = vec![Facts::default(); program.regs];
    for &(reg, _) in liveness.live_in.iter().flatten() {
        facts[reg.index()].crosses_blocks = true;
    }
    for block in &program.blocks {
        let weight = LOOP_WEIGHT.pow(block.loop_depth.min(4));
        for inst in &block.insts {
            let mut charge = |view: View| {
                let cost = &mut facts[view.reg.index()].cost;
                *cost = cost.saturating_add(weight);
            };
            inst.work_reads(&mut charge);
            let Some(dest) = inst.dest else { continue };
            charge(dest);
            let facts = &mut facts[dest.reg.index()];
            facts.writes += 1;
            let is_repeatable =
                facts.writes == 1 && inst.as_pipe().is_some_and(Pipe::is_repeatable);
            facts.reload = is_repeatable.then(|| inst.clone());
        }
    }
    facts
}

/// A register's situation at the current instruction.
#[derive(Clone, Default)]
struct State {
    /// The name under which some of it is in a register.
    name: Option<Reg>,
    /// The units that the name holds, and those of them that memory lacks.
    held: Units,
    dirty: Units,
    live: Units,
    /// The instructions to come that access it, last first, and its live units after each.
    accesses: Vec<(u32, Units)>,
}

struct Spiller<'a> {
    out: Program,
    facts: &'a mut [Facts],
    limit: u32,
    is_final: bool,
    states: RegMap<State>,
    residents: Vec<Reg>,
    slots: Vec<Option<u32>>,
    free_slots: Vec<u32>,
    code: Vec<Inst>,
    live: LiveSet,
}

/// The 32-bit lanes that hold any of `units`.
fn words(units: Units) -> Lanes {
    (0..4).filter(|word| units >> (2 * word) & 3 != 0).collect()
}

impl Spiller<'_> {
    fn block(&mut self, program: &Program, liveness: &Liveness, index: usize) {
        let block = &program.blocks[index];
        self.states.clear();
        self.live.reset(&liveness.live_out[index]);
        for (position, inst) in block.insts.iter().enumerate().rev() {
            for reg in accessed(inst) {
                self.states[reg].accesses.push((position as u32, self.live.get(reg)));
            }
            self.live.step_back(inst);
        }
        for &(reg, live) in &liveness.live_in[index] {
            self.states[reg].live = live;
            if !self.facts[reg.index()].in_memory {
                self.enter(reg, reg);
                (self.states[reg].held, self.states[reg].dirty) = (live, live);
            }
        }

        for inst in &block.insts {
            if inst.ends_block() {
                self.write_back(&liveness.live_out[index]);
            }
            self.inst(inst.clone());
        }
        self.write_back(&liveness.live_out[index]);
        self.residents.clear();
        let insts = std::mem::take(&mut self.code);
        self.out.blocks.push(Block { insts, ..*block });
    }

    fn write_back(&mut self, live_out: &[(Reg, Units)]) {
        for &(reg, units) in live_out {
            if self.facts[reg.index()].in_memory {
                self.store(reg, units);
            }
        }
    }

    fn inst(&mut self, mut inst: Inst) {
        let regs = accessed(&inst);
        let mut reads: Vec<View> = Vec::new();
        inst.work_reads(|view| reads.push(view));
        let missing = |view: &View| (view.units() & !self.states[view.reg].held).count_ones();
        self.make_room(reads.iter().map(missing).sum(), &regs);
        for &reg in &regs {
            let views = reads.iter().filter(|view| view.reg == reg);
            let mut units = views.fold(0, |units, view| units | view.units());
            // Words go to memory whole, so writing half of one needs the other half.
            if let Some(dest) = inst.dest.filter(|dest| dest.reg == reg) {
                let whole = View { width: Width::B32, lanes: words(dest.units()), reg };
                units |= whole.units() & !dest.units() & self.states[reg].live;
            }
            self.fill(reg, units);
        }
        inst.edit_reads(|view| self.renamed(view));

        for &reg in &regs {
            let state = &mut self.states[reg];
            state.live = state.accesses.pop().map_or(0, |(_, live)| live);
        }
        if let Some(dest) = inst.dest {
            let facts = &self.facts[dest.reg.index()];
            if facts.reload.is_some() && (facts.in_memory || !facts.crosses_blocks) {
                return;
            }
            self.make_room((dest.units() & !self.states[dest.reg].held).count_ones(), &regs);
            self.ensure_name(dest.reg);
            let state = &mut self.states[dest.reg];
            (state.held, state.dirty) = (state.held | dest.units(), state.dirty | dest.units());
            inst.dest = Some(self.renamed(dest));
        }
        self.code.push(inst);
        for reg in regs {
            let is_local = !self.facts[reg.index()].crosses_blocks;
            if is_local && self.states[reg].accesses.is_empty() {
                self.free_slots.extend(self.slots[reg.index()].take());
            }
            if self.states[reg].live == 0 {
                self.leave(reg);
            }
        }
    }

    fn renamed(&self, view: View) -> View {
        let name = if view.reg.is_virtual() { self.states[view.reg].name } else { None };
        View { reg: name.unwrap_or(view.reg), ..view }
    }

    fn stays_in_place(&self, reg: Reg) -> bool {
        self.facts[reg.index()].crosses_blocks && !self.facts[reg.index()].in_memory
    }

    fn enter(&mut self, reg: Reg, name: Reg) {
        self.states[reg].name = Some(name);
        self.residents.push(reg);
    }

    fn leave(&mut self, reg: Reg) {
        self.residents.retain(|&other| other != reg);
        let state = &mut self.states[reg];
        (state.name, state.held, state.dirty) = (None, 0, 0);
    }

    fn ensure_name(&mut self, reg: Reg) -> Reg {
        self.states[reg].name.unwrap_or_else(|| {
            let name = if self.stays_in_place(reg) { reg } else { self.out.new_reg() };
            self.enter(reg, name);
            name
        })
    }

    /// Evicts registers other than `spared` until `needed` more units fit.
    fn make_room(&mut self, needed: u32, spared: &[Reg]) {
        loop {
            let size = |&reg: &Reg| (self.states[reg].held & self.states[reg].live).count_ones();
            if self.residents.iter().map(size).sum::<u32>() + needed <= self.limit {
                return;
            }
            let may_go =
                |reg: &Reg| !(spared.contains(reg) || self.is_final && self.stays_in_place(*reg));
            let next_use = |&reg: &Reg| match self.states[reg].accesses.last() {
                Some(&(position, _)) => position,
                None => FAR + FAR / self.facts[reg.index()].cost.max(1),
            };
            let Some(victim) = self.residents.iter().copied().filter(may_go).max_by_key(next_use)
            else {
                return;
            };
            let facts = &mut self.facts[victim.index()];
            facts.in_memory = facts.crosses_blocks;
            self.store(victim, self.states[victim].live);
            self.leave(victim);
        }
    }

    /// Brings memory up to date with `units` of `reg`.
    fn store(&mut self, reg: Reg, units: Units) {
        let State { name: Some(name), held, dirty, .. } = self.states[reg] else { return };
        let components = words(units & dirty);
        if components.is_empty() || self.facts[reg.index()].reload.is_some() {
            return;
        }
        let mut data = Four::default();
        for &word in &*components {
            let halves: Lanes = members(held & 3 << (2 * word)).collect();
            if halves.len() == 2 {
                data.push(Word::Lane(name, word));
            } else {
                let whole = View::new(self.out.new_reg(), Width::B16, 2);
                let half = View { reg: name, width: Width::B16, lanes: halves.padded(2) };
                self.code.push(Inst::copy(whole, Source::plain(half)));
                data.push(Word::Lane(whole.reg, 0));
            }
        }
        let mut pipe = self.access(reg, LdStOp::St128, components);
        pipe.operands.insert(0, Operand { role: Role::Data, words: data });
        self.code.push(Inst { dest: None, kind: Kind::Pipe(pipe) });
        self.states[reg].dirty &= !View { reg, width: Width::B32, lanes: components }.units();
    }

    /// Makes sure that `units` of `reg` are in a register.
    fn fill(&mut self, reg: Reg, units: Units) {
        let lanes = words(units & !self.states[reg].held);
        if lanes.is_empty() {
            return;
        }
        let name = self.ensure_name(reg);
        let mut inst = self.facts[reg.index()].reload.clone().unwrap_or_else(|| Inst {
            dest: Some(View { reg, width: Width::B32, lanes }),
            kind: Kind::Pipe(self.access(reg, LdStOp::Ld128, lanes)),
        });
        inst.dest = inst.dest.map(|dest| View { reg: name, ..dest });
        self.states[reg].held |= inst.dest.map_or(0, View::units);
        self.code.push(inst);
    }

    /// An access to `reg`'s slot, addressed as Mesa addresses its spills.
    fn access(&mut self, reg: Reg, op: LdStOp, components: Lanes) -> Pipe {
        let is_local = !self.facts[reg.index()].crosses_blocks;
        let slot = *self.slots[reg.index()].get_or_insert_with(|| {
            self.free_slots.pop_if(|_| is_local).unwrap_or_else(|| {
                self.out.stack_bytes += SLOT_BYTES;
                self.out.stack_bytes - SLOT_BYTES
            })
        });
        let is_near = LdStWord::OFFSET_RANGE.contains(&(slot as i32));
        let word = LdStWord::of(op)
            .with_arg_reg(LdStReg::LocalStorage)
            .with_wide(true)
            .with_index_format(IndexFormat::U32)
            .with_index_reg(LdStReg::Zero)
            .with_offset(if is_near { slot as i32 } else { 0 });
        let index = Operand { role: Role::Index, words: Four::one(Word::Const(slot)) };
        Pipe {
            word: PipeWord::LoadStore(word),
            components,
            operands: if is_near { Vec::new() } else { vec![index] },
            order: Order::Access { space: Space::Spill(slot), writes: op.is_store(), bytes: None },
        }
    }
}

/// The work registers that `inst` reads or writes, each once.
fn accessed(inst: &Inst) -> Vec<Reg> {
    let mut regs: Vec<_> = inst.work_dest().map(|dest| dest.reg).into_iter().collect();
    inst.work_reads(|view| regs.extend((!regs.contains(&view.reg)).then_some(view.reg)));
    regs
}
