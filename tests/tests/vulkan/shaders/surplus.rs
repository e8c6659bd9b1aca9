//! Accesses beyond a buffer's range, shared memory or an array.

use embla_tests::Resource::{Array, Storage, StorageTexels, Uniform};
use embla_tests::{Buffer, BufferUsage, Config, Gpu, GraphicsDesc, vk};

use super::{config, draw, glsl, glsl12};

const UNTOUCHED: u8 = 0xee;
const WHOLE_BYTES: usize = 256;

fn robust() -> Gpu {
    let mut v11 = vk::PhysicalDeviceVulkan11Features::default().storage_buffer16_bit_access(true);
    let mut v12 = vk::PhysicalDeviceVulkan12Features::default().storage_buffer8_bit_access(true);
    let config = Config { robust_buffer_access: true, ..config(&[]) };
    Gpu::with_features(config, |info| info.push_next(&mut v11).push_next(&mut v12))
}

/// A buffer of `bytes`, and the larger one that it starts.
fn range(gpu: &Gpu, bytes: usize) -> [Buffer<'_>; 2] {
    let usage = BufferUsage::STORAGE_BUFFER | BufferUsage::STORAGE_TEXEL_BUFFER;
    let whole = gpu.buffer(usage, &[UNTOUCHED; WHOLE_BYTES]);
    [gpu.alias(whole, 0..bytes), whole]
}

/// What a buffer from [`range`] holds once its first bytes are written.
fn starting_with(bytes: impl IntoIterator<Item = u8>) -> Vec<u8> {
    bytes.into_iter().chain(std::iter::repeat(UNTOUCHED)).take(WHOLE_BYTES).collect()
}

fn words(words: impl IntoIterator<Item = u32>) -> Vec<u8> {
    starting_with(words.into_iter().flat_map(u32::to_le_bytes))
}

#[test]
fn stores_of_every_width_write_just_the_lanes_in_range() {
    let gpu = robust();
    let types = [
        ("uint8_t", "uint", 1, 1),
        ("u8vec4", "uvec4", 1, 4),
        ("uint16_t", "uint", 2, 1),
        ("u16vec2", "uvec2", 2, 2),
        ("uint", "uint", 4, 1),
        ("uvec4", "uvec4", 4, 4),
        ("u64vec2", "uvec2", 8, 2),
    ];
    for (ty, wide, lane_bytes, lanes) in types {
        let spirv = glsl12(
            "comp",
            &format!(
                "#extension GL_EXT_shader_8bit_storage : require
                #extension GL_EXT_shader_16bit_storage : require
                #extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
                layout(local_size_x = 64) in;
                layout(binding = 0) buffer Data {{ {ty} data[]; }};
                void main() {{
                    uint i = gl_GlobalInvocationID.x;
                    data[i] = {ty}({wide}(uvec4(1, 2, 3, 4) + i * {lanes}u));
                }}"
            ),
        );
        for bytes in [1, 3, 6, 16, 27, 44, 57] {
            let [data, whole] = range(&gpu, bytes);
            gpu.dispatch(&spirv, &[Storage(data)], [2, 1, 1]);
            let lane = |number: usize| (number as u64).to_le_bytes().into_iter().take(lane_bytes);
            let expected = starting_with((1..=bytes / lane_bytes).flat_map(lane));
            assert_eq!(whole.read::<u8>(), expected, "{ty} in {bytes} bytes");
        }
    }
}

#[test]
fn neighbouring_stores_are_checked_apart_in_whichever_buffer_they_name() {
    let spirv = glsl(
        "comp",
        "layout(binding = 0) buffer Data { uint data[]; } buffers[2];
        void main() {
            for (uint i = 0u; i < 8u; i++) buffers[gl_WorkGroupID.x].data[i] = i;
        }",
    );
    let gpu = robust();
    let [[short, short_whole], [long, long_whole]] = [12, 20].map(|bytes| range(&gpu, bytes));
    gpu.dispatch(&spirv, &[Array(&[Storage(short), Storage(long)])], [2, 1, 1]);
    assert_eq!([short_whole.read::<u8>(), long_whole.read()], [words(0..3), words(0..5)]);
}

#[test]
fn no_index_wraps_round_into_the_range() {
    let spirv = glsl(
        "comp",
        "layout(binding = 0) buffer Data { uvec4 header; uint data[]; };
        layout(binding = 1) buffer Indices { uint indices[]; };
        void main() {
            uint i = indices[gl_WorkGroupID.x];
            data[i] = 7u;
            atomicAdd(data[i], 1u);
            data[0x40000002] = 9u;
        }",
    );
    let gpu = robust();
    let [data, whole] = range(&gpu, 32);
    let indices = [0, u32::MAX, u32::MAX - 3, 0x4000_0001, 0x8000_0003, 0x3fff_ffff, 0x2000_0000];
    gpu.dispatch(&spirv, &[Storage(data), Storage(gpu.storage_buffer(&indices))], [7, 1, 1]);
    assert_eq!(whole.read::<u8>(), words([0xeeee_eeee; 4].into_iter().chain([8])));
}

