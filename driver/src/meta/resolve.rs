//! Resolves that the tile buffer does not do on its own.

use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspect};

use super::copy::End;
use crate::error::Result;
use crate::list::{Attachment, Load, PassCommand, PassDesc, Recorder, Rectangle, Store};
use crate::resource::format::FormatInfo;
use crate::resource::{
    DeviceOptions, Extent, Image, ImageView, Offset, Output, Rect, Sampler, Slices, Texels, limits,
};
use crate::shader::builtin::rectangle::{Paint, RectangleKey};

/// The widest sample of which a shader loads four from the tile buffer.
const MOST_RAW_BYTES: u32 = 8;

/// Resolves to be done once a pass has stored its samples.
pub(super) struct Resolves {
    /// The aspect, source and destination of each resolve.
    views: Vec<(Aspect, Arc<ImageView>, Arc<ImageView>)>,
    area: Rect,
    layers: Vec<u32>,
}

/// Takes from a pass the resolves that it cannot do itself, and has it store their sources.
pub(super) fn take_resolves(pass: &mut PassDesc, options: &DeviceOptions) -> Option<Resolves> {
    fn take<C>(
        attachment: &mut Option<Attachment<C>>,
        aspect: Aspect,
    ) -> Option<(Aspect, Arc<ImageView>, Arc<ImageView>)> {
        let attachment = attachment.as_mut()?;
        let resolve = attachment.resolve.take()?;
        attachment.store = Store::Yes;
        Some((aspect, Arc::clone(&attachment.view), resolve))
    }
    // Without multiview, rectangles reach only the first layer.
    let shader_can = !options.debug.merge_by_sample && (pass.view_mask != 0 || pass.layers == 1);
    let can_average = |info: &FormatInfo| {
        info.blendable.is_some() || shader_can && !info.is_integer() && info.bytes <= MOST_RAW_BYTES
    };
    let in_tile = pass.colors.each_ref().map(|color| {
        let color =
            color.as_ref().filter(|it| it.resolve.is_some() && !options.fallbacks.stored_samples);
        color.is_some_and(|color| can_average(color.view.info) && pass.resolves_in_tile(color))
    });
    let colors = pass.colors.iter_mut().zip(in_tile).filter(|(_, in_tile)| !in_tile);
    let mut views: Vec<_> = colors.filter_map(|(color, _)| take(color, Aspect::COLOR)).collect();
    views.extend(take(&mut pass.depth, Aspect::DEPTH));
    views.extend(take(&mut pass.stencil, Aspect::STENCIL));
    (!views.is_empty()).then(|| Resolves {
        views,
        area: pass.area.into(),
        layers: pass.layer_numbers().collect(),
    })
}

impl Recorder {
    pub(crate) fn resolve_image(
        &mut self,
        src: &Arc<Image>,
        dst: &Arc<Image>,
        region: &vk::ImageResolve2,
    ) {
        let from = Slices::of(src, &region.src_subresource, 0);
        let to = Slices::of(dst, &region.dst_subresource, region.dst_offset.z);
        let Offset { x, y, .. } = Offset::<Texels>::from(region.dst_offset);
        let rect = Rect { min: [x, y], max: [x + region.extent.width, y + region.extent.height] };
        self.attempt(|recorder| {
            (0..from.layers.len() as u32).try_for_each(|layer| {
                recorder.resolve_layer(
                    &from.nth(layer),
                    region.src_offset.into(),
                    &to.nth(layer),
                    rect,
                )
            })
        });
    }

    /// The hardware cannot average raw bits, so the open pass ends by giving each sample the mean.
    pub(super) fn average_raw_samples(&mut self) -> Result<()> {
        for slot in 0..limits::TILE_SLOTS {
            let Some(pass) = self.pass_mut() else { break };
            let is_raw =
                |it: &&Attachment<_>| it.resolve.is_some() && it.view.info.blendable.is_none();
            if let Some(color) = pass.colors[slot].as_ref().filter(is_raw) {
                let key = RectangleKey::new(Output::Color(slot), &color.view, Paint::OwnAverage);
                let area = pass.area.into();
                let rectangle = Rectangle::new(self.library(), key, area, &[])?;
                self.push_in_pass(PassCommand::Rectangle(Box::new(rectangle)));
            }
        }
        Ok(())
    }

    pub(super) fn resolve_attachments(&mut self, resolves: &Resolves) {
        let origin = Offset::new(resolves.area.min[0], resolves.area.min[1]);
        self.attempt(|recorder| {
            for (aspect, src, dst) in &resolves.views {
                for &layer in &resolves.layers {
                    let [from, to] = [src, dst].map(|view| Slices::behind(view, *aspect, layer));
                    recorder.resolve_layer(&from, origin, &to, resolves.area)?;
                }
            }
            Ok(())
        });
    }

    fn resolve_layer(
        &mut self,
        from: &Slices,
        origin: Offset<Texels>,
        to: &Slices,
        rect: Rect,
    ) -> Result<()> {
        let [left, top] = rect.min;
        if from.aspect != Aspect::COLOR || FormatInfo::of(from.format)?.is_integer() {
            // No multisampled format is compressed, so pixels are elements.
            let ([width, height], corner) = (rect.size(), Offset::new(left, top));
            let [from_end, to_end] =
                [(from, origin), (to, corner)].map(|(it, at)| End::Image(it.clone(), at));
            return self.copy_region(
                from_end,
                to_end,
                from.aspect_bytes(),
                Extent::new(width, height, 1),
            );
        }
        let (texture, target) =
            (from.texture(self.library().device())?, to.target(self.library().device())?);
        let offset = [origin.x.wrapping_sub(left), origin.y.wrapping_sub(top)];
        let key = RectangleKey::new(Output::Color(0), &target, Paint::Average);
        let mut rectangle = Rectangle::new(self.library(), key, rect, &offset)?;
        rectangle.texture = Some((texture, Sampler::default()));
        self.color_pass(target, rect, Load::DontCare, Some(rectangle));
        Ok(())
    }
}
