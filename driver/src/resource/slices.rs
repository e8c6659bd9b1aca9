//! The part of an image that the driver's own draws and dispatches work on.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;

use super::device::Device;
use super::image::Image;
use super::view::{ImageView, ViewDesc, span};
use crate::error::Result;

/// Layers, or slices of a 3D image, in one level of one aspect, seen as `format`.
#[derive(Clone)]
pub(crate) struct Slices<'a> {
    pub(crate) image: &'a Arc<Image>,
    pub(crate) format: vk::Format,
    pub(crate) aspect: vk::ImageAspectFlags,
    pub(crate) level: u32,
    pub(crate) layers: Range<u32>,
}

impl<'a> Slices<'a> {
    /// A 3D image's slices are those from `z` on.
    pub(crate) fn of(
        image: &'a Arc<Image>,
        subresource: &vk::ImageSubresourceLayers,
        z: i32,
    ) -> Self {
        let (layout, level) = (image.layout(), subresource.mip_level);
        let layers = match layout.desc().ty {
            vk::ImageType::TYPE_3D => z as u32..layout.depth(level),
            _ => span(subresource.base_array_layer, subresource.layer_count, layout.desc().layers),
        };
        Self { image, format: layout.desc().format, aspect: subresource.aspect_mask, level, layers }
    }

    /// One layer of a view.
    pub(crate) fn behind(view: &'a ImageView, aspect: vk::ImageAspectFlags, layer: u32) -> Self {
        let all = Self {
            image: &view.image,
            format: view.format(),
            aspect: view.plane(aspect),
            level: view.levels.start,
            layers: view.layers.clone(),
        };
        all.nth(layer)
    }

    /// All of an image that has one level and one layer, as a colour.
    pub(crate) fn whole(image: &'a Arc<Image>) -> Self {
        let (format, aspect) = (image.layout().desc().format, vk::ImageAspectFlags::COLOR);
        Self { image, format, aspect, level: 0, layers: 0..1 }
    }

    pub(crate) fn nth(&self, layer: u32) -> Self {
        let layer = self.layers.start + layer;
        Self { layers: layer..layer + 1, ..*self }
    }

    pub(crate) fn view(
        &self,
        device: &Device,
        ty: vk::ImageViewType,
        usage: vk::ImageUsageFlags,
    ) -> Result<Arc<ImageView>> {
        let range = vk::ImageSubresourceRange {
            aspect_mask: self.aspect,
            base_mip_level: self.level,
            level_count: 1,
            base_array_layer: self.layers.start,
            layer_count: self.layers.len() as u32,
        };
        let desc = ViewDesc { ty, format: self.format, swizzle: Default::default(), range, usage };
        ImageView::new(device, self.image, &desc)
    }

    pub(crate) fn texture(&self, device: &Device) -> Result<Arc<ImageView>> {
        self.view(device, vk::ImageViewType::TYPE_2D, vk::ImageUsageFlags::SAMPLED)
    }

    pub(crate) fn target(&self, device: &Device) -> Result<Arc<ImageView>> {
        self.view(device, vk::ImageViewType::TYPE_2D_ARRAY, vk::ImageUsageFlags::empty())
    }
}
