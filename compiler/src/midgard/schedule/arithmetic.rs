//! Fills one arithmetic bundle: ready instructions, their conditions, and the moves that ports ask
//! for.

use embla_hw::isa::Unit;
use smallvec::SmallVec;

use super::draft::{Draft, forward, scalar_condition};
use super::graph::Node;
use super::list::Attempt;
use super::ports::{Request, port_reg, same_source};
use super::survey::Class;
use super::units::{ANY_UNIT, UnitSet, only};
use crate::midgard::mir::{Inst, Kind, Source, Word};
use crate::midgard::view::{Four, Lanes, Reg, View, Width, members};

/// What should become of a request.
#[derive(Clone, Copy, PartialEq)]
enum Plan {
    /// Its writer is ready to meet it.
    Direct,
    /// It may yet be shared, or met by its writer.
    Wait,
    Move,
}

/// A move that meets the requests in some lanes of a port.
struct Move {
    port: usize,
    lanes: Lanes,
    priority: (u32, Node),
}

impl Attempt<'_> {
    /// Makes a bundle that ends in the branch `last`, if given. With `evict`, every request is to be
    /// met by a move. False if there was nothing to put in it.
    pub(super) fn arithmetic(&mut self, last: Option<Node>, evict: bool) -> bool {
        let mut draft = Draft::default();
        if let Some(last) = last {
            assert!(self.try_node(last, &mut draft), "a branch fits an empty bundle");
        }
        self.fill(draft, evict)
    }

    /// Adds to `draft` all that fits, and makes it the next bundle unless it is empty.
    pub(super) fn fill(&mut self, mut draft: Draft, evict: bool) -> bool {
        let facts = &self.job.survey.facts;
        let mut refused_nodes: SmallVec<[Node; 16]> = SmallVec::new();
        let mut refused_lanes = [0u8; 4];
        let mut copy = self.best_move(refused_lanes, evict);
        while let open @ 1.. = draft.open_units() {
            let is_candidate = |&node: &Node| {
                let facts = &facts[node];
                let has_unit = facts.units == 0 || facts.units & open != 0;
                facts.class == Class::Arithmetic && has_unit && !refused_nodes.contains(&node)
            };
            let node = self.ready.iter().copied().find(is_candidate);
            match (node, &copy) {
                (_, Some(copy)) if node.is_none_or(|node| self.priority(node) <= copy.priority) => {
                    let writers = self.ports.ports[copy.port].map(|r| r.and_then(|r| r.writer));
                    if self.try_move(copy, &mut draft) {
                        refused_nodes.retain(|node| !writers.contains(&Some(*node)));
                    } else {
                        copy.lanes.iter().for_each(|lane| refused_lanes[copy.port] |= 1 << lane);
                    }
                }
                (Some(node), _) if self.is_affordable(node) && self.try_node(node, &mut draft) => {}
                (Some(node), _) => {
                    refused_nodes.push(node);
                    continue;
                }
                (None, _) => break,
            }
            copy = self.best_move(refused_lanes, evict);
        }
        if draft.is_empty() {
            return false;
        }
        let mut bundle = draft.finish();
        forward(&mut bundle, |reg| self.live_after_bundle(reg));
        self.bundles.push(bundle);
        true
    }

    fn try_node(&mut self, node: Node, draft: &mut Draft) -> bool {
        let Ok(port) = self.sole_port(node) else { return false };
        let mut inst = self.job.insts[node].clone();
        let met = port.map(|port| self.ports.redirect(&mut inst, port));
        if met == Some(None) {
            return false;
        }
        // The condition, the lanes of r31 that it goes to, and the unit that Mesa writes it from.
        let condition = match &mut inst.kind {
            Kind::Branch(branch) => {
                branch.when.map(|(view, _)| (view, scalar_condition(), Unit::SMul))
            }
            Kind::Alu(alu) => alu.condition.take().map(|view| match alu.op.selects_per_lane() {
                true => (view, View::new(Reg::CONDITION, Width::B32, view.lanes.len()), Unit::VMul),
                false => (view, scalar_condition(), Unit::SAdd),
            }),
            _ => None,
        };
        let mut setter = None;
        if let Some((view, dest, unit)) = condition {
            let mut trial = draft.clone();
            if trial.has_condition() || !trial.add(&inst, ANY_UNIT) {
                return false;
            }
            setter = self.add_condition(node, &inst, view, dest, only(unit), &mut trial);
            if setter.is_none() {
                return false;
            }
            *draft = trial;
        } else if !draft.add(&inst, ANY_UNIT) {
            return false;
        }

        if let Some((port, met)) = port.zip(met.flatten()) {
            self.ports.release(port, &met);
        }
        self.retire(node);
        if inst.dest.is_some() {
            self.account(&inst);
        }
        if let Some((writer, setter)) = setter {
            writer.into_iter().for_each(|writer| self.retire(writer));
            self.account(&setter);
        }
        true
    }

    /// Adds what writes `view` to `dest` for `reader`: the instruction that computes it, if nothing
    /// else wants its result, or else a move. Returns that, and its node if it has one.
    fn add_condition(
        &self,
        node: Node,
        reader: &Inst,
        view: View,
        dest: View,
        unit: UnitSet,
        draft: &mut Draft,
    ) -> Option<(Option<Node>, Inst)> {
        let writer =
            self.job.survey.writer(self.job.insts, node, Word::Lane(view.reg, view.lanes[0]));
        let folded = writer.filter(|&writer| self.is_in_window(writer)).and_then(|writer| {
            let (own, alu) = (self.job.insts[writer].dest?, *self.job.insts[writer].as_alu()?);
            // Whatever the reader itself overwrites is not wanted either.
            let overwritten = reader.dest.filter(|d| d.reg == own.reg).map_or(0, View::units);
            let mut wanted = self.waiting[writer] > 1
                || self.scratch.live.get(own.reg) & own.units() & !overwritten != 0
                || self.ports.waiting_for(own) != 0;
            if reader.dest.is_some() {
                reader.reads(|source| wanted |= source.overlaps(own));
            }
            if wanted || own.width != Width::B32 || !alu.is_per_lane() || alu.op.is_select() {
                return None;
            }
            let mut inst = Inst::alu(own, alu);
            let position = |lane| own.lanes.iter().position(|own| own == lane).map(|at| at as u8);
            inst.pick_lanes(&view.lanes.iter().map(position).collect::<Option<Lanes>>()?);
            inst.dest = Some(dest);
            draft.add(&inst, unit).then_some((Some(writer), inst))
        });
        folded.or_else(|| {
            let copy = Inst::copy(dest, Source::plain(view));
            draft.add(&copy, unit).then_some((None, copy))
        })
    }

    fn plan(&self, request: &Request) -> Plan {
        let writer = request.writer.filter(|&writer| self.is_in_window(writer));
        if let Some(writer) = writer.filter(|&writer| self.waiting[writer] == 0) {
            let can_reach = |port| self.ports.can_redirect(&self.job.insts[writer], port);
            let is_direct = self.sole_port(writer).is_ok_and(|port| port.is_some_and(can_reach));
            return if is_direct { Plan::Direct } else { Plan::Move };
        }
        let shared =
            request.sharers.iter().flatten().any(|&other| self.is_in_window(other as Node));
        let may_be_direct = writer.is_some_and(|writer| {
            let is_live = |dest| self.scratch.live.touches(dest);
            self.job.survey.facts[writer].only_feeds_ports
                && !self.job.insts[writer].dest.is_some_and(is_live)
        });
        if shared || may_be_direct { Plan::Wait } else { Plan::Move }
    }

    /// The lanes of a pair of ports whose requests call for a move, the second port's in bits 4 to 7.
    fn due(&self, pair: usize, evict: bool) -> u8 {
        let blocked = self.crowded[pair].map(|node| &self.job.survey.facts[node].requests);
        let (mut due, mut in_the_way, mut will_clear) = (0, 0, false);
        for (lane, request) in self.ports.ports[2 * pair..][..2].as_flattened().iter().enumerate() {
            let Some(request) = request else { continue };
            match if evict { Plan::Move } else { self.plan(request) } {
                Plan::Move => due |= 1 << lane,
                Plan::Direct => will_clear = true,
                Plan::Wait
                    if blocked.is_some_and(|all| all.iter().all(|r| !r.is_for(*request))) =>
                {
                    in_the_way |= 1 << lane;
                }
                Plan::Wait => {}
            }
        }
        // If nothing else will make room for a ready instruction, sharing has to end.
        if due == 0 && !will_clear { in_the_way } else { due }
    }

    /// The most pressing move, leaving out the `refused` lanes of each port.
    fn best_move(&self, refused: [u8; 4], evict: bool) -> Option<Move> {
        let mut best: Option<Move> = None;
        for pair in (0..2).filter(|&pair| !self.ports.is_pair_empty(pair)) {
            let due = self.due(pair, evict);
            for (port, due) in [(2 * pair, due & 0xf), (2 * pair + 1, due >> 4)] {
                let lanes = members(due & !refused[port]);
                let requests = lanes
                    .filter_map(|lane| Some((lane, self.ports.ports[port][usize::from(lane)]?)));
                for (_, request) in requests.clone() {
                    let helped = request.writer.into_iter().chain(self.crowded[pair]);
                    let (depth, node) =
                        helped.map(|node| self.priority(node)).max().unwrap_or_default();
                    let priority = (depth + 1, node);
                    if best.as_ref().is_none_or(|best| best.priority < priority) {
                        let along = requests
                            .clone()
                            .filter(|(_, other)| same_source(other.word, request.word));
                        best = Some(Move {
                            port,
                            lanes: along.map(|(lane, _)| lane).collect(),
                            priority,
                        });
                    }
                }
            }
        }
        best
    }

    fn try_move(&mut self, copy: &Move, draft: &mut Draft) -> bool {
        let port = self.ports.ports[copy.port];
        let requests = copy.lanes.iter().filter_map(|&lane| port[usize::from(lane)]);
        let words: Four<Word> = requests.clone().map(|request| request.word).collect();
        let source = Source::of_words(&words, Width::B32).expect("one source");
        let dest = View { reg: port_reg(copy.port), width: Width::B32, lanes: copy.lanes };
        let inst = Inst::copy(dest, source);
        let fits = draft.add(&inst, ANY_UNIT);
        if fits {
            self.ports.release(copy.port, &copy.lanes);
            requests.filter_map(|request| request.writer).for_each(|writer| self.detour(writer));
            self.account(&inst);
        }
        fits
    }
}
