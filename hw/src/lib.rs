//! Midgard's instruction encodings, descriptor layouts, formats and GPU ids.

#![forbid(unsafe_code)]

pub mod desc;
pub mod isa;
