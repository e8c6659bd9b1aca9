//! Dynamic rendering.

use ash::vk;
use embla_compiler::abi::TileInput;

use super::subpasses::Tile;
use super::{Device, GraphicsState, ImageView, TargetFormats, TileMap};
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

    /// Whether a shader may read an attachment that the pass clears.
    pub(super) fn may_read_clears(&self) -> bool {
        let usage = |it: &RenderingAttachment| it.view.0.image.layout().desc().usage;
        self.colors.iter().chain([&self.depth, &self.stencil]).flatten().any(|it| {
            it.load == vk::AttachmentLoadOp::CLEAR
                && usage(it).contains(vk::ImageUsageFlags::INPUT_ATTACHMENT)
        })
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

/// Where a pipeline for dynamic rendering finds its attachments, as `VK_KHR_dynamic_rendering_local_read`
/// lets it choose. The commands that set the same must agree with it, so they count for nothing.
#[derive(Clone, Copy)]
pub struct LocalRead {
    /// By colour attachment.
    pub locations: [Option<u32>; limits::COLOR_TARGETS],
    /// The input attachment index of each colour attachment.
    pub color_inputs: [Option<u32>; limits::COLOR_TARGETS],
    /// Those of depth and of stencil. A shader that reads them without one reads a texture.
    pub depth_stencil_inputs: [Option<u32>; 2],
}

impl LocalRead {
    /// Moves the targets of `state` from their attachments' numbers to their locations.
    pub fn apply(&self, device: &Device, formats: &TargetFormats, state: &mut GraphicsState) {
        if !device.inner.options.local_read {
            return;
        }
        let (tile, by_attachment) = (Tile::of(&device.inner), std::mem::take(&mut state.targets));
        let mut map = TileMap::default();
        let mut place_input = |index: Option<u32>, input: Option<TileInput>| {
            let place = index.and_then(|index| map.inputs.get_mut(index as usize));
            place.into_iter().for_each(|place| *place = input.or(*place));
        };
        for (index, format) in
            self.depth_stencil_inputs.into_iter().zip([formats.depth, formats.stencil])
        {
            place_input(
                index,
                tile.depth_stencil_input().filter(|_| format != vk::Format::UNDEFINED),
            );
        }
        for (slot, target) in by_attachment.into_iter().enumerate() {
            place_input(self.color_inputs[slot], tile.color_input(slot, target.format));
            let location = self.locations[slot].map(|location| location as usize);
            if let Some(location) = location.filter(|&it| it < limits::COLOR_TARGETS) {
                (state.targets[location], map.slots[location]) = (target, Some(slot as u8));
            }
        }
        (state.tile_map, state.owns_tile_map) = (map.unless_plain(), true);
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
