//! Packing, blending and logic operations in the fragment shader.

use bytemuck::Pod;
use embla_tests::{Gpu, GraphicsDesc, ImageDesc, Load, shader, vk};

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
    let target = gpu.image(ImageDesc::plain(format, 1, 1));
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
