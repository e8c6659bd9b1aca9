//! A frame's pass as a render pass, with its transient attachments and its pipelines.

use std::collections::HashMap;

use anyhow::Result;
use embla_tests::vk::{ImageLayout as Layout, SampleCountFlags as Samples};
use embla_tests::{Access, Gpu, Image, ImageDesc, ImageUsage, shader, vk};

use crate::frames::{BLEND_CONSTANT, Batch, Blend, CLEAR_COLOR, G_BUFFER, Pass};
use crate::vulkan::memory::Memory;
use crate::vulkan::sets::Sets;
use crate::vulkan::vertices;

pub(super) struct ReadyPass {
    pub(super) raw: vk::RenderPass,
    /// One, or one for each screen.
    pub(super) framebuffers: Vec<vk::Framebuffer>,
    pub(super) clear_values: Vec<vk::ClearValue>,
    /// One for each batch of the first subpass.
    pub(super) pipelines: Vec<vk::Pipeline>,
    /// The second subpass's pipeline and input attachments.
    pub(super) lighting: Option<(vk::Pipeline, vk::DescriptorSet)>,
}

pub(super) fn is_depth(desc: &ImageDesc) -> bool {
    desc.aspects() != vk::ImageAspectFlags::COLOR
}

/// The usage, layout and access of an image while it is an attachment.
pub(super) fn attached(desc: &ImageDesc) -> (ImageUsage, Layout, Access) {
    if is_depth(desc) {
        let layout = Layout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL;
        (ImageUsage::DEPTH_STENCIL_ATTACHMENT, layout, Access::DEPTH_STENCIL_ATTACHMENT)
    } else {
        (ImageUsage::COLOR_ATTACHMENT, Layout::COLOR_ATTACHMENT_OPTIMAL, Access::COLOR_ATTACHMENT)
    }
}

pub(super) struct PassBuilder<'a> {
    pub(super) gpu: &'a Gpu,
    pub(super) memory: &'a Memory<'a>,
    pub(super) sets: &'a Sets<'a>,
    /// The stages that are said to sample a pass's target.
    pub(super) readers: Access,
    /// Each shader that has been compiled, by its text.
    pub(super) stages: HashMap<String, vk::PipelineShaderStageCreateInfo<'static>>,
}

