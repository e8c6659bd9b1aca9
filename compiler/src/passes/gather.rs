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
            op if op.needs_subgroup() => info.uses_subgroups = true,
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
pub(super) fn crosses_invocations(shader: &Shader, address: &[Src]) -> bool {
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

#[cfg(test)]
mod tests {
    use crate::abi::Options;
    use crate::{Source, analyze, ir};

    #[test]
    fn only_live_textures_count_and_a_run_time_index_reaches_its_whole_range() {
        let text = "
            shader.frag
            resource.texture[count=2]
            resource.texture[first=2, count=3]
            resource.texture[binding=1]
            resource.sampler[binding=2]
            %0: i32 = const 0
            %1: i32 = const 1
            %uv: f32x2 = load_input.generic[location=3] %0
            %index: i32x2 = f2s %uv
            %second: i32 = descriptor.0 %1
            %any: i32 = descriptor.1 %index.x
            %dead: i32 = descriptor.2 %0
            %sampler: i32 = descriptor.3 %0
            %a: f32x4 = tex.sample.2d %second, sampler: %sampler, coord: %uv
            %b: f32x4 = tex.fetch.2d %any, coord: %index, lod: %0
            %c: f32x4 = tex.fetch.2d %dead, coord: %index, lod: %0
            %sum: f32x4 = fadd %a, %b
            store_output.generic %sum, %0";
        let info = analyze(Source::Ir(&ir::parse(text).unwrap()), &Options::default()).unwrap();
        let expected = "stage: frag\n\
            inputs_read: 3\n\
            outputs_written: 0\n\
            textures_used: 0.0[1] 0.0[2] 0.0[3] 0.0[4]\n\
            textures_used_by_txf: 0.0[2] 0.0[3] 0.0[4]\n\
            samplers_used: 0.2[0]\n\
            flags: origin_upper_left uses_derivatives\n";
        assert_eq!(info.to_string(), expected);
    }
}
