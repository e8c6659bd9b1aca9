//! The device and what lives in it: memory, images, descriptors, queries and signals.
//!
//! Objects pack their descriptors when they are created. Arguments follow Vulkan's valid usage, with
//! `REMAINING_*` and `WHOLE_SIZE` already resolved unless a function says otherwise.

mod address_map;
pub(crate) mod afbc;
mod descriptor;
mod device;
mod event;
mod extent;
pub(crate) mod format;
mod freed;
mod gpu;
mod heap;
mod image;
mod layout;
pub mod limits;
mod mappings;
mod memory;
mod modifier;
mod occlusion;
mod output;
mod pool;
mod query;
mod rect;
mod residency;
mod sampler;
mod shortage;
mod slices;
mod sync_point;
mod timeline;
mod view;

pub(crate) use descriptor::Slot;
pub use descriptor::{BindingDesc, Descriptor, DescriptorSet, SetLayout};
pub(crate) use device::Fallbacks;
pub use device::{Device, DeviceOptions};
pub use event::Event;
pub(crate) use extent::{Elements, Extent, Offset, Texels, Tiles};
pub(crate) use freed::{Allocation, Freed};
pub use gpu::GpuInfo;
pub(crate) use heap::{Heap, Reservation};
pub use image::Image;
pub(crate) use image::{Stamp, Subresource};
pub use layout::{ImageDesc, ImageLayout, ImageSharing};
pub(crate) use memory::GpuRange;
pub use memory::{BufferSlice, Memory};
pub(crate) use memory::{Epoch, LAZY_GRANULE, SLACK};
pub(crate) use modifier::Modifier;
pub use modifier::Placement;
pub(crate) use occlusion::Counters;
pub(crate) use output::{Output, Outputs};
pub(crate) use pool::{Allocator, Block, PoolKind, Pools, Window};
pub(crate) use query::QueryPool;
pub(crate) use rect::{Rect, TILE, TileRect};
pub use residency::Residency;
pub(crate) use sampler::compare_func;
pub use sampler::{Sampler, SamplerDesc};
pub(crate) use slices::Slices;
pub(crate) use sync_point::Counter;
pub use sync_point::SyncPoint;
pub(crate) use timeline::{Ticket, Timeline};
pub(crate) use view::span;
pub use view::{BufferView, ImageView, ViewDesc};
