//! `embla dispatch` on shaders: buffers, images, absent blocks and samplers in structs.

use std::fs;

use crate::Installation;

const SCALE: &str = "#version 450
    layout(local_size_x = 2) in;
    layout(constant_id = 3) const float BIAS = 0.0;
    layout(push_constant) uniform Push { float scale; };
    layout(set = 1, binding = 2) readonly buffer Source { float source[]; };
    layout(binding = 0) buffer Result { float result[]; };
    void main() { result[gl_GlobalInvocationID.x] = source[gl_GlobalInvocationID.x] * scale + BIAS; }";

fn with_shader(source: &str) -> Installation {
    let embla = Installation::new();
    embla.write_glsl("comp.spv", source);
    embla
}

#[test]
fn buffers_come_from_files_and_lists_and_go_to_files_and_the_screen() {
    let embla = with_shader(SCALE);
    embla.write("in=1.bin", bytemuck::cast_slice(&[1.0_f32, 2.0, 3.0, 4.0]));
    let printed = embla.embla(
        "dispatch comp.spv --groups 2 --spec 3=f32:0.5 --values push=f32:10 --input 1.2=in=1.bin \
         --zeros 0=16 --print 0=f32 --output 0=out.bin",
    );
    assert_eq!(printed.success(), "10.5 20.5 30.5 40.5\n");
    let saved = fs::read(embla.0.path().join("out.bin")).unwrap();
    assert_eq!(saved, bytemuck::cast_slice::<f32, u8>(&[10.5, 20.5, 30.5, 40.5]));
}

/// The loop has a copy without clamps, which it must leave before the buffer ends.
#[test]
fn a_loop_of_neighbouring_loads_may_run_far_beyond_its_buffer() {
    let embla = with_shader(
        "#version 450
        layout(push_constant) uniform Push { uint first, end; };
        layout(binding = 0) readonly buffer Source { uint words[]; };
        layout(binding = 1) buffer Result { uint sum; };
        void main() {
            uint total = 0u;
            for (uint i = first; i < end; i += 8u)
                for (uint k = 0u; k < 8u; k++) total += words[i + k];
            sum = total;
        }",
    );
    embla.write("words", bytemuck::cast_slice(&Vec::from_iter(0..21_u32)));
    for (first, end) in [(0, 16), (1, 25), (13, 80_013), (1 << 24, (1 << 24) + 8)] {
        let command = format!(
            "dispatch comp.spv --values push=u32:{first},{end} --input 0=words --zeros 1=4 --print 1=u32"
        );
        let expected: u32 = (first..end).map(|index| index.min(20)).sum();
        assert_eq!(embla.embla(&command).success(), format!("{expected}\n"));
    }
}

#[test]
fn a_constant_table_needs_no_stack() {
    let squares: Vec<String> = (0..300).map(|n| (n * n).to_string()).collect();
    let embla = with_shader(&format!(
        "#version 450
        layout(local_size_x = 3) in;
        layout(binding = 0) buffer Words {{ int words[]; }};
        const int SQUARES[] = int[]({});
        void main() {{ words[gl_LocalInvocationID.x] = SQUARES[words[gl_LocalInvocationID.x]]; }}",
        squares.join(", ")
    ));
    let printed = embla.embla("dispatch comp.spv --values 0=i32:299,0,17 --print 0=i32");
    assert_eq!(printed.success(), "89401 0 289\n");
    assert!(embla.embla("compile comp.spv").success().contains(" 0 bytes of stack"));
}

#[test]
fn noexec_ends_jobs_without_running_them() {
    let command =
        "dispatch comp.spv --values push=f32:10 --values 1.2=f32:1,2 --zeros 0=8 --print 0=f32";
    let embla = with_shader(SCALE);
    let run =
        |switches| embla.embla_with(command, &[("EMBLA_DEBUG", switches), ("EMBLA_SIM", "t860")]);
    assert_eq!(run("").success(), "10 20\n");
    assert_eq!(run("noexec").success(), "0 0\n");
}

#[test]
fn a_texture_is_filtered_into_a_storage_image() {
    let embla = with_shader(
        "#version 450
        layout(local_size_x = 2) in;
        layout(binding = 0) uniform sampler2D source;
        layout(binding = 1, r32f) uniform writeonly image2D result;
        void main() {
            ivec2 at = ivec2(gl_GlobalInvocationID.xy);
            imageStore(result, at, textureLod(source, vec2(at.x, 1.0) * 0.5, float(at.y)));
        }",
    );
    let printed = embla.embla(
        "dispatch comp.spv --groups 1,2 --image 0=r32_sfloat,2x2,levels=2 --values 0=f32:1,3,5,7,9 \
         --sampler 0=linear --image 1=R32_SFLOAT,2x2 --print 1=f32",
    );
    assert_eq!(printed.success(), "3 4 9 9\n");
}

