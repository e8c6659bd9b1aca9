//! Copies, blits, resolves and clears.

use ash::vk;

use super::CommandBuffer;
use crate::api::{Buffer, ClearValue, Image};

impl CommandBuffer {
    pub fn update_buffer(&mut self, dst: &Buffer, offset: u64, bytes: &[u8]) {
        self.recorder().update_buffer(dst.range(offset, vk::WHOLE_SIZE), bytes);
    }

    /// `size` may be `WHOLE_SIZE`.
    pub fn fill_buffer(&mut self, dst: &Buffer, offset: u64, size: u64, word: u32) {
        self.recorder().fill_buffer(dst.range(offset, size), word);
    }

    pub fn copy_buffer<'a>(
        &mut self,
        src: &Buffer,
        dst: &Buffer,
        regions: impl Iterator<Item = vk::BufferCopy2<'a>>,
    ) {
        for vk::BufferCopy2 { src_offset, dst_offset, size, .. } in regions {
            self.recorder().copy_buffer(src.range(src_offset, size), dst.range(dst_offset, size));
        }
    }

    pub fn copy_buffer_to_image<'a>(
        &mut self,
        src: &Buffer,
        dst: &Image,
        regions: impl Iterator<Item = vk::BufferImageCopy2<'a>>,
    ) {
        for region in regions {
            self.recorder().copy_buffer_to_image(src.whole(), dst.bound(), &region);
        }
    }

    pub fn copy_image_to_buffer<'a>(
        &mut self,
        src: &Image,
        dst: &Buffer,
        regions: impl Iterator<Item = vk::BufferImageCopy2<'a>>,
    ) {
        for region in regions {
            self.recorder().copy_image_to_buffer(src.bound(), dst.whole(), &region);
        }
    }

    pub fn copy_image<'a>(
        &mut self,
        src: &Image,
        dst: &Image,
        regions: impl Iterator<Item = vk::ImageCopy2<'a>>,
    ) {
        for region in regions {
            self.recorder().copy_image(src.bound(), dst.bound(), &region);
        }
    }

    pub fn blit_image<'a>(
        &mut self,
        src: &Image,
        dst: &Image,
        regions: impl Iterator<Item = vk::ImageBlit2<'a>>,
        filter: vk::Filter,
    ) {
        for region in regions {
            self.recorder().blit_image(src.bound(), dst.bound(), &region, filter);
        }
    }

    pub fn resolve_image<'a>(
        &mut self,
        src: &Image,
        dst: &Image,
        regions: impl Iterator<Item = vk::ImageResolve2<'a>>,
    ) {
        for region in regions {
            self.recorder().resolve_image(src.bound(), dst.bound(), &region);
        }
    }

    pub fn clear_image(
        &mut self,
        image: &Image,
        ranges: &[vk::ImageSubresourceRange],
        value: ClearValue,
    ) {
        for range in ranges {
            self.recorder().clear_image(image.bound(), range, value);
        }
    }
}
