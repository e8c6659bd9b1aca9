//! Float controls, the clock, and integers of other widths.

use embla_tests::Resource::Storage;
use embla_tests::{Gpu, shader, vk};

use super::{assert_near, config, draw_floats, glsl, glsl12, pixels};

/// The bits of `x op y` under an execution mode: computed by the GPU, then folded by the compiler.
fn controlled(gpu: &Gpu, mode: &str, op: &str, [x, y]: [u32; 2]) -> [u32; 2] {
    let spirv = shader::assemble(
        "vulkan1.2",
        &format!(
            "OpCapability Shader
            OpCapability {mode}
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main \"main\" %data
            OpExecutionMode %main LocalSize 1 1 1
            OpExecutionMode %main {mode} 32
            OpDecorate %block Block
            OpMemberDecorate %block 0 Offset 0
            OpDecorate %data DescriptorSet 0
            OpDecorate %data Binding 0
            %void = OpTypeVoid
            %function = OpTypeFunction %void
            %uint = OpTypeInt 32 0
            %float = OpTypeFloat 32
            %vec2 = OpTypeVector %float 2
            %block = OpTypeStruct %vec2
            %block_pointer = OpTypePointer StorageBuffer %block
            %data = OpVariable %block_pointer StorageBuffer
            %x_bits = OpConstant %uint {x}
            %y_bits = OpConstant %uint {y}
            %main = OpFunction %void None %function
            %start = OpLabel
            %old = OpLoad %block %data
            %loaded = OpCompositeExtract %float %old 0 0
            %x = OpBitcast %float %x_bits
            %y = OpBitcast %float %y_bits
            %computed = {op} %float %loaded %y
            %folded = {op} %float %x %y
            %both = OpCompositeConstruct %vec2 %computed %folded
            %new = OpCompositeConstruct %block %both
            OpStore %data %new
            OpReturn
            OpFunctionEnd"
        ),
    );
    let data = gpu.storage_buffer(&[x, 0]);
    gpu.dispatch(&spirv, &[Storage(data)], [1; 3]);
    data.read()[0]
}

#[test]
fn float_controls_hold_at_run_time_and_in_folding() {
    let gpu = Gpu::new(config(&[]));
    let [one, three_quarters_ulp, half, least_normal] =
        [1.0, 0.75 * f32::EPSILON, 0.5, f32::MIN_POSITIVE].map(f32::to_bits);
    let sign = 1 << 31;
    for (mode, op, operands, expected) in [
        ("RoundingModeRTE", "OpFAdd", [one, three_quarters_ulp], one + 1),
        ("RoundingModeRTZ", "OpFAdd", [one, three_quarters_ulp], one),
        ("DenormFlushToZero", "OpFMul", [least_normal, half], 0),
        ("DenormFlushToZero", "OpFMul", [least_normal - 1, one], 0),
        ("SignedZeroInfNanPreserve", "OpFAdd", [sign, 0], 0),
        ("SignedZeroInfNanPreserve", "OpFMul", [one | sign, 0], sign),
    ] {
        assert_eq!(controlled(&gpu, mode, op, operands), [expected; 2], "{op} under {mode}");
    }
    let infinity_times_zero =
        controlled(&gpu, "SignedZeroInfNanPreserve", "OpFMul", [f32::INFINITY.to_bits(), 0]);
    assert!(infinity_times_zero.iter().all(|&bits| f32::from_bits(bits).is_nan()));
}

#[test]
fn the_clock_advances_with_the_work_done() {
    let mut feature =
        vk::PhysicalDeviceShaderClockFeaturesKHR::default().shader_subgroup_clock(true);
    let gpu = Gpu::with_features(config(&[ash::khr::shader_clock::NAME]), |info| {
        info.push_next(&mut feature)
    });
    let spirv = glsl12(
        "comp",
        "#extension GL_ARB_shader_clock : require
        layout(binding = 0) buffer Data { uvec2 data[]; };
        void main() {
            uvec2 own = data[gl_WorkGroupID.x];
            uint start = clock2x32ARB().x;
            for (uint i = 0u; i < own.x; i++) own.y = own.y * 3u + i;
            data[gl_WorkGroupID.x] = uvec2(clock2x32ARB().x - start, own.y);
        }",
    );
    let data = gpu.storage_buffer(&[[0_u32, 1], [10, 1], [20, 1]]);
    gpu.dispatch(&spirv, &[Storage(data)], [3, 1, 1]);
    let [none, ten, twenty] = [0, 1, 2].map(|group| data.read::<[u32; 2]>()[group][0]);
    assert!(none > 0 && ten >= none + 10 && twenty >= ten + 10, "{none}, {ten}, {twenty}");
}

