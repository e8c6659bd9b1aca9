//! Runs several invocations in each thread: for workgroups that do not fit, and for subgroups.
//!
//! Barriers, subgroup operations and derivatives are *meetings*. They, and the markers of the
//! constructs around them, cut the shader into *segments*. The thread takes the segments in order,
//! running each for one invocation after another: in a loop, or in copies if it is short. What they
//! have in common is computed once, before that, and any other value that is used outside its segment
//! lives in a local with an element for each invocation.
//!
//! Where the invocations are sure to stay in step, the constructs around meetings stay as they are.
//! Otherwise each has a variable that names its next segment. Then `if`s and blocks need no
//! branches, a loop repeats while anyone waits at its head, and invocations come together again as
//! early as they can.

mod meetings;
mod segments;

use std::ops::Range;

use rustc_hash::FxHashMap;

use self::segments::{Kind, Segments, is_exchange};
use super::tables::Tables;
use super::workgroup::{Invocation, has_subgroup_ops};
use crate::abi::Workgroup;
use crate::ir::lowered::{Lowered, Memory, Transfer};
use crate::ir::{Alu, Builder, Inst, LocalId, Op, Scope, Shader, Src, Srcs, Trips, Type, Value};
use crate::passes::copier::Copier;
use crate::passes::flow::after_params;

/// The instructions that all of a thread's invocations may take if each has its own.
const MAX_UNROLLED: usize = 512;
/// The same with subgroup operations, which meet so often that the stack would cost them the most.
const MAX_UNROLLED_SUBGROUPS: usize = 2048;
/// The instructions of a segment that is unrolled whatever the rest are.
const MAX_SHORT_SEGMENT: usize = 12;
/// The next segment of an invocation that does not exist.
const NOWHERE: u32 = u32::MAX;

/// One invocation's way through a segment.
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
    is_only_thread: bool,
    /// Every segment without a loop is unrolled.
    is_short: bool,
    first: Invocation,
    /// Bytes of stack that one invocation has.
    stack_bytes: u32,
    next_segment: LocalId,
    homes: FxHashMap<Value, LocalId>,
    /// What the invocations have offered to each subgroup operation or derivative.
    offers: FxHashMap<Value, LocalId>,
}

/// Needs memory and textures to be lowered. Leaves locals that are indexed at run time.
pub(crate) fn weave_invocations(
    shader: &mut Shader,
    tables: &mut Tables,
    workgroup: &Workgroup,
) -> bool {
    let per_thread = workgroup.invocations_per_thread;
    let most = if has_subgroup_ops(shader) { MAX_UNROLLED_SUBGROUPS } else { MAX_UNROLLED };
    let is_short = shader.insts.len() * per_thread as usize <= most;
    let segments = Segments::new(shader, per_thread);
    let stack_bytes = shader.private_size.next_multiple_of(16);
    shader.private_size = stack_bytes * per_thread;
    let mut copier = Copier::new(shader);
    let next_segment = copier.b.local(Type::I32, per_thread);
    let (homes, offers) = Default::default();
    let first = Invocation::first(&mut copier.b, workgroup);
    let mut weaver = Weaver {
        copier,
        tables,
        segments,
        per_thread,
        is_only_thread: workgroup.threads == [1; 3],
        is_short,
        first,
        stack_bytes,
        next_segment,
        homes,
        offers,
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
                let before_cut =
                    (is_cut || is_exchange(&inst.op)) && (inst.op, position) != (Op::Shuffle, 1);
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
            self.receive_in_common(segment);
            self.prepare_offers(position..end + u32::from(cut.is_some()));
            self.copy_common(position..end);
            let is_unrolled = self.is_unrolled(position..end);
            self.for_each_waiting(segment, is_unrolled, |weaver, turn| {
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
                barrier @ Op::Barrier(Scope::Workgroup) if !self.is_only_thread => {
                    let reached = match self.segments.flow.parent(cut) {
                        Some(_) if !self.segments.are_in_step => self.anyone_waits(segment + 1),
                        _ => self.copier.b.bool(true),
                    };
                    self.copier.b.if_then(reached, |b| _ = b.effect(barrier, &[]));
                }
                Op::Barrier(_) => _ = self.copier.b.effect(Op::MemoryBarrier, &[]),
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
                op if !self.is_common(value) || is_exchange(&op) => {}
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

    /// Whether each invocation gets its own copy of a segment, in which its number is a constant.
    fn is_unrolled(&self, range: Range<u32>) -> bool {
        let own = range.map(Value).filter(|&value| !self.is_common(value));
        let ops = own.map(|value| self.copier.old[value].op);
        !self.tables.options.debug.no_optimize
            && (self.is_short
                || ops.clone().count() <= MAX_SHORT_SEGMENT && self.segments.are_in_step)
            && !ops.clone().any(|op| op.is_loop())
    }

    fn for_each_waiting(
        &mut self,
        segment: u32,
        is_unrolled: bool,
        body: impl Fn(&mut Self, Turn),
    ) {
        if self.copier.b.has_jumped() {
            return;
        }
        let take_turn = |weaver: &mut Self, number| {
            let b = &mut weaver.copier.b;
            let waits = if weaver.segments.are_in_step {
                b.bool(true)
            } else {
                let next = load(b, weaver.next_segment, number);
                b.alu_imm(Alu::IEq, next, segment.into())
            };
            b.effect(Op::If, &[waits]);
            let block = b.effect(Op::Block, &[]);
            body(weaver, Turn { segment, number, block });
            for marker in [Op::EndBlock, Op::Else, Op::EndIf] {
                weaver.copier.b.close(marker, &[]);
            }
        };
        if is_unrolled {
            for number in 0..self.per_thread {
                let number = self.copier.b.u32(number);
                take_turn(self, number);
            }
            return;
        }
        let first = self.copier.b.u32(0);
        let head = self.copier.b.effect(Op::LOOP, &[first]);
        let number = self.copier.b.param(Type::I32);
        take_turn(self, number);
        let b = &mut self.copier.b;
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
        if let Op::Reduce { .. } = self.copier.old[value].op {
            return self.offer(turn, value);
        }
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
            let is_exchange = is_exchange(&self.copier.old[value].op);
            if self.is_common(value) && !is_exchange {
                continue;
            }
            if self.copier.old[value].op != Op::Param {
                homeward.drain(..).for_each(|(old, new)| self.send_home(turn, old, new));
            }
            if is_exchange {
                self.offer(turn, value);
                continue;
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
        let mut srcs = Srcs::new();
        if is_exchange(&op) {
            self.offer(turn, jump);
        } else {
            srcs = self.read_srcs(turn, jump);
        }
        let destination = self.segments.flow.destination(&self.copier.old, jump).unwrap_or(jump);
        for (param, &src) in self.copier.old.params(destination).zip(&srcs) {
            self.send_home(turn, param, src);
        }
        if self.segments.are_in_step {
            return;
        }
        let b = &mut self.copier.b;
        let mut next = b.u32(self.segments.of[destination.index()]);
        if op == Op::If {
            let otherwise = b.u32(self.segments.of[self.segments.flow.next(jump).index()]);
            next = b.select(srcs[0], next, otherwise);
        }
        store(b, self.next_segment, turn.number, next);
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
        let threads = [invocations.div_ceil(4), 1, 1];
        let workgroup = Workgroup { threads, invocations_per_thread: 4, ..Workgroup::default() };
        weave_invocations(&mut shader, &mut Tables::new(&options), &workgroup);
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
