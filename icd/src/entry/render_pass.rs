//! Render passes and framebuffers.

use std::sync::Arc;

use ash::{prelude::VkResult, vk};
use embla_driver::api::{
    AttachmentDesc, CommandBuffer, Framebuffer, ImageView, PassInstance, RenderPass, Subpass,
    SubpassDependency,
};

use super::{Device, clear_value, stages};
use crate::ffi::{Callbacks, In, Out, Parent};

/// `None` for `VK_ATTACHMENT_UNUSED` and `VK_SUBPASS_EXTERNAL`, which are the same number.
fn index(number: u32) -> Option<usize> {
    (number != vk::ATTACHMENT_UNUSED).then_some(number as usize)
}

/// Decodes the members that both forms of a render pass have, under the same names. `$subpass` and
/// `$dependency` then add what the form keeps elsewhere.
macro_rules! render_pass {
    ($device:ident, $info:ident, $subpass:expr, $dependency:expr) => {{
        let attachments = $info.p_attachments().each().map(|it| AttachmentDesc {
            format: it.format,
            samples: it.samples.as_raw(),
            may_alias: it.flags.contains(vk::AttachmentDescriptionFlags::MAY_ALIAS),
            initial_layout: it.initial_layout,
            load: it.load_op,
            store: it.store_op,
            stencil_load: it.stencil_load_op,
            stencil_store: it.stencil_store_op,
        });
        let subpasses = $info.p_subpasses().each().enumerate().map(|(number, it)| {
            let mut subpass = Subpass {
                view_mask: 0,
                inputs: it.p_input_attachments().each().map(|it| index(it.attachment)).collect(),
                colors: it.p_color_attachments().each().map(|it| index(it.attachment)).collect(),
                resolves: it.p_resolve_attachments().each().map(|r| index(r.attachment)).collect(),
                depth_stencil: it.p_depth_stencil_attachment().and_then(|it| index(it.attachment)),
                depth_stencil_resolve: None,
            };
            $subpass(&mut subpass, number, it);
            subpass
        });
        let dependencies = $info.p_dependencies().each().map(|it| {
            let mut dependency = SubpassDependency {
                src_subpass: index(it.src_subpass),
                dst_subpass: index(it.dst_subpass),
                src_stages: stages(it.src_stage_mask),
                dst_stages: stages(it.dst_stage_mask),
                by_region: it.dependency_flags.contains(vk::DependencyFlags::BY_REGION),
            };
            $dependency(&mut dependency, it);
            dependency
        });
        let (subpasses, dependencies) = (subpasses.collect(), dependencies.collect());
        RenderPass::new(&$device, attachments.collect(), subpasses, dependencies)
    }};
}

pub(crate) fn create(
    device: Parent<Device>,
    info: In<vk::RenderPassCreateInfo>,
    callbacks: Callbacks,
    out: Out<vk::RenderPass>,
) -> VkResult<()> {
    let multiview = info.find::<vk::RenderPassMultiviewCreateInfo>();
    let view_masks = multiview.map(|it| it.p_view_masks()).unwrap_or_default();
    let add_views = |subpass: &mut Subpass, number: usize, _| {
        subpass.view_mask = view_masks.get(number).copied().unwrap_or(0);
    };
    let keep_stages = |_: &mut SubpassDependency, _| ();
    device.create(render_pass!(device, info, add_views, keep_stages), callbacks, out)
}

pub(crate) fn create2(
    device: Parent<Device>,
    info: In<vk::RenderPassCreateInfo2>,
    callbacks: Callbacks,
    out: Out<vk::RenderPass>,
) -> VkResult<()> {
    let add_views_and_resolve = |subpass: &mut Subpass, _, info: In<vk::SubpassDescription2>| {
        subpass.view_mask = info.view_mask;
        subpass.depth_stencil_resolve = info.find().and_then(depth_stencil_resolve);
    };
    let override_stages = |dependency: &mut SubpassDependency, info: In<vk::SubpassDependency2>| {
        if let Some(barrier) = info.find::<vk::MemoryBarrier2>() {
            dependency.src_stages = barrier.src_stage_mask;
            dependency.dst_stages = barrier.dst_stage_mask;
        }
    };
    device.create(
        render_pass!(device, info, add_views_and_resolve, override_stages),
        callbacks,
        out,
    )
}

fn depth_stencil_resolve(
    info: In<vk::SubpassDescriptionDepthStencilResolve>,
) -> Option<(usize, vk::ImageAspectFlags)> {
    use vk::ImageAspectFlags as Aspects;
    let resolved =
        |mode, aspect| if mode == vk::ResolveModeFlags::NONE { Aspects::empty() } else { aspect };
    let aspects = resolved(info.depth_resolve_mode, Aspects::DEPTH)
        | resolved(info.stencil_resolve_mode, Aspects::STENCIL);
    Some((index(info.p_depth_stencil_resolve_attachment()?.attachment)?, aspects))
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
    let views = match info.flags.contains(vk::FramebufferCreateFlags::IMAGELESS) {
        true => In::default(),
        // SAFETY: unless the framebuffer is imageless, `pAttachments` has that many live views.
        false => unsafe { In::array(info.p_attachments, info.attachment_count) },
    };
    let views = views.objects::<ImageView>().cloned().collect();
    device.create(Framebuffer { views, layers: info.layers }, callbacks, out)
}

pub(crate) fn cmd_begin(
    commands: &mut CommandBuffer,
    info: In<vk::RenderPassBeginInfo>,
    _: vk::SubpassContents,
) {
    let (pass, framebuffer) = (info.render_pass(), info.framebuffer());
    let views = match info.find::<vk::RenderPassAttachmentBeginInfo>() {
        Some(it) if it.attachment_count > 0 => {
            it.p_attachments().objects::<ImageView>().cloned().collect()
        }
        _ => framebuffer.views.clone(),
    };
    let attachments = pass.attachments.iter().take(info.clear_value_count as usize);
    let clear_values = attachments.enumerate().map(|(nth, attachment)| {
        let value = info.p_clear_values.wrapping_add(nth);
        // SAFETY: the application sets the value of each aspect that the pass clears.
        unsafe { clear_value::decode(value, attachment.cleared_aspects()) }
    });
    let (layers, area) = (framebuffer.layers, info.render_area);
    commands.begin_render_pass(PassInstance::new(
        pass,
        views,
        layers,
        area,
        clear_values.collect(),
    ));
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
