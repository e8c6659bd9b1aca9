//! Attributes, varyings and storage images: formatted values behind an attribute record.
//!
//! Sources: Mesa's `pan_cmdstream.c`, `pan_attributes.c` and `pan_encoder.h`.

use std::ops::Range;

use embla_hw::GpuVa;
use embla_hw::desc::{
    self, Attribute, AttributeBuffer, AttributeType, BufferRecord, Descriptor, ImageContinuation,
    NpotContinuation, Padded, SpecialAttribute, SpecialBuffer,
};

use embla_hw::format::{Numeric, PixelFormat, Swizzle};

use super::StreamTable;
use crate::descriptor::{self, unmodelled};
use crate::fault::{Fault, Result, known, require};
use crate::format::{Class, Codec, Texel, tiled_offset};
use crate::memory::{Memory, Span};
use crate::planted::{self, Defect};
use crate::shader::{Mask, POISON, Row, Slot, Table, ValueType, Vec4, lanes_of};
use crate::stores::Path;
use crate::usage;

/// How a linear id becomes an index.
#[derive(Clone, Copy)]
pub(crate) enum Indexing {
    Identity,
    Modulo(u64),
    /// `(id + increment) * multiplier >> shift`: a division.
    Divide {
        increment: u32,
        multiplier: u32,
        shift: u32,
    },
}

impl Indexing {
    /// The multiplier's top bit is implied.
    fn magic(multiplier: u32, divisor: Padded) -> Self {
        Self::Divide {
            increment: u32::from(divisor.half_odd() & 1),
            multiplier: multiplier | 1 << 31,
            shift: 32 + u32::from(divisor.shift()),
        }
    }

    #[inline]
    fn apply(self, id: u32) -> u32 {
        match self {
            Self::Identity => id,
            Self::Modulo(modulus) => u32::try_from(modulus).map_or(id, |modulus| id % modulus),
            Self::Divide { increment, multiplier, shift } => {
                (((u64::from(id) + u64::from(increment)) * u64::from(multiplier)) >> shift) as u32
            }
        }
    }
}

/// Where a stream's values come from.
#[derive(Clone, Copy)]
pub(crate) enum Source {
    /// No storage: loads give the swizzle's constants and stores are dropped.
    Nothing,
    Vertices {
        indexing: Indexing,
        first: u32,
    },
    Image {
        layout: ImageContinuation,
        tiled: bool,
    },
    /// The vertex or instance id.
    Id {
        indexing: Indexing,
        offset: i32,
    },
    /// Made by the rasteriser.
    Fragment(SpecialAttribute),
}

/// The memory behind a record.
#[derive(Clone, Copy)]
struct Storage<'m> {
    /// From the buffer's pointer to the end of its mapping.
    span: Span<'m>,
    size: u32,
    stride: u32,
    offset: i32,
}

pub(crate) struct Stream<'m> {
    pub(crate) source: Source,
    codec: Codec,
    /// The channels of a format that is only 32-bit words in their own order, or else zero.
    plain_words: usize,
    storage: Option<Storage<'m>>,
    memory: &'m Memory,
}

fn continuation<T: Descriptor>(memory: &Memory, table: GpuVa, record: u32) -> Result<T> {
    require!(record.is_multiple_of(2), 17, "record {record} has a continuation, but an odd index");
    let kind = descriptor::peek::<NpotContinuation>(memory, table, record + 1)?.tag.kind();
    known!(kind == AttributeType::Continuation, "a continuation of type {kind:?}");
    descriptor::read_entry(memory, table, record + 1)
}

fn special_source(buffer: &SpecialBuffer) -> Source {
    let (divisor, offset) = (buffer.addressing.divisor(), buffer.offset);
    match buffer.addressing.kind() {
        SpecialAttribute::VertexId => {
            Source::Id { indexing: Indexing::Modulo(divisor.get()), offset }
        }
        SpecialAttribute::InstanceId => {
            Source::Id { indexing: Indexing::magic(buffer.multiplier, divisor), offset }
        }
        other => Source::Fragment(other),
    }
}

