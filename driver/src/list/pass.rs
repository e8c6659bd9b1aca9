//! The description of a render pass, in the form of Vulkan's dynamic rendering.

use std::sync::Arc;

use ash::vk;

use crate::resource::{ImageView, Output, Rect, limits};
use crate::shader::TileMap;

/// A pass over some attachments. A depth and stencil view goes in both `depth` and `stencil`.
#[derive(Clone, Default)]
pub(crate) struct PassDesc {
    pub(crate) area: vk::Rect2D,
    /// Ignored unless `view_mask` is zero.
    pub(crate) layers: u32,
    pub(crate) view_mask: u32,
    /// By slot of the tile buffer.
    pub(crate) colors: [Option<Attachment<[u32; 4]>>; limits::TILE_SLOTS],
    pub(crate) depth: Option<Attachment<f32>>,
    pub(crate) stencil: Option<Attachment<u8>>,
    pub(crate) tile_map: Option<Arc<TileMap>>,
    /// It is a subpass whose slots were chosen to fit beside those of the one before.
    pub(crate) shares_tile: bool,
}

/// One aspect that a pass renders to; `C` is its clear value.
#[derive(Clone)]
pub(crate) struct Attachment<C> {
    pub(crate) view: Arc<ImageView>,
    pub(crate) load: Load<C>,
    pub(crate) store: Store,
    /// Where the samples go when the pass ends. Float and normalized colours are averaged;
    /// integers, depth and stencil give sample zero.
    pub(crate) resolve: Option<Arc<ImageView>>,
    /// It is in the tile buffer only for shaders to read.
    pub(crate) is_input_only: bool,
}

impl<C> Attachment<C> {
    pub(crate) fn stored(view: Arc<ImageView>, load: Load<C>) -> Self {
        Self { view, load, store: Store::Yes, resolve: None, is_input_only: false }
    }
}

/// What the render area holds when a pass begins.
#[derive(Clone, Copy)]
pub(crate) enum Load<C> {
    Keep,
    Clear(C),
    DontCare,
}

/// Whether the render area must reach memory when a pass ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Store {
    /// It holds either its old contents or garbage afterwards.
    No,
    /// Only a later part of the same render pass needs it, which may find it in the tile buffer.
    ForLater,
    Yes,
}

impl PassDesc {
    /// The most bytes of colour that a sample may have in a tile buffer that passes share. With
    /// more, a tile has under half its pixels, and that costs more than the memory traffic saved.
    pub(crate) const SHARED_TILE_BYTES: u32 = 32;

    /// The layers to draw, each of which is a pass of its own to the hardware.
    pub(crate) fn layer_numbers(&self) -> impl Iterator<Item = u32> + use<> {
        Self::layers_of(self.view_mask, self.layers)
    }

    pub(crate) fn layers_of(mask: u32, layers: u32) -> impl Iterator<Item = u32> {
        let count = if mask == 0 { layers } else { u32::BITS - mask.leading_zeros() };
        (0..count).filter(move |layer| mask == 0 || mask >> layer & 1 != 0)
    }

    pub(crate) fn views(&self) -> impl Iterator<Item = &Arc<ImageView>> {
        let colors = self.colors.iter().flatten().map(|color| &color.view);
        let depth = self.depth.iter().map(|depth| &depth.view);
        colors.chain(depth).chain(self.stencil.iter().map(|stencil| &stencil.view))
    }

    /// The pixels that the hardware loads and writes: the render area's tiles, as far as every
    /// attachment reaches.
    pub(crate) fn tiles(&self) -> Rect {
        self.views()
            .map(|view| view.rect())
            .fold(Rect::from(self.area).whole_tiles(), Rect::intersection)
    }

    /// Whether a colour can be averaged as it leaves the tile buffer, which has one way out for
    /// each target and sends whole tiles through it.
    pub(crate) fn resolves_in_tile(&self, color: &Attachment<[u32; 4]>) -> bool {
        let same_format = |resolve: &Arc<ImageView>| resolve.format() == color.view.format();
        color.store == Store::No
            && color.resolve.as_ref().is_some_and(same_format)
            && self.tiles() == self.area.into()
    }
}

/// The bits of a `VkClearValue`: the four words of a colour, or depth and then stencil.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClearValue(pub [u32; 4]);

impl ClearValue {
    pub(crate) fn depth(self) -> f32 {
        f32::from_bits(self.0[0])
    }

    pub(crate) fn stencil(self) -> u8 {
        self.0[1] as u8
    }

    /// The four words of a colour, or the one of depth or stencil and then zeros.
    pub(crate) fn words(self, output: Output) -> [u32; 4] {
        match output {
            Output::Color(_) => self.0,
            Output::Depth => [self.0[0], 0, 0, 0],
            Output::Stencil => [self.0[1] & 0xff, 0, 0, 0],
        }
    }
}
