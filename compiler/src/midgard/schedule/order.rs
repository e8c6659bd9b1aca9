//! Puts each block's instructions in an order that needs few registers. Spilling works on that
//! order, and bundling falls back to it when registers run short.

use super::graph::{Graph, Node};
use crate::midgard::liveness::{LiveSet, Liveness};
use crate::midgard::mir::{Inst, Program};
use crate::midgard::view::RegMap;

/// How many of the last ready instructions are weighed at each step.
const CHOICES: usize = 24;
/// A block that needs no more units than this fits the fewest registers as it is.
const HARMLESS: u32 = 24;

pub(in crate::midgard) fn order_for_pressure(program: &mut Program, liveness: &Liveness) {
    let mut history = None;
    let mut live = LiveSet::new(program.regs);
    for (block, live_out) in program.blocks.iter_mut().zip(&liveness.live_out) {
        let given = live.peak(live_out, block.insts.iter().rev());
        if given <= HARMLESS {
            continue;
        }
        let graph =
            Graph::new(&block.insts, history.get_or_insert_with(|| RegMap::new(program.regs)));
        live.reset(live_out);
        if let Some(order) = greedy(&block.insts, &graph, &mut live, given) {
            let mut insts: Vec<_> = block.insts.drain(..).map(Some).collect();
            block.insts.extend(order.iter().rev().filter_map(|&node| insts[node].take()));
        }
    }
}

/// An order chosen backwards: each time the last instruction that ends more than it begins, or
/// failing that, as much. `None` if that needs over `most` units.
fn greedy(insts: &[Inst], graph: &Graph, live: &mut LiveSet, most: u32) -> Option<Vec<Node>> {
    let mut waiting = graph.after.clone();
    let mut ready: Vec<Node> = (0..insts.len()).filter(|&node| waiting[node] == 0).collect();
    let mut order = Vec::with_capacity(insts.len());
    while let Some(last) = ready.len().checked_sub(1) {
        let mut best = (last, 1);
        for position in (0..=last).rev().take(CHOICES) {
            let inst = &insts[ready[position]];
            let growth = if inst.ends_block() { -1 } else { live.growth(inst) };
            if growth < best.1 {
                best = (position, growth);
            }
            if growth < 0 {
                break;
            }
        }
        let node = ready.remove(best.0);
        order.push(node);
        live.step_back(&insts[node]);
        if live.pressure > most {
            return None;
        }
        for &other in &graph.before[node] {
            waiting[other] -= 1;
            if waiting[other] == 0 {
                ready.insert(ready.partition_point(|&earlier| earlier < other), other);
            }
        }
    }
    Some(order)
}
