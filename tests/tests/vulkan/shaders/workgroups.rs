//! Workgroups that do not fit a core, subgroups and compute derivatives.

use embla_tests::Resource::Storage;
use embla_tests::{Bindings, Config, Gpu, Pipeline, shader, vk};

use super::textures::texture;
use super::{assert_near, config, glsl, glsl12};

#[test]
fn barriers_hold_in_workgroups_of_any_size() {
    let gpu = Gpu::embla();
    for [x, y] in [[7, 9], [16, 16], [13, 23], [256, 2], [1024, 1], [1, 1000]] {
        let size = x * y;
        let spirv = glsl(
            "comp",
            &format!(
                "layout(local_size_x = {x}, local_size_y = {y}) in;
                layout(binding = 0) buffer Data {{ uint data[]; }};
                shared uint sums[{size}];
                void main() {{
                    uint me = gl_LocalInvocationID.y * {x}u + gl_LocalInvocationID.x;
                    uint at = gl_WorkGroupID.x * {size}u + me, own[8];
                    for (uint i = 0u; i < 8u; i++) own[i] = data[at] * i;
                    sums[gl_LocalInvocationIndex] = data[at];
                    for (uint reach = 1u; reach < data[0]; reach *= 2u) {{
                        barrier();
                        uint earlier = me >= reach ? sums[me - reach] : 0u;
                        barrier();
                        sums[me] += earlier;
                    }}
                    barrier();
                    data[at + {size}u * 2u] = sums[me] + own[me & 7u];
                }}"
            ),
        );
        let mut input: Vec<u32> = (0..4 * size).map(|i| i * i % 251).collect();
        input[0] = size;
        let data = gpu.storage_buffer(&input);
        gpu.dispatch(&spirv, &[Storage(data)], [2, 1, 1]);

        let groups = input.chunks(size as usize).take(2);
        let expected = groups.flat_map(|group| {
            (0..group.len())
                .map(|me| group[..=me].iter().sum::<u32>() + group[me] * (me as u32 % 8))
        });
        assert_eq!(
            data.read::<u32>()[2 * size as usize..],
            expected.collect::<Vec<_>>(),
            "{x}x{y}"
        );
    }
}

#[test]
fn a_workgroup_that_is_cut_up_keeps_its_ids() {
    let spirv = glsl(
        "comp",
        "layout(local_size_x = 10, local_size_y = 7, local_size_z = 6) in;
        layout(binding = 0) buffer Data { uvec4 data[]; };
        void main() {
            data[gl_WorkGroupID.y * 420u + gl_LocalInvocationIndex] = uvec4(gl_GlobalInvocationID, gl_NumWorkGroups.y);
        }",
    );
    let gpu = Gpu::embla();
    let data = gpu.storage_buffer(&[[0_u32; 4]; 840]);
    gpu.dispatch(&spirv, &[Storage(data)], [1, 2, 1]);
    let expected = (0..840).map(|i| [i % 10, i / 10 % 7 + i / 420 * 7, i / 70 % 6, 2]);
    assert_eq!(data.read::<[u32; 4]>(), expected.collect::<Vec<_>>());
}

#[test]
fn subgroups_have_eight_invocations_unless_a_pipeline_asks_for_four() {
    let mut features =
        vk::PhysicalDeviceSubgroupSizeControlFeatures::default().subgroup_size_control(true);
    let config = config(&[ash::ext::subgroup_size_control::NAME]);
    let gpu = Gpu::with_features(config, |info| info.push_next(&mut features));
    let mut plain = vk::PhysicalDeviceSubgroupProperties::default();
    let mut sizes = vk::PhysicalDeviceSubgroupSizeControlProperties::default();
    let mut properties =
        vk::PhysicalDeviceProperties2::default().push_next(&mut plain).push_next(&mut sizes);
    unsafe { gpu.instance.get_physical_device_properties2(gpu.physical, &mut properties) };
    assert_eq!([plain.subgroup_size, sizes.min_subgroup_size, sizes.max_subgroup_size], [8, 4, 8]);

    for [x, y] in [[10_u32, 1], [256, 2]] {
        let spirv = glsl12(
            "comp",
            &format!(
                "#extension GL_KHR_shader_subgroup_basic : require
                layout(local_size_x = {x}, local_size_y = {y}) in;
                layout(binding = 0) buffer Data {{ uvec4 data[]; }};
                void main() {{
                    uint me = gl_LocalInvocationIndex, elections = 0u;
                    for (uint round = 0u; round < data[me].x; round++)
                        if (subgroupElect()) elections++;
                    data[me] = uvec4(gl_SubgroupID, gl_SubgroupInvocationID, gl_NumSubgroups * 100u + gl_SubgroupSize, elections);
                }}"
            ),
        );
        let rounds = |i: u32| i * i % 11;
        for required in [None, Some(4), Some(8)] {
            let data = gpu.storage_buffer(&(0..x * y).map(|i| [rounds(i); 4]).collect::<Vec<_>>());
            dispatch_in_subgroups(&gpu, &spirv, gpu.bindings(&[Storage(data)]), required);
            let size = required.unwrap_or(8);
            let expected = (0..x * y).map(|i: u32| {
                let lost = (i / size * size..i).map(rounds).max().unwrap_or(0);
                [
                    i / size,
                    i % size,
                    (x * y).div_ceil(size) * 100 + size,
                    rounds(i).saturating_sub(lost),
                ]
            });
            assert_eq!(data.read::<[u32; 4]>(), expected.collect::<Vec<_>>(), "{required:?}");
        }
    }
}

