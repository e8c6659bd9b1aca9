//! Drawing what front stages have made, in the open layer.
//!
//! A tiler job has one viewport, so a list is drawn once for each, with the others' primitives
//! hidden. That keeps the order of primitives only if the viewports lie apart. If they do not, the
//! CPU waits for the list, and draws each run of primitives in turn. It does the same, primitive
//! by primitive, where each must be drawn twice.

use std::ops::Range;

use ash::vk;
use embla_compiler::abi::{FrontOutput, FrontValue, PolygonMode, RESTART_INDEX};

use super::assembly::list_of;
use super::bound::Bound;
use super::front::{FrontDraw, Primitives};
use super::pass::PassPlanner;
use crate::encode::{DrawPart, Words, draw_clip};
use crate::error::Result;
use crate::list::Bindings;
use crate::resource::{GpuRange, Output, Rect};
use crate::shader::{GraphicsState, Variant, ViewportTransform};

/// Some primitives of a list, and the records that they name.
#[derive(Clone)]
pub(super) struct Span {
    primitives: Range<u32>,
    vertices: Range<u32>,
}

impl Span {
    /// Makes it reach to the end of a later one.
    pub(super) fn extend(&mut self, later: &Self) {
        self.primitives.end = later.primitives.end;
        self.vertices = self.vertices.start.min(later.vertices.start)
            ..self.vertices.end.max(later.vertices.end);
    }
}

/// Viewports that are alike, with their scissor and a bit for each.
struct Viewport {
    view: (ViewportTransform, Rect),
    members: u32,
}

impl Primitives {
    pub(super) fn all(&self) -> Span {
        Span { primitives: 0..self.count, vertices: 0..self.vertices }
    }

    /// The `nth` of so many equal `parts`, if there is such a part.
    pub(super) fn part(&self, nth: u32, parts: u32) -> Option<Span> {
        let of = |all: u32| all / parts * nth..all / parts * (nth + 1);
        (nth < parts).then(|| Span { primitives: of(self.count), vertices: of(self.vertices) })
    }

    /// Each primitive of `span` that exists, with the word at `offset` in its first record, or
    /// zero. The
    /// jobs that make them must have ended.
    pub(super) fn read_routes(&self, span: Span, offset: Option<u32>) -> Vec<(u32, Span)> {
        let start = |va| (va - self.memory.va()) as u32;
        let corners = span.primitives.start * self.corners..span.primitives.end * self.corners;
        let mut indices = Vec::from_iter(corners.clone());
        if let Some(list) = self.indices {
            self.memory
                .read(start(list) + 4 * corners.start, bytemuck::cast_slice_mut(&mut indices));
        }
        let primitives = span.primitives.zip(indices.chunks(self.corners as usize));
        let routes =
            primitives.filter(|(_, corners)| corners[0] != RESTART_INDEX).map(|(nth, corners)| {
                let mut word = [0; 4];
                if let Some(offset) = offset {
                    self.memory
                        .read(start(self.records) + corners[0] * self.stride + offset, &mut word);
                }
                let (least, greatest) =
                    corners.iter().fold((u32::MAX, 0), |(a, b), &it| (a.min(it), b.max(it)));
                (
                    u32::from_le_bytes(word),
                    Span { primitives: nth..nth + 1, vertices: least..greatest + 1 },
                )
            });
        routes.collect()
    }
}

impl<'a> PassPlanner<'a> {
    /// The viewports that a draw's primitives may go to, and whether any of them overlap.
    fn viewports(&self, draw: &FrontDraw) -> (Vec<Viewport>, bool) {
        let (state, mut all) = (&draw.bindings.state, Vec::<Viewport>::new());
        for (index, view) in
            state.viewports().enumerate().filter(|it| draw.front.output.viewports >> it.0 & 1 != 0)
        {
            match all.iter_mut().find(|it| it.view == view) {
                Some(alike) => alike.members |= 1 << index,
                None => all.push(Viewport { view, members: 1 << index }),
            }
        }
        if let [only] = &mut all[..] {
            only.members = u32::MAX;
        }
        let clips =
            Vec::from_iter(all.iter().map(|it| draw_clip(&it.view.0, it.view.1, self.layer.area)));
        let meets = |nth: usize| {
            clips[..nth].iter().any(|other| !other.intersection(clips[nth]).is_empty())
        };
        let overlap = (1..clips.len()).any(meets);
        (all, overlap)
    }

    /// Whether the CPU may come to read which layers or viewports a draw's primitives go to.
    pub(super) fn may_read_routes(&self, draw: &FrontDraw) -> bool {
        let FrontOutput { layer, viewport, .. } = draw.front.output;
        layer.is_some() && self.reads_layers(draw)
            || viewport.is_some() && self.viewports(draw).1
            || self.draws_twice(draw)
    }

    fn draws_twice(&self, FrontDraw { front, bindings }: &FrontDraw) -> bool {
        faces(&bindings.state, front.output.polygon_mode).count() > 1
            || bindings.graphics.is_some_and(|it| self.must_test_apart(it.usual(), &bindings.state))
    }

