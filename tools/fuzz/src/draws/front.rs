//! What a draw does between its vertex shader and the rasterizer, as plain data.
//!
//! Each vertex also carries a *route*, which starts as its instance. It is the same in all vertices
//! of a primitive, and chooses the layer and the viewport.

use ash::vk::{self, PrimitiveTopology as Topology};

use super::case::{Draw, Frame, Rect, State};
use super::settings::settings;

/// The pixels that each axis of a patch's domain spans.
pub(super) const PATCH_SIDE: f32 = 6.0;

/// A captured vertex is its key, a word that is left alone, and its colour.
pub(super) const CAPTURED_WORDS: u32 = 6;
pub(super) const UNTOUCHED: u32 = 0xdead_beef;

settings! {
    Front {
        tessellation: Option<Tessellation> = None,
        geometry: Option<Geometry> = None,
        captures: bool = false,
        writes_layer: bool = false,
        viewports: u32 = 1,
        /// From each viewport and scissor to the next, whose depth range is the other way round.
        viewport_step: [i32; 2] = [0; 2],
        /// The fragment's key takes in its primitive's id, and any layer and viewport.
        reads_ids: bool = false,
        polygon_mode: vk::PolygonMode = vk::PolygonMode::FILL,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Domain {
    /// Quads, in point mode.
    Points,
    Isolines,
    Triangles,
    Quads,
}

settings! {
    /// Vulkan leaves open how a domain is cut into triangles, and the order of a patch's primitives.
    /// So a patch is a flat figure at its first vertex, and all its fragments are alike.
    Tessellation {
        domain: Domain = Domain::Quads,
        clockwise: bool = false,
        patch_size: u32 = 1,
        output_vertices: u32 = 1,
        /// Of every edge.
        level: u32 = 1,
        /// The level is instead the first vertex's key, modulo one more than that.
        varies: bool = false,
        /// The patch's key comes from another invocation's output, behind a barrier.
        crosses: bool = false,
    }
}

settings! {
    /// An invocation goes round its input's vertices, and moves them further in each round.
    Geometry {
        /// Of a primitive that it makes.
        corners: usize = 1,
        invocations: u32 = 1,
        vertices: u32 = 1,
        /// What it declares beyond those.
        spare: u32 = 0,
        /// The number of vertices depends on the first one's key, and most invocations make none.
        varies: bool = false,
        loops: bool = false,
        /// The route is the invocation's number, as when a cube map is drawn.
        own_route: bool = false,
        /// A strip ends after every so many vertices.
        strip: Option<u32> = None,
    }
}

impl Geometry {
    /// With `varies`, only the first two of every so many invocations emit.
    pub(super) const PERIOD: u32 = 15;
}

impl Draw {
    /// The vertices that the first primitive takes, and that each further one adds.
    pub(super) fn assembly(&self) -> (usize, usize) {
        match (self.front.tessellation, self.state.topology) {
            (Some(it), _) => (it.patch_size as usize, it.patch_size as usize),
            (_, Topology::POINT_LIST) => (1, 1),
            (_, Topology::LINE_LIST) => (2, 2),
            (_, Topology::LINE_STRIP) => (2, 1),
            (_, Topology::TRIANGLE_LIST) => (3, 3),
            (_, Topology::LINE_LIST_WITH_ADJACENCY) => (4, 4),
            (_, Topology::LINE_STRIP_WITH_ADJACENCY) => (4, 1),
            (_, Topology::TRIANGLE_LIST_WITH_ADJACENCY) => (6, 6),
            (_, Topology::TRIANGLE_STRIP_WITH_ADJACENCY) => (6, 2),
            _ => (3, 1),
        }
    }

    /// The vertices of a primitive that a geometry shader would get.
    pub(super) fn geometry_inputs(&self) -> usize {
        match self.front.tessellation.map(|it| it.domain) {
            Some(Domain::Points) => 1,
            Some(Domain::Isolines) => 2,
            Some(_) => 3,
            None => self.assembly().0,
        }
    }

    /// Those of a primitive that leaves the last shader.
    pub(super) fn made_corners(&self) -> usize {
        match (self.front.geometry, self.geometry_inputs()) {
            (Some(geometry), _) => geometry.corners,
            (_, with_adjacency @ 4..) => with_adjacency / 2,
            (_, corners) => corners,
        }
    }

    /// Those of what is rasterized.
    pub(super) fn corners(&self) -> usize {
        match (self.made_corners(), self.front.polygon_mode) {
            (3, vk::PolygonMode::POINT) => 1,
            (3, vk::PolygonMode::LINE) => 2,
            (corners, _) => corners,
        }
    }
}

impl Front {
    /// `state`, with the viewport and the scissor of the `nth` view.
    pub(super) fn view(&self, state: &State, nth: u32, frame: &Frame, area: Rect) -> State {
        let step = self.viewport_step.map(|it| it * nth as i32);
        let mut depth_range = state.depth_range;
        depth_range.rotate_left(nth as usize % 2);
        State {
            viewport: Some(state.viewport(frame).moved(step)),
            scissor: Some(state.scissor(area).moved(step).within(area)),
            depth_range,
            ..*state
        }
    }
}
