//! Reads input attachments from the tile buffer.
//!
//! A load can name a sample only in a raw target. Elsewhere it gives the thread's own, so any other
//! stays a texture read, as does one from an array that is indexed at run time.

use super::merge::load_raw;
use super::pack::{extend_signs, from_integers, has_halves, unpack, unpack_halves};
use crate::abi::{ColorFormat, GraphicsKey, Numeric, Options, TileInput};
use crate::ir::lowered::{Lowered, TILE_DEPTH, TILE_STENCIL};
use crate::ir::{
    Alu, Builder, Dim, NumClass, Op, Rewrite, Scalar, Shader, Src, SystemValue, TexOp, Type,
};
use crate::passes::emit::Emit;

/// Needs descriptors not to be flattened. Run `remove_dead_code` afterwards.
pub(crate) fn read_tile_inputs(shader: &mut Shader, options: &Options, key: &GraphicsKey) -> bool {
    let is_input = |op: &Op| matches!(op, Op::Tex(tex) if (tex.op, tex.shape.dim) == (TexOp::Fetch, Dim::Subpass));
    let by_sample = key.sample_shading || shader.modes.sample_shading;
    shader.rewrite_if_any(is_input, |b, _, inst| {
        let (Op::Tex(tex), true) = (inst.op, is_input(&inst.op)) else { return Rewrite::Keep };
        let (srcs, class) = (tex.srcs(&inst.srcs), tex.shape.class);
        let Some(input) = attachment(&b.shader, key, srcs.texture) else { return Rewrite::Keep };
        let sample = srcs.sample.unwrap_or_else(|| b.u32(0));
        let is_own = key.samples == 1
            || by_sample && b.shader[sample.value].op == Op::System(SystemValue::SampleId);
        let (texel, channels) = match input {
            TileInput::Color { slot, format, raw: true }
                if is_own || !options.debug.merge_by_sample =>
            {
                let sample = b.alu_imm(Alu::And, sample, (key.samples - 1).into());
                let words = load_raw(b, slot, &format, sample);
                (decode(b, &format, words), format.channels.map(|channel| channel.bits > 0))
            }
            _ if !is_own => return Rewrite::Keep,
            TileInput::Color { slot, format, .. } => {
                let load = Lowered::TileLoad { target: slot, raw: false };
                (b.emit(load, Scalar::F32.x(4), &[]), format.channels.map(|it| it.bits > 0))
            }
            TileInput::DepthStencil => (depth_or_stencil(b, class), [true, false, false, false]),
        };
        let texel = b.bitcast(texel, class.scalar());
        let absent = [0.0, 0.0, 0.0, 1.0].map(|value| match class {
            NumClass::Float => b.f32(value),
            _ => b.u32(value as u32),
        });
        let lanes = (0..inst.ty.lanes).zip(channels).zip(absent);
        let lanes = lanes.map(|((lane, has), absent)| if has { texel.lane(lane) } else { absent });
        let texel = b.vec(&Vec::from_iter(lanes));
        Rewrite::Replace(b.resize(texel, class, inst.ty.scalar.bits()))
    })
}

/// Where the tile buffer holds the input attachment that a handle names, if it does.
fn attachment(shader: &Shader, key: &GraphicsKey, handle: Src) -> Option<TileInput> {
    let inst = &shader[handle.value];
    let Op::Descriptor(id) = inst.op else { return None };
    let first = shader.resources[id.index()].input_attachment?;
    let index = u64::from(first) + shader.splat_constant(inst.srcs[0])?;
    *key.inputs.get(usize::try_from(index).ok()?)?
}

fn decode(b: &mut Builder, format: &ColorFormat, words: Src) -> Src {
    if has_halves(format) {
        let halves = unpack_halves(b, format, words);
        return b.convert(Alu::F2F, halves, Scalar::F32);
    }
    let integers = unpack(b, format, words);
    match format.numeric {
        Numeric::Uint => integers,
        Numeric::Sint => extend_signs(b, format, integers),
        _ => from_integers(b, format, integers),
    }
}

fn depth_or_stencil(b: &mut Builder, class: NumClass) -> Src {
    if class == NumClass::Float {
        return b.emit(Lowered::TileLoad { target: TILE_DEPTH, raw: false }, Type::F32, &[]);
    }
    let load = Lowered::TileLoad { target: TILE_STENCIL, raw: false };
    let word = b.emit(load, Type::I32, &[]);
    b.alu_imm(Alu::And, word, 0xff)
}
