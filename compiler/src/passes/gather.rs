//! Gathers a shader's [`ShaderInfo`].

use super::lower::helpers::writes_memory;
use super::lower::tables::{Kind, Tables};
use crate::info::{Locations, ShaderInfo};
use crate::ir::{Io, Op, Scope, Shader, Slot, Src, Stage, SystemValue, TexOp};

/// Needs descriptors to be flattened, and nothing else to be lowered.
pub(super) fn gather_info(shader: &Shader, tables: &Tables) -> ShaderInfo {
    let mut info = ShaderInfo::new(shader.stage, shader.modes.clone());
    info.shared_bytes = shader.shared_size;
    for inst in &shader.insts {
        info.writes_memory |= writes_memory(&inst.op);
        match inst.op {
            Op::LoadInput(io) => note_input(&mut info, shader, io, &inst.srcs),
            Op::InterpolateAtOffset(io) | Op::InterpolateAtSample(io) => {
                note_input(&mut info, shader, io, &inst.srcs[..1]);
                info.uses_derivatives = true;
            }
            Op::LoadOutput(io) => note_output(&mut info, shader, io, &inst.srcs, false),
            Op::StoreOutput(io) => note_output(&mut info, shader, io, &inst.srcs[1..], true),
            Op::System(value) => {
                info.system_values.insert(value);
                info.uses_subgroups |=
                    matches!(value, SystemValue::SubgroupId | SystemValue::SubgroupInvocation);
            }
            Op::Tex(tex) => {
                let srcs = tex.srcs(&inst.srcs);
                let textures = tables.reachable(shader, Kind::Texture, srcs.texture);
                info.textures_used.extend(textures);
                if tex.op == TexOp::Fetch {
                    info.textures_used_by_txf.extend(textures);
                }
                if let Some(sampler) = srcs.sampler {
                    info.samplers_used.extend(tables.reachable(shader, Kind::Sampler, sampler));
                }
                info.uses_derivatives |= tex.op.needs_derivatives();
                info.uses_sparse_residency |= tex.sparse;
            }
            Op::Image(image) => {
                info.images_used.extend(tables.reachable(shader, Kind::Image, inst.srcs[0]));
                info.uses_sparse_residency |= image.sparse;
            }
            Op::Derivative { .. } => info.uses_derivatives = true,
            Op::Ballot | Op::Shuffle | Op::Barrier(Scope::Subgroup) => info.uses_subgroups = true,
            Op::Barrier(Scope::Workgroup) => info.uses_barrier = true,
            Op::Discard => info.uses_discard = true,
            Op::Demote => info.uses_demote = true,
            Op::Clock => info.uses_clock = true,
            _ => {}
        }
    }
    info
}

/// Adds what an access may reach. `index` is its place in the array, if known.
fn add(locations: &mut Locations, io: Io, index: Option<u64>) {
    if io.slot != Slot::Generic {
        locations.builtins.insert(io.slot);
        return;
    }
    let count = u32::from(io.count);
    let known = index.map(|index| (index as u32).min(count.saturating_sub(1)));
    let elements = known.map_or(0..count, |element| element..element + 1);
    locations.generic.extend(elements.map(|element| u32::from(io.location) + element));
}

/// Whether `[index, vertex]` may name another invocation's vertex.
fn crosses_invocations(shader: &Shader, address: &[Src]) -> bool {
    let is_own = |vertex: &Src| shader[vertex.value].op == Op::System(SystemValue::InvocationId);
    shader.stage == Stage::TessControl && !address.get(1).is_none_or(is_own)
}

fn note_input(info: &mut ShaderInfo, shader: &Shader, io: Io, address: &[Src]) {
    let interface = if io.patch { &mut info.per_patch } else { &mut info.per_vertex };
    let index = shader.splat_constant(address[0]);
    add(&mut interface.inputs_read, io, index);
    if index.is_none() {
        add(&mut interface.inputs_indirect, io, index);
    }
    if crosses_invocations(shader, address) {
        add(&mut info.cross_invocation_inputs, io, index);
    }
}

fn note_output(info: &mut ShaderInfo, shader: &Shader, io: Io, address: &[Src], is_store: bool) {
    let interface = if io.patch { &mut info.per_patch } else { &mut info.per_vertex };
    let index = shader.splat_constant(address[0]);
    add(
        if is_store { &mut interface.outputs_written } else { &mut interface.outputs_read },
        io,
        index,
    );
    if index.is_none() {
        add(&mut interface.outputs_indirect, io, index);
    }
    if !is_store && crosses_invocations(shader, address) {
        add(&mut info.cross_invocation_outputs, io, index);
    }
}
