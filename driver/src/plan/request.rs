//! A draw as it was asked for.

use super::indices::Indices;
use crate::encode::{DrawPart, Words};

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

    /// The part that shades the vertices from the least of its indices to the greatest.
    #[inline(always)]
    pub(super) fn indexed_part(
        self,
        indices: Indices,
        (least, greatest): (u32, u32),
    ) -> DrawPart<'static> {
        DrawPart {
            indices: Some((Words::InMemory(indices.gpu_range()), indices.bytes)),
            least_index: least,
            ..self.part(least.wrapping_add(self.base_vertex), (greatest - least).saturating_add(1))
        }
    }

    /// The part that shades a range of vertices.
    #[inline(always)]
    pub(super) fn part(self, first_vertex: u32, vertices: u32) -> DrawPart<'static> {
        let Self {
            count, instances, instances_done, base_vertex, base_instance, draw_index, ..
        } = self;
        DrawPart {
            count,
            first_vertex,
            vertices,
            instances,
            instances_done,
            base_vertex,
            base_instance,
            draw_index,
            ..Default::default()
        }
    }
}
