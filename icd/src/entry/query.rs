//! Queries.

use std::ffi::c_void;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{Buffer, CommandBuffer, QueryPool};

use super::{Device, stages};
use crate::ffi::{Callbacks, In, Out, Parent};

pub(crate) fn create_pool(
    device: Parent<Device>,
    info: In<vk::QueryPoolCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::QueryPool>,
) -> VkResult<()> {
    device.create(QueryPool::new(&info)?, callbacks, out)
}

pub(crate) fn get_results(
    device: &Device,
    pool: &QueryPool,
    first: u32,
    count: u32,
    size: usize,
    data: *mut c_void,
    stride: u64,
    flags: vk::QueryResultFlags,
) -> VkResult<()> {
    pool.results(device, first..first + count, stride as usize, flags, |offset, word| {
        if offset + word.len() <= size {
            // SAFETY: `pData` has `dataSize` bytes, and the word ends within them.
            unsafe { data.cast::<u8>().add(offset).copy_from(word.as_ptr(), word.len()) };
        }
    })
}

pub(crate) fn reset(_: &Device, pool: &QueryPool, first: u32, count: u32) {
    pool.reset(first..first + count);
}

/// Every occlusion query is precise.
pub(crate) fn cmd_begin(
    commands: &mut CommandBuffer,
    pool: &QueryPool,
    query: u32,
    _: vk::QueryControlFlags,
) {
    commands.begin_query(pool, query, 0);
}

pub(crate) fn cmd_begin_indexed(
    commands: &mut CommandBuffer,
    pool: &QueryPool,
    query: u32,
    _: vk::QueryControlFlags,
    stream: u32,
) {
    commands.begin_query(pool, query, stream);
}

pub(crate) fn cmd_end(commands: &mut CommandBuffer, pool: &QueryPool, query: u32) {
    commands.end_query(pool, query);
}

pub(crate) fn cmd_end_indexed(
    commands: &mut CommandBuffer,
    pool: &QueryPool,
    query: u32,
    _stream: u32,
) {
    commands.end_query(pool, query);
}

pub(crate) fn cmd_write_timestamp(
    commands: &mut CommandBuffer,
    stage: vk::PipelineStageFlags,
    pool: &QueryPool,
    query: u32,
) {
    cmd_write_timestamp2(commands, stages(stage), pool, query);
}

pub(crate) fn cmd_write_timestamp2(
    commands: &mut CommandBuffer,
    stage: vk::PipelineStageFlags2,
    pool: &QueryPool,
    query: u32,
) {
    commands.write_timestamp(stage, pool, query);
}

pub(crate) fn cmd_reset(commands: &mut CommandBuffer, pool: &QueryPool, first: u32, count: u32) {
    commands.reset_queries(pool, first..first + count);
}

pub(crate) fn cmd_copy_results(
    commands: &mut CommandBuffer,
    pool: &QueryPool,
    first: u32,
    count: u32,
    dst: &Buffer,
    offset: u64,
    stride: u64,
    flags: vk::QueryResultFlags,
) {
    commands.copy_query_results(pool, first..first + count, (dst, offset), stride, flags);
}
