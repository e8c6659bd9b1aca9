//! Pipeline caches, and what tools can ask about a pipeline.

use ash::{ext, khr};
use embla_tests::Resource::Storage;
use embla_tests::{Config, Gpu, GraphicsDesc, ImageDesc, Load, Resource, shader, vk};

use crate::commands::APPEND;

#[test]
fn a_cache_hit_is_reported_and_needs_no_compile() {
    use vk::PipelineCreationFeedbackFlags as Told;
    let mut feature = vk::PhysicalDevicePipelineCreationCacheControlFeatures::default()
        .pipeline_creation_cache_control(true);
    let config = Config {
        api_version: vk::API_VERSION_1_2,
        device_extensions: &[
            ext::pipeline_creation_cache_control::NAME,
            ext::pipeline_creation_feedback::NAME,
        ],
        ..Config::default()
    };
    let gpu = Gpu::with_features(config, |info| info.push_next(&mut feature));
    let layout = gpu.bindings(&[Storage(gpu.storage_buffer(&[0_u32]))]).layout;
    let stage = gpu.stage(vk::ShaderStageFlags::COMPUTE, &shader::glsl("comp", APPEND));
    let new_cache = |data: &[u8]| {
        let info = vk::PipelineCacheCreateInfo::default().initial_data(data);
        let created = unsafe { gpu.device.create_pipeline_cache(&info, None) };
        gpu.own(created, ash::Device::destroy_pipeline_cache)
    };
    let create = |cache, flags| {
        let (mut whole, mut stages) = (Default::default(), [Default::default()]);
        let mut feedback = vk::PipelineCreationFeedbackCreateInfo::default()
            .pipeline_creation_feedback(&mut whole)
            .pipeline_stage_creation_feedbacks(&mut stages);
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
        let info = [info.flags(flags).push_next(&mut feedback)];
        let created = unsafe { gpu.device.create_compute_pipelines(cache, &info, None) };
        unsafe { gpu.device.destroy_pipeline(created.map_err(|(_, error)| error)?[0], None) };
        Ok(whole.flags)
    };

    let (cache, no_compile) =
        (new_cache(&[]), vk::PipelineCreateFlags::FAIL_ON_PIPELINE_COMPILE_REQUIRED);
    let hit = Ok(Told::VALID | Told::APPLICATION_PIPELINE_CACHE_HIT);
    assert_eq!(create(cache, no_compile), Err(vk::Result::PIPELINE_COMPILE_REQUIRED));
    assert_eq!(create(cache, Default::default()), Ok(Told::VALID));
    assert_eq!(create(cache, no_compile), hit);
    let saved = unsafe { gpu.device.get_pipeline_cache_data(cache) }.unwrap();
    assert_eq!(create(new_cache(&saved), no_compile), hit);
    assert_eq!(create(Default::default(), no_compile), Err(vk::Result::PIPELINE_COMPILE_REQUIRED));
}

#[test]
fn a_disassembly_that_is_cut_short_still_ends_in_a_nul() {
    let gpu = Gpu::inspecting(Config::default());
    let bindings = gpu.bindings(&[Storage(gpu.storage_buffer(&[0_u32]))]);
    let pipeline = gpu.compute_pipeline_with(
        &shader::glsl("comp", APPEND),
        bindings,
        embla_tests::Creation::inspected(),
    );
    let [executable] = &gpu.executables(&pipeline)[..] else { panic!("one shader was given") };
    assert_eq!(executable.stages, vk::ShaderStageFlags::COMPUTE);
    let whole = &executable.representations["Disassembly"];
    assert!(String::from_utf8_lossy(whole).contains("ldst st."));

    let mut room = [7_u8; 12];
    let mut slot = vk::PipelineExecutableInternalRepresentationKHR::default().data(&mut room[..10]);
    let info = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline.raw);
    let tools = khr::pipeline_executable_properties::Device::new(&gpu.instance, &gpu.device);
    let get = tools.fp().get_pipeline_executable_internal_representations_khr;
    assert_eq!(unsafe { get(tools.device(), &info, &mut 1, &mut slot) }, vk::Result::INCOMPLETE);
    assert_eq!(slot.data_size, 10);
    assert_eq!(room[..], [&whole[..9], &[0, 7, 7]].concat());
}

