//! Helper invocations and demotion.

use embla_tests::Resource::Storage;
use embla_tests::{Gpu, shader, vk};

use super::{assert_near, config, draw_floats, glsl, pixels};

#[test]
fn demoted_invocations_give_derivatives_but_no_stores_or_colour() {
    let mut feature = vk::PhysicalDeviceShaderDemoteToHelperInvocationFeatures::default()
        .shader_demote_to_helper_invocation(true);
    let config = config(&[ash::ext::shader_demote_to_helper_invocation::NAME]);
    let gpu = Gpu::with_features(config, |info| info.push_next(&mut feature));
    let fragment = glsl(
        "frag",
        "#extension GL_EXT_demote_to_helper_invocation : require
        layout(binding = 0) buffer Counts { uint before, after; };
        layout(location = 0) out vec4 color;
        void main() {
            atomicAdd(before, 1u);
            if ((int(gl_FragCoord.x) & 1) == 1) demote;
            atomicAdd(after, 1u);
            float helper = helperInvocationEXT() ? 1.0 : 0.0;
            color = vec4(dFdxFine(gl_FragCoord.x * 3.0), dFdxFine(helper), helper, 1.0);
        }",
    );
    let counts = gpu.storage_buffer(&[0_u32; 2]);
    let picture = draw_floats(
        &gpu,
        &shader::glsl("vert", shader::FULL_SCREEN),
        &fragment,
        &[Storage(counts)],
    );
    assert_near(
        &picture,
        pixels().map(|[x, _]| if x % 2.0 == 0.0 { [3.0, 1.0, 0.0, 1.0] } else { [0.0; 4] }),
    );
    assert_eq!(counts.read::<u32>(), [16, 8]);
}

#[test]
fn helpers_beside_a_primitive_store_nothing() {
    let vertex = glsl(
        "vert",
        "void main() { gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 0.75 - 1.0, 0.0, 1.0); }",
    );
    let fragment = glsl(
        "frag",
        "layout(binding = 0) buffer Count { uint count; };
        layout(location = 0) out vec4 color;
        void main() {
            atomicAdd(count, 1u);
            color = vec4(dFdxFine(gl_HelperInvocation ? 1.0 : 0.0));
        }",
    );
    let gpu = Gpu::embla();
    let count = gpu.storage_buffer(&[0_u32]);
    let picture = draw_floats(&gpu, &vertex, &fragment, &[Storage(count)]);
    assert_near(&picture, pixels().map(|pixel| [f32::from(pixel == [0.0; 2]); 4]));
    assert_eq!(count.read::<u32>(), [1]);
}
