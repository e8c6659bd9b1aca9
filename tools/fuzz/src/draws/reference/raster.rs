//! Clips and rasterizes primitives.
//!
//! A primitive is an intersection of half-planes in window coordinates, its clip planes among
//! them, so nothing is cut up. Lines are rectangles, which Vulkan allows even where it does not
//! demand them. An unfilled triangle is its edges or its corners, in the order of its vertices.

use std::array;
use std::ops::Range;

use ash::vk;

use super::front::{self, Made, Wanted};
use super::{Ambiguous, Color};
use crate::draws::case::{Draw, FAR, Frame, Input, Rect, State, Vertex};
use crate::draws::format::SINGLE;
use crate::draws::interval::Interval;

/// How far, in pixels, rounding a clipped vertex to eight bits of subpixels can move it.
const SNAP: f64 = 0.003;
/// The same for the arithmetic of 32-bit floats on coordinates of this size.
const DRIFT: f64 = 1.0 / 16384.0;
/// The roundings that one interpolation may take.
const ROUNDINGS: f64 = 8.0;

/// Twice the area under which the facing and the slope of an unfilled triangle are in doubt.
const SLIVER: f64 = 4.0;

type Point = [f64; 2];

fn standard_locations(samples: usize) -> &'static [Point] {
    match samples {
        1 => &[[0.5, 0.5]],
        4 => &[[0.375, 0.125], [0.875, 0.375], [0.125, 0.625], [0.625, 0.875]],
        _ => unreachable!("a device that offers {samples} samples is refused"),
    }
}

#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub pixel: [i32; 2],
    pub index: usize,
    pub position: Point,
}

/// An affine function of window coordinates.
#[derive(Clone, Copy, Default)]
struct Plane {
    slopes: [f64; 2],
    constant: f64,
}

impl Plane {
    fn through(point: Point, value: f64, slopes: [f64; 2]) -> Self {
        Self { slopes, constant: value - slopes[0] * point[0] - slopes[1] * point[1] }
    }

    fn at(&self, [x, y]: Point) -> f64 {
        self.constant + self.slopes[0] * x + self.slopes[1] * y
    }

    fn steepness(&self) -> f64 {
        self.slopes[0].abs() + self.slopes[1].abs()
    }

    /// Those on both sides of a band, which reaches `half` from `centre` along a unit `normal`.
    fn band(centre: Point, normal: [f64; 2], half: f64) -> [Self; 2] {
        [1.0, -1.0].map(|sign| Self::through(centre, half, normal.map(|it| sign * it)))
    }
}

#[derive(Clone)]
pub(super) struct Primitive {
    pub last_vertex: usize,
    pub layer: u32,
    /// The draw's, with its own viewport and scissor.
    pub state: State,
    /// Of the depth of the triangle that it is, or is part of.
    pub polygon_slopes: Option<[f64; 2]>,
    corners: usize,
    pub provoking: Vertex,
    pub front: bool,
    /// A point or a line repeats its last.
    vertices: [Vertex; 3],
    /// Of each vertex, without perspective.
    weights: [Plane; 3],
    depth: Plane,
    /// Without perspective, and divided by w.
    color: [[Plane; 4]; 2],
    inverse_w: Plane,
    /// The first sample of each covered run, and the run's length.
    runs: Vec<(Sample, i32)>,
}

/// Those of a draw that are not culled, in order.
pub(super) fn primitives(
    draw: &Draw,
    frame: &Frame,
    area: Rect,
) -> Result<Vec<Primitive>, Ambiguous> {
    let mut all = Vec::new();
    if draw.state.rasterizer_discard {
        return Ok(all);
    }
    for made in front::primitives(draw, Wanted::Visible) {
        let everywhere = |holds: fn(&Vertex) -> bool| made.vertices.iter().all(holds);
        if everywhere(|it| it.at[0] < FAR / 2.0)
            || draw.shaders.cull_distance && everywhere(|it| it.cull < 0.0)
        {
            continue;
        }
        let whole = Primitive::new(draw, &made, frame, area);
        let ambiguous = || Ambiguous { vertex: made.last_vertex };
        let is_filled = whole.corners == draw.corners();
        let parts =
            if is_filled { vec![whole] } else { whole.outline(draw).ok_or_else(ambiguous)? };
        for mut primitive in parts {
            let Some(edges) = primitive.set_up(draw) else { continue };
            primitive.cover(edges, draw, frame, area).ok_or_else(ambiguous)?;
            all.push(primitive);
        }
    }
    Ok(all)
}

