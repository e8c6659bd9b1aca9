//! A draw's vertex job and tiler job. Source: `jm_launch_draw` in Mesa's `pan_jm.c`.

use embla_hw::GpuVa;
use embla_hw::desc::{
    AttributeBuffer, BufferAddressing, ComputeJob, ComputeParameters, Descriptor as _, Draw,
    IndexType, OcclusionMode, Packed, Padded, PointSizeFormat, Primitive, PrimitiveFlags,
    PrimitiveRestart, RendererState, SpecialAddressing, SpecialBuffer, TilerJob,
};

use super::Executor;
use super::arena::Arena;
use super::attributes::{self, Stepping};
use super::bound::Bound;
use super::chain::draw_invocation;
use super::instancing::padded_count;
use super::queue::Queue;
use super::raster::{self, Tests};
use super::split::{IndexSource, Request};
use super::tables::{Arguments, Sources};
use crate::pipe::indices::Indices;
use crate::pipe::program::{Linked, Variant, VaryingBuffer};
use crate::pipe::state::Dirty;
use crate::pipe::{BindPoint, GpuRange, GraphicsProgram, Memory, Rect, Result};

/// All of a batch's varyings stay in memory until its last fragment job ends.
pub(super) const VARYING_BUDGET: u64 = 32 << 20;
/// The vertex jobs' task split, which Mesa never varies.
const VERTEX_TASK_SPLIT: u32 = 5;

/// A draw, or a part of one, that fits a batch.
pub(super) struct Part<'a> {
    pub(super) request: Request,
    /// The range to shade.
    pub(super) first_vertex: u32,
    pub(super) vertices: u32,
    /// What the tiler reads, with the size of an index.
    pub(super) indices: Option<(GpuVa, u8)>,
    pub(super) least_index: u32,
    /// What the vertex shader reads, if it runs for each index.
    pub(super) shader_indices: GpuRange,
    /// Those indices again, if some may restart.
    pub(super) restarts: Option<IndexSource<'a>>,
}

impl Part<'_> {
    pub(super) fn range(request: Request, first_vertex: u32, vertices: u32) -> Self {
        let shader_indices = GpuRange::default();
        Self {
            request,
            first_vertex,
            vertices,
            indices: None,
            least_index: 0,
            shader_indices,
            restarts: None,
        }
    }

    /// A guess at the cycles that one instance takes to shade and tile, and the bytes of its
    /// varyings.
    pub(super) fn demands(&self, linked: &Linked) -> (u64, u64) {
        /// There is one tiler however many cores there are, and primitives also fill its heap.
        const TILER_COST: u64 = 16;
        let (vertices, count) = (u64::from(self.vertices), u64::from(self.request.count));
        (
            vertices * u64::from(linked.vertex.cost) + count * TILER_COST,
            vertices * u64::from(linked.varying_bytes),
        )
    }
}

/// What earlier draws have left in GPU memory for the next to point at.
#[derive(Clone, Default)]
pub(super) struct Emitted<'a> {
    batch: u64,
    linked: Option<&'a Linked>,
    stepping: Stepping,
    vertex: Draw,
    fragment: Draw,
    primitive: PrimitiveFlags,
    primitive_size: f32,
    clip: Rect,
}

