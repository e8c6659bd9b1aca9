//! Bundles' tags. Source: Mesa's `midgard.h`.

use bitfield_struct::bitenum;

/// A bundle's pipe and size. Whatever leads to a bundle repeats its tag, for the prefetcher.
#[bitenum]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Tag {
    #[fallback]
    Invalid = 0,
    /// No bundle: the shader ends.
    End = 1,
    /// A texture operation that needs no quad: a fetch, or any outside a fragment shader.
    TextureAlone = 2,
    Texture = 3,
    Barrier = 4,
    LoadStore = 5,
    Unknown6 = 6,
    Unknown7 = 7,
    Alu1 = 8,
    Alu2 = 9,
    Alu3 = 10,
    Alu4 = 11,
    /// An arithmetic bundle that waits for the tile or writes it.
    TileAlu1 = 12,
    TileAlu2 = 13,
    TileAlu3 = 14,
    TileAlu4 = 15,
}

impl Tag {
    /// The tag of an arithmetic bundle of one to four quadwords.
    pub const fn alu(quadwords: usize, tile: bool) -> Self {
        assert!(1 <= quadwords && quadwords <= 4);
        Self::from_bits(if tile { Self::TileAlu1 } else { Self::Alu1 } as u8 + quadwords as u8 - 1)
    }

    pub const fn is_alu(self) -> bool {
        self as u8 >= Self::Alu1 as u8
    }

    pub const fn is_tile_alu(self) -> bool {
        self as u8 >= Self::TileAlu1 as u8
    }

    pub const fn quadwords(self) -> usize {
        match self {
            Self::Invalid | Self::End => 0,
            _ if self.is_alu() => (self as usize & 3) + 1,
            _ => 1,
        }
    }
}
