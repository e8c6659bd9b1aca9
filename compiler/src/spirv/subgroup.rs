//! Subgroup operations. A subgroup is so small that ballots and shuffles make all of them cheaply.

use spirv::{BuiltIn, GroupOperation, Op as Spv};

use super::binary::Instruction;
use super::error::{Result, ensure, unsupported};
use super::math::{find_lsb, find_msb};
use super::translator::{Translator, unknown};
use crate::ir::{Alu, Op, QUAD_SIZE, Scalar, Scope, Src, SystemValue, Type};

/// The operation of a reduction, and its identity for lanes of `scalar`.
fn reduction(op: Spv, scalar: Scalar) -> Option<(Alu, u64)> {
    let largest = scalar.mask() >> 1;
    Some(match op {
        Spv::GroupNonUniformIAdd => (Alu::IAdd, 0),
        Spv::GroupNonUniformFAdd => (Alu::FAdd, 0),
        Spv::GroupNonUniformIMul => (Alu::IMul, 1),
        Spv::GroupNonUniformFMul => (Alu::FMul, scalar.float_bits(1.0)),
        Spv::GroupNonUniformSMin => (Alu::SMin, largest),
        Spv::GroupNonUniformUMin => (Alu::UMin, u64::MAX),
        Spv::GroupNonUniformFMin => (Alu::FMin, scalar.float_bits(f64::INFINITY)),
        Spv::GroupNonUniformSMax => (Alu::SMax, !largest),
        Spv::GroupNonUniformUMax => (Alu::UMax, 0),
        Spv::GroupNonUniformFMax => (Alu::FMax, scalar.float_bits(f64::NEG_INFINITY)),
        Spv::GroupNonUniformBitwiseAnd | Spv::GroupNonUniformLogicalAnd => (Alu::And, u64::MAX),
        Spv::GroupNonUniformBitwiseOr | Spv::GroupNonUniformLogicalOr => (Alu::Or, 0),
        Spv::GroupNonUniformBitwiseXor | Spv::GroupNonUniformLogicalXor => (Alu::Xor, 0),
        _ => return None,
    })
}

