//! The shaders before the rasterizer.

use std::array;

use ash::vk::ShaderStageFlags as Stage;
use embla_compiler::ir::{Scalar, Type};
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

use super::{COLOR, DISTANCES, KEY, OVERRUN, POSITION, SHIFT, VEC4, Writer, bits};
use crate::assembler::Id;
use crate::draws::case::{Draw, Frame};
use crate::draws::front::{CAPTURED_WORDS, Domain, Geometry, PATCH_SIDE, Tessellation};

/// What one of them passes to the next, by location: the first four vertex inputs, and the route.
type Values = [Id; 5];
const TYPES: [Type; 5] = [VEC4, VEC4, VEC4, Type::I32, Type::I32];
const PATCH_KEY: u32 = TYPES.len() as u32;
/// The length of the tessellation stages' inputs.
const MAX_PATCH_SIZE: u32 = 32;

pub(in crate::draws) fn before_rasterizer(draw: &Draw, frame: &Frame) -> Vec<(Stage, Vec<u32>)> {
    let mut all = vec![(Stage::VERTEX, vertex(draw, frame))];
    if let Some(modes) = &draw.front.tessellation {
        all.push((Stage::TESSELLATION_CONTROL, control(modes)));
        all.push((Stage::TESSELLATION_EVALUATION, evaluation(draw, modes, frame)));
    }
    all.extend(draw.front.geometry.map(|it| (Stage::GEOMETRY, geometry(draw, &it, frame))));
    all
}

fn vertex(draw: &Draw, frame: &Frame) -> Vec<u32> {
    let (shaders, mut w) = (&draw.shaders, Writer::new(false));
    let mut position = w.input(VEC4, POSITION, &[]);
    if shaders.divisor.is_some() {
        let shift = w.input(VEC4, SHIFT, &[]);
        position = w.shifted(position, shift);
    }
    if shaders.overruns {
        let zero = w.input(VEC4, OVERRUN, &[]);
        let zero = w.swizzle(zero, [0, 1, 2, 0]);
        position = w.asm.op(Op::FAdd, VEC4, &[position, zero]);
    }
    let [color, distances] = [COLOR, DISTANCES].map(|it| w.input(VEC4, it, &[]));
    let (mut key, instance) = (w.input(Type::I32, KEY, &[]), w.number(BuiltIn::InstanceIndex));
    if shaders.reads_indices {
        let terms = [key, w.number(BuiltIn::VertexIndex), w.with(instance, Op::IMul, 5)];
        key = w.sum(&terms);
    }
    let values = [position, color, distances, key, instance];
    match draw.front.tessellation.is_some() || draw.front.geometry.is_some() {
        true => w.pass_on(values),
        false => Outputs::new(&mut w, draw, frame, Stage::VERTEX).store(&mut w, values),
    }
    w.finish(ExecutionModel::Vertex)
}

fn control(modes: &Tessellation) -> Vec<u32> {
    let mut w = Writer::new(false);
    w.asm.require(Capability::Tessellation);
    w.mode(ExecutionMode::OutputVertices, Some(modes.output_vertices));
    let inputs = w.arrays(StorageClass::Input, MAX_PATCH_SIZE);
    let outputs = w.arrays(StorageClass::Output, modes.output_vertices);
    let (invocation, size) = (w.number(BuiltIn::InvocationId), w.number(BuiltIn::PatchVertices));
    let own = w.asm.op(Op::UMod, Type::I32, &[invocation, size]);
    let values = w.load(&inputs, own);
    for ((array, ty), value) in outputs.variables.into_iter().zip(TYPES).zip(values) {
        let element = w.asm.chain(StorageClass::Output, ty, &[array, invocation]);
        w.asm.statement(Op::Store, &[element, value]);
    }

    let [.., key, _] = if modes.crosses {
        let scopes = [spirv::Scope::Workgroup as u32, spirv::Scope::Invocation as u32, 0];
        let operands = scopes.map(|it| w.asm.u32(it));
        w.asm.statement(Op::ControlBarrier, &operands);
        w.load_nth(&outputs, modes.output_vertices - 1)
    } else {
        w.load_nth(&inputs, modes.patch_size - 1)
    };
    let level = if modes.varies {
        let [.., key, _] = w.load_nth(&inputs, 0);
        let level = w.with(key, Op::UMod, modes.level + 1);
        w.bits_as_float(level, !0)
    } else {
        w.asm.splat(Type::F32, bits(modes.level as f32))
    };
    let uint = w.asm.ty(Type::I32);
    for output in [
        w.output(uint, PATCH_KEY, key),
        w.array_output(BuiltIn::TessLevelOuter, Type::F32, &[level; 4]),
        w.array_output(BuiltIn::TessLevelInner, Type::F32, &[level; 2]),
    ] {
        w.asm.decorate(output, Decoration::Patch, &[]);
    }
    w.finish(ExecutionModel::TessellationControl)
}

