//! Filtering, comparing and gathering the texels around one lane's coordinates.

use embla_hw::desc::Wrap;

use super::lod::Choice;
use super::sampler::{Pair, Sampler};
use super::texels::put;
use super::view::{Plane, Reader};
use super::{cube, lod, rows};
use crate::fault::{Result, known};
use crate::format::{Class, Texel};
use crate::shader::{Dimension, Filtering, Mask, POISON, TextureRequest, Vec4, lanes_of};

/// One instruction's use of a texture and a sampler.
pub(super) struct Lookup<'a, 'm> {
    reader: Reader<'a, 'm>,
    sampler: &'a Sampler,
    request: &'a TextureRequest<'a>,
    border: Texel,
    compares: bool,
    seamless: bool,
}

/// What one lane asks for, at any level.
struct Point {
    coordinates: [f32; 3],
    offset: [i32; 3],
    layer: u32,
    face: u32,
    reference: f32,
}

/// The texels around a point at one level.
struct Footprint<'a> {
    level: u32,
    plane: Plane<'a>,
    extent: [i32; 3],
    pairs: [Pair; 3],
}

#[inline(always)]
fn blend(first: Texel, second: Texel, weight: f32) -> Texel {
    let [mut mixed, second]: [[f32; 4]; 2] = bytemuck::cast([first, second]);
    for (first, second) in mixed.iter_mut().zip(second) {
        *first = *first * (1.0 - weight) + second * weight;
    }
    bytemuck::cast(mixed)
}

impl<'a, 'm> Lookup<'a, 'm> {
    pub(super) fn new(
        reader: Reader<'a, 'm>,
        sampler: &'a Sampler,
        request: &'a TextureRequest<'a>,
    ) -> Result<Self> {
        let view = reader.view;
        let compares = matches!(request.filtering, Filtering::Compare | Filtering::GatherCompare);
        let is_cube = view.dimension == Dimension::Cube;
        known!(view.samples == 1, "filtering a multisampled texture");
        known!(!compares || view.dimension != Dimension::D3, "comparing in a 3D texture");
        known!(!is_cube || sampler.normalized, "a cube with unnormalized coordinates");
        known!(is_cube == request.direction.is_some(), "a cube lookup without a direction");
        let (border, seamless) = (view.border(sampler.border), is_cube && sampler.seamless);
        let lookup = Self { reader, sampler, request, border, compares, seamless };
        known!(lookup.gathered().is_none() || view.axes() == 2, "a {:?} gather", view.dimension);
        Ok(lookup)
    }

    /// The component that a gather takes; `None` for other instructions.
    pub(super) fn gathered(&self) -> Option<usize> {
        match self.request.filtering {
            Filtering::Gather(component) => Some(component.into()),
            Filtering::GatherCompare => Some(0),
            Filtering::Normal | Filtering::Compare => None,
        }
    }

    /// Four texels of the first level, along rows: the order that Mesa's
    /// `lower_tg4_broadcom_swizzle` turns into OpenGL's.
    pub(super) fn gather(&mut self, lane: usize, component: usize) -> Result<[u32; 4]> {
        let (view, point) = (self.reader.view, self.point(lane));
        let footprint = self.footprint(&point, 0, true)?;
        let mut values = [0; 4];
        for (corner, value) in values.iter_mut().enumerate() {
            let texel = self.corner(&point, &footprint, [corner % 2, corner / 2, 0])?;
            *value = view.channels.map_or(texel, |channels| view.class.swizzle(texel, channels))
                [component];
        }
        Ok(values)
    }

    /// Fills `out` with the filtered values of `lanes`, before the view's swizzle.
    pub(super) fn sample(&mut self, lanes: Mask, out: &mut Vec4) -> Result<()> {
        let choices = lod::select(self.reader.view, self.sampler, self.request, lanes);
        let served =
            rows::sample(&mut self.reader, self.sampler, self.request, &choices, lanes, out)?;
        for lane in lanes_of(lanes & !served) {
            put(out, lane, self.sample_lane(lane, choices[lane])?);
        }
        Ok(())
    }

    #[inline]
    fn sample_lane(&mut self, lane: usize, choice: Choice) -> Result<Texel> {
        let Choice { level, fraction, linear } = choice;
        if self.reader.view.class != Class::Float && (linear || fraction != 0) {
            return Ok([POISON; 4]);
        }
        let point = self.point(lane);
        let finer = self.at_level(&point, level.into(), linear)?;
        if fraction == 0 {
            return Ok(finer);
        }
        let coarser = self.at_level(&point, u32::from(level) + 1, linear)?;
        Ok(blend(finer, coarser, choice.coarser_share()))
    }

