//! A vertex shader's inputs, system values and position.

use super::fragment_inputs::view_index;
use super::outputs::{Name, Outputs, source_lane};
use super::tables::Tables;
use crate::abi::{self, Attribute, GraphicsKey, Varying, Vertices};
use crate::ir::lowered::{Lowered, Memory, Transfer};
use crate::ir::{
    Alu, Builder, Inst, Io, NumClass, Op, Rewrite, Scalar, Shader, Slot, Src, SystemValue, Type,
};
use crate::passes::emit::{Emit, append, rewrite_with_prologue};

const MAX_POINT_SIZE: f64 = 1024.0;

pub(crate) fn lower_vertex_inputs(
    shader: &mut Shader,
    tables: &mut Tables,
    key: &GraphicsKey,
) -> bool {
    let fetch = if let Vertices::PerIndex(fetch) = key.vertices { Some(fetch) } else { None };
    let prologue = |b: &mut Builder| {
        let vertex = fetch.map(|fetch| {
            let index = read_index(b, tables, fetch.index_bytes);
            let base_vertex = tables.uniforms.word(b, abi::SystemValue::BaseVertex);
            b.iadd(index, base_vertex)
        });
        (vertex, tables)
    };
    rewrite_with_prologue(shader, prologue, |b, (vertex, tables), _, inst| {
        let mut word = |b: &mut Builder, value| tables.uniforms.word(b, value);
        Rewrite::Replace(match inst.op {
            Op::System(SystemValue::VertexIndex) => match vertex {
                Some(vertex) => *vertex,
                None => counted(b, tables, Attribute::VertexId, abi::SystemValue::FirstVertex),
            },
            Op::System(SystemValue::InstanceIndex) => {
                counted(b, tables, Attribute::InstanceId, abi::SystemValue::FirstInstance)
            }
            Op::System(SystemValue::BaseVertex) => word(b, abi::SystemValue::BaseVertex),
            Op::System(SystemValue::BaseInstance) => word(b, abi::SystemValue::BaseInstance),
            Op::System(SystemValue::DrawIndex) => word(b, abi::SystemValue::DrawIndex),
            Op::System(_) => view_index(b, tables, key),
            Op::LoadInput(io) => load_input(b, io, inst, |b, location| {
                let by_instance = fetch.map_or(0, |it| u64::from(it.per_instance_locations));
                let vertex = vertex.filter(|_| by_instance >> location & 1 == 0);
                attribute(b, tables, (location, io.class), vertex)
            }),
            _ => return Rewrite::Keep,
        })
    });
    true
}

/// Stands for `load`, given all four components at a location.
pub(super) fn load_input(
    b: &mut Builder,
    io: Io,
    load: &Inst,
    mut fetch: impl FnMut(&mut Builder, u32) -> Src,
) -> Src {
    let element = |b: &mut Builder, element| fetch(b, u32::from(io.location) + element);
    let value = b.choose(load.srcs[0], io.count.into(), element);
    let value = value.pick(io.component..io.component + load.ty.lanes);
    b.resize(value, io.class, load.ty.scalar.bits())
}

pub(super) fn id(b: &mut Builder, tables: &mut Tables, attribute: Attribute) -> Src {
    let slot = tables.attribute(attribute);
    b.emit(Lowered::Attribute { slot, component: 0, class: NumClass::Signed }, Type::I32, &[])
}

/// One of the hardware's ids, counted from `first` instead of zero.
fn counted(b: &mut Builder, tables: &mut Tables, which: Attribute, first: abi::SystemValue) -> Src {
    let (id, first) = (id(b, tables, which), tables.uniforms.word(b, first));
    b.iadd(id, first)
}

/// The index that an invocation shades, under [`Vertices::PerIndex`].
pub(super) fn read_index(b: &mut Builder, tables: &mut Tables, index_bytes: u32) -> Src {
    let id = id(b, tables, Attribute::VertexId);
    read_list(b, tables, id, index_bytes.into())
}

/// Whether an invocation's bit is set, under [`Vertices::Named`].
pub(super) fn is_named(b: &mut Builder, tables: &mut Tables) -> Src {
    let id = id(b, tables, Attribute::VertexId);
    let (element, position) = (b.alu_imm(Alu::UShr, id, 5), b.alu_imm(Alu::And, id, 31));
    let word = read_list(b, tables, element, 4);
    let shifted = b.ushr(word, position);
    let bit = b.alu_imm(Alu::And, shifted, 1);
    b.alu_imm(Alu::INe, bit, 0)
}

/// An element of the draw's [`abi::SystemValue::VertexList`], or its last.
fn read_list(b: &mut Builder, tables: &mut Tables, element: Src, bytes: u64) -> Src {
    let list = tables.uniforms.system(b, abi::SystemValue::VertexList, Scalar::I32);
    let (base, size) = (b.bitcast(list.pick(0..2), Scalar::I64), list.lane(2));
    let (offset, last) = (b.alu_imm(Alu::IMul, element, bytes), b.alu_imm(Alu::ISub, size, bytes));
    let offset = b.alu(Alu::UMin, &[offset, last]);

    let transfer = Transfer::new(Memory::Global, bytes as u8);
    let load = Lowered::Load(Transfer { byte: bytes == 1, constant: true, ..transfer });
    let value = b.emit(load, if bytes == 2 { Type::I16 } else { Type::I32 }, &[base, offset]);
    b.convert(Alu::U2U, value, Scalar::I32)
}

