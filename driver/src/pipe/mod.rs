//! Midgard as a rendering machine: it knows the hardware and no Vulkan handle.
//!
//! Objects pack their descriptors when they are created. A [`Recorder`] turns state and commands
//! into an immutable [`CommandList`], and an [`Executor`] makes a list into job chains each time
//! it runs, once indices and indirect arguments are final. Only what has changed since the last
//! draw is written again.
//!
//! Arguments follow Vulkan's valid usage, with `REMAINING_*` and `WHOLE_SIZE` already resolved
//! unless a function says otherwise. As in Vulkan, whatever a list reaches through a
//! [`GpuRange`] or a [`Descriptor`] must outlive the list's execution.

mod descriptor;
mod device;
mod error;
mod exec;
pub(crate) mod format;
mod gpu;
mod image;
mod indices;
mod layout;
mod list;
mod mappings;
mod memory;
mod modifier;
mod pass;
mod pool;
mod program;
mod query;
mod recorder;
mod rect;
mod residency;
mod sampler;
pub(crate) mod shortage;
mod state;
mod view;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use descriptor::{BindingDesc, Descriptor, DescriptorSet, SetLayout};
pub use device::{Device, DeviceOptions, Fallbacks};
pub use error::{Error, Result};
pub use exec::Executor;
pub(crate) use exec::Ticket;
pub use format::format_aspects;
pub use gpu::GpuInfo;
pub use image::Image;
pub use layout::{ImageDesc, ImageLayout};
pub use list::{BindPoint, CommandList, Indirect};
pub(crate) use list::{HostTask, Painter};
pub(crate) use memory::SLACK;
pub use memory::{BufferSlice, GpuRange, Memory};
pub use modifier::{Modifier, Placement};
pub use pass::ClearValue;
pub(crate) use pass::{Attachment, Load, Output, PassDesc};
pub(crate) use pool::Block;
pub use program::{
    ColorTarget, ComputeDesc, ComputeProgram, GraphicsDesc, GraphicsProgram, GraphicsState, Lookup,
    MachineCode, Multisample, ShaderCache, ShaderSource, VertexAttribute,
};
pub use query::QueryPool;
pub use recorder::Recorder;
pub(crate) use rect::{Rect, TILE};
pub use residency::Residency;
pub use sampler::{Sampler, SamplerDesc};
pub use state::State;
pub(crate) use view::span;
pub use view::{BufferView, ImageView, ViewDesc, ViewDescriptor};

/// What the layer can do, for `VkPhysicalDeviceLimits`.
pub mod limits {
    pub(crate) const COLOR_TARGETS: usize = 4;
    pub const DESCRIPTOR_SETS: usize = 8;
    pub(crate) const VERTEX_BUFFERS: usize = 16;
    pub(crate) const VERTEX_ATTRIBUTES: usize = 16;
    pub const PUSH_CONSTANT_BYTES: usize = 256;
    /// Of 1D, 2D and cube images, and of framebuffers.
    pub(crate) const IMAGE_SIDE: u32 = 8192;
    pub(crate) const IMAGE_SIDE_3D: u32 = 2048;
    pub(crate) const IMAGE_LAYERS: u32 = 2048;
    pub(crate) const TEXEL_BUFFER_ELEMENTS: u32 = 65536;
    pub(crate) const UNIFORM_BUFFER_BYTES: u32 = 65536;
    pub(crate) const UNIFORM_BUFFER_ALIGNMENT: u64 = 16;
    pub(crate) const STORAGE_BUFFER_ALIGNMENT: u64 = 16;
    pub(crate) const TEXEL_BUFFER_ALIGNMENT: u64 = 64;
    /// Round each buffer's memory requirements (size and alignment) up to this.
    pub(crate) const BUFFER_ALIGNMENT: u64 = 64;
}

/// Locks what stays consistent even if a thread panics while holding it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
