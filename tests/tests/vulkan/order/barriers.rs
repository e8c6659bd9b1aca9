//! Barriers that name one stage and one access on each side.

use embla_tests::{Access, Commands, Config, Gpu, ImageDesc, ImageUsage, vk};

use super::relay::{NEW, OLD, Place, Relay, Route};
use super::{gpu, gpu_with};

/// Runs `record` for every route, and lists those whose reader does not report `expected`.
fn check(expected: u32, record: impl Fn(&Commands, &Relay, Access, Access)) {
    let gpu = gpu();
    let is_wrong = |&route: &Route| {
        let relay = Relay::new(&gpu, route);
        gpu.run(|commands| record(commands, &relay, route.writing().0, route.reading().0));
        relay.report() != expected
    };
    let wrong = Vec::from_iter(Route::all().filter(|route| gpu.scoped(|| is_wrong(route))));
    assert!(wrong.is_empty(), "{} are wrong: {wrong:?}", wrong.len());
}

#[test]
fn a_read_follows_the_write_before_it() {
    check(NEW, |commands, relay, write, read| {
        relay.write(commands);
        commands.barrier(write, read);
        relay.read(commands);
    });
}

#[test]
fn a_write_follows_the_read_before_it() {
    check(OLD, |commands, relay, write, read| {
        relay.read(commands);
        commands.barrier(read.execution(), write.execution());
        relay.write(commands);
    });
}

/// Neither barrier names both ends, and the stage that links them has no work.
#[test]
fn two_barriers_form_a_chain() {
    for link in [Access::COMPUTE_READ, Access::FRAGMENT_READ].map(Access::execution) {
        check(NEW, |commands, relay, write, read| {
            relay.write(commands);
            commands.barrier(write, link);
            commands.barrier(link, read);
            relay.read(commands);
        });
    }
}

#[test]
fn an_event_orders_what_a_barrier_would() {
    let gpu = gpu();
    for route in Route::all() {
        let (write, read) = (route.writing().0, route.reading().0);
        let memory =
            [vk::MemoryBarrier::default().src_access_mask(write.mask).dst_access_mask(read.mask)];
        let (relay, event) = (Relay::new(&gpu, route), gpu.event());
        gpu.run(|c| unsafe {
            relay.write(c);
            c.device.cmd_set_event(c.raw, event, write.stages);
            c.device.cmd_wait_events(c.raw, &[event], write.stages, read.stages, &memory, &[], &[]);
            relay.read(c);
        });
        assert_eq!(relay.report(), NEW, "{route:?}");
    }
}

/// Programs forget barriers that most GPUs do without. Only what a pointer reaches is unknown.
#[test]
fn a_hazard_without_a_barrier_is_ordered_anyway() {
    // Vulkan forbids this.
    let gpu = gpu_with(Config { validation: false, ..Config::default() });
    for route in Route::all().filter(|route| route.place != Place::Pointer) {
        let [before, after] = [(); 2].map(|()| Relay::new(&gpu, route));
        gpu.run(|c| {
            before.read(c);
            before.write(c);
        });
        gpu.run(|c| {
            after.write(c);
            after.read(c);
        });
        assert_eq!([before.report(), after.report()], [OLD, NEW], "{route:?}");
    }
}

/// The two share no texel, so they need no barrier. But a blit stores whole tiles.
#[test]
fn a_copy_beside_a_blit_in_one_tile_is_kept() {
    let (gpu, general) = (Gpu::embla(), vk::ImageLayout::GENERAL);
    let desc = ImageDesc::plain(vk::Format::R8G8B8A8_UNORM, 8, 8)
        .with(ImageUsage::TRANSFER_SRC | ImageUsage::TRANSFER_DST);
    let (source, texels) = (gpu.image(desc), gpu.source_buffer(&[2_u32; 32]));
    gpu.upload(&source, 0, &[1_u32; 64]);
    let layers = desc.copy_region(0).image_subresource;
    let corners = |y| [vk::Offset3D::default(), vk::Offset3D { x: 8, y, z: 1 }];
    let top = vk::ImageBlit::default().src_subresource(layers).dst_subresource(layers);
    let top = [top.src_offsets(corners(8)).dst_offsets(corners(4))];
    let bottom = [(desc.copy_region(0).image_offset(vk::Offset3D { x: 0, y: 4, z: 0 }))
        .image_extent(vk::Extent3D { width: 8, height: 4, depth: 1 })];
    for blits in [[true, false], [false, true]] {
        let (image, nearest) = (gpu.image(desc), vk::Filter::NEAREST);
        gpu.run(|Commands { device, raw }| unsafe {
            for is_blit in blits {
                match is_blit {
                    true => device.cmd_blit_image(
                        *raw, source.raw, general, image.raw, general, &top, nearest,
                    ),
                    false => device
                        .cmd_copy_buffer_to_image(*raw, texels.raw, image.raw, general, &bottom),
                }
            }
        });
        assert_eq!(gpu.download::<u32>(&image, 0), [[1; 32], [2; 32]].concat(), "{blits:?}");
    }
}
