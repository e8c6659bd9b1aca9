//! For each of rules 1 to 13, a right shader runs, and wrong ones are refused by the rule's name.

use super::*;
use crate::fault::Cause;
use crate::shader::{Counts, POISON};

#[track_caller]
fn assert_breaks(rule: u8, outcome: Result<Counts>) {
    let message = outcome.expect_err("the shader was accepted").to_string();
    assert!(message.starts_with(&format!("rule {rule}:")), "{message}");
}

fn run(stage: Stage, bodies: &[Body]) -> Result<Counts> {
    Bench::new(stage).run(bodies)
}

/// Runs a shader that was spoilt after it was assembled.
fn run_edited(stage: Stage, bodies: &[Body], edit: fn(&mut [Bundle])) -> Result<Counts> {
    let (mut bench, mut bundles) = (Bench::new(stage), assemble(stage, bodies));
    edit(&mut bundles);
    bench.load(&bundles);
    bench.launch()
}

fn branch_of(bundle: &mut Bundle) -> &mut ExtendedBranch {
    match &mut bundle.body {
        Body::Alu(AluBundle { branch: Some(Branch::Extended(word)), .. }) => word,
        _ => panic!("no extended branch"),
    }
}

fn jump(target: i32) -> Body {
    alu!(branch: branch(BranchOp::Conditional, Condition::Always, target))
}

#[test]
fn rule_1_tags_match_the_bundle_reached() {
    let shader = [input(26, 0), jump(2), output()];
    let mut bench = Bench::new(Stage::Vertex);
    bench.run(&shader).unwrap();
    bench.declared.pointer ^= Tag::LoadStore as u64 ^ Tag::Alu1 as u64;
    assert_breaks(1, bench.launch());
    assert_breaks(1, run_edited(Stage::Vertex, &shader, |code| code[0].next = Tag::Alu2));
    assert_breaks(
        1,
        run_edited(Stage::Vertex, &shader, |code| {
            branch_of(&mut code[1]).set_target_tag(Tag::Alu1)
        }),
    );

    let discard = [alu!(branch: branch(BranchOp::Discard, Condition::Always, 0))];
    run(Stage::Fragment, &discard).unwrap();
    assert_breaks(
        1,
        run_edited(Stage::Fragment, &discard, |code| branch_of(&mut code[0]).set_offset(0)),
    );
}

#[test]
fn rule_2_units_have_their_opcodes_and_their_own_bytes() {
    let add = |mask| vector(AluOp::FAdd, 0, mask, 1, 2);
    run(Stage::Vertex, &[alu!(vadd: add(X), smul: scalar(AluOp::IAdd, (0, 1), (1, 0), 1))])
        .unwrap();
    assert_breaks(
        2,
        run(Stage::Vertex, &[alu!(vadd: add(X | Y), smul: scalar(AluOp::IAdd, (0, 1), (1, 0), 1))]),
    );
    assert_breaks(2, run(Stage::Vertex, &[alu!(vmul: add(X))]));
    assert_breaks(2, run(Stage::Vertex, &[alu!(vlut: vector(AluOp::FRcp, 0, X | Y, 1, 0))]));
    assert_breaks(2, run(Stage::Vertex, &[alu!(vmul: mov(0, reg::CONSTANT))]));
}

#[test]
fn rule_3_forwarded_results_die_with_their_bundle() {
    let mut bench = Bench::new(Stage::Vertex);
    bench.run(&[alu!(vmul: mov(24, 23), vadd: mov(26, 24)), output()]).unwrap();
    assert_eq!(bench.output(5), [10, 20, 30, 40]);
    assert_breaks(3, bench.run(&[alu!(vmul: mov(24, 23)), alu!(vadd: mov(26, 24))]));
    assert_breaks(
        3,
        bench.run(&[alu!(vmul: mov(24, 23), sadd: scalar(AluOp::IAdd, (0, 0), (24, 0), 1))]),
    );
    assert_breaks(3, bench.run(&[alu!(vadd: mov(25, 23))]));
}

#[test]
fn rule_4_a_condition_is_written_in_the_bundle_that_uses_it() {
    let condition = scalar(AluOp::IEq, (31, 3), (23, 0), 10);
    let select = vector(AluOp::ICsel, 26, XYZW, 23, 0);
    let branch = branch(BranchOp::Conditional, Condition::True, 2);
    run(
        Stage::Vertex,
        &[alu!(sadd: condition, vadd: select), alu!(smul: condition, branch: branch)],
    )
    .unwrap();
    assert_breaks(4, run(Stage::Vertex, &[alu!(sadd: condition), alu!(vadd: select)]));
    assert_breaks(4, run(Stage::Vertex, &[alu!(smul: condition, vadd: select)]));
    assert_breaks(4, run(Stage::Vertex, &[alu!(smul: condition), alu!(branch: branch)]));
    assert_breaks(4, run(Stage::Vertex, &[alu!(sadd: condition, branch: branch), output()]));
    assert_breaks(4, run(Stage::Vertex, &[alu!(sadd: condition, vadd: mov(0, 31))]));
}

