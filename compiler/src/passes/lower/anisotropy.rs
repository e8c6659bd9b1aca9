//! Anisotropic filtering, which the chip lacks: several taps along the footprint's longer axis, as
//! the Vulkan specification's "Texel Anisotropic Filtering" suggests.

use super::lod::{self, SamplerState};
use super::tables::{Kind, Tables};
use crate::abi::{CostInput, SystemValue};
use crate::formula::{Binary, Sign, Unary};
use crate::ir::{
    Alu, Builder, Dim, NumClass, Op, Rewrite, Scalar, Shader, Src, Tex, TexOp, TexSrcs, Trips,
};
use crate::passes::emit::Emit;

/// The most anisotropy that a sampler may ask for.
const MAX_TAPS: u32 = 16;

/// Whether a sampler's anisotropy counts for an operation.
pub(crate) fn may_be_anisotropic(op: &Op) -> bool {
    matches!(op, Op::Tex(tex) if matches!(tex.op, TexOp::Sample | TexOp::SampleGrad)
        && (tex.shape.dim, tex.shape.class) == (Dim::D2, NumClass::Float))
}

/// Puts a branch on the sampler around each filtered read of a 2D image.
pub(crate) fn emulate_anisotropy(shader: &mut Shader, tables: &mut Tables) -> bool {
    shader.rewrite_if_any(may_be_anisotropic, |b, _, inst| {
        let Op::Tex(tex) = inst.op else { return Rewrite::Keep };
        let (srcs, filters) = (tex.srcs(&inst.srcs), may_be_anisotropic(&inst.op));
        let Some((coord, sampler)) = srcs.coord.zip(srcs.sampler).filter(|_| filters) else {
            return Rewrite::Keep;
        };
        let most = SamplerState::new(b, tables, sampler).max_anisotropy();
        let one = b.f32(1.0);
        let enabled = b.flt(one, most);
        // A quad with several samplers may part at the branch, so it takes its derivatives first.
        let early = tex.non_uniform.then(|| lod::gradients(b, tex.shape, &srcs, coord));
        let srcs =
            early.map_or(srcs, |[ddx, ddy]| TexSrcs { ddx: Some(ddx), ddy: Some(ddy), ..srcs });
        let plain = if early.is_some() { Tex { op: TexOp::SampleGrad, ..tex } } else { tex };
        Rewrite::Replace(b.if_else(
            enabled,
            |b| filter(b, tables, (tex, srcs), coord, (most, inst.ty.lanes)),
            |b| b.tex(plain, srcs),
        ))
    })
}

fn filter(
    b: &mut Builder,
    tables: &mut Tables,
    (tex, srcs): (Tex, TexSrcs),
    coord: Src,
    (most, lanes): (Src, u8),
) -> Src {
    let gradients = lod::gradients(b, tex.shape, &srcs, coord);
    let [x, y] = lod::squared_footprint(b, tables, (tex.shape, srcs.texture), coord, gradients);
    let (longer, shorter, y_is_longer) = (b.fmax(x, y), b.fmin(x, y), b.flt(x, y));
    let axis = b.select(y_is_longer, gradients[1], gradients[0]);

    let inverse = b.alu(Alu::FRcp, &[shorter]);
    let squared = b.fmul(longer, inverse);
    let ratio = b.alu(Alu::FSqrt, &[squared]);
    let ratio = b.alu_fimm(Alu::FMax, ratio, 1.0);
    let ratio = b.fmin(ratio, most);
    let (whole, gained) = (lod::level_of(b, longer), b.alu(Alu::FLog2, &[ratio]));
    let level = b.fsub(whole, gained);
    let level = lod::adjust(b, tables, &srcs, level);

    // Rounding error must not add a tap to a footprint that is round.
    let taps = b.alu_fimm(Alu::FAdd, ratio, -1.0 / 64.0);
    let taps = b.alu(Alu::FCeil, &[taps]);
    let trips = most_taps(b, tables, srcs.sampler);
    average(b, (taps, trips), lanes, |b, place| {
        let moved = b.fmad(axis, place, coord.pick(0..2));
        let coord = Some(b.vec(&[moved, coord.pick(2..coord.lanes())]));
        let srcs = TexSrcs {
            coord,
            lod: Some(level),
            bias: None,
            min_lod: None,
            ddx: None,
            ddy: None,
            ..srcs
        };
        b.tex(Tex { op: TexOp::SampleLod, ..tex }, srcs)
    })
}

/// A bound on the taps that `sampler` asks for.
fn most_taps(b: &Builder, tables: &mut Tables, sampler: Option<Src>) -> Trips {
    let sampler = sampler.and_then(|handle| tables.descriptor(&b.shader, Kind::Sampler, handle));
    let formula = &mut tables.formula;
    let asked = sampler.map(|sampler| {
        let bits =
            formula.input(CostInput::System { value: SystemValue::Sampler(sampler), word: 3 });
        let steps = [Unary::FromBits, Unary::FCeil, Unary::ToInt(Sign::Unsigned)];
        let taps = steps.into_iter().fold(bits, |value, op| formula.unary(op, value));
        formula.binary_imm(Binary::Min(Sign::Unsigned), taps, MAX_TAPS)
    });
    Trips::at_most(Some(asked.unwrap_or_else(|| formula.constant(MAX_TAPS))))
}

/// The mean of `taps` results of `tap`, which gets each one's place between -1/2 and 1/2.
fn average(
    b: &mut Builder,
    (taps, trips): (Src, Trips),
    lanes: u8,
    tap: impl FnOnce(&mut Builder, Src) -> Src,
) -> Src {
    let (one, zero) = (b.f32(1.0), b.splat(Scalar::F32.x(lanes), 0));
    let gaps = b.fadd(taps, one);
    let (step, start) = (b.alu(Alu::FRcp, &[gaps]), b.f32(-0.5));
    let head = b.effect(Op::Loop(trips), &[one, zero]);
    let (number, sum) = (b.param(one.ty), b.param(zero.ty));
    let place = b.fmad(number, step, start);
    let value = tap(b, place);
    let (sum, more) = (b.fadd(sum, value), b.flt(number, taps));
    let done = b.not(more);
    b.if_then(done, |b| _ = b.effect(Op::Break(head), &[sum]));
    let next = b.fadd(number, one);
    b.close(Op::EndLoop, &[next, sum]);
    let (sum, share) = (b.param(zero.ty), b.alu(Alu::FRcp, &[taps]));
    b.fmul(sum, share)
}
