//! Algebraic rules. Constants go to the right, so each rule is written for one side.

use super::simplify::{Simplifier, may_approximate};
use crate::ir::{Alu, Inst, Op, Scalar, Signature, Src, Srcs};

/// A simpler form of arithmetic that is not constant, if there is one. May reorder the sources.
pub(super) fn rewrite(s: &mut Simplifier, op: Alu, inst: &mut Inst) -> Option<Src> {
    if op.commutes() {
        let rank = |src: Src| (s.shader().is_constant(src), src.value, src.swizzle);
        if rank(inst.srcs[0]) > rank(inst.srcs[1]) {
            inst.srcs.swap(0, 1);
        }
    }
    match op.signature() {
        Signature::Float | Signature::Dot => float(s, op, inst),
        Signature::Int => integer(s, op, inst),
        Signature::Logic => logic(s, op, inst),
        Signature::IntCompare => compare(s, op, inst),
        Signature::Select => select(s, inst),
        Signature::Reduce => {
            inst.srcs[0].read_mask().is_power_of_two().then(|| inst.srcs[0].lane(0))
        }
        Signature::FloatToFloat | Signature::IntToInt => resize(s, op, inst),
        Signature::Bitcast => bitcast(s, inst),
        Signature::IntToFloat => convert_fields_in_place(s, inst),
        Signature::FloatCompare | Signature::FloatToInt => None,
    }
}

/// The sources of `src` if `op` defines it.
fn sources(s: &Simplifier, op: Alu, src: Src) -> Option<Srcs> {
    (s.shader()[src.value].alu() == Some(op)).then(|| s.def(src))?.map(|def| def.1)
}

/// `x` and the constant, if `src` is `op(x, constant)`.
fn with_constant(s: &Simplifier, op: Alu, src: Src) -> Option<(Src, Src)> {
    let srcs = sources(s, op, src)?;
    s.shader().constant(srcs[1]).map(|_| (srcs[0], srcs[1]))
}

fn float_constant(s: &Simplifier, src: Src) -> Option<f64> {
    s.shader().splat_constant(src).map(|bits| src.scalar().float_value(bits))
}