/// All four components of an input, for the hardware's vertex or for the given one.
pub(super) fn attribute(
    b: &mut Builder,
    tables: &mut Tables,
    (location, class): (u32, NumClass),
    vertex: Option<Src>,
) -> Src {
    let ty = class.scalar().x(4);
    let Some(vertex) = vertex else {
        let slot = tables.attribute(Attribute::Vertex { location });
        return b.emit(Lowered::Attribute { slot, component: 0, class }, ty, &[]);
    };
    let last = tables.uniforms.system(b, abi::SystemValue::LastVertex { location }, Scalar::I32);
    let index = b.alu(Alu::UMin, &[vertex, last.lane(0)]);
    let (slot, coord) =
        (tables.attribute(Attribute::IndexedVertex { location }), b.bitcast(index, Scalar::I16));
    let value = b.emit(Lowered::ImageLoad { slot, class, volatile: false }, ty, &[coord]);
    if !tables.options.robust_buffers2 {
        return value;
    }
    let (exists, zero) = (b.ieq(index, vertex), b.u32(0));
    let absent = b.vec(&[zero.splat(3), last.lane(1)]);
    let absent = b.convert(Alu::U2F, absent, ty.scalar);
    b.select(exists, value, absent)
}

/// Stores what the tiler reads, and gives the start of the vertex shader's varying table.
pub(crate) fn store_position(
    shader: &mut Shader,
    outputs: &Outputs,
    tables: &mut Tables,
    key: &GraphicsKey,
) -> Vec<Varying> {
    append(shader, |b| {
        let position = outputs.vector(b, Name::new(Slot::Position, 0), Scalar::F32);
        let position = match position {
            Some(position) if b.shader.modes.window_space_position => position,
            Some(position) => to_window(b, tables, position),
            None => b.f32s(&[0.0, 0.0, 0.0, 1.0]),
        };
        b.effect(Lowered::StoreVarying { slot: 0 }, &[position]);
        let Some(size) = outputs.scalar(Slot::PointSize, 0).filter(|_| key.points) else {
            return vec![Varying::Position];
        };
        let size = b.fclamp(size, 1.0, MAX_POINT_SIZE);
        b.effect(Lowered::StoreVarying { slot: 1 }, &[size]);
        vec![Varying::Position, Varying::PointSize]
    })
}

fn to_window(b: &mut Builder, tables: &mut Tables, position: Src) -> Src {
    b.flags.exact = b.shader.modes.invariant_position;
    let mut system = |b: &mut Builder, value| tables.uniforms.system(b, value, Scalar::F32);
    let offset = system(b, abi::SystemValue::ViewportOffset).pick(0..3);
    let w = source_lane(&b.shader, position.lane(3));
    let is_plain = |bits| f32::from_bits(bits as u32).abs() * abi::MAX_INVERSE_W >= 1.0;
    if b.shader.splat_constant(w).is_some_and(is_plain) {
        let scale = system(b, abi::SystemValue::ViewportScale).pick(0..3);
        let (scaled, inverse_w) = (b.fmul(position.pick(0..3), scale), b.alu(Alu::FRcp, &[w]));
        let window = b.fmad(scaled, inverse_w, offset);
        return b.vec(&[window, inverse_w]);
    }
    // One product serves all four lanes, and need not wait for the reciprocal.
    b.flags.exact = true;
    let factors = system(b, abi::SystemValue::PerspectiveScale);
    let products = b.fmul(position, factors);
    let scaled_w = keep_from_zero(b, products.lane(3), position);
    let fraction = b.alu(Alu::FRcp, &[scaled_w]);
    let inverse_w = b.alu_fimm(Alu::FMul, fraction, abi::MAX_INVERSE_W.into());
    let window = b.fmad(products.pick(0..3), fraction, offset);
    b.vec(&[window, inverse_w])
}

/// `scaled_w`, moved away from zero to one, or to the size of x and y if they are smaller. Mesa
/// always moves it to one, which misplaces a vertex that is merely small as a whole.
fn keep_from_zero(b: &mut Builder, scaled_w: Src, position: Src) -> Src {
    let [x, y] = [0, 1].map(|lane| b.fabs(position.lane(lane)));
    let size = b.fadd(x, y);
    let least = b.fsat(size);
    let negated = b.fneg(least);
    // Each integer maximum moves floats of one sign only. Both keep a NaN, which draws nothing.
    let [w, above, below] = [scaled_w, least, negated].map(|float| b.bitcast(float, Scalar::I32));
    let w = b.alu(Alu::UMax, &[w, above]);
    let w = b.alu(Alu::SMax, &[w, below]);
    b.bitcast(w, Scalar::F32)
}

/// Forbids rewrites that could differ between two shaders with the same invariant position.
pub(crate) fn keep_invariance(shader: &mut Shader) -> bool {
    if shader.modes.invariant_position {
        for inst in shader.insts.iter_mut().filter(|inst| inst.alu().is_some()) {
            (inst.flags.exact, inst.flags.relaxed) = (true, false);
        }
    }
    shader.modes.invariant_position
}
