//! Packing, blending and logic operations in the fragment shader.

use bytemuck::Pod;
use embla_tests::Resource::{Storage, Texture};
use embla_tests::{Gpu, GraphicsDesc, ImageDesc, ImageUsage, Load, shader, vk};

use super::glsl;

/// One pixel, after a fragment of `color` meets `old`.
fn merged<T: Pod>(
    format: vk::Format,
    old: T,
    color: &str,
    state: impl FnOnce(&mut GraphicsDesc<'_>),
) -> T {
    let gpu = Gpu::embla();
    let ty = &color[..color.find('(').unwrap()];
    let fragment = glsl(
        "frag",
        &format!("layout(location = 0) out {ty} color; void main() {{ color = {color}; }}"),
    );
    let vertex = shader::glsl("vert", shader::FULL_SCREEN);
    let target = gpu.image(ImageDesc::target(format, 1, 1).with(ImageUsage::TRANSFER_DST));
    gpu.upload(&target, 0, &[old]);
    let pass = gpu.pass(&[(&target, Load::Keep)]);
    let mut desc = GraphicsDesc::new(&vertex, &fragment);
    state(&mut desc);
    let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[]), desc);
    gpu.run(|commands| {
        commands.render(&pass, || {
            commands.bind(&pipeline);
            commands.draw(3);
        });
    });
    gpu.download(&target, 0)[0]
}

#[test]
fn half_floats_blend() {
    let (one, two, four, six) = (0x3c00_u16, 0x4000, 0x4400, 0x4600);
    let pixel =
        merged(vk::Format::R16G16B16A16_SFLOAT, [four; 4], "vec4(8.0, 0.0, -2.0, 0.5)", |desc| {
            desc.target = (desc.target.blend_enable(true))
                .src_color_blend_factor(vk::BlendFactor::SRC_ALPHA)
                .dst_color_blend_factor(vk::BlendFactor::ONE_MINUS_SRC_ALPHA)
                .alpha_blend_op(vk::BlendOp::MAX);
        });
    assert_eq!(pixel, [six, two, one, four]);
}

#[test]
fn a_write_mask_keeps_the_other_channels_of_a_packed_format() {
    let pixel =
        merged(vk::Format::A2B10G10R10_UINT_PACK32, u32::MAX, "uvec4(1, 2, 3, 1)", |desc| {
            desc.target.color_write_mask = vk::ColorComponentFlags::G | vk::ColorComponentFlags::A;
        });
    assert_eq!(pixel, 0x3ff | 2 << 10 | 0x3ff << 20 | 1 << 30);
}

#[test]
fn logic_operations_work_on_the_bits_of_integer_and_normalized_formats() {
    let xor = |desc: &mut GraphicsDesc<'_>| {
        desc.blend = desc.blend.logic_op_enable(true).logic_op(vk::LogicOp::XOR)
    };
    assert_eq!(
        merged(vk::Format::R8G8_SINT, [0x0f_u8, 0x55], "ivec4(-1, 5, 0, 0)", xor),
        [0xf0, 0x50]
    );
    let color = "vec4(1.0, 0.0, 0.2, 1.0)";
    assert_eq!(
        merged(vk::Format::R8G8B8A8_UNORM, [0x0f_u8; 4], color, xor),
        [0xf0, 0x0f, 0x3c, 0xf0]
    );
}

/// The formats that the blender knows, with the bits of each channel.
const BLENDABLE: [(vk::Format, [u32; 4]); 13] = [
    (vk::Format::R8_UNORM, [8, 0, 0, 0]),
    (vk::Format::R8G8_UNORM, [8, 8, 0, 0]),
    (vk::Format::R8G8B8A8_UNORM, [8; 4]),
    (vk::Format::B8G8R8A8_UNORM, [8; 4]),
    (vk::Format::R8G8B8A8_SRGB, [8; 4]),
    (vk::Format::B8G8R8A8_SRGB, [8; 4]),
    (vk::Format::R5G6B5_UNORM_PACK16, [5, 6, 5, 0]),
    (vk::Format::B5G6R5_UNORM_PACK16, [5, 6, 5, 0]),
    (vk::Format::R4G4B4A4_UNORM_PACK16, [4; 4]),
    (vk::Format::B4G4R4A4_UNORM_PACK16, [4; 4]),
    (vk::Format::A1R5G5B5_UNORM_PACK16, [5, 5, 5, 1]),
    (vk::Format::A2B10G10R10_UNORM_PACK32, [10, 10, 10, 2]),
    (vk::Format::A2R10G10B10_UNORM_PACK32, [10, 10, 10, 2]),
];
const SOURCE: [f32; 4] = [0.8, 0.2, 0.6, 0.7];
const SECOND_SOURCE: [f32; 4] = [0.25, 0.5, 0.75, 0.4];

