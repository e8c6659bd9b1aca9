//! The records in which vertices and patches pass from one front stage to the next.

use std::collections::{BTreeMap, BTreeSet};

use crate::ir::lowered::{Lowered, Memory, Transfer};
use crate::ir::{Alu, Builder, Inst, Io, LocalId, Op, Scalar, Shader, Slot, Src, Type};
use crate::passes::emit::Emit;

pub(crate) const VECTOR: Type = Scalar::I32.x(4);
const VECTOR_BYTES: u32 = VECTOR.bytes();

/// Four words of a record: a location, or four elements of a built-in array of scalars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Name {
    pub(crate) slot: Slot,
    pub(super) vector: u8,
}

fn is_array_of_scalars(slot: Slot) -> bool {
    use Slot::*;
    matches!(slot, ClipDistance | CullDistance | TessLevelOuter | TessLevelInner)
}

impl Name {
    pub(crate) const fn of(slot: Slot) -> Self {
        Self { slot, vector: 0 }
    }

    /// The vector that holds an element of `io`, and the lane where that starts.
    pub(crate) fn at(io: Io, element: u8) -> (Self, u8) {
        let place = io.location + element;
        match is_array_of_scalars(io.slot) {
            true => (Self { slot: io.slot, vector: place / 4 }, place % 4),
            false => (Self { slot: io.slot, vector: place }, io.component),
        }
    }
}

/// The elements of `io` that `index` may name.
pub(super) fn elements(shader: &Shader, io: Io, index: Src) -> std::ops::Range<u8> {
    let known = shader.splat_constant(index).map(|it| it.min((io.count - 1).into()) as u8);
    known.map_or(0..io.count, |element| element..element + 1)
}

/// Vectors, each with a bit for the lanes that matter.
pub(crate) type Lanes = BTreeMap<Name, u8>;

/// What is reached by the accesses that `select` picks out. It gives the `Io` of each.
pub(crate) fn accessed(shader: &Shader, select: impl Fn(&Inst) -> Option<Io>) -> Lanes {
    let mut all = Lanes::new();
    for (inst, io) in shader.insts.iter().filter_map(|inst| Some((inst, select(inst)?))) {
        let (ty, index) = match inst.op {
            Op::StoreOutput(_) => (inst.srcs[0].ty, inst.srcs[1]),
            _ => (inst.ty, inst.srcs[0]),
        };
        for (name, lane) in elements(shader, io, index).map(|element| Name::at(io, element)) {
            *all.entry(name).or_default() |= ((1 << ty.lanes) - 1) << lane & 0xf;
        }
    }
    all
}

/// What a shader stores for each vertex.
pub(crate) fn written(shader: &Shader) -> Lanes {
    accessed(shader, |inst| match inst.op {
        Op::StoreOutput(io) if !io.patch => Some(io),
        _ => None,
    })
}

/// The vectors of a record, in order. So an array that is there whole is contiguous.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout(pub(crate) BTreeSet<Name>);

impl Layout {
    pub(crate) fn stride(&self) -> u32 {
        self.0.len() as u32 * VECTOR_BYTES
    }

    pub(crate) fn offset(&self, name: Name) -> Option<u32> {
        self.0.contains(&name).then(|| self.0.range(..name).count() as u32 * VECTOR_BYTES)
    }
}

pub(crate) fn load_words(b: &mut Builder, base: Src, offset: Src, ty: Type) -> Src {
    let align = if ty == VECTOR { 16 } else { 4 };
    let transfer = Transfer { constant: true, ..Transfer::new(Memory::Global, align) };
    b.emit(Lowered::Load(transfer), ty, &[base, offset])
}

pub(crate) fn store_words(b: &mut Builder, base: Src, offset: Src, value: Src, align: u8) {
    b.effect(Lowered::Store(Transfer::new(Memory::Global, align)), &[base, offset, value]);
}

/// An output's value as 32-bit words.
fn to_words(b: &mut Builder, io: Io, value: Src) -> Src {
    let wide = b.resize(value, io.class, 32);
    b.bitcast(wide, Scalar::I32)
}

fn from_words(b: &mut Builder, io: Io, words: Src, ty: Type) -> Src {
    let wide = b.bitcast(words, if ty.scalar.is_float() { Scalar::F32 } else { Scalar::I32 });
    b.resize(wide, io.class, ty.scalar.bits())
}

/// One record in memory.
#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    layout: &'a Layout,
    base: Src,
    start: Src,
}

impl<'a> Record<'a> {
    pub(super) fn new(b: &mut Builder, layout: &'a Layout, base: Src, number: Src) -> Self {
        Self { layout, base, start: b.alu_imm(Alu::IMul, number, layout.stride().into()) }
    }

