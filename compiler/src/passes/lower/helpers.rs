//! Helper invocations: they run only for their neighbours' derivatives, so must not write memory.
//!
//! The chip's discard ends a thread. A demoted invocation therefore sets a flag, and is discarded
//! once no derivative can follow.

use crate::ir::lowered::{Lowered, Special};
use crate::ir::{
    Alu, Builder, Effect, ImageOp, Inst, Op, Rewrite, Shader, Space, Src, Type, Value,
};
use crate::passes::emit::{Emit, append, contains, rewrite_with_prologue};

/// Whether an operation, not yet lowered, changes memory that outlives the invocation.
pub(crate) fn writes_memory(op: &Op) -> bool {
    match op {
        Op::Store(access) | Op::Atomic(_, access) => {
            matches!(access.space, Space::Storage | Space::Global)
        }
        Op::Image(image) => matches!(image.op, ImageOp::Store | ImageOp::Atomic(_)),
        _ => false,
    }
}

/// Whether a fragment shader needs helper invocations.
pub(crate) fn needs_helpers(shader: &Shader) -> bool {
    contains(shader, |op| op.effect() == Effect::Convergent)
}

/// Makes `inst`, if it writes memory, depend on a condition.
fn guard_writes(
    b: &mut Builder,
    inst: &Inst,
    allowed: impl FnOnce(&mut Builder) -> Src,
) -> Rewrite {
    if !writes_memory(&inst.op) {
        return Rewrite::Keep;
    }
    let allowed = allowed(b);
    b.guarded(allowed, inst.ty, |b| b.push(inst.clone()))
}

/// The last instruction at which a derivative may still be to come.
pub(super) fn last_derivative(shader: &Shader) -> Option<Value> {
    let (mut last, mut loops, mut in_loop) = (None, 0, false);
    for (value, inst) in shader.iter() {
        loops += i32::from(inst.op.is_loop()) - i32::from(inst.op == Op::EndLoop);
        let convergent = inst.op.effect() == Effect::Convergent;
        if convergent || in_loop {
            last = Some(value);
        }
        in_loop = loops > 0 && (in_loop || convergent);
    }
    last
}

/// The first place after the `last` derivative that every invocation passes. It may be the end.
pub(super) fn end_of_helping(shader: &Shader, last: Value) -> Value {
    let mut depth = 0;
    let place = shader.iter().position(|(value, inst)| {
        let is_outermost = depth == 0 && inst.op != Op::Param;
        depth += i32::from(inst.op.opens_region()) - i32::from(inst.op.closes_region());
        value > last && is_outermost
    });
    Value(place.unwrap_or(shader.insts.len()) as u32)
}

/// Run `locals_to_ssa` afterwards.
pub(crate) fn lower_helpers(shader: &mut Shader) -> bool {
    let last_derivative = last_derivative(shader);
    let concerns = |op: &Op| {
        matches!(op, Op::Demote | Op::IsHelper) || last_derivative.is_some() && writes_memory(op)
    };
    if !contains(shader, concerns) {
        return false;
    }
    let demoted = append(shader, |b| b.local(Type::BOOL, 1));
    let set = |b: &mut Builder, value| {
        let value = b.bool(value);
        b.store_local(demoted, value);
    };
    let is_helper = |b: &mut Builder| {
        let coverage = b.emit(Lowered::Special(Special::Coverage), Type::I32, &[]);
        let (uncovered, demoted) = (b.alu_imm(Alu::IEq, coverage, 0), b.load_local(demoted));
        b.or(uncovered, demoted)
    };
    let end = last_derivative.map(|last| end_of_helping(shader, last));
    let is_at_end = end.is_some_and(|end| end.index() == shader.insts.len());
    let discard_demoted = |b: &mut Builder| {
        let demoted = b.load_local(demoted);
        b.discard_if(demoted);
        set(b, false);
    };
    rewrite_with_prologue(
        shader,
        |b| set(b, false),
        |b, (), value, inst| {
            if Some(value) == end {
                discard_demoted(b);
            }
            match inst.op {
                Op::Demote if Some(value) < last_derivative => {
                    set(b, true);
                    Rewrite::Remove
                }
                Op::Demote => {
                    inst.op = Op::Discard;
                    Rewrite::Keep
                }
                Op::IsHelper if last_derivative.is_none() => Rewrite::Replace(b.bool(false)),
                Op::IsHelper => Rewrite::Replace(is_helper(b)),
                _ if last_derivative.is_none() => Rewrite::Keep,
                _ => guard_writes(b, inst, |b| {
                    let helper = is_helper(b);
                    b.not(helper)
                }),
            }
        },
    );
    if is_at_end {
        append(shader, discard_demoted);
    }
    true
}
