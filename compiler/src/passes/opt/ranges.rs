//! Simplifies integer arithmetic by what its [`Bounds`] rule out.
//!
//! Signed division of what is never negative becomes unsigned, a small dividend needs only a plain
//! multiplication, and masks, clamps and comparisons that can change nothing go.

use crate::ir::{Alu, Builder, Inst, Op, Rewrite, Scalar, Shader, Src, Stage};
use crate::passes::bounds::{Bound, Bounds};
use crate::passes::emit::contains;
use crate::passes::lower::alu::is_division;

#[derive(Clone, Copy, PartialEq)]
enum Finding {
    Constant(u64),
    /// The result is this source.
    Source(usize),
    Unsigned(Alu),
    /// A quotient is the dividend times `factor`, shifted right.
    Reciprocal {
        factor: u32,
        shift: u32,
    },
    /// Of the sum that is masked, only this term matters.
    MaskedTerm(usize),
}

pub(crate) fn use_ranges(shader: &mut Shader) -> bool {
    if shader.stage != Stage::Compute && !contains(shader, is_division) {
        return false;
    }
    let mut bounds = Bounds::new(shader);
    let examine = |(value, inst): (_, &Inst)| {
        bounds.step(value, inst);
        let op = inst.alu().filter(|op| op.arity() == 2 && inst.srcs[0].scalar() == Scalar::I32)?;
        let lane = |lane| find(shader, &bounds, op, [0, 1].map(|at| inst.srcs[at].lane(lane)));
        lane(0).filter(|&first| (1..inst.ty.lanes).all(|other| lane(other) == Some(first)))
    };
    let findings: Vec<_> = shader.iter().map(examine).collect();
    findings.iter().any(Option::is_some)
        && shader.rewrite(|b, value, inst| {
            let better = findings[value.index()].and_then(|finding| apply(b, finding, inst));
            better.map_or(Rewrite::Keep, Rewrite::Replace)
        })
}

fn find(shader: &Shader, bounds: &Bounds, op: Alu, srcs: [Src; 2]) -> Option<Finding> {
    let [a, b] = srcs.map(|src| bounds.of(src));
    let [first, second] = srcs.map(|src| shader.splat_constant(src).map(|bits| bits as u32));
    let natural = a.is_natural() && b.is_natural();
    let decided = |is_strict: bool| match (first, second) {
        (_, Some(limit)) if a.most < limit || !is_strict && a.most == limit => Some(1),
        (Some(least), _) if b.most < least || is_strict && b.most == least => Some(0),
        (_, Some(0)) if is_strict => Some(0),
        (Some(0), _) if !is_strict => Some(1),
        _ => None,
    };
    Some(match op {
        Alu::SDiv | Alu::SRem | Alu::SLt | Alu::SLe | Alu::SMin | Alu::SMax if !natural => {
            return None;
        }
        Alu::UDiv | Alu::SDiv if a.most < second.unwrap_or(0) => Finding::Constant(0),
        Alu::URem | Alu::SRem if a.most < second.unwrap_or(0) => Finding::Source(0),
        Alu::UDiv | Alu::SDiv | Alu::URem | Alu::SRem
            if let Some(cheaper) = second.and_then(|divisor| reciprocal(a, divisor)) =>
        {
            cheaper
        }
        Alu::SDiv => Finding::Unsigned(Alu::UDiv),
        Alu::SRem => Finding::Unsigned(Alu::URem),
        Alu::ULt | Alu::SLt => Finding::Constant(decided(true)?),
        Alu::ULe | Alu::SLe => Finding::Constant(decided(false)?),
        Alu::IEq | Alu::INe if second? & !a.bits() != 0 => {
            Finding::Constant((op == Alu::INe).into())
        }
        Alu::UMin | Alu::SMin if a.most <= second? => Finding::Source(0),
        Alu::SMax if second? == 0 => Finding::Source(0),
        Alu::UShr if a.most.checked_shr(second?)? == 0 => Finding::Constant(0),
        Alu::And if a.bits() & b.bits() == 0 => Finding::Constant(0),
        Alu::And if a.bits() & !second? == 0 => Finding::Source(0),
        Alu::And => {
            let sum = Some(&shader[srcs[0].value]).filter(|sum| sum.alu() == Some(Alu::IAdd))?;
            let is_above_mask = |at: usize| {
                bounds.of(srcs[0].through(sum.srcs[at])).low_zeros >= 32 - b.most.leading_zeros()
            };
            Finding::MaskedTerm(1 - (0..2).find(|&at| is_above_mask(at))?)
        }
        _ => return None,
    })
}

