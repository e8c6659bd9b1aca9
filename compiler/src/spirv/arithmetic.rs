//! The core's arithmetic, comparison, bit and conversion instructions, and derivatives.

use spirv::{Decoration, Op};

use super::binary::Instruction;
use super::error::{Result, ensure, unsupported};
use super::math::{self, dot};
use super::translator::{Translator, unknown};
use crate::ir::{self, Alu, Axis, Builder, Rounding, Scalar, Src, Srcs, Stage, Type};

/// The instructions that are one operation on their operands, in order.
fn direct(op: Op) -> Option<Alu> {
    Some(match op {
        Op::FNegate => Alu::FNeg,
        Op::FAdd => Alu::FAdd,
        Op::FMul | Op::VectorTimesScalar => Alu::FMul,
        Op::FDiv => Alu::FDiv,
        Op::IAdd => Alu::IAdd,
        Op::ISub => Alu::ISub,
        Op::IMul => Alu::IMul,
        Op::UDiv => Alu::UDiv,
        Op::SDiv => Alu::SDiv,
        Op::UMod => Alu::URem,
        Op::SRem => Alu::SRem,
        Op::BitwiseAnd | Op::LogicalAnd => Alu::And,
        Op::BitwiseOr | Op::LogicalOr => Alu::Or,
        Op::BitwiseXor | Op::LogicalNotEqual => Alu::Xor,
        Op::Not | Op::LogicalNot => Alu::Not,
        Op::BitReverse => Alu::BitReverse,
        Op::Any => Alu::Any,
        Op::All => Alu::All,
        _ => return None,
    })
}

/// The comparisons that are one operation, perhaps with its sources swapped or its result negated.
fn comparison(op: Op) -> Option<(Alu, bool, bool)> {
    let (plain, swapped) = (|op| (op, false, false), |op| (op, true, false));
    Some(match op {
        Op::IEqual => plain(Alu::IEq),
        Op::INotEqual => plain(Alu::INe),
        Op::ULessThan => plain(Alu::ULt),
        Op::SLessThan => plain(Alu::SLt),
        Op::ULessThanEqual => plain(Alu::ULe),
        Op::SLessThanEqual => plain(Alu::SLe),
        Op::UGreaterThan => swapped(Alu::ULt),
        Op::SGreaterThan => swapped(Alu::SLt),
        Op::UGreaterThanEqual => swapped(Alu::ULe),
        Op::SGreaterThanEqual => swapped(Alu::SLe),
        Op::FOrdEqual => plain(Alu::FEq),
        Op::FUnordNotEqual => plain(Alu::FNe),
        Op::FOrdLessThan => plain(Alu::FLt),
        Op::FOrdLessThanEqual => plain(Alu::FLe),
        Op::FOrdGreaterThan => swapped(Alu::FLt),
        Op::FOrdGreaterThanEqual => swapped(Alu::FLe),
        Op::FUnordLessThan => (Alu::FLe, true, true),
        Op::FUnordLessThanEqual => (Alu::FLt, true, true),
        Op::FUnordGreaterThan => (Alu::FLe, false, true),
        Op::FUnordGreaterThanEqual => (Alu::FLt, false, true),
        Op::LogicalEqual => (Alu::Xor, false, true),
        _ => return None,
    })
}

fn conversion(op: Op) -> Option<Alu> {
    Some(match op {
        Op::ConvertFToU => Alu::F2U,
        Op::ConvertFToS => Alu::F2S,
        Op::ConvertSToF => Alu::S2F,
        Op::ConvertUToF => Alu::U2F,
        Op::UConvert => Alu::U2U,
        Op::SConvert => Alu::S2S,
        Op::FConvert => Alu::F2F,
        _ => return None,
    })
}

