//! Keeps every access to shared memory inside it, so that a wild index cannot fault.
//!
//! Unless an offset is sure to fit, it is clamped: a load's to the shader's last bytes, and a
//! write's to spare ones after them.

use super::memory::dropped_atomic;
use crate::ir::{Alu, AtomicOp, Builder, Inst, Op, Rewrite, Shader, Space, Value};
use crate::passes::bounds::Bounds;
use crate::passes::emit::contains;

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
        (bounds.of(inst.srcs[0]).most > last).then_some(last)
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
