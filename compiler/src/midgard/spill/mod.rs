//! Fits a program into the registers by moving values to the stack.
//!
//! The spiller does not count pressure: it gives every value a real place as it goes, as in Traub's
//! second-chance binpacking, so it never believes in room that is only gaps between vectors. Its
//! places prove that the result fits, and a schedule that keeps to them needs no second try.
//!
//! A register that crosses blocks either has a [home](homes) throughout, or is in memory at every
//! edge, though a copy may stay where all ways to a block agree. Belady's rule picks what leaves.
//! A value comes back under a new name, and one that is as cheap to make again is never stored.

mod file;
mod homes;

use embla_hw::isa::{IndexFormat, LdStOp, LdStReg, LdStWord};
use smallvec::SmallVec;

use self::file::{File, first_registers};
use self::homes::Homes;
use super::liveness::{LiveList, LiveSet, Liveness, live_units};
use super::mir::{Block, Inst, Kind, Operand, Order, Pipe, PipeWord, Program, Role, Source};
use super::mir::{Space, Word};
use super::view::{Four, Lanes, Place, Reg, RegMap, Shifts, Units, View, Width, members};

const SLOT_BYTES: u32 = 16;
/// Any access that is further off counts as this far.
const FAR: u32 = 1 << 12;
/// The registers that no home takes. They hold any one instruction's operands.
const SCRATCH: u32 = 4;

/// The registers to fit into.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub registers: u32,
    /// So many of the first are kept free, for texture results.
    pub reserved: u32,
    /// Keep almost nothing in registers, to test the rare paths.
    pub is_forced: bool,
}

pub(super) struct Spilled {
    pub program: Program,
    /// Where each of its registers fits, in the given order of instructions.
    pub places: Vec<Place>,
}

pub(super) fn spill(program: &Program, liveness: &Liveness, room: Room) -> Spilled {
    let facts = facts(program, liveness);
    let homes = Homes::choose(program, liveness, &facts, room);
    let mut spiller = Spiller {
        out: Program { blocks: Vec::new(), loops: program.loops.clone(), ..*program },
        places: homes.places.iter().map(|home| home.unwrap_or_default()).collect(),
        facts,
        homes,
        room,
        position: 0,
        file: File::default(),
        states: RegMap::new(program.regs),
        slots: vec![None; program.regs],
        free_slots: Vec::new(),
        code: Vec::new(),
    };
    spiller.look_ahead(program, liveness);
    let mut exits: Vec<Vec<Resident>> = Vec::with_capacity(program.blocks.len());
    for (index, predecessors) in program.predecessors().into_iter().enumerate() {
        let arrivals: Option<Vec<_>> = predecessors.iter().map(|&from| exits.get(from)).collect();
        spiller.enter(&liveness.live_in[index], &arrivals.unwrap_or_default());
        exits.push(spiller.block(&program.blocks[index], &liveness.live_out[index]));
    }
    Spilled { program: spiller.out, places: spiller.places }
}

#[derive(Clone)]
struct Facts {
    crosses_blocks: bool,
    shifts: Shifts,
    /// Its only write, if that needs no work register and always gives the same value.
    remake: Option<Inst>,
}

fn facts(program: &Program, liveness: &Liveness) -> Vec<Facts> {
    let mut shifts = vec![Shifts::ANY; program.regs];
    program.insts().for_each(|inst| inst.restrict(&mut shifts));
    let plain = |shifts| Facts { crosses_blocks: false, shifts, remake: None };
    let mut facts: Vec<_> = shifts.into_iter().map(plain).collect();
    for &(reg, _) in liveness.live_in.iter().flatten() {
        facts[reg.index()].crosses_blocks = true;
    }
    let mut is_written = vec![false; program.regs];
    for (inst, dest) in program.insts().filter_map(|inst| Some((inst, inst.dest?))) {
        let mut is_free = !std::mem::replace(&mut is_written[dest.reg.index()], true)
            && inst.is_per_lane()
            && inst.as_pipe().is_none_or(Pipe::is_repeatable);
        inst.work_reads(|_| is_free = false);
        facts[dest.reg.index()].remake = is_free.then(|| inst.clone());
    }
    facts
}

/// An instruction to come that reads or writes a register.
#[derive(Clone, Copy)]
struct Access {
    position: u32,
    live_after: Units,
    /// What this and later ones touch, until the register is dead.
    wanted: Units,
}

/// The situation of a register without a home, at the current instruction.
#[derive(Clone, Default)]
struct State {
    /// The name under which some of it is in a register.
    name: Option<Reg>,
    /// The whole words that are set aside for the name.
    claimed: Units,
    /// The units that the name holds, and those of them that memory lacks.
    held: Units,
    dirty: Units,
    live: Units,
    /// Last first.
    accesses: Vec<Access>,
}