impl Primitive {
    fn new(draw: &Draw, made: &Made, frame: &Frame, area: Rect) -> Self {
        let (front, corners) = (&draw.front, made.vertices.len());
        let layer = if front.writes_layer { made.route % frame.layers } else { 0 };
        let viewport = made.route % front.viewports;
        let mut provoking = made.vertices[if draw.fixed.provoking_last { corners - 1 } else { 0 }];
        if front.reads_ids {
            provoking.key += made.id + 3 * layer + 5 * viewport;
        }
        let state = front.view(&draw.state, viewport, frame, area);
        let [from, to] = [draw.state.viewport(frame), state.viewport(frame)].map(|it| it.min);
        let vertices = array::from_fn(|nth| {
            let vertex = made.vertices[nth.min(corners - 1)];
            Vertex { at: [0, 1].map(|i| vertex.at[i] + (to[i] - from[i]) as f32), ..vertex }
        });
        Self {
            last_vertex: made.last_vertex,
            layer,
            state,
            polygon_slopes: None,
            corners,
            provoking,
            front: true,
            vertices,
            weights: Default::default(),
            depth: Plane::default(),
            color: Default::default(),
            inverse_w: Plane::default(),
            runs: Vec::new(),
        }
    }

    /// The lines or points of an unfilled triangle. `None` if there is doubt about them.
    fn outline(mut self, draw: &Draw) -> Option<Vec<Self>> {
        (self.doubled_area().abs() > SLIVER).then_some(())?;
        let count = self.set_up(draw).map_or(0, |_| 3);
        let part = |nth: usize| {
            let (corners, start) = (draw.corners(), self.vertices[nth]);
            let end = self.vertices[(nth + corners - 1) % 3];
            Self { corners, vertices: [start, end, end], ..self.clone() }
        };
        Some((0..count).map(part).collect())
    }

    fn points(&self) -> [Point; 3] {
        self.vertices.map(|vertex| vertex.at.map(f64::from))
    }

    fn doubled_area(&self) -> f64 {
        let [p, q, r] = self.points();
        (q[0] - p[0]) * (r[1] - p[1]) - (r[0] - p[0]) * (q[1] - p[1])
    }

    /// Interpolates without perspective. It is exact if all vertices agree.
    fn plane(&self, value: impl Fn(&Vertex) -> f64) -> Plane {
        let [first, second, third] = self.vertices.each_ref().map(value);
        let [_, b, c] = self.weights.map(|weight| weight.slopes);
        let slopes = [0, 1].map(|axis| (second - first) * b[axis] + (third - first) * c[axis]);
        Plane::through(self.points()[0], first, slopes)
    }