pub(super) fn dispatch_in_subgroups(
    gpu: &Gpu,
    spirv: &[u32],
    bindings: Bindings,
    required: Option<u32>,
) {
    let mut size = required.map(|size| {
        vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default()
            .required_subgroup_size(size)
    });
    let stage = gpu.stage(vk::ShaderStageFlags::COMPUTE, spirv);
    let stage = size.as_mut().map_or(stage, |size| stage.push_next(size));
    let info = [vk::ComputePipelineCreateInfo::default().stage(stage).layout(bindings.layout)];
    let created = unsafe { gpu.device.create_compute_pipelines(Default::default(), &info, None) };
    let raw = gpu.own(Ok(created.unwrap()[0]), ash::Device::destroy_pipeline);
    gpu.run(|commands| {
        commands.bind(&Pipeline { raw, bind_point: vk::PipelineBindPoint::COMPUTE, bindings });
        commands.dispatch([1; 3]);
    });
}

/// The NV extension's capabilities and modes have the KHR one's numbers, so only its name differs.
#[test]
fn compute_shaders_take_derivatives_in_quads_and_in_rows() {
    let mut features = vk::PhysicalDeviceComputeShaderDerivativesFeaturesNV::default()
        .compute_derivative_group_quads(true)
        .compute_derivative_group_linear(true);
    // The layer predates the KHR extension.
    let config = Config { validation: false, ..config(&[c"VK_KHR_compute_shader_derivatives"]) };
    let gpu = Gpu::with_features(config, |info| info.push_next(&mut features));
    let image = texture(&gpu, |level, _, _| level);
    for (group, dy) in [("quads", 4.0), ("linear", 2.0)] {
        let nv = glsl(
            "comp",
            &format!(
                "#extension GL_NV_compute_shader_derivatives : require
                layout(local_size_x = 4, local_size_y = 4, derivative_group_{group}NV) in;
                layout(binding = 0) uniform sampler2D image;
                layout(binding = 1) buffer Data {{ vec4 data[]; }};
                void main() {{
                    float i = float(gl_LocalInvocationIndex);
                    data[gl_LocalInvocationIndex] = vec4(dFdxFine(i * i), dFdyFine(i), texture(image, vec2(i / 16.0, 0.0)).x, i);
                }}"
            ),
        );
        for spirv in [under_khr_name(&nv), nv] {
            let data = gpu.storage_buffer(&[[0.0_f32; 4]; 16]);
            gpu.dispatch(&spirv, &[image, Storage(data)], [1; 3]);
            let expected =
                (0..16_u8).map(|i| [f32::from(2 * (i & !1) + 1), dy, f32::log2(dy), i.into()]);
            assert_near(&data.read(), expected);
        }
    }
}

/// Both names, with their terminators, take nine words.
fn under_khr_name(spirv: &[u32]) -> Vec<u32> {
    let (nv, khr) = (b"SPV_NV_compute_shader_derivatives\0", b"SPV_KHR_compute_shader_derivatives");
    let mut bytes = bytemuck::cast_slice(spirv).to_vec();
    let at = bytes.windows(nv.len()).position(|window| window == nv).unwrap();
    bytes[at..at + khr.len()].copy_from_slice(khr);
    shader::words(&bytes)
}

#[test]
fn subgroup_ids_follow_the_index_where_invocations_never_meet() {
    let spirv = glsl12(
        "comp",
        "#extension GL_KHR_shader_subgroup_basic : require
        layout(local_size_x = 30, local_size_y = 10) in;
        layout(binding = 0) buffer Data { uvec2 data[]; };
        void main() { data[gl_LocalInvocationIndex] = uvec2(gl_SubgroupID, gl_SubgroupInvocationID); }",
    );
    let gpu = Gpu::new(config(&[]));
    let data = gpu.storage_buffer(&[[0_u32; 2]; 300]);
    gpu.dispatch(&spirv, &[Storage(data)], [1; 3]);
    assert_eq!(data.read::<[u32; 2]>(), (0..300).map(|i| [i / 8, i % 8]).collect::<Vec<_>>());
}
