//! The features on offer. A feature is listed here only once it works.

use ash::vk;

use crate::pipe::GpuInfo;

macro_rules! features {
    (|$gpu:ident| $($name:ident: $supported:expr,)*) => {
        /// Features that a device supports or that an application enables, by Vulkan's names.
        /// No device supports one that is missing here.
        #[derive(Clone, Copy, Debug, Default)]
        pub struct Features {
            $(pub $name: vk::Bool32,)*
        }

        impl Features {
            pub(super) fn supported($gpu: &GpuInfo) -> Self {
                Self { $($name: $supported.into(),)* }
            }

            /// The name of the first feature that is on here and off in `supported`.
            pub(super) fn first_missing_from(&self, supported: &Self) -> Option<&'static str> {
                [$((stringify!($name), self.$name != 0 && supported.$name == 0)),*]
                    .into_iter()
                    .find_map(|(name, missing)| missing.then_some(name))
            }
        }
    };
}

features! {
    |gpu|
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
    texture_compression_astc_ldr: gpu.astc,
    texture_compression_bc: gpu.bc,
    texture_compression_etc2: gpu.etc2,
    vertex_pipeline_stores_and_atomics: true,
    wide_lines: true,
}
