//! The geometry stage.
//!
//! A thread has room for all the vertices that it could emit, and for the primitives that they
//! could make. It turns its strips into a list, and fills the rest of its room with restarts. So
//! the primitives are in order without anything being counted first.

use super::record::{Held, Name, store_words};
use super::{Context, Thread, address, divide, value};
use crate::abi::{FrontValue, Geometry, MAX_STREAMS, RESTART_INDEX};
use crate::ir::{
    Alu, Builder, GeometryModes, Inst, LocalId, Op, Primitive, Rewrite, Scalar, Shader, Slot, Src,
    SystemValue, Type,
};
use crate::passes::emit::Emit;

fn corners(primitive: Option<Primitive>) -> u32 {
    match primitive {
        Some(Primitive::Lines | Primitive::LineStrip) => 2,
        Some(Primitive::Triangles | Primitive::TriangleStrip) => 3,
        Some(Primitive::LinesAdjacency) => 4,
        Some(Primitive::TrianglesAdjacency) => 6,
        _ => 1,
    }
}

/// Also gives the vertices of a primitive that it makes.
pub(crate) fn describe_geometry(shader: &Shader) -> (Geometry, u32) {
    let GeometryModes { input, output, output_vertices, invocations } = shader.modes.geometry;
    // Shaders often declare more vertices than they emit, and ends of strips leave fewer primitives.
    let (mut emitted, mut streams, mut depth, mut loops) = (0u32, 1, 0, 0);
    let (mut finished, mut in_strip, made) = (0u32, 0u32, corners(output));
    for inst in &shader.insts {
        match inst.op {
            Op::EmitVertex { stream } => {
                let times = if loops > 0 { u32::MAX } else { 1 };
                (emitted, in_strip) =
                    (emitted.saturating_add(times), in_strip.saturating_add(times));
                streams = streams.max(u32::from(stream) + 1);
            }
            Op::EndPrimitive { .. } if depth == 0 => {
                finished =
                    finished.saturating_add(std::mem::take(&mut in_strip).saturating_sub(made - 1));
            }
            Op::Loop(_) => (loops, depth) = (loops + 1, depth + 1),
            Op::EndLoop => (loops, depth) = (loops - 1, depth - 1),
            Op::If | Op::Block => depth += 1,
            Op::EndIf | Op::EndBlock => depth -= 1,
            _ => {}
        }
    }
    let vertices = emitted.min(output_vertices.unwrap_or(0));
    let by_strips = finished.saturating_add(in_strip.saturating_sub(made - 1));
    let mut layers = shader
        .insts
        .iter()
        .filter(|inst| matches!(inst.op, Op::StoreOutput(io) if io.slot == Slot::Layer))
        .peekable();
    let is_own =
        |store: &Inst| shader[store.srcs[0].value].op == Op::System(SystemValue::InvocationId);
    let geometry = Geometry {
        is_sorted_by_layer: layers.peek().is_some()
            && layers.all(is_own)
            && shader.modes.feedback.is_empty(),
        corners: corners(input),
        invocations: invocations.unwrap_or(1).max(1),
        vertices,
        primitives: by_strips.min(vertices.saturating_sub(made - 1)),
        streams: streams.min(MAX_STREAMS as u32),
    };
    (geometry, made)
}

pub(super) struct Emitter {
    geometry: Geometry,
    /// The vertices of a primitive that it makes.
    corners: u32,
    /// Its place among the threads, for its room.
    number: Src,
    primitive: Src,
    invocation: Src,
    /// The vertices that it has emitted: in all, and since the last strip ended.
    emitted: LocalId,
    in_strip: LocalId,
    /// The primitives that it has finished, by stream.
    finished: Vec<LocalId>,
    /// The layer and viewport of a strip's first vertex, which a relay needs all of them to share.
    route: Held,
}

/// Adds one to a variable, and gives what it held.
fn increment(b: &mut Builder, local: LocalId) -> Src {
    let old = b.load_local(local);
    let new = b.alu_imm(Alu::IAdd, old, 1);
    b.store_local(local, new);
    old
}

impl Emitter {
    fn emit_vertex(&self, b: &mut Builder, cx: &mut Context, held: &Held, stream: usize) {
        let (emitted, room) = (b.load_local(self.emitted), b.u32(self.geometry.vertices));
        let has_room = b.ult(emitted, room);
        b.if_then(has_room, |b| {
            let (first, nth) = (b.imul(self.number, room), increment(b, self.emitted));
            let vertex = b.iadd(first, nth);
            let record = cx.output(b, vertex);
            let is_route = |name: Name| {
                self.corners > 1 && matches!(name.slot, Slot::Layer | Slot::ViewportIndex)
            };
            held.flush(b, record, |name| !is_route(name));
            let in_strip = b.load_local(self.in_strip);
            let starts_strip = b.alu_imm(Alu::IEq, in_strip, 0);
            b.if_then(starts_strip, |b| self.route.copy(b, held));
            self.route.flush(b, record, is_route);

            let (before, needed) = (increment(b, self.in_strip), b.u32(self.corners - 1));
            let completes = b.alu(Alu::ULe, &[needed, before]);
            b.if_then(completes, |b| {
                let distances = self.distances(b, cx, before);
                let (indices, nth) =
                    (b.isub(vertex, distances), increment(b, self.finished[stream]));
                self.store_primitive(b, cx, (stream, nth), indices);
            });
        });
    }

