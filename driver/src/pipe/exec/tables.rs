//! Filling a stage's uniforms and its tables of uniform buffers, textures and samplers.
//!
//! Source: `panfrost_emit_const_buf` and its neighbours in Mesa's `pan_cmdstream.c`.

use embla_compiler::abi::{MAX_INVERSE_W, SystemValue, UniformSource};
use embla_hw::GpuVa;
use embla_hw::desc::{self, Descriptor as _, Draw, Packed, UniformBuffer, UniformBufferRange};

use super::arena::Arena;
use super::bindings::{Bindings, Sets};
use super::vertex_bounds::last_vertex;
use crate::pipe::program::{Stage, Uniform};
use crate::pipe::state::Dirty;
use crate::pipe::{BindPoint, GpuRange, Result};

/// What one job knows that no bound state does. See the compiler's `SystemValue`.
#[derive(Clone, Copy, Default)]
pub(super) struct Arguments {
    pub(super) first_vertex: u32,
    pub(super) base_vertex: u32,
    pub(super) base_instance: u32,
    pub(super) first_instance: u32,
    pub(super) draw_index: u32,
    pub(super) layer: u32,
    pub(super) vertex_list: GpuRange,
    pub(super) groups: [u32; 3],
    pub(super) base_group: [u32; 3],
    pub(super) group_size: [u32; 3],
}

/// Everything that a stage's tables are filled from.
pub(super) struct Sources<'a> {
    pub(super) bound: &'a Bindings<'a>,
    pub(super) sets: &'a Sets<'a>,
    pub(super) arguments: &'a Arguments,
    /// Where empty buffers lie.
    pub(super) sink: GpuVa,
}

impl<'a> Sources<'a> {
    pub(super) fn new(
        bound: &'a Bindings<'a>,
        point: BindPoint,
        arguments: &'a Arguments,
        sink: GpuVa,
    ) -> Self {
        Self { bound, sets: &bound.sets[point as usize], arguments, sink }
    }

    /// Points `draw` at new copies of the tables that `dirty` outdates.
    #[inline(always)]
    pub(super) fn update(
        &self,
        arena: &mut Arena,
        stage: &Stage,
        dirty: Dirty,
        draw: &mut Draw,
    ) -> Result<()> {
        if dirty.any(stage.uniforms_follow) {
            self.uniforms(arena, stage, draw)?;
        }
        if dirty.any(Dirty::PROGRAM | Dirty::SETS) {
            draw.textures = table(arena, &stage.textures, 8, |&(slot, plane)| {
                self.sets.descriptor(slot).view.texture(plane).0.to_le_bytes()
            })?;
            draw.samplers =
                table(arena, &stage.samplers, desc::Sampler::ALIGN, |&(slot, is_point)| {
                    let sampler = &self.sets.descriptor(slot).sampler;
                    if is_point { sampler.packed_point() } else { sampler.packed }
                })?;
        }
        Ok(())
    }

    /// The uniforms, and behind them the table of uniform buffers, which may point to them.
    #[inline(always)]
    fn uniforms(&self, arena: &mut Arena, stage: &Stage, draw: &mut Draw) -> Result<()> {
        const RECORD: usize = UniformBuffer::SIZE;
        let size = 4 * stage.uniform_words;
        let table_offset = size.next_multiple_of(UniformBuffer::ALIGN as u32);
        let place = arena.alloc(table_offset + (stage.buffers.len() * RECORD) as u32, 16)?;
        let mut window = arena.window(place);
        for uniform @ &Uniform { offset, words, .. } in &stage.uniforms {
            let mut write = |source: &[u32]| {
                window.write(4 * offset, bytemuck::cast_slice(&source[..words.min(source.len())]));
            };
            match uniform.source {
                UniformSource::PushConstants { first_word } => {
                    write(self.bound.push_constants.get(first_word as usize..).unwrap_or_default());
                }
                UniformSource::System(value) => write(&self.system_value(value, uniform)),
            }
        }

        let own = GpuRange { va: if size == 0 { self.sink } else { place.va }, size: size.into() };
        for (nth, buffer) in stage.buffers.iter().enumerate() {
            let GpuRange { va, size } =
                buffer.map_or(own, |slot| self.sets.buffer(slot, self.sink));
            let entries = size.clamp(1, UniformBuffer::MAX_BYTES.into()).div_ceil(16) as u32;
            let range = const { UniformBufferRange::new() };
            let range = range.with_entries(entries).with_pointer(GpuVa(va.0 & !15));
            window.write(table_offset as usize + nth * RECORD, &UniformBuffer { range }.pack());
        }
        draw.push_uniforms = match stage.preloaded_buffer {
            Some((slot, offset)) => {
                // A range may be shorter than the block, and only its slack is sure to be mapped.
                let GpuRange { va, size } = self.sets.buffer(slot, self.sink);
                GpuVa((va.0 + size.min(offset.into())) & !15)
            }
            None if size == 0 => GpuVa::NULL,
            None => place.va,
        };
        draw.uniform_buffers =
            if stage.buffers.is_empty() { GpuVa::NULL } else { place.at(table_offset).va };
        Ok(())
    }

