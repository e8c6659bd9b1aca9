//! Clears of images, and of parts of attachments.

use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspect};

use super::Slices;
use super::rectangle::{Key, exact_format};
use super::rectangle_shader::Paint;
use crate::pipe::format::raw_format;
use crate::pipe::{
    Attachment, ClearValue, CommandList, Device, Image, ImageView, Load, Output, PassDesc,
    Recorder, Rect, Result, State, span,
};

/// A draw that sets `rect` of an output, whose attachment is `view`, to a clear value.
pub(super) fn clear_rect(
    device: &Arc<Device>,
    output: Output,
    view: &ImageView,
    mut value: [u32; 4],
    rect: Rect,
) -> Result<Arc<CommandList>> {
    let mut recorder = Recorder::continuing_pass(device);
    let (mut key, mut depth) = (Key::new(output, view, Paint::Constant), 0.0);
    match output {
        Output::Color(_) if view.info.blendable.is_some() => {}
        Output::Color(_) => (key.format, value) = (exact_format(view), view.info.pack_texel(value)),
        Output::Depth => depth = f32::from_bits(value[0]),
        Output::Stencil => {
            recorder
                .set_state(State::StencilReference(vk::StencilFaceFlags::FRONT_AND_BACK, value[0]));
        }
    }
    recorder.draw_rectangle(key, rect, depth, &value)?;
    recorder.finish()
}

impl Recorder {
    pub fn clear_image(
        &mut self,
        image: &Arc<Image>,
        range: &vk::ImageSubresourceRange,
        value: ClearValue,
    ) {
        let layout = image.layout();
        self.aside(|recorder| {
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
        let area = Rect::sized(layout.elements(slices.level));
        if slices.aspect == Aspect::COLOR {
            // As raw bits, so that formats which cannot be rendered to can be cleared.
            let mut format = raw_format(layout.format.bytes);
            let mut words = layout.format.pack_texel(value.0);
            // The T720 has no raw format of one byte.
            if format == vk::Format::R8_UINT {
                (format, words[0]) = (vk::Format::R8_UNORM, (words[0] as f32 / 255.0).to_bits());
            }
            let view = Slices { format, ..slices }.target(self.device())?;
            self.begin_color_pass(&view, area, Load::Clear(words));
        } else {
            let view = slices.target(self.device())?;
            let word = |output: Output| {
                slices.aspect.contains(output.aspect()).then(|| value.words(output)[0])
            };
            self.begin_pass(PassDesc {
                area: area.into(),
                layers: slices.layers.len() as u32,
                depth: word(Output::Depth).map(|bits| cleared(&view, f32::from_bits(bits))),
                stencil: word(Output::Stencil).map(|bits| cleared(&view, bits as u8)),
                ..Default::default()
            });
        }
        self.end_pass();
        Ok(())
    }
}

fn cleared<C>(view: &Arc<ImageView>, value: C) -> Attachment<C> {
    Attachment { view: Arc::clone(view), load: Load::Clear(value), store: true, resolve: None }
}