fn float(s: &mut Simplifier, op: Alu, inst: &Inst) -> Option<Src> {
    let a = inst.srcs[0];
    let b = inst.srcs.get(1).copied().unwrap_or(a);
    // The rules for two sources look into the first only if the second is constant.
    let inner = if a == b || s.shader().is_constant(b) { s.def(a) } else { None };
    match (op, &inner) {
        (Alu::FNeg, Some((Alu::FNeg, x, _))) => return Some(x[0]),
        (Alu::FAbs, Some((Alu::FNeg | Alu::FAbs, x, _))) => return Some(s.alu(op, &[x[0]])),
        (Alu::FSat, Some((Alu::FSat, ..))) => return Some(a),
        (Alu::FDot, _) if a.lanes() == 1 => return Some(s.alu(Alu::FMul, &inst.srcs)),
        _ => {}
    }
    if !may_approximate(s.shader(), inst.flags, a.scalar()) {
        let flushes = s.shader().modes.float(a.scalar()).flush_denormals;
        return (op == Alu::FMul && float_constant(s, b) == Some(1.0) && !flushes).then_some(a);
    }
    if let Alu::FAdd | Alu::FMul = op
        && let Some(result) = [(0, 1), (1, 0)]
            .into_iter()
            .find_map(|(x, y)| skip_padding(s, op, inst.srcs[x], inst.srcs[y]))
    {
        return Some(result);
    }
    let simpler = match op {
        Alu::FDot => lift_negation(s, a, b),
        Alu::FMul if s.shader().is_constant(b) => scale_masks(s, a, b),
        _ => None,
    };
    if simpler.is_some() {
        return simpler;
    }
    let inner = inner.filter(|def| may_approximate(s.shader(), def.2, a.scalar()));
    let constant = float_constant(s, b);
    let is_constant = |s: &Simplifier, src| s.shader().is_constant(src);
    Some(match (op, constant, inner) {
        (Alu::FAdd, Some(0.0), _) | (Alu::FMul, Some(1.0), _) => a,
        (Alu::FMul, Some(0.0), _) => b,
        (Alu::FMul, Some(-1.0), _) => s.alu(Alu::FNeg, &[a]),
        (Alu::FMin | Alu::FMax, ..) if a == b => a,
        (Alu::FMin, Some(1.0), Some((Alu::FMax, x, _))) if float_constant(s, x[1]) == Some(0.0) => {
            s.alu(Alu::FSat, &[x[0]])
        }
        (Alu::FMax, Some(0.0), Some((Alu::FMin, x, _))) if float_constant(s, x[1]) == Some(1.0) => {
            s.alu(Alu::FSat, &[x[0]])
        }
        (Alu::FMin, Some(1.0), Some((Alu::FSat, ..))) => a,
        (Alu::FMax, Some(0.0), Some((Alu::FSat | Alu::FAbs, ..))) => a,
        (Alu::FSat, _, Some((Alu::FMax, x, _))) if float_constant(s, x[1]) == Some(0.0) => {
            s.alu(Alu::FSat, &[x[0]])
        }
        (Alu::FRcp, _, Some((Alu::FSqrt, x, _))) => s.alu(Alu::FRsq, &[x[0]]),
        (Alu::FRcp, _, Some((Alu::FRsq, x, _))) => s.alu(Alu::FSqrt, &[x[0]]),
        (Alu::FRcp, _, Some((Alu::FRcp, x, _))) => x[0],
        (Alu::FExp2, _, Some((Alu::FLog2, x, _))) => x[0],
        (Alu::FExp2, _, Some((Alu::FMul, x, _))) => {
            let base = sources(s, Alu::FLog2, x[0])?[0];
            let exponent = float_constant(s, x[1])?;
            small_power(s, base, exponent)?
        }
        (Alu::FMul, _, Some((Alu::FNeg, x, _))) if is_constant(s, b) => {
            let negated = s.alu(Alu::FNeg, &[b]);
            s.alu(op, &[x[0], negated])
        }
        (Alu::FAdd | Alu::FMul, _, Some((first, x, flags)))
            if first == op
                && flags.relaxed == inst.flags.relaxed
                && is_constant(s, b)
                && is_constant(s, x[1]) =>
        {
            let merged = s.alu(op, &[x[1], b]);
            let lanes = s.shader().constant(merged)?.map(|bits| a.scalar().float_value(bits));
            // Merging must not overflow or vanish where the steps would not.
            let tame =
                |lane: &f64| (1e-4..6e4).contains(&lane.abs()) || op == Alu::FAdd && *lane == 0.0;
            lanes[..usize::from(a.lanes())].iter().all(tame).then(|| s.alu(op, &[x[0], merged]))?
        }
        _ => return None,
    })
}

/// Negation is free anywhere, and outside it lets `reflect(-l, n)` share `dot(n, l)`.
fn lift_negation(s: &mut Simplifier, a: Src, b: Src) -> Option<Src> {
    let positive = |src, other| Some([sources(s, Alu::FNeg, src)?[0], other]);
    let factors = positive(a, b).or_else(|| positive(b, a))?;
    let dot = s.typed(Alu::FDot, a.ty.with_lanes(1), &factors);
    Some(s.alu(Alu::FNeg, &[dot]))
}

/// A choice between zero and a constant, such as `step` makes, takes in a constant factor.
fn scale_masks(s: &mut Simplifier, masks: Src, factor: Src) -> Option<Src> {
    let mask = |s: &Simplifier, src| {
        let arms = sources(s, Alu::Select, src)?;
        let is_zero = |arm: usize| s.shader().splat_constant(arms[arm]) == Some(0);
        let other = [(1, 2), (2, 1)].into_iter().find(|&(zero, _)| is_zero(zero))?.1;
        s.shader().is_constant(arms[other]).then_some((arms, other))
    };
    let scale = |s: &mut Simplifier, (mut arms, other): (Srcs, usize), factor| {
        arms[other] = s.alu(Alu::FMul, &[arms[other], factor]);
        s.alu(Alu::Select, &arms)
    };
    if let Some(whole) = mask(s, masks) {
        return Some(scale(s, whole, factor));
    }
    let lanes: Option<Vec<_>> = s.gathered(masks)?.iter().map(|&lane| mask(s, lane)).collect();
    let lanes: Srcs = (0..).zip(lanes?).map(|(n, lane)| scale(s, lane, factor.lane(n))).collect();
    Some(s.vec(&lanes))
}

