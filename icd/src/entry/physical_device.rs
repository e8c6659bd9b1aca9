//! Queries of a physical device's formats, memory, queues and extensions.

use std::ffi::c_char;
use std::sync::Arc;

use ash::{prelude::VkResult, vk};
use embla_driver::api;
use embla_present::kms::Displays;

use super::{external, instance};
use crate::ffi::{In, InOut, Object, Out, OutArray};
use crate::table::Enabled;

/// The kernel treats all its clients alike.
pub(super) const QUEUE_PRIORITY: vk::QueueGlobalPriorityKHR = vk::QueueGlobalPriorityKHR::MEDIUM;

pub(crate) struct PhysicalDevice {
    pub(super) gpu: api::PhysicalDevice,
    pub(super) instance: Enabled,
    pub(super) displays: Arc<Displays>,
}

impl Object for PhysicalDevice {
    type Handle = vk::PhysicalDevice;
    const SCOPE: vk::SystemAllocationScope = vk::SystemAllocationScope::INSTANCE;
}

pub(crate) fn enumerate_extensions(
    device: &PhysicalDevice,
    layer: *const c_char,
    count: InOut<u32>,
    out: OutArray<vk::ExtensionProperties>,
) -> VkResult<()> {
    instance::list_extensions(device.gpu.extensions(), layer, count, out)
}

pub(crate) fn enumerate_layers(
    _: &PhysicalDevice,
    count: InOut<u32>,
    out: OutArray<vk::LayerProperties>,
) -> VkResult<()> {
    instance::enumerate_layers(count, out)
}

pub(crate) fn get_format(
    device: &PhysicalDevice,
    format: vk::Format,
    out: Out<vk::FormatProperties>,
) {
    out.set(device.gpu.format_properties(format));
}

pub(crate) fn get_format2(
    device: &PhysicalDevice,
    format: vk::Format,
    mut out: InOut<vk::FormatProperties2>,
) {
    let properties = device.gpu.format_properties(format);
    out.format_properties = properties;
    if let Some(wide) = out.find_mut::<vk::FormatProperties3>() {
        let widen = |features| api::PhysicalDevice::widen_features(format, features);
        wide.linear_tiling_features = widen(properties.linear_tiling_features);
        wide.optimal_tiling_features = widen(properties.optimal_tiling_features);
        wide.buffer_features = widen(properties.buffer_features);
    }
    external::list_modifiers(&device.gpu, format, &mut out);
}

/// The properties are zero if the format is not supported.
pub(crate) fn get_image_format(
    device: &PhysicalDevice,
    format: vk::Format,
    ty: vk::ImageType,
    tiling: vk::ImageTiling,
    usage: vk::ImageUsageFlags,
    flags: vk::ImageCreateFlags,
    out: Out<vk::ImageFormatProperties>,
) -> VkResult<()> {
    let properties = device.gpu.image_properties(format, ty, tiling, usage, flags);
    out.set(properties.unwrap_or_default());
    properties.map(drop)
}

pub(crate) fn get_image_format2(
    device: &PhysicalDevice,
    info: In<vk::PhysicalDeviceImageFormatInfo2>,
    mut out: InOut<vk::ImageFormatProperties2>,
) -> VkResult<()> {
    let stencil = info.find::<vk::ImageStencilUsageCreateInfo>();
    let modifier = info.find::<vk::PhysicalDeviceImageDrmFormatModifierInfoEXT>();
    let external = info.find::<vk::PhysicalDeviceExternalImageFormatInfo>();
    let handle_type = external.map(|it| it.handle_type).unwrap_or_default();
    let sharing = api::PhysicalDevice::external_memory(handle_type);
    if let Some(external) = out.find_mut::<vk::ExternalImageFormatProperties>() {
        external.external_memory_properties = sharing.unwrap_or_default();
    }
    if let Some(ycbcr) = out.find_mut::<vk::SamplerYcbcrConversionImageFormatProperties>() {
        ycbcr.combined_image_sampler_descriptor_count = 1;
    }
    if let Some(it) = out.find_mut::<vk::HostImageCopyDevicePerformanceQueryEXT>() {
        let is_free = (!device.gpu.host_transfers_cost(&info)).into();
        (it.optimal_device_access, it.identical_memory_layout) = (is_free, is_free);
    }
    let usage = stencil.map_or(info.usage, |stencil| info.usage | stencil.stencil_usage);
    let (gpu, vk::PhysicalDeviceImageFormatInfo2 { format, ty, tiling, flags, .. }) =
        (&device.gpu, *info);
    let properties = match modifier {
        _ if !handle_type.is_empty() && sharing.is_none() => {
            Err(vk::Result::ERROR_FORMAT_NOT_SUPPORTED)
        }
        Some(it) if tiling == vk::ImageTiling::DRM_FORMAT_MODIFIER_EXT => {
            gpu.modified_image_properties(format, ty, it.drm_format_modifier, usage, flags)
        }
        _ => gpu.image_properties(format, ty, tiling, usage, flags),
    };
    out.image_format_properties = properties.unwrap_or_default();
    properties.map(drop)
}

pub(crate) fn get_memory(device: &PhysicalDevice, out: Out<vk::PhysicalDeviceMemoryProperties>) {
    out.set(device.gpu.memory_properties());
}

pub(crate) fn get_memory2(
    device: &PhysicalDevice,
    mut out: InOut<vk::PhysicalDeviceMemoryProperties2>,
) {
    let properties = device.gpu.memory_properties();
    out.memory_properties = properties;
    if let Some(it) = out.find_mut::<vk::PhysicalDeviceMemoryBudgetPropertiesEXT>() {
        it.heap_budget = properties.memory_heaps.map(|heap| heap.size);
        it.heap_usage = Default::default();
        it.heap_usage[0] = device.gpu.memory_in_use();
    }
}

pub(crate) fn get_queue_families(
    device: &PhysicalDevice,
    count: InOut<u32>,
    out: OutArray<vk::QueueFamilyProperties>,
) {
    // The command has no result with which to say `INCOMPLETE`.
    let _ = out.enumerate(count, &[device.gpu.queue_family()]);
}

pub(crate) fn get_queue_families2(
    device: &PhysicalDevice,
    count: InOut<u32>,
    out: OutArray<vk::QueueFamilyProperties2>,
) {
    let _ = out.enumerate_chained(count, &[device.gpu.queue_family()], |mut out, &family| {
        out.queue_family_properties = family;
        if let Some(it) = out.find_mut::<vk::QueueFamilyGlobalPriorityPropertiesKHR>() {
            (it.priority_count, it.priorities[0]) = (1, QUEUE_PRIORITY);
        }
    });
}
