//! Float arithmetic that never rounds, so that fusing, reordering and narrowing change nothing.

use embla_compiler::ir::{Scalar, Type};
use spirv::{Decoration, GlslStd450Op as Glsl, Op};

use super::Generator;
use super::value::Value;
use crate::assembler::Id;

/// The multiples of `2^-fraction` that are no larger than `2^whole`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Grid {
    whole: u32,
    fraction: u32,
}

impl Grid {
    /// So coarse that a sum of four products still fits in an `f16`.
    pub(super) const SMALL: Self = Self { whole: 3, fraction: 1 };

    /// What variables, phis and parameters hold.
    pub(super) fn tame(scalar: Scalar) -> Self {
        if scalar == Scalar::F32 { Self { whole: 6, fraction: 3 } } else { Self::SMALL }
    }

    /// Whether floats of this type hold all of it, with a bit to spare.
    pub(super) fn fits(self, scalar: Scalar) -> bool {
        self.whole + self.fraction <= if scalar == Scalar::F16 { 10 } else { 23 }
    }

    pub(super) fn union(self, other: Self) -> Self {
        Self { whole: self.whole.max(other.whole), fraction: self.fraction.max(other.fraction) }
    }

    fn times(self, other: Self) -> Self {
        Self { whole: self.whole + other.whole, fraction: self.fraction + other.fraction }
    }

    fn of_dots(self) -> Self {
        self.times(self).doubled(2)
    }

    fn doubled(self, times: u32) -> Self {
        Self { whole: self.whole + times, ..self }
    }
}

#[derive(Clone, Copy)]
enum Operation {
    Core(Op),
    Extended(Glsl),
}

/// An operation, its number of operands, and the grid of its result from one that holds them all.
type Rule = (Operation, usize, fn(Grid) -> Grid);

const RULES: &[Rule] = {
    use Operation::{Core, Extended};
    &[
        (Core(Op::FAdd), 2, |g| g.doubled(1)),
        (Core(Op::FAdd), 2, |g| g.doubled(1)),
        (Core(Op::FSub), 2, |g| g.doubled(1)),
        (Core(Op::FMul), 2, |g| g.times(g)),
        (Core(Op::FMul), 2, |g| g.times(g)),
        (Core(Op::FNegate), 1, |g| g),
        (Extended(Glsl::FAbs), 1, |g| g),
        (Extended(Glsl::FSign), 1, |g| g),
        (Extended(Glsl::Floor), 1, |g| g),
        (Extended(Glsl::Ceil), 1, |g| g),
        (Extended(Glsl::Trunc), 1, |g| g),
        (Extended(Glsl::RoundEven), 1, |g| g),
        (Extended(Glsl::Fract), 1, |g| g),
        (Extended(Glsl::FMin), 2, |g| g),
        (Extended(Glsl::FMax), 2, |g| g),
        (Extended(Glsl::Step), 2, |g| g),
        (Extended(Glsl::Fma), 3, |g| g.times(g).doubled(1)),
        (Extended(Glsl::FMix), 3, |g| g.times(g).doubled(2)),
    ]
};

impl Generator {
    pub(super) fn splat_float(&mut self, ty: Type, value: f64) -> Id {
        self.asm.splat(ty, ty.scalar.float_bits(value))
    }

    pub(super) fn scaled(&mut self, id: Id, ty: Type, exponent: i32) -> Id {
        self.asm.op_imm(Op::FMul, ty, id, ty.scalar.float_bits(2f64.powi(exponent)))
    }

    /// The `i32` number of its grid's steps that a float is from zero.
    pub(super) fn grid_steps(&mut self, value: Value) -> Id {
        let steps = self.scaled(value.id, value.ty, value.grid.fraction as i32);
        self.asm.op(Op::ConvertFToS, value.ty.with_scalar(Scalar::I32), &[steps])
    }

