//! Moves features between the driver's one structure and Vulkan's many.

use std::ffi::c_void;

use ash::{prelude::VkResult, vk};
use embla_driver::api::Features;

use super::physical_device::PhysicalDevice;
use crate::ffi::{InOut, Link, Out, find, links};

/// A Vulkan structure of features.
trait FeatureStruct {
    fn report(&mut self, supported: &Features);
    fn request(&self, requested: &mut Features) -> VkResult<()>;
}

fn refuse(name: &str, requested: vk::Bool32) -> VkResult<()> {
    if requested == vk::FALSE {
        return Ok(());
    }
    log::warn!("the device lacks the feature {name}");
    Err(vk::Result::ERROR_FEATURE_NOT_PRESENT)
}

/// Names each field of a structure: those that [`Features`] has, then those that no device has.
macro_rules! fields {
    ($structure:ty { $($known:ident)* } $(lacks { $($lacking:ident)* })?) => {
        impl FeatureStruct for $structure {
            fn report(&mut self, _supported: &Features) {
                $(self.$known = _supported.$known;)*
                $($(self.$lacking = vk::FALSE;)*)?
            }

            fn request(&self, _requested: &mut Features) -> VkResult<()> {
                $(_requested.$known |= self.$known;)*
                $($(refuse(stringify!($lacking), self.$lacking)?;)*)?
                Ok(())
            }
        }
    };
}

