//! What is worked out about a block once, for all attempts at it.

use embla_hw::gpu::Quirks;
use embla_hw::isa::{LdStOp, Unit};
use smallvec::SmallVec;

use super::graph::{Graph, Node};
use super::pack::pack;
use super::policy::MIN_PACKED_BLOCK;
use super::ports::{Request, pair_of};
use super::units::{FIRST_STAGE, SECOND_STAGE, UnitSet, only, units_for};
use crate::midgard::liveness::{LiveList, LiveSet, live_units};
use crate::midgard::mir::{Inst, Kind, Pipe, Word};
use crate::midgard::view::{Reg, Units, View};

/// A port keeps a word for another instruction that is at most this many of its pipe's away.
const SHARING_DISTANCE: usize = 6;

/// Which kind of bundle an instruction goes in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    Arithmetic,
    LoadStore,
    /// A load/store instruction that faults on a T860 if it is paired with any other kind.
    VaryingStore,
    Texture,
    /// None.
    Fence,
}

/// A read of a value that takes up a work register.
#[derive(Clone, Copy)]
pub(super) struct Read {
    pub reg: Reg,
    pub units: Units,
    /// The last node that reads the same value.
    pub last: Node,
}

pub(super) struct Facts {
    pub class: Class,
    pub units: UnitSet,
    /// It goes to memory at an address. Mesa never puts two such in a bundle.
    pub is_addressed: bool,
    /// Nothing shows that such a one works beside an addressed one.
    pub accesses_image: bool,
    /// The earliest that it can finish, in ALU stages from the start of the block.
    pub depth: u32,
    /// The same, where instructions wait for their units.
    pub finish: u32,
    /// Only loads, stores and textures read its result, so it may well write straight to a port.
    pub only_feeds_ports: bool,
    /// The units of work registers that its result is likely to take.
    pub weight: u32,
    pub reads: SmallVec<[Read; 3]>,
    /// A request for each word of its operands.
    pub requests: Vec<Request>,
}

pub(super) struct Survey {
    pub graph: Graph,
    pub facts: Vec<Facts>,
    /// The units of work registers likely to be taken after each node, in the given order.
    pub pressure: Vec<u32>,
    /// No schedule has fewer bundles.
    pub shortest: usize,
}

impl Survey {
    pub(super) fn new(
        insts: &[Inst],
        graph: Graph,
        live_out: &LiveList,
        quirks: Quirks,
        live: &mut LiveSet,
    ) -> Self {
        let mut survey =
            Self { graph, facts: Vec::with_capacity(insts.len()), pressure: vec![], shortest: 0 };
        let mut last_reader: Vec<Node> = vec![0; insts.len()];
        for (node, inst) in insts.iter().enumerate() {
            inst.work_reads(|view| {
                for writer in writers(insts, &survey.graph, node, view) {
                    last_reader[writer] = node;
                    survey.facts[writer].only_feeds_ports &= inst.as_pipe().is_some();
                }
            });
            let start =
                survey.graph.before[node].iter().map(|&other| survey.facts[other].depth).max();
            survey.facts.push(facts(inst, start.unwrap_or(0), live_out));
        }
        for (facts, inst) in survey.facts.iter_mut().zip(insts) {
            let stays_in_result_register = inst.is_texture() && !quirks.register_aliasing;
            let is_local = inst.dest.is_some_and(|dest| live_units(live_out, dest.reg) == 0);
            if facts.only_feeds_ports || stays_in_result_register && is_local {
                facts.weight = 0;
            }
        }
        if insts.len() >= MIN_PACKED_BLOCK {
            pack(&survey.graph, &mut survey.facts);
        }
        survey.weigh(insts, &last_reader, live_out, live);
        survey.note_requests(insts, quirks);
        let retries = matches!(insts.last(), Some(Inst { kind: Kind::Writeout(_), .. }));
        survey.shortest = survey.lower_bound() + usize::from(retries);
        survey
    }

    /// Fills in each node's reads, and the pressure.
    fn weigh(
        &mut self,
        insts: &[Inst],
        last_reader: &[Node],
        live_out: &LiveList,
        live: &mut LiveSet,
    ) {
        live.reset(live_out);
        self.pressure = vec![0; insts.len()];
        for (node, inst) in insts.iter().enumerate().rev() {
            let mut reads: SmallVec<[Read; 3]> = SmallVec::new();
            inst.work_reads(|view| {
                let writer = writers(insts, &self.graph, node, view).next_back();
                match reads.iter_mut().find(|read| read.reg == view.reg) {
                    _ if writer.is_some_and(|writer| self.facts[writer].weight == 0) => {}
                    Some(read) => read.units |= view.units(),
                    None => {
                        let last = writer.map_or(node, |writer| last_reader[writer]);
                        reads.push(Read { reg: view.reg, units: view.units(), last });
                    }
                }
            });
            // What only the next instruction reads will most likely go through r24.
            let is_forwarded = last_reader[node] == node + 1
                && self.facts[node].units & FIRST_STAGE != 0
                && self.facts[node + 1].units & SECOND_STAGE != 0;
            let forwarded = if is_forwarded { self.facts[node].weight } else { 0 };
            self.pressure[node] = live.pressure.saturating_sub(forwarded);
            if let Some(dest) = inst.work_dest() {
                live.set(dest.reg, live.get(dest.reg) & !dest.units());
            }
            reads.iter().for_each(|read| live.set(read.reg, live.get(read.reg) | read.units));
            self.facts[node].reads = reads;
        }
    }

