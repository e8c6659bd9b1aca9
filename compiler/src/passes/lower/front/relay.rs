//! The vertex shader that hands the last front stage's records to the tiler.
//!
//! It also does what the tiler cannot. It hides the primitives of other layers and viewports by
//! putting them behind the eye, and it turns triangles into their edges or corners.

use std::collections::BTreeSet;

use super::record::{Lanes, Name, Record};
use super::{Primitives, divide, value};
use crate::abi::{self, FrontValue, GraphicsKey, PolygonMode, RESTART_INDEX};
use crate::ir::{
    Alu, Builder, Io, NumClass, Op, Rewrite, Scalar, Shader, Slot, Src, SystemValue, Type,
};
use crate::passes::emit::{Emit, append};
use crate::passes::lower::link::RELAYED;
use crate::passes::lower::tables::Tables;

/// The system values of a fragment shader that are outputs of the stage before, in the order of
/// their components in one varying. [`FACING`] follows them.
const BUILT_INS: [(SystemValue, Slot); 3] = [
    (SystemValue::PrimitiveId, Slot::PrimitiveId),
    (SystemValue::Layer, Slot::Layer),
    (SystemValue::ViewportIndex, Slot::ViewportIndex),
];
const FACING: u8 = 3;

#[derive(Clone, Debug)]
pub(crate) struct Relay {
    pub(crate) input: Primitives,
    /// What it passes on.
    pub(crate) outputs: Lanes,
    /// Those that the fragment shader does not interpolate.
    pub(crate) flat: BTreeSet<Name>,
    pub(crate) polygon_mode: PolygonMode,
}

fn relayed(component: u8) -> Io {
    Io { component, ..Io::generic(RELAYED, NumClass::Unsigned) }
}

/// Fills an empty vertex shader.
pub(crate) fn build_relay(
    shader: &mut Shader,
    tables: &mut Tables,
    key: &GraphicsKey,
    relay: &Relay,
) -> bool {
    append(shader, |b| {
        let (vertex, route) =
            (b.system(SystemValue::VertexIndex), value(b, tables, FrontValue::Route));
        let Vertex { own, provoking, first, position, mut is_hidden } = match relay.polygon_mode {
            PolygonMode::Fill => relay.filled(b, tables, vertex),
            _ => relay.unfilled(b, tables, key, vertex),
        };
        for (&name, &lanes) in relay.outputs.iter().filter(|it| it.0.slot != Slot::Position) {
            let record = match name.slot {
                Slot::Layer | Slot::ViewportIndex => first,
                _ if name.slot == Slot::PrimitiveId || relay.flat.contains(&name) => provoking,
                _ => own,
            };
            let mut words = record.vector(b, name);
            if name.slot == Slot::CullDistance && relay.polygon_mode != PolygonMode::Fill {
                // The whole triangle has been tested, and its edges must not be.
                words = b.alu_imm(Alu::SMax, words, 0);
            }
            pass_on(b, name, lanes, words);
            let mismatch = match name.slot {
                Slot::Layer => {
                    let difference = b.xor(words.lane(0), route.lane(0));
                    b.and(difference, route.lane(1))
                }
                Slot::ViewportIndex => {
                    let (others, index) =
                        (b.not(route.lane(2)), b.alu_imm(Alu::And, words.lane(0), 31));
                    let shifted = b.ushr(others, index);
                    b.alu_imm(Alu::And, shifted, 1)
                }
                _ => continue,
            };
            let is_elsewhere = b.alu_imm(Alu::INe, mismatch, 0);
            is_hidden = b.or(is_hidden, is_elsewhere);
        }
        let behind = b.f32s(&[0.0, 0.0, 0.0, -1.0]);
        let position = b.select(is_hidden, behind, position);
        b.store_output(Io::builtin(Slot::Position), position);
    });
    true
}

fn pass_on(b: &mut Builder, Name { slot, vector }: Name, lanes: u8, words: Src) {
    let floats = b.bitcast(words, Scalar::F32);
    for lane in (0..4).filter(|lane| lanes >> lane & 1 != 0) {
        let (io, value) = match BUILT_INS.iter().position(|it| it.1 == slot) {
            Some(component) => (relayed(component as u8), words),
            None if slot == Slot::Generic => {
                (Io { component: lane, ..Io::generic(vector, NumClass::Unsigned) }, words)
            }
            None => (Io { location: 4 * vector + lane, ..Io::builtin(slot) }, floats),
        };
        b.store_output(io, value.lane(lane));
    }
}

