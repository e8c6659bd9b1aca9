//! Dynamic rendering.

use ash::vk::{self, ImageAspectFlags as Aspects};
use embla_driver::api::{CommandBuffer, ImageView, Rendering, RenderingAttachment};

use super::clear_value;
use crate::ffi::{In, Object};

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
