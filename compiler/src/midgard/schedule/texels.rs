//! Places texture results in the two registers that can receive them.
//!
//! By the time a texture operation is scheduled, its readers already are. Those that come before
//! the next result overwrites it read it where it lands; a move to a work register serves the rest,
//! in a spare slot if there is one.

use embla_hw::isa::{Unit, reg};

use super::list::Attempt;
use super::units::{only, units_for};
use crate::midgard::bundle::{Bundle, Issued};
use crate::midgard::liveness::live_units;
use crate::midgard::mir::{Inst, Source};
use crate::midgard::view::{Lanes, Reg, View, members, shift_units};

/// For each unit of the two result registers, how many bundles at the end of the block come too
/// late to read what lands there now.
#[derive(Default)]
pub(super) struct Texels([[usize; 8]; 2]);

impl Texels {
    /// Where the result registers are r0 and r1, a writeout uses them.
    pub(super) fn overwrite_all(&mut self, bundle: usize) {
        self.0 = [[bundle + 1; 8]; 2];
    }
}

impl Attempt<'_> {
    /// Points `inst`, which is about to get the next bundle, at a result register.
    pub(super) fn land_texel(&mut self, inst: &mut Inst) {
        let Some(dest) = inst.dest else { return };
        let last_read = self.scratch.last_read[dest.reg].unwrap_or(self.bundles.len());

        let mut shifts = dest.shifts();
        for inst in self.bundles[last_read..].iter().flat_map(Bundle::insts) {
            inst.reads(|view| {
                shifts = if view.reg == dest.reg { shifts.and(view.shifts()) } else { shifts }
            });
        }
        // Of the places that last long enough take the tightest, and otherwise the longest lasting.
        let places = (0..2).flat_map(|which| shifts.iter().map(move |shift| (which, shift)));
        let places = places.map(|(which, shift): (usize, i8)| {
            let units = members(shift_units(dest.units(), shift));
            let late = units.map(|unit| self.texels.0[which][usize::from(unit)]).max().unwrap_or(0);
            (which, shift, late)
        });
        let (which, shift, late) = places
            .min_by_key(|&(.., late)| (late > last_read, late.abs_diff(last_read)))
            .expect("a result fits its register");
        let first = if self.job.quirks.register_aliasing { 0 } else { reg::TEXTURE };
        let result = Reg::fixed(first + which as u8);
        let landed = dest.moved(result, shift);

        let rename =
            |view: View| if view.reg == dest.reg { view.moved(result, shift) } else { view };
        for bundle in &mut self.bundles[late.max(last_read)..] {
            bundle.issued.iter_mut().for_each(|issued| issued.inst.edit_reads(rename));
        }
        let mut wanted = live_units(self.job.live_out, dest.reg);
        for inst in self.bundles[last_read..late.max(last_read)].iter().flat_map(Bundle::insts) {
            inst.reads(|view| wanted |= if view.reg == dest.reg { view.units() } else { 0 });
        }
        let is_wanted = |&position: &u8| dest.pick(&[position]).units() & wanted != 0;
        let kept: Lanes = (0..dest.lanes.len() as u8).filter(is_wanted).collect();
        if !kept.is_empty() {
            self.insert_move(Inst::copy(dest.pick(&kept), Source::plain(landed.pick(&kept))), late);
        }
        for unit in members(landed.units()) {
            self.texels.0[which][usize::from(unit)] = self.bundles.len() + 1;
        }
        inst.dest = Some(landed);
    }

    /// Puts `copy` in one of the bundles from `first` on, or in a new one.
    fn insert_move(&mut self, copy: Inst, first: usize) {
        let units = copy.dest.zip(copy.as_alu()).map_or(0, |(dest, alu)| units_for(dest, alu));
        let spare = |bundle: &Bundle| {
            let is_free =
                |&unit: &Unit| bundle.issued.iter().all(|issued| issued.unit != Some(unit));
            let mut free =
                Unit::ALL.into_iter().filter(|&unit| units & only(unit) != 0).filter(is_free);
            free.next().filter(|_| bundle.is_alu() && !bundle.touches_tile())
        };
        match self.bundles[first..].iter_mut().find_map(|bundle| Some((spare(bundle)?, bundle))) {
            Some((unit, bundle)) => {
                let at =
                    bundle.issued.partition_point(|issued| issued.unit.is_some_and(|u| u < unit));
                bundle.issued.insert(at, Issued { unit: Some(unit), inst: copy });
            }
            None => {
                let issued = vec![Issued { unit: Some(Unit::VMul), inst: copy }];
                self.bundles.push(Bundle { issued, ..Bundle::default() });
            }
        }
    }
}