impl State {
    fn wanted(&self) -> Units {
        self.accesses.last().map_or(0, |access| access.wanted)
    }
}

/// A register that is in a work register at a block's end.
#[derive(Clone, Copy)]
struct Resident {
    reg: Reg,
    name: Reg,
    claimed: Units,
    held: Units,
}

struct Spiller {
    out: Program,
    places: Vec<Place>,
    facts: Vec<Facts>,
    homes: Homes,
    room: Room,
    /// The current instruction, as [`Homes`] counts.
    position: u32,
    file: File,
    states: RegMap<State>,
    slots: Vec<Option<u32>>,
    free_slots: Vec<u32>,
    code: Vec<Inst>,
}

/// The 32-bit lanes that hold any of `units`.
fn words(units: Units) -> Lanes {
    (0..4).filter(|word| units >> (2 * word) & 3 != 0).collect()
}

/// `units`, with the other half of each word.
fn whole_words(units: Units) -> Units {
    units | (units & 0x55) << 1 | (units & 0xaa) >> 1
}

/// Some registers, each once, with units of it.
type Touched = SmallVec<[(Reg, Units); 4]>;

fn touch(touched: &mut Touched, reg: Reg, units: Units) {
    match touched.iter_mut().find(|(other, _)| *other == reg) {
        Some((_, all)) => *all |= units,
        None => touched.push((reg, units)),
    }
}

impl Spiller {
    fn is_homeless(&self, reg: Reg) -> bool {
        reg.is_virtual() && self.homes.places[reg.index()].is_none()
    }

    /// What `inst` reads and writes of the registers without a home.
    fn touched(&self, inst: &Inst) -> Touched {
        let mut touched = Touched::new();
        inst.dest.into_iter().for_each(|dest| touch(&mut touched, dest.reg, dest.units()));
        inst.reads(|view| touch(&mut touched, view.reg, view.units()));
        touched.retain(|&mut (reg, _)| self.is_homeless(reg));
        touched
    }

    /// Lists each register's accesses.
    fn look_ahead(&mut self, program: &Program, liveness: &Liveness) {
        let (mut live, mut position) = (LiveSet::new(program.regs), self.homes.taken.len() as u32);
        for (block, live_out) in program.blocks.iter().zip(&liveness.live_out).rev() {
            live.reset(live_out);
            for inst in block.insts.iter().rev() {
                position -= 1;
                for (reg, units) in self.touched(inst) {
                    let (state, live_after) = (&mut self.states[reg], live.get(reg));
                    let wanted = units | if live_after == 0 { 0 } else { state.wanted() };
                    state.accesses.push(Access { position, live_after, wanted });
                }
                live.step_back(inst);
            }
            position -= 1;
        }
    }

    /// Starts a block with what all the `arrivals` at it have in the same registers.
    fn enter(&mut self, live_in: &LiveList, arrivals: &[&Vec<Resident>]) {
        live_in.iter().for_each(|&(reg, live)| self.states[reg].live = live);
        for &first in arrivals.first().copied().into_iter().flatten() {
            let common = arrivals.iter().try_fold(first, |common, residents| {
                let own = residents.iter().find(|own| own.name == common.name)?;
                Some(Resident {
                    claimed: common.claimed & own.claimed,
                    held: common.held & own.held,
                    ..common
                })
            });
            if let Some(Resident { reg, name, claimed, held }) =
                common.filter(|it| it.held & live_units(live_in, it.reg) != 0)
            {
                self.file.set(self.places[name.index()].covers(claimed), Some(reg), self.position);
                let state = &mut self.states[reg];
                (state.name, state.claimed, state.held) = (Some(name), claimed, held);
            }
        }
    }

    /// Gives what is in registers at its end. Memory then has all that lives on.
    fn block(&mut self, block: &Block, live_out: &LiveList) -> Vec<Resident> {
        for inst in &block.insts {
            self.position += 1;
            if inst.ends_block() {
                live_out.iter().for_each(|&(reg, units)| self.store(reg, units));
            }
            self.inst(inst.clone());
        }
        live_out.iter().for_each(|&(reg, units)| self.store(reg, units));
        self.position += 1;
        self.out.blocks.push(Block { insts: std::mem::take(&mut self.code), ..*block });
        let residents = self.file.owners(u128::MAX).into_iter().filter_map(|reg| {
            let State { name, claimed, held, .. } = self.states[reg];
            self.keep_only(reg, 0);
            Some(Resident { reg, name: name?, claimed, held })
        });
        let residents = residents.collect();
        live_out.iter().for_each(|&(reg, _)| self.states[reg].live = 0);
        residents
    }

