//! Copies, blits, resolves and clears.

use std::ffi::c_void;

use ash::vk;
use embla_driver::api::{Buffer, ClearValue, CommandBuffer, Image};

use super::clear_value;
use crate::ffi::{Array, Count, In, bytes};

/// A region of Vulkan 1.0, which the driver takes in its second form. That adds only a chain.
trait Raise {
    type Second;
    fn raise(&self) -> Self::Second;
}

macro_rules! raise {
    ($($first:ident => $second:ident { $($field:ident)* })*) => {$(
        impl Raise for vk::$first {
            type Second = vk::$second<'static>;
            fn raise(&self) -> Self::Second {
                // The pattern fails to compile if a field is left out.
                let &Self { $($field),* } = self;
                vk::$second { $($field,)* ..Default::default() }
            }
        }
    )*};
}

raise! {
    BufferCopy => BufferCopy2 { src_offset dst_offset size }
    BufferImageCopy => BufferImageCopy2 {
        buffer_offset buffer_row_length buffer_image_height
        image_subresource image_offset image_extent
    }
    ImageBlit => ImageBlit2 { src_subresource src_offsets dst_subresource dst_offsets }
    ImageCopy => ImageCopy2 { src_subresource src_offset dst_subresource dst_offset extent }
    ImageResolve => ImageResolve2 { src_subresource src_offset dst_subresource dst_offset extent }
}

pub(crate) fn copy_buffer(
    commands: &mut CommandBuffer,
    src: &Buffer,
    dst: &Buffer,
    count: Count,
    regions: Array<vk::BufferCopy>,
) {
    commands.copy_buffer(src, dst, regions.take(count).iter().map(Raise::raise));
}

pub(crate) fn copy_buffer_to_image(
    commands: &mut CommandBuffer,
    src: &Buffer,
    dst: &Image,
    _: vk::ImageLayout,
    count: Count,
    regions: Array<vk::BufferImageCopy>,
) {
    commands.copy_buffer_to_image(src, dst, regions.take(count).iter().map(Raise::raise));
}

pub(crate) fn copy_image_to_buffer(
    commands: &mut CommandBuffer,
    src: &Image,
    _: vk::ImageLayout,
    dst: &Buffer,
    count: Count,
    regions: Array<vk::BufferImageCopy>,
) {
    commands.copy_image_to_buffer(src, dst, regions.take(count).iter().map(Raise::raise));
}

pub(crate) fn copy_image(
    commands: &mut CommandBuffer,
    src: &Image,
    _: vk::ImageLayout,
    dst: &Image,
    _: vk::ImageLayout,
    count: Count,
    regions: Array<vk::ImageCopy>,
) {
    commands.copy_image(src, dst, regions.take(count).iter().map(Raise::raise));
}

pub(crate) fn resolve_image(
    commands: &mut CommandBuffer,
    src: &Image,
    _: vk::ImageLayout,
    dst: &Image,
    _: vk::ImageLayout,
    count: Count,
    regions: Array<vk::ImageResolve>,
) {
    commands.resolve_image(src, dst, regions.take(count).iter().map(Raise::raise));
}

pub(crate) fn blit_image(
    commands: &mut CommandBuffer,
    src: &Image,
    _: vk::ImageLayout,
    dst: &Image,
    _: vk::ImageLayout,
    count: Count,
    regions: Array<vk::ImageBlit>,
    filter: vk::Filter,
) {
    commands.blit_image(src, dst, regions.take(count).iter().map(Raise::raise), filter);
}

pub(crate) fn update_buffer(
    commands: &mut CommandBuffer,
    dst: &Buffer,
    offset: u64,
    size: u64,
    data: *const c_void,
) {
    // SAFETY: `VUID-vkCmdUpdateBuffer-pData-parameter` gives `data` `size` bytes.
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
    count: Count,
    ranges: Array<vk::ImageSubresourceRange>,
) {
    // SAFETY: each member of a colour fills all four words.
    commands.clear_image(image, &ranges.take(count), ClearValue(unsafe { color.uint32 }));
}

pub(crate) fn clear_depth_stencil_image(
    commands: &mut CommandBuffer,
    image: &Image,
    _: vk::ImageLayout,
    value: In<vk::ClearDepthStencilValue>,
    count: Count,
    ranges: Array<vk::ImageSubresourceRange>,
) {
    let value = ClearValue([value.depth.to_bits(), value.stencil, 0, 0]);
    commands.clear_image(image, &ranges.take(count), value);
}

pub(crate) fn clear_attachments(
    commands: &mut CommandBuffer,
    count: Count,
    attachments: Array<vk::ClearAttachment>,
    rect_count: Count<1>,
    rects: Array<vk::ClearRect, 1>,
) {
    let rects = rects.take(rect_count);
    for attachment in attachments.take(count).iter() {
        let (aspects, location) = (attachment.aspect_mask, attachment.color_attachment);
        // SAFETY: the aspect mask says which members the application has set.
        let value = unsafe { clear_value::decode(&raw const attachment.clear_value, aspects) };
        for rect in rects.iter() {
            commands.clear_attachment(aspects, location, value, rect);
        }
    }
}

pub(crate) fn copy_buffer2(commands: &mut CommandBuffer, info: In<vk::CopyBufferInfo2>) {
    commands.copy_buffer(info.src_buffer(), info.dst_buffer(), info.p_regions().iter().copied());
}

pub(crate) fn copy_buffer_to_image2(
    commands: &mut CommandBuffer,
    info: In<vk::CopyBufferToImageInfo2>,
) {
    commands.copy_buffer_to_image(
        info.src_buffer(),
        info.dst_image(),
        info.p_regions().iter().copied(),
    );
}

pub(crate) fn copy_image_to_buffer2(
    commands: &mut CommandBuffer,
    info: In<vk::CopyImageToBufferInfo2>,
) {
    commands.copy_image_to_buffer(
        info.src_image(),
        info.dst_buffer(),
        info.p_regions().iter().copied(),
    );
}

pub(crate) fn copy_image2(commands: &mut CommandBuffer, info: In<vk::CopyImageInfo2>) {
    commands.copy_image(info.src_image(), info.dst_image(), info.p_regions().iter().copied());
}

pub(crate) fn resolve_image2(commands: &mut CommandBuffer, info: In<vk::ResolveImageInfo2>) {
    commands.resolve_image(info.src_image(), info.dst_image(), info.p_regions().iter().copied());
}

pub(crate) fn blit_image2(commands: &mut CommandBuffer, info: In<vk::BlitImageInfo2>) {
    commands.blit_image(
        info.src_image(),
        info.dst_image(),
        info.p_regions().iter().copied(),
        info.filter,
    );
}
