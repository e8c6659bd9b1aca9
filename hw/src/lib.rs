//! Midgard's instruction encodings, descriptor layouts, formats and GPU ids.
//!
//! This crate states what the bits are and leaves what to put in them to its users: the compiler,
//! the driver and the model. It depends on none of them.

#![forbid(unsafe_code)]

pub mod afbc;
pub mod crc;
mod declare;
#[allow(clippy::result_unit_err, reason = "`bitfield` writes setters that return it")]
pub mod desc;
#[allow(clippy::result_unit_err, reason = "`bitfield` writes setters that return it")]
pub mod format;
pub mod gpu;
pub mod isa;
mod va;

pub use gpu::Gpu;
pub use va::GpuVa;
