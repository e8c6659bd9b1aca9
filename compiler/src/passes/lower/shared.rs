//! Keeps every access to shared memory inside it, so that a wild index cannot fault.
//!
//! Unless an offset is sure to fit, it is clamped: a load's to the shader's last bytes, and a
//! write's to spare ones after them. One sweep finds an upper bound for each integer, from local
//! ids, constants, masks, the conditions around it and the counters of loops.

use super::memory::dropped_atomic;
use crate::ir::{
    Alu, AtomicOp, Builder, Inst, Op, Rewrite, Scalar, Shader, Space, Src, SystemValue, Value,
};
use crate::passes::emit::contains;
use crate::passes::flow::{Flow, follows_break};

const UNKNOWN: u32 = u32::MAX;
const MOST_SIGNED: u32 = i32::MAX as u32;

/// Needs ids and memory not to be lowered yet. A kernel's shared memory has no size until dispatch.
pub(crate) fn bound_shared_offsets(shader: &mut Shader) -> bool {
    let is_shared = |op: &Op| {
        matches!(op, Op::Load(access) | Op::Store(access) | Op::Atomic(_, access)
            if access.space == Space::Shared)
    };
    if shader.modes.kernel || !contains(shader, is_shared) {
        return false;
    }
    let mut bounds = Bounds::new(shader);
    let clamp = |(value, inst): (Value, &Inst)| {
        bounds.step(value, inst);
        let last = last_offset(shader, inst)?;
        (bounds.of(inst.srcs[0]) > last).then_some(last)
    };
    let clamps: Vec<Option<u32>> = shader.iter().map(clamp).collect();
    let spare = shader.shared_size.next_multiple_of(16);
    clamps.iter().any(Option::is_some)
        && shader.rewrite(|b, value, inst| {
            let Some(last) = clamps[value.index()] else { return Rewrite::Keep };
            let offset = inst.srcs[0];
            let mut clamp = |b: &mut Builder, most: u32| {
                inst.srcs[0] = b.alu_imm(Alu::UMin, offset, most.into());
            };
            match inst.op {
                Op::Load(_) => clamp(b, last),
                // A loop may wait for their result, which spare bytes would never give.
                Op::Atomic(op @ (AtomicOp::Exchange | AtomicOp::CompareExchange), _) => {
                    clamp(b, last);
                    let fits = b.alu_imm(Alu::ULe, offset, last.into());
                    let dropped = |b: &mut Builder| dropped_atomic(b, op, &inst.srcs[1..]);
                    return Rewrite::Replace(b.if_else(fits, |b| b.push(inst.clone()), dropped));
                }
                _ => {
                    clamp(b, spare);
                    b.shader.shared_size =
                        b.shader.shared_size.max(spare + inst.srcs[1].ty.bytes());
                }
            }
            Rewrite::Keep
        })
}

/// The highest offset at which `inst` fits, if it accesses shared memory.
fn last_offset(shader: &Shader, inst: &Inst) -> Option<u32> {
    let (access, ty) = match inst.op {
        Op::Load(access) | Op::Atomic(_, access) => (access, inst.ty),
        Op::Store(access) => (access, inst.srcs.last()?.ty),
        _ => return None,
    };
    let last = shader.shared_size.saturating_sub(ty.bytes());
    (access.space == Space::Shared).then_some(last & u32::from(access.align).wrapping_neg())
}

/// The most that each lane of each value can be, as an unsigned number, at one point of the sweep.
struct Bounds<'a> {
    shader: &'a Shader,
    flow: Flow,
    most: Vec<[u32; 4]>,
    /// The lanes that conditions have bounded, and what they were before.
    narrowed: Vec<(Src, u32)>,
    /// For each open region, the length of `narrowed` at its start.
    regions: Vec<usize>,
}

