//! Finds a home for the locals that are indexed at run time, since registers cannot be.
//!
//! A short array stays in registers, behind selects. Others go to the stack. There a wrong index
//! loads the last element and stores to a spare one after it, so it spoils nothing. The arrays with
//! an element for each of a thread's invocations are interleaved, so that an invocation's values are
//! neighbours.

use crate::ir::{Access, Alu, Builder, Inst, Local, Op, Rewrite, Scalar, Shader, Space};
use crate::passes::emit::Emit;

const MAX_SELECTED_ELEMENTS: u32 = 4;

/// Whether indices can be out of range.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Indices {
    /// They are the application's.
    Wild,
    /// They name one of the thread's invocations.
    Invocations,
}

/// Leaves only locals with constant indices, for `locals_to_ssa`.
pub(crate) fn lower_arrays(shader: &mut Shader, indices: Indices) -> bool {
    let mut indexed = vec![false; shader.locals.len()];
    for inst in &shader.insts {
        if let Op::LoadLocal(id) | Op::StoreLocal { local: id, .. } = inst.op {
            indexed[id.index()] |= shader.constant(inst.srcs[0]).is_none();
        }
    }
    if !indexed.contains(&true) {
        return false;
    }
    let places = match indices {
        Indices::Wild => lay_out_apart(shader, &indexed),
        Indices::Invocations => interleave(shader, &indexed),
    };
    shader.rewrite(|b, _, inst| {
        let (Op::LoadLocal(id) | Op::StoreLocal { local: id, .. }) = inst.op else {
            return Rewrite::Keep;
        };
        let local = b.shader.locals[id.index()];
        match places[id.index()] {
            _ if !indexed[id.index()] => Rewrite::Keep,
            None => select_element(b, local, inst),
            Some(place) => access_stack(b, (local, place), indices, inst),
        }
    })
}

/// Where an array's elements are on the stack.
#[derive(Clone, Copy)]
struct Place {
    start: u32,
    stride: u32,
}

fn lay_out_apart(shader: &mut Shader, indexed: &[bool]) -> Vec<Option<Place>> {
    let place = |(&local, &is_indexed): (&Local, _)| {
        (is_indexed && local.len > MAX_SELECTED_ELEMENTS).then(|| {
            let place =
                Place { start: shader.private_size.next_multiple_of(16), stride: size(local) };
            shader.private_size = place.start + (local.len + 1) * place.stride;
            place
        })
    };
    shader.locals.iter().zip(indexed).map(place).collect()
}

fn interleave(shader: &mut Shader, indexed: &[bool]) -> Vec<Option<Place>> {
    let (mut used, mut count) = (0u32, 0);
    let place = |(&local, &is_indexed): (&Local, &bool)| {
        is_indexed.then(|| {
            let start = used.next_multiple_of(size(local));
            (used, count) = (start + size(local), local.len.max(count));
            start
        })
    };
    let starts: Vec<_> = shader.locals.iter().zip(indexed).map(place).collect();
    let (first, stride) = (shader.private_size.next_multiple_of(16), used.next_multiple_of(16));
    shader.private_size = first + count * stride;
    starts.into_iter().map(|start| Some(Place { start: first + start?, stride })).collect()
}

fn select_element(b: &mut Builder, local: Local, inst: &Inst) -> Rewrite {
    let index = inst.srcs[0];
    let load = |b: &mut Builder, id, element| {
        let element = b.u32(element);
        b.emit(Op::LoadLocal(id), local.ty, &[element])
    };
    match inst.op {
        _ if b.shader.constant(index).is_some() => Rewrite::Keep,
        Op::StoreLocal { local: id, first_lane } => {
            let value = inst.srcs[1];
            for element in 0..local.len {
                let old = load(b, id, element).pick(first_lane..first_lane + value.lanes());
                let chosen = b.alu_imm(Alu::IEq, index, element.into());
                let srcs = [b.u32(element), b.select(chosen, value, old)];
                b.effect(inst.op, &srcs);
            }
            Rewrite::Remove
        }
        Op::LoadLocal(id) => Rewrite::Replace(b.choose(index, local.len, |b, i| load(b, id, i))),
        _ => Rewrite::Keep,
    }
}

fn stored_scalar(local: Local) -> Scalar {
    if local.ty.scalar == Scalar::Bool { Scalar::I32 } else { local.ty.scalar }
}

fn size(local: Local) -> u32 {
    local.ty.with_scalar(stored_scalar(local)).bytes().next_power_of_two()
}

fn access_stack(
    b: &mut Builder,
    (local, Place { start, stride }): (Local, Place),
    indices: Indices,
    inst: &Inst,
) -> Rewrite {
    let scalar = stored_scalar(local);
    let skipped = match inst.op {
        Op::StoreLocal { first_lane, .. } => u32::from(first_lane) * scalar.bytes(),
        _ => 0,
    };
    let fixed = b.shader.splat_constant(inst.srcs[0]).filter(|&index| index < local.len.into());
    let distance = fixed.map_or(stride, |index| index as u32 * stride);
    let align = 1 << (distance | (start + skipped) | 16).trailing_zeros();
    let access = Access::new(Space::Private, align);
    let last = local.len - u32::from(matches!(inst.op, Op::LoadLocal(_)));
    let index = match indices {
        Indices::Wild if fixed.is_none() => b.alu_imm(Alu::UMin, inst.srcs[0], last.into()),
        _ => inst.srcs[0],
    };
    let element = b.alu_imm(Alu::IMul, index, stride.into());
    let address = [b.alu_imm(Alu::IAdd, element, (start + skipped).into())];

    let is_bool = scalar != local.ty.scalar;
    if let Some(&value) = inst.srcs.get(1) {
        let value = if is_bool { b.count(value) } else { value };
        b.store(access, &address, value);
        return Rewrite::Remove;
    }
    let value = b.load(access, local.ty.with_scalar(scalar), &address);
    Rewrite::Replace(if is_bool { b.alu_imm(Alu::INe, value, 0) } else { value })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::after;

    #[test]
    fn the_arrays_of_invocations_are_interleaved_and_have_no_spare_element() {
        let body = "local.i32[len=4]
            local.i32x2[len=4]
            %index: i32 = and %in.x, %3
            store_local.0 %index, %in.y
            store_local.1 %index, %in.zw
            %one: i32 = load_local.0 %index
            %two: i32x2 = load_local.1 %index
            %out: i32x2 = iadd %one.xx, %two";
        let shader = after(|shader| lower_arrays(shader, Indices::Invocations), body);
        assert_eq!(shader.private_size, 4 * 16);
    }

    #[test]
    fn short_arrays_use_selects_and_long_ones_the_stack() {
        for (len, stack_bytes) in [(4, 0), (8, 9 * 16)] {
            let body = format!(
                "local.i32x3[len={len}]
                %index: i32x2 = and %in.xz, %3.xx
                store_local.0 %index.y, %in.wzy
                store_local.0 %index.x, %in.xyz
                store_local.0[first_lane=1] %index.y, %4
                %out: i32x3 = load_local.0 %index.x"
            );
            assert_eq!(
                after(|shader| lower_arrays(shader, Indices::Wild), &body).private_size,
                stack_bytes
            );
        }
    }
}
