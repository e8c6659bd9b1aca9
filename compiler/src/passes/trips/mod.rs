//! Bounds how often each loop runs, for [`Cost`](crate::abi::Cost).
//!
//! A loop goes round only past each `if c { break }` that no path avoids, so every comparison of a
//! counter in such a condition gives a bound, and the least of them holds. The bound is an
//! expression, and whether the counter could wrap round or stand still is only decided when that is
//! evaluated. It stays on the loop's marker through all later passes, none of which adds trips.

mod sums;
mod values;

use smallvec::SmallVec;

use self::values::Values;
use super::emit::contains;
use super::flow::{Flow, after_params, follows_break};
use super::lower::tables::Tables;
use crate::formula::{Binary, Counter, Expr, ExprId, Motion, Range, Sign, Test, Unary};
use crate::ir::{Alu, Op, Scalar, Shader, Src, Trips, Value};

/// How deep to look into a condition for comparisons.
const MAX_CONDITION_DEPTH: u32 = 6;
/// The comparisons of one loop that are tried.
const MAX_COMPARISONS: usize = 16;

/// Bounds the loops that are not bounded yet. It sees most before descriptors are flattened, and
/// runs again for the loops that lowering adds.
pub(super) fn count_trips(shader: &mut Shader, tables: &mut Tables) -> bool {
    let is_uncounted = |op: &Op| matches!(op, Op::Loop(Trips { most: None, .. }));
    if !contains(shader, is_uncounted) {
        return false;
    }
    let flow = Flow::new(shader);
    let mut values = Values::new(shader, &flow, tables);
    let heads = shader.iter().filter(|(_, inst)| is_uncounted(&inst.op));
    let counted: Vec<_> = heads.map(|(head, _)| (head, count(&mut values, head))).collect();
    for (head, trips) in counted {
        shader[head].op = Op::Loop(trips);
    }
    // The code is as it was, so there is nothing to validate or print.
    false
}

fn count(values: &mut Values, head: Value) -> Trips {
    let (shader, flow) = (values.shader, values.flow);
    let top =
        (after_params(shader, head)..).map(Value).find(|&value| shader[value].op.is_control());
    let mut comparisons = Vec::new();
    for exit in unavoidable_exits(shader, flow, head) {
        let mut note = |comparison| comparisons.push((Some(exit) == top, comparison));
        implied(shader, flow, (shader[exit].srcs[0], false), MAX_CONDITION_DEPTH, &mut note);
    }

    let known = values.mark();
    let (mut most, mut once_rotated, mut counters) = (None, None, Vec::new());
    for (is_at_top, comparison) in comparisons.into_iter().take(MAX_COMPARISONS) {
        let sides = [comparison, comparison.mirrored()];
        for (param, counter) in
            sides.map(|side| find_counter(values, head, side)).into_iter().flatten()
        {
            let formula = &mut values.tables.formula;
            let trips = formula.push(Expr::Trips(counter));
            // Rotation moves the top test's first run out of the loop.
            let rotated = if is_at_top { formula.binary_imm(Binary::Sub, trips, 1) } else { trips };
            for (least, trips) in [(&mut most, trips), (&mut once_rotated, rotated)] {
                let both =
                    least.map(|other| formula.binary(Binary::Min(Sign::Unsigned), other, trips));
                *least = both.or(Some(trips));
            }
            counters.push(param);
        }
    }
    let most = most.unwrap_or_else(|| values.tables.formula.push(Expr::Within(Range::ANY)));

    // Inner loops often start or end at a counter, whose range is known only now.
    values.forget_since(known, head);
    for param in counters {
        if let Some(range) = param.range(values, most) {
            values.define(param.lane, range);
        }
    }
    Trips { most: Some(most), once_rotated: once_rotated.or(Some(most)) }
}

