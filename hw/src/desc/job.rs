//! Jobs: the header that links them into chains, and each kind's payload.

use bytemuck::{Pod, Zeroable};

use super::field::{minus_one, narrow_va, plus_one, widen_va};
use super::{Draw, Primitive, Reserved};
use crate::GpuVa;
use crate::declare::{choices, descriptor, word};

choices! {
    pub enum JobType {
        NotStarted = 0,
        Null = 1,
        WriteValue = 2,
        CacheFlush = 3,
        Compute = 4,
        Vertex = 5,
        Geometry = 6,
        Tiler = 7,
        Fused = 8,
        Fragment = 9,
    }

    pub enum WriteValueType {
        Zero = 3,
        CycleCounter = 1,
        SystemTimestamp = 2,
    }
}

word! {
    /// Words 4 and 5 of a job header.
    pub struct JobControl(u64) {
        #[bits(default = true)] pub is_64_bit: bool,
        #[bits(7)] pub job_type: JobType,
        /// Waits for every earlier job of the chain.
        pub barrier: bool,
        pub invalidate_cache: bool,
        #[bits(1)] pub reserved_10: Reserved,
        pub suppress_prefetch: bool,
        pub enable_texture_mapper: bool,
        #[bits(1)] pub reserved_13: Reserved,
        pub relax_dependency_1: bool,
        pub relax_dependency_2: bool,
        /// What other jobs name this one by. Zero stands for no job.
        pub index: u16,
        pub dependency_1: u16,
        pub dependency_2: u16,
    }

    /// Where each of six sizes starts in [`Invocation::sizes`]; the first starts at bit 0.
    pub struct InvocationShifts(u32) {
        #[bits(5)] pub size_y: u32,
        #[bits(5)] pub size_z: u32,
        #[bits(6)] pub workgroups_x: u32,
        #[bits(6)] pub workgroups_y: u32,
        #[bits(6)] pub workgroups_z: u32,
        /// Equals `workgroups_x` when the shader has barriers.
        #[bits(4)] pub thread_group_split: u32,
    }

    pub struct ComputeParameters(u32) {
        #[bits(26)] pub reserved_0: Reserved,
        #[bits(4)] pub job_task_split: u32,
        #[bits(2)] pub reserved_30: Reserved,
    }

    /// The 16-pixel tiles that a fragment job draws, bounds included.
    pub struct TileBounds(u64) {
        #[bits(12)] pub min_x: u32,
        #[bits(4)] pub reserved_12: Reserved,
        #[bits(12)] pub min_y: u32,
        #[bits(4)] pub reserved_28: Reserved,
        #[bits(12)] pub max_x: u32,
        #[bits(4)] pub reserved_44: Reserved,
        #[bits(12)] pub max_y: u32,
        #[bits(3)] pub reserved_60: Reserved,
        pub has_tile_enable_map: bool,
    }

    /// A pointer to a [`Framebuffer`](super::Framebuffer), tagged with what follows it.
    pub struct FramebufferPointer(u64) {
        /// Clear for v4's single-target descriptor.
        #[bits(default = true)] pub multi_target: bool,
        pub has_zs_extension: bool,
        #[bits(4, default = 1, from = plus_one, into = minus_one)]
        pub render_target_count: u32,
        #[bits(58, default = GpuVa::NULL, from = widen_va::<6>, into = narrow_va::<6>)]
        pub pointer: GpuVa,
    }

    pub struct WriteValueControl(u32) {
        #[bits(16, default = WriteValueType::Zero)] pub value: WriteValueType,
        #[bits(16)] pub reserved_16: Reserved,
    }

    pub struct CacheFlush(u64) {
        pub clean_load_store: bool,
        pub invalidate_load_store: bool,
        pub invalidate_shader_core_other: bool,
        #[bits(13)] pub reserved_3: Reserved,
        pub clean_job_manager: bool,
        pub invalidate_job_manager: bool,
        #[bits(6)] pub reserved_18: Reserved,
        pub clean_tiler: bool,
        pub invalidate_tiler: bool,
        #[bits(6)] pub reserved_26: Reserved,
        pub clean_l2: bool,
        pub invalidate_l2: bool,
        #[bits(30)] pub reserved_34: Reserved,
    }
}

