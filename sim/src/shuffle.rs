//! The order in which workgroups and tiles run.
//!
//! A chip spreads them over its cores and promises no order. Run in rising order, a workgroup that
//! overwrites its neighbour's results would be put right by that neighbour, and nothing would show.

/// Below this many bits the mixing is too poor to pass for chance.
const LEAST_BITS: u32 = 8;

/// A permutation of `0..count` that is computed an item at a time, and so takes no memory.
#[derive(Clone, Copy)]
pub(crate) struct Shuffle {
    count: u64,
    /// `None` for rising order.
    keys: Option<[u64; 4]>,
    /// The numbers that are mixed have this many bits.
    bits: u32,
    backwards: bool,
}

impl Shuffle {
    /// Seed 0 gives rising order. With any other, the first item lies above the last, so that not
    /// even two run in rising order by chance.
    pub(crate) fn new(count: u64, seed: u64) -> Self {
        let keys = (seed != 0 && count > 1).then(|| [1, 2, 3, 4].map(|n| split_mix(seed, n)));
        let bits = count.next_power_of_two().ilog2().max(LEAST_BITS);
        let forwards = Self { count, keys, bits, backwards: false };
        let backwards = keys.is_some() && forwards.nth(0) < forwards.nth(count - 1);
        Self { backwards, ..forwards }
    }

    /// The item that runs `n`th.
    pub(crate) fn nth(&self, n: u64) -> u64 {
        let Some(keys) = self.keys else { return n };
        let mask = (1 << self.bits) - 1;
        let mut item = if self.backwards { self.count - 1 - n } else { n };
        // Each round permutes the numbers of `bits` bits. Repeating them until the result is in
        // range permutes the range, and over all items passes through no number twice.
        loop {
            for key in keys {
                item = item.wrapping_mul(key | 1).wrapping_add(key >> 32) & mask;
                item ^= item >> (self.bits / 2);
            }
            if item < self.count {
                return item;
            }
        }
    }
}

/// The `n`th output of Steele, Lea and Flood's SplitMix64.
fn split_mix(seed: u64, n: u64) -> u64 {
    let state = seed.wrapping_add(n.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    fn order(count: u64, seed: u64) -> Vec<u64> {
        let shuffle = Shuffle::new(count, seed);
        (0..count).map(|n| shuffle.nth(n)).collect()
    }

    #[test]
    fn every_item_runs_once_and_only_seed_0_rises() {
        for count in (0..300).chain([4097]) {
            for seed in [0, 1, 2, u64::MAX] {
                let mut items = order(count, seed);
                assert_eq!(items.is_sorted(), seed == 0 || count < 2, "{count}, seed {seed}");
                items.sort_unstable();
                assert!(items.into_iter().eq(0..count), "{count}, seed {seed}");
            }
        }
    }

    #[test]
    fn about_half_of_all_neighbours_swap() {
        let count = 4096;
        let mut times = vec![0; count];
        (0..).zip(order(count as u64, 1)).for_each(|(time, item)| times[item as usize] = time);
        for distance in [1, 2, 64] {
            let swaps = (distance..count).filter(|&i| times[i] < times[i - distance]).count();
            assert!((1800..2300).contains(&swaps), "{swaps} at a distance of {distance}");
        }
        assert_ne!(order(100, 1), order(100, 2));
    }

    #[test]
    fn the_largest_dispatch_needs_no_table() {
        let count = 65_535_u64.pow(3);
        let shuffle = Shuffle::new(count, 1);
        assert!([0, 1, count - 1].into_iter().all(|n| shuffle.nth(n) < count));
    }
}
