//! A frame that takes every kind of memory: an upload, a dispatch, a query, and an indirect,
//! indexed, textured, depth-tested draw that is resolved and read back.

use std::sync::LazyLock;

use embla_tests::Resource::{Storage, Texture};
use embla_tests::{
    Access, BufferUsage, Gpu, GraphicsDesc, Image, ImageDesc, Load, PassEnd, shader, vk,
};

const SIDE: u32 = 8;
const COLOR: [u8; 4] = [10, 200, 30, 255];

static SHADERS: LazyLock<[Vec<u32>; 3]> = LazyLock::new(|| {
    let compute = "#version 450
        layout(local_size_x = 3) in;
        layout(binding = 0) buffer Indices { uint indices[]; };
        shared uint turned[3];
        void main() {
            uint n = gl_LocalInvocationIndex;
            turned[2u - n] = n;
            barrier();
            indices[n] = turned[n];
        }";
    let fragment = "#version 450
        layout(binding = 0) uniform sampler2D picture;
        layout(location = 0) in vec2 uv;
        layout(location = 0) out vec4 color;
        void main() { color = texture(picture, uv); }";
    [("comp", compute), ("vert", shader::FULL_SCREEN), ("frag", fragment)]
        .map(|(stage, source)| shader::glsl(stage, source))
});

/// Starts the shader compiler now, while there are descriptors for that.
pub(crate) fn prepare() {
    LazyLock::force(&SHADERS);
}

pub(crate) struct Frame {
    pub(crate) commands: vk::CommandBuffer,
    target: Image,
    queries: vk::QueryPool,
}

impl Frame {
    pub(crate) fn record(gpu: &Gpu) -> Self {
        let ([compute, vertex, fragment], device) = (&*SHADERS, &gpu.device);
        let plain = ImageDesc::target(vk::Format::R8G8B8A8_UNORM, SIDE, SIDE);
        let texture = ImageDesc::texture(plain.format, SIDE, SIDE);
        let sampled = ImageDesc { samples: vk::SampleCountFlags::TYPE_4, ..plain };
        let depth = ImageDesc {
            samples: sampled.samples,
            ..ImageDesc::target(vk::Format::D24_UNORM_S8_UINT, SIDE, SIDE)
        };
        let [picture, target, samples, depth] =
            [texture, plain, sampled, depth].map(|d| gpu.image(d));
        gpu.upload(&picture, 0, &[COLOR; (SIDE * SIDE) as usize]);

        let indices =
            gpu.buffer(BufferUsage::INDEX_BUFFER | BufferUsage::STORAGE_BUFFER, &[0_u32; 3]);
        let arguments = gpu.indirect_buffer(&[3_u32, 1, 0, 0, 0]);
        let compute = gpu.compute_pipeline(compute, gpu.bindings(&[Storage(indices)]));
        let loads = [(&samples, Load::Color([0.0; 4])), (&depth, Load::DepthStencil(1.0, 0))];
        let pass = gpu.pass_with(&loads, PassEnd::Resolve(&target));
        let bindings = gpu.bindings(&[Texture(picture.view, gpu.sampler(&Default::default()))]);
        let desc = GraphicsDesc::new(vertex, fragment).with_depth_test(vk::CompareOp::LESS);
        let graphics = gpu.graphics_pipeline(&pass, bindings, desc);
        let info = vk::QueryPoolCreateInfo::default().query_count(1);
        let created = unsafe { device.create_query_pool(&info, None) };
        let queries = gpu.own(created, ash::Device::destroy_query_pool);

        let commands = gpu.record(|commands| unsafe {
            let raw = commands.raw;
            device.cmd_reset_query_pool(raw, queries, 0, 1);
            commands.bind(&compute);
            commands.dispatch([1; 3]);
            commands.barrier(Access::COMPUTE_WRITE, Access::INDEX_READ);
            commands.render(&pass, || {
                commands.bind(&graphics);
                device.cmd_begin_query(raw, queries, 0, vk::QueryControlFlags::PRECISE);
                device.cmd_bind_index_buffer(raw, indices.raw, 0, vk::IndexType::UINT32);
                device.cmd_draw_indexed_indirect(raw, arguments.raw, 0, 1, 20);
                device.cmd_end_query(raw, queries, 0);
            });
        });
        Self { commands, target, queries }
    }

    pub(crate) fn submit(&self, gpu: &Gpu) -> vk::Fence {
        gpu.submit(vk::SubmitInfo::default().command_buffers(&[self.commands]))
    }

    pub(crate) fn samples_passed(&self, gpu: &Gpu) -> ash::prelude::VkResult<u32> {
        let (mut passed, wait) = ([0], vk::QueryResultFlags::WAIT);
        unsafe { gpu.device.get_query_pool_results(self.queries, 0, &mut passed, wait) }?;
        Ok(passed[0])
    }

    pub(crate) fn check(&self, gpu: &Gpu) {
        assert_eq!(gpu.download::<[u8; 4]>(&self.target, 0), [COLOR; (SIDE * SIDE) as usize]);
        assert_eq!(self.samples_passed(gpu), Ok(4 * SIDE * SIDE));
    }
}

/// Makes, draws and checks a frame.
pub(crate) fn draw(gpu: &Gpu) {
    let frame = Frame::record(gpu);
    gpu.wait(frame.submit(gpu));
    frame.check(gpu);
}
