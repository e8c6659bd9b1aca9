//! Adding a draw to the open batch.

use std::sync::Arc;

use smallvec::SmallVec;

use super::chain_load::LEAST_THREADS;
use super::cost::LastCost;
use super::cut::{Shape, primitive_count};
use super::pace::{Cycles, Estimate, Pace, ThreadCost};
use super::pass::{PassPlanner, open_batch};
use super::render_batch::{RenderBatch, pixel_cost};
use super::request::Request;
use super::vertex_bounds;
use crate::encode::{Arguments, DrawPart, DrawSetup, TableInputs, Tests, draw_clip};
use crate::error::Result;
use crate::list::{BindPoint, Bindings};
use crate::resource::Rect;
use crate::shader::{
    Dirty, GraphicsPipeline, GraphicsProgram, GraphicsState, Input, Multisample, Shaded, Variant,
};

/// What the one tiler takes for an index. Source: the board's times for glmark2 that
/// `docs/model.md` gives, which come to about 20 ns a vertex.
const TILER_CYCLES: Cycles = 16.0;

/// A list's bindings, beside what its draws have made of them.
pub(super) struct Bound<'b, 'a> {
    pub(super) bindings: &'b mut Bindings<'a>,
    /// What has changed since the last draw that had an effect.
    pub(super) dirty: Dirty,
    program: Option<(Variant, Arc<GraphicsProgram>)>,
    /// The pixels that draws may touch.
    clip: Rect,
    vertex: LastCost,
    fragment: LastCost,
    pixel_cost: ThreadCost,
    /// How many vertices every input's buffer holds. Kept only for robust access.
    pub(super) vertices_in_bounds: u64,
}

impl<'b, 'a> Bound<'b, 'a> {
    pub(super) fn new(bindings: &'b mut Bindings<'a>) -> Self {
        Self {
            bindings,
            dirty: Dirty::all(),
            program: None,
            clip: Rect::default(),
            vertex: LastCost::default(),
            fragment: LastCost::default(),
            pixel_cost: ThreadCost::default(),
            vertices_in_bounds: 0,
        }
    }

