//! Depth values, and the depth and stencil tests.
//!
//! Source: Mesa's `pan_cmdstream.c`, which maps OpenGL's state onto the renderer state.

use embla_hw::desc::{CompareFunc, RendererState, Stencil, StencilOp, Viewport};

use super::batch::{Corners, corner_words};
use crate::planted::{self, Defect};
use crate::raster::Plane;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DepthFormat {
    Fixed(u32),
    Float,
}

impl DepthFormat {
    /// What the tile buffer keeps. A fixed-point depth is its integer, which a float holds exactly.
    #[inline]
    pub(super) fn quantise(self, depths: [f32; 4]) -> [f32; 4] {
        /// From here up every float is an integer, so adding it rounds those below.
        const WHOLE: f32 = (1 << 23) as f32;
        let Self::Fixed(bits) = self else { return depths };
        let steps = (1 << bits) as f32;
        clamp(depths, [0.0, 1.0]).map(|depth| {
            let scaled = depth * steps - depth;
            if scaled < WHOLE { scaled + WHOLE - WHOLE } else { scaled }
        })
    }

    pub(super) fn dequantise(self, kept: f32) -> f32 {
        match self {
            Self::Fixed(bits) => kept / ((1 << bits) - 1) as f32,
            Self::Float => kept,
        }
    }

    /// The offset of a triangle whose greatest depth is `farthest`. One fixed-point unit can be
    /// lost to rounding, which is why Mesa doubles OpenGL's.
    pub(super) fn bias(self, state: &RendererState, depth: &Plane, farthest: f32) -> f32 {
        let unit = match self {
            Self::Fixed(bits) => 1.0 / (1 << bits) as f32,
            Self::Float => f32::from_bits(farthest.to_bits() & 0xff << 23) * f32::EPSILON,
        };
        let slope = depth.dx.abs().max(depth.dy.abs()) as f32;
        let bias = slope * state.depth_factor + unit * state.depth_units;
        match state.depth_bias_clamp {
            limit if limit > 0.0 => bias.min(limit),
            limit if limit < 0.0 => bias.max(limit),
            _ => bias,
        }
    }
}

/// NaN becomes the lower bound.
#[inline]
fn clamp(values: [f32; 4], [low, high]: [f32; 2]) -> [f32; 4] {
    values
        .map(|value| if value > low { value } else { low })
        .map(|value| if value < high { value } else { high })
}

#[inline]
fn corners_where(holds: impl Fn(usize) -> bool) -> Corners {
    (0..4).fold(0, |corners, i| corners | if holds(i) { 1u32 << i } else { 0 }) as Corners
}

/// The corners at which `new` passes. A function's bits say whether less, equal and greater do.
#[inline]
pub(super) fn passing<T: PartialOrd>(func: CompareFunc, new: [T; 4], old: [T; 4]) -> Corners {
    let (less, equal) = (corners_where(|i| new[i] < old[i]), corners_where(|i| new[i] == old[i]));
    let allowed = |bit: u16, corners| if func as u16 & bit != 0 { corners } else { 0 };
    allowed(1, less) | allowed(2, equal) | allowed(4, 0xf ^ less ^ equal)
}

/// The stencil state of one face.
#[derive(Clone, Copy)]
struct Face {
    compare: CompareFunc,
    reference: u8,
    compare_mask: u8,
    write_mask: u8,
    /// After a failed stencil test, after a failed depth test, and after two passes.
    ops: [StencilOp; 3],
}

impl Face {
    fn new(state: Stencil, write_mask: u8) -> Self {
        Self {
            compare: state.compare(),
            reference: state.reference(),
            compare_mask: state.compare_mask(),
            write_mask,
            ops: [state.stencil_fail(), state.depth_fail(), state.depth_pass()],
        }
    }

    /// Tests and updates `corners`, of which `in_front` passed the depth test. Gives those that
    /// passed both.
    fn run(
        &self,
        references: Option<[u8; 4]>,
        corners: Corners,
        in_front: Corners,
        stored: &mut [u8; 4],
    ) -> Corners {
        let references = references.unwrap_or([self.reference; 4]);
        let masked = |values: [u8; 4]| values.map(|value| value & self.compare_mask);
        let passed = corners & passing(self.compare, masked(references), masked(*stored));
        let outcomes = [corners & !passed, passed & !in_front, passed & in_front];
        for (op, corners) in self.ops.into_iter().zip(outcomes).filter(|&(_, corners)| corners != 0)
        {
            let new = match op {
                StencilOp::Replace => references,
                StencilOp::Zero => [0; 4],
                StencilOp::Invert => stored.map(|value| !value),
                StencilOp::IncrementWrap => stored.map(|value| value.wrapping_add(1)),
                StencilOp::DecrementWrap => stored.map(|value| value.wrapping_sub(1)),
                StencilOp::IncrementSaturate => stored.map(|value| value.saturating_add(1)),
                StencilOp::DecrementSaturate => stored.map(|value| value.saturating_sub(1)),
                StencilOp::Keep | StencilOp::Invalid => continue,
            };
            for ((stored, new), chosen) in stored.iter_mut().zip(new).zip(corner_words(corners)) {
                *stored ^= (*stored ^ new) & self.write_mask & chosen as u8;
            }
        }
        outcomes[2]
    }
}

