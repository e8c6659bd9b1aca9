//! The level of detail, computed in the shader. The formulas are those of the Vulkan specification's
//! "Image Operations" chapter.

use super::tables::{Kind, Tables};
use crate::abi::SystemValue;
use crate::ir::{Alu, Axis, Builder, Dim, ImageShape, Op, Scalar, Src, TexSrcs};

/// The derivatives of a coordinate in x and y, given or taken from the quad.
pub(super) fn gradients(
    b: &mut Builder,
    shape: ImageShape,
    srcs: &TexSrcs,
    coord: Src,
) -> [Src; 2] {
    let coord = coord.pick(0..shape.axes());
    [(srcs.ddx, Axis::X), (srcs.ddy, Axis::Y)].map(|(given, axis)| {
        given.unwrap_or_else(|| b.emit(Op::Derivative { axis, fine: false }, coord.ty, &[coord]))
    })
}

/// Which axis of a cube a direction is nearest to.
#[derive(Clone, Copy)]
pub(super) struct MajorAxis {
    pub(super) is_z: Src,
    /// If it is not z.
    pub(super) is_y: Src,
}

impl MajorAxis {
    pub(super) fn new(b: &mut Builder, direction: Src) -> Self {
        let size = b.fabs(direction.pick(0..3));
        let widest = b.fmax(size.lane(0), size.lane(1));
        Self { is_z: b.fle(widest, size.lane(2)), is_y: b.fle(size.lane(0), size.lane(1)) }
    }

    /// The lanes of `vector` along the face's s and t, but for their signs, and along this axis.
    pub(super) fn last(self, b: &mut Builder, vector: Src) -> Src {
        let x_or_y = b.select(self.is_y, vector.pick([0, 2, 1]), vector.pick([2, 1, 0]));
        b.select(self.is_z, vector.pick(0..3), x_or_y)
    }
}

/// The squared lengths of both gradients, in texels of the first level.
pub(super) fn squared_footprint(
    b: &mut Builder,
    tables: &mut Tables,
    (shape, texture): (ImageShape, Src),
    coord: Src,
    mut gradients: [Src; 2],
) -> [Src; 2] {
    if shape.dim == Dim::Cube {
        let axis = MajorAxis::new(b, coord);
        let direction = axis.last(b, coord);
        let inverse = b.alu(Alu::FRcp, &[direction.lane(2)]);
        let (on_face, scale) =
            (b.fmul(direction.pick(0..2), inverse), b.alu_fimm(Alu::FMul, inverse, 0.5));
        gradients = gradients.map(|gradient| {
            let gradient = axis.last(b, gradient);
            let drift = b.fmul(on_face, gradient.lane(2));
            let along_face = b.fsub(gradient.pick(0..2), drift);
            b.fmul(along_face, scale)
        });
    }
    let size = tables.query(b, (Kind::Texture, texture), SystemValue::TextureSize, Scalar::I32);
    let size = b.convert(Alu::U2F, size.pick(0..gradients[0].lanes()), Scalar::F32);
    gradients.map(|gradient| {
        let texels = b.fmul(gradient, size);
        if texels.lanes() == 1 { b.fmul(texels, texels) } else { b.fdot(texels, texels) }
    })
}

/// The level at which a footprint of this squared length is one texel.
pub(super) fn level_of(b: &mut Builder, squared: Src) -> Src {
    // The floor keeps an infinity, which has no fixed-point form, from the texture unit.
    let squared = b.alu_fimm(Alu::FMax, squared, 2f64.powi(-64));
    let doubled = b.alu(Alu::FLog2, &[squared]);
    b.alu_fimm(Alu::FMul, doubled, 0.5)
}

/// The level from the operation's gradients and bias, before the sampler has its say.
pub(super) fn from_gradients(
    b: &mut Builder,
    tables: &mut Tables,
    shape: ImageShape,
    srcs: &TexSrcs,
    coord: Src,
) -> Src {
    let gradients = gradients(b, shape, srcs, coord);
    let squared = squared_footprint(b, tables, (shape, srcs.texture), coord, gradients);
    let longest = b.fmax(squared[0], squared[1]);
    let level = level_of(b, longest);
    adjust(b, tables, srcs, level)
}