impl Translator<'_> {
    pub(super) fn arithmetic(&mut self, inst: Instruction<'_>) -> Result<()> {
        if self.result_type(inst).is_err() {
            return unknown(inst);
        }
        self.take_flags(inst)?;
        let result = if let Some(op) = direct(inst.op) {
            let srcs: Srcs =
                (0..op.arity()).map(|i| self.src(inst.arg(i)?)).collect::<Result<_>>()?;
            self.b.alu(op, &srcs)
        } else if let Some((op, swap, negate)) = comparison(inst.op) {
            let (x, y) = (self.src(inst.arg(swap.into())?)?, self.src(inst.arg((!swap).into())?)?);
            // What makes an unordered comparison differ from its opposite must survive.
            self.b.flags.exact |= negate && x.scalar().is_float();
            let result = self.b.alu(op, &[x, y]);
            if negate { self.b.not(result) } else { result }
        } else if let Some(op) = conversion(inst.op) {
            self.convert(inst, op)?
        } else if matches!(
            inst.op,
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended
        ) {
            let (x, y) = (self.int(inst.arg(0)?)?, self.int(inst.arg(1)?)?);
            let halves = extended(&mut self.b, inst.op, x, y);
            return self.define(inst, &halves);
        } else {
            self.compound(inst)?
        };
        self.define(inst, &[result])
    }

    fn convert(&mut self, inst: Instruction<'_>, op: Alu) -> Result<Src> {
        let decorations = self.module.annotations.of(inst.result()?);
        if decorations.has(Decoration::SaturatedConversion) {
            return Err(unsupported("decoration SaturatedConversion"));
        }
        let (mut src, to) = (self.src(inst.arg(0)?)?, self.types.number(self.result_type(inst)?)?);
        if matches!(op, Alu::F2S | Alu::F2U) && decorations.has(Decoration::FPRoundingMode) {
            let round = match self.b.flags.rounding {
                Rounding::Even => Alu::FRoundEven,
                Rounding::Zero => Alu::FTrunc,
                Rounding::Down => Alu::FFloor,
                Rounding::Up => Alu::FCeil,
            };
            src = self.b.alu(round, &[src]);
        }
        Ok(self.b.convert(op, src, to.scalar))
    }

    /// The instructions that take several operations.
    fn compound(&mut self, inst: Instruction<'_>) -> Result<Src> {
        Ok(match inst.op {
            Op::FSub | Op::Dot | Op::FRem | Op::FMod => {
                let x = self.float(inst.arg(0)?)?;
                let (y, b) = (self.typed(inst.arg(1)?, x.ty)?, &mut self.b);
                match inst.op {
                    Op::FSub => b.fsub(x, y),
                    Op::Dot => dot(b, x, y),
                    Op::FRem => math::remainder(b, x, y, Alu::FTrunc),
                    _ => math::remainder(b, x, y, Alu::FFloor),
                }
            }
            Op::FOrdNotEqual
            | Op::LessOrGreater
            | Op::FUnordEqual
            | Op::Ordered
            | Op::Unordered => {
                let (x, y, b) = (self.float(inst.arg(0)?)?, self.float(inst.arg(1)?)?, &mut self.b);
                b.flags.exact = true;
                let first = if matches!(inst.op, Op::Ordered | Op::Unordered) {
                    Alu::FLe
                } else {
                    Alu::FLt
                };
                let (below, above) = (b.alu(first, &[x, y]), b.flt(y, x));
                let either = b.or(below, above);
                if matches!(inst.op, Op::FUnordEqual | Op::Unordered) {
                    b.not(either)
                } else {
                    either
                }
            }
            Op::IsNan | Op::IsInf | Op::IsFinite | Op::IsNormal | Op::SignBitSet => {
                let x = self.float(inst.arg(0)?)?;
                classify(&mut self.b, inst.op, x)
            }
            Op::QuantizeToF16 => {
                let x = self.float(inst.arg(0)?)?;
                math::quantize_to_f16(&mut self.b, x)
            }
            Op::SNegate => {
                let x = self.int(inst.arg(0)?)?;
                self.b.ineg(x)
            }
            Op::SMod => {
                let (x, y, b) = (self.int(inst.arg(0)?)?, self.int(inst.arg(1)?)?, &mut self.b);
                let rest = b.alu(Alu::SRem, &[x, y]);
                let signs = b.xor(rest, y);
                let (opposite, some) =
                    (b.alu_imm(Alu::SLt, signs, 0), b.alu_imm(Alu::INe, rest, 0));
                let (wraps, wrapped) = (b.and(opposite, some), b.iadd(rest, y));
                b.select(wraps, wrapped, rest)
            }
            Op::ShiftLeftLogical => self.shift(inst, Alu::Shl)?,
            Op::ShiftRightLogical => self.shift(inst, Alu::UShr)?,
            Op::ShiftRightArithmetic => self.shift(inst, Alu::SShr)?,
            Op::BitCount => {
                let (x, to) =
                    (self.int(inst.arg(0)?)?, self.types.number(self.result_type(inst)?)?);
                let count = self.b.alu(Alu::BitCount, &[x]);
                self.b.convert(Alu::U2U, count, to.scalar)
            }
            Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract => {
                self.bit_field(inst)?
            }
            Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
                self.integer_dot(inst)?
            }
            Op::DPdx | Op::DPdxCoarse => self.derivative(inst, Axis::X, false)?,
            Op::DPdy | Op::DPdyCoarse => self.derivative(inst, Axis::Y, false)?,
            Op::DPdxFine => self.derivative(inst, Axis::X, true)?,
            Op::DPdyFine => self.derivative(inst, Axis::Y, true)?,
            Op::Fwidth | Op::FwidthCoarse | Op::FwidthFine => {
                let fine = inst.op == Op::FwidthFine;
                let (x, y) =
                    (self.derivative(inst, Axis::X, fine)?, self.derivative(inst, Axis::Y, fine)?);
                let (x, y) = (self.b.fabs(x), self.b.fabs(y));
                self.b.fadd(x, y)
            }
            _ => return unknown(inst),
        })
    }

    /// An integer argument, as wide as `like`.
    fn count(&mut self, inst: Instruction<'_>, arg: usize, like: Src) -> Result<Src> {
        let count = self.int(inst.arg(arg)?)?;
        Ok(self.b.convert(Alu::U2U, count, like.scalar()))
    }

    fn shift(&mut self, inst: Instruction<'_>, op: Alu) -> Result<Src> {
        let base = self.int(inst.arg(0)?)?;
        let count = self.count(inst, 1, base)?;
        Ok(self.b.alu(op, &[base, count]))
    }

    fn bit_field(&mut self, inst: Instruction<'_>) -> Result<Src> {
        let base = self.int(inst.arg(0)?)?;
        let inserted =
            (inst.op == Op::BitFieldInsert).then(|| self.int(inst.arg(1)?)).transpose()?;
        let first = 1 + usize::from(inserted.is_some());
        let (offset, count) = (self.count(inst, first, base)?, self.count(inst, first + 1, base)?);
        let b = &mut self.b;
        let [zero, ones, width] =
            [0, u64::MAX, base.scalar().bits().into()].map(|n| b.splat(count.ty, n));
        let spare = b.isub(width, count);
        // An empty field makes the shifts below too long.
        let empty = b.ieq(count, zero);
        if let Some(inserted) = inserted {
            let (low_mask, moved) = (b.ushr(ones, spare), b.shl(inserted, offset));
            let (mask, changes) = (b.shl(low_mask, offset), b.xor(base, moved));
            let changes = b.and(changes, mask);
            let merged = b.xor(base, changes);
            return Ok(b.select(empty, base, merged));
        }
        let above = b.isub(spare, offset);
        let top = b.shl(base, above);
        let field = b.alu(
            if inst.op == Op::BitFieldSExtract { Alu::SShr } else { Alu::UShr },
            &[top, spare],
        );
        Ok(b.select(empty, zero, field))
    }

    fn integer_dot(&mut self, inst: Instruction<'_>) -> Result<Src> {
        let to = self.types.number(self.result_type(inst)?)?;
        let signed = !matches!(inst.op, Op::UDot | Op::UDotAccSat);
        let mut factor = |arg, signed| -> Result<Src> {
            let mut src = self.int(inst.arg(arg)?)?;
            if src.ty == Type::I32 {
                src = self.b.bitcast(src, Scalar::I8);
            }
            Ok(self.b.convert(if signed { Alu::S2S } else { Alu::U2U }, src, to.scalar))
        };
        let (x, y) = (factor(0, signed)?, factor(1, matches!(inst.op, Op::SDot | Op::SDotAccSat))?);
        let mut products = self.b.imul(x, y);
        if products.lanes() == 4 {
            products = self.b.iadd(products.pick(0..2), products.pick(2..4));
        }
        let sum = (1..products.lanes())
            .fold(products.lane(0), |sum, i| self.b.iadd(sum, products.lane(i)));
        if matches!(inst.op, Op::SDot | Op::UDot | Op::SUDot) {
            return Ok(sum);
        }
        let accumulator = self.int(inst.arg(2)?)?;
        Ok(saturating_add(&mut self.b, sum, accumulator, signed))
    }

    /// Whether invocations run in quads.
    pub(super) fn has_derivatives(&self) -> bool {
        self.entry.stage == Stage::Fragment || self.b.shader.modes.derivative_group.is_some()
    }

    fn derivative(&mut self, inst: Instruction<'_>, axis: Axis, fine: bool) -> Result<Src> {
        ensure(self.has_derivatives(), "derivatives need a fragment shader or a derivative group")?;
        let x = self.float(inst.arg(0)?)?;
        Ok(self.b.emit(ir::Op::Derivative { axis, fine }, x.ty, &[x]))
    }
}

