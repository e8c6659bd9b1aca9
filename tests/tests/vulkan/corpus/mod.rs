//! The programs of `tests/corpus`, as written and after `spirv-opt -O`, against lavapipe.

mod compute;
mod graphics;
mod inputs;

use std::fs;
use std::path::Path;

use embla_tests::shader;

/// A shader as glslang writes it, and optimised.
fn both_forms(name: &str, stage: &str) -> [Vec<u32>; 2] {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("corpus/{name}.{stage}"));
    let written = shader::glsl(stage, &fs::read_to_string(path).unwrap());
    let optimized = shader::optimized(&written);
    [written, optimized]
}
