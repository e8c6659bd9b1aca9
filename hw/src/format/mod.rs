//! The formats that descriptors name: of texels and attributes, of the tile buffer, and of targets.
//!
//! Sources: Mesa's `genxml/v5.xml`, `pan_format.h` and `pan_format.c`.

mod pixel;
mod swizzle;
mod target;

pub use pixel::{Format, Numeric, PixelFormat, Regular};
pub use swizzle::{Channel, Swizzle};
pub use target::{DepthTileFormat, StencilFormat, TileFormat, WritebackFormat, ZsFormat};
