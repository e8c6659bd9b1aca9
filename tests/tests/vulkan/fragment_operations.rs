//! Corners of clipping, the depth test and blending, which the fuzzer of draws found.

use embla_tests::Resource::Storage;
use embla_tests::{Commands, Config, Gpu, GraphicsDesc, ImageDesc, Load, PassEnd, shader, vk};
use vk::Format;

use crate::passes::{COVER, cover, draw};

/// Draws on a row of four depths that start at 1, and gives them.
fn depths(gpu: &Gpu, desc: GraphicsDesc, record: impl FnOnce(&Commands)) -> Vec<f32> {
    let depth = gpu.image(ImageDesc::target(Format::D32_SFLOAT, 4, 1));
    let pass = gpu.pass(&[(&depth, Load::DepthStencil(1.0, 0))]);
    let desc = desc.with_depth_test(vk::CompareOp::ALWAYS);
    let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[]), desc);
    gpu.run(|commands| {
        commands.render(&pass, || {
            commands.bind(&pipeline);
            record(commands);
        });
    });
    gpu.download(&depth, 0)
}

/// Khronos's reference renderer clamps the colours, and not the factors made from them.
#[test]
fn blend_factors_of_signed_formats_reach_two() {
    let gpu = Gpu::embla();
    let target = gpu.image(ImageDesc::target(Format::R8G8_SNORM, 1, 1));
    let pass = gpu.pass(&[(&target, Load::Color([-1.0, 1.0, 0.0, 0.0]))]);
    let source = "layout(location = 0) out vec4 color; void main() { color = vec4(50.0 / 127.0); }";
    let pipeline = cover(&gpu, &pass, source, |mut desc| {
        let factor = vk::BlendFactor::ONE_MINUS_DST_COLOR;
        desc.target = desc.target.blend_enable(true).src_color_blend_factor(factor);
        desc
    });
    gpu.run(|commands| draw(commands, &pass, &pipeline));
    assert_eq!(gpu.download::<[i8; 2]>(&target, 0), [[100, 0]]);
}

/// Its triangle may land anywhere, so the fragments are discarded.
#[test]
fn a_vertex_shader_needs_no_position() {
    let vertex = shader::glsl("vert", "#version 450\nvoid main() {}");
    let fragment = shader::glsl("frag", "#version 450\nvoid main() { discard; }");
    let found = depths(&Gpu::embla(), GraphicsDesc::new(&vertex, &fragment), |c| c.draw(3));
    assert_eq!(found, [1.0; 4]);
}

#[test]
fn depth_clamping_applies_to_the_shaders_depth() {
    let source = "#version 450\nvoid main() { gl_FragDepth = gl_FragCoord.x / 4.0; }";
    let (vertex, fragment) = (shader::glsl("vert", COVER), shader::glsl("frag", source));
    let cases = [(false, [0.125, 0.375, 0.625, 0.875]), (true, [0.25, 0.375, 0.625, 0.75])];
    for (clamps, expected) in cases {
        let mut desc = GraphicsDesc::new(&vertex, &fragment);
        desc.raster = desc.raster.depth_clamp_enable(clamps);
        let found = depths(&Gpu::embla(), desc, |c| {
            let viewport = vk::Viewport::default().width(4.0).height(1.0);
            unsafe {
                c.device.cmd_set_viewport(c.raw, 0, &[viewport.min_depth(0.75).max_depth(0.25)])
            };
            c.draw(3);
        });
        assert_eq!(found, expected, "clamping: {clamps}");
    }
}

#[test]
fn clipped_fragments_write_no_depth_under_early_tests() {
    // Early tests ignore the shader's depth.
    let source = "#version 450
        layout(early_fragment_tests) in;
        void main() { gl_FragDepth = 0.125; }";
    let fragment = shader::glsl("frag", source);
    let cases = [
        ("gl_ClipDistance[0] = gl_Position.x;", [1.0, 1.0, 0.5, 0.5]),
        ("gl_CullDistance[0] = -1.0;", [1.0; 4]),
    ];
    for (distance, expected) in cases {
        let vertex = shader::glsl("vert", &COVER.replace('}', &format!("{distance} }}")));
        let found = depths(&Gpu::embla(), GraphicsDesc::new(&vertex, &fragment), |c| c.draw(3));
        assert_eq!(found, expected, "{distance}");
    }
}

