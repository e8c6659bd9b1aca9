//! One shader in GPU memory, and where a draw or dispatch finds what goes in its tables.

use std::sync::Arc;

use embla_compiler::abi::{
    Attribute, Code, Program, SamplerSlot, SystemValue, UniformBuffer, UniformSource,
};
use embla_hw::desc::{RendererProperties, RendererState};

use super::MachineCode;
use crate::pipe::descriptor::Slot;
use crate::pipe::state::Dirty;
use crate::pipe::{Device, Error, Result, SetLayout};

/// The turns that a loop is guessed to take when a job's time is estimated.
const LOOP_TURNS: u32 = 32;

pub(in crate::pipe) struct Stage {
    pub(super) code: MachineCode,
    /// Whole for a vertex or compute shader, and the start of a fragment shader's.
    pub(in crate::pipe) state: RendererState,
    pub(in crate::pipe) uniform_words: u32,
    pub(in crate::pipe) uniforms: Vec<Uniform>,
    /// The changes that outdate the uniforms or the table of uniform buffers.
    pub(in crate::pipe) uniforms_follow: Dirty,
    /// `None` stands for the uniforms themselves.
    pub(in crate::pipe) buffers: Vec<Option<Slot>>,
    /// The buffer and offset that fill the uniform registers, if the uniforms themselves do not.
    pub(in crate::pipe) preloaded_buffer: Option<(Slot, u32)>,
    /// Each with the plane to read.
    pub(in crate::pipe) textures: Vec<(Slot, u8)>,
    /// Each with whether to take its point form.
    pub(in crate::pipe) samplers: Vec<(Slot, bool)>,
    pub(in crate::pipe) inputs: Vec<Input>,
    pub(in crate::pipe) has_images: bool,
    pub(in crate::pipe) stack_bytes: u32,
    pub(in crate::pipe) writes_memory: bool,
    /// A guess at the cycles that one thread takes.
    pub(in crate::pipe) cost: u32,
}

/// Some words of the uniforms.
pub(in crate::pipe) struct Uniform {
    pub(in crate::pipe) offset: usize,
    pub(in crate::pipe) words: usize,
    pub(in crate::pipe) source: UniformSource,
    /// The descriptor that the source speaks of, if any.
    pub(in crate::pipe) slot: Slot,
}

/// A record of the attribute table.
#[derive(Clone, Copy)]
pub(in crate::pipe) enum Input {
    Vertex { location: u32 },
    IndexedVertex { location: u32 },
    VertexId,
    InstanceId,
    Image(Slot),
}

