//! A loop's exits, and what their conditions say.

use crate::formula::{Sign, Test};
use crate::ir::{Alu, Op, Shader, Src, Value};
use crate::passes::flow::Flow;

/// How deep to look into a condition for comparisons.
const MAX_DEPTH: u32 = 6;

/// The `if`s that leave the loop at `head` and that every way round it passes.
pub(super) fn unavoidable_exits(shader: &Shader, flow: &Flow, head: Value) -> Vec<Value> {
    let mut exits = Vec::new();
    // An open block's first jump to its end, past which nothing in it is unavoidable, and that end.
    // The earliest jump is last.
    let mut blocks: Vec<(Value, Value)> = Vec::new();
    let mut value = Value(head.0 + 1);
    while value < flow.end(head) {
        let op = shader[value].op;
        let last = if matches!(op, Op::If | Op::Loop(_)) { flow.end(value) } else { value };
        if let Some((_, end)) = blocks.pop_if(|(first_jump, _)| *first_jump <= last) {
            value = Value(end.0 + 1);
            continue;
        }
        match op {
            Op::Block => {
                let end = flow.end(value);
                let first_jump = flow.jumps_to(end).first().copied().unwrap_or(end);
                if blocks.last().is_none_or(|&(earliest, _)| first_jump < earliest) {
                    blocks.push((first_jump, end));
                }
            }
            Op::If => {
                let arm_end = shader[Value(flow.next(value).0 - 1)].op;
                if matches!(arm_end, Op::Break(target) if target <= head) {
                    exits.push(value);
                }
            }
            _ => {}
        }
        value = Value(last.0 + 1);
    }
    exits
}

/// A comparison of two lanes that is known to hold.
#[derive(Clone, Copy)]
pub(super) struct Comparison {
    pub(super) tested: Src,
    pub(super) test: Test,
    pub(super) limit: Src,
    pub(super) sign: Sign,
    pub(super) relaxed: bool,
}

impl Comparison {
    fn mirrored(self) -> Self {
        let test = match self.test {
            Test::Below { or_equal } => Test::Above { or_equal },
            Test::Above { or_equal } => Test::Below { or_equal },
            Test::Differs => Test::Differs,
        };
        Self { tested: self.limit, test, limit: self.tested, ..self }
    }
}

/// The comparisons that follow from whether the condition of an `if` holds, each both ways round.
pub(super) fn comparisons(
    shader: &Shader,
    flow: &Flow,
    branch: Value,
    holds: bool,
) -> Vec<Comparison> {
    let mut found = Vec::new();
    let mut note = |comparison: Comparison| found.extend([comparison, comparison.mirrored()]);
    implied(shader, flow, (shader[branch].srcs[0], holds), MAX_DEPTH, &mut note);
    found
}

fn implied(
    shader: &Shader,
    flow: &Flow,
    (condition, holds): (Src, bool),
    depth: u32,
    note: &mut impl FnMut(Comparison),
) {
    let Some(depth) = depth.checked_sub(1) else { return };
    let inst = &shader[condition.value];
    let src = |position: usize| condition.through(inst.srcs[position]);
    let mut follow = |src, holds| implied(shader, flow, (src, holds), depth, note);
    let (sign, or_equal) = match inst.op {
        Op::Alu(Alu::Not) => return follow(src(0), !holds),
        Op::Alu(op @ (Alu::And | Alu::Or)) if (op == Alu::And) == holds => {
            return [src(0), src(1)].into_iter().for_each(|src| follow(src, holds));
        }
        Op::Param => {
            let facts = short_circuit(shader, flow, condition, holds);
            return facts.into_iter().flatten().for_each(|(src, holds)| follow(src, holds));
        }
        Op::Alu(Alu::ULt) => (Sign::Unsigned, Some(false)),
        Op::Alu(Alu::ULe) => (Sign::Unsigned, Some(true)),
        Op::Alu(Alu::SLt | Alu::FLt) => (Sign::Signed, Some(false)),
        Op::Alu(Alu::SLe | Alu::FLe) => (Sign::Signed, Some(true)),
        Op::Alu(op @ (Alu::INe | Alu::IEq)) if (op == Alu::INe) == holds => (Sign::Unsigned, None),
        _ => return,
    };
    let test = match or_equal {
        Some(or_equal) if holds => Test::Below { or_equal },
        Some(or_equal) => Test::Above { or_equal: !or_equal },
        None => Test::Differs,
    };
    note(Comparison { tested: src(0), test, limit: src(1), sign, relaxed: inst.flags.relaxed });
}

/// Where `a && b` or `a || b` is still an `if`, and its result rules out the arm that skips `b`,
/// what that says of `a` and `b`.
fn short_circuit(
    shader: &Shader,
    flow: &Flow,
    param: Src,
    holds: bool,
) -> Option<[(Src, bool); 2]> {
    let (end, position) = shader.marker_of(param.value);
    let start = Some(flow.next(end)).filter(|_| shader[end].op == Op::EndIf)?;
    let condition = shader[start].srcs[0];
    let passed = |jump: Value| Some(param.through(*shader[jump].srcs.get(position)?));
    let arms = [(passed(flow.next(start))?, true), (passed(end)?, false)];
    let is_ruled_out = |&(result, is_first): &(Src, bool)| {
        let known = shader.splat_constant(result).map(|bits| bits != 0);
        known.or((result == condition).then_some(is_first)) == Some(!holds)
    };
    let (result, is_first) = arms[1 - arms.iter().position(is_ruled_out)?];
    Some([(condition, is_first), (result, holds)])
}
