//! Runs several invocations in each thread: for workgroups that do not fit, and for subgroups.
//!
//! Barriers, subgroup operations and derivatives are *meetings*. They, and the markers of the
//! constructs around them, cut the shader into *segments*. Each invocation has a variable that names
//! its next segment, and the thread takes the segments in order, running each for every invocation
//! that waits there. So the `if`s and blocks around meetings need no branches, a loop repeats while
//! anyone waits at its head, and invocations come together again as early as they can.
//!
//! A value that is used outside its segment lives in a local with an element for each invocation.

use rustc_hash::FxHashMap;

use super::tables::Tables;
use super::workgroup::Invocation;
use crate::ir::lowered::{Lowered, Memory, Transfer};
use crate::ir::{
    Alu, Axis, Builder, Effect, Inst, LocalId, Op, Scope, Shader, Src, Srcs, Trips, Type, Value,
};
use crate::passes::copier::Copier;
use crate::passes::emit::Emit;
use crate::passes::flow::Flow;

/// The longest chain of arithmetic on constants and ids that is redone instead of kept.
const MAX_REDONE_DEPTH: u8 = 2;
/// The next segment of an invocation that does not exist.
const NOWHERE: u32 = u32::MAX;

/// Where the cuts are.
struct Segments {
    flow: Flow,
    /// The instructions that end segments, in order.
    cuts: Vec<Value>,
    /// The segment in which each result appears: for a cut, the one after it.
    of: Vec<u32>,
    redone: Vec<bool>,
}

/// The loop over invocations that is being built.
#[derive(Clone, Copy)]
struct Turn {
    segment: u32,
    /// Which of the thread's invocations runs.
    number: Src,
    /// The block that ends its turn.
    block: Value,
}

struct Weaver<'a, 'b> {
    copier: Copier,
    tables: &'a mut Tables<'b>,
    segments: Segments,
    per_thread: u32,
    /// Bytes of stack that one invocation has.
    stack_bytes: u32,
    next_segment: LocalId,
    homes: FxHashMap<Value, LocalId>,
    /// What each subgroup operation or derivative hands across its cut.
    exchanges: FxHashMap<Value, LocalId>,
}

/// Needs memory and textures to be lowered. Leaves locals that are indexed at run time.
pub(crate) fn weave_invocations(shader: &mut Shader, tables: &mut Tables, per_thread: u32) -> bool {
    let segments = Segments::new(shader);
    let stack_bytes = shader.private_size.next_multiple_of(16);
    shader.private_size = stack_bytes * per_thread;
    let mut copier = Copier::new(shader);
    let next_segment = copier.b.local(Type::I32, per_thread);
    let (homes, exchanges) = Default::default();
    let mut weaver = Weaver {
        copier,
        tables,
        segments,
        per_thread,
        stack_bytes,
        next_segment,
        homes,
        exchanges,
    };
    weaver.find_homes();
    weaver.weave();
    *shader = weaver.copier.finish();
    true
}

fn is_meeting(op: &Op) -> bool {
    matches!(op, Op::Barrier(_) | Op::Ballot | Op::Shuffle | Op::Derivative { .. })
}

impl Segments {
    fn new(shader: &Shader) -> Self {
        let flow = Flow::new(shader);
        let mut meets = vec![false; shader.insts.len()];
        for (value, inst) in shader.iter().rev() {
            meets[value.index()] |= is_meeting(&inst.op);
            if let Some(parent) = flow.parent(value) {
                meets[parent.index()] |= meets[value.index()];
            }
        }
        let (mut cuts, mut of, mut depths) = (Vec::new(), Vec::new(), Vec::<u8>::new());
        for (value, inst) in shader.iter() {
            let owner = flow.parent(value).filter(|_| inst.op.closes_region()).unwrap_or(value);
            if meets[owner.index()] {
                cuts.push(value);
            }
            of.push(cuts.len() as u32);
            let deepest =
                inst.srcs.iter().map(|src| depths[src.value.index()].saturating_add(1)).max();
            depths.push(if inst.op.effect() == Effect::Pure {
                deepest.unwrap_or(0)
            } else {
                u8::MAX
            });
        }
        Self {
            flow,
            cuts,
            of,
            redone: depths.iter().map(|&depth| depth <= MAX_REDONE_DEPTH).collect(),
        }
    }

