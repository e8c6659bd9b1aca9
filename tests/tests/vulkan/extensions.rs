//! Commands that came after Vulkan 1.0.

use ash::khr;
use embla_tests::Resource::Storage;
use embla_tests::{Config, Gpu, ImageDesc, ImageUsage, shader, vk};

use crate::commands::{APPEND, append};

fn config(device_extensions: &'static [&'static std::ffi::CStr]) -> Config {
    Config { api_version: vk::API_VERSION_1_2, device_extensions, ..Config::default() }
}

/// `ash` has the commands of Vulkan 1.4 only under their extensions' names, and so has the driver.
#[test]
fn the_commands_of_the_version_that_the_application_asked_for_are_found() {
    let commands = [
        (3, c"vkCmdPipelineBarrier2"),
        (3, c"vkQueueSubmit2"),
        (3, c"vkCmdBeginRendering"),
        (4, c"vkCmdBindIndexBuffer2"),
        (4, c"vkCmdPushDescriptorSet"),
        (4, c"vkCmdPushDescriptorSet2"),
        (4, c"vkCmdSetLineStipple"),
        (4, c"vkCopyMemoryToImage"),
        (4, c"vkGetImageSubresourceLayout2"),
    ];
    for minor in 2..=4 {
        let api_version = vk::make_api_version(0, 1, minor, 0);
        // The layer would answer with its own functions.
        let gpu = Gpu::new(Config { api_version, validation: false, ..Config::default() });
        let is_found = |name: &std::ffi::CStr| {
            unsafe { gpu.instance.get_device_proc_addr(gpu.device.handle(), name.as_ptr()) }
                .is_some()
        };
        for (since, name) in commands {
            assert_eq!(is_found(name), minor >= since, "{name:?} in 1.{minor}");
        }
        assert!(!is_found(c"vkCmdBindIndexBuffer2KHR"), "its extension is off");
    }
}

#[test]
fn a_timeline_wait_may_be_submitted_before_its_signal() {
    let mut feature =
        vk::PhysicalDeviceTimelineSemaphoreFeatures::default().timeline_semaphore(true);
    let gpu = Gpu::with_features(config(&[]), |info| info.push_next(&mut feature));
    let (number, device) = (gpu.storage_buffer(&[0_u32]), &gpu.device);
    let pipeline =
        gpu.compute_pipeline(&shader::glsl("comp", APPEND), gpu.bindings(&[Storage(number)]));
    let commands = [gpu.record(|commands| append(commands, &pipeline, 4))];
    let mut ty = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
    let created = unsafe {
        device.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut ty), None)
    };
    let timeline = [gpu.own(created, ash::Device::destroy_semaphore)];

    let mut values = vk::TimelineSemaphoreSubmitInfo::default()
        .wait_semaphore_values(&[5])
        .signal_semaphore_values(&[8]);
    let info = vk::SubmitInfo::default().command_buffers(&commands).push_next(&mut values);
    let info = info
        .wait_semaphores(&timeline)
        .wait_dst_stage_mask(&[vk::PipelineStageFlags::ALL_COMMANDS]);
    gpu.submit(info.signal_semaphores(&timeline));
    let end = vk::SemaphoreWaitInfo::default().semaphores(&timeline).values(&[8]);
    unsafe {
        assert_eq!(device.wait_semaphores(&end, 0), Err(vk::Result::TIMEOUT));
        number.write(&[3_u32]);
        device
            .signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(timeline[0]).value(6))
            .unwrap();
        device.wait_semaphores(&end, u64::MAX).unwrap();
        assert_eq!(device.get_semaphore_counter_value(timeline[0]), Ok(8));
    }
    assert_eq!(number.read::<u32>(), [34]);
}

#[test]
fn resumed_rendering_keeps_what_was_suspended_and_multiview_picks_layers() {
    let mut dynamic = vk::PhysicalDeviceDynamicRenderingFeatures::default().dynamic_rendering(true);
    let mut multiview = vk::PhysicalDeviceMultiviewFeatures::default().multiview(true);
    let gpu = Gpu::with_features(config(&[khr::dynamic_rendering::NAME]), |info| {
        info.push_next(&mut dynamic).push_next(&mut multiview)
    });
    let rendering = khr::dynamic_rendering::Device::new(&gpu.instance, &gpu.device);
    let desc = ImageDesc::target(vk::Format::R32_UINT, 2, 1).with(ImageUsage::TRANSFER_DST);
    let target =
        gpu.image(ImageDesc { view_type: vk::ImageViewType::TYPE_2D_ARRAY, layers: 3, ..desc });
    gpu.upload(&target, 0, &[9_u32; 6]);

    let value = |word| vk::ClearValue { color: vk::ClearColorValue { uint32: [word; 4] } };
    let color = vk::RenderingAttachmentInfo::default()
        .image_view(target.view)
        .image_layout(vk::ImageLayout::GENERAL);
    let colors = [color.load_op(vk::AttachmentLoadOp::CLEAR).clear_value(value(1))];
    let info = vk::RenderingInfo::default().color_attachments(&colors).view_mask(0b101);
    let info = info.render_area(vk::Extent2D { width: 2, height: 1 }.into());
    gpu.run(|commands| unsafe {
        rendering.cmd_begin_rendering(commands.raw, &info.flags(vk::RenderingFlags::SUSPENDING));
        let clear =
            vk::ClearAttachment::default().aspect_mask(desc.aspects()).clear_value(value(2));
        let left = vk::ClearRect::default().rect(vk::Extent2D { width: 1, height: 1 }.into());
        gpu.device.cmd_clear_attachments(commands.raw, &[clear], &[left.layer_count(1)]);
        rendering.cmd_end_rendering(commands.raw);
        rendering.cmd_begin_rendering(commands.raw, &info.flags(vk::RenderingFlags::RESUMING));
        rendering.cmd_end_rendering(commands.raw);
    });
    assert_eq!(gpu.download::<u32>(&target, 0), [2, 1, 9, 9, 2, 1]);
}

#[test]
fn a_new_private_slot_starts_at_zero() {
    let mut feature = vk::PhysicalDevicePrivateDataFeatures::default().private_data(true);
    let gpu = Gpu::with_features(config(&[ash::ext::private_data::NAME]), |info| {
        info.push_next(&mut feature)
    });
    let (private, event) =
        (ash::ext::private_data::Device::new(&gpu.instance, &gpu.device), gpu.event());
    for value in [7, 8] {
        unsafe {
            let slot = private.create_private_data_slot(&Default::default(), None).unwrap();
            assert_eq!(private.get_private_data(event, slot), 0);
            private.set_private_data(event, slot, value).unwrap();
            assert_eq!(private.get_private_data(event, slot), value);
            private.destroy_private_data_slot(slot, None);
        }
    }
}
