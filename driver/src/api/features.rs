//! The features on offer.

use ash::vk;

use super::Extension::*;
use super::Maturity;

macro_rules! features {
    (|$offer:ident| $($name:ident: $supported:expr,)*) => {
        /// Features that a device supports or that an application enables, by Vulkan's names.
        /// No device supports one that is missing here.
        #[derive(Clone, Copy, Debug, Default)]
        pub struct Features {
            $(pub $name: vk::Bool32,)*
        }

        impl Features {
            /// On a GPU that has every family of compressed textures.
            pub(super) fn supported($offer: Maturity) -> Self {
                Self { $($name: $supported.into(),)* }
            }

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
    |offer|
    // Vulkan 1.0
    alpha_to_one: true,
    depth_bias_clamp: true,
    depth_clamp: true,
    draw_indirect_first_instance: true,
    dual_src_blend: true,
    fragment_stores_and_atomics: true,
    full_draw_index_uint32: true,
    image_cube_array: true,
    independent_blend: true,
    large_points: true,
    logic_op: true,
    multi_draw_indirect: true,
    occlusion_query_precise: true,
    robust_buffer_access: true,
    sample_rate_shading: true,
    sampler_anisotropy: true,
    shader_clip_distance: true,
    shader_cull_distance: true,
    shader_image_gather_extended: true,
    shader_int16: true,
    shader_sampled_image_array_dynamic_indexing: true,
    shader_storage_buffer_array_dynamic_indexing: true,
    shader_storage_image_array_dynamic_indexing: true,
    shader_storage_image_extended_formats: true,
    shader_uniform_buffer_array_dynamic_indexing: true,
    texture_compression_astc_ldr: true,
    texture_compression_bc: true,
    texture_compression_etc2: true,
    vertex_pipeline_stores_and_atomics: true,
    wide_lines: true,

    // Without an extension of their own
    shader_int64: offer == Maturity::Preview,
    shader_sampled_image_array_non_uniform_indexing: offer == Maturity::Preview,
    subgroup_broadcast_dynamic_id: offer == Maturity::Preview,

    // With an extension
    buffer_device_address: offer.offers(BufferDeviceAddress),
    compute_derivative_group_linear: offer.offers(ComputeShaderDerivatives),
    compute_derivative_group_quads: offer.offers(ComputeShaderDerivatives),
    compute_full_subgroups: offer.offers(SubgroupSizeControl),
    custom_border_color_without_format: offer.offers(CustomBorderColor),
    custom_border_colors: offer.offers(CustomBorderColor),
    draw_indirect_count: offer.offers(DrawIndirectCount),
    dynamic_rendering: offer.offers(DynamicRendering),
    extended_dynamic_state2: offer.offers(ExtendedDynamicState2),
    extended_dynamic_state: offer.offers(ExtendedDynamicState),
    host_query_reset: offer.offers(HostQueryReset),
    imageless_framebuffer: offer.offers(ImagelessFramebuffer),
    index_type_uint8: offer.offers(IndexTypeUint8),
    inline_uniform_block: offer.offers(InlineUniformBlock),
    maintenance4: offer.offers(Maintenance4),
    multiview: offer.offers(Multiview),
    pipeline_creation_cache_control: offer.offers(PipelineCreationCacheControl),
    private_data: offer.offers(PrivateData),
    provoking_vertex_last: offer.offers(ProvokingVertex),
    robust_image_access: offer.offers(ImageRobustness),
    sampler_mirror_clamp_to_edge: offer.offers(SamplerMirrorClampToEdge),
    scalar_block_layout: offer.offers(ScalarBlockLayout),
    separate_depth_stencil_layouts: offer.offers(SeparateDepthStencilLayouts),
    shader_demote_to_helper_invocation: offer.offers(ShaderDemoteToHelperInvocation),
    shader_draw_parameters: offer.offers(ShaderDrawParameters),
    shader_float16: offer.offers(ShaderFloat16Int8),
    shader_int8: offer.offers(ShaderFloat16Int8),
    shader_integer_dot_product: offer.offers(ShaderIntegerDotProduct),
    shader_subgroup_clock: offer.offers(ShaderClock),
    shader_subgroup_extended_types: offer.offers(ShaderSubgroupExtendedTypes),
    shader_terminate_invocation: offer.offers(ShaderTerminateInvocation),
    shader_zero_initialize_workgroup_memory: offer.offers(ZeroInitializeWorkgroupMemory),
    storage_buffer16_bit_access: offer.offers(Storage16Bit),
    storage_buffer8_bit_access: offer.offers(Storage8Bit),
    storage_push_constant16: offer.offers(Storage16Bit),
    storage_push_constant8: offer.offers(Storage8Bit),
    subgroup_size_control: offer.offers(SubgroupSizeControl),
    synchronization2: offer.offers(Synchronization2),
    texel_buffer_alignment: offer.offers(TexelBufferAlignment),
    timeline_semaphore: offer.offers(TimelineSemaphore),
    uniform_and_storage_buffer16_bit_access: offer.offers(Storage16Bit),
    uniform_and_storage_buffer8_bit_access: offer.offers(Storage8Bit),
    uniform_buffer_standard_layout: offer.offers(UniformBufferStandardLayout),
    variable_pointers: offer.offers(VariablePointers),
    variable_pointers_storage_buffer: offer.offers(VariablePointers),
    vertex_attribute_instance_rate_divisor: offer.offers(VertexAttributeDivisor),
}
