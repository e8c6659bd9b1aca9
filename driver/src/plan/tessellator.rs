//! Cutting a patch's domain into points, lines or triangles.
//!
//! Source: Vulkan's `tessellation.adoc`. Coordinates are in fixed point, and each edge is divided
//! symmetrically. So one minus a coordinate is exact, and patches that share an edge meet on it.

use embla_compiler::abi::{Tessellation, TessellationLevels};
use embla_compiler::ir::{Primitive, Spacing};

use crate::resource::limits::TESSELLATION_LEVEL;

/// A float holds every multiple of the unit up to this.
const ONE: u32 = 1 << 23;

/// The bits of a level's fraction. Rounding up to them keeps an edge's points apart.
const LEVEL_BITS: u32 = 12;

/// How an edge is divided: the level in fixed point, and the segments that it rounds up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Edge {
    level: u32,
    segments: u32,
}

impl Edge {
    /// `least` is the fewest segments that it may have, before they are rounded up.
    fn new(level: f32, spacing: Spacing, least: u32) -> Self {
        let most = TESSELLATION_LEVEL - u32::from(spacing == Spacing::FractionalOdd);
        let level = if level.is_nan() { 1.0 } else { level.clamp(1.0, most as f32) };
        let whole = (level.ceil() as u32).max(least);
        let (segments, level) = match spacing {
            Spacing::Equal => (whole, whole as f32),
            Spacing::FractionalEven => (whole.next_multiple_of(2), level.max(2.0)),
            Spacing::FractionalOdd => (whole | 1, level),
        };
        let level = (level * (1 << LEVEL_BITS) as f32).ceil() as u32;
        Self { level, segments }
    }

    /// Where a segment starts. The two short ones are the nearest to the middle.
    fn at(self, nth: u32) -> u32 {
        let lengths = |halves: u32| {
            ((u64::from(halves * (ONE / 2)) << LEVEL_BITS) / u64::from(self.level)) as u32
        };
        match self.segments.checked_sub(2 * nth) {
            None => ONE - self.at(self.segments - nth),
            Some(middle @ (0 | 1)) => ONE / 2 - lengths(middle),
            Some(_) => lengths(2 * nth),
        }
    }
}

/// The outer edges, and then the inner ones.
pub(super) type Edges = [Edge; 6];

#[derive(Default)]
pub(super) struct Pattern {
    pub(super) points: Vec<[f32; 3]>,
    pub(super) indices: Vec<u32>,
}

/// Points along one side, each with how far along it is.
type Side = Vec<(u32, u32)>;

impl Pattern {
    fn point(&mut self, coordinates: [u32; 3]) -> u32 {
        self.points.push(coordinates.map(|it| it as f32 / ONE as f32));
        self.points.len() as u32 - 1
    }

    /// A closed ring whose sides are the `edges` without so many segments at each end. `place`
    /// says where the point is that lies so far along a side.
    fn ring<const N: usize>(
        &mut self,
        edges: [Edge; N],
        inset: u32,
        place: impl Fn(usize, u32) -> [u32; 3],
    ) -> [Side; N] {
        let first = self.points.len() as u32;
        let count: u32 = edges.iter().map(|edge| edge.segments - 2 * inset).sum();
        if count == 0 {
            let middle = (self.point(place(0, ONE / 2)), ONE / 2);
            return [(); N].map(|()| vec![middle]);
        }
        std::array::from_fn(|side| {
            let (edge, start) = (edges[side], self.points.len() as u32 - first);
            let ends = inset..edge.segments - inset;
            ends.clone().for_each(|nth| _ = self.point(place(side, edge.at(nth))));
            (ends.start..=ends.end)
                .map(|nth| (first + (start + nth - inset) % count, edge.at(nth)))
                .collect()
        })
    }

