//! Simplifies control flow, so that values stay visible and later passes see few shapes.
//!
//! - An `if` on a constant becomes its arm.
//! - An `if` with an arm that breaks becomes `if c { ...; break }`, followed by the other arm.
//! - A loop that never repeats becomes a block.
//! - A block that only a few such `if`s leave becomes nested `if`s, or just its body.

use std::ops::Range;

use crate::ir::{Alu, Inst, Op, Shader, Src, Type, Value};
use crate::passes::copier::Copier;
use crate::passes::emit::contains;
use crate::passes::flow::{Flow, after_params, follows_break};

/// The exits of a block that are worth a nested `if` each.
const MAX_NESTED_EXITS: usize = 3;

/// A piece of the new shader.
enum Step {
    /// Whole constructs, to be simplified in turn.
    Simplify(Range<u32>),
    Copy(Range<u32>),
    /// An `if` on the opposite of this one's condition.
    Unless(Value),
    /// A marker in the place of an old one, without sources.
    Marker(Op, Value),
    /// A marker that passes what this jump did.
    Close(Op, Value),
    /// An `endif` that passes on the parameters after this marker.
    Forward(Value),
    /// The parameters after `marker` are what `jump` passes.
    Bind {
        marker: Value,
        jump: Value,
    },
}

pub(crate) fn simplify_control_flow(shader: &mut Shader) -> bool {
    if !contains(shader, Op::is_control) {
        return false;
    }
    let flow = Flow::new(shader);
    if !shader
        .iter()
        .any(|(value, inst)| inst.op.opens_region() && plan(shader, &flow, value).is_some())
    {
        return false;
    }
    let mut steps = vec![Step::Simplify(0..shader.insts.len() as u32)];
    let mut copier = Copier::new(shader);
    while let Some(step) = steps.pop() {
        match step {
            Step::Simplify(range) => {
                for value in range.clone().map(Value) {
                    let Some(plan) = plan(&copier.old, &flow, value) else {
                        copier.copy(value);
                        continue;
                    };
                    steps.push(Step::Simplify(
                        after_params(&copier.old, flow.end(value))..range.end,
                    ));
                    steps.extend(plan.into_iter().rev());
                    break;
                }
            }
            Step::Copy(range) => copier.copy_range(range),
            Step::Unless(marker) => {
                let mut branch = copier.old[marker].clone();
                // The old marker's name is free to stand for the negation.
                copier.append_as(marker, Inst::new(Alu::Not, Type::BOOL, &branch.srcs));
                branch.srcs[0] = Src::new(marker, Type::BOOL);
                copier.append(branch);
            }
            Step::Marker(op, old) => copier.append_as(old, Inst::new(op, Type::VOID, &[])),
            Step::Close(op, jump) => {
                copier.append(Inst::new(op, Type::VOID, &copier.old[jump].srcs));
            }
            Step::Forward(marker) => {
                let params: Vec<_> = copier.old.params(marker).map(|p| copier.old.src(p)).collect();
                copier.append(Inst::new(Op::EndIf, Type::VOID, &params));
            }
            Step::Bind { marker, jump } => copier.bind(marker, jump),
        }
    }
    *shader = copier.finish();
    true
}

/// What replaces the construct that starts at `value` and the parameters after it, if anything.
fn plan(shader: &Shader, flow: &Flow, value: Value) -> Option<Vec<Step>> {
    match shader[value].op {
        Op::If => plan_if(shader, flow, value),
        Op::Block => plan_block(shader, flow, value),
        Op::Loop(_) if follows_break(shader, flow.end(value)) => {
            let end = flow.end(value);
            Some(vec![
                Step::Bind { marker: value, jump: value },
                Step::Marker(Op::Block, value),
                Step::Simplify(after_params(shader, value)..end.0),
                Step::Marker(Op::EndBlock, end),
                Step::Copy(end.0 + 1..after_params(shader, end)),
            ])
        }
        _ => None,
    }
}