impl PassBuilder<'_> {
    pub(super) fn build(&mut self, pass: &Pass, targets: &[Image]) -> Result<ReadyPass> {
        let (gpu, target) = (self.gpu, targets[0].desc);
        let [width, height, _] = target.size;
        // The target is attachment 0, and these follow it.
        let mut formats = match (&pass.lighting, pass.samples) {
            (Some(_), _) => G_BUFFER.to_vec(),
            (None, 1) => Vec::new(),
            (None, _) => vec![target.format],
        };
        formats.extend(pass.has_depth_buffer.then_some(vk::Format::D24_UNORM_S8_UINT));
        let transient = |format| {
            let desc = ImageDesc {
                samples: Samples::from_raw(pass.samples),
                ..ImageDesc::plain(format, width, height)
            };
            let is_input = pass.lighting.is_some() && !is_depth(&desc);
            let input = if is_input { ImageUsage::INPUT_ATTACHMENT } else { ImageUsage::empty() };
            self.memory
                .image(desc.with(attached(&desc).0 | ImageUsage::TRANSIENT_ATTACHMENT | input))
        };
        let transients: Vec<_> = formats.into_iter().map(transient).collect::<Result<_>>()?;
        let all: Vec<_> = [target].into_iter().chain(transients.iter().map(|it| it.desc)).collect();
        let (raw, colors) = self.render_pass(pass, &all);

        let framebuffer = |target| {
            let views: Vec<_> =
                [target].into_iter().chain(&transients).map(|it: &Image| it.view).collect();
            let info = vk::FramebufferCreateInfo::default().render_pass(raw).attachments(&views);
            let created = unsafe {
                gpu.device.create_framebuffer(&info.width(width).height(height).layers(1), None)
            };
            gpu.own(created, ash::Device::destroy_framebuffer)
        };
        let clear_value = |desc| match is_depth(desc) {
            true => vk::ClearValue {
                depth_stencil: vk::ClearDepthStencilValue { depth: 1.0, stencil: 0 },
            },
            false => vk::ClearValue { color: vk::ClearColorValue { float32: CLEAR_COLOR } },
        };
        let info = vk::GraphicsPipelineCreateInfo::default().render_pass(raw);
        let first = info.layout(self.sets.textured.pipeline);
        let pipelines =
            pass.batches.iter().map(|it| self.pipeline(first, it, colors, pass.samples)).collect();
        let lighting = pass.lighting.as_ref().map(|batch| {
            let layout = self.sets.with_inputs;
            let inputs = [0, 1].map(|nth| (transients[nth].view, vk::Sampler::null()));
            let pipeline = self.pipeline(info.layout(layout.pipeline).subpass(1), batch, 1, 1);
            anyhow::Ok((pipeline, self.sets.of_images(layout, inputs)?))
        });
        Ok(ReadyPass {
            raw,
            framebuffers: targets.iter().map(framebuffer).collect(),
            clear_values: all.iter().map(clear_value).collect(),
            pipelines,
            lighting: lighting.transpose()?,
        })
    }

    /// Also gives the number of the first subpass's colour attachments.
    fn render_pass(&self, pass: &Pass, all: &[ImageDesc]) -> (vk::RenderPass, usize) {
        use vk::{AttachmentLoadOp as Load, AttachmentStoreOp as Store};
        let is_indirect = pass.lighting.is_some() || pass.samples > 1;
        let describe = |(nth, desc): (usize, &ImageDesc)| {
            let load = if nth == 0 && is_indirect { Load::DONT_CARE } else { Load::CLEAR };
            vk::AttachmentDescription::default()
                .format(desc.format)
                .samples(desc.samples)
                .load_op(load)
                .stencil_load_op(load)
                .store_op(if nth == 0 { Store::STORE } else { Store::DONT_CARE })
                .stencil_store_op(Store::DONT_CARE)
                .final_layout(attached(desc).1)
        };
        let attachments: Vec<_> = all.iter().enumerate().map(describe).collect();
        let reference = |nth: usize| vk::AttachmentReference {
            attachment: nth as u32,
            layout: attached(&all[nth]).1,
        };
        let (depth, colors): (Vec<_>, Vec<_>) = (usize::from(is_indirect)..all.len())
            .map(reference)
            .partition(|it| it.layout == Layout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL);
        let inputs: Vec<_> =
            colors.iter().map(|it| it.layout(Layout::SHADER_READ_ONLY_OPTIMAL)).collect();
        let target = [reference(0)];

        let mut first = vk::SubpassDescription::default().color_attachments(&colors);
        if let Some(depth) = depth.first() {
            first = first.depth_stencil_attachment(depth);
        }
        if pass.samples > 1 {
            first = first.resolve_attachments(&target);
        }
        // The last frame has drawn to the same images, and sampled them.
        let drawing = all.iter().fold(attached(&all[0]).2, |all, desc| all | attached(desc).2);
        let after_last_frame = |subpass| {
            dependency(drawing | self.readers.execution(), drawing)
                .src_subpass(vk::SUBPASS_EXTERNAL)
                .dst_subpass(subpass)
        };
        let (mut subpasses, mut dependencies) = (vec![first], vec![after_last_frame(0)]);
        if pass.lighting.is_some() {
            subpasses.push(
                vk::SubpassDescription::default()
                    .input_attachments(&inputs)
                    .color_attachments(&target),
            );
            let read = Access::new(
                vk::PipelineStageFlags::FRAGMENT_SHADER,
                vk::AccessFlags::INPUT_ATTACHMENT_READ,
            );
            let local = dependency(Access::COLOR_ATTACHMENT, read | Access::COLOR_ATTACHMENT)
                .dst_subpass(1);
            dependencies.extend([
                after_last_frame(1),
                local.dependency_flags(vk::DependencyFlags::BY_REGION),
            ]);
        }
        let info =
            vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
        let created =
            unsafe { self.gpu.device.create_render_pass(&info.dependencies(&dependencies), None) };
        (self.gpu.own(created, ash::Device::destroy_render_pass), colors.len())
    }

    fn pipeline(
        &mut self,
        info: vk::GraphicsPipelineCreateInfo<'_>,
        batch: &Batch,
        colors: usize,
        samples: u32,
    ) -> vk::Pipeline {
        let gpu = self.gpu;
        let stages = [
            (vk::ShaderStageFlags::VERTEX, "vert", &batch.vertex),
            (vk::ShaderStageFlags::FRAGMENT, "frag", &batch.fragment),
        ]
        .map(|(stage, name, text)| {
            *self
                .stages
                .entry(text.clone())
                .or_insert_with(|| gpu.stage(stage, &shader::glsl(name, text)))
        });
        let (buffers, attributes) = (vertices::buffers(), vertices::attributes());
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&buffers)
            .vertex_attribute_descriptions(&attributes);
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
            .topology(vk::PrimitiveTopology::TRIANGLE_LIST);
        let viewport =
            vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
        let cull = if batch.is_solid { vk::CullModeFlags::BACK } else { vk::CullModeFlags::NONE };
        let raster =
            vk::PipelineRasterizationStateCreateInfo::default().cull_mode(cull).line_width(1.0);
        let multisample = vk::PipelineMultisampleStateCreateInfo::default()
            .rasterization_samples(Samples::from_raw(samples));
        let depth = vk::PipelineDepthStencilStateCreateInfo::default()
            .depth_test_enable(batch.is_solid)
            .depth_write_enable(batch.blend == Blend::Opaque)
            .depth_compare_op(vk::CompareOp::LESS);
        let targets = vec![blending(batch.blend); colors];
        let blend = vk::PipelineColorBlendStateCreateInfo::default()
            .attachments(&targets)
            .blend_constants([BLEND_CONSTANT; 4]);
        let dynamic = [vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR];
        let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&dynamic);
        let info = info
            .stages(&stages)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .viewport_state(&viewport)
            .rasterization_state(&raster)
            .multisample_state(&multisample)
            .depth_stencil_state(&depth)
            .color_blend_state(&blend)
            .dynamic_state(&dynamic);
        let created =
            unsafe { gpu.device.create_graphics_pipelines(Default::default(), &[info], None) };
        gpu.own(
            created.map(|all| all[0]).map_err(|(_, error)| error),
            ash::Device::destroy_pipeline,
        )
    }
}

fn dependency(before: Access, after: Access) -> vk::SubpassDependency {
    let dependency =
        vk::SubpassDependency::default().src_stage_mask(before.stages).src_access_mask(before.mask);
    dependency.dst_stage_mask(after.stages).dst_access_mask(after.mask)
}

fn blending(blend: Blend) -> vk::PipelineColorBlendAttachmentState {
    use vk::BlendFactor as Factor;
    let plain = vk::PipelineColorBlendAttachmentState::default()
        .color_write_mask(vk::ColorComponentFlags::RGBA);
    let (new, old) = match blend {
        Blend::Opaque => return plain,
        Blend::Alpha => (Factor::SRC_ALPHA, Factor::ONE_MINUS_SRC_ALPHA),
        Blend::Constant => (Factor::CONSTANT_ALPHA, Factor::ONE_MINUS_CONSTANT_ALPHA),
    };
    let color = plain.blend_enable(true).src_color_blend_factor(new).dst_color_blend_factor(old);
    color.src_alpha_blend_factor(new).dst_alpha_blend_factor(old)
}
