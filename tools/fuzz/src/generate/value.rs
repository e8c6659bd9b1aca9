//! Finding, making up and using up values.

use embla_compiler::ir::{Scalar, Type};
use fastrand::Rng;
use spirv::{BuiltIn, Decoration, Op, StorageClass};

use super::float::Grid;
use super::{CHECKSUM, Generator};
use crate::assembler::Id;

#[derive(Clone, Copy)]
pub(super) struct Value {
    pub id: Id,
    pub ty: Type,
    /// What a float's lanes lie on.
    pub grid: Grid,
    pub read: bool,
}

impl Value {
    /// A value that is tame, if it is a float.
    pub(super) fn new(id: Id, ty: Type) -> Self {
        Self { id, ty, grid: Grid::tame(ty.scalar), read: false }
    }

    /// A value on the coarsest grid, if it is a float.
    pub(super) fn small(id: Id, ty: Type) -> Self {
        Self { grid: Grid::SMALL, ..Self::new(id, ty) }
    }
}

/// Random bits, often near the edges where mistakes hide.
pub(super) fn interesting(rng: &mut Rng, scalar: Scalar) -> u64 {
    let power = 1u64 << rng.u32(..scalar.bits());
    let bits = match rng.u8(..10) {
        0 => rng.u64(..2),
        1 => rng.i64(-9..10) as u64,
        2 => power,
        3 => power - 1,
        4 => power.wrapping_neg(),
        _ => rng.u64(..),
    };
    bits & scalar.mask()
}

impl Generator {
    pub(super) fn any_int(&mut self) -> Scalar {
        loop {
            let scalar = self.any_number();
            if scalar.is_int() {
                return scalar;
            }
        }
    }

    pub(super) fn any_number(&mut self) -> Scalar {
        self.features.scalars[self.rng.usize(..self.features.scalars.len())]
    }

    pub(super) fn any_type(&mut self) -> Type {
        let scalar = if self.one_in(8) { Scalar::Bool } else { self.any_number() };
        scalar.x(self.choose(&[1, 1, 2, 3, 4]))
    }

    /// A value of `ty`: mostly a recent one, or lanes of recent ones.
    pub(super) fn pick(&mut self, ty: Type) -> Value {
        let Some(first) = self.recent(ty.scalar) else { return self.fresh(ty) };
        if first.ty == ty && !self.one_in(4) {
            return first;
        }
        let second = self.recent(ty.scalar).unwrap_or(first);
        let grid = first.grid.union(second.grid);
        if first.ty.lanes > 1 && second.ty.lanes > 1 && ty.lanes > 1 && grid.fits(ty.scalar) {
            let lanes = u32::from(first.ty.lanes + second.ty.lanes);
            let mut operands = vec![first.id, second.id];
            operands.extend((0..ty.lanes).map(|_| self.rng.u32(..lanes)));
            return Value { grid, ..Value::new(self.asm.op(Op::VectorShuffle, ty, &operands), ty) };
        }
        let second = if grid.fits(ty.scalar) { second } else { first };
        let lanes: Vec<_> = [first, second, second, first][..ty.lanes.into()]
            .iter()
            .map(|&v| self.any_lane(v))
            .collect();
        let id =
            if ty.lanes == 1 { lanes[0] } else { self.asm.op(Op::CompositeConstruct, ty, &lanes) };
        Value { grid: first.grid.union(second.grid), ..Value::new(id, ty) }
    }

    /// The same, but tame if it is a float, so that it may go anywhere.
    pub(super) fn pick_tame(&mut self, ty: Type) -> Id {
        let value = self.pick(ty);
        self.confine(value, Grid::tame(ty.scalar)).id
    }

    fn recent(&mut self, scalar: Scalar) -> Option<Value> {
        let skip = if self.one_in(3) { self.rng.usize(..12) } else { self.rng.usize(..2) };
        let value =
            self.pool.iter_mut().rev().filter(|value| value.ty.scalar == scalar).nth(skip)?;
        value.read |= self.rng.u8(..4) != 0;
        Some(*value)
    }

    fn any_lane(&mut self, value: Value) -> Id {
        let (lane, lanes) = (value.ty.with_lanes(1), u32::from(value.ty.lanes));
        match lanes {
            1 => value.id,
            _ if self.one_in(12) => {
                let index = self.index(lanes);
                self.asm.op(Op::VectorExtractDynamic, lane, &[value.id, index])
            }
            _ => {
                let index = self.rng.u32(..lanes);
                self.asm.op(Op::CompositeExtract, lane, &[value.id, index])
            }
        }
    }

    fn fresh(&mut self, ty: Type) -> Value {
        match ty.scalar {
            Scalar::Bool => self.comparison(ty),
            scalar if scalar.is_float() => self.fresh_float(ty),
            _ if self.one_in(3) => Value::new(self.constant(ty), ty),
            _ => self.load_input(ty),
        }
    }

    pub(super) fn constant(&mut self, ty: Type) -> Id {
        let lanes: Vec<_> = (0..ty.lanes).map(|_| interesting(&mut self.rng, ty.scalar)).collect();
        if self.rng.bool() {
            self.asm.splat(ty, lanes[0])
        } else {
            self.asm.constant(ty.scalar, &lanes)
        }
    }

