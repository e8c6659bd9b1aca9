//! Dynamic rendering.

use ash::vk;
use embla_driver::api::{CommandBuffer, ImageView, Rendering, RenderingAttachment};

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
            colors: std::array::from_fn(|slot| attachment(colors.get(slot))),
            depth: attachment(info.p_depth_attachment.as_ref()),
            stencil: attachment(info.p_stencil_attachment.as_ref()),
        }
    };
    commands.begin_rendering(&rendering);
}

/// # Safety
/// `info` must follow valid usage.
unsafe fn attachment<'a>(
    info: Option<&'a vk::RenderingAttachmentInfo>,
) -> Option<RenderingAttachment<'a>> {
    let info = info?;
    // SAFETY: the caller's promise. A clear value is four words, whichever member was set.
    unsafe {
        Some(RenderingAttachment {
            view: ImageView::borrow_optional(info.image_view)?,
            resolve: match info.resolve_mode {
                vk::ResolveModeFlags::NONE => None,
                _ => ImageView::borrow_optional(info.resolve_image_view),
            },
            load: info.load_op,
            store: info.store_op,
            clear: info.clear_value.color.uint32,
        })
    }
}
