//! The IR as text. `Display` prints a shader, and [`parse`] reads that back.
//!
//! ```text
//! shader.frag[early_fragment_tests]
//! resource.texture[binding=1]
//! %0: i32 = const 0
//! %1: i32 = descriptor.0 %0
//! %2: f32x2 = load_input.generic[location=3] %0
//! %3: i32x2 = f2s %2.yx
//! %4: f32x5 = tex.fetch.2d[sparse] %1, coord: %3, lod: %0
//! %5: f32x4 = fmul[exact] %4.xyzw, %4.wwww  ; a comment
//! store_output.generic %5, %0
//! ```
//!
//! A word's main fields follow it after dots, and the others in brackets unless they have their
//! usual value. Lanes are `x`, `y`, `z`, `w` and `e`. When parsing, any word may name a value.

mod fields;
mod parse;
mod print;

pub(super) use fields::Field;
pub use parse::{ParseError, parse};

const LANE_NAMES: &str = "xyzwe";

#[cfg(test)]
mod tests {
    use super::parse;
    use crate::ir::validate;

    const EVERY_FORM: &str = "\
shader.comp[workgroup_size=8x4x1, derivative_group=quads, rounding16=rtz, flush32, shared_size=64]
local.f32x2[len=3]
resource.texture[set=1, binding=2, count=none]
%0: i32 = const 0
%1: i32 = descriptor.0 %0
%2: f32x4 = const 1.5, -0.0, 0x7fc00001, 1e-40
%3: i32x3 = system.local_invocation_id
%4: f32x5 = tex.fetch.2d[sparse, non_uniform] %1, coord: %3.xy, lod: %0
%5: f32x2 = fmul[exact, round=rtz] %4.xe, %2.yx
store_local.0[first_lane=1] %0, %5.y
%7 = loop %0
  %8: i32 = param
  %9: bool = ult %8, %3.z
  if %9
    %11: i32 = atomic.add.shared %0, %8
  else %11
    break %7, %8
  endif
  %15: i32 = param
endloop %15
%17: i32 = param
store.shared[align=16, volatile] %0, %17
";

    #[test]
    fn printing_gives_back_what_was_parsed() {
        let shader = parse(EVERY_FORM).unwrap();
        validate(&shader).unwrap();
        assert_eq!(shader.to_string(), EVERY_FORM);
    }

    #[test]
    fn errors_name_the_line_and_the_word() {
        let error = |text| parse(text).unwrap_err().to_string();
        assert_eq!(error("shader.comp\n%a: i32 = iadd %b, %b"), "line 2: bad value `%b`");
        assert_eq!(error("frobnicate"), "line 1: bad operation `frobnicate`");
        assert_eq!(error("%a: i32 = undef[loud]"), "line 1: bad field `loud`");
    }
}
