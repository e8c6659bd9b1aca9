//! The features on offer.

use ash::vk;

macro_rules! features {
    ($($name:ident,)*) => {
        /// Features that a device supports or that an application enables, by Vulkan's names.
        /// No device supports one that is missing here.
        #[derive(Clone, Copy, Debug, Default)]
        pub struct Features {
            $(pub $name: vk::Bool32,)*
        }

        impl Features {
            /// On a GPU that has every family of compressed textures.
            pub(super) const ALL: Self = Self { $($name: vk::TRUE,)* };

            /// Each feature's name, and whether it is on.
            pub(super) fn list(&self) -> Vec<(&'static str, bool)> {
                vec![$((stringify!($name), self.$name != 0)),*]
            }
        }
    };
}

impl Features {
    /// The name of the first feature that is on here and off in `supported`.
    pub(super) fn first_missing_from(&self, supported: &Self) -> Option<&'static str> {
        let mut pairs = self.list().into_iter().zip(supported.list());
        pairs.find_map(|((name, wanted), (_, there))| (wanted && !there).then_some(name))
    }
}

features! {
    // Vulkan 1.0
    alpha_to_one,
    depth_bias_clamp,
    depth_clamp,
    draw_indirect_first_instance,
    dual_src_blend,
    fragment_stores_and_atomics,
    full_draw_index_uint32,
    image_cube_array,
    independent_blend,
    large_points,
    logic_op,
    multi_draw_indirect,
    occlusion_query_precise,
    robust_buffer_access,
    sample_rate_shading,
    sampler_anisotropy,
    shader_clip_distance,
    shader_cull_distance,
    shader_image_gather_extended,
    shader_int16,
    shader_int64,
    shader_sampled_image_array_dynamic_indexing,
    shader_storage_buffer_array_dynamic_indexing,
    shader_storage_image_array_dynamic_indexing,
    shader_storage_image_extended_formats,
    shader_storage_image_read_without_format,
    shader_storage_image_write_without_format,
    shader_uniform_buffer_array_dynamic_indexing,
    texture_compression_astc_ldr,
    texture_compression_bc,
    texture_compression_etc2,
    vertex_pipeline_stores_and_atomics,
    wide_lines,

    // Later versions and extensions
    buffer_device_address,
    compute_derivative_group_linear,
    compute_derivative_group_quads,
    compute_full_subgroups,
    custom_border_color_without_format,
    custom_border_colors,
    draw_indirect_count,
    dynamic_rendering,
    extended_dynamic_state,
    extended_dynamic_state2,
    format_a4b4g4r4,
    format_a4r4g4b4,
    host_query_reset,
    imageless_framebuffer,
    index_type_uint8,
    inline_uniform_block,
    maintenance4,
    multiview,
    pipeline_creation_cache_control,
    pipeline_executable_info,
    private_data,
    provoking_vertex_last,
    robust_image_access,
    sampler_mirror_clamp_to_edge,
    sampler_ycbcr_conversion,
    scalar_block_layout,
    separate_depth_stencil_layouts,
    shader_demote_to_helper_invocation,
    shader_draw_parameters,
    shader_float16,
    shader_input_attachment_array_dynamic_indexing,
    shader_int8,
    shader_integer_dot_product,
    shader_sampled_image_array_non_uniform_indexing,
    shader_storage_texel_buffer_array_dynamic_indexing,
    shader_subgroup_clock,
    shader_subgroup_extended_types,
    shader_terminate_invocation,
    shader_uniform_texel_buffer_array_dynamic_indexing,
    shader_zero_initialize_workgroup_memory,
    storage_buffer16_bit_access,
    storage_buffer8_bit_access,
    storage_input_output16,
    storage_push_constant16,
    storage_push_constant8,
    subgroup_broadcast_dynamic_id,
    subgroup_size_control,
    synchronization2,
    texel_buffer_alignment,
    timeline_semaphore,
    uniform_and_storage_buffer16_bit_access,
    uniform_and_storage_buffer8_bit_access,
    uniform_buffer_standard_layout,
    variable_pointers,
    variable_pointers_storage_buffer,
    vertex_attribute_instance_rate_divisor,
}
