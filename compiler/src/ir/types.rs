//! The types of values.

use super::named_enum;

named_enum! {
    /// The type of one lane. Integers have no sign; operations do.
    #[derive(serde::Serialize, serde::Deserialize)]
    Scalar {
        Bool = "bool",
        I8 = "i8",
        I16 = "i16",
        I32 = "i32",
        I64 = "i64",
        F16 = "f16",
        F32 = "f32",
        F64 = "f64",
    }
}

impl Scalar {
    /// The integer of 8, 16, 32 or 64 bits.
    pub const fn int(bits: u32) -> Self {
        match bits {
            8 => Self::I8,
            16 => Self::I16,
            32 => Self::I32,
            64 => Self::I64,
            _ => panic!("no integer has that width"),
        }
    }

    /// The float of 16, 32 or 64 bits.
    pub const fn float(bits: u32) -> Self {
        match bits {
            16 => Self::F16,
            32 => Self::F32,
            64 => Self::F64,
            _ => panic!("no float has that width"),
        }
    }

    /// The width in bits; 1 for a boolean, whose size in registers is the back end's choice.
    pub const fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 | Self::F16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 => 64,
        }
    }

    /// The width in bytes; 0 for a boolean, which is never in memory.
    pub const fn bytes(self) -> u32 {
        self.bits() / 8
    }

    /// The bits of a `u64` that a lane of this type occupies.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    pub const fn is_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The vector of `lanes` of these.
    pub const fn x(self, lanes: u8) -> Type {
        Type { scalar: self, lanes }
    }

    /// The value of a lane, read as a signed integer.
    pub const fn sign_extend(self, bits: u64) -> i64 {
        let unused = 64 - self.bits();
        (bits << unused) as i64 >> unused
    }

    /// The value of a lane of this float type.
    pub fn float_value(self, bits: u64) -> f64 {
        match self {
            Self::F16 => half::f16::from_bits(bits as u16).to_f64(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            _ => f64::from_bits(bits),
        }
    }

    /// The lane of this float type that is nearest to `value`.
    pub fn float_bits(self, value: f64) -> u64 {
        match self {
            // `half` narrows through `f32` on some hosts, which would round twice.
            Self::F16 => half::f16::from_f32(narrow_to_odd(value)).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }
}

/// Rounds to odd, after which a second rounding to fewer bits gives the correctly rounded result.
fn narrow_to_odd(value: f64) -> f32 {
    let near = value as f32;
    if f64::from(near) == value || !near.is_finite() {
        return near;
    }
    let truncated = near.to_bits() - u32::from(f64::from(near).abs() > value.abs());
    f32::from_bits(truncated | 1)
}

/// A vector of one to four lanes, or no value at all ([`Type::VOID`]).
///
/// A sparse texel has a fifth lane for its residency code. No source reads more than four.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Type {
    pub scalar: Scalar,
    pub lanes: u8,
}

impl Type {
    /// The type of an instruction without a result.
    pub const VOID: Self = Scalar::Bool.x(0);
    pub const BOOL: Self = Scalar::Bool.x(1);
    pub const I8: Self = Scalar::I8.x(1);
    pub const I16: Self = Scalar::I16.x(1);
    pub const I32: Self = Scalar::I32.x(1);
    pub const I64: Self = Scalar::I64.x(1);
    pub const F16: Self = Scalar::F16.x(1);
    pub const F32: Self = Scalar::F32.x(1);

    pub const fn is_void(self) -> bool {
        self.lanes == 0
    }

    pub const fn with_lanes(self, lanes: u8) -> Self {
        self.scalar.x(lanes)
    }

    pub const fn with_scalar(self, scalar: Scalar) -> Self {
        scalar.x(self.lanes)
    }

    /// The integer type of the same shape as this number type.
    pub const fn as_int(self) -> Self {
        self.with_scalar(Scalar::int(self.scalar.bits()))
    }

    /// The size of all lanes together.
    pub const fn bytes(self) -> u32 {
        self.scalar.bytes() * self.lanes as u32
    }
}

named_enum! {
    /// How fixed-function hardware converts an attribute, varying, texel or colour.
    #[derive(serde::Serialize, serde::Deserialize)]
    NumClass {
        Float = "float",
        Unsigned = "unsigned",
        Signed = "signed",
    }
}

impl NumClass {
    /// The 32-bit lane that holds a number of this class.
    pub const fn scalar(self) -> Scalar {
        match self {
            Self::Float => Scalar::F32,
            Self::Unsigned | Self::Signed => Scalar::I32,
        }
    }
}
