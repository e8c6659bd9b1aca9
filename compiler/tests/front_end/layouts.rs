//! Buffer layouts. Each word of the buffer holds its own position, so a load shows where it read.

use crate::{glsl, only_shader, run};

/// The first four words, after a shader has stored `expression` in them.
fn positions(layout: &str, members: &str, expression: &str) -> Vec<f32> {
    let source = format!(
        "#extension GL_EXT_scalar_block_layout : require
        struct Pair {{ vec3 a; float b[2]; }};
        layout({layout}, binding = 0) buffer Data {{ vec4 result; {members} }};
        void main() {{ int one = int(result.y); result = vec4({expression}); }}"
    );
    let words: Vec<_> = (0..64).map(|word| word as f32).collect();
    run(&only_shader(&glsl("comp", &source)), 1, &words)[..4].to_vec()
}

#[test]
fn arrays_and_structs_follow_each_rule() {
    let (members, parts) =
        ("Pair p[2]; vec2 v[2];", "p[0].b[1], p[one].a.z, p[1].b[one], v[one][one]");
    assert_eq!(positions("std140", members, parts), [12.0, 18.0, 24.0, 33.0]);
    assert_eq!(positions("std430", members, parts), [8.0, 14.0, 16.0, 23.0]);
    assert_eq!(positions("scalar", members, parts), [8.0, 11.0, 13.0, 17.0]);
}

#[test]
fn matrices_are_read_by_column_or_by_row() {
    let (members, parts) = ("mat2x3 m[2];", "m[one][one], m[0][0][one]");
    assert_eq!(positions("std430", members, parts), [16.0, 17.0, 18.0, 5.0]);
    assert_eq!(positions("std430, row_major", members, parts), [11.0, 13.0, 15.0, 6.0]);
    assert_eq!(
        positions("std140, row_major", members, "m[1] * vec2(1, 100), 0"),
        [1716.0, 2120.0, 2524.0, 0.0]
    );
}

#[test]
fn a_copy_changes_a_matrixs_order() {
    let source = "layout(std430, binding = 0) buffer Data { mat2 by_column; layout(row_major) mat2 by_row; };
        void main() { by_row = by_column; }";
    let words =
        run(&only_shader(&glsl("comp", source)), 1, &[1f32, 2.0, 3.0, 4.0, 0.0, 0.0, 0.0, 0.0]);
    assert_eq!(words[4..], [1.0, 3.0, 2.0, 4.0]);
}

#[test]
fn a_runtime_array_has_what_is_left_of_the_buffer() {
    assert_eq!(positions("scalar", "float f; vec3 rest[];", "rest.length()"), [19.0; 4]);
}

#[test]
fn variables_keep_members_and_elements_apart() {
    let source = "struct Inner { ivec2 v[2]; bool flag; };
        struct Outer { int first; Inner inner[3]; };
        layout(binding = 0) buffer Data { int i, j, results[4]; };
        shared Outer common_copy;
        void main() {
            Inner blank = Inner(ivec2[](ivec2(1, 2), ivec2(3, 4)), false);
            Outer own[2] = Outer[](Outer(5, Inner[](blank, blank, blank)), Outer(6, Inner[](blank, blank, blank)));
            own[i].inner[j].v[i][i] = 9;
            own[i].inner[j].flag = true;
            common_copy = own[1];
            results[0] = common_copy.inner[2].v[1].y;
            results[1] = common_copy.inner[1].v[1].y + own[0].inner[j].v[1].y;
            results[2] = int(common_copy.inner[j].flag) + 2 * int(common_copy.inner[i].flag);
            results[3] = common_copy.first;
        }";
    assert_eq!(run(&only_shader(&glsl("comp", source)), 1, &[1, 2, 0, 0, 0, 0])[2..], [9, 8, 1, 6]);
}
