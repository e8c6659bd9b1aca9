//! A batch of draws: one chain of vertex and tiler jobs, and the framebuffer that they point at.

use std::sync::Arc;

use embla_hw::desc::{
    Descriptor as _, FragmentJob, FramebufferPointer, JobControl, JobHeader, JobType, LocalStorage,
    Packed as _, TileBounds, TilerContext,
};
use embla_hw::{Gpu, GpuVa};

use super::arena::{Arena, Place};
use super::chain::{Chain, Jobs};
use super::framebuffer::FramebufferDesc;
use super::tiler::PolygonList;
use super::{framebuffer, tiler};
use crate::error::Result;
use crate::resource::{Allocator, Block, PoolKind, TileRect};

pub(crate) struct RenderEncoder {
    gpu: Gpu,
    /// Jobs and descriptors.
    pub(super) arena: Arena,
    /// Varyings, which the CPU never sees.
    pub(super) scratch: Arena,
    pub(super) chain: Chain,
    /// Filled last, once it is known what the draws need.
    framebuffer: Place,
    /// Where empty buffers lie.
    pub(crate) sink: GpuVa,
    /// The number of vertices that reach the tiler.
    pub(crate) vertices: u64,
    /// The largest stack of any shader.
    pub(crate) stack_bytes: u32,
}

/// What a batch comes to.
pub(crate) struct EncodedPass {
    /// Absent if nothing was drawn.
    pub(crate) geometry: Option<Jobs>,
    pub(crate) framebuffer: FramebufferPointer,
    /// All of it stays in use until the last fragment job has ended.
    pub(crate) memory: Arc<[Block]>,
}

impl RenderEncoder {
    pub(crate) fn new(allocator: Arc<dyn Allocator>, gpu: Gpu, sink: GpuVa) -> Result<Self> {
        let mut arena = Arena::new(Arc::clone(&allocator), PoolKind::Data);
        Ok(Self {
            gpu,
            framebuffer: arena.alloc(framebuffer::MAX_BYTES as u32, 64)?,
            arena,
            scratch: Arena::new(allocator, PoolKind::Scratch),
            chain: Chain::new(),
            sink,
            vertices: 0,
            stack_bytes: 0,
        })
    }

    pub(crate) fn launches(&self) -> u32 {
        self.chain.launches()
    }

    pub(crate) fn bytes_used(&self) -> u64 {
        self.arena.bytes_used() + self.scratch.bytes_used()
    }

    /// Counts memory that its draws read, and that stays in use as long as its own.
    pub(crate) fn count_bytes(&mut self, bytes: u32) {
        self.scratch.count(bytes);
    }

    pub(crate) fn stack_bytes(&self) -> u32 {
        self.stack_bytes
    }

    /// `None` if no draw reaches the tiler.
    pub(crate) fn polygon_list(&self, size: [u32; 2]) -> Option<PolygonList> {
        self.chain.has_tiler_jobs().then(|| PolygonList::new(self.gpu, size, self.vertices))
    }

    /// What draws have in place of local storage.
    pub(super) fn thread_storage(&self) -> GpuVa {
        GpuVa(framebuffer::draw_pointer(self.gpu.arch(), self.framebuffer).into_bits())
    }

    /// `context` is that of [`Self::polygon_list`].
    pub(crate) fn finish(
        self,
        desc: &FramebufferDesc,
        storage: LocalStorage,
        context: Option<TilerContext>,
    ) -> Result<EncodedPass> {
        let Self { gpu, mut arena, scratch, mut chain, framebuffer, .. } = self;
        let context = match context {
            Some(context) => chain.start_tiler(&mut arena, context.polygon_list).map(|()| context),
            None => tiler::empty_context(gpu, &mut arena),
        };
        let framebuffer = desc.write(gpu.arch(), (storage, context?), &mut arena, framebuffer);
        let memory: Arc<[Block]> =
            arena.into_blocks().into_iter().chain(scratch.into_blocks()).collect();
        Ok(EncodedPass { geometry: chain.finish(Arc::clone(&memory)), framebuffer, memory })
    }
}

/// A chain of one job.
pub(crate) fn fragment_job(
    allocator: &dyn Allocator,
    framebuffer: FramebufferPointer,
    TileRect { first, size }: TileRect,
) -> Result<Jobs> {
    let control = JobControl::new().with_job_type(JobType::Fragment).with_index(1);
    let job = FragmentJob {
        header: JobHeader { control, ..Default::default() },
        bounds: TileBounds::new()
            .with_min_x(first[0])
            .with_min_y(first[1])
            .with_max_x(first[0] + size[0] - 1)
            .with_max_y(first[1] + size[1] - 1),
        framebuffer,
        ..Default::default()
    };
    let mut block = allocator.alloc(PoolKind::Data, FragmentJob::SIZE as u64)?;
    block.write(0, &job.pack());
    let va = block.va();
    Ok(Jobs { first: va, tail: va, reads_clock: false, stopwatch: None, memory: [block].into() })
}
