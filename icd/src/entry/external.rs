//! Memory, fences and semaphores as file descriptors, and DRM format modifiers.

use std::ffi::c_int;
use std::os::fd::{BorrowedFd, FromRawFd, IntoRawFd, OwnedFd};

use ash::{prelude::VkResult, vk};
use embla_driver::api::{self, DeviceMemory, Image, SyncHandleType};

use super::Device;
use super::physical_device::PhysicalDevice;
use crate::ffi::call::Arg;
use crate::ffi::{In, InOut, Out, OutArray};

type FenceTypes = vk::ExternalFenceHandleTypeFlags;
type SemaphoreTypes = vk::ExternalSemaphoreHandleTypeFlags;

const SYNC_TYPES: [(SyncHandleType, FenceTypes, SemaphoreTypes); 2] = [
    (SyncHandleType::Opaque, FenceTypes::OPAQUE_FD, SemaphoreTypes::OPAQUE_FD),
    (SyncHandleType::SyncFile, FenceTypes::SYNC_FD, SemaphoreTypes::SYNC_FD),
];

pub(super) fn fence_types(mask: FenceTypes) -> Vec<SyncHandleType> {
    SYNC_TYPES.iter().filter(|row| mask.contains(row.1)).map(|row| row.0).collect()
}

pub(super) fn semaphore_types(mask: SemaphoreTypes) -> Vec<SyncHandleType> {
    SYNC_TYPES.iter().filter(|row| mask.contains(row.2)).map(|row| row.0).collect()
}

fn only(mut types: Vec<SyncHandleType>) -> VkResult<SyncHandleType> {
    types.pop().ok_or(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE)
}

/// # Safety
/// `fd` must be negative, or open for `'a`.
unsafe fn borrow_file<'a>(fd: c_int) -> Option<BorrowedFd<'a>> {
    // SAFETY: `fd` is not -1, and stays open for `'a`.
    (fd >= 0).then(|| unsafe { BorrowedFd::borrow_raw(fd) })
}

