//! The memory that a program is said to read and write.

use embla_compiler::abi::{BindingSize, Options};
use embla_compiler::{Accesses, DescriptorAccess};

use crate::{compute, glsl};

fn accesses(body: &str) -> Accesses {
    let words = glsl(
        "comp",
        &format!(
            "#extension GL_EXT_buffer_reference : require
            #extension GL_EXT_nonuniform_qualifier : require
            layout(binding = 0) buffer Result {{ uint result; }};
            layout(binding = 1) uniform Block {{ uint word; }} blocks[2];
            layout(binding = 2) buffer Source {{ uint words[]; }} sources[2];
            layout(binding = 3) buffer Sink {{ uint words[]; }} sinks[];
            layout(binding = 4) uniform usampler2D textures[2];
            layout(binding = 5, r32ui) uniform uimage2D image;
            layout(binding = 6) uniform usamplerBuffer texels;
            layout(buffer_reference) buffer Pointer {{ uint word; }};
            layout(push_constant) uniform Push {{ Pointer pointer; uint n; }};
            void main() {{ {body} }}"
        ),
    );
    let binding_sizes = vec![BindingSize { set: 0, binding: 3, count: 3 }];
    compute(&words, &Options { binding_sizes, ..Options::default() }).program.accesses
}

/// Each access as its binding, its element, and letters for view, read and write.
fn listed(body: &str) -> String {
    let show = |&DescriptorAccess { descriptor, is_view, reads, writes }: &DescriptorAccess| {
        let flags = [(is_view, 'v'), (reads, 'r'), (writes, 'w')];
        let letters: String = flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
        format!("{}.{}{letters}", descriptor.binding, descriptor.element)
    };
    accesses(body).descriptors.iter().map(show).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_kind_of_descriptor_is_listed_with_its_direction() {
    assert_eq!(listed("result = blocks[1].word + sources[0].words[n];"), "0.0w 1.1r 2.0r");
    assert_eq!(listed("atomicAdd(result, texture(textures[1], vec2(0)).x);"), "0.0rw 4.1vr");
    assert_eq!(listed("imageStore(image, ivec2(0), texelFetch(texels, 0));"), "5.0vw 6.0vr");
    assert_eq!(listed("result = imageLoad(image, ivec2(0)).x;"), "0.0w 5.0vr");
    assert_eq!(listed("imageAtomicAdd(image, ivec2(0), 1);"), "5.0vrw");
}

#[test]
fn an_indexed_array_is_listed_whole_and_apart_from_other_arrays() {
    let body = "sinks[n].words[0] = sources[n].words[0] + blocks[n].word;";
    assert_eq!(listed(body), "1.0r 1.1r 2.0r 2.1r 3.0w 3.1w 3.2w");
}

#[test]
fn sizes_and_dead_code_are_no_accesses() {
    let body = "
        uint unused = blocks[0].word;
        if (n - n == 1) sinks[0].words[0] = 1;
        result = sources[0].words.length() + textureSize(textures[0], 0).x + imageSize(image).x;";
    assert_eq!(listed(body), "0.0w");
}

#[test]
fn pointers_have_flags() {
    let flags = |body| {
        let Accesses { reads_pointers, writes_pointers, .. } = accesses(body);
        [reads_pointers, writes_pointers]
    };
    assert_eq!(flags("result = n;"), [false, false]);
    assert_eq!(flags("result = pointer.word;"), [true, false]);
    assert_eq!(flags("pointer.word = n;"), [false, true]);
    assert_eq!(flags("atomicAdd(pointer.word, 1);"), [true, true]);
}
