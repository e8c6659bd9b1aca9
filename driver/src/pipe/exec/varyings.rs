//! The memory that a draw's vertices are shaded into.

use embla_hw::GpuVa;
use embla_hw::desc::{
    AttributeBuffer, BufferAddressing, Descriptor as _, Packed, SpecialAddressing,
    SpecialAttribute, SpecialBuffer,
};

use super::arena::Arena;
use crate::pipe::Result;
use crate::pipe::pool::Window;
use crate::pipe::program::{Linked, VaryingBuffer};

/// Of each buffer.
const ALIGN: u32 = 64;

#[derive(Default)]
pub(super) struct Varyings {
    pub(super) position: GpuVa,
    pub(super) point_size: Option<GpuVa>,
}

impl Varyings {
    #[inline]
    pub(super) fn table_bytes(linked: &Linked) -> u32 {
        (linked.varying_buffers.len() * AttributeBuffer::SIZE) as u32
    }

    /// Takes the buffers from `scratch`, and describes them in `table`.
    #[inline(always)]
    pub(super) fn allocate(
        scratch: &mut Arena,
        linked: &Linked,
        vertices: u32,
        table: Window,
    ) -> Result<Self> {
        let padding = ALIGN * (linked.varying_buffers.len() as u32).saturating_sub(1);
        let bytes = linked.varying_bytes.saturating_mul(vertices).saturating_add(padding);
        let (mut varyings, mut pointer) = (Self::default(), scratch.alloc(bytes, ALIGN)?.va);
        for (nth, &buffer) in linked.varying_buffers.iter().enumerate() {
            let offset = nth * AttributeBuffer::SIZE;
            match buffer {
                VaryingBuffer::General { .. } => {}
                VaryingBuffer::Position => varyings.position = pointer,
                VaryingBuffer::PointSize => varyings.point_size = Some(pointer),
                VaryingBuffer::Special(kind) => {
                    table.write(offset, &special(kind));
                    continue;
                }
            }
            let (stride, size) = (buffer.stride(), buffer.stride() * vertices);
            let addressing = const { BufferAddressing::new() }.with_pointer(pointer);
            table.write(offset, &AttributeBuffer { addressing, stride, size }.pack());
            pointer.0 += u64::from((size + ALIGN - 1) & !(ALIGN - 1));
        }
        Ok(varyings)
    }
}

#[inline(never)]
fn special(kind: SpecialAttribute) -> [u8; AttributeBuffer::SIZE] {
    let addressing = SpecialAddressing::new().with_kind(kind);
    SpecialBuffer { addressing, ..Default::default() }.pack()
}
