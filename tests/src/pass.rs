//! Render passes, each with its framebuffer.

use ash::vk;

use crate::{Gpu, Image};

/// How an attachment starts a pass.
#[derive(Clone, Copy, Debug)]
pub enum Load {
    Keep,
    Color([f32; 4]),
    /// For integer formats.
    Bits([u32; 4]),
    DepthStencil(f32, u32),
}

/// What a pass leaves in memory.
#[derive(Clone, Copy, Debug)]
pub enum PassEnd<'a> {
    StoreAll,
    StoreColors,
    /// Only the mean of the one colour attachment's samples, in this image.
    Resolve(&'a Image),
}

pub struct Pass {
    pub raw: vk::RenderPass,
    pub framebuffer: vk::Framebuffer,
    /// The whole framebuffer, until a test narrows it.
    pub area: vk::Rect2D,
    pub(crate) clear_values: Vec<vk::ClearValue>,
    pub(crate) color_count: usize,
    pub(crate) samples: vk::SampleCountFlags,
}

impl Gpu {
    /// Colour attachments take their locations in order. All attachments are stored.
    pub fn pass(&self, attachments: &[(&Image, Load)]) -> Pass {
        self.pass_with(attachments, PassEnd::StoreAll)
    }

    pub fn pass_with(&self, attachments: &[(&Image, Load)], end: PassEnd<'_>) -> Pass {
        let layout = vk::ImageLayout::GENERAL;
        let (mut colors, mut depth) = (Vec::new(), None);
        for ((image, _), attachment) in attachments.iter().zip(0..) {
            match image.desc.aspects() {
                vk::ImageAspectFlags::COLOR => {
                    colors.push(vk::AttachmentReference { attachment, layout })
                }
                _ => depth = Some(vk::AttachmentReference { attachment, layout }),
            }
        }
        let mut subpass = [vk::SubpassDescription::default().color_attachments(&colors)];
        if let Some(depth) = &depth {
            subpass[0] = subpass[0].depth_stencil_attachment(depth);
        }
        let mut described: Vec<_> =
            attachments.iter().map(|&(image, load)| describe(image, load, end)).collect();
        let mut attachments = attachments.to_vec();
        let resolve = [vk::AttachmentReference { attachment: attachments.len() as u32, layout }];
        if let PassEnd::Resolve(image) = end {
            subpass[0] = subpass[0].resolve_attachments(&resolve);
            let stored = describe(image, Load::Keep, PassEnd::StoreAll);
            described.push(stored.load_op(vk::AttachmentLoadOp::DONT_CARE));
            attachments.push((image, Load::Keep));
        }
        let info = vk::RenderPassCreateInfo::default().attachments(&described).subpasses(&subpass);
        let created = unsafe { self.device.create_render_pass(&info, None) };
        self.with_framebuffer(created, &attachments, colors.len())
    }

    /// Draws to a multisampled image, which is not stored, and resolves some of its aspects to
    /// another. Needs Vulkan 1.2.
    pub fn resolving_pass(
        &self,
        attachments: [(&Image, Load); 2],
        aspects: vk::ImageAspectFlags,
    ) -> Pass {
        use vk::{
            AttachmentStoreOp as Store, ImageAspectFlags as Aspect, ResolveModeFlags as Mode,
        };
        let layout = vk::ImageLayout::GENERAL;
        let described = [(0, Store::DONT_CARE), (1, Store::STORE)].map(|(index, store)| {
            let old = describe(attachments[index].0, attachments[index].1, PassEnd::StoreAll);
            let new = vk::AttachmentDescription2::default().format(old.format).samples(old.samples);
            let new = new.load_op(old.load_op).stencil_load_op(old.load_op).initial_layout(layout);
            new.store_op(store).stencil_store_op(store).final_layout(layout)
        });
        let [from, to] = [0, 1]
            .map(|index| [vk::AttachmentReference2::default().attachment(index).layout(layout)]);
        let mode = |aspect| if aspects.contains(aspect) { Mode::SAMPLE_ZERO } else { Mode::NONE };
        let mut resolve = vk::SubpassDescriptionDepthStencilResolve::default()
            .depth_resolve_mode(mode(Aspect::DEPTH))
            .stencil_resolve_mode(mode(Aspect::STENCIL))
            .depth_stencil_resolve_attachment(&to[0]);
        let subpass = vk::SubpassDescription2::default();
        let subpass = [match aspects {
            Aspect::COLOR => subpass.color_attachments(&from).resolve_attachments(&to),
            _ => subpass.depth_stencil_attachment(&from[0]).push_next(&mut resolve),
        }];
        let info = vk::RenderPassCreateInfo2::default().attachments(&described).subpasses(&subpass);
        let created = unsafe { self.device.create_render_pass2(&info, None) };
        self.with_framebuffer(created, &attachments, usize::from(aspects == Aspect::COLOR))
    }

