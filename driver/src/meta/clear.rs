//! Clears of images.

use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspect};

use crate::error::Result;
use crate::list::{Attachment, ClearValue, Command, Load, Pass, PassDesc, Recorder};
use crate::resource::format::{FormatInfo, raw_format};
use crate::resource::{Image, ImageView, Output, Rect, Slices, span};

impl Recorder {
    pub(crate) fn clear_image(
        &mut self,
        image: &Arc<Image>,
        range: &vk::ImageSubresourceRange,
        value: ClearValue,
    ) {
        let layout = image.layout();
        self.attempt(|recorder| {
            span(range.base_mip_level, range.level_count, layout.desc().levels).try_for_each(
                |level| {
                    let subresource = vk::ImageSubresourceLayers {
                        aspect_mask: range.aspect_mask,
                        mip_level: level,
                        base_array_layer: range.base_array_layer,
                        layer_count: range.layer_count,
                    };
                    recorder.clear_slices(Slices::of(image, &subresource, 0), value)
                },
            )
        });
    }

    /// A pass that does nothing but clear and store.
    fn clear_slices(&mut self, slices: Slices, value: ClearValue) -> Result<()> {
        let layout = slices.image.layout();
        let elements = layout.elements(slices.level);
        let area = Rect::sized([elements.width, elements.height]);
        if slices.aspect == Aspect::COLOR {
            let (format, words) = match self.library().device().gpu().renders_to(layout.format) {
                true => (slices.format, value.0),
                false => as_raw_bits(layout.format, value),
            };
            let view = Slices { format, ..slices }.target(self.library().device())?;
            self.color_pass(view, area, Load::Clear(words), None);
        } else {
            let view = slices.target(self.library().device())?;
            let word = |output: Output| {
                slices.aspect.contains(output.aspect()).then(|| value.words(output)[0])
            };
            let desc = PassDesc {
                area: area.into(),
                layers: slices.layers.len() as u32,
                depth: word(Output::Depth).map(|bits| cleared(&view, f32::from_bits(bits))),
                stencil: word(Output::Stencil).map(|bits| cleared(&view, bits as u8)),
                ..Default::default()
            };
            self.push(Command::Pass(Box::new(Pass { desc, commands: Vec::new() })));
        }
        Ok(())
    }
}

/// A format and a value that give the same bits, for a format that cannot be rendered to.
fn as_raw_bits(format: &FormatInfo, value: ClearValue) -> (vk::Format, [u32; 4]) {
    let words = format.pack_texel(value.0);
    match raw_format(format.bytes) {
        // The T720 has no raw format of one byte.
        vk::Format::R8_UINT => (vk::Format::R8_UNORM, [(words[0] as f32 / 255.0).to_bits(); 4]),
        raw => (raw, words),
    }
}

fn cleared<C>(view: &Arc<ImageView>, value: C) -> Attachment<C> {
    Attachment::stored(Arc::clone(view), Load::Clear(value))
}
