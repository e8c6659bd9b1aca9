//! Frames that are drawn straight into a swapchain, with the semaphores of any tutorial.

use ash::khr;
use embla_tests::{Access, GraphicsDesc, Image, ImageDesc, Load, chains, shader, vk};

use super::{FIFO, FRAMES, SIZE, gpu, headless};
use crate::passes::COVER;

#[test]
fn the_vertices_of_a_frame_overlap_the_fragments_of_the_last() {
    chains::run(|| {
        let gpu = gpu();
        let surface = headless(&gpu);
        let info = surface.info(SIZE, FIFO).image_usage(vk::ImageUsageFlags::COLOR_ATTACHMENT);
        let swapchain = surface.create(&info).unwrap();
        let functions = khr::swapchain::Device::new(&gpu.instance, &gpu.device);
        let desc = ImageDesc::plain(info.image_format, SIZE.width, SIZE.height);
        let depth = gpu.image(ImageDesc::target(vk::Format::D16_UNORM, SIZE.width, SIZE.height));
        let white = "#version 450
            layout(location = 0) out vec4 color;
            void main() { color = vec4(1); }";
        let (vertex, fragment) = (shader::glsl("vert", COVER), shader::glsl("frag", white));

        let record = |raw| {
            let view = vk::ImageViewCreateInfo::default().image(raw).view_type(desc.view_type);
            let view = gpu.view(&view.format(desc.format).subresource_range(desc.range()));
            let pass = gpu.pass(&[
                (&Image { raw, view, desc }, Load::Color([0.0; 4])),
                (&depth, Load::DepthStencil(1.0, 0)),
            ]);
            let state = GraphicsDesc::new(&vertex, &fragment).with_depth_test(vk::CompareOp::LESS);
            let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[]), state);
            gpu.record(|c| {
                c.discard_to_general(raw, desc.range(), Access::COLOR_ATTACHMENT);
                c.barrier(Access::DEPTH_STENCIL_ATTACHMENT, Access::DEPTH_STENCIL_ATTACHMENT);
                c.render(&pass, || {
                    c.bind(&pipeline);
                    c.draw(3);
                });
                let drawn = (vk::ImageLayout::GENERAL, Access::COLOR_ATTACHMENT);
                let presentable = (vk::ImageLayout::PRESENT_SRC_KHR, Access::NONE);
                c.change_layout(raw, desc.range(), drawn, presentable);
            })
        };
        let show = |frames: &[vk::CommandBuffer]| unsafe {
            let (acquired, drawn) = ([gpu.semaphore()], [gpu.semaphore()]);
            let (index, _) = functions
                .acquire_next_image(swapchain.raw, u64::MAX, acquired[0], vk::Fence::null())
                .unwrap();
            gpu.submit(
                vk::SubmitInfo::default()
                    .wait_semaphores(&acquired)
                    .wait_dst_stage_mask(&[Access::COLOR_ATTACHMENT.stages])
                    .command_buffers(&[frames[index as usize]])
                    .signal_semaphores(&drawn),
            );
            let (swapchains, indices) = ([swapchain.raw], [index]);
            let info = vk::PresentInfoKHR::default().wait_semaphores(&drawn);
            let info = info.swapchains(&swapchains).image_indices(&indices);
            assert_eq!(functions.queue_present(gpu.queue, &info), Ok(false));
        };
        let chains = chains::during(|| {
            gpu.scoped(|| {
                let images = unsafe { functions.get_swapchain_images(swapchain.raw) }.unwrap();
                let frames = Vec::from_iter(images.into_iter().map(record));
                (0..FRAMES).for_each(|_| show(&frames));
                unsafe { gpu.device.queue_wait_idle(gpu.queue) }.unwrap();
            });
        });

        let [fragments, vertices] = chains::by_slot(&chains);
        assert_eq!([fragments.len(), vertices.len()], [usize::from(FRAMES); 2]);
        for (last, next) in fragments.iter().zip(&vertices[1..]) {
            assert!(next["after"] < last["nth"] && next["waited"] == 0, "{next:?}");
        }
    });
}
