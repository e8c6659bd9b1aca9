//! Dynamic rendering.

use ash::vk::{self, ImageAspectFlags as Aspects};
use embla_driver::api::{CommandBuffer, ImageView, Rendering, RenderingAttachment};

use super::clear_value;
use crate::ffi::{In, Object, slice};

pub(crate) fn cmd_begin(commands: &mut CommandBuffer, info: In<vk::RenderingInfo>) {
    // SAFETY: valid usage.
    let rendering = unsafe {
        let colors = slice(info.p_color_attachments, info.color_attachment_count);
        Rendering {
            flags: info.flags,
            area: info.render_area,
            layers: info.layer_count,
            view_mask: info.view_mask,
            colors: std::array::from_fn(|slot| attachment(colors.get(slot), Aspects::COLOR)),
            depth: attachment(info.p_depth_attachment.as_ref(), Aspects::DEPTH),
            stencil: attachment(info.p_stencil_attachment.as_ref(), Aspects::STENCIL),
        }
    };
    commands.begin_rendering(&rendering);
}

/// # Safety
/// `info` must follow valid usage.
unsafe fn attachment<'a>(
    info: Option<&'a vk::RenderingAttachmentInfo>,
    aspect: Aspects,
) -> Option<RenderingAttachment<'a>> {
    let info = info?;
    let cleared =
        if info.load_op == vk::AttachmentLoadOp::CLEAR { aspect } else { Aspects::empty() };
    // SAFETY: without a view Vulkan ignores every other member. It also ignores the resolve view
    // without a resolve mode, and the clear value unless the load op clears.
    unsafe {
        Some(RenderingAttachment {
            view: ImageView::borrow_optional(info.image_view)?,
            resolve: match info.resolve_mode {
                vk::ResolveModeFlags::NONE => None,
                _ => ImageView::borrow_optional(info.resolve_image_view),
            },
            load: info.load_op,
            store: info.store_op,
            clear: clear_value::decode(&raw const info.clear_value, cleared),
        })
    }
}
