//! A vertex shader's inputs, system values and position.

use super::fragment_inputs::view_index;
use super::helpers::guard_writes;
use super::outputs::{Name, Outputs, source_lane};
use super::tables::Tables;
use crate::abi::{self, Attribute, GraphicsKey, PerIndexFetch, Varying};
use crate::ir::lowered::{Lowered, Memory, Transfer};
use crate::ir::{
    Alu, Builder, NumClass, Op, Rewrite, Scalar, Shader, Slot, Src, SystemValue, Type,
};
use crate::passes::emit::{Emit, append, rewrite_with_prologue};

const MAX_POINT_SIZE: f64 = 1024.0;

/// Which vertex an invocation shades.
struct Vertex {
    index: Src,
    /// False for a restart index.
    exists: Option<Src>,
}

pub(crate) fn lower_vertex_inputs(
    shader: &mut Shader,
    tables: &mut Tables,
    key: &GraphicsKey,
) -> bool {
    let prologue =
        |b: &mut Builder| (key.per_index.map(|fetch| read_index(b, tables, fetch)), tables);
    rewrite_with_prologue(shader, prologue, |b, (vertex, tables), _, inst| {
        let mut word = |b: &mut Builder, value| tables.uniforms.word(b, value);
        Rewrite::Replace(match inst.op {
            Op::System(SystemValue::VertexIndex) => match vertex {
                Some(vertex) => vertex.index,
                None => counted(b, tables, Attribute::VertexId, abi::SystemValue::FirstVertex),
            },
            Op::System(SystemValue::InstanceIndex) => {
                counted(b, tables, Attribute::InstanceId, abi::SystemValue::FirstInstance)
            }
            Op::System(SystemValue::BaseVertex) => word(b, abi::SystemValue::BaseVertex),
            Op::System(SystemValue::BaseInstance) => word(b, abi::SystemValue::BaseInstance),
            Op::System(SystemValue::DrawIndex) => word(b, abi::SystemValue::DrawIndex),
            Op::System(_) => view_index(b, tables, key),
            Op::LoadInput(io) => {
                let value = b.choose(inst.srcs[0], io.count.into(), |b, element| {
                    let location = u32::from(io.location) + element;
                    let by_instance = |fetch: PerIndexFetch| {
                        u64::from(fetch.per_instance_locations) >> location & 1 != 0
                    };
                    let vertex =
                        vertex.as_ref().filter(|_| !key.per_index.is_some_and(by_instance));
                    attribute(b, tables, (location, io.class), vertex)
                });
                let value = value.pick(io.component..io.component + inst.ty.lanes);
                b.resize(value, io.class, inst.ty.scalar.bits())
            }
            _ => match vertex.as_ref().and_then(|vertex| vertex.exists) {
                Some(exists) => return guard_writes(b, inst, |_| exists),
                None => return Rewrite::Keep,
            },
        })
    });
    true
}

fn id(b: &mut Builder, tables: &mut Tables, attribute: Attribute) -> Src {
    let slot = tables.attribute(attribute);
    b.emit(Lowered::Attribute { slot, component: 0, class: NumClass::Signed }, Type::I32, &[])
}

/// One of the hardware's ids, counted from `first` instead of zero.
fn counted(b: &mut Builder, tables: &mut Tables, which: Attribute, first: abi::SystemValue) -> Src {
    let (id, first) = (id(b, tables, which), tables.uniforms.word(b, first));
    b.iadd(id, first)
}

fn read_index(b: &mut Builder, tables: &mut Tables, fetch: PerIndexFetch) -> Vertex {
    let buffer = tables.uniforms.system(b, abi::SystemValue::IndexBuffer, Scalar::I32);
    let (base, bytes) = (b.bitcast(buffer.pick(0..2), Scalar::I64), u64::from(fetch.index_bytes));
    let size = b.alu_imm(Alu::UMax, buffer.lane(2), bytes);
    let count = b.alu_imm(Alu::UDiv, size, bytes);
    let (last, id) = (b.alu_imm(Alu::ISub, count, 1), id(b, tables, Attribute::VertexId));
    let element = b.alu(Alu::UMin, &[id, last]);
    let offset = b.alu_imm(Alu::IMul, element, bytes);

    let transfer = Transfer::new(Memory::Global, bytes as u8);
    let load = Lowered::Load(Transfer { byte: bytes == 1, constant: true, ..transfer });
    let index = b.emit(load, if bytes == 2 { Type::I16 } else { Type::I32 }, &[base, offset]);
    let index = b.convert(Alu::U2U, index, Scalar::I32);
    let exists = fetch.restart.then(|| b.alu_imm(Alu::INe, index, (1 << (8 * bytes)) - 1));
    let base_vertex = tables.uniforms.word(b, abi::SystemValue::BaseVertex);
    Vertex { index: b.iadd(index, base_vertex), exists }
}

/// All four components of an input, for the hardware's vertex or for the given one.
fn attribute(
    b: &mut Builder,
    tables: &mut Tables,
    (location, class): (u32, NumClass),
    vertex: Option<&Vertex>,
) -> Src {
    let ty = class.scalar().x(4);
    let Some(vertex) = vertex else {
        let slot = tables.attribute(Attribute::Vertex { location });
        return b.emit(Lowered::Attribute { slot, component: 0, class }, ty, &[]);
    };
    let last = tables.uniforms.word(b, abi::SystemValue::LastVertex { location });
    let index = b.alu(Alu::UMin, &[vertex.index, last]);
    let (slot, coord) =
        (tables.attribute(Attribute::IndexedVertex { location }), b.bitcast(index, Scalar::I16));
    b.emit(Lowered::ImageLoad { slot, class, volatile: false }, ty, &[coord])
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
    let has_constant_w = b.shader.is_constant(source_lane(&b.shader, position.lane(3)));
    // In units of its limit, 1/w is clamped for free by the instruction that computes it.
    let limit = b.float(Type::F32, abi::MAX_INVERSE_W.into());
    let (scaled, scaled_w) = if has_constant_w {
        let scale = system(b, abi::SystemValue::ViewportScale).pick(0..3);
        (b.fmul(position.pick(0..3), scale), b.fmul(position.lane(3), limit))
    } else {
        // One product serves all four lanes, and need not wait for the reciprocal.
        b.flags.exact = true;
        let factors = system(b, abi::SystemValue::PerspectiveScale);
        let products = b.fmul(position, factors);
        (products.pick(0..3), products.lane(3))
    };
    let fraction = b.alu(Alu::FRcp, &[scaled_w]);
    let fraction = b.fclamp(fraction, -1.0, 1.0);
    let inverse_w = b.fmul(fraction, limit);
    let offset = system(b, abi::SystemValue::ViewportOffset).pick(0..3);
    let window = b.fmad(scaled, if has_constant_w { inverse_w } else { fraction }, offset);
    b.vec(&[window, inverse_w])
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
