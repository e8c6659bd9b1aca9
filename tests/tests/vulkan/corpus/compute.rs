//! The corpus's compute shaders.

use bytemuck::Pod;
use embla_tests::Resource::{Storage, Uniform};
use embla_tests::{Gpu, Resource};

use super::both_forms;
use super::inputs::{fractions, noise, painted, square};

/// Gives lavapipe's result, and Embla's for each form of the shader.
fn results<T>(name: &str, run: impl Fn(&Gpu, &[u32]) -> T) -> (T, [T; 2]) {
    let (forms, embla) = (both_forms(name, "comp"), Gpu::embla());
    (run(&Gpu::lavapipe(), &forms[0]), forms.each_ref().map(|spirv| run(&embla, spirv)))
}

fn assert_same<T: PartialEq + std::fmt::Debug>(name: &str, run: impl Fn(&Gpu, &[u32]) -> T) {
    let (reference, forms) = results(name, run);
    forms.iter().for_each(|result| assert_eq!(result, &reference));
}

/// Sums may be fused and reordered, so each may be off by its terms' count in units of the last
/// place. The inputs keep every term's size near 1 or below.
fn assert_close(name: &str, terms: f32, run: impl Fn(&Gpu, &[u32]) -> Vec<f32>) {
    let (reference, forms) = results(name, run);
    for (index, (actual, expected)) in
        forms.iter().flat_map(|form| form.iter().zip(&reference).enumerate())
    {
        let tolerance = terms * f32::EPSILON * expected.abs().max(1.0);
        assert!((actual - expected).abs() <= tolerance, "{index}: {actual}, not {expected}");
    }
}

fn dispatch<T: Pod>(
    gpu: &Gpu,
    spirv: &[u32],
    resources: &[Resource<'_>],
    push: &[T],
    groups: [u32; 3],
) {
    let pipeline = gpu.compute_pipeline(spirv, gpu.bindings(resources));
    gpu.run(|commands| {
        commands.bind(&pipeline);
        commands.push(&pipeline, push);
        commands.dispatch(groups);
    });
}

/// With whole-numbered weights, and steps a little above a power of two's, no exact result lies
/// near a tie, so any allowed rounding gives the same levels.
#[test]
fn dct8x8() {
    let mut tables: Vec<f32> = noise(64, 1).iter().map(|word| (word % 5) as f32 - 2.0).collect();
    tables.extend((0..64).map(|i| 1.0 / [1.0, 3.0, 5.0][i % 3]));
    assert_same("dct8x8", |gpu, spirv| {
        let levels = gpu.buffer(&[0_i32; 64 * 64]);
        let resources = [
            Uniform(gpu.buffer(&tables)),
            Storage(gpu.buffer(&noise(64 * 16, 2))),
            Storage(levels),
        ];
        gpu.dispatch(spirv, &resources, [2, 1, 1]);
        levels.read::<i32>()
    });
}

#[test]
fn histogram() {
    assert_same("histogram", |gpu, spirv| {
        // Greys in the middle of their bins.
        let image =
            painted(gpu, square(45), |[x, y, _]| [((x * y * 64.0).floor() + 0.5) / 64.0; 4]);
        let histogram = gpu.buffer(&[0_u32; 65]);
        gpu.dispatch(spirv, &[image, Storage(histogram)], [6, 6, 1]);
        histogram.read::<u32>()
    });
}

/// Which of two colliding keys gets a slot is a race, so this compares each key's hash and the set
/// of slots in use, which linear probing makes independent of the order.
#[test]
fn int_hash() {
    assert_same("int_hash", |gpu, spirv| {
        let (table, places) = (gpu.buffer(&[0_u32; 331]), gpu.buffer(&[0_u32; 200]));
        let resources = [gpu.buffer(&noise(800, 3)), table, places].map(Storage);
        dispatch(gpu, spirv, &resources, &[200_u32, 331, 0xabcd], [4, 1, 1]);
        let table = table.read::<u32>();
        let hashes: Vec<u32> =
            places.read::<u32>().iter().map(|&place| table[place as usize]).collect();
        (hashes, table.iter().map(|&slot| slot != 0).collect::<Vec<_>>())
    });
}

#[test]
fn matmul() {
    assert_close("matmul", 24.0, |gpu, spirv| {
        let product = gpu.buffer(&[0.0_f32; 16 * 32]);
        let resources =
            [gpu.buffer(&fractions(16 * 24, 4)), gpu.buffer(&fractions(24 * 32, 5)), product];
        dispatch(gpu, spirv, &resources.map(Storage), &[24_u32, 32], [4, 2, 1]);
        product.read()
    });
}

#[test]
fn nbody() {
    assert_close("nbody", 100.0, |gpu, spirv| {
        let (after, velocities) = (gpu.buffer(&[0.0_f32; 400]), gpu.buffer(&fractions(400, 6)));
        let resources = [gpu.buffer(&fractions(400, 7)), after, velocities].map(Storage);
        dispatch(gpu, spirv, &resources, &[100, 0.05_f32.to_bits(), 0.25_f32.to_bits()], [2, 1, 1]);
        [after.read(), velocities.read()].concat()
    });
}

#[test]
fn reduce() {
    assert_close("reduce", 16.0, |gpu, spirv| {
        let results = gpu.buffer(&[0.0_f32; 12]);
        dispatch(
            gpu,
            spirv,
            &[gpu.buffer(&fractions(1000, 8)), results].map(Storage),
            &[1000_u32],
            [3, 1, 1],
        );
        results.read()
    });
}
