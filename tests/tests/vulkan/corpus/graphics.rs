//! The corpus's vertex and fragment pairs, each on a curved, tilted sheet.

use embla_tests::Resource::{Texture, Uniform};
use embla_tests::{Gpu, GraphicsDesc, ImageDesc, Load, Picture, Resource, vk};

use super::both_forms;
use super::inputs::{painted, smooth, smooth_info, square, wave, waves};

const SIZE: u32 = 96;
/// Squares along each side of the sheet.
const CELLS: u32 = 4;

type Matrix = [[f32; 4]; 4];

const IDENTITY: Matrix = shifted(0.0, 0.0, 0.0);
/// Leans the sheet back, in perspective.
const TILT: Matrix =
    [[0.9, 0.1, 0.0, 0.0], [-0.1, 0.8, 0.1, 0.25], [0.0, 0.2, 0.2, 0.0], [0.0, 0.0, 0.5, 1.1]];

const fn shifted(x: f32, y: f32, z: f32) -> Matrix {
    [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [x, y, z, 1.0]]
}

/// A vertex input, as a function of the place on the sheet.
#[derive(Clone, Copy)]
enum Input {
    Floats(fn(f32, f32) -> [f32; 4]),
    Words(fn(f32, f32) -> [u32; 4]),
}

const CORNER: Input = Input::Floats(|u, v| [u, v, 0.0, 0.0]);
const POSITION: Input = Input::Floats(|u, v| [2.0 * u - 1.0, 2.0 * v - 1.0, u * v, 1.0]);
const NORMAL: Input = Input::Floats(|u, v| [1.2 * u - 0.6, 1.2 * v - 0.6, 0.7, 0.0]);

struct Setup<'a> {
    inputs: &'a [Input],
    push: Vec<[f32; 4]>,
}

fn check(name: &str, setup: Setup<'_>, resources: impl Fn(&Gpu) -> Vec<Resource<'_>>) {
    let (vertex, fragment) = (both_forms(name, "vert"), both_forms(name, "frag"));
    let picture = |gpu: &Gpu, form: usize| {
        draw(gpu, GraphicsDesc::new(&vertex[form], &fragment[form]), &setup, &resources(gpu))
    };
    let (reference, embla) = (picture(&Gpu::lavapipe(), 0), Gpu::embla());
    picture(&embla, 0).assert_resembles(&reference);
    picture(&embla, 1).assert_resembles(&reference);
}

fn draw(
    gpu: &Gpu,
    desc: GraphicsDesc<'_>,
    setup: &Setup<'_>,
    resources: &[Resource<'_>],
) -> Picture {
    let corners = (0..CELLS * CELLS).flat_map(|cell| {
        let corner = move |(x, y)| {
            [cell % CELLS + x, cell / CELLS + y].map(|n: u32| n as f32 / CELLS as f32)
        };
        [(0, 0), (1, 0), (0, 1), (0, 1), (1, 0), (1, 1)].map(corner)
    });
    let vertex = |[u, v]: [f32; 2]| {
        setup.inputs.iter().map(move |input| match input {
            Input::Floats(value) => value(u, v).map(f32::to_bits),
            Input::Words(value) => value(u, v),
        })
    };
    let vertices: Vec<[u32; 4]> = corners.flat_map(vertex).collect();
    let attribute = |(input, location): (&Input, u32)| {
        let format = match input {
            Input::Floats(_) => vk::Format::R32G32B32A32_SFLOAT,
            Input::Words(_) => vk::Format::R32G32B32A32_UINT,
        };
        vk::VertexInputAttributeDescription { location, binding: 0, format, offset: 16 * location }
    };
    let attributes: Vec<_> = setup.inputs.iter().zip(0..).map(attribute).collect();
    let buffer =
        [vk::VertexInputBindingDescription::default().stride(16 * attributes.len() as u32)];
    let vertex_buffers = if vertices.is_empty() { &[][..] } else { &buffer };

    let target = gpu.image(square(SIZE));
    let pass = gpu.pass(&[(&target, Load::Color([0.0; 4]))]);
    let desc = GraphicsDesc { vertex_buffers, attributes: &attributes, ..desc };
    let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(resources), desc);
    gpu.run(|commands| {
        commands.render(&pass, || {
            commands.bind(&pipeline);
            commands.push(&pipeline, &setup.push);
            if vertices.is_empty() {
                commands.draw(3);
            } else {
                commands.bind_vertices(0, gpu.buffer(&vertices));
                commands.draw(6 * CELLS * CELLS);
            }
        });
    });
    gpu.picture(&target)
}

fn block<'a>(gpu: &'a Gpu, parts: &[&[[f32; 4]]]) -> Resource<'a> {
    Uniform(gpu.buffer(&parts.concat()))
}

