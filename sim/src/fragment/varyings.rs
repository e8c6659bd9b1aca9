//! Interpolation of varyings, and the values that the rasteriser offers in their place.

use embla_hw::desc::SpecialAttribute;

use super::batch::{Batch, Quad};
use super::bins::Primitive;
use super::draw::DrawState;
use super::pass::Pass;
use crate::fault::{Fault, Result, known};
use crate::format::Class;
use crate::planted::{self, Defect};
use crate::raster::{PIXEL_CENTRE, Plane, SUBPIXELS};
use crate::shader::{Interpolation, LANES, Mask, POISON, Slot, Vec4};
use crate::stage::{Source, Stream};
use crate::tiler::Topology;

/// Where in its pixel a thread is evaluated.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Location {
    Centre,
    Centroid,
    Sample,
}

/// The weights of each lane's second and third vertex.
struct Weights {
    location: Location,
    perspective: bool,
    rows: [[f32; LANES]; 2],
}

pub(super) struct Interpolator<'a, 'm> {
    pass: &'a Pass<'m>,
    draw: &'a DrawState<'m>,
    batch: &'a Batch,
    /// Those of the last load, since most shaders use one kind.
    weights: Option<Weights>,
}

/// Where a quad's threads are evaluated.
struct Positions {
    /// The quad's top left corner, in window coordinates.
    origin: [f64; 2],
    /// From there, in x and in y.
    offsets: [[f32; 4]; 2],
}

impl Positions {
    /// Floats are precise enough within a quad, but not for the way there.
    #[inline]
    fn evaluate(&self, plane: &Plane) -> [f32; 4] {
        let (at_origin, [x, y]) = (plane.at(self.origin) as f32, self.offsets);
        std::array::from_fn(|i| at_origin + (plane.dx as f32 * x[i] + plane.dy as f32 * y[i]))
    }
}

/// The weights of the second and third vertex over their w, and then 1/w itself.
#[inline]
fn over_w(primitive: &Primitive) -> [Plane; 3] {
    let [second, third] = primitive.shape.weights;
    let [b, c] = primitive.shape.corner_inverse_w.map(f64::from);
    [second * b, third * c, primitive.shape.inverse_w]
}

impl<'a, 'm> Interpolator<'a, 'm> {
    pub(super) fn new(pass: &'a Pass<'m>, draw: &'a DrawState<'m>, batch: &'a Batch) -> Self {
        Self { pass, draw, batch, weights: None }
    }