#[test]
fn rule_5_each_pipe_has_its_own_source_registers() {
    assert_breaks(5, run(Stage::Vertex, &[input(27, 0), alu!(vmul: mov(0, 27))]));
    assert_breaks(5, run(Stage::Vertex, &[input(4, 0), alone(access(LdStOp::StVaryU32, 4))]));

    let sample = Body::Texture(texture(TexOp::SampleLod, tex_mode::NORMAL));
    let separate = [input(28, 0), sample, alu!(vmul: mov(26, 28)), output()];
    let aliased = [input(26, 0), sample, alu!(vmul: mov(26, 0)), output()];
    let mut bench = Bench::new(Stage::Vertex);
    for (gpu, right, wrong) in [(Gpu::T860, separate, aliased), (Gpu::T820, aliased, separate)] {
        bench.declared.gpu = gpu;
        bench.run(&right).unwrap();
        assert_eq!(bench.output(7), [7; 4]);
        match gpu {
            Gpu::T820 => assert_breaks(5, bench.run(&wrong)),
            _ => assert_eq!(bench.run(&wrong).map(|_| bench.output(7)), Ok([POISON; 4])),
        }
    }
}

#[test]
fn rule_6_registers_are_declared() {
    run(Stage::Vertex, &[alu!(vmul: mov(7, 23))]).unwrap();
    assert_breaks(6, run(Stage::Vertex, &[alu!(vmul: mov(8, 23))]));
    assert_breaks(6, run(Stage::Vertex, &[alu!(vmul: mov(7, 22))]));
    assert_breaks(6, run(Stage::Vertex, &[alu!(vmul: mov(23, 7))]));
    let mut bench = Bench::new(Stage::Vertex);
    (bench.declared.work_registers, bench.declared.uniform_registers) = (16, 9);
    assert_breaks(6, bench.run(&[output()]));
}

#[test]
fn rule_7_paired_accesses_are_independent_and_alike() {
    let (store, load) = (access(LdStOp::StVaryF32, 0), access(LdStOp::LdAttrU32, 26));
    run(
        Stage::Vertex,
        &[Body::LoadStore([store, store]), Body::LoadStore([load, load.with_reg(27)])],
    )
    .unwrap();
    assert_breaks(7, run(Stage::Vertex, &[Body::LoadStore([store, load.with_reg(0)])]));
    let dependent = access(LdStOp::Mov, 0).with_arg_reg(LdStReg::R26);
    assert_breaks(7, run(Stage::Vertex, &[Body::LoadStore([load, dependent])]));

    let stack = |op| access(op, 0).with_arg_reg(LdStReg::LocalStorage).with_wide(true);
    let pair = |offset| {
        [Body::LoadStore([
            stack(LdStOp::St64).with_offset(8),
            stack(LdStOp::Ld32).with_offset(offset),
        ])]
    };
    for offset in [4, 16] {
        run(Stage::Vertex, &pair(offset)).unwrap();
    }
    for offset in [5, 12] {
        assert_breaks(7, run(Stage::Vertex, &pair(offset)));
    }
}

#[test]
fn rule_8_a_writeout_is_whole_and_retried() {
    let right = writeout(23, 0);
    let mut bench = Bench::new(Stage::Fragment);
    bench.quads.contended = true;
    let counts = bench.run(&[Body::Alu(right)]).unwrap();
    assert_eq!(
        (bench.output(9), bench.units.writes[9], counts.arithmetic),
        ([10, 20, 30, 40], 1, 128)
    );

    let depth = scalar(AluOp::IAdd, (1, 0), (23, 0), 0);
    let wrong = [
        writeout(23, 1),
        AluBundle { vmul: Some(vector(AluOp::IMov, 0, X, 0, 23)), ..right },
        AluBundle { vadd: None, ..right },
        AluBundle { vadd: Some(vector(AluOp::IMov, 1, W, 0, 23)), ..right },
        AluBundle {
            sadd: Some(depth),
            smul: Some(scalar(AluOp::IAdd, (2, 0), (1, 0), 0)),
            ..right
        },
    ];
    for bundle in wrong {
        assert_breaks(8, run(Stage::Fragment, &[Body::Alu(bundle)]));
    }
    let with_depth = |retry| Body::Alu(AluBundle { smul: Some(depth), ..writeout(23, retry) });
    run(Stage::Fragment, &[with_depth(0)]).unwrap();
    assert_breaks(8, run(Stage::Fragment, &[with_depth(0), with_depth(1)]));
}

