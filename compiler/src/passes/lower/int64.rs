//! Splits 64-bit integers into a vector of low words and one of high words.
//!
//! A shader that only moves and adds addresses is left alone, since the chip can do that.

use crate::ir::{
    Alu, Builder, Effect, Flags, Inst, Op, Remap, Scalar, Shader, Src, Srcs, Type, Value,
};
use crate::passes::copier::Copier;
use crate::passes::emit::Emit;

#[derive(Clone, Copy)]
struct Wide {
    low: Src,
    high: Src,
}

fn is_wide(ty: Type) -> bool {
    ty.scalar == Scalar::I64
}

fn is_native(inst: &Inst) -> bool {
    use Alu::*;
    let mut types = inst.srcs.iter().map(|src| src.ty).chain([inst.ty]).filter(|&ty| is_wide(ty));
    let simple =
        |op| matches!(op, IAdd | ISub | And | Or | Xor | Not | Select | S2S | U2U | Bitcast);
    types.all(|ty| ty.lanes <= 2 && inst.alu().is_none_or(simple))
}

pub(crate) fn needs_splitting(shader: &Shader) -> bool {
    shader.insts.iter().any(|inst| is_wide(inst.ty)) && !shader.insts.iter().all(is_native)
}

/// Needs memory to be lowered.
pub(crate) fn lower_int64(shader: &mut Shader) -> bool {
    if !needs_splitting(shader) {
        return false;
    }
    let mut highs = Remap::new(shader.insts.len());
    let mut copier = Copier::new(shader);
    for value in (0..copier.old.insts.len() as u32).map(Value) {
        if copier.b.shader.insts.len() > Shader::MAX_INSTS {
            break;
        }
        let inst = copier.old[value].clone();
        if !is_wide(inst.ty) && !inst.srcs.iter().any(|src| is_wide(src.ty)) {
            copier.copy(value);
            continue;
        }
        // A narrow source is its own high half, which nothing reads but a select.
        let halves = |&src: &Src| {
            let low = copier.remap.src(src).expect("a use follows its definition");
            Wide { low, high: highs.src(src).unwrap_or(low) }
        };
        let srcs: Vec<_> = inst.srcs.iter().map(halves).collect();
        let mut op = inst.op;
        if let Op::Break(target) = &mut op {
            *target = copier.remap.src(copier.old.src(*target)).map_or(*target, |new| new.value);
        }
        let result = split(&mut copier.b, &Inst { op, ..inst }, &srcs);
        copier.remap.set(value, result.low);
        highs.set(value, result.high);
    }
    *shader = copier.finish();
    true
}

/// `inst` still has its old sources, for their types.
fn split(b: &mut Builder, inst: &Inst, srcs: &[Wide]) -> Wide {
    let half = inst.ty.with_scalar(Scalar::I32);
    let typed = inst.srcs.iter().zip(srcs);
    match inst.op {
        Op::Const(bits) => {
            let lanes = &bits[..half.lanes.into()];
            let highs: Vec<_> = lanes.iter().map(|lane| lane >> 32).collect();
            Wide { low: b.constant(Scalar::I32, lanes), high: b.constant(Scalar::I32, &highs) }
        }
        Op::Undef | Op::Param => {
            Wide { low: b.emit(inst.op, half, &[]), high: b.emit(inst.op, half, &[]) }
        }
        Op::Vec => each_half(srcs, |lanes| b.vec(lanes)),
        Op::Alu(op) => arithmetic(b, op, inst, srcs),
        op if op.effect() == Effect::Control => {
            let halves = typed.flat_map(|(old, new)| {
                [new.low, new.high].into_iter().take(1 + usize::from(is_wide(old.ty)))
            });
            narrow(b.emit(op, Type::VOID, &halves.collect::<Srcs>()))
        }
        op => {
            let whole = typed
                .map(|(old, new)| if is_wide(old.ty) { new.join(b, Scalar::I64) } else { new.low });
            let whole: Srcs = whole.collect();
            let result = b.emit(op, inst.ty, &whole);
            if is_wide(inst.ty) { Wide::from_bits(b, result) } else { narrow(result) }
        }
    }
}

fn narrow(value: Src) -> Wide {
    Wide { low: value, high: value }
}

fn each_half(srcs: &[Wide], mut apply: impl FnMut(&[Src]) -> Src) -> Wide {
    let (lows, highs): (Srcs, Srcs) = srcs.iter().map(|src| (src.low, src.high)).unzip();
    Wide { low: apply(&lows), high: apply(&highs) }
}

