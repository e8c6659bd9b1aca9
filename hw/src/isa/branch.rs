//! The three branch words. Offsets count 16-byte units from the next bundle.
//!
//! Source: Mesa's `midgard.h` and `emit_branch` in `midgard_emit.c`.

use bitfield_struct::{bitenum, bitfield};

use super::Tag;

#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum BranchOp {
    #[fallback]
    Invalid = 0,
    /// Only in a [`Jump`]; a far jump is `Conditional` with [`Condition::Always`].
    Jump = 1,
    Conditional = 2,
    /// Ends the thread without writing the tile. Mesa gives it tag 0 and offset 2.
    Discard = 4,
    /// Taken while earlier fragments have yet to reach the tile.
    TilePending = 6,
    /// Tries to write r0 to the tile, and is taken if that fails, so that the shader can retry.
    Writeout = 7,
}

/// Which value of r31's condition takes a branch.
#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Condition {
    #[fallback]
    Never = 0,
    False = 1,
    True = 2,
    Always = 3,
}

#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum CallMode {
    /// What Mesa leaves in an [`ExtendedBranch`].
    #[fallback]
    Unset = 0,
    /// What Mesa puts in a [`Jump`].
    Plain = 1,
    Call = 2,
    Return = 3,
}

/// The compact unconditional branch.
#[bitfield(u16)]
#[derive(PartialEq, Eq)]
pub struct Jump {
    #[bits(3)]
    pub op: BranchOp,
    #[bits(4)]
    pub target_tag: Tag,
    #[bits(2)]
    pub call_mode: CallMode,
    #[bits(7)]
    pub offset: i8,
}

/// Every other compact branch.
#[bitfield(u16)]
#[derive(PartialEq, Eq)]
pub struct CompactBranch {
    #[bits(3)]
    pub op: BranchOp,
    #[bits(4)]
    pub target_tag: Tag,
    #[bits(7)]
    pub offset: i8,
    #[bits(2)]
    pub condition: Condition,
}

/// The 48-bit branch.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct ExtendedBranch {
    #[bits(3)]
    pub op: BranchOp,
    #[bits(4)]
    pub target_tag: Tag,
    #[bits(2)]
    pub call_mode: CallMode,
    #[bits(23)]
    pub offset: i32,
    /// A truth table over four conditions. Mesa uses one, repeating a [`Condition`] eight times.
    pub table: u16,
    __: u16,
}

/// The branch that ends an arithmetic bundle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branch {
    Jump(Jump),
    Compact(CompactBranch),
    Extended(ExtendedBranch),
}

const REPEAT_CONDITION: u16 = 0x5555;

impl Branch {
    pub fn extended(op: BranchOp, condition: Condition, target_tag: Tag, offset: i32) -> Self {
        let word = ExtendedBranch::new().with_table(condition as u16 * REPEAT_CONDITION);
        Self::Extended(word.with_op(op).with_target_tag(target_tag).with_offset(offset))
    }

    pub(super) fn from_compact_bits(bits: u16) -> Self {
        match Jump::from_bits(bits) {
            jump if jump.op() == BranchOp::Jump => Self::Jump(jump),
            _ => Self::Compact(CompactBranch::from_bits(bits)),
        }
    }

    pub fn op(self) -> BranchOp {
        match self {
            Self::Jump(word) => word.op(),
            Self::Compact(word) => word.op(),
            Self::Extended(word) => word.op(),
        }
    }

    pub fn target_tag(self) -> Tag {
        match self {
            Self::Jump(word) => word.target_tag(),
            Self::Compact(word) => word.target_tag(),
            Self::Extended(word) => word.target_tag(),
        }
    }

    pub fn offset(self) -> i32 {
        match self {
            Self::Jump(word) => word.offset().into(),
            Self::Compact(word) => word.offset().into(),
            Self::Extended(word) => word.offset(),
        }
    }

    /// `None` for a truth table that depends on more than one condition.
    pub fn condition(self) -> Option<Condition> {
        match self {
            Self::Jump(_) => Some(Condition::Always),
            Self::Compact(word) => Some(word.condition()),
            Self::Extended(word) => {
                let first = word.table() & 3;
                (word.table() == first * REPEAT_CONDITION)
                    .then(|| Condition::from_bits(first as u8))
            }
        }
    }
}
