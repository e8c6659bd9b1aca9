//! The dependences among a block's instructions.

use std::collections::HashMap;

use smallvec::SmallVec;

use super::units::{FIRST_STAGE, SECOND_STAGE, units_for};
use crate::midgard::mir::{Bytes, Goal, Inst, Kind, Order, Space};
use crate::midgard::view::{RegMap, Units};

/// An instruction's position in its block.
pub(super) type Node = usize;

/// How many accesses to one space are told apart before the next waits for them all.
const MAX_OPEN_ACCESSES: usize = 32;

pub(super) struct Graph {
    /// What must run before each node.
    pub before: Vec<SmallVec<[Node; 4]>>,
    /// How many nodes must run after each.
    pub after: Vec<u32>,
    /// The earliest that each node can finish, in ALU stages from the start of the block.
    pub depth: Vec<u32>,
    /// Whether anything but a load, store or texture operation reads each node's result.
    pub feeds_alu: Vec<bool>,
}

/// The nodes that last wrote a register's units, and those that have read them since.
#[derive(Clone, Default)]
pub(super) struct History {
    writers: SmallVec<[(u32, Units); 2]>,
    readers: SmallVec<[(u32, Units); 2]>,
}

#[derive(Default)]
struct MemoryOrder {
    fence: Option<Node>,
    since_fence: Vec<Node>,
    open: HashMap<Space, Vec<(Node, bool, Option<Bytes>)>>,
}

impl MemoryOrder {
    fn add(&mut self, node: Node, order: Order, before: &mut SmallVec<[Node; 4]>) {
        before.extend(self.fence);
        match order {
            Order::Constant => {}
            Order::Fence => {
                before.extend(self.since_fence.drain(..));
                self.fence = Some(node);
                return;
            }
            Order::Access { space, writes, bytes } => {
                let open = self.open.entry(space).or_default();
                if open.len() == MAX_OPEN_ACCESSES || writes && bytes.is_none() {
                    before.extend(open.drain(..).map(|(other, ..)| other));
                    open.push((node, true, None));
                } else {
                    let apart = |other: Option<Bytes>| {
                        let pair = bytes.zip(other).filter(|(a, b)| a.base == b.base);
                        pair.is_some_and(|(a, b)| a.end <= b.start || b.end <= a.start)
                    };
                    let clashing =
                        open.iter().filter(|other| (writes || other.1) && !apart(other.2));
                    before.extend(clashing.map(|other| other.0));
                    open.push((node, writes, bytes));
                }
            }
        }
        self.since_fence.push(node);
    }
}

impl Graph {
    pub(super) fn new(insts: &[Inst], history: &mut RegMap<History>) -> Self {
        let count = insts.len();
        let mut graph = Self {
            before: Vec::with_capacity(count),
            after: vec![0; count],
            depth: Vec::with_capacity(count),
            feeds_alu: vec![false; count],
        };
        let mut memory = MemoryOrder::default();
        history.clear();
        for (node, inst) in insts.iter().enumerate() {
            let mut before = SmallVec::new();
            inst.work_reads(|view| {
                let (history, units) = (&mut history[view.reg], view.units());
                for &(writer, _) in history.writers.iter().filter(|writer| writer.1 & units != 0) {
                    before.push(writer as Node);
                    graph.feeds_alu[writer as Node] |= inst.as_pipe().is_none();
                }
                history.readers.push((node as u32, units));
            });
            if let Some(dest) = inst.work_dest() {
                let (History { writers, readers }, units) = (&mut history[dest.reg], dest.units());
                for list in [&mut *writers, readers] {
                    list.retain(|(other, old)| {
                        before.extend((*old & units != 0).then_some(*other as Node));
                        *old &= !units;
                        *old != 0
                    });
                }
                writers.push((node as u32, units));
            }
            match &inst.kind {
                Kind::Pipe(pipe) => memory.add(node, pipe.order, &mut before),
                Kind::Fence => memory.add(node, Order::Fence, &mut before),
                Kind::Branch(branch) if branch.to == Goal::Discard => {
                    memory.add(node, Order::Fence, &mut before);
                }
                _ => {}
            }
            before.retain(|other| *other != node);
            before.sort_unstable();
            before.dedup();
            before.iter().for_each(|&other| graph.after[other] += 1);
            let start = before.iter().map(|&other| graph.depth[other]).max().unwrap_or(0);
            graph.depth.push(finish(inst, start));
            graph.before.push(before);
        }
        graph
    }
}

/// When `inst` finishes if it may start at `start`. Bundles begin at even times.
fn finish(inst: &Inst, start: u32) -> u32 {
    match (&inst.kind, inst.dest) {
        (Kind::Alu(alu), Some(dest)) => {
            let stage = if start.is_multiple_of(2) { FIRST_STAGE } else { SECOND_STAGE };
            start + if units_for(dest, alu) & stage != 0 { 1 } else { 2 }
        }
        (Kind::Pipe(pipe), _) if !pipe.operands.is_empty() => start.max(2).next_multiple_of(2) + 2,
        (Kind::Fence, _) => start,
        _ => start.next_multiple_of(2) + 2,
    }
}
