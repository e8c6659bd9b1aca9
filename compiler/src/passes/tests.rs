//! What the passes together ask of the driver.

use super::{Compute, LoweredShader, check_declarations, lower_graphics, optimize_source};
use crate::abi::{
    ColorTarget, ComputeKey, DebugOptions, GraphicsKey, Options, Preload, UniformRange,
    UniformSource, Varying, VaryingType,
};
use crate::ir::{self, Op, lowered};

const BUFFER: &str = "
    resource.storage_buffer
    %0: i32 = const 0
    %buffer: i32 = descriptor.0 %0";

fn translated(text: &str) -> Result<ir::Shader, crate::Error> {
    let shader = ir::parse(text).unwrap();
    check_declarations(&shader, shader.stage)?;
    optimize_source(shader, DebugOptions::default())
}

fn compute<'a>(options: &'a Options, size: &str, body: &str) -> Result<Compute<'a>, crate::Error> {
    let text = format!("shader.comp[workgroup_size={size}]\n{BUFFER}\n{body}");
    Compute::new(translated(&text)?, options, &ComputeKey::default())
}

fn lower(body: &str) -> LoweredShader {
    let options = Options::default();
    let compute = compute(&options, "1x1x1", body).unwrap();
    compute.lower(&compute.mappings[0]).unwrap()
}

#[test]
fn a_workgroup_is_cut_up_or_woven_only_where_it_must_be() {
    let options = Options::default();
    let mappings = |size, body| {
        let mappings = compute(&options, size, body).unwrap().mappings;
        mappings.iter().map(|m| (m.threads, m.split, m.invocations_per_thread)).collect::<Vec<_>>()
    };
    let (alone, together) = ("store.storage %buffer, %0, %0", "barrier.workgroup");
    let counts = "%id: i32 = system.subgroup_id\nstore.storage %buffer, %0, %id";
    assert_eq!(mappings("8x8x1", together), [([8, 8, 1], [1; 3], 1)]);
    assert_eq!(mappings("16x16x2", alone), [([16, 4, 1], [1, 4, 2], 1)]);
    assert_eq!(mappings("16x16x1", together), [([16, 16, 1], [1; 3], 1), ([64, 1, 1], [1; 3], 4)]);
    assert_eq!(mappings("512x1x1", together), [([64, 1, 1], [1; 3], 8)]);
    assert_eq!(mappings("32x32x1", together), [([64, 1, 1], [1; 3], 16)]);
    assert_eq!(mappings("10x1x1", counts), [([10, 1, 1], [1; 3], 1)]);
    assert_eq!(mappings("10x1x1", "barrier.subgroup"), [([2, 1, 1], [1; 3], 8)]);
}

#[test]
fn what_cannot_run_is_named() {
    let options = Options::default();
    let error = |size, body| compute(&options, size, body).err().unwrap().to_string();
    let too_many = "the shader needs 1025 invocations a workgroup, and the limit is 1024";
    assert_eq!(error("1025x1x1", ""), too_many);
    let body = "%id: i32 = system.sample_id\nstore.storage %buffer, %0, %id";
    assert_eq!(error("1x1x1", body), "`sample_id` in a `comp` shader is not supported");
}

#[test]
fn only_the_push_constants_that_are_read_are_uploaded() {
    let uniforms = lower(
        "%offset: i32 = const 32
        %words: i32x4 = load.push[align=16] %offset
        store.storage %buffer, %0, %words.zw",
    )
    .uniforms;
    let pushed = UniformRange {
        offset: 0,
        words: 2,
        source: UniformSource::PushConstants { first_word: 10 },
    };
    // The buffer's address shares their vector.
    assert_eq!((uniforms.words, uniforms.ranges[0], uniforms.ranges.len()), (4, pushed, 2));
}

#[test]
fn uniform_registers_hold_what_is_read_most() {
    let preload = |offsets: &[u32]| {
        let copy = |offset| {
            format!(
                "%at{offset}: i32 = const {offset}
                %from{offset}: i32x4 = load.uniform[align=16] %table, %at{offset}
                store.storage[align=16] %buffer, %at{offset}, %from{offset}\n"
            )
        };
        let copies: String = offsets.iter().map(copy).collect();
        let text = format!(
            "shader.comp[workgroup_size=1x1x1]
            resource.storage_buffer
            resource.uniform_buffer[binding=1]
            %0: i32 = const 0
            %buffer: i32 = descriptor.0 %0
            %table: i32 = descriptor.1 %0
            {copies}"
        );
        let options = Options::default();
        let compute = Compute::new(translated(&text).unwrap(), &options, &ComputeKey::default());
        let compute = compute.unwrap();
        compute.lower(&compute.mappings[0]).unwrap().preload
    };
    // The storage buffer's address would become a load.
    assert_eq!(preload(&[0, 16]), Preload::ARRAY);
    assert_eq!(preload(&[0, 512, 528, 752, 1024]), Preload { buffer: 1, offset: 512 });
    assert_eq!(preload(&[0, 256, 512, 768]), Preload::ARRAY);
}

#[test]
fn neighbouring_words_move_together_unless_a_store_comes_between() {
    let transfers = |between: &str| {
        let shader = lower(&format!(
            "%at: i32x3 = const 4, 16, 20
            %a: i32 = load.storage %buffer, %0
            {between}
            %b: i32 = load.storage %buffer, %at.x
            store.storage %buffer, %at.y, %b
            store.storage %buffer, %at.z, %a"
        ))
        .shader;
        let ops = || shader.insts.iter().map(|inst| inst.op);
        let loads = ops().filter(|op| matches!(op, Op::Lowered(lowered::Lowered::Load(_))));
        let stores = ops().filter(|op| matches!(op, Op::Lowered(lowered::Lowered::Store(_))));
        [loads.count(), stores.count()]
    };
    assert_eq!(transfers(""), [1, 1]);
    assert_eq!(transfers("store.storage %buffer, %at.x, %a"), [2, 2]);
}

#[test]
fn linking_drops_unread_and_constant_varyings_and_packs_the_rest() {
    let vertex = "
        shader.vert
        %0: i32 = const 0
        %one: f32 = const 1.0
        %in: f32x4 = load_input.generic %0
        store_output.position %in, %0
        store_output.generic[location=0] %in.xy, %0
        store_output.generic[location=1] %in, %0
        store_output.generic[location=2] %one, %0
        store_output.generic[location=3] %in.zx, %0";
    let fragment = "
        shader.frag
        %0: i32 = const 0
        %a: f32x2 = load_input.generic[location=0] %0
        %b: f32 = load_input.generic[location=2] %0
        %c: f32x2 = load_input.generic[location=3] %0
        %sum: f32x2 = fadd %a, %c
        %color: f32x4 = vec %sum.x, %sum.y, %b, %b
        store_output.generic %color, %0";
    let mut key = GraphicsKey::default();
    key.targets[0] = Some(ColorTarget::RGBA8);
    let [vertex, fragment] = [vertex, fragment].map(|text| translated(text).unwrap());
    let (_, _, layout) =
        lower_graphics((vertex, None), Some(fragment), &Options::default(), &key).unwrap();
    let xyz = Varying::General { offset: 0, kind: VaryingType::F32, components: 3 };
    assert_eq!(
        (layout.stride, layout.vertex, layout.fragment),
        (12, vec![Varying::Position, xyz], vec![xyz])
    );
}
