//! Compute shaders, against the same calculation on the CPU.

use embla_tests::Resource::{Storage, Uniform};
use embla_tests::{Gpu, shader};

fn scrambled(count: u32, seed: u32) -> Vec<u32> {
    (0..count).map(|i| (i ^ seed).wrapping_mul(0x9e37_79b9).rotate_left(i % 31)).collect()
}

#[test]
fn integer_arithmetic_over_several_buffers() {
    let spirv = shader::glsl(
        "comp",
        "#version 450
        layout(local_size_x = 32) in;
        layout(binding = 0) readonly buffer A { uint a[]; };
        layout(binding = 1) readonly buffer B { uint b[]; };
        layout(binding = 2) writeonly buffer Unsigned { uvec4 unsigned_out[]; };
        layout(binding = 3) writeonly buffer Signed { ivec4 signed_out[]; };
        void main() {
            uint i = gl_GlobalInvocationID.x, x = a[i], y = b[i], d = (y >> (i & 31u)) | 1u;
            unsigned_out[i] = uvec4(x * y + 7u, x / d, x % d, (x << (y & 31u)) ^ ~y);
            int s = int(x), t = int(y);
            signed_out[i] = ivec4(s - t, s >> (t & 31), min(s, t), s / (t >> 20 | 2));
        }",
    );
    let gpu = Gpu::embla();
    let (a, b) = (scrambled(256, 1), scrambled(256, 0xfeed));
    let (unsigned, signed) =
        (gpu.storage_buffer(&[[0_u32; 4]; 256]), gpu.storage_buffer(&[[0_i32; 4]; 256]));
    gpu.dispatch(
        &spirv,
        &[gpu.storage_buffer(&a), gpu.storage_buffer(&b), unsigned, signed].map(Storage),
        [8, 1, 1],
    );

    let (unsigned, signed) = (unsigned.read::<[u32; 4]>(), signed.read::<[i32; 4]>());
    for (i, (&x, &y)) in a.iter().zip(&b).enumerate() {
        let (d, s, t) = ((y >> (i & 31)) | 1, x.cast_signed(), y.cast_signed());
        let product = x.wrapping_mul(y).wrapping_add(7);
        assert_eq!(unsigned[i], [product, x / d, x % d, (x << (y & 31)) ^ !y], "{x:#x}, {y:#x}");
        assert_eq!(signed[i], [s.wrapping_sub(t), s >> (t & 31), s.min(t), s / (t >> 20 | 2)]);
    }
}

/// Vulkan rounds these operations correctly, and `precise` forbids fusing them.
#[test]
fn float_arithmetic_is_exact() {
    let spirv = shader::glsl(
        "comp",
        "#version 450
        layout(local_size_x = 16) in;
        layout(binding = 0) uniform Scale { vec4 scale; };
        layout(binding = 1) buffer Data { vec4 data[]; };
        void main() {
            vec4 v = data[gl_GlobalInvocationID.x];
            precise vec4 r = vec4(v.x + v.y, v.z * v.w - v.x, floor(v.y), max(abs(v.z), -v.w)) * scale;
            data[gl_GlobalInvocationID.x] = r;
        }",
    );
    let gpu = Gpu::embla();
    let input: Vec<f32> = scrambled(256, 5).iter().map(|&bits| bits as i32 as f32 * 1e-7).collect();
    let (scale, data) = ([1.5_f32, -0.3, 7.0, 1e-3], gpu.storage_buffer(&input));
    gpu.dispatch(&spirv, &[Uniform(gpu.uniform_buffer(&scale)), Storage(data)], [4, 1, 1]);

    let expected = input.as_chunks().0.iter().map(|&[x, y, z, w]| {
        let parts = [x + y, z * w - x, y.floor(), z.abs().max(-w)];
        [0, 1, 2, 3].map(|i| parts[i] * scale[i])
    });
    assert_eq!(data.read::<[f32; 4]>(), expected.collect::<Vec<_>>());
}

/// Sums `count` vectors of a table from `first` on, if the table's first word says so.
fn sum_of_table(first: usize, count: usize) -> Vec<u32> {
    let source = format!(
        "#version 450
        layout(local_size_x = 4) in;
        layout(binding = 0) uniform Table {{ uvec4 table[1024]; }};
        layout(binding = 1) buffer Sums {{ uvec4 sums[]; }};
        void main() {{
            uint i = gl_GlobalInvocationID.x;
            sums[i] = table[i];
            if (table[0].x != 0u)
                for (uint n = 0u; n < {count}u; n++) sums[i] += table[{first}u + n] * (i + n);
        }}"
    );
    shader::glsl("comp", &source)
}

