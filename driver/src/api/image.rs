//! Images and their views, and the border colours that samplers give beyond them.

use std::sync::{Arc, OnceLock};

use ash::{prelude::VkResult, vk};

use super::{Device, DeviceMemory, memory};
use crate::pipe::{self, ImageDesc, ImageLayout, Modifier, Placement, ViewDesc};

pub struct Image {
    layout: ImageLayout,
    bound: OnceLock<Arc<pipe::Image>>,
}

impl Image {
    pub fn new(desc: &ImageDesc) -> VkResult<Self> {
        Ok(Self { layout: ImageLayout::new(desc)?, bound: OnceLock::new() })
    }

    /// Takes the fastest of `modifiers`. With a `placement` there is only one.
    pub fn with_modifier(
        desc: &ImageDesc,
        modifiers: &[u64],
        placement: Option<Placement>,
    ) -> VkResult<Self> {
        let modifier = Modifier::ALL.into_iter().find(|it| modifiers.contains(&it.code()));
        let unknown = || pipe::Error::Unsupported(format!("the DRM modifiers {modifiers:#x?}"));
        let layout = ImageLayout::with_modifier(desc, modifier.ok_or_else(unknown)?, placement)
            .inspect_err(|error| log::warn!("{error}"))
            .or(Err(vk::Result::ERROR_INVALID_DRM_FORMAT_MODIFIER_PLANE_LAYOUT_EXT))?;
        Ok(Self { layout, bound: OnceLock::new() })
    }

    pub fn layout(&self) -> &ImageLayout {
        &self.layout
    }

    pub fn requirements(&self) -> vk::MemoryRequirements {
        memory::requirements(self.layout.size(), self.layout.alignment())
    }

    pub fn bind(&self, memory: &DeviceMemory, offset: u64) {
        self.bound.get_or_init(|| pipe::Image::new(self.layout.clone(), &memory.memory, offset));
    }

    pub(super) fn pipe(&self) -> &Arc<pipe::Image> {
        self.bound.get().expect("an image is bound before it is used")
    }
}

#[derive(Clone)]
pub struct ImageView(pub(super) Arc<pipe::ImageView>);

impl ImageView {
    pub fn new(device: &Device, image: &Image, desc: &ViewDesc) -> VkResult<Self> {
        Ok(Self(pipe::ImageView::new(&device.pipe, image.pipe(), desc)?))
    }
}

/// The bits of one of Vulkan's fixed border colours.
pub fn border_color(color: vk::BorderColor) -> [u32; 4] {
    let one = 1f32.to_bits();
    match color {
        vk::BorderColor::FLOAT_OPAQUE_BLACK => [0, 0, 0, one],
        vk::BorderColor::INT_OPAQUE_BLACK => [0, 0, 0, 1],
        vk::BorderColor::FLOAT_OPAQUE_WHITE => [one; 4],
        vk::BorderColor::INT_OPAQUE_WHITE => [1; 4],
        _ => [0; 4],
    }
}
