//! The memory that a draw's vertices are shaded into.

use embla_hw::GpuVa;
use embla_hw::desc::{AttributeBuffer, BufferAddressing, Descriptor as _, Packed};

use super::arena::Arena;
use crate::error::Result;
use crate::resource::Window;
use crate::shader::{GraphicsProgram, VaryingBuffers};

/// The alignment of each varying buffer.
const ALIGN: u32 = 64;

/// Each is null if the shader does not write it.
pub(super) struct Varyings {
    pub(super) position: GpuVa,
    pub(super) point_size: GpuVa,
}

impl Varyings {
    /// Takes the buffers from `scratch`, and describes them in `table`.
    #[inline(always)]
    pub(super) fn allocate(
        scratch: &mut Arena,
        program: &GraphicsProgram,
        vertices: u32,
        table: Window,
    ) -> Result<Self> {
        let bytes = program.varying_bytes.saturating_mul(vertices).saturating_add(2 * ALIGN);
        let mut table = Table { window: table, vertices, next: scratch.alloc(bytes, ALIGN)?.va };
        let VaryingBuffers { general_stride, position_stride, point_size_stride, special, .. } =
            &program.varying_buffers;
        table.add(*general_stride);
        let (position, point_size) = (table.add(*position_stride), table.add(*point_size_stride));
        if !special.is_empty() {
            table.window.write(0, special);
        }
        Ok(Self { position, point_size })
    }
}

struct Table<'a> {
    /// Where the next record goes.
    window: Window<'a>,
    vertices: u32,
    /// Where the next buffer goes.
    next: GpuVa,
}

impl Table<'_> {
    #[inline(always)]
    fn add(&mut self, stride: u32) -> GpuVa {
        if stride == 0 {
            return GpuVa::NULL;
        }
        let (pointer, size) = (self.next, stride * self.vertices);
        let addressing = BufferAddressing::linear(pointer);
        self.window.write(0, &AttributeBuffer { addressing, stride, size }.pack());
        self.window.advance(AttributeBuffer::SIZE as u32);
        self.next.0 += u64::from((size + ALIGN - 1) & !(ALIGN - 1));
        pointer
    }
}
