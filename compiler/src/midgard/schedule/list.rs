//! One attempt at a block: a list scheduler that works from the last bundle to the first.

use std::cmp::Reverse;

use embla_hw::gpu::Quirks;
use embla_hw::isa::LdStOp;

use super::graph::{Graph, Node};
use super::ports::Ports;
use super::texels::Texels;
use crate::midgard::bundle::Bundle;
use crate::midgard::liveness::{LiveList, LiveSet};
use crate::midgard::mir::{Inst, Kind, Word};
use crate::midgard::view::{Reg, RegMap, Units};

/// How far from the given order an instruction may move, which also bounds the work for a bundle.
const WINDOW: usize = 64;

/// How an attempt breaks ties. None is best for all blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Policy {
    /// Prefer the end of the longest chain, rather than the last in the given order.
    pub critical_path: bool,
    pub lone_load: LoneLoad,
}

/// When a load or store that has no partner gets a bundle to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LoneLoad {
    AtOnce,
    /// If more work waits for it than for any arithmetic.
    IfCritical,
    /// If there is no arithmetic left to do.
    LastResort,
}

/// What all attempts at a block share.
#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub insts: &'a [Inst],
    pub graph: &'a Graph,
    pub live_out: &'a LiveList,
    pub quirks: Quirks,
}

/// Tables as large as the program, which attempts take turns to use.
pub(super) struct Scratch {
    pub live: LiveSet,
    /// The last bundle that reads each register.
    pub last_read: RegMap<Option<usize>>,
}

pub(super) struct Attempt<'a> {
    pub job: Job<'a>,
    policy: Policy,
    /// Instructions leave the given order only while no more than this many units are live.
    limit: Option<u32>,
    pub scratch: &'a mut Scratch,
    /// Last first. A bundle's position here is its name.
    pub bundles: Vec<Bundle>,
    pub ports: Ports,
    pub texels: Texels,
    /// For each pair of ports, an instruction that found no room there.
    pub crowded: [Option<Node>; 2],
    /// How many nodes that must run after each have yet to be scheduled.
    pub waiting: Vec<u32>,
    done: Vec<bool>,
    unseen: Vec<Node>,
    /// The last nodes not yet scheduled, last first.
    window: Vec<Node>,
    /// The most units that are live between each node in the window and the scheduled code.
    peak_after: Vec<u32>,
    /// What this bundle's instructions may have added to those figures.
    added: u32,
    /// What was live in each register before this bundle changed it.
    journal: Vec<(Reg, Units)>,
    loads_left: usize,
}

impl<'a> Attempt<'a> {
    pub(super) fn run(
        job: Job<'a>,
        policy: Policy,
        limit: Option<u32>,
        scratch: &'a mut Scratch,
    ) -> Vec<Bundle> {
        let count = job.insts.len();
        scratch.live.reset(job.live_out);
        scratch.last_read.clear();
        let mut attempt = Self {
            job,
            policy,
            limit,
            scratch,
            bundles: Vec::new(),
            ports: Ports::new(job.quirks.register_aliasing),
            texels: Texels::default(),
            crowded: [None; 2],
            waiting: job.graph.after.clone(),
            done: vec![false; count],
            unseen: (0..count).collect(),
            window: Vec::new(),
            peak_after: vec![0; count],
            added: 0,
            journal: Vec::new(),
            loads_left: job.insts.iter().filter(|inst| is_load_store(inst)).count(),
        };
        attempt.refresh();
        match job.insts.last() {
            Some(Inst { kind: Kind::Writeout(writeout), .. }) => {
                attempt.writeout(count - 1, writeout)
            }
            Some(last) if last.ends_block() => drop(attempt.arithmetic(Some(count - 1), false)),
            _ => {}
        }
        while attempt.refresh() {
            let progressed = attempt.fence()
                || attempt.texture()
                || attempt.load_store(false)
                || attempt.arithmetic(None, false)
                || attempt.load_store(true)
                || attempt.arithmetic(None, true);
            assert!(progressed, "with the ports empty, the last instruction always fits");
        }
        attempt.bundles.reverse();
        attempt.bundles
    }