/// What a relay's invocation stands for.
struct Vertex<'a> {
    own: Record<'a>,
    provoking: Record<'a>,
    /// The one that says where the primitive goes. All its vertices must agree on hiding it.
    first: Record<'a>,
    position: Src,
    is_hidden: Src,
}

fn cross(b: &mut Builder, one: Src, other: Src) -> Src {
    let ahead = b.fmul(one.pick([1, 2, 0]), other.pick([2, 0, 1]));
    let back = b.fmul(one.pick([2, 0, 1]), other.pick([1, 2, 0]));
    b.fsub(ahead, back)
}

impl Relay {
    fn position(&self, b: &mut Builder, record: Record) -> Src {
        let name = Name::of(Slot::Position);
        if !self.outputs.contains_key(&name) {
            return b.f32s(&[0.0, 0.0, 0.0, 1.0]);
        }
        let words = record.vector(b, name);
        b.bitcast(words, Scalar::F32)
    }

    fn filled(&self, b: &mut Builder, tables: &mut Tables, vertex: Src) -> Vertex<'_> {
        let own = self.input.record(b, tables, vertex);
        let (_, corner) =
            divide(b, vertex, if self.input.is_indexed { 1 } else { self.input.corners });
        let first = b.isub(vertex, corner);
        let first = self.input.record(b, tables, first);
        Vertex {
            own,
            provoking: own,
            first,
            position: self.position(b, own),
            is_hidden: b.bool(false),
        }
    }

    /// An end of one of a triangle's edges, or one of its corners.
    fn unfilled(
        &self,
        b: &mut Builder,
        tables: &mut Tables,
        key: &GraphicsKey,
        vertex: Src,
    ) -> Vertex<'_> {
        // Two bits for each vertex say which corner it is.
        let (vertices, order) = if self.polygon_mode == PolygonMode::Line {
            (6, 0b00_10_10_01_01_00)
        } else {
            (3, 0b10_01_00)
        };
        let (triangle, nth) = divide(b, vertex, vertices);
        let (order, shift) = (b.u32(order), b.alu_imm(Alu::Shl, nth, 1));
        let shifted = b.ushr(order, shift);
        let own = b.alu_imm(Alu::And, shifted, 3);

        let first = b.u32(0);
        let first = self.input.number(b, tables, triangle, first);
        let exists = b.alu_imm(Alu::INe, first, RESTART_INDEX.into());
        let mut record = |b: &mut Builder, corner| {
            let number = self.input.number(b, tables, triangle, corner);
            let number = b.zero_unless(exists, number);
            self.input.record(b, tables, number)
        };
        let corners = [0, 1, 2].map(|corner| {
            let corner = b.u32(corner);
            record(b, corner)
        });
        let (own, positions) = (record(b, own), corners.map(|corner| self.position(b, corner)));

        let (is_front, mut is_culled) = face(b, tables, positions);
        for (&name, &lanes) in self.outputs.iter().filter(|it| it.0.slot == Slot::CullDistance) {
            let [one, other, third] = corners.map(|corner| {
                let words = corner.vector(b, name);
                b.bitcast(words, Scalar::F32)
            });
            let larger = b.fmax(one, other);
            let largest = b.fmax(larger, third);
            let outside = b.alu_fimm(Alu::FLt, largest, 0.0);
            let outside =
                b.alu(Alu::Any, &[outside.pick((0..4).filter(|lane| lanes >> lane & 1 != 0))]);
            is_culled = b.or(is_culled, outside);
        }
        let facing = b.count(is_front);
        b.store_output(relayed(FACING), facing);
        let (position, is_absent) = (self.position(b, own), b.not(exists));
        Vertex {
            own,
            provoking: corners[if key.front.provoking_vertex_last { 2 } else { 0 }],
            first: corners[0],
            position: bias(b, tables, positions, position),
            is_hidden: b.or(is_culled, is_absent),
        }
    }
}

