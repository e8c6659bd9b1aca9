//! Turns triangles and points into edges for coverage and planes for interpolation.

use std::ops::{Add, Mul};

use super::{Rect, SUBPIXELS};

/// A position as a vertex shader writes it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Vertex {
    pub(crate) x: f32,
    pub(crate) y: f32,
    pub(crate) z: f32,
    pub(crate) inverse_w: f32,
}

/// A position in subpixels.
pub(super) type Point = [i64; 2];

/// Far enough for any finite viewport, near enough that differences fit 64 bits.
const COORDINATE_LIMIT: f64 = (1u64 << 61) as f64;

pub(super) fn snap(pixels: [f64; 2]) -> Point {
    pixels.map(|v| {
        (v * SUBPIXELS as f64).clamp(-COORDINATE_LIMIT, COORDINATE_LIMIT).round_ties_even() as i64
    })
}

pub(super) fn in_pixels(point: Point) -> [f64; 2] {
    point.map(|v| v as f64 / SUBPIXELS as f64)
}

impl Vertex {
    pub(super) fn point(self) -> Point {
        snap([self.x.into(), self.y.into()])
    }

    /// The vertex with a larger w, if only that keeps its position within [`COORDINATE_LIMIT`].
    /// Clamping x and y apart would change the direction in which it lies.
    fn within_limit(self) -> Self {
        let limit = (COORDINATE_LIMIT / SUBPIXELS as f64) as f32;
        let factor = (limit / self.x.abs().max(self.y.abs())).min(1.0);
        let [x, y, z, inverse_w] = [self.x, self.y, self.z, self.inverse_w].map(|v| v * factor);
        Self { x, y, z, inverse_w }
    }

    pub(super) fn is_finite(self) -> bool {
        self.x.is_finite() && self.y.is_finite() && self.inverse_w.is_finite() && !self.z.is_nan()
    }

    pub(crate) fn is_behind_eye(self) -> bool {
        self.inverse_w.is_sign_negative()
    }
}

/// The half-plane `a x + b y + c >= 0`, over subpixels. The default holds everywhere.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Edge {
    pub(super) a: i64,
    pub(super) b: i64,
    pub(super) c: i64,
}

impl Edge {
    /// Slopes are cut to this many bits, so that no sum over a framebuffer overflows.
    const SLOPE_BITS: u32 = 34;
    const CONSTANT_LIMIT: i128 = 1 << 61;

    /// What lies to the right on the way from `from` to `to`, with y pointing down. A sample on
    /// the line belongs to a left or top edge, so two primitives that share one never overlap.
    pub(super) fn through(from: Point, to: Point) -> Self {
        let (mut a, mut b) = (from[1] - to[1], to[0] - from[0]);
        let mut c =
            i128::from(from[0]) * i128::from(to[1]) - i128::from(to[0]) * i128::from(from[1]);
        let excess = (a.abs() | b.abs() | 1).ilog2().saturating_sub(Self::SLOPE_BITS);
        if excess > 0 {
            // Division rounds both directions of one edge alike; a shift would not.
            (a, b, c) = (a / (1 << excess), b / (1 << excess), c / (1 << excess));
        }
        let c = c.clamp(-Self::CONSTANT_LIMIT, Self::CONSTANT_LIMIT) as i64;
        let owns_ties = a > 0 || (a == 0 && b > 0);
        Self { a, b, c: c - i64::from(!owns_ties) }
    }
}

/// A linear function of window coordinates.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Plane {
    pub(crate) dx: f64,
    pub(crate) dy: f64,
    constant: f64,
}

impl Plane {
    pub(super) fn through([x, y]: [f64; 2], value: f64, [dx, dy]: [f64; 2]) -> Self {
        Self { dx, dy, constant: value - dx * x - dy * y }
    }

    /// The weight of the corner that faces the side from `from` to `to`, in a triangle of this
    /// signed `area`. The sums are integers, so a far corner costs no precision.
    fn weight(from: Point, to: Point, area: i128) -> Self {
        let [dx, dy] = [from[1] - to[1], to[0] - from[0]].map(|d| d as f64 * SUBPIXELS as f64);
        let constant = signed_area([[0; 2], from, to]) as f64;
        Self { dx, dy, constant } * (area as f64).recip()
    }

    /// Takes each value at its corner. It starts from the least, which larger ones would swamp.
    fn blend(weights: &[Self; 3], values: [f32; 3]) -> Self {
        let least =
            values.into_iter().fold(values[0], |a, b| if b.abs() < a.abs() { b } else { a });
        let term = |i: usize| weights[i] * (f64::from(values[i]) - f64::from(least));
        Self::flat(least.into()) + term(0) + term(1) + term(2)
    }

    pub(crate) fn flat(constant: f64) -> Self {
        Self { dx: 0.0, dy: 0.0, constant }
    }

    #[inline]
    pub(crate) fn at(&self, [x, y]: [f64; 2]) -> f64 {
        self.constant + self.dx * x + self.dy * y
    }
}

