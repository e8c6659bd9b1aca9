//! Integer and boolean arithmetic.

use embla_compiler::ir::{Scalar, Type};
use spirv::{GlslStd450Op as Glsl, Op};

use super::Generator;
use super::value::Value;
use crate::assembler::Id;

impl Generator {
    pub(super) fn integer(&mut self, ty: Type) -> Value {
        let (a, bits) = (self.pick(ty).id, ty.scalar.bits());
        let b = if self.one_in(3) { self.constant(ty) } else { self.pick(ty).id };
        let id = match self.rng.u8(..26) {
            0 => {
                let op = self.choose(&[Op::SNegate, Op::Not]);
                self.asm.op(op, ty, &[a])
            }
            1..4 => self.shift(ty, a),
            4..6 => self.division(ty, a, b),
            6 => {
                let op = self.choose(&[Glsl::SAbs, Glsl::SSign]);
                self.asm.glsl(op, ty, &[a])
            }
            7..9 => {
                let op = self.choose(&[Glsl::SMin, Glsl::SMax, Glsl::UMin, Glsl::UMax]);
                self.asm.glsl(op, ty, &[a, b])
            }
            9..11 => {
                let condition = self.pick(ty.with_scalar(Scalar::Bool)).id;
                self.asm.op(Op::Select, ty, &[condition, a, b])
            }
            11..14 => self.conversion(ty).unwrap_or(a),
            14 => {
                let op = self.choose(&[
                    Op::IAddCarry,
                    Op::ISubBorrow,
                    Op::UMulExtended,
                    Op::SMulExtended,
                ]);
                let half = self.asm.ty(ty);
                let pair = self.asm.type_op(Op::TypeStruct, &[half, half]);
                let (pair, member) = (self.asm.typed(op, pair, &[a, b]), self.choose(&[0, 1, 1]));
                self.asm.op(Op::CompositeExtract, ty, &[pair, member])
            }
            15 if bits == 32 => self.bit_op(ty, a, b),
            16 if ty.lanes > 1 => {
                let (lane, index) = (self.pick(ty.with_lanes(1)).id, self.index(ty.lanes.into()));
                self.asm.op(Op::VectorInsertDynamic, ty, &[a, lane, index])
            }
            17 => {
                let other = self.any_int();
                let lanes = ty.bytes() / other.bytes();
                let fits = other != ty.scalar
                    && (1..=4).contains(&lanes)
                    && lanes * other.bytes() == ty.bytes();
                let from = fits.then(|| self.pick(other.x(lanes as u8)).id);
                from.map_or(b, |from| self.asm.op(Op::Bitcast, ty, &[from]))
            }
            18 if bits == 32 && self.features.scalars.contains(&Scalar::F32) => {
                self.rounded(ty, a, b)
            }
            _ => {
                use Op::{BitwiseAnd, BitwiseOr, BitwiseXor, IAdd, IMul, ISub};
                let op = self.choose(&[IAdd, IAdd, ISub, IMul, BitwiseAnd, BitwiseOr, BitwiseXor]);
                self.asm.op(op, ty, &[a, b])
            }
        };
        Value::new(id, ty)
    }

    fn shift(&mut self, ty: Type, base: Id) -> Id {
        let count_type = if self.one_in(4) { ty.with_scalar(self.any_int()) } else { ty };
        let longest = u64::from(ty.scalar.bits() - 1);
        let count = if self.rng.bool() {
            self.asm.splat(count_type, self.rng.u64(..=longest))
        } else {
            let count = self.pick(count_type).id;
            self.asm.op_imm(Op::BitwiseAnd, count_type, count, longest)
        };
        let op =
            self.choose(&[Op::ShiftLeftLogical, Op::ShiftRightLogical, Op::ShiftRightArithmetic]);
        self.asm.op(op, ty, &[base, count])
    }

    /// Takes neighbouring words apart alike, and converts or multiplies their bytes.
    pub(super) fn bytes(&mut self) {
        let (words, lanes) = (self.pick(Scalar::I32.x(4)).id, self.rng.u8(2..=4));
        let (ty, through, first) = (Scalar::I32.x(lanes), self.any_number(), self.rng.u32(..4));
        let [own, other] = [(); 2].map(|()| {
            let counts = Vec::from_iter((0..lanes).map(|_| 8 * self.rng.u64(..4)));
            let right = self.choose(&[Op::ShiftRightLogical, Op::ShiftRightArithmetic]);
            (self.asm.constant(Scalar::I32, &counts), right)
        });
        let unpack = |this: &mut Self, word: u32, (counts, right): (Id, Op)| {
            let operands = [&[words; 2][..], &vec![word % 4; lanes.into()]].concat();
            let copies = this.asm.op(Op::VectorShuffle, ty, &operands);
            let raised = this.asm.op(Op::ShiftLeftLogical, ty, &[copies, counts]);
            this.asm.op_imm(right, ty, raised, 24)
        };
        for word in first..self.rng.u32(first + 1..=4) {
            let bytes = unpack(self, word, own);
            let result = if through.is_float() {
                let floats = self.asm.op(Op::ConvertSToF, through.x(lanes), &[bytes]);
                self.asm.op(Op::ConvertFToS, ty, &[floats])
            } else {
                let factors = unpack(self, word + 2, other);
                let products = self.asm.op(Op::IMul, ty, &[bytes, factors]);
                let addend = self.pick(ty).id;
                self.asm.op(Op::IAdd, ty, &[products, addend])
            };
            self.pool.push(Value::new(result, ty));
        }
    }

