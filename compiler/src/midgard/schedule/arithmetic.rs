//! Fills one arithmetic bundle: ready instructions, their conditions, and the moves that ports ask
//! for.

use embla_hw::isa::Unit;

use super::draft::{Draft, scalar_condition};
use super::graph::Node;
use super::list::Attempt;
use super::ports::{Request, port_reg, same_source};
use super::units::{ANY_UNIT, UnitSet, only};
use crate::midgard::mir::{Inst, Kind, Source, Word};
use crate::midgard::view::{Lanes, Reg, View, Width};

/// A request stays for sharing if one of this many coming instructions wants its word too.
const SHARING_LOOKAHEAD: usize = 6;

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
        let insts = self.job.insts;
        let is_arithmetic =
            |&node: &Node| matches!(insts[node].kind, Kind::Alu(_) | Kind::Branch(_));
        let mut draft = Draft::default();
        if let Some(last) = last {
            assert!(self.try_node(last, &mut draft), "a branch fits an empty bundle");
        }
        let mut refused_nodes = Vec::new();
        let mut refused_lanes = [0u8; 4];
        while !draft.is_full() {
            let open = |node: &Node| is_arithmetic(node) && !refused_nodes.contains(node);
            let node = self.ready().filter(open).max_by_key(|&node| self.priority(node));
            match (node, self.best_move(refused_lanes, evict)) {
                (node, Some(copy))
                    if node.is_none_or(|node| self.priority(node) <= copy.priority) =>
                {
                    let writers = self.ports.ports[copy.port].map(|r| r.and_then(|r| r.writer));
                    if self.try_move(&copy, &mut draft) {
                        refused_nodes.retain(|node| !writers.contains(&Some(*node)));
                    } else {
                        copy.lanes.iter().for_each(|lane| refused_lanes[copy.port] |= 1 << lane);
                    }
                }
                (Some(node), _) => {
                    if !(self.is_affordable(node) && self.try_node(node, &mut draft)) {
                        refused_nodes.push(node);
                    }
                }
                (None, _) => break,
            }
        }
        if draft.is_empty() {
            return false;
        }
        self.bundles.push(draft.finish(|reg| self.live_after_bundle(reg)));
        true
    }

    fn try_node(&mut self, node: Node, draft: &mut Draft) -> bool {
        let Some((mut inst, ports)) = self.directed(node) else { return false };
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
        let add = |draft: &mut Draft| match inst.kind {
            Kind::Branch(branch) => {
                let vacant = draft.branch.is_none();
                draft.branch.get_or_insert((branch.to, branch.when.map(|(_, when)| when)));
                vacant
            }
            _ => draft.add(&inst, ANY_UNIT),
        };
        let mut setter = None;
        if let Some((view, dest, unit)) = condition {
            let mut trial = draft.clone();
            if trial.has_condition() || !add(&mut trial) {
                return false;
            }
            setter = self.add_condition(node, &inst, view, dest, only(unit), &mut trial);
            if setter.is_none() {
                return false;
            }
            *draft = trial;
        } else if !add(draft) {
            return false;
        }

        self.ports = ports;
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
        let folded = self.writer(node, Word::Lane(view.reg, view.lanes[0])).and_then(|writer| {
            let mut inst = self.job.insts[writer].clone();
            let (own, alu) = (inst.dest?, *inst.as_alu()?);
            // Whatever the reader itself overwrites is not wanted either.
            let overwritten = reader.dest.filter(|d| d.reg == own.reg).map_or(0, View::units);
            let mut wanted = self.waiting[writer] > 1
                || self.scratch.live.get(own.reg) & own.units() & !overwritten != 0
                || self.ports.waiting_for(own).next().is_some();
            if reader.dest.is_some() {
                reader.reads(|source| wanted |= source.overlaps(own));
            }
            if wanted || own.width != Width::B32 || !alu.is_per_lane() || alu.op.is_select() {
                return None;
            }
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

    fn plan(&self, port: usize, request: Request) -> Plan {
        let insts = self.job.insts;
        if let Some(writer) = request.writer.filter(|&writer| self.is_in_window(writer)) {
            if self.waiting[writer] == 0 {
                return if self.directed(writer).is_some() { Plan::Direct } else { Plan::Move };
            }
        }
        let coming = self.upcoming().filter_map(|node| insts[node].as_pipe());
        let mut coming =
            coming.filter(|pipe| self.ports.pair_of(pipe) == port / 2).take(SHARING_LOOKAHEAD);
        let shared = coming.any(|pipe| pipe.words().any(|word| word == request.word));
        let may_be_direct = request.writer.is_some_and(|writer| {
            self.is_in_window(writer)
                && !self.job.graph.feeds_alu[writer]
                && !insts[writer].is_texture()
                && !insts[writer].dest.is_some_and(|dest| self.scratch.live.touches(dest))
        });
        if shared || may_be_direct { Plan::Wait } else { Plan::Move }
    }

    /// The most pressing move, leaving out the `refused` lanes of each port.
    fn best_move(&self, refused: [u8; 4], evict: bool) -> Option<Move> {
        let mut best: Option<Move> = None;
        for pair in 0..2 {
            let ports = [2 * pair, 2 * pair + 1];
            let mut plans = ports.map(|port| {
                self.ports.ports[port]
                    .map(|r| r.map(|r| if evict { Plan::Move } else { self.plan(port, r) }))
            });
            // If nothing else will make room for a ready instruction, sharing has to end.
            let blocked = self.crowded[pair];
            if let Some(pipe) = blocked.and_then(|node| self.job.insts[node].as_pipe())
                && plans.as_flattened().iter().flatten().all(|&plan| plan == Plan::Wait)
            {
                let requests = self.ports.ports[2 * pair..].as_flattened();
                for (plan, request) in plans.as_flattened_mut().iter_mut().zip(requests) {
                    if request.is_some_and(|request| pipe.words().all(|word| word != request.word))
                    {
                        *plan = Some(Plan::Move);
                    }
                }
            }
            for (port, plans) in ports.into_iter().zip(plans) {
                let due = |lane: u8| {
                    let open = plans[usize::from(lane)] == Some(Plan::Move)
                        && refused[port] >> lane & 1 == 0;
                    self.ports.ports[port][usize::from(lane)].filter(|_| open)
                };
                for request in (0..4).filter_map(due) {
                    let beneficiaries = request.writer.into_iter().chain(blocked);
                    let priority =
                        beneficiaries.map(|node| self.priority(node)).max().unwrap_or_default();
                    let priority = (priority.0 + 1, priority.1);
                    if best.as_ref().is_none_or(|best| best.priority < priority) {
                        let along = |&lane: &u8| {
                            due(lane).is_some_and(|r| same_source(r.word, request.word))
                        };
                        best = Some(Move { port, lanes: (0..4).filter(along).collect(), priority });
                    }
                }
            }
        }
        best
    }

    fn try_move(&mut self, copy: &Move, draft: &mut Draft) -> bool {
        let port = &mut self.ports.ports[copy.port];
        let words = copy.lanes.iter().filter_map(|&lane| port[usize::from(lane)]).map(|r| r.word);
        let source = Source::of_words(&words.collect::<Vec<_>>(), Width::B32).expect("one source");
        let dest = View { reg: port_reg(copy.port), width: Width::B32, lanes: copy.lanes };
        let inst = Inst::copy(dest, source);
        let fits = draft.add(&inst, ANY_UNIT);
        if fits {
            copy.lanes.iter().for_each(|&lane| port[usize::from(lane)] = None);
            self.account(&inst);
        }
        fits
    }
}
