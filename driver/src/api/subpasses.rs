//! Which subpasses share the tile buffer, and where each finds its attachments there.
//!
//! Pipelines are compiled for this, so it follows only from what compatible render passes have in
//! common. A subpass still names all that it needs, and so is right even where the planner has had
//! to end the batch before it.

use std::sync::Arc;

use ash::vk;
use embla_compiler::abi::TileInput;
use embla_hw::gpu::Arch;

use super::render_pass::{AttachmentDesc, Subpass, SubpassDependency, entry};
use crate::list::PassDesc;
use crate::resource::Device;
use crate::resource::format::FormatInfo;
use crate::resource::limits::TILE_SLOTS;
use crate::shader::TileMap;

/// What one subpass has in the tile buffer. Attachments are indices into the render pass's.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Seating {
    /// By slot.
    pub(super) colors: [Option<usize>; TILE_SLOTS],
    pub(super) depth_stencil: Option<usize>,
    pub(super) map: Option<Arc<TileMap>>,
    /// It shares the tile buffer with the subpass before.
    pub(super) follows: bool,
}

/// What a device's tile buffer can do.
#[derive(Clone, Copy)]
pub(super) struct Tile {
    slots: usize,
    reads_color: bool,
    reads_depth: bool,
}

impl Tile {
    pub(super) fn of(device: &Device) -> Self {
        let gpu = device.gpu();
        let reads_depth = gpu.model.arch() != Arch::V4 && !device.fallbacks().stored_depth;
        Self {
            slots: gpu.tile_slots(),
            reads_color: !device.fallbacks().stored_inputs,
            reads_depth,
        }
    }

    /// How a shader reads the colour in a slot, if it can.
    pub(super) fn color_input(self, slot: usize, format: vk::Format) -> Option<TileInput> {
        let info = FormatInfo::of(format).ok().filter(|_| self.reads_color)?;
        Some(TileInput::Color {
            slot: slot as u8,
            format: info.color?,
            raw: info.blendable.is_none(),
        })
    }

    pub(super) fn depth_stencil_input(self) -> Option<TileInput> {
        self.reads_depth.then_some(TileInput::DepthStencil)
    }

    pub(super) fn seat(
        self,
        attachments: &[AttachmentDesc],
        subpasses: &[Subpass],
        dependencies: &[SubpassDependency],
    ) -> Vec<Seating> {
        // For each subpass, the last one for all of whose pixels it waits.
        let mut awaited = vec![None; subpasses.len()];
        for it in dependencies.iter().filter(|it| !it.by_region && it.src_subpass < it.dst_subpass)
        {
            if let Some(last) = it.dst_subpass.and_then(|subpass| awaited.get_mut(subpass)) {
                *last = it.src_subpass.max(*last);
            }
        }
        let (mut group, mut first) = (Group::default(), 0);
        let seat = |(number, subpass): (usize, &Subpass)| {
            let may_follow = number > 0
                && awaited[number] < Some(first)
                && may_share(attachments, &subpasses[number - 1], subpass);
            let joined = may_follow.then(|| group.join(self, attachments, subpass)).flatten();
            let follows = joined.is_some();
            (group, first) = joined.map_or((Group::of(subpass), number), |group| (group, first));
            Seating { follows, ..group.seating(self, attachments, subpass) }
        };
        subpasses.iter().enumerate().map(seat).collect()
    }
}

/// Each view is a batch of its own, and a resolve happens only as the tiles are written.
fn may_share(attachments: &[AttachmentDesc], earlier: &Subpass, later: &Subpass) -> bool {
    let samples = |subpass: &Subpass| subpass.outputs().next().map(|it| attachments[it].samples);
    let aliases = |subpass: &Subpass| {
        let mut all = subpass.outputs().chain(subpass.inputs.iter().flatten().copied());
        all.any(|index| attachments[index].may_alias)
    };
    let resolves =
        earlier.resolves.iter().any(Option::is_some) || earlier.depth_stencil_resolve.is_some();
    (earlier.view_mask == later.view_mask && later.view_mask.count_ones() <= 1)
        && (samples(earlier) == samples(later) && samples(later).is_some())
        && !(resolves || aliases(earlier) || aliases(later))
}

/// What some subpasses in a row have rendered to.
#[derive(Clone, Copy, Default)]
struct Group {
    colors: [Option<usize>; TILE_SLOTS],
    depth_stencil: Option<usize>,
}

