//! Images, their views and samplers.

use ash::vk::{self, ImageUsageFlags as Usage};
use bytemuck::Pod;

use crate::{Access, Gpu};

#[derive(Clone, Copy, Debug)]
pub struct ImageDesc {
    pub format: vk::Format,
    /// That of [`Image::view`]. The image's own type and flags follow from it.
    pub view_type: vk::ImageViewType,
    pub size: [u32; 3],
    pub levels: u32,
    pub layers: u32,
    pub samples: vk::SampleCountFlags,
    pub tiling: vk::ImageTiling,
    pub flags: vk::ImageCreateFlags,
    pub usage: vk::ImageUsageFlags,
}

impl ImageDesc {
    /// Two-dimensional, with one level, one layer, one sample and no usage yet.
    pub fn plain(format: vk::Format, width: u32, height: u32) -> Self {
        Self {
            format,
            view_type: vk::ImageViewType::TYPE_2D,
            size: [width, height, 1],
            levels: 1,
            layers: 1,
            samples: vk::SampleCountFlags::TYPE_1,
            tiling: vk::ImageTiling::OPTIMAL,
            flags: vk::ImageCreateFlags::empty(),
            usage: vk::ImageUsageFlags::empty(),
        }
    }

    /// An attachment that can be downloaded.
    pub fn target(format: vk::Format, width: u32, height: u32) -> Self {
        let plain = Self::plain(format, width, height).with(Usage::TRANSFER_SRC);
        match plain.aspects() {
            vk::ImageAspectFlags::COLOR => plain.with(Usage::COLOR_ATTACHMENT),
            _ => plain.with(Usage::DEPTH_STENCIL_ATTACHMENT),
        }
    }

    /// A sampled image that can be uploaded to.
    pub fn texture(format: vk::Format, width: u32, height: u32) -> Self {
        Self::plain(format, width, height).with(Usage::SAMPLED | Usage::TRANSFER_DST)
    }

    /// Adds to the usage.
    pub fn with(self, usage: Usage) -> Self {
        Self { usage: self.usage | usage, ..self }
    }

    pub fn aspects(&self) -> vk::ImageAspectFlags {
        use vk::{Format as F, ImageAspectFlags as Aspect};
        match self.format {
            F::D16_UNORM | F::X8_D24_UNORM_PACK32 | F::D32_SFLOAT => Aspect::DEPTH,
            F::S8_UINT => Aspect::STENCIL,
            F::D16_UNORM_S8_UINT | F::D24_UNORM_S8_UINT | F::D32_SFLOAT_S8_UINT => {
                Aspect::DEPTH | Aspect::STENCIL
            }
            _ => Aspect::COLOR,
        }
    }

    /// Every aspect, level and layer.
    pub fn range(&self) -> vk::ImageSubresourceRange {
        let range = vk::ImageSubresourceRange::default().aspect_mask(self.aspects());
        range.level_count(self.levels).layer_count(self.layers)
    }

    /// All layers of one level, packed tightly in a buffer. Of depth and stencil, it takes depth.
    pub fn copy_region(&self, level: u32) -> vk::BufferImageCopy {
        let first_aspect = 1 << self.aspects().as_raw().trailing_zeros();
        let layers = vk::ImageSubresourceLayers::default()
            .aspect_mask(vk::ImageAspectFlags::from_raw(first_aspect))
            .mip_level(level)
            .layer_count(self.layers);
        vk::BufferImageCopy::default().image_subresource(layers).image_extent(self.extent(level))
    }