/// Leaves out the last lanes of a `vec`, as in `vec4(xy, 0, 1)`, where they make `op` trivial.
fn skip_padding(s: &mut Simplifier, op: Alu, padded: Src, other: Src) -> Option<Src> {
    let lanes = s.gathered(padded)?;
    let is_trivial = |lane: &Src| match float_constant(s, *lane) {
        Some(constant) => constant == 0.0 || (op, constant) == (Alu::FMul, 1.0),
        None => false,
    };
    let needed = lanes.iter().rposition(|lane| !is_trivial(lane))? as u8 + 1;
    if needed == padded.lanes() {
        return None;
    }
    let start = s.alu(op, &[padded.pick(0..needed), other.pick(0..needed)]);
    let lane = |lane| {
        if lane < needed {
            start.lane(lane)
        } else {
            s.alu(op, &[padded.lane(lane), other.lane(lane)])
        }
    };
    let lanes: Srcs = (0..padded.lanes()).map(lane).collect();
    Some(s.vec(&lanes))
}

/// `base` to a power that takes no more steps than a logarithm, a product and an exponential.
fn small_power(s: &mut Simplifier, base: Src, exponent: f64) -> Option<Src> {
    let (left, right) = match exponent {
        0.5 => return Some(s.alu(Alu::FSqrt, &[base])),
        1.0 => return Some(base),
        2.0 | 4.0 | 8.0 => (exponent / 2.0, exponent / 2.0),
        3.0 | 5.0 => (exponent - 1.0, 1.0),
        _ => return None,
    };
    let factors = [small_power(s, base, left)?, small_power(s, base, right)?];
    Some(s.alu(Alu::FMul, &factors))
}

/// Converts a vector of bit fields where they lie and scales the result, which spares the one vector
/// adder a shift.
fn convert_fields_in_place(s: &mut Simplifier, inst: &Inst) -> Option<Src> {
    let fields = Some(inst.srcs[0]).filter(|it| it.scalar() == Scalar::I32 && it.lanes() > 1)?;
    let (shifted, masks) =
        with_constant(s, Alu::And, fields).filter(|_| inst.ty.scalar == Scalar::F32)?;
    let (word, counts) = with_constant(s, Alu::UShr, shifted)?;
    let (masks, counts) = (s.shader().constant(masks)?, s.shader().constant(counts)?);
    let masks =
        [0, 1, 2, 3].map(|lane| u64::from((masks[lane] as u32).wrapping_shl(counts[lane] as u32)));
    let is_exact = |(mask, count): (u64, u64)| count < 32 && mask >> count < 1 << 24;
    if !masks.into_iter().zip(counts).all(is_exact) {
        return None;
    }
    let masks = s.constant(fields.ty, masks);
    let scales =
        s.constant(inst.ty, counts.map(|count| Scalar::F32.float_bits(0.5f64.powi(count as i32))));
    let fields = s.alu(Alu::And, &[word, masks]);
    let floats = s.typed(Alu::U2F, inst.ty, &[fields]);
    Some(s.alu(Alu::FMul, &[floats, scales]))
}

/// `shl(ushr(x, a), b)` as one shift, where the shift right by `dropped` that follows hides the rest.
fn skip_shift_right(s: &mut Simplifier, raised: Src, dropped: u64) -> Option<Src> {
    let (lowered, up) = with_constant(s, Alu::Shl, raised)?;
    let (x, down) = with_constant(s, Alu::UShr, lowered)?;
    let (up, down) = (s.shader().splat_constant(up)?, s.shader().constant(down)?);
    let counts = (up <= dropped && down.iter().all(|&down| down <= up))
        .then(|| down.map(|down| up - down))?;
    let counts = s.constant(raised.ty, counts);
    Some(s.alu(Alu::Shl, &[x, counts]))
}