    fn inst(&mut self, mut inst: Inst) {
        let touched = self.touched(&inst);
        let is_remade = |dest: &View| {
            self.is_homeless(dest.reg) && self.facts[dest.reg.index()].remake.is_some()
        };
        let is_put_off = inst.dest.as_ref().is_some_and(is_remade);
        if !is_put_off {
            self.bring_operands(&mut inst);
            if let Some(dest) = inst.dest {
                self.make_way_for_result(&mut inst, dest, &touched);
            }
            self.code.push(inst);
        }
        for (reg, _) in touched {
            let state = &mut self.states[reg];
            state.live = state.accesses.pop().map_or(0, |access| access.live_after);
            if state.accesses.is_empty() && !self.facts[reg.index()].crosses_blocks {
                self.free_slots.extend(self.slots[reg.index()].take());
            }
            self.release_spare_words(reg);
        }
        let is_at_end = self.code.last().is_some_and(Inst::ends_block);
        if self.room.is_forced && !is_at_end {
            let crowd = self.file.owners(u128::MAX);
            crowd.into_iter().skip(1).for_each(|reg| self.evict(reg));
        }
    }

    /// The units that values without a home cannot have after the instruction at `position`.
    fn barred(&self, position: u32) -> u128 {
        self.homes.taken[position as usize]
            | first_registers(self.room.reserved)
            | !first_registers(self.room.registers)
    }

    /// Brings what `inst` reads into registers, and makes it read them there.
    fn bring_operands(&mut self, inst: &mut Inst) {
        let mut operands = Touched::new();
        inst.reads(|view| touch(&mut operands, view.reg, view.units()));
        if let Some(dest) = inst.dest.filter(|dest| self.is_homeless(dest.reg)) {
            // Words go to memory whole, so writing half of one needs the other half.
            let others = whole_words(dest.units()) & !dest.units();
            touch(&mut operands, dest.reg, others & self.states[dest.reg].live);
        }
        operands.retain(|&mut (reg, units)| units != 0 && self.is_homeless(reg));

        let mut barred = self.barred(self.position - 1);
        if let Kind::Writeout(_) = inst.kind {
            barred |= first_registers(Reg::PINNED);
            self.file.owners(barred).into_iter().for_each(|reg| self.evict(reg));
        }
        // Words from many vectors are sure to fit only without the rest of those, widest first.
        let is_scattered = operands.len() > SCRATCH as usize;
        if is_scattered && operands.iter().any(|&(reg, units)| units & !self.states[reg].held != 0)
        {
            operands.sort_by_key(|&(_, units)| std::cmp::Reverse(units.count_ones()));
            operands.iter().for_each(|&(reg, _)| self.evict(reg));
        }
        for &(reg, units) in &operands {
            if whole_words(units) & !self.states[reg].claimed != 0 {
                self.evict(reg);
            }
        }
        for &(reg, units) in &operands {
            let wanted = if is_scattered { units } else { self.states[reg].wanted() };
            if self.states[reg].name.is_none() {
                self.name(reg, wanted, barred, &operands);
            }
            if units & !self.states[reg].held != 0 {
                self.fill(reg, units | wanted & self.states[reg].live);
            }
        }
        inst.edit_reads(|view| self.renamed(view));
    }

    /// Finds a place for `dest`, which may be that of an operand.
    fn make_way_for_result(&mut self, inst: &mut Inst, dest: View, touched: &Touched) {
        for &(reg, _) in touched.iter().filter(|(reg, _)| *reg != dest.reg) {
            let state = &mut self.states[reg];
            let Some(own) = state.accesses.pop() else { continue };
            state.live = own.live_after;
            self.release_spare_words(reg);
            // Until the instruction is done, its register is judged by the access after it.
            let next = self.states[reg].accesses.last().map_or(u32::MAX, |next| next.position);
            self.states[reg].accesses.push(Access { position: next, ..own });
        }
        let barred = self.barred(self.position);
        if !self.is_homeless(dest.reg) {
            return self.file.owners(barred).into_iter().for_each(|reg| self.evict(reg));
        }
        if whole_words(dest.units()) & !self.states[dest.reg].claimed != 0 {
            self.evict(dest.reg);
            self.name(dest.reg, self.states[dest.reg].wanted(), barred, &Touched::new());
            let others = whole_words(dest.units()) & !dest.units();
            self.fill(dest.reg, others & self.states[dest.reg].live);
        }
        if inst.is_texture() {
            write_whole_words(inst);
        }
        let (state, units) = (&mut self.states[dest.reg], inst.dest.map_or(0, View::units));
        (state.held, state.dirty) = (state.held | units, state.dirty | units);
        inst.dest = inst.dest.map(|dest| self.renamed(dest));
    }

    fn renamed(&self, view: View) -> View {
        let name = if view.reg.is_virtual() { self.states[view.reg].name } else { None };
        View { reg: name.unwrap_or(view.reg), ..view }
    }