    fn offset(self, b: &mut Builder, name: Name, lane: u8) -> Src {
        let offset = self.layout.offset(name).expect("a layout has all that is accessed");
        b.alu_imm(Alu::IAdd, self.start, (offset + 4 * u32::from(lane)).into())
    }

    /// Where the element of `io` at `index` starts. An index beyond the array names its last.
    fn element(self, b: &mut Builder, io: Io, index: Src) -> Src {
        let elements = elements(&b.shader, io, index);
        let (name, lane) = Name::at(io, elements.start);
        let first = self.offset(b, name, lane);
        let index = b.alu_imm(Alu::UMin, index, elements.len() as u64 - 1);
        let step = if is_array_of_scalars(io.slot) { 4 } else { VECTOR_BYTES };
        let further = b.alu_imm(Alu::IMul, index, step.into());
        b.iadd(further, first)
    }

    pub(super) fn vector(self, b: &mut Builder, name: Name) -> Src {
        let offset = self.offset(b, name, 0);
        load_words(b, self.base, offset, VECTOR)
    }

    /// Stands for a load of an input or an output.
    pub(super) fn load(self, b: &mut Builder, io: Io, load: &Inst) -> Src {
        let (offset, ty) = (self.element(b, io, load.srcs[0]), Scalar::I32.x(load.ty.lanes));
        let words = match load.op {
            Op::LoadInput(_) => load_words(b, self.base, offset, ty),
            _ => b.emit(Lowered::Load(Transfer::new(Memory::Global, 4)), ty, &[self.base, offset]),
        };
        from_words(b, io, words, load.ty)
    }

    /// Stands for a store of an output, and leaves the other lanes to other invocations.
    pub(super) fn store(self, b: &mut Builder, io: Io, store: &Inst) {
        let (offset, words) = (self.element(b, io, store.srcs[1]), to_words(b, io, store.srcs[0]));
        store_words(b, self.base, offset, words, 4);
    }
}

/// The outputs of the vertex that an invocation is making, in variables.
pub(super) struct Held(BTreeMap<Name, (LocalId, u8)>);

impl Held {
    pub(super) fn new(b: &mut Builder, written: Lanes) -> Self {
        Self(written.into_iter().map(|(name, lanes)| (name, (b.local(VECTOR, 1), lanes))).collect())
    }

    fn words(&self, b: &mut Builder, io: Io, element: u8, lanes: u8) -> Src {
        let (name, first) = Name::at(io, element);
        match self.0.get(&name) {
            Some(&(local, _)) => b.load_local(local).pick(first..first + lanes),
            None => b.undef(Scalar::I32.x(lanes)),
        }
    }

    pub(super) fn load(&self, b: &mut Builder, io: Io, load: &Inst) -> Src {
        let element = |b: &mut Builder, element| self.words(b, io, element as u8, load.ty.lanes);
        let words = b.choose(load.srcs[0], io.count.into(), element);
        from_words(b, io, words, load.ty)
    }

    pub(super) fn store(&self, b: &mut Builder, io: Io, store: &Inst) {
        let (words, index) = (to_words(b, io, store.srcs[0]), store.srcs[1]);
        let elements = elements(&b.shader, io, index);
        for element in elements.clone() {
            let ((name, first_lane), mut new) = (Name::at(io, element), words);
            if elements.len() > 1 {
                let old = self.words(b, io, element, words.lanes());
                let is_chosen = b.alu_imm(Alu::IEq, index, element.into());
                new = b.select(is_chosen, words, old);
            }
            let srcs = [b.u32(0), new];
            b.effect(Op::StoreLocal { local: self.0[&name].0, first_lane }, &srcs);
        }
    }

    /// Takes those of `other`'s values that it has too.
    pub(super) fn copy(&self, b: &mut Builder, other: &Self) {
        for (name, &(local, _)) in &self.0 {
            if let Some(&(from, _)) = other.0.get(name) {
                let words = b.load_local(from);
                b.store_local(local, words);
            }
        }
    }

    /// Writes those to `record` that it has room for and that are `wanted`.
    pub(super) fn flush(&self, b: &mut Builder, record: Record, wanted: impl Fn(Name) -> bool) {
        for (&name, &(local, lanes)) in &self.0 {
            if record.layout.0.contains(&name) && wanted(name) {
                let (offset, end) = (record.offset(b, name, 0), u8::BITS - lanes.leading_zeros());
                let words = b.load_local(local).pick(0..end as u8);
                store_words(b, record.base, offset, words, 16);
            }
        }
    }
}