/// For each format, a pixel whose four samples differ takes a fragment that leaves out sample 2.
/// `expected` gives a channel from its number, its greatest integer and the old colour.
fn assert_merged_by_sample(
    formats: impl Iterator<Item = (vk::Format, [u32; 4])>,
    state: impl Fn(&mut GraphicsDesc<'_>),
    expected: impl Fn(usize, f32, [f32; 4]) -> f32,
) {
    let gpu = Gpu::embla();
    let vertex = shader::glsl("vert", shader::FULL_SCREEN);
    let fill = glsl(
        "frag",
        "layout(location = 0) out vec4 color;
        void main() { color = fract(vec4(0.1, 0.35, 0.9, 0.2) + 0.23 * gl_SampleID); }",
    );
    let [first, second] =
        [SOURCE, SECOND_SOURCE].map(|[r, g, b, a]| format!("vec4({r}, {g}, {b}, {a})"));
    let merge = glsl(
        "frag",
        &format!(
            "layout(location = 0, index = 0) out vec4 first;
            layout(location = 0, index = 1) out vec4 second;
            void main() {{ first = {first}; second = {second}; }}"
        ),
    );
    let read = glsl(
        "comp",
        "layout(binding = 0) uniform sampler2DMS image;
        layout(binding = 1) buffer Samples { vec4 samples[]; };
        void main() { samples[gl_WorkGroupID.x] = texelFetch(image, ivec2(0), int(gl_WorkGroupID.x)); }",
    );
    for (format, bits) in formats {
        let samples = vk::SampleCountFlags::TYPE_4;
        let target = gpu.image(ImageDesc {
            samples,
            ..ImageDesc::target(format, 1, 1).with(ImageUsage::SAMPLED)
        });
        let pass = gpu.pass(&[(&target, Load::Keep)]);
        let samples_after = |desc| {
            let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[]), desc);
            gpu.run(|commands| {
                commands.render(&pass, || {
                    commands.bind(&pipeline);
                    commands.draw(3);
                });
            });
            let (image, samples) = (
                Texture(target.view, gpu.sampler(&Default::default())),
                gpu.storage_buffer(&[0_f32; 16]),
            );
            gpu.dispatch(&read, &[image, Storage(samples)], [4, 1, 1]);
            samples.read::<[f32; 4]>()
        };
        let old = samples_after(GraphicsDesc::new(&vertex, &fill));
        let mut desc = GraphicsDesc::new(&vertex, &merge);
        desc.multisample = desc.multisample.sample_mask(&[0b1011]);
        state(&mut desc);
        let new = samples_after(desc);

        assert!(old[0] != old[1] && new[2] == old[2], "{format:?}: {old:?}, then {new:?}");
        for (sample, channel) in
            [0, 1, 3].into_iter().flat_map(|sample| (0..4).map(move |c| (sample, c)))
        {
            let one = ((1 << bits[channel]) - 1) as f32;
            // A step of sRGB is worth up to 2.3 linear ones.
            let steps = if is_srgb(format) { 1.5 } else { 0.75 };
            let (got, wanted) =
                (new[sample][channel], expected(channel, one, old[sample]).min(1.0));
            let is_right = bits[channel] == 0 || (got - wanted).abs() * one <= steps;
            assert!(is_right, "{format:?}, sample {sample}, channel {channel}: {got} for {wanted}");
        }
    }
}

fn is_srgb(format: vk::Format) -> bool {
    matches!(format, vk::Format::R8G8B8A8_SRGB | vk::Format::B8G8R8A8_SRGB)
}

fn adding(src: vk::BlendFactor, dst: vk::BlendFactor) -> impl Fn(&mut GraphicsDesc<'_>) {
    move |desc| {
        let color = desc.target.src_color_blend_factor(src).dst_color_blend_factor(dst);
        desc.target =
            color.src_alpha_blend_factor(src).dst_alpha_blend_factor(dst).blend_enable(true);
    }
}

#[test]
fn two_sources_blend_with_each_sample() {
    let state = adding(vk::BlendFactor::SRC1_COLOR, vk::BlendFactor::ONE_MINUS_SRC1_COLOR);
    assert_merged_by_sample(BLENDABLE.into_iter(), state, |c, _, old| {
        SOURCE[c] * SECOND_SOURCE[c] + old[c] * (1.0 - SECOND_SOURCE[c])
    });
}

#[test]
fn the_destination_weighs_the_source_in_each_sample() {
    let state = adding(vk::BlendFactor::ONE_MINUS_DST_ALPHA, vk::BlendFactor::DST_ALPHA);
    assert_merged_by_sample(BLENDABLE.into_iter(), state, |c, _, old| {
        SOURCE[c] * (1.0 - old[3]) + old[c] * old[3]
    });
    let state = adding(vk::BlendFactor::DST_COLOR, vk::BlendFactor::ZERO);
    assert_merged_by_sample(BLENDABLE.into_iter().step_by(2), state, |c, _, old| {
        SOURCE[c] * old[c]
    });
}

#[test]
fn logic_operations_work_on_each_sample() {
    let formats = BLENDABLE.into_iter().filter(|&(format, _)| !is_srgb(format));
    let xor = |desc: &mut GraphicsDesc<'_>| {
        desc.blend = desc.blend.logic_op_enable(true).logic_op(vk::LogicOp::XOR)
    };
    assert_merged_by_sample(formats, xor, |c, one, old| {
        let [src, dst] = [SOURCE[c], old[c]].map(|value| (value * one).round_ties_even() as u32);
        (src ^ dst) as f32 / one
    });
}
