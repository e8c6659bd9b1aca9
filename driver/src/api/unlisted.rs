//! The parts of Vulkan that are newer than `ash`. Source: the registry, `vk.xml`.

use std::ffi::c_void;

use ash::vk;

/// The first revision of the specification that has all of this.
pub(super) const HEADER_VERSION: u32 = 314;

macro_rules! extensions {
    ($($module:ident = $name:literal;)*) => {$(
        pub(super) mod $module {
            pub(crate) const NAME: &std::ffi::CStr = $name;
            pub(crate) const SPEC_VERSION: u32 = 1;
        }
    )*};
}

// Their features are in the structures of the `NV` and `EXT` extensions of the same names.
extensions! {
    compute_shader_derivatives = c"VK_KHR_compute_shader_derivatives";
    robustness2 = c"VK_KHR_robustness2";
}

macro_rules! structures {
    ($($name:ident = $tag:literal { $($field:ident: $ty:ty,)* })*) => {$(
        #[repr(C)]
        #[derive(Clone, Copy, Default)]
        pub struct $name {
            pub s_type: vk::StructureType,
            pub p_next: *mut c_void,
            $(pub $field: $ty,)*
        }

        // SAFETY: the layout and the tag are the registry's.
        unsafe impl vk::TaggedStructure for $name {
            const STRUCTURE_TYPE: vk::StructureType = vk::StructureType::from_raw($tag);
        }
    )*};
}

structures! {
    PhysicalDeviceComputeShaderDerivativesProperties = 1_000_511_000 {
        mesh_and_task_shader_derivatives: vk::Bool32,
    }

    PhysicalDeviceVulkan14Features = 55 {
        global_priority_query: vk::Bool32,
        shader_subgroup_rotate: vk::Bool32,
        shader_subgroup_rotate_clustered: vk::Bool32,
        shader_float_controls2: vk::Bool32,
        shader_expect_assume: vk::Bool32,
        rectangular_lines: vk::Bool32,
        bresenham_lines: vk::Bool32,
        smooth_lines: vk::Bool32,
        stippled_rectangular_lines: vk::Bool32,
        stippled_bresenham_lines: vk::Bool32,
        stippled_smooth_lines: vk::Bool32,
        vertex_attribute_instance_rate_divisor: vk::Bool32,
        vertex_attribute_instance_rate_zero_divisor: vk::Bool32,
        index_type_uint8: vk::Bool32,
        dynamic_rendering_local_read: vk::Bool32,
        maintenance5: vk::Bool32,
        maintenance6: vk::Bool32,
        pipeline_protected_access: vk::Bool32,
        pipeline_robustness: vk::Bool32,
        host_image_copy: vk::Bool32,
        push_descriptor: vk::Bool32,
    }

    PhysicalDeviceVulkan14Properties = 56 {
        line_sub_pixel_precision_bits: u32,
        max_vertex_attrib_divisor: u32,
        supports_non_zero_first_instance: vk::Bool32,
        max_push_descriptors: u32,
        dynamic_rendering_local_read_depth_stencil_attachments: vk::Bool32,
        dynamic_rendering_local_read_multisampled_attachments: vk::Bool32,
        early_fragment_multisample_coverage_after_sample_counting: vk::Bool32,
        early_fragment_sample_mask_test_before_sample_counting: vk::Bool32,
        depth_stencil_swizzle_one_support: vk::Bool32,
        polygon_mode_point_size: vk::Bool32,
        non_strict_single_pixel_wide_lines_use_parallelogram: vk::Bool32,
        non_strict_wide_lines_use_parallelogram: vk::Bool32,
        block_texel_view_compatible_multiple_layers: vk::Bool32,
        max_combined_image_sampler_descriptor_count: u32,
        fragment_shading_rate_clamp_combiner_inputs: vk::Bool32,
        default_robustness_storage_buffers: vk::PipelineRobustnessBufferBehaviorEXT,
        default_robustness_uniform_buffers: vk::PipelineRobustnessBufferBehaviorEXT,
        default_robustness_vertex_inputs: vk::PipelineRobustnessBufferBehaviorEXT,
        default_robustness_images: vk::PipelineRobustnessImageBehaviorEXT,
        copy_src_layout_count: u32,
        p_copy_src_layouts: *mut vk::ImageLayout,
        copy_dst_layout_count: u32,
        p_copy_dst_layouts: *mut vk::ImageLayout,
        optimal_tiling_layout_uuid: [u8; vk::UUID_SIZE],
        identical_memory_type_requirements: vk::Bool32,
    }
}
