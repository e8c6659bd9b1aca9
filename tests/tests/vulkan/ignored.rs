//! Pointers and handles that Vulkan ignores in some state, where they may be anything.
//!
//! The validation layer follows some of them, so it is off.

use std::ptr::{self, without_provenance};

use ash::khr;
use ash::vk::Handle;
use embla_tests::Resource::Storage;
use embla_tests::{Config, Gpu, ImageDesc, shader, vk};

/// Not null, and in the page that is never mapped.
const WILD: usize = 0x100;

fn gpu() -> Gpu {
    let mut rendering =
        vk::PhysicalDeviceDynamicRenderingFeatures::default().dynamic_rendering(true);
    let config = Config {
        validation: false,
        api_version: vk::API_VERSION_1_2,
        device_extensions: &[khr::dynamic_rendering::NAME, ash::ext::extended_dynamic_state::NAME],
        ..Config::default()
    };
    Gpu::with_features(config, |info| info.push_next(&mut rendering))
}

fn render(gpu: &Gpu, raw: vk::CommandBuffer, info: vk::RenderingInfo<'_>, body: impl FnOnce()) {
    let functions = khr::dynamic_rendering::Device::new(&gpu.instance, &gpu.device);
    let area = vk::Extent2D { width: 4, height: 4 }.into();
    unsafe { functions.cmd_begin_rendering(raw, &info.render_area(area).layer_count(1)) };
    body();
    unsafe { functions.cmd_end_rendering(raw) };
}