    /// How far back each corner lies from the vertex that has so many `before` it in its strip.
    /// Every other triangle swaps the two that do not provoke, to keep its winding.
    fn distances(&self, b: &mut Builder, cx: &Context, before: Src) -> Src {
        let even = b.u32s(&[2, 1, 0][3 - self.corners as usize..]);
        if self.corners < 3 {
            return even;
        }
        let odd = b.u32s(if cx.key.front.provoking_vertex_last { &[1, 2, 0] } else { &[2, 0, 1] });
        let parity = b.alu_imm(Alu::And, before, 1);
        let is_odd = b.alu_imm(Alu::INe, parity, 0);
        b.select(is_odd, odd, even)
    }

    fn store_primitive(
        &self,
        b: &mut Builder,
        cx: &mut Context,
        (stream, nth): (usize, Src),
        indices: Src,
    ) {
        let bytes = u64::from(4 * self.corners);
        let list_bytes = value(b, cx.tables, FrontValue::Lists).lane(2);
        let list = b.alu_imm(Alu::IMul, list_bytes, stream as u64);
        let own = b.alu_imm(Alu::IMul, self.number, bytes * u64::from(self.geometry.primitives));
        let (start, further) = (b.iadd(list, own), b.alu_imm(Alu::IMul, nth, bytes));
        let (lists, offset) = (address(b, cx.tables, FrontValue::Lists, 0), b.iadd(start, further));
        store_words(b, lists, offset, indices, 4);
    }
}

impl Thread for Emitter {
    fn start(b: &mut Builder, cx: &mut Context, number: Src) -> Self {
        let geometry = cx.link.geometry.expect("the linker has described it");
        let (primitive, invocation) = divide(b, number, geometry.invocations);
        let mut number = number;
        if geometry.is_sorted_by_layer {
            let primitives = value(b, cx.tables, FrontValue::Lists).lane(3);
            let first = b.imul(invocation, primitives);
            number = b.iadd(first, primitive);
        }
        let counter = |b: &mut Builder| {
            let (local, zero) = (b.local(Type::I32, 1), b.u32(0));
            b.store_local(local, zero);
            local
        };
        let (emitted, in_strip) = (counter(b), counter(b));
        let finished = (0..geometry.streams).map(|_| counter(b)).collect();
        let routes = [Slot::Layer, Slot::ViewportIndex].map(|slot| (Name::of(slot), 1));
        let route = Held::new(b, routes.into());
        let corners = corners(b.shader.modes.geometry.output);
        Self {
            geometry,
            corners,
            number,
            primitive,
            invocation,
            emitted,
            in_strip,
            finished,
            route,
        }
    }

    fn lower(
        &self,
        b: &mut Builder,
        cx: &mut Context,
        held: &Held,
        inst: &Inst,
    ) -> Option<Rewrite> {
        match inst.op {
            Op::System(SystemValue::InvocationId) => {
                return Some(Rewrite::Replace(self.invocation));
            }
            Op::EmitVertex { stream } => {
                self.emit_vertex(b, cx, held, usize::from(stream) % MAX_STREAMS)
            }
            // A shader with several streams makes only points, so they can share this.
            Op::EndPrimitive { .. } => {
                let zero = b.u32(0);
                b.store_local(self.in_strip, zero);
            }
            _ => return cx.read(b, self.primitive, inst),
        }
        Some(Rewrite::Remove)
    }

    fn end(&self, b: &mut Builder, cx: &mut Context, _: &Held, number: Src) {
        let finished: Vec<_> = self.finished.iter().map(|&local| b.load_local(local)).collect();
        let stream = usize::from(cx.key.front.rasterized_stream);
        if let Some(&first) = finished.get(stream) {
            let (end, step) = (b.u32(self.geometry.primitives), b.u32(1));
            b.for_range(first, end, step, |b, nth| {
                let restarts = b.splat(Scalar::I32.x(self.corners as u8), RESTART_INDEX.into());
                self.store_primitive(b, cx, (stream, nth), restarts);
            });
        }
        let none = b.u32(0);
        let counts: [_; MAX_STREAMS] = std::array::from_fn(|it| *finished.get(it).unwrap_or(&none));
        let (counts, offset) = (b.vec(&counts), b.alu_imm(Alu::Shl, number, 4));
        let base = address(b, cx.tables, FrontValue::Counts, 0);
        store_words(b, base, offset, counts, 16);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir;

    fn room(body: &str) -> (u32, u32) {
        let mut shader = ir::parse(&format!("shader.geom\n{body}")).unwrap();
        shader.modes.geometry.output = Some(Primitive::TriangleStrip);
        shader.modes.geometry.output_vertices = Some(20);
        let (geometry, _) = describe_geometry(&shader);
        (geometry.vertices, geometry.primitives)
    }

    #[test]
    fn a_thread_has_room_for_what_it_emits_and_not_for_what_it_declares() {
        let strip = "emit_vertex\n".repeat(4);
        assert_eq!(room(&format!("{strip}end_primitive\n{strip}")), (8, 4));
        assert_eq!(room(&strip.repeat(6)), (20, 18));
        assert_eq!(room("%again = loop\nemit_vertex\nendloop"), (20, 18));
    }
}
