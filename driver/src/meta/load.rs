//! Loading an attachment into the tile buffer. Mesa draws it too: see its `pan_fb_preload.c`.

use std::sync::Arc;

use embla_compiler::ir::NumClass;

use super::Slices;
use super::rectangle::{Key, class, exact_format};
use super::rectangle_shader::Paint;
use crate::pipe::{CommandList, Device, ImageView, Output, Recorder, Rect, Result, Sampler};

/// A draw that gives `rect` of an output what `layer` of its `view` holds in memory.
pub(super) fn load_tiles(
    device: &Arc<Device>,
    output: Output,
    view: &ImageView,
    layer: u32,
    rect: Rect,
) -> Result<Arc<CommandList>> {
    let mut slices = Slices::behind(view, output.aspect(), layer);
    if let Output::Color(_) = output {
        slices.format = exact_format(view);
    }
    let texture = slices.texture(device)?;
    let class = if output == Output::Stencil { NumClass::Unsigned } else { class(&texture) };
    let key = Key::new(output, &texture, Paint::Same { class, multisampled: view.samples() > 1 });

    let mut recorder = Recorder::continuing_pass(device);
    recorder.bind_texture(texture, Sampler::default());
    recorder.draw_rectangle(key, rect, 0.0, &[])?;
    recorder.finish()
}
