//! Texture operations that the chip does not have as such.

use embla_tests::Resource::{Array, Storage, Texture};
use embla_tests::{Gpu, ImageDesc, Resource, shader, vk};

use super::{assert_near, config, draw_floats, glsl, glsl12, pixels};

fn nearest() -> vk::SamplerCreateInfo<'static> {
    vk::SamplerCreateInfo::default().max_lod(vk::LOD_CLAMP_NONE)
}

/// A 16x16 texture with every level, whose texels are `texel(level, x, y)`.
pub(super) fn texture(gpu: &Gpu, texel: impl Fn(u32, u32, u32) -> u32) -> Resource<'_> {
    let image =
        gpu.image(ImageDesc { levels: 5, ..ImageDesc::texture(vk::Format::R32_SFLOAT, 16, 16) });
    for level in 0..5 {
        let side = 16 >> level;
        let texels: Vec<_> =
            (0..side * side).map(|i| texel(level, i % side, i / side) as f32).collect();
        gpu.upload(&image, level, &texels);
    }
    Texture(image.view, gpu.sampler(&nearest()))
}

#[test]
fn a_gather_takes_one_texel_at_each_of_four_offsets() {
    let spirv = glsl(
        "comp",
        "layout(binding = 0) uniform sampler2D image;
        layout(binding = 1) buffer Data { vec4 texels; };
        void main() {
            const ivec2 offsets[4] = ivec2[](ivec2(0, 0), ivec2(-7, 3), ivec2(7, -6), ivec2(1, 7));
            texels = textureGatherOffsets(image, vec2(0.5), offsets);
        }",
    );
    let gpu = Gpu::embla();
    let texels = gpu.storage_buffer(&[0.0_f32; 4]);
    gpu.dispatch(&spirv, &[texture(&gpu, |_, x, y| 100 * y + x), Storage(texels)], [1; 3]);
    assert_eq!(texels.read::<f32>(), [707.0, 1000.0, 114.0, 1408.0]);
}

#[test]
fn textures_may_differ_within_a_quad() {
    let mut features = vk::PhysicalDeviceVulkan12Features::default()
        .shader_sampled_image_array_non_uniform_indexing(true);
    let gpu = Gpu::with_features(config(&[]), |info| info.push_next(&mut features));
    let fragment = glsl12(
        "frag",
        "#extension GL_EXT_nonuniform_qualifier : require
        layout(binding = 0) uniform sampler2D images[3];
        layout(location = 0) in vec2 uv;
        layout(location = 0) out vec4 color;
        void main() { color = texture(images[nonuniformEXT(int(gl_FragCoord.x + gl_FragCoord.y) % 3)], uv); }",
    );
    let images = [0, 1, 2].map(|number| texture(&gpu, move |level, _, _| 10 * number + level));
    let picture =
        draw_floats(&gpu, &shader::glsl("vert", shader::FULL_SCREEN), &fragment, &[Array(&images)]);
    // Sixteen texels over four pixels make level 2.
    assert_near(
        &picture,
        pixels().map(|[x, y]| [10.0 * ((x + y + 1.0) % 3.0) + 2.0, 0.0, 0.0, 1.0]),
    );
}

#[test]
fn gradients_and_queries_give_the_levels_of_the_specification() {
    let fragment = glsl(
        "frag",
        "layout(binding = 0) uniform sampler2D image;
        layout(location = 0) in vec2 uv;
        layout(location = 0) out vec4 color;
        void main() {
            float step = exp2(floor(gl_FragCoord.x)) / 16.0;
            color.x = textureGrad(image, uv, vec2(0.01, 0.0), vec2(0.0, step)).x;
            color.yz = textureQueryLod(image, uv * 16.0);
            color.w = float(textureSize(image, int(gl_FragCoord.y)).x + textureQueryLevels(image));
        }",
    );
    let gpu = Gpu::embla();
    let image = texture(&gpu, |level, _, _| level);
    let picture =
        draw_floats(&gpu, &shader::glsl("vert", shader::FULL_SCREEN), &fragment, &[image]);
    assert_near(&picture, pixels().map(|[x, y]| [x, 4.0, 6.0, 16.0 / y.exp2() + 5.0]));
}

#[test]
fn anisotropy_reads_a_finer_level_along_a_long_footprint() {
    let spirv = glsl(
        "comp",
        "layout(binding = 0) uniform sampler2D images[2];
        layout(binding = 1) buffer Data { vec2 levels; };
        float read(sampler2D image) { return textureGrad(image, vec2(0.5), vec2(0.5, 0.0), vec2(0.0, 0.0625)).x; }
        void main() { levels = vec2(read(images[0]), read(images[1])); }",
    );
    let gpu = Gpu::embla();
    let plain @ Texture(view, _) = texture(&gpu, |level, _, _| level) else { unreachable!() };
    let fourfold =
        Texture(view, gpu.sampler(&nearest().anisotropy_enable(true).max_anisotropy(4.0)));
    let levels = gpu.storage_buffer(&[0.0_f32; 2]);
    gpu.dispatch(&spirv, &[Array(&[plain, fourfold]), Storage(levels)], [1; 3]);
    assert_eq!(levels.read::<f32>(), [3.0, 1.0]);
}