fn plan_if(shader: &Shader, flow: &Flow, start: Value) -> Option<Vec<Step>> {
    let (middle, end) = (flow.next(start), flow.end(start));
    let arm = |first| match first {
        true => Step::Simplify(start.0 + 1..middle.0),
        false => Step::Simplify(middle.0 + 1..end.0),
    };
    let results = |first| Step::Bind { marker: end, jump: if first { middle } else { end } };

    if let Some(condition) = shader.splat_constant(shader[start].srcs[0]) {
        return Some(vec![arm(condition != 0), results(condition != 0)]);
    }
    let first_breaks = follows_break(shader, middle);
    if is_exit(shader, flow, start) || !(first_breaks || follows_break(shader, end)) {
        return None;
    }
    Some(vec![
        if first_breaks { Step::Copy(start.0..start.0 + 1) } else { Step::Unless(start) },
        arm(first_breaks),
        Step::Marker(Op::Else, middle),
        Step::Marker(Op::EndIf, end),
        arm(!first_breaks),
        results(!first_breaks),
    ])
}

/// Whether the construct at `start` is an `if c { ...; break }` with nothing in its other arm.
pub(crate) fn is_exit(shader: &Shader, flow: &Flow, start: Value) -> bool {
    let Op::If = shader[start].op else { return false };
    let (middle, end) = (flow.next(start), flow.end(start));
    follows_break(shader, middle) && end.0 == middle.0 + 1 && shader[end].srcs.is_empty()
}

fn plan_block(shader: &Shader, flow: &Flow, start: Value) -> Option<Vec<Step>> {
    let end = flow.end(start);
    // The last jump is where the body falls out, unless that is a `break` from something else.
    let (exits, last) = match flow.jumps_to(end) {
        [exits @ .., last] if flow.parent(*last) == Some(start) => (exits, Some(*last)),
        exits => (exits, None),
    };
    let body_end = last.unwrap_or(end);
    if exits.is_empty() {
        let body = Step::Simplify(start.0 + 1..body_end.0);
        return Some(vec![body, Step::Bind { marker: end, jump: body_end }]);
    }
    if exits.len() > MAX_NESTED_EXITS {
        return None;
    }

    let (mut steps, mut position) = (Vec::new(), start.0 + 1);
    for &exit in exits {
        let branch = flow.parent(exit)?;
        if flow.parent(branch) != Some(start) || !is_exit(shader, flow, branch) {
            return None;
        }
        steps.extend([
            Step::Simplify(position..branch.0),
            Step::Copy(branch.0..branch.0 + 1),
            Step::Simplify(branch.0 + 1..exit.0),
            Step::Close(Op::Else, exit),
        ]);
        position = flow.end(branch).0 + 1;
    }
    let params = || Step::Copy(end.0 + 1..after_params(shader, end));
    steps.extend([
        Step::Simplify(position..body_end.0),
        Step::Close(Op::EndIf, body_end),
        params(),
    ]);
    for _ in 1..exits.len() {
        steps.extend([Step::Forward(end), params()]);
    }
    Some(steps)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::opt::simplify::simplify;
    use crate::passes::testing::{check, check_unchanged};

    #[test]
    fn a_constant_condition_leaves_its_arm() {
        let before = "
            %never: bool = ult %1, %0
            if %never
            else %1
              %y: i32 = not %in.y
            endif %y
            %x: i32 = param
            %out: i32 = iadd %x, %2";
        let fold_first = |shader: &mut Shader| simplify(shader) & simplify_control_flow(shader);
        check(fold_first, before, "%y: i32 = not %in.y\n%out: i32 = iadd %y, %2");
    }

    #[test]
    fn early_returns_become_nested_ifs() {
        let before = "
            %call = block
              if %p
                break %call, %1
              else
              endif
              if %q
                break %call, %2
              else
              endif
              break %call, %3
            endblock
            %out: i32 = param";
        let after = "
            if %p
            else %1
              if %q
              else %2
              endif %3
              %rest: i32 = param
            endif %rest
            %out: i32 = param";
        check(simplify_control_flow, before, after);
    }

    #[test]
    fn the_arm_that_breaks_comes_first_and_the_other_follows() {
        let before = "
            %loop = loop %0
              %i: i32 = param
              %more: bool = ult %i, %in.x
              if %more
                %sum: i32 = iadd %i, %2
              else %sum
                break %loop, %i
              endif
              %next: i32 = param
            endloop %next
            %out: i32 = param";
        let after = "
            %loop = loop %0
              %i: i32 = param
              %more: bool = ult %i, %in.x
              %done: bool = not %more
              if %done
                break %loop, %i
              else
              endif
              %sum: i32 = iadd %i, %2
            endloop %sum
            %out: i32 = param";
        check(simplify_control_flow, before, after);
        check_unchanged(simplify_control_flow, after);
    }
}