fn integer(s: &mut Simplifier, op: Alu, inst: &Inst) -> Option<Src> {
    let (a, b) = (inst.srcs[0], *inst.srcs.get(1)?);
    let ty = inst.ty;
    match op {
        Alu::ISub if a == b => return Some(s.splat(ty, 0)),
        Alu::SMin | Alu::SMax | Alu::UMin | Alu::UMax if a == b => return Some(a),
        _ => {}
    }
    let lanes = s.shader().constant(b)?;
    let constant = s.shader().splat_constant(b);
    let powers = lanes[..usize::from(ty.lanes)].iter().all(|lane| lane.is_power_of_two());
    let logarithms = lanes.map(|lane| lane.trailing_zeros().into());
    Some(match (op, constant) {
        (Alu::IAdd | Alu::Shl | Alu::SShr | Alu::UShr | Alu::UMax, Some(0)) => a,
        (Alu::IMul | Alu::SDiv | Alu::UDiv, Some(1)) => a,
        (Alu::IMul | Alu::UMin | Alu::UMulHigh | Alu::SMulHigh, Some(0)) => b,
        (Alu::ISub, _) => {
            let negated = s.constant(ty, lanes.map(u64::wrapping_neg));
            s.alu(Alu::IAdd, &[a, negated])
        }
        (Alu::IMul | Alu::UDiv, _) if powers => {
            let count = s.constant(ty, logarithms);
            s.alu(if op == Alu::IMul { Alu::Shl } else { Alu::UShr }, &[a, count])
        }
        (Alu::URem, _) if powers => {
            let mask = s.constant(ty, lanes.map(|lane| lane.wrapping_sub(1)));
            s.alu(Alu::And, &[a, mask])
        }
        (Alu::IAdd | Alu::IMul | Alu::SMin | Alu::SMax | Alu::UMin | Alu::UMax, _) => {
            return merge_constants(s, op, a, b);
        }
        (Alu::SShr, Some(count @ ..32)) if let Some(raised) = skip_shift_right(s, a, count) => {
            s.alu(op, &[raised, b])
        }
        (Alu::Shl | Alu::UShr | Alu::SShr, Some(second)) => {
            let (x, first) = with_constant(s, op, a)?;
            let total = s.shader().splat_constant(first)?.checked_add(second)?;
            let count = (total < ty.scalar.bits().into()).then(|| s.splat(ty, total))?;
            s.alu(op, &[x, count])
        }
        _ => return None,
    })
}

/// `op(op(x, first), second)` as `op(x, op(first, second))`, for an associative `op`.
fn merge_constants(s: &mut Simplifier, op: Alu, a: Src, second: Src) -> Option<Src> {
    let (x, first) = with_constant(s, op, a)?;
    let merged = s.alu(op, &[first, second]);
    Some(s.alu(op, &[x, merged]))
}

fn logic(s: &mut Simplifier, op: Alu, inst: &Inst) -> Option<Src> {
    let a = inst.srcs[0];
    if op == Alu::Not {
        let (inner, x, flags) = s.def(a)?;
        if inner == Alu::Not {
            return Some(x[0]);
        }
        let (opposite, srcs) = opposite(inner, &x)?;
        return (!flags.relaxed).then(|| s.typed(opposite, inst.ty, &srcs));
    }
    let b = inst.srcs[1];
    if a == b {
        return Some(if op == Alu::Xor { s.splat(inst.ty, 0) } else { a });
    }
    s.shader().constant(b)?;
    let constant = s.shader().splat_constant(b);
    let (zero, ones) = (constant == Some(0), constant == Some(inst.ty.scalar.mask()));
    match op {
        Alu::And if ones => Some(a),
        Alu::Or | Alu::Xor if zero => Some(a),
        Alu::And if zero => Some(b),
        Alu::Or if ones => Some(b),
        Alu::Xor if ones => Some(s.alu(Alu::Not, &[a])),
        _ => merge_constants(s, op, a, b),
    }
}

/// The comparison that holds exactly where `op` on `x` does not.
fn opposite(op: Alu, x: &[Src]) -> Option<(Alu, [Src; 2])> {
    Some(match op {
        Alu::IEq => (Alu::INe, [x[0], x[1]]),
        Alu::INe => (Alu::IEq, [x[0], x[1]]),
        Alu::FEq => (Alu::FNe, [x[0], x[1]]),
        Alu::FNe => (Alu::FEq, [x[0], x[1]]),
        Alu::SLt => (Alu::SLe, [x[1], x[0]]),
        Alu::SLe => (Alu::SLt, [x[1], x[0]]),
        Alu::ULt => (Alu::ULe, [x[1], x[0]]),
        Alu::ULe => (Alu::ULt, [x[1], x[0]]),
        _ => return None,
    })
}