impl<'a> Bounds<'a> {
    fn new(shader: &'a Shader) -> Self {
        let (flow, most) = (Flow::new(shader), vec![[UNKNOWN; 4]; shader.insts.len()]);
        Self { shader, flow, most, narrowed: Vec::new(), regions: Vec::new() }
    }

    /// The most that the first lane of `src` can be.
    fn of(&self, src: Src) -> u32 {
        *self.most[src.value.index()].get(usize::from(src.swizzle.get(0))).unwrap_or(&UNKNOWN)
    }

    fn set(&mut self, src: Src, most: u32) {
        let lane = self.most[src.value.index()].get_mut(usize::from(src.swizzle.get(0)));
        lane.into_iter().for_each(|lane| *lane = most);
    }

    fn step(&mut self, value: Value, inst: &Inst) {
        if inst.op.closes_region() {
            let start = self.regions.pop().unwrap_or(0);
            for (src, most) in self.narrowed.split_off(start).into_iter().rev() {
                self.set(src, most);
            }
        }
        if inst.op.opens_region() {
            self.regions.push(self.narrowed.len());
        }
        match inst.op {
            Op::If => self.assume(value, true),
            Op::Else => self.assume(self.flow.next(self.flow.next(value)), false),
            Op::EndIf => {
                let start = self.flow.next(value);
                if follows_break(self.shader, self.flow.next(start)) {
                    self.assume(start, false);
                }
            }
            _ if inst.ty.scalar == Scalar::I32 => {
                for lane in 0..inst.ty.lanes.min(4) {
                    self.most[value.index()][usize::from(lane)] =
                        self.compute(inst, lane).unwrap_or(UNKNOWN);
                }
            }
            _ => {}
        }
    }

    fn compute(&self, inst: &Inst, lane: u8) -> Option<u32> {
        let size = self.shader.modes.workgroup_size;
        let source = |index: usize| self.of(inst.srcs[index].lane(lane));
        let constant =
            |index: usize| Some(self.shader.splat_constant(inst.srcs[index].lane(lane))? as u32);
        match inst.op {
            Op::Const(bits) => Some(bits[usize::from(lane)] as u32),
            Op::Vec => Some(self.of(inst.srcs[usize::from(lane)])),
            Op::System(SystemValue::LocalInvocationId) => size?[usize::from(lane)].checked_sub(1),
            Op::System(SystemValue::LocalInvocationIndex) => {
                size?.into_iter().try_fold(1, u32::checked_mul)?.checked_sub(1)
            }
            Op::Alu(Alu::IAdd) => source(0).checked_add(source(1)),
            Op::Alu(Alu::IMul) => source(0).checked_mul(source(1)),
            Op::Alu(Alu::Shl) => source(0).checked_mul(1u32.checked_shl(source(1))?),
            Op::Alu(Alu::UShr) => source(0).checked_shr(constant(1).unwrap_or(0)),
            Op::Alu(Alu::UDiv) => source(0).checked_div(constant(1)?),
            Op::Alu(Alu::URem) => constant(1)?.checked_sub(1),
            Op::Alu(Alu::And | Alu::UMin) => Some(source(0).min(source(1))),
            Op::Alu(Alu::Or | Alu::Xor) => (source(0) | source(1))
                .checked_add(1)?
                .checked_next_power_of_two()
                .map(|power| power - 1),
            Op::Alu(Alu::Select) => Some(source(1).max(source(2))),
            _ => None,
        }
    }

    /// Learns from the condition of the `if` at `branch`, until the open region ends.
    fn assume(&mut self, branch: Value, holds: bool) {
        let condition = self.shader[branch].srcs[0];
        let test = &self.shader[condition.value];
        let Some(op @ (Alu::ULt | Alu::ULe | Alu::SLt | Alu::SLe)) = test.alu() else { return };
        let [less, more] =
            if holds { [0, 1] } else { [1, 0] }.map(|at| condition.through(test.srcs[at]));
        let is_strict = matches!(op, Alu::ULt | Alu::SLt) == holds;
        let most = self.of(more).saturating_sub(is_strict.into());
        let is_unsigned = matches!(op, Alu::ULt | Alu::ULe)
            || self.of(more) <= MOST_SIGNED
                && (self.of(less) <= MOST_SIGNED || !holds && self.counts_up(less, branch, most));
        if less.scalar() == Scalar::I32 && is_unsigned && most < self.of(less) {
            self.narrowed.push((less, self.of(less)));
            self.set(less, most);
        }
    }

