//! Early fragment tests under clip distances.
//!
//! The fragment shader clips, so tests that come before it would count and write clipped samples.
//! Where the shader could tell if they came after it, each primitive is drawn twice: with the
//! shader, behind tests that change nothing, and then with tests that follow the clipping alone.

use super::bound::Bound;
use super::pass::PassPlanner;
use super::request::Request;
use crate::error::Result;
use crate::shader::Dirty;

impl<'a> PassPlanner<'a> {
    pub(super) fn must_test_apart(&self, bound: &Bound) -> bool {
        !bound.bindings.state.tests_write().is_empty() || self.queries.active().is_some()
    }

    pub(super) fn draw_twice(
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
