//! Specialization constants.

use embla_compiler::spirv::{Request, translate};

use crate::{glsl, run};

#[test]
fn constants_reach_operations_array_lengths_and_the_workgroup_size() {
    let words = glsl(
        "comp",
        "layout(local_size_x_id = 0, local_size_y = 2) in;
        layout(constant_id = 1) const int N = 3;
        layout(constant_id = 2) const bool FLIP = false;
        layout(constant_id = 3) const float SCALE = 1.0;
        const int M = FLIP ? -N / 2 : N << 2;
        const ivec2 PAIR = ivec2(M, N * 2).yx;
        shared int table[N * 2 + 1];
        layout(binding = 0) buffer Data { ivec4 result; };
        void main() {
            table[0] = 0;
            result = ivec4(PAIR, 8.0 * SCALE, gl_WorkGroupSize.x);
        }",
    );
    let outcome = |specialization| {
        let shader = translate(&words, &Request { specialization, ..Request::default() }).unwrap();
        (run(&shader, 1, &[0; 4]), shader.modes.workgroup_size, shader.shared_size)
    };
    assert_eq!(outcome(&[]), (vec![6, 12, 8, 1], Some([1, 2, 1]), 28));
    // Any bits make a boolean true, and an unknown id is ignored.
    let given = [(0, 5), (1, 7), (2, 2), (3, 0.5f32.to_bits().into()), (9, 9)];
    assert_eq!(outcome(&given), (vec![14, -3, 4, 5], Some([5, 2, 1]), 60));
}
