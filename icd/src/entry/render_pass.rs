//! Render passes and framebuffers.

use std::sync::Arc;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{
    AttachmentDesc, CommandBuffer, Framebuffer, ImageView, PassInstance, RenderPass, Subpass,
    SubpassDependency,
};

use super::{Device, clear_value, stages};
use crate::ffi::{Callbacks, In, Object, Out, Parent, find, slice};

/// `None` for `VK_ATTACHMENT_UNUSED` and `VK_SUBPASS_EXTERNAL`, which are the same number.
fn index(number: u32) -> Option<usize> {
    (number != vk::ATTACHMENT_UNUSED).then_some(number as usize)
}

/// Both forms of a render pass describe their attachments with the same fields.
macro_rules! attachments {
    ($info:ident) => {
        Vec::from_iter(slice($info.p_attachments, $info.attachment_count).iter().map(|it| {
            AttachmentDesc {
                format: it.format,
                may_alias: it.flags.contains(vk::AttachmentDescriptionFlags::MAY_ALIAS),
                load: it.load_op,
                store: it.store_op,
                stencil_load: it.stencil_load_op,
                stencil_store: it.stencil_store_op,
            }
        }))
    };
}

pub(crate) fn create(
    device: Parent<Device>,
    info: In<vk::RenderPassCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::RenderPass>,
) -> VkResult<()> {
    let dependency = |it: &vk::SubpassDependency| SubpassDependency {
        src_subpass: index(it.src_subpass),
        dst_subpass: index(it.dst_subpass),
        src_stages: stages(it.src_stage_mask),
        dst_stages: stages(it.dst_stage_mask),
    };
    // SAFETY: valid usage.
    let pass = unsafe {
        let multiview = find::<vk::RenderPassMultiviewCreateInfo>(info.p_next);
        let view_masks = multiview.map_or(&[][..], |it| slice(it.p_view_masks, it.subpass_count));
        let indices = |references: *const vk::AttachmentReference, count| {
            slice(references, count).iter().map(|it| index(it.attachment)).collect()
        };
        let subpass = |(number, it): (usize, &vk::SubpassDescription)| Subpass {
            view_mask: view_masks.get(number).copied().unwrap_or(0),
            inputs: indices(it.p_input_attachments, it.input_attachment_count),
            colors: indices(it.p_color_attachments, it.color_attachment_count),
            resolves: indices(it.p_resolve_attachments, it.color_attachment_count),
            depth_stencil: it
                .p_depth_stencil_attachment
                .as_ref()
                .and_then(|it| index(it.attachment)),
            depth_stencil_resolve: None,
        };
        RenderPass {
            attachments: attachments!(info),
            subpasses: slice(info.p_subpasses, info.subpass_count)
                .iter()
                .enumerate()
                .map(subpass)
                .collect(),
            dependencies: slice(info.p_dependencies, info.dependency_count)
                .iter()
                .map(dependency)
                .collect(),
        }
    };
    device.create(Arc::new(pass), callbacks, out)
}

pub(crate) fn create2(
    device: Parent<Device>,
    info: In<vk::RenderPassCreateInfo2>,
    callbacks: Callbacks,
    out: Out<vk::RenderPass>,
) -> VkResult<()> {
    // SAFETY: valid usage.
    let pass = unsafe {
        let dependency = |it: &vk::SubpassDependency2| {
            let barrier = find::<vk::MemoryBarrier2>(it.p_next);
            SubpassDependency {
                src_subpass: index(it.src_subpass),
                dst_subpass: index(it.dst_subpass),
                src_stages: barrier.map_or(stages(it.src_stage_mask), |it| it.src_stage_mask),
                dst_stages: barrier.map_or(stages(it.dst_stage_mask), |it| it.dst_stage_mask),
            }
        };
        RenderPass {
            attachments: attachments!(info),
            subpasses: slice(info.p_subpasses, info.subpass_count)
                .iter()
                .map(|it| subpass2(it))
                .collect(),
            dependencies: slice(info.p_dependencies, info.dependency_count)
                .iter()
                .map(dependency)
                .collect(),
        }
    };
    device.create(Arc::new(pass), callbacks, out)
}

