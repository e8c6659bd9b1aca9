//! Pipeline caches: compiled shaders behind the header that Vulkan prescribes.

use std::sync::Arc;

use super::physical_device::CacheHeader;
use super::{Device, Lookup};
use crate::shader::ShaderCache;

pub struct PipelineCache {
    header: CacheHeader,
    shaders: Arc<ShaderCache>,
}

impl PipelineCache {
    /// Another device's or another build's data gives an empty cache.
    pub fn new(device: &Device, data: &[u8]) -> Self {
        let header = device.cache_header;
        let shaders = data.strip_prefix(&header).map(ShaderCache::from_bytes).unwrap_or_default();
        Self { header, shaders: Arc::new(shaders) }
    }

    /// The search for one pipeline's shaders. With `must_hit`, a miss is an error.
    pub fn lookup(cache: Option<&Self>, must_hit: bool) -> Lookup<'_> {
        Lookup::new(cache.map(|cache| &cache.shaders), must_hit)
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
