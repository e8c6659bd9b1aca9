//! Instructions, the values that they define and the sources that read them.

use smallvec::SmallVec;

use super::{Alu, Op, Scalar, Type, named_enum};

/// An instruction, and its result, named by its position in [`super::Shader::insts`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

impl Value {
    /// The position, for side tables.
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// For each lane of a source, the lane of the value that it reads. Unused entries are zero, so
/// equal sources compare equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Swizzle(u16);

impl Swizzle {
    const LANE_BITS: usize = 3;
    /// The lanes of a sparse texel, the widest value.
    const MAX_LANES: u8 = 5;
    /// Leaves every lane where it is.
    pub(super) const KEEP: Self = Self::identity(Self::MAX_LANES);

    pub fn new(lanes: impl IntoIterator<Item = u8>) -> Self {
        let place = |(i, lane)| u16::from(lane) << (Self::LANE_BITS * i);
        Self(lanes.into_iter().enumerate().map(place).sum())
    }

    pub const fn identity(lanes: u8) -> Self {
        Self(0o43210 & ((1 << (Self::LANE_BITS * lanes as usize)) - 1))
    }

    /// The lane of the value that lane `lane` of the source reads.
    pub const fn get(self, lane: u8) -> u8 {
        (self.0 >> (Self::LANE_BITS * lane as usize)) as u8 & 7
    }

    /// What the first `lanes` entries read once their value is replaced by lanes `inner` of another.
    pub(super) fn through(self, inner: Self, lanes: u8) -> Self {
        let all = Self::new((0..Self::MAX_LANES).map(|lane| inner.get(self.get(lane))));
        Self(all.0 & ((1 << (Self::LANE_BITS * usize::from(lanes))) - 1))
    }
}

/// Some lanes of a value, in any order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Src {
    pub value: Value,
    pub swizzle: Swizzle,
    /// The value's scalar type, and the number of lanes read.
    pub ty: Type,
}

impl Src {
    /// The whole of `value`, whose type is `ty`.
    pub const fn new(value: Value, ty: Type) -> Self {
        Self { value, swizzle: Swizzle::identity(ty.lanes), ty }
    }

    pub const fn lanes(self) -> u8 {
        self.ty.lanes
    }

    pub const fn scalar(self) -> Scalar {
        self.ty.scalar
    }

    /// The lanes of the value that this reads, in order.
    pub fn picks(self) -> impl ExactSizeIterator<Item = u8> {
        // With the bound, loops over this are unrolled instead of vectorised.
        (0..self.ty.lanes.min(Swizzle::MAX_LANES)).map(move |lane| self.swizzle.get(lane))
    }

    /// A bit for each lane of the value that this reads.
    pub fn read_mask(self) -> u8 {
        self.picks().fold(0, |mask, lane| mask | 1 << lane)
    }

    /// The given lanes of this source: `src.pick([1, 0])` is `src.yx`, `src.pick(0..3)` `src.xyz`.
    pub fn pick(self, lanes: impl IntoIterator<Item = u8>) -> Self {
        let mut count = 0;
        let swizzle = Swizzle::new(lanes.into_iter().map(|lane| {
            count += 1;
            self.swizzle.get(lane)
        }));
        Self { value: self.value, swizzle, ty: self.ty.with_lanes(count) }
    }

    /// One lane of this source.
    pub const fn lane(self, lane: u8) -> Self {
        let swizzle = Swizzle(self.swizzle.get(lane) as u16);
        Self { value: self.value, swizzle, ty: self.ty.with_lanes(1) }
    }

    /// A scalar repeated over `lanes` lanes; a vector as it is.
    pub fn splat(self, lanes: u8) -> Self {
        if self.ty.lanes != 1 {
            return self;
        }
        let swizzle = Swizzle(0).through(self.swizzle, lanes);
        Self { value: self.value, swizzle, ty: self.ty.with_lanes(lanes) }
    }

    /// What this source reads once its value is replaced by `replacement`.
    pub fn through(self, replacement: Src) -> Self {
        let swizzle = match replacement.is_identity() {
            true => self.swizzle,
            false => self.swizzle.through(replacement.swizzle, self.ty.lanes),
        };
        Self { value: replacement.value, swizzle, ty: self.ty.with_scalar(replacement.scalar()) }
    }

    /// Whether this reads the value's first lanes, in order.
    pub const fn is_identity(self) -> bool {
        self.swizzle.0 == Swizzle::identity(self.ty.lanes).0
    }
}

/// An instruction's sources.
pub type Srcs = SmallVec<[Src; 4]>;

named_enum! {
    /// Where an inexact float result goes.
    #[derive(Default)]
    Rounding {
        #[default]
        Even = "rte",
        Zero = "rtz",
        Down = "rtn",
        Up = "rtp",
    }
}

/// What the shader asks of, or allows for, one instruction's arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    /// `NoContraction`: no fusing, no reassociation, no rewrite that changes the result.
    pub exact: bool,
    /// No rewrite may lose a signed zero, an infinity or a NaN.
    pub keeps_specials: bool,
    /// `RelaxedPrecision`: 32-bit floats here may be computed, or loaded, with 16 bits.
    pub relaxed: bool,
    /// Applies to the operations for which [`Alu::rounds`] holds.
    pub rounding: Rounding,
}

/// One operation, with at most one result.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Inst {
    pub op: Op,
    /// The result's type.
    pub ty: Type,
    pub flags: Flags,
    pub srcs: Srcs,
}

/// The derived one would copy the sources one by one.
impl Clone for Inst {
    fn clone(&self) -> Self {
        Self { srcs: Srcs::from_slice(&self.srcs), ..*self }
    }
}

impl Inst {
    pub fn new(op: impl Into<Op>, ty: Type, srcs: &[Src]) -> Self {
        Self { op: op.into(), ty, flags: Flags::default(), srcs: Srcs::from_slice(srcs) }
    }

    /// The operation, if this is arithmetic.
    pub fn alu(&self) -> Option<Alu> {
        match self.op {
            Op::Alu(alu) => Some(alu),
            _ => None,
        }
    }
}
