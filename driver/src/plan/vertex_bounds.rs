//! How far the bound vertex buffers reach, for robust access.

use super::request::Request;
use crate::list::Bindings;
use crate::shader::Input;

/// The vertex inputs that the shader reads: each one's divisor, and its last whole element.
fn extents<'a>(bindings: &'a Bindings) -> impl Iterator<Item = (Option<u32>, u32)> + 'a {
    let inputs = bindings.graphics.iter().flat_map(|pipeline| &pipeline.usual().vertex.inputs);
    inputs.filter_map(|input| {
        let Input::Vertex { location } = *input else { return None };
        Some((bindings.state.attribute(location)?.divisor(), bindings.last_vertex(location)?))
    })
}

/// How many vertices can be fetched. What lies beyond a buffer's size is unknown.
pub(super) fn vertices_in_bounds(bindings: &Bindings) -> u64 {
    let by_vertex = extents(bindings).filter(|(divisor, _)| divisor.is_none());
    by_vertex.map(|(_, last)| u64::from(last) + 1).min().unwrap_or(u64::MAX)
}

/// The instances after which some input runs off its buffer, if one does. An input that starts
/// beyond its buffer reads zeros.
pub(super) fn instances_in_bounds(bindings: &Bindings, request: &Request) -> Option<u32> {
    if request.instances == 1 {
        return None;
    }
    let counts = extents(bindings).filter_map(|(divisor, last)| {
        let elements = u64::from(last.checked_sub(request.base_instance)?) + 1;
        (elements * u64::from(divisor?)).checked_sub(request.instances_done.into())
    });
    counts
        .filter(|count| (1..request.instances.into()).contains(count))
        .min()
        .map(|count| count as u32)
}
