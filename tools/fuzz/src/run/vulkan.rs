//! Through Vulkan: on Embla, or on Mesa's lavapipe, which shares no code with it.
//!
//! A vertex or fragment program draws a point for each invocation, whose colour is its checksum.

use embla_compiler::ir::Stage;
use embla_tests::{
    BufferUsage, Config, Driver, Gpu, GraphicsDesc, Image, ImageDesc, Load, Resource, shader, vk,
};
use half::f16;

use super::Buffers;
use crate::generate::{
    CONSTANTS, IMAGE, INPUT, OUTPUT, OWN_BYTES, OWN_TEXELS, Program, TARGET_SIZE, TEXTURE_SIDE,
};

const WORDS: vk::Format = vk::Format::R32G32B32A32_UINT;

const POINTS: &str = "#version 450
    layout(location = 0) in uvec4 given;
    layout(location = 0) out uvec4 passed;
    void main() {
        passed = given;
        gl_Position = vec4(vec2(gl_VertexIndex, gl_InstanceIndex) / 4.0 - 0.875, 0, 1);
        gl_PointSize = 1.0;
    }";
const PAINT: &str = "#version 450
    layout(location = 0) flat in uvec4 passed;
    layout(location = 0) out uvec4 color;
    void main() { color = passed; }";

pub(crate) struct Vulkan {
    gpu: Gpu,
    /// What goes with a program of the other stage.
    points: Vec<u32>,
    paint: Vec<u32>,
}

impl Vulkan {
    pub(crate) fn new(driver: Driver, robust_buffer_access: bool) -> Self {
        // The layer would only repeat `spirv-val`.
        let config = Config {
            driver,
            robust_buffer_access,
            validation: false,
            api_version: vk::API_VERSION_1_2,
            ..Config::default()
        };
        let mut v11 =
            vk::PhysicalDeviceVulkan11Features::default().storage_buffer16_bit_access(true);
        let mut v12 = vk::PhysicalDeviceVulkan12Features::default()
            .storage_buffer8_bit_access(true)
            .shader_float16(driver == Driver::Embla)
            .shader_int8(true);
        Self {
            gpu: Gpu::with_features(config, |info| info.push_next(&mut v11).push_next(&mut v12)),
            points: shader::glsl("vert", POINTS),
            paint: shader::glsl("frag", PAINT),
        }
    }

    pub(crate) fn run(&self, program: &Program) -> Buffers {
        self.gpu.scoped(|| self.run_in_scope(program))
    }

    fn run_in_scope(&self, program: &Program) -> Buffers {
        let gpu = &self.gpu;
        let usage =
            BufferUsage::STORAGE_BUFFER | BufferUsage::UNIFORM_BUFFER | BufferUsage::VERTEX_BUFFER;
        let buffers = program.buffers.each_ref().map(|bytes| gpu.buffer(usage, bytes));
        let mut resources = Vec::from(buffers.map(Resource::Storage));
        resources[CONSTANTS as usize] = Resource::Uniform(buffers[CONSTANTS as usize]);
        let image = program.features.images.then(|| self.add_images(program, &mut resources));

        let mut checksums = Vec::new();
        if program.features.stage == Stage::Compute {
            gpu.dispatch(&program.spirv, &resources, [program.groups, 1, 1]);
        } else {
            checksums = self.draw(program, &resources, buffers[INPUT as usize]);
        }
        let mut left: Buffers = buffers.iter().map(|buffer| buffer.read()).collect();
        if let Some(image) = image {
            left[IMAGE as usize] = gpu.download::<[u8; 16]>(&image, 0).concat();
        }
        for (own, checksum) in left[OUTPUT as usize].chunks_mut(OWN_BYTES as usize).zip(checksums) {
            own.iter_mut().zip(checksum).for_each(|(byte, bits)| *byte ^= bits);
        }
        left
    }

    /// Gives the storage image.
    fn add_images(&self, program: &Program, resources: &mut Vec<Resource>) -> Image {
        let filled = |desc: ImageDesc, bytes: &[u8]| {
            let image = self.gpu.image(desc);
            self.gpu.upload(&image, 0, bytes);
            image
        };
        let (own, input) = (&program.buffers[IMAGE as usize], &program.buffers[INPUT as usize]);
        let usage = vk::ImageUsageFlags::STORAGE | vk::ImageUsageFlags::TRANSFER_SRC;
        let rows = own.len() as u32 / (16 * OWN_TEXELS);
        let image = filled(ImageDesc::texture(WORDS, OWN_TEXELS, rows).with(usage), own);
        resources[IMAGE as usize] = Resource::StorageImage(image.view);

        let half = |word: &[u8]| f16::from_f32(f32::from(word[0] & 15) / 2.0).to_le_bytes();
        let halves: Vec<u8> = input.chunks(4).flat_map(half).collect();
        let sampler = self.gpu.sampler(&vk::SamplerCreateInfo::default());
        for (format, bytes) in [(WORDS, input), (vk::Format::R16G16B16A16_SFLOAT, &halves)] {
            let texture = filled(ImageDesc::texture(format, TEXTURE_SIDE, TEXTURE_SIDE), bytes);
            resources.push(Resource::Texture(texture.view, sampler));
        }
        image
    }

    /// Gives each invocation's colour.
    fn draw(
        &self,
        program: &Program,
        resources: &[Resource],
        vertices: embla_tests::Buffer,
    ) -> Vec<[u8; 16]> {
        let (gpu, columns) = (&self.gpu, program.features.invocations());
        let mut desc = match program.features.stage {
            Stage::Vertex => GraphicsDesc::new(&program.spirv, &self.paint),
            _ => GraphicsDesc::new(&self.points, &program.spirv),
        };
        let buffers = [vk::VertexInputBindingDescription::default().stride(16)];
        let attributes = [vk::VertexInputAttributeDescription::default().format(WORDS)];
        (desc.vertex_buffers, desc.attributes) = (&buffers, &attributes);
        desc.assembly.topology = vk::PrimitiveTopology::POINT_LIST;

        let target = gpu.image(ImageDesc::target(WORDS, TARGET_SIZE, TARGET_SIZE));
        let pass = gpu.pass(&[(&target, Load::Bits([0; 4]))]);
        let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(resources), desc);
        gpu.run(|commands| {
            commands.render(&pass, || {
                commands.bind(&pipeline);
                commands.bind_vertices(0, vertices);
                // SAFETY: the pass is open, and all that the pipeline reads is bound.
                unsafe { gpu.device.cmd_draw(commands.raw, columns, program.groups, 0, 0) };
            });
        });
        let pixels = gpu.download(&target, 0);
        let rows = pixels.chunks(TARGET_SIZE as usize).take(program.groups as usize);
        rows.flat_map(|row| &row[..columns as usize]).copied().collect()
    }
}