    fn is_cut(&self, value: Value) -> bool {
        self.of[value.index()].checked_sub(1).is_some_and(|last| self.cuts[last as usize] == value)
    }
}

fn load(b: &mut Builder, local: LocalId, element: Src) -> Src {
    b.emit(Op::LoadLocal(local), b.shader.locals[local.index()].ty, &[element])
}

fn store(b: &mut Builder, local: LocalId, element: Src, value: Src) {
    b.effect(Op::StoreLocal { local, first_lane: 0 }, &[element, value]);
}

impl Weaver<'_, '_> {
    fn find_homes(&mut self) {
        let Self { copier: Copier { old, b, .. }, segments, homes, per_thread, .. } = self;
        let mut house = |value: Value| {
            _ = homes.entry(value).or_insert_with(|| b.local(old[value].ty, *per_thread))
        };
        for (value, inst) in old.iter() {
            let is_cut = segments.is_cut(value);
            if is_cut {
                old.params(value).for_each(&mut house);
            }
            for (position, src) in inst.srcs.iter().enumerate() {
                // A shuffle picks its invocation after the cut.
                let before_cut = is_cut && (inst.op, position) != (Op::Shuffle, 1);
                let used_in = segments.of[value.index()] - u32::from(before_cut);
                if segments.of[src.value.index()] != used_in && !segments.redone[src.value.index()]
                {
                    house(src.value);
                }
            }
        }
    }

    fn weave(&mut self) {
        for number in 0..self.per_thread {
            let b = &mut self.copier.b;
            let number = b.u32(number);
            let exists = Invocation::new(b, self.per_thread, number).exists(b, self.tables);
            let (start, nowhere) = (b.u32(0), b.u32(NOWHERE));
            let next = b.select(exists, start, nowhere);
            store(b, self.next_segment, number, next);
        }
        let (mut position, mut loops) = (0, Vec::new());
        for segment in 0..=self.segments.cuts.len() as u32 {
            let cut = self.segments.cuts.get(segment as usize).copied();
            let end = cut.map_or(self.copier.old.insts.len() as u32, |cut| cut.0);
            self.prepare_exchange(cut);
            self.for_each_waiting(segment, |weaver, turn| {
                weaver.receive(turn);
                weaver.copy(turn, position..end);
                if let Some(cut) = cut.filter(|_| !weaver.copier.b.has_jumped()) {
                    weaver.leave(turn, cut);
                }
            });
            let Some(cut) = cut else { break };
            position = cut.0 + 1 + self.copier.old.params(cut).len() as u32;
            match self.copier.old[cut].op {
                Op::Loop(trips) => {
                    // The invocations go round together, so the thread makes the most trips of any.
                    let woven = Op::Loop(Trips::at_most(trips.most));
                    loops.push((self.copier.b.effect(woven, &[]), segment + 1));
                }
                Op::EndLoop => {
                    let (head, first) = loops.pop().expect("markers are balanced");
                    let again = self.anyone_waits(first);
                    let done = self.copier.b.not(again);
                    self.copier.b.if_then(done, |b| _ = b.effect(Op::Break(head), &[]));
                    self.copier.b.close(Op::EndLoop, &[]);
                }
                barrier @ Op::Barrier(Scope::Workgroup) => {
                    let reached = match self.segments.flow.parent(cut) {
                        Some(_) => self.anyone_waits(segment + 1),
                        None => self.copier.b.bool(true),
                    };
                    self.copier.b.if_then(reached, |b| _ = b.effect(barrier, &[]));
                }
                _ => {}
            }
        }
    }

