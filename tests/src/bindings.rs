//! A descriptor set with its layouts, made from a list of resources.

use std::slice;

use ash::vk;

use crate::{Buffer, Gpu};

/// Every layout has this many bytes of push constants, for all stages.
const PUSH_CONSTANT_BYTES: u32 = 128;

#[derive(Clone, Copy, Debug)]
pub enum Resource<'a> {
    Uniform(Buffer<'a>),
    Storage(Buffer<'a>),
    /// A combined image and sampler.
    Texture(vk::ImageView, vk::Sampler),
    /// The same, with the sampler in the layout.
    FixedTexture(vk::ImageView, vk::Sampler),
    SampledImage(vk::ImageView),
    Sampler(vk::Sampler),
    StorageImage(vk::ImageView),
    Input(vk::ImageView),
    UniformTexels(vk::BufferView),
    StorageTexels(vk::BufferView),
    /// Resources of one kind, in one binding.
    Array(&'a [Resource<'a>]),
}

impl Resource<'_> {
    fn elements(&self) -> &[Self] {
        match self {
            Self::Array(elements) => elements,
            _ => slice::from_ref(self),
        }
    }

    fn kind(&self) -> vk::DescriptorType {
        match self {
            Self::Uniform(_) => vk::DescriptorType::UNIFORM_BUFFER,
            Self::Storage(_) => vk::DescriptorType::STORAGE_BUFFER,
            Self::Texture(..) | Self::FixedTexture(..) => {
                vk::DescriptorType::COMBINED_IMAGE_SAMPLER
            }
            Self::SampledImage(_) => vk::DescriptorType::SAMPLED_IMAGE,
            Self::Sampler(_) => vk::DescriptorType::SAMPLER,
            Self::StorageImage(_) => vk::DescriptorType::STORAGE_IMAGE,
            Self::Input(_) => vk::DescriptorType::INPUT_ATTACHMENT,
            Self::UniformTexels(_) => vk::DescriptorType::UNIFORM_TEXEL_BUFFER,
            Self::StorageTexels(_) => vk::DescriptorType::STORAGE_TEXEL_BUFFER,
            Self::Array(elements) => elements[0].kind(),
        }
    }

    fn write(&self, device: &ash::Device, target: vk::WriteDescriptorSet<'_>) {
        let mut image = [vk::DescriptorImageInfo::default().image_layout(vk::ImageLayout::GENERAL)];
        let mut buffer = [vk::DescriptorBufferInfo::default().range(vk::WHOLE_SIZE)];
        let mut texels = [vk::BufferView::null()];
        match *self {
            Self::Uniform(contents) | Self::Storage(contents) => buffer[0].buffer = contents.raw,
            Self::Texture(view, sampler) => image[0] = image[0].image_view(view).sampler(sampler),
            Self::SampledImage(view)
            | Self::StorageImage(view)
            | Self::Input(view)
            | Self::FixedTexture(view, _) => image[0].image_view = view,
            Self::Sampler(sampler) => image[0].sampler = sampler,
            Self::UniformTexels(view) | Self::StorageTexels(view) => texels[0] = view,
            Self::Array(_) => panic!("Vulkan has no arrays of arrays of descriptors"),
        }
        // The driver reads only the array that suits the descriptor's type.
        let write = target.image_info(&image).buffer_info(&buffer).texel_buffer_view(&texels);
        unsafe { device.update_descriptor_sets(&[write.descriptor_type(self.kind())], &[]) };
    }
}

/// Set 0, whose binding `n` is the `n`th resource, visible to all stages.
#[derive(Clone, Copy, Debug)]
pub struct Bindings {
    pub layout: vk::PipelineLayout,
    pub set: vk::DescriptorSet,
}

impl Gpu {
    pub fn bindings(&self, resources: &[Resource<'_>]) -> Bindings {
        let (device, stages) = (&self.device, vk::ShaderStageFlags::ALL);
        let described = resources.iter().zip(0..).map(|(resource, index)| {
            let binding = vk::DescriptorSetLayoutBinding::default().binding(index);
            let is_input = matches!(resource, Resource::Input(_));
            let stages = if is_input { vk::ShaderStageFlags::FRAGMENT } else { stages };
            let binding = binding.stage_flags(stages).descriptor_type(resource.kind());
            match resource {
                Resource::FixedTexture(_, it) => binding.immutable_samplers(slice::from_ref(it)),
                _ => binding.descriptor_count(resource.elements().len() as u32),
            }
        });
        let bindings: Vec<_> = described.collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let created = unsafe { device.create_descriptor_set_layout(&info, None) };
        let set_layouts = [self.own(created, ash::Device::destroy_descriptor_set_layout)];

        let push = [vk::PushConstantRange::default().stage_flags(stages).size(PUSH_CONSTANT_BYTES)];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts);
        let created =
            unsafe { device.create_pipeline_layout(&info.push_constant_ranges(&push), None) };
        let layout = self.own(created, ash::Device::destroy_pipeline_layout);

        let info =
            vk::DescriptorSetAllocateInfo::default().descriptor_pool(self.pool_for(&bindings));
        let set =
            unsafe { device.allocate_descriptor_sets(&info.set_layouts(&set_layouts)) }.unwrap()[0];
        for (resource, binding) in resources.iter().zip(0..) {
            for (element, index) in resource.elements().iter().zip(0..) {
                let target = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(binding);
                element.write(device, target.dst_array_element(index));
            }
        }
        Bindings { layout, set }
    }

    fn pool_for(&self, bindings: &[vk::DescriptorSetLayoutBinding<'_>]) -> vk::DescriptorPool {
        let size = |ty, descriptor_count| vk::DescriptorPoolSize { ty, descriptor_count };
        // A pool may not be empty.
        let mut sizes = vec![size(vk::DescriptorType::SAMPLER, 1)];
        sizes.extend(bindings.iter().map(|b| size(b.descriptor_type, b.descriptor_count)));
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        let created = unsafe { self.device.create_descriptor_pool(&info, None) };
        self.own(created, ash::Device::destroy_descriptor_pool)
    }
}