/// Applies an operation's bias and minimum.
pub(super) fn adjust(b: &mut Builder, tables: &mut Tables, srcs: &TexSrcs, level: Src) -> Src {
    let level = srcs.bias.map_or(level, |bias| b.fadd(level, bias));
    let Some((minimum, sampler)) = srcs.min_lod.zip(srcs.sampler) else { return level };
    let state = SamplerState::new(b, tables, sampler);
    let minimum = b.fsub(minimum, state.bias());
    b.fmax(level, minimum)
}

/// [`SystemValue::Sampler`].
#[derive(Clone, Copy)]
pub(super) struct SamplerState(Src);

impl SamplerState {
    pub(super) fn new(b: &mut Builder, tables: &mut Tables, sampler: Src) -> Self {
        Self(tables.query(b, (Kind::Sampler, sampler), SystemValue::Sampler, Scalar::F32))
    }

    pub(super) fn bias(self) -> Src {
        self.0.lane(2)
    }

    pub(super) fn max_anisotropy(self) -> Src {
        self.0.lane(3)
    }

    /// A level with the sampler's bias and clamps applied.
    pub(super) fn apply(self, b: &mut Builder, level: Src) -> Src {
        let biased = b.fadd(level, self.bias());
        let raised = b.fmax(biased, self.0.lane(0));
        b.fmin(raised, self.0.lane(1))
    }
}

/// A bit of the first word of [`SystemValue::SamplerModes`].
#[derive(Clone, Copy)]
pub(super) enum Mode {
    LinearMagnify = 1,
    LinearMinify = 2,
    LinearLevels = 4,
    Unnormalized = 8,
    SeamedCubes = 16,
}

pub(super) fn has_mode(b: &mut Builder, modes: Src, mode: Mode) -> Src {
    let bit = b.alu_imm(Alu::And, modes.lane(0), mode as u64);
    b.alu_imm(Alu::INe, bit, 0)
}

/// The level that is read, given one that the sampler has clamped: a fraction if two are blended.
pub(super) fn accessed(b: &mut Builder, level: Src, levels: Src, modes: Src) -> Src {
    let last = b.alu_imm(Alu::ISub, levels, 1);
    let (last, level) = (b.convert(Alu::S2F, last, Scalar::F32), b.alu_fimm(Alu::FMax, level, 0.0));
    let level = b.fmin(level, last);
    let below = b.alu_fimm(Alu::FAdd, level, -0.5);
    let (nearest, blends) = (b.alu(Alu::FCeil, &[below]), has_mode(b, modes, Mode::LinearLevels));
    let nearest = b.fabs(nearest);
    b.select(blends, level, nearest)
}

/// The extent of a level, from that of the first.
pub(super) fn minify(b: &mut Builder, extent: Src, level: Src) -> Src {
    let shifted = b.ushr(extent, level);
    b.alu_imm(Alu::UMax, shifted, 1)
}

/// Whether each lane of `index` is below that of `end`, read as unsigned.
pub(super) fn all_below(b: &mut Builder, index: Src, end: Src) -> Src {
    let below = b.ult(index, end);
    if below.lanes() == 1 { below } else { b.alu(Alu::All, &[below]) }
}

/// What a size query gives, from [`SystemValue::TextureSize`].
pub(super) fn queried_size(
    b: &mut Builder,
    shape: ImageShape,
    size: Src,
    level: Option<Src>,
) -> Src {
    let extent = size.pick(0..shape.size_lanes() - u8::from(shape.arrayed));
    let level = level.filter(|&level| b.shader.splat_constant(level) != Some(0));
    let extent = level.map_or(extent, |level| {
        // A null descriptor has no size at any level.
        let minified = minify(b, extent, level);
        b.alu(Alu::UMin, &[minified, extent])
    });
    if !shape.arrayed {
        return extent;
    }
    let layers = b.alu_imm(Alu::UDiv, size.lane(2), if shape.dim == Dim::Cube { 6 } else { 1 });
    b.vec(&[extent, layers])
}
