//! Which pixels a primitive reaches, where Vulkan asks for more than OpenGL.

use embla_tests::{Commands, Gpu, GraphicsDesc, ImageDesc, Load, shader, vk};

const SIDE: u32 = 16;

/// Draws with a vertex shader that has a `value` to set, and gives that value at each pixel.
fn values(
    vertex: &str,
    topology: vk::PrimitiveTopology,
    record: impl FnOnce(&Commands<'_>),
) -> Vec<f32> {
    let gpu = Gpu::embla();
    let target = gpu.image(ImageDesc::target(vk::Format::R32_SFLOAT, SIDE, SIDE));
    let pass = gpu.pass(&[(&target, Load::Color([-1.0; 4]))]);
    let vertex = format!("#version 450\nlayout(location = 0) out float value;\n{vertex}");
    let fragment = "#version 450
        layout(location = 0) in float value;
        layout(location = 0) out float color;
        void main() { color = value; }";
    let (vertex, fragment) = (shader::glsl("vert", &vertex), shader::glsl("frag", fragment));
    let mut desc = GraphicsDesc::new(&vertex, &fragment);
    desc.assembly.topology = topology;
    let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[]), desc);
    gpu.run(|commands| {
        commands.render(&pass, || {
            commands.bind(&pipeline);
            record(commands);
        });
    });
    gpu.download(&target, 0)
}

fn centres() -> impl Iterator<Item = [f32; 2]> {
    (0..SIDE * SIDE).map(|index| [index % SIDE, index / SIDE].map(|at| at as f32 + 0.5))
}

#[test]
fn a_line_is_a_rectangle_that_interpolates_along_its_length() {
    let vertex = "void main() {
        value = float(gl_VertexIndex);
        gl_Position = vec4((vec2(2.0, 3.0) + value * vec2(12.0, 9.0)) / 8.0 - 1.0, 0.0, 1.0);
    }";
    let found = values(vertex, vk::PrimitiveTopology::LINE_LIST, |commands| commands.draw(2));
    for ([x, y], found) in centres().zip(found) {
        let along = ((x - 2.0) * 0.8 + (y - 3.0) * 0.6) / 15.0;
        let across = ((y - 3.0) * 0.8 - (x - 2.0) * 0.6).abs();
        // Centres on the edge may fall either way.
        if (across - 0.5).abs() > 0.01 {
            let expected = if across < 0.5 && (0.0..1.0).contains(&along) { along } else { -1.0 };
            assert!((found - expected).abs() < 1e-3, "({x}, {y}): {found}, not {expected}");
        }
    }
}

/// The hardware clips against the viewport's depth range, which here has no extent.
#[test]
fn a_viewport_of_one_depth_still_clips_near_and_far() {
    let vertex = "void main() {
        vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0;
        gl_Position = vec4(corner, corner.x + 0.5, 1.0);
        value = 1.0;
    }";
    let found = values(vertex, vk::PrimitiveTopology::TRIANGLE_LIST, |commands| {
        let viewport = vk::Viewport::default().width(SIDE as f32).height(SIDE as f32);
        let flat = [viewport.min_depth(0.5).max_depth(0.5)];
        unsafe { commands.device.cmd_set_viewport(commands.raw, 0, &flat) };
        commands.draw(3);
    });
    let expected = centres().map(|[x, _]| if (4.0..12.0).contains(&x) { 1.0 } else { -1.0 });
    assert_eq!(found, Vec::from_iter(expected));
}