/// Makes a pipeline whose vertices count themselves, after `spoil` has had its description. Every
/// pointer to state that comes after the rasterizer starts out wild.
fn draws(discards: bool, spoil: impl Fn(&mut vk::GraphicsPipelineCreateInfo<'_>)) {
    let vertex = "#version 450
        layout(binding = 0) buffer Count { uint count; };
        void main() { atomicAdd(count, 1u); gl_Position = vec4(0.0); }";
    let gpu = gpu();
    let count = gpu.storage_buffer(&[0_u32]);
    let bindings = gpu.bindings(&[Storage(count)]);
    let stages = [gpu.stage(vk::ShaderStageFlags::VERTEX, &shader::glsl("vert", vertex))];
    let input = vk::PipelineVertexInputStateCreateInfo {
        p_vertex_binding_descriptions: without_provenance(WILD),
        p_vertex_attribute_descriptions: without_provenance(WILD),
        ..Default::default()
    };
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default()
        .topology(vk::PrimitiveTopology::TRIANGLE_LIST);
    let raster = vk::PipelineRasterizationStateCreateInfo::default()
        .line_width(1.0)
        .rasterizer_discard_enable(discards);
    let mut info = vk::GraphicsPipelineCreateInfo {
        p_tessellation_state: without_provenance(WILD),
        p_viewport_state: without_provenance(WILD),
        p_multisample_state: without_provenance(WILD),
        p_depth_stencil_state: without_provenance(WILD),
        p_color_blend_state: without_provenance(WILD),
        base_pipeline_handle: Handle::from_raw(WILD as u64),
        ..Default::default()
    }
    .stages(&stages)
    .vertex_input_state(&input)
    .input_assembly_state(&assembly)
    .rasterization_state(&raster)
    .layout(bindings.layout);
    spoil(&mut info);
    let created =
        unsafe { gpu.device.create_graphics_pipelines(Handle::from_raw(0), &[info], None) };
    let raw = gpu.own(Ok(created.unwrap()[0]), ash::Device::destroy_pipeline);
    let bind_point = vk::PipelineBindPoint::GRAPHICS;
    gpu.run(|commands| {
        render(&gpu, commands.raw, Default::default(), || unsafe {
            commands.bind(&embla_tests::Pipeline { raw, bind_point, bindings });
            let viewport = vk::Viewport::default().width(4.0).height(4.0).max_depth(1.0);
            gpu.device.cmd_set_viewport(commands.raw, 0, &[viewport]);
            gpu.device.cmd_set_scissor(commands.raw, 0, &[vk::Rect2D::default()]);
            commands.draw(3);
        });
    });
    assert_eq!(count.read::<u32>(), [3]);
}

#[test]
fn a_pipeline_that_discards_has_no_attachment_formats() {
    let rendering = vk::PipelineRenderingCreateInfo {
        color_attachment_count: 1000,
        p_color_attachment_formats: without_provenance(WILD),
        depth_attachment_format: vk::Format::from_raw(-7),
        stencil_attachment_format: vk::Format::from_raw(-7),
        ..Default::default()
    };
    draws(true, |info| info.p_next = ptr::from_ref(&rendering).cast());
}

#[test]
fn a_pipeline_has_no_state_for_what_is_dynamic_or_absent() {
    let viewport = vk::PipelineViewportStateCreateInfo {
        viewport_count: 1,
        p_viewports: without_provenance(WILD),
        scissor_count: 1,
        p_scissors: without_provenance(WILD),
        ..Default::default()
    };
    let multisample = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let states = [vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR];
    let dynamic = vk::PipelineDynamicStateCreateInfo::default().dynamic_states(&states);
    draws(false, |info| {
        info.p_viewport_state = ptr::from_ref(&viewport).cast();
        info.p_multisample_state = ptr::from_ref(&multisample).cast();
        info.p_dynamic_state = ptr::from_ref(&dynamic).cast();
    });
}

#[test]
fn an_attachment_has_no_resolve_view_without_a_mode_or_a_view() {
    let gpu = gpu();
    let image = gpu.image(ImageDesc::target(vk::Format::R32_UINT, 4, 4));
    let unused = vk::RenderingAttachmentInfo::default()
        .resolve_mode(vk::ResolveModeFlags::SAMPLE_ZERO)
        .resolve_image_view(Handle::from_raw(WILD as u64));
    let cleared = unused
        .resolve_mode(vk::ResolveModeFlags::NONE)
        .image_view(image.view)
        .image_layout(vk::ImageLayout::GENERAL)
        .load_op(vk::AttachmentLoadOp::CLEAR)
        .clear_value(vk::ClearValue { color: vk::ClearColorValue { uint32: [7; 4] } });
    let colors = [unused, cleared];
    let info = vk::RenderingInfo::default().color_attachments(&colors).depth_attachment(&unused);
    gpu.run(|commands| render(&gpu, commands.raw, info, || ()));
    assert_eq!(gpu.download::<u32>(&image, 0), [7; 16]);
}

#[test]
fn descriptors_have_only_the_members_of_their_type() {
    let gpu = gpu();
    let (device, ty) = (&gpu.device, vk::DescriptorType::STORAGE_BUFFER);
    let binding = [vk::DescriptorSetLayoutBinding {
        descriptor_type: ty,
        descriptor_count: 1,
        stage_flags: vk::ShaderStageFlags::ALL,
        p_immutable_samplers: without_provenance(WILD),
        ..Default::default()
    }];
    let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&binding);
    let mut support = vk::DescriptorSetLayoutSupport::default();
    unsafe { device.get_descriptor_set_layout_support(&info, &mut support) };
    assert_eq!(support.supported, vk::TRUE);
    let created = unsafe { device.create_descriptor_set_layout(&info, None) };
    gpu.own(created, ash::Device::destroy_descriptor_set_layout);

    let (old, new) = (gpu.storage_buffer(&[0_u32]), gpu.storage_buffer(&[0_u32]));
    let bindings = gpu.bindings(&[Storage(old)]);
    let buffer = [vk::DescriptorBufferInfo::default().buffer(new.raw).range(vk::WHOLE_SIZE)];
    let write = vk::WriteDescriptorSet {
        p_image_info: without_provenance(WILD),
        p_texel_buffer_view: without_provenance(WILD),
        ..Default::default()
    };
    let write = write.dst_set(bindings.set).descriptor_type(ty).buffer_info(&buffer);
    unsafe { device.update_descriptor_sets(&[write], &[]) };
    let source = "#version 450
        layout(binding = 0) buffer Word { uint word; };
        void main() { word = 7u; }";
    let pipeline = gpu.compute_pipeline(&shader::glsl("comp", source), bindings);
    gpu.run(|commands| {
        commands.bind(&pipeline);
        commands.dispatch([1; 3]);
    });
    assert_eq!((old.read::<u32>(), new.read::<u32>()), (vec![0], vec![7]));
}

#[test]
fn exclusive_buffers_have_no_families_and_primaries_inherit_nothing() {
    let gpu = gpu();
    let info = vk::BufferCreateInfo {
        queue_family_index_count: 9,
        p_queue_family_indices: without_provenance(WILD),
        ..vk::BufferCreateInfo::default().size(4).usage(vk::BufferUsageFlags::TRANSFER_DST)
    };
    gpu.own(unsafe { gpu.device.create_buffer(&info, None) }, ash::Device::destroy_buffer);

    let (word, raw) = (gpu.destination_buffer(&[0_u32]), [gpu.record(|_| ())]);
    let begin = vk::CommandBufferBeginInfo {
        flags: vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE,
        p_inheritance_info: without_provenance(WILD),
        ..Default::default()
    };
    unsafe {
        gpu.device.begin_command_buffer(raw[0], &begin).unwrap();
        gpu.device.cmd_fill_buffer(raw[0], word.raw, 0, 4, 7);
        gpu.device.end_command_buffer(raw[0]).unwrap();
    }
    gpu.wait(gpu.submit(vk::SubmitInfo::default().command_buffers(&raw)));
    assert_eq!(word.read::<u32>(), [7]);
}
