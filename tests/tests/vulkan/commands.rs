//! Commands that the API layer translates: subpasses, secondaries, events, queries, descriptors.

use embla_tests::Resource::Storage;
use embla_tests::{
    Access, Bindings, Commands, Gpu, GraphicsDesc, ImageDesc, ImageUsage, Load, Pipeline, shader,
    vk,
};

pub(crate) const FULL_SCREEN: &str = "#version 450
    void main() {
        gl_Position = vec4(gl_VertexIndex == 1 ? 3.0 : -1.0, gl_VertexIndex == 2 ? 3.0 : -1.0, 0.0, 1.0);
    }";

pub(crate) const GREEN: &str = "#version 450
    layout(location = 0) out vec4 color;
    void main() { color = vec4(0.0, 1.0, 0.0, 1.0); }";

/// Appends the pushed digit to a number.
pub(crate) const APPEND: &str = "#version 450
    layout(binding = 0) buffer Number { uint number; };
    layout(push_constant) uniform Digit { uint digit; };
    void main() { number = number * 10u + digit; }";

pub(crate) fn append(commands: &Commands<'_>, pipeline: &Pipeline, digit: u32) {
    commands.bind(pipeline);
    commands.push(pipeline, &[digit]);
    commands.dispatch([1; 3]);
    commands.barrier(Access::COMPUTE_WRITE, Access::COMPUTE_READ | Access::COMPUTE_WRITE);
}

fn secondary(
    gpu: &Gpu,
    inherited: vk::CommandBufferInheritanceInfo<'_>,
    body: impl FnOnce(&Commands<'_>),
) -> vk::CommandBuffer {
    let mut flags = vk::CommandBufferUsageFlags::SIMULTANEOUS_USE;
    if inherited.render_pass != vk::RenderPass::null() {
        flags |= vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE;
    }
    let device = &gpu.device;
    unsafe {
        let pool = gpu.own(
            device.create_command_pool(&Default::default(), None),
            ash::Device::destroy_command_pool,
        );
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool)
            .level(vk::CommandBufferLevel::SECONDARY);
        let raw = device.allocate_command_buffers(&info.command_buffer_count(1)).unwrap()[0];
        let begin = vk::CommandBufferBeginInfo::default().flags(flags).inheritance_info(&inherited);
        device.begin_command_buffer(raw, &begin).unwrap();
        body(&Commands { device, raw });
        device.end_command_buffer(raw).unwrap();
        raw
    }
}

#[test]
fn a_secondary_runs_wherever_it_is_called() {
    let gpu = Gpu::embla();
    let number = gpu.storage_buffer(&[0_u32]);
    let pipeline =
        gpu.compute_pipeline(&shader::glsl("comp", APPEND), gpu.bindings(&[Storage(number)]));
    let seven = secondary(&gpu, Default::default(), |commands| append(commands, &pipeline, 7));
    gpu.run(|commands| {
        append(commands, &pipeline, 1);
        unsafe { gpu.device.cmd_execute_commands(commands.raw, &[seven, seven]) };
        append(commands, &pipeline, 2);
    });
    assert_eq!(number.read::<u32>(), [1772]);
}

#[test]
fn a_secondary_draws_in_its_callers_pass() {
    let gpu = Gpu::embla();
    let target = gpu.image(ImageDesc::target(vk::Format::R8G8B8A8_UNORM, 2, 1));
    let pass = gpu.pass(&[(&target, Load::Bits([0; 4]))]);
    let (vertex, fragment) = (shader::glsl("vert", FULL_SCREEN), shader::glsl("frag", GREEN));
    let pipeline =
        gpu.graphics_pipeline(&pass, gpu.bindings(&[]), GraphicsDesc::new(&vertex, &fragment));
    let inherited = vk::CommandBufferInheritanceInfo::default().render_pass(pass.raw);
    let left = secondary(&gpu, inherited, |commands| unsafe {
        commands.bind(&pipeline);
        gpu.device.cmd_set_viewport(
            commands.raw,
            0,
            &[vk::Viewport::default().width(2.0).height(1.0)],
        );
        gpu.device.cmd_set_scissor(commands.raw, 0, &[vk::Extent2D { width: 1, height: 1 }.into()]);
        commands.draw(3);
    });
    gpu.run(|commands| unsafe {
        let clear = [vk::ClearValue::default()];
        let begin =
            vk::RenderPassBeginInfo::default().render_pass(pass.raw).framebuffer(pass.framebuffer);
        let contents = vk::SubpassContents::SECONDARY_COMMAND_BUFFERS;
        gpu.device.cmd_begin_render_pass(
            commands.raw,
            &begin.render_area(pass.area).clear_values(&clear),
            contents,
        );
        gpu.device.cmd_execute_commands(commands.raw, &[left]);
        gpu.device.cmd_end_render_pass(commands.raw);
    });
    assert_eq!(gpu.download::<[u8; 4]>(&target, 0), [[0, 255, 0, 255], [0; 4]]);
}