/// As `fields`, for all the structures that go in chains.
macro_rules! chained {
    ($($structure:ident $known:tt $(lacks $lacking:tt)?,)*) => {
        $(fields!(vk::$structure<'_> $known $(lacks $lacking)?);)*

        /// # Safety
        /// As for [`Link::get`].
        unsafe fn input<'a>(link: Link) -> Option<&'a dyn FeatureStruct> {
            // SAFETY: the caller's promise.
            $(if let Some(structure) = unsafe { link.get::<vk::$structure>() } {
                return Some(structure);
            })*
            None
        }

        /// # Safety
        /// As for [`Link::get_mut`].
        unsafe fn output<'a>(link: Link) -> Option<&'a mut dyn FeatureStruct> {
            // SAFETY: the caller's promise.
            $(if let Some(structure) = unsafe { link.get_mut::<vk::$structure>() } {
                return Some(structure);
            })*
            None
        }
    };
}

fields! {
    vk::PhysicalDeviceFeatures {
        alpha_to_one depth_bias_clamp depth_clamp draw_indirect_first_instance dual_src_blend
        fragment_stores_and_atomics full_draw_index_uint32 image_cube_array independent_blend
        large_points logic_op multi_draw_indirect occlusion_query_precise robust_buffer_access
        sample_rate_shading sampler_anisotropy shader_clip_distance shader_cull_distance
        shader_image_gather_extended shader_int16 shader_sampled_image_array_dynamic_indexing
        shader_storage_buffer_array_dynamic_indexing shader_storage_image_array_dynamic_indexing
        shader_storage_image_extended_formats shader_uniform_buffer_array_dynamic_indexing
        texture_compression_astc_ldr texture_compression_bc texture_compression_etc2
        vertex_pipeline_stores_and_atomics wide_lines shader_int64
        shader_storage_image_read_without_format shader_storage_image_write_without_format
    } lacks {
        depth_bounds fill_mode_non_solid geometry_shader inherited_queries multi_viewport
        pipeline_statistics_query shader_float64 shader_resource_min_lod
        shader_resource_residency shader_storage_image_multisample
        shader_tessellation_and_geometry_point_size sparse_binding sparse_residency16_samples
        sparse_residency2_samples sparse_residency4_samples sparse_residency8_samples
        sparse_residency_aliased sparse_residency_buffer sparse_residency_image2_d
        sparse_residency_image3_d tessellation_shader variable_multisample_rate
    }
}

chained! {
    PhysicalDeviceVulkan11Features {
        storage_buffer16_bit_access uniform_and_storage_buffer16_bit_access storage_push_constant16
        multiview variable_pointers_storage_buffer variable_pointers shader_draw_parameters
        storage_input_output16 sampler_ycbcr_conversion
    } lacks {
        multiview_geometry_shader multiview_tessellation_shader
        protected_memory
    },
    PhysicalDeviceVulkan12Features {
        storage_buffer8_bit_access uniform_and_storage_buffer8_bit_access storage_push_constant8
        shader_float16 shader_int8 shader_sampled_image_array_non_uniform_indexing
        scalar_block_layout imageless_framebuffer uniform_buffer_standard_layout
        shader_subgroup_extended_types separate_depth_stencil_layouts host_query_reset
        timeline_semaphore buffer_device_address sampler_mirror_clamp_to_edge draw_indirect_count
        subgroup_broadcast_dynamic_id
        shader_input_attachment_array_dynamic_indexing
        shader_uniform_texel_buffer_array_dynamic_indexing
        shader_storage_texel_buffer_array_dynamic_indexing
    } lacks {
        shader_buffer_int64_atomics shader_shared_int64_atomics
        shader_uniform_buffer_array_non_uniform_indexing
        shader_storage_buffer_array_non_uniform_indexing
        shader_storage_image_array_non_uniform_indexing
        shader_input_attachment_array_non_uniform_indexing
        shader_uniform_texel_buffer_array_non_uniform_indexing
        shader_storage_texel_buffer_array_non_uniform_indexing
        descriptor_binding_uniform_buffer_update_after_bind
        descriptor_binding_sampled_image_update_after_bind
        descriptor_binding_storage_image_update_after_bind
        descriptor_binding_storage_buffer_update_after_bind
        descriptor_binding_uniform_texel_buffer_update_after_bind
        descriptor_binding_storage_texel_buffer_update_after_bind
        descriptor_binding_update_unused_while_pending descriptor_binding_partially_bound
        descriptor_binding_variable_descriptor_count runtime_descriptor_array
        buffer_device_address_capture_replay buffer_device_address_multi_device vulkan_memory_model
        vulkan_memory_model_device_scope vulkan_memory_model_availability_visibility_chains
        descriptor_indexing sampler_filter_minmax shader_output_viewport_index shader_output_layer
    },

    PhysicalDevice16BitStorageFeatures {
        storage_buffer16_bit_access uniform_and_storage_buffer16_bit_access storage_push_constant16
        storage_input_output16
    },
    PhysicalDeviceMultiviewFeatures {
        multiview
    } lacks {
        multiview_geometry_shader multiview_tessellation_shader
    },
    PhysicalDeviceVariablePointersFeatures { variable_pointers_storage_buffer variable_pointers },
    PhysicalDeviceProtectedMemoryFeatures {} lacks { protected_memory },
    PhysicalDeviceSamplerYcbcrConversionFeatures { sampler_ycbcr_conversion },
    PhysicalDeviceShaderDrawParametersFeatures { shader_draw_parameters },
    PhysicalDevice8BitStorageFeatures {
        storage_buffer8_bit_access uniform_and_storage_buffer8_bit_access storage_push_constant8
    },
    PhysicalDeviceShaderAtomicInt64Features {} lacks {
        shader_buffer_int64_atomics shader_shared_int64_atomics
    },
    PhysicalDeviceShaderFloat16Int8Features { shader_float16 shader_int8 },
    PhysicalDeviceDescriptorIndexingFeatures {
        shader_input_attachment_array_dynamic_indexing
        shader_uniform_texel_buffer_array_dynamic_indexing
        shader_storage_texel_buffer_array_dynamic_indexing
        shader_sampled_image_array_non_uniform_indexing
    } lacks {
        shader_uniform_buffer_array_non_uniform_indexing
        shader_storage_buffer_array_non_uniform_indexing
        shader_storage_image_array_non_uniform_indexing
        shader_input_attachment_array_non_uniform_indexing
        shader_uniform_texel_buffer_array_non_uniform_indexing
        shader_storage_texel_buffer_array_non_uniform_indexing
        descriptor_binding_uniform_buffer_update_after_bind
        descriptor_binding_sampled_image_update_after_bind
        descriptor_binding_storage_image_update_after_bind
        descriptor_binding_storage_buffer_update_after_bind
        descriptor_binding_uniform_texel_buffer_update_after_bind
        descriptor_binding_storage_texel_buffer_update_after_bind
        descriptor_binding_update_unused_while_pending descriptor_binding_partially_bound
        descriptor_binding_variable_descriptor_count runtime_descriptor_array
    },
    PhysicalDeviceScalarBlockLayoutFeatures { scalar_block_layout },
    PhysicalDeviceImagelessFramebufferFeatures { imageless_framebuffer },
    PhysicalDeviceUniformBufferStandardLayoutFeatures { uniform_buffer_standard_layout },
    PhysicalDeviceShaderSubgroupExtendedTypesFeatures { shader_subgroup_extended_types },
    PhysicalDeviceSeparateDepthStencilLayoutsFeatures { separate_depth_stencil_layouts },
    PhysicalDeviceHostQueryResetFeatures { host_query_reset },
    PhysicalDeviceTimelineSemaphoreFeatures { timeline_semaphore },
    PhysicalDeviceBufferDeviceAddressFeatures {
        buffer_device_address
    } lacks {
        buffer_device_address_capture_replay buffer_device_address_multi_device
    },
    PhysicalDeviceVulkanMemoryModelFeatures {} lacks {
        vulkan_memory_model vulkan_memory_model_device_scope
        vulkan_memory_model_availability_visibility_chains
    },
    PhysicalDevice4444FormatsFeaturesEXT { format_a4r4g4b4 format_a4b4g4r4 },
    PhysicalDeviceDynamicRenderingFeatures { dynamic_rendering },
    PhysicalDeviceImageRobustnessFeatures { robust_image_access },
    PhysicalDeviceInlineUniformBlockFeatures { inline_uniform_block } lacks {
        descriptor_binding_inline_uniform_block_update_after_bind
    },
    PhysicalDeviceMaintenance4Features { maintenance4 },
    PhysicalDevicePipelineCreationCacheControlFeatures { pipeline_creation_cache_control },
    PhysicalDevicePrivateDataFeatures { private_data },
    PhysicalDeviceShaderDemoteToHelperInvocationFeatures { shader_demote_to_helper_invocation },
    PhysicalDeviceShaderIntegerDotProductFeatures { shader_integer_dot_product },
    PhysicalDeviceShaderTerminateInvocationFeatures { shader_terminate_invocation },
    PhysicalDeviceSubgroupSizeControlFeatures { subgroup_size_control compute_full_subgroups },
    PhysicalDeviceSynchronization2Features { synchronization2 },
    PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures { shader_zero_initialize_workgroup_memory },
    PhysicalDeviceComputeShaderDerivativesFeaturesNV {
        compute_derivative_group_quads compute_derivative_group_linear
    },
    PhysicalDeviceCustomBorderColorFeaturesEXT {
        custom_border_colors custom_border_color_without_format
    },
    PhysicalDeviceExtendedDynamicStateFeaturesEXT { extended_dynamic_state },
    PhysicalDeviceExtendedDynamicState2FeaturesEXT {
        extended_dynamic_state2
    } lacks {
        extended_dynamic_state2_logic_op extended_dynamic_state2_patch_control_points
    },
    PhysicalDeviceIndexTypeUint8FeaturesKHR { index_type_uint8 },
    PhysicalDevicePipelineExecutablePropertiesFeaturesKHR { pipeline_executable_info },
    PhysicalDeviceProvokingVertexFeaturesEXT {
        provoking_vertex_last
    } lacks {
        transform_feedback_preserves_provoking_vertex
    },
    PhysicalDeviceShaderClockFeaturesKHR { shader_subgroup_clock } lacks { shader_device_clock },
    PhysicalDeviceTexelBufferAlignmentFeaturesEXT { texel_buffer_alignment },
    PhysicalDeviceVertexAttributeDivisorFeaturesKHR {
        vertex_attribute_instance_rate_divisor
    } lacks {
        vertex_attribute_instance_rate_zero_divisor
    },
}

pub(crate) fn get(device: &PhysicalDevice, out: Out<vk::PhysicalDeviceFeatures>) {
    let mut features = vk::PhysicalDeviceFeatures::default();
    features.report(&device.gpu.features());
    out.set(features);
}

pub(crate) fn get2(device: &PhysicalDevice, mut out: InOut<vk::PhysicalDeviceFeatures2>) {
    let supported = device.gpu.features();
    out.features.report(&supported);
    // SAFETY: valid usage.
    let structures = unsafe { links(out.p_next).filter_map(|link| output(link)) };
    structures.for_each(|structure| structure.report(&supported));
}

/// What a `VkDeviceCreateInfo` asks for.
///
/// # Safety
/// `next` must be a valid chain.
pub(super) unsafe fn requested(
    core: Option<&vk::PhysicalDeviceFeatures>,
    next: *const c_void,
) -> VkResult<Features> {
    let mut requested = Features::default();
    // SAFETY: the caller's promise.
    let (core2, chained) = unsafe {
        (find::<vk::PhysicalDeviceFeatures2>(next), links(next).filter_map(|link| input(link)))
    };
    if let Some(core) = core.or(core2.map(|core2| &core2.features)) {
        core.request(&mut requested)?;
    }
    for structure in chained {
        structure.request(&mut requested)?;
    }
    Ok(requested)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_names_every_core_feature() {
        // SAFETY: the structure is 55 words, and any value will do for each.
        let mut features: vk::PhysicalDeviceFeatures = unsafe { std::mem::transmute([7u32; 55]) };
        features.report(&Features::default());
        assert!(!format!("{features:?}").contains(": 7"), "{features:?}");
    }

    #[test]
    fn a_feature_that_no_device_has_is_refused() {
        let core = vk::PhysicalDeviceFeatures::default().geometry_shader(true);
        // SAFETY: there is no chain.
        let outcome = unsafe { requested(Some(&core), std::ptr::null()) };
        assert_eq!(outcome.err(), Some(vk::Result::ERROR_FEATURE_NOT_PRESENT));
    }
}
