//! From a draw as it was asked for to parts that the hardware can take: the range of vertices to
//! shade is found, and a draw that is too large for one batch is cut up.

use std::ops::Range;

use ash::vk::PrimitiveTopology as Topology;

use super::bindings::Bindings;
use super::bound::Bound;
use super::draw::{Part, VARYING_BUDGET};
use super::queue::Deferred;
use super::request::{IndexSource, Request};
use super::{Executor, vertex_bounds};
use crate::pipe::indices::Indices;
use crate::pipe::program::Shaded;
use crate::pipe::state::Dirty;
use crate::pipe::{GpuRange, Result};

/// A range this many times larger than its count of indices is shaded index by index instead,
/// unless it is below [`SMALL_RANGE`].
const SPARSE: u32 = 8;
const SMALL_RANGE: u32 = 1 << 16;
/// A draw of fewer vertices or indices is never cut.
const LEAST_TO_CUT: u32 = 12;

/// The vertices that the first primitive takes, and that each further one adds.
pub(super) fn primitive_vertices(topology: Topology) -> (u32, u32) {
    match topology {
        Topology::POINT_LIST => (1, 1),
        Topology::LINE_LIST => (2, 2),
        Topology::LINE_STRIP => (2, 1),
        Topology::TRIANGLE_LIST => (3, 3),
        _ => (3, 1),
    }
}

impl Executor {
    #[inline(always)]
    pub(super) fn draw(&mut self, bound: &mut Bound, request: Request) -> Result<()> {
        if request.indexed {
            self.draw_as::<true>(bound, request)
        } else {
            self.draw_as::<false>(bound, request)
        }
    }

    /// Compiled twice, so that a draw without indices pays nothing for them.
    #[inline(never)]
    fn draw_as<const INDEXED: bool>(
        &mut self,
        bound: &mut Bound,
        mut request: Request,
    ) -> Result<()> {
        let Bindings { graphics, state, index_buffer, .. } = &bound.bindings;
        let Some(program) = *graphics else { return Ok(()) };
        let index_buffer = index_buffer.filter(|_| INDEXED);
        if INDEXED {
            let present = index_buffer.map_or(0, |(buffer, bytes)| buffer.size >> bytes.ilog2());
            request.count = request.count.min((present as u32).saturating_sub(request.first));
        }
        if request.instances == 0 || request.count < primitive_vertices(state.topology).0 {
            return Ok(());
        }

        let mut part = Part::range(request, request.first, request.count);
        let (mut source, mut by_index) = (None, false);
        if let Some((buffer, bytes)) = index_buffer {
            let offset = buffer.offset as u32 + request.first * u32::from(bytes);
            let indices = Indices { offset, count: request.count, bytes, restart: state.restart };
            let range = self.readback.index_range(&mut self.queue, &buffer.memory, indices)?;
            let Some((least, greatest)) = range else { return Ok(()) };
            let span = (greatest - least).saturating_add(1);
            part = Part::range(request, least.wrapping_add(request.base_vertex), span);
            (part.indices, part.least_index) = (Some((indices.va(&buffer.memory), bytes)), least);
            source = Some((&*buffer.memory, indices));
            let is_sparse = span > SMALL_RANGE.max(request.count.saturating_mul(SPARSE));
            // Its halves might each shade the whole range again, and be no cheaper.
            let must_be_cut =
                span > request.count && part.demands(program.usual()).0 > self.queue.pace.budget();
            by_index = (is_sparse || must_be_cut)
                && !(self.queue.device.options.fallbacks.whole_ranges
                    && part.demands(program.usual()).1 <= VARYING_BUDGET);
        }
        if self.queue.device.options.robust_buffer_access {
            if let Some(instances) = vertex_bounds::instances_in_bounds(&bound.bindings, &request) {
                return self.draw_instances_apart(bound, request, instances);
            }
            if bound.dirty.any(Dirty::PROGRAM | Dirty::VERTEX_BUFFERS) {
                bound.vertices_in_bounds = vertex_bounds::vertices_in_bounds(&bound.bindings);
            }
            // Only a shader that fetches for itself can clamp.
            by_index |=
                u64::from(part.first_vertex) + u64::from(part.vertices) > bound.vertices_in_bounds;
        }
        if program.usual().tests_early && self.must_test_apart(bound, program)? {
            return self.draw_and_test_apart(bound, request, source);
        }
        if by_index {
            part = Part::range(request, 0, request.count);
        }

        let (cost, bytes) = part.demands(program.usual());
        let budget = self.queue.pace.budget();
        if request.instances > 1 {
            // Padding adds a quarter at most.
            let fit = (budget / cost).min(VARYING_BUDGET / (bytes + bytes / 4)) as u32;
            if fit < request.instances {
                return self.draw_instances_apart(bound, request, fit);
            }
        } else if (cost > budget || bytes > VARYING_BUDGET) && request.count >= LEAST_TO_CUT {
            return self.draw_in_halves(bound, request, source);
        }
        match (by_index, source) {
            (false, Some(source)) if program.usual().needs_named_vertices => {
                self.draw_named(bound, part, source)
            }
            (false, _) => self.draw_part(bound, &part, Shaded::Range),
            (true, Some((memory, indices @ Indices { bytes, restart, .. }))) => {
                let size = u64::from(indices.count) * u64::from(bytes);
                part.vertex_list = GpuRange { va: indices.va(memory), size };
                part.restarts = source.filter(|_| restart);
                self.draw_variant(bound, part, Shaded::PerIndex { bytes, restart })
            }
            (true, None) => {
                self.draw_listed(bound, request, &list_indices(request, None, 0..request.count)?)
            }
        }
    }