#[test]
fn surplus_atomics_do_nothing_and_loops_that_retry_them_end() {
    let spirv = glsl(
        "comp",
        "layout(local_size_x = 32) in;
        layout(binding = 0) buffer Data { uint data[]; };
        layout(binding = 1, r32ui) uniform uimageBuffer texels;
        void main() {
            uint i = gl_GlobalInvocationID.x, old;
            atomicExchange(data[i], i);
            atomicAdd(data[i], 100u);
            do old = data[i]; while (atomicCompSwap(data[i], old, old * 2u) != old);
            imageStore(texels, int(i), uvec4(i));
            imageStore(texels, int(i + 65536u), uvec4(0));
            imageAtomicAdd(texels, int(i), 100u);
            while (imageAtomicCompSwap(texels, int(i), i + 100u, i * 2u + 200u) != i + 100u);
        }",
    );
    let gpu = robust();
    let [[data, data_whole], [texels, texels_whole]] = [20; 2].map(|bytes| range(&gpu, bytes));
    let view = vk::BufferViewCreateInfo::default().buffer(texels.raw).range(vk::WHOLE_SIZE);
    let view = unsafe { gpu.device.create_buffer_view(&view.format(vk::Format::R32_UINT), None) };
    let view = gpu.own(view, ash::Device::destroy_buffer_view);
    gpu.dispatch(&spirv, &[Storage(data), StorageTexels(view)], [1; 3]);
    let expected = words((0..5).map(|i| 2 * i + 200));
    assert_eq!([data_whole.read::<u8>(), texels_whole.read()], [expected.clone(), expected]);
}

#[test]
fn vertex_and_fragment_shaders_drop_surplus_stores_too() {
    let vertex = glsl(
        "vert",
        "layout(binding = 0) buffer Data { uint data[]; };
        void main() {
            data[gl_VertexIndex] = gl_VertexIndex;
            gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0, 0.0, 1.0);
        }",
    );
    let fragment = glsl(
        "frag",
        "layout(binding = 1) buffer Data { uint data[]; };
        layout(location = 0) out vec4 color;
        void main() {
            uint i = uint(gl_FragCoord.y) * 4u + uint(gl_FragCoord.x);
            data[i] = i;
            color = vec4(0.0);
        }",
    );
    let gpu = robust();
    let [[vertices, vertices_whole], [pixels, pixels_whole]] =
        [8, 36].map(|bytes| range(&gpu, bytes));
    let (desc, resources) =
        (GraphicsDesc::new(&vertex, &fragment), [Storage(vertices), Storage(pixels)]);
    draw::<u32>(&gpu, vk::Format::R8G8B8A8_UNORM, desc, &resources, |_| {});
    assert_eq!([vertices_whole.read::<u8>(), pixels_whole.read()], [words(0..2), words(0..9)]);
}

/// Vulkan leaves these undefined even with robust access.
#[test]
fn surplus_stores_to_shared_memory_and_arrays_spoil_no_element() {
    let spirv = glsl(
        "comp",
        "layout(local_size_x = 16) in;
        layout(binding = 0) buffer Data { uint count; uvec4 data[]; };
        shared uint together[10];
        void main() {
            uint me = gl_LocalInvocationIndex, many[10], one[1], unrolled[3], old;
            together[me] = me;
            atomicAdd(together[me], 100u);
            do old = together[me]; while (atomicCompSwap(together[me], old, old * 2u) != old);
            for (uint i = 0u; i < count; i++) many[i] = one[i] = i + 1u;
            for (uint i = 0u; i < 5u; i++) unrolled[i] = i;
            barrier();
            data[me] = uvec4(together[me % 10u], many[me % 10u], one[0], unrolled[2]);
        }",
    );
    let gpu = Gpu::embla();
    let data = gpu.storage_buffer(&[[16_u32; 4]; 17]);
    gpu.dispatch(&spirv, &[Storage(data)], [1; 3]);
    let expected: Vec<_> = (0..16).map(|me| [me % 10 * 2 + 200, me % 10 + 1, 1, 2]).collect();
    assert_eq!(data.read::<[u32; 4]>()[1..], expected);
}

/// Vulkan allows zero, or any value from within the range.
#[test]
fn loads_beyond_a_short_uniform_buffer_find_nothing_outside_it() {
    let gpu = robust();
    let whole = gpu.uniform_buffer(&[[5_u32; 4], [0xbad; 4], [0xbad; 4], [0xbad; 4], [0xbad; 4]]);
    let found = gpu.storage_buffer(&[1_u32; 4]);
    let source = "#version 450
        layout(binding = 0) uniform Block { uvec4 near; uvec4 far; uvec4 list[3]; };
        layout(binding = 1) buffer Found { uint words[4]; };
        void main() { words = uint[](near.w, far.x, list[words[0]].y, list[words[1] << 28].z); }";
    let resources = [Uniform(gpu.alias(whole, 0..16)), Storage(found)];
    gpu.dispatch(&embla_tests::shader::glsl("comp", source), &resources, [1; 3]);
    let words = found.read::<u32>();
    assert!(words[0] == 5 && words.iter().all(|word| [0, 5].contains(word)), "{words:?}");
}