/// `x > most ? most << count : x << count`, with which robust access keeps an index from wrapping
/// round, as a minimum that needs no condition.
fn saturate_index(s: &mut Simplifier, inst: &Inst) -> Option<Src> {
    let (test, (x, count)) =
        (sources(s, Alu::ULt, inst.srcs[0])?, with_constant(s, Alu::Shl, inst.srcs[2])?);
    let [most, shift, top] =
        [test[0], count, inst.srcs[1]].map(|src| s.shader().splat_constant(src));
    let least = (test[1] == x && most?.checked_shl(shift? as u32) == top)
        .then(|| s.alu(Alu::UMin, &[x, test[0]]))?;
    Some(s.alu(Alu::Shl, &[least, count]))
}

fn compare(s: &mut Simplifier, op: Alu, inst: &Inst) -> Option<Src> {
    let (a, b) = (inst.srcs[0], inst.srcs[1]);
    let is_zero = |src| s.shader().splat_constant(src) == Some(0);
    if a == b || (op == Alu::ULt && is_zero(b)) || (op == Alu::ULe && is_zero(a)) {
        return Some(s.splat(inst.ty, matches!(op, Alu::IEq | Alu::SLe | Alu::ULe).into()));
    }
    // A boolean that went through memory or a flag variable as an integer.
    s.shader().constant(b)?;
    let x = sources(s, Alu::Select, a)?;
    s.shader().constant(x[1]).and(s.shader().constant(x[2]))?;
    let (first, second) = (s.typed(op, inst.ty, &[x[1], b]), s.typed(op, inst.ty, &[x[2], b]));
    Some(s.alu(Alu::Select, &[x[0], first, second]))
}

fn select(s: &mut Simplifier, inst: &Inst) -> Option<Src> {
    let (condition, a, b) = (inst.srcs[0], inst.srcs[1], inst.srcs[2]);
    let is_undef = |src: Src| s.shader()[src.value].op == Op::Undef;
    match s.shader().splat_constant(condition) {
        Some(0) => return Some(b),
        Some(_) => return Some(a),
        None if a == b || is_undef(b) => return Some(a),
        None if is_undef(a) => return Some(b),
        None => {}
    }
    if let Some(x) = sources(s, Alu::Not, condition) {
        return Some(s.alu(Alu::Select, &[x[0], b, a]));
    }
    let chosen = |src, arm: usize| {
        sources(s, Alu::Select, src).filter(|x| x[0] == condition).map(|x| x[arm])
    };
    if let (first, second) = (chosen(a, 1), chosen(b, 2))
        && (first.is_some() || second.is_some())
    {
        return Some(s.alu(Alu::Select, &[condition, first.unwrap_or(a), second.unwrap_or(b)]));
    }
    if inst.ty.scalar != Scalar::Bool {
        return saturate_index(s, inst);
    }
    let negation = s.def(condition).and_then(|(op, x, _)| opposite(op, &x));
    let known = |src: Src, same: u64| {
        let is_negation =
            negation.is_some_and(|(op, x)| sources(s, op, src).is_some_and(|y| *y == x));
        s.shader()
            .splat_constant(src)
            .or((src == condition).then_some(same))
            .or(is_negation.then_some(1 - same))
    };
    let (op, negate, other) = match (known(a, 1), known(b, 0)) {
        (Some(1), _) => (Alu::Or, false, b),
        (_, Some(0)) => (Alu::And, false, a),
        (Some(_), _) => (Alu::And, true, b),
        (_, Some(_)) => (Alu::Or, true, a),
        (None, None) => return None,
    };
    let condition = if negate { s.alu(Alu::Not, &[condition]) } else { condition };
    Some(s.alu(op, &[condition, other]))
}

/// Narrowing what was widened.
fn resize(s: &mut Simplifier, op: Alu, inst: &Inst) -> Option<Src> {
    let a = inst.srcs[0];
    if a.ty == inst.ty {
        return Some(a);
    }
    let (inner, x, _) = s.def(a)?;
    let widened = inner.signature() == op.signature() && x[0].scalar().bits() < a.scalar().bits();
    let flushes = op == Alu::F2F && s.shader().modes.float(inst.ty.scalar).flush_denormals;
    (widened && x[0].ty == inst.ty && !flushes).then(|| x[0])
}