    /// Gives `reg` a new name, and room for the words of `units`, at the cost of any but `spared`.
    fn name(&mut self, reg: Reg, units: Units, barred: u128, spared: &Touched) {
        let claimed = whole_words(units);
        let price = |owner: Reg| {
            let state = &self.states[owner];
            let next = state.accesses.last().map_or(u32::MAX, |next| next.position);
            let distance = (next - self.position).clamp(1, FAR);
            let is_stored = state.dirty & state.live != 0;
            // Each transfer is a bundle, however little it moves.
            let price = (2 + u32::from(is_stored)) * (FAR << 8) / distance;
            let price = price / (4 + state.claimed.count_ones());
            spared.iter().all(|&(other, _)| other != owner).then_some(price)
        };
        let end = self.states[reg].accesses.first().map_or(0, |last| last.position);
        let coveted = self.homes.taken_between(self.position, end);
        let shifts = self.facts[reg.index()].shifts.and(Shifts::of_words(claimed));
        let place = self.file.cheapest(claimed, shifts, barred, coveted, price);
        let place = place.expect("the scratch registers hold any instruction's operands");
        self.file.owners(place.covers(claimed)).into_iter().for_each(|owner| self.evict(owner));

        self.file.set(place.covers(claimed), Some(reg), self.position);
        self.places.push(place);
        let state = &mut self.states[reg];
        (state.name, state.claimed) = (Some(self.out.new_reg()), claimed);
    }

    /// Frees the words of `reg` that nothing later wants and memory does not lack.
    fn release_spare_words(&mut self, reg: Reg) {
        let state = &self.states[reg];
        let needed = if state.live == 0 { 0 } else { state.wanted() | state.dirty & state.live };
        self.keep_only(reg, whole_words(needed));
    }

    fn keep_only(&mut self, reg: Reg, kept: Units) {
        let state = &mut self.states[reg];
        let Some(name) = state.name else { return };
        self.file.set(self.places[name.index()].covers(state.claimed & !kept), None, self.position);
        for units in [&mut state.claimed, &mut state.held, &mut state.dirty] {
            *units &= kept;
        }
        state.name = state.name.filter(|_| state.claimed != 0);
    }

    fn evict(&mut self, reg: Reg) {
        self.store(reg, self.states[reg].live);
        self.keep_only(reg, 0);
    }

    /// Brings memory up to date with `units` of `reg`.
    fn store(&mut self, reg: Reg, units: Units) {
        let State { name: Some(name), held, dirty, .. } = self.states[reg] else { return };
        let stored = whole_words(units & dirty);
        if stored == 0 {
            return;
        }
        for unit in members(stored & !held) {
            let half = |lane| View { reg: name, width: Width::B16, lanes: Lanes::one(lane) };
            self.code.push(Inst::copy(half(unit), Source::plain(half(unit ^ 1))));
        }
        let mut pipe = self.access(reg, LdStOp::St128, words(stored));
        let data = words(stored).iter().map(|&word| Word::Lane(name, word)).collect();
        pipe.operands.insert(0, Operand { role: Role::Data, words: data });
        self.code.push(Inst { dest: None, kind: Kind::Pipe(pipe) });
        let state = &mut self.states[reg];
        (state.held, state.dirty) = (held | stored, dirty & !stored);
    }

    /// Makes sure that `reg`'s name holds `units`, as far as it has room for them.
    fn fill(&mut self, reg: Reg, units: Units) {
        let State { name: Some(name), claimed, held, .. } = self.states[reg] else { return };
        let missing = whole_words(units & claimed & !held);
        if missing == 0 {
            return;
        }
        let mut inst = self.facts[reg.index()].remake.clone().unwrap_or_else(|| Inst {
            dest: Some(View { reg, width: Width::B32, lanes: words(missing) }),
            kind: Kind::Pipe(self.access(reg, LdStOp::Ld128, words(missing))),
        });
        let dest = inst.dest.expect("a fill has a result");
        let is_missing = |&at: &u8| dest.pick(&[at]).units() & missing != 0;
        inst.pick_lanes(&(0..dest.lanes.len() as u8).filter(is_missing).collect::<Lanes>());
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

/// Makes a texture instruction fill the other half of each word too, since nothing else may write
/// the register of its result.
fn write_whole_words(inst: &mut Inst) {
    let Some(dest) = inst.dest.filter(|dest| dest.width == Width::B16) else { return };
    let lanes: Lanes = members(whole_words(dest.units())).collect();
    let position = |lane| dest.lanes.iter().position(|own| own == lane).unwrap_or(0) as u8;
    inst.pick_lanes(&lanes.iter().map(position).collect::<Lanes>());
    inst.dest = Some(View { lanes, ..dest });
}
