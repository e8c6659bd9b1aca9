//! The centres of the four texels that a gather reads, for where the chip's own cannot be trusted.
//!
//! The formulas are those of the Vulkan specification's "Texel Gathering" and "Cube Map Face
//! Selection".

use super::lod::{MajorAxis, Mode, has_mode};
use super::tables::{Kind, Tables};
use crate::abi::SystemValue;
use crate::ir::{Alu, Builder, Dim, ImageShape, Scalar, Src, TexSrcs};
use crate::passes::emit::Emit;

/// The centres of a gather's texels, in the order of its results, from the first texel's corner.
const CENTRES: [[f32; 2]; 4] = [[0.5, 1.5], [1.5, 1.5], [1.5, 0.5], [0.5, 0.5]];

/// Each is a coordinate for the same sampler, without the layer.
pub(super) fn texel_centres(
    b: &mut Builder,
    tables: &mut Tables,
    (shape, srcs): (ImageShape, &TexSrcs),
    coord: Src,
) -> [Src; 4] {
    let size =
        tables.query(b, (Kind::Texture, srcs.texture), SystemValue::TextureSize, Scalar::I32);
    let mut size = b.convert(Alu::U2F, size.pick(0..2), Scalar::F32);
    if shape.dim == Dim::Cube {
        return on_cube(b, coord, size);
    }
    if let Some(sampler) = srcs.sampler.filter(|_| !shape.arrayed) {
        let modes =
            tables.query(b, (Kind::Sampler, sampler), SystemValue::SamplerModes, Scalar::I32);
        let (in_texels, one) = (has_mode(b, modes, Mode::Unnormalized), b.float(size.ty, 1.0));
        size = b.select(in_texels, one, size);
    }
    on_plane(b, coord.pick(0..2), size, srcs.offset)
}

fn on_plane(b: &mut Builder, coord: Src, size: Src, offset: Option<Src>) -> [Src; 4] {
    let texels = b.fmul(coord, size);
    let texels = b.alu_fimm(Alu::FAdd, texels, -0.5);
    let mut first = b.alu(Alu::FFloor, &[texels]);
    if let Some(offset) = offset {
        let offset = b.convert(Alu::S2F, offset, Scalar::F32);
        first = b.fadd(first, offset);
    }
    let texel = b.alu(Alu::FRcp, &[size]);
    CENTRES.map(|centre| {
        let centre = b.f32s(&centre);
        let centre = b.fadd(first, centre);
        b.fmul(centre, texel)
    })
}

fn on_cube(b: &mut Builder, direction: Src, size: Src) -> [Src; 4] {
    let axis = MajorAxis::new(b, direction);
    let local = axis.last(b, direction);
    let (zero, one, minus_one) = (b.f32(0.0), b.f32(1.0), b.f32(-1.0));
    let is_behind = b.alu(Alu::FLt, &[local.lane(2), zero]);
    let side = b.select(is_behind, minus_one, one);
    let other_side = b.alu(Alu::FNeg, &[side]);
    let [x, y, z] = [[other_side, minus_one], [one, side], [side, minus_one]].map(|st| b.vec(&st));
    let x_or_y = b.select(axis.is_y, y, x);
    let signs = b.select(axis.is_z, z, x_or_y);

    let distance = b.fabs(local.lane(2));
    let (inverse, half) = (b.alu(Alu::FRcp, &[distance]), b.f32(0.5));
    let (on_face, scale) = (b.fmul(local.pick(0..2), signs), b.fmul(inverse, half));
    let coord = b.fmad(on_face, scale, half);
    on_plane(b, coord, size, None).map(|centre| {
        let two = b.f32(2.0);
        let on_face = b.fmad(centre, two, minus_one);
        // A centre past an edge folds over it, onto the next face.
        let reach = b.fabs(on_face);
        let reach = b.fmax(reach.lane(0), reach.lane(1));
        let height = b.fsub(two, reach);
        let (height, on_cube) = (b.alu(Alu::FMin, &[height, one]), b.fclamp(on_face, -1.0, 1.0));
        let local = [b.fmul(on_cube, signs), b.fmul(height, side)];
        let local = b.vec(&local);
        axis.last(b, local)
    })
}
