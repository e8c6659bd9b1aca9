//! Images, their views, and samplers.

use ash::{prelude::VkResult, vk};
use embla_driver::api::{DeviceMemory, Image, ImageView, border_color};
use embla_driver::pipe::{ImageDesc, Sampler, SamplerDesc, ViewDesc};

use super::{Device, on};
use crate::ffi::{Callbacks, In, Object, Out, Parent, find};

pub(crate) fn create(
    device: Parent<Device>,
    info: In<vk::ImageCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::Image>,
) -> VkResult<()> {
    let desc = ImageDesc {
        ty: info.image_type,
        format: info.format,
        extent: info.extent,
        levels: info.mip_levels,
        layers: info.array_layers,
        samples: info.samples.as_raw(),
        tiling: info.tiling,
        usage: info.usage,
        flags: info.flags,
    };
    device.create(Image::new(&desc)?, callbacks, out)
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
        border: border_color(info.border_color),
        unnormalized: on(info.unnormalized_coordinates),
    };
    device.create(Sampler::new(&desc), callbacks, out)
}
