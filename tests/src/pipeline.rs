//! Compute and graphics pipelines.

use ash::vk;

use crate::{Bindings, Gpu, Pass, Resource};

#[derive(Clone, Copy, Debug)]
pub struct Pipeline {
    pub raw: vk::Pipeline,
    pub bind_point: vk::PipelineBindPoint,
    /// What [`Commands::bind`](crate::Commands::bind) binds with it.
    pub bindings: Bindings,
}

/// What the creation of either kind of pipeline can be given.
#[derive(Clone, Copy, Debug, Default)]
pub struct Creation {
    pub cache: vk::PipelineCache,
    pub flags: vk::PipelineCreateFlags,
}

/// The viewport and scissor are dynamic, and start out as the pass's area.
#[derive(Clone, Copy)]
pub struct GraphicsDesc<'a> {
    pub vertex: &'a [u32],
    /// The tessellation and geometry shaders.
    pub between: &'a [(vk::ShaderStageFlags, &'a [u32])],
    pub patch_size: u32,
    pub fragment: Option<&'a [u32]>,
    pub vertex_buffers: &'a [vk::VertexInputBindingDescription],
    pub attributes: &'a [vk::VertexInputAttributeDescription],
    pub assembly: vk::PipelineInputAssemblyStateCreateInfo<'a>,
    pub raster: vk::PipelineRasterizationStateCreateInfo<'a>,
    /// The sample count comes from the pass.
    pub multisample: vk::PipelineMultisampleStateCreateInfo<'a>,
    pub depth_stencil: vk::PipelineDepthStencilStateCreateInfo<'a>,
    /// For every target, unless `blend` lists its own attachments.
    pub target: vk::PipelineColorBlendAttachmentState,
    pub blend: vk::PipelineColorBlendStateCreateInfo<'a>,
    pub more_dynamic: &'a [vk::DynamicState],
    pub subpass: u32,
    pub creation: Creation,
}

impl<'a> GraphicsDesc<'a> {
    /// Triangle lists with no vertex input, culling, depth test or blending.
    pub fn new(vertex: &'a [u32], fragment: &'a [u32]) -> Self {
        Self {
            vertex,
            between: &[],
            patch_size: 3,
            fragment: Some(fragment),
            vertex_buffers: &[],
            attributes: &[],
            assembly: vk::PipelineInputAssemblyStateCreateInfo::default()
                .topology(vk::PrimitiveTopology::TRIANGLE_LIST),
            raster: vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0),
            multisample: Default::default(),
            depth_stencil: Default::default(),
            target: vk::PipelineColorBlendAttachmentState::default()
                .color_write_mask(vk::ColorComponentFlags::RGBA),
            blend: Default::default(),
            more_dynamic: &[],
            subpass: 0,
            creation: Creation::default(),
        }
    }

    pub fn with_depth_test(mut self, compare: vk::CompareOp) -> Self {
        let state = self.depth_stencil.depth_test_enable(true).depth_write_enable(true);
        self.depth_stencil = state.depth_compare_op(compare);
        self
    }
}

impl Gpu {
    /// The `main` of a module.
    pub fn stage(
        &self,
        stage: vk::ShaderStageFlags,
        spirv: &[u32],
    ) -> vk::PipelineShaderStageCreateInfo<'static> {
        let info = vk::ShaderModuleCreateInfo::default().code(spirv);
        let created = unsafe { self.device.create_shader_module(&info, None) };
        let module = self.own(created, ash::Device::destroy_shader_module);
        vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(c"main")
    }

    pub fn compute_pipeline(&self, spirv: &[u32], bindings: Bindings) -> Pipeline {
        self.compute_pipeline_with(spirv, bindings, Creation::default())
    }

    pub fn compute_pipeline_with(
        &self,
        spirv: &[u32],
        bindings: Bindings,
        Creation { cache, flags }: Creation,
    ) -> Pipeline {
        let stage = self.stage(vk::ShaderStageFlags::COMPUTE, spirv);
        let info = vk::ComputePipelineCreateInfo::default().flags(flags);
        let info = [info.stage(stage).layout(bindings.layout)];
        let created = unsafe { self.device.create_compute_pipelines(cache, &info, None) };
        self.own_pipeline(created, vk::PipelineBindPoint::COMPUTE, bindings)
    }

    pub fn graphics_pipeline(
        &self,
        pass: &Pass,
        bindings: Bindings,
        desc: GraphicsDesc<'_>,
    ) -> Pipeline {
        let mut stages = vec![self.stage(vk::ShaderStageFlags::VERTEX, desc.vertex)];
        stages.extend(desc.between.iter().map(|&(stage, spirv)| self.stage(stage, spirv)));
        stages.extend(desc.fragment.map(|spirv| self.stage(vk::ShaderStageFlags::FRAGMENT, spirv)));
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(desc.vertex_buffers)
            .vertex_attribute_descriptions(desc.attributes);
        let viewport =
            vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
        let patches = vk::PipelineTessellationStateCreateInfo::default()
            .patch_control_points(desc.patch_size);
        let multisample = desc.multisample.rasterization_samples(pass.samples);
        let targets = vec![desc.target; pass.color_count];
        let blend = match desc.blend.attachment_count {
            0 => desc.blend.attachments(&targets),
            _ => desc.blend,
        };
        let states =
            [&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR], desc.more_dynamic].concat();
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&states);
        let info = [vk::GraphicsPipelineCreateInfo::default()
            .flags(desc.creation.flags)
            .stages(&stages)
            .vertex_input_state(&input)
            .input_assembly_state(&desc.assembly)
            .tessellation_state(&patches)
            .viewport_state(&viewport)
            .rasterization_state(&desc.raster)
            .multisample_state(&multisample)
            .depth_stencil_state(&desc.depth_stencil)
            .color_blend_state(&blend)
            .dynamic_state(&dynamic)
            .layout(bindings.layout)
            .render_pass(pass.raw)
            .subpass(desc.subpass)];
        let created =
            unsafe { self.device.create_graphics_pipelines(desc.creation.cache, &info, None) };
        self.own_pipeline(created, vk::PipelineBindPoint::GRAPHICS, bindings)
    }

    fn own_pipeline(
        &self,
        created: Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>,
        bind_point: vk::PipelineBindPoint,
        bindings: Bindings,
    ) -> Pipeline {
        let created = created.map(|pipelines| pipelines[0]).map_err(|(_, error)| error);
        Pipeline { raw: self.own(created, ash::Device::destroy_pipeline), bind_point, bindings }
    }

    /// Runs a compute shader once, and waits for it.
    pub fn dispatch(&self, spirv: &[u32], resources: &[Resource<'_>], groups: [u32; 3]) {
        let pipeline = self.compute_pipeline(spirv, self.bindings(resources));
        self.run(|commands| {
            commands.bind(&pipeline);
            commands.dispatch(groups);
        });
    }
}
