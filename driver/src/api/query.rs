//! Query pools, as the host sees them.

use std::ops::Range;
use std::sync::Arc;

use ash::{prelude::VkResult, vk};

use super::Device;
use crate::pipe;

pub struct QueryPool(pub(super) Arc<pipe::QueryPool>);

impl QueryPool {
    pub fn new(device: &Device, ty: vk::QueryType, count: u32) -> VkResult<Self> {
        if !matches!(ty, vk::QueryType::OCCLUSION | vk::QueryType::TIMESTAMP) {
            return Err(pipe::Error::Unsupported(format!("queries of type {ty:?}")).into());
        }
        Ok(Self(pipe::QueryPool::new(&device.pipe, count)))
    }

    /// Calls `store` with each word of the results and its offset in the application's data.
    pub fn results(
        &self,
        device: &Device,
        queries: Range<u32>,
        stride: usize,
        flags: vk::QueryResultFlags,
        mut store: impl FnMut(usize, &[u8]),
    ) -> VkResult<()> {
        use vk::QueryResultFlags as Flags;
        device.monitor.check()?;
        let width = if flags.contains(Flags::TYPE_64) { 8 } else { 4 };
        let mut store = |offset, value: u64| store(offset, &value.to_le_bytes()[..width]);
        let mut outcome = Ok(());
        for (index, query) in queries.enumerate() {
            let result = match flags.contains(Flags::WAIT) {
                true => Some(self.0.wait(query)?),
                false => self.0.result(query),
            };
            if let Some(value) = result.or(flags.contains(Flags::PARTIAL).then_some(0)) {
                store(index * stride, value);
            }
            if flags.contains(Flags::WITH_AVAILABILITY) {
                store(index * stride + width, result.is_some().into());
            }
            if result.is_none() {
                outcome = Err(vk::Result::NOT_READY);
            }
        }
        outcome
    }

    pub fn reset(&self, queries: Range<u32>) {
        self.0.reset(queries);
    }
}
