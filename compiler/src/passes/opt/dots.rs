//! Spreads a run of dot products over the units.
//!
//! Only the vector multiplier computes one, so many together leave the rest of each bundle empty.
//! Some become a product on the table unit, a sum of halves on the vector adder and a scalar sum.

use super::simplify::may_approximate;
use crate::ir::{Alu, Inst, Op, Rewrite, Scalar, Shader, Stage};

/// Fewer than this wait for each other's results more than for the multiplier.
const MIN_DOTS: usize = 8;

pub(crate) fn spread_dots(shader: &mut Shader) -> bool {
    // Two vertex shaders that compute a position alike should get the same bits.
    if shader.stage == Stage::Vertex {
        return false;
    }
    let (mut is_spread, mut start) = (Vec::new(), 0);
    for stretch in shader.insts.split_inclusive(|inst| inst.op.is_control()) {
        let dots: Vec<_> =
            (start..).zip(stretch).filter(|(_, inst)| is_wide_dot(shader, inst)).collect();
        let sums = stretch.iter().filter(|inst| needs_vector_adder(inst)).count();
        let count =
            if dots.len() >= MIN_DOTS { dots.len().saturating_sub(sums + 2) / 2 } else { 0 };
        // They take longer, so none is among the last.
        is_spread.extend((0..count).map(|nth| dots[nth * (dots.len() - 2) / count].0));
        start += stretch.len();
    }
    !is_spread.is_empty()
        && shader.rewrite(|b, value, inst| {
            if is_spread.binary_search(&value.index()).is_err() {
                return Rewrite::Keep;
            }
            b.flags = inst.flags;
            let products = b.fmul(inst.srcs[0], inst.srcs[1]);
            let sums = b.fadd(products.pick(0..2), products.pick(2..4));
            Rewrite::Replace(b.fadd(sums.lane(0), sums.lane(1)))
        })
}

fn is_wide_dot(shader: &Shader, inst: &Inst) -> bool {
    inst.op == Op::Alu(Alu::FDot)
        && inst.srcs[0].ty == Scalar::F32.x(4)
        && may_approximate(shader, inst.flags, Scalar::F32)
}

fn needs_vector_adder(inst: &Inst) -> bool {
    use Alu::*;
    inst.ty.lanes > 1
        && matches!(inst.op, Op::Alu(FAdd | S2F | U2F | F2S | F2U | UShr | SShr | Select))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::after;

    #[test]
    fn only_a_long_run_of_inexact_dots_is_spread() {
        let dots_left = |count: usize, flags| {
            let step =
                |n| format!("%d{n}: f32 = fdot{flags} %f, %f.wzyx\n%out: f32 = fadd %out, %d{n}\n");
            let body =
                "%out: f32 = fabs %f.x\n".to_owned() + &(0..count).map(step).collect::<String>();
            after(spread_dots, &body)
                .insts
                .iter()
                .filter(|inst| inst.alu() == Some(Alu::FDot))
                .count()
        };
        assert_eq!([dots_left(4, ""), dots_left(12, ""), dots_left(12, "[exact]")], [4, 8, 12]);
    }
}