    /// Shades a part's range, but for the gaps between its indices.
    #[inline(never)]
    fn draw_named(&mut self, bound: &mut Bound, part: Part, source: IndexSource) -> Result<()> {
        match self.readback.named_vertices(source, part.least_index, part.vertices)? {
            Some(bits) => self.draw_with_list(bound, part, &bits, Shaded::Named),
            None => self.draw_variant(bound, part, Shaded::Range),
        }
    }

    /// Draws at most `fit` instances at a time.
    #[cold]
    fn draw_instances_apart(&mut self, bound: &mut Bound, whole: Request, fit: u32) -> Result<()> {
        // A part must start where every per-instance input moves on.
        let fetches =
            bound.bindings.graphics.iter().flat_map(|program| program.fetches.iter().flatten());
        let period = fetches
            .filter_map(|fetch| fetch.divisor)
            .fold(1u32, |all, one| all.saturating_mul(one.max(1)));
        let step = (fit - fit % period).max(1);
        (0..whole.instances).step_by(step as usize).try_for_each(|done| {
            let instances = step.min(whole.instances - done);
            self.draw(
                bound,
                Request { instances, instances_done: whole.instances_done + done, ..whole },
            )
        })
    }

    #[cold]
    fn draw_in_halves(
        &mut self,
        bound: &mut Bound,
        whole: Request,
        source: Option<IndexSource>,
    ) -> Result<()> {
        let restart = match source {
            Some(source) => middle_restart(source)?,
            None => None,
        };
        let Some((end, start)) = cut(whole.count, bound.bindings.state.topology, restart) else {
            return self.draw_long_fan(bound, whole, source);
        };
        self.draw(bound, Request { count: end, ..whole })?;
        self.draw(
            bound,
            Request { first: whole.first.wrapping_add(start), count: whole.count - start, ..whole },
        )
    }

    /// Each piece starts with the hub, which no range of vertices could hold.
    fn draw_long_fan(
        &mut self,
        bound: &mut Bound,
        whole: Request,
        source: Option<IndexSource>,
    ) -> Result<()> {
        const TRIANGLES: u32 = 1 << 12;
        let hub = list_indices(whole, source, 0..1)?;
        (1..whole.count - 1).step_by(TRIANGLES as usize).try_for_each(|start| {
            let end = whole.count.min(start.saturating_add(TRIANGLES + 1));
            let rim = list_indices(whole, source, start..end)?;
            self.draw_listed(bound, whole, &[&hub[..], &rim].concat())
        })
    }

    /// Draws from indices of the driver's own.
    #[cold]
    pub(super) fn draw_listed(
        &mut self,
        bound: &mut Bound,
        request: Request,
        indices: &[u32],
    ) -> Result<()> {
        let count = indices.len() as u32;
        let part = Part::range(Request { count, ..request }, 0, count);
        self.draw_with_list(bound, part, indices, Shaded::PerIndex { bytes: 4, restart: false })
    }

    fn draw_with_list(
        &mut self,
        bound: &mut Bound,
        mut part: Part,
        list: &[u32],
        shaded: Shaded,
    ) -> Result<()> {
        let block = self.queue.device.data.upload(bytemuck::cast_slice(list))?;
        part.vertex_list = GpuRange { va: block.va(), size: size_of_val(list) as u64 };
        self.draw_variant(bound, part, shaded)?;
        self.after_batch(Deferred::Free(block));
        Ok(())
    }
}

/// What a draw adds its base vertex to, for the vertices at these positions. They must be few
/// enough for one batch.
pub(super) fn list_indices(
    request: Request,
    source: Option<IndexSource>,
    at: Range<u32>,
) -> Result<Vec<u32>> {
    let mut list = Vec::with_capacity(at.len());
    let first = request.first.wrapping_sub(request.base_vertex);
    match source {
        Some((memory, indices)) => indices.part(at).read(memory, |piece| list.extend(piece))?,
        None => list.extend(at.map(|nth| first.wrapping_add(nth))),
    }
    Ok(list)
}

/// The position of the restart index that is nearest the middle.
fn middle_restart((memory, indices): IndexSource) -> Result<Option<u32>> {
    let Some(restart) = indices.restart_index() else { return Ok(None) };
    let (mut nearest, mut positions) = (None, 0_u32..);
    indices.read(memory, |piece| {
        let numbered = piece.iter().zip(&mut positions);
        let restarts = numbered.filter(|&(&index, _)| index == restart).map(|(_, at)| at);
        nearest = restarts.chain(nearest).min_by_key(|at| at.abs_diff(indices.count / 2));
    })?;
    Ok(nearest)
}

/// Where the first half of `count` vertices ends and where the second starts.
fn cut(count: u32, topology: Topology, restart: Option<u32>) -> Option<(u32, u32)> {
    if let Some(restart) = restart {
        return Some((restart, restart + 1));
    }
    // A multiple of six keeps lists whole and a strip's winding as it is.
    let start = count / 12 * 6;
    let (first, further) = primitive_vertices(topology);
    (topology != Topology::TRIANGLE_FAN).then_some((start + first - further, start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strips_overlap_where_they_are_cut() {
        assert_eq!(cut(27, Topology::TRIANGLE_LIST, None), Some((12, 12)));
        assert_eq!(cut(27, Topology::TRIANGLE_STRIP, None), Some((14, 12)));
        assert_eq!(cut(27, Topology::LINE_STRIP, None), Some((13, 12)));
    }

    #[test]
    fn fans_are_cut_only_where_they_restart() {
        assert_eq!(cut(27, Topology::TRIANGLE_FAN, None), None);
        assert_eq!(cut(27, Topology::TRIANGLE_FAN, Some(5)), Some((5, 6)));
    }
}
