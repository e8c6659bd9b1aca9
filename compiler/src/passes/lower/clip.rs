//! Clip and cull distances, which the chip lacks: they become varyings that fragments test.
//!
//! A primitive is culled where "this vertex is not outside" interpolates to zero, which away from
//! its edges happens only if every vertex is outside.

use super::helpers::writes_memory;
use super::link::{CLIP_DISTANCES, CULL_DISTANCES, CULL_FLAGS, DEPTH_DISTANCES};
use super::outputs::{Name, Outputs};
use crate::abi::GraphicsKey;
use crate::ir::{
    Alu, Builder, Io, NumClass, Op, Rewrite, Sampling, Scalar, Shader, Slot, Src, Type,
};
use crate::passes::emit::{Emit, append, contains, prepend};

/// A varying component that discards fragments.
#[derive(Clone)]
pub(crate) struct DistanceTest {
    io: Io,
    /// Compares it with zero.
    rejects: Alu,
}

fn varying(first_location: u8, element: u8) -> Io {
    Io { component: element % 4, ..Io::generic(first_location + element / 4, NumClass::Float) }
}

/// Adds the varyings to a vertex shader's outputs, and says what to test.
pub(crate) fn output_distances(
    vertex: &mut Shader,
    outputs: &mut Outputs,
    key: &GraphicsKey,
) -> Vec<DistanceTest> {
    let mut added: Vec<(Io, Src, Option<Alu>)> = Vec::new();
    append(vertex, |b| {
        for (name, lanes) in &outputs.0 {
            match (name.slot, lanes[0]) {
                (Slot::ClipDistance, Some(distance)) => {
                    added.push((varying(CLIP_DISTANCES, name.location), distance, Some(Alu::FLt)));
                }
                (Slot::CullDistance, Some(distance)) => {
                    let outside = b.alu_fimm(Alu::FLt, distance, 0.0);
                    let (zero, one) = (b.f32(0.0), b.f32(1.0));
                    let flag = b.select(outside, zero, one);
                    added.push((varying(CULL_FLAGS, name.location), flag, Some(Alu::FEq)));
                    added.push((varying(CULL_DISTANCES, name.location), distance, None));
                }
                _ => {}
            }
        }
        let position = outputs.vector(b, Name::new(Slot::Position, 0), Scalar::F32);
        if let Some(position) = position.filter(|_| key.clip_depth_in_shader) {
            let far = b.fsub(position.lane(3), position.lane(2));
            let near = match key.negative_one_to_one {
                true => b.fadd(position.lane(3), position.lane(2)),
                false => position.lane(2),
            };
            added.push((varying(DEPTH_DISTANCES, 0), near, Some(Alu::FLt)));
            added.push((varying(DEPTH_DISTANCES, 1), far, Some(Alu::FLt)));
        }
    });
    for &(io, value, _) in &added {
        let lanes = outputs.0.entry(Name::new(Slot::Generic, io.location)).or_default();
        lanes[usize::from(io.component)] = Some(value);
    }
    added
        .into_iter()
        .filter_map(|(io, _, test)| Some(DistanceTest { io, rejects: test? }))
        .collect()
}

/// Gives up early fragment tests, which would count and write the samples that the shader is to
/// clip, unless the shader could tell: by storing, or by dropping samples itself.
pub(crate) fn postpone_early_tests(fragment: &mut Shader, key: &GraphicsKey) -> bool {
    let shows_order = |op: &Op| match op {
        Op::Discard | Op::Demote => true,
        Op::StoreOutput(io) => io.slot == Slot::SampleMask,
        _ => writes_memory(op),
    };
    let is_early = fragment.modes.early_fragment_tests;
    if !is_early || key.alpha_to_coverage || contains(fragment, shows_order) {
        return false;
    }
    fragment.modes.early_fragment_tests = false;
    // Early tests ignore these.
    fragment.rewrite(|_, _, inst| match inst.op {
        Op::StoreOutput(Io { slot: Slot::FragDepth | Slot::FragStencil, .. }) => Rewrite::Remove,
        _ => Rewrite::Keep,
    });
    true
}

/// Makes a fragment shader apply the tests, and read its own distances from the varyings.
pub(crate) fn test_distances(
    fragment: &mut Shader,
    tests: &[DistanceTest],
    per_sample: bool,
) -> bool {
    let reads_distance = |op: &Op| {
        matches!(op, Op::LoadInput(io) | Op::InterpolateAtOffset(io) | Op::InterpolateAtSample(io)
        if matches!(io.slot, Slot::ClipDistance | Slot::CullDistance))
    };
    let changed = fragment.rewrite_if_any(reads_distance, |b, _, inst| {
        let (Op::LoadInput(io) | Op::InterpolateAtOffset(io) | Op::InterpolateAtSample(io)) =
            inst.op
        else {
            return Rewrite::Keep;
        };
        let first_location = match io.slot {
            Slot::ClipDistance => CLIP_DISTANCES,
            Slot::CullDistance => CULL_DISTANCES,
            _ => return Rewrite::Keep,
        };
        Rewrite::Replace(b.choose(inst.srcs[0], io.count.into(), |b, element| {
            let mut load = inst.clone();
            if let Op::LoadInput(new)
            | Op::InterpolateAtOffset(new)
            | Op::InterpolateAtSample(new) = &mut load.op
            {
                *new = varying(first_location, io.location + element as u8);
            }
            load.srcs[0] = b.u32(0);
            b.push(load)
        }))
    });
    if tests.is_empty() {
        return changed;
    }
    let sampling = if per_sample { Sampling::Sample } else { Sampling::Center };
    prepend(fragment, |b: &mut Builder| {
        let none = b.bool(false);
        let rejected = tests.iter().fold(none, |rejected, test| {
            let value = b.load_input(Io { sampling, ..test.io }, Type::F32);
            let fails = b.alu_fimm(test.rejects, value, 0.0);
            b.or(rejected, fails)
        });
        // Neighbours may still need this fragment for their derivatives.
        b.if_then(rejected, |b| _ = b.effect(Op::Demote, &[]));
    });
    true
}
