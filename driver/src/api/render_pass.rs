//! Render passes and framebuffers, translated to dynamic rendering: one pass for each subpass.
//!
//! An attachment's load op applies in the first subpass that uses it and its store op in the
//! last; in between it is stored and loaded. Input attachments are then ordinary textures.

use std::sync::Arc;

use ash::vk;

use super::{ImageView, Rendering, RenderingAttachment};
use crate::list::{ClearValue, Dependency, Recorder};
use crate::resource::format::format_aspects;
use crate::resource::{TILE, limits};

type Aspects = vk::ImageAspectFlags;
type Stages = vk::PipelineStageFlags2;

#[derive(Clone, Copy, Debug, Default)]
pub struct AttachmentDesc {
    pub format: vk::Format,
    pub may_alias: bool,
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
#[derive(Clone, Copy, Debug)]
pub struct SubpassDependency {
    pub src_subpass: Option<usize>,
    pub dst_subpass: Option<usize>,
    pub src_stages: Stages,
    pub dst_stages: Stages,
}

/// What a pipeline must know of the pass that it draws in. `UNDEFINED` marks an absent target.
#[derive(Clone, Copy, Debug, Default)]
pub struct TargetFormats {
    pub colors: [vk::Format; limits::COLOR_TARGETS],
    pub depth: vk::Format,
    pub stencil: vk::Format,
    pub view_mask: u32,
}

pub struct RenderPass {
    pub attachments: Vec<AttachmentDesc>,
    pub subpasses: Vec<Subpass>,
    pub dependencies: Vec<SubpassDependency>,
}

impl RenderPass {
    /// A render area that covers whole tiles needs no reload of what lies around it.
    pub const GRANULARITY: vk::Extent2D = vk::Extent2D { width: TILE, height: TILE };

    pub fn formats(&self, subpass: usize) -> TargetFormats {
        let subpass = &self.subpasses[subpass];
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
        }
    }

    /// The views of `attachment` that subpasses before `subpass` use.
    fn views_used_before(&self, attachment: usize, subpass: usize) -> u32 {
        let users = self.subpasses[..subpass].iter().filter(|earlier| earlier.uses(attachment));
        users.fold(0, |views, earlier| views | earlier.views())
    }

    fn is_stored(&self, attachment: usize, aspect: Aspects, subpass: usize) -> bool {
        let desc = &self.attachments[attachment];
        let op = if aspect == Aspects::STENCIL { desc.stencil_store } else { desc.store };
        op != vk::AttachmentStoreOp::DONT_CARE
            || desc.may_alias
            || self.subpasses[subpass + 1..].iter().any(|later| later.uses(attachment))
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

fn entry(list: &[Option<usize>], slot: usize) -> Option<usize> {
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
        let subpass = &self.pass.subpasses[self.subpass];
        // With multiview, a load op applies to each view when that view is first used.
        let fresh = |index| subpass.views() & !self.pass.views_used_before(index, self.subpass);
        for &attachment in subpass.colors.iter().chain([&subpass.depth_stencil]).flatten() {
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
        recorder.begin_pass(self.rendering(subpass).desc());
        // Input attachments are read from memory, which a clear reaches only at a barrier.
        let mut outputs = subpass.colors.iter().chain([&subpass.depth_stencil]);
        if outputs.any(|output| output.is_some() && subpass.inputs.contains(output)) {
            recorder.barrier(Dependency::global(
                Stages::COLOR_ATTACHMENT_OUTPUT,
                Stages::FRAGMENT_SHADER,
            ));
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

    /// Applies the load op to some views of an attachment, in a pass with no draws.
    fn load_views(&self, recorder: &mut Recorder, attachment: usize, view_mask: u32) {
        let mut only = Subpass { view_mask, ..Default::default() };
        if format_aspects(self.pass.attachments[attachment].format) == Aspects::COLOR {
            only.colors.push(Some(attachment));
        } else {
            only.depth_stencil = Some(attachment);
        }
        let stored = Rendering { flags: vk::RenderingFlags::SUSPENDING, ..self.rendering(&only) };
        recorder.begin_pass(stored.desc());
        recorder.end_pass();
    }

    fn rendering(&self, subpass: &Subpass) -> Rendering<'_> {
        let color = |slot| {
            let (index, resolve) = (entry(&subpass.colors, slot), entry(&subpass.resolves, slot));
            self.attachment(subpass, Aspects::COLOR, index, resolve)
        };
        let plane = |aspect| {
            let resolve = subpass.depth_stencil_resolve.filter(|it| it.1.contains(aspect));
            self.attachment(subpass, aspect, subpass.depth_stencil, resolve.map(|it| it.0))
        };
        Rendering {
            flags: vk::RenderingFlags::empty(),
            area: self.area,
            layers: self.layers,
            view_mask: subpass.view_mask,
            colors: std::array::from_fn(color),
            depth: plane(Aspects::DEPTH),
            stencil: plane(Aspects::STENCIL),
        }
    }

    /// Gives `None` also if the attachment's format lacks the aspect.
    fn attachment(
        &self,
        subpass: &Subpass,
        aspect: Aspects,
        index: Option<usize>,
        resolve: Option<usize>,
    ) -> Option<RenderingAttachment<'_>> {
        use vk::{AttachmentLoadOp as Load, AttachmentStoreOp as Store};
        let has_aspect =
            |index: &usize| format_aspects(self.pass.attachments[*index].format).contains(aspect);
        let index = index.filter(has_aspect)?;
        let load = self.pass.attachments[index].load_op(aspect);
        let is_first_use = self.pass.views_used_before(index, self.subpass) & subpass.views() == 0;
        let is_stored = self.pass.is_stored(index, aspect, self.subpass);
        Some(RenderingAttachment {
            view: &self.views[index],
            resolve: resolve.filter(has_aspect).map(|to| &self.views[to]),
            load: if is_first_use { load } else { Load::LOAD },
            store: if is_stored { Store::STORE } else { Store::DONT_CARE },
            clear: self.clear_values.get(index).copied().unwrap_or_default(),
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
            }],
        }
    }

    #[test]
    fn a_transient_attachment_is_stored_only_for_a_later_subpass() {
        assert!(deferred().is_stored(0, Aspects::COLOR, 0));
        assert!(!deferred().is_stored(1, Aspects::COLOR, 1));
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
