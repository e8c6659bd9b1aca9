//! Packs operations into wider vectors.
//!
//! Two nearby instructions that do the same to lanes of the same values, or to constants, become one.
//! The earlier grows in place, where both sources already exist, and since their readers then share
//! a source too, whole chains merge in the one sweep.

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::widen::has_vector_form;
use crate::ir::lowered::Lowered;
use crate::ir::{Alu, Builder, Flags, Inst, Op, Rewrite, Scalar, Shader, Src, Value};

/// Merging instructions further apart than this would hold registers for too long.
const MAX_DISTANCE: u32 = 64;

/// What two instructions must share: the types of the result and the first source, and each source's
/// value, or `None` for any constant.
type Shape = (Alu, [Scalar; 2], Flags, [Option<Value>; 3]);

pub(crate) fn vectorize(shader: &mut Shader) -> bool {
    let mut growing = FxHashMap::with_capacity_and_hasher(shader.insts.len() / 2, FxBuildHasher);
    let (mut block_start, mut changed) = (0, false);
    let is_folded = find_folded(shader);
    shader.rewrite(|b, value, inst| {
        let position = b.shader.insts.len() as u32;
        if inst.op.is_control() {
            block_start = position;
        }
        let Some(shape) = shape(&b.shader, inst).filter(|_| !is_folded[value.index()]) else {
            return Rewrite::Keep;
        };
        let near = block_start.max(position.saturating_sub(MAX_DISTANCE));
        let partner = growing.get(&shape).filter(|earlier: &&Value| {
            earlier.0 >= near && b.shader[**earlier].ty.lanes + inst.ty.lanes <= 4
        });
        if let Some(&earlier) = partner {
            changed = true;
            return Rewrite::Replace(grow(&mut b.shader, earlier, inst));
        }
        own_constants(b, inst);
        growing.insert(shape, Value(b.shader.insts.len() as u32));
        Rewrite::Keep
    });
    changed
}

/// Flags the last steps of offsets, which are free in the load/store unit as long as they are scalar.
fn find_folded(shader: &Shader) -> Vec<bool> {
    let mut is_folded = vec![false; shader.insts.len()];
    for inst in &shader.insts {
        let mut offset = match inst.op {
            Op::Lowered(Lowered::Load(it) | Lowered::Store(it)) => {
                inst.srcs[it.memory.address_srcs() - 1]
            }
            Op::Lowered(Lowered::Atomic(_, memory)) => inst.srcs[memory.address_srcs() - 1],
            _ => continue,
        };
        while let def @ Inst { op: Op::Alu(Alu::IAdd | Alu::Shl), .. } = &shader[offset.value]
            && def.ty.lanes == 1
            && shader.is_constant(def.srcs[1])
            && !std::mem::replace(&mut is_folded[offset.value.index()], true)
        {
            offset = def.srcs[0];
        }
    }
    is_folded
}

fn shape(shader: &Shader, inst: &Inst) -> Option<Shape> {
    let alu = inst.alu().filter(|&alu| has_vector_form(alu) && inst.ty.lanes < 4)?;
    let is_wide = inst.ty.scalar == Scalar::I64 || inst.srcs[0].scalar() == Scalar::I64;
    let value = |src: &Src| (!shader.is_constant(*src)).then_some(src.value);
    let (scalars, source) =
        ([inst.ty.scalar, inst.srcs[0].scalar()], |at| inst.srcs.get(at).and_then(value));
    (!is_wide).then(|| (alu, scalars, inst.flags, [0, 1, 2].map(source)))
}

/// Gives an instruction constants that nothing else reads, so that they can grow with it.
fn own_constants(b: &mut Builder, inst: &mut Inst) {
    for src in &mut inst.srcs {
        if let Some(bits) = b.shader.constant(*src) {
            *src = b.constant(src.scalar(), &bits[..src.lanes().into()]);
        }
    }
}

/// Adds the lanes of `inst` to an earlier instruction, and gives them.
fn grow(shader: &mut Shader, earlier: Value, inst: &Inst) -> Src {
    let first = shader[earlier].ty.lanes;
    let lanes = first + inst.ty.lanes;
    for (position, &added) in inst.srcs.iter().enumerate() {
        let old = shader[earlier].srcs[position];
        shader[earlier].srcs[position] = match (shader.constant(added), &mut shader[old.value]) {
            (Some(more), Inst { op: Op::Const(bits), ty, .. }) => {
                bits[first.into()..lanes.into()].copy_from_slice(&more[..added.lanes().into()]);
                ty.lanes = lanes;
                shader.src(old.value)
            }
            _ => shader.src(old.value).pick(old.picks().chain(added.picks())),
        };
    }
    shader[earlier].ty.lanes = lanes;
    shader.src(earlier).pick(first..lanes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::{check, check_unchanged};

    #[test]
    fn parallel_chains_merge_with_their_constants() {
        let before = "
            %a: i32 = imul %in.x, %2
            %b: i32 = xor %a, %in.w
            %c: i32x2 = imul %in.zy, %3.xx
            %d: i32x2 = xor %c, %in.xx
            %out: i32x3 = vec %b, %d.x, %d.y";
        let after = "
            %factors: i32x3 = const 2, 3, 3
            %a: i32x3 = imul %in.xzy, %factors
            %b: i32x3 = xor %a, %in.wxx
            %out: i32x3 = vec %b.x, %b.y, %b.z";
        check(vectorize, before, after);
    }

    #[test]
    fn five_lanes_are_too_many() {
        check_unchanged(
            vectorize,
            "%a: i32x3 = not %in.xyz\n%b: i32x2 = not %in.zw\n%out: i32x3 = xor %a, %b.xyx",
        );
    }
}