fn has_flag(b: &mut Builder, tables: &mut Tables, flag: u32) -> Src {
    let flags = value(b, tables, FrontValue::Route).lane(3);
    let bit = b.alu_imm(Alu::And, flags, flag.into());
    b.alu_imm(Alu::INe, bit, 0)
}

/// Whether a triangle faces the front, and whether it is culled. The determinant has the sign of
/// the area of its visible part, even if a corner is behind the eye.
fn face(b: &mut Builder, tables: &mut Tables, corners: [Src; 3]) -> (Src, Src) {
    let [first, second, third] = corners.map(|corner| corner.pick([0, 1, 3]));
    let normal = cross(b, first, second);
    let determinant = b.fdot(normal, third);
    let flags = [FrontValue::FRONT_IS_NEGATIVE, FrontValue::CULLS_FRONT, FrontValue::CULLS_BACK];
    let [is_flipped, culls_front, culls_back] = flags.map(|flag| has_flag(b, tables, flag));
    let (negated, zero) = (b.fneg(determinant), b.f32(0.0));
    let area = b.select(is_flipped, negated, determinant);
    let is_front = b.flt(zero, area);
    (is_front, b.select(is_front, culls_front, culls_back))
}

/// `position`, moved by the depth bias of its triangle.
fn bias(b: &mut Builder, tables: &mut Tables, corners: [Src; 3], position: Src) -> Src {
    let scale = tables.uniforms.system(b, abi::SystemValue::ViewportScale, Scalar::F32).pick(0..3);
    let factors = tables.uniforms.system(b, abi::SystemValue::Front(FrontValue::Bias), Scalar::F32);
    let [first, second, third] = corners.map(|corner| {
        let scaled = b.fmul(corner.pick(0..3), scale);
        b.fdiv(scaled, corner.lane(3))
    });
    let edges = [second, third].map(|corner| b.fsub(corner, first));
    let normal = cross(b, edges[0], edges[1]);
    let normal = b.fabs(normal);
    let steepest = b.fmax(normal.lane(0), normal.lane(1));
    let slope = b.fdiv(steepest, normal.lane(2));
    // A triangle without area has no slope, and a viewport without depth cannot be biased.
    let finite = |b: &mut Builder, value| {
        let size = b.fabs(value);
        let is_finite = b.alu_fimm(Alu::FLt, size, f64::INFINITY);
        b.zero_unless(is_finite, value)
    };
    let slope = finite(b, slope);
    let offset = b.fmad(slope, factors.lane(1), factors.lane(0));
    let offset = b.fmax(offset, factors.lane(2));
    let offset = b.fmin(offset, factors.lane(3));
    let offset = b.fdiv(offset, scale.lane(2));
    let offset = finite(b, offset);
    let (z, w) = (position.lane(2), position.lane(3));
    let biased = b.fmad(offset, w, z);
    // A bias comes after clipping, so it must not carry a vertex across either plane.
    let (is_negative, negated) = (has_flag(b, tables, FrontValue::NEAR_IS_NEGATIVE), b.fneg(w));
    let near = b.zero_unless(is_negative, negated);
    let (least, most) = (b.fmin(z, near), b.fmax(z, w));
    let raised = b.fmax(biased, least);
    let z = b.fmin(raised, most);
    b.vec(&[position.pick(0..2), z, position.lane(3)])
}

/// Makes a fragment shader read from the relay what the hardware would not know.
pub(crate) fn read_relayed_values(shader: &mut Shader, relay: &Relay) -> bool {
    shader.rewrite(|b, _, inst| {
        let Op::System(value) = inst.op else { return Rewrite::Keep };
        if value == SystemValue::FrontFacing && relay.polygon_mode != PolygonMode::Fill {
            let facing = b.load_input(relayed(FACING), Type::I32);
            return Rewrite::Replace(b.alu_imm(Alu::INe, facing, 0));
        }
        let is_it = |&(it, slot)| it == value && relay.outputs.contains_key(&Name::of(slot));
        match BUILT_INS.iter().position(is_it) {
            Some(component) => Rewrite::Replace(b.load_input(relayed(component as u8), Type::I32)),
            None => Rewrite::Keep,
        }
    })
}
