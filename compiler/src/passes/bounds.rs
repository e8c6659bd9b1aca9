//! What can be known of 32-bit integers without running the shader: an upper bound, and how many
//! low bits are zero.
//!
//! One sweep finds both, from ids, constants, masks, the conditions around a value and the counters
//! of loops. It needs ids not to be lowered yet, and loops to test at their top.

use super::flow::{Flow, follows_break};
use crate::ir::{Alu, Inst, Op, Scalar, Shader, Src, SystemValue, Value};

pub(super) const MOST_SIGNED: u32 = i32::MAX as u32;
/// Sixteen times the workgroups that the driver allows along an axis.
const MOST_GROUPS: u32 = 1 << 20;
/// How far into `&&` and `||` a condition is followed.
const MAX_CONDITION_DEPTH: u32 = 4;

/// One lane, as an unsigned number.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Bound {
    pub(super) most: u32,
    pub(super) low_zeros: u32,
}

impl Bound {
    const UNKNOWN: Self = Self::up_to(u32::MAX);

    const fn up_to(most: u32) -> Self {
        Self { most, low_zeros: 0 }
    }

    fn either(self, other: Self) -> Self {
        Self { most: self.most.max(other.most), low_zeros: self.low_zeros.min(other.low_zeros) }
    }

    /// The bits that may be set.
    pub(super) fn bits(self) -> u32 {
        let below = u32::MAX.checked_shr(self.most.leading_zeros()).unwrap_or(0);
        below & u32::MAX.checked_shl(self.low_zeros).unwrap_or(0)
    }

    pub(super) fn is_natural(self) -> bool {
        self.most <= MOST_SIGNED
    }
}

/// Each lane of each value, at one point of the sweep.
pub(super) struct Bounds<'a> {
    shader: &'a Shader,
    flow: Flow,
    /// `None` for a parameter that no jump has reached yet.
    lanes: Vec<[Option<Bound>; 4]>,
    /// The lanes that conditions have bounded, and what they were before.
    narrowed: Vec<(Src, Bound)>,
    /// For each open region, the length of `narrowed` at its start.
    regions: Vec<usize>,
}

impl<'a> Bounds<'a> {
    pub(super) fn new(shader: &'a Shader) -> Self {
        let (flow, lanes) = (Flow::new(shader), vec![[None; 4]; shader.insts.len()]);
        Self { shader, flow, lanes, narrowed: Vec::new(), regions: Vec::new() }
    }

    /// The first lane of `src`.
    pub(super) fn of(&self, src: Src) -> Bound {
        let lane = self.lanes[src.value.index()].get(usize::from(src.swizzle.get(0)));
        lane.copied().flatten().unwrap_or(Bound::UNKNOWN)
    }

    fn lane_mut(&mut self, src: Src) -> Option<&mut Option<Bound>> {
        self.lanes[src.value.index()].get_mut(usize::from(src.swizzle.get(0)))
    }

    fn set(&mut self, src: Src, bound: Bound) {
        self.lane_mut(src).into_iter().for_each(|lane| *lane = Some(bound));
    }

    /// Moves past the next instruction.
    pub(super) fn step(&mut self, value: Value, inst: &Inst) {
        if !inst.op.is_control() {
            for lane in 0..if inst.ty.scalar == Scalar::I32 { inst.ty.lanes.min(4) } else { 0 } {
                self.lanes[value.index()][usize::from(lane)] = self.compute(inst, lane);
            }
            return;
        }
        match self.flow.destination(self.shader, value) {
            Some(head) if inst.op.is_loop() => self.enter_loop(head),
            Some(marker) if inst.op != Op::EndLoop => self.pass(inst, marker),
            _ => {}
        }
        if inst.op.closes_region() {
            let start = self.regions.pop().unwrap_or(0);
            for (src, bound) in self.narrowed.split_off(start).into_iter().rev() {
                self.set(src, bound);
            }
        }
        if inst.op.opens_region() {
            self.regions.push(self.narrowed.len());
        }
        let (branch, holds) = match inst.op {
            Op::If => (value, true),
            Op::Else => (self.flow.next(self.flow.next(value)), false),
            Op::EndIf if follows_break(self.shader, self.flow.next(self.flow.next(value))) => {
                (self.flow.next(value), false)
            }
            _ => return,
        };
        self.assume(branch, self.shader[branch].srcs[0], holds, MAX_CONDITION_DEPTH);
    }

