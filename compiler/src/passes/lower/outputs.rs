//! Gathers a shader's outputs at its end.
//!
//! A shader may store an output many times, in parts, and read it back. The chip wants each written
//! once, so they become locals, and what those hold at the end is what gets linked or written out.

use std::collections::BTreeMap;

use crate::ir::{Alu, Builder, Io, LocalId, NumClass, Op, Rewrite, Scalar, Shader, Slot, Src};
use crate::passes::emit::{Emit, append};

/// An output's name, without the component.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Name {
    pub(super) slot: Slot,
    pub(super) location: u8,
    pub(super) second_source: bool,
}

impl Name {
    pub(super) const fn new(slot: Slot, location: u8) -> Self {
        Self { slot, location, second_source: false }
    }

    fn of(io: Io, element: u32) -> Self {
        Self {
            slot: io.slot,
            location: io.location + element as u8,
            second_source: io.second_source,
        }
    }
}

/// The final 32-bit value of each component that a shader may have stored to.
#[derive(Clone, Default)]
pub(crate) struct Outputs(pub(super) BTreeMap<Name, [Option<Src>; 4]>);

impl Outputs {
    pub(super) fn scalar(&self, slot: Slot, location: u8) -> Option<Src> {
        self.0.get(&Name::new(slot, location))?[0]
    }

    /// All four components, as bits of type `scalar`. Those never stored are zero.
    pub(super) fn vector(&self, b: &mut Builder, name: Name, scalar: Scalar) -> Option<Src> {
        let lanes = self.0.get(&name)?.map(|lane| match lane {
            Some(lane) => b.bitcast(lane, scalar),
            None => b.splat(scalar.x(1), 0),
        });
        Some(b.vec(&lanes))
    }
}

/// Leaves one store for each component, at the end. Run `locals_to_ssa` afterwards.
pub(crate) fn gather_outputs(shader: &mut Shader) -> bool {
    let mut locals: BTreeMap<(Name, Scalar), LocalId> = BTreeMap::new();
    let is_output = |op: &Op| matches!(op, Op::LoadOutput(_) | Op::StoreOutput(_));
    let changed = shader.rewrite_if_any(is_output, |b, _, inst| {
        let mut local = |b: &mut Builder, io, element, scalar: Scalar| {
            let scalar = if scalar.is_float() { Scalar::F32 } else { Scalar::I32 };
            *locals
                .entry((Name::of(io, element), scalar))
                .or_insert_with(|| b.local(scalar.x(4), 1))
        };
        match inst.op {
            Op::LoadOutput(io) => {
                let value = b.choose(inst.srcs[0], io.count.into(), |b, element| {
                    let local = local(b, io, element, inst.ty.scalar);
                    b.load_local(local).pick(io.component..io.component + inst.ty.lanes)
                });
                Rewrite::Replace(b.resize(value, io.class, inst.ty.scalar.bits()))
            }
            Op::StoreOutput(io) => {
                let (value, index) = (b.resize(inst.srcs[0], io.class, 32), inst.srcs[1]);
                let known = b.shader.splat_constant(index);
                for element in
                    (0..io.count.into()).filter(|&i| known.is_none_or(|k| k == u64::from(i)))
                {
                    let local = local(b, io, element, value.scalar());
                    let mut stored = value;
                    if known.is_none() {
                        let old =
                            b.load_local(local).pick(io.component..io.component + value.lanes());
                        let chosen = b.alu_imm(Alu::IEq, index, element.into());
                        stored = b.select(chosen, value, old);
                    }
                    let srcs = [b.u32(0), stored];
                    b.effect(Op::StoreLocal { local, first_lane: io.component }, &srcs);
                }
                Rewrite::Remove
            }
            _ => Rewrite::Keep,
        }
    });
    append(shader, |b| {
        for ((name, scalar), local) in locals {
            let Name { slot, location, second_source } = name;
            let class = if scalar.is_float() { NumClass::Float } else { NumClass::Unsigned };
            let value = b.load_local(local);
            for component in 0..4 {
                let io = Io { slot, component, second_source, ..Io::generic(location, class) };
                b.store_output(io, value.lane(component));
            }
        }
    });
    changed
}

/// Removes the stores that [`gather_outputs`] left. The result holds while the shader only grows.
pub(crate) fn take_outputs(shader: &mut Shader) -> Outputs {
    let mut outputs = Outputs::default();
    shader.rewrite(|b, _, inst| {
        let Op::StoreOutput(io) = inst.op else { return Rewrite::Keep };
        let value = source_lane(&b.shader, inst.srcs[0]);
        if b.shader[value.value].op != Op::Undef {
            outputs.0.entry(Name::of(io, 0)).or_default()[usize::from(io.component)] = Some(value);
        }
        Rewrite::Remove
    });
    outputs
}

/// Where one lane comes from, past any `vec`.
pub(super) fn source_lane(shader: &Shader, mut lane: Src) -> Src {
    while shader[lane.value].op == Op::Vec {
        lane = shader[lane.value].srcs[usize::from(lane.swizzle.get(0))];
    }
    lane
}
