//! What the fragment shader of `shaders` computes, and the coverage that it leaves.

use std::array;

use super::Color;
use super::raster::{Primitive, Sample};
use crate::draws::case::{Discard, Draw, Input, PerSample};
use crate::draws::format::{Format, Numeric, SINGLE};
use crate::draws::interval::Interval;
use crate::draws::shaders::{COORDINATE_SCALE, SAMPLE_STEP, integer_factor, texel};

/// The relative error of an operation with `RelaxedPrecision`, and its smallest normal number.
const HALF: f64 = 1.0 / 1024.0;
const LEAST_HALF: f64 = 1.0 / 16384.0;
/// Filtering at a texel's centre may take in this much of its neighbour.
const SUBTEXEL: f64 = 1.0 / 256.0;

pub(super) struct Fragment<'a> {
    draw: &'a Draw,
    pub primitive: &'a Primitive,
    pub sample: Sample,
    key: u32,
}

/// The two sources of a blend.
pub(super) struct Output {
    pub first: Color,
    pub second: Color,
}

impl<'a> Fragment<'a> {
    pub(super) fn new(draw: &'a Draw, primitive: &'a Primitive, sample: Sample) -> Self {
        let mut key = primitive.provoking.key;
        if draw.shaders.patterned {
            key += (sample.pixel[0] + 3 * sample.pixel[1]) as u32;
        }
        if draw.shaders.per_sample == Some(PerSample::SampleId) {
            key += sample.index as u32;
        }
        Self { draw, primitive, sample, key }
    }

    /// Whether the sample outlives discards, the shader's mask and alpha to coverage.
    pub(super) fn is_kept(&self) -> bool {
        let Draw { shaders, fixed, .. } = self.draw;
        let discarded = shaders.discard.is_some() && self.key.is_multiple_of(4);
        let masked = shaders.writes_mask && self.key >> 1 >> self.sample.index & 1 == 0;
        !(discarded || masked || fixed.alpha_to_coverage && self.key & 8 == 0)
    }

    pub(super) fn stores(&self) -> bool {
        let shaders = &self.draw.shaders;
        shaders.stores && !(shaders.discard == Some(Discard::Demote) && self.key.is_multiple_of(4))
    }

    pub(super) fn written_depth(&self) -> Option<Interval> {
        let counts = self.draw.shaders.writes_depth && !self.draw.shaders.early_tests;
        counts.then(|| Interval::exactly(f64::from(self.key % 16) / 16.0))
    }

    fn rounded(&self, value: Interval) -> Interval {
        match self.draw.shaders.relaxed {
            true => value.rounded(HALF).widen(LEAST_HALF),
            false => value.rounded(SINGLE),
        }
    }

    /// Without sample shading, a device may interpolate at the pixel's centre or at the sample.
    fn input(&self) -> Color {
        let (shaders, sample) = (&self.draw.shaders, self.sample.position);
        let centre = self.sample.pixel.map(|it| f64::from(it) + 0.5);
        let at = if shaders.per_sample.is_some() { sample } else { centre };
        let mut color = self.input_at(at);
        let (other, lanes) = match shaders.input {
            Input::Smooth | Input::NoPerspective => (sample, 0..4),
            Input::FragCoord => (sample, 3..4),
            Input::PointCoord => (if at == centre { sample } else { centre }, 0..4),
            Input::White | Input::Flat => return color,
        };
        if other != at {
            let other = self.input_at(other);
            lanes.for_each(|lane| color[lane] = color[lane].hull(other[lane]));
        }
        color
    }

    fn input_at(&self, at: [f64; 2]) -> Color {
        let (shaders, primitive) = (&self.draw.shaders, self.primitive);
        let precision = if shaders.relaxed { HALF } else { SINGLE };
        match shaders.input {
            Input::White => [Interval::ONE; 4],
            Input::Flat => primitive.provoking.color.map(Interval::from),
            Input::Smooth => primitive.color_at(at, true, precision),
            Input::NoPerspective => primitive.color_at(at, false, precision),
            Input::FragCoord => {
                let [x, y] = at.map(Interval::exactly);
                let all = [x, y, Interval::ZERO, primitive.inverse_w_at(at)];
                array::from_fn(|lane| all[lane] * COORDINATE_SCALE[lane].into())
            }
            Input::PointCoord => {
                let [s, t] = primitive.point_coord_at(at);
                [s, t, s, t]
            }
        }
    }

    /// What all float outputs are made from.
    pub(super) fn color(&self) -> Color {
        let Draw { shaders, call, .. } = self.draw;
        let mut color = self.input();
        if shaders.reads_facing && !self.primitive.front {
            color.reverse();
        }
        array::from_fn(|lane| {
            let mut value = self.rounded(color[lane]);
            if let Some((level, _)) = shaders.texture {
                let texel = f64::from(texel(level, self.sample.pixel[1] as u32)[lane]) / 255.0;
                value = self.rounded(value * Interval::exactly(texel).widen(SUBTEXEL));
            }
            value = self.rounded(value * self.rounded(call.tint[lane].into()));
            if shaders.per_sample == Some(PerSample::SampleId) {
                value = self.rounded(value + (self.sample.index as f32 * SAMPLE_STEP).into());
            }
            if value.magnitude() > 1e4 { Interval::UNDEFINED } else { value }
        })
    }

    pub(super) fn output(&self, color: Color, slot: usize, format: &Format) -> Output {
        let rotated = |by: usize| array::from_fn(|lane| color[(lane + by) % 4]);
        let mut output = Output { first: rotated(slot), second: rotated(1) };
        if format.is_integer() {
            for lane in format.channels() {
                let word = self.key.wrapping_mul(integer_factor(slot, lane));
                let spare = 32 - format.bits[lane];
                output.first[lane] = Interval::exactly(match format.numeric {
                    Numeric::Sint => (word as i32 >> spare).into(),
                    _ => (word >> spare).into(),
                });
            }
            return output;
        }
        if slot == 0 && self.draw.fixed.alpha_to_coverage {
            output.first[3] = Interval::ONE;
        }
        if self.draw.fixed.alpha_to_one {
            // The specification speaks both of "each alpha value" and of the first output alone.
            let either = |alpha: Interval| alpha.hull(Interval::ONE);
            output.first[3] = if slot == 0 { Interval::ONE } else { either(output.first[3]) };
            output.second[3] = either(output.second[3]);
        }
        output
    }
}
