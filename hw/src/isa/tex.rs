//! The texture pipe's opcodes and word. Source: Mesa's `midgard.h` and `midgard_emit.c`.

use bitfield_struct::{bitenum, bitfield};

use super::{FloatOutMod, Swizzle};

#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum TexOp {
    #[fallback]
    Invalid = 0,
    /// The level of detail comes from the quad's coordinates, plus a bias.
    Sample = 1,
    /// The level of detail is given.
    SampleLod = 2,
    Fetch = 4,
    Barrier = 11,
    Derivative = 13,
}

impl TexOp {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Invalid => "tex_invalid",
            Self::Sample => "sample",
            Self::SampleLod => "sample_lod",
            Self::Fetch => "fetch",
            Self::Barrier => "barrier",
            Self::Derivative => "derivative",
        }
    }
}

/// Values of [`TexWord::mode`].
pub mod tex_mode {
    pub const NORMAL: u8 = 1;
    pub const SHADOW: u8 = 5;
    pub const GATHER_SHADOW: u8 = 6;
    /// Plus the component to gather.
    pub const GATHER: u8 = 8;
    pub const DERIVATIVE_X: u8 = 0;
    pub const DERIVATIVE_Y: u8 = 1;
}

/// What helper invocations do at a texture operation.
#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum HelperMode {
    #[fallback]
    Invalid = 0,
    /// They lend their coordinates and get no result.
    Skip = 1,
    /// They lend their coordinates and end.
    Kill = 2,
    /// They run it like any other thread.
    Execute = 3,
}

#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum TexDim {
    #[fallback]
    Cube = 0,
    D1 = 1,
    D2 = 2,
    D3 = 3,
}

#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum SamplerType {
    /// Only for barriers.
    #[fallback]
    None = 0,
    Float = 1,
    Unsigned = 2,
    Signed = 3,
}

/// One component of an operand register, for a level of detail or a handle.
#[bitfield(u8)]
#[derive(PartialEq, Eq)]
pub struct TexRegSelect {
    /// 32 bits rather than 16.
    pub full: bool,
    /// Which of the two operand registers.
    #[bits(1)]
    pub select: u8,
    /// For 16 bits: the register's upper half.
    pub upper: bool,
    #[bits(2)]
    pub component: u8,
    #[bits(3)]
    pub reserved: u8,
}

/// [`TexWord::offset`] when `offset_register` is set.
#[bitfield(u16)]
#[derive(PartialEq, Eq)]
pub struct TexOffsetReg {
    pub full: bool,
    #[bits(1)]
    pub select: u8,
    pub upper: bool,
    #[bits(8)]
    pub swizzle: Swizzle,
    #[bits(5)]
    pub reserved: u8,
}

/// A texture operation. Its first byte is the bundle's two tags, and is zero here.
#[bitfield(u128)]
#[derive(PartialEq, Eq)]
pub struct TexWord {
    __: u8,
    #[bits(4)]
    pub op: TexOp,
    /// One of [`tex_mode`].
    #[bits(4)]
    pub mode: u8,
    #[bits(2)]
    pub helpers: HelperMode,
    #[bits(2)]
    pub dim: TexDim,
    /// `sampler` is a [`TexRegSelect`].
    pub sampler_register: bool,
    /// `texture` is a [`TexRegSelect`].
    pub texture_register: bool,
    /// The low byte of `lod` is a [`TexRegSelect`].
    pub lod_register: bool,
    /// `offset` is a [`TexOffsetReg`].
    pub offset_register: bool,
    pub coord_full: bool,
    #[bits(1)]
    pub coord_select: u8,
    pub coord_upper: bool,
    #[bits(8)]
    pub coord_swizzle: Swizzle,
    #[bits(2)]
    pub reserved_35: u8,
    pub dest_full: bool,
    #[bits(2)]
    pub sampler_type: SamplerType,
    #[bits(1)]
    pub dest_select: u8,
    pub dest_upper: bool,
    #[bits(4)]
    pub mask: u8,
    #[bits(2)]
    pub outmod: FloatOutMod,
    /// Applied to the texel before `mask`.
    #[bits(8)]
    pub swizzle: Swizzle,
    /// How many of the following bundles may run before the result arrives.
    #[bits(4)]
    pub out_of_order: u8,
    pub reserved_60: u8,
    /// As an immediate, four bits each for x, y and z.
    #[bits(12)]
    pub offset: u16,
    /// As an immediate, signed 8.8 fixed point; for a fetch, the level.
    pub lod: i16,
    pub sampler: u16,
    pub texture: u16,
}

impl TexWord {
    pub const MAX_OUT_OF_ORDER: u8 = 15;

    /// The register that holds the level of detail, unless that is an immediate.
    pub fn lod_select(self) -> Option<TexRegSelect> {
        self.lod_register().then(|| TexRegSelect::from_bits(self.lod() as u8))
    }

    /// The register that holds the texel offset, unless that is an immediate.
    pub fn offset_select(self) -> Option<TexOffsetReg> {
        self.offset_register().then(|| TexOffsetReg::from_bits(self.offset()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_sit_at_their_documented_bits() {
        let word = TexWord::new()
            .with_op(TexOp::SampleLod)
            .with_lod_register(true)
            .with_dest_full(true)
            .with_sampler_type(SamplerType::Unsigned)
            .with_lod(-0x180)
            .with_texture(3);
        assert_eq!(
            word.into_bits(),
            2 << 8 | 1 << 22 | 1 << 37 | 2 << 38 | 0xfe80 << 80 | 3 << 112
        );
    }
}