/// The low half of a result, and its high half, carry or borrow.
fn extended(b: &mut Builder, op: Op, x: Src, y: Src) -> [Src; 2] {
    let (low, wrapped) = match op {
        Op::UMulExtended => return [b.imul(x, y), b.alu(Alu::UMulHigh, &[x, y])],
        Op::SMulExtended => return [b.imul(x, y), b.alu(Alu::SMulHigh, &[x, y])],
        Op::ISubBorrow => (b.isub(x, y), b.ult(x, y)),
        _ => {
            let sum = b.iadd(x, y);
            (sum, b.ult(sum, x))
        }
    };
    let (one, zero) = (b.splat(x.ty, 1), b.splat(x.ty, 0));
    [low, b.select(wrapped, one, zero)]
}

fn saturating_add(b: &mut Builder, x: Src, y: Src, signed: bool) -> Src {
    let (sum, scalar) = (b.iadd(x, y), x.scalar());
    if !signed {
        let (wrapped, largest) = (b.ult(sum, x), b.splat(x.ty, u64::MAX));
        return b.select(wrapped, largest, sum);
    }
    let (fell, negative) = (b.slt(sum, x), b.alu_imm(Alu::SLt, y, 0));
    let (wrapped, sign) =
        (b.xor(fell, negative), b.alu_imm(Alu::SShr, y, (scalar.bits() - 1).into()));
    let limit = b.alu_imm(Alu::Xor, sign, scalar.mask() >> 1);
    b.select(wrapped, limit, sum)
}

fn classify(b: &mut Builder, op: Op, x: Src) -> Src {
    b.flags.exact = true;
    match op {
        Op::IsNan => return b.fne(x, x),
        Op::SignBitSet => {
            let bits = b.bitcast(x, x.ty.as_int().scalar);
            return b.alu_imm(Alu::SLt, bits, 0);
        }
        _ => {}
    }
    let size = b.fabs(x);
    let test = if op == Op::IsInf { Alu::FEq } else { Alu::FLt };
    let against_infinity = b.alu_fimm(test, size, f64::INFINITY);
    if op != Op::IsNormal {
        return against_infinity;
    }
    let smallest =
        if x.scalar() == Scalar::F16 { math::F16_MIN_NORMAL } else { f32::MIN_POSITIVE.into() };
    let smallest = b.float(x.ty, smallest);
    let large_enough = b.fle(smallest, size);
    b.and(against_infinity, large_enough)
}