fn evaluation(draw: &Draw, modes: &Tessellation, frame: &Frame) -> Vec<u32> {
    use ExecutionMode::*;
    let mut w = Writer::new(false);
    w.asm.require(Capability::Tessellation);
    let domain: &[_] = match modes.domain {
        Domain::Points => &[Quads, PointMode],
        Domain::Isolines => &[Isolines],
        Domain::Triangles => &[Triangles],
        Domain::Quads => &[Quads],
    };
    let order = if modes.clockwise { VertexOrderCw } else { VertexOrderCcw };
    [domain, &[SpacingEqual, order]].concat().into_iter().for_each(|mode| w.mode(mode, None));

    let inputs = w.arrays(StorageClass::Input, MAX_PATCH_SIZE);
    let [position, _, distances, _, route] = w.load_nth(&inputs, 0);
    let [_, color, ..] = w.load_nth(&inputs, modes.output_vertices - 1);
    let coord = w.built_in(Scalar::F32.x(3), BuiltIn::TessCoord, &[]);
    let (coord, pixel) = (w.swizzle(coord, [0, 1, 0, 0]), w.push_constant(1));
    let side = w.asm.op_imm(Op::FMul, VEC4, pixel, bits(PATCH_SIDE));
    let shift = w.asm.op(Op::FMul, VEC4, &[coord, side]);
    let key = w.input(Type::I32, PATCH_KEY, &[Decoration::Patch]);
    let id = w.number(BuiltIn::PrimitiveId);
    let [key, route] = [key, route].map(|it| w.sum(&[it, id]));
    let values = [w.shifted(position, shift), color, distances, key, route];
    match draw.front.geometry {
        Some(_) => w.pass_on(values),
        None => {
            Outputs::new(&mut w, draw, frame, Stage::TESSELLATION_EVALUATION).store(&mut w, values)
        }
    }
    w.finish(ExecutionModel::TessellationEvaluation)
}

fn geometry(draw: &Draw, geometry: &Geometry, frame: &Frame) -> Vec<u32> {
    use ExecutionMode::*;
    let (mut w, corners) = (Writer::new(false), draw.geometry_inputs() as u32);
    w.asm.require(Capability::Geometry);
    let input = match corners {
        1 => InputPoints,
        2 => InputLines,
        3 => Triangles,
        4 => InputLinesAdjacency,
        _ => InputTrianglesAdjacency,
    };
    w.mode(input, None);
    w.mode([OutputPoints, OutputLineStrip, OutputTriangleStrip][geometry.corners - 1], None);
    w.mode(Invocations, Some(geometry.invocations));
    w.mode(OutputVertices, Some(geometry.vertices + geometry.spare));

    let inputs = w.arrays(StorageClass::Input, corners);
    let outputs = Outputs::new(&mut w, draw, frame, Stage::GEOMETRY);
    let (id, invocation) = (w.number(BuiltIn::PrimitiveId), w.number(BuiltIn::InvocationId));
    let id_output = w.declare(Type::I32, (Decoration::BuiltIn, BuiltIn::PrimitiveId as u32));
    let ([.., key, route], pixel) = (w.load_nth(&inputs, 0), w.push_constant(1));
    let route = if geometry.own_route { invocation } else { w.sum(&[route, id, invocation]) };
    let count = if geometry.varies {
        let (sum, phase) =
            (w.sum(&[key, invocation]), w.with(invocation, Op::UMod, Geometry::PERIOD));
        let [none, two] = [0, 2].map(|it| w.asm.u32(it));
        let (emits, count) = (w.less(phase, two), w.with(sum, Op::UMod, geometry.vertices + 1));
        w.asm.op(Op::Select, Type::I32, &[emits, count, none])
    } else {
        w.asm.u32(geometry.vertices)
    };

    let emit = |w: &mut Writer, nth: Id| {
        let (round, corner) = (w.with(nth, Op::UDiv, corners), w.with(nth, Op::UMod, corners));
        let [position, color, distances, key, _] = w.load(&inputs, corner);
        let column = w.with(round, Op::UMod, 2);
        let terms = [w.with(column, Op::IMul, 3), w.with(invocation, Op::UMod, 3)];
        let [x, y] =
            [w.sum(&terms), w.with(round, Op::BitwiseAnd, !1)].map(|it| w.bits_as_float(it, !0));
        let pixels = w.asm.op(Op::CompositeConstruct, VEC4, &[x, y, x, y]);
        let shift = w.asm.op(Op::FMul, VEC4, &[pixels, pixel]);
        let key = if draw.front.tessellation.is_some() { key } else { w.sum(&[key, nth]) };
        let (position, next_id) = (w.shifted(position, shift), w.with(id, Op::IAdd, 1));
        outputs.store(w, [position, color, distances, key, route]);
        w.asm.statement(Op::Store, &[id_output, next_id]);
        w.asm.statement(Op::EmitVertex, &[]);
    };
    let end = |w: &mut Writer| w.asm.statement(Op::EndPrimitive, &[]);
    if geometry.loops {
        w.repeat(count, |w, nth| {
            emit(w, nth);
            if let Some(strip) = geometry.strip {
                let (place, last) = (w.with(nth, Op::UMod, strip), w.asm.u32(strip - 1));
                let ends = w.asm.op(Op::IEqual, Type::BOOL, &[place, last]);
                w.when(ends, end);
            }
        });
    } else {
        for number in 0..geometry.vertices {
            let nth = w.asm.u32(number);
            if geometry.varies {
                let is_due = w.less(nth, count);
                w.when(is_due, |w| emit(w, nth));
            } else {
                emit(&mut w, nth);
            }
            if geometry.strip.is_some_and(|strip| (number + 1).is_multiple_of(strip)) {
                end(&mut w);
            }
        }
    }
    w.finish(ExecutionModel::Geometry)
}

