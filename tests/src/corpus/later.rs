//! Twenty programs of other kinds, on which the compiler was not tuned.

use super::Agreement::{Bytes, Close, Exact};
use super::data::{block, depth_ramp, fractions, noise, painted, sky, square, texture, wave};
use super::data::{waves, zeros};
use super::sheet::{CORNER, IDENTITY, NORMAL, POSITION, TILT};
use super::{Data, Filter, Input, SIZE, Workload, words};

pub(super) fn workloads(scale: u32) -> Vec<Workload> {
    let draws = [
        atmosphere, bicubic, clouds, combiner, crt, foliage, julia, occlusion, panel, parallax,
        terrain, water,
    ];
    let dispatches = [bitonic, cloth, compress, convolve, cull, fourier, scan, sobel];
    draws.map(|of| of()).into_iter().chain(dispatches.map(|of| of(scale))).collect()
}

fn atmosphere() -> Workload {
    let push = [[0.8, 0.5, 0.6, 0.8], [0.36, 0.48, 0.8, 30.0], [0.58, 1.35, 3.31, 2.1]];
    Workload::draw("later/atmosphere", &[POSITION], &[&push], vec![])
}

fn bicubic() -> Workload {
    let push = [[8.0, 12.0, 40.0, 30.0], [1.0 / 64.0, 1.0 / 64.0, 0.05, 0.0]];
    Workload::draw("later/bicubic", &[CORNER], &[&push], vec![waves(21.0)])
}

fn combiner() -> Workload {
    let integers = [[60, 80, 100, 20], [10, 0, 5, 0], [180, 190, 220, 4]];
    let state = block(&[&integers.map(|it| it.map(f32::from_bits)), &[[1.5, -0.5, 0.0, 0.0]]]);
    let (push, data) = ([[0.3, -0.4, 1.5, 0.05]], vec![state, waves(22.0), waves(23.0)]);
    Workload::draw("later/combiner", &[POSITION, NORMAL, CORNER], &[&TILT, &push], data)
}

fn crt() -> Workload {
    let push = [[24.0, 16.0, 1.0 / 24.0, 1.0 / 16.0], [0.04, 0.06, 0.3, 0.6]];
    Workload::draw("later/crt", &[CORNER], &[&IDENTITY, &push], vec![waves(24.0)])
}

fn foliage() -> Workload {
    let push = [[0.1, 0.02, 0.05, 0.3], [0.8, 0.48, 0.36, 0.2], [0.5, 0.9, 0.2, 0.4]];
    Workload::draw("later/foliage", &[POSITION, NORMAL, CORNER], &[&TILT, &push], vec![waves(25.0)])
}

fn julia() -> Workload {
    let push = [[0.0, 0.0, 1.2, 0.5], [-0.4, 0.6, 0.1, 0.2], [f32::from_bits(10), 0.0, 0.0, 0.0]];
    Workload::draw("later/julia", &[POSITION], &[&push], vec![])
}

fn clouds() -> Workload {
    let push = [[2.0, 3.0, 0.3, 0.7], [0.2, 0.4, 0.9, 0.4], [f32::from_bits(4), 0.0, 0.0, 0.0]];
    Workload::draw("later/clouds", &[POSITION], &[&push], vec![])
}

fn occlusion() -> Workload {
    let taps: [[f32; 4]; 8] = std::array::from_fn(|i| {
        let (angle, reach) = (2.4 * i as f32, 0.3 + 0.1 * i as f32);
        [reach * angle.cos(), reach * angle.sin(), 1.0 - 0.5 * reach, 0.0]
    });
    let data = vec![block(&[&taps]), depth_ramp(0.2, 0.6, Filter::Nearest), waves(11.0)];
    let push = [[0.7, 0.5, 0.0, 0.0], [0.5, 10.0, 0.1, 0.4]];
    Workload::draw("later/occlusion", &[CORNER], &[&push], data)
}

fn panel() -> Workload {
    let inputs = &[
        CORNER,
        Input::Floats(|_, _| [14.0, 18.0, 68.0, 56.0]),
        Input::Words(|_, _| [0xffe0_a040, 0xff40_60f0, 0, 0]),
    ];
    let to_clip = [2.0 / SIZE as f32, 2.0 / SIZE as f32, -1.0, -1.0];
    let push = [to_clip, [6.0, 12.0, 18.0, 3.0], [0.1, 0.1, 0.2, 1.0], [2.0, 3.0, 6.0, 2.5]];
    Workload::draw("later/panel", inputs, &[&push], vec![])
}

fn parallax() -> Workload {
    let inputs = &[POSITION, NORMAL, CORNER, Input::Floats(|u, _| [0.9, 0.0, 0.4 - 0.8 * u, 1.0])];
    let object = block(&[&TILT, &[[0.0, -1.0, 3.0, 0.0], [0.4, 0.3, 2.5, 0.0]]]);
    let push = [[1.6, 1.5, 1.2, 0.1], [0.06, 10.0, 0.2, 0.8]];
    Workload::draw("later/parallax", inputs, &[&push], vec![object, waves(12.0), waves(13.0)])
}