impl Executor {
    /// `per_index` is as in [`Variant`].
    pub(super) fn draw_part(
        &mut self,
        bound: &mut Bound,
        part: &Part,
        per_index: Option<(u8, bool)>,
    ) -> Result<()> {
        let (Some(layer), Some(program)) = (&self.layer, bound.bindings.graphics) else {
            return Ok(());
        };
        let viewport = &bound.bindings.state.viewport;
        let flat_depth = viewport.min_depth == viewport.max_depth && !program.state.depth_clamp;
        let linked = program.variant(&self.queue.device, Variant { per_index, flat_depth })?;
        let (request, multisample) = (&part.request, &program.state.multisample);
        if bound.dirty.any(Dirty::VIEWPORT | Dirty::SCISSOR)
            || bound.emitted.batch != self.queue.batch
        {
            bound.emitted.clip = raster::clip(&bound.bindings.state, layer.area);
        }
        let masked = multisample.mask & ((1 << multisample.samples) - 1) == 0;
        let rasterizes = !bound.bindings.state.discard && !masked && !bound.emitted.clip.is_empty();
        if !rasterizes && (!linked.vertex.writes_memory || layer.area.is_empty()) {
            return Ok(());
        }

        let instanced = request.instances > 1;
        let slots = if instanced { padded_count(part.vertices) } else { part.vertices };
        let padded = Padded::new(slots).filter(|_| instanced);
        let slots = slots * request.instances;
        let cost = part.demands(linked).0 * u64::from(request.instances);
        let varying_bytes = u64::from(slots) * u64::from(linked.varying_bytes);
        self.make_room(multisample.samples, cost, varying_bytes)?;

        // The start offset moves per-instance inputs too, so instanced draws move their pointers.
        let offset_start = if instanced { 0 } else { part.first_vertex };
        let stepping = Stepping {
            padded,
            first_vertex: part.first_vertex - offset_start,
            base_instance: request.base_instance,
            instances_done: request.instances_done,
        };
        self.update_emitted(bound, program, linked, part, stepping)?;

        let Some(batch) = self.layer.as_mut().and_then(|layer| layer.batch.as_mut()) else {
            return Ok(());
        };
        let emitted = &bound.emitted;
        let varyings = Varyings::allocate(&mut self.queue, linked, slots)?;
        let arena = &mut self.queue.arena;
        let invocation = draw_invocation(part.vertices, request.instances);
        let for_part = |draw: &Draw| Draw {
            flags: draw.flags.with_instance_size(padded.unwrap_or_default()),
            offset_start,
            varying_buffers: if draw.varyings.is_null() { GpuVa::NULL } else { varyings.table },
            ..*draw
        };
        let parameters = ComputeParameters::new().with_job_task_split(VERTEX_TASK_SPLIT);
        let job = ComputeJob {
            invocation,
            parameters,
            draw: for_part(&emitted.vertex),
            ..Default::default()
        };
        batch.chain.push_vertex(arena, job)?;
        batch.chain.cost += cost;
        batch.varying_bytes += varying_bytes;
        if !rasterizes {
            return Ok(());
        }

        let mut job = TilerJob {
            invocation,
            primitive: Primitive {
                flags: emitted.primitive,
                index_count_minus_one: request.count - 1,
                ..Default::default()
            },
            draw: Draw { position: varyings.position, ..for_part(&emitted.fragment) },
            primitive_size: emitted.primitive_size.to_bits().into(),
            ..Default::default()
        };
        if let Some(sizes) = varyings.point_size {
            job.primitive.flags.set_point_size_format(PointSizeFormat::F16);
            job.primitive_size = sizes.0;
        }
        let indices = match part.restarts {
            Some((memory, indices)) => Some((number_vertices(arena, memory, indices)?, 4)),
            None => part.indices,
        };
        if let Some((indices, bytes)) = indices {
            let restart = if bound.bindings.state.restart {
                PrimitiveRestart::Implicit
            } else {
                PrimitiveRestart::None
            };
            let ty = [IndexType::U8, IndexType::U16, IndexType::U32][bytes.ilog2() as usize];
            job.primitive.flags = job.primitive.flags.with_index_type(ty).with_restart(restart);
            job.primitive.indices = indices;
            job.primitive.base_vertex_offset = part.least_index.wrapping_neg() as i32;
        }
        batch.vertices += u64::from(part.vertices) * u64::from(request.instances);
        batch.touched = batch.touched.union(emitted.clip);
        batch.add_fragment_cost(linked.pixel_cost.into());
        batch.chain.push_tiler(arena, job)
    }

