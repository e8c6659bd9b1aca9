//! Barriers, events and queries.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;

use super::CommandBuffer;
use crate::api::render_pass::discards;
use crate::api::{Buffer, Dependency, Event, Image, QueryPool};
use crate::list::{Command, QueryCommand, QueryCopy, Units};
use crate::resource::{QueryKind, span};

impl CommandBuffer {
    pub fn barrier(&mut self, dependency: Dependency) {
        self.recorder().barrier(dependency);
    }

    /// Call after the barrier that holds the transition. Layouts mean nothing else to Midgard.
    pub fn transition(
        &mut self,
        image: &Image,
        range: &vk::ImageSubresourceRange,
        [old, new]: [vk::ImageLayout; 2],
    ) {
        if discards(old) && old != new {
            let (image, desc) = (image.bound(), image.layout().desc());
            let levels = span(range.base_mip_level, range.level_count, desc.levels);
            let layers = span(range.base_array_layer, range.layer_count, desc.layers);
            self.recorder().discard(image, levels, layers);
        }
    }

    pub fn set_event(&mut self, event: &Event, is_set: bool) {
        self.recorder().push(Command::SetEvent(event.clone(), is_set));
    }

    /// Inside a pass, where an event can speak only of earlier passes, the wait goes before it.
    pub fn wait_events<'a>(
        &mut self,
        events: impl Iterator<Item = &'a Event>,
        dependency: Dependency,
    ) {
        let recorder = self.recorder();
        events.for_each(|event| recorder.push(Command::WaitEvent(event.clone())));
        recorder.push(Command::Barrier(dependency));
    }

    pub fn reset_queries(&mut self, pool: &QueryPool, queries: Range<u32>) {
        self.recorder().push(Command::ResetQueries(Arc::clone(&pool.0), queries));
    }

    pub fn begin_query(&mut self, QueryPool(pool): &QueryPool, query: u32, stream: u32) {
        self.recorder().query(match pool.kind {
            QueryKind::Occlusion => QueryCommand::BeginOcclusion(Arc::clone(pool), query),
            _ => QueryCommand::BeginStatistics(Arc::clone(pool), query, stream as u8),
        });
    }

    pub fn end_query(&mut self, QueryPool(pool): &QueryPool, query: u32) {
        self.recorder().query(match pool.kind {
            QueryKind::Occlusion => QueryCommand::EndOcclusion,
            _ => QueryCommand::EndStatistics(Arc::clone(pool), query),
        });
    }

    pub fn write_timestamp(
        &mut self,
        stage: vk::PipelineStageFlags2,
        pool: &QueryPool,
        query: u32,
    ) {
        self.recorder().query(QueryCommand::Timestamp(
            Arc::clone(&pool.0),
            query,
            Units::up_to(stage),
        ));
    }

    pub fn copy_query_results(
        &mut self,
        pool: &QueryPool,
        queries: Range<u32>,
        (buffer, offset): (&Buffer, u64),
        stride: u64,
        flags: vk::QueryResultFlags,
    ) {
        let (pool, dst) = (Arc::clone(&pool.0), buffer.slice(offset, vk::WHOLE_SIZE));
        let copy = QueryCopy { pool, queries, dst, stride, flags };
        self.recorder().push(Command::CopyQueries(Arc::new(copy)));
    }
}
