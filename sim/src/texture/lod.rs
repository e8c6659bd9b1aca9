//! The level of detail of each lane, in 256ths.

use super::cube;
use super::sampler::{ONE, Sampler};
use super::view::View;
use crate::shader::{LANES, Level, Mask, TextureRequest, lanes_of};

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

/// One value for the quad that starts at lane `first`. A quad that lacks the threads for a
/// difference gets the coarsest level, so that a shader without its helpers shows.
fn implicit(view: &View<'_>, sampler: &Sampler, request: &TextureRequest<'_>, first: usize) -> f32 {
    let scale = if sampler.normalized { view.extent(0) } else { [1; 3] };
    let difference = |pairs: [(usize, usize); 2]| {
        let present = |lane: usize| request.present >> (first + lane) & 1 == 1;
        let (from, to) = pairs.into_iter().find(|&(from, to)| present(from) && present(to))?;
        let [from, to] = match request.direction {
            Some(rows) => {
                let directions = [from, to]
                    .map(|lane| rows.each_ref().map(|row| f32::from_bits(row[first + lane])));
                let face = cube::face_of(directions[0]);
                directions.map(|direction| cube::project(face, direction)).map(|[s, t]| [s, t, 0.0])
            }
            None => [from, to].map(|lane| {
                [0, 1, 2].map(|axis| f32::from_bits(request.coords[axis][first + lane]))
            }),
        };
        let squares =
            (0..view.axes()).map(|axis| ((to[axis] - from[axis]) * scale[axis] as f32).powi(2));
        Some(squares.sum::<f32>())
    };
    match (difference([(0, 1), (2, 3)]), difference([(0, 2), (1, 3)])) {
        (Some(across), Some(down)) => 0.5 * across.max(down).log2(),
        _ => f32::INFINITY,
    }
}
