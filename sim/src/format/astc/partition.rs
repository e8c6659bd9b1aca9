//! ASTC's procedural choice of a partition for each texel.

fn hash(mut p: u32) -> u32 {
    p ^= p >> 15;
    p = p.wrapping_mul(0xeede_0891);
    p ^= p >> 5;
    p = p.wrapping_add(p << 16);
    p ^= p >> 7;
    p ^= p >> 3;
    p ^= p << 6;
    p ^ p >> 17
}

/// Each partition is a sawtooth plane over the block, and the highest owns the texel.
pub(super) fn select(seed: u32, partitions: u32, x: u32, y: u32, small_block: bool) -> usize {
    if partitions == 1 {
        return 0;
    }
    let scale = if small_block { 2 } else { 1 };
    let random = hash(seed + (partitions - 1) * 1024);
    let by_seed = if seed & 2 != 0 { 4 } else { 5 };
    let by_count = if partitions == 3 { 6 } else { 5 };
    let (x_shift, y_shift) = if seed & 1 != 0 { (by_seed, by_count) } else { (by_count, by_seed) };
    let height = |p: &u32| {
        let slope = |nibble: u32, shift: u32| (random >> (4 * nibble) & 15).pow(2) >> shift;
        let rise = slope(2 * p, x_shift) * x + slope(2 * p + 1, y_shift) * y;
        (rise * scale + (random >> (14 - 4 * p))) & 63
    };
    // The first of equals wins, and `max_by_key` takes the last.
    (0..partitions).rev().max_by_key(height).unwrap_or(0) as usize
}
