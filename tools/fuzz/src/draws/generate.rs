//! Makes up a case from a seed.

use std::array;

use ash::vk::{self, PrimitiveTopology as Topology};

use super::case::{
    Attachment, Blend, Call, Case, DEPTH, Discard, Draw, Equation, Fixed, Frame, Input, Pass,
    PerSample, Rect, SLOTS, STENCIL, Scope, Shaders, State, Stencil, Step, Vertex,
};
use super::front::{Domain, Front, Geometry, Tessellation};
use super::outcome::Expected;
use super::reference::{self, Ambiguous};
use super::run::Offer;
use super::settings::Settings;
use super::valid::{clipping, make_draw_valid, make_valid};

const TILE: i32 = 16;
/// How often vertices are replaced for their coverage, and for their depth, before some are dropped.
const COVERAGE_TRIES: usize = 100;
const DEPTH_TRIES: usize = 3;

/// A valid case with one right result, and that result.
pub(super) fn case(seed: u64, offer: &Offer) -> (Case, Expected) {
    let mut dice = Dice(fastrand::Rng::with_seed(seed));
    let frame = dice.frame(offer);
    let (count, mut last) = (dice.pick(&[1, 1, 1, 2, 2, 3]), None);
    let passes = (1..=count).map(|nth| dice.pass(&frame, nth == count, &mut last)).collect();
    let mut case = Case { frame, passes };
    for tries in 0.. {
        make_valid(&mut case);
        let ((pass, step), Ambiguous { vertex }) = match reference::expect(&case) {
            Ok(expected) => return (case, expected),
            Err(problem) => problem,
        };
        let area = case.passes[pass].area(&frame);
        let Step::Draw(draw) = &mut case.passes[pass].steps[step] else { unreachable!() };
        match tries < DEPTH_TRIES {
            true => draw.vertices[vertex] = Some(dice.vertex(draw, &frame, area)),
            false => draw.vertices.truncate(vertex),
        }
        dice.settle(draw, &frame, area);
    }
    unreachable!("a case without vertices is not ambiguous")
}

struct Dice(fastrand::Rng);

impl Dice {
    fn percent(&mut self, chance: u8) -> bool {
        self.0.u8(..100) < chance
    }

