//! A SPIR-V compiler for Midgard.

#![forbid(unsafe_code)]

pub mod ir;
mod midgard;
mod passes;
pub mod spirv;
