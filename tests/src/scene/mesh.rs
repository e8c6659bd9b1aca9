//! The scene's shapes.

use std::f32::consts::TAU;

type Vec3 = [f32; 3];

/// Position, normal and texture coordinates.
pub(super) type Vertex = [f32; 8];

pub(super) struct Mesh {
    pub(super) vertices: Vec<Vertex>,
    pub(super) indices: Vec<u32>,
}

/// A square of ground, below the origin.
pub(super) fn ground() -> Mesh {
    surface([1, 1], [12.0, 12.0], |u, v| {
        ([24.0 * u - 12.0, -1.9, 24.0 * v - 12.0], [0.0, 1.0, 0.0])
    })
}

/// A tube around a trefoil knot, which passes both behind and in front of itself.
pub(super) fn knot() -> Mesh {
    const RADIUS: f32 = 0.33;
    let curve = |t: f32| {
        let (reach, turn) = (1.25 + 0.55 * (3.0 * TAU * t).cos(), 2.0 * TAU * t);
        [reach * turn.sin(), reach * turn.cos(), 0.6 * (3.0 * TAU * t).sin()]
    };
    surface([192, 24], [16.0, 2.0], |u, v| {
        let along = combine(1.0, curve(u + 1e-3), -1.0, curve(u - 1e-3));
        let side = normalize(cross(along, [0.0, 0.0, 1.0]));
        let normal = combine((TAU * v).cos(), side, (TAU * v).sin(), normalize(cross(side, along)));
        (combine(1.0, curve(u), RADIUS, normal), normal)
    })
}

/// A grid over the unit square, moved to wherever `point` says. The texture repeats as told.
fn surface(
    [columns, rows]: [u32; 2],
    repeats: [f32; 2],
    point: impl Fn(f32, f32) -> (Vec3, Vec3),
) -> Mesh {
    let mut mesh = Mesh { vertices: Vec::new(), indices: Vec::new() };
    for (column, row) in (0..=columns).flat_map(|column| (0..=rows).map(move |row| (column, row))) {
        let (u, v) = (column as f32 / columns as f32, row as f32 / rows as f32);
        let ([x, y, z], [nx, ny, nz]) = point(u, v);
        if column < columns && row < rows {
            let here = mesh.vertices.len() as u32;
            let next = here + rows + 1;
            mesh.indices.extend([here, next, here + 1, here + 1, next, next + 1]);
        }
        mesh.vertices.push([x, y, z, nx, ny, nz, u * repeats[0], v * repeats[1]]);
    }
    mesh
}

fn combine(scale_a: f32, a: Vec3, scale_b: f32, b: Vec3) -> Vec3 {
    [0, 1, 2].map(|i| scale_a * a[i] + scale_b * b[i])
}

fn cross(a: Vec3, b: Vec3) -> Vec3 {
    [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i])
}

fn normalize(v: Vec3) -> Vec3 {
    v.map(|part| part / v[0].hypot(v[1]).hypot(v[2]))
}
