//! Loads that the compiler merges, relates or leaves unchecked, as in a network's kernels.

use embla_tests::Resource::Storage;
use embla_tests::{Config, Gpu, vk};

use super::{config, glsl, glsl12};

/// A 16-bit scale and 32 signed bytes, so that every other block starts in mid-word.
const BLOCK_BYTES: usize = 34;

#[test]
fn quantised_blocks_are_read_at_either_alignment() {
    let spirv = glsl12(
        "comp",
        "#extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(local_size_x = 8) in;
        struct Block { int16_t scale; int16_t pairs[16]; };
        layout(binding = 0) readonly buffer Blocks { Block blocks[]; };
        layout(binding = 1) buffer Sums { vec4 sums[]; };
        vec4 four(uint block, uint pair) {
            return vec4(unpack8(blocks[block].pairs[pair]), unpack8(blocks[block].pairs[pair + 1u]));
        }
        void main() {
            uint id = gl_GlobalInvocationID.x;
            vec4 sum = vec4(0.0);
            for (uint step = 0u; step < 3u; step++) {
                uint column = 8u * id + 96u * step, block = column / 32u, pair = column % 32u / 2u;
                sum += (four(block, pair) - 2.0 * four(block, pair + 2u)) * float(blocks[block].scale >> 12);
            }
            sums[id] = sum;
        }",
    );
    let mut v11 = vk::PhysicalDeviceVulkan11Features::default().storage_buffer16_bit_access(true);
    let mut v12 = vk::PhysicalDeviceVulkan12Features::default().shader_int8(true);
    let gpu = Gpu::with_features(config(&[]), |info| info.push_next(&mut v11).push_next(&mut v12));
    let bytes: Vec<i8> = (0..8 * BLOCK_BYTES).map(|n| (n * n * 31 + n * 77) as i8).collect();
    let sums = gpu.storage_buffer(&[[0_f32; 4]; 8]);
    gpu.dispatch(&spirv, &[Storage(gpu.storage_buffer(&bytes)), Storage(sums)], [1; 3]);

    let term = |column: usize, lane: usize| {
        let block = &bytes[column / 32 * BLOCK_BYTES..];
        let weight = |skip: usize| f32::from(block[2 + column % 32 + lane + skip]);
        (weight(0) - 2.0 * weight(4)) * f32::from(block[1] >> 4)
    };
    let sum = |id: usize| {
        [0, 1, 2, 3].map(|lane| (0..3).map(|step| term(8 * id + 96 * step, lane)).sum())
    };
    assert_eq!(sums.read::<[f32; 4]>(), Vec::<[f32; 4]>::from_iter((0..8).map(sum)));
}

#[test]
fn robust_neighbours_are_right_inside_a_buffer_and_harmless_beyond_it() {
    let spirv = glsl(
        "comp",
        "layout(local_size_x = 8) in;
        layout(binding = 0) readonly buffer Data { uint data[]; };
        layout(binding = 1) buffer Starts { uint starts[]; };
        void main() {
            uint start = starts[gl_GlobalInvocationID.x], found = 0u;
            for (uint n = 0u; n < 12u; n++) found |= 1u << data[start + n];
            starts[gl_GlobalInvocationID.x] = found;
        }",
    );
    let gpu = Gpu::with_features(Config { robust_buffer_access: true, ..config(&[]) }, |info| info);
    let whole = gpu.storage_buffer(&Vec::from_iter(0..32_u32));
    let starts = gpu.storage_buffer(&[0_u32, 4, 5, 15, 16, u32::MAX, 0x4000_0001, 0x2000_0000]);
    gpu.dispatch(&spirv, &[Storage(gpu.alias(whole, 0..64)), Storage(starts)], [1; 3]);
    let found = starts.read::<u32>();
    assert_eq!(found[..3], [0x0fff, 0xfff0, 0xffe0]);
    assert!(found.iter().all(|found| found >> 16 == 0), "{found:x?}");
}