/// A way to divide by `divisor` whose product fits 32 bits.
fn reciprocal(dividend: Bound, divisor: u32) -> Option<Finding> {
    let (most, divisor) = (u64::from(dividend.most), u64::from(divisor));
    (0..32).filter(|_| divisor > 2 && !divisor.is_power_of_two()).find_map(|shift| {
        let factor = (1u64 << shift).div_ceil(divisor);
        let excess = factor * divisor - (1 << shift);
        let is_exact = most * excess < 1 << shift && most * factor <= u32::MAX.into();
        is_exact.then_some(Finding::Reciprocal { factor: factor as u32, shift })
    })
}

fn apply(b: &mut Builder, finding: Finding, inst: &Inst) -> Option<Src> {
    let (first, second) = (inst.srcs[0], inst.srcs[1]);
    Some(match finding {
        Finding::Constant(bits) => b.splat(inst.ty, bits),
        Finding::Source(at) => inst.srcs[at],
        Finding::Unsigned(op) => b.alu(op, &inst.srcs),
        Finding::Reciprocal { factor, shift } => {
            let product = b.alu_imm(Alu::IMul, first, factor.into());
            let quotient = b.alu_imm(Alu::UShr, product, shift.into());
            if matches!(inst.op, Op::Alu(Alu::UDiv | Alu::SDiv)) {
                return Some(quotient);
            }
            let whole = b.imul(quotient, second);
            b.isub(first, whole)
        }
        Finding::MaskedTerm(at) => {
            let sum = Some(&b.shader[first.value]).filter(|sum| sum.alu() == Some(Alu::IAdd))?;
            b.and(first.through(sum.srcs[at]), second)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::{awkward_inputs, check, check_unchanged, transform};

    #[test]
    fn a_counter_is_divided_without_its_sign() {
        let counting_from = |first| {
            format!(
                "%seven: i32 = const 7
                %end: i32 = const 49
                %loop = loop {first}, %0
                  %i: i32 = param
                  %sum: i32 = param
                  %done: bool = sle %end, %i
                  if %done
                    break %loop, %sum
                  else
                  endif
                  %row: i32 = sdiv %i, %seven
                  %column: i32 = srem %i, %seven
                  %both: i32 = xor %row, %column
                  %more: i32 = iadd %sum, %both
                  %next: i32 = iadd %i, %1
                endloop %next, %more
                %out: i32 = param"
            )
        };
        let shader = transform(use_ranges, &counting_from("%0"), &[[0; 4]]);
        assert!(!contains(&shader, is_division));
        check_unchanged(use_ranges, &counting_from("%in.x"));
    }

    #[test]
    fn small_dividends_are_exact_up_to_their_bound() {
        for (mask, divisor) in
            [(0xff, 3), (0xffff, 7), (0xffff, 641), (0xfffff, 10), (0x7fff_ffff, 7)]
        {
            let body = format!(
                "%c: i32x2 = const {mask}, {divisor}
                %small: i32x4 = and %in, %c.xxxx
                %out: i32x4 = sdiv %small, %c.yyyy"
            );
            let shader = transform(use_ranges, &body, &awkward_inputs());
            assert!(!contains(&shader, |op| *op == Op::Alu(Alu::SDiv)));
        }
    }

    #[test]
    fn a_mask_ignores_a_term_above_it() {
        let sum =
            |count| format!("%high: i32 = shl %in.x, {count}\n%sum: i32 = iadd %high, %in.y\n");
        let masked = |count| sum(count) + "%out: i32 = and %sum, %3";
        check(use_ranges, &masked("%2"), "%out: i32 = and %in.y, %3");
        check_unchanged(use_ranges, &masked("%1"));
    }
}
