//! A draw's vertex job and tiler job. Source: `jm_launch_draw` in Mesa's `pan_jm.c`.

use embla_hw::GpuVa;
use embla_hw::desc::{
    ComputeParameters, Descriptor as _, Draw, IndexType, OcclusionMode, Packed, Padded,
    PointSizeFormat, Primitive, PrimitiveRestart, RendererState, TilerJob,
};

use super::Executor;
use super::arena::Arena;
use super::attributes::{self, Stepping};
use super::bound::{Bound, Emitted};
use super::chain::{DRAW_BYTES, draw_invocation};
use super::instancing::padded_count;
use super::queue::Queue;
use super::raster::{self, Tests};
use super::request::{IndexSource, Request};
use super::tables::{Arguments, Sources};
use super::varyings::Varyings;
use crate::pipe::indices::Indices;
use crate::pipe::program::{Linked, Shaded};
use crate::pipe::state::Dirty;
use crate::pipe::{BindPoint, GpuRange, Memory, Multisample, Result};

/// All of a batch's varyings stay in memory until its last fragment job ends.
pub(super) const VARYING_BUDGET: u64 = 32 << 20;
/// The vertex jobs' task split, which Mesa never varies.
const VERTEX_TASK_SPLIT: u32 = 5;

/// Whether other shaders may run after these changes, or other pixels be touched.
#[inline]
fn changes_choice(dirty: Dirty) -> bool {
    dirty.any(Dirty::PROGRAM | Dirty::VIEWPORT | Dirty::SCISSOR | Dirty::PRIMITIVE)
}

/// A draw, or a part of one, that fits a batch.
pub(super) struct Part<'a> {
    pub(super) request: Request,
    /// The range to shade.
    pub(super) first_vertex: u32,
    pub(super) vertices: u32,
    /// What the tiler reads, with the size of an index.
    pub(super) indices: Option<(GpuVa, u8)>,
    pub(super) least_index: u32,
    /// The indices or bits by which the vertex shader finds its vertex, if it does.
    pub(super) vertex_list: GpuRange,
    /// Those indices again, if some may restart.
    pub(super) restarts: Option<IndexSource<'a>>,
}

