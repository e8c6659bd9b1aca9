//! A render pass whose second subpass reads what its first drew.

use embla_tests::{Access, Bindings, Gpu, GraphicsDesc, Image, Load, Pass, Resource, vk};

use super::rig::spirv;

const LAYOUT: vk::ImageLayout = vk::ImageLayout::GENERAL;

pub(super) struct Subpasses<'a> {
    /// The first subpass's attachments, which are neither loaded nor stored.
    pub(super) inputs: &'a [Image],
    /// Its draws of three vertices, each with its push constants.
    pub(super) draws: &'a [(GraphicsDesc<'a>, [f32; 5])],
    /// The second's fragment shader, which has a binding for each aspect of each input.
    pub(super) reader: &'a [u32],
    pub(super) result: &'a Image,
    pub(super) dependency: vk::DependencyFlags,
}

fn is_colour(image: &Image) -> bool {
    image.desc.aspects() == vk::ImageAspectFlags::COLOR
}

impl Subpasses<'_> {
    pub(super) fn run(&self, gpu: &Gpu) {
        let pass = self.pass(gpu);
        let colours = self.inputs.iter().filter(|image| is_colour(image)).count();
        let write = |&(desc, constants): &(GraphicsDesc<'_>, _)| {
            let targets = vec![desc.target; colours];
            let desc = GraphicsDesc { blend: desc.blend.attachments(&targets), ..desc };
            (gpu.graphics_pipeline(&pass, gpu.bindings(&[]), desc), constants)
        };
        let writers = Vec::from_iter(self.draws.iter().map(write));
        let cover = spirv!("cover.vert");
        let desc = GraphicsDesc { subpass: 1, ..GraphicsDesc::new(cover, self.reader) };
        let reader = gpu.graphics_pipeline(&pass, self.bindings(gpu), desc);
        gpu.run(|commands| {
            let draw = |(pipeline, constants): &(_, [f32; 5])| {
                commands.bind(pipeline);
                commands.push(pipeline, constants);
                commands.draw(3);
            };
            commands.render(&pass, || {
                writers.iter().for_each(draw);
                // SAFETY: the pass is in the first of its two subpasses.
                unsafe { gpu.device.cmd_next_subpass(commands.raw, vk::SubpassContents::INLINE) };
                draw(&(reader, [0.0; 5]));
            });
        });
    }

    fn pass(&self, gpu: &Gpu) -> Pass {
        let images = Vec::from_iter(self.inputs.iter().chain([self.result]));
        let describe = |image: &&Image| {
            let desc = vk::AttachmentDescription::default().format(image.desc.format);
            let desc = desc.samples(image.desc.samples).final_layout(LAYOUT);
            let (load, store) = (vk::AttachmentLoadOp::DONT_CARE, vk::AttachmentStoreOp::DONT_CARE);
            let desc = desc.load_op(load).stencil_load_op(load).stencil_store_op(store);
            let is_result = image.raw == self.result.raw;
            desc.store_op(if is_result { vk::AttachmentStoreOp::STORE } else { store })
        };
        let attachments = Vec::from_iter(images.iter().map(describe));
        let refer = |index| vk::AttachmentReference { attachment: index as u32, layout: LAYOUT };
        let inputs = Vec::from_iter((0..self.inputs.len()).map(refer));
        let (colours, depth): (Vec<_>, Vec<_>) =
            inputs.iter().partition(|it| is_colour(images[it.attachment as usize]));
        let (result, subpass) = ([refer(inputs.len())], vk::SubpassDescription::default());
        let first = subpass.color_attachments(&colours);
        let subpasses = [
            depth.first().map_or(first, |depth| first.depth_stencil_attachment(depth)),
            subpass.input_attachments(&inputs).color_attachments(&result),
        ];
        let dependencies = [vk::SubpassDependency::default()
            .dst_subpass(1)
            .src_stage_mask(Access::ATTACHMENTS.stages)
            .src_access_mask(Access::ATTACHMENTS.mask)
            .dst_stage_mask(vk::PipelineStageFlags::FRAGMENT_SHADER)
            .dst_access_mask(vk::AccessFlags::INPUT_ATTACHMENT_READ)
            .dependency_flags(self.dependency)];
        let info = vk::RenderPassCreateInfo::default().attachments(&attachments);
        let info = info.subpasses(&subpasses).dependencies(&dependencies);

        let mut pass = gpu.pass(&[(self.result, Load::Keep)]);
        let (views, extent) = (Vec::from_iter(images.iter().map(|it| it.view)), pass.area.extent);
        // SAFETY: the views are live, of one size, and as their attachments describe them.
        unsafe {
            let created = gpu.device.create_render_pass(&info, None);
            pass.raw = gpu.own(created, ash::Device::destroy_render_pass);
            let info = vk::FramebufferCreateInfo::default().render_pass(pass.raw).layers(1);
            let info = info.attachments(&views).width(extent.width).height(extent.height);
            let created = gpu.device.create_framebuffer(&info, None);
            pass.framebuffer = gpu.own(created, ash::Device::destroy_framebuffer);
        }
        pass
    }

    fn bindings(&self, gpu: &Gpu) -> Bindings {
        use vk::ImageAspectFlags as Aspect;
        let mut inputs = Vec::new();
        for Image { raw, desc, .. } in self.inputs {
            let info = vk::ImageViewCreateInfo::default().image(*raw).view_type(desc.view_type);
            let aspects = [Aspect::COLOR, Aspect::DEPTH, Aspect::STENCIL].into_iter();
            inputs.extend(aspects.filter(|&it| desc.aspects().contains(it)).map(|aspect| {
                let range = desc.range().aspect_mask(aspect);
                Resource::Input(gpu.view(&info.format(desc.format).subresource_range(range)))
            }));
        }
        gpu.bindings(&inputs)
    }
}
