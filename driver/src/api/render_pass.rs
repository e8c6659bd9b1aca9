//! Render passes and framebuffers, recorded as one pass for each subpass.
//!
//! An attachment's load op applies in the first subpass that uses it and its store op in the
//! last. In between it is kept: in the tile buffer if the planner can, or else in memory.

use std::sync::Arc;

use ash::vk;

use super::rendering::{load, store};
use super::subpasses::{Seating, Tile};
use super::{Device, ImageView};
use crate::list::{Attachment, ClearValue, Dependency, Load, PassDesc, Recorder, Store};
use crate::resource::format::format_aspects;
use crate::resource::{TILE, limits};
use crate::shader::TileMap;

type Aspects = vk::ImageAspectFlags;
type Stages = vk::PipelineStageFlags2;

#[derive(Clone, Copy, Debug, Default)]
pub struct AttachmentDesc {
    pub format: vk::Format,
    pub samples: u32,
    pub may_alias: bool,
    pub initial_layout: vk::ImageLayout,
    /// The load op of colour or depth.
    pub load: vk::AttachmentLoadOp,
    pub store: vk::AttachmentStoreOp,
    pub stencil_load: vk::AttachmentLoadOp,
    pub stencil_store: vk::AttachmentStoreOp,
}

impl AttachmentDesc {
    fn load_op(&self, aspect: Aspects) -> vk::AttachmentLoadOp {
        if aspect == Aspects::STENCIL { self.stencil_load } else { self.load }
    }

    pub fn cleared_aspects(&self) -> Aspects {
        let cleared = [Aspects::COLOR, Aspects::DEPTH, Aspects::STENCIL]
            .into_iter()
            .filter(|&aspect| self.load_op(aspect) == vk::AttachmentLoadOp::CLEAR);
        cleared.fold(Aspects::empty(), |all, aspect| all | aspect) & format_aspects(self.format)
    }
}

/// Whether an image in this layout may hold any bits.
pub(super) fn discards(layout: vk::ImageLayout) -> bool {
    matches!(layout, vk::ImageLayout::UNDEFINED | vk::ImageLayout::PREINITIALIZED)
}

/// Attachments are indices into the render pass's.
#[derive(Clone, Debug, Default)]
pub struct Subpass {
    pub view_mask: u32,
    pub inputs: Vec<Option<usize>>,
    pub colors: Vec<Option<usize>>,
    /// The resolve attachment of each colour, or none at all.
    pub resolves: Vec<Option<usize>>,
    pub depth_stencil: Option<usize>,
    /// The attachment, and which of its aspects are resolved.
    pub depth_stencil_resolve: Option<(usize, Aspects)>,
}

impl Subpass {
    /// The attachments that it renders to.
    pub(super) fn outputs(&self) -> impl Iterator<Item = usize> {
        self.colors.iter().chain([&self.depth_stencil]).flatten().copied()
    }

    fn uses(&self, attachment: usize) -> bool {
        let depth_stencil = [self.depth_stencil, self.depth_stencil_resolve.map(|(to, _)| to)];
        [&self.inputs[..], &self.colors, &self.resolves, &depth_stencil]
            .iter()
            .any(|list| list.contains(&Some(attachment)))
    }

    /// Without multiview, every layer counts as the one view.
    fn views(&self) -> u32 {
        self.view_mask.max(1)
    }
}

/// A subpass of `None` is `VK_SUBPASS_EXTERNAL`.
#[derive(Clone, Copy, Debug, Default)]
pub struct SubpassDependency {
    pub src_subpass: Option<usize>,
    pub dst_subpass: Option<usize>,
    pub src_stages: Stages,
    pub dst_stages: Stages,
    pub by_region: bool,
}

/// What a pipeline must know of the pass that it draws in. `UNDEFINED` marks an absent target.
#[derive(Clone, Debug, Default)]
pub struct TargetFormats {
    pub colors: [vk::Format; limits::COLOR_TARGETS],
    pub depth: vk::Format,
    pub stencil: vk::Format,
    pub view_mask: u32,
    pub tile_map: Option<Arc<TileMap>>,
}

pub struct RenderPass {
    pub attachments: Vec<AttachmentDesc>,
    subpasses: Vec<Subpass>,
    dependencies: Vec<SubpassDependency>,
    /// One for each subpass.
    seatings: Vec<Seating>,
}

impl RenderPass {
    /// A render area that covers whole tiles needs no reload of what lies around it.
    pub const GRANULARITY: vk::Extent2D = vk::Extent2D { width: TILE, height: TILE };

    pub fn new(
        device: &Device,
        attachments: Vec<AttachmentDesc>,
        subpasses: Vec<Subpass>,
        dependencies: Vec<SubpassDependency>,
    ) -> Arc<Self> {
        let seatings = Tile::of(&device.inner).seat(&attachments, &subpasses, &dependencies);
        Arc::new(Self { attachments, subpasses, dependencies, seatings })
    }

