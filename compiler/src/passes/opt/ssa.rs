//! Turns locals into SSA values.
//!
//! Each element of a local whose indices are all constant is a variable. With structured control
//! flow no dominance frontier is needed: a construct takes a parameter for each variable that it
//! stores to. Two cheap tests leave most dead ones out, which keeps deep nests linear: nothing is
//! needed after a variable's last load, nor outside the region of a first store that dominates
//! every other access.

use rustc_hash::FxHashMap;

use crate::ir::{Builder, Inst, LocalId, Op, Rewrite, Shader, Src, Srcs, Type, Value};
use crate::passes::flow::Flow;

/// One element of a local.
struct Variable {
    ty: Type,
    /// The constructs that its value never leaves: this many, from the outermost.
    scope: usize,
    /// Where the region of its first access ends.
    region_end: Value,
    last_load: Option<Value>,
}

/// The variables that a construct stores to.
#[derive(Default)]
struct Stored {
    all: Vec<usize>,
    /// Those that may be read after it.
    results: Vec<usize>,
}

struct Plan {
    variables: Vec<Variable>,
    /// For each access, its variable.
    accessed: Vec<Option<usize>>,
    constructs: FxHashMap<Value, Stored>,
}

/// Whether [`locals_to_ssa`] has work to do.
pub(crate) fn can_promote(shader: &Shader) -> bool {
    promotable(shader).is_some()
}

/// Removes every access to the locals that have only constant indices.
pub(crate) fn locals_to_ssa(shader: &mut Shader) -> bool {
    let Some(promoted) = promotable(shader) else { return false };
    let flow = Flow::new(shader);
    let mut plan = find_variables(shader, &flow, &promoted);
    find_stores(shader, &flow, &mut plan);

    let mut state = State { current: vec![None; plan.variables.len()], plan: &plan };
    let mut before_if: Vec<Vec<Option<Src>>> = Vec::new();
    // The new name of each open loop and block, for finding what a `break` leaves.
    let mut targets: FxHashMap<Value, &Stored> = FxHashMap::default();
    let nothing = Stored::default();
    let stored = |construct| plan.constructs.get(&construct).unwrap_or(&nothing);
    let mut open: Vec<&Stored> = Vec::new();

    shader.rewrite(|b, value, inst| match inst.op {
        Op::LoadLocal(_) | Op::StoreLocal { .. } => match plan.accessed[value.index()] {
            Some(variable) => state.access(b, variable, inst),
            None => Rewrite::Keep,
        },
        Op::If => {
            open.push(stored(value));
            before_if.push(stored(value).all.iter().map(|&v| state.current[v]).collect());
            Rewrite::Keep
        }
        Op::Else => {
            let construct = open[open.len() - 1];
            state.pass(b, &construct.results, inst);
            for (&variable, old) in construct.all.iter().zip(before_if.pop().unwrap_or_default()) {
                state.current[variable] = old;
            }
            Rewrite::Keep
        }
        Op::Loop(_) | Op::Block => {
            let carried = if inst.op.is_loop() { &stored(value).all[..] } else { &[] };
            state.pass(b, carried, inst);
            let marker = state.receive(b, carried, inst);
            open.push(stored(value));
            targets.insert(marker.value, stored(value));
            Rewrite::Replace(marker)
        }
        Op::Break(target) => {
            state.pass(b, &targets[&target].results, inst);
            Rewrite::Keep
        }
        Op::EndIf | Op::EndLoop | Op::EndBlock => {
            let construct = open.pop().unwrap_or(&nothing);
            let passed = if inst.op == Op::EndLoop { &construct.all } else { &construct.results };
            state.pass(b, passed, inst);
            construct.all.iter().for_each(|&variable| state.current[variable] = None);
            Rewrite::Replace(state.receive(b, &construct.results, inst))
        }
        _ => Rewrite::Keep,
    });
    true
}

/// The value of each variable at the end of the new shader.
struct State<'a> {
    plan: &'a Plan,
    current: Vec<Option<Src>>,
}

