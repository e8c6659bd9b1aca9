//! What the application frees or unmaps goes back to the system.

use embla_tests::{Commands, Gpu, GraphicsDesc, ImageDesc, Load, shader, vk};

use crate::frame;
use crate::{alone, gpu, kernel, process, timeline};

const LARGE: u64 = 256 << 20;
const HOST_VISIBLE: u32 = 1;

/// A buffer that fills a new memory, which the caller may free.
fn large_buffer(gpu: &Gpu, memory_type: u32) -> (vk::Buffer, vk::DeviceMemory) {
    let usage = vk::BufferUsageFlags::TRANSFER_DST | vk::BufferUsageFlags::INDEX_BUFFER;
    let info = vk::BufferCreateInfo::default().size(LARGE).usage(usage);
    let allocation = vk::MemoryAllocateInfo::default().allocation_size(LARGE);
    unsafe {
        let buffer = gpu.own(gpu.device.create_buffer(&info, None), ash::Device::destroy_buffer);
        let memory = gpu.device.allocate_memory(&allocation.memory_type_index(memory_type), None);
        gpu.device.bind_buffer_memory(buffer, memory.unwrap(), 0).unwrap();
        (buffer, memory.unwrap())
    }
}

fn fill(commands: &Commands<'_>, buffer: vk::Buffer, offset: u64) {
    unsafe { commands.device.cmd_fill_buffer(commands.raw, buffer, offset, 64, 0) };
}

#[test]
fn freed_memory_goes_back_while_buffers_and_commands_still_name_it() {
    alone(|| {
        let gpu = gpu();
        frame::draw(&gpu);
        let (buffer, memory) = large_buffer(&gpu, 0);
        gpu.run(|commands| fill(commands, buffer, 0));
        let before = kernel::bytes();
        unsafe { gpu.device.free_memory(memory, None) };
        assert!(kernel::bytes() <= before - LARGE);
    });
}

/// Vulkan forbids this, and programs do it.
#[test]
fn memory_that_is_freed_too_soon_lasts_until_its_work_ends() {
    alone(|| {
        let gpu = gpu();
        let ((buffer, memory), gate) = (large_buffer(&gpu, 0), [timeline(&gpu)]);
        let commands = [gpu.record(|commands| fill(commands, buffer, 0))];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&[1]);
        let info = vk::SubmitInfo::default().command_buffers(&commands).wait_semaphores(&gate);
        let stages = [vk::PipelineStageFlags::TRANSFER];
        let fence = gpu.submit(info.wait_dst_stage_mask(&stages).push_next(&mut values));
        unsafe {
            gpu.device.free_memory(memory, None);
            let open = vk::SemaphoreSignalInfo::default().semaphore(gate[0]).value(1);
            gpu.device.signal_semaphore(&open).unwrap();
        }
        gpu.wait(fence);
        assert!(kernel::bytes() < LARGE);
    });
}

#[test]
fn mappings_go_back_and_cover_only_what_is_read() {
    alone(|| {
        let gpu = gpu();
        let fragment = shader::glsl("frag", "#version 450\nvoid main() {}");
        let target = gpu.image(ImageDesc::target(vk::Format::R8_UNORM, 4, 4));
        let (pass, vertex) = (gpu.pass(&[(&target, Load::Keep)]), shader::FULL_SCREEN);
        let vertex = shader::glsl("vert", vertex);
        let desc = GraphicsDesc::new(&vertex, &fragment);
        let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[]), desc);
        let draw = |buffer, offset| {
            gpu.run(|commands| {
                commands.render(&pass, || unsafe {
                    commands.bind(&pipeline);
                    let (device, raw) = (commands.device, commands.raw);
                    device.cmd_bind_index_buffer(raw, buffer, offset, vk::IndexType::UINT16);
                    device.cmd_draw_indexed(raw, 3, 1, 0, 0, 0);
                });
            });
        };
        let buffers = [HOST_VISIBLE; 4].map(|memory_type| large_buffer(&gpu, memory_type));
        frame::draw(&gpu);
        let before = process::status_bytes("VmSize");
        // The model maps each buffer that the frames make, and `malloc` may add an arena.
        let assert_little = |what| {
            let growth = process::status_bytes("VmSize").saturating_sub(before);
            assert!(growth < LARGE * 3 / 4, "{growth} bytes {what}");
        };
        for (buffer, memory) in buffers {
            draw(buffer, 0);
            assert_little("after a draw from the start");
            draw(buffer, LARGE - 64);
            assert_little("after a draw from the end");
            let map = |size| unsafe { gpu.device.map_memory(memory, 0, size, Default::default()) };
            map(4096).unwrap();
            assert_little("with a page mapped");
            // The driver must not take the host's short mapping for the whole.
            draw(buffer, LARGE - 64);
            unsafe { gpu.device.unmap_memory(memory) };
            map(vk::WHOLE_SIZE).unwrap();
            unsafe { gpu.device.unmap_memory(memory) };
            assert_little("after an unmap");
        }
        buffers.into_iter().for_each(|(_, memory)| unsafe { gpu.device.free_memory(memory, None) });
    });
}

#[test]
fn the_drivers_small_blocks_go_back_even_after_the_queue_has_gone_to_sleep() {
    alone(|| {
        let gpu = gpu();
        let (device, buffer) = (&gpu.device, gpu.destination_buffer(&[0_u8; 1 << 16]));
        frame::draw(&gpu);
        process::eventually(|| kernel::bytes() < 4 << 20);
        for size in [256, 32 << 10, 64 << 10] {
            let commands = gpu.record(|commands| unsafe {
                for _ in 0..(8 << 20) / size {
                    device.cmd_update_buffer(commands.raw, buffer.raw, 0, &vec![1; size]);
                }
            });
            assert!(kernel::bytes() >= 8 << 20);
            unsafe { device.reset_command_buffer(commands, Default::default()) }.unwrap();
            assert!(kernel::bytes() < 6 << 20, "{} after updates of {size}", kernel::bytes());
        }
    });
}
