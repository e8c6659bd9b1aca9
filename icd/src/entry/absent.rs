//! Core commands for features that the device lacks: sparse resources, depth bounds, timestamps.

use std::sync::Arc;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{CommandBuffer, Fence, Image, QueryPool, Queue};
use embla_driver::pipe::Error::Unsupported;

use super::Device;
use super::physical_device::PhysicalDevice;
use crate::ffi::{Array, In, Out, OutArray};

pub(crate) fn get_sparse_format(
    _: &PhysicalDevice,
    _: vk::Format,
    _: vk::ImageType,
    _: vk::SampleCountFlags,
    _: vk::ImageUsageFlags,
    _: vk::ImageTiling,
    count: Out<u32>,
    _: OutArray<vk::SparseImageFormatProperties>,
) {
    count.set(0);
}

pub(crate) fn get_sparse_format2(
    _: &PhysicalDevice,
    _: In<vk::PhysicalDeviceSparseImageFormatInfo2>,
    count: Out<u32>,
    _: OutArray<vk::SparseImageFormatProperties2>,
) {
    count.set(0);
}

pub(crate) fn get_sparse_requirements(
    _: &Device,
    _: &Image,
    count: Out<u32>,
    _: OutArray<vk::SparseImageMemoryRequirements>,
) {
    count.set(0);
}

pub(crate) fn bind_sparse(
    _: &Arc<Queue>,
    _count: u32,
    _: Array<vk::BindSparseInfo>,
    _: Option<&Fence>,
) -> VkResult<()> {
    Err(Unsupported("sparse binding".into()).into())
}

/// Legal, though no pipeline can enable the test that would read the bounds.
pub(crate) fn set_depth_bounds(_: &mut CommandBuffer, _min: f32, _max: f32) {}

pub(crate) fn write_timestamp(
    commands: &mut CommandBuffer,
    _: vk::PipelineStageFlags,
    _: &QueryPool,
    _query: u32,
) {
    commands.fail(Unsupported("timestamps".into()).into());
}
