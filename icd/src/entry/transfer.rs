//! Copies, blits, resolves and clears.

use std::ffi::c_void;

use ash::vk;
use embla_driver::api::{Buffer, ClearValue, CommandBuffer, Image};

use super::clear_value;
use crate::ffi::{Array, In, Object, bytes, slice};

pub(crate) fn copy_buffer(
    commands: &mut CommandBuffer,
    src: &Buffer,
    dst: &Buffer,
    count: u32,
    regions: Array<vk::BufferCopy>,
) {
    // SAFETY: valid usage.
    commands.copy_buffer(src, dst, unsafe { regions.take(count) });
}

pub(crate) fn copy_buffer_to_image(
    commands: &mut CommandBuffer,
    src: &Buffer,
    dst: &Image,
    _: vk::ImageLayout,
    count: u32,
    regions: Array<vk::BufferImageCopy>,
) {
    // SAFETY: valid usage.
    commands.copy_buffer_to_image(src, dst, unsafe { regions.take(count) });
}

pub(crate) fn copy_image_to_buffer(
    commands: &mut CommandBuffer,
    src: &Image,
    _: vk::ImageLayout,
    dst: &Buffer,
    count: u32,
    regions: Array<vk::BufferImageCopy>,
) {
    // SAFETY: valid usage.
    commands.copy_image_to_buffer(src, dst, unsafe { regions.take(count) });
}

pub(crate) fn copy_image(
    commands: &mut CommandBuffer,
    src: &Image,
    _: vk::ImageLayout,
    dst: &Image,
    _: vk::ImageLayout,
    count: u32,
    regions: Array<vk::ImageCopy>,
) {
    // SAFETY: valid usage.
    commands.copy_image(src, dst, unsafe { regions.take(count) });
}

pub(crate) fn resolve_image(
    commands: &mut CommandBuffer,
    src: &Image,
    _: vk::ImageLayout,
    dst: &Image,
    _: vk::ImageLayout,
    count: u32,
    regions: Array<vk::ImageResolve>,
) {
    // SAFETY: valid usage.
    commands.resolve_image(src, dst, unsafe { regions.take(count) });
}

pub(crate) fn blit_image(
    commands: &mut CommandBuffer,
    src: &Image,
    _: vk::ImageLayout,
    dst: &Image,
    _: vk::ImageLayout,
    count: u32,
    regions: Array<vk::ImageBlit>,
    filter: vk::Filter,
) {
    // SAFETY: valid usage.
    commands.blit_image(src, dst, unsafe { regions.take(count) }, filter);
}

pub(crate) fn update_buffer(
    commands: &mut CommandBuffer,
    dst: &Buffer,
    offset: u64,
    size: u64,
    data: *const c_void,
) {
    // SAFETY: valid usage.
    let data = unsafe { bytes(data, size as usize) };
    commands.update_buffer(dst, offset, data);
}

pub(crate) fn fill_buffer(
    commands: &mut CommandBuffer,
    dst: &Buffer,
    offset: u64,
    size: u64,
    word: u32,
) {
    commands.fill_buffer(dst, offset, size, word);
}

pub(crate) fn clear_color_image(
    commands: &mut CommandBuffer,
    image: &Image,
    _: vk::ImageLayout,
    color: In<vk::ClearColorValue>,
    count: u32,
    ranges: Array<vk::ImageSubresourceRange>,
) {
    // SAFETY: `count` is the array's length, and each member of a colour fills all four words.
    unsafe { commands.clear_image(image, ranges.take(count), ClearValue(color.uint32)) };
}

pub(crate) fn clear_depth_stencil_image(
    commands: &mut CommandBuffer,
    image: &Image,
    _: vk::ImageLayout,
    value: In<vk::ClearDepthStencilValue>,
    count: u32,
    ranges: Array<vk::ImageSubresourceRange>,
) {
    let value = ClearValue([value.depth.to_bits(), value.stencil, 0, 0]);
    // SAFETY: valid usage.
    commands.clear_image(image, unsafe { ranges.take(count) }, value);
}