/// The T860 gathers, and the T760 takes four samples.
#[test]
fn gathers_wrap_and_never_filter() {
    let embla = with_shader(
        "#version 450
        layout(local_size_x = 1) in;
        layout(binding = 0) uniform sampler2D images[3];
        layout(binding = 1) buffer Result { vec4 results[]; };
        void main() {
            results[0] = textureGather(images[0], vec2(0.5));
            results[1] = textureGatherOffset(images[0], vec2(0.5), ivec2(1));
            results[2] = textureGather(images[0], vec2(0.05, 0.5));
            results[3] = textureGather(images[gl_NumWorkGroups.x], vec2(0.05, 0.5));
            results[4] = textureGather(images[2], vec2(2.0, 1.0));
        }",
    );
    let samplers = ["linear,repeat", "linear", "unnormalized"].into_iter().enumerate();
    let images = samplers.map(|(n, sampler)| {
        format!("--image 0:{n}=r32_sfloat,4x2 --values 0:{n}=f32:1,2,3,4,5,6,7,8 --sampler 0:{n}={sampler} ")
    });
    let command =
        format!("dispatch comp.spv {}--zeros 1=80 --print 1=f32", images.collect::<String>());
    for gpu in ["t860", "t760"] {
        let printed = embla.embla_with(&command, &[("EMBLA_SIM", gpu)]).success();
        let printed: Vec<_> = printed.split_whitespace().collect();
        assert_eq!(printed.join(" "), "6 7 3 2 3 4 8 7 8 5 1 4 5 5 1 1 6 7 3 2", "{gpu}");
    }
}

/// Probes a 256x128 image, which has two blocks of 128x128 in level 0, at three places: inside
/// each block, and where a filter reaches both.
fn sparse(call: &str, options: &str) -> String {
    let embla = with_shader(&format!(
        "#version 450
        #extension GL_ARB_sparse_texture2 : require
        layout(local_size_x = 3) in;
        layout(binding = 0) uniform sampler2D image;
        layout(binding = 0, r32f) uniform readonly image2D storage;
        layout(binding = 1) buffer Result {{ uvec3 results[]; }};
        void main() {{
            ivec2 texel = ivec2[](ivec2(5, 5), ivec2(200, 5), ivec2(127, 5))[gl_LocalInvocationIndex];
            vec2 at = (vec2(texel) + 1.0) / vec2(256, 128);
            vec4 value;
            int code = {call};
            results[gl_LocalInvocationIndex] = uvec3(code != 0, sparseTexelsResidentARB(code), value.x);
        }}"
    ));
    embla.write("sevens.bin", bytemuck::cast_slice(&vec![7.0_f32; 256 * 128]));
    let common = "--image 0=r32_sfloat,256x128 --input 0=sevens.bin --zeros 1=48 --print 1=u32";
    embla.embla(&format!("dispatch comp.spv {common} --sampler 0=linear{options}")).success()
}

#[test]
fn sparse_fetches_find_only_resident_blocks() {
    let (here, gone) = ("0 1 7 0", "1 0 0 0");
    for (call, at_the_edge) in [
        ("sparseTexelFetchARB(image, texel, 0, value)", here),
        ("sparseImageLoadARB(storage, texel, value)", here),
        ("sparseTextureLodARB(image, at, 0.0, value)", gone),
        ("sparseTextureGradARB(image, at, vec2(0.0), vec2(0.0), value)", gone),
        ("sparseTextureGatherARB(image, at, value)", gone),
    ] {
        assert_eq!(
            sparse(call, " --absent 0=0,1,0,0"),
            format!("{here} {gone} {at_the_edge}\n"),
            "{call}"
        );
        assert_eq!(sparse(call, ""), format!("{here} {here} {here}\n"), "{call} with no map");
    }
}

