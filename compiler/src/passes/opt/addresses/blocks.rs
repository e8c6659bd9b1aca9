//! Finds loads whose indices are `x >> n` and `(x + c) >> n`, as in arrays of quantised blocks.
//!
//! The second index is the first plus `c >> n`, unless the sum wraps round. It would then lie 2 GiB
//! or more from the first. No buffer is that large, so where both loads run and must be in bounds,
//! their offsets differ by a constant.

use rustc_hash::FxHashMap;

use super::sums::{Atom, AtomId, Sum, Terms};
use crate::ir::{Alu, Src};

/// The furthest that a load may lie from the first of its kind, in bytes.
const MAX_DISTANCE: i64 = 1 << 24;

/// A load, but for the constant under its shift.
#[derive(PartialEq, Eq, Hash)]
struct Kind {
    buffer: Src,
    rest: Sum,
    shifted: Terms,
    count: u32,
    factor: u32,
}

/// The first load of each kind in a stretch of straight code: its atom, and that constant.
#[derive(Default)]
pub(super) struct Blocks(FxHashMap<Kind, (AtomId, u32)>);

impl Blocks {
    /// `offset` in terms of an earlier load's, if there is one. The array's elements take `stride` bytes.
    pub(super) fn relate(&mut self, atoms: &[Atom], buffer: Src, stride: u8, offset: Sum) -> Sum {
        for (position, &(atom, factor)) in offset.terms.iter().enumerate() {
            let &Atom::Of(Alu::UShr, ref inner, count) = &atoms[atom as usize] else { continue };
            if u64::from(stride) << (32 - count) < 1 << 31 {
                continue;
            }
            let mut rest = offset.clone();
            rest.terms.remove(position);
            let kind =
                Kind { buffer, rest: rest.clone(), shifted: inner.terms.clone(), count, factor };
            let (first, constant) = *self.0.entry(kind).or_insert((atom, inner.constant));
            let gap = inner.constant.wrapping_sub(constant) as i32;
            let distance = i64::from(gap >> count) * i64::from(factor as i32);
            if first != atom && gap.trailing_zeros() >= count && distance.abs() <= MAX_DISTANCE {
                let terms = Terms::from_slice(&[(first, factor)]);
                return rest.plus(Sum { terms, constant: distance as u32 });
            }
        }
        offset
    }
}
