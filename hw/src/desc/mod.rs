//! The v5 descriptors: everything but code that the GPU reads from memory.
//!
//! Source: Mesa's `genxml/v5.xml`. A descriptor is a plain struct of words, built with
//! `..Default::default()`, whose defaults are Mesa's. Counts that the hardware stores less one are
//! given and returned as the true count. Setters panic on a value that does not fit.
//!
//! ```
//! use embla_hw::desc::{Descriptor, Packed, Sampler, SamplerAddressing, Wrap};
//!
//! let addressing = SamplerAddressing::new().with_wrap_s(Wrap::Repeat);
//! let bytes = Sampler { addressing, ..Default::default() }.pack();
//! assert_eq!(Sampler::read(&bytes).addressing.wrap_s(), Wrap::Repeat);
//! ```

mod attribute;
mod blend;
mod draw;
mod field;
mod framebuffer;
mod job;
mod renderer;
#[cfg(test)]
mod tests;
mod texture;
mod v4;

pub use attribute::*;
pub use blend::*;
pub use draw::*;
pub use field::{Padded, Reserved};
pub use framebuffer::*;
pub use job::*;
pub use renderer::*;
pub use texture::*;
pub use v4::*;

pub use crate::declare::{Descriptor, Flaw, Packed, Setting};
