//! The words of the vector and scalar arithmetic units. Source: Mesa's `midgard.h`.

use bitfield_struct::{bitenum, bitfield};

use super::{AluOp, Swizzle};

/// In a float source's `modifier`: take the magnitude.
pub const SRC_ABS: u8 = 1;
/// In a float source's `modifier`: negate, after [`SRC_ABS`].
pub const SRC_NEG: u8 = 2;

/// The width at which a vector operation computes.
#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum RegMode {
    #[fallback]
    B8 = 0,
    B16 = 1,
    B32 = 2,
    B64 = 3,
}

impl RegMode {
    pub const fn lane_bytes(self) -> usize {
        1 << self as usize
    }

    pub const fn lanes(self) -> usize {
        16 / self.lane_bytes()
    }
}

/// Whether results are narrowed to half their width, and into which 64 bits of the register.
#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Shrink {
    Lower = 0,
    Upper = 1,
    None = 2,
    #[fallback]
    Invalid = 3,
}

/// Which halves of a register feed a vector operation. The `Low` and `High` forms read lanes of
/// half the operation's width from that half of the register, and widen them.
#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Expand {
    #[fallback]
    Pass = 0,
    RepeatLow = 1,
    RepeatHigh = 2,
    Swap = 3,
    Low = 4,
    High = 5,
    LowSwap = 6,
    HighSwap = 7,
}

impl Expand {
    pub const fn widens(self) -> bool {
        self as u8 >= Self::Low as u8
    }
}

/// The `modifier` of an integer source: how a half-width lane is widened.
#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum IntSrcMod {
    #[fallback]
    SignExtend = 0,
    ZeroExtend = 1,
    Replicate = 2,
    ShiftLeft = 3,
}

/// The `outmod` of a float result. A NaN clamps to the lower bound.
#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum FloatOutMod {
    #[fallback]
    None = 0,
    /// Clamp to [0, infinity].
    Positive = 1,
    /// Clamp to [-1, 1].
    SignedUnit = 2,
    /// Clamp to [0, 1].
    Unit = 3,
}

/// The `outmod` of an integer result: how it is narrowed. `KeepLow` when it is not.
#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum IntOutMod {
    #[fallback]
    SignedSaturate = 0,
    UnsignedSaturate = 1,
    KeepLow = 2,
    KeepHigh = 3,
}

/// The registers of one arithmetic operation.
#[bitfield(u16)]
#[derive(PartialEq, Eq)]
pub struct AluRegs {
    #[bits(5)]
    pub src1: u8,
    /// With `src2_inline`, the top five bits of the constant.
    #[bits(5)]
    pub src2: u8,
    #[bits(5)]
    pub dest: u8,
    pub src2_inline: bool,
}

/// How a vector unit reads a source: 13 bits.
#[bitfield(u16)]
#[derive(PartialEq, Eq)]
pub struct VectorSrc {
    /// [`SRC_ABS`] and [`SRC_NEG`], or an [`IntSrcMod`].
    #[bits(2)]
    pub modifier: u8,
    #[bits(3)]
    pub expand: Expand,
    #[bits(8)]
    pub swizzle: Swizzle,
    #[bits(3)]
    __: u8,
}

/// The body of a vector operation: 48 bits.
#[bitfield(u64)]
#[derive(PartialEq, Eq)]
pub struct VectorAlu {
    pub opcode: u8,
    #[bits(2)]
    pub mode: RegMode,
    #[bits(13)]
    pub src1: VectorSrc,
    #[bits(13)]
    pub src2: VectorSrc,
    #[bits(2)]
    pub shrink: Shrink,
    /// A [`FloatOutMod`] or an [`IntOutMod`].
    #[bits(2)]
    pub outmod: u8,
    /// One bit for each 16 bits of the result, before any shrinking.
    pub mask: u8,
    __: u16,
}

