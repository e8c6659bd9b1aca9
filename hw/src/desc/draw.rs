//! What a vertex, compute or tiler job runs with: its tables, primitives and viewport.

use bytemuck::{Pod, Zeroable};

use super::field::{minus_one, narrow_va, plus_one, widen_va};
use super::{Padded, Reserved};
use crate::GpuVa;
use crate::declare::{choices, descriptor, word};

choices! {
    pub enum DrawMode {
        Triangles = 8,
        Points = 1,
        Lines = 2,
        LinesWithAdjacency = 3,
        LineStrip = 4,
        LineStripWithAdjacency = 5,
        LineLoop = 6,
        TrianglesWithAdjacency = 9,
        TriangleStrip = 10,
        TriangleStripWithAdjacency = 11,
        TriangleFan = 12,
        Polygon = 13,
        Quads = 14,
        QuadStrip = 15,
        Parallelogram = 16,
    }

    pub enum IndexType {
        None = 0,
        U8 = 1,
        U16 = 2,
        U32 = 3,
    }

    pub enum PointSizeFormat {
        None = 0,
        F16 = 2,
        F32 = 3,
    }

    pub enum PrimitiveRestart {
        None = 0,
        /// At an index of all ones.
        Implicit = 2,
        /// At [`Primitive::restart_index`].
        Explicit = 3,
    }

    pub enum OcclusionMode {
        Disabled = 0,
        Predicate = 1,
        Counter = 3,
    }
}

word! {
    pub struct PrimitiveFlags(u32) {
        #[bits(8, default = DrawMode::Triangles)] pub draw_mode: DrawMode,
        #[bits(3)] pub index_type: IndexType,
        #[bits(2)] pub point_size_format: PointSizeFormat,
        pub primitive_index_enable: bool,
        pub primitive_index_writeback: bool,
        #[bits(default = true)] pub first_provoking_vertex: bool,
        #[bits(default = true)] pub low_depth_cull: bool,
        #[bits(default = true)] pub high_depth_cull: bool,
        #[bits(1)] pub reserved_18: Reserved,
        #[bits(2)] pub restart: PrimitiveRestart,
        #[bits(5)] pub reserved_21: Reserved,
        #[bits(6)] pub job_task_split: u32,
    }

    pub struct DrawFlags(u32) {
        #[bits(default = true)] pub four_components_per_vertex: bool,
        #[bits(default = true)] pub draw_is_64_bit: bool,
        #[bits(default = true)] pub texture_is_64_bit: bool,
        #[bits(2)] pub occlusion: OcclusionMode,
        pub front_face_ccw: bool,
        pub cull_front: bool,
        pub cull_back: bool,
        /// Chooses the provoking vertex of lines.
        pub flat_shading_vertex: bool,
        pub exclude_filtered_perf_counters: bool,
        pub primitive_barrier: bool,
        pub clean_fragment_write: bool,
        #[bits(4)] pub reserved_12: Reserved,
        /// The padded count of vertices in an instance; 1 when there is one instance.
        #[bits(8)] pub instance_size: Padded,
        #[bits(8)] pub instance_primitive_size: Padded,
    }

    pub struct UniformBufferRange(u64) {
        /// The size, in units of 16 bytes.
        #[bits(12, default = 1, from = plus_one, into = minus_one)]
        pub entries: u32,
        #[bits(52, default = GpuVa::NULL, from = widen_va::<4>, into = narrow_va::<4>)]
        pub pointer: GpuVa,
    }
}

descriptor! {
    /// How a tiler job assembles vertices.
    #[derive(Pod, Zeroable)]
    pub struct Primitive(size = 24, align = 4) {
        pub flags: PrimitiveFlags,
        pub base_vertex_offset: i32,
        pub restart_index: u32,
        pub index_count_minus_one: u32,
        pub indices: GpuVa,
    }

    /// The tables and state of one shader stage.
    #[derive(Pod, Zeroable)]
    pub struct Draw(size = 120, align = 64) {
        pub flags: DrawFlags,
        /// Added to the index of every attribute.
        pub offset_start: u32,
        pub primitive_index_base: u32,
        pub reserved: Reserved,
        pub position: GpuVa,
        pub uniform_buffers: GpuVa,
        /// A table of pointers to textures.
        pub textures: GpuVa,
        pub samplers: GpuVa,
        pub push_uniforms: GpuVa,
        /// The renderer state.
        pub state: GpuVa,
        pub attribute_buffers: GpuVa,
        pub attributes: GpuVa,
        pub varying_buffers: GpuVa,
        pub varyings: GpuVa,
        pub viewport: GpuVa,
        pub occlusion: GpuVa,
        /// A compute job's local storage, or the bits of a draw's
        /// [`FramebufferPointer`](super::FramebufferPointer), which starts with local storage.
        pub thread_storage: GpuVa,
    }

    pub struct UniformBuffer(size = 8, align = 8) {
        pub range: UniformBufferRange,
    }

    /// Clipping bounds in window coordinates, and the scissor, which includes its maximum.
    pub struct Viewport(size = 32, align = 32) {
        pub min_x: f32 = f32::NEG_INFINITY,
        pub min_y: f32 = f32::NEG_INFINITY,
        pub max_x: f32 = f32::INFINITY,
        pub max_y: f32 = f32::INFINITY,
        pub min_z: f32,
        pub max_z: f32 = 1.0,
        pub scissor_min_x: u16,
        pub scissor_min_y: u16,
        pub scissor_max_x: u16,
        pub scissor_max_y: u16,
    }
}

impl UniformBuffer {
    /// As much of some bytes as it can hold, and at least one entry. `va` is rounded down.
    #[inline]
    pub fn covering(va: GpuVa, size: u64) -> Self {
        let last_entry = size.saturating_sub(1).min(u64::from(Self::MAX_BYTES) - 1) / 16;
        let bits = (va.0 / 16) << UniformBufferRange::POINTER_OFFSET | last_entry;
        Self { range: UniformBufferRange::from_bits(bits) }
    }

    pub const MAX_BYTES: u32 = 1 << 16;
}