    /// Prepares for the next bundle. False when there is nothing left to put in one.
    fn refresh(&mut self) -> bool {
        self.window.retain(|&node| !self.done[node]);
        while self.window.len() < WINDOW
            && let Some(node) = self.unseen.pop()
        {
            self.window.extend((!self.done[node]).then_some(node));
        }
        self.journal.clear();
        (self.added, self.crowded) = (0, [None; 2]);
        if self.limit.is_some() {
            let mut peak = 0;
            for position in 0..self.window.len() {
                let node = self.window[position];
                peak = peak.max(self.scratch.live.pressure);
                self.peak_after[node] = peak;
                self.step_back(&self.job.insts[node]);
            }
            for (reg, units) in self.journal.drain(..).rev() {
                self.scratch.live.set(reg, units);
            }
        }
        !self.window.is_empty() || !self.ports.is_empty()
    }

    fn step_back(&mut self, inst: &Inst) {
        let live = &mut self.scratch.live;
        self.journal.extend(inst.work_dest().map(|dest| (dest.reg, live.get(dest.reg))));
        inst.work_reads(|view| self.journal.push((view.reg, live.get(view.reg))));
        live.step_back(inst);
    }

    /// What is live in `reg` after the bundle being made.
    pub(super) fn live_after_bundle(&self, reg: Reg) -> Units {
        let first_change = self.journal.iter().find(|(changed, _)| *changed == reg);
        first_change.map_or(self.scratch.live.get(reg), |&(_, units)| units)
    }

    /// Records that `inst` is in the bundle being made.
    pub(super) fn account(&mut self, inst: &Inst) {
        self.step_back(inst);
        let bundle = self.bundles.len();
        inst.work_reads(|view| _ = self.scratch.last_read[view.reg].get_or_insert(bundle));
    }

    /// Records that `node` is scheduled, which may make others ready.
    pub(super) fn retire(&mut self, node: Node) {
        if self.limit.is_some() && !self.is_next_in_order(node) {
            self.added += self.scratch.live.growth(&self.job.insts[node]).max(0) as u32;
        }
        self.done[node] = true;
        self.job.graph.before[node].iter().for_each(|&other| self.waiting[other] -= 1);
    }

    /// The nodes in the window that are not yet scheduled, last first.
    pub(super) fn upcoming(&self) -> impl Iterator<Item = Node> {
        self.window.iter().copied().filter(|&node| !self.done[node])
    }

    pub(super) fn ready(&self) -> impl Iterator<Item = Node> {
        self.upcoming().filter(|&node| self.waiting[node] == 0)
    }

    pub(super) fn is_in_window(&self, node: Node) -> bool {
        !self.done[node] && self.window.last().is_some_and(|&first| first <= node)
    }

    fn is_next_in_order(&self, node: Node) -> bool {
        self.upcoming().next() == Some(node)
    }

    /// Whether the rest, in the given order, would stay within the limit if `node` came now.
    pub(super) fn is_affordable(&self, node: Node) -> bool {
        self.limit.is_none_or(|limit| {
            let growth = self.scratch.live.growth(&self.job.insts[node]);
            growth <= 0
                || self.peak_after[node] + self.added + growth as u32 <= limit
                || self.is_next_in_order(node)
        })
    }

    pub(super) fn priority(&self, node: Node) -> (u32, Node) {
        (if self.policy.critical_path { self.job.graph.depth[node] } else { 0 }, node)
    }

    /// `node`'s instruction, writing straight to a port if one waits for it, and the ports after
    /// that. `None` if a move must first meet the requests for its result.
    pub(super) fn directed(&self, node: Node) -> Option<(Inst, Ports)> {
        let (mut inst, mut ports) = (self.job.insts[node].clone(), self.ports);
        if let Some(dest) = inst.dest
            && let mut waiting = self.ports.waiting_for(dest)
            && let Some(port) = waiting.next()
        {
            let only_for_port = waiting.next().is_none() && !self.scratch.live.touches(dest);
            if !only_for_port || inst.is_texture() || !ports.redirect(&mut inst, port) {
                return None;
            }
        }
        Some((inst, ports))
    }

