//! The Vulkan side of what the corpus's own code does not cover.

pub(crate) mod cache;
pub(crate) mod draws;
pub(crate) mod engine;
pub(crate) mod frame;
mod memory;
pub(crate) mod objects;
mod recorder;
mod sets;
pub(crate) mod stages;
pub(crate) mod upload;
mod vertices;
