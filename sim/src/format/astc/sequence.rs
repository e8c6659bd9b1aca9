//! ASTC's integer sequences, in which each number is some bits under a trit or a quint.

/// The numbers below `base << bits`, where `base` is 1, 3 or 5.
#[derive(Clone, Copy, Debug)]
pub(super) struct Range {
    base: u32,
    bits: u32,
}

/// Repeats `value` downward to fill `to` bits.
fn replicate(value: u32, from: u32, to: u32) -> u32 {
    let copies = to.div_ceil(from);
    (0..copies).fold(0, |filled, _| filled << from | value) >> (copies * from - to)
}

/// Five trits from eight bits.
fn trits(t: u32) -> [u32; 5] {
    let (c, fourth, fifth) = if t >> 2 & 7 == 7 {
        (t >> 5 << 2 | t & 3, 2, 2)
    } else if t >> 5 & 3 == 3 {
        (t & 31, t >> 7, 2)
    } else {
        (t & 31, t >> 5 & 3, t >> 7)
    };
    let (first, second, third) = if c & 3 == 3 {
        ((c >> 2 & 3).min(2), c >> 4, 2)
    } else if c >> 2 & 3 == 3 {
        (c & 3, 2, 2)
    } else {
        (c & 3, c >> 2 & 3, c >> 4)
    };
    [first, second, third, fourth, fifth]
}

/// Three quints from seven bits, then two zeros.
fn quints(q: u32) -> [u32; 5] {
    let (c, third) = match (q >> 1 & 3, q >> 5) {
        (3, 0) => return [4, 4, if q & 1 == 1 { 4 } else { q >> 3 & 3 }, 0, 0],
        (3, high) => (q & 0b11001 | (!high & 3) << 1, 4),
        (_, high) => (q & 31, high),
    };
    if c & 7 == 5 { [c >> 3, 4, third, 0, 0] } else { [c & 7, c >> 3, third, 0, 0] }
}

impl Range {
    /// From the coarsest to the finest.
    pub(super) const ALL: [Self; 21] = {
        let sizes: [u32; 21] =
            [2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128, 160, 192, 256];
        let mut all = [Self { base: 1, bits: 0 }; 21];
        let mut index = 0;
        while index < all.len() {
            let bits = sizes[index].trailing_zeros();
            all[index] = Self { base: sizes[index] >> bits, bits };
            index += 1;
        }
        all
    };
    /// Endpoints have at least six values.
    pub(super) const ENDPOINTS: &[Self] = Self::ALL.split_at(4).1;

    pub(super) fn bits_for(self, count: u32) -> u32 {
        let digits = match self.base {
            3 => (8 * count).div_ceil(5),
            5 => (7 * count).div_ceil(3),
            _ => 0,
        };
        digits + count * self.bits
    }

    /// Fills `out` from the low end of `stream`, passing each digit and its bits to `unquantize`.
    pub(super) fn decode(
        self,
        stream: u128,
        out: &mut [u32],
        unquantize: fn(Self, u32, u32) -> u32,
    ) {
        // The last group may be cut short, and then reads zeros.
        let mut stream = stream & ((1 << self.bits_for(out.len() as u32)) - 1);
        let mut take = |count: u32| {
            let value = super::field(stream, 0, count);
            stream >>= count;
            value
        };
        // The bits of a group's packed digits that follow each of its numbers.
        let pieces: &[u32] = match self.base {
            3 => &[2, 2, 1, 2, 1],
            5 => &[3, 2, 2],
            _ => &[0],
        };
        for group in out.chunks_mut(pieces.len()) {
            let (mut packed, mut filled) = (0, 0);
            for (low, &piece) in group.iter_mut().zip(pieces) {
                *low = take(self.bits);
                packed |= take(piece) << filled;
                filled += piece;
            }
            let digits = if self.base == 3 { trits(packed) } else { quints(packed) };
            for (value, digit) in group.iter_mut().zip(digits) {
                *value = unquantize(self, digit, *value);
            }
        }
    }

    /// To the range 0 to 255.
    pub(super) fn unquantize_endpoint(self, digit: u32, low: u32) -> u32 {
        let x = low >> 1;
        let (scale, spread) = match (self.base, self.bits) {
            (1, bits) => return replicate(low, bits, 8),
            (3, 1) => (204, 0),
            (3, 2) => (93, x * 0b1_0001_0110),
            (3, 3) => (44, x << 7 | x << 2 | x),
            (3, 4) => (22, x << 6 | x),
            (3, 5) => (11, x << 5 | x >> 2),
            (3, _) => (5, x << 4 | x >> 4),
            (_, 1) => (113, 0),
            (_, 2) => (54, x * 0b1_0000_1100),
            (_, 3) => (26, x << 7 | x << 1 | x >> 1),
            (_, 4) => (13, x << 6 | x >> 1),
            _ => (6, x << 5 | x >> 3),
        };
        let mirror = (low & 1) * 0x1ff;
        mirror & 0x80 | ((digit * scale + spread) ^ mirror) >> 2
    }

    /// To the range 0 to 64.
    pub(super) fn unquantize_weight(self, digit: u32, low: u32) -> u32 {
        let (x, mirror) = (low >> 1, (low & 1) * 0x7f);
        let scaled =
            |scale: u32, spread: u32| mirror & 0x20 | ((digit * scale + spread) ^ mirror) >> 2;
        let weight = match (self.base, self.bits) {
            (1, bits) => replicate(low, bits, 6),
            (base, 0) => return digit * 64 / (base - 1),
            (3, 1) => scaled(50, 0),
            (3, 2) => scaled(23, x * 0b100_0101),
            (3, _) => scaled(11, x << 5 | x),
            (_, 1) => scaled(28, 0),
            _ => scaled(13, x * 0b100_0010),
        };
        weight + u32::from(weight > 32)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_group_of_digits_has_an_encoding() {
        assert_eq!((0..256).map(trits).collect::<BTreeSet<_>>().len(), 3usize.pow(5));
        assert_eq!((0..128).map(quints).collect::<BTreeSet<_>>().len(), 5usize.pow(3));
    }

    #[test]
    fn endpoints_spread_evenly_over_a_byte() {
        for range in Range::ENDPOINTS {
            let size = range.base << range.bits;
            let value = |n: u32| range.unquantize_endpoint(n % range.base, n / range.base);
            let values: BTreeSet<_> = (0..size).map(value).collect();
            assert_eq!(values.len(), size as usize);
            for (step, value) in (0..).zip(values) {
                assert!(
                    value.abs_diff((step * 255 + size / 2) / (size - 1)) <= 1,
                    "{range:?}: {value}"
                );
            }
        }
    }
}
