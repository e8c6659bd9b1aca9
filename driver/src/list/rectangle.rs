//! Rectangles that the driver draws into one output of a pass: preloads, clears, blits and resolves.

use std::sync::Arc;

use ash::vk;
use embla_compiler::abi::Numeric;
use embla_compiler::ir::NumClass;

use crate::error::Result;
use crate::resource::format::raw_format;
use crate::resource::{ImageView, Output, Rect, Sampler, SamplerDesc, Slices};
use crate::shader::builtin::rectangle::{CORNERS, DEPTH, PAINT, WORDS};
use crate::shader::builtin::rectangle::{Paint, RectangleKey};
use crate::shader::{GraphicsPipeline, Library};

pub(crate) struct Rectangle {
    pub(crate) pipeline: Arc<GraphicsPipeline>,
    pub(crate) output: Output,
    pub(crate) rect: Rect,
    pub(crate) push_constants: [u32; WORDS],
    pub(crate) texture: Option<(Arc<ImageView>, Sampler)>,
    pub(crate) stencil_reference: u32,
}

impl Rectangle {
    /// `paint` holds the words that the key's [`Paint`] takes.
    pub(crate) fn new(
        library: &Library,
        key: RectangleKey,
        rect: Rect,
        paint: &[u32],
    ) -> Result<Self> {
        let mut rectangle = Self {
            pipeline: library.rectangle(key)?,
            output: key.output,
            rect,
            push_constants: [0; WORDS],
            texture: None,
            stencil_reference: 0,
        };
        let far = [0, 1].map(|axis| rect.max[axis] + rect.size()[axis]);
        let corners = [rect.min, far].map(|corner| corner.map(|at| (at as f32).to_bits()));
        rectangle.push(CORNERS, corners.as_flattened());
        rectangle.push(PAINT, paint);
        Ok(rectangle)
    }

    /// Gives `rect` of an output what `layer` of its `view` holds in memory. Mesa draws that too:
    /// see its `pan_fb_preload.c`.
    pub(crate) fn preload(
        library: &Library,
        output: Output,
        view: &ImageView,
        layer: u32,
        rect: Rect,
    ) -> Result<Self> {
        let mut slices = Slices::behind(view, output.aspect(), layer);
        if let Output::Color(_) = output {
            slices.format = exact_format(view);
        }
        let texture = slices.texture(library.device())?;
        if view.samples() == 1 {
            return Self::moved(library, output, texture, rect, rect.min);
        }
        let key = RectangleKey::new(output, &texture, Paint::Samples(class_for(output, &texture)));
        let rectangle = Self::new(library, key, rect, &[])?;
        Ok(Self { texture: Some((texture, Sampler::default())), ..rectangle })
    }

    /// Gives `rect` of an output the texels from `origin` on, of a texture in the same format.
    pub(crate) fn moved(
        library: &Library,
        output: Output,
        texture: Arc<ImageView>,
        rect: Rect,
        origin: [u32; 2],
    ) -> Result<Self> {
        let key = RectangleKey::new(output, &texture, Paint::Moved(class_for(output, &texture)));
        let shift = [0, 1].map(|axis| (origin[axis] as f32 - rect.min[axis] as f32).to_bits());
        let address = [vk::SamplerAddressMode::CLAMP_TO_EDGE; 3];
        let sampler =
            Sampler::new(&SamplerDesc { address, unnormalized: true, ..Default::default() });
        Ok(Self { texture: Some((texture, sampler)), ..Self::new(library, key, rect, &shift)? })
    }

    /// Sets `rect` of an output, whose attachment is `view`, to a clear value.
    pub(crate) fn clear(
        library: &Library,
        output: Output,
        view: &ImageView,
        mut value: [u32; 4],
        rect: Rect,
    ) -> Result<Self> {
        let mut key = RectangleKey::new(output, view, Paint::Constant);
        if matches!(output, Output::Color(_)) && view.info.blendable.is_none() {
            (key.format, value) = (exact_format(view), view.info.pack_texel(value));
        }
        let mut rectangle = Self::new(library, key, rect, &value)?;
        match output {
            Output::Color(_) => {}
            Output::Depth => rectangle.push(DEPTH, &value[..1]),
            Output::Stencil => rectangle.stencil_reference = value[0],
        }
        Ok(rectangle)
    }

    pub(crate) fn push(&mut self, first: u32, words: &[u32]) {
        self.push_constants[first as usize..][..words.len()].copy_from_slice(words);
    }
}

/// The format in which a view's texels pass through the tile buffer unchanged.
fn exact_format(view: &ImageView) -> vk::Format {
    if view.info.blendable.is_some() { view.format() } else { raw_format(view.info.bytes) }
}

fn class_for(output: Output, texture: &ImageView) -> NumClass {
    if output == Output::Stencil { NumClass::Unsigned } else { class(texture) }
}

/// The class of number that sampling a colour view gives.
pub(crate) fn class(view: &ImageView) -> NumClass {
    match view.info.numeric {
        Numeric::Uint => NumClass::Unsigned,
        Numeric::Sint => NumClass::Signed,
        _ => NumClass::Float,
    }
}