fn arithmetic(b: &mut Builder, op: Alu, inst: &Inst, srcs: &[Wide]) -> Wide {
    use Alu::*;
    let (x, y) = (srcs[0], srcs[srcs.len() - 1]);
    let (from_wide, to_wide) = (is_wide(inst.srcs[0].ty), is_wide(inst.ty));
    match op {
        And | Or | Xor | Not | Select => each_half(srcs, |halves| b.alu(op, halves)),
        IAdd => x.add(b, y),
        ISub => x.sub(b, y),
        IMul => x.mul(b, y),
        UMulHigh | SMulHigh => x.mul_high(b, y, op == SMulHigh),
        UDiv | URem => x.divide(b, y, op == URem),
        SDiv | SRem => {
            let (dividend, divisor) = (x.negate_by(b, x.high), y.negate_by(b, y.high));
            let sign = if op == SDiv { b.xor(x.high, y.high) } else { x.high };
            dividend.divide(b, divisor, op == SRem).negate_by(b, sign)
        }
        IAbs => x.negate_by(b, x.high),
        SMin | UMin | SMax | UMax => {
            let less = x.less(b, y, matches!(op, SMin | SMax));
            if matches!(op, SMin | UMin) { x.or_else(b, less, y) } else { y.or_else(b, less, x) }
        }
        Shl | SShr | UShr => x.shift(b, op, y.low),
        BitCount | Clz => {
            let counts = each_half(srcs, |half| b.alu(op, half));
            let counts_low = if op == Clz { b.alu_imm(IEq, x.high, 0) } else { b.bool(true) };
            let low = b.zero_unless(counts_low, counts.low);
            let count = b.iadd(counts.high, low);
            Wide::extend(b, count, false)
        }
        BitReverse => Wide { low: b.alu(op, &[x.high]), high: b.alu(op, &[x.low]) },
        IEq | INe => {
            let same = each_half(srcs, |halves| b.alu(op, halves));
            narrow(b.alu(if op == IEq { And } else { Or }, &[same.low, same.high]))
        }
        SLt | ULt => narrow(x.less(b, y, op == SLt)),
        SLe | ULe => {
            let greater = y.less(b, x, op == SLe);
            narrow(b.not(greater))
        }
        S2S | U2U | Bitcast if from_wide && to_wide => x,
        S2S | U2U if from_wide => narrow(b.convert(U2U, x.low, inst.ty.scalar)),
        S2S | U2U => {
            let word = b.convert(op, x.low, Scalar::I32);
            Wide::extend(b, word, op == S2S)
        }
        Bitcast if from_wide => narrow(x.join(b, inst.ty.scalar)),
        Bitcast => Wide::from_bits(b, x.low),
        S2F | U2F => narrow(x.to_float(b, op, inst)),
        _ => Wide::from_float(b, x.low),
    }
}

impl Wide {
    fn extend(b: &mut Builder, low: Src, signed: bool) -> Self {
        Self { low, high: if signed { b.alu_imm(Alu::SShr, low, 31) } else { b.splat(low.ty, 0) } }
    }

    fn from_bits(b: &mut Builder, bits: Src) -> Self {
        let words = b.bitcast(bits, Scalar::I32);
        let half = |first| words.pick((first..words.lanes()).step_by(2));
        Self { low: half(0), high: half(1) }
    }

    fn join(self, b: &mut Builder, to: Scalar) -> Src {
        let words =
            (0..self.low.lanes()).flat_map(|lane| [self.low.lane(lane), self.high.lane(lane)]);
        let words = b.vec(&words.collect::<Srcs>());
        b.bitcast(words, to)
    }

    /// This where `condition` holds, and `other` elsewhere.
    fn or_else(self, b: &mut Builder, condition: Src, other: Self) -> Self {
        each_half(&[self, other], |halves| b.select(condition, halves[0], halves[1]))
    }

    fn add(self, b: &mut Builder, other: Self) -> Self {
        let sum = each_half(&[self, other], |halves| b.alu(Alu::IAdd, halves));
        let wrapped = b.ult(sum.low, self.low);
        let carry = b.count(wrapped);
        Self { high: b.iadd(sum.high, carry), ..sum }
    }

    fn sub(self, b: &mut Builder, other: Self) -> Self {
        let difference = each_half(&[self, other], |halves| b.alu(Alu::ISub, halves));
        let wrapped = b.ult(self.low, other.low);
        let borrow = b.count(wrapped);
        Self { high: b.isub(difference.high, borrow), ..difference }
    }

    /// Negated where `sign` is negative.
    fn negate_by(self, b: &mut Builder, sign: Src) -> Self {
        let ones = narrow(b.alu_imm(Alu::SShr, sign, 31));
        each_half(&[self, ones], |halves| b.alu(Alu::Xor, halves)).sub(b, ones)
    }

