//! What can cross to other devices and processes: handle types, and images with DRM modifiers.

use ash::{prelude::VkResult, vk};
use embla_winsys::Errno;

use super::PhysicalDevice;
use crate::resource::Modifier;
use crate::resource::format::FormatInfo;

/// Both types of handle are dma-bufs.
const MEMORY_HANDLES: vk::ExternalMemoryHandleTypeFlags =
    vk::ExternalMemoryHandleTypeFlags::from_raw(
        vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD.as_raw()
            | vk::ExternalMemoryHandleTypeFlags::DMA_BUF_EXT.as_raw(),
    );

/// A file that stands for a fence or a binary semaphore.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncHandleType {
    /// A reference to a kernel sync object, which all its holders then share.
    Opaque,
    /// A copy of one signal.
    SyncFile,
}

impl PhysicalDevice {
    /// What can be done with memory through this type of handle.
    pub fn external_memory(
        handle_type: vk::ExternalMemoryHandleTypeFlags,
    ) -> Option<vk::ExternalMemoryProperties> {
        use vk::ExternalMemoryFeatureFlags as Can;
        MEMORY_HANDLES.intersects(handle_type).then_some(vk::ExternalMemoryProperties {
            external_memory_features: Can::EXPORTABLE | Can::IMPORTABLE,
            export_from_imported_handle_types: MEMORY_HANDLES,
            compatible_handle_types: MEMORY_HANDLES,
        })
    }

    /// What can be done with one kind of buffer. The GPU may read past the end of a uniform buffer,
    /// and another driver's dma-buf has no slack there.
    pub fn external_buffer(
        handle_type: vk::ExternalMemoryHandleTypeFlags,
        usage: vk::BufferUsageFlags,
    ) -> Option<vk::ExternalMemoryProperties> {
        let mut properties = Self::external_memory(handle_type)?;
        let may_be_foreign = handle_type == vk::ExternalMemoryHandleTypeFlags::DMA_BUF_EXT;
        if may_be_foreign && usage.contains(vk::BufferUsageFlags::UNIFORM_BUFFER) {
            properties.external_memory_features = vk::ExternalMemoryFeatureFlags::EXPORTABLE;
        }
        Some(properties)
    }

    /// A format that can be linear takes every modifier, with the same features.
    pub fn modifiers(&self, format: vk::Format) -> Vec<vk::DrmFormatModifierPropertiesEXT> {
        let features = self.format_properties(format).linear_tiling_features;
        let chroma_planes = FormatInfo::of(format).map_or(0, |info| info.chroma.len());
        let describe = |modifier: Modifier| vk::DrmFormatModifierPropertiesEXT {
            drm_format_modifier: modifier.code(),
            drm_format_modifier_plane_count: 1 + chroma_planes as u32,
            drm_format_modifier_tiling_features: features,
        };
        Modifier::ALL.into_iter().filter(|_| !features.is_empty()).map(describe).collect()
    }

    /// An offset and a pitch describe only one level of one layer.
    pub fn modified_image_properties(
        &self,
        format: vk::Format,
        ty: vk::ImageType,
        modifier: u64,
        usage: vk::ImageUsageFlags,
        flags: vk::ImageCreateFlags,
    ) -> VkResult<vk::ImageFormatProperties> {
        let needs_more = vk::ImageCreateFlags::CUBE_COMPATIBLE | vk::ImageCreateFlags::DISJOINT;
        let is_plain = ty == vk::ImageType::TYPE_2D && !flags.intersects(needs_more);
        if !is_plain || Modifier::from_code(modifier).is_none() {
            return Err(vk::Result::ERROR_FORMAT_NOT_SUPPORTED);
        }
        let linear = self.image_properties(format, ty, vk::ImageTiling::LINEAR, usage, flags)?;
        Ok(linear.max_mip_levels(1).max_array_layers(1))
    }
}

pub(super) fn import_failed(error: Errno) -> vk::Result {
    log::warn!("cannot import a file descriptor: {error}");
    match error {
        Errno::ENOMEM | Errno::ENOSPC => vk::Result::ERROR_OUT_OF_DEVICE_MEMORY,
        _ => vk::Result::ERROR_INVALID_EXTERNAL_HANDLE,
    }
}

pub(super) fn export_failed(error: Errno) -> vk::Result {
    log::warn!("cannot export a file descriptor: {error}");
    match error {
        Errno::EMFILE | Errno::ENFILE => vk::Result::ERROR_TOO_MANY_OBJECTS,
        _ => vk::Result::ERROR_OUT_OF_HOST_MEMORY,
    }
}
