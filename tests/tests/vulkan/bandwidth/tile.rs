//! Subpasses and passes that share the tile buffer.

use embla_tests::{
    Commands, Gpu, GraphicsDesc, ImageDesc, ImageUsage, Load, Resource, chains, shader, vk,
};

use super::{EVERYTHING, GENERAL, RGBA8, count, gradient, gradient_pipeline, versatile};
use crate::passes::{COVER, PATCH, SIDE, draw, patched};

const TILES: u64 = 9;

#[test]
fn a_transient_attachment_takes_no_memory_until_its_pass_is_cut() {
    chains::run(|| {
        let gpu = Gpu::embla();
        let usage = ImageUsage::COLOR_ATTACHMENT
            | ImageUsage::INPUT_ATTACHMENT
            | ImageUsage::TRANSIENT_ATTACHMENT;
        let mut memory = vk::DeviceMemory::null();
        let desc = ImageDesc::plain(vk::Format::R16G16B16A16_SFLOAT, SIDE, SIDE).with(usage);
        let middle = gpu.image_in(desc, |needs| {
            memory = gpu.allocate(needs, vk::MemoryPropertyFlags::LAZILY_ALLOCATED);
            memory
        });
        let last = gpu.image(ImageDesc::target(RGBA8, SIDE, SIDE));
        let pass = gpu.chained_pass(&[&middle, &last]);
        let first = gradient_pipeline(&gpu, &pass);
        let copy = "#version 450
            layout(binding = 0, input_attachment_index = 0) uniform subpassInput before;
            layout(location = 0) out vec4 color;
            void main() { color = subpassLoad(before); }";
        let [vertex, copy] = [shader::glsl("vert", COVER), shader::glsl("frag", copy)];
        let desc = GraphicsDesc { subpass: 1, ..GraphicsDesc::new(&vertex, &copy) };
        let second =
            gpu.graphics_pipeline(&pass, gpu.bindings(&[Resource::Input(middle.view)]), desc);

        // No chain takes so many draws as the second frame has, though they draw nothing.
        for (idle_draws, is_cut) in [(0, false), (10_001, true)] {
            let frame = |c: &Commands| {
                c.render(&pass, || {
                    c.bind(&first);
                    c.draw(3);
                    (0..idle_draws).for_each(|_| unsafe { c.device.cmd_draw(c.raw, 3, 1, 9, 0) });
                    unsafe { c.device.cmd_next_subpass(c.raw, vk::SubpassContents::INLINE) };
                    c.bind(&second);
                    c.draw(3);
                })
            };
            assert_eq!(count(&gpu, "tiles", frame) > TILES, is_cut);
            assert_eq!(unsafe { gpu.device.get_device_memory_commitment(memory) } != 0, is_cut);
            assert_eq!(gpu.download::<[u8; 4]>(&last, 0), gradient(SIDE, SIDE));
        }
    });
}

#[test]
fn a_clear_and_the_passes_that_continue_it_are_one() {
    chains::run(|| {
        let gpu = Gpu::embla();
        let image = gpu.image(versatile(RGBA8, SIDE, SIDE));
        let pass = gpu.pass(&[(&image, Load::Keep)]);
        let pipeline = gradient_pipeline(&gpu, &pass);
        let (white, range) = (vk::ClearColorValue { float32: [1.0; 4] }, [image.desc.range()]);
        let patch = |c: &Commands| {
            c.barrier(EVERYTHING, EVERYTHING);
            c.render(&pass, || {
                unsafe { c.device.cmd_set_scissor(c.raw, 0, &[PATCH]) };
                c.bind(&pipeline);
                c.draw(3);
            });
        };
        let tiles = count(&gpu, "tiles", |c| {
            unsafe { c.device.cmd_clear_color_image(c.raw, image.raw, GENERAL, &white, &range) };
            patch(c);
            patch(c);
        });
        let drawn = gradient(SIDE, SIDE);
        assert_eq!(tiles, TILES);
        assert_eq!(gpu.download::<[u8; 4]>(&image, 0), patched(|n| drawn[n], |_| [255; 4]));

        let tiles = count(&gpu, "tiles", |c| {
            patch(c);
            c.barrier(EVERYTHING, EVERYTHING);
            draw(c, &pass, &pipeline);
        });
        assert_eq!((tiles, gpu.download(&image, 0)), (TILES, drawn));
    });
}
