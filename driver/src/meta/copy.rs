//! Copies and fills.

use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspect};
use embla_hw::GpuVa;

use crate::error::Result;
use crate::list::{Command, Recorder, Transfer};
use crate::resource::format::StencilPlace;
use crate::resource::{
    Block, BufferSlice, Elements, Extent, GpuRange, Image, Offset, Slices, Texels, Tiles,
};
use crate::shader::Library;
use crate::shader::builtin::Kernel;
use crate::shader::builtin::copy::{CopyKey, DESTINATION, EXTENT, Order, SIDE_WORDS, SOURCE};

/// The corner of a box of elements in memory.
#[derive(Clone, Copy)]
pub(super) struct Side {
    va: GpuVa,
    order: Order,
    row_stride: u32,
    slice_stride: u32,
    origin: Offset<Elements>,
}

impl Side {
    fn linear(va: GpuVa, pitch: u32) -> Self {
        Self {
            va,
            order: Order { pitch, tile_shift: 0 },
            row_stride: 0,
            slice_stride: 0,
            origin: Offset::new(0, 0),
        }
    }

    /// The slices of this side are layers, of which only sample zero is reached.
    pub(super) fn image(slices: &Slices, offset: Offset<Texels>) -> Self {
        let format = slices.image.layout().format;
        let (va, level) = slices.image.surface(slices.aspect, slices.level, slices.layers.start);
        let top_byte =
            slices.aspect == Aspect::STENCIL && format.stencil == Some(StencilPlace::TopByte);
        Self {
            va: va + if top_byte { 3 } else { 0 },
            order: Order { pitch: level.element_bytes, tile_shift: level.tile_shift },
            row_stride: level.row_stride,
            slice_stride: level.layer_stride as u32,
            origin: offset.to_elements(format),
        }
    }

    /// The bytes that hold a box: whole rows of tiles, from the first slice to the last.
    fn range(self, extent: Extent<Elements>) -> GpuRange {
        let Order { pitch, tile_shift } = self.order;
        let tile_bytes = u64::from(pitch << (2 * tile_shift));
        let start_of = |tile: Offset<Tiles>| {
            u64::from(tile.x) * tile_bytes + u64::from(tile.y) * u64::from(self.row_stride)
        };
        let [first, last] = [self.origin, self.origin.last_of(extent)]
            .map(|corner| start_of(corner.to_tiles(tile_shift)));
        let last_slice = self.va + u64::from(extent.depth - 1) * u64::from(self.slice_stride);
        GpuRange::between(self.va + first, last_slice + (last + tile_bytes))
    }

    fn words(self) -> [u32; SIDE_WORDS as usize] {
        let Offset { x, y, .. } = self.origin;
        [self.va.0 as u32, self.row_stride, self.slice_stride, 0, x, y, 0, 0]
    }
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    Memory(Side),
    Fill(u32),
}

/// What a buffer is given.
enum Bytes {
    At(GpuVa),
    Staged(Arc<Block>),
    Fill(u32),
}

/// The bytes of each element that belong to the aspects of `slices`.
pub(super) fn aspect_bytes(slices: &Slices) -> u32 {
    let layout = slices.image.layout();
    match slices.aspect {
        Aspect::STENCIL => 1,
        Aspect::DEPTH if layout.format.stencil == Some(StencilPlace::TopByte) => 3,
        aspect => layout.level(aspect, 0).element_bytes,
    }
}

/// Splits `aspects` into groups that each lie in one plane.
pub(super) fn planes(image: &Image, aspects: Aspect) -> impl Iterator<Item = Aspect> + use<> {
    let apart = image.layout().format.stencil == Some(StencilPlace::OwnPlane);
    let second = if apart { aspects & Aspect::STENCIL } else { Aspect::empty() };
    [aspects & !second, second].into_iter().filter(|aspects| !aspects.is_empty())
}

/// A region's size in `slices`. Unless the image is 3D, its depth counts layers.
fn elements(slices: &Slices, extent: Extent<Texels>) -> Extent<Elements> {
    let layout = slices.image.layout();
    let elements = extent.to_elements(layout.format);
    match layout.desc().ty {
        vk::ImageType::TYPE_3D => elements,
        _ => elements.with_depth(slices.layers.len() as u32),
    }
}

impl Recorder {
    /// Copies `src.size` bytes.
    pub(crate) fn copy_buffer(&mut self, src: GpuRange, dst: GpuRange) {
        let dst = GpuRange { size: dst.size.min(src.size), ..dst };
        self.attempt(|recorder| recorder.copy_bytes(Bytes::At(src.va), dst));
    }

    /// Fills whole words; a shorter tail is left alone.
    pub(crate) fn fill_buffer(&mut self, dst: GpuRange, word: u32) {
        let dst = GpuRange { size: dst.size & !3, ..dst };
        self.attempt(|recorder| recorder.copy_bytes(Bytes::Fill(word), dst));
    }

    pub(crate) fn update_buffer(&mut self, dst: GpuRange, bytes: &[u8]) {
        let dst = GpuRange { size: dst.size.min(bytes.len() as u64), ..dst };
        self.attempt(|recorder| {
            let staged = recorder.library().device().pools.data.upload(bytes)?;
            recorder.copy_bytes(Bytes::Staged(Arc::new(staged)), dst)
        });
    }

    pub fn copy_buffer_to_image(
        &mut self,
        src: &BufferSlice,
        dst: &Arc<Image>,
        region: &vk::BufferImageCopy2,
    ) {
        let (buffer, image, bytes, extent) = buffer_and_image(src, dst, region);
        self.attempt(|recorder| recorder.copy_box(Source::Memory(buffer), image, bytes, extent));
    }

