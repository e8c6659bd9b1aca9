//! The corpus's compute shaders.

use super::Agreement::{Close, Exact, Summary};
use super::data::{fractions, noise, painted, square, zeros};
use super::{Data, Workload, words};

pub(super) fn workloads(scale: u32) -> Vec<Workload> {
    [dct8x8, histogram, int_hash, matmul, nbody, reduce].map(|workload| workload(scale)).into()
}

/// With whole-numbered weights, and steps a little above a power of two's, no exact result lies
/// near a tie, so any allowed rounding gives the same levels.
fn dct8x8(scale: u32) -> Workload {
    let mut tables: Vec<f32> = noise(64, 1).iter().map(|word| (word % 5) as f32 - 2.0).collect();
    tables.extend((0..64).map(|i| 1.0 / [1.0, 3.0, 5.0][i % 3]));
    let blocks = 64 * scale;
    let pixels = Data::Storage(noise(blocks * 16, 2));
    let data = vec![Data::Uniform(words(&tables)), pixels, zeros(blocks * 64)];
    Workload::dispatch("dct8x8", ([blocks / 32, 1, 1], Exact), &[], data)
}

fn histogram(scale: u32) -> Workload {
    let side = 45 * scale.isqrt();
    // Greys in the middle of their bins.
    let image = painted(square(side), |[x, y, _]| [((x * y * 64.0).floor() + 0.5) / 64.0; 4]);
    let groups = [side.div_ceil(8), side.div_ceil(8), 1];
    Workload::dispatch("histogram", (groups, Exact), &[], vec![image, zeros(65)])
}

fn int_hash(scale: u32) -> Workload {
    /// Which of two colliding keys gets a slot is a race, so this gives each key's hash and the set
    /// of slots in use, which linear probing makes independent of the order.
    fn summary(buffers: &[Vec<u32>]) -> Vec<u32> {
        let hashes = buffers[2].iter().map(|&place| buffers[1][place as usize]);
        hashes.chain(buffers[1].iter().map(|&slot| u32::from(slot != 0))).collect()
    }
    let (keys, slots) = (200 * scale, 330 * scale + 1);
    let data = vec![Data::Storage(noise(4 * keys, 3)), zeros(slots), zeros(keys)];
    let launch = ([keys.div_ceil(64), 1, 1], Summary(summary));
    Workload::dispatch("int_hash", launch, &[keys, slots, 0xabcd], data)
}

fn matmul(scale: u32) -> Workload {
    let (rows, inner, columns) = (16 * scale, 24, 32);
    let data =
        vec![fractions(rows * inner, 4), fractions(inner * columns, 5), zeros(rows * columns)];
    let launch = ([columns / 8, rows / 8, 1], Close(inner as f32));
    Workload::dispatch("matmul", launch, &[inner, columns], data)
}

fn nbody(scale: u32) -> Workload {
    let bodies = 100 * scale.isqrt();
    let data = vec![fractions(4 * bodies, 7), zeros(4 * bodies), fractions(4 * bodies, 6)];
    let push = [bodies, 0.05_f32.to_bits(), 0.25_f32.to_bits()];
    Workload::dispatch("nbody", ([bodies.div_ceil(64), 1, 1], Close(bodies as f32)), &push, data)
}

fn reduce(scale: u32) -> Workload {
    let (values, groups) = (1000 * scale, 3 * scale);
    let data = vec![fractions(values, 8), zeros(4 * groups)];
    Workload::dispatch("reduce", ([groups, 1, 1], Close(16.0)), &[values], data)
}
