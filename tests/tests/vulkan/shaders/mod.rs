//! Shader features that the compiler builds from simpler parts, against the specification's values.

mod arithmetic;
mod blocks;
mod helpers;
mod inputs;
mod kills;
mod merging;
mod positions;
mod pressure;
mod subgroups;
mod surplus;
mod textures;
mod workgroups;

use std::ffi::CStr;

use bytemuck::Pod;
use embla_tests::{Commands, Config, Gpu, GraphicsDesc, ImageDesc, Load, Resource, shader, vk};

/// For the features that came after Vulkan 1.0.
fn config(device_extensions: &'static [&'static CStr]) -> Config {
    Config { api_version: vk::API_VERSION_1_2, device_extensions, ..Config::default() }
}

/// Compiles GLSL 4.50, given without its first line, for Vulkan 1.2.
fn glsl12(stage: &str, source: &str) -> Vec<u32> {
    let command = ["glslangValidator", "--target-env", "vulkan1.2", "-S", stage];
    shader::tool(&command, format!("#version 450\n{source}").as_bytes())
}

/// Compiles GLSL 4.50, given without its first line.
fn glsl(stage: &str, source: &str) -> Vec<u32> {
    shader::glsl(stage, &format!("#version 450\n{source}"))
}

/// The side of the pictures that [`draw`] makes.
const SIDE: u32 = 4;

/// Draws three vertices over a target of zeros, and gives its pixels.
fn draw<T: Pod>(
    gpu: &Gpu,
    format: vk::Format,
    desc: GraphicsDesc<'_>,
    resources: &[Resource<'_>],
    prepare: impl FnOnce(&Commands<'_>),
) -> Vec<T> {
    let target = gpu.image(ImageDesc::target(format, SIDE, SIDE));
    let pass = gpu.pass(&[(&target, Load::Bits([0; 4]))]);
    let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(resources), desc);
    gpu.run(|commands| {
        commands.render(&pass, || {
            commands.bind(&pipeline);
            prepare(commands);
            commands.draw(3);
        });
    });
    gpu.download(&target, 0)
}

/// Draws with no vertex buffers to a target of four floats.
fn draw_floats(
    gpu: &Gpu,
    vertex: &[u32],
    fragment: &[u32],
    resources: &[Resource<'_>],
) -> Vec<[f32; 4]> {
    draw(
        gpu,
        vk::Format::R32G32B32A32_SFLOAT,
        GraphicsDesc::new(vertex, fragment),
        resources,
        |_| {},
    )
}

/// Each pixel's x and y, in order.
fn pixels() -> impl Iterator<Item = [f32; 2]> {
    (0..SIDE * SIDE).map(|index| [(index % SIDE) as f32, (index / SIDE) as f32])
}

#[track_caller]
fn assert_near(actual: &[[f32; 4]], expected: impl IntoIterator<Item = [f32; 4]>) {
    let expected: Vec<_> = expected.into_iter().collect();
    let pairs = actual.as_flattened().iter().zip(expected.as_flattened());
    let near =
        actual.len() == expected.len() && pairs.into_iter().all(|(a, e)| (a - e).abs() < 2e-3);
    assert!(near, "got {actual:?}\nexpected {expected:?}");
}
