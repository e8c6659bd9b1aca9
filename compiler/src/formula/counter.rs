//! How often a loop runs, from the ranges of its counter's start, step and limit.

use serde::{Deserialize, Serialize};

use super::ExprId;
use super::range::{FLOAT_ERROR, HALF_ERROR, HALF_REACH, Range, Sign, magnitude};

/// A bound that owes more rounds than this to what is not known says only that words have 32 bits.
const MAX_GUESSED_ROUNDS: i64 = 1 << 24;

/// A value that changes in each trip of a loop, which goes round only while it passes a test.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Counter {
    pub(crate) motion: Motion,
    pub(crate) test: Test,
    pub(crate) sign: Sign,
    /// The value in the first test.
    pub(crate) start: ExprId,
    pub(crate) step: ExprId,
    pub(crate) limit: ExprId,
    /// A bound on how far the limit is from a start that passes the test, which may be known where
    /// they are not. Only [`Motion::Add`] has one. For [`Test::Differs`] it is `limit - start`.
    pub(crate) distance: ExprId,
}

/// What the step does to a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Motion {
    Add,
    Multiply,
    Divide(Sign),
    FloatAdd { relaxed: bool },
}

/// How a counter must compare with its limit for the loop to go round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Test {
    Below { or_equal: bool },
    Above { or_equal: bool },
    Differs,
}

impl Counter {
    /// See [`super::Expr::Trips`].
    pub(super) fn trips(&self, ranges: &[Range]) -> Range {
        let [start, step, limit, distance] =
            [self.start, self.step, self.limit, self.distance].map(|id| ranges[id.index()]);
        let rounds = match (self.motion, self.test) {
            (Motion::Add, Test::Differs) => rounds_until_equal(step, distance),
            (Motion::Add, _) => self.added_rounds(start, step, limit, distance),
            (Motion::Multiply, _) => self.multiplied_rounds(start, step, limit),
            (Motion::Divide(sign), _) => self.divided_rounds(sign, start, step, limit),
            (Motion::FloatAdd { relaxed }, _) => self.float_rounds(relaxed, start, step, limit),
        };
        rounds.map_or(Range::ANY, |rounds| Range::between(1, rounds + 1))
    }

    fn added_rounds(
        &self,
        start: Range,
        step: Range,
        limit: Range,
        distance: Range,
    ) -> Option<i64> {
        let (or_equal, rises) = match self.test {
            Test::Below { or_equal } => (i64::from(or_equal), true),
            Test::Above { or_equal } => (i64::from(or_equal), false),
            Test::Differs => return None,
        };
        // A falling counter is a rising one in a mirror.
        let ends = |range: Range, sign| {
            let [least, most] = range.ends(sign);
            if rises { [least, most] } else { [-most, -least] }
        };
        let (first, last) = (ends(start, self.sign)[0], ends(limit, self.sign)[1] - 1 + or_equal);
        let [least_step, most_step] = ends(step, Sign::Signed);
        if first > last {
            return Some(0);
        }
        if least_step <= 0 || last + most_step > ends(Range::ANY, self.sign)[1] {
            return None;
        }
        let values = (last + 1 - first).min(distance.ends(Sign::Unsigned)[1] + or_equal);
        let rounds = (values + least_step - 1) / least_step;
        let doubt =
            [start, limit].map(|end| ends(end, self.sign)).map(|[least, most]| most - least);
        (rounds.min((doubt[0] + doubt[1]) / least_step) <= MAX_GUESSED_ROUNDS).then_some(rounds)
    }

    fn multiplied_rounds(&self, start: Range, factor: Range, limit: Range) -> Option<i64> {
        let Test::Below { or_equal } = self.test else { return None };
        let last = limit.ends(self.sign)[1] - i64::from(!or_equal);
        let (first, [least, most]) = (start.ends(self.sign)[0], factor.ends(Sign::Signed));
        let is_sure = first > 0 && least > 1 && last * most <= Range::ANY.ends(self.sign)[1];
        let values = std::iter::successors(Some(first), |value| value.checked_mul(least));
        is_sure.then(|| values.take_while(|&value| value <= last).count() as i64)
    }

    fn divided_rounds(
        &self,
        sign: Sign,
        start: Range,
        divisor: Range,
        limit: Range,
    ) -> Option<i64> {
        let (last, order) = match self.test {
            Test::Above { or_equal } => {
                (limit.ends(self.sign)[0] + i64::from(!or_equal), self.sign)
            }
            Test::Differs if limit.exact() == Some(0) => (1, Sign::Unsigned),
            _ => return None,
        };
        let (first, least) = (start.ends(order)[1], divisor.ends(Sign::Signed)[0]);
        let is_sure = last > 0 && least > 1 && first <= Range::ANY.ends(sign)[1];
        let values = std::iter::successors(Some(first), |value| value.checked_div(least));
        is_sure.then(|| values.take_while(|&value| value >= last).count() as i64)
    }

    fn float_rounds(&self, relaxed: bool, start: Range, step: Range, limit: Range) -> Option<i64> {
        let ends = |range: Range| match (self.test, range.finite_floats()?) {
            (Test::Below { .. }, ends) => Some(ends),
            (Test::Above { .. }, [least, most]) => Some([-most, -least]),
            (Test::Differs, _) => None,
        };
        let (start, step, limit) = (ends(start)?, ends(step)?, ends(limit)?);
        let largest = magnitude(start).max(magnitude(limit)) + magnitude(step);
        let (error, reach) = match relaxed {
            true => (largest * HALF_ERROR + 1.0 / HALF_REACH, HALF_REACH),
            false => (largest * FLOAT_ERROR + f64::from(f32::MIN_POSITIVE), f32::MAX.into()),
        };
        let (way, progress) = (limit[1] - start[0] + 2.0 * error, step[0] - error);
        (progress > 0.0 && largest < reach).then(|| ((way / progress).floor() as i64 + 1).max(0))
    }
}

/// The rounds of `counter != limit`, which a step of more than one could jump over.
fn rounds_until_equal(step: Range, distance: Range) -> Option<i64> {
    let step = i64::from(step.exact().filter(|&step| step != 0)? as i32);
    let way = if step > 0 { distance } else { super::Binary::Sub.apply(Range::of(0), distance) };
    match way.ends(Sign::Unsigned) {
        [least, most] if least == most => (most % step == 0).then(|| most / step.abs()),
        [_, most] => (step.abs() == 1 && most <= MAX_GUESSED_ROUNDS).then_some(most),
    }
}
