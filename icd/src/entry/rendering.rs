//! Dynamic rendering.

use ash::vk::{self, ImageAspectFlags as Aspects};
use embla_driver::api::{
    CommandBuffer, ImageView, LocalRead, RenderPass, Rendering, RenderingAttachment,
};

use super::{Device, clear_value};
use crate::ffi::{In, Object, Out};

pub(crate) fn cmd_begin(commands: &mut CommandBuffer, info: In<vk::RenderingInfo>) {
    let mut colors = info.p_color_attachments().each();
    commands.begin_rendering(&Rendering {
        flags: info.flags,
        area: info.render_area,
        layers: info.layer_count,
        view_mask: info.view_mask,
        colors: std::array::from_fn(|_| attachment(colors.next(), Aspects::COLOR)),
        depth: attachment(info.p_depth_attachment(), Aspects::DEPTH),
        stencil: attachment(info.p_stencil_attachment(), Aspects::STENCIL),
    });
}

pub(crate) fn get_granularity(_: &Device, _: In<vk::RenderingAreaInfoKHR>, out: Out<vk::Extent2D>) {
    out.set(RenderPass::GRANULARITY);
}

/// `vkCmdSetRenderingAttachmentLocations` and `vkCmdSetRenderingInputAttachmentIndices`, which
/// repeat what the pipeline says.
pub(crate) fn cmd_remap<Info>(_: &mut CommandBuffer, _: In<Info>) {}

pub(super) fn local_read(info: In<vk::GraphicsPipelineCreateInfo>) -> LocalRead {
    let locations = info.find::<vk::RenderingAttachmentLocationInfoKHR>();
    let inputs = info.find::<vk::RenderingInputAttachmentIndexInfoKHR>();
    let used = |&number: &u32| (number != vk::ATTACHMENT_UNUSED).then_some(number);
    // Without a list, each attachment has its own number.
    let numbers = |list: Option<In<[u32]>>| {
        let list = list.filter(|list| !list.is_empty());
        std::array::from_fn(|nth| list.map_or(Some(nth as u32), |list| used(list.get(nth)?)))
    };
    let [depth, stencil] = [
        inputs.and_then(|it| it.p_depth_input_attachment_index()),
        inputs.and_then(|it| it.p_stencil_input_attachment_index()),
    ];
    LocalRead {
        locations: numbers(locations.map(|it| it.p_color_attachment_locations())),
        color_inputs: numbers(inputs.map(|it| it.p_color_attachment_input_indices())),
        depth_stencil_inputs: [depth, stencil].map(|index| used(&*index?)),
    }
}

fn attachment<'a>(
    info: Option<In<'a, vk::RenderingAttachmentInfo<'a>>>,
    aspect: Aspects,
) -> Option<RenderingAttachment<'a>> {
    let info = info?;
    // Without a view Vulkan ignores every other member.
    let view = info.image_view()?;
    let resolve = match info.resolve_mode {
        vk::ResolveModeFlags::NONE => None,
        // SAFETY: with a view and a resolve mode, `resolveImageView` is null or live.
        _ => unsafe { ImageView::borrow_optional(info.resolve_image_view) },
    };
    let cleared =
        if info.load_op == vk::AttachmentLoadOp::CLEAR { aspect } else { Aspects::empty() };
    // SAFETY: the application sets the aspect's value if the load op clears.
    let clear = unsafe { clear_value::decode(&raw const info.clear_value, cleared) };
    Some(RenderingAttachment { view, resolve, load: info.load_op, store: info.store_op, clear })
}
