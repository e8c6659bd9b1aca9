//! From a draw as it was asked for to parts that the hardware can take: the range of vertices to
//! shade is found, and a draw that is too large for one batch is cut up.

use ash::vk::PrimitiveTopology as Topology;

use super::assembly::{Assembly, has_adjacency, primitive_vertices};
use super::bound::Bound;
use super::indices::Indices;
use super::pass::PassPlanner;
use super::request::Request;
use super::schedule::{BATCH_BYTES, Schedule};
use super::vertex_bounds;
use crate::encode::{DrawPart, Words};
use crate::error::Result;
use crate::resource::{Bounds, BufferSlice};
use crate::shader::{Dirty, GraphicsState, Shaded, Variant, corners};

/// A range this many times larger than its count of indices is shaded index by index instead, unless
/// it is too small to be worth compiling that variant for.
const SPARSE: u32 = 8;
const SMALL_RANGE: u32 = 32;
/// Fewer vertices do not fill the cores, and would take just as long.
const LEAST_TO_CUT: u32 = 256;
const OWN_INDICES: Shaded = Shaded::PerIndex { bytes: 4, restart: false };

/// Two draws that make one, and may need cutting again.
type Cut = [Request; 2];

impl<'a> PassPlanner<'a> {
    #[inline(never)]
    pub(super) fn draw_in_any_way(
        &mut self,
        bound: &mut Bound<'_, 'a>,
        mut whole: Request,
    ) -> Result<()> {
        let padded = self.pad_indices(bound, &mut whole)?;
        let index_buffer = padded.as_ref().map(|(buffer, bytes)| (buffer, *bytes));
        let index_buffer = index_buffer.or(bound.bindings.index_buffer).filter(|_| whole.indexed);
        if whole.indexed {
            let present = index_buffer.map_or(0, |(buffer, bytes)| buffer.size >> bytes.ilog2());
            whole.count = whole.count.min((present as u32).saturating_sub(whole.first));
        }
        let (state, front) = (&bound.bindings.state, bound.program().front.as_deref());
        let indices = index_buffer.and_then(|(buffer, bytes)| {
            Indices::of(buffer, bytes, state.restart, whole.first, whole.count)
        });
        if front.is_none() && self.queries.is_counting() {
            self.count_plain_draw(state, whole, indices)?;
        }
        let mut is_listed = has_adjacency(state.topology);
        if bound.variant.captures {
            let assembly =
                Assembly::new(self.schedule, state, corners(state.topology), (whole, indices))?;
            match assembly.is_plain() {
                true => whole.count = assembly.primitives() * corners(state.topology),
                false => is_listed = true,
            }
        }
        if let Some(front) = front {
            self.draw_through_front(bound, front, whole, indices)?;
        } else if self.must_test_apart(bound.program(), state) {
            self.draw_assembled(bound, (whole, indices), 1, |this, bound, request, primitive| {
                this.draw_twice(bound, |this, bound, tests_only| {
                    this.draw_listed(bound, request, primitive, tests_only)
                })
            })?;
        } else if is_listed {
            self.draw_as_list(bound, whole, indices)?;
        } else {
            let (mut next, mut later) = (Some(whole), Vec::new());
            while let Some(request) = next {
                later.extend(
                    self.draw_or_cut(bound, request, index_buffer)?.into_iter().flatten().rev(),
                );
                next = later.pop();
            }
        }
        padded.into_iter().for_each(|padded| self.release_after_batch(padded));
        Ok(())
    }