    pub fn extent(&self, level: u32) -> vk::Extent3D {
        let [width, height, depth] = self.size.map(|size| (size >> level).max(1));
        vk::Extent3D { width, height, depth }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Image {
    pub raw: vk::Image,
    /// The whole image. Null if it is only for transfers.
    pub view: vk::ImageView,
    pub desc: ImageDesc,
}

impl Gpu {
    /// Makes an image whose contents are undefined.
    pub fn image(&self, desc: ImageDesc) -> Image {
        let image = self.undefined_image(desc);
        self.run(|commands| commands.discard_to_general(image.raw, desc.range(), Access::NONE));
        image
    }

    /// The same, left in the `UNDEFINED` layout.
    pub fn undefined_image(&self, desc: ImageDesc) -> Image {
        self.image_in(desc, |needs| self.allocate(needs, vk::MemoryPropertyFlags::empty()))
    }

    /// An image in the `UNDEFINED` layout, at the start of the memory that `memory` gives.
    pub fn image_in(
        &self,
        desc: ImageDesc,
        memory: impl FnOnce(vk::MemoryRequirements) -> vk::DeviceMemory,
    ) -> Image {
        let image = self.viewless_image(desc, memory);
        let view = vk::ImageViewCreateInfo::default().image(image.raw).view_type(desc.view_type);
        let view = view.format(desc.format).subresource_range(desc.range());
        let has_view = !(Usage::TRANSFER_SRC | Usage::TRANSFER_DST).contains(desc.usage);
        if has_view { Image { view: self.view(&view), ..image } } else { image }
    }

    /// The same, for a test that makes its own views.
    pub fn viewless_image(
        &self,
        desc: ImageDesc,
        memory: impl FnOnce(vk::MemoryRequirements) -> vk::DeviceMemory,
    ) -> Image {
        use vk::ImageViewType as View;
        let (image_type, flags) = match desc.view_type {
            View::TYPE_1D | View::TYPE_1D_ARRAY => (vk::ImageType::TYPE_1D, desc.flags),
            View::TYPE_3D => (vk::ImageType::TYPE_3D, desc.flags),
            View::CUBE | View::CUBE_ARRAY => {
                (vk::ImageType::TYPE_2D, desc.flags | vk::ImageCreateFlags::CUBE_COMPATIBLE)
            }
            _ => (vk::ImageType::TYPE_2D, desc.flags),
        };
        let info = vk::ImageCreateInfo::default()
            .flags(flags)
            .image_type(image_type)
            .format(desc.format)
            .extent(desc.extent(0))
            .mip_levels(desc.levels)
            .array_layers(desc.layers)
            .samples(desc.samples)
            .tiling(desc.tiling)
            .usage(desc.usage);
        let device = &self.device;
        let raw = self.own(unsafe { device.create_image(&info, None) }, ash::Device::destroy_image);
        let needs = unsafe { device.get_image_memory_requirements(raw) };
        unsafe { device.bind_image_memory(raw, memory(needs), 0) }.unwrap();
        Image { raw, view: vk::ImageView::null(), desc }
    }

    pub fn view(&self, info: &vk::ImageViewCreateInfo<'_>) -> vk::ImageView {
        let created = unsafe { self.device.create_image_view(info, None) };
        self.own(created, ash::Device::destroy_image_view)
    }

    pub fn sampler(&self, info: &vk::SamplerCreateInfo<'_>) -> vk::Sampler {
        self.own(unsafe { self.device.create_sampler(info, None) }, ash::Device::destroy_sampler)
    }

    /// Fills all layers of one level.
    pub fn upload<T: Pod>(&self, image: &Image, level: u32, texels: &[T]) {
        let (buffer, region) = (self.source_buffer(texels), [image.desc.copy_region(level)]);
        self.run(|commands| unsafe {
            let layout = vk::ImageLayout::GENERAL;
            self.device.cmd_copy_buffer_to_image(
                commands.raw,
                buffer.raw,
                image.raw,
                layout,
                &region,
            );
        });
    }

    /// Reads all layers of one level. `T` has the size of a texel.
    pub fn download<T: Pod>(&self, image: &Image, level: u32) -> Vec<T> {
        let vk::Extent3D { width, height, depth } = image.desc.extent(level);
        let texels = (width * height * depth * image.desc.layers) as usize;
        let (buffer, region) =
            (self.destination_buffer(&vec![T::zeroed(); texels]), [image.desc.copy_region(level)]);
        self.run(|commands| unsafe {
            let layout = vk::ImageLayout::GENERAL;
            self.device.cmd_copy_image_to_buffer(
                commands.raw,
                image.raw,
                layout,
                buffer.raw,
                &region,
            );
        });
        buffer.read()
    }
}