    /// Opens a batch that has room for a draw. The loads that start a batch always fit.
    #[inline]
    fn make_room(&mut self, samples: u32, cost: u64, varying_bytes: u64) -> Result<()> {
        let (budget, loading) = (self.queue.pace.budget(), self.loading);
        if let Some(batch) = self.batch() {
            let fits = !batch.chain.is_full()
                && batch.chain.cost + cost <= budget
                && batch.varying_bytes + varying_bytes <= VARYING_BUDGET
                && batch.samples == samples;
            if fits || loading {
                return Ok(());
            }
            self.close_batch(false)?;
        }
        self.open_batch(samples)
    }

    /// Emits whatever has changed since the last draw.
    #[inline]
    fn update_emitted<'a>(
        &mut self,
        bound: &mut Bound<'a>,
        program: &GraphicsProgram,
        linked: &'a Linked,
        part: &Part,
        stepping: Stepping,
    ) -> Result<()> {
        let emitted = &mut bound.emitted;
        let mut dirty = std::mem::take(&mut bound.dirty);
        if emitted.batch != self.queue.batch {
            dirty = Dirty::ALL;
        }
        if !emitted.linked.is_some_and(|last| std::ptr::eq(last, linked)) {
            dirty |= Dirty::PROGRAM;
        }
        if emitted.stepping != stepping {
            dirty |= Dirty::VERTEX_BUFFERS;
        }
        if linked.reads_arguments {
            dirty |= Dirty::ARGUMENTS;
        }
        if dirty == Dirty::NONE {
            return Ok(());
        }
        (emitted.batch, emitted.linked, emitted.stepping) =
            (self.queue.batch, Some(linked), stepping);
        self.emit_tables(bound, linked, part, dirty)?;
        self.emit_state(bound, program, linked, dirty)
    }

    fn emit_tables(
        &mut self,
        bound: &mut Bound,
        linked: &Linked,
        part: &Part,
        dirty: Dirty,
    ) -> Result<()> {
        let request = &part.request;
        let arguments = Arguments {
            first_vertex: part.first_vertex,
            base_vertex: request.base_vertex,
            base_instance: request.base_instance,
            first_instance: request.base_instance.wrapping_add(request.instances_done),
            draw_index: request.draw_index,
            layer: self.layer.as_ref().map_or(0, |layer| layer.number),
            indices: part.shader_indices,
            ..Default::default()
        };
        let Bound { bindings, emitted, .. } = bound;
        let sources =
            Sources::new(bindings, BindPoint::Graphics, &arguments, self.queue.device.sink());
        let arena = &mut self.queue.arena;
        let images = Dirty::PROGRAM | Dirty::SETS;

        sources.update(arena, &linked.vertex, dirty, &mut emitted.vertex)?;
        let vertex_images = if linked.vertex.has_images { images } else { Dirty::PROGRAM };
        if dirty.any(vertex_images | Dirty::VERTEX_BUFFERS) {
            attributes::emit(
                arena,
                &sources,
                &linked.vertex,
                emitted.stepping,
                &mut emitted.vertex,
            )?;
        }
        if dirty.any(Dirty::PROGRAM) {
            let Draw { flags, viewport, occlusion, .. } = emitted.fragment;
            emitted.fragment = Draw { flags, viewport, occlusion, ..Default::default() };
        }
        if let Some(fragment) = &linked.fragment {
            sources.update(arena, fragment, dirty, &mut emitted.fragment)?;
            if fragment.has_images && dirty.any(images) {
                attributes::emit(
                    arena,
                    &sources,
                    fragment,
                    Stepping::default(),
                    &mut emitted.fragment,
                )?;
            }
        }
        Ok(())
    }

    fn emit_state(
        &mut self,
        bound: &mut Bound,
        program: &GraphicsProgram,
        linked: &Linked,
        dirty: Dirty,
    ) -> Result<()> {
        let Some(layer) = &mut self.layer else { return Ok(()) };
        let Some(batch) = &mut layer.batch else { return Ok(()) };
        let (state, emitted, arena) =
            (&bound.bindings.state, &mut bound.emitted, &mut self.queue.arena);
        let counters = self.queries.active();

        if dirty.any(Dirty::PROGRAM) {
            (emitted.vertex.state, emitted.vertex.varyings) =
                (linked.vertex_state, linked.vertex_varyings);
            emitted.fragment.varyings = linked.fragment_varyings;
            emitted.vertex.thread_storage = batch.thread_storage;
            emitted.fragment.thread_storage = batch.thread_storage;
            batch.stack_bytes = batch.stack_bytes.max(linked.stack_bytes);
        }
        if dirty.any(Dirty::PROGRAM | Dirty::PRIMITIVE) {
            let (primitive, flags, size) = raster::primitive(&program.state, state);
            let mode = counters.map_or(OcclusionMode::Disabled, |_| OcclusionMode::Counter);
            (emitted.primitive, emitted.primitive_size) = (primitive, size);
            emitted.fragment.flags = flags.with_occlusion(mode);
            emitted.fragment.occlusion =
                counters.map_or(GpuVa::NULL, |counters| counters.row(batch.samples));
        }
        if dirty.any(Dirty::VIEWPORT | Dirty::SCISSOR) && !emitted.clip.is_empty() {
            emitted.fragment.viewport = arena.emit(&raster::viewport(state, emitted.clip))?;
        }
        if dirty.any(Dirty::PROGRAM | Dirty::TESTS) {
            let tests = Tests { counts_samples: counters.is_some(), ..layer.tests };
            let blend = linked.blend.as_flattened();
            let place = arena
                .alloc((RendererState::SIZE + blend.len()) as u32, RendererState::ALIGN as u32)?;
            arena.write(place, 0, &raster::fragment_state(linked, state, tests).pack());
            arena.write(place, RendererState::SIZE, blend);
            emitted.fragment.state = place.va;
        }
        Ok(())
    }
}

