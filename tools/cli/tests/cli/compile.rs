//! `embla compile`.

use embla_tests::shader;

use crate::Installation;

const HEADER: &str =
    "stage\tinstructions\tbundles\tquadwords\tregisters\tthreads\tloops\tspills\tfills";

fn with_shaders() -> Installation {
    let embla = Installation::new();
    embla.write_glsl("vert.spv", shader::FULL_SCREEN);
    embla.write_glsl(
        "frag.spv",
        "#version 450
        layout(location = 0) in vec2 uv;
        layout(location = 0) out vec4 color;
        void main() { color = vec4(sqrt(uv.x)); }",
    );
    embla.write_glsl(
        "comp.spv",
        "#version 450
        layout(binding = 0) buffer Data { uint count; uint words[]; };
        void main() { for (uint i = 0u; i < count; i++) words[i] ^= i; }",
    );
    embla
}

fn rows(table: &str) -> Vec<Vec<&str>> {
    assert_eq!(table.lines().next(), Some(HEADER));
    table.lines().skip(1).map(|row| row.split('\t').collect()).collect()
}

#[test]
fn stats_have_a_row_for_each_stage() {
    let embla = with_shaders();
    let pair = embla.embla("compile --stats frag.spv vert.spv").success();
    let stages_and_loops =
        |table| rows(table).iter().map(|row| [row[0], row[6]]).collect::<Vec<_>>();
    assert_eq!(stages_and_loops(&pair), [["vert", "0"], ["frag", "0"]]);
    assert_eq!(embla.embla("compile --stats vert.spv frag.spv").success(), pair);
    let compute = embla.embla("compile --gpu t820 --stats comp.spv").success();
    assert_eq!(stages_and_loops(&compute), [["comp", "1"]]);
}

#[test]
fn debug_switches_reach_the_compiler() {
    let outcome = with_shaders().embla_with("compile comp.spv", &[("EMBLA_DEBUG", "ir, irr")]);
    assert!(outcome.errors.contains("no switch \"irr\""), "{}", outcome.errors);
    assert!(outcome.errors.contains("loop"), "{}", outcome.errors);
}

#[test]
fn the_code_is_printed() {
    let code = with_shaders().embla("compile vert.spv frag.spv").success();
    let (vertex, fragment) = code.split_once("# frag").unwrap();
    assert!(
        vertex.contains("st_vary") && fragment.contains("ld_vary") && fragment.contains("fsqrt"),
        "{code}"
    );
}

#[test]
fn a_bad_file_gets_one_message_that_names_it_and_the_cause() {
    let embla = with_shaders();
    embla.write("empty.spv", b"");
    embla.write("text.spv", shader::FULL_SCREEN.as_bytes());
    let module = shader::glsl("vert", shader::FULL_SCREEN);
    embla.write("cut.spv", bytemuck::cast_slice(&module[..module.len() - 1]));

    embla.embla("compile absent.spv").assert_refusal(&["absent.spv", "No such file"]);
    embla.embla("compile empty.spv").assert_refusal(&["empty.spv", "is empty"]);
    embla.embla("compile vert.spv text.spv").assert_refusal(&["text.spv", "magic number"]);
    embla.embla("compile cut.spv").assert_refusal(&["cut.spv"]);
    embla.embla("compile .").assert_refusal(&["directory"]);
    embla.embla("compile /dev/zero").assert_refusal(&["/dev/zero"]);
}

#[test]
fn only_stages_that_make_a_pipeline_are_compiled() {
    let embla = with_shaders();
    embla.write_glsl(
        "geom.spv",
        "#version 450
        layout(points) in;
        layout(points, max_vertices = 1) out;
        void main() { gl_Position = gl_in[0].gl_Position; EmitVertex(); }",
    );
    embla.embla("compile frag.spv").assert_refusal(&["frag.spv", "needs its vertex shader"]);
    embla.embla("compile comp.spv vert.spv").assert_refusal(&["one compute shader"]);
    embla.embla("compile geom.spv").assert_refusal(&["geom", "vertex shader"]);
    let figures = embla.embla("compile --stats frag.spv geom.spv vert.spv").success();
    let stages = figures.lines().skip(1).filter_map(|line| line.split('\t').next());
    assert_eq!(Vec::from_iter(stages), ["vert", "geom", "frag"]);
    embla
        .embla("compile --entry other comp.spv")
        .assert_refusal(&["no entry point named \"other\""]);
    embla.embla("compile --gpu g52 comp.spv").assert_refusal(&["g52"]);
}

#[test]
fn info_describes_a_tessellation_control_shader() {
    let embla = Installation::new();
    embla.write_glsl(
        "tesc.spv",
        "#version 450
        layout(vertices = 3) out;
        layout(location = 0) in vec4 own[];
        layout(location = 1) in vec4 shared_with_others[];
        layout(location = 2) in vec4 unused[];
        layout(location = 0) out vec4 sum[];
        layout(location = 4) patch out float weights[3];
        void main() {
            sum[gl_InvocationID] = own[gl_InvocationID] + shared_with_others[0];
            weights[gl_InvocationID] = 1.0;
        }",
    );
    let info = embla.embla("compile --info tesc.spv").success();
    for line in [
        "stage: tesc",
        "inputs_read: 0 1",
        "outputs_written: 0",
        "patch_outputs_written: 4 5 6",
        "patch_outputs_accessed_indirectly: 4 5 6",
        "cross_invocation_inputs_read: 1",
    ] {
        assert!(info.lines().any(|printed| printed == line), "no {line:?} in:\n{info}");
    }
}