    /// The one function that decides how a draw runs.
    fn draw_or_cut(
        &mut self,
        bound: &mut Bound<'_, 'a>,
        request: Request,
        index_buffer: Option<(&BufferSlice, u8)>,
    ) -> Result<Option<Cut>> {
        let (program, state) = (bound.program(), &bound.bindings.state);
        if request.instances == 0 || request.count < bound.tariff.assembly.0 {
            return Ok(None);
        }
        let is_out_of_step = request.instances_done != 0
            && !request.instances_done.is_multiple_of(instance_period(state));
        if request.instances > 1 && is_out_of_step {
            return Ok(Some(cut_instances(state, request, 1)));
        }

        let indices = index_buffer.and_then(|(buffer, bytes)| {
            Indices::of(buffer, bytes, state.restart, request.first, request.count)
        });
        let (mut part, mut by_index) = (request.part(request.first, request.count), false);
        if let Some(indices) = indices {
            let Some(range) = self.schedule.index_range(indices)? else { return Ok(None) };
            part = request.indexed_part(indices, range);
            by_index = bound.variant.captures
                || part.vertices > request.count && self.is_range_wasteful(bound, part)?;
        }
        if program.bounds != Bounds::Unchecked {
            if let Some(fit) = vertex_bounds::instances_in_bounds(bound.bindings, &request) {
                return Ok(Some(cut_instances(&bound.bindings.state, request, fit)));
            }
            // Only a shader that fetches for itself can clamp.
            by_index |=
                u64::from(part.first_vertex) + u64::from(part.vertices) > bound.vertices_in_bounds;
        }
        if by_index {
            part = request.part(0, request.count);
        }

        let share = self.weigh(bound, &part)?;
        if share > 1.0 && (request.instances > 1 || request.count >= LEAST_TO_CUT) {
            return self.cut(bound, request, indices, share);
        }
        match indices {
            _ if by_index => self.draw_by_index(bound, request, indices),
            Some(indices) if program.needs_named_vertices => self.draw_named(bound, part, indices),
            _ if bound.variant.captures => self.draw_capturing(bound, program, &part),
            _ => self.draw_part(bound, program, &part),
        }?;
        Ok(None)
    }

    /// The share that a part takes of a batch's time or memory.
    #[inline(always)]
    fn weigh(&mut self, bound: &mut Bound, part: &DrawPart) -> Result<f64> {
        let mut time = bound.tariff.share(bound.tariff.volume(part));
        if time > 1.0 || !bound.tariff.vertex.1.is_bounded {
            time = self.time_afresh(bound, *part)?;
        }
        let vertices = f64::from(part.vertices) * f64::from(part.instances);
        // Padding adds a quarter at most.
        let padding = if part.instances > 1 { 1.25 } else { 1.0 };
        let bytes = padding * vertices * f64::from(bound.program().varying_bytes);
        Ok(if bytes > BATCH_BYTES as f64 { time.max(bytes / BATCH_BYTES as f64) } else { time })
    }

    #[cold]
    fn time_afresh(&mut self, bound: &mut Bound, part: DrawPart) -> Result<f64> {
        let tariff = &mut bound.tariff;
        tariff.reprice(&self.schedule.pace, &part);
        let share = self.schedule.share(tariff.estimate(tariff.volume(&part)))?;
        // That may have measured the clock.
        tariff.reprice(&self.schedule.pace, &part);
        bound.dirty |= Dirty::TARIFF;
        Ok(share)
    }

    /// Whether a range that is larger than its count of indices is better left unshaded.
    fn is_range_wasteful(&mut self, bound: &mut Bound, part: DrawPart) -> Result<bool> {
        let bytes = u64::from(part.vertices) * u64::from(bound.program().varying_bytes);
        if self.schedule.device.fallbacks().whole_ranges && bytes <= BATCH_BYTES {
            return Ok(false);
        }
        // The halves of a draw that must be cut might each shade the whole range again.
        Ok(part.vertices > SMALL_RANGE.max(part.count.saturating_mul(SPARSE))
            || self.weigh(bound, &DrawPart { instances: 1, ..part })? > 1.0)
    }

    /// For a draw that takes `share` batches. A fan cannot be cut in two, so it is drawn here.
    #[cold]
    fn cut(
        &mut self,
        bound: &mut Bound<'_, 'a>,
        whole: Request,
        indices: Option<Indices>,
        share: f64,
    ) -> Result<Option<Cut>> {
        let state = &bound.bindings.state;
        if whole.instances > 1 {
            let fit = (f64::from(whole.instances) / share) as u32;
            return Ok(Some(cut_instances(state, whole, fit.min(whole.instances - 1))));
        }
        let restart = indices.map(|it| middle_restart(self.schedule, it)).transpose()?.flatten();
        let Some((end, start)) = cut(whole.count, state.topology, restart) else {
            return self.draw_as_list(bound, whole, indices).map(|()| None);
        };
        let (first, count) = (whole.first.wrapping_add(start), whole.count - start);
        Ok(Some([Request { count: end, ..whole }, Request { first, count, ..whole }]))
    }

    pub(super) fn draw_variant(
        &mut self,
        bound: &mut Bound<'_, 'a>,
        variant: Variant,
        part: &DrawPart,
    ) -> Result<()> {
        let program = self.program(bound, variant)?;
        if variant.captures {
            self.draw_capturing(bound, program, part)
        } else {
            self.draw_part(bound, program, part)
        }
    }