    pub(super) fn rasterize(
        &mut self,
        draw: &FrontDraw<'a>,
        list: &Primitives,
        span: Span,
    ) -> Result<()> {
        let ((viewports, overlap), is_twice) = (self.viewports(draw), self.draws_twice(draw));
        let mut jobs = Vec::from_iter(viewports.iter().map(|viewport| (viewport, span.clone())));
        if overlap || is_twice {
            self.schedule.finish_compute()?;
            jobs.clear();
            for (index, span) in list.read_routes(span, draw.front.output.viewport) {
                let has = |viewport: &Viewport| viewport.members.unbounded_shr(index) & 1 != 0;
                match jobs.last_mut() {
                    Some((viewport, run)) if has(viewport) && !is_twice => run.extend(&span),
                    _ => jobs.extend(viewports.iter().find(|it| has(it)).map(|it| (it, span))),
                }
            }
        }

        let mut bindings = draw.bindings.clone();
        let part = self.prepare(&mut bindings, &draw.front.output, list);
        for (viewport, span) in jobs {
            let add = |this: &mut Self, bound: &mut Bound<'_, 'a>, tests_only| {
                this.draw_variant(bound, Variant { tests_only, ..bound.variant }, &part(&span))?;
                this.batch.iter_mut().for_each(|batch| batch.hold(&list.memory));
                Ok(())
            };
            (bindings.state.viewport, bindings.state.scissor) = viewport.view;
            for face in faces(&draw.bindings.state, draw.front.output.polygon_mode) {
                self.route(&mut bindings, &draw.bindings.state, viewport.members, face);
                let bound = &mut Bound::new(&mut bindings);
                self.update(bound)?;
                match self.must_test_apart(bound.program(), &bound.bindings.state) {
                    true => self.draw_twice(bound, add),
                    false => add(self, bound, false),
                }?;
            }
        }
        Ok(())
    }

    /// Sets the state for a list, and gives what makes a draw of some of it.
    fn prepare(
        &self,
        bindings: &mut Bindings,
        output: &FrontOutput,
        list: &Primitives,
    ) -> impl Fn(&Span) -> DrawPart<'static> + use<> {
        let (corners, each) = match output.polygon_mode {
            PolygonMode::Fill => (list.corners, list.corners),
            PolygonMode::Line => (2, 6),
            PolygonMode::Point => (1, 3),
        };
        let indices = list.indices.filter(|_| output.polygon_mode == PolygonMode::Fill);
        (bindings.state.topology, bindings.state.restart) =
            (list_of(corners), list.emitted.is_some());
        bindings.set_front(FrontValue::Input, list.input_from(0));
        bindings.set_front(FrontValue::Bias, self.bias(&bindings.state).map(f32::to_bits));
        move |Span { primitives, vertices }| {
            let (first, count) = (primitives.start * each, primitives.len() as u32 * each);
            let shaded = if indices.is_some() { vertices.clone() } else { first..first + count };
            let range =
                |list| GpuRange { va: list + 4 * u64::from(first), size: 4 * u64::from(count) };
            DrawPart {
                count,
                first_vertex: shaded.start,
                vertices: shaded.len() as u32,
                instances: 1,
                indices: indices.map(|list| (Words::InMemory(range(list)), 4)),
                least_index: shaded.start,
                ..DrawPart::default()
            }
        }
    }

    /// See [`FrontValue::Bias`]. A unit is two steps of the depth buffer, as with the hardware's.
    fn bias(&self, state: &GraphicsState) -> [f32; 4] {
        let [constant, clamp, slope] =
            if state.depth_bias_enable { state.depth_bias } else { [0.0; 3] };
        let is_short = self.layer.target(Output::Depth).is_some_and(|it| it.view.info.bytes == 2);
        let unit = 1.0 / if is_short { 1 << 15 } else { 1 << 23 } as f32;
        [
            constant * unit,
            slope,
            if clamp < 0.0 { clamp } else { f32::MIN },
            if clamp > 0.0 { clamp } else { f32::MAX },
        ]
    }

    /// Lets through the primitives of the open layer, of some viewports, and of one `face` or both.
    fn route(
        &self,
        bindings: &mut Bindings,
        given: &GraphicsState,
        viewports: u32,
        face: Option<usize>,
    ) {
        let state = &mut bindings.state;
        let is_counter_clockwise = given.front_face == vk::FrontFace::COUNTER_CLOCKWISE;
        let flags = [
            (
                given.cull.contains(vk::CullModeFlags::FRONT) || face == Some(1),
                FrontValue::CULLS_FRONT,
            ),
            (
                given.cull.contains(vk::CullModeFlags::BACK) || face == Some(0),
                FrontValue::CULLS_BACK,
            ),
            (is_counter_clockwise == (state.viewport.height > 0.0), FrontValue::FRONT_IS_NEGATIVE),
            (given.negative_one_to_one, FrontValue::NEAR_IS_NEGATIVE),
        ];
        if let Some(face) = face {
            state.stencil_ops[0] = given.stencil_ops[face];
            state.stencil_compare_mask[0] = given.stencil_compare_mask[face];
            state.stencil_write_mask[0] = given.stencil_write_mask[face];
            state.stencil_reference[0] = given.stencil_reference[face];
        }
        let flags = flags.into_iter().filter(|it| it.0).map(|it| it.1).sum();
        let layer_bits = if self.other_layers.is_some() { u32::MAX } else { 0 };
        bindings.set_front(FrontValue::Route, [self.layer.number, layer_bits, viewports, flags]);
    }
}

/// The hardware takes all lines and points to face the front. So where those stand for triangles
/// whose faces have different stencil tests, each face is drawn on its own.
fn faces(state: &GraphicsState, mode: PolygonMode) -> impl Iterator<Item = Option<usize>> + use<> {
    let test = |face: usize| {
        (
            state.stencil_ops[face],
            state.stencil_compare_mask[face],
            state.stencil_write_mask[face],
            state.stencil_reference[face],
        )
    };
    let differ = mode != PolygonMode::Fill && state.stencil_test && test(0) != test(1);
    (0..1 + usize::from(differ)).map(move |face| differ.then_some(face))
}
