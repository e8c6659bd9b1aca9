//! Modules written by naga, wgpu's shader translator, against lavapipe.

use embla_tests::Resource::Storage;
use embla_tests::{Config, Driver, Gpu, GraphicsDesc, ImageDesc, Load, vk};
use naga::ShaderStage;
use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ValidationFlags, Validator};

/// One stage of a WGSL module, with its indices clamped as wgpu has them.
fn translate(source: &str, shader_stage: ShaderStage) -> Vec<u32> {
    let mut module = naga::front::wgsl::parse_str(source).unwrap();
    module.entry_points.retain(|entry| entry.stage == shader_stage);
    module.entry_points[0].name = "main".into();
    let info = Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module);
    let clamp = BoundsCheckPolicy::Restrict;
    let options = spv::Options {
        bounds_check_policies: BoundsCheckPolicies {
            index: clamp,
            buffer: clamp,
            ..Default::default()
        },
        ..Default::default()
    };
    spv::write_vec(&module, &info.unwrap(), &options, None).unwrap()
}

/// naga's modules use `SPV_KHR_storage_buffer_storage_class`, which Vulkan 1.1 includes.
fn both_gpus() -> [Gpu; 2] {
    let config = Config { api_version: vk::API_VERSION_1_1, ..Config::default() };
    [Driver::Embla, Driver::Lavapipe].map(|driver| Gpu::new(Config { driver, ..config }))
}

#[test]
fn compute_shaders_give_the_same_words() {
    let inputs: Vec<_> =
        (1..400u32).map(|i| i.wrapping_mul(0x9e37_79b9).rotate_left(i % 29)).collect();
    for source in [include_str!("scan.wgsl"), include_str!("machine.wgsl")] {
        let spirv = translate(source, ShaderStage::Compute);
        let [found, expected] = both_gpus().map(|gpu| {
            let results = gpu.storage_buffer(&[0u32; 8 + 512]);
            gpu.dispatch(&spirv, &[gpu.storage_buffer(&inputs), results].map(Storage), [2, 1, 1]);
            results.read::<u32>()
        });
        assert!(expected.iter().filter(|&&word| word != 0).count() > 64);
        assert_eq!(found, expected);
    }
}

#[test]
fn a_pipeline_draws_the_same_picture() {
    const SIZE: u32 = 96;
    let [vertex, fragment] = [ShaderStage::Vertex, ShaderStage::Fragment]
        .map(|stage| translate(include_str!("rings.wgsl"), stage));
    let [found, expected] = both_gpus().map(|gpu| {
        let target = gpu.image(ImageDesc::target(vk::Format::R8G8B8A8_UNORM, SIZE, SIZE));
        let pass = gpu.pass(&[(&target, Load::Bits([0; 4]))]);
        let pipeline =
            gpu.graphics_pipeline(&pass, gpu.bindings(&[]), GraphicsDesc::new(&vertex, &fragment));
        gpu.run(|commands| {
            commands.render(&pass, || {
                commands.bind(&pipeline);
                commands.draw(3);
            });
        });
        gpu.picture(&target)
    });
    found.assert_resembles(&expected);
}
