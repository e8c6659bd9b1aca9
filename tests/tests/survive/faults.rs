//! Jobs that fault or never end, and calls that signals interrupt.

use std::thread;

use embla_tests::Resource::Storage;
use embla_tests::{GraphicsDesc, ImageDesc, Load, shader, vk};

use crate::frame::{self, Frame};
use crate::{alone, alone_with, gpu, kernel, timeline};

/// Runs a shader that loses the device while threads wait in every way. Gives the parent the log.
fn lose_the_device(main: &str, prepare: fn()) -> Option<String> {
    // A slow clock brings the time-out after few instructions.
    alone_with(&[("EMBLA_SIM_MHZ", "2")], || {
        prepare();
        let source = format!(
            "#version 450
            #extension GL_EXT_buffer_reference : require
            layout(buffer_reference) buffer Word {{ uint word; }};
            layout(binding = 0) buffer Data {{ Word far; uint count; }};
            void main() {{ {main} }}"
        );
        let compile = ["glslangValidator", "--target-env", "vulkan1.2", "-S", "comp"];
        let gpu = gpu();
        let (device, data) = (&gpu.device, gpu.buffer(&[0xf000_0000_u32, 0, 0, 0]));
        let code = shader::tool(&compile, source.as_bytes());
        let pipeline = gpu.compute_pipeline(&code, gpu.bindings(&[Storage(data)]));
        let fatal = gpu.record(|commands| {
            commands.bind(&pipeline);
            commands.dispatch([1; 3]);
        });
        let (later, never, fence) = (Frame::record(&gpu), [timeline(&gpu)], gpu.fence());
        let lost = Err(vk::Result::ERROR_DEVICE_LOST);
        thread::scope(|scope| unsafe {
            let reached = vk::SemaphoreWaitInfo::default().semaphores(&never).values(&[1]);
            scope.spawn(move || assert_eq!(device.wait_semaphores(&reached, u64::MAX), lost));
            scope.spawn(|| assert_eq!(device.wait_for_fences(&[fence], true, u64::MAX), lost));
            scope.spawn(|| assert_eq!(later.samples_passed(&gpu).map(drop), lost));
            let commands = [fatal, later.commands];
            let info = [vk::SubmitInfo::default().command_buffers(&commands)];
            device.queue_submit(gpu.queue, &info, gpu.fence()).unwrap();
            assert_eq!(device.queue_wait_idle(gpu.queue), lost);
            assert_eq!(device.get_fence_status(fence).map(drop), lost);
            assert_eq!(device.queue_submit(gpu.queue, &info, fence), lost);
        });
        drop(gpu);
        assert_eq!(kernel::objects(), 0);
        frame::draw(&crate::gpu());
    })
}

#[track_caller]
fn assert_names(log: Option<String>, cause: &str) {
    if let Some(log) = log {
        let names = |line: &str| line.contains("device lost") && line.contains(cause);
        assert!(log.lines().any(names), "{log}");
    }
}

#[test]
fn a_fault_loses_the_device_and_names_the_job() {
    assert_names(lose_the_device("far.word = 1u;", || ()), "faulted: Compute job");
}

#[test]
fn so_does_a_fault_that_its_fence_hides() {
    assert_names(lose_the_device("far.word = 1u;", kernel::hide_faults), "faulted: Compute job");
}

/// No tiler job follows these vertex jobs, so each one's header must be read.
#[test]
fn a_draw_that_is_never_rasterized_is_checked_too() {
    let log = alone_with(&[], || {
        kernel::hide_faults();
        let source = "#version 450
            #extension GL_EXT_buffer_reference : require
            layout(buffer_reference) buffer Word { uint word; };
            layout(binding = 0) buffer Data { Word far; };
            void main() { if (gl_VertexIndex == 5) far.word = 1u; }";
        let compile = ["glslangValidator", "--target-env", "vulkan1.2", "-S", "vert"];
        let (gpu, code) = (gpu(), shader::tool(&compile, source.as_bytes()));
        let target = gpu.image(ImageDesc::plain(vk::Format::R8_UNORM, 4, 4));
        let (pass, data) = (gpu.pass(&[(&target, Load::Keep)]), gpu.buffer(&[0xf000_0000_u32, 0]));
        let mut desc = GraphicsDesc { fragment: None, ..GraphicsDesc::new(&code, &[]) };
        desc.raster.rasterizer_discard_enable = vk::TRUE;
        let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[Storage(data)]), desc);
        let draw = |vertices| {
            let commands = [gpu.record(|commands| {
                commands.render(&pass, || {
                    commands.bind(&pipeline);
                    [vertices, 3].into_iter().for_each(|count| commands.draw(count));
                });
            })];
            let fence = gpu.submit(vk::SubmitInfo::default().command_buffers(&commands));
            unsafe { gpu.device.wait_for_fences(&[fence], true, u64::MAX) }
        };
        assert_eq!([3, 6].map(draw), [Ok(()), Err(vk::Result::ERROR_DEVICE_LOST)]);
    });
    assert_names(log, "faulted: Vertex job");
}

#[test]
fn an_endless_shader_loses_the_device_and_names_the_job() {
    let log = lose_the_device("while (atomicAdd(count, 2u) != 1u) {}", || ());
    assert_names(log, "timed out: Compute job");
}

#[test]
fn interrupted_calls_are_repeated() {
    alone(|| {
        kernel::interrupt();
        frame::draw(&gpu());
        assert_eq!(kernel::objects(), 0);
    });
}