#[test]
fn rule_9_the_tile_is_awaited_and_tagged() {
    let wait = |target| alu!(branch: branch(BranchOp::TilePending, Condition::Always, target));
    let read = alone(access(LdStOp::LdTileRaw, 0).with_index_reg(LdStReg::R26));
    assert_breaks(9, run(Stage::Fragment, &[read]));
    assert_breaks(9, run(Stage::Fragment, &[wait(1), read]));
    // The bench has no tile, so a read that gets past the rule goes no further.
    assert_eq!(run(Stage::Fragment, &[wait(0), read]).unwrap_err().cause(), Cause::Unknown);

    let low_tags = |code: &mut [Bundle]| {
        code[0].tag = Tag::Alu1;
        branch_of(&mut code[0]).set_target_tag(Tag::Alu1);
    };
    assert_breaks(9, run_edited(Stage::Fragment, &[wait(0)], low_tags));
    let mut bench = Bench::new(Stage::Fragment);
    bench.declared.gpu = Gpu::T760;
    assert_breaks(9, bench.run(&[wait(0)]));
    let mut code = assemble(Stage::Fragment, &[wait(0)]);
    low_tags(&mut code);
    bench.load(&code);
    bench.launch().unwrap();
}

#[test]
fn rule_10_nothing_meets_a_texture_result_in_flight() {
    let sample =
        |count| Body::Texture(texture(TexOp::SampleLod, tex_mode::NORMAL).with_out_of_order(count));
    let (other, reader) = (alu!(vmul: mov(0, 23)), alu!(vmul: mov(0, 28)));
    run(Stage::Vertex, &[sample(1), other, reader]).unwrap();
    assert_breaks(10, run(Stage::Vertex, &[sample(2), other, reader]));
    assert_breaks(10, run(Stage::Vertex, &[sample(1), sample(0)]));
    assert_breaks(10, run(Stage::Vertex, &[sample(1), jump(2)]));
    assert_breaks(10, run(Stage::Vertex, &[sample(2), other]));
    assert_breaks(10, run_edited(Stage::Vertex, &[sample(0)], |code| code[0].tag = Tag::Texture));
}

#[test]
fn rule_11_helpers_exist_when_asked_for_and_obey_the_flags() {
    let derive =
        |mode| Body::Texture(texture(TexOp::Derivative, tex_mode::DERIVATIVE_Y).with_helpers(mode));
    let floats = [input(0, 0), alu!(vadd: vector(AluOp::U2F, 28, XYZW, 0, 0))];
    let shader = |mode| [&floats[..], &[derive(mode), alu!(vmul: mov(26, 28)), output()]].concat();
    let two = 2f32.to_bits();
    for (mode, helper) in
        [(HelperMode::Execute, two), (HelperMode::Skip, POISON), (HelperMode::Kill, 0)]
    {
        let mut bench = Bench::new(Stage::Fragment);
        bench.quads.covered = 0b10;
        bench.run(&shader(mode)).unwrap();
        assert_eq!([1, 3, 4].map(|lane| bench.output(lane)[0]), [two, helper, 0], "{mode:?}");
        bench.quads.helpers = false;
        assert_breaks(11, bench.launch());
    }
}

#[test]
fn rule_12_a_far_jump_is_conditional_and_lands_in_the_code() {
    let shader = [jump(1), output()];
    run(Stage::Vertex, &shader).unwrap();
    assert_breaks(
        12,
        run_edited(Stage::Vertex, &shader, |code| branch_of(&mut code[0]).set_op(BranchOp::Jump)),
    );
    assert_breaks(
        12,
        run_edited(Stage::Vertex, &shader, |code| branch_of(&mut code[0]).set_offset(1 << 20)),
    );
}

#[test]
fn rule_13_code_is_executable_and_short_of_its_blocks_edge() {
    const EDGE: u64 = 48 << 20;
    let mut code = Vec::new();
    assemble(Stage::Vertex, &[output()])[0].encode(&mut code);
    let run_at = |address: u64, executable| {
        let mut bench = Bench::new(Stage::Vertex);
        let host = memmap2::MmapMut::map_anon(4096).unwrap();
        bench.memory.map(EDGE - 4096, host.into(), executable);
        bench.memory.write_bytes(address, &code).unwrap();
        bench.declared.pointer = address | Tag::LoadStore as u64;
        bench.launch()
    };
    run_at(EDGE - 32, true).unwrap();
    assert_breaks(13, run_at(EDGE - 16, true));
    assert_breaks(13, run_at(EDGE - 32, false));

    let mut bench = Bench::new(Stage::Blend);
    bench.declared.work_registers = 16;
    bench.run(&[alu!(vmul: mov(7, 0))]).unwrap();
    assert_breaks(13, bench.run(&[alu!(vmul: mov(8, 0))]));
    bench.declared.work_registers = 4;
    assert_breaks(13, bench.run(&[alu!(vmul: mov(7, 0))]));
}
