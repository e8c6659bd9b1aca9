//! The 60-bit word of a load/store operation, and the views that each opcode class takes of it.
//!
//! Source: Mesa's `midgard.h`, `helpers.h` and `midgard_emit.c`.

use bitfield_struct::{bitenum, bitfield};

use super::{LdStOp, Swizzle};

/// What the load/store pipe can read.
#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum LdStReg {
    R26 = 0,
    R27 = 1,
    /// The program counter in xy and the stack pointer in zw.
    PcSp = 2,
    /// The addresses of thread storage in xy and of workgroup storage in zw.
    LocalStorage = 3,
    LocalId = 4,
    GroupId = 5,
    GlobalId = 6,
    #[fallback]
    Zero = 7,
}

/// How an address's index is extended before it is shifted.
#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum IndexFormat {
    #[fallback]
    Unset = 0,
    U64 = 1,
    U32 = 2,
    I32 = 3,
}

#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum VaryingModifier {
    None = 0,
    DivideByY = 1,
    DivideByZ = 2,
    DivideByW = 3,
    Cube = 4,
    #[fallback]
    Invalid = 7,
}

/// The low nine bits of a varying load's `offset`.
#[bitfield(u16)]
#[derive(PartialEq, Eq)]
pub struct VaryingParams {
    #[bits(3)]
    pub modifier: VaryingModifier,
    pub flat: bool,
    pub perspective: bool,
    pub centroid: bool,
    /// Ignored unless the shader runs for each sample.
    pub per_sample: bool,
    #[bits(2)]
    pub reserved: u8,
    #[bits(7)]
    __: u8,
}

/// One load/store operation. An address is `arg + (index << index_shift) + offset`.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct LdStWord {
    pub opcode: u8,
    /// The destination; for a store, the source as an [`LdStReg`].
    #[bits(5)]
    pub reg: u8,
    /// One bit for each 32 bits of the register; for `st`, for each quarter of the access, but
    /// never less than a byte.
    #[bits(4)]
    pub mask: u8,
    /// In units of 32 bits.
    #[bits(8)]
    pub swizzle: Swizzle,
    #[bits(2)]
    pub arg_component: u8,
    #[bits(3)]
    pub arg_reg: LdStReg,
    /// A 64-bit address, fp32 for `Convert` opcodes, an explicit vertex for attributes, or
    /// 64 bits of image coordinates.
    pub wide: bool,
    #[bits(2)]
    pub index_format: IndexFormat,
    #[bits(2)]
    pub index_component: u8,
    #[bits(3)]
    pub index_reg: LdStReg,
    #[bits(4)]
    pub index_shift: u8,
    #[bits(18)]
    pub offset: i32,
    #[bits(4)]
    __: u8,
}

const UBO_INDEX_SHIFT: u32 = 25;
const SLOT_SHIFT: u32 = 9;
const BELOW_SLOT: i32 = (1 << SLOT_SHIFT) - 1;

impl LdStWord {
    /// What fills the unused half of a bundle.
    pub const NOP: Self = Self::of(LdStOp::Nop);
    pub const OFFSET_RANGE: std::ops::Range<i32> = -(1 << 17)..1 << 17;
    /// The byte offsets that a UBO load holds without setting the field's sign bit.
    pub const UBO_OFFSET_RANGE: std::ops::Range<i32> = 0..1 << 15;

    /// A word with only its opcode set.
    pub const fn of(op: LdStOp) -> Self {
        Self::new().with_opcode(op as u8)
    }

    pub const fn op(self) -> Option<LdStOp> {
        LdStOp::from_code(self.opcode())
    }

    /// A UBO load's buffer, which overlays the fields from `arg_component` to `index_format`.
    /// Mesa emits it with bit 0 of `offset` clear, though its header says that means a register.
    pub const fn ubo_index(self) -> u8 {
        (self.0 >> UBO_INDEX_SHIFT) as u8
    }

    pub const fn with_ubo_index(self, index: u8) -> Self {
        Self(self.0 & !(0xff << UBO_INDEX_SHIFT) | (index as u64) << UBO_INDEX_SHIFT)
    }

    /// A UBO load's constant offset, in bytes.
    pub const fn ubo_offset(self) -> i32 {
        self.offset() >> 2
    }

    pub const fn with_ubo_offset(self, bytes: i32) -> Self {
        self.with_offset(bytes << 2)
    }

    /// The constant part of an attribute, varying or image index, or a special load's selector.
    pub const fn slot(self) -> u16 {
        (self.offset() >> SLOT_SHIFT) as u16 & 0x1ff
    }

    pub const fn with_slot(self, slot: u8) -> Self {
        self.with_offset(self.offset() & BELOW_SLOT | (slot as i32) << SLOT_SHIFT)
    }

    pub const fn varying_params(self) -> VaryingParams {
        VaryingParams::from_bits((self.offset() & BELOW_SLOT) as u16)
    }

    pub const fn with_varying_params(self, params: VaryingParams) -> Self {
        self.with_offset(self.offset() & !BELOW_SLOT | params.into_bits() as i32)
    }

    /// For attributes and varyings: the register's type comes from the descriptor, not the opcode.
    pub const fn infers_type(self) -> bool {
        self.index_format() as u8 & 1 != 0
    }

    /// For attributes, varyings and images: the index is into the varying table.
    pub const fn uses_varying_table(self) -> bool {
        self.index_format() as u8 & 2 != 0
    }

    pub const fn with_table(self, varying_table: bool, infers_type: bool) -> Self {
        self.with_index_format(IndexFormat::from_bits(
            (varying_table as u8) << 1 | infers_type as u8,
        ))
    }

    /// An atomic's operand, as register and component, which overlays `swizzle`.
    pub const fn atomic_source(self) -> (LdStReg, u8) {
        let bits = self.swizzle().into_bits();
        (LdStReg::from_bits(bits >> 2 & 7), bits & 3)
    }

    pub const fn with_atomic_source(self, reg: LdStReg, component: u8) -> Self {
        self.with_swizzle(Swizzle::from_bits((reg as u8) << 2 | component))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn varying_fields_sit_at_their_documented_bits() {
        let params = VaryingParams::new().with_flat(true).with_per_sample(true);
        let word = LdStWord::new().with_slot(5).with_varying_params(params).with_table(true, false);
        assert_eq!(word.into_bits(), 5 << 51 | 1 << 48 | 1 << 45 | 1 << 32);
    }

    #[test]
    fn a_ubo_index_overlays_four_fields() {
        let word = LdStWord::new().with_ubo_index(0b1010_0111);
        assert_eq!((word.arg_component(), word.arg_reg()), (3, LdStReg::R27));
        assert_eq!((word.wide(), word.index_format()), (true, IndexFormat::U32));
    }
}