    fn anyone_waits(&mut self, segment: u32) -> Src {
        let b = &mut self.copier.b;
        (0..self.per_thread).fold(b.bool(false), |others, number| {
            let number = b.u32(number);
            let next = load(b, self.next_segment, number);
            let waits = b.alu_imm(Alu::IEq, next, segment.into());
            b.or(others, waits)
        })
    }

    fn for_each_waiting(&mut self, segment: u32, body: impl FnOnce(&mut Self, Turn)) {
        let b = &mut self.copier.b;
        let first = b.u32(0);
        let head = b.effect(Op::LOOP, &[first]);
        let number = b.param(Type::I32);
        let next = load(b, self.next_segment, number);
        let waits = b.alu_imm(Alu::IEq, next, segment.into());
        b.effect(Op::If, &[waits]);
        let block = b.effect(Op::Block, &[]);
        body(self, Turn { segment, number, block });

        let b = &mut self.copier.b;
        [Op::EndBlock, Op::Else, Op::EndIf].into_iter().for_each(|marker| _ = b.close(marker, &[]));
        let next = b.alu_imm(Alu::IAdd, number, 1);
        let done = b.alu_imm(Alu::IEq, next, self.per_thread.into());
        b.if_then(done, |b| _ = b.effect(Op::Break(head), &[]));
        b.close(Op::EndLoop, &[next]);
    }

    /// An old source, as the running invocation sees it.
    fn read(&mut self, turn: Turn, src: Src) -> Src {
        let is_here = self.segments.of[src.value.index()] == turn.segment;
        if let Some(new) = self.copier.remap.src(src).filter(|_| is_here) {
            return new;
        }
        src.through(match self.homes.get(&src.value) {
            Some(&home) => load(&mut self.copier.b, home, turn.number),
            None => self.compute(turn, src.value),
        })
    }

    fn read_srcs(&mut self, turn: Turn, value: Value) -> Srcs {
        self.copier.old[value].srcs.clone().into_iter().map(|src| self.read(turn, src)).collect()
    }

    /// Appends an old instruction that stays within its segment.
    fn compute(&mut self, turn: Turn, value: Value) -> Src {
        let mut inst = Inst { srcs: self.read_srcs(turn, value), ..self.copier.old[value] };
        let Copier { old, b, remap, .. } = &mut self.copier;
        match &mut inst.op {
            Op::System(value) => {
                return Invocation::new(b, self.per_thread, turn.number).system_value(
                    b,
                    self.tables,
                    *value,
                );
            }
            Op::Break(target) => {
                *target = remap.src(old.src(*target)).map_or(*target, |new| new.value)
            }
            Op::Lowered(
                Lowered::Load(Transfer { memory: Memory::Stack, .. })
                | Lowered::Store(Transfer { memory: Memory::Stack, .. })
                | Lowered::Atomic(_, Memory::Stack),
            ) => {
                let frame = b.alu_imm(Alu::IMul, turn.number, self.stack_bytes.into());
                inst.srcs[0] = b.iadd(inst.srcs[0], frame);
            }
            _ => {}
        }
        b.push(inst)
    }

    fn copy(&mut self, turn: Turn, range: std::ops::Range<u32>) {
        // Nothing may come between parameters, so values go home just before the next instruction.
        let mut homeward = Vec::new();
        for value in range.map(Value) {
            if self.copier.old[value].op != Op::Param {
                homeward.drain(..).for_each(|(old, new)| self.send_home(turn, old, new));
            }
            if matches!(self.copier.old[value].op, Op::Break(target) if self.segments.is_cut(target))
            {
                self.leave(turn, value);
                self.copier.b.effect(Op::Break(turn.block), &[]);
                continue;
            }
            let new = self.compute(turn, value);
            self.copier.remap.set(value, new);
            homeward.push((value, new));
        }
        homeward.into_iter().for_each(|(old, new)| self.send_home(turn, old, new));
    }

