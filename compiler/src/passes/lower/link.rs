//! Links varyings: only what the fragment shader reads is stored, packed into few vectors.
//!
//! A constant output is moved into the fragment shader, and equal outputs share a place. A location
//! is never split, so a load of it stays one load.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::outputs::{Name, Outputs};
use crate::abi::{Varying, VaryingLayout, VaryingType};
use crate::ir::lowered::Lowered;
use crate::ir::{
    Alu, Builder, Interpolation, Io, NumClass, Op, Rewrite, Scalar, Shader, Slot, Src, Srcs,
};
use crate::passes::emit::{Emit, append};

// Locations of the compiler's own varyings, past any that a shader may use.
pub(super) const CLIP_DISTANCES: u8 = 128;
pub(super) const CULL_DISTANCES: u8 = 144;
pub(super) const CULL_FLAGS: u8 = 160;
pub(super) const DEPTH_DISTANCES: u8 = 176;
pub(super) const CLIP_W: u8 = 177;
pub(super) const RELAYED: u8 = 178;

/// The fragment shader's varying table.
#[derive(Clone, Default)]
pub(crate) struct FragmentTable(Vec<Varying>);

impl FragmentTable {
    pub(super) fn slot(&mut self, varying: Varying) -> u8 {
        let slot = self.0.iter().position(|&other| other == varying).unwrap_or(self.0.len());
        if slot == self.0.len() {
            self.0.push(varying);
        }
        slot as u8
    }
}

/// How the fragment shader reads one location.
#[derive(Clone, Copy)]
struct Input {
    components: u8,
    /// The components that want the vertex's value times `w`.
    linear: u8,
    kind: VaryingType,
    flat: bool,
    /// A run-time index may reach it, so it has a record of its own, with its components in place.
    indexed: bool,
}

/// One component that the vertex shader stores.
#[derive(Clone, Copy, PartialEq)]
struct Lane {
    value: Option<Src>,
    linear: bool,
}

/// A record of both tables.
struct Record {
    kind: VaryingType,
    flat: bool,
    indexed: bool,
    lanes: Vec<Lane>,
}

/// Where the fragment shader finds a component.
#[derive(Clone, Copy)]
enum Source {
    Constant(u64),
    Record { record: usize, lane: u8 },
}

/// Stores the vertex shader's varyings after the records in `vertex_table`, and lowers the
/// fragment shader's loads.
pub(crate) fn link_varyings(
    (vertex, outputs, mut vertex_table): (&mut Shader, &Outputs, Vec<Varying>),
    (fragment, FragmentTable(mut fragment_table)): (&mut Shader, FragmentTable),
) -> VaryingLayout {
    let w = outputs.0.get(&Name::new(Slot::Position, 0)).and_then(|position| position[3]);
    let w = w.unwrap_or_else(|| append(vertex, |b| b.f32(1.0)));
    let (records, sources) =
        assign(vertex, &inputs(fragment), |location, component| match location {
            CLIP_W => Some(w),
            _ => outputs.0.get(&Name::new(Slot::Generic, location))?[usize::from(component)],
        });

    let first_slot = fragment_table.len();
    let mut stride = 0;
    append(vertex, |b| {
        for record in &records {
            let lanes: Srcs =
                record.lanes.iter().map(|lane| lane.emit(b, record.kind, w)).collect();
            let value = b.vec(&lanes);
            b.effect(Lowered::StoreVarying { slot: vertex_table.len() as u8 }, &[value]);
            let (kind, components) = (record.kind, lanes.len() as u32);
            let varying = Varying::General { offset: stride, kind, components };
            vertex_table.push(varying);
            fragment_table.push(varying);
            stride += (components * kind.bytes()).next_multiple_of(4);
        }
    });

    fragment.rewrite(|b, _, inst| {
        let Op::LoadInput(io) = inst.op else { return Rewrite::Keep };
        b.flags = inst.flags;
        let known = b.shader.splat_constant(inst.srcs[0]);
        let location =
            io.location + known.map_or(0, |index| index.min((io.count - 1).into()) as u8);
        let index =
            known.is_none().then(|| b.alu_imm(Alu::UMin, inst.srcs[0], (io.count - 1).into()));
        let mut loaded = None;
        let lanes = (io.component..io.component + inst.ty.lanes).map(|component| {
            match sources.get(&(location, component)).copied().unwrap_or(Source::Constant(0)) {
                Source::Constant(bits) => b.splat(io.class.scalar().x(1), bits),
                Source::Record { record, lane } => {
                    let (slot, lanes) =
                        ((first_slot + record) as u8, records[record].lanes.len() as u8);
                    loaded.get_or_insert_with(|| load(b, io, slot, lanes, index)).lane(lane)
                }
            }
        });
        let lanes: Srcs = lanes.collect();
        let value = b.vec(&lanes);
        Rewrite::Replace(b.resize(value, io.class, inst.ty.scalar.bits()))
    });
    VaryingLayout { stride, vertex: vertex_table, fragment: fragment_table }
}

