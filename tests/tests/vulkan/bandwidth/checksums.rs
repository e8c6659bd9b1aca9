//! Transaction elimination.

use embla_tests::{
    Commands, Config, Gpu, Image, ImageDesc, ImageUsage, Load, Resource, chains, shader, vk,
};

use super::{GENERAL, RGBA8, count, discard, gradient, gradient_pipeline, versatile};
use crate::passes::{PIXELS, SIDE, draw};
use crate::transfer::read_aspect;

const TILES: u64 = 9;

#[test]
fn an_unchanged_frame_is_written_again_only_after_another_writer() {
    chains::run(|| {
        let gpu = Gpu::embla();
        let (alias, memory) = gpu.unmapped_buffer(vk::BufferUsageFlags::TRANSFER_DST, 1 << 16);
        for usage in [ImageUsage::empty(), ImageUsage::STORAGE] {
            let image = gpu.image_in(versatile(RGBA8, SIDE, SIDE).with(usage), |_| memory);
            gpu.run(|commands| discard(commands, &image));
            let pass = gpu.pass(&[(&image, Load::Color([0.0; 4]))]);
            let pipeline = gradient_pipeline(&gpu, &pass);
            let frame = |commands: &Commands| {
                discard(commands, &image);
                draw(commands, &pass, &pipeline);
            };
            let check = |writer: &str| {
                let written = [(); 2].map(|()| count(&gpu, "tiles_written", frame));
                assert_eq!(written, [TILES, 0], "after {writer}, with {usage:?}");
                assert_eq!(
                    gpu.download::<[u8; 4]>(&image, 0),
                    gradient(SIDE, SIDE),
                    "after {writer}"
                );
            };
            check("nothing");

            gpu.upload(&image, 0, &[0x1234_5678_u32; PIXELS]);
            check("an upload");

            let (value, range) = (vk::ClearColorValue { float32: [0.9; 4] }, [image.desc.range()]);
            gpu.run(|c| unsafe {
                c.device.cmd_clear_color_image(c.raw, image.raw, GENERAL, &value, &range)
            });
            check("a clear");

            let second = gpu.image(versatile(RGBA8, SIDE, SIDE));
            let both = gpu.pass(&[&image, &second].map(|it| (it, Load::Color([0.9; 4]))));
            gpu.run(|commands| commands.render(&both, || ()));
            check("a pass with two targets");

            gpu.run(|c| unsafe { c.device.cmd_fill_buffer(c.raw, alias, 256, 4, 77) });
            check("an alias");

            let whole = unsafe { gpu.device.map_memory(memory, 0, 1 << 16, Default::default()) };
            unsafe { whole.unwrap().cast::<u8>().write_bytes(0xa7, 1 << 16) };
            unsafe { gpu.device.unmap_memory(memory) };
            check("the host");

            if usage == ImageUsage::STORAGE {
                let store = "#version 450
                    layout(binding = 0, rgba8) uniform writeonly image2D picture;
                    void main() { imageStore(picture, ivec2(3), vec4(0.5)); }";
                gpu.dispatch(
                    &shader::glsl("comp", store),
                    &[Resource::StorageImage(image.view)],
                    [1; 3],
                );
                check("a shader");
            }
        }
    });
}

#[test]
fn the_switch_has_every_tile_written() {
    chains::run_with_each(&[&[("EMBLA_DEBUG", "nocrc")]], || {
        let gpu = Gpu::embla();
        let image = gpu.image(versatile(RGBA8, SIDE, SIDE));
        let pass = gpu.pass(&[(&image, Load::Color([0.5; 4]))]);
        let written = [(); 2].map(|()| count(&gpu, "tiles_written", |it| it.render(&pass, || ())));
        assert_eq!(written, [TILES; 2]);
    });
}

#[test]
fn the_planes_of_an_image_share_no_checksums() {
    let gpu = Gpu::new(Config { api_version: vk::API_VERSION_1_2, ..Config::default() });
    let desc = ImageDesc {
        flags: vk::ImageCreateFlags::MUTABLE_FORMAT | vk::ImageCreateFlags::EXTENDED_USAGE,
        ..ImageDesc::target(vk::Format::G8_B8_R8_3PLANE_420_UNORM, 2 * SIDE, 2 * SIDE)
    };
    let whole = gpu.viewless_image(desc, |needs| gpu.allocate(needs, Default::default()));
    gpu.run(|commands| discard(commands, &whole));
    for aspect in [vk::ImageAspectFlags::PLANE_1, vk::ImageAspectFlags::PLANE_2] {
        let desc = ImageDesc::target(vk::Format::R8_UNORM, SIDE, SIDE);
        let view = vk::ImageViewCreateInfo::default().image(whole.raw).view_type(desc.view_type);
        let view =
            gpu.view(&view.format(desc.format).subresource_range(desc.range().aspect_mask(aspect)));
        let plane = Image { raw: whole.raw, view, desc };
        let pass = gpu.pass(&[(&plane, Load::Color([0.2; 4]))]);
        gpu.run(|commands| commands.render(&pass, || ()));
        assert_eq!(read_aspect(&gpu, &plane, aspect, PIXELS), [51; PIXELS]);
    }
}