impl Add for Plane {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            dx: self.dx + other.dx,
            dy: self.dy + other.dy,
            constant: self.constant + other.constant,
        }
    }
}

impl Mul<f64> for Plane {
    type Output = Self;

    #[inline]
    fn mul(self, factor: f64) -> Self {
        Self { dx: self.dx * factor, dy: self.dy * factor, constant: self.constant * factor }
    }
}

/// A primitive that is ready to rasterise.
#[derive(Clone, Debug)]
pub(crate) struct Shape {
    pub(super) edges: [Edge; 4],
    /// Holds every covered pixel, and lies within the scissor.
    pub(crate) bounds: Rect,
    /// The weights of the second and third vertex, before perspective correction. For a point
    /// they are the point coordinates instead.
    pub(crate) weights: [Plane; 2],
    /// Of the second and third vertex.
    pub(crate) corner_inverse_w: [f32; 2],
    pub(crate) inverse_w: Plane,
    pub(crate) depth: Plane,
    pub(crate) counter_clockwise: bool,
}

/// The pixels of `scissor` that touch the box around `corners`.
pub(super) fn bounds(corners: &[Point], scissor: Rect) -> Option<Rect> {
    let pixel = |v: i64| v.div_euclid(SUBPIXELS).clamp(0, u32::MAX.into()) as u32;
    let low = |axis: usize| pixel(corners.iter().fold(i64::MAX, |v, p| v.min(p[axis])));
    let high = |axis: usize| pixel(corners.iter().fold(0, |v, p| v.max(p[axis])) + SUBPIXELS - 1);
    let touched = Rect { x0: low(0), y0: low(1), x1: high(0), y1: high(1) }.intersect(scissor);
    (!touched.is_empty()).then_some(touched)
}

/// Twice the area, which is positive if the corners run clockwise.
fn signed_area([p, q, r]: [Point; 3]) -> i128 {
    i128::from(q[0] - p[0]) * i128::from(r[1] - p[1])
        - i128::from(r[0] - p[0]) * i128::from(q[1] - p[1])
}

/// The edges of a parallelogram, in either winding.
pub(super) fn parallelogram(mut corners: [Point; 4]) -> Option<[Edge; 4]> {
    match signed_area([corners[0], corners[1], corners[2]]) {
        0 => return None,
        ..0 => corners.reverse(),
        _ => {}
    }
    Some(std::array::from_fn(|i| Edge::through(corners[i], corners[(i + 1) % 4])))
}

impl Shape {
    /// `None` if it can cover nothing.
    pub(crate) fn triangle(vertices: [Vertex; 3], scissor: Rect) -> Option<Self> {
        let behind = vertices.iter().filter(|v| v.is_behind_eye()).count();
        if behind == 3 || !vertices.iter().all(|v| v.is_finite()) {
            return None;
        }
        let vertices = vertices.map(Vertex::within_limit);
        let points = vertices.map(Vertex::point);
        let bounds = if behind == 0 { bounds(&points, scissor)? } else { scissor };
        let area = signed_area(points);
        if area == 0 || bounds.is_empty() {
            return None;
        }

        // A sample is visible where each vertex's weight has the sign of its w.
        let mut edges = [Edge::default(); 4];
        for (i, vertex) in vertices.iter().enumerate() {
            let (from, to) = (points[(i + 1) % 3], points[(i + 2) % 3]);
            let forwards = (area > 0) != vertex.is_behind_eye();
            edges[i] = if forwards { Edge::through(from, to) } else { Edge::through(to, from) };
        }

        let weights =
            [0, 1, 2].map(|i| Plane::weight(points[(i + 1) % 3], points[(i + 2) % 3], area));
        Some(Self {
            edges,
            bounds,
            weights: [weights[1], weights[2]],
            corner_inverse_w: [vertices[1].inverse_w, vertices[2].inverse_w],
            inverse_w: Plane::blend(&weights, vertices.map(|v| v.inverse_w)),
            depth: Plane::blend(&weights, vertices.map(|v| v.z)),
            counter_clockwise: (area < 0) != (behind == 1),
        })
    }

    /// `None` if it can cover nothing.
    pub(crate) fn point(vertex: Vertex, size: f32, scissor: Rect) -> Option<Self> {
        if vertex.is_behind_eye() || !vertex.is_finite() || size.is_nan() || size <= 0.0 {
            return None;
        }
        let (centre, size) = (in_pixels(vertex.point()), f64::from(size));
        let corners = [[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]]
            .map(|[x, y]| snap([centre[0] + x * size, centre[1] + y * size]));
        let coordinate = |slope| Plane::through(centre, 0.5, slope);
        Some(Self {
            bounds: bounds(&corners, scissor)?,
            edges: parallelogram(corners)?,
            weights: [coordinate([size.recip(), 0.0]), coordinate([0.0, size.recip()])],
            corner_inverse_w: [vertex.inverse_w; 2],
            inverse_w: Plane::flat(vertex.inverse_w.into()),
            depth: Plane::flat(vertex.z.into()),
            counter_clockwise: true,
        })
    }
}