    /// Whether `counter` is never negative, in a loop that `exit` leaves once it is above `most`.
    fn counts_up(&self, counter: Src, exit: Value, most: u32) -> bool {
        let shader = self.shader;
        let check = || {
            let head = self.flow.parent(exit).filter(|&head| shader[head].op.is_loop())?;
            let position = shader.params(head).position(|param| shader.src(param) == counter)?;
            let next = *shader[self.flow.end(head)].srcs.get(position)?;
            let sum = Some(&shader[next.value]).filter(|sum| sum.alu() == Some(Alu::IAdd))?;
            let [from, step] = [0, 1].map(|at| next.through(sum.srcs[at]));
            let highest = most.checked_add(shader.splat_constant(step)? as u32)?;
            let first = self.of(shader[head].srcs[position]);
            Some(from == counter && highest.max(first) <= MOST_SIGNED)
        };
        follows_break(shader, self.flow.next(exit)) && check() == Some(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir;

    /// Whether a word of 256 bytes is clamped, when `body` stores to it at `%at`.
    fn is_clamped(body: &str) -> bool {
        let body = body.replace("STORE", "%offset: i32 = shl %at, %2\nstore.shared %offset, %0");
        let text = format!(
            "shader.comp[workgroup_size=8x8x1]
            %0: i32 = const 0
            %1: i32 = const 1
            %2: i32 = const 2
            %63: i32 = const 63
            %me: i32 = system.local_invocation_index
            %wild: i32 = load.shared %0
            {body}"
        );
        let mut shader = Shader { shared_size: 256, ..ir::parse(&text).unwrap() };
        let changed = bound_shared_offsets(&mut shader);
        ir::validate(&shader).unwrap();
        changed
    }

    #[test]
    fn ids_and_masks_need_no_clamp_unless_they_reach_past_the_end() {
        assert!(!is_clamped("%at: i32 = iadd %me, %0\nSTORE"));
        assert!(!is_clamped("%at: i32 = and %wild, %63\nSTORE"));
        assert!(is_clamped("%at: i32 = iadd %me, %1\nSTORE"));
        assert!(is_clamped("%at: i32 = isub %me, %1\nSTORE"));
    }

    #[test]
    fn a_condition_bounds_only_its_own_arm_and_only_from_above() {
        let access = "%at: i32 = iadd %wild, %1\nSTORE";
        let test = |op| format!("%c: bool = {op} %wild, %63\nif %c");
        assert!(!is_clamped(&format!("{}\n{access}\nelse\nendif", test("ult"))));
        assert!(is_clamped(&format!("{}\n{access}\nelse\nendif", test("ule"))));
        assert!(is_clamped(&format!("{}\n{access}\nelse\nendif", test("slt"))));
        assert!(is_clamped(&format!("{}\nelse\n{access}\nendif", test("ult"))));
        assert!(is_clamped(&format!("{}\nelse\nendif\n{access}", test("ult"))));
    }

    #[test]
    fn a_counter_is_bounded_if_it_cannot_start_below_zero() {
        let from = |first| {
            format!(
                "%loop = loop {first}
                  %at: i32 = param
                  %done: bool = slt %63, %at
                  if %done
                    break %loop
                  else
                  endif
                  STORE
                  %next: i32 = iadd %at, %1
                endloop %next"
            )
        };
        assert!(!is_clamped(&from("%me")));
        assert!(is_clamped(&from("%wild")));
    }
}
