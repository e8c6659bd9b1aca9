//! Bounds how often each loop runs, for [`Cost`](crate::abi::Cost).
//!
//! A loop goes round only past each `if c { break }` that no path avoids, so every comparison of a
//! counter in such a condition gives a bound, and the least of them holds. The bound is an
//! expression, and whether the counter could wrap round or stand still is only decided when that is
//! evaluated. It stays on the loop's marker through all later passes, none of which adds trips.

mod exits;
mod merges;
mod sums;
mod values;

use smallvec::SmallVec;

use self::exits::{Comparison, comparisons, unavoidable_exits};
use self::values::Values;
use super::emit::contains;
use super::flow::{Flow, after_params, follows_break};
use super::lower::tables::Tables;
use crate::formula::{Binary, Counter, Expr, ExprId, Motion, Range, Sign, Test, Unary};
use crate::ir::{Op, Scalar, Shader, Src, Trips, Value};

/// The comparisons of one loop that are tried.
const MAX_COMPARISONS: usize = 32;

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
    let tests = unavoidable_exits(shader, flow, head).into_iter().flat_map(|exit| {
        comparisons(shader, flow, exit, false).into_iter().map(move |comparison| (exit, comparison))
    });

    let known = values.mark();
    let (mut most, mut once_rotated, mut counters) = (None, None, Vec::new());
    for (exit, comparison) in tests.take(MAX_COMPARISONS) {
        let Some((param, counter)) = find_counter(values, head, comparison) else { continue };
        let formula = &mut values.tables.formula;
        let trips = formula.push(Expr::Trips(counter));
        // Rotation moves the top test's first run out of the loop.
        let rotated =
            if Some(exit) == top { formula.binary_imm(Binary::Sub, trips, 1) } else { trips };
        for (least, trips) in [(&mut most, trips), (&mut once_rotated, rotated)] {
            let both = least.map(|other| formula.binary(Binary::Min(Sign::Unsigned), other, trips));
            *least = both.or(Some(trips));
        }
        counters.push(param);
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
    let [start, now, next] = values.versions(lane, head);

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
