//! Deliberately wrong jobs, each refused under the rule that it breaks.

use embla_hw::isa::{
    AluBundle, AluOp, AluRegs, IntOutMod, RegMode, Shrink, VectorAlu, VectorInst, VectorSrc, reg,
};
use embla_hw::isa::{HelperMode, LdStOp, LdStReg, LdStWord, TexOp, TexWord};

use super::*;
use crate::Cause;

#[track_caller]
fn assert_breaks(rule: u8, about: &str, outcome: Result<(), Fault>) {
    let message = outcome.expect_err("the model accepted it").to_string();
    assert!(message.starts_with(&format!("rule {rule}: ")) && message.contains(about), "{message}");
    assert!(message.contains("; job 0x"), "{message}");
}

/// Renders the scene after `spoil` has changed it.
fn spoiled(spoil: fn(&mut Scene)) -> Result<(), Fault> {
    let mut bench = Bench::new("t860");
    let mut scene = Scene::new(&mut bench);
    spoil(&mut scene);
    scene.render(&mut bench)
}

/// One workgroup of `1 << size_log2` threads.
fn dispatch(bench: &mut Bench, state: RendererState, size_log2: u32) -> ComputeJob {
    let shifts = InvocationShifts::new()
        .with_size_y(size_log2)
        .with_size_z(size_log2)
        .with_workgroups_x(size_log2);
    let shifts = shifts
        .with_workgroups_y(size_log2)
        .with_workgroups_z(size_log2)
        .with_thread_group_split(size_log2);
    let draw = Draw {
        state: bench.put(state.pack()),
        thread_storage: bench.put(LocalStorage::default().pack()),
        ..Default::default()
    };
    let invocation = Invocation { sizes: (1 << size_log2) - 1, shifts };
    ComputeJob { header: header(JobType::Compute, 1, 0), invocation, draw, ..Default::default() }
}

fn barrier_state(bench: &mut Bench, registers: u32) -> RendererState {
    let barrier = TexWord::new().with_op(TexOp::Barrier).with_helpers(HelperMode::Execute);
    let properties =
        RendererProperties::new().with_work_register_count(registers).with_contains_barrier(true);
    RendererState {
        shader: bench.shader(Tag::Barrier, Body::Texture(barrier)),
        properties,
        ..Default::default()
    }
}

/// A shader that stores its target's address at that address.
fn storing_state(bench: &mut Bench, target: GpuVa) -> RendererState {
    let identity = embla_hw::isa::Swizzle::IDENTITY;
    let source = VectorSrc::new().with_swizzle(identity);
    let word = VectorAlu::new()
        .with_opcode(AluOp::IMov as u8)
        .with_mode(RegMode::B32)
        .with_src1(source)
        .with_src2(source);
    let word = word.with_shrink(Shrink::None).with_outmod(IntOutMod::KeepLow as u8).with_mask(0xff);
    let regs = AluRegs::new().with_dest(26).with_src1(reg::UNUSED).with_src2(reg::CONSTANT);
    let constants = Some(u128::from(target.0).to_le_bytes());
    let alu =
        AluBundle { vmul: Some(VectorInst { regs, word }), constants, ..AluBundle::default() };
    let store = LdStWord::of(LdStOp::St32)
        .with_mask(0xf)
        .with_swizzle(identity)
        .with_index_reg(LdStReg::Zero);
    let store = store.with_arg_reg(LdStReg::R26).with_wide(true);

    let (mut code, tag) = (Vec::new(), Tag::alu(alu.quadwords(), false));
    Bundle { tag, next: Tag::LoadStore, body: Body::Alu(alu) }.encode(&mut code);
    Bundle { tag: Tag::LoadStore, next: Tag::End, body: Body::LoadStore([store, LdStWord::NOP]) }
        .encode(&mut code);
    let properties =
        RendererProperties::new().with_work_register_count(1).with_has_side_effects(true);
    RendererState {
        shader: GpuVa(bench.put(code).0 | tag as u64),
        properties,
        ..Default::default()
    }
}

#[test]
fn rule_14_dependencies_point_backwards() {
    assert_breaks(
        14,
        "no earlier job",
        spoiled(|scene| scene.draw.header.control.set_dependency_2(3)),
    );
}

#[test]
fn rule_14_tiler_jobs_form_one_sequence_after_the_zeroing() {
    assert_breaks(
        14,
        "write-value",
        spoiled(|scene| scene.draw.header.control.set_dependency_1(0)),
    );

    let mut bench = Bench::new("t860");
    let scene = Scene::new(&mut bench);
    scene.upload(&bench);
    let second = TilerJob { header: header(JobType::Tiler, 3, 1), ..scene.draw };
    assert_breaks(
        14,
        "later tiler job",
        bench.run(&[&scene.zeroing().pack(), &scene.draw.pack(), &second.pack()]),
    );
}

#[test]
fn rule_14_an_empty_pass_needs_a_list_from_the_cpu() {
    let mut bench = Bench::new("t820");
    let mut scene = Scene::new(&mut bench);
    scene.upload(&bench);
    assert_breaks(14, "not disabled", scene.shade(&mut bench));
    scene.framebuffer.tiler.hierarchy.set_mask(TilerContext::USER);
    scene.upload(&bench);
    assert_breaks(14, "0xa0000000", scene.shade(&mut bench));
    bench.write(scene.framebuffer.tiler.polygon_list_body, &0xa000_0000u32.to_le_bytes());
    assert_eq!(scene.shade(&mut bench), Ok(()));
}

