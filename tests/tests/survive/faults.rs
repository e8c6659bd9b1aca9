//! Jobs that fault or never end, and calls that signals interrupt.

use std::thread;

use embla_tests::Resource::Storage;
use embla_tests::{Config, Gpu, GraphicsDesc, ImageDesc, Load, shader, vk};

use crate::frame::{self, Frame};
use crate::{alone, alone_with, config, gpu, kernel, timeline};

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
        let (device, data) = (&gpu.device, gpu.storage_buffer(&[0xf000_0000_u32, 0, 0, 0]));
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
            // Programs go on, and lose track of which command buffers they have begun.
            for _ in 0..3 {
                device.cmd_dispatch(fatal, 1, 1, 1);
                assert_eq!(device.end_command_buffer(fatal), lost);
                assert_eq!(device.queue_submit(gpu.queue, &info, fence), lost);
                assert_eq!(later.samples_passed(&gpu).map(drop), lost);
            }
        });
        drop(gpu);
        assert_eq!(kernel::objects(), 0);
        frame::draw(&crate::gpu());
    })
}

/// The driver must have logged the loss, and nothing else.
#[track_caller]
fn assert_names(log: Option<String>, cause: &str) {
    if let Some(log) = log {
        let ours = |line: &&str| line.starts_with("embla:") && !line.contains("the model refuses");
        let [line] = log.lines().filter(ours).collect::<Vec<_>>()[..] else { panic!("{log}") };
        assert!(line.contains("device lost") && line.contains(cause), "{log}");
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
        let target = gpu.image(ImageDesc::target(vk::Format::R8_UNORM, 4, 4));
        let (pass, data) =
            (gpu.pass(&[(&target, Load::Keep)]), gpu.storage_buffer(&[0xf000_0000_u32, 0]));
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

/// Resetting a query that the pool lacks makes the queue's thread panic.
#[test]
fn a_panic_on_the_queues_thread_wakes_a_wait_for_queries() {
    let log = alone_with(&[], || {
        let gpu = gpu();
        let (device, frame) = (&gpu.device, Frame::record(&gpu));
        let info = vk::QueryPoolCreateInfo::default().query_count(1);
        let created = unsafe { device.create_query_pool(&info, None) };
        let pool = gpu.own(created, ash::Device::destroy_query_pool);
        let fatal = gpu.record(|it| unsafe { device.cmd_reset_query_pool(it.raw, pool, 1, 1) });
        thread::scope(|scope| {
            let waiter = scope.spawn(|| frame.samples_passed(&gpu));
            thread::sleep(std::time::Duration::from_millis(100));
            gpu.submit(vk::SubmitInfo::default().command_buffers(&[fatal]));
            assert_eq!(waiter.join().unwrap(), Err(vk::Result::ERROR_DEVICE_LOST));
        });
    });
    assert_names(log, "panicked");
}

#[test]
fn a_failed_wait_for_a_shared_semaphore_loses_the_device() {
    let log = alone_with(&[], || {
        let device_extensions = &[ash::khr::external_semaphore_fd::NAME];
        let gpu = Gpu::new(Config { device_extensions, ..config() });
        let opaque = vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(opaque);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut export);
        let created = unsafe { gpu.device.create_semaphore(&info, None) };
        let shared = [gpu.own(created, ash::Device::destroy_semaphore)];
        gpu.wait(gpu.submit(vk::SubmitInfo::default().signal_semaphores(&shared)));
        kernel::fail_waits();
        let stages = [vk::PipelineStageFlags::TRANSFER];
        let info = vk::SubmitInfo::default().wait_semaphores(&shared).wait_dst_stage_mask(&stages);
        let waited = unsafe { gpu.device.wait_for_fences(&[gpu.submit(info)], true, u64::MAX) };
        assert_eq!(waited, Err(vk::Result::ERROR_DEVICE_LOST));
    });
    assert_names(log, "did not wait for a shared");
}

#[test]
fn interrupted_calls_are_repeated() {
    alone(|| {
        kernel::interrupt();
        frame::draw(&gpu());
        assert_eq!(kernel::objects(), 0);
    });
}
