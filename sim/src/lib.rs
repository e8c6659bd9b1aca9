//! A strict model of a Midgard GPU and its kernel driver.

mod fault;
mod format;
mod memory;
mod shader;
mod texture;
mod usage;

pub use fault::{Cause, Fault};