#[test]
fn earlier_work_signals_while_later_work_waits_for_the_host() {
    let gpu = Gpu::embla();
    let (number, go, done) = (gpu.storage_buffer(&[0_u32]), gpu.event(), gpu.event());
    let pipeline =
        gpu.compute_pipeline(&shader::glsl("comp", APPEND), gpu.bindings(&[Storage(number)]));
    let (host, all) = (vk::PipelineStageFlags::HOST, vk::PipelineStageFlags::ALL_COMMANDS);
    let first = [gpu.record(|commands| append(commands, &pipeline, 1))];
    let second = [gpu.record(|commands| unsafe {
        gpu.device.cmd_wait_events(commands.raw, &[go], host, all, &[], &[], &[]);
        append(commands, &pipeline, 2);
        gpu.device.cmd_set_event(commands.raw, done, all);
    })];
    let fences =
        [&first, &second].map(|it| gpu.submit(vk::SubmitInfo::default().command_buffers(it)));
    let state = || (number.read::<u32>()[0], unsafe { gpu.device.get_event_status(done) }.unwrap());

    gpu.wait(fences[0]);
    assert_eq!(state(), (1, false));
    unsafe { gpu.device.set_event(go) }.unwrap();
    gpu.wait(fences[1]);
    assert_eq!(state(), (12, true));
}

#[test]
fn occlusion_results_reach_the_host_and_a_buffer() {
    use vk::QueryResultFlags as Flags;
    let gpu = Gpu::embla();
    let target = gpu.image(ImageDesc::target(vk::Format::R8G8B8A8_UNORM, 20, 7));
    let pass = gpu.pass(&[(&target, Load::Bits([0; 4]))]);
    let (vertex, fragment) = (shader::glsl("vert", FULL_SCREEN), shader::glsl("frag", GREEN));
    let pipeline =
        gpu.graphics_pipeline(&pass, gpu.bindings(&[]), GraphicsDesc::new(&vertex, &fragment));
    let (copies, device) = (gpu.destination_buffer(&[9_u64; 2]), &gpu.device);
    let info = vk::QueryPoolCreateInfo::default().query_count(3);
    let pool =
        gpu.own(unsafe { device.create_query_pool(&info, None) }, ash::Device::destroy_query_pool);
    gpu.run(|commands| unsafe {
        device.cmd_reset_query_pool(commands.raw, pool, 0, 3);
        commands.render(&pass, || {
            commands.bind(&pipeline);
            for (query, draws) in [(0, 2), (1, 0)] {
                device.cmd_begin_query(commands.raw, pool, query, vk::QueryControlFlags::PRECISE);
                (0..draws).for_each(|_| commands.draw(3));
                device.cmd_end_query(commands.raw, pool, query);
            }
        });
        device.cmd_copy_query_pool_results(
            commands.raw,
            pool,
            0,
            2,
            copies.raw,
            0,
            8,
            Flags::WAIT | Flags::TYPE_64,
        );
    });
    assert_eq!(copies.read::<u64>(), [2 * 20 * 7, 0]);

    let mut results = [[9_u32; 2]; 3];
    let outcome =
        unsafe { device.get_query_pool_results(pool, 0, &mut results, Flags::WITH_AVAILABILITY) };
    assert_eq!((outcome, results), (Err(vk::Result::NOT_READY), [[280, 1], [0, 1], [9, 0]]));
}