/// The `if`s that leave the loop at `head` and that every way round it passes.
fn unavoidable_exits(shader: &Shader, flow: &Flow, head: Value) -> Vec<Value> {
    let mut exits = Vec::new();
    // Each open block's first jump to its end, past which nothing in it is unavoidable, and that end.
    let mut blocks: Vec<(Value, Value)> = Vec::new();
    let mut value = Value(head.0 + 1);
    while value < flow.end(head) {
        let op = shader[value].op;
        let last = if matches!(op, Op::If | Op::Loop(_)) { flow.end(value) } else { value };
        if let Some(outermost) = blocks.iter().position(|&(first_jump, _)| first_jump <= last) {
            value = Value(blocks[outermost].1.0 + 1);
            blocks.truncate(outermost);
            continue;
        }
        match op {
            Op::Block => {
                let end = flow.end(value);
                blocks.push((flow.jumps_to(end).first().copied().unwrap_or(end), end));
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

/// Something that holds whenever a loop goes round.
#[derive(Clone, Copy)]
struct Comparison {
    tested: Src,
    test: Test,
    limit: Src,
    sign: Sign,
    relaxed: bool,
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

/// Notes the comparisons that follow from whether one lane of a condition `holds`.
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

/// One lane of a loop's parameter, and how it changes.
struct Param {
    lane: Src,
    motion: Motion,
    start: ExprId,
    step: ExprId,
}

impl Param {
    /// The parameter's values in a loop of so many `trips`.
    fn range(&self, values: &mut Values, trips: ExprId) -> Option<ExprId> {
        let formula = &mut values.tables.formula;
        let range = match self.motion {
            Motion::Add => {
                let rounds = formula.binary_imm(Binary::Sub, trips, 1);
                let way = formula.binary(Binary::Mul, self.step, rounds);
                formula.binary(Binary::Add, self.start, way)
            }
            Motion::Divide(Sign::Unsigned) => {
                let any = formula.push(Expr::Within(Range::ANY));
                formula.binary(Binary::Min(Sign::Unsigned), self.start, any)
            }
            _ => return None,
        };
        Some(formula.unary(Unary::Among, range))
    }
}

/// The counter of the loop at `head` that `comparison` tests, if it tests one.
fn find_counter(
    values: &mut Values,
    head: Value,
    comparison: Comparison,
) -> Option<(Param, Counter)> {
    let shader = values.shader;
    let end = values.flow.end(head);
    let Comparison { tested, test, sign, .. } = comparison;
    if follows_break(shader, end) || !matches!(tested.scalar(), Scalar::I32 | Scalar::F32) {
        return None;
    }
    let (tested, limit) = (values.of(tested), values.of(comparison.limit));
    let lane = values.param_in(tested, head)?;
    let position = (lane.value.0 - head.0 - 1) as usize;
    let passed = |jump: Value| lane.through(shader[jump].srcs[position]);
    let [now, start, next] = [lane, passed(head), passed(end)].map(|src| values.of(src));

    let Some((motion, step)) = values.scaling(now, next, comparison.relaxed) else {
        if lane.scalar() != Scalar::I32 {
            return None;
        }
        // The tested value is `factor * now + offset`, which counts just as well.
        let (factor, offset) = values.linear_in(tested, now, head)?;
        if test == Test::Differs && !values.is_invariant(limit, head) {
            return None;
        }
        let step = values.step(now, next);
        let param = Param { lane, motion: Motion::Add, start, step };
        let (start, step) =
            (values.scaled(start, factor, offset), values.scaled(step, factor, SmallVec::new()));
        let distance = match test {
            Test::Below { .. } => values.gap(start, limit, sign),
            Test::Above { .. } => values.gap(limit, start, sign),
            Test::Differs => values.difference(limit, start),
        };
        return Some((
            param,
            Counter { motion: Motion::Add, test, sign, start, step, limit, distance },
        ));
    };
    let param = Param { lane, motion, start, step };
    // A test at the loop's bottom sees the counter after its step.
    let start = match values.tables.formula.get(values.unrelaxed(next)) {
        _ if values.unrelaxed(tested) == now => start,
        Expr::Binary(op, a, b) if tested == next => {
            let operand = if values.unrelaxed(a) == now { b } else { a };
            values.tables.formula.binary(op, start, operand)
        }
        _ => return None,
    };
    Some((param, Counter { motion, test, sign, start, step, limit, distance: limit }))
}
