//! One layer of a pass: what each of its batches loads, clears and stores.
//!
//! A pass takes one batch for each layer, and more if it is split, in which case each batch stores
//! what it has changed for the next to load.

use std::sync::Arc;

use embla_compiler::abi::Numeric;

use crate::encode::{FramebufferDesc, Surface, Tests};
use crate::list::{Attachment, Load, PassDesc, Store};
use crate::resource::format::StencilPlace;
use crate::resource::{GpuRange, ImageView, Output, Outputs, Rect};
use crate::shader::TileMap;

#[derive(Clone, Copy)]
pub(super) struct Target<'a> {
    pub(super) view: &'a Arc<ImageView>,
    /// The bytes of this layer.
    pub(super) range: GpuRange,
    /// What the next batch starts with, or what the open one did.
    pub(super) load: Load<[u32; 4]>,
    pub(super) store: Store,
    pub(super) resolve: Option<&'a Arc<ImageView>>,
    /// Only an earlier pass in the same batch has it.
    pub(super) is_past: bool,
}

impl<'a> Target<'a> {
    pub(super) fn clear(&self) -> Option<[u32; 4]> {
        if let Load::Clear(value) = self.load { Some(value) } else { None }
    }

    /// Whether its contents must be in memory after a batch.
    fn is_kept(&self, is_last: bool) -> bool {
        self.store != Store::No || !(is_last || self.is_past)
    }
}

/// The default is that of no pass.
#[derive(Default)]
pub(super) struct Layer<'a> {
    targets: [Option<Target<'a>>; Output::COUNT],
    /// The outputs that have a target.
    pub(super) outputs: Outputs,
    pub(super) number: u32,
    /// The render area, and the pixels of its tiles.
    pub(super) area: Rect,
    pub(super) tiles: Rect,
    /// The sample count of the attachments, if there are any.
    pub(super) samples: Option<u32>,
    pub(super) tests: Tests,
    pub(super) tile_map: Option<&'a Arc<TileMap>>,
    /// A barrier has gone by that the batch has not been ended for.
    pub(super) is_fenced: bool,
}

impl<'a> Layer<'a> {
    pub(super) fn new(desc: &'a PassDesc, number: u32) -> Self {
        let tiles = desc.tiles();
        let is_float = |depth: &Attachment<f32>| depth.view.info.numeric == Numeric::Float;
        let mut layer = Self {
            number,
            area: tiles.intersection(desc.area.into()),
            tiles,
            samples: desc.views().next().map(|view| view.samples()),
            tests: Tests {
                float_depth: desc.depth.as_ref().is_some_and(is_float),
                ..Tests::default()
            },
            tile_map: desc.tile_map.as_ref(),
            ..Self::default()
        };
        for (slot, color) in desc.colors.iter().enumerate() {
            layer.attach(Output::Color(slot), color, |words| words);
        }
        layer.attach(Output::Depth, &desc.depth, |depth| [depth.to_bits(), 0, 0, 0]);
        layer.attach(Output::Stencil, &desc.stencil, |stencil| [stencil.into(), 0, 0, 0]);

        // Packed depth and stencil are written as one, so what the pass leaves out must be kept.
        if let Some(&either) = layer.depth_stencil().filter(|_| layer.is_packed()) {
            let store =
                layer.target(Output::Stencil).map_or(either.store, |it| it.store.max(either.store));
            for output in Outputs::DEPTH_STENCIL.iter() {
                let own = layer.take(output).unwrap_or(Target { load: Load::Keep, ..either });
                layer.put(output, Target { store, ..own });
            }
        }
        layer
    }