/// Sparse indices need a variant of the vertex shader that only the draw can ask for.
#[test]
fn a_variant_that_a_draw_compiled_is_saved_with_the_cache() {
    let point = "#version 450
        layout(location = 0) flat out uint index;
        void main() { index = gl_VertexIndex; gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 1.0; }";
    let pass_on = "#version 450
        layout(location = 0) flat in uint index;
        layout(location = 0) out uint word;
        void main() { word = index; }";
    let (vertex, fragment) = (shader::glsl("vert", point), shader::glsl("frag", pass_on));
    // Gives the cache's data before the draw and after it.
    let run = |data: &[u8]| {
        let gpu = Gpu::embla();
        let info = vk::PipelineCacheCreateInfo::default().initial_data(data);
        let created = unsafe { gpu.device.create_pipeline_cache(&info, None) };
        let cache = gpu.own(created, ash::Device::destroy_pipeline_cache);
        let target = gpu.image(ImageDesc::target(vk::Format::R32_UINT, 1, 1));
        let pass = gpu.pass(&[(&target, Load::Bits([0; 4]))]);
        let mut desc = GraphicsDesc::new(&vertex, &fragment);
        (desc.assembly.topology, desc.creation.cache) = (vk::PrimitiveTopology::POINT_LIST, cache);
        let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[]), desc);
        let save = || unsafe { gpu.device.get_pipeline_cache_data(cache) }.unwrap();
        let before = save();
        gpu.run(|c| {
            c.render(&pass, || {
                c.bind(&pipeline);
                c.draw_indexed(gpu.index_buffer(&[0_u32, 50_000]));
            });
        });
        assert_eq!(gpu.download::<u32>(&target, 0), [50_000]);
        [before, save()]
    };
    let [usual, both] = run(&[]);
    assert!(both.len() > usual.len());
    assert_eq!(run(&both).map(|data| data.len()), [both.len(); 2]);
}

#[test]
fn the_first_anisotropic_sampler_compiles_what_draws_with_it_will_need() {
    let sample = "#version 450
        layout(binding = 0) uniform sampler2D picture;
        layout(location = 0) out vec4 color;
        void main() { color = texture(picture, gl_FragCoord.xy); }";
    let [vertex, fragment] =
        [shader::glsl("vert", crate::passes::COVER), shader::glsl("frag", sample)];
    let gpu = Gpu::embla();
    let created = unsafe { gpu.device.create_pipeline_cache(&Default::default(), None) };
    let cache = gpu.own(created, ash::Device::destroy_pipeline_cache);
    let cached = || unsafe { gpu.device.get_pipeline_cache_data(cache) }.unwrap().len();
    let format = vk::Format::R8G8B8A8_UNORM;
    let [target, picture] =
        [ImageDesc::target, ImageDesc::texture].map(|desc| gpu.image(desc(format, 1, 1)));
    gpu.upload(&picture, 0, &[0x4030_2010_u32]);
    let bindings = |info| gpu.bindings(&[Resource::Texture(picture.view, gpu.sampler(&info))]);
    let pass = gpu.pass(&[(&target, Load::Keep)]);
    let mut desc = GraphicsDesc::new(&vertex, &fragment);
    desc.creation.cache = cache;
    let mut pipeline = gpu.graphics_pipeline(&pass, bindings(Default::default()), desc);

    let isotropic = cached();
    pipeline.bindings =
        bindings(vk::SamplerCreateInfo::default().anisotropy_enable(true).max_anisotropy(8.0));
    let both = cached();
    gpu.run(|commands| crate::passes::draw(commands, &pass, &pipeline));
    assert!(isotropic < both && both == cached());
    assert_eq!(gpu.download::<u32>(&target, 0), [0x4030_2010]);
}