pub(super) struct Tests {
    format: DepthFormat,
    depth_func: CompareFunc,
    depth_write: bool,
    /// The back face, then the front.
    stencil: Option<[Face; 2]>,
    /// What interpolated depth is clamped to.
    range: [f32; 2],
    shader_range: [f32; 2],
    /// Samples whose depth lies outside this are not drawn.
    pub(super) clip_range: [f32; 2],
}

/// A quad's own values for the tests, at one sample.
pub(super) struct Incoming {
    /// Clamped and quantised.
    pub(super) depths: [f32; 4],
    /// In place of the state's.
    pub(super) references: Option<[u8; 4]>,
    pub(super) front: bool,
}

impl Tests {
    pub(super) fn new(format: DepthFormat, state: &RendererState, viewport: &Viewport) -> Self {
        let (misc, masks) = (state.multisample, state.stencil_misc);
        let range = |fixed| if fixed { [0.0, 1.0] } else { [viewport.min_z, viewport.max_z] };
        let back = Face::new(state.stencil_back, masks.write_mask_back());
        let front = Face::new(state.stencil_front, masks.write_mask_front());
        Self {
            format,
            depth_func: misc.depth_function(),
            depth_write: misc.depth_write() && !planted::is(Defect::DepthNeverWritten),
            stencil: masks.stencil_enable().then_some([back, front]),
            range: range(misc.fixed_function_depth_range_fixed()),
            shader_range: range(misc.shader_depth_range_fixed()),
            clip_range: [
                if misc.fixed_function_near_discard() { viewport.min_z } else { f32::NEG_INFINITY },
                if misc.fixed_function_far_discard() { viewport.max_z } else { f32::INFINITY },
            ],
        }
    }

    #[inline]
    pub(super) fn has_stencil(&self) -> bool {
        self.stencil.is_some()
    }

    #[inline]
    pub(super) fn can_fail(&self) -> bool {
        self.has_stencil() || self.depth_func != CompareFunc::Always
    }

    #[inline]
    pub(super) fn can_write(&self) -> bool {
        self.has_stencil() || self.depth_write
    }

    /// The corners that lie between the near and far planes.
    #[inline]
    pub(super) fn clip(&self, depths: [f32; 4]) -> Corners {
        corners_where(|i| (depths[i] >= self.clip_range[0]) & (depths[i] <= self.clip_range[1]))
    }

    /// As a shader sees them.
    #[inline]
    pub(super) fn biased(&self, depths: [f32; 4], bias: f32) -> [f32; 4] {
        clamp(depths.map(|depth| depth + bias), self.range)
    }

    #[inline]
    pub(super) fn interpolated(&self, depths: [f32; 4], bias: f32) -> [f32; 4] {
        self.format.quantise(self.biased(depths, bias))
    }

    #[inline]
    pub(super) fn exported(&self, depths: [f32; 4]) -> [f32; 4] {
        self.format.quantise(clamp(depths, self.shader_range))
    }

    /// The corners that pass the depth test.
    #[inline]
    pub(super) fn compare(&self, new: [f32; 4], old: [f32; 4]) -> Corners {
        passing(self.depth_func, new, old)
    }

    /// Tests and updates `corners` at one sample, and gives those that pass.
    #[inline]
    pub(super) fn run(
        &self,
        incoming: &Incoming,
        corners: Corners,
        depths: &mut [f32; 4],
        stencils: &mut [u8; 4],
    ) -> Corners {
        let mut passed = corners & self.compare(incoming.depths, *depths);
        if let Some(faces) = &self.stencil {
            passed = faces[usize::from(incoming.front)].run(
                incoming.references,
                corners,
                passed,
                stencils,
            );
        }
        if self.depth_write {
            let chosen = corner_words(passed);
            *depths =
                std::array::from_fn(
                    |i| if chosen[i] != 0 { incoming.depths[i] } else { depths[i] },
                );
        }
        passed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_24_bit_depth_survives_a_trip_through_a_float() {
        let format = DepthFormat::Fixed(24);
        for kept in (0..1 << 24).step_by(7).chain([(1 << 23) - 1, 1 << 23]).map(|n| n as f32) {
            assert_eq!(format.quantise([format.dequantise(kept); 4])[0], kept);
        }
    }

    #[test]
    fn each_outcome_has_its_own_stencil_operation() {
        let state = Stencil::new()
            .with_compare(CompareFunc::Less)
            .with_reference(0x15)
            .with_compare_mask(0xf);
        let state =
            state.with_stencil_fail(StencilOp::Invert).with_depth_fail(StencilOp::DecrementWrap);
        let face = Face::new(state.with_depth_pass(StencilOp::Replace), 0x7f);
        let mut stored = [5, 6, 0x87, 8];
        assert_eq!(face.run(None, 0b0111, 0b1101, &mut stored), 0b0100);
        assert_eq!(stored, [0x7a, 5, 0x95, 8]);
    }
}
