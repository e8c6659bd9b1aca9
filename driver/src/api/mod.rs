//! Vulkan's objects and what their commands mean, in terms of [`pipe`].
//!
//! The layer speaks Vulkan 1.3: render passes become dynamic rendering, and all state may be
//! dynamic. It sees references and plain structures, never a handle or an application's pointer.
//! Callers follow valid usage; where they do not, the worst outcome on the CPU is a panic.

mod buffer;
mod command_buffer;
mod debug;
mod descriptor;
mod device;
pub mod display;
mod executable;
mod extensions;
mod external;
mod features;
#[cfg(test)]
mod features_page;
mod freed;
mod heap;
mod image;
mod limits;
mod memory;
mod payload;
mod physical_device;
mod pipeline;
mod pipeline_cache;
mod properties;
mod query;
mod queue;
mod render_pass;
mod rendering;
mod surface;
mod swapchain;
mod sync;
pub mod unlisted;

use ash::vk;

pub use buffer::Buffer;
pub use command_buffer::CommandBuffer;
pub use debug::DebugSwitches;
pub use descriptor::{DescriptorSet, DescriptorWrite};
pub use device::Device;
pub use executable::{Executable, Representation, Statistic};
pub use extensions::{API_VERSION, Extension, Scope};
pub use external::SyncHandleType;
pub use features::Features;
pub use image::{Image, ImageView, YcbcrConversion, border_color};
pub use memory::DeviceMemory;
pub use payload::{Fence, Payload, Semaphore};
pub use physical_device::{Adapter, OpenKernel, PhysicalDevice};
pub use pipeline::{Pipeline, PipelineLayout, ShaderModule, ShaderStage};
pub use pipeline_cache::PipelineCache;
pub use properties::ExtensionLimits;
pub use query::QueryPool;
pub use queue::{Queue, Submission};
pub use render_pass::{
    AttachmentDesc, Dependency, Framebuffer, PassInstance, RenderPass, Subpass, TargetFormats,
};
pub use rendering::{Rendering, RenderingAttachment};
pub use surface::Surface;
pub use swapchain::{Swapchain, SwapchainDesc};
pub use sync::{Event, SyncPoint};

use crate::pipe;
use limits::MAX_ALLOCATION_BYTES;

/// A code says little, so the cause is logged here: by default only where the application can
/// hardly go on.
impl From<pipe::Error> for vk::Result {
    fn from(error: pipe::Error) -> Self {
        use log::Level::{Error, Info};
        let (code, level) = match error {
            pipe::Error::OutOfDeviceMemory => (Self::ERROR_OUT_OF_DEVICE_MEMORY, Info),
            pipe::Error::OutOfHostMemory => (Self::ERROR_OUT_OF_HOST_MEMORY, Info),
            pipe::Error::MapFailed => (Self::ERROR_MEMORY_MAP_FAILED, Info),
            pipe::Error::CompileRequired => (Self::PIPELINE_COMPILE_REQUIRED, Info),
            pipe::Error::Compile(_) | pipe::Error::Unsupported(_) | pipe::Error::Freed => {
                (Self::ERROR_UNKNOWN, Error)
            }
            pipe::Error::DeviceLost(_) => (Self::ERROR_DEVICE_LOST, Error),
        };
        log::log!(level, "{error}");
        code
    }
}
