//! A stage's attribute table and the buffers behind it: vertex inputs, ids and storage images.
//!
//! Source: `panfrost_emit_vertex_data` in Mesa's `pan_cmdstream.c`.

use embla_hw::GpuVa;
use embla_hw::desc::{
    Attribute, AttributeBuffer, AttributeSource, AttributeType, BufferAddressing, Descriptor as _,
    Draw, ImageContinuation, ImageExtent, NpotContinuation, Padded,
};
use embla_hw::format::{Format, PixelFormat, Swizzle};
use smallvec::SmallVec;

use super::arena::Arena;
use super::instancing;
use super::instancing::Magic;
use super::tables::{TableInputs, table};
use crate::error::Result;
use crate::resource::{GpuRange, limits};
use crate::shader::{Input, Stage};

/// Vertices in one row of a vertex buffer that is read as an image.
const ROW: u32 = 1 << 16;
/// Reads (0, 0, 0, 1).
const NOTHING: PixelFormat = PixelFormat::of(Format::R32Uint, Swizzle::first(0));

/// What the attribute records depend on beside the buffers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Stepping {
    /// The vertices that an instance is padded to, unless the draw has only one.
    pub(super) padded: Option<Padded>,
    /// The vertices to skip, beyond the job's own start offset.
    pub(super) first_vertex: u32,
    pub(super) base_instance: u32,
    /// The instances that earlier parts of the draw have covered.
    pub(super) instances_done: u32,
}

pub(super) fn emit(
    arena: &mut Arena,
    inputs: &TableInputs,
    stage: &Stage,
    stepping: Stepping,
    draw: &mut Draw,
) -> Result<()> {
    if stage.inputs.is_empty() {
        (draw.attributes, draw.attribute_buffers) = (GpuVa::NULL, GpuVa::NULL);
        return Ok(());
    }
    let mut buffers =
        Buffers { inputs, stepping, records: SmallVec::new(), vertex_buffers: [None; _] };
    draw.attributes =
        table(arena, &stage.inputs, Attribute::ALIGN, |&input| buffers.add(input).pack())?;
    draw.attribute_buffers = match buffers.records.as_flattened() {
        [] => GpuVa::NULL,
        bytes => arena.upload(bytes, AttributeBuffer::ALIGN as u32)?,
    };
    Ok(())
}

struct Buffers<'a> {
    inputs: &'a TableInputs<'a>,
    stepping: Stepping,
    records: SmallVec<[[u8; 16]; 32]>,
    /// For each vertex buffer that has a record: its index, and what its pointer falls short by.
    vertex_buffers: [Option<(u16, u8)>; limits::VERTEX_BUFFERS],
}

