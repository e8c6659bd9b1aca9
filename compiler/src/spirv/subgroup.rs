//! Subgroup operations.
//!
//! The chip's threads cannot see each other. A compute shader runs a whole subgroup in one thread.
//! In any other stage an invocation is the only active one of its subgroup, which leaves arithmetic.

use spirv::{BuiltIn, GroupOperation, Op as Spv};

use super::binary::Instruction;
use super::error::{Result, ensure, malformed, unsupported};
use super::math::{find_lsb, find_msb};
use super::translator::{Translator, unknown};
use crate::ir::{Alu, Op, QUAD_SIZE, Scalar, Scope, Span, Src, Stage, SystemValue, Type};

fn reduction(op: Spv) -> Option<Alu> {
    Some(match op {
        Spv::GroupNonUniformIAdd => Alu::IAdd,
        Spv::GroupNonUniformFAdd => Alu::FAdd,
        Spv::GroupNonUniformIMul => Alu::IMul,
        Spv::GroupNonUniformFMul => Alu::FMul,
        Spv::GroupNonUniformSMin => Alu::SMin,
        Spv::GroupNonUniformUMin => Alu::UMin,
        Spv::GroupNonUniformFMin => Alu::FMin,
        Spv::GroupNonUniformSMax => Alu::SMax,
        Spv::GroupNonUniformUMax => Alu::UMax,
        Spv::GroupNonUniformFMax => Alu::FMax,
        Spv::GroupNonUniformBitwiseAnd | Spv::GroupNonUniformLogicalAnd => Alu::And,
        Spv::GroupNonUniformBitwiseOr | Spv::GroupNonUniformLogicalOr => Alu::Or,
        Spv::GroupNonUniformBitwiseXor | Spv::GroupNonUniformLogicalXor => Alu::Xor,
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
                let always = self.b.bool(true);
                let is_later =
                    self.reduce(Alu::Or, Span::Exclusive, self.subgroup_size(), always)?;
                self.b.not(is_later)
            }
            Spv::GroupNonUniformAny | Spv::GroupNonUniformAll => {
                let op = if inst.op == Spv::GroupNonUniformAny { Alu::Or } else { Alu::And };
                let condition = self.src(inst.arg(1)?)?;
                self.reduce(op, Span::All, self.subgroup_size(), condition)?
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
                let agrees = self.b.not(differs);
                self.reduce(Alu::And, Span::All, self.subgroup_size(), agrees)?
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
            op => match reduction(op) {
                Some(op) => {
                    let (span, cluster) = (self.span(inst)?, self.cluster_size(inst)?);
                    let value = self.src(inst.arg(2)?)?;
                    self.reduce(op, span, cluster as u32, value)?
                }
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

    /// Whether each invocation is the only active one of its subgroup.
    pub(super) fn is_alone(&self) -> bool {
        self.entry.stage != Stage::Compute
    }

    /// `SubgroupLocalInvocationId`. A fragment's is its place in the quad, if the shader could tell.
    pub(super) fn invocation(&mut self) -> Src {
        if !self.is_alone() {
            return self.b.system(SystemValue::SubgroupInvocation);
        } else if !self.sees_place_in_quad {
            return self.zero;
        }
        let b = &mut self.b;
        let coord = b.system(SystemValue::FragCoord).pick(0..2);
        let pixel = b.convert(Alu::F2U, coord, Scalar::I32);
        let odd = b.alu_imm(Alu::And, pixel, 1);
        let row = b.alu_imm(Alu::Shl, odd.lane(1), 1);
        b.or(odd.lane(0), row)
    }

    fn ballot(&mut self, condition: Src) -> Src {
        if !self.is_alone() {
            return self.b.emit(Op::Ballot, Type::I32, &[condition]);
        }
        let own = self.subgroup_mask(BuiltIn::SubgroupEqMask);
        self.b.select(condition, own, self.zero)
    }

    fn first_active(&mut self) -> Src {
        let always = self.b.bool(true);
        let active = self.ballot(always);
        find_lsb(&mut self.b, active)
    }

    fn shuffle_from(&mut self, value: Src, invocation: Src) -> Src {
        if self.is_alone() {
            value
        } else {
            self.b.emit(Op::Shuffle, value.ty, &[value, invocation])
        }
    }

    fn reduce(&mut self, op: Alu, span: Span, cluster: u32, value: Src) -> Result<Src> {
        let identity = op.identity(value.scalar()).ok_or_else(|| malformed("no such reduction"))?;
        Ok(match span {
            _ if !self.is_alone() && cluster > 1 => {
                self.b.emit(Op::Reduce { op, span, cluster: cluster as u8 }, value.ty, &[value])
            }
            Span::Exclusive => self.b.splat(value.ty, identity),
            Span::All | Span::Inclusive => value,
        })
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

    fn span(&self, inst: Instruction<'_>) -> Result<Span> {
        Ok(match inst.named(3, "group operation", GroupOperation::from_u32)? {
            GroupOperation::Reduce | GroupOperation::ClusteredReduce => Span::All,
            GroupOperation::InclusiveScan => Span::Inclusive,
            GroupOperation::ExclusiveScan => Span::Exclusive,
            operation => return Err(unsupported(format_args!("group operation {operation:?}"))),
        })
    }

    fn read_ballot(&mut self, inst: Instruction<'_>, ty: Type) -> Result<Src> {
        let counts = inst.op == Spv::GroupNonUniformBallotBitCount;
        let ballot = self.typed(inst.arg(1 + usize::from(counts))?, Scalar::I32.x(4))?;
        let bits = self.b.alu_imm(Alu::And, ballot.lane(0), self.everyone());
        let number = match inst.op {
            Spv::GroupNonUniformBallotFindLSB => find_lsb(&mut self.b, bits),
            Spv::GroupNonUniformBallotFindMSB => find_msb(&mut self.b, bits),
            Spv::GroupNonUniformBallotBitCount => {
                let wanted = match self.span(inst)? {
                    Span::All => bits,
                    Span::Inclusive => self.subgroup_mask(BuiltIn::SubgroupLeMask),
                    Span::Exclusive => self.subgroup_mask(BuiltIn::SubgroupLtMask),
                };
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
