//! Data for the corpus's programs.

use embla_tests::{Gpu, ImageDesc, Resource, vk};

/// Repeatable, well-mixed words.
pub(super) fn noise(count: u32, seed: u32) -> Vec<u32> {
    let mix = |x: u32| (x ^ x >> 15).wrapping_mul(0x2c1b_3c6d);
    (0..count).map(|i| mix(mix(mix(i + 1) ^ seed))).collect()
}

/// Repeatable values from 0 up to 1.
pub(super) fn fractions(count: u32, seed: u32) -> Vec<f32> {
    noise(count, seed).iter().map(|&word| (word >> 8) as f32 / 16_777_216.0).collect()
}

pub(super) fn smooth(gpu: &Gpu) -> vk::Sampler {
    gpu.sampler(&smooth_info())
}

pub(super) fn smooth_info() -> vk::SamplerCreateInfo<'static> {
    let edge = vk::SamplerAddressMode::CLAMP_TO_EDGE;
    vk::SamplerCreateInfo::default()
        .mag_filter(vk::Filter::LINEAR)
        .min_filter(vk::Filter::LINEAR)
        .mipmap_mode(vk::SamplerMipmapMode::LINEAR)
        .address_mode_u(edge)
        .address_mode_v(edge)
        .address_mode_w(edge)
        .max_lod(vk::LOD_CLAMP_NONE)
}

/// An RGBA8 texture. `color` is given a texel's centre, from 0 to 1; layers count as depth.
pub(super) fn painted(
    gpu: &Gpu,
    desc: ImageDesc,
    color: impl Fn([f32; 3]) -> [f32; 4],
) -> Resource<'_> {
    let image = gpu.image(desc);
    for level in 0..desc.levels {
        let vk::Extent3D { width, height, depth } = desc.extent(level);
        let (depth, centre) =
            (depth * desc.layers, |i: u32, n: u32| (i % n) as f32 / n as f32 + 0.5 / n as f32);
        let texel = |i| {
            let at =
                [centre(i, width), centre(i / width, height), centre(i / width / height, depth)];
            color(at).map(|channel| (channel * 255.0).round() as u8)
        };
        gpu.upload(&image, level, &(0..width * height * depth).map(texel).collect::<Vec<_>>());
    }
    Resource::Texture(image.view, smooth(gpu))
}

pub(super) fn square(size: u32) -> ImageDesc {
    ImageDesc::plain(vk::Format::R8G8B8A8_UNORM, size, size)
}

/// Smooth, and unlike in each channel and for each seed.
pub(super) fn wave(seed: f32) -> impl Fn([f32; 3]) -> [f32; 4] {
    move |[x, y, z]| {
        [1.0, 2.0, 3.0, 4.0].map(|c| {
            0.5 + 0.45 * ((3.0 + c) * x + (9.0 - 2.0 * c) * y + 2.0 * c * z + seed * c).sin()
        })
    }
}

pub(super) fn waves(gpu: &Gpu, seed: f32) -> Resource<'_> {
    painted(gpu, square(64), wave(seed))
}
