//! What only a draw knows, yet shaders are compiled for.

use ash::vk;
use embla_compiler::abi::{FrontKey, GraphicsKey, PerIndexFetch, PolygonMode, Vertices};

use super::blend::{self, Plan};
use super::state::{GraphicsState, Multisample, corners};
use super::tile_map::TileMap;
use crate::error::Result;
use crate::resource::limits::COLOR_TARGETS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Variant {
    pub(crate) shaded: Shaded,
    /// The viewport has no depth, so the hardware cannot clip against it.
    pub(crate) flat_depth: bool,
    /// It leaves the fragment shader out, and only clips and tests.
    pub(crate) tests_only: bool,
    /// A sampler that it uses is anisotropic.
    pub(crate) anisotropic: bool,
    /// The blend constants that it uses are not all the same, so the blender cannot take them.
    pub(crate) constants_differ: bool,
    /// It may meet a null descriptor, so it checks its accesses.
    pub(crate) checks_nulls: bool,
    /// A query counts the invocations of its fragment shader.
    pub(crate) counts_invocations: bool,
    /// Its vertex shader stores for transform feedback.
    pub(crate) captures: bool,
    /// The vertices of a patch, if it draws any.
    pub(crate) patch_size: u8,
    /// The [`GraphicsState::instanced_locations`] that commands have set, if it fetches for itself.
    pub(crate) instanced_locations: [u32; 2],
}

/// Which vertices a draw shades: see the compiler's [`Vertices`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Shaded {
    #[default]
    Range,
    Named,
    PerIndex {
        bytes: u8,
        restart: bool,
    },
}

/// For each location that is written, its slot in the tile buffer and how it is blended.
pub(super) type Targets = [Option<(usize, Plan)>; COLOR_TARGETS];

impl Variant {
    pub(super) fn targets(self, state: &GraphicsState, map: Option<&TileMap>) -> Result<Targets> {
        let mut targets = Targets::default();
        for (location, (target, desc)) in targets.iter_mut().zip(&state.targets).enumerate() {
            let plan = blend::plan(desc, state.logic_op, self.constants_differ)?;
            *target = TileMap::slot(map, location).zip(plan);
        }
        Ok(targets)
    }

    pub(super) fn key(
        self,
        state: &GraphicsState,
        map: Option<&TileMap>,
        targets: &Targets,
    ) -> GraphicsKey {
        let Multisample { samples, min_shading, alpha_to_coverage, alpha_to_one, .. } =
            state.multisample;
        let [per_instance_locations, divided_locations] = if state.has_dynamic_inputs {
            self.instanced_locations
        } else {
            state.instanced_locations()
        };
        let mut key = GraphicsKey {
            vertices: match self.shaded {
                Shaded::Range => Vertices::Range,
                Shaded::Named => Vertices::Named,
                Shaded::PerIndex { bytes, restart } => Vertices::PerIndex(PerIndexFetch {
                    index_bytes: bytes.into(),
                    restart,
                    per_instance_locations,
                }),
            },
            points: state.topology == vk::PrimitiveTopology::POINT_LIST,
            clip_depth_in_shader: self.flat_depth,
            negative_one_to_one: self.flat_depth && state.negative_one_to_one,
            inputs: map.map(|map| map.inputs).unwrap_or_default(),
            samples,
            sample_shading: min_shading.is_some_and(|fraction| fraction * samples as f32 > 1.0),
            alpha_to_coverage,
            alpha_to_one,
            multiview: state.view_mask != 0,
            counts_invocations: self.counts_invocations,
            captures: self.captures,
            tests_only: self.tests_only,
            front: FrontKey {
                corners: if self.patch_size == 0 {
                    corners(state.topology)
                } else {
                    self.patch_size.into()
                },
                per_instance_locations,
                divided_locations,
                provoking_vertex_last: state.provoking_vertex_last,
                rasterized_stream: state.rasterized_stream,
                polygon_mode: match state.polygon_mode {
                    vk::PolygonMode::LINE => PolygonMode::Line,
                    vk::PolygonMode::POINT => PolygonMode::Point,
                    _ => PolygonMode::Fill,
                },
            },
            ..Default::default()
        };
        for (location, target) in targets.iter().enumerate() {
            if let Some((slot, plan)) = target {
                (key.slots[location], key.targets[location]) = (*slot as u8, Some(plan.shader));
            }
        }
        key
    }
}
