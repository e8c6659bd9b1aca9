//! Descriptor sets. Set 0 has the two blocks of uniforms, and set 1 has two images.

use std::slice;

use anyhow::Result;
use embla_tests::vk::DescriptorType as Type;
use embla_tests::{Gpu, vk};

use crate::frames::uniforms::{Object, SCENE_BYTES};

const MOST_SETS: u32 = 64;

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
    uniform_kind: Type,
    pub(super) textured: Layout,
    pub(super) with_inputs: Layout,
}

impl<'gpu> Sets<'gpu> {
    /// `uniform_kind` says whether the blocks take dynamic offsets.
    pub(super) fn new(gpu: &'gpu Gpu, uniform_kind: Type) -> Self {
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
        let uniforms = pair(uniform_kind, vk::ShaderStageFlags::VERTEX | fragment);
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
        let sizes = [uniform_kind, textured.kind, with_inputs.kind]
            .map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 2 * MOST_SETS });
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(MOST_SETS).pool_sizes(&sizes);
        let created = unsafe { device.create_descriptor_pool(&info, None) };
        let pool = gpu.own(created, ash::Device::destroy_descriptor_pool);
        Self { gpu, pool, uniforms, uniform_kind, textured, with_inputs }
    }

    /// The buffers of the scene's block and of the object's.
    pub(super) fn of_uniforms(
        &self,
        [scene, object]: [vk::Buffer; 2],
    ) -> Result<vk::DescriptorSet> {
        let blocks =
            [(scene, SCENE_BYTES), (object, size_of::<Object>())].map(|(buffer, bytes)| {
                vk::DescriptorBufferInfo { buffer, offset: 0, range: bytes as u64 }
            });
        let write = vk::WriteDescriptorSet::default().descriptor_type(self.uniform_kind);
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

/// Trilinear, and clamped to the edge.
pub(super) fn sampler(gpu: &Gpu, compares: bool) -> vk::Sampler {
    let clamp = vk::SamplerAddressMode::CLAMP_TO_EDGE;
    let info = vk::SamplerCreateInfo::default()
        .min_filter(vk::Filter::LINEAR)
        .mag_filter(vk::Filter::LINEAR)
        .mipmap_mode(vk::SamplerMipmapMode::LINEAR)
        .max_lod(vk::LOD_CLAMP_NONE)
        .address_mode_u(clamp)
        .address_mode_v(clamp)
        .address_mode_w(clamp);
    gpu.sampler(&info.compare_enable(compares).compare_op(vk::CompareOp::LESS))
}
