//! Dynamic rendering: the form in which every pass is recorded.

use ash::vk;

use super::ImageView;
use crate::list::{Attachment, ClearValue, Load, PassDesc};
use crate::resource::limits;

/// One aspect that a pass renders to.
#[derive(Clone, Copy)]
pub struct RenderingAttachment<'a> {
    pub view: &'a ImageView,
    pub resolve: Option<&'a ImageView>,
    pub load: vk::AttachmentLoadOp,
    /// `NONE` keeps what no draw changed, which is what storing does too.
    pub store: vk::AttachmentStoreOp,
    pub clear: ClearValue,
}

#[derive(Clone, Copy, Default)]
pub struct Rendering<'a> {
    pub flags: vk::RenderingFlags,
    pub area: vk::Rect2D,
    pub layers: u32,
    pub view_mask: u32,
    pub colors: [Option<RenderingAttachment<'a>>; limits::COLOR_TARGETS],
    pub depth: Option<RenderingAttachment<'a>>,
    pub stencil: Option<RenderingAttachment<'a>>,
}

impl Rendering<'_> {
    pub(super) fn desc(&self) -> PassDesc {
        let color = |it: RenderingAttachment| self.attachment(it, it.clear.0);
        PassDesc {
            area: self.area,
            layers: self.layers,
            view_mask: self.view_mask,
            colors: self.colors.map(|slot| slot.map(color)),
            depth: self.depth.map(|it| self.attachment(it, f32::from_bits(it.clear.0[0]))),
            stencil: self.stencil.map(|it| self.attachment(it, it.clear.0[1] as u8)),
        }
    }

    /// A suspended pass stores everything and resolves nothing, and its resumption loads it.
    fn attachment<C>(&self, it: RenderingAttachment, clear: C) -> Attachment<C> {
        let suspends = self.flags.contains(vk::RenderingFlags::SUSPENDING);
        let load = match it.load {
            _ if self.flags.contains(vk::RenderingFlags::RESUMING) => Load::Keep,
            vk::AttachmentLoadOp::CLEAR => Load::Clear(clear),
            vk::AttachmentLoadOp::DONT_CARE => Load::DontCare,
            _ => Load::Keep,
        };
        Attachment {
            view: it.view.0.clone(),
            load,
            store: suspends || it.store != vk::AttachmentStoreOp::DONT_CARE,
            resolve: it.resolve.filter(|_| !suspends).map(|to| to.0.clone()),
        }
    }
}
