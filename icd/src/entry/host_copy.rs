//! Copies of images that the CPU makes.

use ash::{prelude::VkResult, vk};
use embla_driver::api::HostLayout;

use super::Device;
use crate::ffi::{Array, In, bytes};

fn layout(flags: vk::HostImageCopyFlagsEXT, row_length: u32, image_height: u32) -> HostLayout {
    match flags.contains(vk::HostImageCopyFlagsEXT::MEMCPY) {
        true => HostLayout::Verbatim,
        false => HostLayout::Rows { row_length, image_height },
    }
}

pub(crate) fn memory_to_image(_: &Device, info: In<vk::CopyMemoryToImageInfoEXT>) -> VkResult<()> {
    info.p_regions().iter().try_for_each(|it| {
        let layout = layout(info.flags, it.memory_row_length, it.memory_image_height);
        let region = (it.image_offset, it.image_extent);
        let copy = info.dst_image().host_copy(&it.image_subresource, region, layout)?;
        // SAFETY: `VUID-VkMemoryToImageCopy-pHostPointer-09061` gives the pointer all these bytes.
        Ok(copy.write(unsafe { bytes(it.p_host_pointer, copy.host_bytes()) })?)
    })
}

pub(crate) fn image_to_memory(_: &Device, info: In<vk::CopyImageToMemoryInfoEXT>) -> VkResult<()> {
    info.p_regions().iter().try_for_each(|it| {
        let layout = layout(info.flags, it.memory_row_length, it.memory_image_height);
        let region = (it.image_offset, it.image_extent);
        let copy = info.src_image().host_copy(&it.image_subresource, region, layout)?;
        let host = it.p_host_pointer.cast::<u8>();
        // SAFETY: `VUID-VkImageToMemoryCopy-pHostPointer-09066` gives the pointer all these bytes.
        Ok(copy.read(unsafe { std::slice::from_raw_parts_mut(host, copy.host_bytes()) })?)
    })
}

pub(crate) fn image_to_image(_: &Device, info: In<vk::CopyImageToImageInfoEXT>) -> VkResult<()> {
    info.p_regions().iter().try_for_each(|it| info.src_image().copy_on_host(info.dst_image(), it))
}

/// Layouts matter only to compressed images, which the host never copies.
pub(crate) fn transition(
    _: &Device,
    _count: u32,
    _: Array<vk::HostImageLayoutTransitionInfoEXT>,
) -> VkResult<()> {
    Ok(())
}
