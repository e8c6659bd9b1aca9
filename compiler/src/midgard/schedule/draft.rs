//! An arithmetic bundle in the making. Instructions join from last to first, and get their units
//! only at the end, so that an early choice never shuts out a later one that could have fitted.

use embla_hw::isa::{Unit, reg};
use smallvec::SmallVec;

use super::units::{
    FIRST_STAGE, SECOND_STAGE, UnitSet, assign, form_for, is_possible, open_units, units_for,
};
use crate::midgard::bundle::{Bundle, Issued, Pool};
use crate::midgard::mir::{Alu, Goal, Inst, Kind, Source};
use crate::midgard::view::{Reg, Units, View};

const UNITS: usize = Unit::ALL.len();

#[derive(Clone, Default)]
pub(super) struct Draft {
    members: SmallVec<[(View, Alu); UNITS]>,
    /// The units that each member may still take.
    sets: [UnitSet; UNITS],
    pool: Pool,
    /// Where the bundle branches, and on which value of r31.
    branch: Option<(Goal, Option<bool>)>,
}

fn sources(alu: &Alu) -> impl Iterator<Item = View> + use<> {
    [Some(alu.first), alu.second].into_iter().flatten().filter_map(Source::view)
}

impl Draft {
    pub(super) fn is_empty(&self) -> bool {
        self.members.is_empty() && self.branch.is_none()
    }

    /// The units that another instruction could still be given.
    pub(super) fn open_units(&self) -> UnitSet {
        open_units(&self.sets[..self.members.len()])
    }

    /// Mesa never puts two conditions in a bundle.
    pub(super) fn has_condition(&self) -> bool {
        self.members.iter().any(|(dest, _)| dest.reg == Reg::CONDITION)
    }

    /// Adds a branch, or an arithmetic instruction that runs before the members on one of the
    /// `allowed` units. False, with nothing changed, if it does not fit.
    pub(super) fn add(&mut self, inst: &Inst, allowed: UnitSet) -> bool {
        let (dest, alu) = match (inst.dest, &inst.kind) {
            (Some(dest), Kind::Alu(alu)) if self.members.len() < UNITS => (dest, alu),
            (_, Kind::Branch(branch)) if self.branch.is_none() => {
                self.branch = Some((branch.to, branch.when.map(|(_, when)| when)));
                return true;
            }
            _ => return false,
        };
        let (count, mut sets, mut pool) = (self.members.len(), self.sets, self.pool);
        sets[count] = units_for(dest, alu) & allowed;
        for (index, (later_dest, later)) in self.members.iter().enumerate() {
            if later_dest.overlaps(dest)
                || sources(later).any(|view| view.overlaps(dest))
                || sources(alu).any(|view| view.reg.is_work() && view.overlaps(*later_dest))
            {
                sets[index] &= SECOND_STAGE;
                sets[count] &= FIRST_STAGE;
            }
        }
        let has_constants =
            alu.first.view().is_none() || alu.second.is_some_and(|s| s.view().is_none());
        let fits = is_possible(&sets[..=count])
            && (!has_constants
                || alu
                    .embedded_constants()
                    .all(|constant| pool.place(constant, alu.mode).is_some()));
        if fits {
            self.members.push((dest, *alu));
            (self.sets, self.pool) = (sets, pool);
        }
        fits
    }

    pub(super) fn finish(self) -> Bundle {
        let mut units = [Unit::VMul; UNITS];
        let is_late = |(dest, alu): &(View, Alu)| alu.op.is_move() && dest.reg.is_virtual();
        let late =
            self.members.iter().rfold(0, |late, member| late << 1 | u8::from(is_late(member)));
        assign(&self.sets[..self.members.len()], late, 0, &mut units);
        let mut issued =
            Vec::with_capacity(self.members.len() + usize::from(self.branch.is_some()));
        for unit in Unit::ALL {
            if let Some(member) = units[..self.members.len()].iter().position(|&own| own == unit) {
                let (dest, alu) = self.members[member];
                issued.push(Issued {
                    unit: Some(unit),
                    inst: Inst::alu(dest, form_for(dest, alu, unit)),
                });
            }
        }
        if let Some((goal, when)) = self.branch {
            let when = when.map(|when| (scalar_condition(), when));
            issued.push(Issued { unit: None, inst: Inst::branch(goal, when) });
        }
        Bundle { issued, pool: self.pool }
    }
}

/// Where a branch, or a select with one condition for all lanes, finds it.
pub(super) fn scalar_condition() -> View {
    View::word(Reg::CONDITION, 3)
}

/// Sends the first stage's results through r24 and r25 where only the second stage reads them,
/// given which units of each register are live after the bundle.
pub(super) fn forward(bundle: &mut Bundle, live_after: impl Fn(Reg) -> Units) {
    let issued = &mut bundle.issued;
    let split = issued.partition_point(|issued| issued.unit.is_some_and(|u| !u.is_second_stage()));
    let (first, second) = issued.split_at_mut(split);
    let written = |stage: &[Issued], reg| {
        let dests = stage.iter().filter_map(|issued| issued.inst.dest);
        dests.filter(|dest| dest.reg == reg).fold(0, |units, dest| units | dest.units())
    };
    for index in 0..first.len() {
        let Some(dest) = first[index].inst.dest.filter(|dest| dest.reg.is_virtual()) else {
            continue;
        };
        let units = written(first, dest.reg);
        let mut forwardable = units & live_after(dest.reg) & !written(second, dest.reg) == 0;
        // A word is never put together from two units' halves.
        let is_half = |issued: &Issued| {
            issued.inst.dest.is_some_and(|view| view.reg == dest.reg && view.width.units() == 1)
        };
        forwardable &= first.len() == 1 || !first.iter().all(is_half);
        let is_reader = |view: View| view.reg == dest.reg && view.units() & units != 0;
        for issued in &*second {
            issued.inst.reads(|view| forwardable &= !is_reader(view) || view.units() & !units == 0);
        }
        if forwardable {
            // With a register for each unit, hoisting can join two bundles that both forward.
            let reg = Reg::fixed(reg::PIPELINE + u8::from(first[index].unit == Some(Unit::SAdd)));
            let rename = |view| if is_reader(view) { View { reg, ..view } } else { view };
            first.iter_mut().for_each(|issued| issued.inst.dest = issued.inst.dest.map(rename));
            second.iter_mut().for_each(|issued| issued.inst.edit_reads(rename));
        }
    }
}
