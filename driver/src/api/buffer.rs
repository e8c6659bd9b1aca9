//! Buffers: a size and a usage, and later a place in memory.

use std::sync::OnceLock;

use ash::{prelude::VkResult, vk};

use super::{DeviceMemory, MAX_ALLOCATION_BYTES, heap};
use crate::pipe::{BufferSlice, GpuRange, limits::BUFFER_ALIGNMENT};

pub struct Buffer {
    size: u64,
    usage: vk::BufferUsageFlags,
    bound: OnceLock<BufferSlice>,
}

impl Buffer {
    pub fn new(size: u64, usage: vk::BufferUsageFlags) -> VkResult<Self> {
        if size > MAX_ALLOCATION_BYTES {
            return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
        }
        Ok(Self { size, usage, bound: OnceLock::new() })
    }

    pub fn requirements(&self) -> vk::MemoryRequirements {
        heap::requirements(self.size.next_multiple_of(BUFFER_ALIGNMENT), BUFFER_ALIGNMENT)
    }

    pub fn bind(&self, memory: &DeviceMemory, offset: u64) {
        use vk::BufferUsageFlags as Usage;
        let written = Usage::STORAGE_BUFFER | Usage::STORAGE_TEXEL_BUFFER;
        if self.usage.intersects(written | Usage::SHADER_DEVICE_ADDRESS) {
            memory.pipe().allow_shader_writes();
        }
        let memory = memory.pipe().clone();
        self.bound.get_or_init(|| BufferSlice { memory, offset, size: self.size });
    }

    pub fn address(&self) -> vk::DeviceAddress {
        self.range(0, vk::WHOLE_SIZE).va.0
    }

    pub(super) fn whole(&self) -> &BufferSlice {
        self.bound.get().expect("a buffer is bound before it is used")
    }

    /// `size` may be `WHOLE_SIZE`.
    pub fn slice(&self, offset: u64, size: u64) -> BufferSlice {
        self.whole().slice(offset, size)
    }

    /// `size` may be `WHOLE_SIZE`.
    pub fn range(&self, offset: u64, size: u64) -> GpuRange {
        self.whole().range(offset, size)
    }
}