    pub fn formats(&self, number: usize) -> TargetFormats {
        let subpass = &self.subpasses[number];
        let format = |attachment: Option<usize>, aspect| {
            let format = attachment.map(|index| self.attachments[index].format);
            format.filter(|&format| format_aspects(format).contains(aspect)).unwrap_or_default()
        };
        TargetFormats {
            colors: std::array::from_fn(|slot| {
                format(entry(&subpass.colors, slot), Aspects::COLOR)
            }),
            depth: format(subpass.depth_stencil, Aspects::DEPTH),
            stencil: format(subpass.depth_stencil, Aspects::STENCIL),
            view_mask: subpass.view_mask,
            tile_map: self.seatings[number].map.clone(),
        }
    }

    /// The views of `attachment` that subpasses before `subpass` use.
    fn views_used_before(&self, attachment: usize, subpass: usize) -> u32 {
        let users = self.subpasses[..subpass].iter().filter(|earlier| earlier.uses(attachment));
        users.fold(0, |views, earlier| views | earlier.views())
    }

    fn store(&self, attachment: usize, aspect: Aspects, subpass: usize) -> Store {
        let desc = &self.attachments[attachment];
        let op = if aspect == Aspects::STENCIL { desc.stencil_store } else { desc.store };
        let is_used_later = self.subpasses[subpass + 1..].iter().any(|it| it.uses(attachment));
        if desc.may_alias { Store::Yes } else { store(op, is_used_later) }
    }

    /// The stages that `subpass`, or what follows the render pass, waits for and waits in.
    fn barrier_before(&self, subpass: Option<usize>) -> (Stages, Stages) {
        let incoming =
            |it: &&SubpassDependency| it.dst_subpass == subpass && it.src_subpass != subpass;
        (self.dependencies.iter().filter(incoming))
            .fold((Stages::NONE, Stages::NONE), |(src, dst), it| {
                (src | it.src_stages, dst | it.dst_stages)
            })
    }
}

pub(super) fn entry(list: &[Option<usize>], slot: usize) -> Option<usize> {
    list.get(slot).copied().flatten()
}

pub struct Framebuffer {
    pub views: Vec<ImageView>,
    pub layers: u32,
}

/// A render pass between its begin and its end.
pub struct PassInstance {
    pass: Arc<RenderPass>,
    views: Vec<ImageView>,
    layers: u32,
    area: vk::Rect2D,
    /// The clear value of each attachment, at least as far as the last that is cleared.
    clear_values: Vec<ClearValue>,
    subpass: usize,
}

impl PassInstance {
    pub fn new(
        pass: &Arc<RenderPass>,
        views: Vec<ImageView>,
        layers: u32,
        area: vk::Rect2D,
        clear_values: Vec<ClearValue>,
    ) -> Self {
        Self { pass: pass.clone(), views, layers, area, clear_values, subpass: 0 }
    }

    pub(super) fn begin_subpass(&self, recorder: &mut Recorder) {
        self.barrier(recorder, Some(self.subpass));
        self.discard(recorder);
        let subpass = &self.pass.subpasses[self.subpass];
        // With multiview, a load op applies to each view when that view is first used.
        let fresh = |index| subpass.views() & !self.pass.views_used_before(index, self.subpass);
        for attachment in subpass.outputs() {
            if fresh(attachment) != 0 && fresh(attachment) != subpass.views() {
                self.load_views(recorder, attachment, fresh(attachment));
            }
        }
        // A resolve overwrites only its own aspects.
        if let Some((target, resolved)) = subpass.depth_stencil_resolve
            && !resolved.contains(self.pass.attachments[target].cleared_aspects())
            && fresh(target) != 0
        {
            self.load_views(recorder, target, fresh(target) & subpass.view_mask);
        }
        recorder.begin_pass(self.desc(subpass, &self.pass.seatings[self.subpass]));
        if subpass.outputs().any(|output| subpass.inputs.contains(&Some(output))) {
            recorder.barrier(Dependency::of_clears_for_inputs());
        }
    }

    pub(super) fn next_subpass(&mut self, recorder: &mut Recorder) {
        recorder.end_pass();
        self.subpass += 1;
        self.begin_subpass(recorder);
    }

    pub(super) fn end(self, recorder: &mut Recorder) {
        recorder.end_pass();
        self.barrier(recorder, None);
    }

    fn barrier(&self, recorder: &mut Recorder, subpass: Option<usize>) {
        let (src, dst) = self.pass.barrier_before(subpass);
        if !src.is_empty() {
            recorder.barrier(Dependency::global(src, dst));
        }
    }

    /// Attachments leave their initial layouts together, so that nothing comes between subpasses.
    /// One that may alias another waits for its first use.
    fn discard(&self, recorder: &mut Recorder) {
        let RenderPass { attachments, subpasses, .. } = &*self.pass;
        for (index, (desc, ImageView(view))) in attachments.iter().zip(&self.views).enumerate() {
            let first_use = || subpasses.iter().position(|it| it.uses(index));
            let due = if desc.may_alias { first_use().unwrap_or(0) } else { 0 };
            if due == self.subpass && discards(desc.initial_layout) {
                let views = subpasses.iter().fold(0, |views, it| views | it.view_mask);
                let layers =
                    PassDesc::layers_of(views, self.layers).map(|nth| view.layers.start + nth);
                for layer in layers.filter(|layer| view.layers.contains(layer)) {
                    recorder.discard(&view.image, view.levels.clone(), layer..layer + 1);
                }
            }
        }
    }