    /// Finds the facing and the planes, and gives the edges. `None` if it is culled.
    fn set_up(&mut self, draw: &Draw) -> Option<Vec<Plane>> {
        let (state, [p, q, r]) = (self.state, self.points());
        let mut slopes = [[0.0; 2]; 2];
        let mut edges = Vec::new();
        match self.corners {
            1 => {
                let half = f64::from(self.vertices[0].point_size) / 2.0;
                edges.extend([[1.0, 0.0], [0.0, 1.0]].map(|it| Plane::band(p, it, half)).concat());
            }
            2 => {
                let length = Some((q[0] - p[0]).hypot(q[1] - p[1])).filter(|&it| it > 0.0)?;
                let [x, y] = [0, 1].map(|axis| (q[axis] - p[axis]) / length);
                let middle = [0, 1].map(|axis| (p[axis] + q[axis]) / 2.0);
                edges.extend(Plane::band(middle, [x, y], length / 2.0));
                edges.extend(Plane::band(middle, [-y, x], f64::from(state.line_width) / 2.0));
                slopes[0] = [x / length, y / length];
            }
            _ => {
                let area = self.doubled_area();
                let w: f32 = self.vertices.iter().map(|vertex| vertex.w).product();
                let counter_clockwise = area * f64::from(w) < 0.0;
                self.front = counter_clockwise == (state.front_face != vk::FrontFace::CLOCKWISE);
                let face = [vk::CullModeFlags::BACK, vk::CullModeFlags::FRONT][self.front as usize];
                if area == 0.0 || state.cull.contains(face) {
                    return None;
                }
                let both = [[r[1] - p[1], p[0] - r[0]], [p[1] - q[1], q[0] - p[0]]];
                slopes = both.map(|it| it.map(|it| it / area));
            }
        }
        let [b, c] = slopes.map(|slopes| Plane::through(p, 0.0, slopes));
        let a = Plane::through(p, 1.0, [0, 1].map(|axis| -slopes[0][axis] - slopes[1][axis]));
        self.weights = [a, b, c];
        if self.corners == 3 {
            // A point is in front of the eye where each weight has the sign of its vertex's w.
            edges.extend(self.weights.iter().zip(&self.vertices).map(|(weight, vertex)| {
                let sign = f64::from(vertex.w.signum());
                Plane {
                    slopes: weight.slopes.map(|it| it * sign),
                    constant: weight.constant * sign,
                }
            }));
        }
        for nth in 0..draw.shaders.clip_distances {
            edges.push(self.plane(|vertex| (vertex.clip[nth] / vertex.w).into()));
        }
        if !draw.fixed.depth_clamp {
            edges.push(self.plane(|vertex| vertex.z.into()));
            edges.push(self.plane(|vertex| (1.0 - vertex.z).into()));
        }
        let [near, far] = state.depth_range;
        self.depth = self.plane(|vertex| (near + vertex.z * (far - near)).into());
        if self.corners == 3 {
            self.polygon_slopes = Some(self.depth.slopes);
        }
        self.inverse_w = self.plane(|vertex| vertex.w.recip().into());
        self.color = [false, true].map(|perspective| {
            let divisor = |vertex: &Vertex| if perspective { vertex.w } else { 1.0 };
            array::from_fn(|lane| self.plane(|it| (it.color[lane] / divisor(it)).into()))
        });
        Some(edges)
    }

    /// Finds the covered samples. `None` if there is doubt about any.
    fn cover(&mut self, edges: Vec<Plane>, draw: &Draw, frame: &Frame, area: Rect) -> Option<()> {
        let (viewport, scissor) = (self.state.viewport(frame), self.state.scissor(area));
        let inset = |point: Point| {
            let sides = [0, 1].map(|axis| {
                let [min, max] = [viewport.min[axis], viewport.max[axis]].map(f64::from);
                (point[axis] - min).min(max - point[axis])
            });
            sides[0].min(sides[1])
        };
        // The sides of the view volume spare points, as the device reports, and give a wide line
        // ends that depend on how it was clipped.
        let bounds = match self.corners {
            3 => scissor.within(viewport),
            2 if self.points().iter().any(|&point| inset(point) < SNAP) => return None,
            _ => scissor,
        };
        // Clipping at w = 0 leaves nothing to say what is linear on the screen.
        let behind = self.vertices.iter().any(|vertex| vertex.w < 0.0);
        if behind && draw.shaders.input == Input::NoPerspective {
            return None;
        }
        for y in bounds.min[1]..bounds.max[1] {
            for (index, offset) in standard_locations(frame.samples).iter().enumerate() {
                let start = [offset[0], f64::from(y) + offset[1]];
                let [least, most] = [SNAP, -SNAP].map(|margin| run(&edges, start, bounds, margin));
                if most.is_empty() {
                    continue;
                }
                // Devices differ on whether wide points and lines reach beyond the viewport.
                let row = Rect { min: [most.start, y], max: [most.end, y + 1] };
                if least != most || row.within(viewport) != row {
                    return None;
                }
                let position = [f64::from(most.start) + start[0], start[1]];
                self.runs.push((Sample { pixel: row.min, index, position }, row.size()[0]));
            }
        }
        Some(())
    }