impl Translator<'_> {
    pub(super) fn subgroup(&mut self, inst: Instruction<'_>) -> Result<()> {
        if self.scope(inst.arg(0)?)? != Scope::Subgroup {
            return Err(unsupported("a group operation on a whole workgroup"));
        }
        self.take_flags(inst)?;
        let ty = self.types.number(self.result_type(inst)?)?;
        let result = match inst.op {
            Spv::GroupNonUniformElect => {
                let (first, own) = (self.first_active(), self.invocation());
                self.b.ieq(first, own)
            }
            Spv::GroupNonUniformAny => {
                let condition = self.src(inst.arg(1)?)?;
                let votes = self.ballot(condition);
                self.b.alu_imm(Alu::INe, votes, 0)
            }
            Spv::GroupNonUniformAll => {
                let condition = self.src(inst.arg(1)?)?;
                let fails = self.b.not(condition);
                self.nowhere(fails)
            }
            Spv::GroupNonUniformAllEqual => {
                let (value, first) = (self.src(inst.arg(1)?)?, self.first_active());
                let other = self.shuffle_from(value, first);
                let unequal = match value.scalar() {
                    Scalar::Bool => Alu::Xor,
                    scalar if scalar.is_float() => Alu::FNe,
                    _ => Alu::INe,
                };
                let differs = self.b.alu(unequal, &[value, other]);
                let differs = self.b.alu(Alu::Any, &[differs]);
                self.nowhere(differs)
            }
            Spv::GroupNonUniformBallot => {
                let condition = self.src(inst.arg(1)?)?;
                let votes = self.ballot(condition);
                self.b.vec(&[votes, self.zero.splat(3)])
            }
            Spv::GroupNonUniformInverseBallot
            | Spv::GroupNonUniformBallotBitExtract
            | Spv::GroupNonUniformBallotBitCount
            | Spv::GroupNonUniformBallotFindLSB
            | Spv::GroupNonUniformBallotFindMSB => self.read_ballot(inst, ty)?,
            op => match reduction(op, ty.scalar) {
                Some((op, identity)) => self.reduce(inst, op, identity)?,
                None => {
                    let (value, source) = (self.src(inst.arg(1)?)?, self.shuffle_source(inst)?);
                    self.shuffle_from(value, source)
                }
            },
        };
        self.define(inst, &[result])
    }

    pub(super) fn subgroup_size(&self) -> u32 {
        self.b.shader.modes.subgroup_size.get()
    }

    /// A bit for each invocation.
    fn everyone(&self) -> u64 {
        (1 << self.subgroup_size()) - 1
    }

    fn invocation(&mut self) -> Src {
        self.b.system(SystemValue::SubgroupInvocation)
    }

    fn ballot(&mut self, condition: Src) -> Src {
        self.b.emit(Op::Ballot, Type::I32, &[condition])
    }

    fn active(&mut self) -> Src {
        let always = self.b.bool(true);
        self.ballot(always)
    }

    fn first_active(&mut self) -> Src {
        let active = self.active();
        find_lsb(&mut self.b, active)
    }

    fn nowhere(&mut self, condition: Src) -> Src {
        let votes = self.ballot(condition);
        self.b.alu_imm(Alu::IEq, votes, 0)
    }

    fn shuffle_from(&mut self, value: Src, invocation: Src) -> Src {
        self.b.emit(Op::Shuffle, value.ty, &[value, invocation])
    }

    /// The first word of one of the `Subgroup*Mask` built-ins.
    pub(super) fn subgroup_mask(&mut self, builtin: BuiltIn) -> Src {
        let (pattern, inverted) = match builtin {
            BuiltIn::SubgroupEqMask => (1, false),
            BuiltIn::SubgroupGeMask => (u32::MAX, false),
            BuiltIn::SubgroupGtMask => (u32::MAX << 1, false),
            BuiltIn::SubgroupLtMask => (u32::MAX, true),
            _ => (u32::MAX << 1, true),
        };
        let (pattern, own) = (self.b.u32(pattern), self.invocation());
        let mask = self.b.shl(pattern, own);
        if inverted { self.b.not(mask) } else { self.b.alu_imm(Alu::And, mask, self.everyone()) }
    }

    /// The invocation that a broadcast or shuffle reads.
    fn shuffle_source(&mut self, inst: Instruction<'_>) -> Result<Src> {
        if inst.op == Spv::GroupNonUniformBroadcastFirst {
            return Ok(self.first_active());
        }
        let (operand, own) = (self.index(inst.arg(2)?)?, self.invocation());
        Ok(match inst.op {
            Spv::GroupNonUniformBroadcast | Spv::GroupNonUniformShuffle => operand,
            Spv::GroupNonUniformQuadBroadcast => {
                let quad = self.b.alu_imm(Alu::And, own, u64::from(QUAD_SIZE).wrapping_neg());
                self.b.or(quad, operand)
            }
            Spv::GroupNonUniformShuffleXor => self.b.xor(own, operand),
            Spv::GroupNonUniformShuffleUp => self.b.isub(own, operand),
            Spv::GroupNonUniformShuffleDown => self.b.iadd(own, operand),
            Spv::GroupNonUniformQuadSwap => {
                let flipped = self.b.alu_imm(Alu::IAdd, operand, 1);
                self.b.xor(own, flipped)
            }
            Spv::GroupNonUniformRotateKHR => {
                let within = self.cluster_size(inst)? - 1;
                let moved = self.b.iadd(own, operand);
                let (cluster, place) = (
                    self.b.alu_imm(Alu::And, own, !within),
                    self.b.alu_imm(Alu::And, moved, within),
                );
                self.b.or(cluster, place)
            }
            _ => return unknown(inst),
        })
    }

    fn cluster_size(&self, inst: Instruction<'_>) -> Result<u64> {
        let size =
            inst.arg(3).map_or(Ok(self.subgroup_size().into()), |id| self.integer_constant(id))?;
        ensure(size.is_power_of_two(), "a cluster's size is no power of two")?;
        Ok(size.min(self.subgroup_size().into()))
    }

    /// The invocations whose values count towards this one's result.
    fn contributors(&mut self, inst: Instruction<'_>) -> Result<Src> {
        Ok(match inst.named(3, "group operation", GroupOperation::from_u32)? {
            GroupOperation::Reduce => self.b.u32(self.everyone() as u32),
            GroupOperation::InclusiveScan => self.subgroup_mask(BuiltIn::SubgroupLeMask),
            GroupOperation::ExclusiveScan => self.subgroup_mask(BuiltIn::SubgroupLtMask),
            GroupOperation::ClusteredReduce => {
                let (size, own) = (self.cluster_size(inst)?, self.invocation());
                let (cluster, first) =
                    (self.b.u32((1 << size) - 1), self.b.alu_imm(Alu::And, own, !(size - 1)));
                self.b.shl(cluster, first)
            }
            operation => return Err(unsupported(format_args!("group operation {operation:?}"))),
        })
    }

    fn reduce(&mut self, inst: Instruction<'_>, op: Alu, identity: u64) -> Result<Src> {
        let (value, wanted, active) =
            (self.src(inst.arg(2)?)?, self.contributors(inst)?, self.active());
        let (counted, identity) = (self.b.and(wanted, active), self.b.splat(value.ty, identity));
        let size = self.subgroup_size();
        let term = |index: u32| {
            let (bit, source) = (self.b.alu_imm(Alu::And, counted, 1 << index), self.b.u32(index));
            let (counts, theirs) =
                (self.b.alu_imm(Alu::INe, bit, 0), self.shuffle_from(value, source));
            self.b.select(counts, theirs, identity)
        };
        let terms: Vec<_> = (0..size).map(term).collect();
        Ok(terms[1..].iter().fold(terms[0], |sum, &term| self.b.alu(op, &[sum, term])))
    }

    fn read_ballot(&mut self, inst: Instruction<'_>, ty: Type) -> Result<Src> {
        let counts = inst.op == Spv::GroupNonUniformBallotBitCount;
        let ballot = self.typed(inst.arg(1 + usize::from(counts))?, Scalar::I32.x(4))?;
        let bits = self.b.alu_imm(Alu::And, ballot.lane(0), self.everyone());
        let number = match inst.op {
            Spv::GroupNonUniformBallotFindLSB => find_lsb(&mut self.b, bits),
            Spv::GroupNonUniformBallotFindMSB => find_msb(&mut self.b, bits),
            Spv::GroupNonUniformBallotBitCount => {
                let wanted = self.contributors(inst)?;
                let counted = self.b.and(bits, wanted);
                self.b.alu(Alu::BitCount, &[counted])
            }
            _ => {
                let index = match inst.arg(2) {
                    Ok(index) => self.index(index)?,
                    Err(_) => self.invocation(),
                };
                let moved = self.b.ushr(bits, index);
                let bit = self.b.alu_imm(Alu::And, moved, 1);
                return Ok(self.b.alu_imm(Alu::INe, bit, 0));
            }
        };
        Ok(self.b.convert(Alu::U2U, number, ty.scalar))
    }
}
