//! The corpus's vertex and fragment pairs.

use ash::vk;

use super::data::{block, depth_ramp, painted, sky, square, waves};
use super::sheet::{CORNER, IDENTITY, Matrix, NORMAL, POSITION, TILT, shifted};
use super::{Filter, Input, SIZE, Workload};
use crate::ImageDesc;

const MESH: &[Input] = &[POSITION, NORMAL, CORNER];

pub(super) fn workloads() -> Vec<Workload> {
    vec![
        Workload::draw("blur", &[], &[&[[0.03, 0.01, 0.0, 0.0]]], vec![waves(1.0)]),
        Workload::draw("cube", MESH, &[&TILT, &[[0.6, 0.0, 0.8, 0.0]]], vec![waves(2.0)]),
        edge_aa(),
        particles(),
        pbr(),
        phong(),
        raymarch(),
        sdf_text(),
        shadow_pcf(),
        skinned(),
        tonemap(),
        yuv(),
    ]
}

fn edge_aa() -> Workload {
    let texel = 1.0 / SIZE as f32;
    // Shallow stripes, to walk along. Hard edges would put the filtered luma exactly on the
    // shader's tolerance, where rounding decides.
    let stripes =
        |[x, y, _]: [f32; 3]| [0.5 + (1.5 * (19.0 * y + 1.7 * x).sin()).clamp(-0.4, 0.4); 4];
    let data = vec![painted(square(SIZE), stripes)];
    Workload::draw("edge_aa", &[POSITION], &[&[[texel, texel, 0.1, 0.0]]], data)
}

fn particles() -> Workload {
    let inputs = &[
        CORNER,
        Input::Floats(|_, _| [0.1, -0.2, 0.0, 0.5]),
        Input::Floats(|_, _| [0.0, 0.4, -0.1, 2.0]),
        Input::Floats(|_, _| [1.1, 0.7, 0.0, 0.0]),
    ];
    let emitter = [[0.0, -0.5, 0.0, 5.3], [1.0, 0.8, 0.3, 1.0], [0.4, 0.6, 1.0, 0.7]];
    let data = vec![
        block(&[&shifted(0.0, 0.0, -1.0), &TILT, &emitter]),
        waves(3.0),
        depth_ramp(0.1, 0.9, Filter::Nearest),
    ];
    Workload::draw("particles", inputs, &[&[[1.0, 0.2, 1.5, 0.0]]], data)
}

fn pbr() -> Workload {
    let light =
        |i: f32| [[2.0 * i.cos(), 2.0 * i.sin(), 2.5 - 0.5 * i, 6.0], [2.0, 0.5 * i, 1.0, 0.0]];
    let lights = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0].map(light);
    let count = [[f32::from_bits(6), 0.0, 0.0, 0.0]];
    let scene = block(&[&[[0.0, 0.5, 3.0, 0.0]], lights.as_flattened(), &count]);
    let rough = painted(square(32), |[x, y, _]| [0.4, 0.4 + 0.5 * x, y, 1.0]);
    let data = vec![block(&[&TILT]), scene, waves(4.0), rough, sky(5.0)];
    Workload::draw("pbr", MESH, &[&shifted(0.05, 0.0, -0.2)], data)
}

fn phong() -> Workload {
    let push = [
        [0.5, 0.5, 0.0, 0.1],
        [0.1, 0.1, 0.15, 0.0],
        [0.8, 0.4, 0.2, 1.0],
        [0.6, 0.6, 0.6, 12.0],
        [0.3, 0.4, 0.5, 0.1],
    ];
    let data = vec![block(&[&shifted(0.0, 0.0, -1.5), &TILT, &IDENTITY[..3]])];
    Workload::draw("phong", &[POSITION, NORMAL], &[&push], data)
}

