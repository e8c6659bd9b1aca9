//! What passes load, clear, store and resolve, where the hardware works in whole tiles.

use embla_tests::{
    Access, Commands, Gpu, GraphicsDesc, Image, ImageDesc, ImageUsage, Load, Pass, Pipeline,
    shader, vk,
};
use vk::{Format, ImageAspectFlags as Aspect};

use crate::transfer::read_aspect;

pub(crate) const SIDE: u32 = 40;
pub(crate) const PIXELS: usize = (SIDE * SIDE) as usize;
pub(crate) const PATCH: vk::Rect2D = vk::Rect2D {
    offset: vk::Offset2D { x: 5, y: 18 },
    extent: vk::Extent2D { width: 22, height: 9 },
};

/// One triangle over everything, at a depth of one half.
pub(crate) const COVER: &str = "#version 450
    void main() { gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0, 0.5, 1.0); }";

/// An image that holds `inside` in [`PATCH`] and `outside` elsewhere.
pub(crate) fn patched<T>(inside: impl Fn(usize) -> T, outside: impl Fn(usize) -> T) -> Vec<T> {
    let within = |n: usize| (5..27).contains(&(n % 40)) && (18..27).contains(&(n / 40));
    (0..PIXELS).map(|n| if within(n) { inside(n) } else { outside(n) }).collect()
}

pub(crate) fn cover(
    gpu: &Gpu,
    pass: &Pass,
    fragment: &str,
    adjust: impl FnOnce(GraphicsDesc) -> GraphicsDesc,
) -> Pipeline {
    let vertex = shader::glsl("vert", COVER);
    let fragment = shader::glsl("frag", &format!("#version 450\n{fragment}"));
    gpu.graphics_pipeline(pass, gpu.bindings(&[]), adjust(GraphicsDesc::new(&vertex, &fragment)))
}

pub(crate) fn draw(commands: &Commands, pass: &Pass, pipeline: &Pipeline) {
    commands.render(pass, || {
        commands.bind(pipeline);
        commands.draw(3);
    });
}

fn resolve(c: &Commands, from: &Image, to: &Image) {
    let (layers, layout) = (to.desc.copy_region(0).image_subresource, vk::ImageLayout::GENERAL);
    let region = vk::ImageResolve::default().src_subresource(layers).dst_subresource(layers);
    let region = [region.extent(to.desc.extent(0))];
    unsafe { c.device.cmd_resolve_image(c.raw, from.raw, layout, to.raw, layout, &region) };
}

fn resolvable(format: Format) -> ImageDesc {
    ImageDesc::plain(format, SIDE, SIDE).with(ImageUsage::TRANSFER_DST | ImageUsage::TRANSFER_SRC)
}

fn square(gpu: &Gpu, format: Format) -> Image {
    gpu.image(ImageDesc::target(format, SIDE, SIDE))
}

#[test]
fn a_clear_stays_inside_a_render_area_that_cuts_tiles() {
    let gpu = Gpu::embla();
    let before = |n: usize| (n as u32).wrapping_mul(0x0101_0203);
    let cases = [
        (Format::R8G8B8A8_SRGB, Load::Color([1.0, 0.0, 0.0, 1.0]), 0xff00_00ff),
        (Format::A2B10G10R10_UNORM_PACK32, Load::Color([0.0, 1.0, 0.0, 0.0]), 0x3ff << 10),
        (Format::R16G16_SFLOAT, Load::Color([1.0, -2.0, 0.0, 0.0]), 0xc000_3c00),
        (Format::R32_UINT, Load::Bits([77; 4]), 77),
    ];
    for (format, load, cleared) in cases {
        let image = gpu.image(ImageDesc::target(format, SIDE, SIDE).with(ImageUsage::TRANSFER_DST));
        gpu.upload(&image, 0, &patched(before, before));
        let mut pass = gpu.pass(&[(&image, load)]);
        pass.area = PATCH;
        gpu.run(|commands| commands.render(&pass, || {}));
        assert_eq!(gpu.download::<u32>(&image, 0), patched(|_| cleared, before), "{format:?}");
    }
}

#[test]
fn depth_and_stencil_survive_around_a_render_area() {
    let gpu = Gpu::embla();
    for format in [Format::D24_UNORM_S8_UINT, Format::D32_SFLOAT_S8_UINT] {
        let (color, depth) = (square(&gpu, Format::R8_UINT), square(&gpu, format));
        let whole = gpu.pass(&[(&depth, Load::DepthStencil(0.25, 3))]);
        let mut part = gpu.pass(&[(&depth, Load::DepthStencil(0.75, 200))]);
        part.area = PATCH;
        let tested = gpu.pass(&[(&color, Load::Bits([0; 4])), (&depth, Load::Keep)]);
        let ones = "layout(location = 0) out uint color; void main() { color = 1u; }";
        let pipeline = cover(&gpu, &tested, ones, |desc| desc.with_depth_test(vk::CompareOp::LESS));
        gpu.run(|commands| {
            for pass in [&whole, &part] {
                commands.render(pass, || {});
                commands
                    .barrier(Access::DEPTH_STENCIL_ATTACHMENT, Access::DEPTH_STENCIL_ATTACHMENT);
            }
            draw(commands, &tested, &pipeline);
        });
        assert_eq!(gpu.download::<u8>(&color, 0), patched(|_| 1, |_| 0), "{format:?}");
        assert_eq!(read_aspect(&gpu, &depth, Aspect::STENCIL, PIXELS), patched(|_| 200, |_| 3));
    }
}

