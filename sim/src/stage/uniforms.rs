//! A stage's uniform registers and its table of uniform buffers.

use std::ops::Range;

use embla_hw::desc::{self, Draw, Packed, RendererState};

use crate::descriptor::{self, require_aligned};
use crate::fault::Result;
use crate::memory::Memory;
use crate::planted::{self, Defect};
use crate::shader::{Stale, UniformBuffer};

/// The bytes in a register, and in an entry of a uniform buffer.
const VEC4_BYTES: u32 = 16;

pub(crate) struct Uniforms {
    pub(super) registers: Vec<[u32; 4]>,
    pub(super) buffers: Vec<UniformBuffer>,
    /// Where the registers, and the table of buffers, were read from.
    pub(super) registers_at: u64,
    table_at: u64,
}

impl Uniforms {
    pub(crate) fn read(memory: &Memory, draw: &Draw, state: &RendererState) -> Result<Self> {
        let mut registers = vec![[0; 4]; state.properties.uniform_count() as usize];
        if !registers.is_empty() {
            require_aligned(draw.push_uniforms, VEC4_BYTES.into(), "Draw.push_uniforms")?;
            let read =
                memory.read_bytes(draw.push_uniforms.0, bytemuck::cast_slice_mut(&mut registers));
            read.map_err(|fault| fault.field("Draw.push_uniforms"))?;
        }
        if planted::is(Defect::EightUniforms) {
            registers.iter_mut().skip(8).for_each(|register| *register = [0; 4]);
        }
        let buffer = |index| {
            let desc::UniformBuffer { range } =
                descriptor::peek(memory, draw.uniform_buffers, index)?;
            Ok(UniformBuffer { address: range.pointer().0, bytes: range.entries() * VEC4_BYTES })
        };
        // Mesa's preload shaders declare a buffer that they never read, and bind no table.
        let count = if draw.uniform_buffers.is_null() {
            0
        } else {
            state.properties.uniform_buffer_count()
        };
        Ok(Self {
            registers,
            buffers: (0..count.into()).map(buffer).collect::<Result<_>>()?,
            registers_at: draw.push_uniforms.0,
            table_at: draw.uniform_buffers.0,
        })
    }

    /// Every byte that the shader could read as a uniform, and the table that says where they are.
    pub(crate) fn ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let registers = (self.registers_at, size_of_val(&self.registers[..]) as u64);
        let buffers = self.buffers.iter().map(|buffer| (buffer.address, buffer.bytes.into()));
        let pieces = buffers.chain([registers]).map(|(start, len)| start..start + len);
        pieces.chain([self.table()])
    }

    fn table(&self) -> Range<u64> {
        self.table_at..self.table_at + (self.buffers.len() * desc::UniformBuffer::SIZE) as u64
    }

    /// Nothing shows when the chip reads the table, so all of it counts as read.
    pub(super) fn check_table(&self, stale: &Stale) -> Result<()> {
        self.table().filter(|_| !stale.is_empty()).try_for_each(|byte| stale.check(byte, 1))
    }
}
