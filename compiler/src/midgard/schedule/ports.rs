//! The operand registers of the load/store and texture pipes, r26 to r29.
//!
//! Scheduling runs backwards, so placing an instruction leaves a request in each lane that it
//! reads. A request is met later by the value's own instruction writing there, or by a move. Until
//! then, other instructions that want the same word share the lane.

use embla_hw::gpu::Quirks;
use embla_hw::isa::reg;

use super::graph::Node;
use crate::midgard::mir::{Inst, Pipe, Role, Word};
use crate::midgard::view::{Lanes, Reg, Shifts, View, Width, first_lanes};

#[derive(Clone, Copy)]
pub(super) struct Request {
    pub word: Word,
    /// The instruction in this block that computes it.
    pub writer: Option<Node>,
    /// The nearest instructions before and after the requester that want it too.
    pub sharers: [Option<u32>; 2],
}

impl Request {
    pub(super) fn is_for(&self, other: Self) -> bool {
        self.word == other.word && self.writer == other.writer
    }
}

pub(super) type Port = [Option<Request>; 4];

#[derive(Clone, Copy, Default)]
pub(super) struct Ports {
    /// r26 to r29.
    pub ports: [Port; 4],
    /// A bit for each of their lanes that holds a request.
    taken: u16,
}

pub(super) fn port_reg(port: usize) -> Reg {
    Reg::fixed(reg::LDST + port as u8)
}

/// Which pair of ports `pipe` reads: 0 or 1.
pub(super) fn pair_of(pipe: &Pipe, quirks: Quirks) -> usize {
    usize::from(pipe.is_texture() && !quirks.register_aliasing)
}

impl Ports {
    pub(super) fn is_empty(&self) -> bool {
        self.taken == 0
    }

    pub(super) fn is_pair_empty(&self, pair: usize) -> bool {
        self.taken.to_le_bytes()[pair] == 0
    }

    /// A bit for each port with a request for any part of `dest`.
    pub(super) fn waiting_for(&self, dest: View) -> u8 {
        let (mut ports, mut taken) = (0, self.taken);
        while taken != 0 {
            let at = taken.trailing_zeros() as usize;
            taken &= taken - 1;
            if let Some(Request { word: Word::Lane(reg, lane), .. }) =
                &self.ports.as_flattened()[at]
                && *reg == dest.reg
                && dest.units() >> (2 * lane) & 3 != 0
            {
                ports |= 1 << (at / 4);
            }
        }
        ports
    }

    /// Enters `requests`, one for each word of `pipe`'s operands, and points it at their lanes. On
    /// `None` there is no room, and both are left half changed.
    pub(super) fn request(
        &mut self,
        pair: usize,
        pipe: &mut Pipe,
        mut requests: &[Request],
    ) -> Option<()> {
        for operand in &mut pipe.operands {
            let own = requests.split_off(..operand.words.len())?;
            // Share lanes; failing that, share a move; failing that, keep the other port free.
            let cost = |port: usize, lanes: &Lanes| {
                let taken = (self.taken >> (4 * port)) as u8 & 0xf;
                let added = lanes.iter().fold(0, |set, lane| set | 1 << lane) & !taken;
                let mut old = self.ports[port].iter().flatten();
                let apart = !old.any(|old| same_source(old.word, own[0].word));
                (added.count_ones(), apart, taken == 0)
            };
            let options = (2 * pair..2 * pair + 2)
                .filter_map(|port| Some((port, place(&self.ports[port], operand.role, own)?)));
            let (port, lanes) = options.min_by_key(|(port, lanes)| cost(*port, lanes))?;
            for (&lane, &request) in lanes.iter().zip(own) {
                self.ports[port][usize::from(lane)] = Some(request);
                self.taken |= 1 << (4 * port as u8 + lane);
            }
            operand.words = lanes.iter().map(|&lane| Word::Lane(port_reg(port), lane)).collect();
        }
        Some(())
    }

    fn words(&self, port: usize) -> [Option<Word>; 4] {
        self.ports[port].map(|request| request.map(|request| request.word))
    }

