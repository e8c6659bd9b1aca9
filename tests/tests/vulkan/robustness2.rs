//! Zeros beyond a buffer's range, and from descriptors that are null or were never written.

use embla_tests::Resource::{Storage, Texture, Uniform};
use embla_tests::{Bindings, Config, Gpu, GraphicsDesc, ImageDesc, Load, shader, vk};

use crate::passes::COVER;

fn gpu(is_exact: bool) -> Gpu {
    let device_extensions = &[ash::ext::robustness2::NAME];
    let config =
        Config { api_version: vk::API_VERSION_1_2, device_extensions, ..Config::default() };
    let mut features = vk::PhysicalDeviceRobustness2FeaturesEXT::default()
        .robust_buffer_access2(is_exact)
        .robust_image_access2(is_exact)
        .null_descriptor(true);
    Gpu::with_features(Config { robust_buffer_access: is_exact, ..config }, |info| {
        info.push_next(&mut features)
    })
}

fn make_null(gpu: &Gpu, bindings: Bindings, binding: u32, ty: vk::DescriptorType) {
    let buffer = [vk::DescriptorBufferInfo::default().range(vk::WHOLE_SIZE)];
    let image = [vk::DescriptorImageInfo::default().sampler(gpu.sampler(&Default::default()))];
    let write = vk::WriteDescriptorSet::default().dst_set(bindings.set).dst_binding(binding);
    let write = write.descriptor_type(ty).buffer_info(&buffer).image_info(&image);
    unsafe { gpu.device.update_descriptor_sets(&[write], &[]) };
}

#[test]
fn each_lane_beyond_a_range_is_zero() {
    let source = "#version 450
        layout(local_size_x = 4) in;
        layout(binding = 0) buffer In { uvec4 stored[]; };
        layout(binding = 1) uniform Table { uvec4 listed[4]; };
        layout(binding = 2) buffer Out { uvec4 results[]; };
        void main() {
            uint n = gl_LocalInvocationIndex;
            results[n] = stored[n] + 100u * listed[n];
        }";
    let gpu = gpu(true);
    let words = Vec::from_iter(1..=16_u32);
    let stored = gpu.alias(gpu.storage_buffer(&words), 0..24);
    let listed = gpu.alias(gpu.uniform_buffer(&words), 0..48);
    let results = gpu.storage_buffer(&[7_u32; 16]);
    gpu.dispatch(
        &shader::glsl("comp", source),
        &[Storage(stored), Uniform(listed), Storage(results)],
        [1; 3],
    );
    let expected = words.iter().map(|&n| u32::from(n <= 6) * n + u32::from(n <= 12) * 100 * n);
    assert_eq!(results.read::<u32>(), Vec::from_iter(expected));
}

#[test]
fn a_texel_outside_an_image_has_the_alpha_that_its_format_lacks() {
    let source = "#version 450
        layout(binding = 0) uniform usampler2D narrow;
        layout(binding = 1) uniform usampler2D wide;
        layout(binding = 2) buffer Out { uvec4 results[2]; };
        void main() {
            results = uvec4[](texelFetch(narrow, ivec2(9), 0), texelFetch(wide, ivec2(9), 0));
        }";
    let gpu = gpu(true);
    let [narrow, wide] = [vk::Format::R32_UINT, vk::Format::R8G8B8A8_UINT].map(|format| {
        Texture(gpu.image(ImageDesc::texture(format, 2, 2)).view, gpu.sampler(&Default::default()))
    });
    let results = gpu.storage_buffer(&[7_u32; 8]);
    gpu.dispatch(&shader::glsl("comp", source), &[narrow, wide, Storage(results)], [1; 3]);
    assert_eq!(results.read::<u32>(), [0, 0, 0, 1, 0, 0, 0, 0]);
}

