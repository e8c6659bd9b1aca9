//! What only the queue thread can get right, because it is final only at execution.

use embla_tests::Resource::Storage;
use embla_tests::{
    Access, BufferUsage, Commands, Config, Gpu, GraphicsDesc, ImageDesc, Load, shader, vk,
};

const COUNTER: &str = "#version 450
    layout(binding = 0) buffer Counter { uint counter; };
    void main() { counter = counter * 10u + 1u; }";

#[test]
fn an_indexed_draw_uses_the_indices_that_the_gpu_wrote() {
    let write_indices = shader::glsl(
        "comp",
        "#version 450
        layout(local_size_x = 3) in;
        layout(binding = 0) buffer Indices { uint indices[]; };
        layout(binding = 1) buffer Choice { uint triangle; };
        void main() { indices[gl_LocalInvocationIndex] = triangle * 3u + gl_LocalInvocationIndex; }",
    );
    // Every triangle covers the target, in a red that tells which it is.
    let vertex = shader::glsl(
        "vert",
        "#version 450
        layout(location = 0) in vec3 corner;
        layout(location = 0) out float red;
        void main() { red = corner.z; gl_Position = vec4(corner.xy, 0.0, 1.0); }",
    );
    let fragment = shader::glsl(
        "frag",
        "#version 450
        layout(location = 0) in float red;
        layout(location = 0) out vec4 color;
        void main() { color = vec4(red / 255.0, 0.0, 0.0, 1.0); }",
    );
    let triangle =
        |red: u8| [[-1.0, -1.0], [3.0, -1.0], [-1.0, 3.0]].map(|[x, y]| [x, y, f32::from(red)]);

    let gpu = Gpu::embla();
    let vertices = gpu.vertex_buffer(&(0..=255).map(triangle).collect::<Vec<_>>());
    let indices =
        gpu.buffer(BufferUsage::INDEX_BUFFER | BufferUsage::STORAGE_BUFFER, &[0_u32, 1, 2]);
    let choice = gpu.storage_buffer(&[0_u32]);
    let compute =
        gpu.compute_pipeline(&write_indices, gpu.bindings(&[indices, choice].map(Storage)));
    let target = gpu.image(ImageDesc::target(vk::Format::R8G8B8A8_UNORM, 8, 8));
    let pass = gpu.pass(&[(&target, Load::Color([0.0; 4]))]);
    let desc = GraphicsDesc {
        vertex_buffers: &[vk::VertexInputBindingDescription::default().stride(12)],
        attributes: &[
            vk::VertexInputAttributeDescription::default().format(vk::Format::R32G32B32_SFLOAT)
        ],
        ..GraphicsDesc::new(&vertex, &fragment)
    };
    let graphics = gpu.graphics_pipeline(&pass, gpu.bindings(&[]), desc);
    let commands = [gpu.record(|commands| {
        commands.bind(&compute);
        commands.dispatch([1, 1, 1]);
        commands.barrier(Access::COMPUTE_WRITE, Access::INDEX_READ);
        commands.render(&pass, || {
            commands.bind(&graphics);
            commands.bind_vertices(0, vertices);
            commands.draw_indexed(indices);
        });
    })];

    for red in [200, 17] {
        choice.write(&[u32::from(red)]);
        gpu.wait(gpu.submit(vk::SubmitInfo::default().command_buffers(&commands)));
        assert_eq!(gpu.picture(&target).pixels, [[red, 0, 0, 255]; 64]);
    }
}

#[test]
fn one_command_buffer_can_be_pending_twice() {
    let gpu = Gpu::embla();
    let (counter, gate) = (gpu.storage_buffer(&[0_u32]), gpu.event());
    let pipeline =
        gpu.compute_pipeline(&shader::glsl("comp", COUNTER), gpu.bindings(&[Storage(counter)]));
    // The event holds both submissions back, so that they really are pending together.
    let commands = [gpu.record(|commands| {
        let (host, all) = (vk::PipelineStageFlags::HOST, vk::PipelineStageFlags::ALL_COMMANDS);
        unsafe { gpu.device.cmd_wait_events(commands.raw, &[gate], host, all, &[], &[], &[]) };
        commands.bind(&pipeline);
        commands.dispatch([1, 1, 1]);
        commands.barrier(Access::COMPUTE_WRITE, Access::COMPUTE_READ | Access::COMPUTE_WRITE);
    })];
    let fences = [(); 2].map(|()| gpu.submit(vk::SubmitInfo::default().command_buffers(&commands)));
    let early = fences.map(|fence| unsafe { gpu.device.get_fence_status(fence) });

    unsafe { gpu.device.set_event(gate) }.unwrap();
    fences.into_iter().for_each(|fence| gpu.wait(fence));
    assert_eq!(early, [Ok(false); 2]);
    assert_eq!(counter.read::<u32>(), [11]);
}

#[test]
fn a_draw_outside_a_pass_or_without_a_pipeline_fails_its_command_buffer() {
    // Vulkan forbids both.
    let gpu = Gpu::new(Config { validation: false, ..Config::default() });
    let (device, vertex) = (&gpu.device, shader::glsl("vert", shader::FULL_SCREEN));
    let target = gpu.image(ImageDesc::target(vk::Format::D16_UNORM, 1, 1));
    let pass = gpu.pass(&[(&target, Load::DepthStencil(1.0, 0))]);
    let desc = GraphicsDesc { fragment: None, ..GraphicsDesc::new(&vertex, &[]) };
    let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[]), desc);
    let is_accepted = |(has_pipeline, has_pass)| unsafe {
        let created = device.create_command_pool(&Default::default(), None);
        let pool = gpu.own(created, ash::Device::destroy_command_pool);
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool);
        let raw = device.allocate_command_buffers(&info.command_buffer_count(1)).unwrap()[0];
        device.begin_command_buffer(raw, &Default::default()).unwrap();
        let c = Commands { device, raw };
        if has_pipeline {
            c.bind(&pipeline);
        }
        if has_pass {
            c.render(&pass, || c.draw(3))
        } else {
            c.draw(3)
        }
        device.end_command_buffer(raw).is_ok()
    };
    assert_eq!([(true, false), (false, true), (true, true)].map(is_accepted), [false, false, true]);
}
