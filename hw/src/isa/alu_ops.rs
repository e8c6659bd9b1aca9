//! The arithmetic pipe's units and opcodes. What an opcode computes is deliberately not here.
//!
//! Source: Mesa's `midgard.h` and `midgard_ops.c`. Mesa marks `iornot`, `iuwmul` and the ordered
//! reducing comparisons as commutative; by their own definitions they are not.

use super::opcodes::opcodes;

/// One of the five arithmetic units, in the order that a bundle stores them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unit {
    VMul,
    SAdd,
    VAdd,
    SMul,
    VLut,
}

impl Unit {
    pub const ALL: [Self; 5] = [Self::VMul, Self::SAdd, Self::VAdd, Self::SMul, Self::VLut];

    /// Stage two runs after stage one and sees its results.
    pub const fn is_second_stage(self) -> bool {
        !matches!(self, Self::VMul | Self::SAdd)
    }

    pub(super) const fn is_scalar(self) -> bool {
        matches!(self, Self::SAdd | Self::SMul)
    }

    pub const fn name(self) -> &'static str {
        ["vmul", "sadd", "vadd", "smul", "vlut"][self as usize]
    }

    const fn bit(self) -> u8 {
        1 << self as u8
    }
}

/// The rounding modes, in the order of the four opcodes that a rounding operation has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    Even,
    Zero,
    Down,
    Up,
}

const VMUL: u8 = Unit::VMul.bit();
const VADD: u8 = Unit::VAdd.bit();
const SMUL: u8 = Unit::SMul.bit();
const VLUT: u8 = Unit::VLut.bit();
const ADDERS: u8 = VADD | Unit::SAdd.bit();
const MULTIPLIERS: u8 = VMUL | SMUL;

const INT_IN: u16 = 1 << 0;
const INT_OUT: u16 = 1 << 1;
const INT: u16 = INT_IN | INT_OUT;
const COMMUTES: u16 = 1 << 2;
const UNARY: u16 = 1 << 3;
const MOVE: u16 = 1 << 4;
const ROUNDS: u16 = 1 << 5;
const ONE_LANE: u16 = 1 << 6;
const REDUCES_3: u16 = 1 << 7;
const REDUCES_4: u16 = 1 << 8;
const SELECTS: u16 = 1 << 9;
const SELECTS_LANES: u16 = 1 << 10;

macro_rules! alu_ops {
    ($($op:ident, $text:literal, $code:literal, [$($unit:ident),*], [$($prop:ident),*];)*) => {
        opcodes! {
            /// An arithmetic opcode; `op as u8` is its encoding.
            AluOp { $($op, $text, $code;)* }
        }

        impl AluOp {
            /// The units that can run this, as a set with bit `unit as u8` for each.
            pub const fn units(self) -> u8 {
                match self {
                    $(Self::$op => 0 $(| $unit)*,)*
                }
            }

            const fn has(self, property: u16) -> bool {
                let properties = match self {
                    $(Self::$op => 0 $(| $prop)*,)*
                };
                properties & property != 0
            }
        }
    };
}

