//! Very long and very large work, and none at all.

use std::thread;
use std::time::Duration;

use embla_tests::Resource::Storage;
use embla_tests::{Commands, GraphicsDesc, ImageDesc, Load, shader, vk};

use crate::frame::{self, Frame};
use crate::{alone, gpu, kernel, process, sized};

#[test]
fn frames_leave_memory_and_descriptors_flat() {
    alone(|| {
        let gpu = gpu();
        let (frame, fence) = (Frame::record(&gpu), [gpu.fence()]);
        let info =
            [vk::SubmitInfo::default().command_buffers(std::slice::from_ref(&frame.commands))];
        let draw = |frames| {
            for _ in 0..frames {
                unsafe { gpu.device.queue_submit(gpu.queue, &info, fence[0]) }.unwrap();
                gpu.wait(fence[0]);
                unsafe { gpu.device.reset_fences(&fence) }.unwrap();
            }
            (process::descriptors(), process::heap_bytes(), kernel::bytes())
        };
        let (before, after) = (draw(200), draw(sized(1000, 100_000)));
        let growth = [after.1.saturating_sub(before.1) as u64, after.2.saturating_sub(before.2)];
        eprintln!("the heap and GPU memory grew by {growth:?} bytes");
        // Each of the queue's two arenas may come to hold a second block.
        assert!(after.0 == before.0 && growth[0] < 16 << 10 && growth[1] <= 256 << 10);
        frame.check(&gpu);
    });
}

/// Draws points, each adding one to pixel `gl_VertexIndex % 256`, and gives the sums.
fn count_points(draw: impl Fn(&Commands<'_>)) -> Vec<u32> {
    let vertex = "#version 450
        void main() {
            vec2 pixel = vec2(gl_VertexIndex & 15, gl_VertexIndex >> 4 & 15);
            gl_Position = vec4((pixel + 0.5) / 8.0 - 1.0, 0.0, 1.0);
            gl_PointSize = 1.0;
        }";
    let fragment = "#version 450
        layout(binding = 0) buffer Sums { uint sums[16][16]; };
        void main() { atomicAdd(sums[int(gl_FragCoord.y)][int(gl_FragCoord.x)], 1u); }";
    let (gpu, vertex, fragment) =
        (gpu(), shader::glsl("vert", vertex), shader::glsl("frag", fragment));
    let (target, sums) =
        (ImageDesc::target(vk::Format::R8_UNORM, 16, 16), gpu.storage_buffer(&[0_u32; 256]));
    let pass = gpu.pass(&[(&gpu.image(target), Load::Keep)]);
    let mut desc = GraphicsDesc::new(&vertex, &fragment);
    desc.assembly.topology = vk::PrimitiveTopology::POINT_LIST;
    let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[Storage(sums)]), desc);
    gpu.run(|commands| {
        commands.render(&pass, || {
            commands.bind(&pipeline);
            draw(commands);
        });
    });
    sums.read()
}

#[test]
fn a_pass_of_a_million_draws_completes() {
    alone(|| {
        let draws = sized(35_000, 1_000_000).next_multiple_of(256);
        let sums = count_points(|commands| {
            (0..draws).for_each(|n| unsafe { commands.device.cmd_draw(commands.raw, 1, 1, n, 0) });
        });
        assert_eq!(sums, [draws / 256; 256]);
    });
}

#[test]
fn a_draw_of_ten_million_vertices_completes() {
    alone(|| {
        let vertices = sized(300_000, 10_000_000).next_multiple_of(256);
        assert_eq!(count_points(|commands| commands.draw(vertices)), [vertices / 256; 256]);
    });
}

#[test]
fn the_largest_dispatch_along_each_axis_completes() {
    alone(|| {
        let source = "#version 450
            layout(local_size_x = 2, local_size_y = 2) in;
            layout(binding = 0) buffer Counts { uint counts[]; };
            void main() { atomicAdd(counts[gl_WorkGroupID.x + gl_WorkGroupID.y + gl_WorkGroupID.z], 1u); }";
        let (gpu, code) = (gpu(), shader::glsl("comp", source));
        for groups in [[65_535, 1, 1], [1, 65_535, 1], [1, 1, 65_535]] {
            let counts = gpu.storage_buffer(&vec![0_u32; 65_535]);
            gpu.dispatch(&code, &[Storage(counts)], groups);
            assert!(counts.read::<u32>().iter().all(|&count| count == 4), "{groups:?}");
        }
    });
}

#[test]
fn an_idle_device_holds_little_and_wakes_no_thread() {
    alone(|| {
        let gpu = gpu();
        frame::draw(&gpu);
        process::eventually(|| kernel::bytes() + (process::heap_bytes() as u64) < 16 << 20);
        eprintln!("an idle device holds {} bytes of GPU memory", kernel::bytes());
        process::eventually(|| {
            let sleeps = process::driver_sleeps();
            thread::sleep(Duration::from_millis(2500));
            process::driver_thread_count() > 0 && process::driver_sleeps() == sleeps
        });
    });
}
