//! Interval arithmetic on 32-bit words.
//!
//! A range may wrap round, so that sums and products need no sign, as in Navas et al.,
//! "Signedness-Agnostic Program Analysis" (2012). A float is held as its magnitude's bits with its
//! sign, an integer that sorts as the float does. NaNs then lie beyond the infinities.

use serde::{Deserialize, Serialize};

const WORDS: i128 = 1 << 32;
const SIGN_BIT: u32 = 1 << 31;

/// The error allowed to one float operation, relative to its operands. It is several roundings,
/// since passes reorder sums and the chip's division is not exact.
pub(super) const FLOAT_ERROR: f64 = 1.0 / (1 << 20) as f64;
/// The same for one that may be computed with 16 bits.
pub(super) const HALF_ERROR: f64 = 1.0 / (1 << 9) as f64;
/// Floats of 16 bits may overflow above this, and be flushed to zero below its reciprocal.
pub(super) const HALF_REACH: f64 = 16384.0;

/// The words from `first` to `first + extent`, wrapping round.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Range {
    first: u32,
    extent: u32,
}

/// How words are read as numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Sign {
    Unsigned,
    Signed,
}

impl Range {
    pub(crate) const ANY: Self = Self { first: 0, extent: u32::MAX };

    pub(crate) const fn of(word: u32) -> Self {
        Self { first: word, extent: 0 }
    }

    /// The low words of the numbers from `least` to `most`.
    pub(crate) fn between(least: impl Into<i128>, most: impl Into<i128>) -> Self {
        let (least, most) = (least.into(), most.into());
        match most - least {
            extent if extent < WORDS - 1 => Self { first: least as u32, extent: extent as u32 },
            _ => Self::ANY,
        }
    }

    /// The floats from `least` to `most`, and those that rounding either could give.
    pub(crate) fn between_floats(least: f64, most: f64) -> Self {
        let (mut low, mut high) = (least as f32, most as f32);
        if f64::from(low) > least {
            low = low.next_down();
        }
        if f64::from(high) < most {
            high = high.next_up();
        }
        Self::between(float_to_key(low), float_to_key(high))
    }

    pub(crate) fn exact(self) -> Option<u32> {
        (self.extent == 0).then_some(self.first)
    }

    /// The least and the most, as numbers.
    pub(crate) fn ends(self, sign: Sign) -> [i64; 2] {
        let (first, [least, most]) = match sign {
            Sign::Unsigned => (i64::from(self.first), [0, u32::MAX.into()]),
            Sign::Signed => (i64::from(self.first as i32), [i32::MIN, i32::MAX].map(i64::from)),
        };
        let last = first + i64::from(self.extent);
        if last <= most { [first, last] } else { [least, most] }
    }

    /// The ends of a run of numbers near zero whose low words are this range.
    fn unwrapped(self) -> [i128; 2] {
        let first = i128::from(self.first as i32);
        [first, first + i128::from(self.extent)]
    }

    /// The least and the most float, unless it may be a NaN.
    fn floats(self) -> Option<[f64; 2]> {
        let infinity = i64::from(f32::INFINITY.to_bits());
        let ends = self.ends(Sign::Signed);
        let float = |key: i64| f64::from(f32::from_bits(key.unsigned_abs() as u32));
        let is_number = ends.iter().all(|key| key.abs() <= infinity);
        is_number.then(|| ends.map(|key| float(key).copysign(key as f64)))
    }

    pub(super) fn finite_floats(self) -> Option<[f64; 2]> {
        self.floats().filter(|ends| ends.iter().all(|end| end.is_finite()))
    }
}

fn float_to_key(float: f32) -> i32 {
    let magnitude = (float.to_bits() & !SIGN_BIT) as i32;
    if float.is_sign_negative() { -magnitude } else { magnitude }
}

/// The larger magnitude of two ends.
pub(super) fn magnitude([least, most]: [f64; 2]) -> f64 {
    least.abs().max(most.abs())
}

/// The floats within `error` of a range, or flushed to zero from there.
fn inexact([least, most]: [f64; 2], error: f64) -> Range {
    let error = error + f64::from(f32::MIN_POSITIVE);
    Range::between_floats(least - error, most + error)
}

