//! Blits: scaled, filtered and converted copies.

use std::sync::Arc;

use ash::vk::{self, ColorComponentFlags as Channels, ImageAspectFlags as Aspect};
use embla_compiler::abi::{Channel, Numeric};

use crate::error::Result;
use crate::list::{Load, Recorder, Rectangle, class};
use crate::resource::format::{FormatInfo, StencilPlace, raw_format};
use crate::resource::{Image, Output, Rect, Sampler, SamplerDesc, Slices, afbc};
use crate::shader::builtin::rectangle::{GREATEST, Paint, RectangleKey};

/// One axis of a blit.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Axis {
    /// The pixels drawn.
    start: u32,
    end: u32,
    /// `position * scale + offset` is the normalized source coordinate of a position among them.
    scale: f64,
    offset: f64,
}

impl Axis {
    /// Either pair may run backwards.
    fn new(src: [i32; 2], dst: [i32; 2], source_size: u32) -> Self {
        let texels_per_pixel = f64::from(src[1] - src[0]) / f64::from(dst[1] - dst[0]);
        Self {
            start: dst[0].min(dst[1]) as u32,
            end: dst[0].max(dst[1]) as u32,
            scale: texels_per_pixel / f64::from(source_size),
            offset: (f64::from(src[0]) - f64::from(dst[0]) * texels_per_pixel)
                / f64::from(source_size),
        }
    }
}

impl Recorder {
    pub(crate) fn blit_image(
        &mut self,
        src: &Arc<Image>,
        dst: &Arc<Image>,
        region: &vk::ImageBlit2,
        filter: vk::Filter,
    ) {
        let size = src.layout().extent(region.src_subresource.mip_level).into_array();
        let axes = [0, 1, 2].map(|axis| {
            let pair = |offsets: [vk::Offset3D; 2]| offsets.map(|at| [at.x, at.y, at.z][axis]);
            Axis::new(pair(region.src_offsets), pair(region.dst_offsets), size[axis])
        });
        let address = [vk::SamplerAddressMode::CLAMP_TO_EDGE; 3];
        let sampler =
            Sampler::new(&SamplerDesc { mag: filter, min: filter, address, ..Default::default() });
        self.attempt(|recorder| {
            src.planes(region.src_subresource.aspect_mask).try_for_each(|aspect| {
                let mut from = Slices { aspect, ..Slices::of(src, &region.src_subresource, 0) };
                let mut to = Slices { aspect, ..Slices::of(dst, &region.dst_subresource, 0) };
                let mut channels = Channels::RGBA;
                if aspect != Aspect::COLOR {
                    (from.format, channels) = as_color(src, aspect);
                    to.format = from.format;
                }
                recorder.blit_slices(&from, &to, axes, channels, sampler)
            })
        });
    }

    fn blit_slices(
        &mut self,
        from: &Slices,
        to: &Slices,
        [x, y, z]: [Axis; 3],
        channels: Channels,
        sampler: Sampler,
    ) -> Result<()> {
        let is_volume = |slices: &Slices| slices.image.layout().desc().ty == vk::ImageType::TYPE_3D;
        let (volume, rect) =
            (is_volume(from), Rect { min: [x.start, y.start], max: [x.end, y.end] });
        let layers = if is_volume(to) { z.start..z.end } else { 0..to.layers.len() as u32 };
        for layer in layers {
            let device = self.library().device();
            let texture = match (volume, is_volume(to)) {
                (true, _) => {
                    from.view(device, vk::ImageViewType::TYPE_3D, vk::ImageUsageFlags::SAMPLED)?
                }
                (false, true) => from.nth(0).texture(device)?,
                (false, false) => from.nth(layer).texture(device)?,
            };
            let target = to.nth(layer).target(device)?;
            let paint = Paint::Sampled { class: class(&texture), volume };
            let depth = (f64::from(layer) + 0.5) * z.scale + z.offset;
            let words =
                [x.scale, y.scale, x.offset, y.offset, depth].map(|value| (value as f32).to_bits());

            let key =
                RectangleKey { channels, ..RectangleKey::new(Output::Color(0), &target, paint) };
            let mut rectangle = Rectangle::new(self.library(), key, rect, &words)?;
            rectangle.push(GREATEST, &greatest_integers(target.info));
            rectangle.texture = Some((texture, sampler));
            let load = if channels == Channels::RGBA { Load::DontCare } else { Load::Keep };
            self.color_pass(target, rect, load, Some(rectangle));
        }
        Ok(())
    }
}

fn greatest_integers(format: &FormatInfo) -> [u32; 4] {
    let sign_bits = u32::from(format.numeric == Numeric::Sint);
    let greatest =
        |channel: Channel| u32::MAX.unbounded_shr(32 + sign_bits - u32::from(channel.bits));
    format.color.map_or([0; 4], |color| color.channels.map(greatest))
}

/// Depth and stencil are never converted or filtered, so they are blitted as colours.
fn as_color(image: &Image, aspect: Aspect) -> (vk::Format, Channels) {
    let layout = image.layout();
    let raw = raw_format(layout.level(aspect, 0).element_bytes);
    let channels = match (layout.format.stencil, aspect) {
        (Some(StencilPlace::TopByte), Aspect::DEPTH) => Channels::RGBA & !Channels::A,
        (Some(StencilPlace::TopByte), Aspect::STENCIL) => Channels::A,
        _ => Channels::RGBA,
    };
    (layout.format.afbc_mode().map_or(raw, afbc::exact_format), channels)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mirrored_axis_maps_its_ends_to_the_sources() {
        let axis = Axis::new([2, 6], [10, 2], 8);
        assert_eq!((axis.start, axis.end), (2, 10));
        assert_eq!([10.0, 2.0].map(|at| at * axis.scale + axis.offset), [0.25, 0.75]);
    }
}
