//! The operand registers of the load/store and texture pipes, r26 to r29.
//!
//! Scheduling runs backwards, so placing an instruction leaves a request in each lane that it
//! reads. A request is met later by the value's own instruction writing there, or by a move. Until
//! then, other instructions that want the same word share the lane.

use embla_hw::isa::reg;

use super::graph::Node;
use crate::midgard::mir::{Inst, Operand, Pipe, Role, Word};
use crate::midgard::view::{Lanes, Reg, View, Width};

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Request {
    pub word: Word,
    /// The instruction in this block that computes it.
    pub writer: Option<Node>,
}

pub(super) type Port = [Option<Request>; 4];

#[derive(Clone, Copy)]
pub(super) struct Ports {
    /// r26 to r29.
    pub ports: [Port; 4],
    /// Texture operands use r26 and r27 too.
    aliased: bool,
}

pub(super) fn port_reg(port: usize) -> Reg {
    Reg::fixed(reg::LDST + port as u8)
}

impl Ports {
    pub(super) fn new(aliased: bool) -> Self {
        Self { ports: Default::default(), aliased }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.ports.as_flattened().iter().all(Option::is_none)
    }

    /// Which pair of ports `pipe` reads: 0 or 1.
    pub(super) fn pair_of(&self, pipe: &Pipe) -> usize {
        usize::from(pipe.is_texture() && !self.aliased)
    }

    /// The ports with a request for any part of `dest`.
    pub(super) fn waiting_for(&self, dest: View) -> impl Iterator<Item = usize> {
        let wants = move |request: &Request| request.word.view().is_some_and(|v| v.overlaps(dest));
        (0..4).filter(move |&port| self.ports[port].iter().flatten().any(wants))
    }

    /// Makes requests for `pipe`'s operands, and points it at them. On `None` there is no room, and
    /// both are left half changed.
    pub(super) fn request(
        &mut self,
        pipe: &mut Pipe,
        writer: impl Fn(Word) -> Option<Node>,
    ) -> Option<()> {
        let first = 2 * self.pair_of(pipe);
        for operand in &mut pipe.operands {
            let requests = operand.words.iter().map(|&word| Request { word, writer: writer(word) });
            let requests: smallvec::SmallVec<[_; 4]> = requests.collect();
            let options = (first..first + 2).filter_map(|port| {
                let (after, lanes) = place(self.ports[port], operand, &requests)?;
                Some((port, after, lanes))
            });
            // Share lanes; failing that, share a move; failing that, keep the other port free.
            let (port, after, lanes) = options.min_by_key(|(port, after, _)| {
                let mut old = self.ports[*port].iter().flatten();
                let added = after.iter().flatten().count() - old.clone().count();
                let apart = !old.clone().any(|old| same_source(old.word, requests[0].word));
                (added, apart, old.next().is_none())
            })?;
            self.ports[port] = after;
            operand.words = lanes.iter().map(|&lane| Word::Lane(port_reg(port), lane)).collect();
        }
        Some(())
    }

    /// Makes `inst` write straight to `port`, meeting the requests there. False, with nothing
    /// changed, if its lanes cannot be arranged so.
    pub(super) fn redirect(&mut self, inst: &mut Inst, port: usize) -> bool {
        let words = self.ports[port].map(|request| request.map(|request| request.word));
        let Some(met) = redirect(inst, words, port_reg(port)) else { return false };
        met.iter().for_each(|&lane| self.ports[port][usize::from(lane)] = None);
        true
    }
}

/// Whether one move could fetch both words.
pub(super) fn same_source(a: Word, b: Word) -> bool {
    a.view().map(|view| view.reg) == b.view().map(|view| view.reg)
}

/// `port` with an operand's requests added, and the lanes that hold them.
fn place(port: Port, operand: &Operand, requests: &[Request]) -> Option<(Port, Lanes)> {
    let starts: &[u8] = match (operand.role, requests.len()) {
        (Role::Arg, 2) => &[0, 2],
        (Role::Offset, 1 | 2) => &[0, 1],
        (Role::Offset | Role::Direction, _) => &[0],
        _ => return place_anywhere(port, requests),
    };
    let options = starts.iter().filter_map(|&start| {
        let (mut port, lanes): (_, Lanes) = (port, (start..start + requests.len() as u8).collect());
        let mut pairs = lanes.iter().zip(requests);
        let fits = pairs.all(|(&lane, new)| port[usize::from(lane)].get_or_insert(*new) == new);
        fits.then_some((port, lanes))
    });
    options.min_by_key(|(port, _)| port.iter().flatten().count())
}

/// Vectors fill from x and scalars from w, which keeps aligned pairs free.
fn place_anywhere(mut port: Port, requests: &[Request]) -> Option<(Port, Lanes)> {
    let mut lanes = Lanes::default();
    for &request in requests {
        let mut free = (0..4).filter(|&lane| port[lane].is_none());
        let free = if requests.len() == 1 { free.next_back() } else { free.next() };
        let lane = port.iter().position(|old| *old == Some(request)).or(free)?;
        port[lane] = Some(request);
        lanes.push(lane as u8);
    }
    Some((port, lanes))
}

/// Makes `inst` write each lane of `reg` for which `wanted` names a word of its result, instead of
/// its own destination. Returns those lanes.
pub(super) fn redirect(inst: &mut Inst, wanted: [Option<Word>; 4], reg: Reg) -> Option<Lanes> {
    let dest = inst.dest?;
    let position = |lane: u8| dest.lanes.iter().position(|&own| own == lane).map(|at| at as u8);
    let (mut met, mut positions, mut lanes) =
        (Lanes::default(), Lanes::default(), Lanes::default());
    for (to, word) in (0u8..).zip(wanted) {
        let Some(from) = word.and_then(Word::view).filter(|view| view.overlaps(dest)) else {
            continue;
        };
        let from = from.lanes[0];
        met.push(to);
        match dest.width {
            Width::B32 => {
                positions.push(position(from)?);
                lanes.push(to);
            }
            Width::B16 if lanes.len() < 4 => {
                for half in 0..2 {
                    positions.push(position(2 * from + half)?);
                    lanes.push(2 * to + half);
                }
            }
            Width::B64 if from % 2 == to % 2 && lanes.iter().all(|&lane| lane == to / 2) => {
                (positions, lanes) = (Lanes::one(0), Lanes::one(to / 2));
            }
            _ => return None,
        }
    }
    let target = View { reg, width: dest.width, lanes };
    let whole = target.units().count_ones() == 2 * met.len() as u32;
    if met.is_empty() || !whole || !target.shifts().iter().any(|shift| shift == 0) {
        return None;
    }
    if inst.is_per_lane() {
        inst.pick_lanes(&positions);
    } else if positions.len() != dest.lanes.len()
        || inst.as_pipe().is_some_and(|pipe| pipe.has_fixed_lanes() && lanes != dest.lanes)
        || !positions.iter().copied().eq(0..positions.len() as u8)
    {
        return None;
    }
    inst.dest = Some(target);
    Some(met)
}
