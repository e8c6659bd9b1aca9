//! The shaders that draw a rectangle.

use embla_compiler::ir::{
    Alu, Builder, Dim, ImageShape, Io, NumClass, Resource, ResourceKind, Scalar, Shader, Slot, Src,
    Stage, SystemValue, Tex, TexOp, TexSrcs, Type,
};

use super::push_constant;
use crate::pipe::Output;

/// The push constants, by word. The corners, as floats: left, top, right and bottom.
pub(super) const CORNERS: u32 = 0;
/// What the [`Paint`] takes: up to five words.
pub(super) const PAINT: u32 = 4;
pub(super) const DEPTH: u32 = 12;
/// The greatest value of each channel, to which sampled integers are clamped.
pub(super) const GREATEST: u32 = 16;

/// What a rectangle is filled with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Paint {
    /// A colour's bits. Depth and stencil need no fragment shader for this.
    Constant,
    /// The same sample of the same texel.
    Same { class: NumClass, multisampled: bool },
    /// The mean of a texel's four samples, given the texel's offset from the pixel.
    Average,
    /// A filtered texel, given a scale and an offset for x and y, and then z.
    Sampled { class: NumClass, volume: bool },
}

/// For a strip of four vertices.
pub(super) fn vertex() -> Shader {
    let mut b = Builder::new(Stage::Vertex);
    b.shader.modes.window_space_position = true;
    let vertex = b.system(SystemValue::VertexIndex);
    let axes = b.constant(Scalar::I32, &[1, 2]);
    let far = b.and(vertex, axes);
    let far = b.ieq(far, axes);
    let corners = push_constant(&mut b, CORNERS, Scalar::F32.x(4));
    let corner = b.select(far, corners.pick([2, 3]), corners.pick([0, 1]));
    let (depth, one) = (push_constant(&mut b, DEPTH, Type::F32), b.f32(1.0));
    let position = b.vec(&[corner, depth, one]);
    b.store_output(Io::builtin(Slot::Position), position);
    b.finish()
}

pub(super) fn fragment(output: Output, paint: Paint) -> Option<Shader> {
    let mut b = Builder::new(Stage::Fragment);
    let (value, class) = match paint {
        Paint::Constant if !matches!(output, Output::Color(_)) => return None,
        Paint::Constant => {
            b.shader.modes.untyped_color_outputs = true;
            (push_constant(&mut b, PAINT, Scalar::I32.x(4)), NumClass::Unsigned)
        }
        Paint::Same { class, multisampled } => {
            b.shader.modes.sample_shading = multisampled;
            let (pixel, sample) =
                (pixel(&mut b), multisampled.then(|| b.system(SystemValue::SampleId)));
            (fetch(&mut b, class, pixel, sample), class)
        }
        Paint::Average => (average(&mut b), NumClass::Float),
        Paint::Sampled { class, volume } => {
            let texel = sample(&mut b, class, volume);
            (clamp_integers(&mut b, class, texel), class)
        }
    };
    match output {
        Output::Color(location) => b.store_output(Io::generic(location as u8, class), value),
        Output::Depth => b.store_output(Io::builtin(Slot::FragDepth), value.lane(0)),
        Output::Stencil => b.store_output(Io::builtin(Slot::FragStencil), value.lane(0)),
    }
    Some(b.finish())
}

fn clamp_integers(b: &mut Builder, class: NumClass, texel: Src) -> Src {
    if class == NumClass::Float {
        return texel;
    }
    let greatest = push_constant(b, GREATEST, texel.ty);
    if class == NumClass::Unsigned {
        return b.alu(Alu::UMin, &[texel, greatest]);
    }
    let (capped, least) = (b.alu(Alu::SMin, &[texel, greatest]), b.not(greatest));
    b.alu(Alu::SMax, &[capped, least])
}

fn pixel(b: &mut Builder) -> Src {
    let centre = b.system(SystemValue::FragCoord);
    b.convert(Alu::F2S, centre.pick([0, 1]), Scalar::I32)
}

fn descriptor(b: &mut Builder, kind: ResourceKind) -> Src {
    b.descriptor(Resource::single(kind, 0, 0))
}

fn fetch(b: &mut Builder, class: NumClass, texel: Src, sample: Option<Src>) -> Src {
    let shape = ImageShape { multisampled: sample.is_some(), ..ImageShape::new(Dim::D2, class) };
    let lod = sample.is_none().then(|| b.u32(0));
    let texture = descriptor(b, ResourceKind::Texture);
    b.tex(
        Tex::new(TexOp::Fetch, shape),
        TexSrcs { coord: Some(texel), lod, sample, ..TexSrcs::new(texture) },
    )
}

fn average(b: &mut Builder) -> Src {
    let (pixel, offset) = (pixel(b), push_constant(b, PAINT, Scalar::I32.x(2)));
    let texel = b.iadd(pixel, offset);
    // Scaling first keeps the sum of four large floats finite.
    let [s0, s1, s2, s3] = [0, 1, 2, 3].map(|sample| {
        let sample = b.u32(sample);
        let color = fetch(b, NumClass::Float, texel, Some(sample));
        b.alu_fimm(Alu::FMul, color, 0.25)
    });
    let halves = [b.fadd(s0, s1), b.fadd(s2, s3)];
    b.fadd(halves[0], halves[1])
}

fn sample(b: &mut Builder, class: NumClass, volume: bool) -> Src {
    let centre = b.system(SystemValue::FragCoord);
    let transform = push_constant(b, PAINT, Scalar::F32.x(4));
    let scaled = b.fmul(centre.pick([0, 1]), transform.pick([0, 1]));
    let mut coord = b.fadd(scaled, transform.pick([2, 3]));
    if volume {
        let z = push_constant(b, PAINT + 4, Type::F32);
        coord = b.vec(&[coord, z]);
    }
    let srcs = TexSrcs {
        sampler: Some(descriptor(b, ResourceKind::Sampler)),
        coord: Some(coord),
        lod: Some(b.f32(0.0)),
        ..TexSrcs::new(descriptor(b, ResourceKind::Texture))
    };
    b.tex(
        Tex::new(TexOp::SampleLod, ImageShape::new(if volume { Dim::D3 } else { Dim::D2 }, class)),
        srcs,
    )
}