    fn maybe<T>(&mut self, chance: u8, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.percent(chance).then(|| make(self))
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    /// Sixteenths, mostly from 0 to 1.
    fn fraction(&mut self) -> f32 {
        let range = if self.percent(85) { 0..=16 } else { -20..=20 };
        f32::from(self.0.i8(range)) / 16.0
    }

    fn color(&mut self) -> [f32; 4] {
        array::from_fn(|_| match self.percent(30) {
            true => self.fraction(),
            false => self.fraction() + f32::from(self.0.u8(..)) / 4096.0,
        })
    }

    fn clear_value(&mut self, slot: usize) -> [f32; 4] {
        if slot < DEPTH { self.color() } else { [self.fraction(), 0.0, 0.0, 0.0] }
    }

    /// Usually most of `outer`, or a little more than it. Some edges lie between tiles.
    fn rect(&mut self, outer: Rect) -> Rect {
        let aligned = self.percent(25);
        let spans = [0, 1].map(|axis| {
            let (low, high) = (outer.min[axis], outer.max[axis]);
            let reach = (high - low) / self.pick(&[1, 3, 3]);
            let start = low + self.0.i32(-2..=reach);
            let end = (high - self.0.i32(-2..=reach)).max(start + 1);
            match aligned {
                true => (start & -TILE, (end + TILE - 1) & -TILE),
                false => (start, end),
            }
        });
        Rect { min: spans.map(|it| it.0), max: spans.map(|it| it.1) }
    }

    fn frame(&mut self, offer: &Offer) -> Frame {
        let count = self.pick(&[0, 1, 1, 1, 1, 1, 2, 2, 3, 4, 4, 5, 7, 8]).min(offer.color_targets);
        // Each half of the cases goes to formats that programs use most, or to all alike.
        let color = |dice: &mut Self| {
            let common = offer.colors.iter().filter(|it| {
                let name = format!("{it:?}");
                name.contains("UNORM") || name.contains("SRGB") || name.contains("FLOAT")
            });
            let common: Vec<_> = common.copied().collect();
            let list = if dice.percent(50) { &common } else { &offer.colors };
            dice.pick(list)
        };
        Frame {
            robust: self.percent(30),
            anisotropy: self.percent(30),
            size: [(); 2].map(|()| match self.0.u8(..20) {
                0 => self.0.i32(1..4),
                1..4 => self.pick(&[TILE, 2 * TILE]),
                4..7 => self.0.i32(24..40),
                _ => self.0.i32(8..24),
            }),
            samples: self.pick(&offer.sample_counts),
            layers: self.maybe(15, |it| it.pick(&[2, 3, 3, 10])).unwrap_or(1),
            linear_tiling: self.percent(15),
            colors: array::from_fn(|slot| self.maybe(if slot < count { 92 } else { 0 }, color)),
            depth_stencil: self
                .maybe(if count == 0 { 90 } else { 60 }, |it| it.pick(&offer.depth_stencils)),
            unattached: self.maybe(15, |it| it.pick(&[DEPTH, STENCIL])),
        }
    }

    fn pass(&mut self, frame: &Frame, is_last: bool, last_draw: &mut Option<Draw>) -> Pass {
        use vk::{AttachmentLoadOp as Load, AttachmentStoreOp as Store};
        let area = self.maybe(55, |it| it.rect(frame.rect()).within(frame.rect()));
        let area = area.filter(|area| !area.is_empty());
        let suspends_after = self.maybe(10, |it| it.0.usize(..3));
        let scope = Scope { area, occlusion_query: self.percent(20), suspends_after };
        let (area, mut steps) = (area.unwrap_or(frame.rect()), Vec::new());
        let attachments = array::from_fn(|slot| {
            let load = match self.percent(10) {
                true => Load::DONT_CARE,
                false => self.pick(&[Load::LOAD, Load::CLEAR]),
            };
            // Tests need defined depths and stencils.
            if slot >= DEPTH && load == Load::DONT_CARE {
                steps.push(Step::Clear {
                    slot,
                    rect: area,
                    layer: None,
                    value: self.clear_value(slot),
                });
            }
            let resolve = frame.samples > 1 && self.percent(40);
            let drops = (slot < DEPTH || is_last) && self.percent(if resolve { 50 } else { 8 });
            let store = if drops { Store::DONT_CARE } else { Store::STORE };
            Attachment { load, clear: self.clear_value(slot), store, resolve }
        });
        for _ in 0..self.pick(&[0, 1, 1, 1, 2, 2, 2, 3, 4]) {
            if self.percent(25) {
                let slots = Vec::from_iter((0..frame.color_count()).chain(DEPTH..SLOTS));
                let slot = self.pick(&slots);
                let rect = self.maybe(70, |it| it.rect(area)).unwrap_or(area);
                let layer = self.maybe(50, |it| it.0.u32(..frame.layers));
                steps.push(Step::Clear { slot, rect, layer, value: self.clear_value(slot) });
            }
            let draw = self.draw(frame, area, last_draw.as_ref());
            steps.push(Step::Draw(Box::new(last_draw.insert(draw).clone())));
        }
        Pass { scope, attachments, steps }
    }

    /// Often the last draw with a few changes, so that stale state shows.
    fn draw(&mut self, frame: &Frame, area: Rect, last: Option<&Draw>) -> Draw {
        let mut draw = Draw {
            shaders: self.shaders(),
            front: self
                .maybe(if frame.layers > 1 { 80 } else { 45 }, |it| it.front(frame))
                .unwrap_or_default(),
            fixed: self.fixed(),
            blends: array::from_fn(|_| self.blend(frame)),
            state: self.state(frame),
            stencil: [self.stencil(), self.stencil()],
            call: self.call(),
            vertices: Vec::new(),
        };
        self.suit_front(&mut draw, frame);
        if let Some(last) = last.filter(|last| last.fixed.dynamic && self.percent(75)) {
            let state = match self.0.u8(..4) {
                0 => last.state,
                1 => self.pick(&[last.state.plainer(), vec![draw.state]].concat()),
                _ => draw.state,
            };
            let same_class = Draw { state, ..last.clone() }.assembly().0 == last.assembly().0;
            let topology = if same_class { state.topology } else { last.state.topology };
            draw = Draw {
                state: State { topology, ..state },
                stencil: [0, 1].map(|face| self.pick(&[last.stencil[face], draw.stencil[face]])),
                call: self.pick(&[last.call, draw.call]),
                ..last.clone()
            };
        }
        make_draw_valid(&mut draw, frame, &frame.attached());
        // Drawing the same vertices again tries the depth tests on equal values.
        if draw.vertices.is_empty() || self.percent(75) {
            self.fill(&mut draw, frame, area);
        }
        make_draw_valid(&mut draw, frame, &frame.attached());
        self.settle(&mut draw, frame, area);
        draw
    }

    fn shaders(&mut self) -> Shaders {
        use Input::*;
        let per_sample = [PerSample::State, PerSample::Decoration, PerSample::SampleId];
        Shaders {
            divisor: self.maybe(40, |it| it.pick(&[1, 1, 1, 2, 3])),
            reads_indices: self.percent(25),
            overruns: self.percent(40),
            clip_distances: self.pick(&[0, 0, 0, 0, 0, 0, 1, 2]),
            cull_distance: self.percent(8),
            no_fragment_shader: self.percent(5),
            input: self.pick(&[White, Flat, Smooth, Smooth, NoPerspective, FragCoord, PointCoord]),
            relaxed: self.percent(15),
            per_sample: self.maybe(20, |it| it.pick(&per_sample)),
            reads_facing: self.percent(15),
            texture: self.maybe(20, |it| (it.0.u32(..3), it.0.u32(..3))),
            stores: self.percent(15),
            patterned: self.percent(60),
            discard: self.maybe(25, |it| it.pick(&[Discard::Kill, Discard::Demote])),
            writes_depth: self.percent(15),
            writes_mask: self.percent(12),
            early_tests: self.percent(12),
            omits_masked: self.percent(50),
        }
    }

    fn front(&mut self, frame: &Frame) -> Front {
        let tessellation = |it: &mut Self| Tessellation {
            domain: it.pick(&[Domain::Points, Domain::Isolines, Domain::Triangles, Domain::Quads]),
            clockwise: it.percent(50),
            patch_size: it.pick(&[1, 2, 3, 3, 4, 4, 5, 32]),
            output_vertices: it.pick(&[1, 2, 3, 4, 4, 7, 32]),
            level: it.maybe(8, |_| 64).unwrap_or(it.pick(&[1, 2, 2, 3, 3, 4, 7])),
            varies: it.percent(60),
            crosses: it.percent(40),
        };
        let geometry = |it: &mut Self| {
            let (corners, is_wide) = (it.pick(&[1, 2, 3, 3]), it.percent(12));
            Geometry {
                corners,
                invocations: if is_wide { 32 } else { it.pick(&[1, 1, 2, 3]) },
                vertices: it.0.u32(corners as u32..=6),
                spare: if is_wide { 50 } else { it.pick(&[0, 0, 3]) },
                varies: is_wide || it.percent(50),
                loops: is_wide || it.percent(40),
                own_route: it.percent(35),
                strip: it.maybe(50, |it| it.0.u32(corners as u32..=4)),
            }
        };
        let modes = [vk::PolygonMode::LINE, vk::PolygonMode::POINT];
        Front {
            tessellation: self.maybe(30, tessellation),
            geometry: self.maybe(50, geometry),
            captures: self.percent(35),
            writes_layer: self.percent(if frame.layers > 1 { 80 } else { 3 }),
            viewports: self.maybe(25, |it| it.pick(&[2, 2, 3, 16])).unwrap_or(1),
            viewport_step: self.pick(&[[0, 0], [1, 2], [-3, 0]]),
            reads_ids: self.percent(35),
            polygon_mode: self.maybe(25, |it| it.pick(&modes)).unwrap_or_default(),
        }
    }

    /// Gives a draw what its front stages are best tried with: a size that is cut, or viewports
    /// that lie apart.
    fn suit_front(&mut self, Draw { front, call, shaders, state, .. }: &mut Draw, frame: &Frame) {
        if *front == Front::default() {
            return;
        }
        call.captured = self.pick(&[0, 0, 1, 5]);
        call.room = self.maybe(40, |it| it.0.u32(1..20)).unwrap_or(300);
        match self.0.u8(..100) {
            0..4 => call.lead = self.0.usize(20_000..50_000),
            4..6 => (call.instances, shaders.divisor) = (self.0.u32(2000..5000), Some(1)),
            6..30 => call.lead = self.0.usize(..40),
            _ => {}
        }
        if call.lead + call.instances as usize > 1000 {
            call.room = self.0.u32(20_000..120_000);
        }
        state.rasterizer_discard |= front.captures && self.percent(15);
        if front.viewports > 1 && self.percent(40) {
            let width = (frame.size[0] / 2).max(1);
            state.viewport = Some(Rect { min: [0; 2], max: [width, frame.size[1]] });
            front.viewport_step = [width, 0];
        }
    }

    fn fixed(&mut self) -> Fixed {
        Fixed {
            dynamic: self.percent(65),
            provoking_last: self.percent(25),
            depth_clamp: self.percent(20),
            sample_mask: self.maybe(15, |it| it.0.u32(..16)).unwrap_or(!0),
            alpha_to_coverage: self.percent(10),
            alpha_to_one: self.percent(6),
            logic_op: self.maybe(15, |it| vk::LogicOp::from_raw(it.0.i32(0..16))),
        }
    }

    fn blend(&mut self, frame: &Frame) -> Blend {
        // The first ten factors are those that a blender may do without the shader's help.
        let factors = self.pick(&[10, 10, 15, if frame.color_count() == 1 { 19 } else { 15 }]);
        let equation = |dice: &mut Self| -> Equation {
            let op = vk::BlendOp::from_raw(dice.pick(&[0, 0, 0, 0, 1, 1, 2, 2, 3, 4]));
            let src = dice.0.i32(0..factors);
            let dst = match dice.percent(30) {
                true => dice.pick(&[0, 1, if src < 14 { src ^ 1 } else { src }]),
                false => dice.0.i32(0..factors),
            };
            (op, vk::BlendFactor::from_raw(src), vk::BlendFactor::from_raw(dst))
        };
        let color = equation(self);
        let write_mask = self.maybe(30, |it| it.0.u32(..16)).unwrap_or(15);
        Blend {
            enable: self.percent(60),
            color,
            alpha: self.maybe(60, equation).unwrap_or(color),
            write_mask: vk::ColorComponentFlags::from_raw(write_mask),
        }
    }

    fn compare(&mut self) -> vk::CompareOp {
        vk::CompareOp::from_raw(self.pick(&[0, 1, 1, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7, 7]))
    }

    fn state(&mut self, frame: &Frame) -> State {
        let ranges = [[1.0, 0.0], [0.25, 0.75], [0.5, 0.5], [0.875, 0.375], [1.0, 1.0]];
        let bias = |it: &mut Self| {
            let constant = it.pick(&[0.0, 16.0, -16.0, 300.0]);
            [constant, it.pick(&[0.0, 0.0, 0.01, -0.01]), it.pick(&[0.0, 0.0, 1.0, -2.0])]
        };
        State {
            topology: match self.percent(15) {
                true => Topology::from_raw(self.pick(&[6, 7, 8, 9, 9])),
                false => Topology::from_raw(self.pick(&[0, 1, 2, 3, 3, 3, 4, 4, 5])),
            },
            restart: self.percent(50),
            viewport: self.maybe(30, |it| it.rect(frame.rect())),
            flip_y: self.percent(20),
            depth_range: self.maybe(25, |it| it.pick(&ranges)).unwrap_or([0.0, 1.0]),
            scissor: self.maybe(30, |it| it.rect(frame.rect())),
            rasterizer_discard: self.percent(2),
            cull: vk::CullModeFlags::from_raw(self.maybe(25, |it| it.0.u32(1..4)).unwrap_or(0)),
            front_face: vk::FrontFace::from_raw(self.0.i32(0..2)),
            line_width: self.pick(&[1.0, 1.0, 2.0, 3.0, 8.0]),
            depth_bias: self.maybe(12, bias),
            depth_test: self.percent(65),
            depth_compare: self.compare(),
            depth_write: self.percent(70),
            stencil_test: self.percent(50),
            blend_constants: self.color(),
        }
    }

    fn stencil(&mut self) -> Stencil {
        let [fail, depth_fail, pass] = [(); 3].map(|()| vk::StencilOp::from_raw(self.0.i32(0..8)));
        let [compare_mask, write_mask] =
            [(); 2].map(|()| self.maybe(30, |it| it.0.u8(..)).unwrap_or(!0));
        let (compare, reference) = (self.compare(), self.0.i8(-2..4).cast_unsigned());
        Stencil { compare, fail, depth_fail, pass, reference, compare_mask, write_mask }
    }

    fn call(&mut self) -> Call {
        Call {
            index_bytes: self.pick(&[0, 0, 0, 1, 2, 2, 4]),
            first_index: self.pick(&[0, 0, 1, 6]),
            least_index: self.pick(&[0, 0, 3, 250, 70_000, u32::MAX]),
            // The largest step makes a range too sparse to be shaded whole.
            index_step: self.maybe(3, |_| 20_000).unwrap_or(self.pick(&[1, 1, 1, 2, 9])),
            descending: self.percent(30),
            first_vertex: self.pick(&[0, 0, 1, 3, 37]),
            instances: self.maybe(35, |it| it.pick(&[0, 2, 2, 2, 3, 3, 5])).unwrap_or(1),
            first_instance: self.pick(&[0, 0, 1, 4]),
            indirect: self.percent(15),
            tint: self.maybe(60, Self::color).unwrap_or([1.0; 4]),
            ..Call::default()
        }
    }

    fn fill(&mut self, draw: &mut Draw, frame: &Frame, area: Rect) {
        draw.vertices.clear();
        let (corners, _) = draw.assembly();
        for nth in 0..corners * self.0.usize(1..=3) + self.pick(&[0, 0, 1, 2]) {
            let vertex = match self.0.u8(..20) {
                0..2 if nth >= corners => None,
                2 if nth > 0 => self.pick(&draw.vertices),
                _ => Some(self.vertex(draw, frame, area)),
            };
            draw.vertices.push(vertex);
        }
    }

    /// A vertex near the pixels that the draw may touch.
    fn vertex(&mut self, draw: &Draw, frame: &Frame, area: Rect) -> Vertex {
        let near = draw.state.scissor(area).within(draw.state.viewport(frame));
        let at = [0, 1].map(|axis| {
            let margin = [2, 0, near.size()[axis] / 2 + 2][draw.corners() - 1];
            let (low, high) = (near.min[axis] - margin, near.max[axis] + margin);
            self.0.i32(low * 256..=high * 256) as f32 / 256.0
        });
        let others = draw.vertices.iter().flatten();
        let flat = others.last().filter(|_| self.percent(55)).map(|last| last.z);
        let [first, second, cull] = [(); 3].map(|()| self.pick(&[-1.0, -0.25, 0.5, 1.0, 3.0]));
        Vertex {
            at,
            z: flat.unwrap_or_else(|| self.fraction()),
            w: self.maybe(2, |_| -1.0).unwrap_or(self.pick(&[1.0, 1.0, 1.0, 0.5, 2.0, 4.0])),
            color: self.color(),
            key: self.0.u32(..1000),
            clip: [first, second],
            cull,
            point_size: self.pick(&[1.0, 1.0, 2.0, 3.0, 6.0, 13.0]),
        }
    }

    /// Replaces vertices until Vulkan leaves no doubt about the samples that the draw covers.
    fn settle(&mut self, draw: &mut Draw, frame: &Frame, area: Rect) {
        clipping(draw);
        let mut tries = 0;
        while let Err(Ambiguous { vertex }) = reference::check_coverage(draw, frame, area) {
            tries += 1;
            if tries > COVERAGE_TRIES {
                draw.vertices.truncate(vertex);
                continue;
            }
            // The fault may be that of an edge between the vertices before.
            let back = if self.percent(70) { 0 } else { self.0.usize(..draw.assembly().0.min(6)) };
            draw.vertices[vertex.saturating_sub(back)] = Some(self.vertex(draw, frame, area));
            clipping(draw);
        }
    }
}