/// Godot and libplacebo write timestamps without asking whether the device has them.
#[test]
fn timestamps_keep_their_order_inside_and_outside_passes() {
    let gpu = Gpu::embla();
    let plain = ImageDesc::target(vk::Format::R8G8B8A8_UNORM, 20, 7);
    let layered = ImageDesc { layers: 2, view_type: vk::ImageViewType::TYPE_2D_ARRAY, ..plain };
    let pass = gpu.pass(&[(&gpu.image(layered), Load::Bits([0; 4]))]);
    let (vertex, fragment) = (shader::glsl("vert", FULL_SCREEN), shader::glsl("frag", GREEN));
    let pipeline =
        gpu.graphics_pipeline(&pass, gpu.bindings(&[]), GraphicsDesc::new(&vertex, &fragment));
    let (copies, device) = (gpu.destination_buffer(&[0_u64; 3]), &gpu.device);
    let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
    let created = unsafe { device.create_query_pool(&info.query_count(3), None) };
    let pool = gpu.own(created, ash::Device::destroy_query_pool);
    let flags = vk::QueryResultFlags::WAIT | vk::QueryResultFlags::TYPE_64;
    let times = || {
        gpu.run(|commands| unsafe {
            let last = vk::PipelineStageFlags::BOTTOM_OF_PIPE;
            let stamp = |query| device.cmd_write_timestamp(commands.raw, last, pool, query);
            device.cmd_reset_query_pool(commands.raw, pool, 0, 3);
            stamp(0);
            commands.render(&pass, || {
                commands.bind(&pipeline);
                commands.draw(3);
                stamp(1);
            });
            stamp(2);
            device.cmd_copy_query_pool_results(commands.raw, pool, 0, 3, copies.raw, 0, 8, flags);
        });
        let mut times = [0_u64; 3];
        unsafe { device.get_query_pool_results(pool, 0, &mut times, flags) }.unwrap();
        assert_eq!(copies.read::<u64>(), times);
        assert!(times.is_sorted() && times[0] < times[1], "{times:?}");
        times
    };
    assert!(times()[2] < times()[0]);
}

/// Set 0, with these types and counts, not yet written.
fn empty_set(
    gpu: &Gpu,
    stages: vk::ShaderStageFlags,
    kinds: &[(vk::DescriptorType, u32)],
) -> Bindings {
    let device = &gpu.device;
    let binding = |(&(ty, count), number)| {
        let binding = vk::DescriptorSetLayoutBinding::default().binding(number).stage_flags(stages);
        binding.descriptor_type(ty).descriptor_count(count)
    };
    let bindings: Vec<_> = kinds.iter().zip(0..).map(binding).collect();
    let sizes = [vk::DescriptorPoolSize { ty: kinds[0].0, descriptor_count: 8 }];
    unsafe {
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let layouts = [gpu.own(
            device.create_descriptor_set_layout(&info, None),
            ash::Device::destroy_descriptor_set_layout,
        )];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&layouts);
        let layout = gpu
            .own(device.create_pipeline_layout(&info, None), ash::Device::destroy_pipeline_layout);
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
        let pool = gpu
            .own(device.create_descriptor_pool(&info, None), ash::Device::destroy_descriptor_pool);
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool);
        Bindings {
            layout,
            set: device.allocate_descriptor_sets(&info.set_layouts(&layouts)).unwrap()[0],
        }
    }
}

#[test]
fn updates_run_on_into_later_bindings_and_dynamic_offsets_follow_their_order() {
    let spirv = shader::glsl(
        "comp",
        "#version 450
        layout(binding = 0) buffer Pair { uint word; } pair[2];
        layout(binding = 1) buffer Third { uint word; } third;
        layout(binding = 2) buffer Copy { uint word; } copy;
        void main() { pair[0].word = 1u; pair[1].word = 2u; third.word = 3u; copy.word = 4u; }",
    );
    let (gpu, ty) = (Gpu::embla(), vk::DescriptorType::STORAGE_BUFFER_DYNAMIC);
    let bindings = empty_set(&gpu, vk::ShaderStageFlags::COMPUTE, &[(ty, 2), (ty, 1), (ty, 1)]);
    let (words, set) = (gpu.storage_buffer(&[[0_u32; 64]; 6]), bindings.set);
    let infos =
        [0, 0, 256].map(|offset| vk::DescriptorBufferInfo { buffer: words.raw, offset, range: 4 });
    let write =
        vk::WriteDescriptorSet::default().dst_set(set).descriptor_type(ty).buffer_info(&infos);
    let copy =
        vk::CopyDescriptorSet::default().src_set(set).src_binding(1).dst_set(set).dst_binding(2);
    unsafe { gpu.device.update_descriptor_sets(&[write], &[copy.descriptor_count(1)]) };
    let Pipeline { raw, bind_point, .. } = gpu.compute_pipeline(&spirv, bindings);
    gpu.run(|commands| unsafe {
        let offsets = [3, 0, 4, 1].map(|row| row * 256);
        gpu.device.cmd_bind_pipeline(commands.raw, bind_point, raw);
        gpu.device.cmd_bind_descriptor_sets(
            commands.raw,
            bind_point,
            bindings.layout,
            0,
            &[set],
            &offsets,
        );
        commands.dispatch([1; 3]);
    });
    assert_eq!(Vec::from_iter(words.read::<u32>().into_iter().step_by(64)), [2, 0, 4, 1, 0, 3]);
}

