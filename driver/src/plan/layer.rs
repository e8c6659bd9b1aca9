//! One layer of a pass: what each of its batches loads, clears and stores.
//!
//! A pass takes one batch for each layer, and more if it is split, in which case each batch stores
//! every attachment for the next to load.

use std::sync::Arc;

use embla_compiler::abi::Numeric;

use crate::encode::{FramebufferDesc, Surface, Tests};
use crate::list::{Attachment, Load, PassDesc};
use crate::resource::format::StencilPlace;
use crate::resource::{ImageView, Output, Rect, limits};

pub(super) struct Target<'a> {
    pub(super) view: &'a Arc<ImageView>,
    /// What the next batch starts with.
    pub(super) load: Load<[u32; 4]>,
    store: bool,
    resolve: Option<&'a Arc<ImageView>>,
}

impl<'a> Target<'a> {
    fn new<C: Copy>(attachment: &'a Attachment<C>, words: impl Fn(C) -> [u32; 4]) -> Self {
        Self {
            view: &attachment.view,
            load: match attachment.load {
                Load::Keep => Load::Keep,
                Load::Clear(value) => Load::Clear(words(value)),
                Load::DontCare => Load::DontCare,
            },
            store: attachment.store,
            resolve: attachment.resolve.as_ref(),
        }
    }
}

pub(super) struct Layer<'a> {
    pub(super) targets: [Option<Target<'a>>; Output::COUNT],
    pub(super) number: u32,
    /// The render area, and the pixels of its tiles.
    pub(super) area: Rect,
    pub(super) tiles: Rect,
    /// The sample count of the attachments, if there are any.
    pub(super) samples: Option<u32>,
    pub(super) tests: Tests,
}

impl<'a> Layer<'a> {
    pub(super) fn new(desc: &'a PassDesc, number: u32) -> Self {
        let mut targets: [_; Output::COUNT] = Default::default();
        for (target, color) in targets.iter_mut().zip(&desc.colors) {
            *target = color.as_ref().map(|color| Target::new(color, |words| words));
        }
        let [.., depth, stencil] = &mut targets;
        *depth = desc.depth.as_ref().map(|depth| Target::new(depth, |z| [z.to_bits(), 0, 0, 0]));
        *stencil =
            desc.stencil.as_ref().map(|stencil| Target::new(stencil, |s| [s.into(), 0, 0, 0]));

        // Packed depth and stencil are written as one, so what the pass leaves out must be kept.
        let either = depth.as_ref().or(stencil.as_ref()).map(|target| target.view);
        if let Some(view) = either.filter(|view| view.info.stencil == Some(StencilPlace::TopByte)) {
            let store = [&*depth, &*stencil].into_iter().flatten().any(|target| target.store);
            for target in [depth, stencil] {
                target
                    .get_or_insert(Target { view, load: Load::Keep, store, resolve: None })
                    .store = store;
            }
        }
        let tiles = desc.tiles();
        let is_float = |depth: &Attachment<f32>| depth.view.info.numeric == Numeric::Float;
        Self {
            targets,
            number,
            area: tiles.intersection(desc.area.into()),
            tiles,
            samples: desc.views().next().map(|view| view.samples()),
            tests: Tests {
                has_depth: desc.depth.is_some(),
                has_stencil: desc.stencil.is_some(),
                float_depth: desc.depth.as_ref().is_some_and(is_float),
                occlusion: None,
            },
        }
    }

    /// The target that the application has attached to an output, if any.
    pub(super) fn attached(&mut self, output: Output) -> Option<&mut Target<'a>> {
        let is_attached = match output {
            Output::Color(location) => location < limits::COLOR_TARGETS,
            Output::Depth => self.tests.has_depth,
            Output::Stencil => self.tests.has_stencil,
        };
        if is_attached { self.targets[output.index()].as_mut() } else { None }
    }

    /// Whether the next batch has work in every tile even if nothing is drawn.
    pub(super) fn has_work(&self, is_last: bool) -> bool {
        let mut targets = self.targets.iter().flatten();
        targets.any(|target| match target.load {
            Load::Clear(_) => target.store || !is_last || target.resolve.is_some(),
            _ => is_last && target.resolve.is_some(),
        })
    }

    /// Describes the next batch, after which there is only loading to do. Unless it is the last,
    /// it discards nothing.
    pub(super) fn take_framebuffer(&mut self, samples: u32, is_last: bool) -> FramebufferDesc<'a> {
        let surfaces = self.targets.each_mut().map(|target| {
            let Target { view, load, store, resolve } = target.as_mut()?;
            let clear = match std::mem::replace(load, Load::Keep) {
                Load::Clear(value) => Some(value),
                _ => None,
            };
            Some(Surface {
                view,
                clear,
                write: if *store || !is_last { Some(view) } else { *resolve },
            })
        });
        FramebufferDesc { surfaces, size: self.tiles.max, samples, layer: self.number }
    }
}