#[test]
fn four_wide_multisampled_targets_fit_the_tile_buffer_and_resolve() {
    let gpu = Gpu::embla();
    let plain = ImageDesc::target(Format::R32G32B32A32_SFLOAT, SIDE, SIDE);
    let targets =
        [0; 4].map(|_| gpu.image(ImageDesc { samples: vk::SampleCountFlags::TYPE_4, ..plain }));
    let pass = gpu.pass(&targets.each_ref().map(|target| (target, Load::Color([0.0; 4]))));
    let by_sample = "layout(location = 0) out vec4 color[4];
        void main() { for (int n = 0; n < 4; n++) color[n] = vec4(n, gl_SampleID, 8, 1); }";
    let pipeline = cover(&gpu, &pass, by_sample, |desc| desc);
    gpu.run(|commands| draw(commands, &pass, &pipeline));

    let resolved = gpu.image(resolvable(plain.format));
    for (target, n) in targets.iter().zip(0_u8..) {
        gpu.run(|commands| resolve(commands, target, &resolved));
        assert_eq!(gpu.download::<[f32; 4]>(&resolved, 0), [[f32::from(n), 1.5, 8.0, 1.0]; PIXELS]);
    }
}

#[test]
fn clears_reach_layers_that_draws_do_not() {
    let gpu = Gpu::embla();
    let plain = ImageDesc::target(Format::R8_UINT, SIDE, SIDE);
    let image =
        gpu.image(ImageDesc { view_type: vk::ImageViewType::TYPE_2D_ARRAY, layers: 3, ..plain });
    let pass = gpu.pass(&[(&image, Load::Bits([1; 4]))]);
    let twos = cover(
        &gpu,
        &pass,
        "layout(location = 0) out uint color; void main() { color = 2u; }",
        |desc| desc,
    );
    let clear_value = vk::ClearValue { color: vk::ClearColorValue { uint32: [3; 4] } };
    let clear =
        [vk::ClearAttachment { aspect_mask: Aspect::COLOR, color_attachment: 0, clear_value }];
    gpu.run(|c| {
        c.render(&pass, || {
            c.bind(&twos);
            c.draw(3);
            let rect = [vk::ClearRect { rect: PATCH, base_array_layer: 0, layer_count: 2 }];
            unsafe { c.device.cmd_clear_attachments(c.raw, &clear, &rect) };
        });
    });
    let expected = [patched(|_| 3, |_| 2), patched(|_| 3, |_| 1), vec![1; PIXELS]];
    assert_eq!(gpu.download::<u8>(&image, 0), expected.concat());
}

#[test]
fn blending_agrees_between_the_blender_and_the_shader() {
    use vk::BlendFactor as Factor;
    let gpu = Gpu::embla();
    let source =
        "layout(location = 0) out vec4 color; void main() { color = vec4(1.0, 0.5, 0.0, 0.25); }";
    // The first suits the blender; the second takes two multiplications.
    let cases =
        [(Factor::ONE_MINUS_SRC_ALPHA, [0.4, 0.425, 0.6]), (Factor::SRC_COLOR, [0.45, 0.325, 0.0])];
    for (dst, expected) in cases {
        let images = [Format::R8G8B8A8_UNORM, Format::R32G32B32A32_SFLOAT]
            .map(|format| square(&gpu, format));
        let pass =
            gpu.pass(&images.each_ref().map(|image| (image, Load::Color([0.2, 0.4, 0.8, 1.0]))));
        let both =
            source.replace("color;", "color[2];").replace("color =", "color[0] = color[1] =");
        let pipeline = cover(&gpu, &pass, &both, |desc| GraphicsDesc {
            target: desc
                .target
                .blend_enable(true)
                .src_color_blend_factor(Factor::SRC_ALPHA)
                .dst_color_blend_factor(dst),
            ..desc
        });
        gpu.run(|commands| draw(commands, &pass, &pipeline));
        let narrow =
            gpu.download::<[u8; 4]>(&images[0], 0)[777].map(|byte| f32::from(byte) / 255.0);
        for found in [narrow, gpu.download::<[f32; 4]>(&images[1], 0)[777]] {
            assert!(
                found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.005),
                "{dst:?}: {found:?}"
            );
        }
    }
}

#[test]
fn a_query_counts_none_of_the_drivers_own_draws() {
    let gpu = Gpu::embla();
    let plain = ImageDesc::target(Format::R8G8B8A8_UNORM, SIDE, SIDE);
    let (samples, resolved) = (
        gpu.image(ImageDesc { samples: vk::SampleCountFlags::TYPE_4, ..plain }),
        gpu.image(resolvable(plain.format)),
    );
    let mut pass = gpu.pass(&[(&samples, Load::Color([0.0; 4]))]);
    pass.area = PATCH;
    let pipeline = cover(
        &gpu,
        &pass,
        "layout(location = 0) out vec4 color; void main() { color = vec4(1); }",
        |desc| desc,
    );
    let info = vk::QueryPoolCreateInfo::default().query_count(1);
    let pool = gpu
        .own(unsafe { gpu.device.create_query_pool(&info, None) }, ash::Device::destroy_query_pool);
    gpu.run(|c| unsafe {
        c.device.cmd_reset_query_pool(c.raw, pool, 0, 1);
        c.device.cmd_begin_query(c.raw, pool, 0, vk::QueryControlFlags::PRECISE);
        draw(c, &pass, &pipeline);
        c.barrier(Access::COLOR_ATTACHMENT, Access::TRANSFER_READ);
        resolve(c, &samples, &resolved);
        c.device.cmd_end_query(c.raw, pool, 0);
    });
    let mut count = [0_u32];
    unsafe { gpu.device.get_query_pool_results(pool, 0, &mut count, vk::QueryResultFlags::WAIT) }
        .unwrap();
    assert_eq!(count, [4 * 22 * 9]);
}
