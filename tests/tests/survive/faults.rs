//! Jobs that fault or never end, and calls that signals interrupt.

use std::thread;

use embla_tests::Resource::Storage;
use embla_tests::{shader, vk};

use crate::frame::{self, Frame};
use crate::{alone, alone_with, gpu, kernel, timeline};

/// Runs a shader that loses the device while threads wait in every way. Gives the parent the log.
fn lose_the_device(main: &str) -> Option<String> {
    // A slow clock brings the time-out after few instructions.
    alone_with(&[("EMBLA_SIM_MHZ", "2")], || {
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

#[test]
fn a_fault_loses_the_device_and_names_the_job() {
    if let Some(log) = lose_the_device("far.word = 1u;") {
        let named =
            |line: &str| line.contains("device lost") && line.contains("faulted: Compute job");
        assert!(log.lines().any(named), "{log}");
    }
}

#[test]
fn an_endless_shader_loses_the_device_and_names_the_job() {
    if let Some(log) = lose_the_device("while (atomicAdd(count, 2u) != 1u) {}") {
        let named =
            |line: &str| line.contains("device lost") && line.contains("timed out: Compute job");
        assert!(log.lines().any(named), "{log}");
    }
}

#[test]
fn interrupted_calls_are_repeated() {
    alone(|| {
        kernel::interrupt();
        frame::draw(&gpu());
        assert_eq!(kernel::objects(), 0);
    });
}
