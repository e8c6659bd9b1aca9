//! Values in, jobs and descriptors out. Nothing here knows the kernel, or decides anything.
//!
//! Each word is written once, straight into GPU memory that the encoder owns until it finishes.

mod arena;
mod attributes;
mod chain;
mod compute;
mod draw;
mod framebuffer;
mod instancing;
mod invocation;
mod raster;
mod rectangle;
mod render;
mod single_target;
mod storage;
mod tables;
#[cfg(test)]
mod tests;
mod tiler;
mod varyings;

pub(crate) use chain::Jobs;
pub(crate) use compute::ComputeEncoder;
pub(crate) use draw::{DrawJobs, DrawPart, DrawSetup, Words};
pub(crate) use framebuffer::{Checksums, FramebufferDesc, Surface};
pub(crate) use invocation::count_bits;
pub(crate) use raster::{Tests, draw_clip};
pub(crate) use render::{RenderEncoder, fragment_job};
pub(crate) use storage::{PAGE, StorageLayout};
pub(crate) use tables::{Arguments, TableInputs};
pub(crate) use tiler::PolygonList;