/// The least and most of `op` at the corners of two ranges.
fn corners<T: Copy + PartialOrd>(a: [T; 2], b: [T; 2], op: impl Fn(T, T) -> T) -> [T; 2] {
    let [first, rest @ ..] = [op(a[0], b[0]), op(a[0], b[1]), op(a[1], b[0]), op(a[1], b[1])];
    rest.into_iter().fold([first; 2], |[least, most], value| {
        [if value < least { value } else { least }, if value > most { value } else { most }]
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Unary {
    /// Some value in the operand's range, which need not be the operand.
    Among,
    Abs,
    /// The float that has these bits.
    FromBits,
    ToFloat(Sign),
    ToInt(Sign),
    /// The float as it is, or rounded to 16 bits.
    Relax,
    FNeg,
    FAbs,
    /// The float rounded to a whole number, in any direction.
    FRound,
    FFloor,
    FCeil,
}

impl Unary {
    pub(super) fn apply(self, a: Range) -> Range {
        self.bound(a).unwrap_or(Range::ANY)
    }

    fn bound(self, a: Range) -> Option<Range> {
        let floats = |[least, most]: [f64; 2]| Range::between_floats(least, most);
        Some(match self {
            Self::Among => a,
            Self::Abs => {
                let [least, most] = a.ends(Sign::Signed);
                Range::between(least.max(-most).max(0), most.max(-least))
            }
            Self::FromBits => {
                let float = Some(f32::from_bits(a.exact()?)).filter(|it| !it.is_subnormal())?;
                Range::of(float_to_key(float) as u32)
            }
            Self::ToFloat(sign) => floats(a.ends(sign).map(|end| end as f64)),
            Self::ToInt(sign) => {
                let [least, most] = a.finite_floats()?.map(|end| end as i64);
                let [lowest, highest] = Range::ANY.ends(sign);
                (lowest <= least && most <= highest).then(|| Range::between(least, most))?
            }
            Self::Relax => {
                let [least, most] = a.floats()?;
                let lower = |end: f64| match end {
                    _ if end < -HALF_REACH => f64::NEG_INFINITY,
                    _ if end > HALF_REACH => HALF_REACH,
                    _ => end - end.abs() * HALF_ERROR - 1.0 / HALF_REACH,
                };
                floats([lower(least), -lower(-most)])
            }
            Self::FNeg => a.floats().map(|[least, most]| floats([-most, -least]))?,
            Self::FAbs => {
                let [least, most] = a.floats()?;
                floats([least.max(-most).max(0.0), most.max(-least)])
            }
            Self::FRound => a.floats().map(|[least, most]| floats([least.floor(), most.ceil()]))?,
            Self::FFloor => floats(a.floats()?.map(f64::floor)),
            Self::FCeil => floats(a.floats()?.map(f64::ceil)),
        })
    }
}

/// Operations of the IR, but for the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Binary {
    /// One operand or the other.
    Either,
    Add,
    Sub,
    Mul,
    Div(Sign),
    Rem(Sign),
    Min(Sign),
    Max(Sign),
    Shl,
    Shr(Sign),
    And,
    Or,
    Xor,
    FAdd,
    FMul,
    FDiv,
    FMin,
    FMax,
}

impl Binary {
    pub(super) fn apply(self, a: Range, b: Range) -> Range {
        self.bound(a, b).unwrap_or(Range::ANY)
    }

    fn bound(self, a: Range, b: Range) -> Option<Range> {
        let wrapping = |b: [i128; 2], op: fn(i128, i128) -> i128| {
            let [least, most] = corners(a.unwrapped(), b, op);
            Range::between(least, most)
        };
        let monotonic = |sign, b: [i64; 2], op: fn(i64, i64) -> i64| {
            let [least, most] = corners(a.ends(sign), b, op);
            Range::between(least, most)
        };
        let count = || Some(b.ends(Sign::Unsigned)).filter(|count| count[1] < 32);
        let divisor = |sign| Some(b.ends(sign)).filter(|divisor| divisor[0] > 0);
        Some(match self {
            Self::Either => {
                let hull = |sign| {
                    let [a, b] = [a, b].map(|range| range.ends(sign));
                    Range::between(a[0].min(b[0]), a[1].max(b[1]))
                };
                Some(hull(Sign::Signed))
                    .filter(|&hull| hull != Range::ANY)
                    .unwrap_or(hull(Sign::Unsigned))
            }
            Self::Add => wrapping(b.unwrapped(), |a, b| a + b),
            Self::Sub => wrapping(b.unwrapped(), |a, b| a - b),
            Self::Mul => wrapping(b.unwrapped(), |a, b| a * b),
            Self::Shl => wrapping(count()?.map(i128::from), |a, b| a << b),
            Self::Shr(sign) => monotonic(sign, count()?, |a, b| a >> b),
            Self::Div(sign) => monotonic(sign, divisor(sign)?, |a, b| a / b),
            Self::Min(sign) => monotonic(sign, b.ends(sign), i64::min),
            Self::Max(sign) => monotonic(sign, b.ends(sign), i64::max),
            Self::Rem(sign) => match (a.ends(sign), divisor(sign)?) {
                (a, b) if a[0] == a[1] && b[0] == b[1] => Range::of((a[0] % b[0]) as u32),
                (a, [_, b]) => Range::between(a[0].clamp(1 - b, 0), a[1].clamp(0, b - 1)),
            },
            Self::And | Self::Or | Self::Xor => self.bitwise(a, b),
            Self::FAdd => {
                let (a, b) = (a.finite_floats()?, b.finite_floats()?);
                inexact([a[0] + b[0], a[1] + b[1]], (magnitude(a) + magnitude(b)) * FLOAT_ERROR)
            }
            Self::FMul => {
                let product = corners(a.finite_floats()?, b.finite_floats()?, |a, b| a * b);
                inexact(product, magnitude(product) * FLOAT_ERROR)
            }
            Self::FDiv => {
                // Beyond these, Vulkan promises no precision.
                let is_tame = |b: &[f64; 2]| b[0] > 1e-30 && b[1] < 1e30;
                let divisor = b.finite_floats().filter(is_tame)?;
                let quotient = corners(a.finite_floats()?, divisor, |a, b| a / b);
                inexact(quotient, magnitude(quotient) * FLOAT_ERROR)
            }
            Self::FMin | Self::FMax => {
                // A NaN gives the other operand, as an infinity would.
                let known = a.floats().or(b.floats());
                let every = known.map(|_| [f64::NEG_INFINITY, f64::INFINITY]);
                let op = if self == Self::FMin { f64::min } else { f64::max };
                let [least, most] = corners(a.floats().or(every)?, b.floats().or(every)?, op);
                Range::between_floats(least, most)
            }
        })
    }

    fn bitwise(self, a: Range, b: Range) -> Range {
        let most = [a, b].map(|range| range.ends(Sign::Unsigned)[1]);
        match (self, a.exact().zip(b.exact())) {
            (Self::And, Some((a, b))) => Range::of(a & b),
            (Self::Or, Some((a, b))) => Range::of(a | b),
            (_, Some((a, b))) => Range::of(a ^ b),
            (Self::And, None) if b.extent == 0 && b.first.wrapping_neg().is_power_of_two() => {
                // Clearing low bits keeps the order.
                let [least, most] = a.ends(Sign::Unsigned).map(|end| end & i64::from(b.first));
                Range::between(least, most)
            }
            (Self::And, None) => Range::between(0, most[0].min(most[1])),
            (_, None) => {
                let bits = (most[0] | most[1]) as u64;
                Range::between(0, (bits + 1).next_power_of_two() - 1)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Alu, Flags, Modes, Type, eval};

    fn holds(range: Range, word: u32) -> bool {
        word.wrapping_sub(range.first) <= range.extent
    }

    /// Ranges, each with some of its words.
    fn samples(firsts: &[u32], extents: &[u32]) -> Vec<(Range, [u32; 3])> {
        let sample = |first: u32, extent: u32| {
            (Range { first, extent }, [0, extent / 2, extent].map(|n| first.wrapping_add(n)))
        };
        firsts.iter().flat_map(|&first| extents.iter().map(move |&n| sample(first, n))).collect()
    }

    fn computed(op: Alu, [from, to]: [Type; 2], a: u32, b: u32) -> u32 {
        let is_float = |ty: Type| ty.scalar.is_float();
        let bits = |word: u32| match word as i32 {
            key if key < 0 && is_float(from) => key.unsigned_abs() | SIGN_BIT,
            _ => word,
        };
        let srcs = [a, b].map(|word| (from, [bits(word).into(), 0, 0, 0]));
        let result = eval::alu(op, Flags::default(), to, &srcs[..op.arity()], &Modes::default())[0];
        if is_float(to) {
            float_to_key(f32::from_bits(result as u32)) as u32
        } else {
            result as u32
        }
    }

    #[test]
    fn a_range_holds_whatever_the_interpreter_computes() {
        use {Binary as B, Sign::*, Unary as U};
        let words =
            samples(&[0, 1, 7, 31, 0x7fff_fff0, SIGN_BIT, !9, !3, !0], &[0, 5, 40, 1 << 31, !0]);
        let keys =
            [0.0, 0.3, -2.5, 16.0, -3e9, 1e38, f32::INFINITY].map(|it| float_to_key(it) as u32);
        let floats = samples(&keys, &[0, 1 << 22, 1 << 30, !0]);
        let (int, float) = (Type::I32, Type::F32);
        #[rustfmt::skip]
        let binary = [
            (B::Add, Alu::IAdd, int), (B::Sub, Alu::ISub, int), (B::Mul, Alu::IMul, int),
            (B::Div(Signed), Alu::SDiv, int), (B::Div(Unsigned), Alu::UDiv, int),
            (B::Rem(Signed), Alu::SRem, int), (B::Rem(Unsigned), Alu::URem, int),
            (B::Min(Signed), Alu::SMin, int), (B::Min(Unsigned), Alu::UMin, int),
            (B::Max(Signed), Alu::SMax, int), (B::Max(Unsigned), Alu::UMax, int),
            (B::Shr(Signed), Alu::SShr, int), (B::Shr(Unsigned), Alu::UShr, int),
            (B::Shl, Alu::Shl, int), (B::And, Alu::And, int), (B::Or, Alu::Or, int),
            (B::Xor, Alu::Xor, int), (B::Either, Alu::UMin, int), (B::Either, Alu::UMax, int),
            (B::FAdd, Alu::FAdd, float), (B::FMul, Alu::FMul, float), (B::FDiv, Alu::FDiv, float),
            (B::FMin, Alu::FMin, float), (B::FMax, Alu::FMax, float),
        ];
        for (op, alu, ty) in binary {
            let samples = if ty == float { &floats } else { &words };
            for ((a, xs), (b, ys)) in
                samples.iter().flat_map(|a| samples.iter().map(move |b| (a, b)))
            {
                let range = op.apply(*a, *b);
                for (x, y) in xs.iter().flat_map(|&x| ys.map(|y| (x, y))) {
                    let result = computed(alu, [ty; 2], x, y);
                    assert!(holds(range, result), "{op:?} {x:#x} {y:#x} in {a:x?} {b:x?}");
                }
            }
        }
        #[rustfmt::skip]
        let unary = [
            (U::Abs, Alu::IAbs, [int; 2]), (U::FNeg, Alu::FNeg, [float; 2]),
            (U::ToFloat(Signed), Alu::S2F, [int, float]),
            (U::ToFloat(Unsigned), Alu::U2F, [int, float]),
            (U::ToInt(Signed), Alu::F2S, [float, int]),
            (U::ToInt(Unsigned), Alu::F2U, [float, int]),
            (U::FAbs, Alu::FAbs, [float; 2]), (U::FRound, Alu::FRoundEven, [float; 2]),
            (U::FRound, Alu::FTrunc, [float; 2]), (U::FFloor, Alu::FFloor, [float; 2]),
            (U::FCeil, Alu::FCeil, [float; 2]),
        ];
        for (op, alu, types) in unary {
            for (a, xs) in if types[0] == float { &floats } else { &words } {
                let fits = |x| holds(op.apply(*a), computed(alu, types, x, 0));
                assert!(xs.iter().copied().all(fits), "{op:?} {a:x?}");
            }
        }
    }
}
