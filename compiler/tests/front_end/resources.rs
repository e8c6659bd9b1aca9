//! Descriptors, inputs and outputs, as the IR names them.

use embla_compiler::ir::{Op, ResourceKind, Shader, Slot, parse};

use crate::{glsl, only_shader};

fn ops<T>(shader: &Shader, pick: impl Fn(Op) -> Option<T>) -> Vec<T> {
    shader.insts.iter().filter_map(|inst| pick(inst.op)).collect()
}

#[test]
fn only_used_variables_become_resources_and_sparse_texels_survive_as_text() {
    let shader = only_shader(&glsl(
        "frag",
        "#extension GL_ARB_sparse_texture2 : require
        #extension GL_EXT_nonuniform_qualifier : require
        layout(binding = 0) uniform sampler2D unused;
        layout(set = 1, binding = 2) uniform isampler2D textures[6];
        layout(location = 0) flat in int index;
        layout(location = 0) out ivec4 color;
        void main() {
            int code = sparseTextureARB(textures[nonuniformEXT(index)], vec2(0.5), color);
            color.x = int(sparseTexelsResidentARB(code));
        }",
    ));
    let resources: Vec<_> =
        shader.resources.iter().map(|r| (r.kind, r.set, r.binding, r.count)).collect();
    assert_eq!(
        resources,
        [ResourceKind::Texture, ResourceKind::Sampler].map(|kind| (kind, 1, 2, Some(6)))
    );
    let flags = |op| if let Op::Tex(tex) = op { Some((tex.sparse, tex.non_uniform)) } else { None };
    assert_eq!(ops(&shader, flags), [(true, true)]);
    assert_eq!(parse(&shader.to_string()).unwrap(), shader);
}

#[test]
fn locations_run_on_through_blocks_structs_and_matrices() {
    let shader = only_shader(&glsl(
        "vert",
        "struct Pair { mat2 m; float f; };
        layout(location = 3) out Block { vec2 first; Pair pairs[2]; layout(location = 20, component = 2) flat int last; };
        void main() {
            first.y = 1;
            pairs[gl_VertexIndex].f = 2;
            last = 3;
            gl_ClipDistance[1] = 4;
        }",
    ));
    let place = |op| {
        if let Op::StoreOutput(io) = op {
            Some((io.slot, io.location, io.count, io.component))
        } else {
            None
        }
    };
    let expected = [
        (Slot::Generic, 3, 1, 1),
        (Slot::Generic, 4, 6, 0),
        (Slot::Generic, 20, 1, 2),
        (Slot::ClipDistance, 0, 2, 0),
    ];
    assert_eq!(ops(&shader, place), expected);
}
