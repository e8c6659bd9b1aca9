//! A vertex shader as a front stage, which finds its own vertex and instance.

use super::record::{Held, load_words};
use super::{Context, Thread, address, value};
use crate::abi::{self, FrontValue};
use crate::ir::{Alu, Builder, Inst, Op, Rewrite, Scalar, Src, SystemValue, Type};
use crate::passes::emit::Emit;
use crate::passes::lower::vertex::{attribute, load_input};

pub(super) struct Fetcher {
    vertex: Src,
    instance: Src,
    /// Its place among the vertices of its instance.
    place: Src,
}

fn word(b: &mut Builder, cx: &mut Context, value: abi::SystemValue) -> Src {
    cx.tables.uniforms.word(b, value)
}

fn read_index(b: &mut Builder, cx: &mut Context, place: Src) -> Src {
    let (indices, instances) =
        (value(b, cx.tables, FrontValue::Indices), value(b, cx.tables, FrontValue::Instances));
    let bytes = b.imul(place, indices.lane(2));
    let offset = b.iadd(bytes, instances.lane(3));
    let (base, aligned) =
        (address(b, cx.tables, FrontValue::Indices, 0), b.alu_imm(Alu::And, offset, !3));
    let word = load_words(b, base, aligned, Type::I32);
    let byte = b.alu_imm(Alu::And, offset, 3);
    let shift = b.alu_imm(Alu::Shl, byte, 3);
    let shifted = b.ushr(word, shift);
    b.and(shifted, indices.lane(3))
}

impl Fetcher {
    /// The element of its buffer that an input reads.
    fn element(&self, b: &mut Builder, cx: &mut Context, location: u32) -> Src {
        let has = |locations: u32| u64::from(locations) >> location & 1 != 0;
        if !has(cx.key.front.per_instance_locations) {
            return self.vertex;
        } else if !has(cx.key.front.divided_locations) {
            return self.instance;
        }
        let input = abi::SystemValue::LastVertex { location };
        let divisor = cx.tables.uniforms.system(b, input, Scalar::I32).lane(2);
        let base = word(b, cx, abi::SystemValue::BaseInstance);
        let (since, advances) = (b.isub(self.instance, base), b.alu_imm(Alu::INe, divisor, 0));
        let steps = b.alu(Alu::UDiv, &[since, divisor]);
        let steps = b.zero_unless(advances, steps);
        b.iadd(base, steps)
    }
}

impl Thread for Fetcher {
    fn start(b: &mut Builder, cx: &mut Context, number: Src) -> Self {
        let instances = value(b, cx.tables, FrontValue::Instances);
        let next = b.alu_imm(Alu::IAdd, number, 1);
        let instance = b.alu(Alu::UMulHigh, &[next, instances.lane(1)]);
        let before = b.imul(instance, instances.lane(0));
        let place = b.isub(number, before);

        let index_bytes = value(b, cx.tables, FrontValue::Indices).lane(2);
        let is_indexed = b.alu_imm(Alu::INe, index_bytes, 0);
        let index = b.if_else(is_indexed, |b| read_index(b, cx, place), |_| place);
        let first_vertex = word(b, cx, abi::SystemValue::FirstVertex);
        let first_instance = word(b, cx, abi::SystemValue::FirstInstance);
        Self {
            vertex: b.iadd(index, first_vertex),
            instance: b.iadd(instance, first_instance),
            place,
        }
    }

    fn lower(&self, b: &mut Builder, cx: &mut Context, _: &Held, inst: &Inst) -> Option<Rewrite> {
        Some(Rewrite::Replace(match inst.op {
            Op::System(SystemValue::VertexIndex) => self.vertex,
            Op::System(SystemValue::InstanceIndex) => self.instance,
            Op::System(SystemValue::BaseVertex) => word(b, cx, abi::SystemValue::BaseVertex),
            Op::System(SystemValue::BaseInstance) => word(b, cx, abi::SystemValue::BaseInstance),
            Op::System(SystemValue::DrawIndex) => word(b, cx, abi::SystemValue::DrawIndex),
            Op::System(SystemValue::PrimitiveId) => {
                let first = value(b, cx.tables, FrontValue::Instances).lane(2);
                let further = b.alu_imm(Alu::UDiv, self.place, cx.link.input.corners.into());
                b.iadd(first, further)
            }
            Op::LoadInput(io) => load_input(b, io, inst, |b, location| {
                let element = self.element(b, cx, location);
                attribute(b, cx.tables, (location, io.class), Some(element))
            }),
            _ => return None,
        }))
    }
}
