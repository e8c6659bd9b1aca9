//! The model's own reading of pixel formats and image layouts, shared by the texture unit,
//! attributes, varyings, storage images and write-back.

mod astc;
mod codec;
mod compressed;
mod etc;
mod layout;
pub(crate) mod number;

pub(crate) use codec::{Class, Codec, Texel};
pub(crate) use compressed::Compression;
pub(crate) use layout::{interleave, tiled_offset};
