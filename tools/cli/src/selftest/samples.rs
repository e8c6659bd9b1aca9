//! Probes of shaders that run once for each sample.

use embla_tests::{Gpu, GraphicsDesc, Load, vk};

use super::reading::Reading;
use super::rig::{self, BLACK, RGBA8, spirv};

/// Where Vulkan's four standard samples lie across a pixel.
const ACROSS: [f32; 4] = [0.375, 0.875, 0.125, 0.625];

/// Each sample gets its own colour and depth. A second draw passes the depth test at the last two,
/// and blends in a way that only a shader can, by reading each from the tile.
pub(super) fn shading(gpu: &Gpu) -> Reading {
    const GREY: f32 = 0.2;
    let [colour, depth] =
        [RGBA8, vk::Format::D24_UNORM_S8_UINT].map(|it| rig::multisampled(gpu, it));
    let (vertex, own, grey) = (spirv!("cover.vert"), spirv!("samples.frag"), spirv!("paint.frag"));
    let mut greatest = rig::adding(GraphicsDesc::new(vertex, grey));
    greatest.target =
        greatest.target.color_blend_op(vk::BlendOp::MAX).alpha_blend_op(vk::BlendOp::MAX);
    let pass = gpu.pass(&[(&colour, BLACK), (&depth, Load::DepthStencil(1.0, 0))]);
    let pipelines = [GraphicsDesc::new(vertex, own), greatest].map(|desc| {
        gpu.graphics_pipeline(&pass, gpu.bindings(&[]), desc.with_depth_test(vk::CompareOp::LESS))
    });
    gpu.run(|commands| {
        commands.render(&pass, || {
            for pipeline in &pipelines {
                commands.bind(pipeline);
                commands.push(pipeline, &rig::paint([GREY; 4], 0.5));
                commands.draw(3);
            }
        });
    });
    let mean = [0, 1, 2, 3].map(|channel| {
        let first = |sample| if sample == channel { ACROSS[sample] } else { 0.0 };
        (first(0) + first(1) + first(2).max(GREY) + first(3).max(GREY)) * 255.0 / 4.0
    });
    let pixels: Vec<[u8; 4]> = rig::resolve(gpu, &colour);
    Reading::exact(pixels.concat(), rig::pixels().flat_map(|_| mean)).within(1.5)
}

/// The bits of a pixel's column say which samples discard. The others fill a channel each.
pub(super) fn discard(gpu: &Gpu) -> Reading {
    let (vertex, fragment) = (spirv!("cover.vert"), spirv!("holes.frag"));
    let image = rig::multisampled(gpu, RGBA8);
    rig::draw(gpu, &[(&image, BLACK)], GraphicsDesc::new(vertex, fragment), &[], &[[0.0; 5]]);
    let expected =
        rig::pixels().flat_map(|[x, _]| [1, 2, 4, 8].map(|bit| if x & bit == 0 { 64 } else { 0 }));
    Reading::exact(rig::resolve::<[u8; 4]>(gpu, &image).concat(), expected).within(1.0)
}