pub(crate) fn clear_attachments(
    commands: &mut CommandBuffer,
    count: u32,
    attachments: Array<vk::ClearAttachment>,
    rect_count: u32,
    rects: Array<vk::ClearRect>,
) {
    // SAFETY: valid usage.
    let (attachments, rects) = unsafe { (attachments.take(count), rects.take(rect_count)) };
    for attachment in attachments {
        let (aspects, location) = (attachment.aspect_mask, attachment.color_attachment);
        // SAFETY: the aspect mask says which members the application has set.
        let value = unsafe { clear_value::decode(&raw const attachment.clear_value, aspects) };
        for rect in rects {
            commands.clear_attachment(aspects, location, value, rect);
        }
    }
}

/// The regions of a command's second form, which add only a chain, as those of its first.
macro_rules! regions {
    ($info:ident, $first:ident { $($field:ident),* }) => {
        &Vec::from_iter(slice($info.p_regions, $info.region_count).iter().map(|it| {
            vk::$first { $($field: it.$field),* }
        }))
    };
}

pub(crate) fn copy_buffer2(commands: &mut CommandBuffer, info: In<vk::CopyBufferInfo2>) {
    // SAFETY: valid usage.
    unsafe {
        let regions = regions!(info, BufferCopy { src_offset, dst_offset, size });
        commands.copy_buffer(
            Object::borrow(info.src_buffer),
            Object::borrow(info.dst_buffer),
            regions,
        );
    }
}

fn buffer_image_copies(regions: &[vk::BufferImageCopy2]) -> Vec<vk::BufferImageCopy> {
    let first_form = |region: &vk::BufferImageCopy2| vk::BufferImageCopy {
        buffer_offset: region.buffer_offset,
        buffer_row_length: region.buffer_row_length,
        buffer_image_height: region.buffer_image_height,
        image_subresource: region.image_subresource,
        image_offset: region.image_offset,
        image_extent: region.image_extent,
    };
    regions.iter().map(first_form).collect()
}

pub(crate) fn copy_buffer_to_image2(
    commands: &mut CommandBuffer,
    info: In<vk::CopyBufferToImageInfo2>,
) {
    // SAFETY: valid usage.
    unsafe {
        let regions = &buffer_image_copies(slice(info.p_regions, info.region_count));
        commands.copy_buffer_to_image(
            Object::borrow(info.src_buffer),
            Object::borrow(info.dst_image),
            regions,
        );
    }
}

pub(crate) fn copy_image_to_buffer2(
    commands: &mut CommandBuffer,
    info: In<vk::CopyImageToBufferInfo2>,
) {
    // SAFETY: valid usage.
    unsafe {
        let regions = &buffer_image_copies(slice(info.p_regions, info.region_count));
        commands.copy_image_to_buffer(
            Object::borrow(info.src_image),
            Object::borrow(info.dst_buffer),
            regions,
        );
    }
}

pub(crate) fn copy_image2(commands: &mut CommandBuffer, info: In<vk::CopyImageInfo2>) {
    // SAFETY: valid usage.
    unsafe {
        let regions = regions!(
            info,
            ImageCopy { src_subresource, src_offset, dst_subresource, dst_offset, extent }
        );
        commands.copy_image(
            Object::borrow(info.src_image),
            Object::borrow(info.dst_image),
            regions,
        );
    }
}

pub(crate) fn resolve_image2(commands: &mut CommandBuffer, info: In<vk::ResolveImageInfo2>) {
    // SAFETY: valid usage.
    unsafe {
        let regions = regions!(
            info,
            ImageResolve { src_subresource, src_offset, dst_subresource, dst_offset, extent }
        );
        commands.resolve_image(
            Object::borrow(info.src_image),
            Object::borrow(info.dst_image),
            regions,
        );
    }
}

pub(crate) fn blit_image2(commands: &mut CommandBuffer, info: In<vk::BlitImageInfo2>) {
    // SAFETY: valid usage.
    unsafe {
        let regions = regions!(
            info,
            ImageBlit { src_subresource, src_offsets, dst_subresource, dst_offsets }
        );
        commands.blit_image(
            Object::borrow(info.src_image),
            Object::borrow(info.dst_image),
            regions,
            info.filter,
        );
    }
}