    #[inline(always)]
    fn point(&self, lane: usize) -> Point {
        let view = self.reader.view;
        let coordinate = |index: usize| f32::from_bits(self.request.coords[index][lane]);
        let (x, y, z) = (coordinate(0), coordinate(1), coordinate(2));
        let (face, coordinates) = match self.request.direction {
            Some(rows) => {
                let direction = cube::direction(rows, lane);
                let face = cube::face_of(direction);
                let [s, t] = cube::project(face, direction);
                (face, [s, t, 0.0])
            }
            None => (0, [x, y, z]),
        };
        Point {
            coordinates,
            offset: self.request.offset.map_or([0; 3], |rows| rows.map(|row| row[lane] as i32)),
            layer: view.layer(self.request.coords[3][lane]),
            face,
            reference: if self.compares && view.is_unorm() { z.clamp(0.0, 1.0) } else { z },
        }
    }

    #[inline(always)]
    fn footprint(&mut self, point: &Point, level: u32, linear: bool) -> Result<Footprint<'a>> {
        let extent = self.reader.view.extent(level);
        let mut pairs = [Pair::default(); 3];
        for (axis, pair) in pairs.iter_mut().enumerate().take(self.reader.view.axes()) {
            let scale = if self.sampler.normalized { extent[axis] as f32 } else { 1.0 };
            let position =
                f64::from(point.coordinates[axis] * scale) + f64::from(point.offset[axis]);
            let wrap = match (self.seamless, linear) {
                (false, _) => self.sampler.wraps[axis],
                (true, false) => Wrap::ClampToEdge,
                (true, true) => Wrap::ClampToBorder,
            };
            *pair = Pair::new(position, extent[axis], wrap, linear);
        }
        let plane = self.reader.plane(point.layer, level, point.face)?;
        Ok(Footprint { level, plane, extent, pairs })
    }

    #[inline(always)]
    fn at_level(&mut self, point: &Point, level: u32, linear: bool) -> Result<Texel> {
        let footprint = self.footprint(point, level, linear)?;
        if !linear {
            return self.corner(point, &footprint, [0; 3]);
        }
        self.blend_corners(point, &footprint)
    }

    /// Texels without weight are not read, so an infinity among them spoils nothing.
    fn blend_corners(&mut self, point: &Point, footprint: &Footprint<'a>) -> Result<Texel> {
        let weights = footprint.pairs.map(|pair| pair.weight);
        let [columns, rows, slices] = weights.map(|weight| 1 + usize::from(weight > 0.0));
        let mut along_z = [[0; 4]; 2];
        for (z, slice) in along_z.iter_mut().enumerate().take(slices) {
            let mut along_y = [[0; 4]; 2];
            for (y, row) in along_y.iter_mut().enumerate().take(rows) {
                let mut along_x = [[0; 4]; 2];
                for (x, texel) in along_x.iter_mut().enumerate().take(columns) {
                    *texel = self.corner(point, footprint, [x, y, z])?;
                }
                *row = blend(along_x[0], along_x[1], weights[0]);
            }
            *slice = blend(along_y[0], along_y[1], weights[1]);
        }
        Ok(blend(along_z[0], along_z[1], weights[2]))
    }

    /// One texel of a footprint, or its comparison with the reference.
    #[inline(always)]
    fn corner(
        &mut self,
        point: &Point,
        footprint: &Footprint<'a>,
        which: [usize; 3],
    ) -> Result<Texel> {
        let along = |axis: usize| footprint.pairs[axis].texels[which[axis]];
        let at = [along(0), along(1), along(2)];
        let inside = (0..3).all(|axis| (at[axis] as u32) < footprint.extent[axis] as u32);
        let texel = if inside {
            self.reader.texel(&footprint.plane, bytemuck::cast(at))?
        } else if self.seamless {
            self.beyond_face(point, footprint, [at[0], at[1]])?
        } else {
            self.border
        };
        if !self.compares {
            return Ok(texel);
        }
        Ok([f32::from(self.sampler.passes(f32::from_bits(texel[0]), point.reference)).to_bits(); 4])
    }

    /// A texel of the next face. Past a corner there is none, so the three that meet are averaged.
    #[cold]
    fn beyond_face(
        &mut self,
        point: &Point,
        footprint: &Footprint<'a>,
        at: [i32; 2],
    ) -> Result<Texel> {
        let size = footprint.extent[0];
        let near = at.map(|index| index.clamp(0, size - 1));
        let mut across = |at| {
            let (face, [x, y]) = cube::across_edge(point.face, at, size);
            let plane = self.reader.plane(point.layer, footprint.level, face)?;
            self.reader.texel(&plane, [x, y, 0])
        };
        if at[0] == near[0] || at[1] == near[1] {
            return across(at);
        }
        let (beside, above) = (across([at[0], near[1]])?, across([near[0], at[1]])?);
        let own = self.reader.texel(&footprint.plane, [near[0] as u32, near[1] as u32, 0])?;
        if self.reader.view.class != Class::Float {
            return Ok(own);
        }
        Ok(blend(blend(beside, above, 0.5), own, 1.0 / 3.0))
    }
}
