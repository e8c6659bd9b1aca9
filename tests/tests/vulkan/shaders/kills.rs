//! Sampling and derivatives after part of a quad is killed.

use embla_tests::Resource::{Storage, Uniform};
use embla_tests::{Gpu, shader, vk};

use super::textures::texture;
use super::{assert_near, config, draw_floats, glsl12, pixels};

/// A pixel of every quad is killed.
fn is_killed([x, y]: [f32; 2]) -> bool {
    (x + y) % 3.0 == 0.0
}

/// Runs `body`, as glslang and as `spirv-opt` leave it. It must kill where `dies` holds, and
/// elsewhere set `level` from `image` at `uv`, which is level 2, and add one to `count`.
fn assert_level_survives(body: &str) {
    let mut features = vk::PhysicalDeviceVulkan12Features::default().buffer_device_address(true);
    let gpu = Gpu::with_features(config(&[]), |info| info.push_next(&mut features));
    let fragment = glsl12(
        "frag",
        &format!(
            "#extension GL_EXT_buffer_reference : require
            #extension GL_EXT_buffer_reference_uvec2 : require
            layout(binding = 0) uniform sampler2D image;
            layout(binding = 1) buffer Data {{ uint count, three; float ones[]; }};
            layout(binding = 2) uniform Table {{ vec4 table[4]; }};
            layout(buffer_reference) buffer Pointer {{ float value; }};
            layout(location = 0) in vec2 uv;
            layout(location = 0) out vec4 color;
            void kill() {{ discard; }}
            float alive(bool dies) {{ if (dies) kill(); return 1.0; }}
            void main() {{
                bool dies = int(gl_FragCoord.x + gl_FragCoord.y - 1.0) % 3 == 0;
                float level = 0.0;
                {body}
                color = vec4(level, 0.0, 0.0, 1.0);
            }}"
        ),
    );
    let (vertex, image) =
        (shader::glsl("vert", shader::FULL_SCREEN), texture(&gpu, |level, _, _| level));
    for fragment in [shader::optimized(&fragment), fragment] {
        let one = 1_f32.to_bits();
        let (data, table) =
            (gpu.storage_buffer(&[0, 3, one, one]), gpu.uniform_buffer(&[1_f32; 16]));
        let picture =
            draw_floats(&gpu, &vertex, &fragment, &[image, Storage(data), Uniform(table)]);
        let color = |pixel| if is_killed(pixel) { [0.0; 4] } else { [2.0, 0.0, 0.0, 1.0] };
        assert_near(&picture, pixels().map(color));
        assert_eq!(
            data.read::<u32>()[0] as usize,
            pixels().filter(|&pixel| !is_killed(pixel)).count()
        );
    }
}

#[test]
fn a_killed_invocation_helps_its_neighbours_and_stores_nothing() {
    assert_level_survives("if (dies) discard; atomicAdd(count, 1u); level = texture(image, uv).x;");
    assert_level_survives("if (dies) discard; level = dFdx(uv.x) * 8.0; atomicAdd(count, 1u);");
    assert_level_survives(
        "if (dies) kill(); atomicAdd(count, 1u); level = texture(image, uv * ones[1]).x;",
    );
    assert_level_survives(
        "level = alive(dies); atomicAdd(count, 1u); level *= texture(image, uv).x;",
    );
}

#[test]
fn a_kill_in_a_loop_helps_in_later_rounds() {
    assert_level_survives(
        "for (uint i = 0u; i < three; i++) {
            level += texture(image, uv + float(i)).x / 3.0;
            if (dies) discard;
        }
        atomicAdd(count, 1u);",
    );
}

#[test]
fn loops_that_only_a_kill_would_end_still_end() {
    assert_level_survives(
        "for (uint i = 0u; dies || i < three; i++) if (i == 7u) discard;
        atomicAdd(count, 1u);
        level = texture(image, uv).x;",
    );
    assert_level_survives(
        "if (dies) discard;
        uint rounds = dies ? ~0u : three, sum = 0u;
        for (uint i = 0u; i < rounds; i++) for (uint j = 0u; j < rounds; j++) sum += i ^ j;
        atomicAdd(count, sum / 12u);
        level = texture(image, uv).x;",
    );
}

#[test]
fn loads_that_a_kill_guards_do_not_fault() {
    assert_level_survives(
        "uint index = dies ? 0x1234567u * three : 1u;
        if (index > 1u) discard;
        float product = ones[index] * table[index].x + texelFetch(image, ivec2(index), 0).x;
        uvec2 nowhere = uvec2(three * 64u, 0u);
        if (index > three) product += Pointer(nowhere).value;
        level = texture(image, uv).x * product;
        atomicAdd(count, 1u);",
    );
}
