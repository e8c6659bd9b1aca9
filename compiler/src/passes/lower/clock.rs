//! The subgroup clock. The chip has none that a shader can read, so each thread counts the
//! instructions that it passes. A subgroup shares a thread, and with it the count.

use crate::ir::{Alu, Builder, Effect, Op, Rewrite, Scalar, Shader, Type};
use crate::passes::emit::{append, contains, rewrite_with_prologue};

/// Run `locals_to_ssa` afterwards.
pub(crate) fn lower_clock(shader: &mut Shader) -> bool {
    if !contains(shader, |op| matches!(op, Op::Clock)) {
        return false;
    }
    let clock = append(shader, |b| b.local(Type::I64, 1));
    let start = |b: &mut Builder| {
        let zero = b.splat(Type::I64, 0);
        b.store_local(clock, zero);
    };
    let mut uncounted = 0;
    rewrite_with_prologue(shader, start, |b, (), _, inst| {
        if matches!(inst.op, Op::Const(_) | Op::Undef | Op::Param) || b.has_jumped() {
            return Rewrite::Keep;
        }
        uncounted += 1;
        if inst.op != Op::Clock && inst.op.effect() != Effect::Control {
            return Rewrite::Keep;
        }
        let before = b.load_local(clock);
        let now = b.alu_imm(Alu::IAdd, before, std::mem::take(&mut uncounted));
        b.store_local(clock, now);
        if inst.op == Op::Clock {
            Rewrite::Replace(b.bitcast(now, Scalar::I32))
        } else {
            Rewrite::Keep
        }
    });
    true
}