impl Buffers<'_> {
    #[inline(always)]
    fn add(&mut self, input: Input) -> Attribute {
        const ID: PixelFormat = PixelFormat::of(Format::R32Uint, Swizzle::first(1));
        let padded = self.stepping.padded;
        let (index, format, offset) = match input {
            Input::Vertex { location } => {
                self.vertex_input(location).unwrap_or_else(|| self.zeros(location))
            }
            Input::IndexedVertex { location } => self
                .indexed_input(location)
                .unwrap_or_else(|| self.zero_image(self.absent_format(location))),
            Input::VertexId => (self.push(instancing::vertex_id(padded).pack()), ID, 0),
            Input::InstanceId => (self.push(instancing::instance_id(padded).pack()), ID, 0),
            Input::Image(slot) => match &self.inputs.sets.descriptor(slot).view {
                view if view.storage_format.format() == Format::Constant => {
                    self.zero_image(NOTHING)
                }
                view => (self.push_pair(view.storage), view.storage_format, 0),
            },
        };
        let source = AttributeSource::of(index, format);
        Attribute { source, offset: offset as i32 }
    }

    /// `None` if there is nothing to read.
    fn vertex_input(&mut self, location: u32) -> Option<(u16, PixelFormat, u32)> {
        let bindings = self.inputs.bindings;
        let fetch = bindings.state.attribute(location)?;
        let Stepping { first_vertex, base_instance, instances_done, .. } = self.stepping;
        let first = fetch.divisor().map_or(first_vertex, |divisor| {
            base_instance.wrapping_add(instances_done.checked_div(divisor).unwrap_or(0))
        });
        let (range, stride) =
            (bindings.vertex_buffers[fetch.binding()], bindings.state.strides[fetch.binding()]);
        let skipped = u64::from(first) * u64::from(stride);
        let size = range.size.checked_sub(skipped).filter(|&size| size >= fetch.end().into())?;
        let (index, misalignment) = match self.vertex_buffers[fetch.binding()] {
            Some(known) => known,
            None => {
                let added = self.vertex_buffer(
                    GpuRange { va: range.va + skipped, size },
                    stride,
                    fetch.divisor(),
                );
                *self.vertex_buffers[fetch.binding()].insert(added)
            }
        };
        Some((index, fetch.format, fetch.offset + u32::from(misalignment)))
    }

    fn vertex_buffer(
        &mut self,
        GpuRange { va, size }: GpuRange,
        stride: u32,
        divisor: Option<u32>,
    ) -> (u16, u8) {
        let (padded, pointer) = (self.stepping.padded, va.align_down(64));
        let misalignment = va - pointer;
        let (addressing, size) = (BufferAddressing::linear(pointer), (size + misalignment) as u32);
        let record = |kind, mode, stride| {
            let addressing = addressing.with_kind(kind).with_divisor(mode);
            AttributeBuffer { addressing, stride, size }.pack()
        };
        let linear = |stride| AttributeBuffer { addressing, stride, size }.pack();
        let ids_per_element = padded.zip(divisor).and_then(|(padded, divisor)| {
            u32::try_from(padded.get() * u64::from(divisor)).ok().filter(|&ids| ids != 0)
        });
        let index = match (padded, divisor, ids_per_element) {
            (None, None, _) => self.push(linear(stride)),
            (Some(padded), None, _) => self.push(record(AttributeType::Modulus, padded, stride)),
            (_, Some(_), None) => self.push(linear(0)),
            (_, Some(_), Some(ids)) if ids.is_power_of_two() => {
                let shift = Padded::from_parts(ids.ilog2() as u8, 0);
                self.push(record(AttributeType::PotDivisor, shift, stride))
            }
            (_, Some(divisor), Some(ids)) => {
                let magic = Magic::new(ids);
                let rest =
                    NpotContinuation { numerator: magic.multiplier, divisor, ..Default::default() };
                self.push_pair([
                    record(AttributeType::NpotDivisor, magic.mode, stride),
                    rest.pack(),
                ])
            }
        };
        (index, misalignment as u8)
    }

    #[cold]
    fn indexed_input(&mut self, location: u32) -> Option<(u16, PixelFormat, u32)> {
        let bindings = self.inputs.bindings;
        bindings.last_vertex(location)?;
        let fetch = bindings.state.attribute(location)?;
        let GpuRange { va, size } = bindings.vertex_buffers[fetch.binding()];
        let misalignment = (va.0 % 64) as u32;
        let index = self.push_rows(
            va.align_down(64),
            size as u32 + misalignment,
            bindings.state.strides[fetch.binding()],
        );
        Some((index, fetch.format, fetch.offset + misalignment))
    }

    fn absent_format(&self, location: u32) -> PixelFormat {
        self.inputs.bindings.state.attribute(location).map_or(NOTHING, |it| it.format)
    }

    /// An input that is missing or beyond its buffer.
    #[cold]
    fn zeros(&mut self, location: u32) -> (u16, PixelFormat, u32) {
        let addressing = BufferAddressing::new().with_pointer(self.inputs.sink);
        let index = self.push(AttributeBuffer { addressing, stride: 0, size: 16 }.pack());
        (index, self.absent_format(location), 0)
    }

    #[cold]
    fn zero_image(&mut self, format: PixelFormat) -> (u16, PixelFormat, u32) {
        (self.push_rows(self.inputs.sink, 16, 0), format, 0)
    }

    fn push_rows(&mut self, pointer: GpuVa, size: u32, stride: u32) -> u16 {
        let addressing =
            BufferAddressing::new().with_kind(AttributeType::Linear3d).with_pointer(pointer);
        let rows = ImageContinuation {
            extent: ImageExtent::new().with_width(ROW).with_height(ROW),
            row_stride: stride * ROW,
            slice_stride: 0,
        };
        self.push_pair([AttributeBuffer { addressing, stride, size }.pack(), rows.pack()])
    }

    fn push(&mut self, record: [u8; 16]) -> u16 {
        self.records.push(record);
        self.records.len() as u16 - 1
    }

    /// A record with a continuation starts at an even index.
    #[inline(never)]
    fn push_pair(&mut self, [record, continuation]: [[u8; 16]; 2]) -> u16 {
        self.records
            .resize(self.records.len().next_multiple_of(2), AttributeBuffer::default().pack());
        let index = self.push(record);
        self.push(continuation);
        index
    }
}
