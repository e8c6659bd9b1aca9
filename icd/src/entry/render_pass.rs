//! Render passes and framebuffers.

use std::sync::Arc;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{
    AttachmentDesc, CommandBuffer, Dependency, Framebuffer, ImageView, PassInstance, RenderPass,
    Subpass,
};

use super::{Device, stages};
use crate::ffi::{Callbacks, In, Object, Out, Parent, slice};

/// `None` for `VK_ATTACHMENT_UNUSED` and `VK_SUBPASS_EXTERNAL`, which are the same number.
fn index(number: u32) -> Option<usize> {
    (number != vk::ATTACHMENT_UNUSED).then_some(number as usize)
}

pub(crate) fn create(
    device: Parent<Device>,
    info: In<vk::RenderPassCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::RenderPass>,
) -> VkResult<()> {
    let attachment = |it: &vk::AttachmentDescription| AttachmentDesc {
        format: it.format,
        may_alias: it.flags.contains(vk::AttachmentDescriptionFlags::MAY_ALIAS),
        load: it.load_op,
        store: it.store_op,
        stencil_load: it.stencil_load_op,
        stencil_store: it.stencil_store_op,
    };
    let dependency = |it: &vk::SubpassDependency| Dependency {
        src_subpass: index(it.src_subpass),
        dst_subpass: index(it.dst_subpass),
        src_stages: stages(it.src_stage_mask),
        dst_stages: stages(it.dst_stage_mask),
    };
    // SAFETY: valid usage.
    let pass = unsafe {
        let indices = |references: *const vk::AttachmentReference, count| {
            slice(references, count).iter().map(|it| index(it.attachment)).collect()
        };
        let subpass = |it: &vk::SubpassDescription| Subpass {
            inputs: indices(it.p_input_attachments, it.input_attachment_count),
            colors: indices(it.p_color_attachments, it.color_attachment_count),
            resolves: indices(it.p_resolve_attachments, it.color_attachment_count),
            depth_stencil: it
                .p_depth_stencil_attachment
                .as_ref()
                .and_then(|it| index(it.attachment)),
            ..Default::default()
        };
        RenderPass {
            attachments: slice(info.p_attachments, info.attachment_count)
                .iter()
                .map(attachment)
                .collect(),
            subpasses: slice(info.p_subpasses, info.subpass_count).iter().map(subpass).collect(),
            dependencies: slice(info.p_dependencies, info.dependency_count)
                .iter()
                .map(dependency)
                .collect(),
        }
    };
    device.create(Arc::new(pass), callbacks, out)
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
    // SAFETY: valid usage.
    let views = unsafe { views(info.p_attachments, info.attachment_count) };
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
    // SAFETY: valid usage. A clear value is four words, whichever member the application set.
    let instance = unsafe {
        let framebuffer = Framebuffer::borrow(info.framebuffer);
        let clear_values = slice(info.p_clear_values, info.clear_value_count);
        PassInstance::new(
            Object::borrow(info.render_pass),
            framebuffer.views.clone(),
            framebuffer.layers,
            info.render_area,
            clear_values.iter().map(|value| value.color.uint32).collect(),
        )
    };
    commands.begin_render_pass(instance);
}

pub(crate) fn cmd_next_subpass(commands: &mut CommandBuffer, _: vk::SubpassContents) {
    commands.next_subpass();
}

pub(crate) fn cmd_end(commands: &mut CommandBuffer) {
    commands.end_render_pass();
}
