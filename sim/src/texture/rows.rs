//! Lookups in 2D textures for many lanes at once, a step at a time, so that the host's SIMD works.
//!
//! This serves the lanes that share a surface and stay inside it, with the results that `filter`
//! gives, and leaves the others to `filter`.

use embla_hw::desc::Wrap;

use super::lod::Choice;
use super::sampler::{ONE, Sampler};
use super::view::{Plane, Reader};
use crate::fault::Result;
use crate::format::Class;
use crate::shader::{Dimension, Filtering, LANES, Mask, Row, TextureRequest, Vec4, lanes_of};

/// Fewer lanes than this are quicker one by one.
const WORTHWHILE: u32 = 8;

type Weights = [f32; LANES];

fn mask_where(row: &Row, test: impl Fn(u32) -> bool) -> Mask {
    row.iter().rev().fold(0, |mask, &value| mask << 1 | Mask::from(test(value)))
}

fn blend(first: &mut Vec4, second: &Vec4, weights: &Weights) {
    for (first, second) in first.iter_mut().zip(second) {
        for lane in 0..LANES {
            let (near, weight) = (f32::from_bits(first[lane]), weights[lane]);
            let far = if weight > 0.0 { f32::from_bits(second[lane]) } else { 0.0 };
            first[lane] = (near * (1.0 - weight) + far * weight).to_bits();
        }
    }
}

/// Fetches for the lanes that name the same surface as the first, and gives those it served.
pub(super) fn fetch(
    reader: &mut Reader<'_, '_>,
    request: &TextureRequest<'_>,
    lanes: Mask,
    out: &mut Vec4,
) -> Result<Mask> {
    let view = reader.view;
    if view.dimension != Dimension::D2
        || request.offset.is_some()
        || lanes.count_ones() < WORTHWHILE
    {
        return Ok(0);
    }
    let [x, y, samples, layers] = request.coords;
    let leader = lanes.trailing_zeros() as usize;
    let (level, layer, sample) = (request.lod[leader], layers[leader], samples[leader]);
    if level >= view.levels || layer >= view.layers || sample >= view.samples {
        return Ok(0);
    }
    let [width, height, _] = view.extent(level);
    let strays: Row = std::array::from_fn(|lane| {
        let outside = (x[lane] >= width as u32) | (y[lane] >= height as u32);
        request.lod[lane] ^ level
            | layers[lane] ^ layer
            | samples[lane] ^ sample
            | u32::from(outside)
    });
    let served = lanes & mask_where(&strays, |stray| stray == 0);
    let plane = reader.plane(layer, level, sample)?;
    reader.texels(&plane, x, y, served, out)?;
    Ok(served)
}

/// Samples for each large group of lanes that chose alike, and gives the lanes it served.
pub(super) fn sample(
    reader: &mut Reader<'_, '_>,
    sampler: &Sampler,
    request: &TextureRequest<'_>,
    choices: &[Choice; LANES],
    mut lanes: Mask,
    out: &mut Vec4,
) -> Result<Mask> {
    let view = reader.view;
    let plain = request.filtering == Filtering::Normal && request.offset.is_none();
    if view.dimension != Dimension::D2 || view.class != Class::Float || !plain {
        return Ok(0);
    }
    let layer = |lane: usize| view.layer(request.coords[3][lane]);
    let keys: Row = std::array::from_fn(|lane| {
        layer(lane) << 9 | u32::from(choices[lane].level) << 1 | u32::from(choices[lane].linear)
    });
    let mut served = 0;
    while lanes.count_ones() >= WORTHWHILE {
        let leader = lanes.trailing_zeros() as usize;
        let mut group = lanes & mask_where(&keys, |key| key == keys[leader]);
        lanes &= !group;
        if group.count_ones() < WORTHWHILE {
            continue;
        }
        let Choice { level, linear, .. } = choices[leader];
        let mut at_level = |level: u32, group: &mut Mask| {
            let plane = reader.plane(layer(leader), level, 0)?;
            let extent = view.extent(level);
            let axis = |n: usize| Axis::new(request.coords[n], extent[n], sampler, n, linear);
            filter(reader, &plane, &axis(0), &axis(1), linear, group)
        };
        let mut texels = at_level(level.into(), &mut group)?;
        if lanes_of(group).any(|lane| choices[lane].fraction != 0) {
            let coarser = at_level(u32::from(level) + 1, &mut group)?;
            blend(
                &mut texels,
                &coarser,
                &std::array::from_fn(|lane| choices[lane].coarser_share()),
            );
        }
        if served == 0 {
            *out = texels;
        } else {
            for (out, texels) in out.iter_mut().zip(&texels) {
                lanes_of(group).for_each(|lane| out[lane] = texels[lane]);
            }
        }
        served |= group;
    }
    Ok(served)
}