/// An import that succeeds takes the descriptor, and one that fails leaves it open.
///
/// # Safety
/// `fd` must be negative, or the application's to give.
pub(super) unsafe fn import_with(
    fd: c_int,
    import: impl FnOnce(Option<BorrowedFd<'_>>) -> VkResult<()>,
) -> VkResult<()> {
    // SAFETY: the application may not close `fd` while it is being imported.
    import(unsafe { borrow_file(fd) })?;
    // SAFETY: Vulkan transfers the descriptor to the driver once an import has succeeded.
    drop((fd >= 0).then(|| unsafe { OwnedFd::from_raw_fd(fd) }));
    Ok(())
}

pub(crate) fn get_buffer_properties(
    _: &PhysicalDevice,
    info: In<vk::PhysicalDeviceExternalBufferInfo>,
    mut out: InOut<vk::ExternalBufferProperties>,
) {
    // A handle type must be compatible with itself, even where nothing can be done with it.
    let nothing = vk::ExternalMemoryProperties::default().compatible_handle_types(info.handle_type);
    let properties = api::PhysicalDevice::external_buffer(info.handle_type, info.usage);
    out.external_memory_properties =
        properties.filter(|_| info.flags.is_empty()).unwrap_or(nothing);
}

pub(crate) fn get_fence_properties(
    _: &PhysicalDevice,
    info: In<vk::PhysicalDeviceExternalFenceInfo>,
    mut out: InOut<vk::ExternalFenceProperties>,
) {
    use vk::ExternalFenceFeatureFlags as Can;
    *out = vk::ExternalFenceProperties { p_next: out.p_next, ..Default::default() };
    if !fence_types(info.handle_type).is_empty() {
        out.compatible_handle_types = FenceTypes::OPAQUE_FD | FenceTypes::SYNC_FD;
        out.export_from_imported_handle_types = out.compatible_handle_types;
        out.external_fence_features = Can::EXPORTABLE | Can::IMPORTABLE;
    }
}

pub(crate) fn get_semaphore_properties(
    _: &PhysicalDevice,
    info: In<vk::PhysicalDeviceExternalSemaphoreInfo>,
    mut out: InOut<vk::ExternalSemaphoreProperties>,
) {
    use vk::ExternalSemaphoreFeatureFlags as Can;
    let kind = info.find::<vk::SemaphoreTypeCreateInfo>();
    let is_binary = kind.is_none_or(|kind| kind.semaphore_type == vk::SemaphoreType::BINARY);
    *out = vk::ExternalSemaphoreProperties { p_next: out.p_next, ..Default::default() };
    if is_binary && !semaphore_types(info.handle_type).is_empty() {
        out.compatible_handle_types = SemaphoreTypes::OPAQUE_FD | SemaphoreTypes::SYNC_FD;
        out.export_from_imported_handle_types = out.compatible_handle_types;
        out.external_semaphore_features = Can::EXPORTABLE | Can::IMPORTABLE;
    }
}

pub(crate) fn export_memory(
    device: &Device,
    info: In<vk::MemoryGetFdInfoKHR>,
    out: Out<c_int>,
) -> VkResult<()> {
    out.set(info.memory().export(device)?.into_raw_fd());
    Ok(())
}

pub(crate) fn get_memory_types(
    device: &Device,
    _: vk::ExternalMemoryHandleTypeFlags,
    fd: c_int,
    mut out: InOut<vk::MemoryFdPropertiesKHR>,
) -> VkResult<()> {
    // SAFETY: `VUID-vkGetMemoryFdPropertiesKHR-fd-00673` requires an open descriptor.
    let file = unsafe { borrow_file(fd) }.ok_or(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE)?;
    out.memory_type_bits = DeviceMemory::types_for(device, file)?;
    Ok(())
}

pub(crate) fn export_fence(
    device: &Device,
    info: In<vk::FenceGetFdInfoKHR>,
    out: Out<c_int>,
) -> VkResult<()> {
    out.set(info.fence().export(device, only(fence_types(info.handle_type))?)?.into_raw_fd());
    Ok(())
}

pub(crate) fn export_semaphore(
    device: &Device,
    info: In<vk::SemaphoreGetFdInfoKHR>,
    out: Out<c_int>,
) -> VkResult<()> {
    let handle_type = only(semaphore_types(info.handle_type))?;
    out.set(info.semaphore().export(device, handle_type)?.into_raw_fd());
    Ok(())
}

pub(crate) fn import_fence(device: &Device, info: In<vk::ImportFenceFdInfoKHR>) -> VkResult<()> {
    let handle_type = only(fence_types(info.handle_type))?;
    let temporary = info.flags.contains(vk::FenceImportFlags::TEMPORARY);
    let payload = info.fence().payload();
    // SAFETY: an import gives us `fd`, which is open, or -1 for a sync file that has signalled.
    unsafe { import_with(info.fd, |file| payload.import(device, handle_type, file, temporary)) }
}

pub(crate) fn import_semaphore(
    device: &Device,
    info: In<vk::ImportSemaphoreFdInfoKHR>,
) -> VkResult<()> {
    let handle_type = only(semaphore_types(info.handle_type))?;
    let temporary = info.flags.contains(vk::SemaphoreImportFlags::TEMPORARY);
    let payload = info.semaphore().payload()?;
    // SAFETY: an import gives us `fd`, which is open, or -1 for a sync file that has signalled.
    unsafe { import_with(info.fd, |file| payload.import(device, handle_type, file, temporary)) }
}

pub(crate) fn get_image_modifier(
    _: &Device,
    image: &Image,
    mut out: InOut<vk::ImageDrmFormatModifierPropertiesEXT>,
) -> VkResult<()> {
    out.drm_format_modifier = image.layout().modifier().ok_or(vk::Result::ERROR_UNKNOWN)?.code();
    Ok(())
}

/// Fills the lists of modifiers in a `VkFormatProperties2`'s chain.
pub(super) fn list_modifiers(
    gpu: &api::PhysicalDevice,
    format: vk::Format,
    out: &mut InOut<vk::FormatProperties2>,
) {
    let widen = |it: vk::DrmFormatModifierPropertiesEXT| vk::DrmFormatModifierProperties2EXT {
        drm_format_modifier: it.drm_format_modifier,
        drm_format_modifier_plane_count: it.drm_format_modifier_plane_count,
        drm_format_modifier_tiling_features: api::PhysicalDevice::widen_features(
            format,
            it.drm_format_modifier_tiling_features,
        ),
    };
    if let Some(list) = out.find_mut::<vk::DrmFormatModifierPropertiesListEXT>() {
        let (count, array) =
            (&mut list.drm_format_modifier_count, list.p_drm_format_modifier_properties);
        // SAFETY: the list's array is null, or has `drmFormatModifierCount` elements.
        unsafe { fill_list(count, array, &gpu.modifiers(format)) };
    }
    if let Some(list) = out.find_mut::<vk::DrmFormatModifierPropertiesList2EXT>() {
        let (count, array) =
            (&mut list.drm_format_modifier_count, list.p_drm_format_modifier_properties);
        let modifiers = Vec::from_iter(gpu.modifiers(format).into_iter().map(widen));
        // SAFETY: the list's array is null, or has `drmFormatModifierCount` elements.
        unsafe { fill_list(count, array, &modifiers) };
    }
}

/// # Safety
/// `array` must be null, or have room for `count` elements.
pub(super) unsafe fn fill_list<T: Copy>(count: &mut u32, array: *mut T, items: &[T]) {
    // SAFETY: the two are a count and its array, as in any enumeration.
    let (count, array) = unsafe { (InOut::decode(count), OutArray::decode(array)) };
    // The command has no result with which to say `INCOMPLETE`.
    let _ = array.enumerate(count, items);
}
