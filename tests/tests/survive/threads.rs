//! Many threads on one device, and a library that comes and goes.

use std::sync::{Barrier, Mutex};
use std::thread;

use embla_tests::Resource::Storage;
use embla_tests::{Access, BufferUsage, Creation, shader, vk};

use crate::{alone, frame, gpu, kernel, process, sized, timeline};

const THREADS: usize = 16;

/// Each round, every thread submits work that waits for its neighbour's signal, which comes only
/// once all the work has been submitted.
#[test]
fn sixteen_threads_share_a_device() {
    alone(|| {
        let source = "#version 450
            layout(push_constant) uniform Push { uint term; };
            layout(binding = 0) buffer Sum { uint sum; };
            void main() { sum += term; }";
        let (gpu, code) = (gpu(), shader::glsl("comp", source));
        let created = unsafe { gpu.device.create_pipeline_cache(&Default::default(), None) };
        let cache = gpu.own(created, ash::Device::destroy_pipeline_cache);
        let gates = [(); THREADS].map(|()| timeline(&gpu));
        let (queue, all_submitted) = (Mutex::new(()), Barrier::new(THREADS));
        let round = |me: usize, round: u32| {
            let sum = gpu.buffer(BufferUsage::STORAGE_BUFFER | BufferUsage::TRANSFER_DST, &[0_u32]);
            let value = [u64::from(round)];
            let creation = Creation { cache, ..Creation::default() };
            let pipeline =
                gpu.compute_pipeline_with(&code, gpu.bindings(&[Storage(sum)]), creation);
            let commands = [gpu.record(|commands| {
                unsafe { gpu.device.cmd_fill_buffer(commands.raw, sum.raw, 0, 4, me as u32) };
                commands
                    .barrier(Access::TRANSFER_WRITE, Access::COMPUTE_READ | Access::COMPUTE_WRITE);
                commands.bind(&pipeline);
                commands.push(&pipeline, &[100 * round]);
                commands.dispatch([1; 3]);
            })];
            let mut values =
                vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&value);
            let info = vk::SubmitInfo::default().command_buffers(&commands).push_next(&mut values);
            let info = info.wait_semaphores(&gates[me..=me]);
            let turn = queue.lock().unwrap();
            let fence =
                gpu.submit(info.wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS]));
            drop(turn);
            all_submitted.wait();
            let signal = vk::SemaphoreSignalInfo::default().semaphore(gates[(me + 1) % THREADS]);
            unsafe { gpu.device.signal_semaphore(&signal.value(value[0])) }.unwrap();
            gpu.wait(fence);
            assert_eq!(sum.read::<u32>(), [me as u32 + 100 * round]);
        };
        thread::scope(|scope| {
            for me in 0..THREADS {
                scope.spawn(move || (1..=sized(10, 200)).for_each(|number| round(me, number)));
            }
        });
    });
}

/// The loader opens the library with the first instance and closes it with the last. Each life is
/// on a thread of its own, whose end must not call into a library that has gone.
#[test]
fn loading_and_unloading_leave_nothing_behind() {
    alone(|| {
        let live = |times| {
            (0..times).for_each(|_| thread::spawn(|| frame::draw(&gpu())).join().unwrap());
            (process::descriptors(), process::heap_bytes())
        };
        let (descriptors, heap) = live(5);
        let after = live(sized(20, 1000));
        let growth = after.1.saturating_sub(heap);
        eprintln!("the heap grew by {growth} bytes");
        assert!(growth < 16 << 10);
        assert_eq!((after.0, kernel::objects()), (descriptors, 0));
        process::eventually(|| process::driver_thread_count() == 0);
    });
}
