//! Turning a draw of any topology into a list of whole primitives.
//!
//! Source of the orders: "Primitive Topologies" in Vulkan's `drawing.adoc`.

use std::ops::Range;

use ash::vk::PrimitiveTopology as Topology;

use super::bound::Bound;
use super::indices::Indices;
use super::pass::PassPlanner;
use super::request::Request;
use super::schedule::Schedule;
use crate::error::Result;
use crate::resource::Statistic;
use crate::shader::{Dirty, GraphicsState, corners};

pub(super) fn has_adjacency(topology: Topology) -> bool {
    (Topology::LINE_LIST_WITH_ADJACENCY..=Topology::TRIANGLE_STRIP_WITH_ADJACENCY)
        .contains(&topology)
}

pub(super) fn list_of(corners: u32) -> Topology {
    match corners {
        1 => Topology::POINT_LIST,
        2 => Topology::LINE_LIST,
        _ => Topology::TRIANGLE_LIST,
    }
}

/// The vertices that the first primitive takes, and that each further one adds. Not for patches.
pub(super) fn primitive_vertices(topology: Topology) -> (u32, u32) {
    match topology {
        Topology::POINT_LIST => (1, 1),
        Topology::LINE_LIST => (2, 2),
        Topology::LINE_STRIP => (2, 1),
        Topology::TRIANGLE_LIST => (3, 3),
        Topology::LINE_LIST_WITH_ADJACENCY => (4, 4),
        Topology::LINE_STRIP_WITH_ADJACENCY => (4, 1),
        Topology::TRIANGLE_LIST_WITH_ADJACENCY => (6, 6),
        Topology::TRIANGLE_STRIP_WITH_ADJACENCY => (6, 2),
        _ => (3, 1),
    }
}

/// How consecutive vertices make primitives.
#[derive(Clone, Copy)]
struct Shape {
    topology: Topology,
    last_provokes: bool,
    /// See [`primitive_vertices`].
    first: u32,
    further: u32,
}

impl Shape {
    fn new(topology: Topology, last_provokes: bool, patch_size: u32) -> Self {
        let (first, further) = match topology {
            Topology::PATCH_LIST => (patch_size, patch_size),
            _ => primitive_vertices(topology),
        };
        Self { topology, last_provokes, first, further }
    }

    fn primitives(self, vertices: u32) -> u32 {
        vertices.checked_sub(self.first).map_or(0, |spare| spare / self.further + 1)
    }

    /// Which vertex is at a corner of the `nth` of `count` primitives. Adjacent ones count.
    fn vertex(self, nth: u32, count: u32, corner: u32) -> u32 {
        let (start, corner, is_odd) = (nth * self.further, corner as usize, nth % 2 == 1);
        match self.topology {
            Topology::TRIANGLE_STRIP if is_odd => {
                start + if self.last_provokes { [1, 0, 2] } else { [0, 2, 1] }[corner]
            }
            Topology::TRIANGLE_FAN => {
                [nth + 1, nth + 2, 0][(corner + 2 * usize::from(self.last_provokes)) % 3]
            }
            Topology::TRIANGLE_STRIP_WITH_ADJACENCY => {
                let before = start.checked_sub(2).unwrap_or(1);
                let after = start + if nth + 1 == count { 5 } else { 6 };
                match (is_odd, self.last_provokes) {
                    (false, _) => [start, before, start + 2, after, start + 4, start + 3][corner],
                    (true, false) => {
                        [start, start + 3, start + 4, after, start + 2, before][corner]
                    }
                    (true, true) => [start + 2, before, start, start + 3, start + 4, after][corner],
                }
            }
            _ => start + corner as u32,
        }
    }
}

/// The vertices between two restarts.
struct Run {
    start: u32,
    /// The numbers of its primitives in the whole draw.
    primitives: Range<u32>,
}

/// One instance of a draw, as primitives of so many `corners`.
pub(super) struct Assembly {
    shape: Shape,
    corners: u32,
    runs: Vec<Run>,
    /// The draw's indices, unless it has none or they need not be read.
    indices: Option<Vec<u32>>,
    /// Without indices, what the draw adds its base vertex to for its first vertex.
    first: u32,
    vertices: u32,
}

impl Assembly {
    pub(super) fn new(
        schedule: &mut Schedule,
        state: &GraphicsState,
        corners: u32,
        (request, indices): (Request, Option<Indices>),
    ) -> Result<Self> {
        let shape = Shape::new(state.topology, state.provoking_vertex_last, corners);
        let first = request.first.wrapping_sub(request.base_vertex);
        let mut assembly =
            Self { shape, corners, runs: Vec::new(), indices: None, first, vertices: 0 };
        let Some(indices) = indices.filter(|it| it.restart || !assembly.is_list()) else {
            assembly.add_run(0..request.count);
            return Ok(assembly);
        };
        let mut all = Vec::new();
        all.try_reserve_exact(indices.count as usize)?;
        indices.read(schedule, |piece| all.extend(piece))?;
        let mut start = 0;
        for run in all.split(|&index| Some(index) == indices.restart_index()) {
            assembly.add_run(start..start + run.len() as u32);
            start += run.len() as u32 + 1;
        }
        Ok(Self { indices: Some(all), ..assembly })
    }

    fn add_run(&mut self, vertices: Range<u32>) {
        let (before, count) = (self.primitives(), self.shape.primitives(vertices.len() as u32));
        self.runs.extend(
            (count > 0)
                .then_some(Run { start: vertices.start, primitives: before..before + count }),
        );
        self.vertices += vertices.len() as u32;
    }

    fn is_list(&self) -> bool {
        [self.shape.first, self.shape.further] == [self.corners; 2]
    }