impl State<'_> {
    fn read(&self, b: &mut Builder, variable: usize) -> Src {
        self.current[variable].unwrap_or_else(|| b.undef(self.plan.variables[variable].ty))
    }

    fn access(&mut self, b: &mut Builder, variable: usize, inst: &Inst) -> Rewrite {
        let Op::StoreLocal { first_lane, .. } = inst.op else {
            return Rewrite::Replace(self.read(b, variable));
        };
        let (mut value, lanes) = (inst.srcs[1], self.plan.variables[variable].ty.lanes);
        if value.lanes() < lanes {
            let old = self.read(b, variable);
            let stored = first_lane..first_lane + value.lanes();
            let pick =
                |i| if stored.contains(&i) { value.lane(i - first_lane) } else { old.lane(i) };
            value = b.vec(&(0..lanes).map(pick).collect::<Srcs>());
        }
        self.current[variable] = Some(value);
        Rewrite::Remove
    }

    /// Makes a jump pass the variables, ahead of its own sources.
    fn pass(&self, b: &mut Builder, variables: &[usize], jump: &mut Inst) {
        if !b.has_jumped() && !variables.is_empty() {
            let passed: Srcs = variables.iter().map(|&variable| self.read(b, variable)).collect();
            jump.srcs.insert_from_slice(0, &passed);
        }
    }

    /// Appends a marker and the parameters that receive the variables.
    fn receive(&mut self, b: &mut Builder, variables: &[usize], marker: &Inst) -> Src {
        let marker = b.push(marker.clone());
        for &variable in variables {
            self.current[variable] = Some(b.param(self.plan.variables[variable].ty));
        }
        marker
    }
}

fn local_of(inst: &Inst) -> Option<LocalId> {
    match inst.op {
        Op::LoadLocal(local) | Op::StoreLocal { local, .. } => Some(local),
        _ => None,
    }
}

/// For each local, whether it is accessed and only at constant indices. `None` if none is.
fn promotable(shader: &Shader) -> Option<Vec<bool>> {
    let mut constant = vec![None; shader.locals.len()];
    for inst in &shader.insts {
        if let Some(local) = local_of(inst) {
            *constant[local.index()].get_or_insert(true) &= shader.is_constant(inst.srcs[0]);
        }
    }
    let promoted: Vec<_> = constant.iter().map(|&fixed| fixed == Some(true)).collect();
    promoted.contains(&true).then_some(promoted)
}

fn find_variables(shader: &Shader, flow: &Flow, promoted: &[bool]) -> Plan {
    let accessed = vec![None; shader.insts.len()];
    let mut plan = Plan { variables: Vec::new(), accessed, constructs: FxHashMap::default() };
    let mut by_element = FxHashMap::default();
    let mut region_ends = Vec::new();
    for (value, inst) in shader.iter() {
        if inst.op.closes_region() {
            region_ends.pop();
        }
        if inst.op.opens_region() {
            region_ends.push(flow.next(value));
        }
        let Some(id) = local_of(inst).filter(|id| promoted[id.index()]) else { continue };
        let local = shader.locals[id.index()];
        // Beyond the array, a load takes the last element and a store one that nothing reads.
        let last = local.len.saturating_sub(matches!(inst.op, Op::LoadLocal(_)).into());
        let element = shader.splat_constant(inst.srcs[0]).unwrap_or(0).min(last.into());
        let index = *by_element.entry((id, element)).or_insert_with(|| {
            let overwrites = inst.srcs.get(1).is_some_and(|stored| stored.ty == local.ty);
            plan.variables.push(Variable {
                ty: local.ty,
                scope: if overwrites { region_ends.len() } else { 0 },
                region_end: region_ends.last().copied().unwrap_or(Value(u32::MAX)),
                last_load: None,
            });
            plan.variables.len() - 1
        });
        plan.accessed[value.index()] = Some(index);
        let variable = &mut plan.variables[index];
        if value > variable.region_end {
            variable.scope = 0;
        }
        // A partial store reads the lanes that it keeps.
        if inst.srcs.get(1).is_none_or(|stored| stored.ty != local.ty) {
            variable.last_load = Some(value);
        }
    }
    plan
}

