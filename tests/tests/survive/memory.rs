//! Running out of memory, of the GPU's addresses and of file descriptors.

use std::fs::File;
use std::panic::{self, AssertUnwindSafe};

use embla_tests::{Config, Gpu, GraphicsDesc, ImageDesc, Ledger, Load, shader, vk};

use crate::frame::{self, Frame};
use crate::{alone, alone_with, config, gpu, kernel, process};

/// The harness panics with the name of a Vulkan error, which must be one of `allowed`.
fn attempt<T>(allowed: &[vk::Result], body: impl FnOnce() -> T) -> Option<T> {
    let hook = panic::take_hook();
    panic::set_hook(Box::new(|_| {}));
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    panic::set_hook(hook);
    let check = |panic: Box<dyn std::any::Any + Send>| {
        let message = panic.downcast::<String>().unwrap();
        assert!(allowed.iter().any(|error| message.ends_with(&format!("{error:?}"))), "{message}");
    };
    outcome.map_err(check).ok()
}

#[test]
fn each_allocation_callback_may_fail() {
    alone(|| {
        static LEDGER: Ledger = Ledger::new();
        let config = Config { allocator: Some(&LEDGER), ..config() };
        let allowed = [vk::Result::ERROR_OUT_OF_HOST_MEMORY];
        let suffices = |&budget: &usize| {
            LEDGER.allow(budget);
            let gpu = attempt(&allowed, || Gpu::new(config));
            let drawn = gpu.as_ref().and_then(|gpu| attempt(&allowed, || frame::draw(gpu)));
            LEDGER.allow(usize::MAX);
            gpu.inspect(frame::draw);
            assert_eq!((LEDGER.live(), kernel::objects()), (0, 0), "with a budget of {budget}");
            drawn.is_some()
        };
        assert!((0..).find(suffices).unwrap() > 40);
    });
}

#[test]
fn each_request_to_the_kernel_may_fail() {
    alone(|| {
        let allowed = [vk::Result::ERROR_OUT_OF_DEVICE_MEMORY, vk::Result::ERROR_MEMORY_MAP_FAILED];
        let is_past_the_end = |&nth: &u32| {
            // Twice, since a pool frees its spare memory and asks again.
            kernel::refuse(nth..nth + 2);
            let gpu = attempt(&allowed, gpu);
            gpu.as_ref().and_then(|gpu| attempt(&allowed, || frame::draw(gpu)));
            let requests = kernel::requests();
            kernel::refuse(0..0);
            gpu.inspect(frame::draw);
            assert_eq!(kernel::objects(), 0, "after request {nth}");
            requests <= nth
        };
        assert!((0..).find(is_past_the_end).unwrap() > 20);
    });
}

#[test]
fn submitted_work_waits_for_memory() {
    alone(|| {
        let gpu = gpu();
        let frame = Frame::record(&gpu);
        kernel::refuse(0..u32::MAX);
        let fence = frame.submit(&gpu);
        let waited = unsafe { gpu.device.wait_for_fences(&[fence], true, u64::MAX) };
        assert_eq!(waited, Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));
        // Linux prints a stack trace for each, so the requests must soon be far apart.
        std::thread::sleep(std::time::Duration::from_secs(1));
        assert!(kernel::requests() < 20, "{} requests", kernel::requests());
        kernel::refuse(0..0);
        gpu.wait(fence);
        frame.check(&gpu);

        kernel::refuse(0..u32::MAX);
        frame.submit(&gpu);
        drop(gpu);
        assert_eq!(kernel::objects(), 0);
    });
}