/// The same pipelines run first with real descriptors, and neither device checks by default.
#[test]
fn null_descriptors_give_zeros_and_drop_stores() {
    let body = "#version 450
        layout(binding = 0) buffer Far { uint far[]; };
        layout(binding = 1) uniform usampler2D image;
        layout(binding = 2) buffer Out { uint at; uint sum; };
        void main() {
            far[at + 1u] = 5u;
            sum = far[at] + texelFetch(image, ivec2(1), 0).x + textureLod(image, vec2(0.5), 0.0).x;
        }";
    let gpu = gpu(false);
    let image = gpu.image(ImageDesc::texture(vk::Format::R32_UINT, 2, 2));
    gpu.upload(&image, 0, &[10_u32; 4]);
    let (far, out) = (gpu.storage_buffer(&[3_u32; 4096]), gpu.storage_buffer(&[4000_u32, 9]));
    let bindings = gpu.bindings(&[
        Storage(far),
        Texture(image.view, gpu.sampler(&Default::default())),
        Storage(out),
    ]);
    let target = gpu.image(ImageDesc::target(vk::Format::R8_UNORM, 1, 1));
    let pass = gpu.pass(&[(&target, Load::Color([0.0; 4]))]);
    let (vertex, fragment) = (shader::glsl("vert", COVER), shader::glsl("frag", body));
    let desc = GraphicsDesc { target: Default::default(), ..GraphicsDesc::new(&vertex, &fragment) };
    let draw = gpu.graphics_pipeline(&pass, bindings, desc);
    let compute = gpu.compute_pipeline(&shader::glsl("comp", body), bindings);
    let sums = || {
        [compute, draw].map(|pipeline| {
            out.write(&[4000_u32, 9]);
            gpu.run(|commands| {
                commands.bind(&pipeline);
                match pipeline.bind_point {
                    vk::PipelineBindPoint::COMPUTE => commands.dispatch([1; 3]),
                    _ => commands.render(&pass, || commands.draw(3)),
                }
            });
            out.read::<u32>()[1]
        })
    };
    assert_eq!(sums(), [23; 2]);
    make_null(&gpu, bindings, 1, vk::DescriptorType::COMBINED_IMAGE_SAMPLER);
    assert_eq!(sums(), [3; 2]);
    make_null(&gpu, bindings, 0, vk::DescriptorType::STORAGE_BUFFER);
    assert_eq!(sums(), [0; 2]);
}

#[test]
fn a_null_view_may_come_with_a_null_sampler() {
    let source = "#version 450
        layout(binding = 0) uniform usampler2D image;
        layout(binding = 1) buffer Out { uvec4 texel; };
        void main() { texel = textureLod(image, vec2(0.5), 0.0); }";
    // Vulkan forbids it.
    let gpu = Gpu::new(Config { validation: false, ..Config::default() });
    let texel = gpu.storage_buffer(&[7_u32; 4]);
    let nothing = Texture(vk::ImageView::null(), vk::Sampler::null());
    gpu.dispatch(&shader::glsl("comp", source), &[nothing, Storage(texel)], [1; 3]);
    assert_eq!(texel.read::<u32>(), [0; 4]);
}

#[test]
fn indices_beyond_their_buffer_are_zero() {
    let vertex = "#version 450
        void main() {
            gl_Position = vec4((gl_VertexIndex + 0.5) / 2.0 - 1.0, 0.0, 0.0, 1.0);
            gl_PointSize = 1.0;
        }";
    let fragment = "#version 450\nlayout(location = 0) out uint one; void main() { one = 1u; }";
    let (vertex, fragment) = (shader::glsl("vert", vertex), shader::glsl("frag", fragment));
    let gpu = gpu(true);
    let target = gpu.image(ImageDesc::target(vk::Format::R32_UINT, 4, 1));
    let pass = gpu.pass(&[(&target, Load::Color([0.0; 4]))]);
    let mut desc = GraphicsDesc::new(&vertex, &fragment);
    desc.assembly.topology = vk::PrimitiveTopology::POINT_LIST;
    let pipeline = gpu.graphics_pipeline(&pass, gpu.bindings(&[]), desc);
    let indices = gpu.alias(gpu.index_buffer(&[1_u32, 3, 2, 2]), 0..8);
    gpu.run(|commands| {
        commands.render(&pass, || unsafe {
            commands.bind(&pipeline);
            gpu.device.cmd_bind_index_buffer(commands.raw, indices.raw, 0, vk::IndexType::UINT32);
            gpu.device.cmd_draw_indexed(commands.raw, 3, 1, 1, 0, 0);
        });
    });
    assert_eq!(gpu.download::<u32>(&target, 0), [1, 0, 0, 1]);
}