    fn division(&mut self, ty: Type, dividend: Id, divisor: Id) -> Id {
        // Never zero, and never -1, by which the lowest number overflows.
        let divisor = if self.one_in(3) {
            let constant = self.choose(&[1, 2, 3, 5, 7, 10, 16, 100, -2, -7, -128i64]);
            self.asm.splat(ty, constant as u64)
        } else {
            let (set, cleared) = self.choose(&[(1, 2), (2, 1), (4, 64)]);
            let divisor = self.asm.op_imm(Op::BitwiseOr, ty, divisor, set);
            self.asm.op_imm(Op::BitwiseAnd, ty, divisor, !cleared)
        };
        let op = self.choose(&[Op::UDiv, Op::SDiv, Op::UMod, Op::SRem, Op::SMod]);
        // Vulkan, unlike SPIR-V, leaves the remainders of negative numbers undefined.
        let undefined = self.features.portable && matches!(op, Op::SRem | Op::SMod);
        self.asm.op(if undefined { Op::UMod } else { op }, ty, &[dividend, divisor])
    }

    fn conversion(&mut self, ty: Type) -> Option<Id> {
        let from = ty.with_scalar(self.any_number());
        let value = self.pick(from);
        if from.scalar.is_float() {
            return Some(self.float_to_int(value, ty));
        }
        let op = self.choose(&[Op::UConvert, Op::SConvert]);
        (from != ty).then(|| self.asm.op(op, ty, &[value.id]))
    }

    /// What Vulkan allows on 32 bits alone.
    fn bit_op(&mut self, ty: Type, a: Id, b: Id) -> Id {
        if self.rng.bool() {
            let unary = self.choose(&[Op::BitCount, Op::BitReverse]);
            let search = self.choose(&[Glsl::FindILsb, Glsl::FindUMsb, Glsl::FindSMsb]);
            return if self.rng.bool() {
                self.asm.op(unary, ty, &[a])
            } else {
                self.asm.glsl(search, ty, &[a])
            };
        }
        let split = self.choose(&[0, 8, 16, 31]);
        let (offset, count) = (self.index(split + 1), self.index(33 - split));
        match self.choose(&[Op::BitFieldInsert, Op::BitFieldSExtract, Op::BitFieldUExtract]) {
            Op::BitFieldInsert => self.asm.op(Op::BitFieldInsert, ty, &[a, b, offset, count]),
            op => self.asm.op(op, ty, &[a, offset, count]),
        }
    }

    pub(super) fn comparison(&mut self, ty: Type) -> Value {
        let compared = ty.with_scalar(self.any_number());
        let (mut a, mut b) = (self.pick(compared).id, self.pick(compared).id);
        let (first, last) = match compared.scalar.is_float() {
            true => (Op::FOrdEqual, Op::FUnordGreaterThanEqual),
            false => (Op::IEqual, Op::SLessThanEqual),
        };
        if compared.scalar.is_int() && self.rng.bool() {
            // Few bits make equality likely.
            let mask = self.choose(&[1, 3, !(compared.scalar.mask() >> 2)]);
            [a, b] = [a, b].map(|id| self.asm.op_imm(Op::BitwiseAnd, compared, id, mask));
        }
        let op = Op::from_u32(self.rng.u32(first as u32..=last as u32))
            .expect("comparisons are consecutive");
        Value::new(self.asm.op(op, ty, &[a, b]), ty)
    }

    pub(super) fn boolean(&mut self, ty: Type) -> Value {
        let id = match self.rng.u8(..8) {
            0..2 => {
                let op = self.choose(&[
                    Op::LogicalAnd,
                    Op::LogicalOr,
                    Op::LogicalEqual,
                    Op::LogicalNotEqual,
                ]);
                let operands = [self.pick(ty).id, self.pick(ty).id];
                self.asm.op(op, ty, &operands)
            }
            2 => {
                let (op, arity) = self.choose(&[(Op::LogicalNot, 1), (Op::Select, 3)]);
                let operands: Vec<_> = (0..arity).map(|_| self.pick(ty).id).collect();
                self.asm.op(op, ty, &operands)
            }
            3 if ty.lanes == 1 => {
                let (op, lanes) = (self.choose(&[Op::Any, Op::All]), self.rng.u8(2..=4));
                let vector = self.pick(ty.with_lanes(lanes)).id;
                self.asm.op(op, ty, &[vector])
            }
            _ => return self.comparison(ty),
        };
        Value::new(id, ty)
    }
}