#[test]
fn rule_15_headers_and_tiler_contexts_need_a_reset() {
    let mut bench = Bench::new("t860");
    let word = bench.reserve(8);
    let job = bench.put(zeroing(word).pack());
    bench.submit(job, Requirements::NONE).unwrap();
    assert_eq!(bench.read::<u32>(job), JobHeader::DONE);
    assert_breaks(15, "run before", bench.submit(job, Requirements::NONE));

    let scene = Scene::new(&mut bench);
    scene.render(&mut bench).unwrap();
    assert_breaks(15, "tiler context", bench.run(&[&scene.zeroing().pack(), &scene.draw.pack()]));
}

#[test]
fn rule_16_a_pass_keeps_its_heap_and_positions_until_its_fragment_job() {
    let mut bench = Bench::new("t860");
    let (first, mut second) = (Scene::new(&mut bench), Scene::new(&mut bench));
    second.framebuffer.tiler.heap_start = first.framebuffer.tiler.heap_start;
    first.tile(&mut bench).unwrap();
    assert_breaks(16, "heap", second.tile(&mut bench));
    bench.write(first.draw.draw.position, &[0; 4]);
    assert_breaks(16, "positions changed", first.shade(&mut bench));
    assert_eq!(second.render(&mut bench), Ok(()));
}

#[test]
fn rule_17_descriptors_are_aligned() {
    assert_breaks(17, "RendererState", spoiled(|scene| scene.draw.draw.state.0 += 32));
    assert_breaks(17, "Viewport", spoiled(|scene| scene.draw.draw.viewport.0 += 16));
    assert_breaks(17, "position", spoiled(|scene| scene.draw.draw.position.0 += 16));
}

#[test]
fn rule_18_the_framebuffer_agrees_with_itself() {
    assert_breaks(
        18,
        "tags",
        spoiled(|scene| scene.fragment.framebuffer.set_has_zs_extension(false)),
    );
    assert_breaks(18, "inside", spoiled(|scene| scene.fragment.bounds.set_max_x(3)));
    assert_breaks(18, "allocation", spoiled(|scene| scene.target.tile.set_offset(3584)));
    assert_breaks(18, "body", spoiled(|scene| scene.framebuffer.tiler.polygon_list_size = 0x1000));
}

#[test]
fn rule_19_a_workgroup_fits_one_core() {
    let mut bench = Bench::new("t860");
    let state = barrier_state(&mut bench, 8);
    let (mut fits, too_large) = (dispatch(&mut bench, state, 7), dispatch(&mut bench, state, 8));
    assert_eq!(bench.run(&[&fits.pack()]), Ok(()));
    assert_breaks(19, "256 threads", bench.run(&[&too_large.pack()]));
    fits.invocation.shifts.set_thread_group_split(2);
    assert_breaks(19, "split", bench.run(&[&fits.pack()]));
}

#[test]
fn rule_20_state_matches_the_shader() {
    assert_breaks(20, "never", spoiled(|scene| scene.state.stencil_misc = StencilMaskMisc::new()));
    assert_breaks(20, "early Z", spoiled(|scene| scene.state.properties.set_force_early_z(false)));

    let mut bench = Bench::new("t860");
    let word = bench.reserve(16);
    let mut state = storing_state(&mut bench, word);
    state.properties.set_has_side_effects(false);
    let job = dispatch(&mut bench, state, 0);
    assert_breaks(20, "writes memory", bench.run(&[&job.pack()]));
}

#[test]
fn rule_21_uniforms_written_in_the_same_chain_may_be_stale() {
    let mut bench = Bench::new("t860");
    let uniforms = bench.reserve(16);
    let (writer, mut reader) = (storing_state(&mut bench, uniforms), barrier_state(&mut bench, 1));
    reader.properties.set_uniform_count(1);
    let (writer, mut reader) = (dispatch(&mut bench, writer, 0), dispatch(&mut bench, reader, 0));
    (reader.header, reader.draw.push_uniforms) = (header(JobType::Compute, 2, 1), uniforms);
    assert_breaks(21, "cache", bench.run(&[&writer.pack(), &reader.pack()]));
    assert_eq!(bench.read::<u64>(uniforms), uniforms.0);
}

#[test]
fn rule_21_a_chain_has_half_a_second() {
    // 2^29 instances of two triangles are more than the tiler takes in that time.
    let outcome = spoiled(|scene| {
        scene.draw.invocation = Invocation {
            sizes: (1 << 31) - 1,
            shifts: InvocationShifts::new().with_workgroups_z(2),
        };
        scene.draw.draw.flags.set_instance_size(Padded::new(4).unwrap());
    });
    let fault = outcome.unwrap_err();
    assert_eq!(fault.cause(), Cause::Timeout);
    assert!(fault.to_string().contains("rule 21"), "{fault}");
}

#[test]
fn unknown_bits_are_refused_by_name() {
    let fault = spoiled(|scene| scene.state.multisample.set_late_coverage(true)).unwrap_err();
    assert_eq!(fault.cause(), Cause::Unknown);
    assert!(fault.to_string().contains("late_coverage"), "{fault}");
}