#[test]
fn a_later_subpass_reads_a_transient_attachment() {
    assert_eq!(invert_first_attachment(1), [[204, 153, 102, 255]; 3]);
}

#[test]
fn a_subpass_reads_the_clear_of_its_own_target() {
    assert_eq!(invert_first_attachment(0), [[204, 153, 102, 255]; 3]);
}

/// Clears two attachments, then has the subpass with this index read the first as its input and
/// draw the inverse to the attachment with the same index.
fn invert_first_attachment(subpass: u32) -> Vec<[u8; 4]> {
    let invert = shader::glsl(
        "frag",
        "#version 450
        layout(input_attachment_index = 0, binding = 0) uniform subpassInput earlier;
        layout(location = 0) out vec4 color;
        void main() { color = 1.0 - subpassLoad(earlier); }",
    );
    let (gpu, layout) = (Gpu::embla(), vk::ImageLayout::GENERAL);
    let device = &gpu.device;
    let desc = ImageDesc::target(vk::Format::R8G8B8A8_UNORM, 3, 1);
    let [transient, target] =
        [desc.with(ImageUsage::INPUT_ATTACHMENT), desc].map(|it| gpu.image(it));
    let describe = |store| {
        let desc = vk::AttachmentDescription::default()
            .format(target.desc.format)
            .samples(target.desc.samples);
        desc.load_op(vk::AttachmentLoadOp::CLEAR).store_op(store).final_layout(layout)
    };
    let mut attachments = [describe(vk::AttachmentStoreOp::DONT_CARE); 2];
    attachments[subpass as usize].store_op = vk::AttachmentStoreOp::STORE;
    let [first, second] = [0, 1].map(|attachment| [vk::AttachmentReference { attachment, layout }]);
    let mut subpasses =
        [&first, &second].map(|color| vk::SubpassDescription::default().color_attachments(color));
    subpasses[subpass as usize] = subpasses[subpass as usize].input_attachments(&first);
    let dependencies = [vk::SubpassDependency::default()
        .dst_subpass(1)
        .src_stage_mask(vk::PipelineStageFlags::COLOR_ATTACHMENT_OUTPUT)
        .src_access_mask(vk::AccessFlags::COLOR_ATTACHMENT_WRITE)
        .dst_stage_mask(vk::PipelineStageFlags::FRAGMENT_SHADER)
        .dst_access_mask(vk::AccessFlags::INPUT_ATTACHMENT_READ)];
    let ty = vk::DescriptorType::INPUT_ATTACHMENT;
    let bindings = empty_set(&gpu, vk::ShaderStageFlags::FRAGMENT, &[(ty, 1)]);

    let mut pass =
        gpu.pass(&[(&transient, Load::Color([0.2, 0.4, 0.6, 0.0])), (&target, Load::Bits([0; 4]))]);
    unsafe {
        let info =
            vk::RenderPassCreateInfo::default().attachments(&attachments).subpasses(&subpasses);
        pass.raw = gpu.own(
            device.create_render_pass(&info.dependencies(&dependencies), None),
            ash::Device::destroy_render_pass,
        );
        let views = [transient.view, target.view];
        let info = vk::FramebufferCreateInfo::default().render_pass(pass.raw).attachments(&views);
        pass.framebuffer = gpu.own(
            device.create_framebuffer(&info.width(3).height(1).layers(1), None),
            ash::Device::destroy_framebuffer,
        );
        let input =
            [vk::DescriptorImageInfo::default().image_view(transient.view).image_layout(layout)];
        let write = vk::WriteDescriptorSet::default().dst_set(bindings.set).descriptor_type(ty);
        device.update_descriptor_sets(&[write.image_info(&input)], &[]);
    }
    let vertex = shader::glsl("vert", FULL_SCREEN);
    let desc = GraphicsDesc::new(&vertex, &invert);
    let targets = [desc.target];
    let desc = GraphicsDesc { subpass, blend: desc.blend.attachments(&targets), ..desc };
    let pipeline = gpu.graphics_pipeline(&pass, bindings, desc);
    gpu.run(|commands| {
        commands.render(&pass, || {
            let next =
                || unsafe { device.cmd_next_subpass(commands.raw, vk::SubpassContents::INLINE) };
            (0..subpass).for_each(|_| next());
            commands.bind(&pipeline);
            commands.draw(3);
            (subpass..1).for_each(|_| next());
        });
    });
    gpu.download(&[transient, target][subpass as usize], 0)
}
