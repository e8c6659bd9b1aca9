//! Deliberately wrong jobs, each refused under the rule that it breaks.

use std::num::NonZeroU32;

use embla_hw::Gpu;
use embla_hw::isa::{LdStOp, LdStReg, reg};

use super::shaders::*;
use super::*;
use crate::{Cause, Waivers};

#[track_caller]
pub(super) fn assert_breaks(rule: u8, about: &str, outcome: Result<(), Fault>) {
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

/// A model as it replays a trace of version 1.
fn lenient(gpu: Gpu) -> Bench {
    Bench::on(Model::for_replay(gpu, NonZeroU32::MIN, Waivers::TRACE_VERSION_1).unwrap())
}

#[test]
fn rule_13_a_blend_shader_shares_its_fragment_shaders_block() {
    let render = |mut bench: Bench, gap: u32| {
        bench.model.create_bo(gap, BoFlags::NOEXEC).unwrap();
        let other = bench.model.create_bo(64, BoFlags::EXECUTABLE).unwrap();
        let blend = GpuVa(other.address | Tag::End as u64);
        let mut scene = Scene::new(&mut bench);
        scene.state.shader = bench.shader(&[copy(0, reg::CONSTANT, 0xff, 0)]);
        scene.state.legacy_blend_shader = blend;
        scene.tile(&mut bench)?;
        let record = GpuVa(scene.draw.draw.state.0 + RendererState::SIZE as u64);
        bench.write(record, &Blend::shader(BlendFlags::new(), blend).pack());
        scene.shade(&mut bench)
    };
    assert_eq!(render(Bench::new("t860"), 8 << 20), Ok(()));
    assert_breaks(13, "cannot return", render(Bench::new("t860"), 12 << 20));
    assert_eq!(render(lenient(Gpu::T860), 12 << 20), Ok(()));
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
fn rule_15_a_t720s_job_ends_in_zeros() {
    let run = |mut bench: Bench| {
        let state = barrier_state(&mut bench, 1);
        let job = ComputeJob { padding: 1 << 63, ..dispatch(&mut bench, state, 0) };
        bench.run(&[&job.pack()])
    };
    assert_breaks(15, "eight bytes", run(Bench::new("t720")));
    assert_eq!([Bench::new("t760"), lenient(Gpu::T720)].map(run), [Ok(()), Ok(())]);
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
fn rule_19_each_group_on_a_core_has_a_copy_of_shared_memory() {
    let run = |size_log2, groups_log2: u32, copies_log2| {
        let mut bench = Bench::new("t860");
        let load = access(LdStOp::Ld32, 0).with_arg_reg(LdStReg::LocalStorage);
        let state = state_of(&mut bench, &[alone(load.with_arg_component(2).with_wide(true))]);
        let mut job = with_groups(dispatch(&mut bench, state, size_log2), 1 << groups_log2);
        let shared = bench.reserve(1 << 20).align_up(4096);
        let mut storage = LocalStorage { shared, ..Default::default() };
        storage.sizes.set_shared_instances_log2(copies_log2);
        storage.sizes.set_shared_size_scale(8);
        job.draw.thread_storage = bench.put(storage.pack());
        bench.run(&[&job.pack()])
    };
    // Mesa 26 gives these: 256 threads in four tasks, but at least a group for each task.
    for (size_log2, groups_log2, copies_log2) in [(0, 9, 8), (4, 9, 4), (8, 5, 2), (4, 1, 1)] {
        assert_eq!(run(size_log2, groups_log2, copies_log2), Ok(()));
        assert_breaks(19, "copies", run(size_log2, groups_log2, copies_log2 - 1));
    }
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

/// Runs a job that changes one word of 32 bytes of uniforms, and then a job with this bundle. The
/// uniforms are both its two registers and its one buffer.
fn read_after_store(word: u64, bundle: (Tag, Body)) -> Result<(), Fault> {
    let mut bench = Bench::new("t860");
    let uniforms = bench.put([0xff; 32]);
    let writer = storing_state(&mut bench, GpuVa(uniforms.0 + 4 * word));
    let mut reader = state_of(&mut bench, &[bundle]);
    reader.properties = reader.properties.with_uniform_count(2).with_uniform_buffer_count(1);
    let (writer, mut reader) = (dispatch(&mut bench, writer, 0), dispatch(&mut bench, reader, 0));
    (reader.header, reader.draw.push_uniforms) = (header(JobType::Compute, 2, 1), uniforms);
    let mut buffer = UniformBuffer::default();
    buffer.range = buffer.range.with_pointer(uniforms).with_entries(2);
    reader.draw.uniform_buffers = bench.put(buffer.pack());
    bench.run(&[&writer.pack(), &reader.pack()])
}

#[test]
fn rule_21_only_the_uniforms_that_a_thread_reads_can_be_stale() {
    let from_register = copy(0, 22, 0x0c, 0);
    let load = access(LdStOp::LdUbo128, 0).with_mask(0b0010).with_ubo_index(0).with_ubo_offset(16);
    for reads_word_5 in [from_register, alone(load)] {
        for word in [0, 1, 4, 6] {
            assert_eq!(read_after_store(word, reads_word_5), Ok(()));
        }
        assert_breaks(21, "cache", read_after_store(5, reads_word_5));
    }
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
fn rule_22_a_submit_lists_a_buffer() {
    let mut bench = Bench::new("t860");
    let word = bench.put([1; 8]);
    let first_job = bench.put(zeroing(word).pack()).0;
    let (model, requirements) = (&bench.model, Requirements::NONE);
    let done = model.create_syncobj(false).unwrap();
    let submit = Submit { first_job, requirements, waits: &[], signal: Some(done), bos: &[] };
    model.submit(&submit).unwrap();
    assert_ne!(model.fence_info(done).map(|it| it.status), Ok(FenceStatus::Succeeded));
    assert_breaks(22, "lists no buffer", model.take_fault().map_or(Ok(()), Err));
    assert_eq!(bench.read::<[u8; 8]>(word), [1; 8]);
}

#[test]
fn unknown_bits_are_refused_by_name() {
    let fault = spoiled(|scene| scene.state.multisample.set_late_coverage(true)).unwrap_err();
    assert_eq!(fault.cause(), Cause::Unknown);
    assert!(fault.to_string().contains("late_coverage"), "{fault}");
}
