//! The level of detail of each lane, in 256ths.

use super::cube;
use super::sampler::{ONE, Sampler};
use super::view::View;
use crate::shader::{LANES, Level, Mask, Row, TextureRequest, lanes_of};

pub(super) fn select(
    view: &View<'_>,
    sampler: &Sampler,
    request: &TextureRequest<'_>,
    lanes: Mask,
) -> [i32; LANES] {
    let mut lods = [0; LANES];
    if view.levels == 1 && sampler.magnify_linear == sampler.minify_linear {
        return lods;
    }
    for first in (0..LANES).step_by(4).filter(|first| lanes >> first & 15 != 0) {
        let base = match request.level {
            Level::Implicit => implicit(view, sampler, request, first),
            _ => 0.0,
        };
        for lane in lanes_of(lanes & 15 << first) {
            let lod = ((base + f32::from_bits(request.lod[lane])) * ONE as f32) as i32;
            lods[lane] =
                lod.saturating_add(sampler.lod_bias).min(sampler.max_lod).max(sampler.min_lod);
        }
    }
    lods
}

/// One value for the quad that starts at lane `first`, from the mean of its two differences each
/// way: one corner's alone fail dEQP's `texture.mipmap.2d.projected`, which the chip passes. A quad
/// that lacks the threads for a difference gets the coarsest level, so that missing helpers show.
fn implicit(view: &View<'_>, sampler: &Sampler, request: &TextureRequest<'_>, first: usize) -> f32 {
    let present = request.present >> first & 15;
    let quad = |row: &Row| -> [f32; 4] { bytemuck::cast(row.as_chunks::<4>().0[first / 4]) };
    let mut coordinates =
        [quad(request.coords[0]), quad(request.coords[1]), quad(request.coords[2])];
    if let Some([x, y, z]) = request.direction {
        let (x, y, z) = (quad(x), quad(y), quad(z));
        let leader = present.trailing_zeros() as usize % 4;
        let face = cube::face_of([x[leader], y[leader], z[leader]]);
        for lane in 0..4 {
            [coordinates[0][lane], coordinates[1][lane]] =
                cube::project(face, [x[lane], y[lane], z[lane]]);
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
