//! `embla profile`, and the pipelines that it saves for `embla compile`.

use std::fs;

use crate::Installation;

const COUNT: &str = "#version 450
    layout(local_size_x = 16) in;
    layout(constant_id = 7) const uint ROUNDS = 1u;
    layout(binding = 0) buffer Words { uint words[]; };
    void main() {
        uint x = words[gl_GlobalInvocationID.x];
        for (uint n = 0u; n < ROUNDS; n++) x = x * x + n;
        words[gl_GlobalInvocationID.x] = x;
    }";

#[test]
fn a_saved_pipeline_compiles_to_the_code_that_was_profiled() {
    let embla = Installation::new();
    let printed = embla.embla("profile --keep kept -- ./embla selftest one-job").success();
    let report = embla.embla("profile --keep kept").success();
    assert!(printed.ends_with(&report), "{printed}");
    let row: Vec<&str> = report.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!((row[1], &row[6..]), ("100.0%", &["4", "0", "0"][..]), "{report}");

    let name = row[0].strip_suffix(".comp").unwrap();
    let state = fs::read_to_string(embla.path(&format!("kept/{name}.txt"))).unwrap();
    let arguments = state.lines().next().unwrap().replace(name, &format!("kept/{name}"));
    let stats = embla.embla(&format!("compile --stats {arguments}")).success();
    // The probe has no branch. Its 64 threads run once as the subject and once as the reference.
    let bundles: u64 = stats.lines().nth(1).unwrap().split('\t').nth(2).unwrap().parse().unwrap();
    assert_eq!(row[3..6].iter().map(|it| it.parse::<u64>().unwrap()).sum::<u64>(), 128 * bundles);
}

#[test]
fn specialization_and_robust_access_reach_the_compiler() {
    let embla = Installation::new();
    embla.write_glsl("comp.spv", COUNT);
    let code = |flags| embla.embla(&format!("compile {flags}comp.spv")).success();
    assert_eq!(code("--spec 7=u32:3 ").matches("imul").count(), 3);
    assert!(code("--robust ").contains("umin") && !code("").contains("umin"));
}

#[test]
fn a_program_that_runs_no_shader_has_no_profile() {
    let outcome = Installation::new().embla("profile -- true");
    assert!(outcome.status == Some(1) && outcome.errors.contains("no shader ran"));
}
