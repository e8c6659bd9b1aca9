//! The renderer state: a shader, what it needs, and the per-fragment tests around it.

use super::Reserved;
use crate::GpuVa;
use crate::declare::{choices, descriptor, word};

choices! {
    pub enum CompareFunc {
        Never = 0,
        Less = 1,
        Equal = 2,
        LessEqual = 3,
        Greater = 4,
        NotEqual = 5,
        GreaterEqual = 6,
        Always = 7,
    }

    pub enum StencilOp {
        Keep = 0,
        Replace = 1,
        Zero = 2,
        Invert = 3,
        IncrementWrap = 4,
        DecrementWrap = 5,
        IncrementSaturate = 6,
        DecrementSaturate = 7,
    }

    pub enum DepthSource {
        Minimum = 0,
        Maximum = 1,
        FixedFunction = 2,
        Shader = 3,
    }

    pub enum FpMode {
        GlInfNanAllowed = 0,
        GlInfNanSuppressed = 1,
        Cl = 2,
        D3d11 = 3,
    }
}

word! {
    pub struct RendererProperties(u32) {
        pub uniform_buffer_count: u8,
        #[bits(2)] pub depth_source: DepthSource,
        pub force_early_z: bool,
        /// In a fragment shader, asks for helper threads.
        pub contains_barrier: bool,
        pub contains_discard: bool,
        pub has_side_effects: bool,
        pub reads_tile_buffer: bool,
        pub forward_pixel_kill: bool,
        #[bits(5)] pub work_register_count: u32,
        /// Registers filled from the push uniforms.
        #[bits(5)] pub uniform_count: u32,
        #[bits(2)] pub reserved_26: Reserved,
        pub stencil_from_shader: bool,
        #[bits(3)] pub fp_mode: FpMode,
    }

    pub struct MultisampleMisc(u32) {
        pub sample_mask: u16,
        pub multisample_enable: bool,
        pub late_coverage: bool,
        pub evaluate_per_sample: bool,
        pub fixed_function_depth_range_fixed: bool,
        pub shader_depth_range_fixed: bool,
        #[bits(3)] pub reserved_21: Reserved,
        #[bits(3)] pub depth_function: CompareFunc,
        pub depth_write: bool,
        pub fixed_function_near_discard: bool,
        pub fixed_function_far_discard: bool,
        pub fragment_near_discard: bool,
        pub fragment_far_discard: bool,
    }

    pub struct StencilMaskMisc(u32) {
        pub write_mask_front: u8,
        pub write_mask_back: u8,
        pub stencil_enable: bool,
        pub alpha_to_coverage: bool,
        pub alpha_to_coverage_invert: bool,
        #[bits(2)] pub reserved_19: Reserved,
        /// The default passes nothing: fragment shaders need `Always`.
        #[bits(3)] pub alpha_test: CompareFunc,
        #[bits(2)] pub reserved_24: Reserved,
        pub force_seamless_cubes: bool,
        #[bits(1)] pub reserved_27: Reserved,
        pub front_depth_bias: bool,
        pub back_depth_bias: bool,
        pub single_sampled_lines: bool,
        pub point_snap: bool,
    }

    pub struct Stencil(u32) {
        pub reference: u8,
        pub compare_mask: u8,
        #[bits(3)] pub compare: CompareFunc,
        #[bits(3)] pub stencil_fail: StencilOp,
        #[bits(3)] pub depth_fail: StencilOp,
        #[bits(3)] pub depth_pass: StencilOp,
        #[bits(4)] pub reserved_28: Reserved,
    }

    pub struct ThreadBalancing(u32) {
        pub balancing: u16,
        #[bits(16)] pub reserved_16: Reserved,
    }
}

descriptor! {
    /// A fragment shader's is followed by a [`Blend`](super::Blend) for each render target.
    pub struct RendererState(size = 64, align = 64) {
        /// The code's address, with the first bundle's tag in its low four bits.
        pub shader: GpuVa,
        pub sampler_count: u16,
        pub texture_count: u16,
        pub attribute_count: u16,
        pub varying_count: u16,
        pub properties: RendererProperties,
        pub depth_units: f32,
        pub depth_factor: f32,
        pub depth_bias_clamp: f32,
        pub multisample: MultisampleMisc,
        pub stencil_misc: StencilMaskMisc,
        pub stencil_front: Stencil,
        pub stencil_back: Stencil,
        pub alpha_reference: f32,
        pub thread_balancing: ThreadBalancing,
        /// The last target's blend shader again, if there is one.
        pub legacy_blend_shader: GpuVa,
    }
}