    pub(super) fn samples(&self) -> impl Iterator<Item = Sample> {
        self.runs.iter().flat_map(|&(Sample { pixel, index, position }, length)| {
            (0..length).map(move |step| Sample {
                pixel: [pixel[0] + step, pixel[1]],
                index,
                position: [position[0] + f64::from(step), position[1]],
            })
        })
    }

    /// The error of interpolating `value`, which grows outside the primitive.
    fn error(&self, at: Point, precision: f64, value: impl Fn(&Vertex) -> f32) -> f64 {
        let largest = self.vertices.iter().map(|it| value(it).abs()).fold(0.0, f32::max);
        let spread: f64 = self.weights.iter().map(|weight| weight.at(at).abs()).sum();
        spread * f64::from(largest) * (precision + ROUNDINGS * SINGLE)
    }

    pub(super) fn depth_at(&self, at: Point) -> Interval {
        let depth = Interval::exactly(self.depth.at(at));
        match self.depth.steepness() {
            0.0 => depth,
            slope => depth.widen(slope * DRIFT + self.error(at, 0.0, |it| it.z.abs().max(1.0))),
        }
    }

    pub(super) fn inverse_w_at(&self, at: Point) -> Interval {
        let error = self.inverse_w.steepness() * SNAP + self.error(at, 0.0, |it| it.w.recip());
        Interval::exactly(self.inverse_w.at(at)).widen(error)
    }

    pub(super) fn color_at(&self, at: Point, perspective: bool, precision: f64) -> Color {
        let one = Plane { constant: 1.0, ..Plane::default() };
        let divisor = if perspective { self.inverse_w } else { one };
        let (scale, true_w) = (divisor.at(at).recip(), self.inverse_w.at(at));
        // The centre of a partly covered pixel can lie beyond the horizon.
        if true_w <= 16.0 * SNAP * self.inverse_w.steepness() {
            return [Interval::UNDEFINED; 4];
        }
        let unit_error = self.error(at, precision, |it| it.w.recip()) / true_w;
        array::from_fn(|lane| {
            let plane = &self.color[usize::from(perspective)][lane];
            let value = plane.at(at) * scale;
            let slope = |axis: usize| (plane.slopes[axis] - value * divisor.slopes[axis]).abs();
            let largest = self
                .vertices
                .iter()
                .fold(value.abs(), |largest, vertex| largest.max(vertex.color[lane].abs().into()));
            let error = (slope(0) + slope(1)) * scale * SNAP + unit_error * largest;
            Interval::exactly(value).widen(error)
        })
    }

    pub(super) fn point_coord_at(&self, at: Point) -> [Interval; 2] {
        let (centre, size) = (self.points()[0], f64::from(self.vertices[0].point_size));
        [0, 1].map(|i| Interval::exactly(0.5 + (at[i] - centre[i]) / size).widen(SNAP / size))
    }
}

/// The pixels of a row whose samples are `margin` inside every edge. Pixel 0 has its at `start`.
fn run(edges: &[Plane], start: Point, bounds: Rect, margin: f64) -> Range<i32> {
    let (mut low, mut high) = (f64::from(bounds.min[0]), f64::from(bounds.max[0] - 1));
    for edge in edges {
        let [across, down] = edge.slopes;
        let value = edge.at(start) - margin * (across * across + down * down).sqrt();
        match across {
            0.0 if value < 0.0 => return 0..0,
            0.0 => {}
            ..0.0 => high = high.min(-value / across),
            _ => low = low.max(-value / across),
        }
    }
    low.ceil() as i32..(high.floor() as i32).saturating_add(1)
}