    pub fn copy_image_to_buffer(
        &mut self,
        src: &Arc<Image>,
        dst: &BufferSlice,
        region: &vk::BufferImageCopy2,
    ) {
        // The spare byte beside 24 bits of depth may hold anything.
        let (buffer, image, _, extent) = buffer_and_image(dst, src, region);
        self.attempt(|recorder| {
            recorder.copy_box(Source::Memory(image), buffer, buffer.order.pitch, extent)
        });
    }

    pub(crate) fn copy_image(
        &mut self,
        src: &Arc<Image>,
        dst: &Arc<Image>,
        region: &vk::ImageCopy2,
    ) {
        let samples = src.layout().desc().samples;
        // A layer's samples follow one another, so they are copied as so many more slices.
        let side = |slices: &Slices, offset: vk::Offset3D| {
            let side = Side::image(slices, offset.into());
            Side { slice_stride: side.slice_stride / samples, ..side }
        };
        self.attempt(|recorder| {
            planes(src, region.src_subresource.aspect_mask).try_for_each(|aspect| {
                let from = Slices {
                    aspect,
                    ..Slices::of(src, &region.src_subresource, region.src_offset.z)
                };
                let mut to = Slices::of(dst, &region.dst_subresource, region.dst_offset.z);
                // Only colours and the planes of Y'CbCr images may go to another aspect.
                if to.aspect.contains(aspect) {
                    to.aspect = aspect;
                }
                let extent = elements(&from, region.extent.into());
                let source = Source::Memory(side(&from, region.src_offset));
                let extent = extent.with_depth(extent.depth.min(to.layers.len() as u32) * samples);
                recorder.copy_box(source, side(&to, region.dst_offset), aspect_bytes(&from), extent)
            })
        });
    }

    /// Copies or fills in the widest elements that both sides allow.
    fn copy_bytes(&mut self, src: Bytes, GpuRange { va: start, size }: GpuRange) -> Result<()> {
        let (from, word, staged) = match src {
            Bytes::At(va) => (Some(va), 0, None),
            Bytes::Staged(block) => (Some(block.va()), 0, Some(block)),
            Bytes::Fill(word) => (None, word, None),
        };
        let skew = from.map_or(0, |from| from - start);
        let wide = 1 << (skew | 16).trailing_zeros();
        let head = (start.align_up(wide) - start).min(size);
        let tail = (size - head) % wide;
        let pieces = [(0, head), (head, size - head - tail), (size - tail, tail)];
        for (offset, length) in pieces.into_iter().filter(|&(_, length)| length != 0) {
            let bytes = 1 << ((start + offset).0 | length | wide).trailing_zeros();
            let side = |va: GpuVa| Side::linear(va + offset, bytes);
            let source = from.map_or(Source::Fill(word), |from| Source::Memory(side(from)));
            let extent = Extent::new(length as u32 / bytes, 1, 1);
            let mut transfer = transfer(self.library(), source, side(start), bytes, extent)?;
            (transfer.is_plain, transfer.staged) = (from.is_some(), staged.clone());
            self.push(Command::Transfer(transfer));
        }
        Ok(())
    }

    pub(super) fn copy_box(
        &mut self,
        source: Source,
        destination: Side,
        bytes: u32,
        extent: Extent<Elements>,
    ) -> Result<()> {
        if !extent.into_array().contains(&0) {
            let transfer = transfer(self.library(), source, destination, bytes, extent)?;
            self.push(Command::Transfer(transfer));
        }
        Ok(())
    }
}

/// Moves `bytes` of each element of a box, which is not empty.
fn transfer(
    library: &Library,
    source: Source,
    destination: Side,
    bytes: u32,
    extent: Extent<Elements>,
) -> Result<Box<Transfer>> {
    let (order, words, reads) = match source {
        Source::Memory(side) => (Some(side.order), side.words(), side.range(extent)),
        Source::Fill(word) => (None, [word; _], GpuRange::default()),
    };
    let key =
        CopyKey { bytes, source: order, destination: destination.order, row: extent.height == 1 };
    let sides = extent.into_array();
    let mut push_constants = [0; _];
    for (first, words) in
        [(SOURCE, &words[..]), (DESTINATION, &destination.words()), (EXTENT, &sides[..2])]
    {
        push_constants[first as usize..][..words.len()].copy_from_slice(words);
    }
    Ok(Box::new(Transfer {
        program: library.kernel(Kernel::Copy(key))?,
        push_constants,
        groups: [0, 1, 2].map(|axis| sides[axis].div_ceil(key.workgroup()[axis])),
        reads,
        writes: destination.range(extent),
        is_plain: false,
        staged: None,
    }))
}

/// Both sides of a region, the bytes that the image takes of each element, and the box's size.
fn buffer_and_image(
    buffer: &BufferSlice,
    image: &Arc<Image>,
    region: &vk::BufferImageCopy2,
) -> (Side, Side, u32, Extent<Elements>) {
    let slices = Slices::of(image, &region.image_subresource, region.image_offset.z);
    let bytes = aspect_bytes(&slices);
    let given_or = |given: u32, tight: u32| if given == 0 { tight } else { given };
    let spacing = Extent::new(
        given_or(region.buffer_row_length, region.image_extent.width),
        given_or(region.buffer_image_height, region.image_extent.height),
        1,
    );
    let (spacing, pitch) = (elements(&slices, spacing), bytes.next_power_of_two());
    let row_stride = spacing.width.wrapping_mul(pitch);
    let buffer = Side {
        row_stride,
        slice_stride: row_stride.wrapping_mul(spacing.height),
        ..Side::linear(buffer.va() + region.buffer_offset, pitch)
    };
    (
        buffer,
        Side::image(&slices, region.image_offset.into()),
        bytes,
        elements(&slices, region.image_extent.into()),
    )
}