    /// Whether `inst` can meet the requests that wait for it in `port`.
    pub(super) fn can_redirect(&self, inst: &Inst, port: usize) -> bool {
        let takes_any_lanes =
            inst.dest.is_some_and(|dest| dest.width == Width::B32) && inst.is_per_lane();
        takes_any_lanes || route(inst, self.words(port), port_reg(port)).is_some()
    }

    /// Calls [`redirect`] to meet the requests in `port`.
    pub(super) fn redirect(&self, inst: &mut Inst, port: usize) -> Option<Lanes> {
        redirect(inst, self.words(port), port_reg(port))
    }

    /// Records that the requests in `lanes` are met.
    pub(super) fn release(&mut self, port: usize, lanes: &[u8]) {
        for &lane in lanes {
            self.ports[port][usize::from(lane)] = None;
            self.taken &= !(1 << (4 * port as u8 + lane));
        }
    }
}

/// Whether one move could fetch both words.
pub(super) fn same_source(a: Word, b: Word) -> bool {
    a.view().map(|view| view.reg) == b.view().map(|view| view.reg)
}

/// The lanes of `port` that could hold an operand.
fn place(port: &Port, role: Role, requests: &[Request]) -> Option<Lanes> {
    let starts: &[u8] = match (role, requests.len()) {
        (Role::Arg, 2) => &[0, 2],
        (Role::Offset, 1 | 2) => &[0, 1],
        (Role::Offset | Role::Direction, _) => &[0],
        _ => return place_anywhere(port, requests),
    };
    let held = |start: u8| port[usize::from(start)..].iter().zip(requests);
    let fits = |&start: &u8| held(start).all(|(old, &new)| old.is_none_or(|old| old.is_for(new)));
    let added = |&start: &u8| held(start).filter(|(old, _)| old.is_none()).count();
    let start = starts.iter().copied().filter(fits).min_by_key(added)?;
    Some((start..start + requests.len() as u8).collect())
}

/// Vectors fill from x and scalars from w, which keeps aligned pairs free.
fn place_anywhere(port: &Port, requests: &[Request]) -> Option<Lanes> {
    let mut free = (0..4).filter(|&lane| port[usize::from(lane)].is_none());
    let mut lanes = Lanes::default();
    for (position, &request) in requests.iter().enumerate() {
        let repeated = requests[..position].iter().position(|other| other.is_for(request));
        let held = port.iter().position(|old| old.is_some_and(|old| old.is_for(request)));
        let known = repeated.map(|at| lanes[at]).or(held.map(|lane| lane as u8));
        lanes.push(
            known.or_else(|| if requests.len() == 1 { free.next_back() } else { free.next() })?,
        );
    }
    Some(lanes)
}

/// Makes `inst` write each lane of `reg` for which `wanted` names a word of its result, instead of
/// its own destination. Returns those lanes, or `None`, with nothing changed, if it cannot.
pub(super) fn redirect(inst: &mut Inst, wanted: [Option<Word>; 4], reg: Reg) -> Option<Lanes> {
    let Route { met, positions, target } = route(inst, wanted, reg)?;
    if inst.is_per_lane() {
        inst.pick_lanes(&positions);
    }
    inst.dest = Some(target);
    Some(met)
}

struct Route {
    met: Lanes,
    /// Which of the instruction's results goes to each lane of `target`.
    positions: Lanes,
    target: View,
}

fn route(inst: &Inst, wanted: [Option<Word>; 4], reg: Reg) -> Option<Route> {
    let dest = inst.dest?;
    if dest.width == Width::Twin {
        let in_order =
            (0..).zip(wanted).all(|(lane, word)| word == Some(Word::Lane(dest.reg, lane)));
        let (all, target) = (first_lanes(4), View { reg, ..dest });
        return (in_order && dest.lanes == all).then_some(Route {
            met: all,
            positions: all,
            target,
        });
    }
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
    let is_encodable =
        !met.is_empty() && whole && target.shifts().and(Shifts::ONLY_ZERO).count() == 1;
    let keeps_lanes = positions == first_lanes(dest.lanes.len())
        && inst.as_pipe().is_none_or(|pipe| !pipe.has_fixed_lanes() || lanes == dest.lanes);
    (is_encodable && (inst.is_per_lane() || keeps_lanes)).then_some(Route {
        met,
        positions,
        target,
    })
}
