//! From a draw as it was asked for to parts that the hardware can take: the range of vertices to
//! shade is found, and a draw that is too large for one batch is cut up.

use std::ops::Range;

use ash::vk::PrimitiveTopology as Topology;

use super::draw::{Bound, Fitted, Geometry};
use super::indices::Indices;
use super::pass::PassPlanner;
use super::request::Request;
use super::schedule::{BATCH_BYTES, Schedule};
use super::vertex_bounds;
use crate::encode::{DrawPart, Words};
use crate::error::Result;
use crate::list::Bindings;
use crate::shader::{GraphicsProgram, GraphicsState, Shaded};

/// A range this many times larger than its count of indices is shaded index by index instead, unless
/// it is too small to be worth compiling that variant for.
const SPARSE: u32 = 8;
const SMALL_RANGE: u32 = 32;
/// Fewer vertices do not fill the cores, and would take just as long.
const LEAST_TO_CUT: u32 = 256;
const OWN_INDICES: Shaded = Shaded::PerIndex { bytes: 4, restart: false };

/// How a draw runs.
pub(super) enum Shape<'a> {
    Nothing,
    Whole(Fitted),
    /// As these two, which may need cutting again.
    Cut(Request, Request),
    LongFan(Request, Option<Indices<'a>>),
    TestedApart(Request, Option<Indices<'a>>),
}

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

/// The most primitives that so many vertices make.
pub(super) fn primitive_count(topology: Topology, vertices: u32) -> u32 {
    let (first, further) = primitive_vertices(topology);
    vertices.saturating_sub(first) / further + 1
}

impl PassPlanner<'_> {
    /// The one function that decides how a draw runs.
    pub(super) fn shape<'a>(
        &mut self,
        bound: &Bound<'_, 'a>,
        mut request: Request,
    ) -> Result<Shape<'a>> {
        let (program, Bindings { state, index_buffer, .. }) =
            (&bound.pipeline().usual, &*bound.bindings);
        let index_buffer = index_buffer.filter(|_| request.indexed);
        if request.indexed {
            let present = index_buffer.map_or(0, |(buffer, bytes)| buffer.size >> bytes.ilog2());
            request.count = request.count.min((present as u32).saturating_sub(request.first));
        }
        if request.instances == 0 || request.count < primitive_vertices(state.topology).0 {
            return Ok(Shape::Nothing);
        }
        let is_out_of_step = request.instances_done != 0
            && !request.instances_done.is_multiple_of(instance_period(state));
        if request.instances > 1 && is_out_of_step {
            return Ok(cut_instances(state, request, 1));
        }

        let indices = index_buffer.map(|(buffer, bytes)| {
            let Request { first, count, .. } = request;
            let (memory, offset) = (&*buffer.memory, buffer.offset);
            Indices { memory, offset, count: 0, bytes, restart: state.restart }
                .part(first..first + count)
        });
        let (mut part, mut by_index) = (request.part(request.first, request.count), false);
        if let Some(indices) = indices {
            let Some((least, greatest)) = self.schedule.index_range(indices)? else {
                return Ok(Shape::Nothing);
            };
            let span = (greatest - least).saturating_add(1);
            (part.first_vertex, part.vertices) = (least.wrapping_add(request.base_vertex), span);
            (part.indices, part.least_index) =
                (Some((Words::InMemory(indices.gpu_range()), indices.bytes)), least);
            by_index = span > request.count && self.is_range_wasteful(bound, &part)?;
        }
        if self.schedule.device.options.robust_buffer_access {
            if let Some(fit) = vertex_bounds::instances_in_bounds(bound.bindings, &request) {
                return Ok(cut_instances(state, request, fit));
            }
            // Only a shader that fetches for itself can clamp.
            by_index |=
                u64::from(part.first_vertex) + u64::from(part.vertices) > bound.vertices_in_bounds;
        }
        if program.tests_early && self.must_test_apart(bound)? {
            return Ok(Shape::TestedApart(request, indices));
        }
        if by_index {
            part = request.part(0, request.count);
        }

        let (geometry, share) = self.weigh(bound, &part)?;
        if share > 1.0 && request.instances > 1 {
            let fit = (f64::from(request.instances) / share) as u32;
            return Ok(cut_instances(state, request, fit.min(request.instances - 1)));
        } else if share > 1.0 && request.count >= LEAST_TO_CUT {
            return cut_in_halves(self.schedule, state.topology, request, indices);
        }
        let shaded = match by_index {
            true => self.shade_by_index(&mut part, request, indices)?,
            false => self.shade_range(&mut part, program, indices)?,
        };
        Ok(Shape::Whole(Fitted {
            part,
            variant: bound.variant(shaded),
            geometry,
            is_counted: true,
        }))
    }

    /// What a part costs, and the share that it takes of a batch's time or memory.
    fn weigh(&mut self, bound: &Bound, part: &DrawPart) -> Result<(Geometry, f64)> {
        let [vertices, indices] =
            [part.vertices, part.count].map(|each| u64::from(each) * u64::from(part.instances));
        let geometry = bound.geometry(&self.schedule.pace, vertices, indices);
        // Padding adds a quarter at most.
        let padding = if part.instances > 1 { 1.25 } else { 1.0 };
        let bytes = padding * vertices as f64 * f64::from(bound.pipeline().usual.varying_bytes);
        Ok((geometry, self.schedule.share(geometry.estimate())?.max(bytes / BATCH_BYTES as f64)))
    }

    /// Whether a range that is larger than its count of indices is better left unshaded.
    fn is_range_wasteful(&mut self, bound: &Bound, part: &DrawPart) -> Result<bool> {
        let bytes = u64::from(part.vertices) * u64::from(bound.pipeline().usual.varying_bytes);
        if self.schedule.device.fallbacks().whole_ranges && bytes <= BATCH_BYTES {
            return Ok(false);
        }
        // The halves of a draw that must be cut might each shade the whole range again.
        Ok(part.vertices > SMALL_RANGE.max(part.count.saturating_mul(SPARSE))
            || self.weigh(bound, &DrawPart { instances: 1, ..part.clone() })?.1 > 1.0)
    }

    /// Has a part shade its range, but for the gaps between its indices where those could do harm.
    fn shade_range(
        &mut self,
        part: &mut DrawPart,
        program: &GraphicsProgram,
        indices: Option<Indices>,
    ) -> Result<Shaded> {
        if let Some(indices) = indices.filter(|_| program.needs_named_vertices) {
            let greatest = part.least_index + (part.vertices - 1);
            let named = self.schedule.named_vertices(indices, part.least_index, greatest)?;
            part.vertex_list = named.map(Words::Own);
        }
        Ok(part.vertex_list.as_ref().map_or(Shaded::Range, |_| Shaded::Named))
    }

    /// Has a part shade one vertex for each index.
    fn shade_by_index(
        &mut self,
        part: &mut DrawPart,
        request: Request,
        indices: Option<Indices>,
    ) -> Result<Shaded> {
        let Some(indices @ Indices { bytes, restart, .. }) = indices else {
            let list = list_indices(self.schedule, request, None, 0..request.count)?;
            part.vertex_list = Some(Words::Own(list.into()));
            return Ok(OWN_INDICES);
        };
        part.vertex_list = Some(Words::InMemory(indices.gpu_range()));
        if restart {
            part.indices = Some((number_vertices(self.schedule, indices)?, 4));
        }
        Ok(Shaded::PerIndex { bytes, restart })
    }

    /// Each piece starts with the hub, which no range of vertices could hold.
    pub(super) fn draw_long_fan(
        &mut self,
        bound: &mut Bound,
        whole: Request,
        indices: Option<Indices>,
    ) -> Result<()> {
        const TRIANGLES: u32 = 1 << 12;
        let hub = list_indices(self.schedule, whole, indices, 0..1)?;
        (1..whole.count - 1).step_by(TRIANGLES as usize).try_for_each(|start| {
            let end = whole.count.min(start.saturating_add(TRIANGLES + 1));
            let rim = list_indices(self.schedule, whole, indices, start..end)?;
            self.draw_part(bound, &self.listed(bound, whole, &[&hub[..], &rim].concat()))
        })
    }

    /// A draw of one instance from indices of the driver's own.
    pub(super) fn listed(&self, bound: &Bound, request: Request, indices: &[u32]) -> Fitted {
        let count = indices.len() as u32;
        let part = Request { count, ..request }.part(0, count);
        Fitted {
            part: DrawPart { vertex_list: Some(Words::Own(indices.into())), ..part },
            variant: bound.variant(OWN_INDICES),
            geometry: bound.geometry(&self.schedule.pace, count.into(), count.into()),
            is_counted: true,
        }
    }
}