    /// Subpass `n` draws to the `n`th image, and reads the one before as its input attachment. All
    /// are cleared, and only the last is stored.
    pub fn chained_pass(&self, images: &[&Image]) -> Pass {
        use vk::{AccessFlags as Mask, PipelineStageFlags as Stage};
        let (layout, count) = (vk::ImageLayout::GENERAL, images.len() as u32);
        let attachments = Vec::from_iter(images.iter().map(|&it| (it, Load::Color([0.0; 4]))));
        let described = Vec::from_iter((1..).zip(&attachments).map(|(nth, &(image, load))| {
            let stores = [vk::AttachmentStoreOp::DONT_CARE, vk::AttachmentStoreOp::STORE];
            let desc = describe(image, load, PassEnd::StoreAll);
            desc.initial_layout(vk::ImageLayout::UNDEFINED)
                .store_op(stores[usize::from(nth == count)])
        }));
        let all = Vec::from_iter(
            (0..count).map(|attachment| vk::AttachmentReference { attachment, layout }),
        );
        let subpasses = Vec::from_iter((0..all.len()).map(|nth| {
            let subpass = vk::SubpassDescription::default().color_attachments(&all[nth..=nth]);
            subpass.input_attachments(&all[nth.saturating_sub(1)..nth])
        }));
        let dependencies = Vec::from_iter((1..count).map(|nth| vk::SubpassDependency {
            src_subpass: nth - 1,
            dst_subpass: nth,
            src_stage_mask: Stage::COLOR_ATTACHMENT_OUTPUT,
            dst_stage_mask: Stage::FRAGMENT_SHADER | Stage::COLOR_ATTACHMENT_OUTPUT,
            src_access_mask: Mask::COLOR_ATTACHMENT_WRITE,
            dst_access_mask: Mask::INPUT_ATTACHMENT_READ | Mask::COLOR_ATTACHMENT_WRITE,
            dependency_flags: vk::DependencyFlags::BY_REGION,
        }));
        let info = vk::RenderPassCreateInfo::default().attachments(&described);
        let info = info.subpasses(&subpasses).dependencies(&dependencies);
        self.with_framebuffer(
            unsafe { self.device.create_render_pass(&info, None) },
            &attachments,
            1,
        )
    }

    fn with_framebuffer(
        &self,
        created: ash::prelude::VkResult<vk::RenderPass>,
        attachments: &[(&Image, Load)],
        color_count: usize,
    ) -> Pass {
        let raw = self.own(created, ash::Device::destroy_render_pass);
        let first = attachments[0].0.desc;
        let [width, height, _] = first.size;
        let views: Vec<_> = attachments.iter().map(|(image, _)| image.view).collect();
        let info = vk::FramebufferCreateInfo::default().render_pass(raw).attachments(&views);
        let info = info.width(width).height(height).layers(first.layers);
        let created = unsafe { self.device.create_framebuffer(&info, None) };
        Pass {
            raw,
            framebuffer: self.own(created, ash::Device::destroy_framebuffer),
            area: vk::Extent2D { width, height }.into(),
            clear_values: attachments.iter().map(|&(_, load)| clear_value(load)).collect(),
            color_count,
            samples: first.samples,
        }
    }
}

fn describe(image: &Image, load: Load, end: PassEnd<'_>) -> vk::AttachmentDescription {
    let load_op = match load {
        Load::Keep => vk::AttachmentLoadOp::LOAD,
        _ => vk::AttachmentLoadOp::CLEAR,
    };
    let store_op = match (end, image.desc.aspects()) {
        (PassEnd::StoreAll, _) | (PassEnd::StoreColors, vk::ImageAspectFlags::COLOR) => {
            vk::AttachmentStoreOp::STORE
        }
        _ => vk::AttachmentStoreOp::DONT_CARE,
    };
    vk::AttachmentDescription::default()
        .format(image.desc.format)
        .samples(image.desc.samples)
        .load_op(load_op)
        .stencil_load_op(load_op)
        .store_op(store_op)
        .stencil_store_op(store_op)
        .initial_layout(vk::ImageLayout::GENERAL)
        .final_layout(vk::ImageLayout::GENERAL)
}

fn clear_value(load: Load) -> vk::ClearValue {
    match load {
        Load::Keep => vk::ClearValue::default(),
        Load::Color(float32) => vk::ClearValue { color: vk::ClearColorValue { float32 } },
        Load::Bits(uint32) => vk::ClearValue { color: vk::ClearColorValue { uint32 } },
        Load::DepthStencil(depth, stencil) => {
            vk::ClearValue { depth_stencil: vk::ClearDepthStencilValue { depth, stencil } }
        }
    }
}