    /// Applies the load op to some views of an attachment, in a pass with no draws.
    fn load_views(&self, recorder: &mut Recorder, attachment: usize, view_mask: u32) {
        let (mut only, mut seating) =
            (Subpass { view_mask, ..Default::default() }, Seating::default());
        if format_aspects(self.pass.attachments[attachment].format) == Aspects::COLOR {
            (only.colors, seating.colors[0]) = (vec![Some(attachment)], Some(attachment));
        } else {
            (only.depth_stencil, seating.depth_stencil) = (Some(attachment), Some(attachment));
        }
        let mut desc = self.desc(&only, &seating);
        desc.colors.iter_mut().flatten().for_each(|color| color.store = Store::Yes);
        desc.depth.iter_mut().for_each(|depth| depth.store = Store::Yes);
        desc.stencil.iter_mut().for_each(|stencil| stencil.store = Store::Yes);
        recorder.begin_pass(desc);
        recorder.end_pass();
    }

    fn desc(&self, subpass: &Subpass, seating: &Seating) -> PassDesc {
        let depth_stencil = seating.depth_stencil;
        PassDesc {
            area: self.area,
            layers: self.layers,
            view_mask: subpass.view_mask,
            colors: seating
                .colors
                .map(|it| self.attachment(subpass, Aspects::COLOR, it?, |it| it.0)),
            depth: depth_stencil
                .and_then(|it| self.attachment(subpass, Aspects::DEPTH, it, ClearValue::depth)),
            stencil: depth_stencil
                .and_then(|it| self.attachment(subpass, Aspects::STENCIL, it, ClearValue::stencil)),
            tile_map: seating.map.clone(),
            shares_tile: seating.follows,
        }
    }

    /// Gives `None` if the attachment's format lacks the aspect.
    fn attachment<C>(
        &self,
        subpass: &Subpass,
        aspect: Aspects,
        index: usize,
        clear: impl Fn(ClearValue) -> C,
    ) -> Option<Attachment<C>> {
        let descs = &self.pass.attachments;
        let has_aspect = |index: &usize| format_aspects(descs[*index].format).contains(aspect);
        let location = subpass.colors.iter().position(|&color| color == Some(index));
        let is_input_only = location.is_none() && subpass.depth_stencil != Some(index);
        let resolve = match location {
            Some(location) => entry(&subpass.resolves, location),
            None if is_input_only => None,
            None => subpass.depth_stencil_resolve.filter(|it| it.1.contains(aspect)).map(|it| it.0),
        };
        let is_first_use = self.pass.views_used_before(index, self.subpass) & subpass.views() == 0;
        let clear = clear(self.clear_values.get(index).copied().unwrap_or_default());
        has_aspect(&index).then(|| Attachment {
            view: self.views[index].0.clone(),
            load: if is_first_use { load(descs[index].load_op(aspect), clear) } else { Load::Keep },
            store: self.pass.store(index, aspect, self.subpass),
            resolve: resolve.filter(has_aspect).map(|to| self.views[to].0.clone()),
            is_input_only,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Subpass 0 draws to attachment 0, which subpass 1 reads while it draws to attachment 1.
    fn deferred() -> RenderPass {
        let transient =
            AttachmentDesc { store: vk::AttachmentStoreOp::DONT_CARE, ..Default::default() };
        RenderPass {
            attachments: vec![transient; 2],
            subpasses: vec![
                Subpass { colors: vec![Some(0)], ..Default::default() },
                Subpass { inputs: vec![Some(0)], colors: vec![Some(1)], ..Default::default() },
            ],
            dependencies: vec![SubpassDependency {
                src_subpass: Some(1),
                dst_subpass: None,
                src_stages: Stages::COLOR_ATTACHMENT_OUTPUT,
                dst_stages: Stages::TRANSFER,
                by_region: false,
            }],
            seatings: Vec::new(),
        }
    }

    #[test]
    fn a_transient_attachment_is_stored_only_for_a_later_subpass() {
        assert_eq!(deferred().store(0, Aspects::COLOR, 0), Store::ForLater);
        assert_eq!(deferred().store(1, Aspects::COLOR, 1), Store::No);
    }

    #[test]
    fn only_the_first_use_loads() {
        assert_eq!([0, 1].map(|attachment| deferred().views_used_before(attachment, 1)), [1, 0]);
    }

    #[test]
    fn dependencies_land_before_their_destination() {
        let pass = deferred();
        assert!(pass.barrier_before(Some(1)).0.is_empty());
        assert_eq!(pass.barrier_before(None), (Stages::COLOR_ATTACHMENT_OUTPUT, Stages::TRANSFER));
    }
}