    /// Makes a float on `grid` of the low bits of an integer.
    fn onto_grid(&mut self, bits: Value, ty: Type, grid: Grid) -> Value {
        let half = 1 << (grid.whole + grid.fraction);
        let signed = self.rng.bool() && bits.ty.scalar.mask() > 2 * half;
        let mut steps =
            self.asm.op_imm(Op::BitwiseAnd, bits.ty, bits.id, (half << u8::from(signed)) - 1);
        if signed {
            steps = self.asm.op_imm(Op::ISub, bits.ty, steps, half);
        }
        let float =
            self.asm.op(if signed { Op::ConvertSToF } else { Op::ConvertUToF }, ty, &[steps]);
        Value { grid, ..Value::new(self.scaled(float, ty, -(grid.fraction as i32)), ty) }
    }

    /// `value` itself if it lies on `grid`, and otherwise something on it that depends on `value`.
    pub(super) fn confine(&mut self, value: Value, grid: Grid) -> Value {
        if !value.ty.scalar.is_float() || value.grid.union(grid) == grid {
            return value;
        }
        let steps = Value::new(self.grid_steps(value), value.ty.with_scalar(Scalar::I32));
        self.onto_grid(steps, value.ty, grid)
    }

    pub(super) fn fresh_float(&mut self, ty: Type) -> Value {
        if self.one_in(3) {
            let lanes = [(); 4].map(|()| self.choose(&[0.0, 1.0, -1.0, 0.5, 2.0, -2.5, 3.0, 8.0]));
            let lanes = lanes.map(|lane| ty.scalar.float_bits(lane));
            let id = if self.rng.bool() {
                self.asm.splat(ty, lanes[0])
            } else {
                self.asm.constant(ty.scalar, &lanes[..ty.lanes.into()])
            };
            return Value::small(id, ty);
        }
        let (scalar, grid) = (self.any_int(), self.choose(&[Grid::SMALL, Grid::tame(ty.scalar)]));
        let bits = self.pick(ty.with_scalar(scalar));
        self.onto_grid(bits, ty, grid)
    }

    /// Operands of the given types for which `result` fits, and the grid of that result.
    fn operands(&mut self, types: &[Type], result: fn(Grid) -> Grid) -> (Vec<Id>, Grid) {
        let mut values: Vec<_> = types.iter().map(|&ty| self.pick(ty)).collect();
        let (scalar, all) = (types[0].scalar, |values: &[Value]| {
            values.iter().fold(values[0].grid, |grid, value| grid.union(value.grid))
        });
        if !result(all(&values)).fits(scalar) {
            values =
                values.into_iter().map(|value| self.confine(value, Grid::tame(scalar))).collect();
        }
        (values.iter().map(|value| value.id).collect(), result(all(&values)))
    }

    fn apply(&mut self, (operation, arity, result): Rule, ty: Type) -> (Id, Grid) {
        let (operands, grid) = self.operands(&[ty; 3][..arity], result);
        match operation {
            Operation::Core(op) => (self.asm.op(op, ty, &operands), grid),
            Operation::Extended(op) => (self.asm.glsl(op, ty, &operands), grid),
        }
    }

    /// Several results of one operation, which could share instructions or spread over the units.
    pub(super) fn alike_floats(&mut self) {
        let ty = self.any_number().x(self.choose(&[1, 2, 3, 4, 4, 4]));
        let (rule, are_dots) = (self.choose(RULES), ty.lanes > 1 && self.one_in(3));
        let result = |_| {
            if !are_dots {
                let (id, grid) = self.apply(rule, ty);
                return Value { grid, ..Value::new(id, ty) };
            }
            let ((operands, grid), ty) = (self.operands(&[ty; 2], Grid::of_dots), ty.with_lanes(1));
            Value { grid, ..Value::new(self.asm.op(Op::Dot, ty, &operands), ty) }
        };
        let count = if !ty.scalar.is_float() {
            0
        } else if are_dots {
            12
        } else {
            4
        };
        let results: Vec<_> = (0..count).map(result).collect();
        self.pool.extend(results);
    }

