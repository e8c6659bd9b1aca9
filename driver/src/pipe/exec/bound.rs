//! A list's bindings, beside what its draws have made of them.

use embla_hw::desc::{ComputeJob, PrimitiveFlags, TilerJob};

use super::attributes::Stepping;
use super::bindings::Bindings;
use crate::pipe::Rect;
use crate::pipe::program::{GraphicsProgram, Linked, Shaded, Variant};
use crate::pipe::state::Dirty;

#[derive(Clone)]
pub(super) struct Bound<'a> {
    pub(super) bindings: Bindings<'a>,
    /// What has changed since `emitted` was brought up to date.
    pub(super) dirty: Dirty,
    pub(super) emitted: Emitted<'a>,
    /// How many vertices every input's buffer holds. Kept only for robust access.
    pub(super) vertices_in_bounds: u64,
    /// Draws leave the fragment shader out.
    pub(super) tests_only: bool,
}

impl Bound<'_> {
    pub(super) fn new() -> Self {
        Self {
            bindings: Bindings::new(),
            dirty: Dirty::ALL,
            emitted: Emitted::default(),
            vertices_in_bounds: 0,
            tests_only: false,
        }
    }

    pub(super) fn variant(&self, program: &GraphicsProgram, shaded: Shaded) -> Variant {
        let viewport = &self.bindings.state.viewport;
        let flat_depth = viewport.min_depth == viewport.max_depth && !program.state.depth_clamp;
        Variant { shaded, flat_depth, tests_only: self.tests_only }
    }
}

/// What earlier draws have left for the next. Its jobs differ from theirs in a few words.
#[derive(Clone, Default)]
pub(super) struct Emitted<'a> {
    pub(super) batch: u64,
    pub(super) shaded: Shaded,
    /// `None` while draws have no effect.
    pub(super) linked: Option<&'a Linked>,
    pub(super) samples: u32,
    pub(super) rasterizes: bool,
    pub(super) clip: Rect,
    pub(super) stepping: Stepping,
    pub(super) vertex: ComputeJob,
    pub(super) tiler: TilerJob,
    /// For a draw without indices.
    pub(super) primitive: PrimitiveFlags,
}