impl Stage {
    pub(super) fn new(
        device: &Device,
        sets: &[Arc<SetLayout>],
        program: &Program,
        blend_shaders: &[&Code],
    ) -> Result<Self> {
        let find = |descriptor| Slot::find(sets, descriptor);
        let Program { code, resources, .. } = program;

        let (uniforms, uniforms_follow) = uniforms(sets, program)?;
        let buffers = resources.uniform_buffers.iter().map(|buffer| match *buffer {
            UniformBuffer::Uniforms => Ok(None),
            UniformBuffer::Descriptor(descriptor) => find(descriptor).map(Some),
        });
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        let preloaded = buffers.get(usize::from(program.preload.buffer)).copied().flatten();
        let textures = resources.textures.iter().map(|&texture| Ok((find(texture)?, 0)));
        let mut textures = textures.collect::<Result<Vec<_>>>()?;
        for &(entry, plane) in &resources.chroma_planes {
            textures[entry as usize].1 = plane;
        }
        let samplers = resources.samplers.iter().map(|sampler| match *sampler {
            SamplerSlot::Fetch => Ok((Slot::NONE, false)),
            SamplerSlot::Descriptor(descriptor) => Ok((find(descriptor)?, false)),
            SamplerSlot::Point(descriptor) => Ok((find(descriptor)?, true)),
        });
        let inputs = resources.attributes.iter().map(|attribute| match *attribute {
            Attribute::Vertex { location } => Ok(Input::Vertex { location }),
            Attribute::IndexedVertex { location } => Ok(Input::IndexedVertex { location }),
            Attribute::VertexId => Ok(Input::VertexId),
            Attribute::InstanceId => Ok(Input::InstanceId),
            Attribute::Image(descriptor) => find(descriptor).map(Input::Image),
        });

        let machine_code = MachineCode::new(device, code, blend_shaders)?;
        let state = RendererState {
            shader: machine_code.entry,
            sampler_count: count(resources.samplers.len(), "samplers")?,
            texture_count: count(resources.textures.len(), "textures")?,
            attribute_count: count::<u8>(resources.attributes.len(), "storage images")?.into(),
            properties: RendererProperties::new()
                .with_uniform_buffer_count(count(
                    resources.uniform_buffers.len(),
                    "uniform buffers",
                )?)
                .with_contains_barrier(program.contains_barrier)
                .with_has_side_effects(program.writes_memory)
                .with_work_register_count(code.work_registers)
                .with_uniform_count(code.uniform_registers),
            ..Default::default()
        };
        Ok(Self {
            code: machine_code,
            state,
            uniform_words: program.uniforms.words,
            uniforms,
            uniforms_follow,
            buffers,
            preloaded_buffer: preloaded.map(|slot| (slot, program.preload.offset)),
            textures,
            samplers: samplers.collect::<Result<_>>()?,
            inputs: inputs.collect::<Result<_>>()?,
            has_images: resources
                .attributes
                .iter()
                .any(|input| matches!(input, Attribute::Image(_))),
            stack_bytes: code.stack_bytes,
            writes_memory: program.writes_memory,
            cost: code.stats.bundles.max(1) * if code.stats.loops == 0 { 1 } else { LOOP_TURNS },
        })
    }
}

fn count<T: TryFrom<usize>>(entries: usize, what: &str) -> Result<T> {
    T::try_from(entries).map_err(|_| Error::Unsupported(format!("{entries} {what} in one shader")))
}

/// A program's uniforms, and the changes that outdate them or its table of uniform buffers.
fn uniforms(sets: &[Arc<SetLayout>], program: &Program) -> Result<(Vec<Uniform>, Dirty)> {
    let mut uniforms_follow = Dirty::PROGRAM;
    let mut uniforms = Vec::with_capacity(program.uniforms.ranges.len());
    for range in &program.uniforms.ranges {
        let (follows, descriptor) = origin(range.source);
        uniforms_follow |= follows;
        uniforms.push(Uniform {
            offset: range.offset as usize,
            words: range.words as usize,
            source: range.source,
            slot: descriptor.map_or(Ok(Slot::NONE), |it| Slot::find(sets, it))?,
        });
    }
    if program.resources.uniform_buffers.len() > 1 {
        uniforms_follow |= Dirty::SETS;
    }
    Ok((uniforms, uniforms_follow))
}

/// What changes a uniform, and the descriptor that it speaks of.
fn origin(source: UniformSource) -> (Dirty, Option<embla_compiler::abi::Descriptor>) {
    use SystemValue::*;
    let UniformSource::System(value) = source else { return (Dirty::PUSH_CONSTANTS, None) };
    match value {
        ViewportScale | PerspectiveScale | ViewportOffset => (Dirty::VIEWPORT, None),
        BlendConstants => (Dirty::BLEND_CONSTANTS, None),
        LastVertex { .. } => (Dirty::VERTEX_BUFFERS, None),
        // A new layer starts a new batch, in which everything is emitted anew.
        ViewIndex | Layer => (Dirty::NONE, None),
        FirstVertex | BaseVertex | BaseInstance | FirstInstance | DrawIndex | VertexList
        | WorkgroupCount | BaseWorkgroup | BaseInvocation | WorkgroupSize => {
            (Dirty::ARGUMENTS, None)
        }
        Buffer(of) | TextureSize(of) | TextureSamples(of) | ImageSize(of) | Sampler(of)
        | SamplerModes(of) | Residency(of) => (Dirty::SETS, Some(of)),
    }
}
