//! Buffers and variables.

use embla_compiler::ir::{Scalar, Type};
use spirv::{Capability, Decoration, Op, Scope, StorageClass};

use super::value::Value;
use super::{
    CHECKSUM, CONSTANT_BYTES, CONSTANTS, COUNTERS, Generator, INPUT, INPUT_BYTES, OUTPUT, OWN_BYTES,
};
use crate::assembler::Id;

/// The atomics whose order does not matter. Each has a counter to itself.
pub(super) const COMMUTING: [Op; 8] = [
    Op::AtomicIAdd,
    Op::AtomicSMin,
    Op::AtomicUMin,
    Op::AtomicSMax,
    Op::AtomicUMax,
    Op::AtomicAnd,
    Op::AtomicOr,
    Op::AtomicXor,
];

/// A variable that starts as zeros.
#[derive(Clone)]
pub(super) struct Variable {
    id: Id,
    pub class: StorageClass,
    element: Type,
    /// The lengths of its arrays, outermost first.
    lens: Vec<u32>,
}

fn stride(ty: Type) -> u32 {
    ty.bytes().next_power_of_two()
}

impl Generator {
    /// A pointer to an element of a binding, seen as an array of `ty`.
    pub(super) fn element(&mut self, binding: u32, ty: Type, index: Id) -> Id {
        let (class, len) = match binding {
            CONSTANTS => (StorageClass::Uniform, Some(CONSTANT_BYTES / 16)),
            _ => (StorageClass::StorageBuffer, None),
        };
        let asm = &mut self.asm;
        let view = *self.views.entry((binding, ty)).or_insert_with(|| {
            match ty.scalar {
                Scalar::I8 => asm.require(Capability::StorageBuffer8BitAccess),
                Scalar::I16 => asm.require(Capability::StorageBuffer16BitAccess),
                _ => {}
            }
            let block = asm.block_of(ty, len);
            let view = asm.variable(class, block, false);
            asm.decorate(view, Decoration::DescriptorSet, &[0]);
            asm.decorate(view, Decoration::Binding, &[binding]);
            match binding {
                INPUT => asm.decorate(view, Decoration::NonWritable, &[]),
                OUTPUT => asm.decorate(view, Decoration::Aliased, &[]),
                _ => {}
            }
            view
        });
        let member = asm.u32(0);
        asm.chain(class, ty, &[view, member, index])
    }

    /// Four words that are the same for every invocation if `index` is.
    pub(super) fn load_constants(&mut self, index: Id) -> Id {
        let pointer = self.element(CONSTANTS, Scalar::I32.x(4), index);
        self.asm.op(Op::Load, Scalar::I32.x(4), &[pointer])
    }

    pub(super) fn load_input(&mut self, ty: Type) -> Value {
        if ty == Scalar::I32.x(4) && self.rng.bool() {
            let index = self.index(CONSTANT_BYTES / 16);
            return Value::new(self.load_constants(index), ty);
        }
        let index = self.index(INPUT_BYTES / stride(ty));
        let pointer = self.element(INPUT, ty, index);
        Value::new(self.asm.op(Op::Load, ty, &[pointer]), ty)
    }

    /// A pointer into this invocation's part of the output.
    fn own_element(&mut self, ty: Type, index: Id) -> Id {
        let invocation = self.invocation();
        let first =
            self.asm.op_imm(Op::IMul, Type::I32, invocation, (OWN_BYTES / stride(ty)).into());
        let index = self.asm.op(Op::IAdd, Type::I32, &[first, index]);
        self.element(OUTPUT, ty, index)
    }

    fn any_own_element(&mut self, ty: Type) -> Id {
        let index = self.index(OWN_BYTES / stride(ty));
        self.own_element(ty, index)
    }

    pub(super) fn load_own(&mut self, ty: Type) -> Value {
        let pointer = self.any_own_element(ty);
        Value::new(self.asm.op(Op::Load, ty, &[pointer]), ty)
    }

    pub(super) fn store_own(&mut self) {
        if !self.can_store() {
            return;
        }
        let ty = self.any_int().x(self.rng.u8(1..=4));
        let (value, pointer) = (self.pick(ty), self.any_own_element(ty));
        self.asm.statement(Op::Store, &[pointer, value.id]);
    }

    pub(super) fn own_access(&mut self) {
        let value = match self.rng.u8(..5 + u8::from(self.can_store())) {
            0..3 => return self.store_own(),
            3..5 => {
                let ty = self.any_int().x(self.rng.u8(1..=4));
                self.load_own(ty)
            }
            _ => {
                let op = self.choose(
                    &[&COMMUTING[..], &[Op::AtomicExchange, Op::AtomicCompareExchange]].concat(),
                );
                let pointer = self.any_own_element(Type::I32);
                Value::new(self.atomic(op, pointer, Scope::Device), Type::I32)
            }
        };
        self.pool.push(value);
    }