fn memory_source(
    memory: &Memory,
    table: &StreamTable<'_>,
    index: u32,
    buffer: &AttributeBuffer,
) -> Result<Source> {
    let divisor = buffer.addressing.divisor();
    let indexing = match buffer.addressing.kind() {
        AttributeType::Linear => Indexing::Identity,
        AttributeType::Modulus => Indexing::Modulo(divisor.get()),
        AttributeType::PotDivisor => {
            Indexing::Divide { increment: 0, multiplier: 1, shift: divisor.shift().into() }
        }
        AttributeType::NpotDivisor => {
            let more: NpotContinuation = continuation(memory, table.buffers, index)?;
            Indexing::magic(more.numerator, divisor)
        }
        kind @ (AttributeType::Linear3d | AttributeType::Interleaved3d) => {
            let layout = continuation(memory, table.buffers, index)?;
            return Ok(Source::Image { layout, tiled: kind == AttributeType::Interleaved3d });
        }
        other => return Err(Fault::unknown(format!("a buffer of type {other:?}"))),
    };
    Ok(Source::Vertices { indexing, first: table.first_index })
}

fn plain_words(format: PixelFormat) -> usize {
    let words = format.format().regular().filter(|regular| {
        let unconverted = matches!(regular.numeric, Numeric::Float | Numeric::Uint | Numeric::Sint);
        regular.bits == 32 && unconverted && format.swizzle() == Swizzle::first(regular.channels)
    });
    words.map_or(0, |regular| regular.channels as usize)
}

#[inline]
fn convert(texel: Texel, from: Class, to: Class) -> Texel {
    match (from, to) {
        (Class::Unsigned, Class::Float) => texel.map(|v| (v as f32).to_bits()),
        (Class::Signed, Class::Float) => texel.map(|v| (v as i32 as f32).to_bits()),
        (Class::Float, Class::Unsigned) => texel.map(|v| f32::from_bits(v) as u32),
        (Class::Float, Class::Signed) => texel.map(|v| f32::from_bits(v) as i32 as u32),
        _ => texel,
    }
}