    pub(super) fn float(&mut self, ty: Type) -> Value {
        let inner = ty.with_lanes(self.rng.u8(2..=4));
        let (id, grid) = match self.rng.u8(..16) {
            0..2 if ty.lanes == 1 => {
                let (operands, grid) = self.operands(&[inner; 2], Grid::of_dots);
                (self.asm.op(Op::Dot, ty, &operands), grid)
            }
            0..2 => {
                let types = [vec![inner], vec![ty; inner.lanes.into()]].concat();
                let ((operands, grid), column) =
                    (self.operands(&types, Grid::of_dots), self.asm.ty(ty));
                let matrix = self.asm.type_op(Op::TypeMatrix, &[column, inner.lanes.into()]);
                let matrix = self.asm.typed(Op::CompositeConstruct, matrix, &operands[1..]);
                (self.asm.op(Op::MatrixTimesVector, ty, &[matrix, operands[0]]), grid)
            }
            2 => {
                let (value, low) = (self.pick(ty), self.choose(&[0.0, 0.0, -1.0]));
                let operands = [value.id, self.splat_float(ty, low), self.splat_float(ty, 1.0)];
                (self.asm.glsl(Glsl::FClamp, ty, &operands), value.grid)
            }
            3 => {
                let (condition, (operands, grid)) =
                    (self.pick(ty.with_scalar(Scalar::Bool)), self.operands(&[ty; 2], |g| g));
                (self.asm.op(Op::Select, ty, &[condition.id, operands[0], operands[1]]), grid)
            }
            4..6 if self.features.scalars.contains(&Scalar::F16) => {
                let other = self.pick(ty.with_scalar(Scalar::float(48 - ty.scalar.bits())));
                let other = if other.grid.fits(Scalar::F16) {
                    other
                } else {
                    self.confine(other, Grid::SMALL)
                };
                (self.asm.op(Op::FConvert, ty, &[other.id]), other.grid)
            }
            _ => {
                let rule = self.choose(RULES);
                self.apply(rule, ty)
            }
        };
        if ty.scalar == Scalar::F32 && grid.fits(Scalar::F16) && self.rng.bool() {
            self.asm.decorate(id, Decoration::RelaxedPrecision, &[]);
        }
        Value { grid, ..Value::new(id, ty) }
    }

    pub(super) fn float_to_int(&mut self, value: Value, ty: Type) -> Id {
        let value = if value.grid.whole + 1 < ty.scalar.bits() {
            value
        } else {
            self.confine(value, Grid::SMALL)
        };
        if self.rng.bool() {
            return self.asm.op(Op::ConvertFToS, ty, &[value.id]);
        }
        let size = self.asm.glsl(Glsl::FAbs, value.ty, &[value.id]);
        self.asm.op(Op::ConvertFToU, ty, &[size])
    }

    /// The bits of `a * b + a` in floats. Each step does round, and must do so by itself.
    pub(super) fn rounded(&mut self, ty: Type, a: Id, b: Id) -> Id {
        let floats = ty.with_scalar(Scalar::F32);
        let [a, b] = [(a, Op::ConvertSToF), (b, Op::ConvertUToF)].map(|(id, convert)| {
            // No zeros, whose sign is free.
            let odd = self.asm.op_imm(Op::BitwiseOr, ty, id, 1);
            self.asm.op(convert, floats, &[odd])
        });
        let product = self.asm.op(Op::FMul, floats, &[a, b]);
        let sum = self.asm.op(Op::FAdd, floats, &[product, a]);
        [product, sum]
            .into_iter()
            .for_each(|id| self.asm.decorate(id, Decoration::NoContraction, &[]));
        self.asm.op(Op::Bitcast, ty, &[sum])
    }
}