#[test]
fn bytes_and_long_integers_go_through_memory() {
    let mut features = vk::PhysicalDeviceVulkan12Features::default()
        .shader_int8(true)
        .storage_buffer8_bit_access(true);
    let gpu = Gpu::with_features(config(&[]), |info| info.push_next(&mut features));
    let spirv = glsl12(
        "comp",
        "#extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(binding = 0) buffer Longs { i64vec3 longs; };
        layout(binding = 1) buffer Bytes { int8_t first; i8vec2 pair; i8vec4 quad; };
        void main() {
            longs = i64vec3(longs.x * longs.y, longs.x / longs.z, longs.x >> first);
            quad = quad / pair.xyxy + first;
            pair = pair.yx;
        }",
    );
    let (x, y, z) = (-0x1234_5678_9abc_def0_i64, 0x1_0000_0003, 1_000_003);
    let (longs, bytes) = (
        gpu.storage_buffer(&[x, y, z, 9]),
        gpu.storage_buffer(&[37_i8, 9, -3, 5, -128, 127, 100, -7]),
    );
    gpu.dispatch(&spirv, &[Storage(longs), Storage(bytes)], [1; 3]);
    assert_eq!(longs.read::<i64>(), [x.wrapping_mul(y), x / z, x >> 37, 9]);
    assert_eq!(bytes.read::<i8>(), [37, 9, 5, -3, 42 + 37, 25 + 37, 37 - 33, 37 - 1]);
}

#[test]
fn ldexp_spans_the_whole_range_of_floats() {
    let spirv = glsl(
        "comp",
        "layout(binding = 0) buffer Data { vec4 values; ivec4 exponents; };
        void main() { values = ldexp(values, exponents); }",
    );
    let gpu = Gpu::embla();
    let values = [f32::MAX, 2_f32.powi(120), 2_f32.powi(-120), 3.0].map(f32::to_bits);
    let data = gpu.storage_buffer(&[values, [i32::MIN, -240, 128, -1].map(i32::cast_unsigned)]);
    gpu.dispatch(&spirv, &[Storage(data)], [1; 3]);
    assert_eq!(data.read::<[f32; 4]>()[0], [0.0, 2_f32.powi(-120), 256.0, 1.5]);
}

#[test]
fn denormal_divisors_give_finite_quotients() {
    let mut features = vk::PhysicalDeviceVulkan12Features::default().shader_float16(true);
    let gpu = Gpu::with_features(config(&[]), |info| info.push_next(&mut features));
    // The least half float, and the least float.
    let (h, f) = (2_f32.powi(-24), f32::from_bits(1));
    let cases = [
        ("hx / hy", [0.0, 100.0 * h], 0.0),
        ("(f16vec3(hx, hy, hx) / f16vec3(hy, hx, hx)).x", [75.0 * h, 100.0 * h], 0.75),
        ("hx / 0.00000095367431640625hf", [4.0 * h, 0.0], 0.25),
        ("hx / hy", [60000.0, 60000.0], 1.0),
        ("mod(hx, hy) / hy", [1.0, 3.0 * h], 1.0 / 3.0),
        ("smoothstep(0.0hf, hy, hx)", [h, 2.0 * h], 0.5),
        ("normalize(f16vec2(hx, hy)).x", [3.0 * h, 4.0 * h], 0.6),
        ("atan(hx, hy)", [h, h], std::f32::consts::FRAC_PI_4),
        ("inversesqrt(hy)", [0.0, h], 4096.0),
        ("inverse(f16mat2(hx, 0.0hf, 0.0hf, hy))[0][0]", [1.0 / 1024.0; 2], 1024.0),
        ("y > 0.0 ? x / y : -1.0", [0.0, 8.0 * f], 0.0),
        ("abs(y) > 0.0 ? x / y : -1.0", [2.0 * f, -8.0 * f], -0.25),
        ("x / (y == 0.0 ? 1.0 : y)", [6.0 * f, 8.0 * f], 0.75),
        ("x / max(y, 1e-40)", [5e-41, 0.0], 0.5),
        ("y != 0.0 ? atan(x, y) : -1.0", [f, f], std::f32::consts::FRAC_PI_4),
        ("x / y", [1.5e38, 3e38], 0.5),
    ];
    for (expression, operands, expected) in cases {
        let spirv = glsl12(
            "comp",
            &format!(
                "#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
                layout(binding = 0) buffer Data {{ float x, y; }};
                void main() {{
                    float16_t hx = float16_t(x), hy = float16_t(y);
                    x = float({expression});
                }}"
            ),
        );
        let data = gpu.storage_buffer(&operands);
        gpu.dispatch(&spirv, &[Storage(data)], [1; 3]);
        let got = data.read::<f32>()[0];
        assert!(
            (got - expected).abs() <= expected.abs() * 1e-3,
            "{expression}: {got} for {expected}"
        );
    }
}

#[test]
fn relaxed_vectors_divide_by_what_is_a_denormal_in_16_bits() {
    let vertex = glsl(
        "vert",
        "layout(location = 0) out mediump vec4 tiny;
        void main() {
            tiny = vec4(1.0, 2.0, 4.0, 8.0) / 1048576.0 * float(gl_InstanceIndex + 1);
            gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0, 0.0, 1.0);
        }",
    );
    let fragment = shader::glsl(
        "frag",
        "#version 310 es
        precision mediump float;
        layout(location = 0) in vec4 tiny;
        layout(location = 0) out vec4 color;
        void main() { color = tiny / tiny.yzwx; }",
    );
    let picture = draw_floats(&Gpu::embla(), &vertex, &fragment, &[]);
    assert_near(&picture, pixels().map(|_| [0.5, 0.5, 0.5, 8.0]));
}
