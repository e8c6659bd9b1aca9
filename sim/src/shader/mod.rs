//! The shader core: decodes and checks a shader once, then runs it for many threads at a time.
//!
//! A job fetches a [`Program`] from the [`ProgramCache`], wraps it in a [`Launch`] and runs
//! batches of up to [`LANES`] threads. A batch holds each 32-bit word of a register as a [`Row`],
//! one lane a thread, and reaches the units around the core through [`Io`].

mod counts;
mod declaration;
mod decode;
mod fp16;
mod io;
mod kernel;
mod launch;
mod math;
mod ops;
mod program;
mod run;
mod stale;
#[cfg(test)]
mod tests;

pub use counts::Counts;
pub(crate) use declaration::{Behaviour, Declaration, Stage};
pub(crate) use io::{
    Dimension, Filtering, Images, Interpolation, Io, Level, Slot, Table, TextureRequest, TileRead,
    TileTarget, ValueType, Writeout,
};
pub(crate) use launch::{Launch, Quads, UniformBuffer};
pub(crate) use program::{Program, ProgramCache};
pub(crate) use stale::Stale;

/// The program counter does not carry out of a block of this size.
pub(crate) const CODE_BLOCK: u64 = 16 << 20;

/// The threads in a batch.
pub(crate) const LANES: usize = 64;

/// A set of a batch's lanes, lane 0 in the lowest bit.
pub(crate) type Mask = u64;

/// One 32-bit word for each lane. Floats are held as their bits.
pub(crate) type Row = [u32; LANES];

/// Four components for each lane.
pub(crate) type Vec4 = [Row; 4];

/// What a word holds before it is written: a NaN as one float and as two halves, and no address.
pub(crate) const POISON: u32 = 0x7fde_7ead;

/// The lanes of a mask, from the lowest.
#[inline]
pub(crate) fn lanes_of(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// The mask of the first `count` lanes.
#[inline]
pub(crate) fn first_lanes(count: usize) -> Mask {
    if count >= LANES { Mask::MAX } else { (1 << count) - 1 }
}
