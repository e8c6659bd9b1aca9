//! Runs several invocations in each thread: for workgroups that do not fit, and for subgroups.
//!
//! Barriers, subgroup operations and derivatives are *meetings*. They, and the markers of the
//! constructs around them, cut the shader into *segments*. The thread takes the segments in order,
//! running each in a loop over its invocations. What they have in common is computed once, before
//! that loop, and any other value that is used outside its segment lives in a local with an element
//! for each invocation.
//!
//! Where the invocations are sure to stay in step, the constructs around meetings stay as they are.
//! Otherwise each has a variable that names its next segment. Then `if`s and blocks need no
//! branches, a loop repeats while anyone waits at its head, and invocations come together again as
//! early as they can.

mod segments;

use std::ops::Range;

use rustc_hash::FxHashMap;

use self::segments::{Kind, Segments};
use super::tables::Tables;
use super::workgroup::{Invocation, has_subgroup_ops};
use crate::ir::lowered::{Lowered, Memory, Transfer};
use crate::ir::{
    Alu, Axis, Builder, Inst, LocalId, Op, Scope, Shader, Src, Srcs, Trips, Type, Value,
};
use crate::passes::copier::Copier;
use crate::passes::emit::Emit;
use crate::passes::flow::after_params;

/// The instructions that all of a thread's invocations may take if each has its own.
const MAX_UNROLLED: usize = 512;
const MAX_UNROLLED_SUBGROUPS: usize = 4096;
/// The next segment of an invocation that does not exist.
const NOWHERE: u32 = u32::MAX;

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
    first: Invocation,
    /// Bytes of stack that one invocation has.
    stack_bytes: u32,
    next_segment: LocalId,
    homes: FxHashMap<Value, LocalId>,
    /// What each subgroup operation or derivative hands across its cut.
    exchanges: FxHashMap<Value, LocalId>,
}

/// Whether a copy of the shader for each invocation is small enough to be worth its values staying in
/// registers. Subgroups meet so often that the stack would cost them the most.
pub(crate) fn is_worth_unrolling(shader: &Shader, per_thread: u32) -> bool {
    let most = if has_subgroup_ops(shader) { MAX_UNROLLED_SUBGROUPS } else { MAX_UNROLLED };
    shader.insts.len() * per_thread as usize <= most
}

