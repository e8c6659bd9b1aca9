//! Job traces: what a program submitted and what the GPU wrote, for study without its board.
//!
//! [`Tracer`] writes one and [`Reader`] reads it. `docs/debugging.md` gives the file's layout.

mod format;
mod image;
mod tracer;

pub use format::{Damage, Reader, Record, VERSION};
pub use image::{Image, PAGE};
pub use tracer::Tracer;
