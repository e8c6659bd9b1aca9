//! Compressed attachments, where the framebuffer or the memory is not what they need.

use embla_tests::{
    Commands, Config, Gpu, GraphicsDesc, Image, ImageDesc, ImageUsage, Load, Resource, chains,
    shader, vk,
};

use super::{EVERYTHING, GENERAL, RGBA8, count, discard, gradient, gradient_pipeline, versatile};
use crate::passes::{COVER, PATCH, PIXELS, SIDE, draw, patched};
use crate::transfer::read_aspect;

const D24S8: vk::Format = vk::Format::D24_UNORM_S8_UINT;

#[test]
fn a_smooth_picture_takes_fewer_bytes_unless_the_chip_or_the_user_says_no() {
    let settings: [chains::Setting; 3] =
        [&[], &[("EMBLA_DEBUG", "noafbc")], &[("EMBLA_SIM_FAULT", "no-afbc")]];
    let runs = chains::run_with_each(&settings, || {
        let gpu = Gpu::embla();
        let image = gpu.image(ImageDesc::target(RGBA8, 64, 64));
        let pass = gpu.pass(&[(&image, Load::Color([0.0; 4]))]);
        let pipeline = gradient_pipeline(&gpu, &pass);
        gpu.run(|commands| draw(commands, &pass, &pipeline));
        assert_eq!(gpu.download::<[u8; 4]>(&image, 0), gradient(64, 64));
    });
    let drawn = |run: &Vec<chains::Chain>| chains::by_slot(run)[0][0]["writeback_bytes"];
    if let [compressed, switched_off, absent] = Vec::from_iter(runs.iter().map(drawn))[..] {
        assert!(compressed < 64 * 64 * 2, "{compressed}");
        assert_eq!([switched_off, absent], [64 * 64 * 4; 2]);
    }
}

#[test]
fn attachments_larger_than_their_framebuffer_keep_what_lies_beyond_it() {
    let gpu = Gpu::embla();
    let small = gpu.image(versatile(RGBA8, SIDE, SIDE));
    let large = gpu.image(versatile(RGBA8, 100, 50));
    let depth = gpu.image(versatile(D24S8, 70, 45));
    let before = [(&large, Load::Color([1.0; 4])), (&depth, Load::DepthStencil(1.0, 3))];
    let after = [(&large, Load::Color([0.0; 4])), (&depth, Load::DepthStencil(0.0, 9))];
    let mut inner = gpu.pass(&[(&small, Load::Keep), after[0], after[1]]);
    inner.area = PATCH;
    gpu.run(|commands| {
        for pass in before.map(|it| gpu.pass(&[it])).iter().chain([&inner]) {
            commands.render(pass, || ());
            commands.barrier(EVERYTHING, EVERYTHING);
        }
    });
    let within = |width, n: u32| (5..27).contains(&(n % width)) && (18..27).contains(&(n / width));
    let colors = (0..100 * 50).map(|n| if within(100, n) { 0 } else { u32::MAX });
    assert_eq!(gpu.download::<u32>(&large, 0), Vec::from_iter(colors));
    let stencils = (0..70 * 45).map(|n| if within(70, n) { 9 } else { 3 });
    assert_eq!(
        read_aspect(&gpu, &depth, vk::ImageAspectFlags::STENCIL, 70 * 45),
        Vec::from_iter(stencils)
    );
}

/// The model refuses a header that is garbage, which loses the device.
#[test]
fn an_image_in_dirty_memory_can_be_drawn_to_in_part_and_sampled() {
    let gpu = Gpu::embla();
    let (dirt, memory) = gpu.unmapped_buffer(vk::BufferUsageFlags::TRANSFER_DST, 1 << 16);
    let image = gpu.image_in(versatile(RGBA8, SIDE, SIDE), |_| memory);
    let mut pass = gpu.pass(&[(&image, Load::Keep)]);
    pass.area = PATCH;
    let pipeline = gradient_pipeline(&gpu, &pass);
    for by_host in [false, true, false, true] {
        if by_host {
            let whole = unsafe { gpu.device.map_memory(memory, 0, 1 << 16, Default::default()) };
            unsafe { whole.unwrap().cast::<u8>().write_bytes(0xa7, 1 << 16) };
            unsafe { gpu.device.unmap_memory(memory) };
        } else {
            gpu.run(|c| unsafe { c.device.cmd_fill_buffer(c.raw, dirt, 0, 1 << 16, 0x5b5b_5b5b) });
        }
        gpu.run(|commands| {
            discard(commands, &image);
            draw(commands, &pass, &pipeline);
        });
        let (found, drawn) = (gpu.download::<[u8; 4]>(&image, 0), gradient(SIDE, SIDE));
        assert_eq!(found, patched(|n| drawn[n], |n| found[n]));
    }
}

