//! Moves work down to where it is first needed, in shaders that are short of registers.
//!
//! The back end reorders only within a block, so a result from before a branch holds its register
//! throughout. A load of uniforms follows its readers into an `if`, but never into a loop. Arithmetic
//! moves past a loop that its sources outlive anyway.

use crate::ir::lowered::{Lowered, Memory};
use crate::ir::{Inst, Op, Shader, Value};
use crate::passes::copier::Copier;
use crate::passes::emit::contains;
use crate::passes::flow::Flow;
use crate::passes::pressure::{Pressure, STEPS, is_modifier, life_ends};

/// Readers that lie deeper in constructs are not followed. It bounds the work.
const MAX_DEPTH: usize = 32;

pub(crate) fn sink(shader: &mut Shader) -> bool {
    let is_reason = |inst: &Inst| inst.op.is_loop() || is_fixed_load(shader, inst);
    if !contains(shader, Op::is_control) || !shader.insts.iter().any(is_reason) {
        return false;
    }
    let flow = Flow::new(shader);
    let pressure = Pressure::new(shader, &flow);
    let peak = pressure.peak();
    if peak <= STEPS[0] {
        return false;
    }
    // A load that sinks may lose its partner in a bundle, so it takes more pressure.
    let (mut movable, mut loop_ends) = (Vec::<bool>::with_capacity(shader.insts.len()), Vec::new());
    for (value, inst) in shader.iter() {
        let renames = is_modifier(inst) && movable[inst.srcs[0].value.index()];
        movable.push(renames || peak > STEPS[1] && is_fixed_load(shader, inst));
        loop_ends.extend((inst.op == Op::EndLoop).then_some(value));
    }
    let ends = life_ends(shader, &flow);
    let frees_register = |value: Value, place: Value| {
        let passed = loop_ends[..loop_ends.partition_point(|&end| end < place)].last();
        let outlives =
            |end, src: Value| pressure.sizes[src.index()] == 0 || ends[src.index()] >= end;
        passed.is_some_and(|&end| {
            end > value && shader[value].srcs.iter().all(|src| outlives(end, src.value))
        })
    };

    // The first and last instruction that stays and needs each value.
    let mut readers: Vec<Option<(Value, Value)>> = vec![None; shader.insts.len()];
    let mut moves = Vec::new();
    for value in (0..shader.insts.len() as u32).rev().map(Value) {
        let is_load = movable[value.index()];
        let span = readers[value.index()].filter(|_| is_load || shader[value].alu().is_some());
        let place = span.and_then(|span| latest_place(shader, &flow, value, span));
        let place = place.filter(|&place| is_load || frees_register(value, place));
        moves.extend(place.map(|place| (place, value)));
        movable[value.index()] = place.is_some();
        let at = place.unwrap_or(value);
        for src in &shader[value].srcs {
            let (first, last) = readers[src.value.index()].unwrap_or((at, at));
            readers[src.value.index()] = Some((first.min(at), last.max(at)));
        }
    }
    if moves.is_empty() {
        return false;
    }
    moves.sort_unstable();

    let mut copier = Copier::new(shader);
    let mut pending = moves.iter().peekable();
    for value in (0..movable.len() as u32).map(Value).filter(|value| !movable[value.index()]) {
        while let Some(&(_, moved)) = pending.next_if(|(place, _)| *place == value) {
            copier.copy(moved);
        }
        copier.copy(value);
    }
    *shader = copier.finish();
    true
}

fn is_fixed_load(shader: &Shader, inst: &Inst) -> bool {
    let Op::Lowered(Lowered::Load(transfer)) = inst.op else { return false };
    matches!(transfer.memory, Memory::UniformBuffer(_))
        && !transfer.volatile
        && inst.srcs.iter().all(|&src| shader.is_constant(src))
}

/// The last instruction before which `value` is seen from `first` to `last` and runs no more often.
fn latest_place(
    shader: &Shader,
    flow: &Flow,
    value: Value,
    (first, last): (Value, Value),
) -> Option<Value> {
    let (mut place, mut inner) = (first, first);
    for _ in 0..MAX_DEPTH {
        let Some(construct) = flow.parent(inner).filter(|&construct| construct > value) else {
            return Some(place);
        };
        let middle = flow.next(construct);
        let region_end = if inner <= middle { middle } else { flow.end(construct) };
        if shader[construct].op.is_loop() || last > region_end {
            place = construct;
        }
        inner = construct;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::lowered::Transfer;
    use crate::ir::{Alu, validate};
    use crate::passes::testing::{check, check_unchanged, shader};

    /// The markers that come before the load, when `crowd` more vectors are live beside it.
    fn markers_before_load(crowd: u32, readers: &str) -> Vec<Op> {
        let births = (0..crowd).map(|n| format!("%v{n}: i32x4 = not %in\n"));
        let deaths = (0..crowd).map(|n| format!("store.storage %buffer, %0, %v{n}\n"));
        let (births, deaths): (String, String) = (births.collect(), deaths.collect());
        let mut shader =
            shader(&format!("%u: i32 = clz %4\n{births}{readers}\n{deaths}%out: i32 = not %1"));
        // IR text has no lowered operations.
        let load = shader.insts.iter_mut().find(|inst| inst.alu() == Some(Alu::Clz)).unwrap();
        load.op = Lowered::Load(Transfer::new(Memory::UniformBuffer(1), 4)).into();
        sink(&mut shader);
        validate(&shader).unwrap();
        let before = shader.insts.iter().take_while(|inst| !is_fixed_load(&shader, inst));
        before.map(|inst| inst.op).filter(Op::is_control).collect()
    }

    const READ: &str = "store.storage %buffer, %0, %u";

    #[test]
    fn a_load_enters_the_one_arm_that_reads_it() {
        let one_arm = format!("if %p\nelse\n{READ}\nendif");
        assert_eq!(markers_before_load(8, &one_arm), [Op::If, Op::Else]);
        assert_eq!(markers_before_load(1, &one_arm), []);
        let both_arms = format!("if %q\nelse\nendif\nif %p\n{READ}\nelse\n{READ}\nendif");
        assert_eq!(markers_before_load(8, &both_arms), [Op::If, Op::Else, Op::EndIf]);
    }

    #[test]
    fn arithmetic_passes_a_loop_only_if_its_source_does() {
        let body = |before: &str, after: &str| {
            format!(
                "%a: i32x4 = iadd %in, %in.yzwx
                %b: i32x4 = iadd %in, %in.zwxy
                {before}
                %loop = loop %in, %b
                  %sum: i32x4 = param
                  %other: i32x4 = param
                  %done: bool = ule %4, %sum.x
                  if %done
                    break %loop, %other
                  else
                  endif
                  %next: i32x4 = iadd %sum, %a
                endloop %next, %sum
                %last: i32x4 = param
                {after}
                %out: i32x4 = xor %last, %early"
            )
        };
        check(sink, &body("%early: i32x4 = not %a", ""), &body("", "%early: i32x4 = not %a"));
        check_unchanged(sink, &body("%early: i32x4 = not %b", ""));
    }

    #[test]
    fn a_load_stays_out_of_loops() {
        let body = format!("%loop = loop\nif %p\n{READ}\nbreak %loop\nelse\nendif\nendloop");
        assert_eq!(markers_before_load(8, &body), []);
    }
}