    fn less(self, b: &mut Builder, other: Self, signed: bool) -> Src {
        let by_high = b.alu(if signed { Alu::SLt } else { Alu::ULt }, &[self.high, other.high]);
        let (tied, by_low) = (b.ieq(self.high, other.high), b.ult(self.low, other.low));
        let by_low = b.and(tied, by_low);
        b.or(by_high, by_low)
    }

    fn product(b: &mut Builder, x: Src, y: Src) -> Self {
        Self { low: b.imul(x, y), high: b.alu(Alu::UMulHigh, &[x, y]) }
    }

    fn mul(self, b: &mut Builder, other: Self) -> Self {
        let lows = Self::product(b, self.low, other.low);
        let (first, second) = (b.imul(self.low, other.high), b.imul(self.high, other.low));
        let crossed = b.iadd(first, second);
        Self { high: b.iadd(lows.high, crossed), ..lows }
    }

    fn mul_high(self, b: &mut Builder, other: Self, signed: bool) -> Self {
        let add_word = |b: &mut Builder, sum: Self, word| {
            let word = Self::extend(b, word, false);
            sum.add(b, word)
        };
        let [lows, first, second, highs] = [
            (self.low, other.low),
            (self.low, other.high),
            (self.high, other.low),
            (self.high, other.high),
        ]
        .map(|(x, y)| Self::product(b, x, y));
        let first = add_word(b, first, lows.high);
        let second = add_word(b, second, first.low);
        let result = add_word(b, highs, first.high);
        let result = add_word(b, result, second.high);
        if !signed {
            return result;
        }
        // Read as unsigned, a negative factor is 2^64 too large.
        [(self, other), (other, self)].into_iter().fold(result, |result, (x, y)| {
            let negative = narrow(b.alu_imm(Alu::SShr, x.high, 31));
            let excess = each_half(&[y, negative], |halves| b.alu(Alu::And, halves));
            result.sub(b, excess)
        })
    }

    fn shift(self, b: &mut Builder, op: Alu, count: Src) -> Self {
        let (within, whole) = (b.alu_imm(Alu::And, count, 31), b.alu_imm(Alu::And, count, 32));
        let (rest, by_word) = (b.alu_imm(Alu::Xor, within, 31), b.alu_imm(Alu::INe, whole, 0));
        // Bits leave `from` and enter `to`.
        let (from, to, along, against) = match op {
            Alu::Shl => (self.low, self.high, Alu::Shl, Alu::UShr),
            _ => (self.high, self.low, Alu::UShr, Alu::Shl),
        };
        let crossing = b.alu_imm(against, from, 1);
        let (crossing, staying) = (b.alu(against, &[crossing, rest]), b.alu(along, &[to, within]));
        let (moved, mixed) = (b.alu(op, &[from, within]), b.or(staying, crossing));
        let fill = Self::extend(b, from, op == Alu::SShr).high;
        let (from, to) = (b.select(by_word, fill, moved), b.select(by_word, moved, mixed));
        if op == Alu::Shl { Self { low: from, high: to } } else { Self { low: to, high: from } }
    }

    /// Long division, a bit at a time. The quotient enters where the dividend leaves.
    fn divide(self, b: &mut Builder, divisor: Self, remainder: bool) -> Self {
        let (ty, steps) = (self.low.ty, b.u32(64));
        let (zero, one) = (b.splat(ty, 0), b.splat(ty, 1));
        let head = b.effect(Op::LOOP, &[steps, self.low, self.high, zero, zero]);
        let steps = b.param(Type::I32);
        let [bits, rest] = [(); 2].map(|()| Self { low: b.param(ty), high: b.param(ty) });
        let (done, result) = (b.alu_imm(Alu::IEq, steps, 0), if remainder { rest } else { bits });
        b.if_then(done, |b| _ = b.effect(Op::Break(head), &[result.low, result.high]));

        let (incoming, mut rest) =
            (b.alu_imm(Alu::UShr, bits.high, 31), rest.shift(b, Alu::Shl, one));
        rest.low = b.or(rest.low, incoming);
        let (short, reduced) = (rest.less(b, divisor, false), rest.sub(b, divisor));
        let (rest, mut bits) = (rest.or_else(b, short, reduced), bits.shift(b, Alu::Shl, one));
        let digit = b.select(short, zero, one);
        bits.low = b.or(bits.low, digit);
        let steps = b.alu_imm(Alu::ISub, steps, 1);
        b.close(Op::EndLoop, &[steps, bits.low, bits.high, rest.low, rest.high]);
        Self { low: b.param(ty), high: b.param(ty) }
    }

