//! The faces of a cube and how they meet. Source: Vulkan's "Cube Map Face Selection".

use crate::shader::Row;

/// For each face, the axis and sign of its s coordinate, its t coordinate and its normal.
const FACES: [[(usize, f32); 3]; 6] = [
    [(2, -1.0), (1, -1.0), (0, 1.0)],
    [(2, 1.0), (1, -1.0), (0, -1.0)],
    [(0, 1.0), (2, 1.0), (1, 1.0)],
    [(0, 1.0), (2, -1.0), (1, -1.0)],
    [(0, 1.0), (1, -1.0), (2, 1.0)],
    [(0, -1.0), (1, -1.0), (2, -1.0)],
];

#[inline]
pub(super) fn direction([x, y, z]: &[Row; 3], lane: usize) -> [f32; 3] {
    bytemuck::cast([x[lane], y[lane], z[lane]])
}

/// The face that a direction points at. Ties go to z, then y.
#[inline]
pub(super) fn face_of(direction: [f32; 3]) -> u32 {
    let [x, y, z] = direction.map(f32::abs);
    let axis = if z >= x && z >= y { 2 } else { usize::from(y >= x) };
    2 * axis as u32 + u32::from(direction[axis] < 0.0)
}

#[inline]
fn relative_to(face: u32, direction: [f32; 3]) -> [f32; 3] {
    FACES[face as usize].map(|(axis, sign)| sign * direction[axis])
}

/// Where a direction meets the plane of a face, which spans 0 to 1.
#[inline]
pub(super) fn project(face: u32, direction: [f32; 3]) -> [f32; 2] {
    let [s, t, major] = relative_to(face, direction);
    [s, t].map(|coordinate| 0.5 * coordinate / major.abs() + 0.5)
}

/// The face and texel that lie one step over an edge of `face`, at `texel`.
pub(super) fn across_edge(face: u32, texel: [i32; 2], size: i32) -> (u32, [u32; 2]) {
    // In half texels from the cube's centre, the step folds onto the next face.
    let [s, t] = texel.map(|index| (2 * index + 1 - size).clamp(-size, size));
    let mut point = [0.0; 3];
    for ((axis, sign), value) in FACES[face as usize].into_iter().zip([s, t, size - 1]) {
        point[axis] = sign * value as f32;
    }
    let next = face_of(point);
    let [s, t, _] = relative_to(next, point);
    (next, [s, t].map(|halves| (halves as i32 + size - 1) as u32 / 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directions_land_on_their_faces() {
        assert_eq!(face_of([-1.0, 0.5, 0.25]), 1);
        assert_eq!(project(1, [-1.0, 0.5, 0.25]), [0.625, 0.25]);
        assert_eq!(face_of([1.0, -1.0, -1.0]), 5);
    }

    #[test]
    fn edges_lead_to_the_next_face() {
        assert_eq!(across_edge(4, [4, 1], 4), (0, [0, 1]));
        assert_eq!(across_edge(0, [0, -1], 4), (2, [3, 3]));
        assert_eq!(across_edge(5, [0, 1], 1), (3, [0, 0]));
    }
}