    /// Shades a part's range, but for any gaps between its indices, which could do harm.
    fn draw_named(
        &mut self,
        bound: &mut Bound<'_, 'a>,
        part: DrawPart,
        indices: Indices,
    ) -> Result<()> {
        let greatest = part.least_index + (part.vertices - 1);
        let named = self.schedule.named_vertices(indices, part.least_index, greatest)?;
        let shaded = named.as_ref().map_or(Shaded::Range, |_| Shaded::Named);
        let part = DrawPart { vertex_list: named.as_deref().map(Words::Own), ..part };
        self.draw_variant(bound, Variant { shaded, ..bound.variant }, &part)
    }

    /// Shades one vertex for each index.
    fn draw_by_index(
        &mut self,
        bound: &mut Bound<'_, 'a>,
        request: Request,
        indices: Option<Indices>,
    ) -> Result<()> {
        let Some(indices @ Indices { bytes, restart, .. }) = indices else {
            let first = request.first.wrapping_sub(request.base_vertex);
            let list = Vec::from_iter((0..request.count).map(|nth| first.wrapping_add(nth)));
            return self.draw_listed(bound, request, &list, false);
        };
        let numbers = restart.then(|| number_vertices(self.schedule, indices)).transpose()?;
        let part = DrawPart {
            vertex_list: Some(Words::InMemory(indices.gpu_range())),
            indices: numbers.as_deref().map(|numbers| (Words::Own(numbers), 4)),
            ..request.part(0, request.count)
        };
        let shaded = Shaded::PerIndex { bytes, restart };
        self.draw_variant(bound, bound.fetching(Variant { shaded, ..bound.variant }), &part)
    }

    /// For what the tiler cannot assemble, or not in pieces.
    fn draw_as_list(
        &mut self,
        bound: &mut Bound<'_, 'a>,
        whole: Request,
        indices: Option<Indices>,
    ) -> Result<()> {
        const PRIMITIVES: u32 = 1 << 12;
        self.draw_assembled(bound, (whole, indices), PRIMITIVES, |this, bound, request, list| {
            this.draw_listed(bound, request, list, false)
        })
    }

    /// Draws from indices of the driver's own.
    pub(super) fn draw_listed(
        &mut self,
        bound: &mut Bound<'_, 'a>,
        request: Request,
        indices: &[u32],
        tests_only: bool,
    ) -> Result<()> {
        let count = indices.len() as u32;
        let part = Request { count, ..request }.part(0, count);
        let part = DrawPart { vertex_list: Some(Words::Own(indices)), ..part };
        self.draw_variant(
            bound,
            bound.fetching(Variant {
                shaded: OWN_INDICES,
                tests_only,
                captures: bound.variant.captures && !tests_only,
                ..bound.variant
            }),
            &part,
        )
    }
}

/// 32-bit indices that count up from zero, and restart where `indices` do.
fn number_vertices(schedule: &mut Schedule, indices: Indices) -> Result<Vec<u32>> {
    let mut numbers: Vec<u32> = Vec::with_capacity(indices.count as usize);
    indices.read(schedule, |piece| {
        for &index in piece {
            let restarts = Some(index) == indices.restart_index();
            numbers.push(if restarts { !0 } else { numbers.len() as u32 });
        }
    })?;
    Ok(numbers)
}

/// A part of a draw must start where every per-instance input moves on: at a multiple of this.
fn instance_period(state: &GraphicsState) -> u32 {
    let divisors = state.attributes.iter().flatten().filter_map(|attribute| attribute.divisor());
    divisors.fold(1, |all, one| all.saturating_mul(one.max(1)))
}

/// Cuts off at most `fit` instances, and at least one.
fn cut_instances(state: &GraphicsState, whole: Request, fit: u32) -> Cut {
    let first = (fit - fit % instance_period(state)).max(1);
    let (instances, instances_done) = (whole.instances - first, whole.instances_done + first);
    [Request { instances: first, ..whole }, Request { instances, instances_done, ..whole }]
}

/// The position of the restart index that is nearest the middle.
fn middle_restart(schedule: &mut Schedule, indices: Indices) -> Result<Option<u32>> {
    let Some(restart) = indices.restart_index() else { return Ok(None) };
    let (mut nearest, mut positions) = (None, 0_u32..);
    indices.read(schedule, |piece| {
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
