//! The dependences among a block's instructions.

use smallvec::SmallVec;

use crate::midgard::mir::{Bytes, Goal, Inst, Kind, Order, Space};
use crate::midgard::view::{RegMap, Units};

/// An instruction's position in its block.
pub(super) type Node = usize;

type Nodes = SmallVec<[Node; 4]>;

/// How many accesses to one space are told apart before the next waits for them all.
const MAX_OPEN_ACCESSES: usize = 32;

pub(super) struct Graph {
    /// What must run before each node, in order.
    pub before: Vec<Nodes>,
    /// How many nodes must run after each.
    pub after: Vec<u32>,
}

/// The nodes that last wrote a register's units, and those that have read them since.
#[derive(Clone, Default)]
pub(super) struct History {
    writers: SmallVec<[(u32, Units); 2]>,
    readers: SmallVec<[(u32, Units); 2]>,
}

/// The last node that others may not cross, and those that have come since.
#[derive(Default)]
struct Fence {
    last: Option<Node>,
    since: Vec<Node>,
}

impl Fence {
    fn follow(&mut self, node: Node, before: &mut Nodes) {
        before.extend(self.last);
        self.since.push(node);
    }

    fn raise(&mut self, node: Node, before: &mut Nodes) {
        before.extend(self.last.replace(node));
        before.extend(self.since.drain(..));
    }
}

struct Access {
    node: Node,
    writes: bool,
    bytes: Option<Bytes>,
}

#[derive(Default)]
struct MemoryOrder {
    /// Even a load of constants stays after a discard, which may be what keeps its index in bounds.
    discard: Fence,
    barrier: Fence,
    open: std::collections::BTreeMap<Space, Vec<Access>>,
}

impl MemoryOrder {
    fn add(&mut self, node: Node, order: Order, before: &mut Nodes) {
        self.discard.follow(node, before);
        match order {
            Order::Constant => {}
            Order::Fence => self.barrier.raise(node, before),
            Order::Access { space, writes, bytes } => {
                if !matches!(space, Space::Spill(_) | Space::Stack) {
                    self.barrier.follow(node, before);
                }
                let open = self.open.entry(space).or_default();
                if open.len() == MAX_OPEN_ACCESSES || writes && bytes.is_none() {
                    before.extend(open.drain(..).map(|other| other.node));
                    return open.push(Access { node, writes: true, bytes: None });
                }
                let clashes = |other: &&Access| {
                    let pair = bytes.zip(other.bytes).filter(|(a, b)| a.base == b.base);
                    let apart = pair.is_some_and(|(a, b)| a.end <= b.start || b.end <= a.start);
                    (writes || other.writes) && !apart
                };
                before.extend(open.iter().filter(clashes).map(|other| other.node));
                open.push(Access { node, writes, bytes });
            }
        }
    }
}

impl Graph {
    pub(super) fn new(insts: &[Inst], history: &mut RegMap<History>) -> Self {
        let mut graph =
            Self { before: Vec::with_capacity(insts.len()), after: vec![0; insts.len()] };
        let mut memory = MemoryOrder::default();
        history.clear();
        for (node, inst) in insts.iter().enumerate() {
            let mut before = Nodes::new();
            inst.work_reads(|view| {
                let (history, units) = (&mut history[view.reg.storage()], view.units());
                for &(writer, written) in &history.writers {
                    if written & units != 0 {
                        before.push(writer as Node);
                    }
                }
                history.readers.push((node as u32, units));
            });
            if let Some(dest) = inst.work_dest() {
                let (History { writers, readers }, units) =
                    (&mut history[dest.reg.storage()], dest.units());
                for list in [&mut *writers, readers] {
                    list.retain(|(other, old)| {
                        if *old & units != 0 && *other as Node != node {
                            before.push(*other as Node);
                        }
                        *old &= !units;
                        *old != 0
                    });
                }
                writers.push((node as u32, units));
            }
            match &inst.kind {
                Kind::Pipe(pipe) if pipe.is_repeatable() && !pipe.is_addressed() => {}
                Kind::Pipe(pipe) => memory.add(node, pipe.order, &mut before),
                Kind::Fence => memory.add(node, Order::Fence, &mut before),
                Kind::Branch(branch) if branch.to == Goal::Discard => {
                    memory.discard.raise(node, &mut before);
                }
                _ => {}
            }
            before.sort_unstable();
            before.dedup();
            before.iter().for_each(|&other| graph.after[other] += 1);
            graph.before.push(before);
        }
        graph
    }
}