/// Each triangle covers the row, farther away than the one before, and is clipped to two pixels.
#[test]
fn early_tests_come_between_clipping_and_a_shader_that_stores_and_discards() {
    let vertex = "#version 450
        void main() {
            int corner = gl_VertexIndex % 3, nth = gl_VertexIndex / 3;
            gl_Position = vec4(vec2(corner & 1, corner >> 1) * 4.0 - 1.0, 0.25 + 0.25 * nth, 1.0);
            gl_ClipDistance[0] = gl_Position.x + 0.5 * nth;
            gl_ClipDistance[1] = 1.0 - 0.5 * nth - gl_Position.x;
        }";
    let fragment = "#version 450
        layout(early_fragment_tests) in;
        layout(binding = 0) buffer Runs { uint runs[4]; };
        void main() { atomicAdd(runs[int(gl_FragCoord.x)], 1u); discard; }";
    let (vertex, fragment) = (shader::glsl("vert", vertex), shader::glsl("frag", fragment));
    let gpu = Gpu::embla();
    let depth = gpu.image(ImageDesc::target(Format::D32_SFLOAT, 4, 1));
    let (pass, runs) =
        (gpu.pass(&[(&depth, Load::DepthStencil(1.0, 0))]), gpu.storage_buffer(&[0_u32; 4]));
    let desc = GraphicsDesc::new(&vertex, &fragment).with_depth_test(vk::CompareOp::LESS);
    let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[Storage(runs)]), desc);
    gpu.run(|commands| {
        commands.render(&pass, || {
            commands.bind(&pipeline);
            commands.draw(6);
        });
    });
    assert_eq!(gpu.download::<f32>(&depth, 0), [1.0, 0.5, 0.25, 0.25]);
    assert_eq!(runs.read::<u32>(), [0, 1, 1, 1]);
}

#[test]
fn a_point_beside_the_viewport_is_clipped_as_the_device_reports() {
    let gpu = Gpu::new(Config { api_version: vk::API_VERSION_1_1, ..Config::default() });
    let mut points = vk::PhysicalDevicePointClippingProperties::default();
    let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut points);
    unsafe { gpu.instance.get_physical_device_properties2(gpu.physical, &mut properties) };
    let expected = match points.point_clipping_behavior {
        vk::PointClippingBehavior::ALL_CLIP_PLANES => [1.0; 4],
        _ => [0.5, 1.0, 1.0, 1.0],
    };
    let source = "#version 450
        void main() { gl_Position = vec4(-1.5, 0.0, 0.5, 1.0); gl_PointSize = 4.0; }";
    let vertex = shader::glsl("vert", source);
    let mut desc = GraphicsDesc { fragment: None, ..GraphicsDesc::new(&vertex, &[]) };
    desc.assembly.topology = vk::PrimitiveTopology::POINT_LIST;
    assert_eq!(depths(&gpu, desc, |c| c.draw(1)), expected);
}

#[test]
fn a_blend_of_four_samples_stores_once_for_each_pixel_and_keeps_the_samples_apart() {
    let gpu = Gpu::embla();
    let format = Format::R16G16B16A16_SFLOAT;
    let single = ImageDesc::target(format, 2, 32);
    let samples = gpu.image(ImageDesc { samples: vk::SampleCountFlags::TYPE_4, ..single });
    let mean = gpu.image(single);
    let pass = gpu.pass_with(&[(&samples, Load::Color([1.0; 4]))], PassEnd::Resolve(&mean));
    let source = "#version 450
        layout(binding = 0) buffer Count { uint count; };
        layout(location = 0) out vec4 color;
        void main() { atomicAdd(count, 1); color = vec4(2.0); }";
    let [vertex, fragment] = [shader::glsl("vert", COVER), shader::glsl("frag", source)];
    let count = gpu.storage_buffer(&[0_u32]);
    // Each draw doubles its samples, which end as 8, 4, 2 and 2.
    let pipelines = [[0b0001], [0b0011], [0b1111]].map(|mask| {
        let mut desc = GraphicsDesc::new(&vertex, &fragment);
        let factor = vk::BlendFactor::DST_COLOR;
        desc.target = desc
            .target
            .blend_enable(true)
            .src_color_blend_factor(factor)
            .src_alpha_blend_factor(factor);
        desc.multisample = desc.multisample.sample_mask(&mask);
        gpu.graphics_pipeline(&pass, gpu.bindings(&[Storage(count)]), desc)
    });
    gpu.run(|commands| {
        commands.render(&pass, || {
            for pipeline in &pipelines {
                commands.bind(pipeline);
                commands.draw(3);
            }
        });
    });
    const FOUR: u16 = 0x4400;
    assert_eq!(count.read::<u32>(), [3 * 64]);
    assert_eq!(gpu.download::<[u16; 4]>(&mean, 0), [[FOUR; 4]; 64]);
}
