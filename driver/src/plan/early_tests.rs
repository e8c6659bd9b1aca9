//! Early fragment tests under clip distances.
//!
//! The fragment shader clips, so tests that come before it would count and write clipped samples.
//! Where the shader could tell if they came after it, each primitive is drawn twice: with the
//! shader, behind tests that change nothing, and then with tests that follow the clipping alone.

use ash::vk::PrimitiveTopology as Topology;

use super::bound::Bound;
use super::cut::{list_indices, primitive_vertices};
use super::indices::Indices;
use super::pass::PassPlanner;
use super::request::Request;
use crate::error::Result;
use crate::shader::{Dirty, GraphicsState};

/// How many indices are read at a time.
const PIECE: u32 = 1 << 12;

impl<'a> PassPlanner<'a> {
    pub(super) fn must_test_apart(&self, bound: &Bound) -> bool {
        !bound.bindings.state.tests_write().is_empty() || self.queries.active().is_some()
    }

    pub(super) fn draw_and_test_apart(
        &mut self,
        bound: &mut Bound<'_, 'a>,
        whole: Request,
        indices: Option<Indices>,
    ) -> Result<()> {
        let restart = indices.and_then(Indices::restart_index);
        let GraphicsState { topology, provoking_vertex_last, .. } = bound.bindings.state;
        for instances_done in (whole.instances_done..).take(whole.instances as usize) {
            let request = Request { instances: 1, instances_done, ..whole };
            let mut assembly = Assembly::new(topology, provoking_vertex_last);
            for start in (0..whole.count).step_by(PIECE as usize) {
                let end = whole.count.min(start.saturating_add(PIECE));
                for index in list_indices(self.schedule, whole, indices, start..end)? {
                    if Some(index) == restart {
                        assembly.taken = 0;
                    } else if let Some(primitive) = assembly.take(index) {
                        self.draw_twice(bound, request, &primitive)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn draw_twice(
        &mut self,
        bound: &mut Bound<'_, 'a>,
        request: Request,
        primitive: &[u32],
    ) -> Result<()> {
        let (state, position) = (&bound.bindings.state, self.queries.position);
        let writes = (state.depth_write, state.stencil_write_mask);
        let shading = ((false, [0; 2]), position.uncounted(), false);
        for (writes, position, tests_only) in [shading, (writes, position, true)] {
            let state = &mut bound.bindings.state;
            ((state.depth_write, state.stencil_write_mask), self.queries.position) =
                (writes, position);
            self.draw_listed(bound, request, primitive, tests_only)?;
        }
        bound.dirty |= Dirty::PRIMITIVE | Dirty::TESTS;
        Ok(())
    }
}

/// Cuts a draw into draws of the same topology that have one primitive each.
struct Assembly {
    topology: Topology,
    last_provokes: bool,
    /// The indices since the start or a restart: how many, the first, and the latest three.
    taken: u32,
    first: u32,
    latest: [u32; 3],
}

impl Assembly {
    fn new(topology: Topology, last_provokes: bool) -> Self {
        Self { topology, last_provokes, taken: 0, first: 0, latest: [0; 3] }
    }

    /// The primitive that `index` completes, with its winding and its provoking vertex.
    fn take(&mut self, index: u32) -> Option<Vec<u32>> {
        if self.taken == 0 {
            self.first = index;
        }
        (self.taken, self.latest) = (self.taken + 1, [self.latest[1], self.latest[2], index]);
        let (corners, further) = primitive_vertices(self.topology);
        let beyond = self.taken.checked_sub(corners).filter(|it| it % further == 0)?;
        let [a, b, c] = self.latest;
        let all = match self.topology {
            Topology::TRIANGLE_FAN => [self.first, b, c],
            Topology::TRIANGLE_STRIP if beyond % 2 == 1 && self.last_provokes => [b, a, c],
            Topology::TRIANGLE_STRIP if beyond % 2 == 1 => [a, c, b],
            _ => [a, b, c],
        };
        Some(all[3 - corners as usize..].to_vec())
    }
}
