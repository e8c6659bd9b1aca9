//! A SPIR-V compiler for Midgard.
//!
//! [`spirv`] parses a module into the [`ir`], passes lower and optimise that, and the back end
//! selects, schedules, allocates and encodes. The result is machine code and the [`abi`] that it
//! expects of the driver.
//!
//! The same input always gives the same output, and bad input gives an [`Error`]. The crate knows
//! no Vulkan types, and of the workspace uses only `embla-hw`.

#![forbid(unsafe_code)]

pub mod abi;
mod compile;
mod error;
pub mod info;
pub mod ir;
mod midgard;
mod passes;
pub mod spirv;

pub use compile::{Source, SpecConstant, analyze, compile_compute, compile_graphics};
pub use error::Error;