/// A depth image that rises from `near` to `far` along both axes.
fn depth_ramp(gpu: &Gpu, near: f32, far: f32) -> vk::ImageView {
    let image = gpu.image(ImageDesc::plain(vk::Format::D16_UNORM, SIZE, SIZE));
    let along = |i: u32| (i % SIZE + i / SIZE) as f32 / (2 * SIZE) as f32;
    let depth = |i| ((near + (far - near) * along(i)) * 65535.0) as u16;
    gpu.upload(&image, 0, &(0..SIZE * SIZE).map(depth).collect::<Vec<_>>());
    image.view
}

#[test]
fn blur() {
    let setup = Setup { inputs: &[], push: vec![[0.03, 0.01, 0.0, 0.0]] };
    check("blur", setup, |gpu| vec![waves(gpu, 1.0)]);
}

#[test]
fn cube() {
    let push = [&TILT[..], &[[0.6, 0.0, 0.8, 0.0]]].concat();
    check("cube", Setup { inputs: &[POSITION, NORMAL, CORNER], push }, |gpu| vec![waves(gpu, 2.0)]);
}

#[test]
fn edge_aa() {
    let texel = 1.0 / SIZE as f32;
    let setup = Setup { inputs: &[POSITION], push: vec![[texel, texel, 0.1, 0.0]] };
    // Shallow stripes, to walk along. Hard edges would put the filtered luma exactly on the
    // shader's tolerance, where rounding decides.
    let stripes =
        |[x, y, _]: [f32; 3]| [0.5 + (1.5 * (19.0 * y + 1.7 * x).sin()).clamp(-0.4, 0.4); 4];
    check("edge_aa", setup, |gpu| vec![painted(gpu, square(SIZE), stripes)]);
}

#[test]
fn particles() {
    let inputs = &[
        CORNER,
        Input::Floats(|_, _| [0.1, -0.2, 0.0, 0.5]),
        Input::Floats(|_, _| [0.0, 0.4, -0.1, 2.0]),
        Input::Floats(|_, _| [1.1, 0.7, 0.0, 0.0]),
    ];
    check("particles", Setup { inputs, push: vec![[1.0, 0.2, 1.5, 0.0]] }, |gpu| {
        let emitter = [[0.0, -0.5, 0.0, 5.3], [1.0, 0.8, 0.3, 1.0], [0.4, 0.6, 1.0, 0.7]];
        let scene_depth = Texture(depth_ramp(gpu, 0.1, 0.9), gpu.sampler(&Default::default()));
        vec![block(gpu, &[&shifted(0.0, 0.0, -1.0), &TILT, &emitter]), waves(gpu, 3.0), scene_depth]
    });
}

#[test]
fn pbr() {
    let setup =
        Setup { inputs: &[POSITION, NORMAL, CORNER], push: shifted(0.05, 0.0, -0.2).into() };
    check("pbr", setup, |gpu| {
        let light =
            |i: f32| [[2.0 * i.cos(), 2.0 * i.sin(), 2.5 - 0.5 * i, 6.0], [2.0, 0.5 * i, 1.0, 0.0]];
        let lights = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0].map(light);
        let count = [[f32::from_bits(6), 0.0, 0.0, 0.0]];
        let scene = block(gpu, &[&[[0.0, 0.5, 3.0, 0.0]], lights.as_flattened(), &count]);
        let rough = painted(gpu, square(32), |[x, y, _]| [0.4, 0.4 + 0.5 * x, y, 1.0]);
        let cube =
            ImageDesc { view_type: vk::ImageViewType::CUBE, layers: 6, levels: 7, ..square(64) };
        vec![block(gpu, &[&TILT]), scene, waves(gpu, 4.0), rough, painted(gpu, cube, wave(5.0))]
    });
}

#[test]
fn phong() {
    let push = vec![
        [0.5, 0.5, 0.0, 0.1],
        [0.1, 0.1, 0.15, 0.0],
        [0.8, 0.4, 0.2, 1.0],
        [0.6, 0.6, 0.6, 12.0],
        [0.3, 0.4, 0.5, 0.1],
    ];
    check("phong", Setup { inputs: &[POSITION, NORMAL], push }, |gpu| {
        vec![block(gpu, &[&shifted(0.0, 0.0, -1.5), &TILT, &IDENTITY[..3]])]
    });
}

