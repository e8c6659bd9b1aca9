//! Which arithmetic units can run an instruction, and a matching of instructions to units.

use embla_hw::isa::{AluOp, IntOutMod, Rounding, Unit};
use half::f16;

use crate::midgard::mir::{Alu, Source};
use crate::midgard::view::{View, Width, members};

/// A set of units, with bit `unit as u8` for each.
pub(super) type UnitSet = u8;

pub(super) const fn only(unit: Unit) -> UnitSet {
    1 << unit as u8
}

pub(super) const FIRST_STAGE: UnitSet = only(Unit::VMul) | only(Unit::SAdd);
pub(super) const SECOND_STAGE: UnitSet = only(Unit::VAdd) | only(Unit::SMul) | only(Unit::VLut);
pub(super) const ANY_UNIT: UnitSet = FIRST_STAGE | SECOND_STAGE;
const SCALAR: UnitSet = only(Unit::SAdd) | only(Unit::SMul);

/// Scalar units come first, since their instructions are shorter.
const PREFERENCE: [Unit; 5] = [Unit::SAdd, Unit::SMul, Unit::VMul, Unit::VAdd, Unit::VLut];
/// A move into a work register runs as late as it can, when other sources have died.
const LATE_PREFERENCE: [Unit; 5] = [Unit::SMul, Unit::VLut, Unit::VAdd, Unit::SAdd, Unit::VMul];

/// The units that can run `alu` as it is or in its other form.
pub(super) fn units_for(dest: View, alu: &Alu) -> UnitSet {
    let units = alu.op.units() | other_form(dest, alu).map_or(0, |other| other.op.units());
    // Scalar units compute at 32 bits and narrow to even, or by dropping the upper half.
    let narrows_plainly = match alu.op.rounding() {
        _ if alu.op.writes_int() => alu.outmod == IntOutMod::KeepLow as u8,
        Some((_, rounding)) => dest.width == Width::B32 || rounding == Rounding::Even,
        None => true,
    };
    let is_scalar =
        dest.lanes.len() == 1 && dest.width.max(alu.mode) < Width::B64 && narrows_plainly;
    if is_scalar && !alu.reads_bytes() { units } else { units & !SCALAR }
}

/// `alu` in a form that `unit` runs.
pub(super) fn form_for(dest: View, alu: Alu, unit: Unit) -> Alu {
    if alu.op.runs_on(unit) { alu } else { other_form(dest, &alu).unwrap_or(alu) }
}

/// The same computation for the other kind of unit: doubling is an addition or a multiplication,
/// and so is a small shift. Neither form needs the constant block.
fn other_form(dest: View, alu: &Alu) -> Option<Alu> {
    alu.first.view()?;
    let second = alu.second?;
    let with = |op, bits| Alu { op, second: Some(Source::splat(bits, dest.lanes.len())), ..*alu };
    let two =
        if alu.mode == Width::B16 { f16::from_f32(2.0).to_bits().into() } else { 2f32.to_bits() };
    match (alu.op, second.splat_constant()) {
        (AluOp::FAdd, _) if second == alu.first => Some(with(AluOp::FMul, two)),
        (AluOp::FMul, Some(bits)) if bits == two => {
            Some(Alu { op: AluOp::FAdd, second: Some(alu.first), ..*alu })
        }
        _ if alu.mode != Width::B32 || alu.outmod != IntOutMod::KeepLow as u8 => None,
        (AluOp::IShl, Some(count @ 0..15)) => Some(with(AluOp::IMul, 1 << count)),
        (AluOp::IMul, Some(factor @ 0..0x8000)) if factor.is_power_of_two() => {
            Some(with(AluOp::IShl, factor.trailing_zeros()))
        }
        _ => None,
    }
}

/// The unit of `set` that is best taken, as a set.
pub(super) fn preferred(set: UnitSet) -> Option<UnitSet> {
    PREFERENCE.into_iter().map(only).find(|unit| set & unit != 0)
}

/// For each unit, the sets of units that lack it: bit `set` of the mask stands for `set`.
const LACKING: [u32; 5] = [0x5555_5555, 0x3333_3333, 0x0f0f_0f0f, 0x00ff_00ff, 0x0000_ffff];

/// Every set of units that the instructions could take together, each from its own set.
fn occupations(sets: &[UnitSet]) -> u32 {
    sets.iter().fold(1, |before, &set| {
        members(set)
            .fold(0, |after, unit| after | (before & LACKING[usize::from(unit)]) << (1 << unit))
    })
}

pub(super) fn is_possible(sets: &[UnitSet]) -> bool {
    occupations(sets) != 0
}

/// The units that some assignment leaves free.
pub(super) fn open_units(sets: &[UnitSet]) -> UnitSet {
    let occupations = occupations(sets);
    (0..)
        .zip(LACKING)
        .fold(0, |open, (unit, lacking)| open | u8::from(occupations & lacking != 0) << unit)
}

/// Gives each instruction one unit of its set, no two the same, and none of `taken`. Those with
/// a bit in `late` would rather run last.
pub(super) fn assign(sets: &[UnitSet], late: u8, taken: UnitSet, units: &mut [Unit]) -> bool {
    let Some((&set, rest)) = sets.split_first() else { return true };
    let preference = if late & 1 != 0 { LATE_PREFERENCE } else { PREFERENCE };
    preference.into_iter().filter(|&unit| set & !taken & only(unit) != 0).any(|unit| {
        units[0] = unit;
        assign(rest, late >> 1, taken | only(unit), &mut units[1..])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flexible_instruction_makes_way() {
        let mut units = [Unit::VMul; 2];
        assert!(assign(&[only(Unit::VMul) | only(Unit::VLut), only(Unit::VMul)], 0, 0, &mut units));
        assert_eq!(units, [Unit::VLut, Unit::VMul]);
        assert!(!is_possible(&[only(Unit::VAdd); 2]));
        assert_eq!(open_units(&[FIRST_STAGE, only(Unit::VMul), SECOND_STAGE]), SECOND_STAGE);
    }
}
