//! What the compiler says about its programs, against what the interpreter sees them do.

mod accesses;
mod cost;

use embla_compiler::abi::{ComputeKey, ComputeProgram, Options};
use embla_compiler::{Source, compile_compute};
use embla_tests::shader;

/// Compiles GLSL 4.60, given without its first line, for Vulkan 1.2.
fn glsl(stage: &str, source: &str) -> Vec<u32> {
    let command = ["glslangValidator", "--target-env", "vulkan1.2", "-S", stage];
    shader::tool(&command, format!("#version 460\n{source}").as_bytes())
}

fn source(words: &[u32]) -> Source<'_> {
    Source::Spirv { words, entry: "main", specialization: &[] }
}

fn compute(words: &[u32], options: &Options) -> ComputeProgram {
    compile_compute(source(words), options, &ComputeKey::default()).unwrap()
}
