//! Clip positions of any magnitude, against rasterisation in homogeneous coordinates on the CPU.

use embla_tests::Resource::Uniform;
use embla_tests::{Gpu, GraphicsDesc, ImageDesc, Load, vk};

use super::glsl;

const SIDE: u32 = 16;
type Triangle = [[f32; 4]; 3];

const IN_FRONT: Triangle = [[-0.9, -0.8, 0.2, 1.0], [1.7, -1.1, 1.5, 2.0], [-0.1, 0.45, 0.1, 0.5]];
const TO_THE_EYE: Triangle = [[0.3, 1.0, 0.0, 0.0], [-0.7, -0.8, 0.2, 1.0], [1.3, -1.1, 1.5, 2.0]];
const PAST_THE_EYE: Triangle =
    [[-0.7, -0.8, 0.2, 1.0], [0.3, 2.0, -0.2, -0.5], [1.3, -1.1, 1.5, 2.0]];

/// Gives a function that draws a triangle. Each pixel gets the second vertex's weight with and
/// without perspective, and the fragment's z and w.
fn painter(gpu: &Gpu) -> impl Fn(Triangle) -> Vec<[f32; 4]> {
    let vertex = glsl(
        "vert",
        "layout(binding = 0) uniform Positions { vec4 positions[3]; };
        layout(location = 0) out float weight;
        layout(location = 1) noperspective out float on_screen;
        void main() {
            gl_Position = positions[gl_VertexIndex];
            weight = on_screen = float(gl_VertexIndex == 1);
        }",
    );
    let fragment = glsl(
        "frag",
        "layout(location = 0) in float weight;
        layout(location = 1) noperspective in float on_screen;
        layout(location = 0) out vec4 color;
        void main() { color = vec4(weight, on_screen, gl_FragCoord.zw); }",
    );
    let target = gpu.image(ImageDesc::target(vk::Format::R32G32B32A32_SFLOAT, SIDE, SIDE));
    let (pass, positions) =
        (gpu.pass(&[(&target, Load::Bits([0; 4]))]), gpu.uniform_buffer(&IN_FRONT));
    let desc = GraphicsDesc::new(&vertex, &fragment);
    let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[Uniform(positions)]), desc);
    move |triangle| {
        positions.write(&triangle);
        gpu.run(|commands| {
            commands.render(&pass, || {
                commands.bind(&pipeline);
                commands.draw(3);
            });
        });
        gpu.download(&target, 0)
    }
}

/// The multiples of the vertices that add up to a pixel's centre with w = 1, by Cramer's rule.
fn shares(triangle: Triangle, pixel: u32) -> [f64; 3] {
    let [x, y] =
        [pixel % SIDE, pixel / SIDE].map(|at| (f64::from(at) + 0.5) * 2.0 / f64::from(SIDE) - 1.0);
    let [a, b, c] = triangle.map(|[x, y, _, w]| [x, y, w].map(f64::from));
    let determinant = |[a, b, c]: [[f64; 3]; 3]| -> f64 {
        (0..3)
            .map(|i| a[i] * (b[(i + 1) % 3] * c[(i + 2) % 3] - b[(i + 2) % 3] * c[(i + 1) % 3]))
            .sum()
    };
    let p = [x, y, 1.0];
    [[p, b, c], [a, p, c], [a, b, p]].map(|columns| determinant(columns) / determinant([a, b, c]))
}

#[test]
fn scaling_a_vertex_moves_nothing_and_keeps_perspective_right() {
    let gpu = Gpu::embla();
    let paint = painter(&gpu);
    let alike = [1e30, 1e9, 1.0, 2e-5, 1e-10, 1e-30].map(|scale| [scale; 3]);
    let mixed = [[1e-6, 3e-6, 1e-5], [1e-4, 1e-8, 1e-6], [1e-7, 1.0, 1e3], [1e4, 1e-4, 1e-8]];
    for triangle in [IN_FRONT, TO_THE_EYE, PAST_THE_EYE] {
        for scales in alike.into_iter().chain(mixed) {
            let scaled = [0, 1, 2].map(|i| triangle[i].map(|lane| lane * scales[i]));
            // Without perspective, the error grows with the ratio between the vertices' w.
            let are_close = scales.iter().all(|a| scales.iter().all(|b| a / b < 2e4));
            let mut covered = 0;
            for (pixel, got) in (0..).zip(paint(scaled)) {
                let shares = shares(triangle, pixel);
                let [z, w] =
                    [2, 3].map(|lane| [0, 1, 2].map(|i| shares[i] * f64::from(triangle[i][lane])));
                let z: f64 = z.iter().sum();
                let margin = shares.into_iter().fold(z.min(1.0 - z), f64::min);
                let over_w = [0, 1, 2].map(|i| shares[i] / f64::from(scales[i]));
                let inverse_w: f64 = over_w.iter().sum();
                let what = format!("{scaled:?}, pixel {pixel}: {got:?}");
                if margin < -0.01 {
                    assert_eq!(got, [0.0; 4], "{what}");
                } else if margin > 0.01 {
                    let [weight, on_screen, depth, reciprocal] = got.map(f64::from);
                    let errors = [
                        weight - over_w[1] / inverse_w,
                        if are_close { on_screen - w[1] } else { 0.0 },
                        depth - z,
                        reciprocal / inverse_w - 1.0,
                    ];
                    assert!(
                        errors.iter().all(|error| error.abs() < 0.02),
                        "{what} is off by {errors:?}"
                    );
                    covered += 1;
                }
            }
            assert!(covered > 20);
        }
    }
}

#[test]
fn nothing_is_drawn_behind_the_eye_or_with_a_nan() {
    let gpu = Gpu::embla();
    let paint = painter(&gpu);
    let behind =
        [-1.0, -1e-6, -1e-20].map(|scale| IN_FRONT.map(|vertex| vertex.map(|lane| lane * scale)));
    let spoiled = (0..12).flat_map(|at| {
        [f32::NAN, -f32::NAN].map(|nan| {
            let mut triangle = IN_FRONT;
            triangle[at / 4][at % 4] = nan;
            triangle
        })
    });
    for triangle in behind.into_iter().chain(spoiled) {
        assert!(paint(triangle).iter().all(|&pixel| pixel == [0.0; 4]), "{triangle:?}");
    }
}
