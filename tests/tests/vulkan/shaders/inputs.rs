//! Attributes and varyings.

use embla_tests::{Gpu, GraphicsDesc, vk};

use super::{assert_near, draw, draw_floats, glsl, pixels};

const CORNER: &str =
    "vec2 corner() { return vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 2.0; }\n";

#[test]
fn inputs_keep_their_types_components_and_indices() {
    let vertex = glsl(
        "vert",
        &format!(
            "{CORNER}
            layout(location = 0) in ivec2 signed_in;
            layout(location = 1) in uint unsigned_in;
            layout(location = 2) in float float_in[2];
            layout(location = 0, component = 1) flat out ivec2 signed_out;
            layout(location = 1, component = 3) flat out uint unsigned_out;
            layout(location = 2, component = 2) out float steps[4];
            void main() {{
                signed_out = signed_in;
                unsigned_out = unsigned_in;
                for (int i = 0; i < 4; i++)
                    steps[(i + signed_in.y) & 3] = float_in[unsigned_in & 1u] * float(i) + 4.0 * corner().y;
                gl_Position = vec4(corner() * 2.0 - 1.0, 0.0, 1.0);
            }}"
        ),
    );
    let fragment = glsl(
        "frag",
        "layout(location = 0, component = 1) flat in ivec2 signed_in;
        layout(location = 1, component = 3) flat in uint unsigned_in;
        layout(location = 2, component = 2) in float steps[4];
        layout(location = 0) out ivec4 color;
        void main() {
            color = ivec4(signed_in, unsigned_in, round(2.0 * steps[int(gl_FragCoord.x)]));
        }",
    );
    let gpu = Gpu::embla();
    let words = [0x0001_fff9_u32, 0xf000_0001, 1000_f32.to_bits(), 10_f32.to_bits()];
    let buffer = gpu.vertex_buffer(&[words; 3]);
    let formats = [
        vk::Format::R16G16_SINT,
        vk::Format::R32_UINT,
        vk::Format::R32_SFLOAT,
        vk::Format::R32_SFLOAT,
    ];
    let attribute = |(location, format)| vk::VertexInputAttributeDescription {
        location,
        binding: 0,
        format,
        offset: 4 * location,
    };
    let attributes: Vec<_> = (0..).zip(formats).map(attribute).collect();
    let buffers = [vk::VertexInputBindingDescription::default().stride(16)];
    let desc = GraphicsDesc {
        vertex_buffers: &buffers,
        attributes: &attributes,
        ..GraphicsDesc::new(&vertex, &fragment)
    };

    let picture: Vec<[i32; 4]> = draw(&gpu, vk::Format::R32G32B32A32_SINT, desc, &[], |commands| {
        commands.bind_vertices(0, buffer);
    });
    let expected = pixels().map(|[x, y]| {
        [-7, 1, 0xf000_0001_u32.cast_signed(), 20 * ((x as i32 + 3) % 4) + 2 * y as i32 + 1]
    });
    assert_eq!(picture, expected.collect::<Vec<_>>());
}

/// The right-hand vertex has w = 3, so perspective matters.
#[test]
fn varyings_interpolate_with_and_without_perspective_and_at_offsets() {
    let vertex = glsl(
        "vert",
        &format!(
            "{CORNER}
            layout(location = 0) out float curved;
            layout(location = 1) noperspective out float straight;
            void main() {{
                curved = straight = corner().x;
                gl_Position = vec4(corner() * 2.0 - 1.0, 0.0, 1.0) * (1.0 + corner().x);
            }}"
        ),
    );
    let fragment = glsl(
        "frag",
        "layout(location = 0) in float curved;
        layout(location = 1) noperspective in float straight;
        layout(location = 0) out vec4 color;
        void main() {
            color = vec4(curved, straight, 0.0, 0.0);
            if (gl_FragCoord.x > 1.0)
                color.zw = vec2(interpolateAtOffset(curved, vec2(0.25)), interpolateAtOffset(straight, vec2(-0.5)));
        }",
    );
    let straight = |x: f32| x / 4.0;
    let curved = |x: f32| {
        let weight = straight(x) / 2.0;
        2.0 * weight / 3.0 / (1.0 - weight + weight / 3.0)
    };
    let expected = pixels().map(|[x, _]| match x {
        0.0 => [curved(0.5), straight(0.5), 0.0, 0.0],
        _ => [curved(x + 0.5), straight(x + 0.5), curved(x + 0.75), straight(x)],
    });
    assert_near(&draw_floats(&Gpu::embla(), &vertex, &fragment, &[]), expected);
}

#[test]
fn clip_distances_cut_primitives_and_cull_distances_remove_only_whole_ones() {
    let fragment =
        glsl("frag", "layout(location = 0) out vec4 color; void main() { color = vec4(1.0); }");
    let gpu = Gpu::embla();
    for (cull, shown) in [("0.5 - corner().y", 2.0), ("-1.0 - corner().y", 0.0)] {
        let vertex = glsl(
            "vert",
            &format!(
                "{CORNER}
                out float gl_ClipDistance[1], gl_CullDistance[1];
                void main() {{
                    gl_ClipDistance[0] = 0.5 - corner().x;
                    gl_CullDistance[0] = {cull};
                    gl_Position = vec4(corner() * 2.0 - 1.0, 0.0, 1.0);
                }}"
            ),
        );
        let expected = pixels().map(|[x, _]| [f32::from(x < shown); 4]);
        assert_near(&draw_floats(&gpu, &vertex, &fragment, &[]), expected);
    }
}