#[test]
fn a_uniform_buffer_reads_the_same_from_registers_and_from_memory() {
    let gpu = Gpu::embla();
    let table = scrambled(4096, 3);
    for (first, count) in [(0, 1), (0, 8), (5, 16), (700, 24)] {
        let sums = gpu.storage_buffer(&[0_u32; 16]);
        let resources = [Uniform(gpu.uniform_buffer(&table)), Storage(sums)];
        gpu.dispatch(&sum_of_table(first, count), &resources, [1; 3]);
        let expected = (0..16).map(|word| {
            let term =
                |n: usize| table[4 * (first + n) + word % 4].wrapping_mul((word / 4 + n) as u32);
            (0..count).map(term).fold(table[word], u32::wrapping_add)
        });
        assert_eq!(sums.read::<u32>(), expected.collect::<Vec<_>>(), "{count} from {first}");
    }
}

/// Only what a shader really reads has to lie in the bound range.
#[test]
fn a_uniform_buffer_may_end_before_what_is_never_read() {
    let gpu = Gpu::embla();
    let just_short_of_a_page: Vec<u32> = (0..1008).collect();
    for first in [250, 1000] {
        let sums = gpu.storage_buffer(&[0_u32; 16]);
        let resources = [Uniform(gpu.uniform_buffer(&just_short_of_a_page)), Storage(sums)];
        gpu.dispatch(&sum_of_table(first, 16), &resources, [1; 3]);
        assert_eq!(sums.read::<u32>(), just_short_of_a_page[..16]);
    }
}

#[test]
fn loops_and_calls_diverge() {
    let spirv = shader::glsl(
        "comp",
        "#version 450
        layout(local_size_x = 64) in;
        layout(push_constant) uniform Limit { uint limit; };
        layout(binding = 0) buffer Steps { uint steps[]; };
        uint next(uint n) {
            if ((n & 1u) == 0u) return n >> 1;
            return 3u * n + 1u;
        }
        void main() {
            uint count = 0u;
            for (uint n = gl_GlobalInvocationID.x + 1u; n != 1u; n = next(n)) {
                if (++count == limit) break;
            }
            steps[gl_GlobalInvocationID.x] = count;
        }",
    );
    let gpu = Gpu::embla();
    let steps = gpu.storage_buffer(&[u32::MAX; 640]);
    let pipeline = gpu.compute_pipeline(&spirv, gpu.bindings(&[Storage(steps)]));
    gpu.run(|commands| {
        commands.bind(&pipeline);
        commands.push(&pipeline, &[100_u32]);
        commands.dispatch([10, 1, 1]);
    });

    let next = |&n: &u32| Some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
    let collatz = |start| std::iter::successors(Some(start), next).take_while(|&n| n != 1).count();
    let expected: Vec<u32> = (1..=640).map(|start| collatz(start).min(100) as u32).collect();
    assert_eq!(steps.read::<u32>(), expected);
}

#[test]
fn many_workgroups_each_run_once_with_their_own_ids() {
    let spirv = shader::glsl(
        "comp",
        "#version 450
        layout(local_size_x = 3, local_size_y = 2, local_size_z = 2) in;
        layout(binding = 0) buffer Cells { uvec2 cells[]; };
        void main() {
            uvec3 size = gl_NumWorkGroups * gl_WorkGroupSize, id = gl_GlobalInvocationID;
            uint group = gl_WorkGroupID.x | gl_WorkGroupID.y << 8 | gl_WorkGroupID.z << 16;
            cells[(id.z * size.y + id.y) * size.x + id.x] += uvec2(group, gl_LocalInvocationIndex);
        }",
    );
    let gpu = Gpu::embla();
    let [width, height, depth] = [37 * 3, 11 * 2, 5 * 2];
    let cells = gpu.storage_buffer(&vec![[1_u32; 2]; (width * height * depth) as usize]);
    gpu.dispatch(&spirv, &[Storage(cells)], [37, 11, 5]);

    for (cell, index) in cells.read::<[u32; 2]>().into_iter().zip(0..) {
        let [x, y, z]: [u32; 3] = [index % width, index / width % height, index / width / height];
        let group = (x / 3) | (y / 2) << 8 | (z / 2) << 16;
        assert_eq!(cell, [1 + group, 1 + x % 3 + y % 2 * 3 + z % 2 * 6], "at {x}, {y}, {z}");
    }
}
