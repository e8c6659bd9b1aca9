//! The formats of the tile buffer, and those that it is written back in.

use crate::declare::choices;

choices! {
    /// A colour in the tile buffer. The blendable formats take 32 bits, with the spare ones as
    /// fractions; the raw ones hold whatever a shader wrote.
    pub enum TileFormat {
        RawValue = 0,
        R8G8B8A8 = 1,
        R10G10B10A2 = 2,
        R8G8B8A2 = 3,
        R4G4B4A4 = 4,
        R5G6B5A0 = 5,
        R5G5B5A1 = 6,
        Raw8 = 32,
        Raw16 = 33,
        Raw32 = 34,
        Raw64 = 35,
        Raw128 = 36,
    }

    /// A colour in memory.
    pub enum WritebackFormat {
        Raw8 = 0,
        Raw16 = 1,
        Raw24 = 2,
        Raw32 = 3,
        Raw48 = 4,
        Raw64 = 5,
        Raw96 = 6,
        Raw128 = 7,
        Raw192 = 8,
        Raw256 = 9,
        Raw384 = 10,
        Raw512 = 11,
        Raw768 = 12,
        Raw1024 = 13,
        Raw1536 = 14,
        Raw2048 = 15,
        R8 = 16,
        R8G8 = 17,
        R8G8B8 = 18,
        R8G8B8A8 = 19,
        R4G4B4A4 = 20,
        R5G6B5 = 21,
        R8G8B8FromR8G8B8A2 = 22,
        R10G10B10A2 = 24,
        A2B10G10R10 = 25,
        R5G5B5A1 = 28,
        A1B5G5R5 = 29,
        Native = 31,
    }

    /// Depth in the tile buffer.
    pub enum DepthTileFormat {
        D16 = 0,
        D24 = 1,
        D32 = 2,
    }

    /// Depth, and perhaps stencil, in memory.
    pub enum ZsFormat {
        /// What Mesa leaves when depth is not written.
        None = 0,
        D16 = 1,
        D24 = 2,
        D24X8 = 4,
        D24S8 = 5,
        X8D24 = 6,
        S8D24 = 7,
        D32 = 14,
        D32S8X24 = 15,
    }

    /// Stencil in memory of its own.
    pub enum StencilFormat {
        /// What Mesa leaves when there is no separate stencil.
        None = 0,
        S8 = 1,
        S8X8 = 2,
        S8X24 = 3,
        X24S8 = 4,
        X8S8 = 5,
        X32S8X24 = 6,
    }
}
