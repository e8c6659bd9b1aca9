//! Many draws in Vulkan. Each frame is recorded anew, submitted and waited for.

use anyhow::Result;
use embla_tests::{Commands, Gpu, GraphicsDesc, ImageDesc, Load, Resource, shader, vk};

use super::recorder::Recorder;
use crate::draws::{self, Change, DRAWS_IN_A_FRAME, INDEX_COUNT, SIDE};

pub(crate) fn run(gpu: &Gpu) -> Result<()> {
    let target = gpu.image(ImageDesc::target(vk::Format::R8G8B8A8_UNORM, SIDE, SIDE));
    let pass = gpu.pass(&[(&target, Load::Color([0.0; 4]))]);
    let image = || gpu.image(ImageDesc::texture(vk::Format::R8G8B8A8_UNORM, SIDE, SIDE));
    let sampler = gpu.sampler(&Default::default());
    let sets = [image(), image()].map(|of| gpu.bindings(&[Resource::Texture(of.view, sampler)]));
    let vertex = shader::glsl("vert", draws::VERTEX_SHADER);
    let pipelines = draws::fragment_shaders().map(|text| {
        let fragment = shader::glsl("frag", &text);
        let format = vk::Format::R32G32_SFLOAT;
        let desc = GraphicsDesc {
            vertex_buffers: &[vk::VertexInputBindingDescription::default().stride(8)],
            attributes: &[vk::VertexInputAttributeDescription::default().format(format)],
            ..GraphicsDesc::new(&vertex, &fragment)
        };
        gpu.graphics_pipeline(&pass, sets[0], desc)
    });
    let (vertices, indices) =
        (gpu.vertex_buffer(&draws::vertices()), gpu.index_buffer(&draws::indices()));

    let (recorder, point) = (Recorder::new(gpu)?, vk::PipelineBindPoint::GRAPHICS);
    let commands @ &Commands { device, raw } = &recorder.commands;
    let draw = |change, nth: u32| unsafe {
        let (set, pipeline) = (sets[nth as usize % 2], pipelines[nth as usize % 2]);
        match change {
            Change::Nothing => {}
            Change::Constant => commands.push(&pipeline, &draws::constant(nth)),
            Change::Texture => {
                device.cmd_bind_descriptor_sets(raw, point, set.layout, 0, &[set.set], &[]);
            }
            Change::Program => device.cmd_bind_pipeline(raw, point, pipeline.raw),
            Change::Indexed => return device.cmd_draw_indexed(raw, INDEX_COUNT, 1, 0, 0, 0),
        }
        commands.draw(3);
    };
    let record = |change| {
        commands.bind(&pipelines[0]);
        commands.push(&pipelines[0], &draws::constant(0));
        commands.bind_vertices(0, vertices);
        unsafe { device.cmd_bind_index_buffer(raw, indices.raw, 0, vk::IndexType::UINT16) };
        (0..DRAWS_IN_A_FRAME).for_each(|nth| draw(change, nth));
    };
    draws::measure(|change| recorder.frame(&pass, || record(change)).expect("a frame failed"));
    Ok(())
}