    fn pass(&mut self, jump: &Inst, marker: Value) {
        for (param, &src) in self.shader.params(marker).zip(&jump.srcs) {
            for lane in 0..src.lanes() {
                let (new, param) = (self.of(src.lane(lane)), self.shader.src(param).lane(lane));
                if let Some(old) = self.lane_mut(param) {
                    *old = Some(old.map_or(new, |old| old.either(new)));
                }
            }
        }
    }

    /// A parameter keeps its low zeros if its steps have them, and its bound if it only shrinks.
    fn enter_loop(&mut self, head: Value) {
        for (param, &first) in self.shader.params(head).zip(&self.shader[head].srcs) {
            let (counter, first) = (self.shader.src(param), self.of(first));
            let bound = match self.stepping(counter, head) {
                Some((Alu::IAdd, step)) => {
                    Bound { most: u32::MAX, low_zeros: first.low_zeros.min(step.trailing_zeros()) }
                }
                Some((Alu::UShr | Alu::UDiv, _)) => Bound::up_to(first.most),
                _ => continue,
            };
            self.set(counter, bound);
        }
    }

    /// The operation and constant that take a parameter of the loop at `head` to its next value.
    fn stepping(&self, counter: Src, head: Value) -> Option<(Alu, u32)> {
        let shader = self.shader;
        let position = shader.params(head).position(|param| shader.src(param) == counter)?;
        let next = *shader[self.flow.end(head)].srcs.get(position)?;
        let (op, &[from, step]) = (shader[next.value].alu()?, &shader[next.value].srcs[..]) else {
            return None;
        };
        let is_counter =
            counter.ty == Scalar::I32.x(1) && op.is_per_lane() && next.through(from) == counter;
        is_counter.then(|| Some((op, shader.splat_constant(next.through(step))? as u32)))?
    }

    fn compute(&self, inst: &Inst, lane: u8) -> Option<Bound> {
        let (size, axis) = (self.shader.modes.workgroup_size, usize::from(lane));
        let count = match inst.op {
            Op::Const(bits) => {
                let most = bits[axis] as u32;
                return Some(Bound { most, low_zeros: most.trailing_zeros() });
            }
            Op::Vec => return Some(self.of(inst.srcs[axis])),
            Op::Alu(op) if op.is_per_lane() => return self.arithmetic(op, inst, lane),
            Op::System(SystemValue::LocalInvocationId) => size?[axis],
            Op::System(SystemValue::LocalInvocationIndex) => {
                size?.into_iter().try_fold(1, u32::checked_mul)?
            }
            Op::System(SystemValue::WorkgroupId) => MOST_GROUPS,
            Op::System(SystemValue::GlobalInvocationId) => size?[axis].checked_mul(MOST_GROUPS)?,
            _ => return None,
        };
        count.checked_sub(1).map(Bound::up_to)
    }