    fn attach<C: Copy>(
        &mut self,
        output: Output,
        attachment: &'a Option<Attachment<C>>,
        words: impl Fn(C) -> [u32; 4],
    ) {
        let Some(Attachment { view, load, store, resolve, is_input_only }) = attachment else {
            return;
        };
        let load = match *load {
            Load::Keep => Load::Keep,
            Load::Clear(value) => Load::Clear(words(value)),
            Load::DontCare => Load::DontCare,
        };
        let (range, resolve) = (view.layer_range(output.aspect(), self.number), resolve.as_ref());
        self.put(output, Target { view, range, load, store: *store, resolve, is_past: false });
        if !is_input_only {
            self.tests.attached |= output;
        }
    }

    pub(super) fn target(&self, output: Output) -> Option<&Target<'a>> {
        self.targets[output.index()].as_ref()
    }

    pub(super) fn target_mut(&mut self, output: Output) -> Option<&mut Target<'a>> {
        self.targets[output.index()].as_mut()
    }

    pub(super) fn targets(&self) -> impl Iterator<Item = (Output, &Target<'a>)> {
        self.outputs.iter().filter_map(|output| Some((output, self.target(output)?)))
    }

    pub(super) fn put(&mut self, output: Output, target: Target<'a>) {
        self.outputs |= output;
        self.targets[output.index()] = Some(target);
    }

    pub(super) fn take(&mut self, output: Output) -> Option<Target<'a>> {
        self.outputs = self.outputs.without(output.into());
        self.targets[output.index()].take()
    }

    pub(super) fn depth_stencil(&self) -> Option<&Target<'a>> {
        self.target(Output::Depth).or(self.target(Output::Stencil))
    }

    fn is_packed(&self) -> bool {
        self.depth_stencil().is_some_and(|it| it.view.info.stencil == Some(StencilPlace::TopByte))
    }

    /// The output behind one that the application names, whose colours go by location.
    pub(super) fn attached(&self, named: Output) -> Option<Output> {
        let output = match named {
            Output::Color(location) => {
                Output::Color(TileMap::slot(self.tile_map.map(Arc::as_ref), location)?)
            }
            other => other,
        };
        self.tests.attached.contains(output).then_some(output)
    }

    /// Whether these outputs have work in every tile even if nothing is drawn.
    pub(super) fn has_work(&self, outputs: Outputs, is_last: bool) -> bool {
        outputs.iter().filter_map(|output| self.target(output)).any(|target| {
            target.clear().is_some() && target.is_kept(is_last)
                || is_last && target.resolve.is_some()
        })
    }

    /// The outputs in which the tile buffer differs from memory, once draws have changed `drawn`.
    pub(super) fn changed(&self, drawn: Outputs) -> Outputs {
        let cleared = self.targets().filter(|(_, target)| target.clear().is_some());
        let changed = drawn | Outputs::from_iter(cleared.map(|(output, _)| output));
        let both = changed.intersects(Outputs::DEPTH_STENCIL) && self.is_packed();
        if both { changed | Outputs::DEPTH_STENCIL } else { changed }
    }

    /// Describes a batch of these outputs, after which there is only loading to do for them. Unless
    /// it is the last, it discards nothing that the pass has.
    pub(super) fn take_framebuffer(
        &mut self,
        (outputs, drawn): (Outputs, Outputs),
        samples: u32,
        is_last: bool,
    ) -> FramebufferDesc<'a> {
        let (mut surfaces, changed) = ([None; _], self.changed(drawn));
        for output in outputs.iter() {
            let Some(target) = self.take(output) else { continue };
            let (view, is_changed) = (target.view, changed.contains(output));
            let write =
                if target.is_kept(is_last) { is_changed.then_some(view) } else { target.resolve };
            let (clear, layer) = (target.clear(), self.number);
            surfaces[output.index()] =
                Some(Surface { view, clear, write, layer, writes_clean_tiles: clear.is_some() });
            if !target.is_past {
                let load = if is_changed { Load::Keep } else { target.load };
                self.put(output, Target { load, ..target });
            }
        }
        FramebufferDesc { surfaces, size: self.tiles.max, samples, checksums: None }
    }
}