    fn primitive(&self, quad: &Quad) -> &'a Primitive {
        &self.pass.bins.primitives[quad.primitive as usize]
    }

    #[inline]
    fn positions(&self, quad: &Quad, location: Location) -> Positions {
        let samples = self.pass.frame.sample_positions;
        let within = match location {
            Location::Centre if planted::is(Defect::VaryingsAtCorner) => [[0; 2]; 4],
            Location::Centre => [PIXEL_CENTRE; 4],
            Location::Sample => [samples[usize::from(quad.sample)]; 4],
            Location::Centroid => std::array::from_fn(|corner| match quad.samples(corner) {
                0 | 0xf => PIXEL_CENTRE,
                covered => samples[covered.trailing_zeros() as usize],
            }),
        };
        let offsets = |axis: usize, pixels: [f32; 4]| {
            std::array::from_fn(|i| pixels[i] + within[i][axis] as i32 as f32 / SUBPIXELS as f32)
        };
        Positions {
            origin: self.batch.position(quad.place, [0; 2]),
            offsets: [offsets(0, [0.0, 1.0, 0.0, 1.0]), offsets(1, [0.0, 0.0, 1.0, 1.0])],
        }
    }

    pub(super) fn load(
        &mut self,
        stream: &Stream<'_>,
        slot: Slot,
        how: Interpolation,
        lanes: Mask,
        out: &mut Vec4,
    ) -> Result<()> {
        let location = match how {
            _ if how.centroid && planted::is(Defect::CentroidIsCentre) => Location::Centre,
            _ if self.draw.per_sample && (how.per_sample || how.centroid) => Location::Sample,
            _ if self.draw.multisampled && how.centroid => Location::Centroid,
            _ => Location::Centre,
        };
        let class = stream.class(slot.ty);
        if let Source::Fragment(kind) = stream.source {
            return self.special(kind, class, location, out);
        }
        stream.note(if how.flat { "varying.flat" } else { "varying.smooth" }, slot.ty);
        let flat = how.flat || matches!(stream.source, Source::Nothing);
        known!(flat || class == Class::Float, "the interpolation of integers");
        if !flat {
            self.weigh(location, how.perspective && !planted::is(Defect::NoPerspective));
        }

        let mut start = 0;
        for quads in self.batch.quads().chunk_by(|a, b| a.primitive == b.primitive) {
            let range = start..start + 4 * quads.len();
            start = range.end;
            if (lanes >> range.start).trailing_zeros() as usize >= range.len() {
                continue;
            }
            let primitive = self.primitive(&quads[0]);
            let corners = primitive.corners;
            let weights =
                self.weights.as_ref().filter(|_| !flat && primitive.topology != Topology::Points);
            let Some(Weights { rows: [second, third], .. }) = weights else {
                let is_last = planted::is(Defect::LastVertexProvokes);
                let value = stream
                    .vertex(class, if is_last { corners.vertices[2] } else { corners.provoking })?;
                out.iter_mut().zip(value).for_each(|(row, value)| row[range.clone()].fill(value));
                continue;
            };
            let vertex =
                |i: usize| stream.vertex(class, corners.vertices[i]).map(|v| v.map(f32::from_bits));
            let (a, b, c) = (vertex(0)?, vertex(1)?, vertex(2)?);
            for i in (0..4).filter(|i| slot.components >> i & 1 != 0) {
                let row = &mut out[i][range.clone()];
                if a[i] == b[i] && a[i] == c[i] {
                    // Keeps an infinity or a negative zero, which the sum would not.
                    row.fill(a[i].to_bits());
                    continue;
                }
                let weights = second[range.clone()].iter().zip(&third[range.clone()]);
                for (value, (s, t)) in row.iter_mut().zip(weights) {
                    *value = (a[i] + (s * (b[i] - a[i]) + t * (c[i] - a[i]))).to_bits();
                }
            }
        }
        Ok(())
    }

    fn weigh(&mut self, location: Location, perspective: bool) {
        if self
            .weights
            .as_ref()
            .is_some_and(|w| (w.location, w.perspective) == (location, perspective))
        {
            return;
        }
        let (mut rows, mut lane) = ([[0.0; LANES]; 2], 0);
        for quads in self.batch.quads().chunk_by(|a, b| a.primitive == b.primitive) {
            let primitive = self.primitive(&quads[0]);
            let [second, third] = primitive.shape.weights;
            let planes =
                if perspective { over_w(primitive) } else { [second, third, Plane::flat(1.0)] };
            for quad in quads {
                let positions = self.positions(quad, location);
                let total = positions.evaluate(&planes[2]);
                for (row, plane) in rows.iter_mut().zip(&planes) {
                    let share = positions.evaluate(plane);
                    row[lane..lane + 4]
                        .copy_from_slice(&std::array::from_fn::<_, 4, _>(|i| share[i] / total[i]));
                }
                lane += 4;
            }
        }
        self.weights = Some(Weights { location, perspective, rows });
    }

    fn special(
        &self,
        kind: SpecialAttribute,
        class: Class,
        location: Location,
        out: &mut Vec4,
    ) -> Result<()> {
        if (kind == SpecialAttribute::FrontFacing) == (class == Class::Float) {
            return Err(Fault::unknown(format!("{kind:?} loaded as {class:?}")));
        }
        let bits = |values: [[f32; 4]; 4]| values.map(|corners| corners.map(f32::to_bits));
        for (i, quad) in self.batch.quads().iter().enumerate() {
            let (primitive, at) = (self.primitive(quad), self.positions(quad, location));
            let components = match kind {
                SpecialAttribute::FrontFacing => {
                    [if primitive.front { !0 } else { 0 }, 0, 0, 1].map(|v| [v; 4])
                }
                SpecialAttribute::FragCoord => {
                    let [x, y] = [0, 1]
                        .map(|axis| at.offsets[axis].map(|offset| at.origin[axis] as f32 + offset));
                    let depths = primitive.depths([x[0].into(), y[0].into()]);
                    let depths = self.draw.tests.biased(depths, primitive.depth_bias);
                    bits([x, y, depths, at.evaluate(&over_w(primitive)[2])])
                }
                _ if primitive.topology != Topology::Points => [[POISON; 4]; 4],
                _ => {
                    let [s, t] = primitive.shape.weights.each_ref().map(|plane| at.evaluate(plane));
                    let t = if kind == SpecialAttribute::PointCoordMaxY {
                        t.map(|t| 1.0 - t)
                    } else {
                        t
                    };
                    bits([s, t, [0.0; 4], [1.0; 4]])
                }
            };
            out.iter_mut()
                .zip(components)
                .for_each(|(row, values)| row.as_chunks_mut().0[i] = values);
        }
        Ok(())
    }
}
