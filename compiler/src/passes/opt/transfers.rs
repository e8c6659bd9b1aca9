//! Merges loads, and stores, of neighbouring words into one transfer of up to 16 bytes.

use rustc_hash::FxHashMap;

use crate::ir::lowered::{Lowered, Memory, Transfer};
use crate::ir::{Alu, Builder, Effect, Inst, Op, Rewrite, Shader, Src, Type, Value};
use crate::passes::emit::append;

/// Merging loads further apart than this would hold registers for too long.
const MAX_DISTANCE: u32 = 64;

/// An address, with the constant part of its offset apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    memory: Memory,
    base: Option<Src>,
    index: Option<Src>,
    displacement: u32,
}

impl Place {
    /// Where a transfer of 32-bit lanes starts, unless it must stay as it is.
    fn of(shader: &Shader, transfer: Transfer, srcs: &[Src], ty: Type) -> Option<Self> {
        if transfer.volatile || transfer.byte || ty.scalar.bits() != 32 {
            return None;
        }
        let memory = transfer.memory;
        let offset = srcs[memory.address_srcs() - 1];
        let sum = &shader[offset.value];
        let addend = (sum.alu() == Some(Alu::IAdd) && sum.ty.lanes == 1)
            .then(|| shader.splat_constant(sum.srcs[1]));
        let (index, displacement) = match (shader.splat_constant(offset), addend.flatten()) {
            (Some(constant), _) => (None, constant),
            (None, Some(constant)) => (Some(sum.srcs[0]), constant),
            (None, None) => (Some(offset), 0),
        };
        let base = (memory == Memory::Global).then(|| srcs[0]);
        Some(Self { memory, base, index, displacement: displacement as u32 })
    }

    fn after(self, ty: Type) -> Self {
        Self { displacement: self.displacement.wrapping_add(ty.bytes()), ..self }
    }
}

/// A load grows in place when the words after it are loaded too.
pub(crate) fn merge_loads(shader: &mut Shader) -> bool {
    // Each load by where it ends.
    let mut growing: FxHashMap<Place, Value> = FxHashMap::default();
    let (mut last_branch, mut last_write) = (0, 0);
    if !has_several(shader, |op| matches!(op, Op::Lowered(Lowered::Load(_)))) {
        return false;
    }
    shader.rewrite(|b, _, inst| {
        let position = b.shader.insts.len() as u32;
        match inst.op.effect() {
            Effect::Control => last_branch = position,
            Effect::Writes => last_write = position,
            _ => {}
        }
        let Op::Lowered(Lowered::Load(transfer)) = inst.op else { return Rewrite::Keep };
        let Some(place) = Place::of(&b.shader, transfer, &inst.srcs, inst.ty) else {
            return Rewrite::Keep;
        };
        let near = position.saturating_sub(MAX_DISTANCE).max(last_branch);
        let near = if transfer.constant { near } else { near.max(last_write) };
        let partner = growing.remove(&place).filter(|&earlier| {
            let Inst { op: Op::Lowered(Lowered::Load(first)), ty, .. } = b.shader[earlier] else {
                return false;
            };
            // Mesa reads a uniform buffer only within its 16-byte vectors.
            let room = match (first.memory, place.index) {
                (Memory::UniformBuffer(_), None) => {
                    16 - place.displacement.wrapping_sub(ty.bytes()) % 16
                }
                (Memory::UniformBuffer(_), Some(_)) => first.align.into(),
                _ => 16,
            };
            let alike = ty.scalar == inst.ty.scalar && first.constant == transfer.constant;
            earlier.0 >= near && alike && ty.bytes() + inst.ty.bytes() <= room
        });
        growing.insert(place.after(inst.ty), partner.unwrap_or(Value(position)));
        let Some(earlier) = partner else { return Rewrite::Keep };
        let first = b.shader[earlier].ty.lanes;
        b.shader[earlier].ty.lanes += inst.ty.lanes;
        Rewrite::Replace(b.shader.src(earlier).pick(first..first + inst.ty.lanes))
    })
}

/// A store waits until something could see it, in case the next one continues it.
pub(crate) fn merge_stores(shader: &mut Shader) -> bool {
    if !has_several(shader, |op| matches!(op, Op::Lowered(Lowered::Store(_)))) {
        return false;
    }
    let mut waiting: Option<(Inst, Place)> = None;
    let mut changed = false;
    shader.rewrite(|b, _, inst| {
        if matches!(inst.op.effect(), Effect::Pure | Effect::ReadsConstant) {
            return Rewrite::Keep;
        }
        let place = match (inst.op, inst.srcs.last()) {
            (Op::Lowered(Lowered::Store(transfer)), Some(value)) => {
                Place::of(&b.shader, transfer, &inst.srcs, value.ty)
            }
            _ => None,
        };
        let Some(place) = place else {
            flush(b, waiting.take());
            return Rewrite::Keep;
        };
        let last = inst.srcs.len() - 1;
        let value = inst.srcs[last];
        match &mut waiting {
            Some((store, end))
                if *end == place && store.srcs[last].lanes() + value.lanes() <= 4 =>
            {
                let value = b.bitcast(value, store.srcs[last].scalar());
                store.srcs[last] = b.vec(&[store.srcs[last], value]);
                (*end, changed) = (place.after(value.ty), true);
            }
            _ => flush(b, waiting.replace((inst.clone(), place.after(value.ty)))),
        }
        Rewrite::Remove
    });
    append(shader, |b| flush(b, waiting));
    changed
}

fn has_several(shader: &Shader, matches: impl Fn(&Op) -> bool) -> bool {
    shader.insts.iter().filter(|inst| matches(&inst.op)).nth(1).is_some()
}

fn flush(b: &mut Builder, waiting: Option<(Inst, Place)>) {
    if let Some((store, _)) = waiting {
        b.push(store);
    }
}