/// Needs memory and textures to be lowered. Leaves locals that are indexed at run time.
pub(crate) fn weave_invocations(shader: &mut Shader, tables: &mut Tables, per_thread: u32) -> bool {
    let segments = Segments::new(shader, per_thread);
    let stack_bytes = shader.private_size.next_multiple_of(16);
    shader.private_size = stack_bytes * per_thread;
    let mut copier = Copier::new(shader);
    let next_segment = copier.b.local(Type::I32, per_thread);
    let (homes, exchanges) = Default::default();
    let first = Invocation::first(&mut copier.b, per_thread);
    let mut weaver = Weaver {
        copier,
        tables,
        segments,
        per_thread,
        first,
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
            if segments.kinds[value.index()] == Kind::Own {
                homes.entry(value).or_insert_with(|| b.local(old[value].ty, *per_thread));
            }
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
                if segments.of[src.value.index()] != used_in {
                    house(src.value);
                }
            }
        }
    }

    fn weave(&mut self) {
        for number in (0..self.per_thread).filter(|_| !self.segments.are_in_step) {
            let b = &mut self.copier.b;
            let number = b.u32(number);
            let exists = self.first.nth(b, number).exists(b, self.tables);
            let (start, nowhere) = (b.u32(0), b.u32(NOWHERE));
            let next = b.select(exists, start, nowhere);
            store(b, self.next_segment, number, next);
        }
        let (mut position, mut loops) = (0, Vec::new());
        for segment in 0..=self.segments.cuts.len() as u32 {
            let cut = self.segments.cuts.get(segment as usize).copied();
            let end = cut.map_or(self.copier.old.insts.len() as u32, |cut| cut.0);
            self.prepare_exchange(cut);
            self.copy_common(position..end);
            self.for_each_waiting(segment, |weaver, turn| {
                weaver.receive(turn);
                weaver.copy(turn, position..end);
                if let Some(cut) = cut.filter(|_| !weaver.copier.b.has_jumped()) {
                    weaver.leave(turn, cut);
                }
            });
            let Some(cut) = cut else { break };
            position = after_params(&self.copier.old, cut);
            match self.copier.old[cut].op {
                op if self.segments.are_in_step && op.is_control() => self.keep_marker(cut),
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
                        Some(_) if !self.segments.are_in_step => self.anyone_waits(segment + 1),
                        _ => self.copier.b.bool(true),
                    };
                    self.copier.b.if_then(reached, |b| _ = b.effect(barrier, &[]));
                }
                _ => {}
            }
        }
    }

    fn is_common(&self, value: Value) -> bool {
        self.segments.kinds[value.index()] == Kind::Common
    }

    fn copy_common(&mut self, range: Range<u32>) {
        for value in range.map(Value) {
            match self.copier.old[value].op {
                _ if !self.is_common(value) => {}
                Op::System(system) => {
                    let new = self.first.system_value(&mut self.copier.b, self.tables, system);
                    self.copier.remap.set(value, new);
                }
                _ => self.copier.copy(value),
            }
        }
    }

    /// Appends a cut that the invocations pass together, with what they pass in common.
    fn keep_marker(&mut self, cut: Value) {
        let mut marker = self.copier.old[cut].clone();
        if let Some(destination) = self.segments.flow.destination(&self.copier.old, cut) {
            let mut params = self.copier.old.params(destination);
            marker.srcs.retain(|_| params.next().is_some_and(|param| self.is_common(param)));
        }
        self.copier.append_as(cut, marker);
        self.copy_common(cut.0 + 1..after_params(&self.copier.old, cut));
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
        if b.has_jumped() {
            return;
        }
        let first = b.u32(0);
        let head = b.effect(Op::LOOP, &[first]);
        let number = b.param(Type::I32);
        let waits = if self.segments.are_in_step {
            b.bool(true)
        } else {
            let next = load(b, self.next_segment, number);
            b.alu_imm(Alu::IEq, next, segment.into())
        };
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
        let is_here =
            self.segments.of[src.value.index()] == turn.segment || self.is_common(src.value);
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
                return self.first.nth(b, turn.number).system_value(b, self.tables, *value);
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

    fn copy(&mut self, turn: Turn, range: Range<u32>) {
        // Nothing may come between parameters, so values go home just before the next instruction.
        let mut homeward = Vec::new();
        for value in range.map(Value) {
            if self.is_common(value) {
                continue;
            }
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
        if !self.segments.are_in_step {
            store(b, self.next_segment, turn.number, next);
        }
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::abi::Options;
    use crate::ir;

    /// Weaves a loop around a barrier, which ends when its counter reaches `limit`. Gives whether
    /// the invocations stay in step, and how many values each must keep.
    fn woven(invocations: u32, limit: &str) -> (bool, usize) {
        let text = format!(
            "shader.comp[workgroup_size={invocations}x1x1]
            %0: i32 = const 0
            %1: i32 = const 1
            %own: i32 = system.local_invocation_index
            %groups: i32x3 = system.num_workgroups
            %loop = loop %0, %own
              %counter: i32 = param
              %sum: i32 = param
              %done: bool = ule {limit}, %counter
              if %done
                break %loop
              else
              endif
              barrier.workgroup
              %next: i32 = iadd %counter, %1
              %more: i32 = imul %sum, %next
            endloop %next, %more"
        );
        let (mut shader, options) = (ir::parse(&text).unwrap(), Options::default());
        let are_in_step = Segments::new(&shader, 4).are_in_step;
        weave_invocations(&mut shader, &mut Tables::new(&options), 4);
        ir::validate(&shader).unwrap();
        let barriers = shader.insts.iter().filter(|inst| matches!(inst.op, Op::Barrier(_)));
        assert_eq!(barriers.count(), 1, "the code is not multiplied");
        // One local names the next segment.
        (are_in_step, shader.locals.len() - 1)
    }

    #[test]
    fn invocations_in_step_share_their_counter() {
        assert_eq!(woven(64, "%groups.x"), (true, 1));
    }

    #[test]
    fn a_loop_that_may_skip_a_meeting_is_left_together_by_every_exit() {
        let are_in_step = |limit: &str| {
            let text = format!(
                "shader.comp[workgroup_size=8x1x1]
                %1: i32 = const 1
                %own: i32 = system.local_invocation_index
                %groups: i32x3 = system.num_workgroups
                %outer = block
                  %loop = loop %1
                    %counter: i32 = param
                    %skips: bool = ieq %counter, %groups.y
                    if %skips
                      break %outer
                    else
                    endif
                    %done: bool = ule {limit}, %counter
                    if %done
                      break %loop
                    else
                    endif
                    %next: i32 = iadd %counter, %1
                  endloop %next
                  barrier.workgroup
                endblock"
            );
            let shader = ir::parse(&text).unwrap();
            let segments = Segments::new(&shader, 4);
            let mut jumps = shader.iter().filter(|(_, inst)| matches!(inst.op, Op::Break(_)));
            assert!(!segments.are_in_step || jumps.all(|(jump, _)| segments.is_cut(jump)));
            segments.are_in_step
        };
        assert!(are_in_step("%groups.x") && !are_in_step("%own"));
    }

    #[test]
    fn a_varying_limit_or_a_partly_filled_thread_gives_each_its_own() {
        assert_eq!([woven(64, "%own"), woven(62, "%groups.x")], [(false, 2); 2]);
    }
}