/// Filters one plane, first dropping from `lanes` those that leave it.
fn filter(
    reader: &mut Reader<'_, '_>,
    plane: &Plane<'_>,
    x: &Axis,
    y: &Axis,
    linear: bool,
    lanes: &mut Mask,
) -> Result<Vec4> {
    *lanes &= x.inside & y.inside;
    let mut corner = |column: usize, row: usize, out: &mut Vec4| {
        reader.texels(plane, &x.texels[column], &y.texels[row], *lanes, out)
    };
    let mut top = [[0; LANES]; 4];
    corner(0, 0, &mut top)?;
    if linear {
        let (mut bottom, mut right) = (top, top);
        corner(1, 0, &mut right)?;
        blend(&mut top, &right, &x.weights);
        corner(0, 1, &mut bottom)?;
        corner(1, 1, &mut right)?;
        blend(&mut bottom, &right, &x.weights);
        blend(&mut top, &bottom, &y.weights);
    }
    Ok(top)
}

/// Each lane's [`Pair`](super::sampler::Pair) along one axis.
struct Axis {
    texels: [Row; 2],
    weights: Weights,
    /// The lanes for which the above hold.
    inside: Mask,
}

impl Axis {
    fn new(coordinates: &Row, size: i32, sampler: &Sampler, axis: usize, linear: bool) -> Self {
        /// Adding this rounds a float below `LIMIT` to an integer, which its low bits then hold.
        const ROUNDER: f32 = (3 << 22) as f32;
        const LIMIT: f32 = (1 << 22) as f32;

        let scale = if sampler.normalized { size as f32 } else { 1.0 };
        let (wrap_mask, min, max) = match sampler.wraps[axis] {
            Wrap::Repeat if size.count_ones() == 1 => (size - 1, 0, size - 1),
            Wrap::ClampToEdge => (-1, 0, size - 1),
            _ => (-1, -1, size),
        };
        // Half a texel back and half a step on, which rounds; in half steps.
        let (bias, next) = if linear { (ONE - 1, 1) } else { (0, 0) };
        let (mut texels, mut weights, mut outside) = ([[0; LANES]; 2], [0.0; LANES], [0; LANES]);
        for lane in 0..LANES {
            let half_steps = f32::from_bits(coordinates[lane]) * scale * (2 * ONE) as f32;
            let nearest = half_steps + ROUNDER;
            let rounded_up = nearest - ROUNDER > half_steps;
            let floor = nearest.to_bits().wrapping_sub(ROUNDER.to_bits() + u32::from(rounded_up));
            let fixed = (floor as i32).wrapping_sub(bias) >> 1;
            let wrap = |index: i32| (index & wrap_mask).max(min).min(max) as u32;
            let (first, second) = (wrap(fixed >> ONE.ilog2()), wrap((fixed >> ONE.ilog2()) + next));
            (texels[0][lane], texels[1][lane]) = (first, second);
            weights[lane] = (fixed & (ONE - 1)) as f32 / ONE as f32;
            let inside =
                (half_steps.abs() < LIMIT) & (first < size as u32) & (second < size as u32);
            outside[lane] = u32::from(!inside);
        }
        Self { texels, weights, inside: mask_where(&outside, |outside| outside == 0) }
    }
}