    pub(super) fn pipeline(&self) -> &'a GraphicsPipeline {
        self.bindings.graphics.expect("the recorder lets no draw go without a pipeline")
    }

    pub(super) fn variant(&self, shaded: Shaded) -> Variant {
        let GraphicsState { viewport, depth_clamp, .. } = &self.bindings.state;
        let flat_depth = viewport.min_depth == viewport.max_depth && !depth_clamp;
        Variant { shaded, flat_depth, tests_only: false }
    }

    /// What it takes to shade so many vertices, and to tile so many indices.
    pub(super) fn geometry(&self, pace: &Pace, vertices: u64, indices: u64) -> Geometry {
        let ThreadCost { cycles, is_bounded } = self.vertex.cost;
        let shading = cycles * (vertices as f64 / f64::from(pace.cores)).max(LEAST_THREADS);
        let rate = pace.rate(self.pipeline().usual.vertex.id, is_bounded, shading);
        Geometry { shading, rate, tiling: indices as f64 * TILER_CYCLES }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Geometry {
    shading: Cycles,
    rate: Estimate,
    tiling: Cycles,
}

impl Geometry {
    pub(super) fn estimate(self) -> Estimate {
        self.rate * self.shading + Estimate::cycles(self.tiling)
    }
}

/// A draw that needs no more cutting.
pub(super) struct Fitted {
    pub(super) part: DrawPart,
    pub(super) variant: Variant,
    pub(super) geometry: Geometry,
    /// An occlusion query counts it.
    pub(super) is_counted: bool,
}

impl PassPlanner<'_> {
    pub(super) fn draw(&mut self, bound: &mut Bound, request: Request) -> Result<()> {
        self.update(bound);
        let (mut next, mut later) = (Some(request), SmallVec::<[_; 1]>::new());
        while let Some(request) = next.take().or_else(|| later.pop()) {
            match self.shape(bound, request)? {
                Shape::Nothing => {}
                Shape::Whole(fitted) => self.draw_part(bound, &fitted)?,
                Shape::Cut(first, rest) => {
                    next = Some(first);
                    later.push(rest);
                }
                Shape::LongFan(request, indices) => self.draw_long_fan(bound, request, indices)?,
                Shape::TestedApart(request, indices) => {
                    self.draw_and_test_apart(bound, request, indices)?
                }
            }
        }
        Ok(())
    }

    /// Brings up to date what follows from the bindings alone. Every variant is taken to cost what
    /// the usual one does.
    fn update(&mut self, bound: &mut Bound) {
        let (dirty, program, bindings) = (bound.dirty, &*bound.pipeline().usual, &*bound.bindings);
        if dirty.is_empty() {
            return;
        }
        let arguments = Arguments::default();
        let sink = self.schedule.device.sink();
        let tables = TableInputs::new(bindings, BindPoint::Graphics, &arguments, sink);
        if dirty.intersects(program.vertex.cost_follows) {
            self.schedule.update_cost(&mut bound.vertex, &program.vertex, &tables);
        }
        let fragment = program.fragment.as_ref();
        if dirty.intersects(fragment.map_or(Dirty::PROGRAM, |stage| stage.cost_follows)) {
            let thread = fragment
                .map(|stage| self.schedule.update_cost(&mut bound.fragment, stage, &tables));
            bound.pixel_cost = pixel_cost(program, thread);
        }
        if dirty.intersects(Dirty::VIEWPORT | Dirty::SCISSOR) {
            bound.clip = draw_clip(&bindings.state, self.layer.area);
        }
        if dirty.intersects(Dirty::PROGRAM | Dirty::VERTEX_BUFFERS)
            && self.schedule.device.options.robust_buffer_access
        {
            bound.vertices_in_bounds = vertex_bounds::vertices_in_bounds(bindings);
        }
    }

    pub(super) fn draw_part(&mut self, bound: &mut Bound, fitted: &Fitted) -> Result<()> {
        let &Fitted { ref part, variant, geometry, is_counted } = fitted;
        let pipeline = bound.pipeline();
        let Bound { bindings, dirty, program, clip, vertex, pixel_cost, .. } = bound;
        let program = match program {
            Some((chosen, program)) if *chosen == variant && !dirty.contains(Dirty::PROGRAM) => {
                program
            }
            _ => {
                let device = &self.schedule.device;
                let new = device.persist(|| pipeline.program(&device.pools, variant))?;
                *dirty |= Dirty::PROGRAM;
                &mut program.insert((variant, new)).1
            }
        };
        let state = &bindings.state;
        let Multisample { samples, mask, .. } = state.multisample;
        let rasterizes = !state.discard && mask & ((1 << samples) - 1) != 0 && !clip.is_empty();
        if !rasterizes && (!program.vertex.writes_memory || self.layer.area.is_empty()) {
            return Ok(());
        }

        let bytes = u64::from(part.varying_slots()) * u64::from(program.varying_bytes);
        self.make_room(samples, bytes, geometry.estimate())?;
        let Self { schedule, queries, layer, batch, .. } = self;
        let batch = open_batch(batch, schedule, layer, samples)?;
        let dirty =
            std::mem::take(dirty) | batch.last.as_ref().map_or(Dirty::all(), |_| Dirty::empty());
        batch.add_footprint(dirty, bindings, program);

        let usual = &pipeline.usual;
        batch.geometry_load.add(
            usual.vertex.id,
            vertex.cost.is_bounded,
            geometry.shading,
            geometry.rate,
        );
        batch.geometry_load.add_overhead(geometry.tiling);
        if rasterizes {
            let primitives =
                f64::from(primitive_count(state.topology, part.count)) * f64::from(part.instances);
            batch.fragment_load.add(usual.fragment_id, *pixel_cost, *clip, primitives);
            batch.touched = batch.touched.union(*clip);
        }

        let occlusion = queries.active().filter(|_| is_counted).map(|it| it.row(batch.samples));
        let tests = Tests { occlusion, ..layer.tests };
        let setup = DrawSetup { program, clip: *clip, rasterizes, tests, layer: layer.number };
        batch.encoder.draw(batch.last.get_or_insert_default(), dirty, bindings, &setup, part)
    }
}

impl RenderBatch {
    fn add_footprint(&mut self, dirty: Dirty, bindings: &Bindings, program: &GraphicsProgram) {
        if dirty.intersects(Dirty::PROGRAM | Dirty::SETS) {
            let sets = &bindings.sets[BindPoint::Graphics as usize];
            self.geometry.add_stage(&program.vertex, sets);
            program.fragment.iter().for_each(|stage| self.fragments.add_stage(stage, sets));
        }
        if dirty.intersects(Dirty::PROGRAM | Dirty::VERTEX_BUFFERS) {
            for input in &program.vertex.inputs {
                if let Input::Vertex { location } | Input::IndexedVertex { location } = *input
                    && let Some(attribute) = bindings.state.attribute(location)
                {
                    self.geometry.reads.insert(bindings.vertex_buffers[attribute.binding]);
                }
            }
        }
        if let Some((buffer, _)) =
            bindings.index_buffer.filter(|_| dirty.contains(Dirty::INDEX_BUFFER))
        {
            self.geometry.reads.insert(buffer.gpu_range());
        }
    }
}
