//! How far the bound vertex buffers reach, for robust access.

use super::bindings::Bindings;
use super::request::Request;
use crate::pipe::program::Input;

/// The last vertex whose input at `location` lies wholly in its buffer.
pub(super) fn last_vertex(bound: &Bindings, location: u32) -> Option<u32> {
    let fetch = (*bound.graphics?.fetches.get(location as usize)?)?;
    let size = bound.vertex_buffers[fetch.binding].size as u32;
    let room = size.checked_sub(fetch.offset + fetch.bytes)?;
    Some(room.checked_div(bound.state.strides[fetch.binding]).unwrap_or(u32::MAX))
}

/// The vertex inputs that the shader reads: each one's divisor, and its last whole element.
fn extents<'a>(bound: &'a Bindings) -> impl Iterator<Item = (Option<u32>, u32)> + 'a {
    let inputs = bound.graphics.iter().flat_map(|program| &program.usual().vertex.inputs);
    inputs.filter_map(|input| {
        let Input::Vertex { location } = *input else { return None };
        let last = last_vertex(bound, location)?;
        Some((bound.graphics?.fetches[location as usize]?.divisor, last))
    })
}

/// How many vertices can be fetched. What lies beyond a buffer's size is unknown.
pub(super) fn vertices_in_bounds(bound: &Bindings) -> u64 {
    let by_vertex = extents(bound).filter(|(divisor, _)| divisor.is_none());
    by_vertex.map(|(_, last)| u64::from(last) + 1).min().unwrap_or(u64::MAX)
}

/// The instances after which some input runs off its buffer, if one does. An input that starts
/// beyond its buffer reads zeros.
pub(super) fn instances_in_bounds(bound: &Bindings, request: &Request) -> Option<u32> {
    if request.instances == 1 {
        return None;
    }
    let counts = extents(bound).filter_map(|(divisor, last)| {
        let elements = u64::from(last.checked_sub(request.base_instance)?) + 1;
        (elements * u64::from(divisor?)).checked_sub(request.instances_done.into())
    });
    counts
        .filter(|count| (1..request.instances.into()).contains(count))
        .min()
        .map(|count| count as u32)
}
