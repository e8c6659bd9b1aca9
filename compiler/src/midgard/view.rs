//! Registers, and the views through which instructions read and write their lanes.

use std::ops::{Deref, Index, IndexMut};

use embla_hw::isa::reg;

/// A 128-bit register: one of the hardware's, or a virtual one that has yet to be given a place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Reg(pub u32);

impl Reg {
    pub(super) const FIRST_VIRTUAL: u32 = 32;
    /// Only r0 to r3 are ever named as work registers before allocation.
    pub(super) const PINNED: u32 = 4;
    const PLACE_SHIFT: u32 = 27;
    pub(super) const CONDITION: Self = Self::fixed(reg::CONDITION);

    pub(super) const fn fixed(number: u8) -> Self {
        Self(number as u32)
    }

    pub(super) const fn is_virtual(self) -> bool {
        self.0 >= Self::FIRST_VIRTUAL
    }

    /// Whether this takes room among the work registers, so that its liveness matters.
    pub(super) const fn is_work(self) -> bool {
        self.is_virtual() || self.0 < Self::PINNED
    }

    pub(super) const fn index(self) -> usize {
        self.0 as usize % (1 << Self::PLACE_SHIFT)
    }

    /// The same virtual register, bound to a work register.
    pub(super) const fn placed(self, work: u8) -> Self {
        Self(self.0 | (work as u32 + 1) << Self::PLACE_SHIFT)
    }

    /// The register whose bytes it takes: itself, unless it is placed.
    pub(super) const fn storage(self) -> Self {
        match self.0 >> Self::PLACE_SHIFT {
            0 => self,
            place => Self(place - 1),
        }
    }
}

/// A set of a register's eight 16-bit units, the finest that a write mask can name.
pub(super) type Units = u8;

pub(super) const UNITS_PER_REG: u32 = 8;

/// The members of a small set, from the lowest.
pub(super) fn members(mut set: u8) -> impl Iterator<Item = u8> + Clone {
    std::iter::from_fn(move || {
        let member = (set != 0).then(|| set.trailing_zeros() as u8)?;
        set &= set - 1;
        Some(member)
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Width {
    /// Bytes of one word, which only a source of a 16-bit operation can name.
    B8,
    B16,
    B32,
    B64,
    /// 16 bits in both halves of a register: lane `n` stands for lanes `n` and `n + 4`.
    Twin,
    /// The same for bytes, of two words that fill half a register.
    TwinBytes,
}

impl Width {
    pub(super) const fn bytes(self) -> u8 {
        [1, 2, 4, 8, 2, 1][self as usize]
    }

    /// The whole 16-bit units in a lane.
    pub(super) const fn units(self) -> u8 {
        self.bytes() / 2
    }

    pub(super) const fn is_twin(self) -> bool {
        matches!(self, Self::Twin | Self::TwinBytes)
    }
}

/// For each width, the units that each lane touches.
static LANE_UNITS: [[Units; 16]; 6] = [
    lane_units(Width::B8, 1),
    lane_units(Width::B16, 1),
    lane_units(Width::B32, 3),
    lane_units(Width::B64, 0xf),
    lane_units(Width::Twin, 0x11),
    lane_units(Width::TwinBytes, 5),
];

const fn lane_units(width: Width, of_first: Units) -> [Units; 16] {
    let (mut all, mut lane) = ([0; 16], 0);
    while lane * width.bytes() < 16 {
        all[lane as usize] = of_first << (lane * width.bytes() / 2);
        lane += 1;
    }
    all
}

/// A list of up to four small values, without the heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Four<T> {
    len: u8,
    items: [T; 4],
}

impl<T: Copy + Default> Four<T> {
    pub(super) fn push(&mut self, item: T) {
        self.items[usize::from(self.len)] = item;
        self.len += 1;
    }

    pub(super) fn one(item: T) -> Self {
        Self { len: 1, items: [item, T::default(), T::default(), T::default()] }
    }

    /// The items at `positions`, in that order.
    pub(super) fn pick(&self, positions: &[u8]) -> Self {
        positions.iter().map(|&position| self[usize::from(position)]).collect()
    }

    /// Repeats the last item until there are `len`.
    pub(super) fn padded(&self, len: usize) -> Self {
        (0..len).map(|position| self[position.min(self.len() - 1)]).collect()
    }

    pub(super) fn is_splat(&self) -> bool
    where
        T: PartialEq,
    {
        self.iter().all(|item| *item == self[0])
    }
}

impl<T: Copy + Default> FromIterator<T> for Four<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        let mut four = Self::default();
        items.into_iter().for_each(|item| four.push(item));
        four
    }
}