fn load(b: &mut Builder, io: Io, slot: u8, lanes: u8, index: Option<Src>) -> Src {
    let (class, flat) = (stored_class(io), io.interpolation == Interpolation::Flat);
    let load = Lowered::Varying { slot, component: 0, class, flat, sampling: io.sampling };
    let bits = b.emit(load, class.scalar().x(lanes), index.as_slice());
    b.bitcast(bits, io.class.scalar())
}

/// As in Mesa, whatever is not interpolated travels as unsigned words.
fn stored_class(io: Io) -> NumClass {
    let is_interpolated = io.class == NumClass::Float && io.interpolation != Interpolation::Flat;
    if is_interpolated { NumClass::Float } else { NumClass::Unsigned }
}

fn inputs(fragment: &Shader) -> BTreeMap<u8, Input> {
    let mut read = vec![0; fragment.insts.len()];
    for src in fragment.insts.iter().flat_map(|inst| &inst.srcs) {
        read[src.value.index()] |= src.read_mask();
    }
    let mut inputs = BTreeMap::new();
    for (value, inst) in fragment.iter() {
        let Op::LoadInput(io) = inst.op else { continue };
        let flat = io.interpolation == Interpolation::Flat;
        let narrow = inst.flags.relaxed || inst.ty.scalar == Scalar::F16;
        let kind = match stored_class(io) {
            NumClass::Float if narrow => VaryingType::F16,
            NumClass::Float => VaryingType::F32,
            _ => VaryingType::U32,
        };
        let known =
            fragment.splat_constant(inst.srcs[0]).map(|i| i.min((io.count - 1).into()) as u8);
        let components = read[value.index()] << io.component;
        for element in known.map_or(0..io.count, |element| element..element + 1) {
            let fresh = Input { components: 0, linear: 0, kind, flat, indexed: false };
            let input = inputs.entry(io.location + element).or_insert(fresh);
            input.components |= components;
            if io.interpolation == Interpolation::NoPerspective {
                input.linear |= components;
            }
            input.kind = input.kind.min(kind);
            input.indexed |= known.is_none();
        }
    }
    inputs
}

/// Packs the inputs, the widest first, each into the first record of its kind with room.
fn assign(
    vertex: &Shader,
    inputs: &BTreeMap<u8, Input>,
    output: impl Fn(u8, u8) -> Option<Src>,
) -> (Vec<Record>, BTreeMap<(u8, u8), Source>) {
    let mut order: Vec<_> = inputs.iter().collect();
    order.sort_by_key(|(_, input)| {
        Reverse(if input.indexed { 5 } else { input.components.count_ones() })
    });
    let (mut records, mut sources) = (Vec::<Record>::new(), BTreeMap::new());
    for (&location, &Input { components, linear, kind, flat, indexed }) in order {
        let mut stored = Vec::new();
        for component in (0..4).filter(|component| indexed || components >> component & 1 != 0) {
            let lane =
                Lane { value: output(location, component), linear: linear >> component & 1 != 0 };
            let constant = lane.value.map_or(Some(0), |value| vertex.splat_constant(value));
            match constant.filter(|_| !indexed && !lane.linear) {
                Some(bits) => _ = sources.insert((location, component), Source::Constant(bits)),
                None => stored.push((component, lane)),
            }
        }
        if stored.is_empty() {
            continue;
        }
        let fits = |record: &Record| {
            let new = stored.iter().filter(|(_, lane)| !record.lanes.contains(lane)).count();
            (record.kind, record.flat, record.indexed) == (kind, flat, false)
                && record.lanes.len() + new <= 4
        };
        let record = records.iter().position(fits).filter(|_| !indexed).unwrap_or_else(|| {
            records.push(Record { kind, flat, indexed, lanes: Vec::new() });
            records.len() - 1
        });
        let lanes = &mut records[record].lanes;
        for (component, lane) in stored {
            let shared = lanes.iter().position(|other| *other == lane).filter(|_| !indexed);
            let position = shared.unwrap_or_else(|| {
                lanes.push(lane);
                lanes.len() - 1
            });
            sources.insert((location, component), Source::Record { record, lane: position as u8 });
        }
    }
    (records, sources)
}

impl Lane {
    fn emit(self, b: &mut Builder, kind: VaryingType, w: Src) -> Src {
        let is_float = matches!(kind, VaryingType::F32 | VaryingType::F16);
        let scalar = if is_float { Scalar::F32 } else { Scalar::I32 };
        let Some(value) = self.value else { return b.splat(scalar.x(1), 0) };
        let value = b.bitcast(value, scalar);
        if self.linear && is_float { b.fmul(value, w) } else { value }
    }
}
