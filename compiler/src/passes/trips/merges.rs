//! The values that come out of an `if`, a block or a loop.

use super::exits::comparisons;
use super::values::Values;
use crate::formula::{Binary, ExprId, Test, Unary};
use crate::ir::{Op, Scalar, Src, Value};
use crate::passes::flow::follows_break;
use crate::passes::opt::control_flow::is_exit;
use crate::passes::opt::unroll::{MAX_TRIPS, run_loop};

/// The most jumps whose values are followed from one parameter.
const MAX_JUMPS: usize = 4;

impl Values<'_, '_> {
    /// A parameter after a construct's end is one of the values passed there.
    pub(super) fn merge(&mut self, lane: Src) -> Option<ExprId> {
        let (shader, (marker, position)) = (self.shader, self.shader.marker_of(lane.value));
        let jumps = self.flow.jumps_to(marker);
        if shader[marker].op.is_loop() || jumps.len() > MAX_JUMPS {
            return None;
        }
        let ends_loop = shader[marker].op == Op::EndLoop && lane.scalar() == Scalar::I32;
        let mut merged = None;
        for &jump in jumps {
            let passed = lane.through(shader[jump].srcs[position]);
            if ends_loop
                && jumps.len() == 1
                && let Some(id) = self.after_fixed_rounds(lane, jump, passed)
            {
                return Some(id);
            }
            let passed = if ends_loop { self.past_limit(jump, passed) } else { self.of(passed) };
            let id = self.tables.formula.binary(Binary::Either, merged.unwrap_or(passed), passed);
            self.origins.insert(id, lane);
            merged = Some(id);
        }
        merged
    }

    /// A value that `jump` takes out of a loop. If that is because it reached a limit, a loop that
    /// does the rest of the work starts no earlier.
    fn past_limit(&mut self, jump: Value, passed: Src) -> ExprId {
        let (shader, flow, mut id) = (self.shader, self.flow, self.of(passed));
        let exit = flow.parent(jump).filter(|&exit| is_exit(shader, flow, exit));
        let facts = exit.into_iter().flat_map(|exit| comparisons(shader, flow, exit, true));
        for fact in facts.filter(|fact| fact.tested == passed) {
            let op = match fact.test {
                Test::Above { .. } => Binary::Max(fact.sign),
                Test::Below { .. } => Binary::Min(fact.sign),
                Test::Differs => continue,
            };
            let limit = self.of(fact.limit);
            id = self.tables.formula.binary(op, id, limit);
        }
        id
    }

    /// What `jump`, the only one to a loop's end, passes to `lane`, if that is a sum over a
    /// constant number of rounds. An outer loop's counter may advance that way.
    fn after_fixed_rounds(&mut self, lane: Src, jump: Value, passed: Src) -> Option<ExprId> {
        let (shader, flow) = (self.shader, self.flow);
        let Op::Break(head) = shader[jump].op else { return None };
        let rounds = *self.fixed_rounds.entry(head).or_insert_with(|| {
            let body = (head.0..flow.end(head).0).map(Value);
            let exits =
                body.filter(|&it| flow.parent(it) == Some(head) && is_exit(shader, flow, it));
            let is_plain = exits.eq(flow.parent(jump)) && !follows_break(shader, flow.end(head));
            Some(is_plain.then(|| run_loop(shader, flow, head, MAX_TRIPS))??.rounds)
        });
        let (rounds, passed) = (rounds?, self.of(passed));
        let param = self.param_in(passed, head)?;
        let [start, now, next] = self.versions(param, head);
        self.linear_in(passed, now, head).filter(|&(factor, _)| factor == 1)?;

        let (step, last_step) = (self.step(now, next), self.difference(passed, now));
        let formula = &mut self.tables.formula;
        let way = formula.binary_imm(Binary::Mul, step, rounds);
        let way = formula.binary(Binary::Add, way, last_step);
        let way = formula.unary(Unary::Among, way);
        self.origins.insert(way, lane);
        Some(formula.binary(Binary::Add, start, way))
    }
}