    fn arithmetic(&self, op: Alu, inst: &Inst, lane: u8) -> Option<Bound> {
        let source = |index: usize| inst.srcs[index.min(inst.srcs.len() - 1)].lane(lane);
        let (a, b) = (self.of(source(0)), self.of(source(1)));
        let constant = self.shader.splat_constant(source(1)).map(|bits| bits as u32);
        let (shared_zeros, natural) = (a.either(b).low_zeros, a.is_natural() && b.is_natural());
        let count = constant.filter(|&count| count < 32);
        let (most, low_zeros) = match op {
            Alu::IAdd => (a.most.checked_add(b.most), shared_zeros),
            Alu::ISub => (None, shared_zeros),
            Alu::IMul => (a.most.checked_mul(b.most), a.low_zeros + b.low_zeros),
            Alu::Shl => {
                let factor = 1u32.checked_shl(b.most);
                (factor.and_then(|it| a.most.checked_mul(it)), a.low_zeros + count.unwrap_or(0))
            }
            Alu::SShr if !a.is_natural() => return None,
            Alu::UShr | Alu::SShr => {
                let low_zeros = count.map_or(0, |count| a.low_zeros.saturating_sub(count));
                (Some(a.most >> count.unwrap_or(0)), low_zeros)
            }
            Alu::SDiv | Alu::SRem | Alu::SMin | Alu::SMax if !natural => return None,
            Alu::UDiv | Alu::SDiv => (a.most.checked_div(constant?), 0),
            Alu::URem | Alu::SRem => (Some(a.most.min(constant?.checked_sub(1)?)), 0),
            Alu::And => {
                let most = a.most.min(b.most).min(a.bits() & b.bits());
                (Some(most), a.low_zeros.max(b.low_zeros))
            }
            Alu::Or | Alu::Xor => (Some(a.bits() | b.bits()), shared_zeros),
            Alu::UMin | Alu::SMin => (Some(a.most.min(b.most)), shared_zeros),
            Alu::UMax | Alu::SMax => return Some(a.either(b)),
            Alu::Select => return Some(b.either(self.of(source(2)))),
            Alu::U2U => (u32::try_from(source(0).scalar().mask()).ok(), 0),
            _ => return None,
        };
        Some(Bound { most: most.unwrap_or(u32::MAX), low_zeros: low_zeros.min(32) })
    }

    /// Learns from a `condition` of the `if` at `branch`, until the open region ends.
    fn assume(&mut self, branch: Value, condition: Src, holds: bool, depth: u32) {
        let test = &self.shader[condition.value];
        let (Some(op), 1..) = (test.alu(), depth) else { return };
        let part = |at: usize| condition.through(test.srcs[at]);
        match (op, holds) {
            (Alu::Not, _) => return self.assume(branch, part(0), !holds, depth - 1),
            (Alu::And, true) | (Alu::Or, false) => {
                return (0..2).for_each(|at| self.assume(branch, part(at), holds, depth - 1));
            }
            (Alu::ULt | Alu::ULe | Alu::SLt | Alu::SLe, _) if part(0).scalar() == Scalar::I32 => {}
            _ => return,
        }
        let [less, more] = if holds { [0, 1] } else { [1, 0] }.map(part);
        let is_strict = matches!(op, Alu::ULt | Alu::SLt) == holds;
        let is_signed = matches!(op, Alu::SLt | Alu::SLe);
        let limit = self.of(more).most.min(if is_signed { MOST_SIGNED } else { u32::MAX });
        let most = limit.saturating_sub(is_strict.into());
        if !is_signed || self.of(less).is_natural() || !holds && self.counts_up(less, branch, most)
        {
            self.narrow(less, most);
            self.narrow(more, if is_signed { MOST_SIGNED } else { u32::MAX });
        }
    }

    fn narrow(&mut self, src: Src, most: u32) {
        let old = self.of(src);
        if most < old.most {
            self.narrowed.push((src, old));
            self.set(src, Bound { most, ..old });
        }
    }

    /// Whether `counter` is never negative, in a loop that `exit` leaves once it is above `most`.
    fn counts_up(&self, counter: Src, exit: Value, most: u32) -> bool {
        let shader = self.shader;
        let check = || {
            let head = self.flow.parent(exit).filter(|&head| shader[head].op.is_loop())?;
            let (Alu::IAdd, step) = self.stepping(counter, head)? else { return None };
            let first = self.of(shader[head].srcs[counter.value.index() - head.index() - 1]);
            Some(first.is_natural() && most.checked_add(step)? <= MOST_SIGNED)
        };
        follows_break(shader, self.flow.next(exit)) && check() == Some(true)
    }
}
