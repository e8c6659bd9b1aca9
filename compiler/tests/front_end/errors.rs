//! What is refused, and in which words.

use embla_compiler::ir::Stage;
use embla_compiler::spirv::{ErrorKind, Request, entry_points, translate, words_from_bytes};
use embla_tests::shader::assemble;

use crate::{assembly, glsl, only_shader};

#[track_caller]
fn assert_refused(words: &[u32], kind: ErrorKind, naming: &str) {
    let error = translate(words, &Request::default()).unwrap_err();
    assert!(error.kind == kind && error.to_string().contains(naming), "{error:?}");
}

#[test]
fn what_is_unsupported_is_named() {
    let doubles =
        glsl("comp", "layout(binding = 0) buffer B { double x; }; void main() { x += 1; }");
    assert_refused(&doubles, ErrorKind::Unsupported, "capability Float64");
    for (instruction, name) in [
        ("%x = OpAtomicFlagTestAndSet %bool %word %c1 %c0", "OpAtomicFlagTestAndSet"),
        ("OpBeginInvocationInterlockEXT", "OpBeginInvocationInterlockEXT"),
        ("%x = OpReadClockKHR %u32 %c1", "a clock of any scope but Subgroup"),
    ] {
        assert_refused(
            &assembly("", &format!("{instruction}\nOpReturn")),
            ErrorKind::Unsupported,
            name,
        );
    }
    assert_refused(
        &assembly("%event = OpTypeEvent", "OpReturn"),
        ErrorKind::Unsupported,
        "OpTypeEvent",
    );

    let mut words = assembly("", "OpReturn");
    words.push(1 << 16 | 60000);
    assert_refused(&words, ErrorKind::Unsupported, "opcode 60000");
    words[1] = 0x0001_0700;
    assert_refused(&words, ErrorKind::Unsupported, "SPIR-V 1.7");
}

#[test]
fn a_file_may_have_either_byte_order_and_nothing_else() {
    let words = assembly("", "OpReturn");
    let big_endian: Vec<_> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
    assert_eq!(words_from_bytes(&big_endian).unwrap(), words);
    let cause = |bytes: &[u8]| words_from_bytes(bytes).unwrap_err().to_string();
    assert!(cause(b"").contains("empty"));
    assert!(cause(b"#version 450\n").contains("magic number"));
    assert!(cause(&big_endian[..30]).contains("multiple of four"));
    for len in 1..words.len() {
        assert!(translate(&words[..len], &Request::default()).is_err(), "cut at word {len}");
    }
}

#[test]
fn an_entry_point_is_chosen_by_name_and_stage() {
    let words = assemble(
        "spv1.0",
        r#"OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint Vertex %main "same"
        OpEntryPoint Fragment %main "same"
        %void = OpTypeVoid
        %action = OpTypeFunction %void
        %main = OpFunction %void None %action
        %start = OpLabel
        OpReturn
        OpFunctionEnd"#,
    );
    assert_eq!(entry_points(&words).unwrap().len(), 2);
    let stage = |entry, stage| {
        let shader = translate(&words, &Request { entry, stage, ..Request::default() });
        shader.map(|shader| shader.stage).map_err(|error| error.to_string())
    };
    assert_eq!(stage(Some("same"), Some(Stage::Fragment)), Ok(Stage::Fragment));
    assert!(stage(Some("same"), None).unwrap_err().contains("more than one"));
    assert!(stage(Some("a\nb"), Some(Stage::Vertex)).unwrap_err().ends_with(r#"named "a\nb""#));
}

/// Functions `%f0` to `%fN`, of which each calls the next `calls` times.
fn call_chain(depth: usize, calls: usize) -> Vec<u32> {
    let mut functions = String::new();
    for level in 0..=depth {
        functions += &format!("%f{level} = OpFunction %void None %action\n%l{level} = OpLabel\n");
        for call in 0..if level < depth { calls } else { 0 } {
            functions += &format!("%r{level}_{call} = OpFunctionCall %void %f{}\n", level + 1);
        }
        functions += "OpReturn\nOpFunctionEnd\n";
    }
    assembly(&functions, "%r = OpFunctionCall %void %f0\nOpReturn")
}

#[test]
fn calls_may_be_deep_but_not_endless() {
    only_shader(&call_chain(5000, 1));
    assert_refused(&call_chain(60, 2), ErrorKind::TooLarge, "instructions after inlining");
    assert_refused(
        &assembly("", "%r = OpFunctionCall %void %main\nOpReturn"),
        ErrorKind::Malformed,
        "calls itself",
    );
}

#[test]
fn a_huge_type_costs_nothing_until_it_is_used() {
    let types = "%many = OpConstant %u32 4000000000
        %row = OpTypeArray %u32 %many
        %table = OpTypeArray %row %many
        %to_table = OpTypePointer Private %table
        %null = OpConstantNull %table
        %variable = OpVariable %to_table Private";
    only_shader(&assembly(types, "%x = OpCompositeExtract %u32 %null 7 9\nOpReturn"));
    assert_refused(
        &assembly(types, "OpStore %variable %null\nOpReturn"),
        ErrorKind::TooLarge,
        "elements",
    );
}

#[test]
fn wrong_image_operands_are_explained() {
    let images = "%ivec2 = OpTypeVector %u32 2
        %ivec3 = OpTypeVector %u32 3
        %vec4 = OpTypeVector %f32 4
        %cube = OpTypeImage %f32 Cube 0 0 0 1 Unknown
        %plane = OpTypeImage %f32 2D 0 0 0 1 Unknown
        %sampled = OpTypeSampledImage %plane
        %a_cube = OpUndef %cube
        %a_plane = OpUndef %sampled
        %texel = OpConstantNull %ivec3
        %place = OpConstantNull %vec4
        %pair = OpTypeArray %ivec2 %c2
        %two_offsets = OpConstantNull %pair
        %triples = OpTypeArray %ivec3 %c4
        %long_offsets = OpConstantNull %triples";
    let refused = |inst: &str, naming| {
        assert_refused(
            &assembly(images, &format!("%x = {inst}\nOpReturn")),
            ErrorKind::Malformed,
            naming,
        );
    };
    refused("OpImageFetch %vec4 %a_cube %texel", "fetched from a cube");
    refused("OpImageGather %vec4 %a_plane %place %c0 ConstOffsets %two_offsets", "array of four");
    refused("OpImageGather %vec4 %a_plane %place %c0 ConstOffsets %long_offsets", "two integers");
}