#[inline]
fn address_of((span, offset): (Span<'_>, usize)) -> u64 {
    span.address() + offset as u64
}

#[inline]
fn put(out: &mut Vec4, lane: usize, texel: Texel) {
    out.iter_mut().zip(texel).for_each(|(row, value)| row[lane] = value);
}

impl<'m> Stream<'m> {
    pub(super) fn read(memory: &'m Memory, table: &StreamTable<'_>, slot: Slot) -> Result<Self> {
        let Attribute { source: record, mut offset } =
            descriptor::read_entry(memory, table.records, slot.index)?;
        let at = table.records.0 + u64::from(slot.index) * <Attribute as desc::Packed>::SIZE as u64;
        let name = |fault: Fault| fault.field("Attribute").at(at);
        unmodelled!(record: offset_enable);
        let codec = Codec::new(record.format()).map_err(name)?;
        let unstored =
            Self { source: Source::Nothing, codec, plain_words: 0, storage: None, memory };
        if unstored.codec.bytes() == 0 {
            return Ok(unstored);
        }

        let index = record.buffer_index();
        let buffer = match descriptor::read_entry(memory, table.buffers, index)? {
            BufferRecord::Memory(buffer) => buffer,
            BufferRecord::Special(special) => {
                return Ok(Self { source: special_source(&special), ..unstored });
            }
        };
        let source = memory_source(memory, table, index, &buffer).map_err(name)?;
        if matches!(source, Source::Image { .. })
            && (offset != 0 || buffer.stride as usize != unstored.codec.bytes())
        {
            usage::note("image.has_offset_or_gaps", true);
            if planted::is(Defect::ImageOffsetIgnored) {
                offset = 0;
            }
        }
        let channel_bytes = record.format().format().regular().map_or(1, |format| format.bits / 8);
        let aligned = (offset as u32 | buffer.stride).is_multiple_of(channel_bytes.max(1));
        if slot.table == Table::Attributes && !aligned {
            let message =
                format!("an offset of {offset} and stride of {} split its channels", buffer.stride);
            return Err(name(Fault::rule(17, message)));
        }
        let span = memory.rest_of_buffer(buffer.addressing.pointer().0).map_err(name)?;
        let storage = Storage { span, size: buffer.size, stride: buffer.stride, offset };
        Ok(Self {
            source,
            plain_words: plain_words(record.format()),
            storage: Some(storage),
            ..unstored
        })
    }

    /// The memory traffic of one access by these lanes.
    pub(crate) fn bytes(&self, lanes: Mask) -> u64 {
        self.storage.map_or(0, |_| self.codec.bytes() as u64 * u64::from(lanes.count_ones()))
    }

    /// The class of what registers hold in an access of this type.
    pub(crate) fn class(&self, ty: ValueType) -> Class {
        match ty {
            ValueType::Float => Class::Float,
            ValueType::Unsigned => Class::Unsigned,
            ValueType::Signed => Class::Signed,
            ValueType::Auto => self.codec.class(),
        }
    }

    /// Records which types of access meet which classes of format.
    pub(crate) fn note(&self, access: &str, ty: ValueType) {
        let name = |class| match class {
            Class::Float => "float",
            Class::Unsigned => "unsigned",
            Class::Signed => "signed",
        };
        usage::note(access, [self.codec.class(), self.class(ty)].map(name));
    }

    /// The span and offset of the value `distance` bytes after the first, if the buffer holds it.
    #[inline]
    fn locate(&self, distance: u64) -> Option<(Span<'m>, usize)> {
        let storage = self.storage.as_ref()?;
        let start = distance.checked_add_signed(storage.offset.into())?;
        (start + self.codec.bytes() as u64 <= storage.size.into())
            .then_some((storage.span, start as usize))
    }

    #[inline]
    fn locate_vertex(&self, id: u32) -> Option<(Span<'m>, usize)> {
        let Source::Vertices { indexing, first } = self.source else { return None };
        self.locate(u64::from(indexing.apply(id).wrapping_add(first)) * self.stride())
    }

    #[inline]
    fn addresses(&self, place: Option<(Span<'_>, usize)>) -> Option<Range<u64>> {
        place.map(|(span, offset)| span.addresses(offset, self.codec.bytes()))
    }

    #[inline]
    fn stride(&self) -> u64 {
        self.storage.as_ref().map_or(0, |storage| storage.stride.into())
    }

    /// What lies beyond a buffer's size is not known, so it reads as poison.
    #[inline]
    fn load(&self, place: Option<(Span<'_>, usize)>, class: Class) -> Result<Texel> {
        let Some((span, offset)) = place else {
            usage::note("attribute.out_of_range", "load");
            return Ok([POISON; 4]);
        };
        self.memory.afbc.raw_reads.note([address_of((span, offset))]);
        let one = self.codec.class().one();
        let texel = match self.plain_words {
            1 => [span.read(offset)?, 0, 0, one],
            2 => span.read(offset).map(|[x, y]: [u32; 2]| [x, y, 0, one])?,
            3 => span.read(offset).map(|[x, y, z]: [u32; 3]| [x, y, z, one])?,
            4 => span.read(offset)?,
            _ => self.codec.load(&span, offset)?,
        };
        Ok(convert(texel, self.codec.class(), class))
    }

    #[inline]
    fn store(
        &self,
        place: Option<(Span<'_>, usize)>,
        class: Class,
        value: &Vec4,
        lane: usize,
    ) -> Result<()> {
        let Some((span, offset)) = place else {
            usage::note("attribute.out_of_range", "store");
            return Ok(());
        };
        let texel = convert(value.each_ref().map(|row| row[lane]), class, self.codec.class());
        match (self.plain_words, texel) {
            (1, [x, ..]) => span.write(offset, x),
            (2, [x, y, ..]) => span.write(offset, [x, y]),
            (3, [x, y, z, _]) => span.write(offset, [x, y, z]),
            (4, _) => span.write(offset, texel),
            _ => {
                let mut bytes = [0; 16];
                self.codec.encode(texel, &mut bytes);
                span.write_bytes(offset, &bytes[..self.codec.bytes()])
            }
        }
    }

    /// The value of the vertex with this linear id.
    #[inline]
    pub(crate) fn vertex(&self, class: Class, id: u32) -> Result<Texel> {
        match self.source {
            Source::Vertices { .. } => self.load(self.locate_vertex(id), class),
            Source::Id { indexing, offset } => {
                let id = indexing.apply(id).wrapping_add_signed(offset);
                Ok(convert([id, 0, 0, 1], Class::Unsigned, class))
            }
            Source::Nothing => Ok(convert(self.codec.decode(&[]), self.codec.class(), class)),
            _ => Err(Fault::unknown("a load by vertex from an image or a fragment's value")),
        }
    }

    pub(crate) fn load_vertices(
        &self,
        ty: ValueType,
        ids: &Row,
        lanes: Mask,
        out: &mut Vec4,
    ) -> Result<()> {
        self.note("attribute.load", ty);
        let values =
            lanes_of(lanes).filter_map(|lane| self.addresses(self.locate_vertex(ids[lane])));
        self.memory.stores.read(Path::Attribute, values)?;
        let class = self.class(ty);
        for lane in lanes_of(lanes) {
            put(out, lane, self.vertex(class, ids[lane])?);
        }
        Ok(())
    }

    pub(crate) fn store_vertices(
        &self,
        ty: ValueType,
        ids: &Row,
        lanes: Mask,
        value: &Vec4,
    ) -> Result<()> {
        match self.source {
            Source::Nothing => return Ok(()),
            Source::Vertices { indexing: Indexing::Identity, first: 0 } => {}
            _ => return Err(Fault::unknown("a varying store to anything but a linear buffer")),
        }
        self.note("varying.store", ty);
        let class = self.class(ty);
        for lane in lanes_of(lanes) {
            let place = self.locate(u64::from(ids[lane]) * self.stride());
            known!(place.is_some(), "a store for vertex {}, beyond its varying buffer", ids[lane]);
            self.store(place, class, value, lane)?;
        }
        Ok(())
    }

    fn texel(&self, at: &[Row; 3], lane: usize) -> Result<Option<(Span<'m>, usize)>> {
        let Source::Image { layout, tiled } = self.source else {
            return Err(Fault::unknown("an image access to a record that is no image"));
        };
        let ([x, y, z], extent) = (at.each_ref().map(|row| row[lane]), layout.extent);
        if x >= extent.width() || y >= extent.height() || z >= extent.depth() {
            return Ok(None);
        }
        let in_slice = if tiled {
            tiled_offset(x, y, self.stride() as usize, layout.row_stride as usize) as u64
        } else {
            u64::from(y) * u64::from(layout.row_stride) + u64::from(x) * self.stride()
        };
        Ok(self.locate(u64::from(z) * u64::from(layout.slice_stride) + in_slice))
    }

    pub(crate) fn load_texels(
        &self,
        ty: ValueType,
        at: &[Row; 3],
        lanes: Mask,
        out: &mut Vec4,
    ) -> Result<()> {
        self.note("image.load", ty);
        for lane in lanes_of(lanes) {
            let place = self.texel(at, lane)?;
            self.memory.footprint.touch(place.map(address_of));
            self.memory.stores.read(Path::Image, self.addresses(place))?;
            put(out, lane, self.load(place, self.class(ty))?);
        }
        Ok(())
    }

    pub(crate) fn store_texels(
        &self,
        ty: ValueType,
        at: &[Row; 3],
        lanes: Mask,
        value: &Vec4,
    ) -> Result<()> {
        known!(self.codec.can_encode(), "an image store in a format that is only ever loaded");
        self.note("image.store", ty);
        lanes_of(lanes).try_for_each(|lane| {
            let place = self.texel(at, lane)?;
            self.memory.footprint.touch(place.map(address_of));
            self.memory.written.touch(place.map(address_of));
            self.memory.stores.wrote(self.addresses(place));
            self.store(place, self.class(ty), value, lane)
        })
    }

    pub(crate) fn texel_addresses(&self, at: &[Row; 3], lanes: Mask, out: &mut Vec4) -> Result<()> {
        for lane in lanes_of(lanes) {
            let address = self.texel(at, lane)?.map(address_of);
            put(out, lane, address.map_or([POISON; 4], |a| [a as u32, (a >> 32) as u32, 0, 0]));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn magic_multipliers_divide() {
        // ceil(2^34 / 5) rounds up, and floor(2^34 / 7) rounds down and so needs the increment.
        for (divisor, multiplier, round_down) in [(5, 0x4ccc_cccd, 0), (7, 0x1249_2492, 1)] {
            let indexing = Indexing::magic(multiplier, Padded::from_parts(2, round_down));
            for id in (0..100).chain([u32::MAX - 1]) {
                assert_eq!(indexing.apply(id), id / divisor);
            }
        }
    }
}
