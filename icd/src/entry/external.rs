//! Memory, fences and semaphores as file descriptors, and DRM format modifiers.

use std::ffi::{c_int, c_void};
use std::os::fd::{BorrowedFd, FromRawFd, IntoRawFd, OwnedFd};

use ash::{prelude::VkResult, vk};
use embla_driver::api::{self, DeviceMemory, Fence, Image, Semaphore, SyncHandleType};

use super::Device;
use super::physical_device::PhysicalDevice;
use crate::ffi::call::Arg;
use crate::ffi::{In, InOut, Object, Out, OutArray, find, find_mut};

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
    // SAFETY: the caller's promise.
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
    // SAFETY: the caller's promise.
    unsafe {
        import(borrow_file(fd))?;
        drop((fd >= 0).then(|| OwnedFd::from_raw_fd(fd)));
    }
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
    // SAFETY: valid usage.
    let kind = unsafe { find::<vk::SemaphoreTypeCreateInfo>(info.p_next) };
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
    // SAFETY: valid usage.
    out.set(unsafe { DeviceMemory::borrow(info.memory) }.export(device)?.into_raw_fd());
    Ok(())
}

pub(crate) fn get_memory_types(
    device: &Device,
    _: vk::ExternalMemoryHandleTypeFlags,
    fd: c_int,
    mut out: InOut<vk::MemoryFdPropertiesKHR>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    let file = unsafe { borrow_file(fd) }.ok_or(vk::Result::ERROR_INVALID_EXTERNAL_HANDLE)?;
    out.memory_type_bits = DeviceMemory::types_for(device, file)?;
    Ok(())
}

pub(crate) fn export_fence(
    device: &Device,
    info: In<vk::FenceGetFdInfoKHR>,
    out: Out<c_int>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    let fence = unsafe { Fence::borrow(info.fence) };
    out.set(fence.export(device, only(fence_types(info.handle_type))?)?.into_raw_fd());
    Ok(())
}

pub(crate) fn export_semaphore(
    device: &Device,
    info: In<vk::SemaphoreGetFdInfoKHR>,
    out: Out<c_int>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    let semaphore = unsafe { Semaphore::borrow(info.semaphore) };
    out.set(semaphore.export(device, only(semaphore_types(info.handle_type))?)?.into_raw_fd());
    Ok(())
}

pub(crate) fn import_fence(device: &Device, info: In<vk::ImportFenceFdInfoKHR>) -> VkResult<()> {
    let handle_type = only(fence_types(info.handle_type))?;
    let temporary = info.flags.contains(vk::FenceImportFlags::TEMPORARY);
    // SAFETY: valid usage.
    unsafe {
        let payload = Fence::borrow(info.fence).payload();
        import_with(info.fd, |file| payload.import(device, handle_type, file, temporary))
    }
}

pub(crate) fn import_semaphore(
    device: &Device,
    info: In<vk::ImportSemaphoreFdInfoKHR>,
) -> VkResult<()> {
    let handle_type = only(semaphore_types(info.handle_type))?;
    let temporary = info.flags.contains(vk::SemaphoreImportFlags::TEMPORARY);
    // SAFETY: valid usage.
    unsafe {
        let payload = Semaphore::borrow(info.semaphore).payload()?;
        import_with(info.fd, |file| payload.import(device, handle_type, file, temporary))
    }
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
///
/// # Safety
/// `next` must be a valid output chain.
pub(super) unsafe fn list_modifiers(
    gpu: &api::PhysicalDevice,
    format: vk::Format,
    next: *mut c_void,
) {
    let widen = |it: vk::DrmFormatModifierPropertiesEXT| vk::DrmFormatModifierProperties2EXT {
        drm_format_modifier: it.drm_format_modifier,
        drm_format_modifier_plane_count: it.drm_format_modifier_plane_count,
        drm_format_modifier_tiling_features: api::PhysicalDevice::widen_features(
            format,
            it.drm_format_modifier_tiling_features,
        ),
    };
    // SAFETY: the caller's promise, which covers each list's array. The command has no result
    // with which to say `INCOMPLETE`.
    unsafe {
        if let Some(list) = find_mut::<vk::DrmFormatModifierPropertiesListEXT>(next) {
            let count = InOut::decode(&raw mut list.drm_format_modifier_count);
            let out = OutArray::decode(list.p_drm_format_modifier_properties);
            let _ = out.enumerate(count, &gpu.modifiers(format));
        }
        if let Some(list) = find_mut::<vk::DrmFormatModifierPropertiesList2EXT>(next) {
            let count = InOut::decode(&raw mut list.drm_format_modifier_count);
            let out = OutArray::decode(list.p_drm_format_modifier_properties);
            let _ =
                out.enumerate(count, &Vec::from_iter(gpu.modifiers(format).into_iter().map(widen)));
        }
    }
}
