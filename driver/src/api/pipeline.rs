//! Shader modules, pipeline layouts and pipelines.

use std::sync::Arc;

use ash::{prelude::VkResult, vk};
use embla_compiler::abi::SubgroupSize;

use super::Device;
use crate::pipe::{self, GraphicsState, Lookup, SetLayout, ShaderSource, State};

/// SPIR-V, unread until a pipeline gives its entry point and constants.
pub struct ShaderModule(pub Box<[u32]>);

/// Push constant ranges need no record: every stage sees the one block.
pub struct PipelineLayout {
    pub sets: Vec<Arc<SetLayout>>,
}

pub struct ShaderStage<'a> {
    pub stage: vk::ShaderStageFlags,
    pub module: &'a ShaderModule,
    pub entry: &'a str,
    /// Constant ids with their values, zero-extended.
    pub specialization: Vec<(u32, u64)>,
    pub required_subgroup_size: Option<u32>,
}

impl ShaderStage<'_> {
    fn source(&self) -> ShaderSource<'_> {
        ShaderSource {
            spirv: &self.module.0,
            entry: self.entry,
            specialization: &self.specialization,
        }
    }
}

pub enum Pipeline {
    Graphics(Arc<pipe::GraphicsProgram>),
    Compute(Arc<pipe::ComputeProgram>),
}

impl Pipeline {
    pub fn compute(
        device: &Device,
        lookup: &mut Lookup,
        layout: &PipelineLayout,
        shader: &ShaderStage,
    ) -> VkResult<Self> {
        let is_required = |size: &SubgroupSize| Some(size.get()) == shader.required_subgroup_size;
        let subgroup_size = SubgroupSize::ALL.iter().copied().find(is_required).unwrap_or_default();
        let desc = pipe::ComputeDesc { sets: &layout.sets, shader: shader.source(), subgroup_size };
        Ok(Self::Compute(pipe::ComputeProgram::new(&device.pipe, &desc, lookup)?))
    }

    /// `state.fixed` may hold values for state that is `dynamic`; they are dropped.
    pub fn graphics(
        device: &Device,
        lookup: &mut Lookup,
        layout: &PipelineLayout,
        shaders: &[ShaderStage],
        mut state: GraphicsState,
        dynamic: &[vk::DynamicState],
    ) -> VkResult<Self> {
        use vk::ShaderStageFlags as Stage;
        let find = |stage| shaders.iter().find(|shader| shader.stage == stage);
        let (vertex, fragment) = (find(Stage::VERTEX), find(Stage::FRAGMENT));
        let Some(vertex) = vertex.filter(|_| shaders.len() == 1 + usize::from(fragment.is_some()))
        else {
            let stages: Vec<_> = shaders.iter().map(|shader| shader.stage).collect();
            return Err(pipe::Error::Unsupported(format!("a pipeline of stages {stages:?}")).into());
        };
        state.fixed.retain(|piece| !dynamic.contains(&dynamic_name(piece)));
        let desc = pipe::GraphicsDesc {
            sets: &layout.sets,
            vertex: vertex.source(),
            fragment: fragment.map(ShaderStage::source),
            state,
        };
        Ok(Self::Graphics(pipe::GraphicsProgram::new(&device.pipe, &desc, lookup)?))
    }
}

/// The name by which a pipeline leaves this piece of state to commands.
fn dynamic_name(state: &State) -> vk::DynamicState {
    use vk::DynamicState as Name;
    match state {
        State::Viewport(_) => Name::VIEWPORT,
        State::Scissor(_) => Name::SCISSOR,
        State::LineWidth(_) => Name::LINE_WIDTH,
        State::DepthBiasEnable(_) => Name::DEPTH_BIAS_ENABLE,
        State::DepthBias { .. } => Name::DEPTH_BIAS,
        State::BlendConstants(_) => Name::BLEND_CONSTANTS,
        State::CullMode(_) => Name::CULL_MODE,
        State::FrontFace(_) => Name::FRONT_FACE,
        State::Topology(_) => Name::PRIMITIVE_TOPOLOGY,
        State::PrimitiveRestart(_) => Name::PRIMITIVE_RESTART_ENABLE,
        State::RasterizerDiscard(_) => Name::RASTERIZER_DISCARD_ENABLE,
        State::DepthTest(_) => Name::DEPTH_TEST_ENABLE,
        State::DepthWrite(_) => Name::DEPTH_WRITE_ENABLE,
        State::DepthCompare(_) => Name::DEPTH_COMPARE_OP,
        State::StencilTest(_) => Name::STENCIL_TEST_ENABLE,
        State::StencilOps { .. } => Name::STENCIL_OP,
        State::StencilCompareMask(..) => Name::STENCIL_COMPARE_MASK,
        State::StencilWriteMask(..) => Name::STENCIL_WRITE_MASK,
        State::StencilReference(..) => Name::STENCIL_REFERENCE,
        State::VertexStride { .. } => Name::VERTEX_INPUT_BINDING_STRIDE,
    }
}