    /// Loads and stores of elements that lie side by side, in any order.
    pub(super) fn neighbours(&mut self) {
        let (ty, is_own) = (self.any_int().x(self.choose(&[1, 1, 2])), self.rng.bool());
        let len = if is_own { OWN_BYTES } else { INPUT_BYTES } / stride(ty);
        let (count, align) = (self.rng.u32(2..=8), self.choose(&[1, 4]));
        let first = self.index((len - count) / align + 1);
        let first = self.asm.op_imm(Op::IMul, Type::I32, first, align.into());
        let (mut order, stores) = (Vec::from_iter(0..count), self.rng.bool());
        self.rng.shuffle(&mut order);
        for nth in order {
            let index = self.asm.op_imm(Op::IAdd, Type::I32, first, nth.into());
            let pointer =
                if is_own { self.own_element(ty, index) } else { self.element(INPUT, ty, index) };
            if is_own && self.can_store() && stores != self.one_in(6) {
                let value = self.pick(ty).id;
                self.asm.statement(Op::Store, &[pointer, value]);
            } else {
                self.pool.push(Value::new(self.asm.op(Op::Load, ty, &[pointer]), ty));
            }
        }
    }

    /// Looks up an array of constants.
    pub(super) fn table_entry(&mut self) {
        let (ty, len) = (self.any_number().x(self.rng.u8(1..=4)), self.choose(&[3, 8, 17, 40]));
        let entry = |_| {
            let half = f64::from(self.rng.i8(-16..=16)) / 2.0;
            if ty.scalar.is_float() { self.splat_float(ty, half) } else { self.constant(ty) }
        };
        let entries: Vec<_> = (0..len).map(entry).collect();
        let element = self.asm.ty(ty);
        let array = self.asm.array(element, len);
        let value = self.asm.constant_op(Op::ConstantComposite, array, &entries);
        let class = self.choose(&[StorageClass::Function, StorageClass::Private]);
        let (table, index) = (self.asm.initialized(class, array, Some(value)), self.index(len));
        let pointer = self.asm.chain(class, ty, &[table, index]);
        self.pool.push(Value::small(self.asm.op(Op::Load, ty, &[pointer]), ty));
    }

    pub(super) fn atomic(&mut self, op: Op, pointer: Id, scope: Scope) -> Id {
        let (scope, relaxed, value) =
            (self.asm.u32(scope as u32), self.asm.u32(0), self.pick(Type::I32).id);
        if op != Op::AtomicCompareExchange {
            return self.asm.op(op, Type::I32, &[pointer, scope, relaxed, value]);
        }
        let expected =
            if self.rng.bool() { self.asm.op(Op::Load, Type::I32, &[pointer]) } else { relaxed };
        self.asm.op(op, Type::I32, &[pointer, scope, relaxed, relaxed, value, expected])
    }

    /// Updates a word that all invocations share. The old value depends on their order.
    pub(super) fn counter(&mut self) {
        let counter = self.rng.usize(..COMMUTING.len());
        let index = self.asm.u32(counter as u32);
        let pointer = self.element(COUNTERS, Type::I32, index);
        self.atomic(COMMUTING[counter], pointer, Scope::Device);
    }

    pub(super) fn write_checksum(&mut self) {
        let first = self.asm.u32(0);
        let pointer = self.own_element(CHECKSUM, first);
        let values =
            [pointer, self.checksum].map(|pointer| self.asm.op(Op::Load, CHECKSUM, &[pointer]));
        let mixed = self.asm.op(Op::BitwiseXor, CHECKSUM, &values);
        self.asm.statement(Op::Store, &[pointer, mixed]);
    }

    pub(super) fn variable_access(&mut self) {
        if self.variables.is_empty() || self.one_in(6) {
            let lens: Vec<_> =
                (0..self.choose(&[0, 0, 1, 1, 2])).map(|_| self.choose(&[1, 2, 3, 4, 7])).collect();
            let (element, class) =
                (self.any_type(), self.choose(&[StorageClass::Function, StorageClass::Private]));
            let inner = self.asm.ty(element);
            let ty = lens.iter().rfold(inner, |ty, &len| self.asm.array(ty, len));
            self.variables.push(Variable {
                id: self.asm.variable(class, ty, true),
                class,
                element,
                lens,
            });
        }
        let variable = self.variables[self.rng.usize(..self.variables.len())].clone();
        if !self.one_in(3) {
            let (pointer, ty) = self.part_of(&variable);
            let value = self.pick_tame(ty);
            self.asm.statement(Op::Store, &[pointer, value]);
        }
        if self.rng.bool() {
            let (pointer, ty) = self.part_of(&variable);
            self.pool.push(Value::new(self.asm.op(Op::Load, ty, &[pointer]), ty));
        }
    }

    fn part_of(&mut self, variable: &Variable) -> (Id, Type) {
        let (mut path, mut ty) = (vec![variable.id], variable.element);
        path.extend(variable.lens.iter().map(|&len| self.index(len)));
        if ty.lanes > 1 && self.one_in(3) {
            path.push(self.index(ty.lanes.into()));
            ty = ty.with_lanes(1);
        }
        (self.asm.chain(variable.class, ty, &path), ty)
    }
}
