//! What the host does with the GPU's memory: through its caches, and in images.

use embla_tests::Resource::Storage;
use embla_tests::{Access, Config, Gpu, ImageDesc, chains, shader, vk};

const CACHED: vk::MemoryPropertyFlags = vk::MemoryPropertyFlags::HOST_CACHED;

/// 256 cached bytes, with the range of them all and their first words.
fn cached_buffer(gpu: &Gpu) -> (vk::Buffer, [vk::MappedMemoryRange<'static>; 1], *mut [u32; 3]) {
    let device = &gpu.device;
    let usage = vk::BufferUsageFlags::TRANSFER_SRC
        | vk::BufferUsageFlags::TRANSFER_DST
        | vk::BufferUsageFlags::INDIRECT_BUFFER;
    let info = vk::BufferCreateInfo::default().size(256).usage(usage);
    unsafe {
        let buffer = gpu.own(device.create_buffer(&info, None), ash::Device::destroy_buffer);
        let memory = gpu.allocate(device.get_buffer_memory_requirements(buffer), CACHED);
        let whole = [vk::MappedMemoryRange::default().memory(memory).size(vk::WHOLE_SIZE)];
        device.bind_buffer_memory(buffer, memory, 0).unwrap();
        (buffer, whole, device.map_memory(memory, 0, 256, Default::default()).unwrap().cast())
    }
}

/// The host and the GPU take turns with one buffer, which the driver also reads a dispatch from.
#[test]
fn cached_memory_is_flushed_and_invalidated() {
    let gpu = Gpu::embla();
    let (device, (buffer, whole, words)) = (&gpu.device, cached_buffer(&gpu));
    let source = "#version 450
        layout(binding = 0) buffer Count { uint count; };
        void main() { atomicAdd(count, 1u); }";
    let count = gpu.storage_buffer(&[0_u32]);
    let pipeline =
        gpu.compute_pipeline(&shader::glsl("comp", source), gpu.bindings(&[Storage(count)]));
    unsafe {
        words.write([5, 3, 2]);
        device.flush_mapped_memory_ranges(&whole).unwrap();
        let copy = [vk::BufferCopy { src_offset: 0, dst_offset: 192, size: 12 }];
        gpu.run(|commands| device.cmd_copy_buffer(commands.raw, buffer, buffer, &copy));
        gpu.run(|commands| {
            commands.bind(&pipeline);
            device.cmd_dispatch_indirect(commands.raw, buffer, 192);
            device.cmd_fill_buffer(commands.raw, buffer, 0, 8, 9);
        });
        device.invalidate_mapped_memory_ranges(&whole).unwrap();
        assert_eq!((words.read(), count.read::<u32>()[0]), ([9, 9, 2], 30));
    }
}

/// The CPU stores query results, and its flush would undo what the GPU had just written to the line.
#[test]
fn a_write_waits_for_query_results_in_its_cache_line() {
    chains::run(|| {
        let gpu = Gpu::embla();
        let (device, (buffer, whole, words)) = (&gpu.device, cached_buffer(&gpu));
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::OCCLUSION);
        let created = unsafe { device.create_query_pool(&info.query_count(1), None) };
        let pool = gpu.own(created, ash::Device::destroy_query_pool);
        let chains = chains::during(|| {
            gpu.run(|c| unsafe {
                device.cmd_fill_buffer(c.raw, buffer, 128, 4, 1);
                device.cmd_reset_query_pool(c.raw, pool, 0, 1);
                device.cmd_begin_query(c.raw, pool, 0, Default::default());
                device.cmd_end_query(c.raw, pool, 0);
                let wait = vk::QueryResultFlags::WAIT;
                device.cmd_copy_query_pool_results(c.raw, pool, 0, 1, buffer, 32, 4, wait);
                device.cmd_fill_buffer(c.raw, buffer, 8, 4, 9);
            });
        });
        let [.., before, after] = &chains[..] else { panic!("{chains:?}") };
        assert!(after["submitted_ns"] >= before["end_ns"], "{chains:?}");
        unsafe { device.invalidate_mapped_memory_ranges(&whole).unwrap() };
        assert_eq!(unsafe { words.read()[2] }, 9);
    });
}

#[test]
fn the_host_copies_a_box_of_a_tiled_image_both_ways() {
    copy_a_box(vk::MemoryPropertyFlags::empty());
}

#[test]
fn the_host_copies_through_its_cache() {
    copy_a_box(CACHED);
}

/// The box has whole tiles and cut ones, and the GPU's copies are the judge.
fn copy_a_box(properties: vk::MemoryPropertyFlags) {
    let device_extensions = &[ash::ext::host_image_copy::NAME];
    // Debian 12's layer predates the extension.
    let config = Config {
        api_version: vk::API_VERSION_1_3,
        device_extensions,
        validation: false,
        ..Config::default()
    };
    let mut feature = vk::PhysicalDeviceHostImageCopyFeaturesEXT::default().host_image_copy(true);
    let gpu = Gpu::with_features(config, |info| info.push_next(&mut feature));
    let host = ash::ext::host_image_copy::Device::new(&gpu.instance, &gpu.device);
    let desc = ImageDesc::texture(vk::Format::R8G8B8A8_UNORM, 70, 70)
        .with(vk::ImageUsageFlags::HOST_TRANSFER_EXT);
    let image = gpu.image_in(desc, |needs| gpu.allocate(needs, properties));
    gpu.run(|commands| commands.discard_to_general(image.raw, desc.range(), Access::NONE));
    let before = Vec::from_iter(0..70 * 70_u32);
    gpu.upload(&image, 0, &before);

    let (image_offset, image_extent) =
        (vk::Offset3D { x: 5, y: 19, z: 0 }, vk::Extent3D { width: 50, height: 45, depth: 1 });
    let image_subresource = desc.copy_region(0).image_subresource;
    let mut rows = vec![0_u32; 60 * 45];
    let (p_host_pointer, memory_row_length) = (rows.as_mut_ptr().cast(), 60);
    let read = [vk::ImageToMemoryCopyEXT {
        p_host_pointer,
        memory_row_length,
        image_subresource,
        image_offset,
        image_extent,
        ..Default::default()
    }];
    let info = vk::CopyImageToMemoryInfoEXT::default().src_image_layout(vk::ImageLayout::GENERAL);
    unsafe { host.copy_image_to_memory(&info.src_image(image.raw).regions(&read)).unwrap() };
    let texel = |n: u32| if n % 60 < 50 { 70 * (n / 60 + 19) + n % 60 + 5 } else { 0 };
    assert_eq!(rows, Vec::from_iter((0..60 * 45).map(texel)));

    rows.iter_mut().for_each(|texel| *texel = !*texel);
    let p_host_pointer = rows.as_ptr().cast();
    let write = [vk::MemoryToImageCopyEXT {
        p_host_pointer,
        memory_row_length,
        image_subresource,
        image_offset,
        image_extent,
        ..Default::default()
    }];
    let info = vk::CopyMemoryToImageInfoEXT::default().dst_image_layout(vk::ImageLayout::GENERAL);
    unsafe { host.copy_memory_to_image(&info.dst_image(image.raw).regions(&write)).unwrap() };
    let is_inside = |n: u32| (5..55).contains(&(n % 70)) && (19..64).contains(&(n / 70));
    let expected = before.iter().map(|&n| if is_inside(n) { !n } else { n });
    assert_eq!(gpu.download::<u32>(&image, 0), Vec::from_iter(expected));
}