fn raymarch() -> Workload {
    // Looking down, since rays that graze the far floor tiles land wherever rounding takes them.
    let camera = [[1.0, 0.0, 0.0, 0.0], [0.0, 0.6, -0.8, 0.0], [0.0, 0.8, 0.6, 0.0]];
    let rest = [[0.5, -0.5, 0.0, 0.0], [1.7, 4.0, 4.6, 1.0], [0.48, 0.8, 0.36, 8.0]];
    Workload::draw("raymarch", &[POSITION], &[&camera, &rest], vec![])
}

fn sdf_text() -> Workload {
    let inputs = &[
        CORNER,
        Input::Floats(|_, _| [8.0, 4.0, 80.0, 88.0]),
        Input::Floats(|_, _| [0.05, 0.0, 0.9, 1.0]),
        Input::Words(|_, _| [0xff20_c0f0; 4]),
    ];
    let to_clip = [2.0 / SIZE as f32, 2.0 / SIZE as f32, -1.0, -1.0];
    let push = [to_clip, [0.2, 0.1, 0.8, 1.0], [0.05, 0.05, 0.1, 0.6], [0.15, 0.0, 0.0, 0.0]];
    let ring =
        |[x, y, _]: [f32; 3]| [(0.9 - 5.0 * ((x - 0.5).hypot(y - 0.5) - 0.3).abs()).max(0.0); 4];
    Workload::draw("sdf_text", inputs, &[&push], vec![painted(square(32), ring)])
}

fn shadow_pcf() -> Workload {
    let push = [[0.0, 0.6, 0.8, 0.0], [1.0, 0.9, 0.7, 0.2], [0.02, 0.02, 0.0, 0.0]];
    let to_shadow =
        [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 2.2, 0.0], [1.0, 1.0, 0.2, 2.0]];
    let data = vec![
        block(&[&TILT, &to_shadow, &IDENTITY[..3]]),
        waves(6.0),
        depth_ramp(0.7, 0.2, Filter::Less),
    ];
    Workload::draw("shadow_pcf", MESH, &[&push], data)
}

fn skinned() -> Workload {
    let inputs = &[
        POSITION,
        NORMAL,
        CORNER,
        Input::Words(|u, v| [(u * 63.0) as u32, (v * 63.0) as u32, 7, 40]),
        Input::Floats(|u, _| [0.5 * u, 0.5 - 0.5 * u, 0.3, 0.2]),
    ];
    let light = [[0.7, 0.9, 1.0, 0.0], [0.4, 0.2, 0.1, 0.0], [0.3, 0.0, 0.0, 0.0]];
    let bone = |i: usize| shifted(0.2 * (i as f32).sin(), 0.2 * (i as f32).cos(), 0.0);
    let bones: [Matrix; 64] = std::array::from_fn(bone);
    let data = vec![block(&[bones.as_flattened()]), waves(7.0)];
    Workload::draw("skinned", inputs, &[&TILT, &light], data)
}

fn tonemap() -> Workload {
    let inputs = &[Input::Floats(|u, v| [2.0 * u - 1.0, 2.0 * v - 1.0, u, 1.0 - v])];
    let table = ImageDesc { view_type: vk::ImageViewType::TYPE_3D, size: [16; 3], ..square(16) };
    let data = vec![waves(8.0), waves(9.0), painted(table, |[r, g, b]| [g * g, r, 1.0 - b, 1.0])];
    Workload::draw("tonemap", inputs, &[&[[1.4, 0.3, 1.1, 0.1]]], data)
}

fn yuv() -> Workload {
    let placement = [[-0.9, -0.8, 1.8, 1.6], [0.1, 0.0, 0.8, 1.0]];
    let bt601 = [[1.164, 1.164, 1.164, 0.0], [0.0, -0.392, 2.017, 0.0], [1.596, -0.813, 0.0, 0.0]];
    let chroma = painted(ImageDesc::plain(vk::Format::R8G8_UNORM, 16, 16), |[x, y, _]| [x, y]);
    let push = [&placement[..], &bt601, &[[0.0625, 0.5, 0.5, 0.9]]];
    Workload::draw("yuv", &[CORNER], &push, vec![waves(10.0), chroma])
}