    /// Whether the draw's vertices are the corners already.
    pub(super) fn is_plain(&self) -> bool {
        self.is_list() && matches!(self.runs[..], [Run { start: 0, .. }])
    }

    pub(super) fn primitives(&self) -> u32 {
        self.runs.last().map_or(0, |run| run.primitives.end)
    }

    /// For each corner of some primitives, what the draw adds its base vertex to.
    pub(super) fn list(&self, primitives: Range<u32>) -> Vec<u32> {
        // Where the adjacent vertices are dropped, a line keeps its middle and a triangle every other.
        let (skipped, step) = match (self.shape.first, self.corners) {
            (4, 2) => (1, 1),
            (6, 3) => (0, 2),
            _ => (0, 1),
        };
        let mut list = Vec::with_capacity(primitives.len() * self.corners as usize);
        let runs =
            &self.runs[self.runs.partition_point(|run| run.primitives.end <= primitives.start)..];
        for Run { start, primitives: own } in
            runs.iter().take_while(|run| run.primitives.start < primitives.end)
        {
            for nth in own.start.max(primitives.start)..own.end.min(primitives.end) {
                list.extend((0..self.corners).map(|corner| {
                    let corner = (skipped + step * corner).min(self.shape.first - 1);
                    let at = start + self.shape.vertex(nth - own.start, own.len() as u32, corner);
                    self.indices
                        .as_ref()
                        .map_or(self.first.wrapping_add(at), |indices| indices[at as usize])
                }));
            }
        }
        list
    }
}

/// `0..count` in pieces of at most `most`.
pub(super) fn pieces(count: u32, most: u32) -> impl Iterator<Item = Range<u32>> {
    (0..count).step_by(most as usize).map(move |start| start..count.min(start.saturating_add(most)))
}

impl<'a> PassPlanner<'a> {
    /// Has `draw` draw each instance as lists of at most so many primitives.
    pub(super) fn draw_assembled(
        &mut self,
        bound: &mut Bound<'_, 'a>,
        (whole, indices): (Request, Option<Indices>),
        most: u32,
        draw: impl Fn(&mut Self, &mut Bound<'_, 'a>, Request, &[u32]) -> Result<()>,
    ) -> Result<()> {
        let topology = bound.bindings.state.topology;
        let mut assembly = Assembly::new(
            self.schedule,
            &bound.bindings.state,
            corners(topology),
            (whole, indices),
        )?;
        if let Some(indices) = indices.filter(|_| assembly.indices.is_none()) {
            indices.read(self.schedule, |piece| {
                assembly.indices.get_or_insert_default().extend(piece)
            })?;
        }
        bound.bindings.state.topology = list_of(assembly.corners);
        bound.dirty |= Dirty::PRIMITIVE;
        self.update(bound)?;
        for instances_done in (whole.instances_done..).take(whole.instances as usize) {
            let request = Request { instances: 1, instances_done, ..whole };
            pieces(assembly.primitives(), most)
                .try_for_each(|it| draw(self, bound, request, &assembly.list(it)))?;
        }
        bound.bindings.state.topology = topology;
        bound.dirty |= Dirty::PRIMITIVE;
        Ok(())
    }

    /// Counts what a draw feeds its first stages. Gives the primitives of all its instances.
    pub(super) fn count_input(&mut self, assembly: &Assembly, instances: u32) -> u64 {
        let [vertices, primitives] = [assembly.vertices, assembly.primitives()]
            .map(|it| u64::from(it) * u64::from(instances));
        self.queries.count(Statistic::InputVertices, vertices);
        self.queries.count(Statistic::VertexInvocations, vertices);
        self.queries.count(Statistic::InputPrimitives, primitives);
        primitives
    }

    /// Counts a draw that has no front stages.
    pub(super) fn count_plain_draw(
        &mut self,
        state: &GraphicsState,
        whole: Request,
        indices: Option<Indices>,
    ) -> Result<()> {
        let restarting = indices.filter(|it| it.restart);
        let assembly =
            Assembly::new(self.schedule, state, corners(state.topology), (whole, restarting))?;
        let primitives = self.count_input(&assembly, whole.instances);
        self.queries.count(Statistic::Generated(0), primitives);
        self.queries.count(Statistic::Rasterized, if state.discard { 0 } else { primitives });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all(topology: Topology, last_provokes: bool, vertices: u32) -> Vec<Vec<u32>> {
        let shape = Shape::new(topology, last_provokes, 0);
        let count = shape.primitives(vertices);
        let primitive =
            |nth| (0..shape.first).map(|corner| shape.vertex(nth, count, corner)).collect();
        (0..count).map(primitive).collect()
    }

    #[test]
    fn strips_and_fans_keep_their_winding_and_provoking_vertex() {
        assert_eq!(all(Topology::TRIANGLE_STRIP, false, 4), [[0, 1, 2], [1, 3, 2]]);
        assert_eq!(all(Topology::TRIANGLE_STRIP, true, 4), [[0, 1, 2], [2, 1, 3]]);
        assert_eq!(all(Topology::TRIANGLE_FAN, false, 4), [[1, 2, 0], [2, 3, 0]]);
        assert_eq!(all(Topology::TRIANGLE_FAN, true, 4), [[0, 1, 2], [0, 2, 3]]);
    }

    #[test]
    fn strips_with_adjacency_have_their_own_ends() {
        let strip = |vertices| all(Topology::TRIANGLE_STRIP_WITH_ADJACENCY, false, vertices);
        assert_eq!(strip(7), [[0, 1, 2, 5, 4, 3]]);
        assert_eq!(strip(10), [[0, 1, 2, 6, 4, 3], [2, 5, 6, 8, 4, 0], [4, 2, 6, 9, 8, 7]]);
    }
}
