//! Interpolation of varyings, and the values that the rasteriser offers in their place.

use embla_hw::desc::SpecialAttribute;

use super::Pass;
use super::bins::Primitive;
use super::block::{Batch, Quad};
use super::draw::DrawState;
use crate::fault::{Fault, Result, known};
use crate::format::{Class, Texel};
use crate::raster::{PIXEL_CENTRE, SamplePosition};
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

/// Each vertex's weight over its w. Their sum is the sample's 1/w.
#[inline]
fn over_w(primitive: &Primitive, position: [f64; 2]) -> [f64; 3] {
    let [second, third] = primitive.shape.weights.each_ref().map(|plane| plane.at(position));
    let [a, b, c] = primitive.shape.inverse_w.map(f64::from);
    [(1.0 - second - third) * a, second * b, third * c]
}

impl<'a, 'm> Interpolator<'a, 'm> {
    pub(super) fn new(pass: &'a Pass<'m>, draw: &'a DrawState<'m>, batch: &'a Batch) -> Self {
        Self { pass, draw, batch, weights: None }
    }

    fn primitive(&self, quad: &Quad) -> &'a Primitive {
        &self.pass.bins.primitives[quad.primitive as usize]
    }

    #[inline]
    fn position(&self, quad: &Quad, corner: usize, location: Location) -> [f64; 2] {
        let (samples, coverage) = (self.pass.frame.sample_positions, quad.coverage[corner]);
        let within: SamplePosition = match location {
            Location::Sample => samples[usize::from(quad.sample)],
            Location::Centroid if !matches!(coverage, 0 | 0xf) => {
                samples[coverage.trailing_zeros() as usize]
            }
            _ => PIXEL_CENTRE,
        };
        self.batch.position(quad.pixel(corner), within)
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
            self.weigh(location, how.perspective);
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
                let value = stream.vertex(class, corners.provoking)?;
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
        let mut rows = [[0.0; LANES]; 2];
        for (i, quad) in self.batch.quads().iter().enumerate() {
            let primitive = self.primitive(quad);
            for corner in 0..4 {
                let position = self.position(quad, corner, location);
                let [second, third] = if perspective {
                    let [a, b, c] = over_w(primitive, position);
                    let w = (a + b + c).recip();
                    [b * w, c * w]
                } else {
                    primitive.shape.weights.each_ref().map(|plane| plane.at(position))
                };
                (rows[0][4 * i + corner], rows[1][4 * i + corner]) = (second as f32, third as f32);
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
        let integer = kind == SpecialAttribute::FrontFacing;
        if integer == (class == Class::Float) {
            return Err(Fault::unknown(format!("{kind:?} loaded as {class:?}")));
        }
        for (i, quad) in self.batch.quads().iter().enumerate() {
            let primitive = self.primitive(quad);
            for corner in 0..4 {
                let position = self.position(quad, corner, location);
                let value: Texel = match kind {
                    SpecialAttribute::FrontFacing => {
                        [if primitive.front { !0 } else { 0 }, 0, 0, 1]
                    }
                    SpecialAttribute::FragCoord => {
                        let depth = self.draw.tests.clamp(primitive.depth(position));
                        let inverse_w: f64 = over_w(primitive, position).iter().sum();
                        [position[0] as f32, position[1] as f32, depth, inverse_w as f32]
                            .map(f32::to_bits)
                    }
                    _ if primitive.topology != Topology::Points => [POISON; 4],
                    _ => {
                        let [s, t] = primitive
                            .shape
                            .weights
                            .each_ref()
                            .map(|plane| plane.at(position) as f32);
                        let t = if kind == SpecialAttribute::PointCoordMaxY { 1.0 - t } else { t };
                        [s, t, 0.0, 1.0].map(f32::to_bits)
                    }
                };
                out.iter_mut().zip(value).for_each(|(row, value)| row[4 * i + corner] = value);
            }
        }
        Ok(())
    }
}
