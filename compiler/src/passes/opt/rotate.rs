//! Moves a loop's exit test from its top to its bottom, where one branch both tests and repeats.
//! A copy of the test guards the first trip, and usually folds away. If the test loads its bound,
//! value numbering then leaves that load outside the loop.

use super::control_flow::is_exit;
use crate::ir::{Effect, Inst, Op, Scalar, Shader, Srcs, Trips, Type, Value};
use crate::passes::copier::Copier;
use crate::passes::emit::contains;
use crate::passes::flow::{Flow, after_params, follows_break};

/// The instructions of a test that are worth a copy, and those of them that may then run twice a trip.
const MAX_TEST: usize = 48;
const MAX_REPEATED: usize = 4;

pub(crate) fn rotate_loops(shader: &mut Shader) -> bool {
    if !contains(shader, Op::is_loop) {
        return false;
    }
    let flow = Flow::new(shader);
    if !shader.iter().any(|(value, _)| exit_at_top(shader, &flow, value).is_some()) {
        return false;
    }
    let mut copier = Copier::new(shader);
    let mut value = Value(0);
    while value.index() < copier.old.insts.len() {
        let head = if copier.old[value].op == Op::EndLoop { flow.next(value) } else { value };
        let Some(exit) = exit_at_top(&copier.old, &flow, head) else {
            copier.copy(value);
            value.0 += 1;
            continue;
        };
        let (test, body) = (after_params(&copier.old, head), flow.end(exit).0 + 1);
        let params =
            |old: &Shader, marker| old.params(marker).map(|param| old.src(param)).collect::<Srcs>();
        copier.bind(head, value);
        if value == head {
            copier.append_as(head, Inst::new(Op::Block, Type::VOID, &[]));
            copier.copy_range(test..body);
            if let Op::Loop(trips) = &mut copier.old[head].op {
                *trips = Trips::at_most(trips.once_rotated);
            }
            copier.copy_range(head.0..exit.0);
            value.0 = body;
        } else {
            let results = value.0 + 1..after_params(&copier.old, value);
            copier.copy_range(test..body);
            copier.append(Inst::new(Op::EndLoop, Type::VOID, &params(&copier.old, head)));
            copier.copy_range(results.clone());
            copier.append(Inst::new(Op::EndBlock, Type::VOID, &params(&copier.old, value)));
            value.0 = results.start;
        }
    }
    *shader = copier.finish();
    true
}

/// The `if c { break }` that a loop starts with, after a few instructions, if more follows.
fn exit_at_top(shader: &Shader, flow: &Flow, head: Value) -> Option<Value> {
    if !shader[head].op.is_loop() || follows_break(shader, flow.end(head)) {
        return None;
    }
    let test = &shader.insts[after_params(shader, head) as usize..];
    let is_repeatable =
        |inst: &&Inst| matches!(inst.op.effect(), Effect::Pure | Effect::ReadsConstant);
    let test = &test[..test.iter().take_while(is_repeatable).count()];
    let exit = Value(after_params(shader, head) + test.len() as u32);
    // A comparison costs nothing more, since the body has no use for it.
    let is_repeated = |inst: &&Inst| !inst.srcs.is_empty() && inst.ty.scalar != Scalar::Bool;
    let is_short =
        test.len() <= MAX_TEST && test.iter().filter(is_repeated).count() <= MAX_REPEATED;
    let only_leaves =
        is_exit(shader, flow, exit) && shader[Value(exit.0 + 1)].op == Op::Break(head);
    (is_short && only_leaves && flow.end(exit).0 + 1 < flow.end(head).0).then_some(exit)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::after;

    #[test]
    fn the_test_moves_to_the_bottom_and_no_trip_is_gained_or_lost() {
        let body = "
            %loop = loop %0, %1
              %i: i32 = param
              %total: i32 = param
              %doubled: i32 = iadd %i, %i
              %done: bool = ule %in.y, %doubled
              if %done
                break %loop, %total
              else
              endif
              %next: i32 = iadd %i, %1
              %sum: i32 = iadd %total, %doubled
            endloop %next, %sum
            %out: i32 = param";
        let shader = after(rotate_loops, body);
        let end = shader.insts.iter().position(|inst| inst.op == Op::EndLoop).unwrap();
        assert_eq!(shader.insts[end - 1].op, Op::EndIf);
    }
}