fn bitcast(s: &mut Simplifier, inst: &Inst) -> Option<Src> {
    let a = inst.srcs[0];
    if a.ty == inst.ty {
        return Some(a);
    }
    let inner = &s.shader()[a.value];
    let whole =
        (inner.alu() == Some(Alu::Bitcast) && a == s.shader().src(a.value)).then(|| inner.srcs[0]);
    let x = whole.or_else(|| Some(sources(s, Alu::Bitcast, a)?[0]))?;
    Some(s.typed(Alu::Bitcast, inst.ty, &[x]))
}

#[cfg(test)]
mod tests {
    use crate::passes::opt::simplify::simplify;
    use crate::passes::testing::{check, check_unchanged};

    const FLOATS: &str = "%zero: f32 = const 0.0\n%one: f32 = const 1.0\n";

    #[test]
    fn integer_steps_merge_and_weaken() {
        check(
            simplify,
            "%a: i32 = imul %4, %in.x\n%out: i32 = shl %a, %1",
            "%out: i32 = shl %in.x, %3",
        );
        check(
            simplify,
            "%a: i32 = iadd %in.x, %4\n%out: i32 = isub %a, %1",
            "%out: i32 = iadd %in.x, %3",
        );
        check(simplify, "%out: i32 = urem %in.x, %4", "%out: i32 = and %in.x, %3");
        check_unchanged(simplify, "%out: i32 = srem %in.x, %4");
    }

    #[test]
    fn a_flag_kept_as_an_integer_is_its_condition() {
        let before = "
            %flag: i32 = select %p, %1, %0
            %clear: bool = ieq %flag, %0
            %out: i32 = select %clear, %in.z, %in.w";
        let after = "
            %clear: bool = sle %in.y, %in.x
            %out: i32 = select %clear, %in.z, %in.w";
        check(simplify, before, after);
    }

    #[test]
    fn a_clamp_saturates_unless_it_must_be_exact() {
        let clamp =
            |flags| format!("{FLOATS}%a: f32 = fmax %f.x, %zero\n%out: f32 = fmin{flags} %a, %one");
        check(simplify, &clamp(""), "%out: f32 = fsat %f.x");
        check_unchanged(simplify, &clamp("[exact]"));
    }

    #[test]
    fn even_an_exact_product_drops_a_factor_of_one() {
        let before = format!("{FLOATS}%a: f32 = fmul[exact] %f.x, %one\n%out: f32 = fneg %a");
        check(simplify, &before, "%out: f32 = fneg %f.x");
    }

    #[test]
    fn opposite_dot_products_are_one() {
        let dot = "%dot: f32 = fdot %f.xy, %f.zw\n";
        let before = |flags| {
            format!(
                "{dot}%minus: f32x2 = fneg %f.zw
                %other: f32 = fdot{flags} %f.xy, %minus
                %out: f32 = fmax %dot, %other"
            )
        };
        let after = format!("{dot}%other: f32 = fneg %dot\n%out: f32 = fmax %dot, %other");
        check(simplify, &before(""), &after);
        check_unchanged(simplify, &before("[exact]"));
    }

    #[test]
    fn a_mask_takes_in_its_factor() {
        let before = |other| {
            format!(
                "%zero: f32 = const 0.0
                %three: f32 = const 3.0
                %mask: f32 = select %p, {other}, %zero
                %out: f32 = fmul %mask, %three"
            )
        };
        let after = "
            %zero: f32 = const 0.0
            %nine: f32 = const 9.0
            %out: f32 = select %p, %nine, %zero";
        check(simplify, &before("%three"), after);
        check_unchanged(simplify, &before("%f.x"));
    }

    #[test]
    fn a_negated_float_comparison_stays_for_the_sake_of_nan() {
        let body = "
            %less: bool = flt %f.x, %f.y
            %other: bool = not %less
            %both: bool = and %p, %other
            %out: i32 = select %both, %1, %2";
        check_unchanged(simplify, body);
    }
}
