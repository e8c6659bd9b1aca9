//! Texture instructions of each sampler type, shape and level-of-detail form, on images whose
//! texels say where they are.

use ash::vk;
use embla_tests::Resource::{Storage, Texture};
use embla_tests::{Gpu, ImageDesc, Resource, shader};

const SIZE: u32 = 4;
const LEVELS: u32 = 3;

/// An image of one 32-bit channel, holding `texel(1000 level + 100 slice + 10 y + x)`.
fn numbered(gpu: &Gpu, desc: ImageDesc, texel: fn(u32) -> u32) -> Resource<'static> {
    let image = gpu.image(desc);
    for level in 0..desc.levels {
        let vk::Extent3D { width, height, depth } = desc.extent(level);
        let number =
            |i| 1000 * level + i / (width * height) * 100 + i / width % height * 10 + i % width;
        let texels: Vec<_> =
            (0..width * height * depth * desc.layers).map(number).map(texel).collect();
        gpu.upload(&image, level, &texels);
    }
    let nearest = vk::SamplerCreateInfo::default().max_lod(vk::LOD_CLAMP_NONE);
    Texture(image.view, gpu.sampler(&nearest))
}

fn flat(format: vk::Format) -> ImageDesc {
    ImageDesc { levels: LEVELS, ..ImageDesc::texture(format, SIZE, SIZE) }
}

fn as_float(number: u32) -> u32 {
    (number as f32).to_bits()
}

/// The value of each GLSL expression as an `int`, with `samplers` bound as `t0`, `t1` and so on.
fn evaluate(gpu: &Gpu, samplers: &[(&str, Resource<'_>)], expressions: &[&str]) -> Vec<i32> {
    let mut source =
        "#version 450\nlayout(binding = 0) buffer Results { int results[]; };\n".to_owned();
    for (n, (ty, _)) in samplers.iter().enumerate() {
        source += &format!("layout(binding = {}) uniform {ty} t{n};\n", n + 1);
    }
    // `one` is 1, which the compiler cannot know.
    source += "void main() { int one = results[0];\n";
    for (n, expression) in expressions.iter().enumerate() {
        source += &format!("results[{n}] = int({expression}.x);\n");
    }
    let results = gpu.storage_buffer(&vec![1_i32; expressions.len()]);
    let resources: Vec<_> =
        [Storage(results)].into_iter().chain(samplers.iter().map(|s| s.1)).collect();
    gpu.dispatch(&shader::glsl("comp", &(source + "}")), &resources, [1, 1, 1]);
    results.read()
}

#[test]
fn each_sampler_type_returns_its_own_kind_of_number() {
    let gpu = Gpu::embla();
    let samplers = [
        ("sampler2D", numbered(&gpu, flat(vk::Format::R32_SFLOAT), as_float)),
        ("usampler2D", numbered(&gpu, flat(vk::Format::R32_UINT), |n| n + 0x7000_0000)),
        ("isampler2D", numbered(&gpu, flat(vk::Format::R32_SINT), u32::wrapping_neg)),
    ];
    let expressions = [
        "textureLod(t0, vec2(0.6, 0.3), 0.0)",
        "textureLod(t1, vec2(0.6, 0.3), 0.0)",
        "textureLod(t2, vec2(0.6, 0.3), 0.0)",
    ];
    assert_eq!(evaluate(&gpu, &samplers, &expressions), [12, 0x7000_000c, -12]);
}

#[test]
fn constant_and_computed_levels_of_detail_pick_the_nearest_level() {
    let gpu = Gpu::embla();
    let samplers = [("sampler2D", numbered(&gpu, flat(vk::Format::R32_SFLOAT), as_float))];
    let lods = ["-1.5", "0.25", "0.75", "1.75", "500.0", "float(one)", "-float(one)"];
    let expressions = lods.map(|lod| format!("textureLod(t0, vec2(0.1), {lod})"));
    let levels = evaluate(&gpu, &samplers, &expressions.each_ref().map(String::as_str));
    assert_eq!(levels, [0, 0, 1000, 2000, 2000, 1000, 0]);
}

#[test]
fn fetch_cube_volume_and_array_coordinates_reach_their_texels() {
    let gpu = Gpu::embla();
    let base = flat(vk::Format::R32_SFLOAT);
    let shaped = |view_type, depth, layers| {
        numbered(&gpu, ImageDesc { view_type, size: [SIZE, SIZE, depth], layers, ..base }, as_float)
    };
    let samplers = [
        ("sampler2D", shaped(vk::ImageViewType::TYPE_2D, 1, 1)),
        ("samplerCube", shaped(vk::ImageViewType::CUBE, 1, 6)),
        ("sampler3D", shaped(vk::ImageViewType::TYPE_3D, SIZE, 1)),
        ("sampler2DArray", shaped(vk::ImageViewType::TYPE_2D_ARRAY, 1, 5)),
    ];
    let cases = [
        ("texelFetch(t0, ivec2(3, 2), 0)", 23),
        ("texelFetch(t0, ivec2(one, 0), 1)", 1001),
        ("texelFetch(t0, ivec2(0), 2 * one)", 2000),
        ("textureLodOffset(t0, vec2(0.6, 0.3), 0.0, ivec2(-2, 1))", 20),
        // On +X, s runs along -z and t along -y; on -Z, s along -x and t along -y.
        ("textureLod(t1, vec3(one, 0.25, -0.75), 0.0)", 13),
        ("textureLod(t1, vec3(0.75, -0.25, -one), 0.0)", 520),
        ("textureLod(t2, vec3(0.1, 0.6, 0.9), 0.0)", 320),
        ("texelFetch(t2, ivec3(0, one, one), 1)", 1110),
        ("textureLod(t3, vec3(0.3, 0.9, 3.6), 0.0)", 431),
        ("texelFetch(t3, ivec3(one, 0, 2), 1)", 1201),
    ];
    assert_eq!(evaluate(&gpu, &samplers, &cases.map(|case| case.0)), cases.map(|case| case.1));
}