    #[inline(never)]
    fn system_value(&self, value: SystemValue, uniform: &Uniform) -> [u32; 4] {
        let (state, arguments) = (&self.bound.state, self.arguments);
        let descriptor = || self.sets.descriptor(uniform.slot);
        let floats = |floats: [f32; 4]| floats.map(f32::to_bits);
        let one = |word| [word, 0, 0, 0];
        let three = |[x, y, z]: [u32; 3]| [x, y, z, 0];
        let range = |GpuRange { va, size }| [va.0 as u32, (va.0 >> 32) as u32, size as u32, 0];
        let view = &state.viewport;
        let scale = || [view.width / 2.0, view.height / 2.0, view.max_depth - view.min_depth, 1.0];
        match value {
            SystemValue::ViewportScale => floats(scale()),
            SystemValue::PerspectiveScale => floats(scale().map(|lane| lane * MAX_INVERSE_W)),
            SystemValue::ViewportOffset => {
                floats([view.x + view.width / 2.0, view.y + view.height / 2.0, view.min_depth, 0.0])
            }
            SystemValue::FirstVertex => one(arguments.first_vertex),
            SystemValue::BaseVertex => one(arguments.base_vertex),
            SystemValue::BaseInstance => one(arguments.base_instance),
            SystemValue::FirstInstance => one(arguments.first_instance),
            SystemValue::DrawIndex => one(arguments.draw_index),
            SystemValue::ViewIndex | SystemValue::Layer => one(arguments.layer),
            SystemValue::VertexList => range(arguments.vertex_list),
            SystemValue::LastVertex { location } => {
                one(last_vertex(self.bound, location).unwrap_or(0))
            }
            SystemValue::BlendConstants => floats(state.blend_constants),
            SystemValue::WorkgroupCount => three(arguments.groups),
            SystemValue::BaseWorkgroup => three(arguments.base_group),
            SystemValue::BaseInvocation => three(
                [0, 1, 2].map(|i| arguments.base_group[i].wrapping_mul(arguments.group_size[i])),
            ),
            SystemValue::WorkgroupSize => three(arguments.group_size),
            SystemValue::Buffer(_) => range(self.sets.buffer(uniform.slot, self.sink)),
            SystemValue::TextureSize(_) | SystemValue::ImageSize(_) => descriptor().view.size,
            SystemValue::TextureSamples(_) => one(descriptor().view.samples),
            SystemValue::Sampler(_) => floats(descriptor().sampler.lod),
            SystemValue::SamplerModes(_) => descriptor().sampler.modes.map(u32::from),
            SystemValue::Residency(_) => three(descriptor().view.residency),
        }
    }
}

/// A record of `N` bytes for each of `items`; null if there are none.
#[inline]
pub(super) fn table<T, const N: usize>(
    arena: &mut Arena,
    items: &[T],
    align: u64,
    mut record: impl FnMut(&T) -> [u8; N],
) -> Result<GpuVa> {
    if items.is_empty() {
        return Ok(GpuVa::NULL);
    }
    let place = arena.alloc((items.len() * N) as u32, align as u32)?;
    let mut window = arena.window(place);
    for (nth, item) in items.iter().enumerate() {
        window.write(nth * N, &record(item));
    }
    Ok(place.va)
}