    /// Shifts the number into one word, keeping a sticky bit so that it is rounded only once.
    fn to_float(self, b: &mut Builder, op: Alu, inst: &Inst) -> Src {
        let signed = op == Alu::S2F;
        let (sign, extension) =
            (Self::extend(b, self.high, signed).high, Self::extend(b, self.low, signed).high);
        let magnitude = b.xor(self.high, sign);
        let (zeros, width) = (b.alu(Alu::Clz, &[magnitude]), b.u32(32 + u32::from(signed)));
        let (excess, is_long) = (b.isub(width, zeros), b.ine(self.high, extension));
        let excess = b.zero_unless(is_long, excess);

        let kept = self.shift(b, if signed { Alu::SShr } else { Alu::UShr }, excess);
        let restored = kept.shift(b, Alu::Shl, excess);
        let inexact = b.ine(restored.low, self.low);
        let sticky = b.count(inexact);
        let (word, exponent) = (b.or(kept.low, sticky), b.alu_imm(Alu::IAdd, excess, 127));
        let scale = b.alu_imm(Alu::Shl, exponent, 23);
        let scale = b.bitcast(scale, Scalar::F32);

        b.flags = Flags { exact: true, relaxed: false, ..inst.flags };
        let rounded = b.convert(op, word, Scalar::F32);
        let scaled = b.fmul(rounded, scale);
        let result = b.convert(Alu::F2F, scaled, inst.ty.scalar);
        b.flags = Flags::default();
        result
    }

    fn from_float(b: &mut Builder, float: Src) -> Self {
        const WORD: f64 = 4294967296.0;
        b.flags = Flags { exact: true, ..Flags::default() };
        let float = b.convert(Alu::F2F, float, Scalar::F32);
        let magnitude = b.fabs(float);
        let words = b.alu_fimm(Alu::FMul, magnitude, 1.0 / WORD);
        let words = b.ffloor(words);
        let taken = b.alu_fimm(Alu::FMul, words, -WORD);
        let rest = b.fadd(magnitude, taken);
        b.flags = Flags::default();
        let sign = b.bitcast(float, Scalar::I32);
        Self {
            low: b.convert(Alu::F2U, rest, Scalar::I32),
            high: b.convert(Alu::F2U, words, Scalar::I32),
        }
        .negate_by(b, sign)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Signature;
    use crate::passes::testing::{awkward_inputs, check_unchanged, transform};

    const OPERANDS: &str = "
        %x: i64x2 = bitcast %in
        %mask: i64 = const 63
        %count: i64x2 = and %x.yx, %mask.xx
        %product: i64 = imul %x.x, %x.y\n";

    fn assert_split(body: &str) {
        let shader = transform(lower_int64, &format!("{OPERANDS}{body}"), &awkward_inputs());
        let mut wide = shader.insts.iter().filter(|inst| is_wide(inst.ty));
        assert!(wide.all(|inst| inst.alu() == Some(Alu::Bitcast)), "{shader}");
    }

    #[test]
    fn every_operation_gives_the_same_bits() {
        for op in Alu::ALL {
            let (name, srcs) = (op.name(), ["%x", "%x, %x.yx"][usize::from(op.arity() > 1)]);
            match op.signature() {
                _ if matches!(op, Alu::Shl | Alu::SShr | Alu::UShr) => {
                    assert_split(&format!("%out: i64x2 = {name} %x, %count"))
                }
                Signature::Int | Signature::Logic => {
                    assert_split(&format!("%out: i64x2 = {name} {srcs}"))
                }
                Signature::IntCompare => assert_split(&format!(
                    "%c: boolx2 = {name} {srcs}\n%out: i64x2 = select %c, %x, %count"
                )),
                Signature::IntToInt => {
                    assert_split(&format!("%h: i16x2 = {name} %x\n%out: i64x2 = {name} %h"))
                }
                _ => {}
            }
        }
    }

    #[test]
    fn conversions_to_float_round_once() {
        for rounding in ["rte", "rtz", "rtn", "rtp"] {
            assert_split(&format!("%out: f32x2 = u2f[round={rounding}] %x"));
            assert_split(&format!("%out: f32x2 = s2f[round={rounding}] %x"));
        }
        assert_split("%g: f32x2 = s2f[round=rtz] %x\n%out: i64x2 = f2s %g");
        assert_split("%g: f32x2 = u2f[round=rtz] %x\n%out: i64x2 = f2u %g");
    }

    #[test]
    fn address_arithmetic_stays_whole() {
        check_unchanged(lower_int64, "%x: i64x2 = bitcast %in\n%out: i64 = iadd %x.x, %x.y");
    }
}