fn find_stores(shader: &Shader, flow: &Flow, plan: &mut Plan) {
    // Each open construct, and the depth of the innermost loop that strictly encloses it.
    let mut open: Vec<(Value, usize)> = Vec::new();
    let mut last_store = vec![None; plan.variables.len()];
    // The end of a construct after which nothing loads the variable. No later store matters.
    let mut dead_after = vec![None; plan.variables.len()];
    for (value, inst) in shader.iter() {
        match inst.op {
            Op::If | Op::Loop(_) | Op::Block => {
                let loop_depth = open.last().map_or(0, |&(parent, depth)| {
                    if shader[parent].op.is_loop() { open.len() } else { depth }
                });
                open.push((value, loop_depth));
            }
            Op::EndIf | Op::EndLoop | Op::EndBlock => _ = open.pop(),
            Op::StoreLocal { .. } => {
                let Some(index) = plan.accessed[value.index()] else { continue };
                if dead_after[index].is_some_and(|end| value > end) {
                    continue;
                }
                let variable = &plan.variables[index];
                let previous = last_store[index].replace(value);
                let Some(last_load) = variable.last_load else { continue };
                for &(construct, loop_depth) in open[variable.scope..].iter().rev() {
                    if previous > Some(construct) {
                        break;
                    }
                    let stored = plan.constructs.entry(construct).or_default();
                    stored.all.push(index);
                    let repeats = loop_depth > variable.scope;
                    if repeats || last_load > flow.end(construct) {
                        stored.results.push(index);
                    } else {
                        dead_after[index] = Some(flow.end(construct));
                        break;
                    }
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::passes::testing::{check, check_unchanged};

    #[test]
    fn an_arm_that_does_not_store_passes_the_old_value() {
        let before = "
            local.i32
            store_local.0 %0, %in.x
            if %p
              store_local.0 %0, %in.y
            else
            endif
            %out: i32 = load_local.0 %0";
        let after = "
            if %p
            else %in.y
            endif %in.x
            %out: i32 = param";
        check(locals_to_ssa, before, after);
    }

    #[test]
    fn a_loop_carries_what_it_stores_and_breaks_pass_it_on() {
        let before = "
            local.i32[len=2]
            store_local.0 %1, %0
            %loop = loop
              %i: i32 = load_local.0 %1
              %next: i32 = iadd %i, %2
              store_local.0 %1, %next
              %done: bool = ult %in.x, %next
              if %done
                break %loop
              else
              endif
            endloop
            %out: i32 = load_local.0 %1";
        let after = "
            %loop = loop %0
              %i: i32 = param
              %next: i32 = iadd %i, %2
              %done: bool = ult %in.x, %next
              if %done
                break %loop, %next
              else
              endif
            endloop %next
            %out: i32 = param";
        check(locals_to_ssa, before, after);
    }

    #[test]
    fn a_value_that_nothing_loads_does_not_leave_its_region() {
        let before = "
            local.i32
            store_local.0 %0, %in.x
            %old: i32 = load_local.0 %0
            %out: i32 = not %old
            if %p
              %x: i32 = not %in.y
              store_local.0 %0, %x
            else
            endif
            %loop = loop
              store_local.0 %0, %1
              break %loop
            endloop";
        check(locals_to_ssa, before, "%out: i32 = not %in.x");
    }

    #[test]
    fn a_loop_does_not_carry_a_dead_store_out_of_its_region() {
        let before = "
            local.i32
            store_local.0 %0, %in.x
            %old: i32 = load_local.0 %0
            %out: i32 = not %old
            if %p
              if %p
                store_local.0 %0, %1
              else
              endif
              %x: i32 = not %in.y
              store_local.0 %0, %x
            else
            endif
            %loop = loop
              store_local.0 %0, %1
              break %loop
            endloop";
        check(locals_to_ssa, before, "%out: i32 = not %in.x");
    }

    #[test]
    fn a_partial_store_keeps_the_other_lanes() {
        let before = "
            local.i32x3
            store_local.0 %0, %in.xyz
            store_local.0[first_lane=1] %0, %4
            %out: i32x3 = load_local.0 %0";
        check(locals_to_ssa, before, "%out: i32x3 = vec %in.x, %4, %in.z");
    }

    #[test]
    fn an_array_with_a_run_time_index_stays() {
        let body = "
            local.i32[len=8]
            store_local.0 %in.x, %4
            %out: i32 = load_local.0 %in.x";
        check_unchanged(locals_to_ssa, body);
    }
}
