//! Links the stages in front of the rasterizer: each stores only what the next one reads.

use super::emit::{contains, prepend};
use super::lower::front::record::{Lanes, Layout, Name, accessed, written};
use super::lower::front::relay::Relay;
use super::lower::front::{Link, Primitives, constant_levels, describe_geometry, shared_outputs};
use crate::Error;
use crate::abi::{FeedbackCopy, FrontKey, FrontOutput, Geometry, PolygonMode, Tessellation};
use crate::ir::{
    Feedback, Inst, Interpolation, Io, Op, Primitive, Rewrite, Shader, Slot, Spacing, Stage,
    SystemValue,
};

/// The vertices of a patch, a geometry shader's invocations, and the vertices that one emits.
const MAX_PATCH_SIZE: u32 = 32;
const MAX_INVOCATIONS: u32 = 32;
const MAX_EMITTED_VERTICES: u32 = 1024;

/// The stages before the fragment shader, ready to be lowered.
pub(crate) struct LinkedFront {
    pub(crate) stages: Vec<(Shader, Link)>,
    pub(crate) tessellation: Option<Tessellation>,
    pub(crate) geometry: Option<Geometry>,
    pub(crate) output: FrontOutput,
    pub(crate) relay: Relay,
}

fn reads(shader: &Shader, value: SystemValue) -> bool {
    contains(shader, |op| *op == Op::System(value))
}

fn input_of(inst: &Inst) -> Option<Io> {
    match inst.op {
        Op::LoadInput(io) | Op::InterpolateAtOffset(io) | Op::InterpolateAtSample(io) => Some(io),
        _ => None,
    }
}

/// Whether the hardware's vertex stage cannot do all that these `stages` ask for.
pub(crate) fn needs_front(stages: &[Shader], fragment: Option<&Shader>, key: &FrontKey) -> bool {
    let [vertex] = stages else { return true };
    let routes =
        |op: &Op| matches!(op, Op::StoreOutput(Io { slot: Slot::Layer | Slot::ViewportIndex, .. }));
    key.polygon_mode != PolygonMode::Fill && key.corners == 3
        || contains(vertex, routes)
        || fragment.is_some_and(|shader| reads(shader, SystemValue::PrimitiveId))
}

/// `stages` are in order, and start with the vertex shader.
pub(crate) fn link_front(
    mut stages: Vec<Shader>,
    fragment: Option<&Shader>,
    key: &FrontKey,
) -> Result<LinkedFront, Error> {
    let mut tessellation = tessellation(&mut stages)?;
    let geometry = stages.last().filter(|it| it.stage == Stage::Geometry).map(describe_geometry);
    if let Some((geometry, _)) = geometry {
        Error::check_limit(
            "invocations of a geometry shader",
            geometry.invocations,
            MAX_INVOCATIONS,
        )?;
        Error::check_limit(
            "vertices from a geometry shader",
            geometry.vertices,
            MAX_EMITTED_VERTICES,
        )?;
    }
    Error::check_limit("vertices in a patch", key.corners, MAX_PATCH_SIZE)?;

    // The vertices of a primitive as it leaves each stage, and whether indices name them.
    let leaving = |stage| match (stage, tessellation, geometry) {
        (Stage::Geometry, _, Some((_, made))) => (made, true),
        (Stage::TessControl, Some(it), _) => (it.output_vertices, false),
        (Stage::TessEval, Some(it), _) if it.point_mode => (1, true),
        (Stage::TessEval, Some(it), _) => {
            (if it.domain == Primitive::Isolines { 2 } else { 3 }, true)
        }
        (_, None, Some((geometry, _))) => (geometry.corners, false),
        _ => (key.corners.max(1), false),
    };
    let shapes = Vec::from_iter(stages.iter().map(|shader| leaving(shader.stage)));
    let (corners, is_indexed) = shapes[shapes.len() - 1];
    if let ([.., (arriving, _), _], Some((geometry, _))) = (&shapes[..], geometry)
        && *arriving != geometry.corners
    {
        return Err(Error::Unsupported("a geometry shader for primitives of another kind".into()));
    }

    let last = stages.last_mut().expect("there is a vertex shader");
    if fragment.is_some_and(|shader| reads(shader, SystemValue::PrimitiveId)) {
        pass_on_primitive_id(last);
    }
    let polygon_mode = if corners == 3 { key.polygon_mode } else { PolygonMode::Fill };
    let mut relay = relay(last, fragment, polygon_mode);
    let captured = last.modes.feedback.iter().map(|it| Name::at(it.io, 0).0);
    let mut layout = Layout(relay.outputs.keys().copied().chain(captured).collect());
    let output = FrontOutput {
        corners,
        polygon_mode,
        layer: layout.offset(Name::of(Slot::Layer)),
        viewport: layout.offset(Name::of(Slot::ViewportIndex)),
        viewports: possible_viewports(last),
        copies: last.modes.feedback.iter().filter_map(|it| feedback_copy(it, &layout)).collect(),
    };
    relay.input = Primitives { layout: layout.clone(), corners, is_indexed };

    let patch = patch_layout(&stages);
    tessellation.iter_mut().for_each(|it| it.patch_stride = patch.stride());
    let mut linked: Vec<(Shader, Link)> = Vec::new();
    for (nth, mut shader) in stages.into_iter().enumerate().rev() {
        if layout.0.contains(&Name::of(Slot::PrimitiveId)) && !linked.is_empty() {
            pass_on_primitive_id(&mut shader);
        }
        let shared = shared_outputs(&shader);
        if let Some((_, next)) = linked.last_mut() {
            layout.0.extend(&shared.0);
            next.input.layout = layout.clone();
        }
        let (corners, is_indexed) = shapes[nth.saturating_sub(1)];
        fix_patch_size(&mut shader, corners);
        let link = Link {
            input: Primitives { layout: Layout::default(), corners, is_indexed },
            output: std::mem::replace(&mut layout, inputs(&shader)),
            patch: patch.clone(),
            shared,
            geometry: geometry.map(|it| it.0),
        };
        linked.push((shader, link));
    }
    linked.reverse();
    Ok(LinkedFront {
        stages: linked,
        tessellation,
        geometry: geometry.map(|it| it.0),
        output,
        relay,
    })
}