    /// Finds each operand word's writer, and the neighbours that want the same word.
    fn note_requests(&mut self, insts: &[Inst], quirks: Quirks) {
        let mut earlier: [Vec<Node>; 2] = Default::default();
        for (node, inst) in insts.iter().enumerate() {
            let Some(pipe) = inst.as_pipe().filter(|pipe| !pipe.operands.is_empty()) else {
                continue;
            };
            let earlier = &mut earlier[pair_of(pipe, quirks)];
            self.facts[node]
                .requests
                .reserve_exact(pipe.operands.iter().map(|operand| operand.words.len()).sum());
            for word in pipe.words() {
                let writer = self.writer(insts, node, word);
                let mut request = Request { word, writer, sharers: [None; 2] };
                for &other in earlier.iter().rev().take(SHARING_DISTANCE) {
                    for theirs in
                        self.facts[other].requests.iter_mut().filter(move |r| r.is_for(request))
                    {
                        request.sharers[0] = Some(other as u32);
                        theirs.sharers[1] = Some(node as u32);
                    }
                    if request.sharers[0].is_some() {
                        break;
                    }
                }
                self.facts[node].requests.push(request);
            }
            earlier.push(node);
        }
    }

    /// The last instruction before `node` that writes any of `word`.
    pub(super) fn writer(&self, insts: &[Inst], node: Node, word: Word) -> Option<Node> {
        writers(insts, &self.graph, node, word.view()?).next_back()
    }

    fn lower_bound(&self) -> usize {
        let of_class = |class| self.facts.iter().filter(|facts| facts.class == class).count();
        let confined = |set: UnitSet| {
            let is_confined = |facts: &&Facts| facts.units != 0 && facts.units & !set == 0;
            self.facts.iter().filter(is_confined).count().div_ceil(set.count_ones() as usize)
        };
        let addressed = self.facts.iter().filter(|facts| facts.is_addressed).count();
        let [vmul, sadd, vadd, _, vlut] = Unit::ALL.map(only);
        let sets = [vmul, vadd, vlut, vadd | sadd, FIRST_STAGE | SECOND_STAGE];
        let by_units = sets.into_iter().map(confined).max().unwrap_or(0)
            + of_class(Class::Texture)
            + of_class(Class::LoadStore).div_ceil(2).max(addressed)
            + of_class(Class::VaryingStore).div_ceil(2);
        let by_depth = self.facts.iter().map(|facts| facts.depth.div_ceil(2)).max().unwrap_or(0);
        by_units.max(by_depth as usize)
    }
}

fn writers(
    insts: &[Inst],
    graph: &Graph,
    node: Node,
    view: View,
) -> impl DoubleEndedIterator<Item = Node> {
    let writes = move |&other: &Node| insts[other].dest.is_some_and(|dest| dest.overlaps(view));
    graph.before[node].iter().copied().filter(writes)
}

/// The facts that follow from `inst` alone, given the stage at which it may start. Bundles begin
/// at even stages.
fn facts(inst: &Inst, start: u32, live_out: &LiveList) -> Facts {
    let units = inst.dest.zip(inst.as_alu()).map_or(0, |(dest, alu)| units_for(dest, alu));
    let stage = if start.is_multiple_of(2) { FIRST_STAGE } else { SECOND_STAGE };
    let (class, depth) = match &inst.kind {
        Kind::Alu(_) => (Class::Arithmetic, start + if units & stage != 0 { 1 } else { 2 }),
        Kind::Branch(_) | Kind::Writeout(_) => {
            (Class::Arithmetic, start.next_multiple_of(2).max(2))
        }
        Kind::Fence => (Class::Fence, start),
        Kind::Pipe(pipe) => {
            let class = match pipe.load_store_op() {
                Some(LdStOp::StVaryF32) => Class::VaryingStore,
                Some(_) => Class::LoadStore,
                None => Class::Texture,
            };
            let start = if pipe.operands.is_empty() { start } else { start.max(2) };
            (class, start.next_multiple_of(2) + 2)
        }
    };
    let is_local = inst.dest.is_some_and(|dest| live_units(live_out, dest.reg) & dest.units() == 0);
    Facts {
        class,
        units,
        is_addressed: inst.as_pipe().is_some_and(Pipe::is_addressed),
        accesses_image: inst.as_pipe().is_some_and(Pipe::accesses_image),
        depth,
        finish: depth,
        only_feeds_ports: is_local && class != Class::Texture,
        weight: inst.dest.map_or(0, |dest| dest.units().count_ones()),
        reads: SmallVec::new(),
        requests: Vec::new(),
    }
}
