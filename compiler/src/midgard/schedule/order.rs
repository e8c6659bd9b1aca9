//! Puts each block's instructions in an order that needs few registers. Spilling works on that
//! order, and bundling falls back to it when registers run short.

use std::cmp::Reverse;

use super::graph::{Graph, Node};
use crate::midgard::liveness::{LiveList, LiveSet, Liveness};
use crate::midgard::mir::{Inst, Program};
use crate::midgard::view::RegMap;

/// How many of the last ready instructions are weighed at each step.
const CHOICES: usize = 24;

/// Returns the most units that are live at once afterwards.
pub(in crate::midgard) fn order_for_pressure(program: &mut Program, liveness: &Liveness) -> u32 {
    let mut history = RegMap::new(program.regs);
    let mut live = LiveSet::new(program.regs);
    let mut peak = 0;
    for (block, live_out) in program.blocks.iter_mut().zip(&liveness.live_out) {
        let given = live.peak(live_out, block.insts.iter().rev());
        let graph = Graph::new(&block.insts, &mut history);
        let order = greedy(&block.insts, &graph, live_out, &mut live);
        let found = live.peak(live_out, order.iter().map(|&node| &block.insts[node]));
        if found <= given {
            let mut insts: Vec<_> = block.insts.drain(..).map(Some).collect();
            block.insts.extend(order.iter().rev().filter_map(|&node| insts[node].take()));
        }
        peak = peak.max(found.min(given));
    }
    peak
}

/// From the last instruction to the first, each time the one that adds the fewest live units.
fn greedy(insts: &[Inst], graph: &Graph, live_out: &LiveList, live: &mut LiveSet) -> Vec<Node> {
    live.reset(live_out);
    let mut waiting = graph.after.clone();
    let mut ready: std::collections::BTreeSet<Node> =
        (0..insts.len()).filter(|&node| waiting[node] == 0).collect();
    let mut order = Vec::with_capacity(insts.len());
    let cost = |live: &LiveSet, node: Node| {
        (!insts[node].ends_block(), live.growth(&insts[node]).min(1), Reverse(node))
    };
    while let Some(&node) = ready.iter().rev().take(CHOICES).min_by_key(|&&node| cost(live, node)) {
        ready.remove(&node);
        order.push(node);
        live.step_back(&insts[node]);
        for &other in &graph.before[node] {
            waiting[other] -= 1;
            ready.extend((waiting[other] == 0).then_some(other));
        }
    }
    order
}