alu_ops! {
    // variant, text, opcode, units, properties
    FAdd, "fadd", 0x10, [ADDERS], [COMMUTES, ROUNDS];
    FAddRtz, "fadd.rtz", 0x11, [ADDERS], [COMMUTES];
    FAddRtn, "fadd.rtn", 0x12, [ADDERS], [COMMUTES];
    FAddRtp, "fadd.rtp", 0x13, [ADDERS], [COMMUTES];
    FMul, "fmul", 0x14, [MULTIPLIERS, VLUT], [COMMUTES, ROUNDS];
    FMulRtz, "fmul.rtz", 0x15, [MULTIPLIERS, VLUT], [COMMUTES];
    FMulRtn, "fmul.rtn", 0x16, [MULTIPLIERS, VLUT], [COMMUTES];
    FMulRtp, "fmul.rtp", 0x17, [MULTIPLIERS, VLUT], [COMMUTES];
    FMin, "fmin", 0x28, [ADDERS, MULTIPLIERS], [COMMUTES];
    FMinNan, "fmin.nan", 0x29, [ADDERS, MULTIPLIERS], [COMMUTES];
    FAbsMin, "fabsmin", 0x2a, [ADDERS, MULTIPLIERS], [COMMUTES];
    FAbsMinNan, "fabsmin.nan", 0x2b, [ADDERS, MULTIPLIERS], [COMMUTES];
    FMax, "fmax", 0x2c, [ADDERS, MULTIPLIERS], [COMMUTES];
    FMaxNan, "fmax.nan", 0x2d, [ADDERS, MULTIPLIERS], [COMMUTES];
    FAbsMax, "fabsmax", 0x2e, [ADDERS, MULTIPLIERS], [COMMUTES];
    FAbsMaxNan, "fabsmax.nan", 0x2f, [ADDERS, MULTIPLIERS], [COMMUTES];
    FMov, "fmov", 0x30, [ADDERS, MULTIPLIERS, VLUT], [MOVE, ROUNDS];
    FMovRtz, "fmov.rtz", 0x31, [ADDERS, MULTIPLIERS, VLUT], [MOVE];
    FMovRtn, "fmov.rtn", 0x32, [ADDERS, MULTIPLIERS, VLUT], [MOVE];
    FMovRtp, "fmov.rtp", 0x33, [ADDERS, MULTIPLIERS, VLUT], [MOVE];
    FRoundEven, "froundeven", 0x34, [ADDERS], [UNARY];
    FTrunc, "ftrunc", 0x35, [ADDERS], [UNARY];
    FFloor, "ffloor", 0x36, [ADDERS], [UNARY];
    FCeil, "fceil", 0x37, [ADDERS], [UNARY];
    FFma, "ffma", 0x38, [VLUT], [ONE_LANE, ROUNDS];
    FFmaRtz, "ffma.rtz", 0x39, [VLUT], [ONE_LANE];
    FFmaRtn, "ffma.rtn", 0x3a, [VLUT], [ONE_LANE];
    FFmaRtp, "ffma.rtp", 0x3b, [VLUT], [ONE_LANE];
    FDot3, "fdot3", 0x3c, [VMUL], [COMMUTES, REDUCES_3];
    FDot3R, "fdot3r", 0x3d, [VMUL], [COMMUTES, REDUCES_3];
    FDot4, "fdot4", 0x3e, [VMUL], [COMMUTES, REDUCES_4];
    IAdd, "iadd", 0x40, [ADDERS, MULTIPLIERS], [INT, COMMUTES];
    IShlAdd, "ishladd", 0x41, [MULTIPLIERS], [INT];
    ISub, "isub", 0x46, [ADDERS, MULTIPLIERS], [INT];
    IShlSub, "ishlsub", 0x47, [MULTIPLIERS], [INT];
    IAddSat, "iaddsat", 0x48, [ADDERS], [INT, COMMUTES];
    UAddSat, "uaddsat", 0x49, [ADDERS], [INT, COMMUTES];
    ISubSat, "isubsat", 0x4e, [ADDERS], [INT];
    USubSat, "usubsat", 0x4f, [ADDERS], [INT];
    IMul, "imul", 0x58, [MULTIPLIERS], [INT, COMMUTES];
    IWMul, "iwmul", 0x59, [VMUL], [INT, COMMUTES];
    UWMul, "uwmul", 0x5a, [VMUL], [INT, COMMUTES];
    IUWMul, "iuwmul", 0x5b, [VMUL], [INT];
    IMin, "imin", 0x60, [ADDERS, MULTIPLIERS], [INT, COMMUTES];
    UMin, "umin", 0x61, [ADDERS, MULTIPLIERS], [INT, COMMUTES];
    IMax, "imax", 0x62, [ADDERS, MULTIPLIERS], [INT, COMMUTES];
    UMax, "umax", 0x63, [ADDERS, MULTIPLIERS], [INT, COMMUTES];
    IAvg, "iavg", 0x64, [ADDERS], [INT, COMMUTES];
    UAvg, "uavg", 0x65, [ADDERS], [INT, COMMUTES];
    IRAvg, "iravg", 0x66, [ADDERS], [INT, COMMUTES];
    URAvg, "uravg", 0x67, [ADDERS], [INT, COMMUTES];
    IAsr, "iasr", 0x68, [ADDERS], [INT];
    ILsr, "ilsr", 0x69, [ADDERS], [INT];
    IShlSat, "ishlsat", 0x6c, [ADDERS], [INT];
    UShlSat, "ushlsat", 0x6d, [ADDERS], [INT];
    IShl, "ishl", 0x6e, [ADDERS], [INT];
    IAnd, "iand", 0x70, [ADDERS, MULTIPLIERS], [INT, COMMUTES];
    IOr, "ior", 0x71, [ADDERS, MULTIPLIERS], [INT, COMMUTES];
    INand, "inand", 0x72, [ADDERS, MULTIPLIERS], [INT, COMMUTES];
    INor, "inor", 0x73, [ADDERS, MULTIPLIERS], [INT, COMMUTES];
    IAndNot, "iandnot", 0x74, [ADDERS, MULTIPLIERS], [INT];
    IOrNot, "iornot", 0x75, [ADDERS, MULTIPLIERS], [INT];
    IXor, "ixor", 0x76, [ADDERS, MULTIPLIERS], [INT, COMMUTES];
    INxor, "inxor", 0x77, [ADDERS, MULTIPLIERS], [INT, COMMUTES];
    IClz, "iclz", 0x78, [ADDERS], [INT, UNARY];
    IPopcnt, "ipopcnt", 0x7a, [VADD], [INT, UNARY];
    IMov, "imov", 0x7b, [ADDERS, MULTIPLIERS, VLUT], [INT, MOVE];
    IAbsDiff, "iabsdiff", 0x7c, [ADDERS], [INT, COMMUTES];
    UAbsDiff, "uabsdiff", 0x7d, [ADDERS], [INT, COMMUTES];
    IChoose, "ichoose", 0x7e, [ADDERS], [INT];
    FEq, "feq", 0x80, [ADDERS, MULTIPLIERS], [INT_OUT, COMMUTES];
    FNe, "fne", 0x81, [ADDERS, MULTIPLIERS], [INT_OUT, COMMUTES];
    FLt, "flt", 0x82, [ADDERS, MULTIPLIERS], [INT_OUT];
    FLe, "fle", 0x83, [ADDERS, MULTIPLIERS], [INT_OUT];
    FAllEq, "fall.eq", 0x88, [VMUL, VADD], [INT_OUT, REDUCES_4, COMMUTES];
    FAllNe, "fall.ne", 0x89, [VMUL, VADD], [INT_OUT, REDUCES_4, COMMUTES];
    FAllLt, "fall.lt", 0x8a, [VMUL, VADD], [INT_OUT, REDUCES_4];
    FAllLe, "fall.le", 0x8b, [VMUL, VADD], [INT_OUT, REDUCES_4];
    FAnyEq, "fany.eq", 0x90, [VMUL, VADD], [INT_OUT, REDUCES_4, COMMUTES];
    FAnyNe, "fany.ne", 0x91, [VMUL, VADD], [INT_OUT, REDUCES_4, COMMUTES];
    FAnyLt, "fany.lt", 0x92, [VMUL, VADD], [INT_OUT, REDUCES_4];
    FAnyLe, "fany.le", 0x93, [VMUL, VADD], [INT_OUT, REDUCES_4];
    F2I, "f2i", 0x98, [ADDERS], [INT_OUT, UNARY, ROUNDS];
    F2IRtz, "f2i.rtz", 0x99, [ADDERS], [INT_OUT, UNARY];
    F2IRtn, "f2i.rtn", 0x9a, [ADDERS], [INT_OUT, UNARY];
    F2IRtp, "f2i.rtp", 0x9b, [ADDERS], [INT_OUT, UNARY];
    F2U, "f2u", 0x9c, [ADDERS], [INT_OUT, UNARY, ROUNDS];
    F2URtz, "f2u.rtz", 0x9d, [ADDERS], [INT_OUT, UNARY];
    F2URtn, "f2u.rtn", 0x9e, [ADDERS], [INT_OUT, UNARY];
    F2URtp, "f2u.rtp", 0x9f, [ADDERS], [INT_OUT, UNARY];
    IEq, "ieq", 0xa0, [ADDERS, MULTIPLIERS], [INT, COMMUTES];
    INe, "ine", 0xa1, [ADDERS, MULTIPLIERS], [INT, COMMUTES];
    ULt, "ult", 0xa2, [ADDERS, MULTIPLIERS], [INT];
    ULe, "ule", 0xa3, [ADDERS, MULTIPLIERS], [INT];
    ILt, "ilt", 0xa4, [ADDERS, MULTIPLIERS], [INT];
    ILe, "ile", 0xa5, [ADDERS, MULTIPLIERS], [INT];
    IAllEq, "iall.eq", 0xa8, [VMUL, VADD], [INT, REDUCES_4, COMMUTES];
    IAllNe, "iall.ne", 0xa9, [VMUL, VADD], [INT, REDUCES_4, COMMUTES];
    UAllLt, "uall.lt", 0xaa, [VMUL, VADD], [INT, REDUCES_4];
    UAllLe, "uall.le", 0xab, [VMUL, VADD], [INT, REDUCES_4];
    IAllLt, "iall.lt", 0xac, [VMUL, VADD], [INT, REDUCES_4];
    IAllLe, "iall.le", 0xad, [VMUL, VADD], [INT, REDUCES_4];
    IAnyEq, "iany.eq", 0xb0, [VMUL, VADD], [INT, REDUCES_4, COMMUTES];
    IAnyNe, "iany.ne", 0xb1, [VMUL, VADD], [INT, REDUCES_4, COMMUTES];
    UAnyLt, "uany.lt", 0xb2, [VMUL, VADD], [INT, REDUCES_4];
    UAnyLe, "uany.le", 0xb3, [VMUL, VADD], [INT, REDUCES_4];
    IAnyLt, "iany.lt", 0xb4, [VMUL, VADD], [INT, REDUCES_4];
    IAnyLe, "iany.le", 0xb5, [VMUL, VADD], [INT, REDUCES_4];
    I2F, "i2f", 0xb8, [ADDERS], [INT_IN, UNARY, ROUNDS];
    I2FRtz, "i2f.rtz", 0xb9, [ADDERS], [INT_IN, UNARY];
    I2FRtn, "i2f.rtn", 0xba, [ADDERS], [INT_IN, UNARY];
    I2FRtp, "i2f.rtp", 0xbb, [ADDERS], [INT_IN, UNARY];
    U2F, "u2f", 0xbc, [ADDERS], [INT_IN, UNARY, ROUNDS];
    U2FRtz, "u2f.rtz", 0xbd, [ADDERS], [INT_IN, UNARY];
    U2FRtn, "u2f.rtn", 0xbe, [ADDERS], [INT_IN, UNARY];
    U2FRtp, "u2f.rtp", 0xbf, [ADDERS], [INT_IN, UNARY];
    ICselV, "icsel.v", 0xc0, [VADD], [INT, SELECTS_LANES];
    ICsel, "icsel", 0xc1, [VADD, SMUL], [INT, SELECTS];
    FCselV, "fcsel.v", 0xc4, [VADD], [SELECTS_LANES];
    FCsel, "fcsel", 0xc5, [VADD, SMUL], [SELECTS];
    FRoundAway, "froundaway", 0xc6, [ADDERS], [UNARY];
    FAtan2Pt2, "fatan2.pt2", 0xe8, [VLUT], [ONE_LANE];
    FPowPt1, "fpow.pt1", 0xec, [VLUT], [ONE_LANE];
    FPownPt1, "fpown.pt1", 0xed, [VLUT], [ONE_LANE];
    FPowrPt1, "fpowr.pt1", 0xee, [VLUT], [ONE_LANE];
    FRcp, "frcp", 0xf0, [VLUT], [ONE_LANE, UNARY];
    FRsqrt, "frsqrt", 0xf2, [VLUT], [ONE_LANE, UNARY];
    FSqrt, "fsqrt", 0xf3, [VLUT], [ONE_LANE, UNARY];
    FExp2, "fexp2", 0xf4, [VLUT], [ONE_LANE, UNARY];
    FLog2, "flog2", 0xf5, [VLUT], [ONE_LANE, UNARY];
    FSinPi, "fsinpi", 0xf6, [VLUT], [ONE_LANE, UNARY];
    FCosPi, "fcospi", 0xf7, [VLUT], [ONE_LANE, UNARY];
    FAtan2Pt1, "fatan2.pt1", 0xf9, [VLUT], [ONE_LANE];
}

