//! Midgard's instruction encodings, descriptor layouts, formats and GPU ids.
//!
//! This crate states what the bits are and leaves what to put in them to its users: the compiler,
//! the driver and the model. It depends on none of them.

#![forbid(unsafe_code)]

mod declare;
pub mod desc;
pub mod format;
pub mod gpu;
pub mod isa;
mod va;

pub use gpu::Gpu;
pub use va::GpuVa;