/// What a draw adds its base vertex to, for the vertices at these positions. They must be few
/// enough for one batch.
pub(super) fn list_indices(
    schedule: &mut Schedule,
    request: Request,
    indices: Option<Indices>,
    at: Range<u32>,
) -> Result<Vec<u32>> {
    let mut list = Vec::with_capacity(at.len());
    let first = request.first.wrapping_sub(request.base_vertex);
    match indices {
        Some(indices) => indices.part(at).read(schedule, |piece| list.extend(piece))?,
        None => list.extend(at.map(|nth| first.wrapping_add(nth))),
    }
    Ok(list)
}

/// 32-bit indices that count up from zero, and restart where `indices` do.
fn number_vertices(schedule: &mut Schedule, indices: Indices) -> Result<Words> {
    let mut numbers: Vec<u32> = Vec::with_capacity(indices.count as usize);
    indices.read(schedule, |piece| {
        for &index in piece {
            let restarts = Some(index) == indices.restart_index();
            numbers.push(if restarts { !0 } else { numbers.len() as u32 });
        }
    })?;
    Ok(Words::Own(numbers.into()))
}

/// A part of a draw must start where every per-instance input moves on: at a multiple of this.
fn instance_period(state: &GraphicsState) -> u32 {
    let divisors = state.attributes.iter().flatten().filter_map(|attribute| attribute.divisor);
    divisors.fold(1, |all, one| all.saturating_mul(one.max(1)))
}

/// Cuts off at most `fit` instances, and at least one.
fn cut_instances<'a>(state: &GraphicsState, whole: Request, fit: u32) -> Shape<'a> {
    let first = (fit - fit % instance_period(state)).max(1);
    let (instances, instances_done) = (whole.instances - first, whole.instances_done + first);
    Shape::Cut(
        Request { instances: first, ..whole },
        Request { instances, instances_done, ..whole },
    )
}

fn cut_in_halves<'a>(
    schedule: &mut Schedule,
    topology: Topology,
    whole: Request,
    indices: Option<Indices<'a>>,
) -> Result<Shape<'a>> {
    let restart = indices.map(|indices| middle_restart(schedule, indices)).transpose()?.flatten();
    Ok(match cut(whole.count, topology, restart) {
        Some((end, start)) => Shape::Cut(
            Request { count: end, ..whole },
            Request { first: whole.first.wrapping_add(start), count: whole.count - start, ..whole },
        ),
        None => Shape::LongFan(whole, indices),
    })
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