#[test]
fn discarding_an_attachment_each_frame_costs_no_job() {
    chains::run(|| {
        let gpu = Gpu::embla();
        let mapped = |needs| {
            let memory = gpu.allocate(needs, vk::MemoryPropertyFlags::HOST_VISIBLE);
            unsafe { gpu.device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()) }
                .unwrap();
            memory
        };
        let desc = versatile(RGBA8, SIDE, SIDE);
        for image in [gpu.image(desc), gpu.image_in(desc, mapped)] {
            let pass = gpu.pass(&[(&image, Load::Color([0.5; 4]))]);
            let jobs = count(&gpu, "jobs", |commands| {
                discard(commands, &image);
                commands.render(&pass, || ());
            });
            assert_eq!(jobs, 1);
        }
    });
}

#[test]
fn a_pass_may_sample_the_texels_of_its_target_that_it_leaves_alone() {
    let gpu = Gpu::embla();
    let image = gpu.image(versatile(RGBA8, SIDE, SIDE));
    let before = gradient(SIDE, SIDE);
    gpu.upload(&image, 0, &before);
    let mut pass = gpu.pass(&[(&image, Load::Keep)]);
    pass.area = PATCH;
    let fragment = "#version 450
        layout(binding = 0) uniform sampler2D own;
        layout(location = 0) out vec4 color;
        void main() { color = texelFetch(own, ivec2(gl_FragCoord.xy) + ivec2(9, 10), 0); }";
    let [vertex, fragment] = [shader::glsl("vert", COVER), shader::glsl("frag", fragment)];
    let own = Resource::Texture(image.view, gpu.sampler(&Default::default()));
    let pipeline =
        gpu.graphics_pipeline(&pass, gpu.bindings(&[own]), GraphicsDesc::new(&vertex, &fragment));
    gpu.run(|commands| draw(commands, &pass, &pipeline));
    let expected = patched(|n| before[n + 9 + 10 * SIDE as usize], |n| before[n]);
    assert_eq!(gpu.download::<[u8; 4]>(&image, 0), expected);
}

#[test]
fn one_aspect_of_compressed_depth_is_uploaded_without_the_other() {
    let gpu = Gpu::embla();
    let desc = ImageDesc::target(D24S8, SIDE, SIDE);
    let image = gpu.image(desc.with(ImageUsage::TRANSFER_DST));
    let depths = Vec::from_iter((0..PIXELS as u32).map(|n| n * 10_007));
    let stencils = Vec::from_iter((0..PIXELS).map(|n| (n * 7) as u8));
    gpu.upload(&image, 0, &depths);
    let mut region = [image.desc.copy_region(0)];
    region[0].image_subresource.aspect_mask = vk::ImageAspectFlags::STENCIL;
    let buffer = gpu.source_buffer(&stencils).raw;
    gpu.run(|c| unsafe {
        c.device.cmd_copy_buffer_to_image(c.raw, buffer, image.raw, GENERAL, &region)
    });
    let found = gpu.download::<u32>(&image, 0).into_iter().map(|texel| texel & 0xff_ffff);
    assert_eq!(Vec::from_iter(found), depths);
    assert_eq!(read_aspect(&gpu, &image, vk::ImageAspectFlags::STENCIL, PIXELS), stencils);
}

/// D24S8 in the `GENERAL` layout, in memory that has held something else.
fn dirty_depth(gpu: &Gpu, desc: ImageDesc) -> Image {
    let (dirt, memory) = gpu.unmapped_buffer(vk::BufferUsageFlags::TRANSFER_DST, 1 << 17);
    gpu.run(|c| unsafe { c.device.cmd_fill_buffer(c.raw, dirt, 0, 1 << 17, 0x5b5b_5b5b) });
    let image = gpu.image_in(desc, |_| memory);
    gpu.run(|commands| discard(commands, &image));
    image
}