impl JobControl {
    /// Sets the index and both dependencies. Unlike their setters, this inlines into other crates.
    #[inline]
    pub const fn numbered(self, index: u16, [first, second]: [u16; 2]) -> Self {
        let others = self.into_bits() & ((1 << Self::INDEX_OFFSET) - 1);
        Self::from_bits(
            others
                | (index as u64) << Self::INDEX_OFFSET
                | (first as u64) << Self::DEPENDENCY_1_OFFSET
                | (second as u64) << Self::DEPENDENCY_2_OFFSET,
        )
    }
}

impl InvocationShifts {
    /// The least `thread_group_split` that Mesa deems efficient, which it gives to draws.
    pub const MIN_EFFICIENT_SPLIT: u32 = 2;
}

descriptor! {
    /// The start of every job. The GPU writes the first three fields.
    #[derive(Pod, Zeroable)]
    pub struct JobHeader(size = 32, align = 64) {
        pub exception_status: u32,
        pub first_incomplete_task: u32,
        pub fault_pointer: GpuVa,
        pub control: JobControl,
        pub next: GpuVa,
    }

    /// How many threads a job has. Draws put vertices in workgroups y and instances in z.
    #[derive(Pod, Zeroable)]
    pub struct Invocation(size = 8, align = 4) {
        /// The workgroup's size and the count of workgroups in x, y and z, each less one.
        pub sizes: u32,
        pub shifts: InvocationShifts,
    }

    /// A compute or vertex job.
    #[derive(Pod, Zeroable)]
    pub struct ComputeJob(size = 192, align = 64) {
        pub header: JobHeader,
        pub invocation: Invocation,
        pub parameters: ComputeParameters,
        pub reserved: [Reserved; 5],
        pub draw: Draw,
        /// Part of the job only on v4, where Mesa zeroes it. Source: `v4.xml` and `pan_jm.c`.
        pub padding: u64,
    }

    #[derive(Pod, Zeroable)]
    pub struct TilerJob(size = 192, align = 64) {
        pub header: JobHeader,
        pub invocation: Invocation,
        pub primitive: Primitive,
        pub draw: Draw,
        /// The address of the point sizes if the primitive gives them a format, and otherwise the
        /// bits of an `f32`: the point size or line width.
        pub primitive_size: u64,
    }

    pub struct FragmentJob(size = 64, align = 64) {
        pub header: JobHeader,
        pub bounds: TileBounds,
        pub framebuffer: FramebufferPointer,
        pub tile_enable_map: GpuVa,
        pub tile_enable_map_row_stride: u32,
        pub reserved: Reserved,
    }

    /// Stores 64 bits.
    pub struct WriteValueJob(size = 44, align = 64) {
        pub header: JobHeader,
        pub address: GpuVa,
        pub control: WriteValueControl,
    }

    pub struct CacheFlushJob(size = 40, align = 64) {
        pub header: JobHeader,
        pub flush: CacheFlush,
    }
}

impl WriteValueJob {
    /// A job that stores the system timestamp at `address`, which is a multiple of 8. Its chain
    /// needs the kernel's cycle-count requirement. Source: Mesa's `jm_emit_write_timestamp`.
    pub fn system_timestamp(mut header: JobHeader, address: GpuVa) -> Self {
        header.control.set_job_type(JobType::WriteValue);
        let control = WriteValueControl::new().with_value(WriteValueType::SystemTimestamp);
        Self { header, address, control }
    }
}

impl JobHeader {
    /// The `exception_status` of a job that finished.
    pub const DONE: u32 = 1;
    /// Where `next` lies, for linking a job that is already written.
    pub const NEXT_OFFSET: usize = 24;
}