impl<T> Deref for Four<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // With the bound, loops over this are unrolled instead of vectorised.
        &self.items[..usize::from(self.len).min(4)]
    }
}

pub(super) type Lanes = Four<u8>;

/// The lanes `0..count`.
pub(super) fn first_lanes(count: usize) -> Lanes {
    (0..count as u8).collect()
}

/// Some lanes of a register, in order. An instruction computes the nth lane of its destination's
/// view from the nth lanes of its sources' views; masks and swizzles appear only in the encoder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct View {
    pub reg: Reg,
    pub width: Width,
    pub lanes: Lanes,
}

impl View {
    /// The first `count` lanes.
    pub(super) fn new(reg: Reg, width: Width, count: usize) -> Self {
        Self { reg, width, lanes: first_lanes(count) }
    }

    /// One 32-bit lane.
    pub(super) fn word(reg: Reg, lane: u8) -> Self {
        Self { reg, width: Width::B32, lanes: Lanes::one(lane) }
    }

    pub(super) fn pick(self, positions: &[u8]) -> Self {
        Self { lanes: self.lanes.pick(positions), ..self }
    }

    pub(super) fn lane_units(self, lane: u8) -> Units {
        Self { lanes: Lanes::one(lane), ..self }.units()
    }

    pub(super) fn units(self) -> Units {
        let of_lane = &LANE_UNITS[self.width as usize];
        self.lanes.iter().fold(0, |units, &lane| units | of_lane[usize::from(lane % 16)])
    }

    #[inline]
    pub(super) fn overlaps(self, other: Self) -> bool {
        self.reg.storage() == other.reg.storage() && self.units() & other.units() != 0
    }

    /// The same data in `reg`, `shift` units further up.
    pub(super) fn moved(self, reg: Reg, shift: i8) -> Self {
        let step = (2 * shift) >> self.width.bytes().trailing_zeros();
        let lanes = self.lanes.iter().map(|lane| lane.wrapping_add_signed(step)).collect();
        Self { reg, width: self.width, lanes }
    }

    /// The shifts after which an instruction could still name these lanes. A swizzle reaches
    /// 16-bit lanes in only one half of a register.
    pub(super) fn shifts(self) -> Shifts {
        let units = if self.width == Width::Twin { self.units() & 0xf } else { self.units() };
        let (low, high) = (units.trailing_zeros(), UNITS_PER_REG - units.leading_zeros());
        let starts = |room: u32| (1u16 << (room + 1).saturating_sub(high - low)) - 1;
        let around = |width: Width| {
            Self { width, lanes: Lanes::one(self.lanes[0] / width.bytes()), ..self }.shifts()
        };
        let starts = match self.width {
            Width::B8 => return around(Width::B32),
            Width::TwinBytes => return around(Width::B64),
            Width::B16 => starts(4) * 0x11,
            Width::Twin => starts(4),
            Width::B32 => starts(8) & 0x55,
            Width::B64 => starts(8) & 0x11,
        };
        Shifts(starts << (Shifts::BIAS as u32 - low))
    }
}

/// A set of distances, in units, by which a virtual register's contents may move within a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shifts(u16);

impl Shifts {
    const BIAS: i8 = 7;
    pub(super) const ANY: Self = Self(0x7fff);
    pub(super) const ONLY_ZERO: Self = Self(1 << Self::BIAS);

