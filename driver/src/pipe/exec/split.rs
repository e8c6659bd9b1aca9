//! From a draw as it was asked for to parts that the hardware can take: the range of vertices to
//! shade is found, and a draw that is too large for one batch is cut up.

use ash::vk::PrimitiveTopology as Topology;

use super::Executor;
use super::bound::Bound;
use super::draw::{Part, VARYING_BUDGET, primitive_cost};
use super::instancing::padded_count;
use crate::pipe::indices::Indices;
use crate::pipe::program::Variant;
use crate::pipe::{GpuRange, GraphicsProgram, Memory, Result};

/// A range this many times larger than its count of indices is shaded index by index instead,
/// unless it is below [`SMALL_RANGE`].
const SPARSE: u64 = 8;
const SMALL_RANGE: u64 = 1 << 16;

/// A draw's arguments.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Request {
    pub(super) indexed: bool,
    /// The first vertex or index, and how many.
    pub(super) first: u32,
    pub(super) count: u32,
    /// The vertex offset, or the first vertex of the whole draw.
    pub(super) base_vertex: u32,
    pub(super) base_instance: u32,
    pub(super) instances: u32,
    /// The instances that earlier parts have covered.
    pub(super) instances_done: u32,
    pub(super) draw_index: u32,
}

impl Request {
    /// From the words of a `VkDrawIndirectCommand`.
    pub(super) fn direct([count, instances, first, base_instance]: [u32; 4]) -> Self {
        Self { first, count, base_vertex: first, base_instance, instances, ..Default::default() }
    }

    /// From the words of a `VkDrawIndexedIndirectCommand`.
    pub(super) fn indexed([count, instances, first, base_vertex, base_instance]: [u32; 5]) -> Self {
        Self {
            indexed: true,
            first,
            count,
            base_vertex,
            base_instance,
            instances,
            ..Default::default()
        }
    }
}

/// The vertices that the first primitive takes, and that each further one adds.
fn primitive_vertices(topology: Topology) -> (u32, u32) {
    match topology {
        Topology::POINT_LIST => (1, 1),
        Topology::LINE_LIST => (2, 2),
        Topology::LINE_STRIP => (2, 1),
        Topology::TRIANGLE_LIST => (3, 3),
        _ => (3, 1),
    }
}

impl Executor {
    pub(super) fn draw<'a>(&mut self, bound: &mut Bound<'a>, mut request: Request) -> Result<()> {
        let Some(program) = bound.bindings.graphics else { return Ok(()) };
        let state = &bound.bindings.state;
        let index_buffer = bound.bindings.index_buffer.filter(|_| request.indexed);
        if request.indexed {
            let present = index_buffer.map_or(0, |(buffer, bytes)| buffer.size >> bytes.ilog2());
            request.count = request.count.min((present as u32).saturating_sub(request.first));
        }
        if request.instances == 0 || request.count < primitive_vertices(state.topology).0 {
            return Ok(());
        }

        let flat_depth =
            state.viewport.min_depth == state.viewport.max_depth && !program.state.depth_clamp;
        let mut variant = Variant { per_index: None, flat_depth };
        let mut part = Part {
            request,
            first_vertex: request.first,
            vertices: request.count,
            indices: None,
            least_index: 0,
            shader_indices: GpuRange::default(),
        };
        let mut source = None;
        if let Some((buffer, bytes)) = index_buffer {
            let skipped = u64::from(request.first) * u64::from(bytes);
            let offset = (buffer.offset + skipped) as u32;
            let indices = Indices { offset, count: request.count, bytes, restart: state.restart };
            let range = self.readback.index_range(&mut self.queue, &buffer.memory, indices)?;
            let Some((least, greatest)) = range else { return Ok(()) };
            let span = u64::from(greatest - least) + 1;
            // Shading a range also runs vertices that no index names.
            if program.usual().vertex.writes_memory
                || span > SMALL_RANGE.max(SPARSE * u64::from(request.count))
            {
                variant.per_index = Some((bytes, state.restart));
                (part.first_vertex, part.shader_indices) = (0, buffer.range(skipped, u64::MAX));
            } else {
                (part.first_vertex, part.vertices) =
                    (least.wrapping_add(request.base_vertex), span as u32);
                (part.indices, part.least_index) =
                    (Some((indices.va(&buffer.memory), bytes)), least);
            }
            source = Some((&*buffer.memory, indices));
        }

        let linked = program.variant(&self.queue.device, variant)?;
        let instance_cost = primitive_cost(linked, part.vertices, request.count);
        let instance_bytes = u64::from(part.vertices) * u64::from(linked.varying_bytes);
        let budget = self.queue.pace.budget();
        if request.instances > 1 {
            // Padding adds a quarter at most.
            let fit = (budget / instance_cost)
                .min(VARYING_BUDGET / (instance_bytes + instance_bytes / 4));
            if fit < request.instances.into() {
                return self.draw_instances_apart(bound, program, request, fit as u32);
            }
            debug_assert!(
                u64::from(padded_count(part.vertices)) * u64::from(request.instances) < 1 << 31
            );
        } else if (instance_cost > budget || instance_bytes > VARYING_BUDGET)
            && let Some(halves) = halve(request, state.topology, source)?
        {
            return halves.into_iter().try_for_each(|half| self.draw(bound, half));
        }
        let restarts = source.filter(|_| variant.per_index.is_some_and(|(_, restart)| restart));
        self.draw_part(bound, program, linked, &part, restarts)
    }

    #[cold]
    fn draw_instances_apart(
        &mut self,
        bound: &mut Bound,
        program: &GraphicsProgram,
        whole: Request,
        fit: u32,
    ) -> Result<()> {
        // A part must start where every per-instance input moves on.
        let divisors = program.fetches.iter().flatten().filter_map(|fetch| fetch.divisor);
        let period = divisors.fold(1u32, |period, divisor| period.saturating_mul(divisor.max(1)));
        let step = (fit - fit % period).max(1);
        (0..whole.instances).step_by(step as usize).try_for_each(|done| {
            let instances = step.min(whole.instances - done);
            self.draw(
                bound,
                Request { instances, instances_done: whole.instances_done + done, ..whole },
            )
        })
    }
}

/// Two draws that make the same primitives as `whole`. A single fan cannot be cut.
#[cold]
fn halve(
    whole: Request,
    topology: Topology,
    source: Option<(&Memory, Indices)>,
) -> Result<Option<[Request; 2]>> {
    let mut restarts = Vec::new();
    if let Some((memory, indices)) = source.filter(|(_, indices)| indices.restart) {
        let mut position = 0..;
        indices.read(memory, |piece| {
            let numbered = piece.iter().zip(&mut position);
            restarts.extend(
                numbered
                    .filter(|&(&index, _)| Some(index) == indices.restart_index())
                    .map(|(_, at)| at),
            );
        })?;
    }
    Ok(cut(whole.count, topology, restarts.get(restarts.len() / 2).copied()).map(|(end, start)| {
        let second =
            Request { first: whole.first.wrapping_add(start), count: whole.count - start, ..whole };
        [Request { count: end, ..whole }, second]
    }))
}

/// Where the first half of `count` vertices ends and where the second starts.
fn cut(count: u32, topology: Topology, restart: Option<u32>) -> Option<(u32, u32)> {
    if let Some(restart) = restart {
        return Some((restart, restart + 1));
    }
    // A multiple of six keeps lists whole and a strip's winding as it is.
    let start = count / 12 * 6;
    let (first, further) = primitive_vertices(topology);
    (start != 0 && topology != Topology::TRIANGLE_FAN).then_some((start + first - further, start))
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
