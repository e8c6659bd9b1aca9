//! The demo's picture: a lit, textured knot on a floor, with a depth test.
//!
//! The SPIR-V is checked in so that the demo needs no shader compiler. After changing a shader,
//! run `glslangValidator -V scene.frag -o scene.frag.spv`, or the same for `scene.vert`.

mod mesh;

use ash::vk;

use crate::{Gpu, GraphicsDesc, Image, ImageDesc, Load, Picture, Resource, shader};

/// What the fragment shader's fog fades to.
const NIGHT: [f32; 4] = [0.04, 0.05, 0.09, 1.0];

/// Column by column.
type Matrix = [[f32; 4]; 4];

pub fn draw(gpu: &Gpu, width: u32, height: u32) -> Picture {
    let color = gpu.image(ImageDesc::target(vk::Format::R8G8B8A8_UNORM, width, height));
    let depth = gpu.image(ImageDesc::target(vk::Format::D24_UNORM_S8_UINT, width, height));
    let pass = gpu.pass(&[(&color, Load::Color(NIGHT)), (&depth, Load::DepthStencil(1.0, 0))]);

    let trilinear = vk::SamplerCreateInfo::default()
        .mag_filter(vk::Filter::LINEAR)
        .min_filter(vk::Filter::LINEAR)
        .mipmap_mode(vk::SamplerMipmapMode::LINEAR)
        .max_lod(vk::LOD_CLAMP_NONE);
    let bindings = gpu.bindings(&[
        Resource::Uniform(gpu.uniform_buffer(&projection(width as f32 / height as f32))),
        Resource::Texture(tiles(gpu).view, gpu.sampler(&trilinear)),
    ]);

    let vertex = shader::words(include_bytes!("scene.vert.spv"));
    let fragment = shader::words(include_bytes!("scene.frag.spv"));
    let stride = size_of::<mesh::Vertex>() as u32;
    let attribute = |location, format, offset| {
        vk::VertexInputAttributeDescription::default()
            .location(location)
            .format(format)
            .offset(offset)
    };
    let desc = GraphicsDesc {
        vertex_buffers: &[vk::VertexInputBindingDescription::default().stride(stride)],
        attributes: &[
            attribute(0, vk::Format::R32G32B32_SFLOAT, 0),
            attribute(1, vk::Format::R32G32B32_SFLOAT, 12),
            attribute(2, vk::Format::R32G32_SFLOAT, 24),
        ],
        ..GraphicsDesc::new(&vertex, &fragment).with_depth_test(vk::CompareOp::LESS)
    };
    let pipeline = gpu.graphics_pipeline(&pass, bindings, desc);

    // A tint's fourth part is the strength of the highlight.
    let objects = [(mesh::knot(), [1.0, 0.58, 0.2, 0.7]), (mesh::ground(), [0.3, 0.48, 0.62, 0.1])];
    gpu.run(|commands| {
        commands.render(&pass, || {
            commands.bind(&pipeline);
            for (mesh, tint) in &objects {
                commands.push(&pipeline, &[&view()[..], &[*tint]].concat());
                commands.bind_vertices(0, gpu.vertex_buffer(&mesh.vertices));
                commands.draw_indexed(gpu.index_buffer(&mesh.indices));
            }
        });
    });
    gpu.picture(&color)
}

/// A chequered texture, with each level averaged from the finest.
fn tiles(gpu: &Gpu) -> Image {
    const SIZE: u32 = 64;
    let finest = |x: u32, y: u32| if (x < SIZE / 2) == (y < SIZE / 2) { 255 } else { 150 };
    let plain = ImageDesc::texture(vk::Format::R8G8B8A8_UNORM, SIZE, SIZE);
    let image = gpu.image(ImageDesc { levels: SIZE.ilog2() + 1, ..plain });
    for level in 0..image.desc.levels {
        let (size, span) = (SIZE >> level, 1 << level);
        let texel = |index: u32| {
            let (left, top) = (index % size * span, index / size * span);
            let sum: u32 = (0..span * span).map(|i| finest(left + i % span, top + i / span)).sum();
            [(sum / (span * span)) as u8; 4]
        };
        gpu.upload(&image, level, &(0..size * size).map(texel).collect::<Vec<_>>());
    }
    image
}

/// From a little above and to one side.
fn view() -> Matrix {
    let ((sin_yaw, cos_yaw), (sin_pitch, cos_pitch)) = (0.35_f32.sin_cos(), 0.28_f32.sin_cos());
    [
        [cos_yaw, sin_yaw * sin_pitch, -sin_yaw * cos_pitch, 0.0],
        [0.0, cos_pitch, sin_pitch, 0.0],
        [sin_yaw, -cos_yaw * sin_pitch, cos_yaw * cos_pitch, 0.0],
        [0.0, -0.1, -7.0, 1.0],
    ]
}

fn projection(aspect: f32) -> Matrix {
    let (zoom, near, far) = (2.7, 2.0, 30.0);
    [
        [zoom / aspect, 0.0, 0.0, 0.0],
        [0.0, -zoom, 0.0, 0.0],
        [0.0, 0.0, far / (near - far), -1.0],
        [0.0, 0.0, near * far / (near - far), 0.0],
    ]
}
