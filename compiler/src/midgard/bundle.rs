//! Code in bundles: what the scheduler makes, and the allocator and encoder take.

use embla_hw::isa::{BranchOp, Unit, reg};

use super::liveness::Liveness;
use super::mir::{Goal, Inst, Kind};
use super::view::{Four, Lanes, Reg, View, Width};

/// A program's blocks as bundles. Operands of loads, stores and textures are in r26 to r29, texture
/// results are in theirs, conditions go through r31, and forwarded values through r24 and r25. All
/// other registers are still virtual.
pub(super) struct Scheduled {
    pub blocks: Vec<Vec<Bundle>>,
    pub liveness: Liveness,
    /// One more than the highest register number.
    pub regs: usize,
}

/// [`Scheduled`] code with no virtual registers left.
pub(super) struct Allocated {
    pub blocks: Vec<Vec<Bundle>>,
    pub work_registers: u32,
}

/// Instructions of one pipe, in an order in which running them one by one gives the same result.
#[derive(Clone, Debug, Default)]
pub(super) struct Bundle {
    pub issued: Vec<Issued>,
    pub pool: Pool,
}

#[derive(Clone, Debug)]
pub(super) struct Issued {
    /// The unit that runs it, if it is arithmetic.
    pub unit: Option<Unit>,
    pub inst: Inst,
}

impl Bundle {
    /// A load/store or texture bundle.
    pub(super) fn of(insts: impl IntoIterator<Item = Inst>) -> Self {
        let issued = insts.into_iter().map(|inst| Issued { unit: None, inst }).collect();
        Self { issued, pool: Pool::default() }
    }

    pub(super) fn insts(&self) -> impl DoubleEndedIterator<Item = &Inst> {
        self.issued.iter().map(|issued| &issued.inst)
    }

    pub(super) fn is_alu(&self) -> bool {
        self.issued[0].inst.as_pipe().is_none()
    }

    pub(super) fn goal(&self) -> Option<Goal> {
        match self.issued.last()?.inst.kind {
            Kind::Branch(branch) => Some(branch.to),
            _ => None,
        }
    }

    pub(super) fn touches_tile(&self) -> bool {
        matches!(self.goal(), Some(Goal::Retry(_) | Goal::FirstTry))
    }

    /// Whether it repeats a writeout until that succeeds, after which a blend shader may have used
    /// r0 to r3.
    pub(super) fn writes_out(&self) -> bool {
        self.goal() == Some(Goal::Retry(BranchOp::Writeout))
    }
}

/// An arithmetic bundle's 128 bits of constants, in 16-bit units.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Pool([Option<u16>; 8]);

impl Pool {
    /// Finds or makes room for the lanes of a constant source, and returns where they are.
    pub(super) fn place(&mut self, constant: Four<u32>, width: Width) -> Option<Lanes> {
        let lanes: Four<u64> = match width {
            Width::B64 => Four::one(u64::from(constant[0]) | u64::from(constant[1]) << 32),
            _ => constant.iter().map(|&bits| bits.into()).collect(),
        };
        // One source's 16-bit lanes must all be in the same half.
        let ranges: &[(u8, u8)] = match width {
            Width::B64 => &[(0, 2)],
            Width::B32 => &[(0, 4)],
            _ => &[(0, 4), (4, 8)],
        };
        let attempts = ranges.iter().filter_map(|&(first, end)| {
            let mut pool = *self;
            let place = |&bits: &u64| pool.place_lane(bits, width, first..end);
            let places: Lanes = lanes.iter().map(place).collect::<Option<_>>()?;
            Some((pool, places))
        });
        let (pool, places) = attempts.min_by_key(|(pool, _)| pool.0.iter().flatten().count())?;
        *self = pool;
        Some(places)
    }

    fn place_lane(&mut self, bits: u64, width: Width, range: std::ops::Range<u8>) -> Option<u8> {
        let units = |lane: u8| {
            let first = usize::from(lane * width.units());
            (0..usize::from(width.units())).map(move |i| (first + i, (bits >> (16 * i)) as u16))
        };
        let lane = range
            .filter(|&lane| units(lane).all(|(at, unit)| self.0[at].is_none_or(|old| old == unit)))
            .min_by_key(|&lane| units(lane).filter(|&(at, _)| self.0[at].is_none()).count())?;
        units(lane).for_each(|(at, unit)| self.0[at] = Some(unit));
        Some(lane)
    }

    /// The view through which an instruction reads a constant that has been placed.
    pub(super) fn find(mut self, constant: Four<u32>, width: Width) -> View {
        let lanes = self.place(constant, width).expect("the scheduler made room");
        View { reg: Reg::fixed(reg::CONSTANT), width, lanes }
    }

    pub(super) fn bytes(self) -> Option<[u8; 16]> {
        let byte = |at: usize| self.0[at / 2].unwrap_or(0).to_le_bytes()[at % 2];
        (self != Self::default()).then(|| std::array::from_fn(byte))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(pool: &mut Pool, lanes: &[u32], width: Width) -> Option<Vec<u8>> {
        pool.place(lanes.iter().copied().collect(), width).map(|lanes| lanes.to_vec())
    }

    #[test]
    fn equal_constants_share_a_lane() {
        let mut pool = Pool::default();
        assert_eq!(place(&mut pool, &[7, 8, 7], Width::B32), Some(vec![0, 1, 0]));
        assert_eq!(place(&mut pool, &[9, 8, 10], Width::B32), Some(vec![2, 1, 3]));
        assert_eq!(place(&mut pool, &[11], Width::B32), None);
    }

    #[test]
    fn half_constants_keep_to_one_half_of_the_block() {
        let mut pool = Pool::default();
        place(&mut pool, &[0x5555_6666], Width::B32);
        assert_eq!(place(&mut pool, &[1, 2, 3], Width::B16), Some(vec![4, 5, 6]));
        assert_eq!(place(&mut pool, &[0x5555], Width::B16), Some(vec![1]));
    }
}