/// `struct { sampler2D a; sampler2D b[2]; } s[2]` takes elements 0 and 1 for `s[i].a`, then 2 to 5
/// for `s[i].b[j]`. Invocation (j, i) stores `s[i].a + s[i].b[j]`.
const SAMPLERS_IN_STRUCTS: &str = r#"
    OpCapability Shader
    OpCapability SampledImageArrayDynamicIndexing
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main" %id
    OpExecutionMode %main LocalSize 1 1 1
    OpDecorate %id BuiltIn GlobalInvocationId
    OpDecorate %s DescriptorSet 0
    OpDecorate %s Binding 0
    OpDecorate %result DescriptorSet 0
    OpDecorate %result Binding 1
    OpDecorate %row ArrayStride 4
    OpDecorate %rows ArrayStride 8
    OpDecorate %Result Block
    OpMemberDecorate %Result 0 Offset 0
    %void = OpTypeVoid
    %function = OpTypeFunction %void
    %uint = OpTypeInt 32 0
    %float = OpTypeFloat 32
    %uvec3 = OpTypeVector %uint 3
    %vec2 = OpTypeVector %float 2
    %vec4 = OpTypeVector %float 4
    %zero = OpConstant %uint 0
    %one = OpConstant %uint 1
    %two = OpConstant %uint 2
    %lod = OpConstant %float 0
    %origin = OpConstantNull %vec2
    %image = OpTypeImage %float 2D 0 0 0 1 Unknown
    %sampler = OpTypeSampledImage %image
    %pair = OpTypeArray %sampler %two
    %S = OpTypeStruct %sampler %pair
    %Ss = OpTypeArray %S %two
    %row = OpTypeArray %float %two
    %rows = OpTypeArray %row %two
    %Result = OpTypeStruct %rows
    %to_Ss = OpTypePointer UniformConstant %Ss
    %to_sampler = OpTypePointer UniformConstant %sampler
    %to_Result = OpTypePointer StorageBuffer %Result
    %to_float = OpTypePointer StorageBuffer %float
    %to_id = OpTypePointer Input %uvec3
    %s = OpVariable %to_Ss UniformConstant
    %result = OpVariable %to_Result StorageBuffer
    %id = OpVariable %to_id Input
    %main = OpFunction %void None %function
    %entry = OpLabel
    %ji = OpLoad %uvec3 %id
    %j = OpCompositeExtract %uint %ji 0
    %i = OpCompositeExtract %uint %ji 1
    %a_place = OpAccessChain %to_sampler %s %i %zero
    %b_place = OpAccessChain %to_sampler %s %i %one %j
    %a = OpLoad %sampler %a_place
    %b = OpLoad %sampler %b_place
    %a_texel = OpImageSampleExplicitLod %vec4 %a %origin Lod %lod
    %b_texel = OpImageSampleExplicitLod %vec4 %b %origin Lod %lod
    %sum = OpFAdd %vec4 %a_texel %b_texel
    %red = OpCompositeExtract %float %sum 0
    %place = OpAccessChain %to_float %result %zero %i %j
    OpStore %place %red
    OpReturn
    OpFunctionEnd"#;

#[test]
fn samplers_in_structs_take_a_range_for_each_member() {
    let embla = Installation::new();
    embla.write_assembly("structs.spv", SAMPLERS_IN_STRUCTS);
    let image = |(element, red)| {
        format!(" --image 0:{element}=r32_sfloat,1x1 --values 0:{element}=f32:{red}")
    };
    let images: String = [100, 200, 1, 2, 3, 4].into_iter().enumerate().map(image).collect();
    let printed = embla
        .embla(&format!("dispatch structs.spv --groups 2,2 --zeros 1=16 --print 1=f32{images}"));
    assert_eq!(printed.success(), "101 102 203 204\n");
}

#[test]
fn a_slot_that_the_shader_lacks_gets_a_warning() {
    let outcome =
        with_shader(SCALE).embla("dispatch comp.spv --zeros 0=8 --zeros 1.2=8 --zeros 7=4");
    let warnings: Vec<&str> =
        outcome.errors.lines().filter(|line| line.contains("warning")).collect();
    assert_eq!(warnings, ["embla: warning: the shader does not use slot 0.7"]);
}

#[test]
fn each_mistake_gets_one_message() {
    let embla = with_shader(SCALE);
    let refuses = |options: &str, parts| {
        embla.embla(&format!("dispatch comp.spv {options}")).assert_refusal(parts)
    };
    refuses("--zeros 0=8", &["slot 1.2", "needs a buffer"]);
    refuses("--zeros 0=8 --values 0=u32:1", &["slot 0.0", "twice"]);
    refuses("--values 0=u8:300", &["--values 0=u8:300", "is no u8"]);
    refuses("--input 0=absent.bin", &["absent.bin", "No such file"]);
    refuses("--zeros nine=4", &["nine", "BINDING"]);
    refuses("--zeros 0=8 --print 7=u32", &["slot 0.7"]);
    refuses("--spec k=u32:1", &["\"k\" is no constant's id"]);
    refuses("--sampler push=linear", &["push", "no image or sampler"]);
    refuses("--zeros 0=8 --zeros 1.2=8 --image 5=r8g8b8_unorm,4x4", &["R8G8B8_UNORM"]);
    refuses("--groups 1,70000", &["--groups", "65535"]);
    refuses("--zeros 0=8 --zeros 1.2=8 --local-size 4", &["--local-size", "[2, 1, 1]"]);
    refuses("--image 0=rgba,4x4", &["\"rgba\" is no format"]);
    refuses("--zeros 0=8 --zeros 1.2=8 --image 5=r8_unorm,4x4 --zeros 5=15", &["16 bytes", "15"]);
    refuses("--zeros 0=8 --zeros 1.2=8 --image 5=r8_unorm,0x4", &["width"]);
    refuses(
        "--zeros 0=8 --zeros 1.2=8 --image 5=r8_unorm,4x4 --absent 5=0,1,0,0",
        &["[1, 1, 1] blocks"],
    );
}