#[test]
fn sizes_that_the_application_sets_do_not_end_the_process() {
    alone_with(&[("EMBLA_DEBUG", "noexec")], || {
        let gpu = gpu();
        let (device, out_of_memory) = (&gpu.device, Some(vk::Result::ERROR_OUT_OF_HOST_MEMORY));
        let target = gpu.image(ImageDesc::target(vk::Format::D16_UNORM, 4, 4));
        let (pass, vertex) = (gpu.pass(&[(&target, Load::Keep)]), shader::FULL_SCREEN);
        let vertex = shader::glsl("vert", vertex);
        let mut desc = GraphicsDesc { fragment: None, ..GraphicsDesc::new(&vertex, &[]) };
        desc.assembly.topology = vk::PrimitiveTopology::TRIANGLE_FAN;
        let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[]), desc);
        let fan = |vertices| {
            gpu.run(|commands| {
                commands.render(&pass, || {
                    commands.bind(&pipeline);
                    commands.draw(vertices);
                });
            });
        };
        fan(3);
        process::limit_heap(32 << 20);
        // A list of its vertices would take 96 MiB.
        fan(24 << 20);

        let queries = vk::QueryPoolCreateInfo::default().query_count(u32::MAX);
        assert_eq!(unsafe { device.create_query_pool(&queries, None) }.err(), out_of_memory);

        let binding = vk::DescriptorSetLayoutBinding::default().descriptor_count(1 << 31);
        let bindings = [binding, binding.binding(1)];
        let layout = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let mut support = vk::DescriptorSetLayoutSupport::default();
        unsafe { device.get_descriptor_set_layout_support(&layout, &mut support) };
        assert_eq!(support.supported, vk::FALSE);
        assert_eq!(
            unsafe { device.create_descriptor_set_layout(&layout, None) }.err(),
            out_of_memory
        );

        let raw = gpu.record(|_| ());
        unsafe {
            device.begin_command_buffer(raw, &Default::default()).unwrap();
            (0..4 << 20).for_each(|_| device.cmd_set_line_width(raw, 1.0));
            assert_eq!(device.end_command_buffer(raw).err(), out_of_memory);
        }
    });
}

#[test]
fn a_frame_is_drawn_with_the_heap_full() {
    alone(|| {
        let gpu = gpu();
        let frame = Frame::record(&gpu);
        let mut taken = Vec::new();
        for size in [256 << 20, 1 << 20, 4096] {
            let info = vk::MemoryAllocateInfo::default().allocation_size(size);
            let allocate = || unsafe { gpu.device.allocate_memory(&info, None) };
            taken.extend(std::iter::from_fn(|| allocate().ok()));
            assert_eq!(allocate(), Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));
        }
        gpu.wait(frame.submit(&gpu));
        taken.into_iter().for_each(|memory| unsafe { gpu.device.free_memory(memory, None) });
        frame.check(&gpu);
    });
}

/// Every other allocation is freed, so that the heap has room and the addresses have none.
#[test]
fn the_gpus_addresses_may_run_out() {
    alone(|| {
        let gpu = gpu();
        let allocate = |size| {
            let info = vk::MemoryAllocateInfo::default().allocation_size(size);
            unsafe { gpu.device.allocate_memory(&info, None) }
        };
        let free = |memory| unsafe { gpu.device.free_memory(memory, None) };
        let small: Vec<_> = std::iter::from_fn(|| allocate(32 << 20).ok()).collect();
        small.iter().copied().step_by(2).for_each(free);
        let large: Vec<_> = std::iter::from_fn(|| allocate(64 << 20).ok()).collect();
        assert_eq!(allocate(64 << 20), Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));
        small.into_iter().skip(1).step_by(2).chain(large).for_each(free);
        frame::draw(&gpu);
        drop(gpu);
        assert_eq!(kernel::objects(), 0);
    });
}

#[test]
fn a_frame_is_drawn_with_no_descriptor_left() {
    alone(|| {
        frame::prepare();
        let gpu = gpu();
        let limit = libc::rlimit { rlim_cur: 100, rlim_max: 100 };
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }, 0);
        let before = process::descriptors();
        let files: Vec<_> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
        frame::draw(&gpu);
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
        let another = unsafe { gpu.instance.create_device(gpu.physical, &info, None) };
        assert_eq!(another.err(), Some(vk::Result::ERROR_INITIALIZATION_FAILED));
        drop(files);
        frame::draw(&gpu);
        assert_eq!(process::descriptors(), before);
    });
}