    /// One of a compute shader's built-ins.
    fn builtin(&mut self, builtin: BuiltIn, ty: Type) -> Id {
        if self.is_drawn() {
            self.drawn_builtin(builtin, ty)
        } else {
            self.load_builtin(builtin, ty)
        }
    }

    pub(super) fn load_builtin(&mut self, builtin: BuiltIn, ty: Type) -> Id {
        let variable = *self.builtins.entry(builtin).or_insert_with(|| {
            let pointee = self.asm.ty(ty);
            let variable = self.asm.variable(StorageClass::Input, pointee, false);
            self.asm.decorate(variable, Decoration::BuiltIn, &[builtin as u32]);
            variable
        });
        self.asm.op(Op::Load, ty, &[variable])
    }

    pub(super) fn local_index(&mut self) -> Id {
        self.builtin(BuiltIn::LocalInvocationIndex, Type::I32)
    }

    pub(super) fn group(&mut self) -> Id {
        let id = self.builtin(BuiltIn::WorkgroupId, Scalar::I32.x(3));
        self.asm.op(Op::CompositeExtract, Type::I32, &[id, 0])
    }

    /// The invocation's number in the whole dispatch.
    pub(super) fn invocation(&mut self) -> Id {
        let (group, local) = (self.group(), self.local_index());
        let earlier =
            self.asm.op_imm(Op::IMul, Type::I32, group, self.features.invocations().into());
        self.asm.op(Op::IAdd, Type::I32, &[earlier, local])
    }

    /// An index below `len`: a constant, or something that differs between invocations.
    pub(super) fn index(&mut self, len: u32) -> Id {
        if len >= 4 && !self.counters.is_empty() && self.rng.bool() {
            let (counter, step) = (self.choose(&self.counters.clone()), self.rng.u32(1..=len / 4));
            let (first, steps) = (
                self.index(len - 3 * step),
                self.asm.op_imm(Op::IMul, Type::I32, counter, step.into()),
            );
            return self.asm.op(Op::IAdd, Type::I32, &[first, steps]);
        }
        let free = match self.rng.u8(..6) {
            0..2 => return self.asm.u32(self.rng.u32(..len)),
            2 => {
                let builtin =
                    self.choose(&[BuiltIn::LocalInvocationId, BuiltIn::GlobalInvocationId]);
                let (id, axis) =
                    (self.builtin(builtin, Scalar::I32.x(3)), self.choose(&[0, 0, 0, 1, 2]));
                self.asm.op(Op::CompositeExtract, Type::I32, &[id, axis])
            }
            _ => match self.recent(Scalar::I32) {
                Some(value) if value.ty.lanes == 1 => value.id,
                Some(value) => self.asm.op(Op::CompositeExtract, Type::I32, &[value.id, 1]),
                None => self.local_index(),
            },
        };
        match len.is_power_of_two() {
            true => self.asm.op_imm(Op::BitwiseAnd, Type::I32, free, (len - 1).into()),
            false => self.asm.op_imm(Op::UMod, Type::I32, free, len.into()),
        }
    }

    /// Stirs every bit of a value into the checksum.
    pub(super) fn consume(&mut self, value: Value) {
        let (ty, words) = (value.ty, value.ty.with_scalar(Scalar::I32));
        let id = match ty.scalar {
            Scalar::I32 => value.id,
            Scalar::Bool => {
                let choices = [5, 2].map(|bits| self.asm.splat(words, bits));
                self.asm.op(Op::Select, words, &[value.id, choices[0], choices[1]])
            }
            Scalar::I64 => {
                let high = self.asm.op_imm(Op::ShiftRightLogical, ty, value.id, 32);
                let [low, high] =
                    [value.id, high].map(|half| self.asm.op(Op::UConvert, words, &[half]));
                let high = self.asm.op_imm(Op::IMul, words, high, 7);
                self.asm.op(Op::IAdd, words, &[low, high])
            }
            scalar if scalar.is_float() => self.grid_steps(value),
            _ => self.asm.op(Op::UConvert, words, &[value.id]),
        };
        let lanes = u32::from(ty.lanes);
        let spread = match lanes {
            1 => self.asm.op(Op::CompositeConstruct, CHECKSUM, &[id; 4]),
            4 => id,
            _ => self.asm.op(Op::VectorShuffle, CHECKSUM, &[id, id, 0, 1, 2 % lanes, 0]),
        };
        let sum = self.asm.op(Op::Load, CHECKSUM, &[self.checksum]);
        let sum = self.asm.op_imm(Op::IMul, CHECKSUM, sum, 31);
        let sum = self.asm.op(Op::IAdd, CHECKSUM, &[sum, spread]);
        self.asm.statement(Op::Store, &[self.checksum, sum]);
    }

    /// Ends the scope of the pool's values from `first` on, consuming those that nothing has read.
    pub(super) fn end_scope(&mut self, first: usize) {
        for value in self.pool.split_off(first).into_iter().filter(|value| !value.read) {
            self.consume(value);
        }
    }
}
