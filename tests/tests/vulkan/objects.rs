//! The lives of objects: allocation callbacks, pools, caches and the device's identity.

use std::process::Command;

use embla_tests::{Config, Gpu, Ledger, alone, shader, vk};

#[test]
fn a_failed_allocation_undoes_the_whole_call() {
    let (gpu, ledger) = (Gpu::embla(), Ledger::new());
    ledger.allow(3);
    let (callbacks, live) = (ledger.callbacks(), || ledger.live());
    unsafe {
        let pool = gpu.device.create_command_pool(&Default::default(), Some(&callbacks)).unwrap();
        let info = vk::CommandBufferAllocateInfo::default().command_pool(pool);
        let outcome = gpu.device.allocate_command_buffers(&info.command_buffer_count(3));
        assert_eq!((outcome, live()), (Err(vk::Result::ERROR_OUT_OF_HOST_MEMORY), 1));

        ledger.allow(3);
        gpu.device.allocate_command_buffers(&info.command_buffer_count(3)).unwrap();
        assert_eq!(live(), 4);
        gpu.device.destroy_command_pool(pool, Some(&callbacks));
    }
    assert_eq!(live(), 0);
}

#[test]
fn a_full_descriptor_pool_says_so_until_it_is_reset() {
    let gpu =
        Gpu::new(Config { device_extensions: &[vk::KHR_MAINTENANCE1_NAME], ..Config::default() });
    let sizes = [vk::DescriptorPoolSize::default().descriptor_count(1)];
    unsafe {
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        let pool = gpu.own(
            gpu.device.create_descriptor_pool(&info, None),
            ash::Device::destroy_descriptor_pool,
        );
        let layout = gpu.device.create_descriptor_set_layout(&Default::default(), None);
        let layouts = [gpu.own(layout, ash::Device::destroy_descriptor_set_layout)];
        let info =
            vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&layouts);
        let allocate = || gpu.device.allocate_descriptor_sets(&info).map(drop);
        assert_eq!([allocate(), allocate()], [Ok(()), Err(vk::Result::ERROR_OUT_OF_POOL_MEMORY)]);
        gpu.device.reset_descriptor_pool(pool, Default::default()).unwrap();
        assert_eq!(allocate(), Ok(()));
    }
}

#[test]
fn a_pipeline_works_from_a_saved_a_foreign_or_a_truncated_cache() {
    let spirv = shader::glsl(
        "comp",
        "#version 450
        layout(binding = 0) buffer Count { uint count; };
        void main() { count += 1u; }",
    );
    let gpu = Gpu::embla();
    let count = gpu.storage_buffer(&[0_u32]);
    let bindings = gpu.bindings(&[embla_tests::Resource::Storage(count)]);
    let run_with = |data: &[u8]| unsafe {
        let info = vk::PipelineCacheCreateInfo::default().initial_data(data);
        let cache = gpu.own(
            gpu.device.create_pipeline_cache(&info, None),
            ash::Device::destroy_pipeline_cache,
        );
        let stage = gpu.stage(vk::ShaderStageFlags::COMPUTE, &spirv);
        let info = [vk::ComputePipelineCreateInfo::default().stage(stage).layout(bindings.layout)];
        let raw = gpu.device.create_compute_pipelines(cache, &info, None).unwrap()[0];
        let raw = gpu.own(Ok(raw), ash::Device::destroy_pipeline);
        gpu.run(|commands| {
            commands.bind(&embla_tests::Pipeline {
                raw,
                bind_point: vk::PipelineBindPoint::COMPUTE,
                bindings,
            });
            commands.dispatch([1; 3]);
        });
        gpu.device.get_pipeline_cache_data(cache).unwrap()
    };

    let saved = run_with(&[]);
    let device = unsafe { gpu.instance.get_physical_device_properties(gpu.physical) };
    let header = [32, 1, device.vendor_id, device.device_id].map(u32::to_le_bytes);
    assert_eq!(saved[..32], [header.as_flattened(), &device.pipeline_cache_uuid].concat());
    let mut foreign = saved.clone();
    foreign[16] ^= 1;
    for data in [&saved[..], &foreign, &saved[..saved.len() - 1]] {
        run_with(data);
    }
    assert_eq!(count.read::<u32>(), [4]);
}

#[test]
fn the_identity_is_arms_chip_and_our_driver() {
    let gpu = Gpu::new(Config { api_version: vk::API_VERSION_1_1, ..Config::default() });
    let mut driver = vk::PhysicalDeviceDriverProperties::default();
    let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
    unsafe { gpu.instance.get_physical_device_properties2(gpu.physical, &mut all) };
    assert_eq!(all.properties.vendor_id, 0x13B5);
    assert_eq!(vk::api_version_patch(all.properties.driver_version), 0);
    assert_eq!(driver.driver_name_as_c_str(), Ok(c"Embla"));
    assert_eq!((driver.driver_id.as_raw(), driver.conformance_version.major), (0, 0));
}

#[test]
fn the_t720_offers_one_sample_in_every_limit() {
    let t720 = |command: &mut Command| {
        command
            .envs([("EMBLA_SIM", "t720"), ("EMBLA_DEBUG", "t720")])
            .env_remove("EMBLA_TEST_DRIVER");
    };
    alone::run(t720, || {
        let gpu = Gpu::new(Config { api_version: vk::API_VERSION_1_2, ..Config::default() });
        let mut later = vk::PhysicalDeviceVulkan12Properties::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut later);
        unsafe { gpu.instance.get_physical_device_properties2(gpu.physical, &mut all) };
        let color = all.properties.limits.framebuffer_color_sample_counts;
        assert_eq!(
            [color, later.framebuffer_integer_color_sample_counts],
            [vk::SampleCountFlags::TYPE_1; 2]
        );
    });
}

#[test]
fn an_allocation_beyond_the_heap_fails_cleanly() {
    // The layer takes the request itself for a misuse.
    let gpu = Gpu::new(Config { validation: false, ..Config::default() });
    for size in [5 << 30, u64::MAX] {
        let info = vk::MemoryAllocateInfo::default().allocation_size(size);
        let outcome = unsafe { gpu.device.allocate_memory(&info, None) };
        assert_eq!(outcome, Err(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY));
    }
}
