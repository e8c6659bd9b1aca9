//! What the memory model and the fast-math modes leave the passes free to do.

use embla_compiler::abi::{ComputeKey, Options};
use embla_compiler::ir::{Alu, Effect, Op};
use embla_compiler::{Source, compile_compute};

use crate::{assembly, glsl, only_shader};

/// The instructions of `body`, which sees the words `first` and `second` and a `flag`.
fn instructions(qualifiers: &str, body: &str) -> u32 {
    let source = format!(
        "#pragma use_vulkan_memory_model
        #extension GL_KHR_memory_scope_semantics : require
        layout(binding = 0) {qualifiers} buffer Message {{ uint first, second; }};
        layout(binding = 1) buffer Other {{ uint flag, result; }};
        uint acquire() {{
            return atomicLoad(flag, gl_ScopeQueueFamily, gl_StorageSemanticsBuffer,
                gl_SemanticsAcquire | gl_SemanticsMakeVisible);
        }}
        void main() {{ {body} }}"
    );
    let source =
        Source::Spirv { words: &glsl("comp", &source), entry: "main", specialization: &[] };
    let compiled = compile_compute(source, &Options::default(), &ComputeKey::default());
    compiled.unwrap().program.code.stats.instructions
}

#[test]
fn loads_are_merged_only_where_nobody_could_tell() {
    let once = "uint a = first, f = acquire(); result = a * f * a;";
    let across = "uint a = first, f = acquire(); result = a * f * first;";
    for qualifiers in ["nonprivate", "nonprivate readonly restrict", "devicecoherent"] {
        assert!(instructions(qualifiers, across) > instructions(qualifiers, once), "{qualifiers}");
    }
    for body in ["result = first * first;", "result = first * second;"] {
        let private = instructions("", body);
        assert_eq!(instructions("nonprivate", body), private);
        assert!(instructions("volatile", body) > private, "{body}");
    }
}

#[test]
fn a_non_private_texel_is_read_where_it_stands() {
    let source = "#pragma use_vulkan_memory_model
        #extension GL_KHR_memory_scope_semantics : require
        layout(binding = 0, r32ui) nonprivate uniform uimage2D image;
        void main() { imageLoad(image, ivec2(0)); }";
    let shader = only_shader(&glsl("comp", source));
    let load = shader.insts.iter().find(|inst| matches!(inst.op, Op::Image(_))).unwrap();
    assert_eq!(load.op.effect(), Effect::Writes);
}

/// The assembler predates the extension, so its words are put in as numbers.
#[test]
fn a_fast_math_mode_replaces_the_default() {
    const ALL: u32 = 0x7000f;
    const NOT_NAN: u32 = 1;
    const REASSOCIATE: u32 = 0x20000;
    let flags = |default: u32, own: Option<u32>| {
        let declarations = format!("%allowed = OpConstant %u32 {default}");
        let mut words =
            assembly(&declarations, "%x = OpUndef %f32\n%sum = OpFAdd %f32 %x %x\nOpReturn");
        let find =
            |words: &[u32], first: u32| words.iter().rposition(|&word| word == first).unwrap();
        let [main, float, allowed, sum] =
            [(0x5_0036, 2), (0x3_0016, 1), (0x4_002b, 2), (0x5_0081, 2)]
                .map(|(first, at)| words[find(&words, first) + at]);
        let mode = [0x5_014b, main, 6028, float, allowed];
        let decoration = own.into_iter().flat_map(|mask| [0x4_0047, sum, 40, mask]);
        let after_modes = find(&words, 0x6_0010) + 6;
        words.splice(after_modes..after_modes, mode.into_iter().chain(decoration));
        let shader = only_shader(&words);
        let flags = shader.insts.iter().find(|inst| inst.alu() == Some(Alu::FAdd)).unwrap().flags;
        [flags.exact, flags.keeps_specials]
    };
    assert_eq!(flags(ALL, None), [false, false]);
    assert_eq!(flags(ALL & !NOT_NAN, None), [false, true]);
    assert_eq!(flags(ALL, Some(ALL & !REASSOCIATE)), [true, false]);
    assert_eq!(flags(0, Some(ALL)), [false, false]);
}
