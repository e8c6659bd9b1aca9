//! Pipeline layouts and pipelines.

use std::borrow::Cow;
use std::sync::Arc;

use ash::{prelude::VkResult, vk};
use embla_compiler::abi::SubgroupSize;

use super::{Device, Error, GraphicsState, Lookup, Robustness, SetLayout, ShaderModule};
use crate::shader::{ComputeDesc, ComputeProgram, GraphicsDesc, GraphicsPipeline, ShaderSource};

/// Push constant ranges need no record: every stage sees the one block.
pub struct PipelineLayout {
    pub sets: Vec<Arc<SetLayout>>,
}

pub struct ShaderStage<'a> {
    pub stage: vk::ShaderStageFlags,
    pub module: Cow<'a, ShaderModule>,
    pub entry: &'a str,
    /// Constant ids with their values, zero-extended.
    pub specialization: Vec<(u32, u64)>,
    pub required_subgroup_size: Option<u32>,
    pub robustness: Robustness,
}

impl ShaderStage<'_> {
    fn source(&self) -> ShaderSource<'_> {
        ShaderSource {
            module: &self.module,
            entry: self.entry,
            specialization: &self.specialization,
        }
    }
}

pub enum Pipeline {
    Graphics(Arc<GraphicsPipeline>),
    Compute(Arc<ComputeProgram>),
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
        let desc = ComputeDesc {
            sets: &layout.sets,
            shader: shader.source(),
            subgroup_size,
            robustness: shader.robustness,
        };
        Ok(Self::Compute(ComputeProgram::new(&device.library, &desc, lookup)?))
    }

    /// `state` may hold values for pieces that are `dynamic`, which then count for nothing.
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
            return Err(Error::Unsupported(format!("a pipeline of stages {stages:?}")).into());
        };
        dynamic.iter().for_each(|&name| state.make_dynamic(name));
        let desc = GraphicsDesc {
            sets: &layout.sets,
            vertex: vertex.source(),
            fragment: fragment.map(ShaderStage::source),
            state,
            robustness: shaders
                .iter()
                .map(|it| it.robustness)
                .fold(vertex.robustness, Robustness::with),
        };
        Ok(Self::Graphics(GraphicsPipeline::new(&device.library, desc, lookup)?))
    }
}