    /// Fills the strip between a side and one to its left, going on along whichever lags.
    fn stitch<'a>(&mut self, mut outer: &'a [(u32, u32)], mut inner: &'a [(u32, u32)]) {
        let middle = |side: &[(u32, u32)]| side.get(1).map_or(u32::MAX, |next| side[0].1 + next.1);
        while outer.len() + inner.len() > 2 {
            let (here, across) = (outer[0].0, inner[0].0);
            let side = if middle(outer) <= middle(inner) { &mut outer } else { &mut inner };
            *side = &side[1..];
            self.indices.extend([here, side[0].0, across]);
        }
    }

    fn triangles(&mut self, [u_zero, v_zero, w_zero, _, inner, _]: Edges) {
        // The sides lead from the corner where w is one to that of u, that of v, and back.
        let place = |side: usize, along: u32, inset: u32| {
            let mut point = [along - inset, 2 * inset, ONE - along - inset];
            point.rotate_right(side);
            point
        };
        let mut outer = self.ring([v_zero, w_zero, u_zero], 0, |side, along| place(side, along, 0));
        for nth in 1..=inner.segments / 2 {
            let ring =
                self.ring([inner; 3], nth, |side, along| place(side, along, inner.at(nth) / 3));
            outer.iter().zip(&ring).for_each(|(outer, inner)| self.stitch(outer, inner));
            outer = ring;
        }
        if inner.segments % 2 == 1 {
            self.indices.extend(outer.map(|side| side[0].0));
        }
    }

    fn quads(&mut self, [u_zero, v_zero, u_one, v_one, across, down]: Edges) {
        let place = |side: usize, along| {
            [[along, 0, 0], [ONE, along, 0], [ONE - along, ONE, 0], [0, ONE - along, 0]][side]
        };
        let outer = self.ring([v_zero, u_one, v_one, u_zero], 0, place);
        if across.segments == 1 {
            return self.indices.extend([0, 1, 2, 0, 2, 3]);
        }
        let (first, columns, rows) = (self.points.len() as u32, across.segments, down.segments);
        let grid = |column: u32, row: u32| first + (row - 1) * (columns - 1) + column - 1;
        for (column, row) in (1..rows).flat_map(|row| (1..columns).map(move |column| (column, row)))
        {
            let own = self.point([across.at(column), down.at(row), 0]);
            if column > 1 && row > 1 {
                let mut cell =
                    [grid(column - 1, row - 1), grid(column, row - 1), own, grid(column - 1, row)];
                // Diagonals point to the middle, so that the triangles make concentric rings.
                cell.rotate_left(usize::from((2 * column <= columns) != (2 * row <= rows)));
                self.indices.extend([0, 1, 2, 0, 2, 3].map(|corner| cell[corner]));
            }
        }
        let inner: [Side; 4] = [
            (1..columns).map(|nth| (grid(nth, 1), across.at(nth))).collect(),
            (1..rows).map(|nth| (grid(columns - 1, nth), down.at(nth))).collect(),
            (1..columns).map(|nth| (grid(columns - nth, rows - 1), across.at(nth))).collect(),
            (1..rows).map(|nth| (grid(1, rows - nth), down.at(nth))).collect(),
        ];
        outer.iter().zip(&inner).for_each(|(outer, inner)| self.stitch(outer, inner));
    }

    fn isolines(&mut self, [lines, along, ..]: Edges) {
        for line in 0..lines.segments {
            self.point([0, lines.at(line), 0]);
            for nth in 1..=along.segments {
                let end = self.point([along.at(nth), lines.at(line), 0]);
                self.indices.extend([end - 1, end]);
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Tessellator {
    domain: Primitive,
    spacing: Spacing,
    point_mode: bool,
    /// Triangles must have a negative area in u and v.
    is_reversed: bool,
}

impl Tessellator {
    pub(super) fn new(modes: &Tessellation, is_lower_left: bool) -> Self {
        let &Tessellation { domain, spacing, clockwise, point_mode, .. } = modes;
        Self { domain, spacing, point_mode, is_reversed: clockwise == is_lower_left }
    }

    /// The vertices of the primitives that it makes.
    pub(super) fn corners(self) -> u32 {
        match self.domain {
            _ if self.point_mode => 1,
            Primitive::Isolines => 2,
            _ => 3,
        }
    }

    /// `None` if the patch is dropped.
    pub(super) fn edges(self, levels: &TessellationLevels) -> Option<Edges> {
        let (outer, inner) = match self.domain {
            Primitive::Isolines => (0..2, 4..4),
            Primitive::Quads => (0..4, 4..6),
            _ => (0..3, 4..5),
        };
        levels[outer.clone()].iter().all(|&level| level > 0.0).then_some(())?;
        let mut edges = Edges::default();
        for nth in outer.chain(inner.clone()) {
            let is_line_count = nth == 0 && self.domain == Primitive::Isolines;
            edges[nth] = Edge::new(
                levels[nth],
                if is_line_count { Spacing::Equal } else { self.spacing },
                1,
            );
        }
        // If anything is divided, so are the inner edges. With odd spacing, a level of one then
        // leaves its points on the boundary, so that the inside is as with no division.
        if edges.iter().any(|edge| edge.segments > 1) {
            inner.for_each(|nth| edges[nth] = Edge::new(levels[nth], self.spacing, 2));
        }
        Some(edges)
    }

    pub(super) fn pattern(self, edges: Edges) -> Pattern {
        let mut pattern = Pattern::default();
        match self.domain {
            Primitive::Isolines => pattern.isolines(edges),
            Primitive::Quads => pattern.quads(edges),
            _ => pattern.triangles(edges),
        }
        match self.corners() {
            1 => pattern.indices = (0..pattern.points.len() as u32).collect(),
            3 if self.is_reversed => {
                pattern.indices.chunks_mut(3).for_each(|corners| corners.swap(1, 2))
            }
            _ => {}
        }
        pattern
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(domain: Primitive, spacing: Spacing, levels: [f32; 6]) -> Option<Pattern> {
        let tessellator = Tessellator { domain, spacing, point_mode: false, is_reversed: false };
        let levels = std::array::from_fn(|nth| *levels.get(nth).unwrap_or(&0.0));
        tessellator.edges(&levels).map(|edges| tessellator.pattern(edges))
    }

    #[test]
    fn triangles_face_one_way_and_cover_the_domain() {
        let all =
            [[1.0; 6], [64.0; 6], [1.0, 7.5, 2.0, 63.2, 1.0, 4.01], [3.0, 1.0, 1.0, 1.0, 9.3, 1.0]];
        for (domain, area) in [(Primitive::Triangles, 1.0), (Primitive::Quads, 2.0)] {
            for (&spacing, levels) in
                Spacing::ALL.iter().flat_map(|it| all.map(|levels| (it, levels)))
            {
                let Pattern { points, indices } = pattern(domain, spacing, levels).unwrap();
                let doubled = indices.chunks(3).map(|corners| {
                    let [a, b, c] =
                        [0, 1, 2].map(|nth| points[corners[nth] as usize].map(f64::from));
                    (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
                });
                assert!(doubled.clone().all(|it| it >= 0.0), "{domain:?} {spacing:?} {levels:?}");
                assert_eq!(doubled.sum::<f64>(), area, "{domain:?} {spacing:?} {levels:?}");
            }
        }
    }

    #[test]
    fn an_odd_inner_level_of_one_adds_no_point_inside() {
        let levels = [5.0, 2.0, 3.0, 4.0, 1.0, 1.0];
        let points = pattern(Primitive::Quads, Spacing::FractionalOdd, levels).unwrap().points;
        assert!(points.iter().all(|[u, v, _]| u.fract() == 0.0 || v.fract() == 0.0));
    }

    #[test]
    fn the_highest_level_gives_a_full_grid() {
        let Pattern { points, indices } =
            pattern(Primitive::Quads, Spacing::Equal, [99.0; 6]).unwrap();
        assert_eq!((points.len(), indices.len()), (65 * 65, 3 * 2 * 64 * 64));
    }

    #[test]
    fn an_outer_level_of_zero_or_nan_drops_the_patch() {
        for level in [0.0, -1.0, f32::NAN] {
            assert!(
                pattern(Primitive::Triangles, Spacing::Equal, [1.0, 1.0, level, 1.0, 1.0, 1.0])
                    .is_none()
            );
            assert!(
                pattern(Primitive::Triangles, Spacing::Equal, [1.0, 1.0, 1.0, level, level, level])
                    .is_some()
            );
        }
    }
}