impl Part<'_> {
    pub(super) fn range(request: Request, first_vertex: u32, vertices: u32) -> Self {
        Self {
            request,
            first_vertex,
            vertices,
            indices: None,
            least_index: 0,
            vertex_list: GpuRange::default(),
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

impl Executor {
    /// Draws a part that does not shade all of a range.
    #[inline(never)]
    pub(super) fn draw_variant(
        &mut self,
        bound: &mut Bound,
        part: Part,
        shaded: Shaded,
    ) -> Result<()> {
        self.draw_part(bound, &part, shaded)
    }

    /// Always inlined, so that an ordinary draw's part never leaves the registers.
    #[inline(always)]
    pub(super) fn draw_part(
        &mut self,
        bound: &mut Bound,
        part: &Part,
        shaded: Shaded,
    ) -> Result<()> {
        let emitted = &bound.emitted;
        if changes_choice(bound.dirty)
            || emitted.batch != self.queue.batch
            || emitted.shaded != shaded
        {
            self.choose_shaders(bound, shaded)?;
        }
        let Some(linked) = bound.emitted.linked else { return Ok(()) };

        // The start offset moves per-instance inputs too, so instanced draws move their pointers.
        let Request { instances, base_instance, instances_done, .. } = part.request;
        let mut stepping = Stepping { base_instance, instances_done, ..Default::default() };
        let (mut slots, mut offset_start) = (part.vertices, part.first_vertex);
        if instances > 1 {
            let padded = padded_count(part.vertices);
            (stepping.padded, stepping.first_vertex) = (Padded::new(padded), part.first_vertex);
            (slots, offset_start) = (padded * instances, 0);
        }
        let cost = part.demands(linked).0 * u64::from(instances);
        let varying_bytes = u64::from(slots) * u64::from(linked.varying_bytes);
        self.make_room(bound.emitted.samples, cost, varying_bytes)?;
        self.update_emitted(bound, linked, part, stepping)?;

        let Some(batch) = self.layer.as_mut().and_then(|layer| layer.batch.as_mut()) else {
            return Ok(());
        };
        let Queue { arena, scratch, .. } = &mut self.queue;
        let Emitted { vertex, tiler, primitive, rasterizes, .. } = &mut bound.emitted;
        tiler.primitive = Primitive {
            flags: *primitive,
            base_vertex_offset: 0,
            restart_index: 0,
            index_count_minus_one: part.request.count - 1,
            indices: GpuVa::NULL,
        };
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
            let ty = [IndexType::U8, IndexType::U16, IndexType::U32][usize::from(bytes / 2)];
            tiler.primitive.flags = primitive.with_index_type(ty).with_restart(restart);
            tiler.primitive.indices = indices;
            tiler.primitive.base_vertex_offset = part.least_index.wrapping_neg() as i32;
        }

        let bytes = DRAW_BYTES + linked.varying_buffers.table_bytes;
        let place = arena.alloc(bytes, TilerJob::ALIGN as u32)?;
        let table = place.at(DRAW_BYTES);
        let varyings = Varyings::allocate(scratch, linked, slots, arena.window(table))?;
        for draw in [&mut vertex.draw, &mut tiler.draw] {
            draw.offset_start = offset_start;
            draw.varying_buffers =
                if draw.varyings == GpuVa::NULL { GpuVa::NULL } else { table.va };
        }
        vertex.invocation = draw_invocation(part.vertices, instances);
        (tiler.invocation, tiler.draw.position) = (vertex.invocation, varyings.position);
        if varyings.point_size != GpuVa::NULL {
            tiler.primitive.flags.set_point_size_format(PointSizeFormat::F16);
            tiler.primitive_size = varyings.point_size.0;
        }
        batch.chain.push_draw(arena, place, vertex, rasterizes.then_some(tiler));

        batch.chain.cost += cost;
        batch.varying_bytes += varying_bytes;
        if *rasterizes {
            batch.vertices += u64::from(part.vertices) * u64::from(instances);
            batch.add_fragment_cost(linked.pixel_cost.into());
        }
        Ok(())
    }

    /// Finds the variant that draws run in the current state, and the pixels that they may touch.
    #[inline(never)]
    fn choose_shaders(&mut self, bound: &mut Bound, shaded: Shaded) -> Result<()> {
        let last = bound.emitted.linked.take();
        let (Some(layer), Some(program)) = (&self.layer, bound.bindings.graphics) else {
            return Ok(());
        };
        let linked = program.variant(&self.queue.device, bound.variant(program, shaded))?;
        let Bound { bindings, dirty, emitted, .. } = bound;
        if !last.is_some_and(|last| std::ptr::eq(last, linked)) {
            *dirty |= Dirty::PROGRAM;
        }
        if dirty.any(Dirty::VIEWPORT | Dirty::SCISSOR) || emitted.batch != self.queue.batch {
            emitted.clip = raster::clip(&bindings.state, layer.area);
        }
        let Multisample { samples, mask, .. } = program.state.multisample;
        let masked = mask & ((1 << samples) - 1) == 0;
        (emitted.shaded, emitted.samples) = (shaded, samples);
        emitted.rasterizes = !bindings.state.discard && !masked && !emitted.clip.is_empty();
        let stores = linked.vertex.writes_memory && !layer.area.is_empty();
        emitted.linked = (emitted.rasterizes || stores).then_some(linked);
        Ok(())
    }

    /// Opens a batch that has room for a draw. The loads that start a batch always fit.
    #[inline(always)]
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
    #[inline(always)]
    fn update_emitted(
        &mut self,
        bound: &mut Bound,
        linked: &Linked,
        part: &Part,
        stepping: Stepping,
    ) -> Result<()> {
        let emitted = &mut bound.emitted;
        let mut dirty = std::mem::take(&mut bound.dirty);
        if emitted.batch != self.queue.batch {
            (emitted.batch, dirty) = (self.queue.batch, Dirty::ALL);
        }
        if emitted.stepping != stepping {
            emitted.stepping = stepping;
            dirty |= Dirty::VERTEX_BUFFERS;
        }
        if linked.reads_arguments {
            dirty |= Dirty::ARGUMENTS;
        }
        if dirty == Dirty::NONE {
            return Ok(());
        }
        let request = &part.request;
        let arguments = Arguments {
            first_vertex: part.first_vertex,
            base_vertex: request.base_vertex,
            base_instance: request.base_instance,
            first_instance: request.base_instance.wrapping_add(request.instances_done),
            draw_index: request.draw_index,
            layer: self.layer.as_ref().map_or(0, |layer| layer.number),
            vertex_list: part.vertex_list,
            ..Default::default()
        };
        self.emit_tables(bound, linked, &arguments, dirty)?;
        if changes_choice(dirty) || dirty.any(Dirty::VERTEX_BUFFERS | Dirty::TESTS) {
            self.emit_state(bound, linked, dirty)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn emit_tables(
        &mut self,
        bound: &mut Bound,
        linked: &Linked,
        arguments: &Arguments,
        dirty: Dirty,
    ) -> Result<()> {
        let Bound { bindings, emitted, .. } = bound;
        let sources =
            Sources::new(bindings, BindPoint::Graphics, arguments, self.queue.device.sink());
        let arena = &mut self.queue.arena;
        let images = Dirty::PROGRAM | Dirty::SETS;

        sources.update(arena, &linked.vertex, dirty, &mut emitted.vertex.draw)?;
        let vertex_images = if linked.vertex.has_images { images } else { Dirty::PROGRAM };
        if dirty.any(vertex_images | Dirty::VERTEX_BUFFERS) {
            attributes::emit(
                arena,
                &sources,
                &linked.vertex,
                emitted.stepping,
                &mut emitted.vertex.draw,
            )?;
        }
        if dirty.any(Dirty::PROGRAM) {
            let Draw { flags, viewport, occlusion, .. } = emitted.tiler.draw;
            emitted.tiler.draw = Draw { flags, viewport, occlusion, ..Default::default() };
        }
        if let Some(fragment) = &linked.fragment {
            sources.update(arena, fragment, dirty, &mut emitted.tiler.draw)?;
            if fragment.has_images && dirty.any(images) {
                attributes::emit(
                    arena,
                    &sources,
                    fragment,
                    Stepping::default(),
                    &mut emitted.tiler.draw,
                )?;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn emit_state(&mut self, bound: &mut Bound, linked: &Linked, dirty: Dirty) -> Result<()> {
        let (Some(layer), Some(program)) = (&mut self.layer, bound.bindings.graphics) else {
            return Ok(());
        };
        let Some(batch) = &mut layer.batch else { return Ok(()) };
        let (state, emitted, arena) =
            (&bound.bindings.state, &mut bound.emitted, &mut self.queue.arena);
        let counters = self.queries.active();

        if dirty.any(Dirty::PROGRAM) {
            emitted.vertex.parameters =
                const { ComputeParameters::new().with_job_task_split(VERTEX_TASK_SPLIT) };
            (emitted.vertex.draw.state, emitted.vertex.draw.varyings) =
                (linked.vertex_state, linked.vertex_varyings);
            emitted.tiler.draw.varyings = linked.fragment_varyings;
            emitted.vertex.draw.thread_storage = batch.thread_storage;
            emitted.tiler.draw.thread_storage = batch.thread_storage;
            batch.stack_bytes = batch.stack_bytes.max(linked.stack_bytes);
        }
        if dirty.any(Dirty::PROGRAM | Dirty::PRIMITIVE) {
            let (primitive, flags, size) = raster::primitive(&program.state, state);
            let mode = counters.map_or(OcclusionMode::Disabled, |_| OcclusionMode::Counter);
            (emitted.primitive, emitted.tiler.primitive_size) = (primitive, size.to_bits().into());
            emitted.tiler.draw.flags = flags.with_occlusion(mode);
            emitted.tiler.draw.occlusion =
                counters.map_or(GpuVa::NULL, |counters| counters.row(batch.samples));
        }
        if dirty.any(Dirty::PROGRAM | Dirty::PRIMITIVE | Dirty::VERTEX_BUFFERS) {
            for draw in [&mut emitted.vertex.draw, &mut emitted.tiler.draw] {
                draw.flags.set_instance_size(emitted.stepping.padded.unwrap_or_default());
            }
        }
        if emitted.rasterizes && changes_choice(dirty) {
            batch.touched = batch.touched.union(emitted.clip);
        }
        if dirty.any(Dirty::VIEWPORT | Dirty::SCISSOR) && !emitted.clip.is_empty() {
            emitted.tiler.draw.viewport = arena.emit(&raster::viewport(state, emitted.clip))?;
        }
        if dirty.any(Dirty::PROGRAM | Dirty::TESTS) {
            let tests = Tests { counts_samples: counters.is_some(), ..layer.tests };
            let blend = linked.blend.as_flattened();
            let place = arena
                .alloc((RendererState::SIZE + blend.len()) as u32, RendererState::ALIGN as u32)?;
            arena.write(place, 0, &raster::fragment_state(linked, state, tests).pack());
            arena.write(place, RendererState::SIZE, blend);
            emitted.tiler.draw.state = place.va;
        }
        Ok(())
    }
}

/// 32-bit indices that count up from zero, and restart where `indices` do.
#[cold]
fn number_vertices(arena: &mut Arena, memory: &Memory, indices: Indices) -> Result<GpuVa> {
    let mut numbers: Vec<u32> = Vec::with_capacity(indices.count as usize);
    indices.read(memory, |piece| {
        for &index in piece {
            let restarts = Some(index) == indices.restart_index();
            numbers.push(if restarts { !0 } else { numbers.len() as u32 });
        }
    })?;
    arena.upload(bytemuck::cast_slice(&numbers), 64)
}
