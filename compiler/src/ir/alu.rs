//! The table of arithmetic operations. What they compute is in `eval`.

use super::{Scalar, named_enum};

/// The types that an operation takes and gives. Unless noted, it works lane by lane, and its
/// sources have as many lanes as its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signature {
    /// Sources and result of one float type.
    Float,
    /// Sources and result of one integer type.
    Int,
    /// Sources and result of one integer or boolean type.
    Logic,
    /// Floats of one type to booleans.
    FloatCompare,
    /// Integers of one type to booleans.
    IntCompare,
    /// Booleans, then two sources of the result's type.
    Select,
    FloatToFloat,
    FloatToInt,
    IntToFloat,
    IntToInt,
    /// Two float vectors to a scalar of their type. Not lane by lane.
    Dot,
    /// A vector of booleans to one. Not lane by lane.
    Reduce,
    /// Numbers to numbers of the same total size, low lanes in low bits. Lane by lane only where
    /// the widths are equal.
    Bitcast,
}

const COMMUTES: u8 = 1;
const ROUNDS: u8 = 2;

macro_rules! alu_ops {
    ($($(#[$doc:meta])* $variant:ident, $text:literal, $arity:literal, $signature:ident,
        [$($property:ident),*];)*) => {
        named_enum! {
            /// An operation whose result depends on its sources alone.
            #[derive(serde::Serialize, serde::Deserialize)]
            Alu { $($(#[$doc])* $variant = $text,)* }
        }

        const TABLE: &[(usize, Signature, u8)] =
            &[$(($arity, Signature::$signature, 0 $(| $property)*),)*];
    };
}

alu_ops! {
    // variant, text, sources, signature, properties
    FAdd, "fadd", 2, Float, [COMMUTES, ROUNDS];
    FMul, "fmul", 2, Float, [COMMUTES, ROUNDS];
    /// `a * b + c`, rounded once or twice.
    FFma, "ffma", 3, Float, [COMMUTES, ROUNDS];
    FDiv, "fdiv", 2, Float, [];
    FNeg, "fneg", 1, Float, [];
    FAbs, "fabs", 1, Float, [];
    /// Clamps to 0..1; NaN gives 0.
    FSat, "fsat", 1, Float, [];
    /// If one source is NaN, the other.
    FMin, "fmin", 2, Float, [COMMUTES];
    /// If one source is NaN, the other.
    FMax, "fmax", 2, Float, [COMMUTES];
    FFloor, "ffloor", 1, Float, [];
    FCeil, "fceil", 1, Float, [];
    FTrunc, "ftrunc", 1, Float, [];
    FRoundEven, "froundeven", 1, Float, [];
    FRcp, "frcp", 1, Float, [];
    FRsq, "frsq", 1, Float, [];
    FSqrt, "fsqrt", 1, Float, [];
    FExp2, "fexp2", 1, Float, [];
    FLog2, "flog2", 1, Float, [];
    /// The sine of any angle in radians.
    FSin, "fsin", 1, Float, [];
    /// The cosine of any angle in radians.
    FCos, "fcos", 1, Float, [];
    /// Summed in any order. The front end uses it only where rounding is to even.
    FDot, "fdot", 2, Dot, [COMMUTES];

    IAdd, "iadd", 2, Int, [COMMUTES];
    ISub, "isub", 2, Int, [];
    IMul, "imul", 2, Int, [COMMUTES];
    /// The upper half of the double-width product.
    SMulHigh, "smulhigh", 2, Int, [COMMUTES];
    /// The upper half of the double-width product.
    UMulHigh, "umulhigh", 2, Int, [COMMUTES];
    /// Here and in the other divisions, a zero divisor gives any value, but no fault.
    SDiv, "sdiv", 2, Int, [];
    UDiv, "udiv", 2, Int, [];
    /// Has the sign of the dividend.
    SRem, "srem", 2, Int, [];
    URem, "urem", 2, Int, [];
    IAbs, "iabs", 1, Int, [];
    SMin, "smin", 2, Int, [COMMUTES];
    SMax, "smax", 2, Int, [COMMUTES];
    UMin, "umin", 2, Int, [COMMUTES];
    UMax, "umax", 2, Int, [COMMUTES];
    /// Here and in the other shifts, a count of the width or more gives any value.
    Shl, "shl", 2, Int, [];
    SShr, "sshr", 2, Int, [];
    UShr, "ushr", 2, Int, [];
    BitCount, "bitcount", 1, Int, [];
    BitReverse, "bitreverse", 1, Int, [];
    /// Leading zeros; the width for zero.
    Clz, "clz", 1, Int, [];

    And, "and", 2, Logic, [COMMUTES];
    Or, "or", 2, Logic, [COMMUTES];
    Xor, "xor", 2, Logic, [COMMUTES];
    Not, "not", 1, Logic, [];
    All, "all", 1, Reduce, [];
    Any, "any", 1, Reduce, [];

    FEq, "feq", 2, FloatCompare, [COMMUTES];
    /// The one comparison that holds when a source is NaN.
    FNe, "fne", 2, FloatCompare, [COMMUTES];
    FLt, "flt", 2, FloatCompare, [];
    FLe, "fle", 2, FloatCompare, [];
    IEq, "ieq", 2, IntCompare, [COMMUTES];
    INe, "ine", 2, IntCompare, [COMMUTES];
    SLt, "slt", 2, IntCompare, [];
    SLe, "sle", 2, IntCompare, [];
    ULt, "ult", 2, IntCompare, [];
    ULe, "ule", 2, IntCompare, [];
    /// `a ? b : c`, keeping every bit.
    Select, "select", 3, Select, [];

    F2F, "f2f", 1, FloatToFloat, [ROUNDS];
    /// Towards zero. Out of range, any value.
    F2S, "f2s", 1, FloatToInt, [];
    /// Towards zero. Out of range, any value.
    F2U, "f2u", 1, FloatToInt, [];
    S2F, "s2f", 1, IntToFloat, [ROUNDS];
    U2F, "u2f", 1, IntToFloat, [ROUNDS];
    /// Extends the sign, or truncates.
    S2S, "s2s", 1, IntToInt, [];
    /// Extends with zeros, or truncates.
    U2U, "u2u", 1, IntToInt, [];
    Bitcast, "bitcast", 1, Bitcast, [];
}

impl Alu {
    /// The number of sources.
    pub const fn arity(self) -> usize {
        TABLE[self as usize].0
    }

    pub const fn signature(self) -> Signature {
        TABLE[self as usize].1
    }

    /// Whether the first two sources may be exchanged.
    pub const fn commutes(self) -> bool {
        TABLE[self as usize].2 & COMMUTES != 0
    }

    /// The lane that changes nothing, for the operations with which a subgroup reduces.
    pub fn identity(self, scalar: Scalar) -> Option<u64> {
        let largest = scalar.mask() >> 1;
        Some(match self {
            Self::IAdd | Self::FAdd | Self::UMax | Self::Or | Self::Xor => 0,
            Self::IMul => 1,
            Self::UMin | Self::And => scalar.mask(),
            Self::SMin => largest,
            Self::SMax => largest + 1,
            Self::FMul => scalar.float_bits(1.0),
            Self::FMin => scalar.float_bits(f64::INFINITY),
            Self::FMax => scalar.float_bits(f64::NEG_INFINITY),
            _ => return None,
        })
    }

    /// Whether [`super::Flags::rounding`] applies.
    pub const fn rounds(self) -> bool {
        TABLE[self as usize].2 & ROUNDS != 0
    }

    /// Whether each lane of the result depends on that lane of the sources alone, whatever the
    /// types. So not for [`Alu::Bitcast`].
    pub const fn is_per_lane(self) -> bool {
        !matches!(self.signature(), Signature::Dot | Signature::Reduce | Signature::Bitcast)
    }
}
