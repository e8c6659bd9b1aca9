//! Pipeline caches: compiled shaders behind the header that Vulkan prescribes.

use ash::vk;

use super::Device;
use crate::pipe::ShaderCache;

const HEADER_BYTES: usize = 32;

/// `VkPipelineCacheHeaderVersionOne`, which is little-endian on every host.
pub(super) type Header = [u8; HEADER_BYTES];

pub(super) fn header(device: &vk::PhysicalDeviceProperties) -> Header {
    let version = vk::PipelineCacheHeaderVersion::ONE.as_raw().cast_unsigned();
    let words = [HEADER_BYTES as u32, version, device.vendor_id, device.device_id];
    let mut header = [0; HEADER_BYTES];
    header[..16].copy_from_slice(words.map(u32::to_le_bytes).as_flattened());
    header[16..].copy_from_slice(&device.pipeline_cache_uuid);
    header
}

pub struct PipelineCache {
    header: Header,
    pub shaders: ShaderCache,
}

impl PipelineCache {
    /// Another device's or another build's data gives an empty cache.
    pub fn new(device: &Device, data: &[u8]) -> Self {
        let header = device.cache_header;
        let shaders = data.strip_prefix(&header).map(ShaderCache::from_bytes).unwrap_or_default();
        Self { header, shaders }
    }

    /// As much of the cache as fits in `limit` bytes, in a form that `new` accepts.
    pub fn data(&self, limit: usize) -> Vec<u8> {
        match limit.checked_sub(HEADER_BYTES) {
            Some(room) => [&self.header[..], &self.shaders.to_bytes(room)].concat(),
            None => Vec::new(),
        }
    }

    pub fn merge(&self, other: &Self) {
        self.shaders.merge(&other.shaders);
    }
}
