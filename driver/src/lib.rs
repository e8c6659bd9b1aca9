//! Vulkan's meaning, carried out as Midgard jobs.

pub mod api;
mod meta;
pub mod pipe;