impl AluOp {
    pub const fn runs_on(self, unit: Unit) -> bool {
        self.units() & unit.bit() != 0
    }

    /// Whether the sources take [`IntSrcMod`](super::IntSrcMod) rather than abs and neg, and an
    /// inline constant is an integer rather than an fp16.
    pub const fn reads_int(self) -> bool {
        self.has(INT_IN)
    }

    /// Whether the result takes [`IntOutMod`](super::IntOutMod) rather than a clamp.
    pub const fn writes_int(self) -> bool {
        self.has(INT_OUT)
    }

    pub const fn commutes(self) -> bool {
        self.has(COMMUTES)
    }

    /// Reads only the first source; Mesa makes the second an inline zero.
    pub const fn is_unary(self) -> bool {
        self.has(UNARY)
    }

    /// Reads only the *second* source; Mesa names r24 as the first.
    pub const fn is_move(self) -> bool {
        self.has(MOVE)
    }

    /// A table operation, which computes one lane at a time.
    pub const fn is_one_lane(self) -> bool {
        self.has(ONE_LANE)
    }

    /// How many source lanes are combined into the one lane written, if this is a reduction.
    pub const fn reduced_lanes(self) -> Option<usize> {
        if self.has(REDUCES_3) {
            Some(3)
        } else if self.has(REDUCES_4) {
            Some(4)
        } else {
            None
        }
    }