    /// The shifts that keep the whole words `units` whole.
    pub(super) fn of_words(units: Units) -> Self {
        let lanes = members(units & 0x55).map(|unit| unit / 2).collect();
        View { reg: Reg(0), width: Width::B32, lanes }.shifts()
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    /// The shifts of a register that holds this one's contents `offset` units up.
    pub(super) fn of_container(self, offset: i8) -> Self {
        let wide = u64::from(self.0) << 24;
        Self((wide >> (24 + offset)) as u16).and(Self::ANY)
    }

    pub(super) fn iter(self) -> impl Iterator<Item = i8> + Clone {
        let (low, high) = (self.0 as u8, (self.0 >> 8) as u8);
        members(low).chain(members(high).map(|bit| bit + 8)).map(|bit| bit as i8 - Self::BIAS)
    }

    /// The one that moves the contents least.
    pub(super) fn nearest(self) -> i8 {
        self.iter().min_by_key(|shift| shift.abs()).unwrap_or(0)
    }

    pub(super) fn count(self) -> u32 {
        self.0.count_ones()
    }
}

pub(super) fn shift_units(units: Units, shift: i8) -> Units {
    if shift < 0 { units >> -shift } else { units << shift }
}

/// A work register, and the units by which a virtual one's contents move up within it.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Place {
    pub reg: u8,
    pub shift: i8,
}

impl Place {
    /// Where `units` of the virtual register lie among those of all work registers.
    pub(super) fn covers(self, units: Units) -> u128 {
        u128::from(shift_units(units, self.shift)) << (u32::from(self.reg) * UNITS_PER_REG)
    }
}

/// A table with an entry for each register, which clears in time proportional to its use.
pub(super) struct RegMap<T> {
    entries: Vec<T>,
    is_touched: Vec<bool>,
    touched: Vec<Reg>,
}

impl<T: Default> RegMap<T> {
    pub(super) fn new(regs: usize) -> Self {
        Self {
            entries: std::iter::repeat_with(T::default).take(regs).collect(),
            is_touched: vec![false; regs],
            touched: Vec::with_capacity(regs),
        }
    }

    /// The registers whose entries may have changed since the last `clear`.
    pub(super) fn touched(&self) -> &[Reg] {
        &self.touched
    }

    pub(super) fn clear(&mut self) {
        for reg in self.touched.drain(..) {
            self.entries[reg.index()] = T::default();
            self.is_touched[reg.index()] = false;
        }
    }
}

impl<T> Index<Reg> for RegMap<T> {
    type Output = T;

    fn index(&self, reg: Reg) -> &T {
        &self.entries[reg.index()]
    }
}

impl<T> IndexMut<Reg> for RegMap<T> {
    fn index_mut(&mut self, reg: Reg) -> &mut T {
        if !std::mem::replace(&mut self.is_touched[reg.index()], true) {
            self.touched.push(reg);
        }
        &mut self.entries[reg.index()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shifts(width: Width, lanes: &[u8]) -> Vec<i8> {
        View { reg: Reg(40), width, lanes: lanes.iter().copied().collect() }
            .shifts()
            .iter()
            .collect()
    }

    #[test]
    fn lanes_keep_their_alignment() {
        assert_eq!(shifts(Width::B32, &[2]), [-4, -2, 0, 2]);
        assert_eq!(shifts(Width::B32, &[0, 2]), [0, 2]);
        assert_eq!(shifts(Width::B64, &[1]), [-4, 0]);
    }

    #[test]
    fn bytes_move_with_their_words() {
        assert_eq!(shifts(Width::B8, &[7, 6]), [-2, 0, 2, 4]);
        assert_eq!(shifts(Width::TwinBytes, &[9, 11]), [-4, 0]);
    }

    #[test]
    fn half_lanes_stay_in_one_half_of_the_register() {
        assert_eq!(shifts(Width::B16, &[0, 1, 2]), [0, 1, 4, 5]);
        assert_eq!(shifts(Width::B16, &[0, 4]), []);
    }
}
