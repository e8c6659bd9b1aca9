//! Images, their views, and samplers.

use ash::{prelude::VkResult, vk};
use embla_driver::api::{
    self, DeviceMemory, Image, ImageDesc, ImageView, Placement, Sampler, SamplerDesc, ViewDesc,
    YcbcrConversion, border_color,
};

use super::swapchain::Swapchain;
use super::{Device, memory, on};
use crate::ffi::{Array, Callbacks, In, InOut, Object, Out, Parent, find, slice};

pub(crate) fn create(
    device: Parent<Device>,
    info: In<vk::ImageCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::Image>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    device.create(unsafe { new(&info) }?, callbacks, out)
}

/// # Safety
/// `info` must follow valid usage.
unsafe fn new(info: &vk::ImageCreateInfo) -> VkResult<Image> {
    // SAFETY: the caller's promise.
    let (stencil, swapchain) = unsafe {
        (
            find::<vk::ImageStencilUsageCreateInfo>(info.p_next),
            find::<vk::ImageSwapchainCreateInfoKHR>(info.p_next),
        )
    };
    let aliases_swapchain = swapchain.is_some_and(|it| it.swapchain != vk::SwapchainKHR::null());
    let desc = ImageDesc {
        ty: info.image_type,
        format: info.format,
        extent: info.extent,
        levels: info.mip_levels,
        layers: info.array_layers,
        samples: info.samples.as_raw(),
        tiling: if aliases_swapchain { api::Swapchain::TILING } else { info.tiling },
        usage: stencil.map_or(info.usage, |stencil| info.usage | stencil.stencil_usage),
        flags: info.flags,
    };
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(it) = find::<vk::ImageDrmFormatModifierExplicitCreateInfoEXT>(info.p_next) {
            let planes = slice(it.p_plane_layouts, it.drm_format_modifier_plane_count).iter();
            let placements = planes.map(|it| Placement { offset: it.offset, pitch: it.row_pitch });
            Image::with_modifier(
                &desc,
                &[it.drm_format_modifier],
                Some(&Vec::from_iter(placements)),
            )
        } else if let Some(it) = find::<vk::ImageDrmFormatModifierListCreateInfoEXT>(info.p_next) {
            let modifiers = slice(it.p_drm_format_modifiers, it.drm_format_modifier_count);
            Image::with_modifier(&desc, modifiers, None)
        } else {
            Image::new(&desc)
        }
    }
}

pub(crate) fn get_requirements(_: &Device, image: &Image, out: Out<vk::MemoryRequirements>) {
    out.set(image.requirements());
}

pub(crate) fn get_subresource_layout(
    _: &Device,
    image: &Image,
    subresource: In<vk::ImageSubresource>,
    out: Out<vk::SubresourceLayout>,
) {
    out.set(image.layout().subresource(*subresource));
}

pub(crate) fn bind(_: &Device, image: &Image, memory: &DeviceMemory, offset: u64) -> VkResult<()> {
    image.bind(memory, offset);
    Ok(())
}

pub(crate) fn get_requirements2(
    _: &Device,
    info: In<vk::ImageMemoryRequirementsInfo2>,
    out: InOut<vk::MemoryRequirements2>,
) {
    // SAFETY: valid usage.
    memory::report(unsafe { Image::borrow(info.image) }.requirements(), out);
}

pub(crate) fn predict_requirements(
    _: &Device,
    info: In<vk::DeviceImageMemoryRequirements>,
    out: InOut<vk::MemoryRequirements2>,
) {
    // SAFETY: valid usage.
    let image = unsafe { new(&*info.p_create_info) };
    memory::report(image.map_or(memory::IMPOSSIBLE, |image| image.requirements()), out);
}

pub(crate) fn bind2(_: &Device, count: u32, infos: Array<vk::BindImageMemoryInfo>) -> VkResult<()> {
    // SAFETY: valid usage.
    unsafe {
        for info in infos.take(count) {
            let shared = find::<vk::BindImageMemorySwapchainInfoKHR>(info.p_next).and_then(|it| {
                Some(Swapchain::borrow_optional(it.swapchain)?.chain.memory(it.image_index))
            });
            let memory = shared.unwrap_or_else(|| DeviceMemory::borrow(info.memory));
            Image::borrow(info.image)
                .bind(memory, if shared.is_some() { 0 } else { info.memory_offset });
        }
    }
    Ok(())
}

pub(crate) fn create_view(
    device: Parent<Device>,
    info: In<vk::ImageViewCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::ImageView>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    let (image, narrowed) =
        unsafe { (Image::borrow(info.image), find::<vk::ImageViewUsageCreateInfo>(info.p_next)) };
    let desc = ViewDesc {
        ty: info.view_type,
        format: info.format,
        swizzle: info.components,
        range: info.subresource_range,
        usage: narrowed.map_or(image.layout().desc().usage, |narrowed| narrowed.usage),
    };
    device.create(ImageView::new(&device, image, &desc)?, callbacks, out)
}

pub(crate) fn create_sampler(
    device: Parent<Device>,
    info: In<vk::SamplerCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::Sampler>,
) -> VkResult<()> {
    let border = match info.border_color {
        // SAFETY: valid usage. A colour is four words, whichever member the application set.
        vk::BorderColor::FLOAT_CUSTOM_EXT | vk::BorderColor::INT_CUSTOM_EXT => unsafe {
            let custom = find::<vk::SamplerCustomBorderColorCreateInfoEXT>(info.p_next);
            custom.map_or([0; 4], |custom| custom.custom_border_color.uint32)
        },
        fixed => border_color(fixed),
    };
    // SAFETY: valid usage.
    let conversion = unsafe {
        let named = find::<vk::SamplerYcbcrConversionInfo>(info.p_next);
        named.and_then(|it| YcbcrConversion::borrow_optional(it.conversion))
    };
    let desc = SamplerDesc {
        mag: info.mag_filter,
        min: info.min_filter,
        mipmap: info.mipmap_mode,
        address: [info.address_mode_u, info.address_mode_v, info.address_mode_w],
        lod_bias: info.mip_lod_bias,
        min_lod: info.min_lod,
        max_lod: info.max_lod,
        max_anisotropy: on(info.anisotropy_enable).then_some(info.max_anisotropy),
        compare: on(info.compare_enable).then_some(info.compare_op),
        border,
        unnormalized: on(info.unnormalized_coordinates),
        ycbcr: conversion.map(|conversion| conversion.0),
    };
    device.create(Sampler::new(&desc), callbacks, out)
}

pub(crate) fn create_ycbcr_conversion(
    device: Parent<Device>,
    info: In<vk::SamplerYcbcrConversionCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::SamplerYcbcrConversion>,
) -> VkResult<()> {
    device.create(YcbcrConversion::new(&info)?, callbacks, out)
}
