//! What a job may read of an earlier job's stores.

use embla_hw::format::{Format, PixelFormat};
use embla_hw::isa::{LdStOp, LdStReg, reg};

use super::rules::assert_breaks;
use super::shaders::*;
use super::*;

#[derive(Clone, Copy, PartialEq)]
enum Link {
    Nothing,
    Dependency,
    Barrier,
}

/// Runs a job that stores its target's address there, and then `reader`.
fn after_store(
    bench: &mut Bench,
    target: GpuVa,
    link: Link,
    mut reader: ComputeJob,
) -> Result<(), Fault> {
    let state = storing_state(bench, target);
    let writer = dispatch(bench, state, 0);
    let kind = reader.header.control.job_type();
    reader.header = header(kind, 2, (link == Link::Dependency).into());
    reader.header.control.set_barrier(link == Link::Barrier);
    bench.run(&[&writer.pack(), &reader.pack()])
}

/// A job that reads the word at `source` with `op`, and stores it 64 bytes on.
pub(super) fn copying(bench: &mut Bench, source: GpuVa, op: LdStOp) -> ComputeJob {
    let load = access(op, 27).with_mask(1).with_arg_reg(LdStReg::R26).with_wide(true);
    let put = store(LdStReg::R27).with_offset(64);
    let state =
        state_of(bench, &[copy(26, reg::CONSTANT, 0xff, source.0), alone(load), alone(put)]);
    dispatch(bench, state, 0)
}

#[test]
fn rule_21_only_a_barrier_makes_a_store_fresh() {
    let copied = |link, written_at: u64| {
        let mut bench = Bench::new("t860");
        let words = bench.reserve(128);
        let reader = copying(&mut bench, words, LdStOp::Ld32);
        after_store(&mut bench, words + written_at, link, reader)?;
        Ok(bench.read::<u32>(words + 64) == words.0 as u32)
    };
    assert_eq!(copied(Link::Barrier, 0), Ok(true));
    assert_eq!(copied(Link::Nothing, 0), Ok(false));
    assert_breaks(21, "Storage", copied(Link::Dependency, 0).map(drop));
    assert_eq!(copied(Link::Dependency, 4), Ok(false));
}

#[test]
fn a_store_is_fresh_in_the_next_chain_and_in_its_own_job() {
    let mut bench = Bench::new("t860");
    let words = bench.reserve(256);
    let reader = copying(&mut bench, words, LdStOp::Ld32);
    after_store(&mut bench, words + 64, Link::Dependency, reader).unwrap();

    let load = access(LdStOp::Ld32, 0).with_arg_reg(LdStReg::R26).with_wide(true);
    let own = [alone(store(LdStReg::R26)), alone(load), alone(load.with_offset(64))];
    let state =
        state_of(&mut bench, &[&[copy(26, reg::CONSTANT, 0xff, words.0)], &own[..]].concat());
    let reader = dispatch(&mut bench, state, 0);
    assert_eq!(after_store(&mut bench, words + 128, Link::Dependency, reader), Ok(()));
}

#[test]
fn an_atomic_is_never_stale() {
    let mut bench = Bench::new("t860");
    let words = bench.reserve(128);
    let reader = copying(&mut bench, words, LdStOp::AtomicOr);
    assert_eq!(after_store(&mut bench, words, Link::Dependency, reader), Ok(()));
    assert_eq!(bench.read::<u32>(words + 64), words.0 as u32);
}

#[test]
fn rule_21_covers_indices() {
    for barrier in [false, true] {
        let mut bench = Bench::new("t860");
        let (mut scene, indices) = (Scene::new(&mut bench), bench.put([0, 1, 2, 3]));
        let code = [
            copy(26, reg::CONSTANT, 0xff, indices.0),
            copy(27, reg::CONSTANT, 0xff, 0x0301_0200),
            alone(store(LdStReg::R27)),
        ];
        let state = state_of(&mut bench, &code);
        let mut writer = dispatch(&mut bench, state, 0);
        writer.header.control.set_index(3);
        scene.draw.primitive.indices = indices;
        scene.draw.primitive.flags.set_index_type(IndexType::U8);
        scene.draw.header.control.set_dependency_2(3);
        scene.draw.header.control.set_barrier(barrier);
        scene.upload(&bench);
        let outcome = bench.run(&[&scene.zeroing().pack(), &writer.pack(), &scene.draw.pack()]);
        if barrier { assert_eq!(outcome, Ok(())) } else { assert_breaks(21, "Index", outcome) }
    }
}

#[test]
fn rule_21_covers_attributes_and_images() {
    for (op, path) in [(LdStOp::LdAttrU32, "Attribute"), (LdStOp::LdImageU32, "Image")] {
        let run = |link| {
            let mut bench = Bench::new("t860");
            let (word, is_image) = (bench.reserve(4), op == LdStOp::LdImageU32);
            let kind = if is_image { AttributeType::Linear3d } else { AttributeType::Linear };
            let mut buffer = AttributeBuffer { stride: 4, size: 4, ..Default::default() };
            buffer.addressing = buffer.addressing.with_kind(kind).with_pointer(word);
            let mut attribute = Attribute::default();
            attribute.source.set_format(PixelFormat::of(Format::R32Uint, Swizzle::first(1)));

            let load =
                access(op, 0).with_arg_reg(if is_image { LdStReg::R26 } else { LdStReg::Zero });
            let state = state_of(&mut bench, &[copy(26, reg::CONSTANT, 0xff, 0), alone(load)]);
            let mut reader = dispatch(&mut bench, RendererState { attribute_count: 1, ..state }, 0);
            reader.header.control.set_job_type(JobType::Vertex);
            reader.invocation.shifts.set_workgroups_z(32);
            reader.draw.attributes = bench.put(attribute.pack());
            reader.draw.attribute_buffers =
                bench.put([buffer.pack(), ImageContinuation::default().pack()].concat());
            after_store(&mut bench, word, link, reader)
        };
        assert_eq!(run(Link::Barrier), Ok(()));
        assert_breaks(21, path, run(Link::Dependency));
    }
}