/// The variables of [`Values`], with an element for each vertex.
struct Arrays {
    class: StorageClass,
    variables: Values,
}

/// The variables of the last shader.
struct Outputs {
    position: Id,
    color: Id,
    key: Id,
    /// Each takes one lane of the distances.
    lanes: Vec<(Id, u32)>,
    /// Each takes the route, modulo a count unless it is known to be less.
    routes: Vec<(Id, Option<u32>)>,
}

impl Outputs {
    fn new(w: &mut Writer, draw: &Draw, frame: &Frame, stage: Stage) -> Self {
        let Draw { shaders, front, .. } = draw;
        let built_in = |it| (Decoration::BuiltIn, it as u32);
        let position = w.declare(VEC4, built_in(BuiltIn::Position));
        w.asm.decorate(position, Decoration::Invariant, &[]);
        let [color, key] = [(VEC4, COLOR), (Type::I32, KEY)]
            .map(|(ty, at)| w.declare(ty, (Decoration::Location, at)));
        if front.captures {
            w.asm.require(Capability::TransformFeedback);
            w.mode(ExecutionMode::Xfb, None);
            for (output, offset) in [(key, 0), (color, 8)] {
                w.asm.decorate(output, Decoration::XfbBuffer, &[0]);
                w.asm.decorate(output, Decoration::XfbStride, &[4 * CAPTURED_WORDS]);
                w.asm.decorate(output, Decoration::Offset, &[offset]);
            }
        } else if shaders.relaxed {
            w.asm.decorate(color, Decoration::RelaxedPrecision, &[]);
        }

        let mut lanes = Vec::new();
        let arrays = [
            (Capability::ClipDistance, BuiltIn::ClipDistance, 0, shaders.clip_distances as u32),
            (Capability::CullDistance, BuiltIn::CullDistance, 2, shaders.cull_distance.into()),
        ];
        for (capability, name, first, len) in arrays.into_iter().filter(|it| it.3 > 0) {
            w.asm.require(capability);
            let array = w.array(StorageClass::Output, Type::F32, len, built_in(name));
            lanes.extend((0..len).map(|nth| {
                let index = w.asm.u32(nth);
                (w.asm.chain(StorageClass::Output, Type::F32, &[array, index]), first + nth)
            }));
        }
        if draw.corners() == 1 {
            match stage {
                Stage::GEOMETRY => w.asm.require(Capability::GeometryPointSize),
                Stage::TESSELLATION_EVALUATION => w.asm.require(Capability::TessellationPointSize),
                _ => {}
            }
            lanes.push((w.declare(Type::F32, built_in(BuiltIn::PointSize)), 3));
        }

        let choices = [
            (front.writes_layer, Capability::Geometry, BuiltIn::Layer, frame.layers),
            (
                front.viewports > 1,
                Capability::MultiViewport,
                BuiltIn::ViewportIndex,
                front.viewports,
            ),
        ];
        let routes = choices.into_iter().filter(|it| it.0).map(|(_, capability, name, count)| {
            w.asm.require(
                front.geometry.map_or(Capability::ShaderViewportIndexLayerEXT, |_| capability),
            );
            let fits = front.geometry.is_some_and(|it| it.own_route && it.invocations <= count);
            (w.declare(Type::I32, built_in(name)), (!fits).then_some(count))
        });
        Self { position, color, key, lanes, routes: routes.collect() }
    }

