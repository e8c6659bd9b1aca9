//! A stage's uniform registers and its table of uniform buffers.

use std::hash::{DefaultHasher, Hash, Hasher};

use embla_hw::desc::{self, Draw, RendererState};

use crate::descriptor::{self, require_aligned};
use crate::fault::Result;
use crate::memory::Memory;
use crate::shader::UniformBuffer;

/// The bytes in a register, and in an entry of a uniform buffer.
const VEC4_BYTES: u32 = 16;

pub(crate) struct Uniforms {
    pub(super) registers: Vec<[u32; 4]>,
    pub(super) buffers: Vec<UniformBuffer>,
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
        Ok(Self { registers, buffers: (0..count.into()).map(buffer).collect::<Result<_>>()? })
    }

    /// Changes when any byte that the shader could read as a uniform does.
    pub(crate) fn fingerprint(&self, memory: &Memory) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.registers.hash(&mut hasher);
        for buffer in &self.buffers {
            let mut bytes = vec![0; buffer.bytes as usize];
            // An entry that is not mapped is at fault only if the shader reads it.
            if memory.read_bytes(buffer.address, &mut bytes).is_ok() {
                hasher.write(&bytes);
            }
        }
        hasher.finish()
    }
}