impl Group {
    fn of(subpass: &Subpass) -> Self {
        let colors = std::array::from_fn(|slot| entry(&subpass.colors, slot));
        Self { colors, depth_stencil: subpass.depth_stencil }
    }

    fn slot(&self, attachment: usize) -> Option<usize> {
        self.colors.iter().position(|&it| it == Some(attachment))
    }

    fn bytes(&self, attachments: &[AttachmentDesc]) -> u32 {
        let formats = self.colors.iter().flatten().map(|&index| attachments[index].format);
        formats.filter_map(|format| Some(FormatInfo::of(format).ok()?.tile_bytes())).sum()
    }

    /// The group with another subpass in it, if that fits.
    fn join(&self, tile: Tile, attachments: &[AttachmentDesc], subpass: &Subpass) -> Option<Self> {
        let depth_stencil = self.depth_stencil.or(subpass.depth_stencil);
        let mut joined = Self { depth_stencil, ..*self };
        for (location, &color) in subpass.colors.iter().enumerate() {
            if color.is_some_and(|color| joined.slot(color).is_none()) {
                let mut slots = (location..tile.slots).chain(0..tile.slots);
                let free = slots.find(|&slot| joined.colors[slot].is_none())?;
                joined.colors[free] = color;
            }
        }
        let alone = [self, &Self::of(subpass)].map(|group| group.bytes(attachments));
        let most = alone.into_iter().fold(PassDesc::SHARED_TILE_BYTES, u32::max);
        let same_depth = subpass.depth_stencil.is_none_or(|own| Some(own) == depth_stencil);
        (same_depth && joined.bytes(attachments) <= most).then_some(joined)
    }

    fn input(&self, tile: Tile, attachments: &[AttachmentDesc], index: usize) -> Option<TileInput> {
        if self.depth_stencil == Some(index) {
            return tile.depth_stencil_input();
        }
        tile.color_input(self.slot(index)?, attachments[index].format)
    }

    fn seating(&self, tile: Tile, attachments: &[AttachmentDesc], subpass: &Subpass) -> Seating {
        let slot = |location| Some(self.slot(entry(&subpass.colors, location)?)? as u8);
        let input = |index| self.input(tile, attachments, entry(&subpass.inputs, index)?);
        let map = TileMap { slots: std::array::from_fn(slot), inputs: std::array::from_fn(input) };

        let read = subpass.inputs.iter().zip(map.inputs).filter_map(|(&it, place)| place.and(it));
        let used = Vec::from_iter(subpass.outputs().chain(read));
        Seating {
            colors: self.colors.map(|color| color.filter(|index| used.contains(index))),
            depth_stencil: self.depth_stencil.filter(|index| used.contains(index)),
            map: map.unless_plain(),
            follows: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Subpass 0 draws to three attachments. Subpass 1 reads the last while it draws to a fourth.
    fn deferred(format: vk::Format, by_region: bool) -> Seating {
        let attachments = [AttachmentDesc { format, samples: 1, ..Default::default() }; 4];
        let subpasses = [
            Subpass { colors: vec![Some(0), Some(1), Some(2)], ..Default::default() },
            Subpass { inputs: vec![Some(2)], colors: vec![Some(3)], ..Default::default() },
        ];
        let (src_subpass, dst_subpass) = (Some(0), Some(1));
        let dependency =
            SubpassDependency { src_subpass, dst_subpass, by_region, ..Default::default() };
        Tile { slots: 8, reads_color: true, reads_depth: true }
            .seat(&attachments, &subpasses, &[dependency])
            .remove(1)
    }

    #[test]
    fn a_later_subpass_takes_a_free_slot_and_reads_the_earlier_ones() {
        let seating = deferred(vk::Format::R16G16B16A16_SFLOAT, true);
        let map = seating.map.unwrap();
        assert!(seating.follows && matches!(map.inputs[0], Some(TileInput::Color { slot: 2, .. })));
        assert_eq!(
            (&seating.colors[..4], map.slots[0]),
            (&[None, None, Some(2), Some(3)][..], Some(3))
        );
    }

    #[test]
    fn one_that_waits_for_every_pixel_or_does_not_fit_starts_afresh() {
        let mut afresh = Seating::default();
        afresh.colors[0] = Some(3);
        assert_eq!(deferred(vk::Format::R8G8B8A8_UNORM, false), afresh);
        assert_eq!(deferred(vk::Format::R32G32B32A32_SFLOAT, true), afresh);
    }
}
