//! Attributes and the buffers behind them. Varyings and storage images use the same records.

use super::field::{minus_one, narrow_va, plus_one, widen_va};
use super::{Padded, Reserved};
use crate::GpuVa;
use crate::declare::{Descriptor, Inspect, Inspector, Packed, choices, descriptor, word};
use crate::format::PixelFormat;

choices! {
    /// How a thread's linear id, or an image coordinate, becomes an element's index.
    pub enum AttributeType {
        Linear = 1,
        /// The id shifted right.
        PotDivisor = 2,
        /// The id modulo a padded count.
        Modulus = 3,
        /// The id times the magic multiplier of an [`NpotContinuation`].
        NpotDivisor = 4,
        /// Followed by an [`ImageContinuation`], as is `Interleaved3d`.
        Linear3d = 5,
        Interleaved3d = 6,
        PrimitiveIndex = 7,
        PotDivisorWriteReduction = 10,
        ModulusWriteReduction = 11,
        NpotDivisorWriteReduction = 12,
        Continuation = 32,
    }

    /// Values that the GPU makes up instead of loading.
    pub enum SpecialAttribute {
        VertexId = 34,
        PointCoordMinY = 33,
        InstanceId = 36,
        FragCoord = 37,
        FrontFacing = 38,
        PointCoordMaxY = 97,
    }
}

word! {
    pub struct AttributeSource(u32) {
        #[bits(9)] pub buffer_index: u32,
        #[bits(default = true)] pub offset_enable: bool,
        #[bits(22, default = PixelFormat::new())] pub format: PixelFormat,
    }

    pub struct BufferAddressing(u64) {
        #[bits(6, default = AttributeType::Linear)] pub kind: AttributeType,
        #[bits(50, default = GpuVa::NULL, from = widen_va::<6>, into = narrow_va::<6>)]
        pub pointer: GpuVa,
        /// The modulus. Divisors use its `shift`, and `NpotDivisor` takes its round-down flag
        /// from `half_odd`.
        #[bits(8)] pub divisor: Padded,
    }

    pub struct SpecialAddressing(u64) {
        #[bits(8, default = SpecialAttribute::VertexId)] pub kind: SpecialAttribute,
        #[bits(24)] pub reserved_8: Reserved,
        #[bits(24)] pub reserved_32: Reserved,
        /// As in [`BufferAddressing`]: a modulus for the vertex id, a divisor for the instance id.
        #[bits(8)] pub divisor: Padded,
    }

    pub struct ContinuationTag(u32) {
        #[bits(6, default = AttributeType::Continuation)] pub kind: AttributeType,
        #[bits(26)] pub reserved_6: Reserved,
    }

    pub struct ImageExtent(u64) {
        #[bits(6, default = AttributeType::Continuation)] pub kind: AttributeType,
        #[bits(10)] pub reserved_6: Reserved,
        #[bits(16, default = 1, from = plus_one, into = minus_one)]
        pub width: u32,
        #[bits(16, default = 1, from = plus_one, into = minus_one)]
        pub height: u32,
        #[bits(16, default = 1, from = plus_one, into = minus_one)]
        pub depth: u32,
    }
}

descriptor! {
    pub struct Attribute(size = 8, align = 8) {
        pub source: AttributeSource,
        pub offset: i32,
    }

    pub struct AttributeBuffer(size = 16, align = 32) {
        pub addressing: BufferAddressing,
        pub stride: u32,
        pub size: u32,
    }

    /// Takes an [`AttributeBuffer`]'s place in the table.
    pub struct SpecialBuffer(size = 16, align = 32) {
        pub addressing: SpecialAddressing,
        /// The instance id's magic multiplier ("Divisor P").
        pub multiplier: u32,
        pub offset: i32,
    }

    pub struct NpotContinuation(size = 16, align = 16) {
        pub tag: ContinuationTag,
        /// The magic multiplier, without its top bit.
        pub numerator: u32,
        pub reserved: Reserved,
        /// The API's instance divisor.
        pub divisor: u32,
    }

    pub struct ImageContinuation(size = 16, align = 16) {
        pub extent: ImageExtent,
        pub row_stride: u32,
        pub slice_stride: u32,
    }
}

/// An entry of a buffer table that is not a continuation, told apart by its type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BufferRecord {
    Memory(AttributeBuffer),
    Special(SpecialBuffer),
}

impl BufferAddressing {
    /// A linear buffer at `va`, rounded down. Unlike the setter, this inlines into other crates.
    #[inline]
    pub const fn linear(va: GpuVa) -> Self {
        const LINEAR: u64 = BufferAddressing::new().into_bits();
        Self::from_bits(va.0 >> Self::POINTER_OFFSET << Self::POINTER_OFFSET | LINEAR)
    }
}

impl AttributeSource {
    /// Unlike the setters, this inlines into other crates.
    #[inline]
    pub const fn of(buffer_index: u16, format: PixelFormat) -> Self {
        let format = format.into_bits() << Self::FORMAT_OFFSET;
        Self::from_bits(format | 1 << Self::OFFSET_ENABLE_OFFSET | buffer_index as u32)
    }
}

impl Packed for BufferRecord {
    const SIZE: usize = 16;

    fn read(bytes: &[u8]) -> Self {
        if u16::from(bytes[0] & 63) > AttributeType::Continuation.into_bits() {
            Self::Special(Packed::read(bytes))
        } else {
            Self::Memory(Packed::read(bytes))
        }
    }

    fn write(&self, bytes: &mut [u8]) {
        bytes[..Self::SIZE].copy_from_slice(&self.pack());
    }
}

impl Inspect for BufferRecord {
    fn inspect(&self, field: &'static str, inspector: &mut Inspector<'_>) {
        match self {
            Self::Memory(buffer) => buffer.inspect(field, inspector),
            Self::Special(buffer) => buffer.inspect(field, inspector),
        }
    }
}

impl Descriptor for BufferRecord {
    const NAME: &'static str = "BufferRecord";
    const ALIGN: u64 = AttributeBuffer::ALIGN;
    type Bytes = [u8; 16];

    fn pack(&self) -> [u8; 16] {
        match self {
            Self::Memory(buffer) => buffer.pack(),
            Self::Special(buffer) => buffer.pack(),
        }
    }
}