    fn send_home(&mut self, turn: Turn, old: Value, new: Src) {
        if let Some(&home) = self.homes.get(&old) {
            store(&mut self.copier.b, home, turn.number, new);
        }
    }

    /// Ends the invocation's turn at a cut, or at a `break` from a construct that has some.
    fn leave(&mut self, turn: Turn, jump: Value) {
        let op = self.copier.old[jump].op;
        let mut srcs = self.copier.old[jump].srcs.clone();
        srcs.truncate(if op == Op::Shuffle { 1 } else { srcs.len() });
        let srcs: Srcs = srcs.into_iter().map(|src| self.read(turn, src)).collect();

        let destination = self.segments.flow.destination(&self.copier.old, jump).unwrap_or(jump);
        for (param, &src) in self.copier.old.params(destination).zip(&srcs) {
            self.send_home(turn, param, src);
        }
        let b = &mut self.copier.b;
        let mut next = b.u32(self.segments.of[destination.index()]);
        match (op, self.exchanges.get(&jump)) {
            (Op::If, _) => {
                let otherwise = b.u32(self.segments.of[self.segments.flow.next(jump).index()]);
                next = b.select(srcs[0], next, otherwise);
            }
            (Op::Ballot, Some(&votes)) => {
                let (others, vote) = (b.load_local(votes), b.count(srcs[0]));
                let vote = b.shl(vote, turn.number);
                let all = b.or(others, vote);
                b.store_local(votes, all);
            }
            (_, Some(&offers)) => store(b, offers, turn.number, srcs[0]),
            (_, None) => {}
        }
        store(b, self.next_segment, turn.number, next);
    }

    fn prepare_exchange(&mut self, cut: Option<Value>) {
        let Copier { old, b, .. } = &mut self.copier;
        let Some(cut) = cut.filter(|&cut| !old[cut].ty.is_void()) else { return };
        let is_ballot = old[cut].op == Op::Ballot;
        let local = b.local(old[cut].ty, if is_ballot { 1 } else { self.per_thread });
        if is_ballot {
            let none = b.u32(0);
            b.store_local(local, none);
        }
        self.exchanges.insert(cut, local);
    }

    /// Gives the invocation its result of the meeting before this segment.
    fn receive(&mut self, turn: Turn) {
        let Some(cut) = turn.segment.checked_sub(1).map(|last| self.segments.cuts[last as usize])
        else {
            return;
        };
        let Some(&exchange) = self.exchanges.get(&cut) else { return };
        let inst = self.copier.old[cut].clone();
        let chosen = inst.srcs.get(1).map(|&invocation| self.read(turn, invocation));
        let b = &mut self.copier.b;
        let size = b.shader.modes.subgroup_size.get();
        let within = u64::from(size - 1);
        let first = b.alu_imm(Alu::And, turn.number, !within);
        let result = match (inst.op, chosen) {
            (Op::Derivative { axis, .. }, _) => {
                let bit = if axis == Axis::X { 1 } else { 2 };
                let ends =
                    [b.alu_imm(Alu::Or, turn.number, bit), b.alu_imm(Alu::And, turn.number, !bit)];
                let [later, earlier] = ends.map(|number| load(b, exchange, number));
                b.fsub(later, earlier)
            }
            (_, Some(chosen)) => {
                let chosen = b.alu_imm(Alu::And, chosen, within);
                let number = b.or(first, chosen);
                load(b, exchange, number)
            }
            (_, None) => {
                let votes = b.load_local(exchange);
                let votes = b.ushr(votes, first);
                b.alu_imm(Alu::And, votes, (1 << size) - 1)
            }
        };
        self.copier.remap.set(cut, result);
        self.send_home(turn, cut, result);
    }
}
