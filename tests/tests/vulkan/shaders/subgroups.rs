//! Subgroup operations, in each stage.

use embla_tests::Resource::Storage;
use embla_tests::{Gpu, shader, vk};

use super::workgroups::dispatch_in_subgroups;
use super::{assert_near, config, draw_floats, glsl12, pixels};

const EXTENSIONS: &str = "#extension GL_KHR_shader_subgroup_vote : require
    #extension GL_KHR_shader_subgroup_ballot : require
    #extension GL_KHR_shader_subgroup_arithmetic : require
    #extension GL_KHR_shader_subgroup_shuffle : require
    #extension GL_KHR_shader_subgroup_clustered : require";

#[test]
fn a_compute_shaders_operations_see_the_active_invocations() {
    let mut features =
        vk::PhysicalDeviceSubgroupSizeControlFeatures::default().subgroup_size_control(true);
    let config = config(&[ash::ext::subgroup_size_control::NAME]);
    let gpu = Gpu::with_features(config, |info| info.push_next(&mut features));
    // A thread has part of a subgroup, one, or several.
    for (count, size, least) in [(5, 8, 0), (8, 8, 0), (64, 4, 9), (1024, 8, 0), (1024, 4, 9)] {
        let condition = if least == 0 { "true".into() } else { format!("own >= {least}u") };
        let source = format!(
            "{EXTENSIONS}
            layout(local_size_x = {count}) in;
            layout(binding = 0) buffer Data {{ uint data[][8]; }};
            shared uint inputs[{count}];
            void main() {{
                uint me = gl_LocalInvocationIndex;
                inputs[{count}u - 1u - me] = data[{count}u - 1u - me][0];
                barrier();
                uint own = inputs[me];
                if ({condition}) data[me] = uint[](
                    subgroupAdd(own), subgroupExclusiveAdd(own), subgroupInclusiveMax(own),
                    subgroupClusteredXor(own, 2u), subgroupBallot(own > 15u).x,
                    subgroupBroadcastFirst(own), uint(subgroupAny(own == 20u)),
                    subgroupShuffle(own, subgroupBallotFindMSB(subgroupBallot(true))));
            }}"
        );
        let input = |i: u32| i * i % 31;
        let data = gpu.storage_buffer(&(0..count).map(|i| [input(i); 8]).collect::<Vec<_>>());
        let bindings = gpu.bindings(&[Storage(data)]);
        dispatch_in_subgroups(&gpu, &glsl12("comp", &source), bindings, Some(size));
        let expected = (0..count).map(|me| {
            let first = me / size * size;
            let active = (first..count.min(first + size)).filter(|&i| input(i) >= least);
            let values = |counts: &dyn Fn(u32) -> bool| -> Vec<u32> {
                active.clone().filter(|&i| counts(i)).map(input).collect()
            };
            let all = values(&|_| true);
            if input(me) < least {
                return [input(me); 8];
            }
            [
                all.iter().sum(),
                values(&|i| i < me).iter().sum(),
                values(&|i| i <= me).into_iter().max().unwrap(),
                values(&|i| i / 2 == me / 2).iter().fold(0, |bits, value| bits ^ value),
                active.clone().map(|i| u32::from(input(i) > 15) << (i - first)).sum(),
                all[0],
                all.contains(&20).into(),
                all[all.len() - 1],
            ]
        });
        assert_eq!(data.read::<[u32; 8]>(), expected.collect::<Vec<_>>(), "{count} by {size}");
    }
}

#[test]
fn a_memory_barrier_keeps_a_subgroup_in_step() {
    let source = format!(
        "{EXTENSIONS}
        layout(local_size_x = 16) in;
        layout(binding = 0) buffer Data {{ uint data[]; }};
        shared uint words[16];
        void main() {{
            uint me = gl_LocalInvocationIndex;
            words[me] = me * me;
            subgroupMemoryBarrierShared();
            data[me] = words[me ^ 7u];
        }}"
    );
    let gpu = Gpu::new(config(&[]));
    let data = gpu.storage_buffer(&[0_u32; 16]);
    gpu.dispatch(&glsl12("comp", &source), &[Storage(data)], [1; 3]);
    assert_eq!(data.read::<u32>(), (0..16_u32).map(|me| (me ^ 7).pow(2)).collect::<Vec<_>>());
}

/// The loop is how programs make a value uniform, and ends only if each finds itself first in turn.
#[test]
fn a_fragment_is_alone_at_its_place_in_the_quad() {
    let source = format!(
        "{EXTENSIONS}
        layout(location = 0) out vec4 color;
        void main() {{
            uint own = uint(gl_FragCoord.x);
            uvec4 peers;
            while (true) {{
                uint first = subgroupBroadcastFirst(own);
                peers = subgroupBallot(first == own);
                if (first == own) break;
            }}
            float slope = dFdx(subgroupMax(gl_FragCoord.x) * 3.0);
            color = vec4(gl_SubgroupInvocationID, peers.x, slope, subgroupExclusiveMul(own + 2u));
        }}"
    );
    let gpu = Gpu::new(config(&[]));
    let vertex = shader::glsl("vert", shader::FULL_SCREEN);
    let picture = draw_floats(&gpu, &vertex, &glsl12("frag", &source), &[]);
    let places = pixels().map(|[x, y]| x % 2.0 + y % 2.0 * 2.0);
    assert_near(&picture, places.map(|place| [place, place.exp2(), 3.0, 1.0]));
}

#[test]
fn a_vertex_is_alone() {
    let vertex = format!(
        "{EXTENSIONS}
        layout(location = 0) flat out vec4 seen;
        void main() {{
            gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0, 0.0, 1.0);
            subgroupBarrier();
            seen = vec4(subgroupAdd(gl_VertexIndex + 5), subgroupBallot(true).x, subgroupElect(), gl_SubgroupSize);
        }}"
    );
    let fragment = "layout(location = 0) flat in vec4 seen;
        layout(location = 0) out vec4 color;
        void main() { color = seen; }";
    let gpu = Gpu::new(config(&[]));
    let picture = draw_floats(&gpu, &glsl12("vert", &vertex), &glsl12("frag", fragment), &[]);
    assert_near(&picture, pixels().map(|_| [5.0, 1.0, 1.0, 8.0]));
}