#[test]
fn raymarch() {
    // Looking down, since rays that graze the far floor tiles land wherever rounding takes them.
    let camera = [[1.0, 0.0, 0.0, 0.0], [0.0, 0.6, -0.8, 0.0], [0.0, 0.8, 0.6, 0.0]];
    let rest = [[0.5, -0.5, 0.0, 0.0], [1.7, 4.0, 4.6, 1.0], [0.48, 0.8, 0.36, 8.0]];
    check("raymarch", Setup { inputs: &[POSITION], push: [camera, rest].concat() }, |_| vec![]);
}

#[test]
fn sdf_text() {
    let inputs = &[
        CORNER,
        Input::Floats(|_, _| [8.0, 4.0, 80.0, 88.0]),
        Input::Floats(|_, _| [0.05, 0.0, 0.9, 1.0]),
        Input::Words(|_, _| [0xff20_c0f0; 4]),
    ];
    let to_clip = [2.0 / SIZE as f32, 2.0 / SIZE as f32, -1.0, -1.0];
    let push = vec![to_clip, [0.2, 0.1, 0.8, 1.0], [0.05, 0.05, 0.1, 0.6], [0.15, 0.0, 0.0, 0.0]];
    let ring =
        |[x, y, _]: [f32; 3]| [(0.9 - 5.0 * ((x - 0.5).hypot(y - 0.5) - 0.3).abs()).max(0.0); 4];
    check("sdf_text", Setup { inputs, push }, |gpu| vec![painted(gpu, square(32), ring)]);
}

#[test]
fn shadow_pcf() {
    let push = vec![[0.0, 0.6, 0.8, 0.0], [1.0, 0.9, 0.7, 0.2], [0.02, 0.02, 0.0, 0.0]];
    check("shadow_pcf", Setup { inputs: &[POSITION, NORMAL, CORNER], push }, |gpu| {
        let to_shadow = [
            [1.0, 0.0, 0.0, 0.0],
            [0.0, 1.0, 0.0, 0.0],
            [0.0, 0.0, 2.2, 0.0],
            [1.0, 1.0, 0.2, 2.0],
        ];
        let compare = smooth_info().compare_enable(true).compare_op(vk::CompareOp::LESS);
        let map = Texture(depth_ramp(gpu, 0.7, 0.2), gpu.sampler(&compare));
        vec![block(gpu, &[&TILT, &to_shadow, &IDENTITY[..3]]), waves(gpu, 6.0), map]
    });
}

#[test]
fn skinned() {
    let joints = Input::Words(|u, v| [(u * 63.0) as u32, (v * 63.0) as u32, 7, 40]);
    let weights = Input::Floats(|u, _| [0.5 * u, 0.5 - 0.5 * u, 0.3, 0.2]);
    let push =
        [&TILT[..], &[[0.7, 0.9, 1.0, 0.0], [0.4, 0.2, 0.1, 0.0], [0.3, 0.0, 0.0, 0.0]]].concat();
    check("skinned", Setup { inputs: &[POSITION, NORMAL, CORNER, joints, weights], push }, |gpu| {
        let bone = |i: usize| shifted(0.2 * (i as f32).sin(), 0.2 * (i as f32).cos(), 0.0);
        let bones: [Matrix; 64] = std::array::from_fn(bone);
        vec![block(gpu, &[bones.as_flattened()]), waves(gpu, 7.0)]
    });
}

#[test]
fn tonemap() {
    let inputs = &[Input::Floats(|u, v| [2.0 * u - 1.0, 2.0 * v - 1.0, u, 1.0 - v])];
    check("tonemap", Setup { inputs, push: vec![[1.4, 0.3, 1.1, 0.1]] }, |gpu| {
        let table =
            ImageDesc { view_type: vk::ImageViewType::TYPE_3D, size: [16; 3], ..square(16) };
        vec![
            waves(gpu, 8.0),
            waves(gpu, 9.0),
            painted(gpu, table, |[r, g, b]| [g * g, r, 1.0 - b, 1.0]),
        ]
    });
}

#[test]
fn yuv() {
    let placement = [[-0.9, -0.8, 1.8, 1.6], [0.1, 0.0, 0.8, 1.0]];
    let bt601 = [[1.164, 1.164, 1.164, 0.0], [0.0, -0.392, 2.017, 0.0], [1.596, -0.813, 0.0, 0.0]];
    let push = [&placement[..], &bt601, &[[0.0625, 0.5, 0.5, 0.9]]].concat();
    check("yuv", Setup { inputs: &[CORNER], push }, |gpu| {
        let chroma = gpu.image(ImageDesc::plain(vk::Format::R8G8_UNORM, 16, 16));
        gpu.upload(
            &chroma,
            0,
            &(0..=255_u8).map(|i| [i % 16 * 16, i / 16 * 16]).collect::<Vec<_>>(),
        );
        vec![waves(gpu, 10.0), Texture(chroma.view, smooth(gpu))]
    });
}
