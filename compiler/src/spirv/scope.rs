//! The last step of translation: from SPIR-V's rule of dominance to the IR's rule of regions.
//!
//! SPIR-V may use a value after the loop or arm that defines it. Such a value goes through a local.
//! The walk also opens a `block` for every join, and those that nothing breaks from are dropped.

use rustc_hash::FxHashMap;

use crate::ir::{Op, Rewrite, Shader, Src};

pub(super) fn repair(shader: &mut Shader) {
    let idle = idle_markers(shader);
    let escapes = escaping_values(shader, &idle);
    if !idle.contains(&true) && !escapes.contains(&true) {
        return;
    }
    let mut homes = FxHashMap::default();
    shader.rewrite(|b, old, inst| {
        if idle[old.index()] {
            return Rewrite::Remove;
        }
        for src in &mut inst.srcs {
            *src = match homes.get(&src.value) {
                None => continue,
                Some(&Some(local)) => src.through(b.load_local(local)),
                Some(None) => src.through(b.push(b.shader[src.value].clone())),
            };
        }
        if !escapes[old.index()] {
            return Rewrite::Keep;
        }
        let value: Src = b.push(inst.clone());
        // Constants are repeated instead, so that passes see them at once.
        let home = (!matches!(inst.op, Op::Const(_) | Op::Undef)).then(|| b.local(inst.ty, 1));
        if let Some(local) = home {
            b.store_local(local, value);
        }
        homes.insert(value.value, home);
        Rewrite::Replace(value)
    });
}

/// Marks both ends of each block that nothing breaks from.
fn idle_markers(shader: &Shader) -> Vec<bool> {
    let mut idle = vec![false; shader.insts.len()];
    let mut open = Vec::new();
    for (value, inst) in shader.iter() {
        match inst.op {
            Op::Block => {
                idle[value.index()] = true;
                open.push(value);
            }
            Op::Break(target) => idle[target.index()] = false,
            Op::EndBlock => {
                idle[value.index()] = open.pop().is_some_and(|start| idle[start.index()])
            }
            _ => {}
        }
    }
    idle
}

/// Marks the values that are read after their region has ended.
fn escaping_values(shader: &Shader, idle: &[bool]) -> Vec<bool> {
    let mut escapes = vec![false; shader.insts.len()];
    let mut hidden = escapes.clone();
    let (mut visible, mut regions) = (Vec::new(), Vec::new());
    for (value, inst) in shader.iter().filter(|(value, _)| !idle[value.index()]) {
        for src in &inst.srcs {
            escapes[src.value.index()] |= hidden[src.value.index()];
        }
        if inst.op.closes_region() {
            visible
                .drain(regions.pop().unwrap_or(0)..)
                .for_each(|index: usize| hidden[index] = true);
        }
        if inst.op.opens_region() {
            regions.push(visible.len());
        }
        visible.push(value.index());
    }
    escapes
}
