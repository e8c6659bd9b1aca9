//! The level of detail of each lane, and the levels and filter that follow from it.

use super::cube;
use super::sampler::{ONE, Sampler};
use super::view::View;
use crate::planted::{self, Defect};
use crate::shader::{Dimension, LANES, Level, Mask, Row, TextureRequest, lanes_of};

#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub level: u8,
    /// How much of the next level is blended in, in 256ths.
    pub fraction: u8,
    pub linear: bool,
}

impl Choice {
    #[inline]
    fn new(view: &View<'_>, sampler: &Sampler, lod: i32) -> Self {
        let lod = lod.saturating_add(sampler.lod_bias).min(sampler.max_lod).max(sampler.min_lod);
        let linear = if lod > 0 { sampler.minify_linear } else { sampler.magnify_linear };
        let lod = lod.min((view.levels as i32 - 1) * ONE);
        let lod = if sampler.blends_levels { lod } else { (lod + ONE / 2 - 1) & -ONE };
        Self { level: (lod >> ONE.ilog2()) as u8, fraction: lod as u8, linear }
    }

    #[inline]
    pub(super) fn coarser_share(self) -> f32 {
        f32::from(self.fraction) / ONE as f32
    }
}

pub(super) fn select(
    view: &View<'_>,
    sampler: &Sampler,
    request: &TextureRequest<'_>,
    lanes: Mask,
) -> [Choice; LANES] {
    let mut choices = [Choice::new(view, sampler, 0); LANES];
    let is_stuck = request.dimension == Dimension::D1
        && request.level == Level::Explicit
        && planted::is(Defect::FirstLevelOf1d);
    if is_stuck || view.levels == 1 && sampler.magnify_linear == sampler.minify_linear {
        return choices;
    }
    for first in (0..LANES).step_by(4).filter(|first| lanes >> first & 15 != 0) {
        // The lanes of a quad share their value, unless they look at different faces of a cube.
        let (mut measured_on, mut base) = (None, 0.0);
        for lane in lanes_of(lanes & 15 << first) {
            let face =
                request.direction.map_or(0, |rows| cube::face_of(cube::direction(rows, lane)));
            if request.level == Level::Implicit && measured_on.replace(face) != Some(face) {
                base = implicit(view, sampler, request, first, face);
            }
            let lod = base + f32::from_bits(request.lod[lane]);
            choices[lane] = Choice::new(view, sampler, (lod * ONE as f32) as i32);
        }
    }
    if planted::is(Defect::CoarseFilter) {
        choices.iter_mut().for_each(|choice| choice.fraction &= 0xf0);
    }
    choices
}

/// One value for the quad that starts at lane `first`, from the mean of its two differences each
/// way: one corner's alone fail dEQP's `texture.mipmap.2d.projected`, which the chip passes. A quad
/// that lacks the threads for a difference gets the coarsest level, so that missing helpers show.
fn implicit(
    view: &View<'_>,
    sampler: &Sampler,
    request: &TextureRequest<'_>,
    first: usize,
    face: u32,
) -> f32 {
    let present = request.present >> first & 15;
    let quad = |row: &Row| -> [f32; 4] { bytemuck::cast(row.as_chunks::<4>().0[first / 4]) };
    let mut coordinates =
        [quad(request.coords[0]), quad(request.coords[1]), quad(request.coords[2])];
    if let Some(rows) = request.direction {
        let [s, t, _] = &mut coordinates;
        for (lane, (s, t)) in (first..).zip(s.iter_mut().zip(t)) {
            [*s, *t] = cube::project(face, cube::direction(rows, lane));
        }
    }
    let scale = if sampler.normalized { view.extent(0) } else { [1; 3] };
    // The lanes of a pair are `step` apart, and the second pair starts at the other step.
    let squared_length = |step: usize| {
        let (pair, other): (Mask, _) = (1 | 1 << step, 3 - step);
        let starts = match (present & pair == pair, present >> other & pair == pair) {
            (true, true) => [0, other],
            (true, false) => [0; 2],
            (false, true) => [other; 2],
            (false, false) => return f32::INFINITY,
        };
        let mut sum = 0.0;
        for (values, size) in coordinates.iter().zip(scale).take(view.axes()) {
            let difference = |start: usize| values[start + step] - values[start];
            let mean = (difference(starts[0]) + difference(starts[1])) * 0.5 * size as f32;
            sum += mean * mean;
        }
        sum
    };
    0.5 * squared_length(1).max(squared_length(2)).log2()
}
