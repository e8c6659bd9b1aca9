//! `GLSL.std.450` against `f64`, within the bounds of Vulkan's specification.

use crate::{glsl, only_shader, run};

const ULP: f64 = f32::EPSILON as f64;
const POINTS: usize = 400;

/// What `statement` leaves in each `vec4 v`.
fn apply(statement: &str, inputs: &[[f32; 4]]) -> Vec<[f32; 4]> {
    let source = format!(
        "layout(binding = 0) buffer Data {{ vec4 data[]; }};
        void main() {{ vec4 v = data[gl_WorkGroupID.x]; {statement}; data[gl_WorkGroupID.x] = v; }}"
    );
    run(&only_shader(&glsl("comp", &source)), inputs.len(), inputs)
}

#[test]
fn functions_of_one_number() {
    // A bound is relative where the specification counts ULPs, and absolute where it inherits one.
    type Case = (&'static str, fn(f64) -> f64, [f64; 2], f64, f64);
    let cases: [Case; 12] = [
        ("atan", f64::atan, [-50.0, 50.0], 2048.0 * ULP, 0.0),
        ("asin", f64::asin, [-1.0, 1.0], 2048.0 * ULP, 0.0),
        ("acos", f64::acos, [-1.0, 1.0], 2048.0 * ULP, 0.0),
        ("exp", f64::exp, [-4.0, 4.0], 3.0 * ULP, 0.0),
        ("log", f64::ln, [0.01, 100.0], 1.5 * ULP, 0.0),
        ("tan", f64::tan, [-1.5, 1.5], 4.0 * ULP, 0.0),
        ("sinh", f64::sinh, [-4.0, 4.0], 4.0 * ULP, 2.0 * ULP),
        ("cosh", f64::cosh, [-4.0, 4.0], 4.0 * ULP, 0.0),
        ("tanh", f64::tanh, [-200.0, 200.0], 4.0 * ULP, 2.0 * ULP),
        ("asinh", f64::asinh, [-100.0, 100.0], 4.0 * ULP, 4.0 * ULP),
        ("acosh", f64::acosh, [1.1, 100.0], 8.0 * ULP, 0.0),
        ("atanh", f64::atanh, [-0.9, 0.9], 4.0 * ULP, 2.0 * ULP),
    ];
    for (name, exact, [low, high], relative, absolute) in cases {
        // Cubing crowds the points towards the middle, where relative errors grow.
        let point =
            |i| (low + high + (high - low) * (2.0 * i as f64 / POINTS as f64 - 1.0).powi(3)) / 2.0;
        let inputs: Vec<_> = (0..=POINTS).map(|i| [point(i) as f32; 4]).collect();
        for ([x, ..], [found, ..]) in inputs.iter().zip(apply(&format!("v = {name}(v)"), &inputs)) {
            let exact = exact(f64::from(*x));
            let error = (f64::from(found) - exact).abs();
            assert!(
                error <= absolute + relative * exact.abs(),
                "{name}({x}) is {found}, not {exact}"
            );
        }
    }
}

#[test]
fn atan2_finds_each_quadrant() {
    let angles: Vec<_> = (-31..=31).map(|tenths| tenths as f32 / 10.0).collect();
    let points: Vec<_> =
        angles.iter().map(|angle| [3.0 * angle.sin(), 3.0 * angle.cos(), 0.0, 0.0]).collect();
    for (angle, [found, ..]) in angles.iter().zip(apply("v.x = atan(v.x, v.y)", &points)) {
        assert!((found - angle).abs() < 1e-5, "{found}, not {angle}");
    }
}

#[test]
fn frexp_and_ldexp_are_exact_to_the_ends_of_the_range() {
    let inputs = [[0.0, -6.0, f32::MAX, f32::MIN_POSITIVE]];
    assert_eq!(apply("ivec4 e; frexp(v, e); v = vec4(e)", &inputs), [[0.0, 3.0, 128.0, -125.0]]);
    assert_eq!(apply("ivec4 e; v = frexp(v, e); v = ldexp(v, e)", &inputs), inputs);
    assert_eq!(
        apply("v = ldexp(v, ivec4(100, -1000, -128, 128))", &inputs),
        [[0.0, 0.0, 1f32.next_down(), 4.0]]
    );
}

#[test]
fn packing_rounds_and_clamps() {
    let bits = |call: &str| {
        apply(&format!("v.x = uintBitsToFloat({call})"), &[[0.25, -1.5, 1.0, -0.1]])[0][0].to_bits()
    };
    assert_eq!(bits("packUnorm4x8(v)"), 0x00ff_0040);
    assert_eq!(bits("packSnorm4x8(v)"), 0xf37f_8120);
    assert_eq!(bits("packSnorm2x16(v.yx)"), 0x2000_8001);
    assert_eq!(bits("packHalf2x16(v.xy)"), 0xbe00_3400);

    let unpack = |call: &str| {
        apply(
            &format!("uint w = floatBitsToUint(v.x); v = {call}"),
            &[[f32::from_bits(0x7fff_8000); 4]],
        )[0]
    };
    assert_eq!(unpack("unpackSnorm4x8(w)"), [0.0, -1.0, -1.0 / 127.0, 1.0]);
    assert_eq!(unpack("unpackUnorm4x8(w).xzxz"), [0.0, 1.0, 0.0, 1.0]);
    assert_eq!(
        unpack("vec4(unpackSnorm2x16(w), unpackUnorm2x16(w | 0xffff0000u).yy)"),
        [-1.0, 1.0, 1.0, 1.0]
    );
}

#[test]
fn a_matrix_times_its_inverse_is_the_identity() {
    let full = "mat4(v, v.wxzy * v, v.zzyx - 1, v.ywxz + v)";
    for (size, determinant) in [(2, -18.0), (3, 48.0), (4, 304.0)] {
        let statement = format!(
            "mat{size} m = mat{size}({full});
            mat4 error = mat4(m * inverse(m)) - mat4(1);
            v = vec4(determinant(m), length(abs(error[0]) + abs(error[1]) + abs(error[2]) + abs(error[3])), 0, 0)"
        );
        let [found, error, ..] = apply(&statement, &[[1.0, 2.0, 3.0, 10.0]])[0];
        assert!(found == determinant && error < 1e-4, "{size}: {found}, {error}");
    }
}
