//! The part of an image that the driver's own draws and dispatches work on.

use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, ImageAspectFlags as Aspect};

use super::device::Device;
use super::extent::{Elements, Extent, Texels};
use super::format::StencilPlace;
use super::image::Image;
use super::view::{ImageView, ViewDesc, span};
use crate::error::Result;

/// Layers, or slices of a 3D image, in one level of one aspect, seen as `format`.
#[derive(Clone)]
pub(crate) struct Slices<'a> {
    pub(crate) image: &'a Arc<Image>,
    pub(crate) format: vk::Format,
    pub(crate) aspect: Aspect,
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
    pub(crate) fn behind(view: &'a ImageView, aspect: Aspect, layer: u32) -> Self {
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
        let (format, aspect) = (image.layout().desc().format, Aspect::COLOR);
        Self { image, format, aspect, level: 0, layers: 0..1 }
    }

    /// The bytes of each element that belong to its aspects.
    pub(crate) fn aspect_bytes(&self) -> u32 {
        let layout = self.image.layout();
        match self.aspect {
            Aspect::STENCIL => 1,
            Aspect::DEPTH if layout.format.stencil == Some(StencilPlace::TopByte) => 3,
            aspect => layout.level(aspect, 0).element_bytes,
        }
    }

    /// The bytes of each element that come before those.
    pub(crate) fn aspect_offset(&self) -> u32 {
        let is_packed = self.image.layout().format.stencil == Some(StencilPlace::TopByte);
        if is_packed && self.aspect == Aspect::STENCIL { 3 } else { 0 }
    }

    /// A region's size. Unless the image is 3D, its depth counts layers.
    pub(crate) fn elements(&self, extent: Extent<Texels>) -> Extent<Elements> {
        let layout = self.image.layout();
        let elements = extent.to_elements(layout.format);
        match layout.desc().ty {
            vk::ImageType::TYPE_3D => elements,
            _ => elements.with_depth(self.layers.len() as u32),
        }
    }

    /// Both ends of a copy between images and its size, for each plane that it moves.
    pub(crate) fn of_copy(
        [src, dst]: [&'a Arc<Image>; 2],
        region: &vk::ImageCopy2,
    ) -> impl Iterator<Item = (Self, Self, Extent<Elements>)> {
        src.planes(region.src_subresource.aspect_mask).map(move |aspect| {
            let from =
                Self { aspect, ..Self::of(src, &region.src_subresource, region.src_offset.z) };
            let mut to = Self::of(dst, &region.dst_subresource, region.dst_offset.z);
            // Only colours and the planes of Y'CbCr images may go to another aspect.
            if to.aspect.contains(aspect) {
                to.aspect = aspect;
            }
            let extent = from.elements(region.extent.into());
            let extent = extent.with_depth(extent.depth.min(to.layers.len() as u32));
            (from, to, extent)
        })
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