/// # Safety
/// `info` must follow valid usage.
unsafe fn subpass2(info: &vk::SubpassDescription2) -> Subpass {
    use vk::ImageAspectFlags as Aspects;
    let resolved =
        |mode, aspect| if mode == vk::ResolveModeFlags::NONE { Aspects::empty() } else { aspect };
    // SAFETY: the caller's promise.
    unsafe {
        let indices = |references: *const vk::AttachmentReference2, count| {
            slice(references, count).iter().map(|it| index(it.attachment)).collect()
        };
        let resolve = |it: &vk::SubpassDescriptionDepthStencilResolve| {
            let aspects = resolved(it.depth_resolve_mode, Aspects::DEPTH)
                | resolved(it.stencil_resolve_mode, Aspects::STENCIL);
            Some((index(it.p_depth_stencil_resolve_attachment.as_ref()?.attachment)?, aspects))
        };
        Subpass {
            view_mask: info.view_mask,
            inputs: indices(info.p_input_attachments, info.input_attachment_count),
            colors: indices(info.p_color_attachments, info.color_attachment_count),
            resolves: indices(info.p_resolve_attachments, info.color_attachment_count),
            depth_stencil: info
                .p_depth_stencil_attachment
                .as_ref()
                .and_then(|it| index(it.attachment)),
            depth_stencil_resolve: find(info.p_next).and_then(resolve),
        }
    }
}

pub(crate) fn get_granularity(_: &Device, _: &Arc<RenderPass>, out: Out<vk::Extent2D>) {
    out.set(RenderPass::GRANULARITY);
}

pub(crate) fn create_framebuffer(
    device: Parent<Device>,
    info: In<vk::FramebufferCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::Framebuffer>,
) -> VkResult<()> {
    let is_imageless = info.flags.contains(vk::FramebufferCreateFlags::IMAGELESS);
    // SAFETY: valid usage.
    let views =
        unsafe { views(info.p_attachments, if is_imageless { 0 } else { info.attachment_count }) };
    device.create(Framebuffer { views, layers: info.layers }, callbacks, out)
}

/// # Safety
/// There must be `count` live handles at `handles`.
unsafe fn views(handles: *const vk::ImageView, count: u32) -> Vec<ImageView> {
    // SAFETY: the caller's promise.
    unsafe {
        slice(handles, count).iter().map(|&handle| ImageView::borrow(handle).clone()).collect()
    }
}

pub(crate) fn cmd_begin(
    commands: &mut CommandBuffer,
    info: In<vk::RenderPassBeginInfo>,
    _: vk::SubpassContents,
) {
    // SAFETY: the handles are live, and the application has set the clear value of each aspect that
    // the pass clears. Vulkan ignores the others.
    let instance = unsafe {
        let framebuffer = Framebuffer::borrow(info.framebuffer);
        let views = match find::<vk::RenderPassAttachmentBeginInfo>(info.p_next) {
            Some(it) if it.attachment_count > 0 => views(it.p_attachments, it.attachment_count),
            _ => framebuffer.views.clone(),
        };
        let pass = Arc::<RenderPass>::borrow(info.render_pass);
        let attachments = pass.attachments.iter().take(info.clear_value_count as usize);
        let clear_values = attachments.enumerate().map(|(nth, attachment)| {
            clear_value::decode(info.p_clear_values.wrapping_add(nth), attachment.cleared_aspects())
        });
        PassInstance::new(pass, views, framebuffer.layers, info.render_area, clear_values.collect())
    };
    commands.begin_render_pass(instance);
}

pub(crate) fn cmd_next_subpass(commands: &mut CommandBuffer, _: vk::SubpassContents) {
    commands.next_subpass();
}

pub(crate) fn cmd_end(commands: &mut CommandBuffer) {
    commands.end_pass();
}

pub(crate) fn cmd_begin2(
    commands: &mut CommandBuffer,
    info: In<vk::RenderPassBeginInfo>,
    subpass: In<vk::SubpassBeginInfo>,
) {
    cmd_begin(commands, info, subpass.contents);
}

pub(crate) fn cmd_next_subpass2(
    commands: &mut CommandBuffer,
    _: In<vk::SubpassBeginInfo>,
    _: In<vk::SubpassEndInfo>,
) {
    commands.next_subpass();
}

pub(crate) fn cmd_end2(commands: &mut CommandBuffer, _: In<vk::SubpassEndInfo>) {
    commands.end_pass();
}
