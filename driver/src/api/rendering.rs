//! Dynamic rendering.

use ash::vk;

use super::ImageView;
use crate::list::{Attachment, ClearValue, Load, PassDesc, Store};
use crate::resource::limits;

/// One aspect that a pass renders to.
#[derive(Clone, Copy)]
pub struct RenderingAttachment<'a> {
    pub view: &'a ImageView,
    pub resolve: Option<&'a ImageView>,
    pub load: vk::AttachmentLoadOp,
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
        let color = |slot| {
            let it = self.colors.get(slot).copied().flatten()?;
            Some(self.attachment(it, it.clear.0))
        };
        PassDesc {
            area: self.area,
            layers: self.layers,
            view_mask: self.view_mask,
            colors: std::array::from_fn(color),
            depth: self.depth.map(|it| self.attachment(it, it.clear.depth())),
            stencil: self.stencil.map(|it| self.attachment(it, it.clear.stencil())),
            ..Default::default()
        }
    }

    /// A suspended pass keeps everything and resolves nothing, and its resumption loads it.
    fn attachment<C>(&self, it: RenderingAttachment, clear: C) -> Attachment<C> {
        let suspends = self.flags.contains(vk::RenderingFlags::SUSPENDING);
        let resumes = self.flags.contains(vk::RenderingFlags::RESUMING);
        Attachment {
            view: it.view.0.clone(),
            load: if resumes { Load::Keep } else { load(it.load, clear) },
            store: store(it.store, suspends),
            resolve: it.resolve.filter(|_| !suspends).map(|to| to.0.clone()),
            is_input_only: false,
        }
    }
}

pub(super) fn load<C>(op: vk::AttachmentLoadOp, clear: C) -> Load<C> {
    match op {
        vk::AttachmentLoadOp::CLEAR => Load::Clear(clear),
        vk::AttachmentLoadOp::DONT_CARE => Load::DontCare,
        _ => Load::Keep,
    }
}

/// `NONE` keeps what no draw changed, which is what storing does too.
pub(super) fn store(op: vk::AttachmentStoreOp, is_used_later: bool) -> Store {
    match op {
        vk::AttachmentStoreOp::DONT_CARE if is_used_later => Store::ForLater,
        vk::AttachmentStoreOp::DONT_CARE => Store::No,
        _ => Store::Yes,
    }
}
