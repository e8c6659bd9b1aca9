//! Sampler Y'CbCr conversion: a read of each plane, then the equations of the Vulkan
//! specification's "Sampler Y'CbCr Conversion", with implicit chroma reconstruction.

use super::tables::{Kind, Tables};
use crate::abi::{SystemValue, Ycbcr, YcbcrModel};
use crate::ir::{Alu, Builder, Op, Rewrite, Scalar, Shader, Src, Tex, TexOp, TexSrcs};
use crate::passes::emit::Emit;

/// Vulkan lets only constants pick such a sampler, so its handle is known.
pub(crate) fn convert_ycbcr(shader: &mut Shader, tables: &mut Tables) -> bool {
    shader.rewrite(|b, _, inst| {
        let Op::Tex(tex) = inst.op else { return Rewrite::Keep };
        let srcs = tex.srcs(&inst.srcs);
        let samples = matches!(tex.op, TexOp::Sample | TexOp::SampleLod | TexOp::SampleGrad);
        let sampler = srcs.sampler.and_then(|it| tables.descriptor(&b.shader, Kind::Sampler, it));
        let found = tables.options.ycbcr_samplers.iter().find(|(it, _)| Some(*it) == sampler);
        let (true, Some(&(descriptor, ycbcr)), Some(coord)) = (samples, found, srcs.coord) else {
            return Rewrite::Keep;
        };
        // The image has one level, and the sampler the same filter for every scale.
        let (tex, lod) = (Tex { op: TexOp::SampleLod, ..tex }, Some(b.f32(0.0)));
        let read = |b: &mut Builder, texture, coord| {
            let (sampler, coord) = (srcs.sampler, Some(coord));
            b.tex(tex, TexSrcs { sampler, coord, lod, ..TexSrcs::new(texture) })
        };
        let luma = read(b, srcs.texture, coord).lane(0);
        let coord = chroma_coord(b, tables, srcs.texture, coord, ycbcr.cosited);
        let mut plane = |number| {
            let texture = b.u32(tables.chroma_plane(descriptor, number));
            read(b, texture, coord)
        };
        let first = plane(1);
        let second = if ycbcr.chroma_planes == 1 { first.lane(1) } else { plane(2).lane(0) };
        let (cb, cr) =
            if ycbcr.swapped { (second, first.lane(0)) } else { (first.lane(0), second) };

        let (columns, offset) = equations(ycbcr);
        let mut color = b.f32s(&offset);
        for (channel, column) in [cr, luma, cb].into_iter().zip(columns) {
            let column = b.f32s(&column);
            color = b.fmad(channel, column, color);
        }
        let alpha = b.f32(u8::from(ycbcr.opaque).into());
        Rewrite::Replace(b.vec(&[color, alpha]))
    })
}

/// Cosited chroma lies half a luma texel before where the texture unit takes it to be.
fn chroma_coord(
    b: &mut Builder,
    tables: &mut Tables,
    luma: Src,
    coord: Src,
    cosited: [bool; 2],
) -> Src {
    if cosited == [false; 2] {
        return coord;
    }
    let size = tables.query(b, (Kind::Texture, luma), SystemValue::TextureSize, Scalar::I32);
    let size = b.convert(Alu::U2F, size.pick(0..2), Scalar::F32);
    let (texel, shift) = (b.alu(Alu::FRcp, &[size]), cosited.map(|it| if it { 0.5 } else { 0.0 }));
    let shift = b.f32s(&shift);
    let moved = b.fmad(texel, shift, coord.pick(0..2));
    b.vec(&[moved, coord.pick(2..coord.lanes())])
}

/// What each of the stored Cr, Y' and Cb adds to the colour, and the colour when all are zero.
fn equations(ycbcr: Ycbcr) -> ([[f32; 3]; 3], [f32; 3]) {
    const IDENTITY: [[f32; 3]; 3] = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    let from_weights = |red: f32, blue: f32| {
        let (green, cr, cb) = (1.0 - red - blue, 2.0 - 2.0 * red, 2.0 - 2.0 * blue);
        [[cr, -cr * red / green, 0.0], [1.0; 3], [0.0, -cb * blue / green, cb]]
    };
    let model = match ycbcr.model {
        YcbcrModel::Raw => return (IDENTITY, [0.0; 3]),
        YcbcrModel::Expanded => IDENTITY,
        YcbcrModel::Bt601 => from_weights(0.299, 0.114),
        YcbcrModel::Bt709 => from_weights(0.2126, 0.0722),
        YcbcrModel::Bt2020 => from_weights(0.2627, 0.0593),
    };
    let (zeros, spans) = match ycbcr.narrow {
        true => ([128.0, 16.0, 128.0], [224.0, 219.0, 224.0]),
        false => ([128.0, 0.0, 128.0], [255.0; 3]),
    };
    let columns = [0, 1, 2].map(|from| model[from].map(|weight| weight * 255.0 / spans[from]));
    let offset = |to: usize| (0..3).map(|from| -model[from][to] * zeros[from] / spans[from]).sum();
    (columns, [0, 1, 2].map(offset))
}
