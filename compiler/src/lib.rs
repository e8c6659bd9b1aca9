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
mod formula;
pub mod info;
pub mod ir;
mod midgard;
mod passes;
pub mod spirv;

pub use abi::{Accesses, Bundles, Cost, CostInput, DescriptorAccess};
pub use compile::{
    Source, SpecConstant, Translated, analyze, compile_compute, compile_graphics,
    compile_translated_compute, compile_translated_graphics,
};
pub use error::Error;