fn clear_aspects(c: &Commands, image: &Image, aspects: vk::ImageAspectFlags) {
    let value = vk::ClearDepthStencilValue { depth: 1.0, stencil: 0x55 };
    let range = [image.desc.range().aspect_mask(aspects)];
    unsafe { c.device.cmd_clear_depth_stencil_image(c.raw, image.raw, GENERAL, &value, &range) };
}

#[test]
fn one_aspect_of_depth_in_dirty_memory_can_be_cleared_or_uploaded() {
    let gpu = Gpu::embla();
    let desc = ImageDesc::target(D24S8, SIDE, SIDE).with(ImageUsage::TRANSFER_DST);
    let [cleared, uploaded] = [(); 2].map(|()| dirty_depth(&gpu, desc));
    gpu.run(|commands| clear_aspects(commands, &cleared, vk::ImageAspectFlags::DEPTH));
    gpu.upload(&uploaded, 0, &[0xff_ffff_u32; PIXELS]);
    for image in [cleared, uploaded] {
        assert!(gpu.download::<u32>(&image, 0).iter().all(|texel| texel & 0xff_ffff == 0xff_ffff));
    }
}

#[test]
fn a_pass_that_drops_depth_keeps_the_clear_of_stencil_before_it() {
    let config = Config {
        api_version: vk::API_VERSION_1_2,
        device_extensions: &[ash::khr::dynamic_rendering::NAME],
        ..Config::default()
    };
    let mut on = vk::PhysicalDeviceDynamicRenderingFeatures::default().dynamic_rendering(true);
    let gpu = Gpu::with_features(config, |info| info.push_next(&mut on));
    let image = gpu.image(ImageDesc::target(D24S8, SIDE, SIDE).with(ImageUsage::TRANSFER_DST));
    let depth = vk::RenderingAttachmentInfo::default().image_view(image.view).image_layout(GENERAL);
    let depth =
        depth.load_op(vk::AttachmentLoadOp::CLEAR).store_op(vk::AttachmentStoreOp::DONT_CARE);
    let area = vk::Extent2D { width: SIDE, height: SIDE }.into();
    let info =
        vk::RenderingInfo::default().render_area(area).layer_count(1).depth_attachment(&depth);
    let dynamic = ash::khr::dynamic_rendering::Device::new(&gpu.instance, &gpu.device);
    gpu.run(|c| {
        clear_aspects(c, &image, image.desc.aspects());
        c.barrier(EVERYTHING, EVERYTHING);
        unsafe { dynamic.cmd_begin_rendering(c.raw, &info) };
        unsafe { dynamic.cmd_end_rendering(c.raw) };
    });
    assert_eq!(read_aspect(&gpu, &image, vk::ImageAspectFlags::STENCIL, PIXELS), [0x55; PIXELS]);
}

#[test]
fn a_clear_stays_in_its_area_when_the_smaller_attachment_goes_on_to_the_next_pass() {
    let gpu = Gpu::embla();
    let color = gpu.image(versatile(RGBA8, SIDE, SIDE));
    let depth = gpu.image(versatile(D24S8, 64, 64));
    gpu.run(|commands| clear_aspects(commands, &depth, depth.desc.aspects()));
    let both = gpu.pass(&[(&color, Load::Color([0.0; 4])), (&depth, Load::DepthStencil(0.0, 9))]);
    let next = gpu.pass(&[(&color, Load::Keep)]);
    let pipeline = gradient_pipeline(&gpu, &next);
    gpu.run(|commands| {
        commands.render(&both, || ());
        commands.barrier(EVERYTHING, EVERYTHING);
        draw(commands, &next, &pipeline);
    });
    let expected = (0..64 * 64).map(|n| if n % 64 < SIDE && n / 64 < SIDE { 9 } else { 0x55 });
    let found = read_aspect(&gpu, &depth, vk::ImageAspectFlags::STENCIL, 64 * 64);
    assert_eq!(found, Vec::from_iter(expected));
}
