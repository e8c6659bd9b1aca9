//! Fills Vulkan's structures of properties, from the few that the driver has.

use ash::vk;
use embla_driver::api::unlisted::{self, PhysicalDeviceVulkan14Properties as Vulkan14Properties};
use embla_driver::api::{self, HOST_COPY_LAYOUTS};

use super::external::fill_list;
use super::physical_device::PhysicalDevice;
use crate::ffi::{InOut, Out, OutLink};

pub(crate) fn get(device: &PhysicalDevice, out: Out<vk::PhysicalDeviceProperties>) {
    out.set(device.gpu.properties());
}

pub(crate) fn get2(device: &PhysicalDevice, mut out: InOut<vk::PhysicalDeviceProperties2>) {
    out.properties = device.gpu.properties();
    out.chain().for_each(|link| fill(link, &device.gpu));
}

macro_rules! list_layouts {
    ($it:ident) => {
        // SAFETY: each array is null, or has as many elements as its count.
        unsafe {
            fill_list(&mut $it.copy_src_layout_count, $it.p_copy_src_layouts, HOST_COPY_LAYOUTS);
            fill_list(&mut $it.copy_dst_layout_count, $it.p_copy_dst_layouts, HOST_COPY_LAYOUTS);
        }
    };
}

fn fill(mut link: OutLink, gpu: &api::PhysicalDevice) {
    let (v11, v12, v13) = (gpu.properties_1_1(), gpu.properties_1_2(), gpu.properties_1_3());
    let (v14, more) = (gpu.properties_1_4(), gpu.extension_limits());

    macro_rules! copy_fields {
        ($($structure:ty = $source:ident { $($field:ident)* })*) => {$(
            if let Some(it) = link.get_mut::<$structure>() {
                $(it.$field = $source.$field;)*
            }
        )*};
    }
    copy_fields! {
        vk::PhysicalDeviceIDProperties = v11 {
            device_uuid driver_uuid device_luid device_node_mask device_luid_valid
        }
        vk::PhysicalDevicePointClippingProperties = v11 {
            point_clipping_behavior
        }
        vk::PhysicalDeviceMultiviewProperties = v11 {
            max_multiview_view_count max_multiview_instance_index
        }
        vk::PhysicalDeviceProtectedMemoryProperties = v11 {
            protected_no_fault
        }
        vk::PhysicalDeviceMaintenance3Properties = v11 {
            max_per_set_descriptors max_memory_allocation_size
        }
        vk::PhysicalDeviceDriverProperties = v12 {
            driver_id driver_name driver_info conformance_version
        }
        vk::PhysicalDeviceFloatControlsProperties = v12 {
            denorm_behavior_independence rounding_mode_independence
            shader_signed_zero_inf_nan_preserve_float16 shader_signed_zero_inf_nan_preserve_float32
            shader_signed_zero_inf_nan_preserve_float64 shader_denorm_preserve_float16
            shader_denorm_preserve_float32 shader_denorm_preserve_float64
            shader_denorm_flush_to_zero_float16 shader_denorm_flush_to_zero_float32
            shader_denorm_flush_to_zero_float64 shader_rounding_mode_rte_float16
            shader_rounding_mode_rte_float32 shader_rounding_mode_rte_float64
            shader_rounding_mode_rtz_float16 shader_rounding_mode_rtz_float32
            shader_rounding_mode_rtz_float64
        }
        vk::PhysicalDeviceDescriptorIndexingProperties = v12 {
            max_update_after_bind_descriptors_in_all_pools
            shader_uniform_buffer_array_non_uniform_indexing_native
            shader_sampled_image_array_non_uniform_indexing_native
            shader_storage_buffer_array_non_uniform_indexing_native
            shader_storage_image_array_non_uniform_indexing_native
            shader_input_attachment_array_non_uniform_indexing_native
            robust_buffer_access_update_after_bind quad_divergent_implicit_lod
            max_per_stage_descriptor_update_after_bind_samplers
            max_per_stage_descriptor_update_after_bind_uniform_buffers
            max_per_stage_descriptor_update_after_bind_storage_buffers
            max_per_stage_descriptor_update_after_bind_sampled_images
            max_per_stage_descriptor_update_after_bind_storage_images
            max_per_stage_descriptor_update_after_bind_input_attachments
            max_per_stage_update_after_bind_resources max_descriptor_set_update_after_bind_samplers
            max_descriptor_set_update_after_bind_uniform_buffers
            max_descriptor_set_update_after_bind_uniform_buffers_dynamic
            max_descriptor_set_update_after_bind_storage_buffers
            max_descriptor_set_update_after_bind_storage_buffers_dynamic
            max_descriptor_set_update_after_bind_sampled_images
            max_descriptor_set_update_after_bind_storage_images
            max_descriptor_set_update_after_bind_input_attachments
        }
        vk::PhysicalDeviceDepthStencilResolveProperties = v12 {
            supported_depth_resolve_modes supported_stencil_resolve_modes independent_resolve_none
            independent_resolve
        }
        vk::PhysicalDeviceSamplerFilterMinmaxProperties = v12 {
            filter_minmax_single_component_formats filter_minmax_image_component_mapping
        }
        vk::PhysicalDeviceTimelineSemaphoreProperties = v12 {
            max_timeline_semaphore_value_difference
        }
        vk::PhysicalDeviceSubgroupSizeControlProperties = v13 {
            min_subgroup_size max_subgroup_size max_compute_workgroup_subgroups
            required_subgroup_size_stages
        }
        vk::PhysicalDeviceTexelBufferAlignmentProperties = v13 {
            storage_texel_buffer_offset_alignment_bytes
            storage_texel_buffer_offset_single_texel_alignment
            uniform_texel_buffer_offset_alignment_bytes
            uniform_texel_buffer_offset_single_texel_alignment
        }
        vk::PhysicalDeviceInlineUniformBlockProperties = v13 {
            max_inline_uniform_block_size
            max_per_stage_descriptor_inline_uniform_blocks
            max_per_stage_descriptor_update_after_bind_inline_uniform_blocks
            max_descriptor_set_inline_uniform_blocks
            max_descriptor_set_update_after_bind_inline_uniform_blocks
        }
        vk::PhysicalDeviceMaintenance4Properties = v13 {
            max_buffer_size
        }
        vk::PhysicalDevicePushDescriptorPropertiesKHR = v14 { max_push_descriptors }
        vk::PhysicalDeviceLineRasterizationPropertiesKHR = v14 { line_sub_pixel_precision_bits }
        vk::PhysicalDeviceVertexAttributeDivisorPropertiesKHR = v14 {
            max_vertex_attrib_divisor supports_non_zero_first_instance
        }
        vk::PhysicalDeviceMaintenance5PropertiesKHR = v14 {
            early_fragment_multisample_coverage_after_sample_counting
            early_fragment_sample_mask_test_before_sample_counting
            depth_stencil_swizzle_one_support polygon_mode_point_size
            non_strict_single_pixel_wide_lines_use_parallelogram
            non_strict_wide_lines_use_parallelogram
        }
        vk::PhysicalDeviceMaintenance6PropertiesKHR = v14 {
            block_texel_view_compatible_multiple_layers max_combined_image_sampler_descriptor_count
            fragment_shading_rate_clamp_combiner_inputs
        }
        vk::PhysicalDevicePipelineRobustnessPropertiesEXT = v14 {
            default_robustness_storage_buffers default_robustness_uniform_buffers
            default_robustness_vertex_inputs default_robustness_images
        }
        vk::PhysicalDeviceHostImageCopyPropertiesEXT = v14 {
            optimal_tiling_layout_uuid identical_memory_type_requirements
        }
        vk::PhysicalDeviceRobustness2PropertiesEXT = more {
            robust_storage_buffer_access_size_alignment robust_uniform_buffer_access_size_alignment
        }
        vk::PhysicalDeviceCustomBorderColorPropertiesEXT = more {
            max_custom_border_color_samplers
        }
        vk::PhysicalDeviceVertexAttributeDivisorPropertiesEXT = v14 { max_vertex_attrib_divisor }
        vk::PhysicalDeviceProvokingVertexPropertiesEXT = more {
            provoking_vertex_mode_per_pipeline
            transform_feedback_preserves_triangle_fan_provoking_vertex
        }
        unlisted::PhysicalDeviceComputeShaderDerivativesProperties = more {
            mesh_and_task_shader_derivatives
        }
    }

    if let Some(it) = link.get_mut::<vk::PhysicalDeviceVulkan11Properties>() {
        *it = vk::PhysicalDeviceVulkan11Properties { p_next: it.p_next, ..v11 };
    } else if let Some(it) = link.get_mut::<vk::PhysicalDeviceVulkan12Properties>() {
        *it = vk::PhysicalDeviceVulkan12Properties { p_next: it.p_next, ..v12 };
    } else if let Some(it) = link.get_mut::<vk::PhysicalDeviceVulkan13Properties>() {
        *it = vk::PhysicalDeviceVulkan13Properties { p_next: it.p_next, ..v13 };
    } else if let Some(it) = link.get_mut::<Vulkan14Properties>() {
        let Vulkan14Properties { s_type, p_next, p_copy_src_layouts, p_copy_dst_layouts, .. } = *it;
        let Vulkan14Properties { copy_src_layout_count, copy_dst_layout_count, .. } = *it;
        *it = Vulkan14Properties {
            s_type,
            p_next,
            copy_src_layout_count,
            p_copy_src_layouts,
            copy_dst_layout_count,
            p_copy_dst_layouts,
            ..v14
        };
        list_layouts!(it);
    } else if let Some(it) = link.get_mut::<vk::PhysicalDeviceHostImageCopyPropertiesEXT>() {
        list_layouts!(it);
    } else if let Some(it) = link.get_mut::<vk::PhysicalDeviceTransformFeedbackPropertiesEXT>() {
        *it = vk::PhysicalDeviceTransformFeedbackPropertiesEXT {
            p_next: it.p_next,
            ..gpu.feedback_properties()
        };
    } else if let Some(it) = link.get_mut::<vk::PhysicalDeviceDrmPropertiesEXT>() {
        let fields = |node: Option<(u32, u32)>| {
            node.map_or((vk::FALSE, 0, 0), |(major, minor)| (vk::TRUE, major.into(), minor.into()))
        };
        (it.has_primary, it.primary_major, it.primary_minor) = fields(gpu.nodes.primary);
        (it.has_render, it.render_major, it.render_minor) = fields(gpu.nodes.render);
    } else if let Some(it) = link.get_mut::<vk::PhysicalDeviceSubgroupProperties>() {
        it.subgroup_size = v11.subgroup_size;
        it.supported_stages = v11.subgroup_supported_stages;
        it.supported_operations = v11.subgroup_supported_operations;
        it.quad_operations_in_all_stages = v11.subgroup_quad_operations_in_all_stages;
    } else if let Some(it) = link.get_mut::<vk::PhysicalDeviceShaderIntegerDotProductProperties>() {
        // No form is accelerated.
        *it = vk::PhysicalDeviceShaderIntegerDotProductProperties {
            p_next: it.p_next,
            ..Default::default()
        };
    }
}
