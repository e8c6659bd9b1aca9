//! The work registers, as the spiller fills them word by word.

use smallvec::SmallVec;

use crate::midgard::view::{Place, Reg, Shifts, UNITS_PER_REG, Units};

const REGISTERS: u8 = 16;
const WORDS: usize = 4 * REGISTERS as usize;
/// With fewer empty registers than this, small values should share one.
const FEW_EMPTY: usize = 4;

/// The units of so many registers.
pub(super) fn first_registers(count: u32) -> u128 {
    !u128::MAX.checked_shl(count * UNITS_PER_REG).unwrap_or(0)
}

fn words(units: u128) -> impl Iterator<Item = usize> {
    let mut starts = (units | units >> 1) & (u128::MAX / 3);
    std::iter::from_fn(move || {
        let word = (starts != 0).then(|| starts.trailing_zeros() as usize / 2)?;
        starts &= starts - 1;
        Some(word)
    })
}

pub(super) struct File {
    owners: [Option<Reg>; WORDS],
    /// The instruction at which each word last changed hands.
    since: [u32; WORDS],
    taken: u128,
}

impl Default for File {
    fn default() -> Self {
        Self { owners: [None; WORDS], since: [0; WORDS], taken: 0 }
    }
}

impl File {
    pub(super) fn set(&mut self, units: u128, owner: Option<Reg>, position: u32) {
        words(units).for_each(|word| (self.owners[word], self.since[word]) = (owner, position));
        self.taken = if owner.is_some() { self.taken | units } else { self.taken & !units };
    }

    /// Those that have any of `units`, each once.
    pub(super) fn owners(&self, units: u128) -> SmallVec<[Reg; 4]> {
        let mut owners = SmallVec::new();
        for owner in words(units & self.taken).filter_map(|word| self.owners[word]) {
            owners.extend((!owners.contains(&owner)).then_some(owner));
        }
        owners
    }

    /// The place for `units` whose owners have the least `price`, where `None` is beyond price.
    /// Among equals it avoids what is `coveted`, and takes what has been free longest, which leaves
    /// the scheduler the most freedom.
    pub(super) fn cheapest(
        &self,
        units: Units,
        shifts: Shifts,
        barred: u128,
        coveted: u128,
        price: impl Fn(Reg) -> Option<u32>,
    ) -> Option<Place> {
        let used = (self.taken | barred).to_le_bytes();
        let is_tight = used.iter().filter(|&&units| units == 0).count() < FEW_EMPTY;
        let rank = |place: Place| {
            let covered = Some(place.covers(units)).filter(|covered| covered & barred == 0)?;
            let price: u32 = self.owners(covered).into_iter().map(&price).sum::<Option<_>>()?;
            let gaps = if is_tight { used[usize::from(place.reg)].count_zeros() } else { 0 };
            let since = words(covered).map(|word| self.since[word]).max();
            Some(((price, covered & coveted != 0, gaps, since), place))
        };
        let places =
            (0..REGISTERS).flat_map(|reg| shifts.iter().map(move |shift| Place { reg, shift }));
        places.filter_map(rank).min_by_key(|&(rank, _)| rank).map(|(_, place)| place)
    }
}