    fn store(&self, w: &mut Writer, values: Values) {
        let [position, color, distances, key, route] = values;
        let mut all = vec![[self.position, position], [self.color, color], [self.key, key]];
        all.extend(self.lanes.iter().map(|&(output, lane)| [output, w.lane(distances, lane)]));
        for &(output, count) in &self.routes {
            all.push([output, count.map_or(route, |count| w.with(route, Op::UMod, count))]);
        }
        all.iter().for_each(|operands| w.asm.statement(Op::Store, operands));
    }
}

impl Writer {
    fn declare(&mut self, ty: Type, name: (Decoration, u32)) -> Id {
        let ty = self.asm.ty(ty);
        self.named(StorageClass::Output, ty, name)
    }

    fn array(&mut self, class: StorageClass, ty: Type, len: u32, name: (Decoration, u32)) -> Id {
        let element = self.asm.ty(ty);
        let ty = self.asm.array(element, len);
        self.named(class, ty, name)
    }

    fn arrays(&mut self, class: StorageClass, len: u32) -> Arrays {
        let array = |at| self.array(class, TYPES[at], len, (Decoration::Location, at as u32));
        Arrays { class, variables: array::from_fn(array) }
    }

    fn load(&mut self, arrays: &Arrays, index: Id) -> Values {
        array::from_fn(|at| {
            let element = self.asm.chain(arrays.class, TYPES[at], &[arrays.variables[at], index]);
            self.asm.op(Op::Load, TYPES[at], &[element])
        })
    }

    fn load_nth(&mut self, arrays: &Arrays, nth: u32) -> Values {
        let index = self.asm.u32(nth);
        self.load(arrays, index)
    }

    fn pass_on(&mut self, values: Values) {
        for (location, (ty, value)) in (0..).zip(TYPES.into_iter().zip(values)) {
            let ty = self.asm.ty(ty);
            self.output(ty, location, value);
        }
    }

    /// `shift` is what the position moves by after the division by w.
    fn shifted(&mut self, position: Id, shift: Id) -> Id {
        let scale = self.lane(position, 3);
        let shift = self.asm.op(Op::VectorTimesScalar, VEC4, &[shift, scale]);
        self.asm.op(Op::FAdd, VEC4, &[position, shift])
    }

    fn number(&mut self, built_in: BuiltIn) -> Id {
        self.built_in(Type::I32, built_in, &[])
    }

    fn with(&mut self, number: Id, op: Op, constant: u32) -> Id {
        self.asm.op_imm(op, Type::I32, number, constant.into())
    }

    fn sum(&mut self, terms: &[Id]) -> Id {
        terms[1..]
            .iter()
            .fold(terms[0], |sum, &term| self.asm.op(Op::IAdd, Type::I32, &[sum, term]))
    }

    fn less(&mut self, number: Id, bound: Id) -> Id {
        self.asm.op(Op::ULessThan, Type::BOOL, &[number, bound])
    }

    fn when(&mut self, condition: Id, body: impl FnOnce(&mut Self)) {
        let [then, merge] = [(); 2].map(|()| self.asm.id());
        self.asm.statement(Op::SelectionMerge, &[merge, 0]);
        self.asm.statement(Op::BranchConditional, &[condition, then, merge]);
        self.asm.label(then);
        body(self);
        self.go_on(merge);
    }

    fn repeat(&mut self, count: Id, body: impl FnOnce(&mut Self, Id)) {
        let uint = self.asm.ty(Type::I32);
        let counter = self.asm.variable(StorageClass::Function, uint, true);
        let [header, inside, latch, merge] = [(); 4].map(|()| self.asm.id());
        self.go_on(header);
        let nth = self.asm.op(Op::Load, Type::I32, &[counter]);
        let is_due = self.less(nth, count);
        self.asm.statement(Op::LoopMerge, &[merge, latch, 0]);
        self.asm.statement(Op::BranchConditional, &[is_due, inside, merge]);
        self.asm.label(inside);
        body(self, nth);
        self.go_on(latch);
        let next = self.with(nth, Op::IAdd, 1);
        self.asm.statement(Op::Store, &[counter, next]);
        self.asm.statement(Op::Branch, &[header]);
        self.asm.label(merge);
    }

    fn go_on(&mut self, block: Id) {
        self.asm.statement(Op::Branch, &[block]);
        self.asm.label(block);
    }
}
