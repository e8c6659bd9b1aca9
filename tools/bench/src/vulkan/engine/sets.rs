//! Descriptor sets. Set 0 has the two blocks of uniforms, and set 1 has two images.

use std::slice;

use anyhow::Result;
use embla_tests::vk::DescriptorType as Type;
use embla_tests::{Gpu, vk};

use crate::frames::uniforms::{Object, SCENE_BYTES};

const MOST_SETS: u32 = 32;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub(super) pipeline: vk::PipelineLayout,
    images: vk::DescriptorSetLayout,
    kind: Type,
}

pub(super) struct Sets<'gpu> {
    gpu: &'gpu Gpu,
    pool: vk::DescriptorPool,
    uniforms: vk::DescriptorSetLayout,
    pub(super) textured: Layout,
    pub(super) with_inputs: Layout,
}

impl<'gpu> Sets<'gpu> {
    pub(super) fn new(gpu: &'gpu Gpu) -> Self {
        let device = &gpu.device;
        let pair = |kind, stages| {
            let binding = vk::DescriptorSetLayoutBinding::default().descriptor_count(1);
            let bindings =
                [0, 1].map(|nth| binding.binding(nth).descriptor_type(kind).stage_flags(stages));
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let created = unsafe { device.create_descriptor_set_layout(&info, None) };
            gpu.own(created, ash::Device::destroy_descriptor_set_layout)
        };
        let fragment = vk::ShaderStageFlags::FRAGMENT;
        let uniforms = pair(Type::UNIFORM_BUFFER_DYNAMIC, vk::ShaderStageFlags::VERTEX | fragment);
        let [textured, with_inputs] =
            [Type::COMBINED_IMAGE_SAMPLER, Type::INPUT_ATTACHMENT].map(|kind| {
                let both = [uniforms, pair(kind, fragment)];
                let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&both);
                let created = unsafe { device.create_pipeline_layout(&info, None) };
                Layout {
                    pipeline: gpu.own(created, ash::Device::destroy_pipeline_layout),
                    images: both[1],
                    kind,
                }
            });
        let sizes = [Type::UNIFORM_BUFFER_DYNAMIC, textured.kind, with_inputs.kind]
            .map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 2 * MOST_SETS });
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(MOST_SETS).pool_sizes(&sizes);
        let created = unsafe { device.create_descriptor_pool(&info, None) };
        let pool = gpu.own(created, ash::Device::destroy_descriptor_pool);
        Self { gpu, pool, uniforms, textured, with_inputs }
    }

    pub(super) fn of_uniforms(&self, buffer: vk::Buffer) -> Result<vk::DescriptorSet> {
        let blocks = [SCENE_BYTES, size_of::<Object>()].map(|bytes| vk::DescriptorBufferInfo {
            buffer,
            offset: 0,
            range: bytes as u64,
        });
        let write = vk::WriteDescriptorSet::default().descriptor_type(Type::UNIFORM_BUFFER_DYNAMIC);
        self.set(self.uniforms, write.buffer_info(&blocks))
    }

    pub(super) fn of_images(
        &self,
        layout: Layout,
        images: [(vk::ImageView, vk::Sampler); 2],
    ) -> Result<vk::DescriptorSet> {
        let image_layout = vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL;
        let images = images.map(|(image_view, sampler)| vk::DescriptorImageInfo {
            sampler,
            image_view,
            image_layout,
        });
        let write = vk::WriteDescriptorSet::default().descriptor_type(layout.kind);
        self.set(layout.images, write.image_info(&images))
    }

    /// The write runs on from the first binding into the second.
    fn set(
        &self,
        layout: vk::DescriptorSetLayout,
        write: vk::WriteDescriptorSet<'_>,
    ) -> Result<vk::DescriptorSet> {
        let (device, info) =
            (&self.gpu.device, vk::DescriptorSetAllocateInfo::default().descriptor_pool(self.pool));
        let set = unsafe {
            device.allocate_descriptor_sets(&info.set_layouts(slice::from_ref(&layout)))
        }?[0];
        unsafe { device.update_descriptor_sets(&[write.dst_set(set)], &[]) };
        Ok(set)
    }
}