    /// The instruction before `node` that computes `word`.
    pub(super) fn writer(&self, node: Node, word: Word) -> Option<Node> {
        let view = word.view()?;
        let writes = |&other: &Node| self.job.insts[other].dest.is_some_and(|d| d.overlaps(view));
        self.job.graph.before[node].iter().copied().rfind(writes)
    }

    fn fence(&mut self) -> bool {
        let fence = self.ready().find(|&node| self.job.insts[node].kind == Kind::Fence);
        fence.inspect(|&node| self.retire(node)).is_some()
    }

    fn candidates(&self, wanted: impl Fn(&Inst) -> bool) -> Vec<Node> {
        let is_candidate = |&node: &Node| wanted(&self.job.insts[node]) && self.is_affordable(node);
        let mut nodes: Vec<_> = self.ready().filter(is_candidate).collect();
        nodes.sort_by_key(|&node| Reverse(self.priority(node)));
        nodes
    }

    /// A load, store or texture operation with its operands requested, if there is room.
    fn placed(&mut self, node: Node) -> Option<Inst> {
        let (mut inst, mut ports) = self.directed(node)?;
        let Kind::Pipe(pipe) = &mut inst.kind else { return None };
        if ports.request(pipe, |word| self.writer(node, word)).is_none() {
            self.crowded[ports.pair_of(pipe)].get_or_insert(node);
            return None;
        }
        self.ports = ports;
        Some(inst)
    }

    fn texture(&mut self) -> bool {
        for node in self.candidates(Inst::is_texture) {
            if let Some(mut inst) = self.placed(node) {
                self.retire(node);
                self.account(&inst);
                self.land_texel(&mut inst);
                self.bundles.push(Bundle::of([inst]));
                return true;
            }
        }
        false
    }

    fn load_store(&mut self, last_resort: bool) -> bool {
        // A 32-bit varying store faults on a T860 if it is paired with anything else.
        let stores_varying = |inst: &Inst| {
            inst.as_pipe().is_some_and(|pipe| pipe.load_store_op() == Some(LdStOp::StVaryF32))
        };
        let (ports, insts) = (self.ports, self.job.insts);
        let candidates = self.candidates(is_load_store);
        let mut chosen: Vec<(Node, Inst)> = Vec::new();
        for varyings in [true, false] {
            let mut group = Vec::new();
            let before = std::mem::replace(&mut self.ports, ports);
            for &node in candidates.iter().filter(|&&n| stores_varying(&insts[n]) == varyings) {
                if group.len() < 2 {
                    group.extend(self.placed(node).map(|inst| (node, inst)));
                }
            }
            if group.len() > chosen.len() {
                chosen = group;
            } else {
                self.ports = before;
            }
        }
        let goes = match chosen[..] {
            [] => false,
            [(node, _)] => last_resort || self.loads_left == 1 || self.goes_alone(node),
            _ => true,
        };
        if !goes {
            self.ports = ports;
            return false;
        }
        for (node, inst) in &chosen {
            self.retire(*node);
            self.account(inst);
        }
        self.loads_left -= chosen.len();
        self.bundles.push(Bundle::of(chosen.into_iter().rev().map(|(_, inst)| inst)));
        true
    }

    fn goes_alone(&self, node: Node) -> bool {
        let depth = &self.job.graph.depth;
        match self.policy.lone_load {
            LoneLoad::AtOnce => true,
            LoneLoad::IfCritical => self.ready().all(|other| depth[other] <= depth[node]),
            LoneLoad::LastResort => false,
        }
    }
}

pub(super) fn is_load_store(inst: &Inst) -> bool {
    inst.as_pipe().is_some_and(|pipe| !pipe.is_texture())
}