/// The memory that a draw's vertices are shaded into.
struct Varyings {
    table: GpuVa,
    position: GpuVa,
    point_size: Option<GpuVa>,
}

impl Varyings {
    #[inline]
    fn allocate(queue: &mut Queue, linked: &Linked, vertices: u32) -> Result<Self> {
        let table_bytes = linked.varying_buffers.len() * AttributeBuffer::SIZE;
        let table = queue.arena.alloc(table_bytes as u32, AttributeBuffer::ALIGN as u32)?;
        let mut varyings = Self { table: table.va, position: GpuVa::NULL, point_size: None };
        for (nth, &buffer) in linked.varying_buffers.iter().enumerate() {
            let record = if let VaryingBuffer::Special(kind) = buffer {
                SpecialBuffer {
                    addressing: SpecialAddressing::new().with_kind(kind),
                    ..Default::default()
                }
                .pack()
            } else {
                let (stride, size) = (buffer.stride(), buffer.stride().saturating_mul(vertices));
                let pointer = queue.scratch.alloc(size, 64)?.va;
                match buffer {
                    VaryingBuffer::Position => varyings.position = pointer,
                    VaryingBuffer::PointSize => varyings.point_size = Some(pointer),
                    _ => {}
                }
                AttributeBuffer {
                    addressing: BufferAddressing::new().with_pointer(pointer),
                    stride,
                    size,
                }
                .pack()
            };
            queue.arena.write(table, nth * AttributeBuffer::SIZE, &record);
        }
        Ok(varyings)
    }
}

/// 32-bit indices that count up from zero, and restart where `indices` do.
#[cold]
fn number_vertices(arena: &mut Arena, memory: &Memory, indices: Indices) -> Result<GpuVa> {
    let mut numbers: Vec<u32> = Vec::with_capacity(indices.count as usize);
    indices.read(memory, |piece| {
        for &index in piece {
            numbers.push(if Some(index) == indices.restart_index() {
                !0
            } else {
                numbers.len() as u32
            });
        }
    })?;
    arena.upload(bytemuck::cast_slice(&numbers), 64)
}
