//! What invocations do together: shared memory, barriers and subgroup operations.

use embla_compiler::ir::{Scalar, SubgroupSize, Type};
use spirv::{Capability, GroupOperation, MemorySemantics, Op, Scope, StorageClass};

use super::Generator;
use super::memory::COMMUTING;
use super::value::Value;
use crate::assembler::Id;

/// What every device offers.
const SHARED_BYTES: u32 = 16384;

impl Generator {
    fn barrier(&mut self) {
        let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
        let (scope, semantics) =
            (self.asm.u32(Scope::Workgroup as u32), self.asm.u32(semantics.bits()));
        self.asm.statement(Op::ControlBarrier, &[scope, scope, semantics]);
    }

    /// A shared array with an element for each invocation: of a new type while there is room.
    fn shared_array(&mut self) -> (Id, Type) {
        let (wanted, len) = (self.any_type(), self.features.invocations());
        let size = |ty: &Type| len * ty.bytes().max(4 * u32::from(ty.lanes)).next_power_of_two();
        let needed = self.shared.keys().chain([&wanted, &Type::I32]).map(size).sum::<u32>();
        let ty = if needed < SHARED_BYTES && !self.one_in(3) { wanted } else { Type::I32 };
        let array = *self.shared.entry(ty).or_insert_with(|| {
            let element = self.asm.ty(ty);
            let array = self.asm.array(element, len);
            self.asm.variable(StorageClass::Workgroup, array, false)
        });
        (array, ty)
    }

    /// Each invocation stores a value, and reads that of another.
    pub(super) fn exchange(&mut self) {
        let ((array, ty), len) = (self.shared_array(), self.features.invocations());
        let (value, own) = (self.pick_tame(ty), self.local_index());
        let pointer = self.asm.chain(StorageClass::Workgroup, ty, &[array, own]);
        self.asm.statement(Op::Store, &[pointer, value]);
        self.barrier();
        if ty == Type::I32 && self.rng.bool() {
            let (op, index) = (self.choose(&COMMUTING), self.index(len));
            let pointer = self.asm.chain(StorageClass::Workgroup, ty, &[array, index]);
            self.atomic(op, pointer, Scope::Workgroup);
            self.barrier();
        }
        let other = self.index(len);
        let pointer = self.asm.chain(StorageClass::Workgroup, ty, &[array, other]);
        self.pool.push(Value::new(self.asm.op(Op::Load, ty, &[pointer]), ty));
        self.barrier();
    }

    /// A subgroup operation, by everyone or by those that take one arm of a branch.
    pub(super) fn subgroup(&mut self) {
        if self.rng.bool() {
            // Those in a row may share a cut.
            return (0..self.rng.u8(1..4)).for_each(|_| self.subgroup_op(true));
        }
        let condition = self.boolean(Type::BOOL).id;
        self.branch(condition, false, |generator| generator.subgroup_op(false));
    }

    fn subgroup_op(&mut self, everyone: bool) {
        let (scope, ty) = (self.asm.u32(Scope::Subgroup as u32), self.any_type());
        let (value, condition) = (self.pick_tame(ty), self.pick(Type::BOOL).id);
        let (capability, op, ty, operands) = match self.rng.u8(..8) {
            0 => (Capability::GroupNonUniform, Op::GroupNonUniformElect, Type::BOOL, vec![]),
            1 => {
                let (op, operand) = self.choose(&[
                    (Op::GroupNonUniformAll, condition),
                    (Op::GroupNonUniformAny, condition),
                    (Op::GroupNonUniformAllEqual, value),
                ]);
                (Capability::GroupNonUniformVote, op, Type::BOOL, vec![operand])
            }
            2 => (
                Capability::GroupNonUniformBallot,
                Op::GroupNonUniformBallot,
                Scalar::I32.x(4),
                vec![condition],
            ),
            3..5 if everyone => {
                let op = self.choose(&[Op::GroupNonUniformShuffle, Op::GroupNonUniformShuffleXor]);
                let invocation = self.index(SubgroupSize::default().get());
                (Capability::GroupNonUniformShuffle, op, ty, vec![value, invocation])
            }
            5.. if ty.scalar.is_int() => {
                use GroupOperation::{ClusteredReduce, ExclusiveScan, InclusiveScan, Reduce};
                let op = self.choose(&[
                    Op::GroupNonUniformIAdd,
                    Op::GroupNonUniformSMin,
                    Op::GroupNonUniformBitwiseXor,
                ]);
                let operation =
                    self.choose(&[Reduce, InclusiveScan, ExclusiveScan, ClusteredReduce]);
                let mut operands = vec![operation as u32, value];
                if operation == ClusteredReduce {
                    self.asm.require(Capability::GroupNonUniformClustered);
                    let size = self.choose(&[1, 2, 4, 8]);
                    operands.push(self.asm.u32(size));
                }
                (Capability::GroupNonUniformArithmetic, op, ty, operands)
            }
            _ => (
                Capability::GroupNonUniformBallot,
                Op::GroupNonUniformBroadcastFirst,
                ty,
                vec![value],
            ),
        };
        self.asm.require(capability);
        self.pool.push(Value::new(self.asm.op(op, ty, &[&[scope], &operands[..]].concat()), ty));
    }
}