/// Gathers the modes, which either stage may declare.
fn tessellation(stages: &mut [Shader]) -> Result<Option<Tessellation>, Error> {
    let [_, control, evaluation, ..] = stages else { return Ok(None) };
    let (first, second) = (&mut control.modes.tessellation, evaluation.modes.tessellation);
    let missing = |what| Error::Unsupported(format!("tessellation with no {what}"));
    first.output_vertices = first.output_vertices.or(second.output_vertices).filter(|&it| it > 0);
    let output_vertices = first.output_vertices.ok_or_else(|| missing("output vertices"))?;
    Error::check_limit("vertices in a patch", output_vertices, MAX_PATCH_SIZE)?;
    Ok(Some(Tessellation {
        domain: first.primitive.or(second.primitive).ok_or_else(|| missing("domain"))?,
        spacing: first.spacing.or(second.spacing).unwrap_or(Spacing::Equal),
        clockwise: first.clockwise.or(second.clockwise).unwrap_or(false),
        point_mode: first.point_mode || second.point_mode,
        output_vertices,
        patch_stride: 0,
        levels: constant_levels(control),
    }))
}

/// A geometry shader says for itself what id its primitives have.
fn pass_on_primitive_id(shader: &mut Shader) {
    if shader.stage != Stage::Geometry {
        prepend(shader, |b| {
            let id = b.system(SystemValue::PrimitiveId);
            b.store_output(Io::builtin(Slot::PrimitiveId), id);
        });
    }
}

fn fix_patch_size(shader: &mut Shader, vertices: u32) {
    let is_size = |op: &Op| *op == Op::System(SystemValue::PatchVertices);
    shader.rewrite_if_any(is_size, |b, _, inst| {
        if is_size(&inst.op) { Rewrite::Replace(b.u32(vertices)) } else { Rewrite::Keep }
    });
}

/// What a stage reads of the vertices that the one before has made.
fn inputs(shader: &Shader) -> Layout {
    let read = accessed(shader, |inst| input_of(inst).filter(|io| !io.patch));
    let id = reads(shader, SystemValue::PrimitiveId).then_some(Name::of(Slot::PrimitiveId));
    Layout(read.into_keys().chain(id).collect())
}

fn patch_layout(stages: &[Shader]) -> Layout {
    let of_patch = |inst: &Inst| match inst.op {
        Op::LoadInput(io) | Op::LoadOutput(io) | Op::StoreOutput(io) if io.patch => Some(io),
        _ => None,
    };
    let names = stages.iter().flat_map(|shader| accessed(shader, of_patch).into_keys());
    Layout(names.chain([Slot::TessLevelOuter, Slot::TessLevelInner].map(Name::of)).collect())
}

fn possible_viewports(shader: &Shader) -> u32 {
    let stores = shader
        .insts
        .iter()
        .filter(|inst| matches!(inst.op, Op::StoreOutput(io) if io.slot == Slot::ViewportIndex));
    let invocations = shader.modes.geometry.invocations.unwrap_or(1);
    let possible = |index| match shader.splat_constant(index) {
        Some(index) => 1u32.unbounded_shl(index as u32),
        None if shader[index.value].op == Op::System(SystemValue::InvocationId) => {
            !u32::MAX.unbounded_shl(invocations)
        }
        None => u32::MAX,
    };
    // A path that stores none uses the first.
    stores.fold(1, |all, store| all | possible(store.srcs[0]))
}

/// All but its input.
fn relay(last: &Shader, fragment: Option<&Shader>, polygon_mode: PolygonMode) -> Relay {
    let read =
        |select: fn(&Inst) -> Option<Io>| fragment.map_or(Lanes::new(), |it| accessed(it, select));
    let (varyings, mut outputs) = (read(input_of), written(last));
    let flat = read(|inst| input_of(inst).filter(|io| io.interpolation == Interpolation::Flat));
    outputs.retain(|name, _| match name.slot {
        Slot::Generic => varyings.contains_key(name),
        Slot::PrimitiveId => fragment.is_some_and(|shader| reads(shader, SystemValue::PrimitiveId)),
        _ => true,
    });
    Relay { input: Primitives::default(), outputs, flat: flat.into_keys().collect(), polygon_mode }
}

fn feedback_copy(
    &Feedback { io, words, buffer, offset, .. }: &Feedback,
    layout: &Layout,
) -> Option<FeedbackCopy> {
    let (name, lane) = Name::at(io, 0);
    Some(FeedbackCopy {
        from: layout.offset(name)? + 4 * u32::from(lane),
        buffer,
        to: offset,
        words,
    })
}
