//! The mesh that the corpus's graphics programs draw: a curved sheet.

/// The side of the target, in pixels.
pub const SIZE: u32 = 96;
/// Squares along each side of the sheet.
const CELLS: u32 = 4;

pub(super) type Matrix = [[f32; 4]; 4];

pub(super) const IDENTITY: Matrix = shifted(0.0, 0.0, 0.0);
/// Leans the sheet back, in perspective.
pub(super) const TILT: Matrix =
    [[0.9, 0.1, 0.0, 0.0], [-0.1, 0.8, 0.1, 0.25], [0.0, 0.2, 0.2, 0.0], [0.0, 0.0, 0.5, 1.1]];

pub(super) const fn shifted(x: f32, y: f32, z: f32) -> Matrix {
    [[1.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0], [x, y, z, 1.0]]
}

/// A vertex input, as a function of the place on the sheet.
#[derive(Clone, Copy)]
pub enum Input {
    Floats(fn(f32, f32) -> [f32; 4]),
    Words(fn(f32, f32) -> [u32; 4]),
}

pub(super) const CORNER: Input = Input::Floats(|u, v| [u, v, 0.0, 0.0]);
pub(super) const POSITION: Input = Input::Floats(|u, v| [2.0 * u - 1.0, 2.0 * v - 1.0, u * v, 1.0]);
pub(super) const NORMAL: Input = Input::Floats(|u, v| [1.2 * u - 0.6, 1.2 * v - 0.6, 0.7, 0.0]);

/// A list of triangles. Without inputs it is one triangle, which the vertex shader places.
#[derive(Clone, Copy)]
pub struct Sheet {
    /// By location.
    pub inputs: &'static [Input],
}

impl Sheet {
    pub fn vertex_count(self) -> u32 {
        if self.inputs.is_empty() { 3 } else { 6 * CELLS * CELLS }
    }

    /// Every input of the first vertex, then of the second, and so on.
    pub fn vertices(self) -> Vec<[u32; 4]> {
        let corners = (0..CELLS * CELLS).flat_map(|cell| {
            let corner = move |(x, y)| {
                [cell % CELLS + x, cell / CELLS + y].map(|n: u32| n as f32 / CELLS as f32)
            };
            [(0, 0), (1, 0), (0, 1), (0, 1), (1, 0), (1, 1)].map(corner)
        });
        let vertex = |[u, v]: [f32; 2]| {
            self.inputs.iter().map(move |input| match input {
                Input::Floats(value) => value(u, v).map(f32::to_bits),
                Input::Words(value) => value(u, v),
            })
        };
        corners.flat_map(vertex).collect()
    }
}
