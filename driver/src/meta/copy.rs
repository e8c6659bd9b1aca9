//! Copies and fills.

use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspect};
use embla_hw::GpuVa;

use crate::error::Result;
use crate::list::{Command, Recorder, Transfer};
use crate::resource::format::StencilPlace;
use crate::resource::{Block, BufferSlice, GpuRange, Image, Slices};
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
    origin: [u32; 2],
}

impl Side {
    fn linear(va: GpuVa, pitch: u32) -> Self {
        Self {
            va,
            order: Order { pitch, tile_shift: 0 },
            row_stride: 0,
            slice_stride: 0,
            origin: [0; 2],
        }
    }

    /// Its slices are layers, of which only sample zero is reached.
    pub(super) fn image(slices: &Slices, offset: [u32; 2]) -> Self {
        let format = slices.image.layout().format;
        let (va, level) = slices.image.surface(slices.aspect, slices.level, slices.layers.start);
        let top_byte =
            slices.aspect == Aspect::STENCIL && format.stencil == Some(StencilPlace::TopByte);
        Self {
            va: va + if top_byte { 3 } else { 0 },
            order: Order { pitch: level.element_bytes, tile_shift: level.tile_shift },
            row_stride: level.row_stride,
            slice_stride: level.layer_stride as u32,
            origin: [0, 1].map(|axis| offset[axis] / format.block[axis]),
        }
    }

    /// Holds every element of a box: whole rows of tiles, from the first slice to the last.
    fn range(self, [width, height, depth]: [u32; 3]) -> GpuRange {
        let Order { pitch, tile_shift } = self.order;
        let [left, top] = self.origin.map(|at| u64::from(at >> tile_shift));
        let [right, bottom] = [self.origin[0] + width - 1, self.origin[1] + height - 1]
            .map(|at| u64::from(at >> tile_shift));
        let offset = |tile: u64, row: u64| {
            tile * u64::from(pitch << (2 * tile_shift)) + row * u64::from(self.row_stride)
        };
        let last_slice = self.va + u64::from(depth - 1) * u64::from(self.slice_stride);
        GpuRange::between(self.va + offset(left, top), last_slice + offset(right + 1, bottom))
    }

    fn words(self) -> [u32; SIDE_WORDS as usize] {
        let [x, y] = self.origin;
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

/// `aspects` in groups that each lie in one plane.
pub(super) fn planes(image: &Image, aspects: Aspect) -> impl Iterator<Item = Aspect> + use<> {
    let apart = image.layout().format.stencil == Some(StencilPlace::OwnPlane);
    let second = if apart { aspects & Aspect::STENCIL } else { Aspect::empty() };
    [aspects & !second, second].into_iter().filter(|aspects| !aspects.is_empty())
}

pub(super) fn corner(offset: vk::Offset3D) -> [u32; 2] {
    [offset.x as u32, offset.y as u32]
}

/// A region's size in elements of `slices`.
fn elements(slices: &Slices, extent: vk::Extent3D) -> [u32; 3] {
    let layout = slices.image.layout();
    let [across, down] = layout.format.block;
    let depth = if layout.desc().ty == vk::ImageType::TYPE_3D {
        extent.depth
    } else {
        slices.layers.len() as u32
    };
    [extent.width.div_ceil(across), extent.height.div_ceil(down), depth]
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
        let side = |slices: &Slices, offset| {
            let side = Side::image(slices, corner(offset));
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
                let [width, height, depth] = elements(&from, region.extent);
                let source = Source::Memory(side(&from, region.src_offset));
                let extent = [width, height, depth.min(to.layers.len() as u32) * samples];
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
            let extent = [length as u32 / bytes, 1, 1];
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
        extent: [u32; 3],
    ) -> Result<()> {
        if !extent.contains(&0) {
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
    extent: [u32; 3],
) -> Result<Box<Transfer>> {
    let (order, words, reads) = match source {
        Source::Memory(side) => (Some(side.order), side.words(), side.range(extent)),
        Source::Fill(word) => (None, [word; _], GpuRange::default()),
    };
    let key = CopyKey { bytes, source: order, destination: destination.order, row: extent[1] == 1 };
    let mut push_constants = [0; _];
    for (first, words) in
        [(SOURCE, &words[..]), (DESTINATION, &destination.words()), (EXTENT, &extent[..2])]
    {
        push_constants[first as usize..][..words.len()].copy_from_slice(words);
    }
    Ok(Box::new(Transfer {
        program: library.kernel(Kernel::Copy(key))?,
        push_constants,
        groups: [0, 1, 2].map(|axis| extent[axis].div_ceil(key.workgroup()[axis])),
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
) -> (Side, Side, u32, [u32; 3]) {
    let slices = Slices::of(image, &region.image_subresource, region.image_offset.z);
    let bytes = aspect_bytes(&slices);
    let given_or = |given: u32, tight: u32| if given == 0 { tight } else { given };
    let spacing = vk::Extent3D {
        width: given_or(region.buffer_row_length, region.image_extent.width),
        height: given_or(region.buffer_image_height, region.image_extent.height),
        depth: 1,
    };
    let ([row_length, rows, _], pitch) = (elements(&slices, spacing), bytes.next_power_of_two());
    let buffer = Side {
        row_stride: row_length.wrapping_mul(pitch),
        slice_stride: row_length.wrapping_mul(pitch).wrapping_mul(rows),
        ..Side::linear(buffer.va() + region.buffer_offset, pitch)
    };
    (
        buffer,
        Side::image(&slices, corner(region.image_offset)),
        bytes,
        elements(&slices, region.image_extent),
    )
}
