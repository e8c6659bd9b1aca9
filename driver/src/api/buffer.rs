//! Buffers: a size, and later a place in memory.

use std::sync::OnceLock;

use ash::{prelude::VkResult, vk};

use super::{DeviceMemory, MAX_ALLOCATION_BYTES, heap};
use crate::resource::limits::BUFFER_ALIGNMENT;
use crate::resource::{BufferSlice, GpuRange};

pub struct Buffer {
    size: u64,
    bound: OnceLock<BufferSlice>,
}

impl Buffer {
    pub fn new(size: u64) -> VkResult<Self> {
        if size > MAX_ALLOCATION_BYTES {
            return Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY);
        }
        Ok(Self { size, bound: OnceLock::new() })
    }

    pub fn requirements(&self) -> vk::MemoryRequirements {
        heap::requirements(self.size.next_multiple_of(BUFFER_ALIGNMENT), BUFFER_ALIGNMENT)
    }

    pub fn bind(&self, memory: &DeviceMemory, offset: u64) {
        let memory = memory.memory().clone();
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

    /// What a barrier covers, which is nothing if the buffer has no memory yet.
    pub fn bound_range(&self, offset: u64, size: u64) -> Option<GpuRange> {
        self.bound.get().map(|whole| whole.range(offset, size))
    }

    /// `size` may be `WHOLE_SIZE`.
    pub(super) fn range(&self, offset: u64, size: u64) -> GpuRange {
        self.whole().range(offset, size)
    }
}