/// How a scalar unit reads a source: 6 bits.
#[bitfield(u8)]
#[derive(PartialEq, Eq)]
pub struct ScalarSrc {
    /// [`SRC_ABS`] and [`SRC_NEG`], or an [`IntSrcMod`].
    #[bits(2)]
    pub modifier: u8,
    /// 32 bits rather than 16.
    pub full: bool,
    /// In units of 16 bits, so even when `full`.
    #[bits(3)]
    pub component: u8,
    #[bits(2)]
    __: u8,
}

/// The body of a scalar operation.
#[bitfield(u32)]
#[derive(PartialEq, Eq)]
pub struct ScalarAlu {
    pub opcode: u8,
    #[bits(6)]
    pub src1: ScalarSrc,
    #[bits(6)]
    pub src2: ScalarSrc,
    /// Continues `src2` when that is an inline constant; otherwise zero.
    #[bits(5)]
    pub src2_high: u8,
    pub reserved: bool,
    /// A [`FloatOutMod`] or an [`IntOutMod`].
    #[bits(2)]
    pub outmod: u8,
    /// The result has 32 bits rather than 16.
    pub dest_full: bool,
    /// In units of 16 bits, so even when `dest_full`.
    #[bits(3)]
    pub dest_component: u8,
}

/// An operation on VMUL, VADD or VLUT.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VectorInst {
    pub regs: AluRegs,
    pub word: VectorAlu,
}

impl VectorInst {
    pub const fn op(self) -> Option<AluOp> {
        AluOp::from_code(self.word.opcode())
    }

    /// The second source, if it is an inline constant: an fp16 or a 16-bit integer.
    pub fn inline(self) -> Option<u16> {
        let low = self.word.src2().into_bits() >> 2;
        let high = u16::from(self.regs.src2());
        self.regs.src2_inline().then_some(high << 11 | (low & 7) << 8 | low >> 3)
    }

    pub fn with_inline(self, value: u16) -> Self {
        let low = value >> 8 & 7 | (value & 0xff) << 3;
        Self {
            regs: self.regs.with_src2((value >> 11) as u8).with_src2_inline(true),
            word: self.word.with_src2(VectorSrc::from_bits(low << 2)),
        }
    }
}

/// An operation on SADD or SMUL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScalarInst {
    pub regs: AluRegs,
    pub word: ScalarAlu,
}

impl ScalarInst {
    pub const fn op(self) -> Option<AluOp> {
        AluOp::from_code(self.word.opcode())
    }

    /// The second source, if it is an inline constant: an fp16 or a 16-bit integer.
    pub fn inline(self) -> Option<u16> {
        let mixed = u16::from(self.word.src2().into_bits());
        let middle = (mixed & 3) << 9 | (mixed & 4) << 6 | (mixed & 0x38) << 2;
        let (high, low) = (u16::from(self.regs.src2()), u16::from(self.word.src2_high()));
        self.regs.src2_inline().then_some(high << 11 | middle | low)
    }

    pub fn with_inline(self, value: u16) -> Self {
        let mixed =
            ScalarSrc::from_bits((value >> 9 & 3 | value >> 6 & 4 | value >> 2 & 0x38) as u8);
        Self {
            regs: self.regs.with_src2((value >> 11) as u8).with_src2_inline(true),
            word: self.word.with_src2(mixed).with_src2_high(value as u8 & 0x1f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_inline_constant_survives_packing() {
        for value in 0..=u16::MAX {
            assert_eq!(VectorInst::default().with_inline(value).inline(), Some(value));
            assert_eq!(ScalarInst::default().with_inline(value).inline(), Some(value));
        }
    }

    #[test]
    fn inline_constants_are_scattered_as_mesa_scatters_them() {
        let vector = VectorInst::default().with_inline(0x3c01);
        assert_eq!((vector.regs.src2(), vector.word.src2().into_bits()), (7, 0x30));
        let scalar = ScalarInst::default().with_inline(0x3c01);
        assert_eq!((scalar.regs.src2(), scalar.word.into_bits() >> 14), (7, 0x42));
    }
}
