//! Meshes, all in one vertex buffer and one index buffer.

use std::f32::consts::{PI, TAU};
use std::ops::Range;

/// A position, a normal and texture coordinates.
pub(crate) type Vertex = [f32; 8];
/// The number of floats in each attribute of a [`Vertex`], and its offset in bytes.
pub(crate) const ATTRIBUTES: [(u32, u32); 3] = [(3, 0), (3, 12), (2, 24)];

/// Each method adds a mesh, and gives the range of its indices.
#[derive(Default)]
pub(crate) struct Geometry {
    pub(crate) vertices: Vec<Vertex>,
    pub(crate) indices: Vec<u16>,
}

impl Geometry {
    /// A sphere of radius 1.
    pub(crate) fn sphere(&mut self, segments: u16) -> Range<u32> {
        self.grid([segments, segments / 2], |u, v| {
            let ((sin, cos), (radius, y)) = ((u * TAU).sin_cos(), (v * PI).sin_cos());
            let [x, z] = [radius * cos, -radius * sin];
            [x, y, z, x, y, z, u, v]
        })
    }

    /// A level square, from -1 to 1.
    pub(super) fn floor(&mut self) -> Range<u32> {
        self.grid([8, 8], |u, v| [2.0 * u - 1.0, 0.0, 2.0 * v - 1.0, 0.0, 1.0, 0.0, u, v])
    }

    /// A rectangle in clip space.
    pub(super) fn rectangle(&mut self, [left, top, width, height]: [f32; 4]) -> Range<u32> {
        self.grid([1, 1], |u, v| [left + u * width, top + v * height, 0.0, 0.0, 0.0, 1.0, u, v])
    }

    /// One triangle that covers the viewport.
    pub(super) fn cover(&mut self) -> Range<u32> {
        let corner = |[u, v]: [f32; 2]| [2.0 * u - 1.0, 2.0 * v - 1.0, 0.0, 0.0, 0.0, 1.0, u, v];
        self.add([[0.0, 0.0], [2.0, 0.0], [0.0, 2.0]].map(corner), [0, 1, 2])
    }

    fn grid(&mut self, [columns, rows]: [u16; 2], at: impl Fn(f32, f32) -> Vertex) -> Range<u32> {
        let cells = |columns, rows| (0..rows).flat_map(move |y| (0..columns).map(move |x| (x, y)));
        let share = |nth, all| f32::from(nth) / f32::from(all);
        let across = columns + 1;
        self.add(
            cells(across, rows + 1).map(|(x, y)| at(share(x, columns), share(y, rows))),
            cells(columns, rows).flat_map(|(x, y)| {
                [0, across, 1, 1, across, across + 1].map(|i| y * across + x + i)
            }),
        )
    }

    fn add(
        &mut self,
        vertices: impl IntoIterator<Item = Vertex>,
        indices: impl IntoIterator<Item = u16>,
    ) -> Range<u32> {
        // OpenGL ES 3.1 has no base vertex.
        let (base, first) = (self.vertices.len() as u16, self.indices.len() as u32);
        self.vertices.extend(vertices);
        assert!(self.vertices.len() <= u16::MAX.into(), "too many vertices for 16-bit indices");
        self.indices.extend(indices.into_iter().map(|index| base + index));
        first..self.indices.len() as u32
    }
}
