//! Turns lines into edges and planes.
//!
//! Mesa's sources do not describe line rasterisation, so both styles follow the OpenGL ES
//! specification, whose tests pass on the chip.

use super::setup::{Plane, Shape, Vertex, bounds, in_pixels, parallelogram, snap};
use super::{Rect, SUBPIXELS};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LineStyle {
    /// The diamond-exit rule, widened along the minor axis.
    Aliased,
    Rectangle,
}

type Position = [f64; 2];

/// Lines are cut at this distance from the origin, far outside any framebuffer.
const GUARD_BAND: f64 = (1 << 20) as f64;

impl Shape {
    /// `None` if it can cover nothing.
    pub(crate) fn line(
        vertices: [Vertex; 2],
        width: f32,
        style: LineStyle,
        scissor: Rect,
    ) -> Option<Self> {
        if !vertices.iter().all(|v| v.is_finite()) || !width.is_finite() {
            return None;
        }
        let [start, end] = vertices.map(|v| in_pixels(v.point()));
        let delta = [end[0] - start[0], end[1] - start[1]];
        let length = delta[0].hypot(delta[1]);
        if length == 0.0 {
            return None;
        }
        let visible = visible_range(vertices, start, delta)?;
        let ends = visible.map(|t| [start[0] + t * delta[0], start[1] + t * delta[1]]);

        let mut slope = delta.map(|d| d / (length * length));
        let corners = match style {
            LineStyle::Rectangle => {
                let half = f64::from(width) / (2.0 * length);
                widen(ends, [-delta[1] * half, delta[0] * half])
            }
            LineStyle::Aliased => {
                let major = usize::from(delta[1].abs() > delta[0].abs());
                let width = f64::from(width).round().max(1.0);
                if width > 1.0 {
                    // A wide line repeats each fragment of a thin one.
                    slope = [0.0; 2];
                    slope[major] = delta[major].recip();
                }
                aliased_corners(ends, delta, major, width)?
            }
        };
        let corners = corners.map(snap);
        let [z0, z1] = vertices.map(|v| f64::from(v.z));
        let [w0, w1] = vertices.map(|v| f64::from(v.inverse_w));
        Some(Self {
            bounds: bounds(&corners, scissor)?,
            edges: parallelogram(corners)?,
            weights: [Plane::through(start, 0.0, slope), Plane::default()],
            corner_inverse_w: [vertices[1].inverse_w, 0.0],
            inverse_w: Plane::through(start, w0, slope.map(|s| s * (w1 - w0))),
            depth: Plane::through(start, z0, slope.map(|s| s * (z1 - z0))),
            counter_clockwise: true,
        })
    }
}

/// The values of t at which `start + t delta` enters and leaves view. A line that ends behind the
/// eye runs away from that end's projection.
fn visible_range(vertices: [Vertex; 2], start: Position, delta: Position) -> Option<[f64; 2]> {
    let [mut low, mut high] = match vertices.map(Vertex::is_behind_eye) {
        [false, false] => [0.0, 1.0],
        [false, true] => [f64::NEG_INFINITY, 0.0],
        [true, false] => [1.0, f64::INFINITY],
        [true, true] => return None,
    };
    let backwards = vertices.iter().any(|v| v.is_behind_eye());
    for axis in (0..2).filter(|&axis| delta[axis] != 0.0) {
        let [s, t] = [-GUARD_BAND, GUARD_BAND].map(|limit| (limit - start[axis]) / delta[axis]);
        (low, high) = (low.max(s.min(t)), high.min(s.max(t)));
    }
    (low < high).then_some(if backwards { [high, low] } else { [low, high] })
}

fn widen([start, end]: [Position; 2], [x, y]: Position) -> [Position; 4] {
    let moved = |p: Position, sign: f64| [p[0] + sign * x, p[1] + sign * y];
    [moved(start, -1.0), moved(end, -1.0), moved(end, 1.0), moved(start, 1.0)]
}

/// A parallelogram around the pixel centres that the diamond-exit rule picks: it draws a first
/// pixel in whose diamond the line starts, and not a last one in whose diamond it ends.
fn aliased_corners(
    ends: [Position; 2],
    delta: Position,
    major: usize,
    width: f64,
) -> Option<[Position; 4]> {
    let minor = 1 - major;
    let direction = (ends[1][major] - ends[0][major]).signum();
    let cut = ends.map(|end| {
        let thin = end[minor] - (width - 1.0) / 2.0;
        let centre = end[major].floor() + 0.5;
        let in_diamond = (end[major] - centre).abs() + (thin - thin.floor() - 0.5).abs() < 0.5;
        // Half a pixel short of the first centre that the line has yet to leave.
        let passed = !in_diamond && (end[major] - centre) * direction > 0.0;
        centre + if passed { 0.5 } else { -0.5 } * direction
    });
    if (cut[1] - cut[0]) * direction * (SUBPIXELS as f64) < 1.0 {
        return None;
    }
    let on_line = [0, 1].map(|i| {
        let mut p = [cut[i]; 2];
        p[minor] = ends[i][minor] + (cut[i] - ends[i][major]) * delta[minor] / delta[major];
        p
    });
    let mut half = [0.0; 2];
    half[minor] = width / 2.0;
    Some(widen(on_line, half))
}