    /// Chooses between its sources by r31, as written in the bundle's first stage.
    pub const fn is_select(self) -> bool {
        self.has(SELECTS | SELECTS_LANES)
    }

    /// A select with a condition for each lane, rather than one in r31.w.
    pub const fn selects_per_lane(self) -> bool {
        self.has(SELECTS_LANES)
    }

    /// This round-to-even opcode in another rounding mode, if it has modes.
    pub const fn with_rounding(self, mode: Rounding) -> Option<Self> {
        if self.has(ROUNDS) { Self::from_code(self as u8 + mode as u8) } else { None }
    }

    /// The round-to-even opcode of this one's family and this one's mode, if it has modes.
    pub const fn rounding(self) -> Option<(Self, Rounding)> {
        const MODES: [Rounding; 4] = [Rounding::Even, Rounding::Zero, Rounding::Down, Rounding::Up];
        match Self::from_code(self as u8 & !3) {
            Some(base) if base.has(ROUNDS) => Some((base, MODES[self as usize & 3])),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integer_opcodes_lie_in_mesas_ranges() {
        for &op in AluOp::ALL {
            assert_eq!(op.reads_int(), matches!(op as u8, 0x40..=0x7e | 0xa0..=0xc1), "{op:?}");
        }
    }

    #[test]
    fn rounding_modes_are_neighbouring_opcodes() {
        assert_eq!(AluOp::F2I.with_rounding(Rounding::Zero), Some(AluOp::F2IRtz));
        assert_eq!(AluOp::FMulRtp.rounding(), Some((AluOp::FMul, Rounding::Up)));
        assert_eq!(AluOp::FMin.with_rounding(Rounding::Zero), None);
        assert_eq!(AluOp::FFloor.rounding(), None);
    }
}