fn terrain() -> Workload {
    let rest = [[1.9, 1.9, 0.3, 0.06], [0.48, 0.36, 0.8, 0.2], [0.7, 0.75, 0.8, 0.0]];
    let data = [14.0, 15.0, 16.0, 17.0].map(waves).into();
    Workload::draw("later/terrain", &[CORNER], &[&TILT, &rest], data)
}

fn water() -> Workload {
    let swells = [
        [1.0, 0.0, 2.0, 0.06],
        [0.6, 0.8, 3.1, 0.04],
        [-0.8, 0.6, 4.3, 0.02],
        [0.0, 1.0, 5.9, 0.01],
    ];
    let data = vec![block(&[&TILT, &[[0.0, -2.0, 1.5, 0.7]], &swells]), sky(18.0), waves(19.0)];
    Workload::draw("later/water", &[POSITION], &[&[[0.6, 0.25, 0.15, 0.8]]], data)
}

fn bitonic(scale: u32) -> Workload {
    let data = vec![Data::Storage(noise(256 * scale, 14)), zeros(256 * scale)];
    Workload::dispatch("later/bitonic", ([2 * scale, 1, 1], Exact), &[], data)
}

fn cloth(scale: u32) -> Workload {
    let (width, height) = (14, 15 * scale);
    let push = [words(&[0.5_f32, -0.5, 0.5, 0.9, 0.0, -0.3, 0.0, 0.25]), vec![width, height]];
    let data = [15, 16].map(|seed| fractions(4 * width * height, seed)).into();
    let launch = ([width.div_ceil(8), height.div_ceil(8), 1], Close(256.0));
    Workload::dispatch("later/cloth", launch, &push.concat(), data)
}

fn compress(scale: u32) -> Workload {
    let (width, height) = (16, 4 * scale);
    let data = vec![Data::Storage(noise(16 * width * height, 17)), zeros(2 * width * height)];
    Workload::dispatch("later/compress", ([2, scale, 1], Exact), &[width], data)
}

fn fourier(scale: u32) -> Workload {
    let (quarter, done) = (128 * scale, 16);
    let data = vec![fractions(8 * quarter, 18), fractions(2 * done, 19), zeros(8 * quarter)];
    Workload::dispatch("later/fourier", ([4 * scale, 1, 1], Close(32.0)), &[quarter, done], data)
}

fn convolve(scale: u32) -> Workload {
    let (width, height, packs, filters) = (14, 7 * scale, 2, 2);
    let data = vec![
        fractions(4 * packs * (width + 2) * (height + 2), 9),
        fractions(16 * 9 * packs * filters, 10),
        fractions(4 * filters, 11),
        zeros(4 * filters * width * height),
    ];
    let launch = ([width.div_ceil(8), height.div_ceil(4), filters], Close((36 * packs) as f32));
    Workload::dispatch("later/convolve", launch, &[width, height, packs, 0.125_f32.to_bits()], data)
}

/// Every number is a small multiple of a power of two, so no rounding decides a comparison.
fn cull(scale: u32) -> Workload {
    let (count, meshes) = (200 * scale, 8);
    let object = |word: u32| {
        let [x, y, z, rest] = word.to_le_bytes();
        let [x, y, z] = [x, y, z].map(|place| ((f32::from(place) - 128.0) / 4.0).to_bits());
        [x, y, z, 2.5_f32.to_bits(), u32::from(rest) % meshes, u32::from(rest < 20), 0, 0]
    };
    let objects = noise(count, 12).into_iter().flat_map(object).collect();
    let levels = (0..4 * meshes).flat_map(|level| [1000 * level, 960 >> (level % 4)]).collect();
    let view = [
        [0.75, 0.0, 0.5, 20.0],
        [-0.75, 0.0, 0.5, 20.0],
        [0.0, 0.75, 0.5, 20.0],
        [0.0, -0.75, 0.5, 20.0],
        [0.0, 0.0, 1.0, 28.0],
        [0.0, 0.0, -1.0, 24.0],
        [0.0, 0.0, -30.0, 1.0 / 1024.0],
        [f32::from_bits(count), 0.0, 0.0, 0.0],
    ];
    let data = vec![
        Data::Uniform(words(&view)),
        Data::Storage(objects),
        Data::Storage(levels),
        zeros(1 + 5 * count),
    ];
    Workload::dispatch("later/cull", ([count.div_ceil(64), 1, 1], Exact), &[], data)
}

fn scan(scale: u32) -> Workload {
    let groups = 3 * scale;
    let counts = noise(256 * groups, 13).iter().map(|word| word % 1000).collect();
    let data = vec![Data::Storage(counts), zeros(256 * groups), zeros(groups)];
    Workload::dispatch("later/scan", ([groups, 1, 1], Exact), &[], data)
}

fn sobel(scale: u32) -> Workload {
    let side = 30 * scale.isqrt();
    let edges = Data::Image(texture(square(side), |_| [0_u8; 4]));
    let launch = ([side.div_ceil(8), side.div_ceil(8), 1], Bytes(1));
    Workload::dispatch("later/sobel", launch, &[], vec![painted(square(side), wave(20.0)), edges])
}
