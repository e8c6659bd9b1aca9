//! Pipeline caches: compiled shaders behind the header that Vulkan prescribes.

use super::Device;
use super::physical_device::CacheHeader;
use crate::pipe::ShaderCache;

pub struct PipelineCache {
    header: CacheHeader,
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
        match limit.checked_sub(self.header.len()) {
            Some(room) => [&self.header[..], &self.shaders.to_bytes(room)].concat(),
            None => Vec::new(),
        }
    }

    pub fn merge(&self, other: &Self) {
        self.shaders.merge(&other.shaders);
    }
}
