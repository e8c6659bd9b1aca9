//! Query pools, as the host sees them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ash::{prelude::VkResult, vk};

use super::{Device, Error};
use crate::resource::{self, QueryKind};

pub struct QueryPool(pub(super) Arc<resource::QueryPool>);

impl QueryPool {
    pub fn new(info: &vk::QueryPoolCreateInfo) -> VkResult<Self> {
        let kind = match info.query_type {
            vk::QueryType::OCCLUSION => QueryKind::Occlusion,
            vk::QueryType::TIMESTAMP => QueryKind::Timestamp,
            vk::QueryType::PIPELINE_STATISTICS => QueryKind::Pipeline(info.pipeline_statistics),
            vk::QueryType::TRANSFORM_FEEDBACK_STREAM_EXT => QueryKind::Feedback,
            vk::QueryType::PRIMITIVES_GENERATED_EXT => QueryKind::Generated,
            ty => return Err(Error::Unsupported(format!("queries of type {ty:?}")).into()),
        };
        Ok(Self(resource::QueryPool::new(kind, info.query_count)?))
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
        device.health()?;
        if flags.contains(vk::QueryResultFlags::WAIT) {
            for query in queries.clone() {
                device.timeline().wait(Duration::MAX, || self.0.is_available(query))?;
            }
        }
        let store = |offset, word: &[u8]| {
            store(offset as usize, word);
            Ok(())
        };
        if self.0.report(queries, stride as u64, flags, store)? {
            Ok(())
        } else {
            Err(vk::Result::NOT_READY)
        }
    }

    pub fn reset(&self, queries: Range<u32>) {
        self.0.reset(queries);
    }
}
